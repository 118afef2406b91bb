//! Judging each kernel of a recording by the rules, and adding the findings to that recording.

pub mod cpu;
mod judge;
mod subject;
#[cfg(test)]
mod tests;

use clpmu::device::metric_files;
use clpmu::model::error::Result;
use clpmu::model::event::{Event, Process};
use clpmu::record::{Reader, Writer};
use std::path::{Path, PathBuf};
use subject::Subjects;

/// Writes the findings for `files` to a new file in `folder`. With no kernel in them, it writes nothing.
pub fn conclude(files: &[PathBuf], folder: &Path) -> Result<()> {
    let mut subjects = Subjects::default();
    for file in files {
        Reader::open(file)?.for_each(|event| subjects.add(&event));
    }
    let (subjects, definitions) = (subjects.finish(), metric_files::definitions()?);
    if subjects.is_empty() {
        return Ok(());
    }
    let (mut writer, _) = Writer::create(folder, &Process::current())?;
    for subject in &subjects {
        let (facts, findings) = judge::judge(subject, definitions);
        writer.write(&Event::Facts(facts))?;
        findings.into_iter().try_for_each(|finding| writer.write(&Event::Finding(finding)))?;
    }
    for rule in &definitions.rules[..definitions.own_rules] {
        if let Some(name) = judge::never_known(rule, &subjects, definitions) {
            let advice = "check its spelling, and with `clpmu list` that the device can count it";
            writer.write(&Event::Warning(format!(
                "the rule {} was not applied, as {name} has no value; {advice}",
                rule.name
            )))?;
        }
    }
    writer.finish()
}
