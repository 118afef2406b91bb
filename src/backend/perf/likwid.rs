//! The names and constants that the formulas of a LIKWID group use.

use super::event::Event;
use super::pmu::Pmus;
use super::{sysfs, vendor};
use crate::model::error::{Error, Result};
use crate::model::metric::likwid::{INVERSE_CLOCK, NEEDS_NO_SMT};
use crate::model::metric::{Derived, Formula};
use crate::sys::perf::time_stamp_hz;

/// The event that LIKWID calls `name`, which may end with libpfm4's attributes, as in `NAME:e=1`.
pub fn find(name: &str, pmus: &Pmus) -> Result<Event> {
    let (event, attributes) = name.split_at(name.find(':').unwrap_or(name.len()));
    let missing = |why: &str| {
        Error::unavailable(format!(
            "{why} LIKWID's event {event}; use the group for this processor, or give the event's code in a \
             metric file, as in {{cpu/event=0xc4,umask=0x1/}}"
        ))
    };
    // Arm's kernel and LIKWID both use the architecture's names.
    if let Some(found) = sysfs::find_alias(name, pmus)?.filter(|_| cfg!(target_arch = "aarch64")) {
        return Ok(found);
    }
    vendor::check_installed()
        .map_err(|cause| Error::unavailable(format!("LIKWID's events need libpfm4; install it ({cause})")))?;
    // LIKWID joins an event and its unit mask with an underscore, where libpfm4 has a colon.
    let with_mask = event.rmatch_indices('_').map(|(at, _)| format!("{}:{}", &event[..at], &event[at + 1..]));
    let mut spellings = [event.to_owned()].into_iter().chain(with_mask);
    let found = spellings
        .find_map(|spelling| vendor::find(&(spelling + attributes)).ok()?.filter(|event| event.is_vendors));
    found.ok_or_else(|| missing("libpfm4 knows nothing on this processor by the name of"))
}

/// The constant called `name`, or why this machine has none.
pub fn constant(name: &str) -> Option<Result<Derived>> {
    let value = match name {
        INVERSE_CLOCK => time_stamp_hz().map(f64::recip).ok_or_else(|| {
            Error::unavailable(
                "clpmu knows the nominal clock only on x86-64; write the number in the formula",
            )
        }),
        NEEDS_NO_SMT => match std::fs::read_to_string("/sys/devices/system/cpu/smt/active") {
            Ok(state) if state.trim() == "0" => Ok(1.0),
            _ => Err(Error::unavailable(
                "the group says REQUIRE_NOHT, and holds only with one thread on each core; turn SMT off",
            )),
        },
        _ => return None,
    };
    let (name, unit, description) = (name.to_owned(), String::new(), String::new());
    Some(value.map(|value| Derived { name, formula: Formula::number(value), unit, description }))
}
