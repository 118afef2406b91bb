//! Which code a program holds, so that different kernels of one name stay apart in reports.
//!
//! A program from source can be asked. One from a binary or from linking cannot, so we note how it was made.

mod saved_binaries;

use super::line_tables;
use super::quirks::nvidia;
use crate::model::code_hash::hash;
use crate::session::Build;
use crate::sys::fork_safe::ForkSafe;
use crate::sys::opencl::{Code, Device, Program};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

/// By address. An entry is replaced when its address is reused, so this grows with the live programs.
static PROGRAMS: ForkSafe<BTreeMap<usize, Known>> = ForkSafe::new(BTreeMap::new());

#[derive(Clone, Default)]
struct Known {
    origin: Origin,
    /// A hash of the headers that `clCompileProgram` was given, or 0.
    headers: u64,
    /// A hash of each specialization constant's value.
    constants: BTreeMap<u32, u64>,
    /// The present build on each device that has run it.
    builds: Vec<(usize, Build)>,
}

#[derive(Clone, Default)]
enum Origin {
    /// Source or intermediate language, which the runtime gives back.
    #[default]
    Text,
    /// A hash of each device's binary.
    Binaries(Vec<(usize, u64)>),
    /// A hash of the inputs and the options.
    Linked(u64),
}

/// The build that `program` holds for `device`.
pub fn current(program: Program, device: Device) -> Build {
    static LAST_SERIAL: AtomicU64 = AtomicU64::new(0);
    let on_device =
        |known: &Known| known.builds.iter().find(|(key, _)| *key == device.key()).map(|found| found.1);
    let known = PROGRAMS.lock().get(&program.key()).and_then(on_device);
    known.unwrap_or_else(|| {
        let hash = identify(program, device);
        let build =
            Build { hash: hash.unwrap_or(0), serial: Some(LAST_SERIAL.fetch_add(1, Ordering::Relaxed)) };
        if hash.is_ok() {
            line_tables::record_source(program, build.hash);
            change(program, |known| known.builds.push((device.key(), build)));
        }
        build
    })
}

/// Notes a new program from source or intermediate language.
pub fn note_made(program: Program) {
    change(program, |known| *known = Known::default());
}

/// Notes a new program from a binary for each of some devices.
pub fn note_loaded<'a>(program: Program, binaries: impl Iterator<Item = (Device, &'a [u8])>) {
    let hashes = binaries.map(|(device, binary)| (device.root().key(), hash(&[binary]))).collect();
    change(program, |known| *known = Known { origin: Origin::Binaries(hashes), ..Known::default() });
}

/// The hash of a program that is linked from `inputs`.
pub fn link_hash(inputs: &[Program], options: &[u8]) -> u64 {
    let of_input = |input: Program| identify(input, *input.devices().ok()?.first()?).ok();
    let inputs: Vec<u8> =
        inputs.iter().flat_map(|&input| of_input(input).unwrap_or(0).to_le_bytes()).collect();
    hash(&[options, &inputs])
}

/// Notes a new program that has this [`link_hash`].
pub fn note_linked(program: Program, hash: u64) {
    change(program, |known| *known = Known { origin: Origin::Linked(hash), ..Known::default() });
    nvidia::forget_program(program.key());
}

/// Notes that `program` is about to be built, or compiled with these headers.
pub fn note_rebuilt(program: Program, headers: impl Iterator<Item = Program>) {
    let sources: Vec<String> = headers.map(|header| header.source().unwrap_or_default()).collect();
    let headers =
        if sources.is_empty() { 0 } else { hash(&Vec::from_iter(sources.iter().map(String::as_bytes))) };
    change(program, |known| (known.headers, known.builds) = (headers, Vec::new()));
    nvidia::forget_program(program.key());
}

/// Notes the value of a specialization constant.
pub fn note_constant(program: Program, id: u32, value: &[u8]) {
    let value = hash(&[&id.to_le_bytes(), value]);
    change(program, |known| _ = known.constants.insert(id, value));
}

/// Notes that the host has been given `binary` of `program`, most likely to load in a later run.
pub fn note_saved(program: Program, device: Device, binary: &[u8]) {
    if let Ok(build @ 1..) = identify(program, device) {
        saved_binaries::remember(hash(&[binary]), build);
    }
}

fn change(program: Program, how: impl FnOnce(&mut Known)) {
    how(PROGRAMS.lock().entry(program.key()).or_default());
}

/// A hash of what `program` was built from, or 0 if that is not known.
pub fn identify(program: Program, device: Device) -> Result<u64, Code> {
    let known = PROGRAMS.lock().get(&program.key()).cloned().unwrap_or_default();
    // Runtimes before OpenCL 2.1 refuse the question, and others refuse it for a program that has none.
    let intermediate = program.intermediate().unwrap_or_default();
    let code = match known.origin {
        _ if intermediate.iter().any(|&byte| byte != 0) => intermediate,
        Origin::Text => without_cache_buster(&program.source()?).into(),
        Origin::Linked(linked) => return Ok(linked),
        Origin::Binaries(binaries) => {
            let own = binaries.iter().find(|(key, _)| *key == device.root().key()).or(binaries.first());
            let binary = own.map_or(0, |&(_, binary)| binary);
            if let Some(build) = saved_binaries::recall(binary) {
                return Ok(build);
            }
            binary.to_le_bytes().into()
        }
    };
    let options = line_tables::own_options(program, device)?;
    let whole = if code.is_empty() && options.is_empty() { 0 } else { hash(&[options.as_bytes(), &code]) };
    let extras = known.constants.into_values().chain(Some(known.headers).filter(|&headers| headers != 0));
    Ok(extras.fold(whole, |whole, extra| hash(&[&whole.to_le_bytes(), &extra.to_le_bytes()])))
}

/// The source of `program` as its author wrote it, which is empty if it has none.
pub fn source(program: Program) -> String {
    without_cache_buster(&program.source().unwrap_or_default()).to_owned()
}

/// PyOpenCL ends the source with a random declaration whenever its own cache has no binary.
fn without_cache_buster(source: &str) -> &str {
    let parts = source.rsplit_once("\n\n__constant int pyopencl_defeat_cache_");
    parts.filter(|(_, rest)| !rest.contains('\n')).map_or(source, |(own, _)| own)
}

#[test]
fn only_pyopencls_last_line_is_ignored() {
    let marked = "kernel void k() {}\n\n__constant int pyopencl_defeat_cache_0af3 = 0;";
    assert_eq!(without_cache_buster(marked), "kernel void k() {}");
    let continued = format!("{marked}\nkernel void other() {{}}");
    assert_eq!(without_cache_buster(&continued), continued);
}
