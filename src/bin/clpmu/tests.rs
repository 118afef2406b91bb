//! Tests of `views`. They stand apart because the fuzzer compiles that folder too.

use crate::views::diff::{Change, changes};
use clpmu::model::counter::{Reading, Rollup, Scope, Span, Value};
use clpmu::model::error::Error;
use clpmu::model::event::{Device, Heading, Kernel, Launch};
use clpmu::report::Summary;

/// A summary of one launch that took this long and has one counter.
fn summary(duration_ns: u64, counter: &str, reading: Reading) -> Summary {
    let (name, unit) = (counter.into(), "count".into());
    let counters = vec![Heading { name, unit, scope: Scope::Workers, rollup: Rollup::Sum, formula: None }];
    let device = Device { id: Default::default(), name: "cpu".into(), counters }.into();
    let kernel =
        Kernel { range: String::new(), device, name: "a".into(), variant: Default::default() }.into();
    let span = Some(Span { start_ns: 0, duration_ns });
    let mut summary = Summary::default();
    summary.add(&Launch {
        kernel,
        number: 1,
        queue: 1,
        first: true,
        span,
        compile_ns: 0,
        readings: vec![reading],
        fragment: None,
    });
    summary
}

fn faults(before: Reading, after: Reading) -> Change {
    let [before, after] = [before, after].map(|reading| summary(1000, "page-faults", reading));
    changes(&before, &after).remove(1)
}

#[test]
fn a_counter_called_time_does_not_hide_the_kernels_own() {
    let [before, after] = [1000, 2000].map(|ns| summary(ns, "time", Reading::exact(Value::Count(5))));
    assert_eq!(
        Vec::from_iter(changes(&before, &after).iter().map(Change::percent)),
        [Some(100.0), Some(0.0)]
    );
}

#[test]
fn a_rise_a_rise_from_zero_and_a_lost_value_all_exceed_a_threshold() {
    let count = |count| Reading::exact(Value::Count(count));
    assert_eq!(faults(count(200), count(210)).percent(), Some(5.0));
    assert!(faults(count(200), count(211)).exceeds(5.0) && !faults(count(200), count(210)).exceeds(5.0));
    assert!(faults(count(0), count(1)).exceeds(1e9) && !faults(count(0), count(0)).exceeds(0.0));
    assert!(faults(count(1), Reading::lost(Error::lost("overflow"))).exceeds(1e9));
}
