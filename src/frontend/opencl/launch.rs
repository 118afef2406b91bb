//! Telling the session which kernel a launch runs.

use super::builds;
use super::command::Target;
use super::quirks::nvidia::UncheckedLaunch;
use super::request::Request;
use super::submit::with_target;
use crate::session::{Build, Session, Shape, Work};
use crate::sys::opencl::{Code, Kernel};
use opencl_sys::{cl_kernel, cl_uint};

/// Makes the program's launch, and has it measured. `sizes` gives the global and the local size.
///
/// If it fails, the launch is not counted, and the call may or may not have been made.
///
/// # Safety
/// The arguments must be valid for the entry point that they came from.
pub unsafe fn submit(
    session: &'static Session,
    request: &mut Request<'_>,
    kernel: cl_kernel,
    sizes: &dyn Fn() -> [[u64; 3]; 2],
) -> Result<(), Code> {
    // SAFETY: the caller vouches for the kernel.
    let kernel = unsafe { Kernel::new(request.runtime, kernel) }?;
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
        // SAFETY: as above.
        unsafe { target.submit(request, Work::Launch { name, symbol: name, shape }, unchecked.as_ref()) };
        Ok(())
    };
    // SAFETY: the caller vouches for the queue.
    unsafe { with_target(session, queue, launch) }?
}

/// A global or local size, with 0 for each unused dimension.
///
/// # Safety
/// `sizes` must be null or have `dimensions` entries, unless those are more than any device has.
pub unsafe fn work_size(sizes: *const usize, dimensions: cl_uint) -> [u64; 3] {
    let known = |index| !sizes.is_null() && dimensions <= 3 && index < dimensions as usize;
    // SAFETY: only entries below `dimensions` are read.
    std::array::from_fn(|index| if known(index) { unsafe { *sizes.add(index) as u64 } } else { 0 })
}
