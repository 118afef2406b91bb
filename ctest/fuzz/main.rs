//! Fuzzes the parsers. `cargo test` makes a short pass that is the same each time, and `ctest/fuzz/run` a long run that
//! is guided by coverage.

mod amd;
mod choices;
mod cpu_inputs;
mod guided;
mod input_files;
mod launches;
mod metrics;
mod names;
mod pictures;
mod programs;
mod reports;
mod rules;
mod samples;
mod settings;
mod short_pass;
mod target;

// Parts of the command, and private parts of the library. Their unit tests are left out, but not what those import.
#[allow(unused)]
#[path = "../../src/bin/clpmu/explain"]
mod explain {
    pub mod cpu;
    pub mod judge;
    pub mod subject;
}
#[path = "../../src/frontend/opencl/line_tables/includes.rs"]
mod includes;
#[allow(unused)]
#[path = "../../src/frontend/opencl/repeat/code.rs"]
mod ptx;
#[path = "../../src/bin/clpmu/views/mod.rs"]
mod views;

// What the library's parts know as `crate::`.
use clpmu::{model, sys};
use libtest_mimic::{Arguments, Trial};
use std::path::Path;
use target::{Running, Target};

const TARGETS: &[Target] = &[
    names::COUNTER_LISTS,
    names::CPU_NAMES,
    names::TERMS_AND_MODIFIERS,
    names::KERNEL_PATTERNS,
    names::LAUNCH_RANGES,
    metrics::FORMULAS,
    metrics::ARITHMETIC,
    metrics::METRIC_FILES,
    rules::CONDITIONS,
    rules::SENTENCES,
    rules::RULE_FILES,
    cpu_inputs::PERF_SYNTAX,
    cpu_inputs::PERF_GROUPS,
    cpu_inputs::LIKWID_GROUPS,
    input_files::ROCPROF_TEXT,
    input_files::ROCPROF_YAML,
    input_files::ROCPROF_JSON,
    input_files::JOB_VARIABLES,
    input_files::KERNEL_EXPRESSIONS,
    amd::NAMES,
    amd::DEFINITIONS,
    amd::EXPRESSIONS,
    programs::INCLUDES,
    programs::BUILD_SETTINGS,
    programs::PTX,
    samples::SAMPLED_EVENTS,
    samples::MACHINE_CODE,
    samples::KERNEL_FILES,
    samples::LINE_DIRECTIVES,
    launches::RECORDINGS,
    launches::LAUNCHES,
    settings::VARIABLES,
    settings::TRACE_SETTINGS,
    settings::CPU_TRACES,
];

fn main() {
    let planted = Trial::test("planted", || {
        if cfg!(fuzzing) {
            fuzz(&guided::PLANTED)
        } else {
            short_pass::check_itself()
        }
        Ok(())
    });
    let trials = TARGETS.iter().map(|target| {
        Trial::test(target.name, || {
            fuzz(target);
            Ok(())
        })
    });
    // The heap, the timer and the environment are the process's, so the targets take turns on this thread.
    let arguments = Arguments { test_threads: Some(1), ..Arguments::from_args() };
    libtest_mimic::run(&arguments, [planted].into_iter().chain(trials).collect()).exit()
}

fn fuzz(target: &Target) {
    let running = Running::start(target);
    if cfg!(fuzzing) {
        guided::prepare(target);
    }
    if Path::new(&target.saved_folder()).exists() {
        // Under `ctest/fuzz/run`, libFuzzer takes over the process here. Otherwise this checks the saved inputs.
        bolero::check!(name = target.name)
            .with_iterations(0)
            .for_each(|input: &[u8]| _ = running.check(input));
    }
    short_pass::run(&running);
}
