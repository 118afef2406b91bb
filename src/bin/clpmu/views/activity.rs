//! Kernels, transfers, builds and waits side by side.

use clpmu::model::counter::Value;
use clpmu::model::event::Direction;
use clpmu::report::Align::{Left, Right};
use clpmu::report::{self, Format, Grid, KernelTotals, Run, Running, Selection, Tally, text, write_rows};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Write};

#[rustfmt::skip]
const COLUMNS: [&str; 10] = [
    "activity", "name", "count", "time_ns", "bytes", "bytes_per_second", "max_time_ns", "direction", "kernels", "device",
];
/// A table shows this many rows of each activity, unless `--top` says otherwise.
const USUAL_TOP: usize = 8;

struct Row<'a> {
    name: String,
    tally: Tally,
    direction: Option<Direction>,
    /// Those that were launched from a build's programs.
    kernels: String,
    device: &'a str,
}

impl Row<'_> {
    fn new(name: &str, tally: Tally) -> Self {
        Self { name: name.to_owned(), tally, direction: None, kernels: String::new(), device: "" }
    }

    /// A runtime may move nothing to map memory.
    fn rate(&self) -> Option<f64> {
        self.tally.rate().filter(|_| self.direction != Some(Direction::Map))
    }
}

/// Writes the rows of each activity, longest first.
pub fn write(run: &Run, selection: &Selection, format: Format, out: &mut dyn Write) -> io::Result<()> {
    let kernels = run.summary.kernels();
    let wanted = kernels.iter().filter(|kernel| !kernel.is_interval && selection.kernels.admit(kernel.name));
    let transfers = run.activities.transfers.iter().map(|(kind, &tally)| Row {
        direction: Some(kind.direction),
        device: &kind.device,
        ..Row::new(&kind.call, tally)
    });
    let mut activities = [
        ("kernel", Vec::from_iter(wanted.map(kernel_row))),
        ("transfer", transfers.collect()),
        ("build", build_rows(run, &kernels)),
        ("wait", run.activities.waits.iter().map(|(call, &tally)| Row::new(call, tally)).collect()),
    ];
    activities.iter_mut().for_each(|(_, rows)| rows.sort_by_key(|row| Reverse(row.tally.time_ns)));
    if format == Format::Table {
        run.overview(&kernels).map_or(Ok(()), |overview| report::write_overview(&overview, out))?;
        return write_table(&activities, selection.top.unwrap_or(USUAL_TOP), out);
    }
    write_rows(format, &COLUMNS, out, |write_row| {
        for (activity, rows) in &activities {
            for row in rows.iter().take(selection.top.unwrap_or(usize::MAX)) {
                write_row(&[
                    (*activity).into(),
                    row.name.as_str().into(),
                    row.tally.count.into(),
                    row.tally.time_ns.into(),
                    row.tally.bytes.into(),
                    row.rate().map(f64::round).into(),
                    row.tally.longest_ns.into(),
                    row.direction.map_or("", Direction::name).into(),
                    row.kernels.as_str().into(),
                    row.device.into(),
                ])?;
            }
        }
        Ok(())
    })
}

fn kernel_row<'a>(kernel: &KernelTotals<'a>) -> Row<'a> {
    let running = Running::of_kernel(kernel);
    // What is only suspected of being compilation is in no build's row, so it stays here.
    let time_ns = (running.untimed == 0).then(|| (running.known_ns + running.suspected_ns).round() as u64);
    let variants = kernel.split_variants();
    let longest = variants
        .iter()
        .filter_map(|(_, variant)| variant.first_running_times().max())
        .chain(running.values.max());
    let longest_ns = time_ns.and(longest.reduce(f64::max)).map(|longest| longest as u64);
    let tally = Tally { count: kernel.totals.launches, time_ns, longest_ns, bytes: None };
    Row { device: &kernel.device.name, ..Row::new(kernel.name, tally) }
}

/// Programs from which the same kernels were launched share a row.
fn build_rows<'a>(run: &Run, kernels: &[KernelTotals<'_>]) -> Vec<Row<'a>> {
    let mut launched = HashMap::<u64, BTreeSet<&str>>::new();
    for kernel in kernels {
        let variants = kernel.split_variants().into_iter().filter_map(|(variant, _)| variant);
        variants
            .filter(|variant| variant.build != 0)
            .for_each(|variant| _ = launched.entry(variant.build).or_default().insert(kernel.name));
    }
    let mut groups = BTreeMap::<_, Tally>::new();
    for (kind, &tally) in &run.activities.builds {
        let names =
            BTreeSet::from_iter(kind.hashes.iter().filter_map(|hash| launched.get(hash)).flatten().copied());
        let name = format!("{}{}", kind.call, if kind.succeeded { "" } else { " (failed)" });
        let names = if kind.succeeded { Vec::from_iter(names).join(", ") } else { String::new() };
        groups.entry((name, names)).and_modify(|sum| *sum = sum.and(tally)).or_insert(tally);
    }
    groups.into_iter().map(|((name, kernels), tally)| Row { kernels, ..Row::new(&name, tally) }).collect()
}

fn write_table(activities: &[(&str, Vec<Row<'_>>)], top: usize, out: &mut dyn Write) -> io::Result<()> {
    const NAME_WIDTH: usize = 48;
    let mut grid = Grid::new([
        ("activity / name", Left),
        ("count", Right),
        ("time", Right),
        ("longest", Right),
        ("bytes", Right),
        ("rate", Right),
    ]);
    let devices = BTreeSet::from_iter(activities.iter().flat_map(|(_, rows)| rows).map(|row| row.device));
    let names_devices = devices.iter().filter(|device| !device.is_empty()).count() > 1;
    let sum = |rows: &[Row<'_>]| rows.iter().map(|row| row.tally).sum::<Tally>();
    for (activity, rows) in activities.iter().filter(|(_, rows)| !rows.is_empty()) {
        grid.row(cells(format!("{activity}s"), sum(rows), None));
        let (shown, rest) = rows.split_at(top.min(rows.len()));
        for row in shown {
            let mut name = format!("  {}", text::fitted(&row.name, NAME_WIDTH));
            name.extend(row.direction.map(|direction| format!(", {}", direction.name())));
            name.extend((!row.kernels.is_empty()).then(|| format!(" of {}", text::fitted(&row.kernels, 30))));
            name.extend((names_devices && !row.device.is_empty()).then(|| format!(", {}", row.device)));
            grid.row(cells(name, row.tally, row.rate()));
        }
        if !rest.is_empty() {
            grid.row(cells(format!("  {} more", text::grouped(rest.len() as u64)), sum(rest), None));
        }
    }
    writeln!(out)?;
    grid.flush(out)?;
    writeln!(out, "\nThese times can overlap: a wait covers the kernels and transfers that it waits for.")
}

fn cells(name: String, tally: Tally, rate: Option<f64>) -> [String; 6] {
    let time =
        |time_ns: Option<u64>| time_ns.map_or("-".to_owned(), |time_ns| text::duration(time_ns as f64));
    let bytes = tally.bytes.map(|bytes| text::quantity(Value::Count(bytes), "bytes")).unwrap_or_default();
    let rate = rate.map(|rate| text::quantity(Value::Real(rate), "bytes/s")).unwrap_or_default();
    [name, text::grouped(tally.count), time(tally.time_ns), time(tally.longest_ns), bytes, rate]
}
