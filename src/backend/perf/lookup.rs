//! From a counter's name or number to its event, whichever source knows it.

use super::event::{Event, FIRST_BLOCK};
use super::modifiers::Modifiers;
use super::pmu::Pmus;
use super::{generic, sysfs, tracepoint, vendor};
use crate::model::counter::CounterId;
use crate::model::error::{Error, Result};
use crate::model::names;
use perf_event_open_sys::bindings as abi;

/// Every event that can be listed. Tracepoints are not: closing one takes the kernel tens of milliseconds.
pub fn all() -> Result<Vec<Event>> {
    let pmus = Pmus::of_machine()?;
    Ok(generic::all().chain(sysfs::all(pmus)).chain(vendor::all()).collect())
}

/// The event that a person means by `name`. A generic one is found with no file or library opened.
pub fn by_name(name: &str) -> Result<Event> {
    let (base, modifiers) = Modifiers::split(name.trim());
    modifiers.apply(generic::find(base).map_or_else(|| specific(base, Pmus::of_machine()?), Ok)?)
}

fn specific(name: &str, pmus: &Pmus) -> Result<Event> {
    if name.contains('/') {
        return sysfs::parse(name, pmus);
    }
    if let Some(config) = raw_code(name) {
        return Ok(raw(config, pmus));
    }
    if let Some((_, suffix)) = name.split_once(':').filter(|(base, _)| generic::find(base).is_some()) {
        return Err(Error::invalid(format!("'{suffix}' in '{name}' is not a modifier; use u, k or uk")));
    }
    if let Some(event) = sysfs::find_alias(name, pmus)? {
        return Ok(event);
    }
    // Names of these two sources can look alike, so one's complaint waits for the other's answer.
    let traced = match tracepoint::find(name) {
        Ok(Some(event)) => return Ok(event),
        other => other,
    };
    if let Some(event) = vendor::find(name)? {
        return Ok(event);
    }
    traced?;
    let known = all()?;
    let short_names = known.iter().filter_map(|event| Some(event.name.split_once("::")?.1));
    let unknown =
        names::unknown_counter(name, known.iter().map(|event| event.name.as_str()).chain(short_names));
    Err(vendor::with_hint(name, unknown))
}

fn raw_code(name: &str) -> Option<u64> {
    let digits = name.strip_prefix(['r', 'R'])?;
    let digits = digits.strip_prefix("0x").unwrap_or(digits);
    u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

fn raw(config: u64, pmus: &Pmus) -> Event {
    let description = format!("The processor's event with the code {config:#x}");
    let event = Event::new(format!("r{config:x}"), description, abi::PERF_TYPE_RAW, [config, 0, 0]);
    // On Intel's hybrid processors the raw type is also the type of the large cores alone.
    Event { numbered: pmus.hybrid_core(abi::PERF_TYPE_RAW).is_none(), ..event.on_every_core() }
}

/// The event with this block and number.
pub fn by_id(id: CounterId) -> Result<Event> {
    let found = match kind_of(id.block) {
        None => None,
        Some(kind @ (abi::PERF_TYPE_HARDWARE | abi::PERF_TYPE_SOFTWARE | abi::PERF_TYPE_HW_CACHE)) => {
            generic::with_config(kind, id.event)
        }
        Some(abi::PERF_TYPE_TRACEPOINT) => tracepoint::with_id(id.event)?,
        Some(kind) => of_pmu(kind, id.event, Pmus::of_machine()?),
    };
    found.ok_or_else(|| {
        Error::unknown(format!(
            "a CPU device has no counter at {id}; its blocks start at {FIRST_BLOCK:#x}, \
             and `clpmu list` shows them all"
        ))
    })
}

fn of_pmu(kind: u32, config: u64, pmus: &Pmus) -> Option<Event> {
    if kind == abi::PERF_TYPE_RAW && pmus.hybrid_core(kind).is_none() {
        return Some(raw(config, pmus));
    }
    sysfs::with_config(pmus.of_kind(kind)?, config)
}

/// The name of the perf_event type behind `block`.
pub fn block_name(block: u64) -> String {
    const TYPES: [&str; 5] = ["hardware", "software", "tracepoint", "cache", "raw"];
    let name = |kind: u32| match TYPES.get(kind as usize) {
        Some(&fixed) => Some(fixed.to_owned()),
        None => Some(Pmus::of_machine().ok()?.of_kind(kind)?.name.clone()),
    };
    kind_of(block).and_then(name).unwrap_or_else(|| format!("{block:#x}"))
}

fn kind_of(block: u64) -> Option<u32> {
    block.checked_sub(FIRST_BLOCK)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::super::fixtures;
    use super::*;
    use crate::model::error::ErrorKind;
    use proptest::prelude::*;

    #[test]
    fn names_and_numbers_lead_to_each_other() {
        for event in generic::all() {
            assert_eq!(by_name(&event.name.to_uppercase()).unwrap(), event);
            assert_eq!(by_id(event.id().unwrap()).unwrap(), event);
        }
        for event in all().unwrap() {
            assert_eq!(by_name(&event.name).unwrap().encoding, event.encoding, "{}", event.name);
        }
    }

    #[test]
    fn numbers_are_the_kernels_own() {
        let id = |name| by_name(name).unwrap().id();
        assert_eq!(id("cycles"), Some(CounterId { block: 0x1000, event: 0 }));
        assert_eq!(id("faults"), Some(CounterId { block: 0x1001, event: 2 }));
        assert_eq!(id("LLC-store-misses"), Some(CounterId { block: 0x1003, event: 0x10102 }));
        assert_eq!(id("cycles:k"), None);
    }

    #[test]
    fn modifiers_have_one_spelling() {
        for (typed, name, user, kernel) in [
            ("faults:u", "page-faults", true, false),
            ("cpu-cycles:K", "cycles:k", false, true),
            ("R0x01C0:k:u", "r1c0:uk", true, true),
            ("cs:k", "context-switches", true, true),
        ] {
            let event = by_name(typed).unwrap();
            let counted = (!event.encoding.exclude_user, !event.encoding.exclude_kernel);
            assert_eq!((event.name.as_str(), counted), (name, (user, kernel)));
            assert_eq!(by_name(name).unwrap(), event);
        }
    }

    #[test]
    fn a_modifier_that_would_give_a_false_number_is_refused() {
        for name in ["cs:u", "task-clock:k", "cpu-clock:u", "cycles:pp"] {
            assert_eq!(by_name(name).unwrap_err().kind(), ErrorKind::Invalid, "{name}");
        }
    }

    #[test]
    fn on_a_hybrid_machine_the_raw_block_is_the_large_cores() {
        let (_folder, pmus) = fixtures::intel_hybrid();
        assert_eq!(specific("rc0", &pmus).unwrap().id(), None);
        assert_eq!(of_pmu(4, 0xc0, &pmus).unwrap().name, "cpu_core/instructions/");
        assert_eq!(of_pmu(10, 0x77, &pmus).unwrap().name, "cpu_atom/config=0x77/");
    }

    proptest! {
        #[test]
        fn whatever_is_found_is_found_again_by_its_own_name(
            name in "(r|cs|cycles|msr/|cpu/|é)?(tsc|event=|config=|0x|[0-9a-f]|[,/:.])*[uk]{0,2}"
        ) {
            if let Ok(event) = by_name(&name) {
                prop_assert_eq!(by_name(&event.name).unwrap(), event);
            }
        }
    }
}
