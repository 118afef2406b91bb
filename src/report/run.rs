//! Everything that a report adds up.

use super::activities::{Activities, BuildKind, Tally};
use super::builds::{Builds, Labels};
use super::summary::{Grouping, KernelTotals, Summary};
use super::text;
use super::wall_time::{Part, Split, WallTime};
use crate::model::counter::Value;
use crate::model::event::{Build, Direction, Event, Wait};
use std::collections::HashSet;

/// The totals of one or more processes, gathered one event at a time.
#[derive(Default)]
pub struct Run {
    /// The launches.
    pub summary: Summary,
    /// The transfers, builds and waits.
    pub activities: Activities,
    /// What each build was made with.
    pub builds: Builds,
    wall_time: WallTime,
    has_uncounted_launches: bool,
    /// The launches that the wall time has been given, with or without a kernel's row.
    launches: u64,
    untimed_launches: u64,
}

/// The split of the wall time, with a few words on each part.
pub struct Overview {
    /// The parts.
    pub split: Split,
    /// For each of those, what it consists of.
    pub remarks: [String; 6],
}

impl Run {
    /// A run from which rows of this kind can be written.
    pub fn new(grouping: Grouping) -> Self {
        Self { summary: Summary::for_grouping(grouping), ..Self::default() }
    }

    /// Takes the next event of the current process.
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Launch(launch) | Event::Interval(launch) => self.summary.add(launch),
            Event::Build(build) => self.builds.add(build),
            Event::Filtered { .. } => self.has_uncounted_launches = true,
            _ => {}
        }
        self.add_to_overview(event);
    }

    /// The same for an event that takes its share of the wall time, but is to have no kernel's row.
    pub fn add_to_overview(&mut self, event: &Event) {
        if let Event::Launch(launch) = event {
            self.launches += 1;
            self.untimed_launches += u64::from(launch.span.is_none());
        }
        self.wall_time.add(event);
        self.activities.add(event);
    }

    /// Ends the current process. Later events are another's.
    pub fn end_process(&mut self) {
        self.wall_time.end_process();
    }

    /// What tells the variants of `kernel` apart.
    pub fn labels(&self, kernel: &KernelTotals<'_>) -> Labels {
        let variants = kernel.split_variants().into_iter().filter_map(|(variant, _)| variant);
        self.builds.labels(variants, self.summary.build_names())
    }

    /// Where the wall time went, if that is known. `kernels` are those of the summary.
    pub fn overview(&self, kernels: &[KernelTotals<'_>]) -> Option<Overview> {
        let split = self.wall_time.split()?;
        let remarks = split.parts.map(|(part, _)| match part {
            Part::Kernels => self.describe_kernels(kernels),
            Part::Compiling => format!(
                "by the runtime, at {}",
                text::counted(self.count_builds(is_at_launch), "first launch")
            ),
            Part::Transfers => self.describe_transfers(),
            Part::Builds => self.describe_builds(),
            Part::Waiting => self.describe_waiting().to_owned(),
            Part::Host => "everything else: the program and the runtime".to_owned(),
        });
        Some(Overview { split, remarks })
    }

    fn describe_kernels(&self, kernels: &[KernelTotals<'_>]) -> String {
        let kernels = || kernels.iter().filter(|kernel| !kernel.is_interval);
        let names = HashSet::<_>::from_iter(kernels().map(|kernel| kernel.name));
        let shown = kernels().map(|kernel| kernel.totals.launches).sum();
        let mut words =
            format!("{} of {}", text::launches(shown), text::counted(names.len() as u64, "kernel"));
        if self.launches > shown {
            words += &format!(", and {} skipped", text::grouped(self.launches - shown));
        }
        if self.untimed_launches > 0 {
            words += &format!(", less {} with no time", text::grouped(self.untimed_launches));
        }
        words
    }

    fn describe_transfers(&self) -> String {
        let activities = &self.activities;
        let directions = [
            (Direction::ToDevice, "to device"),
            (Direction::ToHost, "to host"),
            (Direction::OnDevice, "on device"),
            (Direction::Unknown, "copied"),
            (Direction::Fill, "filled"),
            (Direction::Map, "mapped"),
        ];
        let mut tallies = directions.map(|(direction, words)| (activities.transferred(direction), words));
        tallies.sort_by_key(|(tally, _)| std::cmp::Reverse((tally.time_ns, tally.bytes)));
        let describe = |(tally, words): &(Tally, &str)| match tally.bytes {
            Some(bytes) => format!("{} {words}", text::quantity(Value::Count(bytes), "bytes")),
            None => format!("{} {words}", text::counted(tally.count, "transfer")),
        };
        let used = Vec::from_iter(tallies.iter().filter(|(tally, _)| tally.count > 0).map(describe));
        match used.len() {
            0..=2 => used.join(", "),
            _ => format!("{}, and more", used[..2].join(", ")),
        }
    }

    fn count_builds(&self, is_wanted: impl Fn(&BuildKind) -> bool) -> u64 {
        self.activities.builds.iter().filter(|(kind, _)| is_wanted(kind)).map(|(_, tally)| tally.count).sum()
    }

    fn describe_builds(&self) -> String {
        let all = text::counted(self.count_builds(|kind| !is_at_launch(kind)), "build");
        match (all, self.count_builds(|kind| !kind.succeeded)) {
            (builds, 0) => builds,
            (builds, failed) => format!("{builds}, of which {} failed", text::grouped(failed)),
        }
    }

    fn describe_waiting(&self) -> &'static str {
        if self.activities.waits.contains_key(Wait::REPEATING) {
            "mostly for clpmu, which repeated launches to count them"
        } else if self.has_uncounted_launches {
            "for launches that were left out, or the runtime"
        } else if self.untimed_launches > 0 {
            "for launches that have no time, or the runtime"
        } else if self.activities.transfers.values().any(|tally| tally.time_ns.is_none()) {
            "for transfers that have no time, or the runtime"
        } else {
            "for the runtime, with none of the above running"
        }
    }
}

fn is_at_launch(kind: &BuildKind) -> bool {
    *kind.call == *Build::AT_LAUNCH
}
