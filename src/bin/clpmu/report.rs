//! `clpmu report`: show what was recorded.

use crate::arguments::{By, Report, View};
use crate::choice::{Choice, Fate};
use crate::explain::cpu;
use crate::output::{Output, Stream};
use crate::recordings::{self, Launches};
use crate::views::{activity, explanation, findings, html, imbalance, per_launch, ranges, trace, wall};
use clpmu::model::error::{Error, Result};
use clpmu::model::filter::KernelPatterns;
use clpmu::report::{self, DeviceNames, Format, Grouping, Selection};
use std::path::PathBuf;
use std::process::ExitCode;

pub fn run(arguments: &Report) -> Result<ExitCode> {
    let files = recordings::files_of(&arguments.recordings)?;
    let output = Output::for_launches(&arguments.output, Stream::Stdout)?;
    check(&arguments.view, output.format)?;
    write(files, &arguments.view, KernelPatterns::parse(&arguments.kernel.join("\n"))?, output)?;
    Ok(ExitCode::SUCCESS)
}

/// Fails on an option that this view would ignore.
pub fn check(view: &View, format: Format) -> Result<()> {
    let has_rows = !view.per_launch && !format.is_picture();
    let ranks_kernels = has_rows && matches!(view.by, By::Name | By::Variant | By::Range);
    let option = match view {
        View { sort: Some(_), .. } if !ranks_kernels => "--sort",
        View { top: Some(_), .. } if !(ranks_kernels || has_rows && view.by == By::Activity) => "--top",
        _ => return Ok(()),
    };
    Err(Error::invalid(format!(
        "{option} is for a table, CSV or JSON by name, variant or range; leave it out, or choose one of those"
    )))
}

/// Reports the launches of `kernels` in `files`.
pub fn write(files: Vec<PathBuf>, view: &View, kernels: KernelPatterns, output: Output) -> Result<()> {
    let (format, messages) = (output.format, output.messages());
    let mut launches =
        Launches::open(files, Choice::new(kernels.clone(), view.skip_first), &DeviceNames::default())?;
    let grouping =
        if matches!(view.by, By::Variant | By::VariantFinding) { Grouping::Variant } else { Grouping::Name };
    let selection =
        Selection { grouping, kernels, top: view.top, sort: view.sort.clone(), in_detail: view.detail };
    if !view.per_launch
        && matches!(view.by, By::Name | By::Variant | By::Activity | By::Wall)
        && !format.is_picture()
    {
        let run = launches.add_up(grouping);
        launches.finish(messages)?;
        view.sort.iter().try_for_each(|key| key.check(&run.summary))?;
        return match view.by {
            By::Activity => output.write(|out| activity::write(&run, &selection, format, out)),
            By::Wall => {
                let missing = || Error::invalid("the recording has no wall time; record the program again");
                let overview = run.overview(&run.summary.kernels()).ok_or_else(missing)?;
                output.write(|out| wall::write(&overview, format, out))
            }
            _ => output.write(|out| report::write(&run, &selection, format, out)),
        };
    }
    let origin_unix_ns = launches.origin_unix_ns;
    output.write(|out| match format {
        Format::Trace => trace::write(launches.events(), origin_unix_ns, out),
        Format::Html => {
            let mut page = html::Gathered::default();
            launches.fated_events().for_each(|(process, event, fate)| match fate {
                Fate::Wanted => page.add(&process, &event),
                Fate::OtherKernel => page.run_of(&process).add(&event),
                Fate::Skipped => page.run_of(&process).add_to_overview(&event),
            });
            page.write(&selection.kernels, &launches.messages(), out)
        }
        _ if view.per_launch => per_launch::write(launches.by_ref(), format, out),
        _ if matches!(view.by, By::Finding | By::VariantFinding) => findings::write(
            &explanation::gather(launches.events().map(|(_, event)| event)),
            grouping,
            format,
            out,
        ),
        _ if view.by == By::Line => {
            cpu::by_line::write(launches.events().map(|(_, event)| event), format, out)
        }
        _ if view.by == By::Range => {
            ranges::write(launches.events().map(|(_, event)| event), &selection, format, out)
        }
        _ => imbalance::write(launches.by_ref(), format, out),
    })?;
    // If the reader of a pipe left early, the rest has not been looked at, and nothing can be said of it.
    let is_read = launches.next().is_none();
    if is_read { launches.finish(messages) } else { Ok(()) }
}
