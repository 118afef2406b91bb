//! Recording the calls that build, compile and link programs.
//!
//! A call with a callback may return before the build is done. Its build then ends at the callback, which is
//! replaced by ours.

use super::{builds, line_tables, reentry};
use crate::device;
use crate::model::event::{Build, BuildTarget};
use crate::session::{Begun, Session};
use crate::sys::fork_safe::ForkSafe;
use crate::sys::guard;
use crate::sys::opencl::{Device, Program, Runtime};
use opencl_sys::cl_program;
use std::cell::Cell;
use std::ffi::c_void;

/// What a runtime calls when a build is done.
pub type Callback = unsafe extern "C" fn(cl_program, *mut c_void);

/// What one of the calls was given.
pub struct BuildCall {
    runtime: Runtime,
    /// The address of each device that it names, if it names any.
    devices: Vec<usize>,
    options: String,
    /// For a link: its inputs' source, and the hash of the result.
    linked: Option<(String, u64)>,
}

/// A call that has one of the program's callbacks. Ours gets its index for data.
struct Notified {
    callback: Callback,
    data: usize,
    runtime: Runtime,
    /// Taken by whichever ends the build: the callback, or a call that fails.
    running: Option<Box<(Begun, BuildCall)>>,
}

/// Entries stay, since a runtime may call back after a call that failed, or once for each device.
static NOTIFIED: ForkSafe<Vec<Notified>> = ForkSafe::new(Vec::new());

impl BuildCall {
    /// A build or a compilation.
    pub fn new(runtime: Runtime, devices: Vec<usize>, options: &[u8]) -> Self {
        Self { runtime, devices, options: String::from_utf8_lossy(options).into_owned(), linked: None }
    }

    /// A link of `inputs`, and the hash of its result. They are asked now, as they may be gone by the callback.
    pub fn link(runtime: Runtime, devices: Vec<usize>, options: &[u8], inputs: &[Program]) -> (Self, u64) {
        let (own, hash) = (Self::new(runtime, devices, options), builds::link_hash(inputs, options));
        let of_input =
            |input: &Program| line_tables::own_options(*input, *input.devices().ok()?.first()?).ok();
        let options = inputs.iter().filter_map(of_input).chain([own.options]);
        let options = Vec::from_iter(options.filter(|options| !options.trim().is_empty())).join(" ");
        let source = Vec::from_iter(inputs.iter().map(|&input| builds::source(input))).join("\n");
        (Self { options, linked: Some((source, hash)), ..own }, hash)
    }

    /// Has `make` make the call called `name` with a callback and its data, and records the build. `make` gives the
    /// program, if there is one, and whether the call succeeded. `identity` is the call's first pointer that
    /// another call could not share.
    pub fn run(
        self,
        session: &Session,
        (name, identity): (&'static str, usize),
        (callback, data): (Option<Callback>, *mut c_void),
        make: impl FnOnce(Option<Callback>, *mut c_void) -> (Option<Program>, bool),
    ) {
        thread_local!(static RUNNING: Cell<usize> = const { Cell::new(0) });
        // The same call has come back through our layer.
        let outer = RUNNING.replace(identity);
        if outer == identity {
            make(callback, data);
            return;
        }
        let (runtime, running) = (self.runtime, Box::new((Begun::now(name, &session.settings), self)));
        let (running, (program, succeeded)) = match callback {
            None => (Some(running), make(None, data)),
            Some(callback) => {
                let mut notified = NOTIFIED.lock();
                let index = notified.len();
                notified.push(Notified { callback, data: data as usize, runtime, running: Some(running) });
                drop(notified);
                let (program, succeeded) = make(Some(on_built), index as _);
                ((!succeeded).then(|| NOTIFIED.lock()[index].running.take()).flatten(), (program, succeeded))
            }
        };
        RUNNING.set(outer);
        if let Some((begun, call)) = running.map(|running| *running) {
            call.record(session, begun.into_build(), program, succeeded);
        }
    }

    fn record(self, session: &Session, build: Build, program: Option<Program>, was_taken: bool) {
        let all = program.and_then(|program| program.devices().ok());
        // A call on something that is no program has built nothing.
        if all.is_none() && !was_taken && self.linked.is_none() {
            return;
        }
        let mut devices = all.unwrap_or_default();
        // The program may have been made for a sub-device, or for the device that one is part of.
        if devices.iter().any(|device| self.devices.contains(&device.key())) {
            devices.retain(|device| self.devices.contains(&device.key()));
        }
        let built =
            program.filter(|program| was_taken && devices.iter().all(|&device| program.is_built(device)));
        if let (Some(program), Some((_, hash))) = (built, &self.linked) {
            builds::note_linked(program, *hash);
        }
        let target = |&device: &Device| {
            let hash = built.and_then(|program| builds::identify(program, device).ok()).unwrap_or(0);
            Some(BuildTarget {
                device: session.activities.device(&*device::for_opencl_device(device).ok()?),
                hash,
            })
        };
        let source = self.linked.map(|(source, _)| source).or_else(|| program.map(builds::source));
        session.activities.add_build(Build {
            succeeded: built.is_some(),
            options: self.options,
            source: source.unwrap_or_default().into(),
            targets: devices.iter().filter_map(target).collect(),
            ..build
        });
    }
}

unsafe extern "C" fn on_built(program: cl_program, index: *mut c_void) {
    let notified = guard::boundary(|| {
        let notified = &mut NOTIFIED.lock()[index as usize];
        (notified.callback, notified.data, notified.runtime, notified.running.take())
    });
    let Ok((callback, data, runtime, running)) = notified else { return };
    let _ = guard::boundary(|| {
        let (session, (begun, call)) = (Session::running()?, *running?);
        // SAFETY: the runtime keeps the program alive during its callback.
        let program = (!program.is_null()).then(|| unsafe { Program::new(runtime, program) });
        reentry::as_library(|| call.record(session, begun.into_build(), program, true));
        Some(())
    });
    // SAFETY: this is the program's callback, with what the runtime would have given it.
    let _ = guard::boundary(|| unsafe { callback(program, data as _) });
}
