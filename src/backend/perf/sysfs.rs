//! Events of the PMUs in sysfs: `pmu/name/` and `pmu/term=value,flag/`.

use super::event::{Event, Modes};
use super::pmu::{Pmu, Pmus};
use crate::model::error::{Error, Result};
use crate::model::names;
use crate::model::names::perf_syntax::{number, raw_code};
use perf_event_open_sys::bindings as abi;

const WORDS: [&str; 3] = ["config", "config1", "config2"];

/// Every named event that needs no further term.
pub fn all(pmus: &Pmus) -> impl Iterator<Item = Event> {
    pmus.iter().flat_map(named_events)
}

/// `config` as changed by `terms`, for an event whose PMU has no terms of its own.
pub fn with_words(mut config: [u64; 3], terms: &[String]) -> Result<[u64; 3]> {
    for (term, value) in terms.iter().map(|term| split_term(term)) {
        let word = WORDS.iter().position(|word| names::same(word, term));
        match (word, number(value), raw_code(term)) {
            (Some(word), Some(value), _) => config[word] = value,
            (Some(_), None, _) => {
                return Err(Error::invalid(format!("'{value}' is no number; write {term}=N")));
            }
            (None, _, Some(code)) => config[0] = code,
            (None, ..) => {
                let known = listed(WORDS.into_iter());
                return Err(Error::invalid(format!("'{term}' is no term here; use {known}, name or period")));
            }
        }
    }
    Ok(config)
}

/// The event that is called `name` with no PMU before it.
pub fn find_alias(name: &str, pmus: &Pmus) -> Result<Option<Event>> {
    let found: Vec<(&Pmu, &str)> = pmus.iter().filter_map(|pmu| Some((pmu, alias(pmu, name)?))).collect();
    let mut events = found.iter().map(|(pmu, alias)| event(pmu, alias)).collect::<Result<Vec<_>>>()?;
    if events.len() <= 1 {
        return Ok(events.pop());
    }
    let config = events[0].encoding.config;
    if found.iter().map(|(pmu, _)| pmu.kind).eq(pmus.cores().map(|pmu| pmu.kind))
        && events.iter().all(|event| event.encoding.config == config)
    {
        let name = found[0].1;
        let sum = Event::new(name.to_owned(), format!("Every core's {name}"), abi::PERF_TYPE_RAW, config);
        return Ok(Some(Event { numbered: false, ..sum.on_every_core() }));
    }
    let choices = listed(events.iter().map(|event| event.name.as_str()));
    Err(Error::invalid(format!("several PMUs have an event called '{name}'; choose among {choices}")))
}

/// The event of `pmu` with this `config`, under its name if it has one.
pub fn with_config(pmu: &Pmu, config: u64) -> Option<Event> {
    named_events(pmu)
        .find(|event| event.encoding.config == [config, 0, 0])
        .or_else(|| event(pmu, &format!("config={config:#x}")).ok())
}

/// The event of `pmu` that is called `name`.
pub fn named_event(pmu: &Pmu, name: &str) -> Option<Event> {
    event(pmu, alias(pmu, name)?).ok()
}

fn named_events(pmu: &Pmu) -> impl Iterator<Item = Event> {
    aliases(pmu).filter_map(move |name| event(pmu, name).ok())
}

fn aliases(pmu: &Pmu) -> impl Iterator<Item = &str> {
    pmu.events.keys().map(String::as_str).filter(|name| !name.contains('.'))
}

fn alias<'a>(pmu: &'a Pmu, name: &str) -> Option<&'a str> {
    let exact =
        pmu.events.get_key_value(name).map(|(name, _)| name.as_str()).filter(|name| !name.contains('.'));
    exact.or_else(|| aliases(pmu).find(|alias| names::same(alias, name)))
}

/// The event of `pmu` that its terms, with commas between them, stand for.
pub fn event(pmu: &Pmu, typed: &str) -> Result<Event> {
    let (mut spelled, mut terms, mut named) = (Vec::new(), Vec::new(), None);
    for term in typed.split(',').map(str::trim) {
        match alias(pmu, term) {
            Some(_) if named.is_some() => {
                return Err(Error::invalid("it names two events; count them apart"));
            }
            Some(alias) => {
                // What the user wrote overrides the alias's own terms, wherever it stands.
                terms.splice(0..0, pmu.events[alias].split(',').map(split_term));
                spelled.push(alias.to_owned());
                named = Some(alias);
            }
            None => {
                terms.push(split_term(term));
                spelled.push(term.to_ascii_lowercase().replace(char::is_whitespace, ""));
            }
        }
    }
    let mut config = [0; 3];
    for (index, &(term, value)) in terms.iter().enumerate() {
        if !terms[index + 1..].iter().any(|(later, _)| names::same(later, term)) {
            fill(&mut config, pmu, term, value)?;
        }
    }
    let note = |suffix| pmu.events.get(&format!("{}.{suffix}", named?));
    let mut description = format!(
        "What the {} PMU counts for {}",
        pmu.name,
        named.map_or(&spelled.join(","), |name| &pmu.events[name])
    );
    let mut unit = note("unit").cloned();
    if let Some(scale) = note("scale") {
        // Counts stay whole numbers, so the scale is told and not applied.
        description += format!("; one count is {scale} {}", unit.take().unwrap_or_default()).trim_end();
    }
    let mut event = Event::new(format!("{}/{}/", pmu.name, spelled.join(",")), description, pmu.kind, config);
    event.unit = unit.unwrap_or(event.unit);
    Ok(if pmu.is_core { event } else { event.with_kernel(Modes::Inseparable) })
}

/// A term with no value is a flag.
fn split_term(term: &str) -> (&str, &str) {
    term.split_once('=').map_or((term.trim(), "1"), |(name, value)| (name.trim(), value.trim()))
}

/// Spreads `value` over the bits that the PMU gives to `term`.
fn fill(config: &mut [u64; 3], pmu: &Pmu, term: &str, value: &str) -> Result<()> {
    let format = pmu.formats.iter().find(|(name, _)| names::same(name, term));
    let (word, mask) = match (format, WORDS.iter().position(|word| names::same(word, term))) {
        (Some((_, format)), _) => bits(format).ok_or_else(|| {
            Error::unavailable(format!("'{term}' lies in {format}, which clpmu cannot set; leave it out"))
        })?,
        (None, Some(word)) => (word, u64::MAX),
        (None, None) if value == "1" && raw_code(term).is_some() => {
            config[0] = raw_code(term).unwrap_or_default();
            return Ok(());
        }
        (None, None) => {
            return Err(Error::unknown(format!(
                "'{term}' is no event or term of this PMU; its terms are {}, and `clpmu list {}/` shows its events",
                listed(pmu.formats.keys().map(String::as_str).chain(WORDS)),
                pmu.name
            )));
        }
    };
    let width = mask.count_ones();
    let number =
        number(value).filter(|number| number.checked_shr(width).unwrap_or(0) == 0).ok_or_else(|| {
            Error::invalid(format!(
                "'{value}' does not fit; write {term}=N, with a number of up to {width} bits"
            ))
        })?;
    let places = (0..64).filter(|place| mask >> place & 1 == 1);
    let spread = places.enumerate().fold(0, |spread, (bit, place)| spread | (number >> bit & 1) << place);
    config[word] = config[word] & !mask | spread;
    Ok(())
}

/// The word and the mask that `config1:0-7,32` stands for.
fn bits(format: &str) -> Option<(usize, u64)> {
    let (word, ranges) = format.split_once(':')?;
    let mut mask = 0;
    for range in ranges.split(',') {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        for place in low.parse::<u32>().ok()?..=high.parse().ok()? {
            mask |= 1u64.checked_shl(place)?;
        }
    }
    Some((WORDS.iter().position(|&known| known == word)?, mask))
}

/// `names` with commas between them.
pub fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<&str> = names.collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{self, event as parse};
    use super::*;

    #[test]
    fn terms_fill_the_bits_that_the_pmu_gives_them() {
        let (_folder, pmus) = fixtures::server();
        let config = |name| parse(name, &pmus).unwrap().encoding.config;
        assert_eq!(config("cpu/event=0x3c,umask=1,inv/"), [0x80_013c, 0, 0]);
        assert_eq!(config("CPU/event=0x28f/"), [0x2_0000_008f, 0, 0]);
        assert_eq!(config("cpu/ldlat=30,Mem_Loads/"), [0x1cd, 30, 0]);
        assert_eq!(config("cpu/config=7,config2=0xffffffffffffffff/"), [7, 0, u64::MAX]);
        assert_eq!(config("cpu/r0x1a8,inv/"), [0x80_01a8, 0, 0]);
        assert_eq!(config("mem-loads/ldlat=30/"), [0x1cd, 30, 0]);
        assert_eq!(config("cpu/needs-mask,umask=2/"), [0x201, 0, 0]);
    }

    #[test]
    fn mistakes_are_named() {
        let (_folder, pmus) = fixtures::server();
        for (name, part) in [
            ("cpu/umask=256/", "up to 8 bits"),
            ("cpu/evnt=1/", "its terms are event, inv"),
            ("cpu//", "name an event or terms"),
            ("cpu/needs-mask/", "write umask=N"),
            ("cpu/mem-loads,needs-mask/", "two events"),
            ("cpu/event=1", "not pmu/terms/"),
            ("intel_pt/config=1/", "it has cpu, power"),
        ] {
            let error = parse(name, &pmus).unwrap_err();
            assert!(error.message().contains(part), "{name}: {error}");
        }
    }

    #[test]
    fn listed_events_round_trip_and_tell_their_scale() {
        let (_folder, pmus) = fixtures::server();
        let events: Vec<Event> = all(&pmus).collect();
        let [loads, energy] = &events[..] else { panic!("{events:?}") };
        assert!(events.iter().all(|event| parse(&event.name, &pmus).as_ref() == Ok(event)));
        assert!(loads.encoding.exclude_kernel && loads.id().is_none());
        assert!(energy.unit == "count" && energy.description.ends_with("one count is 2.3e-10 Joules"));
        assert!(pmus.named("power").unwrap().is_shared && !pmus.is_hybrid());
    }

    #[test]
    fn a_bare_name_is_summed_only_where_all_cores_agree_on_it() {
        let (_folder, pmus) = fixtures::big_little();
        let found = |name| find_alias(name, &pmus).unwrap().map(|event| (event.name, event.every_core));
        assert_eq!(found("INST_RETIRED"), Some(("inst_retired".to_owned(), true)));
        assert_eq!(found("l3d_cache"), Some(("armv8_cortex_a76/l3d_cache/".to_owned(), false)));
        let (_folder, pmus) = fixtures::intel_hybrid();
        assert!(find_alias("mem-loads", &pmus).unwrap_err().message().contains("cpu_atom/mem-loads/"));
    }
}
