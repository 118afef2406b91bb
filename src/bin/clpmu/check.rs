//! `clpmu check`: what works on this machine, what does not, and the fix.

use crate::arguments::OutputOptions;
use crate::output::{Output, Stream};
use crate::{library_path, list, request};
use clpmu::backend::aqlprofile::trace_settings::TraceSettings;
use clpmu::backend::cupti;
use clpmu::device::{Column, Profiler, Resolution};
use clpmu::model::error::{Error, ErrorKind, Result};
use clpmu::report::{self, Format, text};
use clpmu::session::settings::{self, Settings};
use clpmu::sys::logging;
use clpmu::sys::opencl::{Device, Runtime};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

/// One thing that was checked: what was found, or what is wrong.
struct Finding {
    subject: String,
    outcome: Result<String>,
}

impl Finding {
    fn new(subject: &str, outcome: Result<String>) -> Self {
        Self { subject: subject.to_owned(), outcome }
    }

    fn verdict(&self) -> (&'static str, &str) {
        match &self.outcome {
            Ok(detail) => ("ok", detail),
            Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Unknown) => {
                ("invalid", error.message())
            }
            Err(error) => ("unavailable", error.message()),
        }
    }
}

pub fn run(options: &OutputOptions) -> Result<ExitCode> {
    let output = Output::open(options, Stream::Stdout)?;
    let mut findings = vec![
        Finding::new("library", library_path::find().map(|path| path.display().to_string())),
        Finding::new("OpenCL", opencl()),
        Finding::new("HSA", hsa()),
    ];
    findings.extend(list::devices().iter().flat_map(|device| device_findings(device)));
    findings.push(Finding::new("settings", describe_settings()));
    findings.push(Finding::new(
        "settings",
        logging::requested_level().map(|level| format!("log: {level}").to_lowercase()),
    ));

    if let Some(interval) = cupti::requested_interval_ns().transpose() {
        findings
            .push(Finding::new("settings", interval.map(|ns| format!("sample interval: {} µs", ns / 1000))));
    }

    findings.extend(thread_trace().into_iter().map(|outcome| Finding::new("thread trace", outcome)));

    let format = output.format;
    output.write(|out| {
        if format == Format::Table { write_text(&findings, out) } else { write_rows(&findings, format, out) }
    })?;
    let any_invalid = findings.iter().any(|finding| finding.verdict().0 == "invalid");
    Ok(if any_invalid { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn opencl() -> Result<String> {
    match Device::all(Runtime::loader()?).len() {
        0 => Err(Error::unavailable("the loader finds no device; install a driver, such as pocl-opencl-icd")),
        1 => Ok("1 device".to_owned()),
        count => Ok(format!("{count} devices")),
    }
}

fn hsa() -> Result<String> {
    match clpmu::device::hsa_devices()?.len() {
        0 => Err(Error::unavailable("the runtime finds no GPU; check ROCR_VISIBLE_DEVICES and `rocminfo`")),
        1 => Ok("1 GPU".to_owned()),
        count => Ok(format!("{count} GPUs")),
    }
}

/// The resolved settings, and then why no trace would start with them, if none would.
fn thread_trace() -> Vec<Result<String>> {
    let settings = TraceSettings::default().with_environment();
    let dropped = settings.as_ref().ok().and_then(|settings| settings.check_honoured(None).err());
    [settings.map(|settings| settings.to_string())].into_iter().chain(dropped.map(Err)).collect()
}

fn device_findings(device: &Profiler) -> Vec<Finding> {
    let columns = list::matching(device, &list::Pattern::default());
    let mut outcomes = Vec::new();
    let working: Vec<&Column> = columns.iter().filter(|column| column.refusal.is_none()).collect();
    if let Some(first) = working.first() {
        let defaults: Vec<String> =
            Resolution::of(device, &[]).columns.into_iter().map(|column| column.counter.name).collect();
        let (count, scope) = (working.len(), first.counter.scope.name());
        outcomes
            .push(Ok(format!("{count} counters, with scope '{scope}'; by default {}", defaults.join(", "))));
    }
    let conditions = device.backend().conditions();
    let mut refusals: Vec<(&Error, &str, usize)> = Vec::new();
    for column in &columns {
        let Some(refusal) = &column.refusal else { continue };
        if conditions.iter().any(|condition| condition.as_ref().err() == Some(refusal)) {
            continue;
        }
        match refusals.iter_mut().find(|(known, ..)| *known == refusal) {
            Some((.., more)) => *more += 1,
            None => refusals.push((refusal, &column.counter.name, 0)),
        }
    }
    outcomes.extend(refusals.into_iter().map(|(refusal, name, more)| {
        Err(match more {
            _ if name == Column::EVERY_COUNTER => refusal.clone(),
            0 => refusal.about(name),
            _ => refusal.about(format_args!("{name} and {more} more")),
        })
    }));
    outcomes.into_iter().chain(conditions).map(|outcome| Finding::new(device.name(), outcome)).collect()
}

fn describe_settings() -> Result<String> {
    let settings = Settings::from_environment(Path::new(""))?;
    request::check(&settings.counters).map_err(|error| error.about(settings::EVENTS))?;
    let output = match &settings.output {
        settings::Output::Recording(folder) => format!("a recording in {}", folder.display()),
        settings::Output::Report(None, _) => "stderr".to_owned(),
        settings::Output::Report(Some(file), _) => {
            report::Destination::open(file)
                .map_err(|error| Error::invalid(error.message()).about(settings::OUTPUT))?;
            file.display().to_string()
        }
    };
    let counters = if settings.counters.is_empty() {
        "the default set".to_owned()
    } else {
        settings.counters.join(", ")
    };
    Ok(format!("counters: {counters}; output: {output}; serialize: {}", settings.serialize))
}

fn write_text(findings: &[Finding], out: &mut dyn Write) -> io::Result<()> {
    for group in findings.chunk_by(|left, right| left.subject == right.subject) {
        writeln!(out, "{}", text::printable(&group[0].subject))?;
        for (verdict, detail) in group.iter().map(Finding::verdict) {
            writeln!(out, "{}", text::wrapped(&format!("  {verdict:<13}"), detail))?;
        }
    }
    Ok(())
}

fn write_rows(findings: &[Finding], format: Format, out: &mut dyn Write) -> io::Result<()> {
    report::write_rows(format, &["subject", "status", "detail"], out, |row| {
        for finding in findings {
            let (verdict, detail) = finding.verdict();
            row(&[finding.subject.as_str().into(), verdict.into(), detail.into()])?;
        }
        Ok(())
    })
}
