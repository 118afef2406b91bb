//! The suffixes that choose user space, the kernel or both.

use super::event::{Event, Modes};
use crate::model::error::{Error, Result};

/// What a name's suffix asks for. With neither, the event's default stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modifiers {
    pub user: bool,
    pub kernel: bool,
}

impl Modifiers {
    /// Takes the modifiers off `name:uk`, `name:u:k` or `pmu/terms/uk`.
    pub fn split(mut name: &str) -> (&str, Self) {
        let mut found = Self::default();
        while let Some(at) = name.rfind([':', '/']) {
            let letters = name[at + 1..].to_ascii_lowercase();
            if !matches!(letters.as_str(), "u" | "k" | "uk" | "ku") {
                break;
            }
            found.user |= letters.contains('u');
            found.kernel |= letters.contains('k');
            name = name[..=at].strip_suffix(':').unwrap_or(&name[..=at]);
        }
        (name, found)
    }

    /// `event` as modified. A choice that the kernel would ignore, or answer with 0, is refused.
    pub fn apply(self, mut event: Event) -> Result<Event> {
        let refuse = |why| Err(Error::invalid(format!("{} {why}; drop the modifier", event.name)));
        let (suffix, meaning) = match (event.modes, self.user, self.kernel) {
            (_, false, false) | (Modes::KernelOnly, _, true) => return Ok(event),
            (Modes::KernelOnly, ..) => return refuse("happens only in the kernel, and would read 0"),
            (Modes::Inseparable | Modes::Clock, true, true) => return Ok(event),
            (Modes::Inseparable | Modes::Clock, ..) => {
                return refuse("cannot tell user space from the kernel");
            }
            (Modes::Separate, true, false) => return Ok(event),
            (Modes::Separate, false, true) => ("k", "in the kernel only"),
            (Modes::Separate, true, true) => ("uk", "in user space and the kernel"),
        };
        let separator = if event.name.ends_with('/') { "" } else { ":" };
        event.name = format!("{}{separator}{suffix}", event.name);
        event.description = format!("{} ({meaning})", event.description);
        (event.encoding.exclude_user, event.encoding.exclude_kernel) = (!self.user, false);
        event.numbered = false;
        Ok(event)
    }
}
