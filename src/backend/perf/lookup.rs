//! From a counter's name to its events, whichever source knows it.

use super::event::{Event, Grouping};
use super::pmu::Pmus;
use super::{breakpoint, generic, likwid, modifiers, numbered, sysfs, terms, tracepoint, vendor};
use crate::model::error::{Error, Result};
use crate::model::metric::likwid::EVENT_PREFIX;
use crate::model::names::perf_syntax::{self, Group, Spelling};
use crate::model::names::{self, Modifiers};
use std::sync::Arc;

/// Every event that can be listed. Tracepoints are not: closing one takes the kernel tens of milliseconds.
pub fn all() -> Result<Vec<Event>> {
    let pmus = Pmus::of_machine()?;
    Ok(generic::all().chain(sysfs::all(pmus)).chain(vendor::all()).collect())
}

/// The event that a person means by `name`. A generic one is found with no file or library opened.
pub fn by_name(name: &str) -> Result<Event> {
    Lookup { pmus: None }.one(name)
}

/// The same for a name that may be a group, or have a wildcard.
pub fn each_by_name(name: &str) -> Result<Vec<Event>> {
    Lookup { pmus: None }.each(name)
}

/// Finds events on one machine.
pub struct Lookup<'a> {
    /// `None` stands for this machine's, which are read only if a name needs them.
    pub pmus: Option<&'a Pmus>,
}

impl Lookup<'_> {
    /// The one event that `name` stands for.
    pub fn one(&self, name: &str) -> Result<Event> {
        let spelling = Spelling::parse(name)?;
        let event = self.spelled(&spelling, Modifiers::default())?;
        let Some(group) = &spelling.group else { return Ok(event) };
        let (_, group) = self.group(group)?;
        if group.members.iter().all(|member| member.encoding != event.encoding) {
            return Err(Error::invalid(format!(
                "{} is not in {}; ask for the group",
                event.name, group.spelling
            )));
        }
        Ok(group.admit(event))
    }

    fn each(&self, name: &str) -> Result<Vec<Event>> {
        match Group::parse(name)? {
            Some(group) => {
                let (events, group) = self.group(&group)?;
                Ok(events.into_iter().map(|event| group.admit(event)).collect())
            }
            None if name.contains('{') => Ok(vec![self.one(name)?]),
            None => self.matching(&Spelling::parse(name)?, Modifiers::default()),
        }
    }

    /// A group's events as they would be alone, and what they will know of it.
    fn group(&self, group: &Group) -> Result<(Vec<Event>, Arc<Grouping>)> {
        let (mut events, mut modifiers) = (Vec::new(), group.modifiers);
        let in_group = |error: Error| error.about(format_args!("in the group {group}"));
        for member in &group.members {
            let spelling = Spelling::parse(member).map_err(in_group)?;
            events.extend(self.matching(&spelling, group.modifiers.without("De")).map_err(in_group)?);
            modifiers = modifiers | (spelling.modifiers | Modifiers::split_all(&spelling.head).1).only("W");
        }
        let grouping = Grouping::new(&events, modifiers).map_err(in_group)?;
        Ok((events, grouping))
    }

    /// The events of a spelling whose head may be a pattern of tracepoints.
    fn matching(&self, spelling: &Spelling, of_group: Modifiers) -> Result<Vec<Event>> {
        let pattern = spelling.head.split_once(':').filter(|_| spelling.head.contains(['*', '?']));
        let Some((subsystem, rest)) = pattern else { return Ok(vec![self.spelled(spelling, of_group)?]) };
        let (point, letters) = rest.split_once(':').unwrap_or((rest, ""));
        let modifiers = of_group | Modifiers::parse(letters)?;
        let each = |head| self.spelled(&Spelling { head, ..spelling.clone() }, modifiers);
        tracepoint::matching(subsystem, point)?.into_iter().map(each).collect()
    }

    fn spelled(&self, spelling: &Spelling, of_group: Modifiers) -> Result<Event> {
        let Spelling { head, terms, .. } = spelling;
        let (mut event, own) = match terms.is_empty() {
            true => self.named(head)?.ok_or_else(|| self.unknown(head))?,
            false => self
                .with_terms(head, terms)
                .map_err(|error| error.about(format_args!("{head}/{}/", terms.join(","))))?,
        };
        if let Some(label) = &spelling.label {
            event.name = perf_syntax::with_label(&event.name, label)?;
        }
        modifiers::apply(event, own | spelling.modifiers | of_group)
    }

    fn with_terms(&self, head: &str, terms: &[String]) -> Result<(Event, Modifiers)> {
        let pmus = self.pmus()?;
        if let Some(event) = terms::of_pmu(head, terms, pmus)? {
            return Ok((event, Modifiers::default()));
        }
        let (event, modifiers) = self.named(head)?.ok_or_else(|| {
            let known =
                sysfs::listed(pmus.iter().map(|pmu| pmu.name.as_str()).chain(["software", "tracepoint"]));
            Error::unknown(format!(
                "this machine has no event or PMU called '{head}' that counts; it has {known}"
            ))
        })?;
        Ok((terms::change(event, terms, pmus)?, modifiers))
    }

    /// The event that has no terms, and the modifiers after its name.
    fn named(&self, name: &str) -> Result<Option<(Event, Modifiers)>> {
        let (base, modifiers) = Modifiers::split_all(name);
        if let Some(event) = self.unmistakable(base)?.or_else(|| tracepoint::find(base).ok()?) {
            return Ok(Some((event, modifiers)));
        }
        if let Some((_, suffix)) = name.split_once(':').filter(|(base, _)| generic::find(base).is_some()) {
            Modifiers::parse(suffix).map_err(|error| error.about(format_args!("'{name}'")))?;
        }
        // A tracepoint or a unit mask can look like modifiers, so as few as possible are taken for such.
        let (mut base, mut modifiers) = Modifiers::split(name, "uk");
        let mut complaint = None;
        loop {
            match self.traced_or_vendors(base) {
                Ok(Some(event)) => return Ok(Some((event, modifiers))),
                Ok(None) => {}
                Err(error) => complaint = Some(error),
            }
            let Some((rest, run)) = Modifiers::split_last(base) else {
                return complaint.map_or(Ok(None), Err);
            };
            (base, modifiers) = (rest, modifiers | run);
        }
    }

    /// The event of a source in whose names nothing looks like modifiers.
    fn unmistakable(&self, name: &str) -> Result<Option<Event>> {
        let sources: [&dyn Fn() -> Result<Option<Event>>; 5] = [
            &|| Ok(generic::find(name)),
            &|| breakpoint::find(name),
            &|| numbered::find(name, self.pmus()?),
            &|| sysfs::find_alias(name, self.pmus()?),
            &|| generic::cache_alias(name),
        ];
        sources.iter().find_map(|source| source().transpose()).transpose()
    }

    fn traced_or_vendors(&self, name: &str) -> Result<Option<Event>> {
        if let Some(name) = name.strip_prefix(EVENT_PREFIX) {
            return likwid::find(name, self.pmus()?).map(Some);
        }
        // Names of these two sources can look alike, so one's complaint waits for the other's answer.
        match tracepoint::find(name) {
            Ok(Some(event)) => Ok(Some(event)),
            traced => vendor::find(name)?.map_or(traced, |event| Ok(Some(event))),
        }
    }

    fn unknown(&self, name: &str) -> Error {
        if name.contains(['*', '?']) {
            return Error::unknown(format!(
                "'{name}' is no one counter; a wildcard is for tracepoints in a list, and `clpmu list` searches the rest"
            ));
        }
        if names::same(name, "software") || self.pmus().is_ok_and(|pmus| pmus.named(name).is_some()) {
            return Error::unknown(format!(
                "'{name}' is a PMU; name an event or terms, as in {name}/config=1/"
            ));
        }
        let known = match all() {
            Ok(known) => known,
            Err(error) => return error,
        };
        let short_names = known.iter().filter_map(|event| Some(event.name.split_once("::")?.1));
        let known = known.iter().map(|event| event.name.as_str()).chain(short_names);
        vendor::with_hint(name, names::unknown_counter(name, known))
    }

    fn pmus(&self) -> Result<&Pmus> {
        match self.pmus {
            Some(pmus) => Ok(pmus),
            None => Pmus::of_machine(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures;
    use super::super::numbered::by_id;
    use super::*;
    use crate::model::counter::CounterId;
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
        for name in ["cs:u", "task-clock:k", "cpu-clock:u", "faults:h", "faults:G", "cycles:R", "cycles:pppp"]
        {
            assert_eq!(by_name(name).unwrap_err().kind(), ErrorKind::Invalid, "{name}");
        }
    }

    #[test]
    fn a_pmu_may_be_given_by_a_pattern_or_with_a_generic_name() {
        let (_folder, server) = fixtures::server();
        let (_folder, hybrid) = fixtures::intel_hybrid();
        for (pmus, typed, name) in [
            (&server, "imc/config=1/", "uncore_imc_0/config=1/"),
            (&server, "uncore_imc_*/config=1/", "uncore_imc_0/config=1/"),
            (&server, "c?u/mem-loads,name=x/k", "cpu/mem-loads,name=x/k"),
            (&server, "cpu/l1d-miss/", "L1-dcache-load-misses"),
            (&server, "cycles/config1=3/H", "cycles/config1=0x3/"),
            (&hybrid, "cpu_atom/cpu-cycles/uG", "cpu_atom/cycles/G"),
        ] {
            let event = fixtures::event(typed, pmus).unwrap();
            assert_eq!(event.name, name);
            assert_eq!(fixtures::event(name, pmus), Ok(event));
        }
        let several = fixtures::event("cpu_*/event=1/", &hybrid).unwrap_err();
        assert!(several.message().contains("cpu_atom, cpu_core"), "{several}");
    }

    #[test]
    fn a_member_is_found_again_with_its_group() {
        let members = each_by_name("mine{faults:kD,cs/name=x/W,duration_time}:u:k").unwrap();
        let group = "{page-faults:ukD,context-switches/name=x/}:DW";
        let names = [format!("page-faults:ukD in {group}"), format!("context-switches/name=x/ in {group}")];
        assert_eq!(
            [&members[0].name, &members[1].name, &members[2].name],
            [&names[0], &names[1], "duration_time"]
        );
        assert!(members.iter().all(|member| by_name(&member.name).as_ref() == Ok(member)));
    }

    proptest! {
        #[test]
        fn whatever_is_found_is_found_again_by_its_own_name(
            name in "(r|cs|cycles|msr/|cpu/|software/|mem:|é)?(tsc|event=|config=|name=|0x|[0-9a-f]|[,/:.])*[ukhHDe]{0,2}"
        ) {
            if let Ok(event) = by_name(&name) {
                prop_assert_eq!(by_name(&event.name).unwrap(), event);
            }
        }
    }
}
