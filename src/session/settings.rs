//! What the environment asks of the library. `docs/command.md` lists the variables.

use crate::device::metric_files;
use crate::model::error::{Error, Result};
use crate::model::filter::{JobFilter, KernelPatterns, LaunchRanges, RangePatterns};
use crate::model::metric::Derived;
use crate::model::names;
use crate::report::Format;
use crate::sys::process;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The counters to collect for each kernel.
pub const EVENTS: &str = "CLPMU_EVENTS";
/// The report's file, or the recording's folder.
pub const OUTPUT: &str = "CLPMU_OUTPUT";
/// The report's format.
pub const FORMAT: &str = "CLPMU_FORMAT";
/// Whether launches may be kept apart.
pub const SERIALIZE: &str = "CLPMU_SERIALIZE";
/// The kernels to count.
pub const KERNELS: &str = "CLPMU_KERNELS";
/// The launches to count.
pub const LAUNCHES: &str = "CLPMU_LAUNCHES";
/// How many of the launches that pass the other filters are left out first.
pub const LAUNCH_SKIP: &str = "CLPMU_LAUNCH_SKIP";
/// How many are counted after those.
pub const LAUNCH_COUNT: &str = "CLPMU_LAUNCH_COUNT";
/// The filter of a rocprof input file. `-i` sets it.
pub const JOB_FILTER: &str = "CLPMU_JOB_FILTER";
/// The named ranges to count in.
pub const RANGES: &str = "CLPMU_RANGES";
/// Whether nothing is counted until the program resumes.
pub const PAUSED: &str = "CLPMU_PAUSED";
/// The milliseconds between samples by the clock.
pub const INTERVAL: &str = "CLPMU_INTERVAL";
/// The pass that this run counts, from 0, of counters that need several together. `--replay` sets it.
pub const PASS: &str = "CLPMU_PASS";
/// Which launches are repeated, to count several passes in one run.
pub const REPEAT: &str = "CLPMU_REPEAT";
/// Whether a recording gets the clock samples of a CPU's workers, with their code and source. `explain` sets it.
pub const SAMPLE_LINES: &str = "CLPMU_SAMPLE_LINES";
/// The loader's list of layers.
pub const LAYERS: &str = "OPENCL_LAYERS";
/// The libraries that the HSA runtime loads as tools, with spaces between them.
pub const HSA_TOOLS: &str = "HSA_TOOLS_LIB";
/// From ROCm 6.1, the HSA runtime may skip those unless this is 1.
pub const HSA_LOADS_TOOLS: &str = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";

/// Where the results go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    /// A summary, at exit, to this file or to stderr.
    Report(Option<PathBuf>, Format),
    /// Every launch, as it finishes, to a new file in this folder.
    Recording(PathBuf),
}

/// Which launches are repeated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    /// Enough to judge each kernel by. The others are only timed.
    Few,
    /// Every one.
    All,
}

/// How to count every kernel of a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The counters. Empty means each device's default set.
    pub counters: Vec<String>,
    /// Whether they are `time` and nothing else, so that no counter is opened and nothing is held back.
    pub is_time_only: bool,
    /// Where the results go.
    pub output: Output,
    /// Whether launches may be held back so that each is measured alone.
    pub serialize: bool,
    /// Which kernels are counted.
    pub kernels: KernelPatterns,
    /// Which of their launches.
    pub launches: LaunchRanges,
    /// Which launches a rocprof input file keeps.
    pub job: JobFilter,
    /// Which of the launches that pass every other filter, numbered from 1 over the whole process.
    pub matches: LaunchRanges,
    /// In which of the program's named ranges.
    pub ranges: RangePatterns,
    /// Whether nothing is counted until the program resumes.
    pub starts_paused: bool,
    /// Whether a CPU's workers are sampled, and programs are built with line tables.
    pub samples_lines: bool,
    /// How often the process is also sampled by the clock.
    pub interval: Option<Duration>,
    /// Which pass of the counters this run is, if it is one of several.
    pub pass: Option<usize>,
    /// Which launches are repeated if the counters need several passes.
    pub repeat: Option<Repeat>,
}

impl Settings {
    /// Whether the environment asks for every kernel to be counted.
    pub fn requested() -> bool {
        process::setting(EVENTS).is_some()
            || process::setting(OUTPUT).is_some_and(|output| !output.is_empty())
    }

    /// Reads the environment. A relative output is taken from `start_folder`.
    pub fn from_environment(start_folder: &Path) -> Result<Self> {
        metric_files::definitions()?;
        Self::read(process::setting, start_folder)
    }

    fn read(variable: impl Fn(&str) -> Option<OsString>, start_folder: &Path) -> Result<Self> {
        let text = |name| variable(name).unwrap_or_default().to_string_lossy().trim().to_owned();
        let counters = counter_list(&text(EVENTS)).map_err(|error| error.about(EVENTS))?;
        let format = Some(text(FORMAT)).filter(|name| !name.is_empty()).map(|name| Format::parse(&name));
        let format = format.transpose().map_err(|error| error.about(FORMAT))?;
        let output = match variable(OUTPUT)
            .filter(|path| !path.is_empty())
            .map(|path| start_folder.join(path))
        {
            Some(folder) if folder.as_os_str().as_bytes().ends_with(b"/") || folder.is_dir() => {
                Output::Recording(folder)
            }
            file => {
                let format = format.unwrap_or(Format::for_file(file.as_deref()));
                if format.is_picture() {
                    let advice =
                        "a trace or a page is made from a recording; name a folder, then run `clpmu report`";
                    return Err(Error::invalid(advice).about(OUTPUT));
                }
                Output::Report(file, format)
            }
        };
        let number = |name, parse: fn(&str) -> Result<u64>| {
            let given = Some(text(name)).filter(|text| !text.is_empty());
            given.map(|text| parse(&text).map_err(|error| error.about(name))).transpose()
        };
        let is_time_only = matches!(&counters[..], [only] if names::same(only, Derived::TIME));
        Ok(Self {
            kernels: KernelPatterns::parse(&text(KERNELS)).map_err(|error| error.about(KERNELS))?,
            job: JobFilter::from_variable(&text(JOB_FILTER)).map_err(|error| error.about(JOB_FILTER))?,
            matches: match (number(LAUNCH_SKIP, launch_skip)?, number(LAUNCH_COUNT, launch_count)?) {
                (None, None) => LaunchRanges::default(),
                (skip, count) => {
                    let skip = skip.unwrap_or(0);
                    [skip.saturating_add(1)..=skip.saturating_add(count.unwrap_or(u64::MAX))]
                        .into_iter()
                        .collect()
                }
            },
            launches: LaunchRanges::parse(&text(LAUNCHES)).map_err(|error| error.about(LAUNCHES))?,
            interval: Some(text(INTERVAL))
                .filter(|text| !text.is_empty())
                .map(|text| interval(&text))
                .transpose()
                .map_err(|error| error.about(INTERVAL))?,
            ranges: RangePatterns::parse(&text(RANGES)),
            starts_paused: switch(PAUSED, &text(PAUSED))?.unwrap_or(false),
            pass: Some(text(PASS))
                .filter(|text| !text.is_empty())
                .map(|text| text.parse())
                .transpose()
                .map_err(|_| {
                    Error::invalid(format!(
                        "{PASS} is not the number of a pass; unset it, as --replay sets it"
                    ))
                })?,
            repeat: match text(REPEAT).to_ascii_lowercase().as_str() {
                "" | "none" => None,
                "few" => Some(Repeat::Few),
                "all" => Some(Repeat::All),
                other => {
                    return Err(Error::invalid(format!(
                        "{REPEAT}={other} is not known; use all, few or none"
                    )));
                }
            },
            samples_lines: switch(SAMPLE_LINES, &text(SAMPLE_LINES))?.unwrap_or(false)
                && matches!(output, Output::Recording(_)),
            counters,
            is_time_only,
            output,
            serialize: switch(SERIALIZE, &text(SERIALIZE))?.unwrap_or(true) && !is_time_only,
        })
    }
}

/// The names in a counter list, or none for `default`.
pub fn counter_list(text: &str) -> Result<Vec<String>> {
    let names = names::split_list(text)?;
    Ok(if matches!(&names[..], [only] if names::same(only, "default")) { Vec::new() } else { names })
}

/// A period in whole milliseconds.
pub fn interval(text: &str) -> Result<Duration> {
    let milliseconds =
        text.trim().trim_end_matches("ms").trim_end().parse().ok().filter(|ms| (1..=3_600_000).contains(ms));
    milliseconds.map(Duration::from_millis).ok_or_else(|| {
        Error::invalid(format!("'{text}' is no interval; give milliseconds from 1 to 3600000"))
    })
}

/// How many launches to leave out.
pub fn launch_skip(text: &str) -> Result<u64> {
    let refusal = |_| Error::invalid(format!("'{text}' is no number of launches; give 0 or more"));
    text.trim().parse().map_err(refusal)
}

/// How many launches to count.
pub fn launch_count(text: &str) -> Result<u64> {
    let count = text.trim().parse().ok().filter(|&count| count > 0);
    count.ok_or_else(|| Error::invalid(format!("'{text}' is no number of launches; give 1 or more")))
}

fn switch(name: &str, text: &str) -> Result<Option<bool>> {
    match text.to_ascii_lowercase().as_str() {
        "" => Ok(None),
        "1" | "true" | "yes" | "on" => Ok(Some(true)),
        "0" | "false" | "no" | "off" => Ok(Some(false)),
        _ => Err(Error::invalid(format!("{name}={text} is neither on nor off; use 1 or 0"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Settings> {
        let variable =
            |name: &str| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.into());
        Settings::read(variable, Path::new("/start"))
    }

    #[test]
    fn the_output_is_a_file_a_folder_or_stderr() {
        let output = |variables| read(variables).unwrap().output;
        assert_eq!(output(&[]), Output::Report(None, Format::Table));
        assert_eq!(output(&[(OUTPUT, "a.CSV")]), Output::Report(Some("/start/a.CSV".into()), Format::Csv));
        assert_eq!(
            output(&[(OUTPUT, "/a.csv"), (FORMAT, "json")]),
            Output::Report(Some("/a.csv".into()), Format::Json)
        );
        assert_eq!(output(&[(OUTPUT, "run/")]), Output::Recording("/start/run/".into()));
    }

    #[test]
    fn a_bad_value_names_its_variable() {
        assert!(read(&[(FORMAT, "xml")]).unwrap_err().message().starts_with("CLPMU_FORMAT: 'xml'"));
        assert!(read(&[(SERIALIZE, "2")]).unwrap_err().message().starts_with("CLPMU_SERIALIZE=2"));
    }
}
