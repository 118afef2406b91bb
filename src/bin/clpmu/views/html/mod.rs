//! One self-contained page. Each section has a module, which turns totals into what its template shows.
//! To add one, list it in [`Gathered::sections`].

mod activities;
mod builds;
mod escape;
mod findings;
mod kernels;
mod name;
mod overview;
mod palette;
mod ranges;
mod table;
mod timeline;

use super::explanation::Conclusions;
use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use clpmu::model::event::{Event, Process};
use clpmu::model::filter::KernelPatterns;
use clpmu::report::{KernelTotals, Run, text};
use palette::Palette;
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Arc;

const STYLE: &str = concat!(
    include_str!("templates/page.css"),
    include_str!("templates/findings.css"),
    include_str!("templates/table.css"),
    include_str!("templates/timeline.css")
);
/// It runs before anything is laid out. Where scripts are off or blocked, the styles then show every row.
const FIRST_SCRIPT: &str = "document.documentElement.className = 'has-script'";
const TABLE_SCRIPT: &str = include_str!("templates/table.js");
const TIMELINE_SCRIPT: &str = include_str!("templates/timeline.js");

#[derive(Template)]
#[template(path = "page.html", config = "src/bin/clpmu/views/html/askama.toml")]
struct Page<'a> {
    title: String,
    subtitle: String,
    notices: &'a [String],
    sections: Vec<Section<'a>>,
    scripts: Vec<Script>,
}

struct Section<'a> {
    id: &'static str,
    title: &'static str,
    /// Templates, which have escaped their own values.
    parts: Vec<Box<dyn Display + 'a>>,
}

impl<'a> Section<'a> {
    fn of(
        id: &'static str,
        title: &'static str,
        parts: impl IntoIterator<Item = impl Template + 'a>,
    ) -> Self {
        Self { id, title, parts: parts.into_iter().map(|part| Box::new(part) as _).collect() }
    }
}

/// The page's policy names its scripts by their hashes, so the browser runs no other.
struct Script {
    text: &'static str,
    hash: String,
}

impl Script {
    fn new(text: &'static str) -> Self {
        Self { text, hash: BASE64_STANDARD.encode(Sha256::digest(text)) }
    }
}

/// What the page shows, gathered one event at a time.
#[derive(Default)]
pub struct Gathered {
    processes: Vec<Arc<Process>>,
    run: Run,
    timeline: timeline::Timeline,
    sources: builds::Sources,
    ranges: ranges::Ranges,
    conclusions: Conclusions,
}

impl Gathered {
    /// Adds the next event. Those of one process must come together.
    pub fn add(&mut self, process: &Arc<Process>, event: &Event) {
        if event.is_remark() {
            return self.conclusions.add(event);
        }
        self.run_of(process).add(event);
        self.timeline.add(process, event);
        self.sources.add(event);
        self.ranges.add(event);
    }

    /// The totals, ready for an event of `process`. One that is not to be shown must still take its share of them.
    pub fn run_of(&mut self, process: &Arc<Process>) -> &mut Run {
        if !self.processes.last().is_some_and(|last| Arc::ptr_eq(last, process)) {
            self.run.end_process();
            self.processes.push(Arc::clone(process));
        }
        &mut self.run
    }

    /// Writes the page, with rows for the `shown` kernels and `notices` at its top.
    pub fn write(
        mut self,
        shown: &KernelPatterns,
        notices: &[String],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        self.timeline.finish();
        let kernels = self.run.summary.kernels();
        let mut sections = self.sections(&kernels, shown);
        sections.retain(|section| !section.parts.is_empty());
        let mut scripts = vec![Script::new(FIRST_SCRIPT), Script::new(TABLE_SCRIPT)];
        scripts.extend((!self.timeline.is_empty()).then(|| Script::new(TIMELINE_SCRIPT)));
        let page =
            Page { title: self.title(), subtitle: self.subtitle(&kernels), notices, sections, scripts };
        page.write_into(out)
    }

    fn sections<'a>(&'a self, kernels: &[KernelTotals<'a>], shown: &KernelPatterns) -> Vec<Section<'a>> {
        let (run, palette) =
            (&self.run, Palette::of(kernels.iter().filter(|kernel| shown.admit(kernel.name))));
        let explained = self.conclusions.of(run);
        vec![
            Section::of("overview", "Overview", overview::of(run, kernels)),
            Section::of(
                "findings",
                "Findings",
                findings::of(explained.iter().filter(|variant| shown.admit(&variant.kernel))),
            ),
            Section::of("timeline", "Timeline", self.timeline.plot(run, kernels, &palette)),
            Section::of("kernels", "Kernels", kernels::tables(run, kernels, shown, &palette)),
            Section::of("ranges", "Ranges", self.ranges.table()),
            Section::of("transfers", "Transfers", activities::transfers(&run.activities)),
            Section::of("builds", "Builds", builds::table(run, kernels, &self.sources)),
            Section::of("waits", "Waits", activities::waits(&run.activities)),
        ]
    }

    fn title(&self) -> String {
        self.processes.first().map_or("Nothing was recorded".to_owned(), |first| first.command.join(" "))
    }

    fn subtitle(&self, kernels: &[KernelTotals<'_>]) -> String {
        let hosts = BTreeSet::from_iter(self.processes.iter().map(|process| &process.host));
        let processes = text::counted(self.processes.len() as u64, "process");
        let who = match (&self.processes[..], hosts.first()) {
            ([only], _) => only.to_string(),
            (_, Some(host)) if hosts.len() == 1 => format!("{processes} on {host}"),
            _ => format!("{processes} on {}", text::counted(hosts.len() as u64, "host")),
        };
        let devices = BTreeSet::from_iter(kernels.iter().map(|kernel| kernel.device.name.as_str()));
        Vec::from_iter([who.as_str()].into_iter().chain(devices)).join(" · ")
    }
}
