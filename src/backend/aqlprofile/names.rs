//! What a name means on one chip: `TCC_HIT`, `TCC_HIT_max`, `TCC_HIT[3]`, `TCC[3]:17` or `FETCH_SIZE`.

use super::chip::{Block, Chip};
use super::installed::Installed;
use super::named::{self, CHECKED_TARGETS, DEFAULT_NAMES, Named, NamedExpression};
use super::selector::{ACCUMULATIONS, REDUCTIONS, Reduction, Selector, number};
use super::topology;
use crate::model::counter::{Counter, CounterId, Rollup, Scope};
use crate::model::error::{Error, Result};
use crate::model::names;
use std::sync::OnceLock;

/// The names of one chip.
pub struct Names {
    pub chip: Chip,
    /// The exact chip, such as `gfx942`.
    target: String,
    /// The counters that need no file.
    pub built_in: Vec<Named>,
    /// Reading ROCm's file takes milliseconds, so that waits for the first name that is not built in.
    installed: OnceLock<Installed>,
}

impl Names {
    /// The names of an agent or device called `name`, such as `gfx90a:sramecc+:xnack-`.
    pub fn of(name: &str) -> Result<Self> {
        Self::with(name, OnceLock::new())
    }

    /// The same, with the file's definitions perhaps given.
    pub(super) fn with(name: &str, installed: OnceLock<Installed>) -> Result<Self> {
        let chip = Chip::from_name(name)?;
        let target = name.split(':').next().unwrap_or_default().trim().to_ascii_lowercase();
        let mut all = Self { chip, target, built_in: Vec::new(), installed };
        let mut built_in = named::counters(chip);
        // Such a chip's built-in numbers are those of a relative, so the file knows better.
        if !CHECKED_TARGETS.contains(&all.target.as_str()) {
            for ours in &mut built_in {
                if let Some(theirs) = all.installed().counters.iter().find(|theirs| theirs.name == ours.name)
                {
                    (ours.block, ours.event) = (theirs.block, theirs.event);
                }
            }
        }
        all.built_in = built_in;
        Ok(all)
    }

    /// For a GPU that has the blocks of `chip`, and events of its own.
    pub fn none(chip: Chip) -> Self {
        let nothing = Installed { file: Ok(None), counters: Vec::new(), derived: Vec::new() };
        Self { chip, target: String::new(), built_in: Vec::new(), installed: nothing.into() }
    }

    fn installed(&self) -> &Installed {
        self.installed.get_or_init(|| Installed::load(self.chip, &self.target))
    }

    /// Every named counter, with the built-in ones first.
    pub fn counters(&self) -> impl Iterator<Item = &Named> {
        let is_new = |theirs: &&Named| self.built_in.iter().all(|ours| ours.name != theirs.name);
        self.built_in.iter().chain(self.installed().counters.iter().filter(is_new))
    }

    /// What to count when nobody says.
    pub fn default_names(&self) -> Vec<String> {
        let own = DEFAULT_NAMES.iter().filter(|&&name| find(&self.built_in, name).is_some());
        own.map(ToString::to_string).collect()
    }

    /// The derived counters, without the constants and those like `TCC_HIT_sum` that spell a counter.
    pub fn metric_names(&self) -> Vec<String> {
        let all = self.installed().derived.iter().map(|derived| &*derived.name);
        let is_metric = |name: &&str| topology::constant(name).is_none() && self.with_endings(name).is_none();
        all.filter(is_metric).map(str::to_owned).collect()
    }

    /// The counter called exactly `name`, with no ending.
    pub fn named(&self, name: &str) -> Option<&Named> {
        find(&self.built_in, name).or_else(|| find(&self.installed().counters, name))
    }

    /// The derived counter called `name`. Letter case decides only between names such as AMD's
    /// `LDSBankConflict` and `LdsBankConflict`.
    pub fn derived(&self, name: &str) -> Option<&NamedExpression> {
        let alike = || self.installed().derived.iter().filter(|known| names::same(&known.name, name));
        alike().find(|known| known.name == name.trim()).or_else(|| alike().next())
    }

    /// The built-in definition that the file's `derived` replaces, if there is one.
    pub fn replaced_by(&self, derived: &NamedExpression) -> Option<&NamedExpression> {
        self.installed()
            .derived
            .iter()
            .rfind(|known| known.name == derived.name)
            .filter(|&last| last != derived)
    }

    /// What `name` selects.
    pub fn parse(&self, name: &str) -> Result<Selector> {
        self.look_up(name).map(|(selector, _)| selector)
    }

    /// The same, with the name of its event if that has one.
    pub fn look_up(&self, name: &str) -> Result<(Selector, Option<&Named>)> {
        let unknown = || self.unknown(name);
        let index = |text: &str| number(text).and_then(|index| u32::try_from(index).ok()).ok_or_else(unknown);
        let (rest, die) = split(name.trim(), '@');
        let (rest, event) = split(rest, ':');
        let (stem, instance) = rest
            .strip_suffix(']')
            .filter(|rest| rest.contains('['))
            .map_or((rest, None), |rest| split(rest, '['));
        let (selector, named) = match event {
            Some(event) => {
                let (block, event) = Block::from_name(stem).zip(number(event)).ok_or_else(unknown)?;
                let selector = Selector::new(block, None, event)?;
                (selector, self.by_numbers(selector))
            }
            None => self
                .with_endings(stem)
                .map(|(selector, named)| (selector, Some(named)))
                .ok_or_else(unknown)?,
        };
        let (instance, die) = (instance.map(index).transpose()?, die.map(index).transpose()?);
        Ok((Selector { instance, die, ..selector }, named))
    }

    /// What AMD's flat numbers select.
    pub fn locate(&self, id: CounterId) -> Result<Selector> {
        let (block, instance) = self.chip.locate(id.block).ok_or_else(|| {
            Error::unknown(format!(
                "this GPU has no counters in block {}; `clpmu list` shows its blocks",
                id.block
            ))
        })?;
        Selector::new(block, Some(instance), id.event)
    }

    /// The counter, under its proper name, given that its block has this many `instances`.
    pub fn describe(&self, selector: Selector, named: Option<&Named>, instances: u32) -> Counter {
        let Selector { block, event, .. } = selector;
        let instance = selector.instance.filter(|&instance| instance > 0 || instances > 1);
        let (selector, named) =
            (Selector { instance, ..selector }, named.or_else(|| self.by_numbers(selector)));
        // Numbers say one instance, so the sum of several has none.
        let only = instance.or((instances <= 1).then_some(0)).filter(|_| selector.is_plain());
        let flat = only.and_then(|instance| self.chip.flat_blocks(block).nth(instance as usize));
        let subject = named.map_or_else(
            || format!("Event {event} of {}", block.name()),
            |named| named.description.to_string(),
        );
        let notes = [
            (block == Block::GRBMSE, " (in the first shader engine)"),
            (selector.accumulation.is_some(), " (added up over time)"),
            (selector.reduction == Reduction::Max, " (the largest of the copies)"),
            (selector.reduction == Reduction::Min, " (the smallest of the copies)"),
        ];
        Counter {
            name: named.map_or_else(|| selector.spelled_by_number(), |named| selector.spelled(&named.name)),
            id: flat.map(|block| CounterId { block, event: event.into() }),
            unit: named.map_or("count", |named| named.unit).to_owned(),
            description: notes
                .iter()
                .filter(|(applies, _)| *applies)
                .fold(subject, |text, (_, note)| text + note),
            scope: Scope::Device,
            rollup: Rollup::Sum,
        }
    }

    /// Where the names come from, and any built-in number that the installed file contradicts.
    pub fn conditions(&self) -> Vec<Result<String>> {
        let Installed { file, counters, .. } = self.installed();
        let source = file.clone().map(|file| match file {
            Some(file) if counters.is_empty() => {
                format!("names: built in, as {} has none for {}", file.display(), self.target)
            }
            Some(file) => format!("names: built in, and from {}", file.display()),
            None => "names: built in; install rocprofiler-sdk for all of AMD's".to_owned(),
        });
        let conflicts = counters.iter().filter_map(|theirs| {
            let ours = Selector::of(find(&self.built_in, &theirs.name)?);
            let (ours, other) = (ours.spelled_by_number(), Selector::of(theirs).spelled_by_number());
            (ours != other).then(|| {
                Err(Error::unavailable(format!(
                    "clpmu counts {} as {ours}, and the installed ROCm as {other}; ask for {other} to get that",
                    theirs.name
                )))
            })
        });
        [source].into_iter().chain(conflicts).collect()
    }

    /// Only a built-in name, so that numbers need no file and are shown alike on every machine.
    fn by_numbers(&self, selector: Selector) -> Option<&Named> {
        self.built_in.iter().find(|named| (named.block, named.event) == (selector.block, selector.event))
    }

    fn with_endings(&self, name: &str) -> Option<(Selector, &Named)> {
        let (rest, reduction) = strip_ending(name, &REDUCTIONS);
        let (stem, accumulation) = strip_ending(rest, &ACCUMULATIONS);
        let among = |counters| match find(counters, name) {
            Some(named) => Some((Selector::of(named), named)),
            None => find(counters, stem).map(|named| {
                let reduction = reduction.unwrap_or(Reduction::Sum);
                (Selector { accumulation, reduction, ..Selector::of(named) }, named)
            }),
        };
        among(&self.built_in).or_else(|| among(&self.installed().counters))
    }

    fn unknown(&self, name: &str) -> Error {
        let Installed { file, derived, .. } = self.installed();
        match (self.derived(name).map(|derived| &derived.expression), file) {
            (Some(Err(reason)), _) => reason.clone(),
            (Some(Ok(expression)), _) => Error::unknown(format!(
                "'{name}' is a metric and no counter; count the inputs of `{expression}`, or use `clpmu stat`"
            )),
            (None, Err(damage)) => damage.clone(),
            (None, Ok(_)) => {
                let counters = self.counters().map(|named| &*named.name);
                names::unknown_counter(name, counters.chain(derived.iter().map(|derived| &*derived.name)))
            }
        }
    }
}

fn find<'a>(counters: &'a [Named], name: &str) -> Option<&'a Named> {
    counters.iter().find(|named| names::same(&named.name, name))
}

/// What comes before `sign`, and what comes after it if it is there.
fn split(text: &str, sign: char) -> (&str, Option<&str>) {
    text.split_once(sign).map_or((text, None), |(before, after)| (before, Some(after)))
}

/// `name` without one of `endings`, and what that ending means.
fn strip_ending<'a, T: Copy>(name: &'a str, endings: &[(&str, T)]) -> (&'a str, Option<T>) {
    let stripped = endings.iter().find_map(|&(ending, meaning)| {
        let (stem, last) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        names::same(last, ending).then_some((stem, Some(meaning)))
    });
    stripped.unwrap_or((name, None))
}

#[cfg(test)]
pub mod tests {
    use super::super::definitions_file::Definition;
    use super::*;
    use proptest::prelude::*;

    /// The names of `target` with a file of these definitions, each a `BLOCK:EVENT` or an expression.
    pub fn with_file(target: &str, file: &[(&str, &str)]) -> Names {
        let definition = |&(name, text): &(&str, &str)| match text.split_once(':') {
            Some((block, event)) => Definition {
                name: name.into(),
                block: block.into(),
                event: event.into(),
                ..Default::default()
            },
            None => Definition { name: name.into(), expression: text.into(), ..Default::default() },
        };
        let installed =
            Installed::of(Chip::from_name(target).unwrap(), file.iter().map(definition).collect());
        Names::with(target, installed.into()).unwrap()
    }

    fn proper(names: &Names, name: &str, instances: u32) -> String {
        let (selector, named) = names.look_up(name).unwrap();
        names.describe(selector, named, instances).name
    }

    #[test]
    fn every_spelling_has_one_proper_name() {
        let names = with_file("gfx90a:xnack-", &[("SQ_LEVEL_WAVES", "SQ:5")]);
        assert_eq!(proper(&names, "sq[0]:0x4", 1), "SQ_WAVES");
        assert_eq!(proper(&names, "tcc_hit_sum", 32), "TCC_HIT");
        assert_eq!(proper(&names, "TCC[0]:17", 32), "TCC_HIT[0]");
        assert_eq!(proper(&names, "TCC[3]:1@2", 32), "TCC[3]:1@2");
        assert_eq!(proper(&names, "tcc-hit-MAX[3]@0", 32), "TCC_HIT_max[3]@0");
        assert_eq!(proper(&names, "sq_level_waves_accum_low_min", 1), "SQ_LEVEL_WAVES_ACCUM_LOW_min");
        assert_eq!(proper(&names, "SQ:5", 1), "SQ:5");
        for (name, hint) in [
            ("SQ:516", "below 512"),
            ("SQ_WAVS", "did you mean SQ_WAVES"),
            ("FETCH_SIZ", "did you mean FETCH_SIZE"),
            ("FETCH_SIZE", "inputs of `(64 * TCC_EA_RDREQ_sum"),
            ("SQ_WAVES]", "did you mean SQ_WAVES"),
        ] {
            assert!(names.parse(name).unwrap_err().message().contains(hint), "{name}");
        }
    }

    #[test]
    fn a_name_has_each_chips_own_numbers() {
        let numbers = |chip, name| with_file(chip, &[]).parse(name).ok().map(Selector::spelled_by_number);
        assert_eq!(numbers("gfx90a", "SQ_INSTS_SALU").unwrap(), "SQ:56");
        assert_eq!(numbers("gfx1030", "SQ_INSTS_SALU").unwrap(), "SQ:60");
        assert_eq!(numbers("gfx906", "TCC_HIT").unwrap(), "TCC:20");
        assert_eq!(numbers("gfx950", "TCC_HIT").unwrap(), "TCC:21");
        assert_eq!(numbers("gfx942", "TCC_EA0_RDREQ").unwrap(), "TCC:38");
        assert_eq!(numbers("gfx1250", "GL2C_HIT").unwrap(), "GL2C:84");
        assert_eq!(numbers("gfx1100", "TCC_HIT"), None);
    }

    #[test]
    fn built_in_counters_and_numbers_leave_the_file_unread() {
        let names = Names::of("gfx942").unwrap();
        for name in names.default_names().iter().map(String::as_str).chain(["TCC_HIT_sum", "SQ:99"]) {
            proper(&names, name, 16);
        }
        names.describe(names.locate(CounterId { block: 14, event: 99 }).unwrap(), None, 1);
        assert!(names.installed.get().is_none());
    }

    #[test]
    fn the_file_corrects_a_relatives_numbers_and_other_conflicts_are_reported() {
        let file = [("SQ_INSTS_VALU", "SQ:63")];
        let relative = with_file("gfx1151", &file);
        assert_eq!((relative.parse("SQ_INSTS_VALU").unwrap().event, relative.conditions().len()), (63, 1));
        let checked = with_file("gfx1100", &file);
        assert_eq!(checked.parse("SQ_INSTS_VALU").unwrap().event, 62);
        assert!(checked.conditions()[1].as_ref().unwrap_err().message().contains("ask for SQ:63"));
    }

    #[test]
    fn a_counter_that_cannot_be_had_spoils_no_other() {
        let file = [("A", "CHA:1"), ("B", "SQ:x"), ("C", "SQ:600"), ("D", "SQ:185"), ("E", "SQ_CS:9")];
        let names = with_file("gfx90a", &file);
        for (name, reason) in [("A", "'CHA'"), ("B", "'x'"), ("C", "below 512"), ("D", "_ACCUM")] {
            assert!(names.parse(name).unwrap_err().message().contains(reason), "{name}");
            assert!(names.metric_names().contains(&name.to_owned()));
        }
        assert_eq!(names.parse("E").unwrap().block, Block::SQCS);
    }

    proptest! {
        #[test]
        fn a_counters_name_and_numbers_lead_back_to_it(block in 0..140u64, event in 0..1100u64, newer: bool) {
            let names = with_file(if newer { "gfx1030" } else { "gfx90a" }, &[]);
            if let Ok(selector) = names.locate(CounterId { block, event }) {
                let counter = names.describe(selector, None, 32);
                prop_assert_eq!(counter.id, Some(CounterId { block, event }));
                prop_assert_eq!(names.parse(&counter.name), Ok(selector));
            }
        }
    }
}
