//! What to write in place of an option of Nsight Compute, rocprof, perf or LIKWID.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clpmu::model::names;

const VERB_FIRST: &str = "start with a verb, as in `clpmu stat [OPTIONS] -- ./app`";

/// Options, with spaces between them, and our way. A `*` stands for any text.
const ADVICE: &[(&str, &str)] = &[
    (
        "--set --section --section-folder --apply-rules --rule --detailed --topdown",
        "`clpmu explain` says why a kernel is slow, and `-e memory`, `-e compute` and `-e stalls` count \
         sets",
    ),
    ("-d", "`-e memory,compute` counts more, and `clpmu record -o DIR` keeps a run in a folder"),
    (
        "--query-metrics* --list-* -L",
        "`clpmu list [PATTERN]` shows the counters and metrics, and `--chip NAME` another chip's",
    ),
    ("--pmc", "name counters with `-e A,B`, or give a file with pmc lines to `-i`"),
    ("-M", "name metrics with `-e A,B`, like counters"),
    (
        "-g --group",
        "name counters and sets with `-e A,B`, or give a LIKWID group's file to `--metrics`. There are no \
         call graphs, but `clpmu explain --by line` gives a CPU kernel's hot lines",
    ),
    (
        "-m --marker --marker-trace --roctx-trace --nvtx*",
        "name parts of the program with clpmu_range_push, then use `--range NAME` or `--by range`. Your own \
         formulas go in a file for `--metrics`",
    ),
    ("-E --extra-counters", "your own formulas go in a file for `--metrics`"),
    ("--kernel-include-regex --kernel-regex", "write `--kernel regex:EXPRESSION`"),
    ("--kernel-exclude-regex", "put kernel_exclude_regex in a job of a YAML file, and give that to `-i`"),
    (
        "--kernel-iteration-range --kernel-id",
        "choose kernels with `--kernel NAME`, and launches of each with `--launches 2,5-7`",
    ),
    (
        "--kernel-name-base --kernel-regex-base --mangled-kernels --truncate-kernels -T --basenames",
        "leave it out: `--kernel` takes a kernel's function name, its whole C++ name or its mangled name, \
         with * as a wildcard",
    ),
    (
        "--launch-skip-before-match --filter-mode --dispatch",
        "`--launch-skip N` and `--launch-count N` count the matching launches of a process, and `--launches \
         2,5-7` those of each kernel",
    ),
    (
        "--replay-mode",
        "`--repeat-launches` runs each launch once for each pass, and `--replay` the whole program",
    ),
    (
        "--profile-from-start -D --delay --collection-period -P --selected-regions --control",
        "`--paused` counts nothing until the program calls clpmu_resume, and `--launch-skip N` leaves out \
         the first launches",
    ),
    (
        "--target-processes --inherit -f --force-overwrite",
        "leave it out: child processes are always counted, and `-o` always replaces its file",
    ),
    ("--clock-control --cache-control", "leave it out: clpmu never locks clocks or flushes caches"),
    (
        "--devices --device",
        "every device is counted; show the program fewer with CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES",
    ),
    (
        "--export --log-file --output-file --output-directory",
        "`-o FILE` names the report, and `clpmu record -o DIR` keeps a run in a folder",
    ),
    (
        "--output-format -x --field-separator -j --json --json-output -O",
        "choose with `--format csv` or `--format json`; `--format trace` is for Perfetto",
    ),
    ("--page --print-*", "`--detail` gives every counter a line, and `--per-launch` every launch"),
    (
        "--stats --summary --kernel-trace --timestamp",
        "leave it out: every kernel is timed. `-e time` counts nothing else",
    ),
    (
        "--*-trace",
        "API calls are not traced; `--by activity` gives the transfers, builds and waits, and `--format \
         trace` a timeline",
    ),
    ("-I --interval-print -t", "`--interval MS` also samples the process's CPU counters by the clock"),
    (
        "-r --repeat",
        "run `clpmu record -o DIR` several times; `clpmu report` adds the runs up, and `clpmu diff` uses \
         their spread",
    ),
    (
        "-a --all-cpus -C --cpu -p --pid --tid --attach --per-core --per-thread --per-socket",
        "clpmu counts the kernels of a program that it starts; pin that with `clpmu stat -- taskset -c 0-3 \
         ./app`",
    ),
    ("--import", "`clpmu report DIR` reads what `clpmu record -o DIR` wrote, and no other tool's files"),
];

/// `error`, with our way in place of its guesses if it is about another tool's option.
pub fn advised(mut error: clap::Error, first_word: &str) -> clap::Error {
    let advice = match (error.kind(), error.get(ContextKind::InvalidArg)) {
        (ErrorKind::UnknownArgument, Some(ContextValue::String(option))) => advice_on(option, first_word),
        (ErrorKind::InvalidSubcommand, _) if first_word.contains('/') => Some(VERB_FIRST),
        _ => None,
    };
    if let Some(advice) = advice {
        // The usage line has clap's guess in it too.
        for guess in [ContextKind::SuggestedArg, ContextKind::SuggestedSubcommand, ContextKind::Usage] {
            error.remove(guess);
        }
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![advice.into()]));
    }
    error
}

fn advice_on(option: &str, first_word: &str) -> Option<&'static str> {
    let option = match option {
        // That is how perf and Nsight Compute name a result to read.
        "-i" | "--input" if ["report", "diff", "source"].contains(&first_word) => "--import",
        _ => option.split('=').next().unwrap_or(option),
    };
    let has_option = |options: &str| options.split(' ').any(|known| names::glob(known, option));
    let advice = ADVICE.iter().find(|(options, _)| has_option(options)).map(|&(_, advice)| advice);
    advice.or(first_word.starts_with('-').then_some(VERB_FIRST))
}
