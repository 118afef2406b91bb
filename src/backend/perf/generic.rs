//! perf's generic hardware, software and cache events.

use super::event::{Event, Modes};
use crate::model::error::{Error, Result};
use crate::model::names::{self, perf_syntax};
use perf_event_open_sys::bindings as abi;

/// Each row is `config`, then the name and its aliases, then the description.
type Row = (u64, &'static [&'static str], &'static str);

#[rustfmt::skip]
const HARDWARE: &[Row] = &[
    (0, &["cycles", "cpu-cycles"], "Core clock cycles"),
    (1, &["instructions"], "Instructions retired"),
    (2, &["cache-references"], "Cache accesses, usually of the last level"),
    (3, &["cache-misses"], "Cache misses, usually of the last level"),
    (4, &["branch-instructions", "branches"], "Branches retired"),
    (5, &["branch-misses"], "Branches that were predicted wrongly"),
    (6, &["bus-cycles"], "Bus clock cycles"),
    (7, &["stalled-cycles-frontend", "idle-cycles-frontend"], "Cycles in which no instruction could be issued"),
    (8, &["stalled-cycles-backend", "idle-cycles-backend"], "Cycles in which no instruction could retire"),
    (9, &["ref-cycles"], "Cycles of a clock that ignores frequency scaling"),
];

#[rustfmt::skip]
const SOFTWARE: &[Row] = &[
    (0, &["cpu-clock"], "Processor time by the per-CPU timer, system calls included"),
    (1, &["task-clock"], "Time for which the threads were running, system calls included"),
    (2, &["page-faults", "faults"], "Page faults"),
    (3, &["context-switches", "cs"], "Times that a thread left its processor"),
    (4, &["cpu-migrations", "migrations"], "Times that a thread moved to another processor"),
    (5, &["minor-faults"], "Page faults that needed no I/O"),
    (6, &["major-faults"], "Page faults that needed I/O"),
    (7, &["alignment-faults"], "Unaligned accesses that the kernel had to mend"),
    (8, &["emulation-faults"], "Instructions that the kernel had to emulate"),
    (11, &["cgroup-switches"], "Context switches to a task of another control group"),
];

/// In the kernel's order: the name, what it stands for, and the operations that make sense for it.
#[rustfmt::skip]
const CACHES: &[(&str, &str, &[usize])] = &[
    ("L1-dcache", "level 1 data cache", &[0, 1, 2]),
    ("L1-icache", "level 1 instruction cache", &[0, 2]),
    ("LLC", "last level cache", &[0, 1, 2]),
    ("dTLB", "data TLB", &[0, 1, 2]),
    ("iTLB", "instruction TLB", &[0]),
    ("branch", "branch predictor", &[0]),
    ("node", "local memory node", &[0, 1, 2]),
];

/// In the kernel's order: singular and plural.
const OPERATIONS: [(&str, &str); 3] = [("load", "loads"), ("store", "stores"), ("prefetch", "prefetches")];

/// perf's other spellings of the caches, the operations and the results, in the same orders.
#[rustfmt::skip]
const CACHE_ALIASES: [&[&str]; 7] = [
    &["L1-dcache", "l1-d", "l1d", "L1-data"],
    &["L1-icache", "l1-i", "l1i", "L1-instruction"],
    &["LLC", "L2"],
    &["dTLB", "d-tlb", "Data-TLB"],
    &["iTLB", "i-tlb", "Instruction-TLB"],
    &["branch", "bpu", "btb", "bpc"],
    &["node"],
];
const OPERATION_ALIASES: [&[&str]; 3] = [
    &["load", "loads", "read"],
    &["store", "stores", "write"],
    &["prefetch", "prefetches", "speculative-read", "speculative-load"],
];
const RESULT_ALIASES: [&[&str]; 2] = [&["refs", "Reference", "ops", "access"], &["misses", "miss"]];

const BY_TICKS: &str = "perf takes this from a whole process when it ends, and the kernel divides a thread's \
                        time only by timer ticks; use task-clock, or cycles:u and cycles:k";
const NO_COUNT: &str = "this event only carries records for `perf record`, and always reads 0; leave it out";

/// perf's names that give no count for a thread: the name, its `config` as a software event if it has one, and why.
const UNCOUNTABLE: [(&str, Option<u64>, &str); 5] = [
    (
        perf_syntax::WALL_TIME,
        None,
        "this is the wall time, and no counter; ask the command for `time`, or read CLOCK_MONOTONIC in a program",
    ),
    ("user_time", None, BY_TICKS),
    ("system_time", None, BY_TICKS),
    ("dummy", Some(9), NO_COUNT),
    ("bpf-output", Some(10), NO_COUNT),
];

/// Every generic event.
pub fn all() -> impl Iterator<Item = Event> {
    named().map(|(kind, row)| from_row(kind, row)).chain(cache_events())
}

/// The generic event with this name or alias.
pub fn find(name: &str) -> Option<Event> {
    named()
        .find(|(_, (_, aliases, _))| aliases.iter().any(|alias| names::same(alias, name)))
        .map(|(kind, row)| from_row(kind, row))
        .or_else(|| cache_events().find(|event| names::same(&event.name, name)))
        .or_else(|| UNCOUNTABLE.iter().find(|(known, ..)| names::same(known, name)).map(uncountable))
}

/// The software event with this `config` that counts nothing.
pub fn uncountable_with(kind: u32, config: u64) -> Option<Event> {
    UNCOUNTABLE.iter().find(|row| kind == abi::PERF_TYPE_SOFTWARE && row.1 == Some(config)).map(uncountable)
}

fn uncountable(&(name, _, why): &(&str, Option<u64>, &'static str)) -> Event {
    let event = Event::new(name.to_owned(), String::new(), abi::PERF_TYPE_SOFTWARE, [u64::MAX, 0, 0]);
    Event { obstacle: Some(why), numbered: false, ..event }
}

/// The cache event that perf also calls `name`: a cache, and then an operation, a result or both, as in `l1d-miss`.
///
/// The spelling must be exact, since vendors have other events with names like `L1D_MISS`.
pub fn cache_alias(name: &str) -> Result<Option<Event>> {
    /// The place in `aliases` of the longest word that `rest` starts with, which is then taken off.
    fn take(rest: &mut &str, aliases: &[&[&str]]) -> Option<u64> {
        let words = (0..).zip(aliases).flat_map(|(place, words)| words.iter().map(move |word| (place, word)));
        let matches =
            words.filter_map(|(place, word)| Some((place, rest.strip_prefix(word)?.strip_prefix('-')?)));
        let place;
        (place, *rest) = matches.min_by_key(|(_, after)| after.len())?;
        Some(place)
    }
    let ended = format!("{name}-");
    let rest = &mut ended.as_str();
    let Some(cache) = take(rest, &CACHE_ALIASES) else { return Ok(None) };
    let early_result = take(rest, &RESULT_ALIASES);
    let operation = take(rest, &OPERATION_ALIASES).unwrap_or(0);
    let result = early_result.or_else(|| take(rest, &RESULT_ALIASES)).unwrap_or(0);
    if !rest.is_empty() {
        return Ok(None);
    }
    with_config(abi::PERF_TYPE_HW_CACHE, cache | operation << 8 | result << 16).map(Some).ok_or_else(|| {
        let ((prefix, meaning, _), (_, many)) = (CACHES[cache as usize], OPERATIONS[operation as usize]);
        Error::invalid(format!("the {meaning} has no {many}; `clpmu list {prefix}` shows its events"))
    })
}

/// The generic event with this type and `config`.
pub fn with_config(kind: u32, config: u64) -> Option<Event> {
    all().find(|event| event.encoding.kind == kind && event.encoding.config[0] == config)
}

fn named() -> impl Iterator<Item = (u32, &'static Row)> {
    let hardware = HARDWARE.iter().map(|row| (abi::PERF_TYPE_HARDWARE, row));
    hardware.chain(SOFTWARE.iter().map(|row| (abi::PERF_TYPE_SOFTWARE, row)))
}

fn from_row(kind: u32, &(config, aliases, description): &Row) -> Event {
    let event = Event::new(aliases[0].to_owned(), description.to_owned(), kind, [config, 0, 0]);
    match aliases[0] {
        "cpu-clock" | "task-clock" => Event { unit: "ns".to_owned(), modes: Modes::Clock, ..event },
        // These happen only inside the kernel: without it they would open and read 0.
        "context-switches" | "cpu-migrations" | "cgroup-switches" => event.with_kernel(Modes::KernelOnly),
        _ => event.on_every_core(),
    }
}

fn cache_events() -> impl Iterator<Item = Event> {
    CACHES.iter().enumerate().flat_map(|(cache, &(prefix, meaning, operations))| {
        operations.iter().flat_map(move |&operation| {
            let (one, many) = OPERATIONS[operation];
            let accesses = (format!("{prefix}-{many}"), format!("Accesses to the {meaning} by {many}"));
            let misses = (format!("{prefix}-{one}-misses"), format!("Misses in the {meaning} by {many}"));
            [accesses, misses].into_iter().enumerate().map(move |(result, (name, description))| {
                let config = (cache | operation << 8 | result << 16) as u64;
                Event::new(name, description, abi::PERF_TYPE_HW_CACHE, [config, 0, 0]).on_every_core()
            })
        })
    })
}
