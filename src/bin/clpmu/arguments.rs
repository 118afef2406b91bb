//! The command line.

use crate::oclgrind;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use clpmu::device::{EXPLAIN_SET, metric_files};
use clpmu::model::filter::{JobFilter, KernelPatterns, LaunchRanges};
use clpmu::report::{Format, SortKey};
use clpmu::session::settings;
use std::ffi::OsString;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  clpmu stat -- ./app                          where the time went, and counters for each kernel
  clpmu stat -e cycles,page-faults -- ./app    the counters that you name
  clpmu stat -i input.txt -- ./app             those of a rocprof input file, with its filters
  clpmu explain -- ./app                       why each kernel is slow, and what to change
  clpmu record -o before -- ./app              keep a run, for `clpmu report` and `clpmu diff`
  clpmu list 'cache*'                          which counters there are, and which work here
  clpmu check                                  what works on this machine, and how to mend the rest";

/// Performance counters for each kernel of an OpenCL program
#[derive(Parser)]
#[command(name = "clpmu", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(Subcommand)]
pub enum Verb {
    /// Run a program and report the counters of its kernels
    Stat(Stat),
    /// Run a program, and say why its kernels are slow and what to change
    Explain(Explain),
    /// Run a program and keep every launch in a folder
    Record(Record),
    /// Report what was recorded
    Report(Report),
    /// Show how each kernel changed between two recordings, and fail if it became worse
    Diff(Diff),
    /// Print the source from which a kernel or one of its variants was built
    Source(Source),
    /// Show each device's counters, and whether they work here
    List(List),
    /// Show what works on this machine, what does not, and the fix
    Check(OutputOptions),
    /// Write the man page or a shell's completions
    #[command(hide = true)]
    Generate { document: Document, file: PathBuf },
    /// Become a program, with a library preloaded ahead of all others
    #[command(name = oclgrind::VERB, hide = true)]
    PreloadFirst {
        library: PathBuf,
        #[arg(required = true, last = true)]
        command: Vec<OsString>,
    },
}

#[derive(Args)]
pub struct Stat {
    #[command(flatten)]
    pub collection: Collection,
    #[command(flatten)]
    pub view: View,
    #[command(flatten)]
    pub output: OutputOptions,
}

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    pub collection: Collection,
    /// What is explained
    #[arg(long, value_enum, default_value_t = Explained::Name)]
    pub by: Explained,
    #[command(flatten)]
    pub output: OutputOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Explained {
    /// Each kernel, by its costliest variant
    Name,
    /// Each build of a kernel at each work size
    Variant,
    /// The source lines that take each kernel's time, on a CPU device
    Line,
}

#[derive(Args)]
pub struct Record {
    /// The folder, in which each process writes a new file
    #[arg(short, long, value_name = "DIR")]
    pub output: PathBuf,
    /// Count what `clpmu explain` does, and keep its findings for `clpmu report --by finding`
    #[arg(long)]
    pub explain: bool,
    #[command(flatten)]
    pub collection: Collection,
}

#[derive(Args)]
pub struct Report {
    /// Folders or files that `clpmu record` wrote; they are added together
    #[arg(required = true, value_name = "DIR")]
    pub recordings: Vec<PathBuf>,
    /// Show only these kernels: a name in which * and ? are wildcards, or regex:EXPRESSION
    #[arg(short, long, alias = "kernel-name", value_name = "PATTERN", value_parser = kernel_patterns)]
    pub kernel: Vec<String>,
    #[command(flatten)]
    pub view: View,
    #[command(flatten)]
    pub output: OutputOptions,
}

#[derive(Args)]
pub struct Diff {
    /// The recording from before the change, or a folder of them for several runs
    #[arg(value_name = "BEFORE", required_unless_present = "before", requires = "second", conflicts_with_all = ["before", "after"])]
    first: Option<PathBuf>,
    /// The same from after it
    #[arg(value_name = "AFTER")]
    second: Option<PathBuf>,
    /// In place of BEFORE: one recording for each run
    #[arg(long, value_name = "DIR", num_args = 1.., requires = "after")]
    before: Vec<PathBuf>,
    /// In place of AFTER
    #[arg(long, value_name = "DIR", num_args = 1..)]
    after: Vec<PathBuf>,
    /// Exit with 1 if a figure rose by more than this beyond its noise, or can no longer be compared
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub threshold: Option<f64>,
    /// Ignore a change that is less than this share of all kernels' total
    #[arg(long, value_name = "PERCENT", value_parser = percentage, default_value = "0.5")]
    pub floor: f64,
    /// Compare only these counters; `time` is one of them
    #[arg(short, long, value_name = "A,B")]
    pub events: Vec<String>,
    /// Compare only these kernels: a name in which * and ? are wildcards, or regex:EXPRESSION
    #[arg(short, long, alias = "kernel-name", value_name = "PATTERN", value_parser = kernel_patterns)]
    pub kernel: Vec<String>,
    /// Leave out launches that may include compilation
    #[arg(long)]
    pub skip_first: bool,
    /// By variant, CSV and JSON also have rows for each variant and for the total
    #[arg(long, default_value = "name",
          value_parser = PossibleValuesParser::new(["name", "variant"]).try_map(|name| By::from_str(&name, true)))]
    pub by: By,
    /// List every kernel, variant and counter, changed or not
    #[arg(long)]
    pub detail: bool,
    /// The report's format [default: by the file's ending, or table]
    #[arg(long, ignore_case = true, default_value_if("csv", "true", "csv"), value_parser = PossibleValuesParser::new(
        ["table".into(), "csv".into(), "json".into(), PossibleValue::new("markdown").alias("md")]))]
    pub format: Option<String>,
    /// The same as --format csv
    #[arg(long, conflicts_with = "format")]
    csv: bool,
    /// Write the report to this file; - is stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Diff {
    /// The recordings from before and from after.
    pub fn sides(&self) -> [&[PathBuf]; 2] {
        if self.first.is_some() {
            [self.first.as_slice(), self.second.as_slice()]
        } else {
            [&self.before, &self.after]
        }
    }
}

#[derive(Args)]
pub struct Source {
    /// Folders or files that `clpmu record` wrote
    #[arg(required = true, value_name = "DIR")]
    pub recordings: Vec<PathBuf>,
    /// The kernel: a name in which * and ? are wildcards, or regex:EXPRESSION
    #[arg(short, long, alias = "kernel-name", value_name = "PATTERN", value_parser = kernel_patterns)]
    pub kernel: Vec<String>,
    /// The variant: some of its options, such as 'WIDTH=8 UNROLL', or its build's name
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    pub variant: Option<String>,
    /// Write the source to this file, byte for byte
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

fn kernel_patterns(text: &str) -> clpmu::model::error::Result<String> {
    KernelPatterns::parse(text).map(|_| text.to_owned())
}

fn job_number(text: &str) -> Result<usize, &'static str> {
    text.trim().parse().ok().filter(|&number| number > 0).ok_or("give a number from 1 on")
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("give a percentage such as 5 or 2.5%")
}

#[derive(Args)]
pub struct List {
    /// Show only these counters: A,B for parts of names, in which * and ? are wildcards, or regex:EXPRESSION
    pub pattern: Option<String>,
    /// Show the counters of an NVIDIA or AMD chip, such as GH100 or gfx942, which need not be in this machine
    #[arg(long, alias = "chips")]
    pub chip: Option<String>,
    #[command(flatten)]
    pub output: OutputOptions,
}

/// What to run and what to count.
#[derive(Args, Clone)]
pub struct Collection {
    /// Counters, metrics and sets, with commas between them [default: $CLPMU_EVENTS, or a set for each device]
    #[arg(short, long, alias = "event", value_name = "A,B")]
    pub events: Vec<String>,
    /// Take counters and filters from a rocprof input file: text with pmc: lines, YAML or JSON
    #[arg(short, long, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// Take only this job of that file, counted from 1
    #[arg(long, value_name = "N", requires = "input", value_parser = job_number)]
    pub job: Option<usize>,
    /// Leave the program's timing alone; launches that cannot be told apart are marked
    #[arg(long)]
    pub no_serialize: bool,
    /// Count only these kernels: a name in which * and ? are wildcards, or regex:EXPRESSION
    #[arg(short, long, alias = "kernel-name", value_name = "PATTERN", value_parser = kernel_patterns)]
    pub kernel: Vec<String>,
    /// Count only these launches of each kernel, such as 2,5-7,100-
    #[arg(long, value_name = "RANGES", value_parser = |text: &str| LaunchRanges::parse(text).map(|_| text.to_owned()))]
    pub launches: Option<String>,
    /// Leave out the first N of a process's launches that pass the other filters
    #[arg(short = 's', long, value_name = "N", value_parser = settings::launch_skip)]
    pub launch_skip: Option<u64>,
    /// Count only N of them, after those
    #[arg(short = 'c', long, value_name = "N", value_parser = settings::launch_count)]
    pub launch_count: Option<u64>,
    /// Count only inside the ranges that the program gives these names; * and ? are wildcards
    #[arg(long, value_name = "PATTERN")]
    pub range: Vec<String>,
    /// Count nothing until the program calls clpmu_resume
    #[arg(long)]
    pub paused: bool,
    /// Also sample the process's CPU counters this often
    #[arg(long, value_name = "MS", value_parser = |text: &str| settings::interval(text).map(|_| text.to_owned()))]
    pub interval: Option<String>,
    /// Read metrics and sets from this file too. If it is no file, it is a list of counters, as for -e
    #[arg(long, value_name = "FILE")]
    pub metrics: Vec<PathBuf>,
    /// Run the program once for each pass that the counters need, and join the launches
    #[arg(long)]
    pub replay: bool,
    /// Count those passes in one run, by repeating each launch on copies of its buffers
    #[arg(long, conflicts_with_all = ["replay", "no_serialize"])]
    pub repeat_launches: bool,
    /// The input file's filter
    #[arg(skip)]
    pub job_filter: Option<JobFilter>,
    /// Whether the input file divides its counters among runs, and so expects the program to be run again
    #[arg(skip)]
    pub has_passes: bool,
    /// What to say of the input file before the program starts
    #[arg(skip)]
    pub warnings: Vec<String>,
    /// Whether the rules are to be applied to the recording
    #[arg(skip)]
    pub explains: bool,
    /// Whether a replay has chosen these counters, to fit each device
    #[arg(skip)]
    pub is_planned: bool,
    /// In a run of a replay: which pass of the counters that need several together
    #[arg(skip)]
    pub pass: Option<usize>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

impl Collection {
    /// The same, with what `clpmu explain` needs besides.
    pub fn explained(&self) -> Self {
        let events = [&[EXPLAIN_SET.to_owned()], &self.events[..]].concat();
        Self { events, explains: true, ..self.clone() }
    }

    /// The value of [`settings::REPEAT`], if launches are to be repeated.
    pub fn repetition(&self) -> Option<&'static str> {
        if self.repeat_launches { Some("all") } else { self.explains.then_some("few") }
    }

    /// The metric files, as their variable lists them.
    pub fn metric_files(&self) -> Option<OsString> {
        let files = self
            .metrics
            .iter()
            .map(|file| std::path::absolute(file).unwrap_or(file.clone()).into_os_string());
        (!self.metrics.is_empty()).then(|| Vec::from_iter(files).join(":".as_ref()))
    }

    /// The variables by which the options reach the library.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, OsString)> {
        let variables = [
            (settings::SERIALIZE, self.no_serialize.then(|| "0".into())),
            (settings::KERNELS, (!self.kernel.is_empty()).then(|| self.kernel.join("\n").into())),
            (settings::LAUNCHES, self.launches.clone().map(Into::into)),
            (settings::LAUNCH_SKIP, self.launch_skip.map(|launches| launches.to_string().into())),
            (settings::LAUNCH_COUNT, self.launch_count.map(|launches| launches.to_string().into())),
            (settings::JOB_FILTER, self.job_filter.as_ref().map(|filter| filter.to_variable().into())),
            (settings::RANGES, (!self.range.is_empty()).then(|| self.range.join(",").into())),
            (settings::PAUSED, self.paused.then(|| "1".into())),
            (settings::INTERVAL, self.interval.clone().map(Into::into)),
            (settings::PASS, self.pass.map(|pass| pass.to_string().into())),
            (settings::REPEAT, self.repetition().map(Into::into)),
            (settings::SAMPLE_LINES, self.explains.then(|| "1".into())),
            (metric_files::VARIABLE, self.metric_files()),
        ];
        variables.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

/// What a report's rows stand for.
#[derive(Args)]
pub struct View {
    /// One row for each launch
    #[arg(long)]
    pub per_launch: bool,
    /// Leave out the first launch of each build and work-group size, which may include compilation
    #[arg(long)]
    pub skip_first: bool,
    /// What a row stands for
    #[arg(long, value_enum, default_value_t = By::Name, conflicts_with = "per_launch")]
    pub by: By,
    /// Show the first N rows of each device, or `all` [default: as many as fit one screen]
    #[arg(long, value_name = "N", value_parser = row_count)]
    pub top: Option<usize>,
    /// Order by time, launches, median, fastest, min, max, spread, name, or a counter
    #[arg(long, value_name = "KEY", value_parser = |word: &str| Ok::<_, String>(SortKey::parse(word)))]
    pub sort: Option<SortKey>,
    /// Give every counter and variant a line of its own, with its full name, scope and status
    #[arg(long)]
    pub detail: bool,
}

fn row_count(text: &str) -> Result<usize, &'static str> {
    let count =
        if text.trim().eq_ignore_ascii_case("all") { Some(usize::MAX) } else { text.trim().parse().ok() };
    count.filter(|&count| count > 0).ok_or("give a number from 1 on, or all")
}

impl View {
    /// What `--by` alone would give.
    pub fn by(by: By) -> Self {
        #[derive(Parser)]
        struct Alone {
            #[command(flatten)]
            view: View,
        }
        Self { by, ..Alone::parse_from(["clpmu"]).view }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum By {
    /// All kernels of one name
    Name,
    /// One build of a kernel at one work size
    Variant,
    /// One process's share of a kernel, and how far that is from the mean
    Rank,
    /// One kernel in one of the ranges that the program names with clpmu_range_push
    Range,
    /// One thing that holds a kernel back, in a recording from `clpmu record --explain`
    Finding,
    /// The same for each build and work size
    VariantFinding,
    /// A kernel, or the transfers, builds or waits of one function
    Activity,
    /// A part of the wall time
    Wall,
    /// One source line of a kernel on a CPU device, in such a recording
    Line,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Document {
    Man,
    Bash,
    Zsh,
    Fish,
}

/// Where a report goes.
#[derive(Args)]
pub struct OutputOptions {
    /// The report's format [default: by the file's ending, or table]
    #[arg(long, ignore_case = true, default_value_if("csv", "true", "csv"),
          value_parser = PossibleValuesParser::new(Format::NAMES.map(|(name, _)| name)).try_map(|name| Format::parse(&name)))]
    pub format: Option<Format>,
    /// The same as --format csv
    #[arg(long, conflicts_with = "format")]
    csv: bool,
    /// Write the report to this file; - is stdout
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl OutputOptions {
    pub fn new(format: Option<Format>, output: Option<PathBuf>) -> Self {
        Self { format, output, csv: false }
    }
}
