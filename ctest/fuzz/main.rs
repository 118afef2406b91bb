//! Fuzzes the parsers. `cargo test` makes a short run with a fixed seed, and `ctest/fuzz/run` a long one.

mod coverage;
mod engine;
mod heap;
mod launches;
mod metrics;
mod mutation;
mod names;
mod pictures;
mod reports;
mod settings;
/// The command's own reports, which are not in the library.
#[path = "../../src/bin/clpmu/views/mod.rs"]
mod views;

use engine::{Budget, Target};
use std::time::Duration;

const TARGETS: [Target; 13] = [
    names::COUNTER_LISTS,
    names::CPU_NAMES,
    names::TERMS_AND_MODIFIERS,
    names::KERNEL_PATTERNS,
    names::LAUNCH_RANGES,
    metrics::FORMULAS,
    metrics::ARITHMETIC,
    metrics::METRIC_FILES,
    launches::RECORDINGS,
    launches::LAUNCHES,
    settings::VARIABLES,
    settings::TRACE_SETTINGS,
    settings::CPU_TRACES,
];

fn main() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let seed = number("CLPMU_FUZZ_SEED").unwrap_or(1);
    let budget = number("CLPMU_FUZZ_SECONDS").map_or(Budget::Quick, |seconds| {
        assert!(coverage::is_measured(), "a long run needs coverage; start it with ctest/fuzz/run");
        Budget::Time(Duration::from_secs(seconds))
    });
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|part| name.contains(part));
    if is_wanted("engine") {
        engine::check_itself();
    }
    let mut failed = false;
    for target in TARGETS.iter().filter(|target| is_wanted(target.name)) {
        let outcome = engine::fuzz(target, seed, budget);
        failed |= outcome.is_err();
        println!("{}: {}", target.name, outcome.unwrap_or_else(|failure| failure.save(target)));
    }
    std::process::exit(failed.into());
}
