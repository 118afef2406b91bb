//! `--by line`: each kernel's source lines, hottest first.

use super::Profiles;
use super::sources::Line;
use clpmu::model::event::Event;
use clpmu::report::{self, Align, Cell, Format, Grid, TimeSum, text};
use std::collections::BTreeMap;
use std::io::{self, Write};

const COLUMNS: [&str; 7] = ["kernel", "line", "percent", "source", "file", "samples", "device"];
/// The table has so many lines of a kernel, if they have so many percent each.
const MOST_SHOWN: usize = 10;
const LEAST_SHOWN: f64 = 1.0;
/// With fewer samples, the table warns that the shares are rough.
const ENOUGH_SAMPLES: f64 = 100.0;
const UNSAMPLED: &str =
    "no samples: they need a CPU device, `clpmu explain` and several ms of the kernel's time";

/// One kernel on one device, with all its variants.
struct Kernel<'a> {
    device: &'a str,
    name: &'a str,
    time: TimeSum,
    samples: f64,
    lines: Vec<(Line, f64)>,
}

/// Writes the kernels in order of their time.
pub fn write(events: impl Iterator<Item = Event>, format: Format, out: &mut dyn Write) -> io::Result<()> {
    let mut profiles = Profiles::default();
    events.for_each(|event| profiles.add(&event));
    let kernels = kernels(&profiles);
    if format == Format::Table {
        return kernels.iter().try_for_each(|kernel| write_table(kernel, out));
    }
    let unsampled = [(Line::remark(UNSAMPLED), 0.0)];
    report::write_rows(format, &COLUMNS, out, |row| {
        for kernel in &kernels {
            for (Line { file, number, text }, samples) in
                if kernel.lines.is_empty() { &unsampled[..] } else { &kernel.lines }
            {
                let percent = (*samples > 0.0).then(|| (1e4 * samples / kernel.samples).round() / 100.0);
                let (number, samples) = (Cell::from(number.map(u64::from)), Cell::from(*samples as u64));
                let (text, file) = (text.as_str().into(), file.as_str().into());
                row(&[
                    kernel.name.into(),
                    number,
                    percent.into(),
                    text,
                    file,
                    samples,
                    kernel.device.into(),
                ])?;
            }
        }
        Ok(())
    })
}

fn kernels(profiles: &Profiles) -> Vec<Kernel<'_>> {
    let mut sums = BTreeMap::<_, (TimeSum, BTreeMap<Line, f64>)>::new();
    for ((device, name, variant), profile) in &profiles.variants {
        let (time, lines) = sums.entry((device, name)).or_default();
        time.merge(profile.time);
        for spot in profiles.spots(variant.build, &profile.samples) {
            *lines.entry(spot.line).or_default() += spot.samples;
        }
    }
    let kernels = sums.into_iter().map(|((device, name), (time, lines))| {
        let mut lines = Vec::from_iter(lines);
        lines.sort_by(|left, right| right.1.total_cmp(&left.1));
        let samples = lines.iter().map(|(_, samples)| samples).sum();
        Kernel { device, name, time, samples, lines }
    });
    let mut kernels = Vec::from_iter(kernels);
    kernels.sort_by(|left, right| right.time.known_ns().total_cmp(&left.time.known_ns()));
    kernels
}

fn write_table(kernel: &Kernel<'_>, out: &mut dyn Write) -> io::Result<()> {
    let time = match (kernel.time.total_ns(), kernel.time.known_ns()) {
        (Some(total_ns), _) => text::duration(total_ns),
        (None, 0.0) => "no time".to_owned(),
        (None, known_ns) => format!("over {}", text::duration(known_ns)),
    };
    let samples = text::counted(kernel.samples as u64, "sample");
    let samples = match kernel.samples {
        0.0 => UNSAMPLED.to_owned(),
        few if few < ENOUGH_SAMPLES => format!("only {samples}, so the shares are rough"),
        _ => samples,
    };
    writeln!(
        out,
        "\n{}",
        text::wrapped("", &format!("{} on {}: {time}, {samples}", kernel.name, kernel.device))
    )?;
    if kernel.lines.is_empty() {
        return Ok(());
    }
    let mut grid = Grid::new([("  share", Align::Right), ("line", Align::Right), ("source", Align::Left)])
        .with_open_end();
    let is_large = |(_, samples): &&(Line, f64)| 100.0 * samples >= LEAST_SHOWN * kernel.samples;
    let (shown, rest) =
        kernel.lines.split_at(kernel.lines.iter().take(MOST_SHOWN).take_while(is_large).count().max(1));
    for (Line { file, number, text }, samples) in shown {
        let place = match (file.rsplit('/').next().unwrap_or_default(), number) {
            (_, None) => String::new(),
            ("", Some(number)) => number.to_string(),
            (file, Some(number)) => format!("{file}:{number}"),
        };
        grid.row([text::share(*samples, kernel.samples), place, text.replace('\t', " ")]);
    }
    if !rest.is_empty() {
        let share = text::share(rest.iter().map(|(_, samples)| samples).sum(), kernel.samples);
        grid.row([share, String::new(), format!("({} more)", rest.len())]);
    }
    grid.flush(out)
}
