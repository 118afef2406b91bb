//! rocprof's text files: `pmc:`, `range:`, `gpu:` and `kernel:` lines.

use super::{Job, unknown_key};
use crate::model::error::{Error, Result};
use crate::model::filter::{Expression, LaunchRanges};
use crate::model::metric::likwid;
use crate::model::names;

const FILTERS: [&str; 3] = ["range", "gpu", "kernel"];

pub fn read(text: &str) -> Result<Job> {
    if likwid::is_group(text) {
        return Err(Error::invalid("it is a LIKWID group; give it to --metrics, not to -i"));
    }
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let lines = lines.map(|line| names::trim(line.split('#').next().unwrap_or_default()));
    if let Some(refusal) = lines.clone().find_map(other_kind_of_file) {
        return Err(Error::invalid(refusal));
    }
    let (mut job, mut filter_lines) = (Job::default(), [None; FILTERS.len()]);
    for (number, line) in (1..).zip(lines).filter(|(_, line)| !line.is_empty()) {
        let key = add_line(&mut job, line).map_err(|error| error.about(format_args!("line {number}")))?;
        if let Some(index) = FILTERS.iter().position(|filter| *filter == key)
            && let Some(earlier) = filter_lines[index].replace(number)
        {
            job.unused.insert(format!("line {earlier} (as in rocprof, only the last {key}: line holds)"));
        }
    }
    Ok(job)
}

/// What to do with a file that has `line`, if that shows it to be of another kind.
fn other_kind_of_file(line: &str) -> Option<&'static str> {
    if line.starts_with('[') && line.ends_with(']') && !line.contains(['"', '{']) {
        Some("it is a metric file; give it to --metrics, not to -i")
    } else if line.starts_with("<metric") {
        Some("rocprof's XML is not supported; write its counters as a line `pmc: NAME NAME`")
    } else if line.starts_with("jobs:") || line.contains("\"jobs\"") {
        Some("it has rocprofv3's jobs; end its name in .yaml or .json, which says how it is written")
    } else {
        None
    }
}

/// Gives the line's key.
fn add_line(job: &mut Job, line: &str) -> Result<String> {
    let (key, value) = line.split_once(':').ok_or_else(|| {
        Error::invalid("it has no key; start it with pmc:, range:, gpu: or kernel:, or with # for a comment")
    })?;
    let (key, value) = (key.trim().to_ascii_lowercase(), value.trim());
    let words = value.split(|sign: char| sign == ',' || sign.is_whitespace()).filter(|word| !word.is_empty());
    match key.as_str() {
        "pmc" => job.add_pass(value)?,
        "range" => job.filter.dispatches = dispatches(value)?,
        "gpu" => job.filter.gpus = words.map(gpu).collect::<Result<_>>()?,
        "kernel" => {
            let any_word = Vec::from_iter(words.map(part_of_name)).join("|");
            job.filter.include = (!any_word.is_empty()).then(|| Expression::new(&any_word)).transpose()?;
        }
        "hip" | "hsa" => _ = job.unused.insert(format!("{key}: (API calls are not traced)")),
        _ => return Err(unknown_key(&key, FILTERS.into_iter().chain(["pmc"]))),
    }
    Ok(key)
}

/// rocprof counts from 0, and leaves out the end of a range. The result counts from 1, and includes it.
fn dispatches(range: &str) -> Result<LaunchRanges> {
    if range.is_empty() {
        return Ok(LaunchRanges::default());
    }
    let number = |text: &str| text.trim().parse::<u32>().ok().map(u64::from);
    let bounds = match range.split_once(':') {
        None => number(range).map(|only| (only, only + 1)),
        Some((first, "")) => number(first).zip(Some(u64::MAX)),
        Some((first, end)) => number(first).zip(number(end)),
    };
    match bounds {
        Some((first, end)) if first < end => Ok([first + 1..=end].into_iter().collect()),
        _ => Err(Error::invalid(format!(
            "'range: {range}' chooses no dispatch; write 3 for one, 3:9 for 3 to 8, or 3: for all from 3 on"
        ))),
    }
}

fn gpu(word: &str) -> Result<usize> {
    word.parse()
        .map_err(|_| Error::invalid(format!("'{word}' is no GPU's number; count from 0, as in gpu: 0 1")))
}

/// An expression that finds `word`. rocprof shows a C kernel with `.kd` at its end, so people write that too.
fn part_of_name(word: &str) -> String {
    word.strip_suffix(".kd").map_or_else(|| regex_lite::escape(word), |end| regex_lite::escape(end) + "$")
}
