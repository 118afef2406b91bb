//! rocprofv3's `jobs`, which are the same in YAML and in JSON.

use super::other_keys::{self, Handling};
use super::{Job, unknown_key};
use crate::model::error::{Error, Result};
use crate::model::filter::{Expression, LaunchRanges, Spelling};
use serde_json::Value;

const KEYS: [&str; 7] = [
    "pmc",
    "pmc_groups",
    "kernel_include_regex",
    "kernel_exclude_regex",
    "kernel_iteration_range",
    "truncate_kernels",
    "mangled_kernels",
];

/// How many of the keys outside the jobs a warning names.
const KEYS_NAMED: usize = 8;

pub fn read(document: &Value) -> Result<Vec<Job>> {
    let top = document.as_object().into_iter().flat_map(|top| top.keys().map(String::as_str));
    let beside_jobs = Vec::from_iter(top.filter(|&key| key != "jobs").take(KEYS_NAMED));
    let Some(jobs) = document["jobs"].as_array().filter(|jobs| !jobs.is_empty()) else {
        let found = beside_jobs.first().map_or(String::new(), |key| format!(", but the key '{key}'"));
        return Err(Error::invalid(format!(
            "it has no list of jobs{found}; write {{\"jobs\": [{{\"pmc\": [\"SQ_WAVES\"]}}]}}, or the same in YAML"
        )));
    };
    let job = |(number, settings): (usize, _)| {
        let mut job = read_job(settings).map_err(|error| error.about(format_args!("job {number}")))?;
        job.unused.extend(beside_jobs.iter().map(|key| format!("{key} (it is outside the jobs)")));
        Ok(job)
    };
    (1..).zip(jobs).map(job).collect()
}

fn read_job(settings: &Value) -> Result<Job> {
    let keys =
        settings.as_object().ok_or_else(|| Error::invalid("it has no keys; give it some, such as pmc"))?;
    let mut job = Job::default();
    for (key, value) in keys {
        if KEYS.contains(&key.as_str()) {
            add_setting(&mut job, key, value).map_err(|error| error.about(key))?;
            continue;
        }
        match other_keys::handling(key) {
            None => return Err(unknown_key(key, KEYS.into_iter().chain(other_keys::names()))),
            Some(_) if is_off(value) => {}
            Some(Handling::Always) => {}
            Some(Handling::Unused(advice)) => _ = job.unused.insert(format!("{key} ({advice})")),
            Some(Handling::Refused(advice)) => {
                return Err(Error::invalid(format!("the key '{key}' is not supported; {advice}")));
            }
        }
    }
    // With no expression the spelling makes no difference, and must not keep jobs from being joined.
    if job.filter.include.is_none() && job.filter.exclude.is_none() {
        job.filter.spelling = Spelling::default();
    }
    Ok(job)
}

fn add_setting(job: &mut Job, key: &str, value: &Value) -> Result<()> {
    let filter = &mut job.filter;
    match key {
        "pmc" => job.add_pass(&words(value)?)?,
        "pmc_groups" => {
            let groups = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            groups.iter().try_for_each(|group| job.add_pass(&words(group)?))?;
        }
        "kernel_include_regex" => filter.include = expression(value)?.filter(|all| all.source() != ".*"),
        "kernel_exclude_regex" => filter.exclude = expression(value)?,
        "kernel_iteration_range" => filter.iterations = iterations(&words(value)?)?,
        _ if !matches!(value, Value::Bool(_) | Value::Null) => {
            return Err(Error::invalid(format!("{value} is neither true nor false")));
        }
        "truncate_kernels" if value == true => filter.spelling = Spelling::Truncated,
        // With both, rocprofv3 truncates.
        "mangled_kernels" if value == true && filter.spelling != Spelling::Truncated => {
            filter.spelling = Spelling::Mangled;
        }
        _ => {}
    }
    Ok(())
}

/// Whether a setting asks for nothing.
fn is_off(value: &Value) -> bool {
    value.is_null() || value == false || value == "" || value.as_array().is_some_and(Vec::is_empty)
}

/// The items of a list, however it is nested, with spaces between them.
fn words(value: &Value) -> Result<String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) if !text.contains('\0') => Ok(text.clone()),
        Value::Number(number) => Ok(number.to_string()),
        Value::Array(items) => Ok(items.iter().map(words).collect::<Result<Vec<_>>>()?.join(" ")),
        _ => Err(Error::invalid(format!("{value} is no name or number; give a list of those"))),
    }
}

fn expression(value: &Value) -> Result<Option<Expression>> {
    match value {
        Value::String(source) if !source.is_empty() => Expression::new(source).map(Some),
        Value::String(_) | Value::Null => Ok(None),
        _ => Err(Error::invalid(format!("{value} is not text; give one expression, in quotes"))),
    }
}

/// Numbers and ranges such as `[1, 3, [8-12]]`, in which brackets mean nothing.
fn iterations(text: &str) -> Result<LaunchRanges> {
    let refusal = |item: &str| {
        Error::invalid(format!("'{item}' chooses no launch; count from 1, as in \"[1, 3, [8-12]]\""))
    };
    let mut ranges = Vec::new();
    for item in
        text.split(|sign: char| "[],".contains(sign) || sign.is_whitespace()).filter(|item| !item.is_empty())
    {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        match (first.parse::<u64>(), last.parse()) {
            (Ok(first), Ok(last)) if first <= last => ranges.push(first.max(1)..=last),
            _ => return Err(refusal(item)),
        }
    }
    // rocprofv3 takes a 0, which no launch has.
    if !ranges.is_empty() && ranges.iter().all(|range| range.is_empty()) {
        return Err(refusal(text.trim()));
    }
    Ok(ranges.into_iter().filter(|range| !range.is_empty()).collect())
}
