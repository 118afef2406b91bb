//! The table of builds. Those that gave the same kernels share a row, which opens to their options and a source.

use super::activities::{columns, row};
use super::table::{Group, Table};
use askama::Template;
use clpmu::model::event::{Build, Event, Variant};
use clpmu::report::{KernelTotals, Run, Tally, text};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

/// The page holds this much source at most.
const MOST_SOURCE_BYTES: usize = 2 << 20;
/// This much of the latest builds' source is held in case their kernels are launched.
const MOST_WAITING_BYTES: usize = 8 << 20;
/// A row opens to this many of its slowest builds.
const MOST_BUILDS_IN_A_ROW: usize = 100;

#[derive(Clone, Template)]
#[template(path = "source.html", config = "src/bin/clpmu/views/html/askama.toml")]
struct Source {
    hashes: Vec<u64>,
    options: String,
    text: Arc<str>,
}

impl Source {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.options.len() + self.text.len()
    }
}

/// For each kernel, the source and options of the build that was launched first.
#[derive(Default)]
pub struct Sources {
    waiting: VecDeque<Source>,
    waiting_bytes: usize,
    kernels: HashSet<String>,
    kept: Vec<Source>,
    kept_bytes: usize,
    is_incomplete: bool,
}

impl Sources {
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Build(build) if !build.source.is_empty() => self.add_build(build),
            Event::Launch(launch) if !self.kernels.contains(&launch.kernel.name) => {
                self.kernels.insert(launch.kernel.name.clone());
                self.keep(launch.kernel.variant.build);
            }
            _ => {}
        }
    }

    fn add_build(&mut self, build: &Build) {
        let hashes = build.targets.iter().map(|target| target.hash).filter(|&hash| hash != 0).collect();
        let source = Source { hashes, options: build.options.clone(), text: Arc::clone(&build.source) };
        self.waiting_bytes += source.bytes();
        self.waiting.push_back(source);
        while self.waiting_bytes > MOST_WAITING_BYTES {
            self.waiting_bytes -= self.waiting.pop_front().map_or(0, |oldest| oldest.bytes());
        }
    }

    fn keep(&mut self, hash: u64) {
        let is_its = |source: &&Source| source.hashes.contains(&hash);
        let Some(source) = self.waiting.iter().rfind(is_its) else { return };
        if self.kept.iter().any(|kept| is_its(&kept)) {
            return;
        }
        if self.kept_bytes + source.bytes() > MOST_SOURCE_BYTES {
            return self.is_incomplete = true;
        }
        self.kept_bytes += source.bytes();
        self.kept.push(source.clone());
    }
}

/// The builds of one row, by their first hash.
type Builds = BTreeMap<u64, Tally>;

pub fn table(run: &Run, kernels: &[KernelTotals<'_>], sources: &Sources) -> Option<Table> {
    let whole: Tally = run.activities.builds.values().copied().sum();
    let total = |builds: &Builds| builds.values().copied().sum::<Tally>();
    let mut rows = Vec::from_iter(by_kernels(run, kernels));
    rows.sort_by_key(|(_, builds)| Reverse(total(builds).time_ns));
    let groups = rows.into_iter().map(|(name, builds)| {
        let colour = if name == Build::AT_LAUNCH { "compiling" } else { "build" };
        let mut group = Group::new(row(&name, total(&builds), whole), colour);
        let variant = |&build: &u64| Variant { build, ..Variant::default() };
        let labels = run.builds.labels(builds.keys().map(variant), run.summary.build_names());
        let mut slowest = Vec::from_iter(builds.iter().filter(|_| builds.len() > 1));
        slowest.sort_by_key(|(_, tally)| Reverse(tally.time_ns));
        let shown = slowest.iter().take(MOST_BUILDS_IN_A_ROW);
        group
            .variants
            .extend(shown.map(|&(hash, &tally)| row(&labels.of(Some(variant(hash))), tally, whole)));
        if slowest.len() > MOST_BUILDS_IN_A_ROW {
            let all = text::counted(slowest.len() as u64, "variant");
            group.remarks.push(format!("{MOST_BUILDS_IN_A_ROW} of {all}"));
        }
        let source = sources.kept.iter().find(|source| builds.contains_key(&source.hashes[0]));
        source.into_iter().for_each(|source| group.add_panel(source.clone()));
        group
    });
    let mut note = "Builds are listed by the kernels that were launched from them. \
        Those that run at once all count here, but only once in the overview."
        .to_owned();
    if sources.is_incomplete {
        note += " Some sources are left out, to keep the page small.";
    }
    Table::new(columns("built"), groups, &note)
}

/// The builds, under the names of the kernels that were launched from them, or else of their call.
fn by_kernels(run: &Run, kernels: &[KernelTotals<'_>]) -> BTreeMap<String, Builds> {
    let launched = launched_from(kernels);
    let mut rows = BTreeMap::<String, Builds>::new();
    for (kind, tally) in &run.activities.builds {
        let names =
            BTreeSet::from_iter(kind.hashes.iter().filter_map(|hash| launched.get(hash)).flatten().copied());
        let name = match (kind.succeeded, names.is_empty()) {
            (false, _) => format!("{}, failed", kind.call),
            (true, true) => kind.call.to_string(),
            (true, false) => Vec::from_iter(names).join(", "),
        };
        let sum = rows.entry(name).or_default().entry(kind.hashes.first().copied().unwrap_or(0));
        sum.and_modify(|sum| *sum = sum.and(*tally)).or_insert(*tally);
    }
    rows
}

/// The names of the kernels that were launched from each build.
pub fn launched_from<'a>(kernels: &[KernelTotals<'a>]) -> HashMap<u64, BTreeSet<&'a str>> {
    let mut launched = HashMap::<u64, BTreeSet<&str>>::new();
    for kernel in kernels {
        let hashes = kernel.split_variants().into_iter().filter_map(|(variant, _)| Some(variant?.build));
        hashes
            .filter(|&hash| hash != 0)
            .for_each(|hash| _ = launched.entry(hash).or_default().insert(kernel.name));
    }
    launched
}
