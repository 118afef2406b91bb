//! Reading a performance group of LIKWID as metrics. `docs/metrics.md` says what becomes of each part.

use super::{Derived, Formula};
use crate::model::error::{Error, Result};
use crate::model::names;
use std::collections::{HashMap, HashSet};

/// Starts the name of an event that a CPU's back end is to look up as LIKWID spells it.
pub const EVENT_PREFIX: &str = "likwid::";
/// A constant of that back end: the seconds in one cycle of the nominal clock.
pub const INVERSE_CLOCK: &str = "likwid::inverseClock";
/// Another: 1 if each core runs one thread, and otherwise unavailable.
pub const NEEDS_NO_SMT: &str = "likwid::REQUIRE_NOHT";

/// The longest line that LIKWID itself reads whole.
const MAX_LINE_BYTES: usize = 4096;

/// The events of fixed registers, and perf's names for them.
const FIXED_EVENTS: [(&str, &str); 9] = [
    ("INSTR_RETIRED_ANY", "instructions"),
    ("CPU_CLK_UNHALTED_CORE", "cycles"),
    ("CPU_CLK_UNHALTED_REF", "ref-cycles"),
    ("TOPDOWN_SLOTS", "slots"),
    ("ACTUAL_CPU_CLOCK", "msr/aperf/"),
    ("MAX_CPU_CLOCK", "msr/mperf/"),
    ("APERF", "msr/aperf/"),
    ("MPERF", "msr/mperf/"),
    ("PPERF", "msr/pperf/"),
];

/// The events of the `TMA` registers. LIKWID gives each as a fraction of all slots, and perf as a number of slots.
const TOP_DOWN_EVENTS: [(&str, &str); 8] = [
    ("RETIRING", "topdown-retiring"),
    ("BAD_SPECULATION", "topdown-bad-spec"),
    ("FRONTEND_BOUND", "topdown-fe-bound"),
    ("BACKEND_BOUND", "topdown-be-bound"),
    ("HEAVY_OPS", "topdown-heavy-ops"),
    ("BR_MISPREDICT", "topdown-br-mispredict"),
    ("FETCH_LATENCY", "topdown-fetch-lat"),
    ("MEM_BOUND", "topdown-mem-bound"),
];

/// One row that a group asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum Row {
    /// A line of `METRICS`, or an event that none of them uses.
    Metric(Derived),
    /// The name of one that no thread can count, and why.
    Unavailable(String, Error),
}

impl Row {
    /// Its name.
    pub fn name(&self) -> &str {
        let (Self::Metric(Derived { name, .. }) | Self::Unavailable(name, _)) = self;
        name
    }

    pub(super) fn rename(&mut self, new_name: String) {
        let (Self::Metric(Derived { name, .. }) | Self::Unavailable(name, _)) = self;
        *name = new_name;
    }

    /// Whether one row can stand for both.
    pub(super) fn means_the_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Metric(own), Self::Metric(other)) => {
                own.formula == other.formula && own.unit == other.unit
            }
            (Self::Unavailable(..), Self::Unavailable(..)) => true,
            _ => false,
        }
    }
}

/// Whether `text` is meant as a group, and not as a file of ours.
pub fn is_group(text: &str) -> bool {
    let mut lines = lines(text).map(|(_, line)| line).peekable();
    let first = lines.peek().copied().unwrap_or_default();
    !first.starts_with(['[', ';']) && (first_word(first) == "SHORT" || lines.any(|line| line == "EVENTSET"))
}

/// The rows of the group in `text`. A mistake in one metric makes only that one unavailable, as in LIKWID.
pub fn parse(text: &str) -> Result<Vec<Row>> {
    let (mut group, mut section, mut metrics) = (Group::default(), "", Vec::new());
    for (number, line) in lines(text) {
        let mistake = |advice: &str| Error::invalid(format!("line {number}: {advice}"));
        match (first_word(line), section) {
            _ if ["EVENTSET", "METRICS", "LONG", "LUA"].contains(&line) => section = line,
            ("SHORT", "") => group.description = names::trim(&line["SHORT".len()..]),
            ("REQUIRE_NOHT", _) => group.needs_no_smt = true,
            (_, "EVENTSET" | "METRICS") if line.len() > MAX_LINE_BYTES => {
                return Err(mistake(&format!("it has more than {MAX_LINE_BYTES} bytes; shorten it")));
            }
            (_, "EVENTSET") => group.add_event(line).map_err(|error| mistake(error.message()))?,
            (_, "METRICS") => metrics.push((number, line)),
            _ => {}
        }
    }
    if group.events.is_empty() {
        return Err(Error::invalid(
            "line 1: this LIKWID group has no events; list them below a line EVENTSET",
        ));
    }
    let mut used = HashSet::new();
    let mut rows =
        Vec::from_iter(metrics.into_iter().map(|(number, line)| group.metric(number, line, &mut used)));
    // MERGE only widens the register beside it, which the kernel sees to.
    let unused = group.events.iter().filter(|event| !used.contains(event.register) && event.name != "MERGE");
    rows.extend(unused.map(|event| group.row(event.name, "count", event.value.clone())));
    Ok(rows)
}

#[derive(Default)]
struct Group<'a> {
    description: &'a str,
    needs_no_smt: bool,
    events: Vec<Event<'a>>,
    /// The place in `events` of each register's.
    registers: HashMap<&'a str, usize>,
}

/// One line of `EVENTSET`.
struct Event<'a> {
    /// Without its options.
    register: &'a str,
    name: &'a str,
    /// What LIKWID would read from the register.
    value: Result<Formula>,
}

impl<'a> Group<'a> {
    fn add_event(&mut self, line: &'a str) -> Result<()> {
        let is_word =
            |word: &str| word.chars().all(|sign| sign.is_ascii_alphanumeric() || "_:=.[]".contains(sign));
        let (register, event) = match Vec::from_iter(line.split_whitespace())[..] {
            [register, event] if is_word(register) && is_word(event) => (register, event),
            _ => return Err(Error::invalid("write a register and an event, as in `PMC0 L1D_REPLACEMENT`")),
        };
        let (mut register_parts, mut event_parts) = (register.split(':'), event.split(':'));
        let (register, name) = register_parts.next().zip(event_parts.next()).unwrap_or_default();
        if self.registers.insert(register, self.events.len()).is_some() {
            return Err(Error::invalid(format!(
                "{register} has an event already; keep one group in each file"
            )));
        }
        let value = value_of(register, name, &Vec::from_iter(register_parts.chain(event_parts)));
        self.events.push(Event { register, name, value });
        Ok(())
    }

    /// One line of `METRICS`. The registers that it names are added to `used`.
    fn metric(&self, number: usize, line: &str, used: &mut HashSet<&'a str>) -> Row {
        let (title, formula) = split_metric(line);
        let (name, unit) = match title.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
            Some((name, unit)) if !name.trim().is_empty() => (name, unit.trim()),
            _ => (if title.is_empty() { &formula } else { &title }.as_str(), ""),
        };
        let mistake = |error: Error| Error::unavailable(format!("line {number} of the group: {error}"));
        let written = Formula::read(&with_braces(&formula)).map_err(mistake);
        if written == Ok(Formula::seconds()) {
            return Row::Metric(Derived::time());
        }
        let mut part = |input: &String| match self.registers.get(input.split(':').next().unwrap_or_default())
        {
            Some(&place) => {
                used.insert(self.events[place].register);
                self.events[place].value.clone()
            }
            None if input == "inverseClock" => Ok(Formula::counter(INVERSE_CLOCK.to_owned())),
            None => Err(mistake(Error::invalid(format!(
                "{input} is no register of EVENTSET, nor time or inverseClock"
            )))),
        };
        let formula = written.and_then(|written| {
            // Every register is noted as used, even after one that fails.
            let parts = Vec::from_iter(written.inputs().iter().map(&mut part));
            written.with_parts(&parts.into_iter().collect::<Result<Vec<_>>>()?).map_err(mistake)
        });
        self.row(name, unit, formula)
    }

    fn row(&self, name: &str, unit: &str, formula: Result<Formula>) -> Row {
        // These signs would keep it from being asked for by name.
        let name = name.replace('/', " per ").replace([',', '{', '}', '\u{feff}'], " ");
        let name = Some(Vec::from_iter(name.split_whitespace()).join(" ")).filter(|name| !name.is_empty());
        let name = name.unwrap_or("unnamed".to_owned());
        match formula {
            Ok(mut formula) => {
                if self.needs_no_smt {
                    formula = formula.combine('*', Formula::counter(NEEDS_NO_SMT.to_owned()));
                }
                Row::Metric(Derived {
                    name,
                    formula,
                    unit: unit.to_owned(),
                    description: self.description.to_owned(),
                })
            }
            Err(reason) => Row::Unavailable(name, reason),
        }
    }
}

/// What LIKWID reads from `register` when that counts `event` with `options`.
fn value_of(register: &str, event: &str, options: &[&str]) -> Result<Formula> {
    let refuse = |why: &str| Err(Error::unavailable(format!("{register} {why}")));
    let perf_name = |table: &[(&str, &'static str)]| table.iter().find(|row| row.0 == event).map(|row| row.1);
    let kind = register.trim_end_matches(|sign: char| sign.is_ascii_digit());
    let (mut attributes, mut levels) = (String::new(), "");
    for option in options {
        match option.to_ascii_uppercase().split_once('=').unwrap_or((&option.to_ascii_uppercase(), "1")) {
            ("KERNEL", "1" | "0X1") => levels = ":uk",
            ("EDGEDETECT", "1" | "0X1") if kind == "PMC" => attributes += ":e=1",
            ("INVERT", "1" | "0X1") if kind == "PMC" => attributes += ":i=1",
            // LIKWID reads the number as hexadecimal, with or without 0x.
            ("THRESHOLD", number) if kind == "PMC" => {
                attributes += &format!(":c=0x{}", number.trim_start_matches("0X"))
            }
            _ if ["PMC", "FIXC", "TMA"].contains(&kind) => {
                return refuse(&format!(
                    "has the option {option}, which clpmu does not translate; give the event's terms in a metric file"
                ));
            }
            _ => {}
        }
    }
    let counter = |name: &str| Formula::counter(format!("{name}{levels}"));
    match (kind, perf_name(&FIXED_EVENTS), perf_name(&TOP_DOWN_EVENTS)) {
        ("FIXC" | "APERF" | "MPERF" | "PPERF", Some(name), _) => Ok(counter(name)),
        ("TMA", _, Some(name)) => Ok(counter(name).combine('/', counter("slots"))),
        ("PMC" | "FIXC" | "TMA", ..) => Ok(counter(&format!("{EVENT_PREFIX}{event}{attributes}"))),
        ("GPU" | "ROCM", ..) => refuse(&format!(
            "is a GPU's, and LIKWID spells {event} in its own way; use the name from `clpmu list` in a metric file"
        )),
        ("PWR" | "TMP", ..) => {
            refuse("measures a whole socket or core, and not a thread; use likwid-perfctr for it")
        }
        _ => refuse(
            "is outside the cores, and cannot be counted for a thread; use likwid-perfctr or `perf stat -a`",
        ),
    }
}

/// A metric's title and formula. The formula is the last word, with those that an operator or a bracket ties to it.
fn split_metric(line: &str) -> (String, String) {
    const OPERATORS: [char; 5] = ['+', '-', '*', '/', ','];
    let mut words = Vec::from_iter(line.split_whitespace());
    let mut formula = words.pop().unwrap_or_default().to_owned();
    let is_open = |formula: &str| formula.matches(')').count() > formula.matches('(').count();
    while let Some(word) = words.pop_if(|word| {
        let is_tied = word.ends_with(OPERATORS) || word.ends_with('(') || formula.starts_with(OPERATORS);
        !word.ends_with(']')
            && (is_tied || (is_open(&formula) && line.matches(')').count() == line.matches('(').count()))
    }) {
        formula = format!("{word} {formula}");
    }
    (words.join(" "), formula)
}

/// `formula` with each register in braces, since a hyphen after a name is a minus to LIKWID.
fn with_braces(formula: &str) -> String {
    let is_in_word = |sign: char| sign.is_ascii_alphanumeric() || "_:=.".contains(sign);
    let brace = |piece: &str| {
        let (word, end) = piece.split_at(piece.trim_end_matches(|sign| !is_in_word(sign)).len());
        let is_ours = ["time", "min", "max"].iter().any(|ours| names::same(ours, word));
        match word.starts_with(|first: char| first.is_ascii_alphabetic()) && !is_ours {
            true => format!("{{{word}}}{end}"),
            false if is_ours => format!("{word} {end}"),
            false => piece.to_owned(),
        }
    };
    formula.split_inclusive(|sign| !is_in_word(sign)).map(brace).collect()
}

/// The lines that are neither blank nor comments, with their numbers.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let whole = text.lines().flat_map(|line| line.split('\r'));
    (1..).zip(whole.map(names::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}

fn first_word(line: &str) -> &str {
    line.split_whitespace().next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row as its name, and then its unit and formula or its reason.
    fn rows(events: &str, metrics: &str) -> Vec<String> {
        let text = format!("SHORT Mine\n\nEVENTSET\n{events}\n\nMETRICS\n{metrics}\n\nLONG\nCPI = a/b\n");
        assert!(is_group(&text));
        let shown = |row| match row {
            Row::Metric(Derived { name, unit, formula, .. }) => format!("{name} [{unit}] {formula}"),
            Row::Unavailable(name, reason) => format!("{name}: {reason}"),
        };
        parse(&text).unwrap().into_iter().map(shown).collect()
    }

    #[test]
    fn registers_become_counters_and_a_hyphen_is_a_minus() {
        let events = "FIXC0 INSTR_RETIRED_ANY\nPMC0:EDGEDETECT:THRESHOLD=10\tA_B\nPMC1:KERNEL C\nTMA0 RETIRING\nPMC2 MERGE";
        let metrics = "Runtime (RDTSC) [s] time\nLoad/store rate [M/s] 1.E-06*(FIXC0-PMC0:EDGEDETECT)/time-1\n\
                       Spaced (twice)  max( TMA0 , 1 ) / inverseClock";
        assert_eq!(
            rows(events, metrics),
            [
                "time [ns] time * 1e9",
                "Load per store rate [M/s] 1e-6 * (instructions - {likwid::A_B:e=1:c=0x10}) / time - 1",
                "Spaced (twice) [] max(topdown-retiring / slots, 1) / likwid::inverseClock",
                "C [count] likwid::C:uk",
            ]
        );
    }

    #[test]
    fn what_no_thread_can_count_keeps_its_row_and_says_why() {
        let events = "MBOX0C0 CAS_COUNT_RD\nPWR0 PWR_PKG_ENERGY\nPMC0:MATCH0=0x81 OFFCORE\nPMC1 A";
        let rows = rows(
            events,
            "Memory [B] 64*MBOX0C0*PMC1\nPower PWR0/time\nRemote PMC0\nTypo PM1\nOpen [%] (PMC1))",
        );
        let reasons =
            ["Memory: MBOX0C0 is outside", "Power: PWR0 measures", "MATCH0", "line 13 of", "Open: line 14"];
        assert_eq!(rows.len(), reasons.len());
        assert!(rows.iter().zip(reasons).all(|(row, reason)| row.contains(reason)), "{rows:#?}");
    }

    #[test]
    fn a_file_of_ours_is_never_taken_for_a_group() {
        assert!(!is_group("# EVENTSET\n[finding: a]\nwhen = b > 1\ncause = c\n  EVENTSET") && !is_group(""));
    }
}
