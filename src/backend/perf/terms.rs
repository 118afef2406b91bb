//! Names with terms between slashes. What stands before them is a PMU, or an event that they change.

use super::event::Event;
use super::pmu::{Pmu, Pmus};
use super::{generic, numbered, sysfs, vendor};
use crate::model::error::{Error, Result};
use crate::model::names::{self, perf_syntax::Spelling};
use perf_event_open_sys::bindings as abi;

/// The event that `pmu/terms/` stands for. `None` if `name` is no PMU's.
pub fn of_pmu(name: &str, terms: &[String], pmus: &Pmus) -> Result<Option<Event>> {
    let of_kind = |kind| numbered::need(kind, sysfs::with_words([0; 3], terms)?[0], pmus).map(Some);
    match names::fold(name).as_str() {
        "software" => return of_kind(abi::PERF_TYPE_SOFTWARE),
        "tracepoint" => return of_kind(abi::PERF_TYPE_TRACEPOINT),
        "breakpoint" => return Err(Error::invalid("write a breakpoint as mem:ADDRESS[/LENGTH][:ACCESS]")),
        _ => {}
    }
    let Some(pmu) = matching_pmu(name, pmus)? else { return Ok(None) };
    let refusal = match sysfs::event(pmu, &terms.join(",")) {
        Ok(event) => return Ok(Some(event)),
        Err(refusal) => refusal,
    };
    match terms {
        [name] if pmu.is_core => core_event(pmu, name, pmus).map(Some).ok_or(refusal),
        _ => Err(refusal),
    }
}

/// As in perf, `imc` and `uncore_imc_*` both stand for `uncore_imc_0` and its siblings.
fn matching_pmu<'a>(name: &str, pmus: &'a Pmus) -> Result<Option<&'a Pmu>> {
    let is_match = |pmu: &&Pmu| {
        let unnumbered = pmu.name.trim_end_matches(|sign: char| sign.is_ascii_digit()).trim_end_matches('_');
        let spellings =
            [pmu.name.as_str(), unnumbered].map(|whole| [whole, whole.trim_start_matches("uncore_")]);
        spellings.as_flattened().iter().any(|spelling| names::glob(name, spelling))
    };
    match (pmus.named(name), &Vec::from_iter(pmus.iter().filter(is_match))[..]) {
        (Some(pmu), _) | (None, &[pmu]) => Ok(Some(pmu)),
        // No thread can count a socket's PMU, so the first gives the reason for all.
        (None, all) if all.iter().all(|pmu| pmu.is_shared) => Ok(all.first().copied()),
        (None, all) => Err(Error::invalid(format!(
            "several PMUs match; choose among {}",
            sysfs::listed(all.iter().map(|pmu| pmu.name.as_str()))
        ))),
    }
}

/// `cpu/cycles/` and the like: a core's PMU with a name that is not in sysfs.
fn core_event(core: &Pmu, name: &str, pmus: &Pmus) -> Option<Event> {
    let generic =
        generic::find(name).or_else(|| generic::cache_alias(name).ok()?).filter(|event| event.every_core);
    match generic {
        Some(event) if pmus.is_hybrid() => Some(Event {
            name: format!("{}/{}/", core.name, event.name),
            every_core: false,
            only_core: Some(core.kind),
            numbered: false,
            ..event
        }),
        Some(event) => Some(event),
        None => vendor::find(name).ok()?.filter(|event| event.encoding.kind == core.kind),
    }
}

/// `event` as changed by the terms of `event/terms/`.
pub fn change(event: Event, terms: &[String], pmus: &Pmus) -> Result<Event> {
    let kind = event.encoding.kind;
    if event.is_vendors
        || event.obstacle.is_some()
        || matches!(kind, abi::PERF_TYPE_TRACEPOINT | abi::PERF_TYPE_BREAKPOINT)
    {
        return Err(Error::invalid("this event takes no term but name=; leave the others out"));
    }
    let own = Spelling::parse(&event.name)?;
    if let Some(pmu) = pmus.named(&own.head).filter(|_| !own.terms.is_empty()) {
        return sysfs::event(pmu, &[&own.terms, terms].concat().join(","));
    }
    let config = sysfs::with_words(event.encoding.config, terms)?;
    let mut event = numbered::need(kind, config[0], pmus)?;
    // The kernel's own events never look at the other words.
    if event.needs_register() && config[1..] != [0, 0] {
        let mut spelling = Spelling::parse(&event.name)?;
        let words = (1..config.len()).filter(|&word| config[word] != 0);
        spelling.terms.extend(words.map(|word| format!("config{word}={:#x}", config[word])));
        (event.name, event.encoding.config, event.numbered) = (spelling.to_string(), config, false);
    }
    Ok(event)
}
