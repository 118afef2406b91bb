//! The built-in rules that need hardware. The GPU's get what an H100 counted for `ctest/nvidia/ailments.cl`.

use super::judge::judge;
use super::subject::Subjects;
use clpmu::model::counter::{Reading, Rollup, Scope, Span, Value};
use clpmu::model::device_id::DeviceId;
use clpmu::model::error::Error;
use clpmu::model::event::{Device, Event, Facts, Finding, Heading, Kernel, Launch, Variant};
use clpmu::model::metric::Definitions;
use std::sync::Arc;

/// A row has a kernel, its finding or `not` and that, its work-items, its time, one fact, and its counters.
const MEASURED: &str = include_str!("../../../../ctest/nvidia/h100_ailments.csv");
const LOST: &str = "lost";

fn findings(names: &[&str], cells: &[&str]) -> Vec<Finding> {
    let heading = |name: &&str| Heading {
        name: (*name).to_owned(),
        unit: String::new(),
        scope: Scope::Device,
        rollup: Rollup::Sum,
        formula: None,
    };
    let device = Device {
        id: DeviceId::default(),
        name: "H100".into(),
        counters: names[5..].iter().map(heading).collect(),
    };
    let variant = Variant { global: [cells[2].parse().unwrap(), 0, 0], ..Variant::default() };
    let kernel =
        Arc::new(Kernel { device: device.into(), name: cells[0].into(), variant, range: String::new() });
    let reading = |cell: &&str| match *cell {
        "" => Reading::unavailable(Error::unavailable("not counted")),
        LOST => Reading::lost(Error::lost("overflow")),
        number => Reading::exact(Value::Real(number.parse().unwrap())),
    };
    let facts = [
        (names[4], cells[4].parse().unwrap()),
        ("device.compute-units", 132.0),
        ("device.local-bytes", 49152.0),
    ];
    let mut subjects = Subjects::default();
    subjects.add(&Event::Facts(Facts {
        kernel: Arc::clone(&kernel),
        values: facts.map(|(name, value)| (name.into(), value)).into(),
    }));
    subjects.add(&Event::Launch(Launch {
        kernel,
        number: 1,
        queue: 1,
        first: true,
        span: Some(Span { start_ns: 0, duration_ns: cells[3].parse().unwrap() }),
        compile_ns: 0,
        readings: cells[5..].iter().map(reading).collect(),
        fragment: None,
    }));
    let mut definitions = Definitions::default();
    definitions.add_built_in().unwrap();
    judge(&subjects.finish()[0], &definitions).1
}

fn table() -> Vec<Vec<&'static str>> {
    MEASURED.lines().map(|line| line.split(',').collect()).collect()
}

#[test]
fn each_ailment_comes_first_and_its_cured_twin_has_another() {
    let table = table();
    assert!(table.len() > 50);
    for cells in &table[1..] {
        let first = &findings(&table[0], cells)[0];
        assert_ne!(first.name, Finding::UNDECIDED, "{}", cells[0]);
        assert!(first.gain.is_some(), "{first:?}");
        match cells[1].strip_prefix("not ") {
            Some(cured) => assert_ne!(first.name, cured, "{}", cells[0]),
            None => assert_eq!(first.name, cells[1], "{}", cells[0]),
        }
    }
}

#[test]
fn a_strided_kernel_is_not_said_to_be_at_drams_limit() {
    let table = table();
    let cells = table.iter().find(|cells| cells[0] == "stride").unwrap();
    assert_eq!(
        Vec::from_iter(findings(&table[0], cells).into_iter().map(|found| found.name)),
        ["uncoalesced-access"]
    );
}

#[test]
fn nothing_is_guessed_from_values_that_were_lost() {
    let table = table();
    let mut cells = table[1].clone();
    cells[5..].fill(LOST);
    let found = findings(&table[0], &cells);
    assert!(
        matches!(&found[..], [only] if only.name == Finding::UNMEASURED && only.cause.contains("overflow")),
        "{found:?}"
    );
}

#[test]
fn lost_dram_traffic_is_not_taken_for_none() {
    let table = table();
    let dram = table[0].iter().position(|name| *name == "memory-of-peak").unwrap();
    let mut cells = table.iter().find(|cells| cells[1] == "dram-bandwidth").unwrap().clone();
    cells[dram] = LOST;
    let found = findings(&table[0], &cells);
    assert!(
        matches!(&found[..], [only] if only.name == Finding::UNDECIDED && only.cause.contains("overflow")),
        "{found:?}"
    );
    // A chip with no such counter is still judged by its other units.
    let mut cells = table.iter().find(|cells| cells[1] == "latency").unwrap().clone();
    cells[dram] = "";
    assert_eq!(findings(&table[0], &cells)[0].name, "latency");
}

#[test]
fn a_pmus_counts_give_its_findings_and_healthy_ones_give_none() {
    let names = ["", "", "", "", "samples.count", "instructions", "cycles", "cache-misses", "branch-misses"];
    for (counts, expected) in [
        (["1e9", "4e9", "5e7", "1e5"], "cache-misses"),
        (["1e9", "4e9", "1e5", "1e8"], "branch-misses"),
        (["1e9", "4e9", "1e5", "1e5"], "low-ipc"),
        (["1e9", "5e8", "5e7", "1e5"], Finding::UNDECIDED),
    ] {
        let cells = [&["k", "", "64", "1000000", "100"][..], &counts].concat();
        assert_eq!(Vec::from_iter(findings(&names, &cells).into_iter().map(|found| found.name)), [expected]);
    }
}
