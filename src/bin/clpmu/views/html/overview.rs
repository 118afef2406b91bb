//! The split of the wall time.

use askama::Template;
use clpmu::model::counter::Value;
use clpmu::report::{KernelTotals, Part, Run, text};

#[derive(Template)]
#[template(path = "overview.html", config = "src/bin/clpmu/views/html/askama.toml")]
pub struct Overview {
    total: String,
    processes: u64,
    slices: Vec<Slice>,
}

struct Slice {
    name: &'static str,
    colour: &'static str,
    ns: u64,
    time: String,
    share: String,
    remark: String,
}

/// There is none for recordings of the first release, which have no wall time.
pub fn of(run: &Run, kernels: &[KernelTotals<'_>]) -> Option<Overview> {
    let overview = run.overview(kernels)?;
    let (split, time) = (overview.split, |ns| text::quantity(Value::Count(ns), "ns"));
    let parts = split.parts.into_iter().zip(overview.remarks);
    let slices = parts.filter(|((_, ns), _)| *ns > 0).map(|((part, ns), remark)| Slice {
        name: part.name(),
        colour: colour(part),
        ns,
        time: time(ns),
        share: text::share(ns as f64, split.total_ns as f64),
        remark,
    });
    Some(Overview { total: time(split.total_ns), processes: split.processes, slices: slices.collect() })
}

fn colour(part: Part) -> &'static str {
    match part {
        Part::Kernels => "kernel",
        Part::Transfers => "transfer",
        Part::Compiling => "compiling",
        Part::Builds => "build",
        Part::Waiting => "wait",
        Part::Host => "host",
    }
}
