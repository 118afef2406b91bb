//! What perf's modifiers do to an event.
//!
//! `p`, `P` and `S` shape samples, `b` says how perf adds up, and `X` and `W` concern groups. None changes the count of
//! one event, so none is passed on or kept in its name.

use super::event::{Event, Modes};
use crate::model::error::{Error, Result};
use crate::model::names::Modifiers;
use crate::sys::perf::Encoding;

/// `event` as modified. A choice that the kernel would ignore, or answer with 0, is refused.
pub fn apply(mut event: Event, modifiers: Modifiers) -> Result<Event> {
    if event.obstacle.is_some() {
        return Ok(event);
    }
    let refusal = |why: &str| Error::invalid(format!("{} {why}; drop the modifier", event.name));
    if modifiers.has('R') {
        return Err(refusal("with R is a latency that perf takes from samples, and no count"));
    }
    let (mut encoding, mut kept) = (event.encoding, modifiers.only("De"));
    for (letters, filter) in
        [("ukh", choose_levels as Filter), ("GH", choose_machines), ("I", leave_out_idle)]
    {
        let (before, chosen) = (encoding, modifiers.only(letters));
        if !chosen.is_empty() {
            filter(&event, chosen, &mut encoding).map_err(refusal)?;
        }
        if encoding != before {
            kept = kept | chosen;
        }
    }
    if kept.is_empty() {
        return Ok(event);
    }
    let separator = match event.name.ends_with('/') {
        true => "",
        // After a colon, libpfm4 would read these letters as its own: `:e` is edge detection there.
        false if event.is_vendors && !kept.without("uk").is_empty() => "//",
        false => ":",
    };
    event.name = format!("{}{separator}{kept}", event.name);
    event.description = format!("{} ({})", event.description, meaning(kept));
    Ok(Event { encoding, placement: event.placement | kept.only("De"), numbered: false, ..event })
}

/// Sets what some modifiers ask for, or says why the event cannot do that.
type Filter = fn(&Event, Modifiers, &mut Encoding) -> Result<(), &'static str>;

/// User space, the kernel and the hypervisor.
fn choose_levels(event: &Event, chosen: Modifiers, encoding: &mut Encoding) -> Result<(), &'static str> {
    match (event.modes, chosen.has('u'), chosen.has('k')) {
        (Modes::KernelOnly, _, true) | (Modes::Inseparable | Modes::Clock, true, true) => Ok(()),
        (Modes::KernelOnly, ..) => Err("happens only in the kernel, and would read 0"),
        (Modes::Inseparable | Modes::Clock, ..) => Err("cannot tell user space from the kernel"),
        (Modes::Separate, false, false) if cfg!(target_arch = "x86_64") || !event.needs_register() => {
            Err("is never counted in a hypervisor, and would read 0")
        }
        (Modes::Separate, user, kernel) => {
            (encoding.exclude_user, encoding.exclude_kernel) = (!user, !kernel);
            encoding.exclude_hypervisor = !chosen.has('h');
            Ok(())
        }
    }
}

/// The host, and a virtual machine that the thread runs.
fn choose_machines(event: &Event, chosen: Modifiers, encoding: &mut Encoding) -> Result<(), &'static str> {
    let (guest, host) = (chosen.has('G'), chosen.has('H'));
    match (event.needs_register(), event.modes) {
        (true, Modes::Separate) => (encoding.exclude_guest, encoding.exclude_host) = (!guest, !host),
        // The kernel's own events are all the host's.
        (false, _) if host => {}
        _ if guest && host => {}
        _ => return Err("cannot tell a guest from the host"),
    }
    Ok(())
}

fn leave_out_idle(event: &Event, _: Modifiers, encoding: &mut Encoding) -> Result<(), &'static str> {
    encoding.exclude_idle = true;
    if event.modes == Modes::Inseparable { Err("cannot leave out idle time") } else { Ok(()) }
}

fn meaning(modifiers: Modifiers) -> String {
    const MEANINGS: [(char, &str); 8] = [
        ('u', "in user space"),
        ('k', "in the kernel"),
        ('h', "in the hypervisor"),
        ('I', "not when idle"),
        ('G', "in guests"),
        ('H', "in the host"),
        ('D', "pinned"),
        ('e', "alone on its PMU"),
    ];
    Vec::from_iter(MEANINGS.iter().filter(|(letter, _)| modifiers.has(*letter)).map(|(_, words)| *words))
        .join(", ")
}
