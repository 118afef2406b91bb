//! Telling the session which kernel a launch runs.

use super::builds;
use super::command::Target;
use super::quirks::nvidia::UncheckedLaunch;
use super::repeat::PendingLaunch;
use super::request::Request;
use super::submit::with_target;
use crate::session::{Build, Session, Shape, Work};
use crate::sys::opencl::{Code, Grid, Kernel};
use opencl_sys::{cl_kernel, cl_uint};

/// Makes the program's launch, and has it measured.
///
/// If it fails, the launch is not counted, and the call may or may not have been made.
///
/// # Safety
/// The arguments must be valid for the entry point that they came from.
pub unsafe fn submit(
    session: &'static Session,
    request: &mut Request<'_>,
    kernel: cl_kernel,
    grid: &dyn Fn() -> Grid,
) -> Result<(), Code> {
    // SAFETY: the caller vouches for the kernel.
    let kernel = unsafe { Kernel::new(request.runtime, kernel) }?;
    let sizes = || {
        let Grid { global, local, .. } = grid();
        [global, local].map(recorded_size)
    };
    let queue = (request.runtime, request.queue);
    let launch = |target: &Target<'_>| {
        let mut buffer = [0; 128];
        let name = match kernel.name(&mut buffer) {
            Ok(name) => name,
            Err(code) => {
                // SAFETY: the caller vouches for the request.
                unsafe { target.submit(request, Work::Other, None) };
                return Err(code);
            }
        };
        let (facts, name) = (target.facts, &*name);
        let begin =
            || UncheckedLaunch::begin((facts.queue, facts.device), request.wait, (kernel, name), sizes()[1]);
        // Only a launch that waits for a gate of ours is checked late.
        let unchecked = (facts.quirks.refuses_late && !session.settings.is_time_only).then(begin).flatten();
        let shape = &|| {
            let [global, local] = sizes();
            let unknown = |_| Build { hash: 0, serial: Some(u64::MAX) };
            let build =
                kernel.program().map_or_else(unknown, |program| builds::current(program, facts.device));
            Shape { build: Some(build), global, local }
        };
        let pending =
            PendingLaunch { runtime: request.runtime, facts, kernel, name, grid, wait: request.wait };
        let work = Work::Launch { name, symbol: name, shape, repeatable: Some(&pending) };
        // SAFETY: as above.
        unsafe { target.submit(request, work, unchecked.as_ref()) };
        Ok(())
    };
    // SAFETY: the caller vouches for the queue.
    unsafe { with_target(session, queue, launch) }?
}

/// A global or local size, with 0 for each unused dimension.
///
/// # Safety
/// `sizes` must be null or have `dimensions` entries, unless those are more than any device has.
pub unsafe fn work_size(sizes: *const usize, dimensions: cl_uint) -> Option<[usize; 3]> {
    // SAFETY: only entries below `dimensions` are read.
    let side = |index| if index < dimensions as usize { unsafe { *sizes.add(index) } } else { 0 };
    (!sizes.is_null() && dimensions <= 3).then(|| std::array::from_fn(side))
}

/// A work size as a [`Shape`] has it.
pub fn recorded_size(size: Option<[usize; 3]>) -> [u64; 3] {
    size.unwrap_or_default().map(|side| side as u64)
}
