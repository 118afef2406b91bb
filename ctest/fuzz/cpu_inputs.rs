//! perf's event syntax, and LIKWID's groups.

use crate::metrics::METRIC_FILES;
use crate::target::{Target, texts};
use clpmu::model::error::ErrorKind;
use clpmu::model::metric::Formula;
use clpmu::model::metric::likwid::{self, Row};
use clpmu::model::names::perf_syntax::{Group, Spelling, with_label};
use clpmu::model::names::split_list;

pub const PERF_SYNTAX: Target = Target {
    name: "perf_syntax",
    check: perf_syntax,
    seeds: || {
        let event = "cpu/event=0x3c,period=9,name='a:b=c,d',inv/uk";
        texts(&[event, "g{a,b/c,d/:u}:W", "mem:0x10/8:w/name=x/", "a:k in {a:k,b}:D"])
    },
    words: "{|}|/|,|:|=|name=|period=| in |mem:1|u|W|D",
    quick_runs: 4000,
};

/// What is accepted can be written so that it reads back the same, with a label or without.
fn perf_syntax(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let (group, spelling) = (Group::parse(&text), Spelling::parse(&text));
    let errors = [group.as_ref().err(), spelling.as_ref().err()];
    for error in errors.into_iter().flatten() {
        // The C API has always called a list, in place of one name, an unknown counter.
        let is_list = error.message().ends_with("name them one by one");
        assert_eq!(error.kind(), if is_list { ErrorKind::Unknown } else { ErrorKind::Invalid });
    }
    if let Ok(Some(read)) = &group {
        assert!(!read.members.is_empty());
        assert_eq!(Group::parse(&read.to_string()), group);
    }
    let Ok(spelling) = spelling else { return matches!(group, Ok(Some(_))) };
    assert_eq!(Spelling::parse(&spelling.to_string()).as_ref(), Ok(&spelling));
    let labelled = Spelling::parse(&with_label(&text, "a,b").unwrap());
    assert_eq!(labelled, Ok(Spelling { label: Some("a,b".into()), ..spelling }));
    true
}

/// An unknown name takes milliseconds, since every known one is searched for a hint.
pub const PERF_GROUPS: Target = Target {
    name: "perf_groups",
    check: perf_group,
    seeds: || texts(&["{cs,faults}", "g{cs:k,software/config=2,name=x/}:uW"]),
    words: "{|}|,|,cs|,task-clock|:u|:k|D|W|/name=y/",
    quick_runs: 200,
};

/// The command hands each member to the library by its name.
fn perf_group(input: &[u8]) -> bool {
    let host = clpmu::device::host();
    let Ok(members) = host.backend().find_all(&String::from_utf8_lossy(input)) else { return false };
    for member in &members {
        assert_eq!(host.backend().find(&member.name).as_ref(), Ok(member));
        assert_eq!(split_list(&member.name).unwrap(), [member.name.as_str()], "it cannot stand in a list");
        assert!(!member.label().contains(['{', '}']));
    }
    true
}

pub const LIKWID_GROUPS: Target = Target {
    name: "likwid_groups",
    check: likwid_group,
    seeds: || {
        texts(&[
            "SHORT a\nEVENTSET\nFIXC0 INSTR_RETIRED_ANY\nPMC0:KERNEL A_B\nMBOX0C0 X\nMETRICS\nRuntime [s] time\n\
                 Rate [1/s] 1.E-06*(PMC0-FIXC0)/time\nB max(MBOX0C0,1)/inverseClock\nLONG\nx",
        ])
    },
    words: "\nEVENTSET\n|\nMETRICS\n|\nLONG\n|\nREQUIRE_NOHT\n|\nPMC1 C\n|\nTMA0 RETIRING\n|PMC0|FIXC0|:|:THRESHOLD=0x2|[|]|(|)|\
            {|}|,|/|-|#|time|min(",
    quick_runs: 1000,
};

/// It must also hold up as any metric file does: with other line ends, in UTF-16, and with a line in each error.
fn likwid_group(input: &[u8]) -> bool {
    (METRIC_FILES.check)(input);
    let Ok(rows) = likwid::parse(&String::from_utf8_lossy(input)) else { return false };
    for row in &rows {
        assert_eq!(split_list(row.name()).unwrap(), [row.name()], "it cannot be asked for");
        if let Row::Metric(metric) = row
            && !metric.formula.inputs().is_empty()
        {
            assert_eq!(Formula::parse_any_length(&metric.formula.to_string()).as_ref(), Ok(&metric.formula));
        }
    }
    true
}
