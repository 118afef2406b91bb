//! What holds each kernel back, as a table or as rows.

use super::explanation::Explanation;
use clpmu::model::counter::{Status, Value};
use clpmu::model::event::Finding;
use clpmu::report::Align::{Left, Right};
use clpmu::report::{self, Format, Grid, Grouping, Running, text};
use std::io::{self, Write};

const COLUMNS: [&str; 17] = [
    "device",
    "kernel",
    "finding",
    "rank",
    "cause",
    "evidence",
    "advice",
    "gain_percent",
    "status",
    "percent",
    "launches",
    "time_ns",
    "variant",
    "registers",
    "local_bytes",
    "private_bytes",
    "kernel_percent",
];
/// The table explains at most so many kernels of a device at length, and only those with this share of its time.
const MOST_IN_FULL: usize = 8;
const LEAST_SHARE: f64 = 0.02;
/// It gives so many more a line each.
const MOST_IN_BRIEF: usize = 20;

/// Writes each variant's findings, or only those of the variant that stands for its kernel.
pub fn write(all: &[Explanation], grouping: Grouping, format: Format, out: &mut dyn Write) -> io::Result<()> {
    let shown =
        Vec::from_iter(all.iter().filter(|variant| variant.is_leading || grouping == Grouping::Variant));
    if format != Format::Table {
        return write_rows(&shown, format, out);
    }
    if shown.is_empty() {
        return writeln!(
            out,
            "There are no findings. `clpmu explain` and `clpmu record --explain` make them."
        );
    }
    for variants in shown.chunk_by(|left, right| left.device == right.device) {
        writeln!(out, "\n{}", text::wrapped("Device: ", &variants[0].device))?;
        let costly = variants
            .iter()
            .take_while(|variant| variant.kernel_time.known_ns >= LEAST_SHARE * variant.device_ns);
        let in_full = if grouping == Grouping::Variant {
            variants.len()
        } else {
            costly.count().clamp(1, MOST_IN_FULL)
        };
        variants[..in_full].iter().try_for_each(|variant| write_in_full(variant, out))?;
        write_in_brief(&variants[in_full..], out)?;
    }
    Ok(())
}

fn write_in_full(variant: &Explanation, out: &mut dyn Write) -> io::Result<()> {
    let share = variant.share();
    writeln!(out, "\n{}", text::wrapped("", &format!("{}: {share} of the kernels' time", variant.kernel)))?;
    writeln!(out, "{}", text::wrapped("  ", &describe(variant)))?;
    for finding in &variant.findings {
        let lead = if finding.rank == 1 { "  Cause:    " } else { "  Also:     " };
        writeln!(out, "{}", text::wrapped(lead, &format!("{} [{}]", finding.cause, finding.name)))?;
        for (heading, line) in details(finding) {
            writeln!(out, "{}", text::wrapped(&format!("  {:10}", format!("{heading}:")), &line))?;
        }
    }
    Ok(())
}

/// Which variant it is, how long it takes, and what it uses.
pub fn describe(variant: &Explanation) -> String {
    let Running { known_ns, untimed, suspected_ns, .. } = variant.time;
    let each = |time_ns: f64| text::duration(time_ns / (variant.launches - untimed) as f64);
    let time = match untimed {
        _ if untimed == variant.launches => "with no time".to_owned(),
        _ if variant.time.is_all_suspect() => format!("of at most {}", each(suspected_ns)),
        0 => format!("of {}", each(known_ns)),
        _ => format!("of {} ({} with no time)", each(known_ns), text::grouped(untimed)),
    };
    let mut words = format!("{} {time}, {}", text::launches(variant.launches), variant.label);
    if variant.variant_count > 1 {
        let times = variant.time.total_ns().zip(variant.kernel_time.total_ns());
        let share =
            times.map(|(own_ns, all_ns)| format!(", with {} of their time", text::share(own_ns, all_ns)));
        words += &format!(" (one of {} variants{})", variant.variant_count, share.unwrap_or_default());
    }
    let [registers, local, private] = variant.resources();
    let memory = |bytes: Option<u64>, kind| {
        Some(format!("{} of {kind} memory", text::quantity(Value::Count(bytes?), "bytes")))
    };
    let used = [
        registers.map(|count| format!("about {}", text::counted(count, "register"))),
        memory(local, "local"),
        memory(private, "private"),
    ];
    let used = Vec::from_iter(used.into_iter().flatten());
    if used.is_empty() { format!("{words}.") } else { format!("{words}. It uses {}.", used.join(", ")) }
}

/// What is said below a finding's cause, each with its heading.
pub fn details(finding: &Finding) -> Vec<(&'static str, String)> {
    let lines = [
        ("Evidence", finding.evidence.clone()),
        ("Caution", caution(finding).to_owned()),
        ("To win", finding.gain.map(|gain| format!("At most {gain:.0}% of its time.")).unwrap_or_default()),
        ("Try", finding.advice.clone()),
    ];
    lines.into_iter().filter(|(_, line)| !line.is_empty()).collect()
}

/// Why the finding may be wrong, or nothing.
fn caution(finding: &Finding) -> &'static str {
    match finding.status {
        Status::Scaled => "The counters took turns, so these values are estimates.",
        Status::Interpolated => {
            "These values are estimates, as when they are put together from several launches."
        }
        Status::Overlapped => "Other work ran at the same time, and may be in these values.",
        _ => "",
    }
}

fn write_in_brief(variants: &[&Explanation], out: &mut dyn Write) -> io::Result<()> {
    if variants.is_empty() {
        return Ok(());
    }
    let mut grid = Grid::new([("other kernels", Left), ("share", Right), ("findings", Left)]).with_open_end();
    for variant in variants.iter().take(MOST_IN_BRIEF) {
        let names = Vec::from_iter(variant.findings.iter().map(|finding| finding.name.as_str()));
        grid.row([variant.kernel.clone(), variant.share(), names.join(", ")]);
    }
    writeln!(out)?;
    grid.flush(out)?;
    let more = variants.len().saturating_sub(MOST_IN_BRIEF);
    let more =
        if more > 0 { format!("{} more are left out. ", text::grouped(more as u64)) } else { String::new() };
    writeln!(out, "{more}`clpmu explain --kernel NAME` explains one of them in full.")
}

fn write_rows(variants: &[&Explanation], format: Format, out: &mut dyn Write) -> io::Result<()> {
    report::write_rows(format, &COLUMNS, out, |row| {
        for variant in variants {
            let percent = |time: &Running| {
                time.total_ns()
                    .filter(|_| variant.device_ns > 0.0)
                    .map(|time_ns| 100.0 * time_ns / variant.device_ns)
            };
            let [registers, local, private] = variant.resources();
            for finding in &variant.findings {
                row(&[
                    variant.device.as_str().into(),
                    variant.kernel.as_str().into(),
                    finding.name.as_str().into(),
                    finding.rank.into(),
                    finding.cause.as_str().into(),
                    finding.evidence.as_str().into(),
                    finding.advice.as_str().into(),
                    finding.gain.into(),
                    finding.status.name().into(),
                    percent(&variant.time).into(),
                    variant.launches.into(),
                    variant.time.total_ns().map(|time_ns| time_ns as u64).into(),
                    variant.label.as_str().into(),
                    registers.into(),
                    local.into(),
                    private.into(),
                    percent(&variant.kernel_time).into(),
                ])?;
            }
        }
        Ok(())
    })
}
