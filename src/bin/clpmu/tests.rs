//! Tests of `views`. They stand apart because the fuzzer compiles that folder too.

use crate::views::diff::{Comparison, Rules, Side};
use clpmu::model::counter::{Reading, Rollup, Scope, Span, Value};
use clpmu::model::error::Error;
use clpmu::model::event::{Device, Heading, Kernel, Launch};
use clpmu::report::Run;

/// A side with one launch that took this long and has one counter.
fn side(duration_ns: u64, counter: &str, reading: Reading) -> Side {
    let (name, unit) = (counter.into(), "count".into());
    let counters = vec![Heading { name, unit, scope: Scope::Workers, rollup: Rollup::Sum, formula: None }];
    let device = Device { id: Default::default(), name: "cpu".into(), counters }.into();
    let kernel =
        Kernel { range: String::new(), device, name: "a".into(), variant: Default::default() }.into();
    let span = Some(Span { start_ns: 0, duration_ns });
    let (mut run, mut side) = (Run::default(), Side::default());
    run.summary.add(&Launch {
        kernel,
        number: 1,
        queue: 1,
        first: true,
        span,
        compile_ns: 0,
        readings: vec![reading],
        fragment: None,
    });
    side.add(&run);
    side
}

fn fails(before: Reading, after: Reading, threshold: f64) -> bool {
    let [before, after] = [before, after].map(|reading| side(1000, "page-faults", reading));
    let rules = Rules { threshold, floor: 0.5, named: vec!["page-faults".into()] };
    Comparison::of([&before, &after], &rules).fails()
}

#[test]
fn a_counter_called_time_does_not_hide_the_kernels_own() {
    let [before, after] = [1000, 2000].map(|ns| side(ns, "time", Reading::exact(Value::Count(5))));
    let rules = Rules { threshold: 5.0, floor: 0.5, named: Vec::new() };
    let comparison = Comparison::of([&before, &after], &rules);
    let percents = comparison.kernels[0].own.iter().map(|change| change.percent(|side| side.median));
    assert_eq!(Vec::from_iter(percents), [Some(100.0), Some(0.0)]);
}

#[test]
fn a_rise_a_rise_from_zero_and_a_lost_value_all_exceed_a_threshold() {
    let count = |count| Reading::exact(Value::Count(count));
    assert!(fails(count(200), count(211), 5.0) && !fails(count(200), count(210), 5.0));
    assert!(fails(count(0), count(1), 1e9) && !fails(count(0), count(0), 0.0));
    assert!(fails(count(1), Reading::lost(Error::lost("overflow")), 1e9));
}
