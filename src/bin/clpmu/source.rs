//! `clpmu source`: the source from which a variant was built.

use crate::arguments::{OutputOptions, Source};
use crate::choice::Choice;
use crate::messages::Messages;
use crate::output::{Output, Stream};
use crate::recordings::{self, Launches};
use clpmu::model::error::{Error, Result};
use clpmu::model::event::{Build, Event};
use clpmu::model::filter::KernelPatterns;
use clpmu::record::Reader;
use clpmu::report::{DeviceNames, Format, Grouping, Run, text};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;

/// How many variants an error lists.
const LISTED: usize = 6;

/// A variant that was launched.
struct Candidate {
    build: u64,
    /// Its kernel's name and its label.
    description: String,
    label: String,
    /// Everything by which it can be asked for.
    words: Vec<String>,
}

pub fn run(arguments: &Source) -> Result<ExitCode> {
    let files = recordings::files_of(&arguments.recordings)?;
    let choice = Choice::new(KernelPatterns::parse(&arguments.kernel.join("\n"))?, false);
    let mut launches = Launches::open(files.clone(), choice, &DeviceNames::default())?;
    let mut run = Run::new(Grouping::Variant);
    launches.events().for_each(|(_, event)| run.add(&event));
    launches.finish(Messages::Stderr)?;

    let build = find(&files, choose(candidates(&run), arguments.variant.as_deref().unwrap_or_default())?)?;
    if !build.options.is_empty() {
        Messages::Stderr.tell(&format!("built with {}", build.options));
    }
    let is_to_file =
        arguments.output.as_ref().is_some_and(|path| path.as_os_str() != "-" && !path.starts_with("/dev"));
    let output =
        Output::open(&OutputOptions::new(Some(Format::Table), arguments.output.clone()), Stream::Stdout)?;
    output.write(|out| match is_to_file {
        true => out.write_all(build.source.as_bytes()),
        false => build.source.lines().try_for_each(|line| {
            writeln!(out, "{}", Vec::from_iter(line.split('\t').map(text::printable)).join("\t"))
        }),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn candidates(run: &Run) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for kernel in run.summary.kernels().iter().filter(|kernel| !kernel.is_interval) {
        let labels = run.labels(kernel);
        for variant in kernel.split_variants().into_iter().filter_map(|(variant, _)| variant) {
            let (build, label) = (variant.build, labels.of(Some(variant)));
            let settings = run.builds.settings(build).unwrap_or_default().iter().map(|setting| &**setting);
            let name = run.summary.build_names().name(build);
            let words = settings.chain([label.as_str(), &name]).flat_map(words).map(str::to_owned).collect();
            candidates.push(Candidate {
                build,
                description: format!("{} ({label})", kernel.name),
                label,
                words,
            });
        }
    }
    candidates
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ',']).map(|word| word.strip_prefix("-D").unwrap_or(word)).filter(|word| !word.is_empty())
}

/// The one build whose variants have all the words of `wanted`.
fn choose(all: Vec<Candidate>, wanted: &str) -> Result<u64> {
    let has_words =
        |candidate: &&Candidate| words(wanted).all(|word| candidate.words.iter().any(|own| own == word));
    let mut matches = Vec::from_iter(all.iter().filter(has_words));
    // One variant's label may be a part of another's.
    if matches.iter().any(|candidate| candidate.label == wanted) {
        matches.retain(|candidate| candidate.label == wanted);
    }
    let list = |candidates: &[&Candidate]| {
        let shown =
            Vec::from_iter(candidates.iter().take(LISTED).map(|candidate| candidate.description.as_str()));
        shown.join("; ")
            + if candidates.len() > LISTED {
                "; and more, which `clpmu report --by variant` lists"
            } else {
                ""
            }
    };
    match Vec::from_iter(BTreeSet::from_iter(matches.iter().map(|candidate| candidate.build)))[..] {
        [only] => Ok(only),
        [] if all.is_empty() => Err(Error::invalid("there is no launch whose source could be shown")),
        [] => Err(Error::invalid(format!(
            "no variant has '{wanted}'; there are {}",
            list(&Vec::from_iter(&all))
        ))),
        ref builds => Err(Error::invalid(format!(
            "{} builds match; choose one with --kernel or --variant, among {}",
            builds.len(),
            list(&matches)
        ))),
    }
}

fn find(files: &[PathBuf], hash: u64) -> Result<Build> {
    for file in files {
        let mut reader = Reader::open(file)?;
        reader.skip_launches();
        let mut builds =
            reader.filter_map(|event| if let Event::Build(build) = event { Some(build) } else { None });
        let is_wanted = |build: &Build| {
            !build.source.is_empty() && build.targets.iter().any(|target| target.hash == hash)
        };
        if let Some(build) = builds.find(is_wanted).filter(|_| hash != 0) {
            return Ok(build);
        }
    }
    Err(Error::invalid(
        "the recording has no source for that build: it came from a binary or from SPIR-V, or an earlier release \
         recorded it. If the program caches its binaries, empty that cache and record again",
    ))
}
