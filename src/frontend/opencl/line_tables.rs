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
    let flags = program.devices().ok()?.into_iter().map(|device| Quirks::of(device).ok()?.line_table_options);
    let flags = flags.collect::<Option<Vec<_>>>()?.pop()?;
    let mut files = vec![(String::new(), program.source().ok().filter(|source| !source.is_empty())?.into())];
    files.extend(headers.map(|(name, header)| (String::from_utf8_lossy(name).into(), header.source().unwrap_or_default().into())));
    includes::add(&mut files, &own);
    let texts = hash(&Vec::from_iter(files.iter().map(|(_, text): &File| text.as_bytes())));
    FILES.lock().insert(program.key(), files);
    CString::new([format!("{flags}{MARK}{texts:0HASH_DIGITS$x} ").as_bytes(), options].concat()).ok()
}

/// Notes that `program` is being linked from `inputs`.
pub fn note_linked(program: Program, inputs: &[Program]) {
    if are_wanted() {
        let mut files = FILES.lock();
        let all = inputs.iter().filter_map(|input| files.get(&input.key())).flatten().cloned().collect();
        files.insert(program.key(), all);
    }
}

/// Records what `program` was made from, as one of its kernels is first launched. `build` is its hash.
pub fn record_source(program: Program, build: u64) {
    if let Some(session) = Session::running().filter(|_| are_wanted()) {
        let files = FILES.lock().get(&program.key()).cloned().unwrap_or_default();
        files.into_iter().for_each(|(name, text)| session.record_source(SourceFile { build, name, text }));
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
