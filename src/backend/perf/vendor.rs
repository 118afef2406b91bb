//! The processor vendors' own event names, when libpfm4 is installed.

use super::event::{Event, Modes};
use super::pmu::Pmus;
use super::{generic, modifiers};
use crate::model::error::{Error, Result};
use crate::model::names::Modifiers;
use crate::sys::perf::Encoding;
use crate::sys::pfm::{Pfm, VendorEvent};
use perf_event_open_sys::bindings as abi;

/// The events of this machine's cores.
pub fn all() -> impl Iterator<Item = Event> {
    Pfm::get().into_iter().flat_map(Pfm::core_events).filter_map(|known| convert(known).ok())
}

/// The event that libpfm4 calls `name`.
pub fn find(name: &str) -> Result<Option<Event>> {
    // It would read up to the comma and ignore the rest.
    let Some(pfm) = Pfm::get().ok().filter(|_| !name.is_empty() && !name.contains(',')) else {
        return Ok(None);
    };
    let found = pfm.find(name).map_err(|reason| {
        Error::unknown(format!(
            "libpfm4 refuses '{name}' ({reason}); `clpmu list` shows each event's unit masks"
        ))
    })?;
    found.map(convert).transpose()
}

/// Why libpfm4 cannot be used, if it cannot.
pub fn check_installed() -> Result<()> {
    Pfm::get().map(drop)
}

/// `unknown`, with a word on libpfm4 if that is missing and `name` looks like one of its own.
pub fn with_hint(name: &str, unknown: Error) -> Error {
    if (name.contains([':', '.']) || name.starts_with(|first: char| first.is_ascii_uppercase()))
        && let Err(cause) = Pfm::get()
    {
        return Error::unknown(format!(
            "{unknown}. For the processor vendor's own names, install libpfm4 ({cause})"
        ));
    }
    unknown
}

fn convert(VendorEvent { name, description, encoding }: VendorEvent) -> Result<Event> {
    let Encoding { kind, config, .. } = encoding;
    if encoding.exclude_user && encoding.exclude_kernel {
        return Err(Error::invalid(format!(
            "'{name}' leaves out both user space and the kernel; use u, k or uk"
        )));
    }
    let asked = modifiers_of(encoding);
    // Its names for perf's own events get the same care as ours, so that none reads a false 0.
    if matches!(kind, abi::PERF_TYPE_HARDWARE | abi::PERF_TYPE_SOFTWARE | abi::PERF_TYPE_HW_CACHE) {
        let event = generic::with_config(kind, config[0]).ok_or_else(|| {
            Error::unknown(format!("'{name}' counts nothing; `clpmu list` shows what does"))
        })?;
        return modifiers::apply(event, asked);
    }
    let event = Event {
        is_vendors: true,
        placement: asked.only("De"),
        ..Event::new(name, description, kind, config)
    };
    let event = Event { numbered: event.numbered && asked.is_empty(), ..event };
    Ok(match Pmus::of_machine()?.of_kind(kind) {
        _ if kind == abi::PERF_TYPE_TRACEPOINT => event.with_kernel(Modes::KernelOnly),
        Some(pmu) if !pmu.is_core => event.with_kernel(Modes::Inseparable),
        _ => Event { encoding: Encoding { pinned: false, exclusive: false, ..encoding }, ..event },
    })
}

/// What a name's attributes have asked for, beyond what a plain name gets.
fn modifiers_of(encoding: Encoding) -> Modifiers {
    let has_levels = !(encoding.exclude_kernel && encoding.exclude_hypervisor);
    let letters = [
        ('u', has_levels && !encoding.exclude_user),
        ('k', !encoding.exclude_kernel),
        ('h', !encoding.exclude_hypervisor),
        ('G', encoding.exclude_host),
        ('D', encoding.pinned),
        ('e', encoding.exclusive),
    ];
    Modifiers::of(&String::from_iter(
        letters.iter().filter(|(_, is_asked)| *is_asked).map(|(letter, _)| letter),
    ))
}
