//! `clpmu diff`: how kernels changed between the runs from before a change and those from after it.

use crate::arguments::{By, Diff, OutputOptions};
use crate::choice::Choice;
use crate::messages::Messages;
use crate::output::{Output, Stream};
use crate::recordings::Launches;
use crate::repeats;
use crate::views::diff::{self, Change, Comparison, Level, Rules, Side, Verdict};
use clpmu::model::error::{Error, Result};
use clpmu::model::filter::KernelPatterns;
use clpmu::model::names;
use clpmu::report::{DeviceNames, Format, Grouping, text};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

/// The threshold for the verdicts of a comparison that cannot fail.
const USUAL_THRESHOLD: f64 = 5.0;
/// How many failures are named on stderr.
const FAILURES_NAMED: usize = 20;

pub fn run(arguments: &Diff) -> Result<ExitCode> {
    let named = names::split_list(&arguments.events.join(","))?;
    let rules =
        Rules { threshold: arguments.threshold.unwrap_or(USUAL_THRESHOLD), floor: arguments.floor, named };
    let mut device_names = DeviceNames::default();
    let [before, after] = arguments.sides();
    let (before, after) =
        (read(before, arguments, &mut device_names)?, read(after, arguments, &mut device_names)?);
    check_names(&rules.named, [&before, &after])?;
    let comparison = Comparison::of([&before, &after], &rules);
    write(&comparison, arguments)?;

    if arguments.threshold.is_none() || !comparison.fails() {
        return Ok(ExitCode::SUCCESS);
    }
    let failures = failures(&comparison);
    failures.iter().take(FAILURES_NAMED).for_each(|failure| Messages::Stderr.tell(failure));
    if let Some(more @ 1..) = failures.len().checked_sub(FAILURES_NAMED) {
        Messages::Stderr.tell(&format!("and {more} more"));
    }
    Ok(ExitCode::FAILURE)
}

/// Reads each run at `paths`. A device keeps the name that it has in `device_names`, if those know any.
fn read(paths: &[PathBuf], arguments: &Diff, device_names: &mut DeviceNames) -> Result<Side> {
    let (mut side, kernels) = (Side::default(), KernelPatterns::parse(&arguments.kernel.join("\n"))?);
    for (path, files) in repeats::runs_at(paths)? {
        let mut launches =
            Launches::open(files, Choice::new(kernels.clone(), arguments.skip_first), device_names)?;
        let mut run = clpmu::report::Run::new(Grouping::Variant);
        launches.events().for_each(|(_, event)| run.add(&event));
        if device_names.is_empty() {
            device_names.clone_from(launches.device_names());
        }
        launches.finish(Messages::Stderr)?;
        if run.summary.kernels().iter().all(|kernel| kernel.is_interval) {
            return Err(Error::invalid(format!(
                "{} has no launch to compare; record a run that launches kernels, and let the filters keep some",
                path.display()
            )));
        }
        side.add(&run);
    }
    Ok(side)
}

/// A counter that neither side has is an error, or a check could never fail.
fn check_names(named: &[String], sides: [&Side; 2]) -> Result<()> {
    let measured = || sides.into_iter().flat_map(|side| &side.kernels).flat_map(|kernel| &kernel.measured);
    for name in named {
        let mut own = measured().filter(|measured| names::same(&measured.quantity.name, name)).peekable();
        if own.peek().is_none() {
            let known = BTreeSet::from_iter(measured().map(|measured| measured.quantity.name.as_str()));
            let known = Vec::from_iter(known).join(", ");
            return Err(Error::unknown(format!("neither recording has '{name}'; use some of {known}")));
        }
        if own.all(|measured| !measured.is_complete) {
            Messages::Stderr
                .tell(&format!("warning: '{name}' has no value on either side, so it cannot fail"));
        }
    }
    Ok(())
}

fn write(comparison: &Comparison<'_>, arguments: &Diff) -> Result<()> {
    let ending = arguments.output.as_deref().and_then(|path| path.extension()?.to_str());
    let name = arguments.format.as_deref().or(ending).unwrap_or_default().to_ascii_lowercase();
    let is_markdown = matches!(name.as_str(), "markdown" | "md");
    let options =
        OutputOptions::new(Some(Format::parse(&name).unwrap_or(Format::Table)), arguments.output.clone());
    let output = Output::open(&options, Stream::Stdout)?;
    let grouping = if arguments.by == By::Variant { Grouping::Variant } else { Grouping::Name };
    let (format, in_detail) = (output.format, arguments.detail || grouping == Grouping::Variant);
    if comparison.devices_differ() && (format != Format::Table || arguments.output.is_some()) {
        let [before, after] = comparison.sides.map(|side| Vec::from_iter(side.devices()).join(", "));
        Messages::Stderr.tell(&format!("warning: the devices differ: {before} before, and {after} after"));
    }
    output.write(|out| match format {
        _ if is_markdown => diff::write_markdown(comparison, in_detail, out),
        Format::Table => diff::write_table(comparison, in_detail, out),
        _ => diff::write_rows(comparison, format, grouping, out),
    })
}

/// A sentence for each failure. Where the time fails, its counters go without saying.
fn failures(comparison: &Comparison<'_>) -> Vec<String> {
    let mut failures = Vec::new();
    let mut describe = |subject: &str, changes: &[Change<'_>]| {
        for change in changes
            .iter()
            .filter(|change| change.verdict == Verdict::Missing || change.proven_percent.is_some())
        {
            failures.push(failure(subject, change));
            if change.quantity.is_time {
                break;
            }
        }
    };
    for kernel in &comparison.kernels {
        let has_slower_variant = kernel
            .variants
            .iter()
            .flatten()
            .any(|change| change.quantity.is_time && change.proven_percent.is_some());
        kernel.variants.iter().for_each(|changes| describe(&kernel.subject(), changes));
        if !has_slower_variant {
            describe(&kernel.subject(), &kernel.own);
        }
    }
    describe("all kernels", &comparison.totals);
    failures
}

fn failure(subject: &str, change: &Change<'_>) -> String {
    if change.level == Level::Kernel && change.sides[1].is_none() && change.quantity.is_time {
        return format!("{subject} no longer runs");
    }
    let how = match change.proven_percent {
        None => "has no value any more".to_owned(),
        Some(_) if change.sides[0].is_none() => "is new, and a large part of the total".to_owned(),
        Some(percent) if percent.is_infinite() => "rose from 0".to_owned(),
        Some(percent) => format!("rose by at least {percent:.1}%"),
    };
    let place = match (change.level, change.sides.map(|side| side.map(|side| side.launches))) {
        (Level::Variant, _) if change.variant.is_empty() => " a launch".to_owned(),
        (Level::Variant, _) => format!(" a launch, with {}", text::fitted(change.variant, text::PAGE_WIDTH)),
        (_, [Some(before), Some(after)]) if before != after => {
            format!(
                " in total, with {} in place of {}",
                text::counted(after, "launch"),
                text::grouped(before)
            )
        }
        (_, [Some(_), Some(_)]) if change.proven_percent.is_some() => " in total".to_owned(),
        _ => String::new(),
    };
    format!("{} of {subject} {how}{place}", change.quantity.name)
}
