//! Having a runtime put line tables in its kernels without the program seeing it, and recording their source.

mod includes;

use super::quirks::Quirks;
use crate::model::code_hash::hash;
use crate::model::event::SourceFile;
use crate::session::Session;
use crate::sys::fork_safe::ForkSafe;
use crate::sys::opencl::{Code, Device, Program};
use includes::File;
use std::collections::BTreeMap;
use std::ffi::CString;

/// The last of our options, which go ahead of the program's. A hash of the text follows it: PoCL's cache ignores
/// comments and blank lines, and would otherwise give the line numbers of an earlier edit.
const MARK: &str = "-DCLPMU_SOURCE_";
const HASH_DIGITS: usize = 16;

/// What each program was made from, by its address. An entry is replaced when its address is reused.
static FILES: ForkSafe<BTreeMap<usize, Vec<File>>> = ForkSafe::new(BTreeMap::new());

/// Whether programs are built with line tables.
pub fn are_wanted() -> bool {
    Session::running().is_some_and(|session| session.settings.samples_lines)
}

/// The options with which to build or compile `program` in place of `options`, if they differ. `headers` are those
/// of `clCompileProgram`, each with its name.
pub fn options_for<'a>(
    program: Program,
    options: &[u8],
    headers: impl Iterator<Item = (&'a [u8], Program)>,
) -> Option<CString> {
    let own = String::from_utf8_lossy(options);
    // They are ours if the call has come back through our layer.
    if !are_wanted() || without_ours(&own).is_some() {
        return None;
    }
    FILES.lock().remove(&program.key());
    let flags = flags_for(program)?;
    let mut files = vec![(String::new(), program.source().ok().filter(|source| !source.is_empty())?.into())];
    files.extend(headers.map(|(name, header)| {
        (String::from_utf8_lossy(name).into(), header.source().unwrap_or_default().into())
    }));
    includes::add(&mut files, &own);
    let options = joined(flags, &files, options);
    FILES.lock().insert(program.key(), files);
    options
}

/// The same for a link of `inputs`, from which PoCL 7 would otherwise strip the tables.
pub fn link_options(inputs: &[Program], options: &[u8]) -> Option<CString> {
    if !are_wanted() || without_ours(&String::from_utf8_lossy(options)).is_some() {
        return None;
    }
    let files = Some(files_of(inputs)).filter(|files| !files.is_empty())?;
    joined(flags_for(*inputs.first()?)?, &files, options)
}

/// Notes that `program` has been linked from `inputs`.
pub fn note_linked(program: Program, inputs: &[Program]) {
    if are_wanted() {
        let files = files_of(inputs);
        FILES.lock().insert(program.key(), files);
    }
}

/// Records what `program` was made from, as one of its kernels is first launched. `build` is its hash.
pub fn record_source(program: Program, build: u64) {
    if let Some(session) = Session::running().filter(|_| are_wanted()) {
        files_of(&[program])
            .into_iter()
            .for_each(|(name, text)| session.record_source(SourceFile { build, name, text }));
    }
}

/// The options that the runtime would report for `program` if we had added none.
pub fn own_options(program: Program, device: Device) -> Result<String, Code> {
    let reported = program.options(device)?;
    Ok(without_ours(&reported).unwrap_or(&reported).to_owned())
}

/// What follows our options, if they are there. A runtime may have rewritten those ahead of the mark.
pub fn without_ours(options: &str) -> Option<&str> {
    options.split_once(MARK)?.1.get(HASH_DIGITS..).map(str::trim_start)
}

/// The options that ask for line tables, if every device of `program` takes them.
fn flags_for(program: Program) -> Option<&'static str> {
    let flags = program.devices().ok()?.into_iter().map(|device| Quirks::of(device).ok()?.line_table_options);
    flags.collect::<Option<Vec<_>>>()?.pop()
}

fn joined(flags: &str, files: &[File], options: &[u8]) -> Option<CString> {
    let texts = hash(&Vec::from_iter(files.iter().map(|(_, text)| text.as_bytes())));
    CString::new([format!("{flags}{MARK}{texts:0HASH_DIGITS$x} ").as_bytes(), options].concat()).ok()
}

fn files_of(programs: &[Program]) -> Vec<File> {
    let files = FILES.lock();
    programs.iter().filter_map(|program| files.get(&program.key())).flatten().cloned().collect()
}
