//! The table of the ranges that the program named.

use super::name::Name;
use super::table::{Column, Figure, Group, Row, Table};
use clpmu::model::event::Event;
use clpmu::report::TimeSum;
use std::collections::HashMap;

/// Further ranges are added together. A program may put a frame's number in each name.
const MOST_RANGES: usize = 500;
const FURTHER_RANGES: &str = "(further ranges)";

#[derive(Default)]
pub struct Ranges {
    by_path: HashMap<String, Sums>,
}

#[derive(Default)]
struct Sums {
    entries: u64,
    host_ns: f64,
    kernels: TimeSum,
}

impl Ranges {
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Range(range) => {
                let sums = self.sums(&range.path);
                sums.entries += 1;
                sums.host_ns += range.span.duration_ns as f64;
            }
            Event::Launch(launch) if !launch.kernel.range.is_empty() => {
                self.sums(&launch.kernel.range).kernels.add(launch);
            }
            _ => {}
        }
    }

    fn sums(&mut self, path: &str) -> &mut Sums {
        let has_place = self.by_path.len() < MOST_RANGES || self.by_path.contains_key(path);
        self.by_path.entry(if has_place { path } else { FURTHER_RANGES }.to_owned()).or_default()
    }

    pub fn table(&self) -> Option<Table> {
        let mut ranges = Vec::from_iter(&self.by_path);
        ranges.sort_by(|left, right| right.1.host_ns.total_cmp(&left.1.host_ns).then(left.0.cmp(right.0)));
        let groups = ranges.into_iter().map(|(path, sums)| {
            // A range that was never left has launches, but no time of its own.
            let figures = vec![
                Figure::time((sums.entries > 0).then_some(sums.host_ns)),
                Figure::count(sums.entries),
                Figure::time(sums.kernels.total_ns()),
                Figure::count(sums.kernels.launches()),
            ];
            Group::new(Row { name: Name::new(path), figures }, "range")
        });
        let columns = ["range", "time", "count", "kernel time", "launches"].map(Column::from).into();
        let note = "A range's time includes those inside it. A launch counts in its innermost range only.";
        Table::new(columns, groups, note)
    }
}
