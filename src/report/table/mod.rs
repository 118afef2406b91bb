//! A run for people. By default it is one screen: the wall time, and then a line for each costly kernel.

mod columns;
mod detail;
mod fastest;
mod footer;
mod kernels;
mod overview;

pub use overview::write as write_overview;

use super::builds::Builds;
use super::ranking::Selection;
use super::run::Run;
use super::running::Running;
use super::summary::{Grouping, KernelTotals, Summary};
use footer::Footer;
use kernels::KernelTable;
use std::io::{self, Write};

/// A screen of 45 lines also has the prompt, and perhaps a message.
const PAGE_LINES: usize = 43;
/// How many kernels of a device are shown if the page has room, and even if it has none.
const MOST_KERNELS: usize = 20;
const FEWEST_KERNELS: usize = 2;

/// Writes the split of the wall time, and the kernels.
pub fn write(run: &Run, selection: &Selection, out: &mut dyn Write) -> io::Result<()> {
    let (kernels, mut head) = (run.summary.kernels(), Vec::new());
    if let Some(split) = run.overview(&kernels) {
        overview::write(&split, &mut head)?;
    }
    out.write_all(&head)?;
    write_within(PAGE_LINES - lines(&head), &kernels, &run.summary, &run.builds, selection, out)
}

/// Writes the kernels alone.
pub fn write_kernels(
    summary: &Summary,
    builds: &Builds,
    selection: &Selection,
    out: &mut dyn Write,
) -> io::Result<()> {
    write_within(PAGE_LINES, &summary.kernels(), summary, builds, selection, out)
}

fn write_within(
    room: usize,
    kernels: &[KernelTotals<'_>],
    summary: &Summary,
    builds: &Builds,
    selection: &Selection,
    out: &mut dyn Write,
) -> io::Result<()> {
    if selection.in_detail {
        return detail::write(kernels, summary, builds, selection, out);
    }
    let times = kernels.iter().filter(|kernel| !kernel.is_interval).map(Running::of_kernel);
    let whole_ns = times.map(|running| running.known_ns + running.suspected_ns).sum();
    let ranked =
        KernelTotals::by_device(kernels).map(|own| selection.ranked(selection.entries(own, summary, builds)));
    let tables = Vec::from_iter(ranked.filter_map(|entries| KernelTable::new(entries, whole_ns, selection)));
    let mut tuned = Vec::new();
    if selection.grouping == Grouping::Name {
        let entries = tables.iter().flat_map(|table| &table.entries);
        fastest::write(entries, whole_ns, summary, builds, &mut tuned)?;
    }
    let page = |top: usize| {
        let (mut page, mut footer) = (Vec::new(), Footer::default());
        for table in &tables {
            table.write(top, &mut footer, &mut page)?;
        }
        page.extend(&tuned);
        footer.write(&mut page)?;
        io::Result::Ok(page)
    };
    if let Some(top) = selection.top.or((selection.grouping == Grouping::Variant).then_some(usize::MAX)) {
        return out.write_all(&page(top)?);
    }
    let mut pages = (FEWEST_KERNELS..=MOST_KERNELS).rev().map(page);
    let fitting = pages.find(|page| page.as_ref().is_ok_and(|page| lines(page) <= room));
    out.write_all(&fitting.unwrap_or_else(|| page(FEWEST_KERNELS))?)
}

fn lines(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'\n').count()
}
