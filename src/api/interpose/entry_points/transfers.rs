//! Transfers, and the other commands that do work and are no kernel launch.

use crate::api::info::write_optional;
use crate::api::interpose::hook::{Call, Outcome, entry_points};
use crate::backend::perf::waiters;
use crate::frontend::opencl::request::{Kind, Request};
use crate::frontend::opencl::submit::submit_other;
use crate::frontend::opencl::waits;
use crate::session::Session;
use crate::sys::opencl::{Code, WaitList};
use opencl_sys::*;
use std::ffi::c_void;

type Sizes = *const usize;
type In = *const c_void;
type Out = *mut c_void;
type NativeFunction = Option<unsafe extern "C" fn(Out)>;
type FreeFunction = Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut Out, Out)>;

/// Each signature leaves out the queue at its start, and the wait list and event that follow it. What comes
/// after a `;` follows those. `[NAME]` names the argument that says whether the call blocks.
macro_rules! commands {
    (
        work {$(
            $kind:ident $([$block:ident])? $name:ident($($argument:ident: $type:ty),* $(; $code:ident)?) -> $outcome:ty;
        )*}
    ) => {
        entry_points! { call if !Session::is_ruled_out() || waiters::are_counted() =>
            $($name(
                queue: cl_command_queue, $($argument: $type,)*
                waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event $(, $code: *mut cl_int)?
            ) -> $outcome {
                let next = call.runtime.table().$name;
                let with = &|waits, wait_list, event, is_blocking: bool| next.map_or(Outcome::NO_RUNTIME, |next| {
                    $(let $block = cl_bool::from(is_blocking);)?
                    next(queue, $($argument,)* waits, wait_list, event $(, $code)?)
                });
                let how = (Kind::$kind, false $(|| $block != 0)?);
                if let Err(code) = submit(call, (queue, waits, wait_list, event), how, with) {
                    call.answer(Outcome::failure(code));
                    $(write_optional($code, code);)?
                }
            })*
        }
    };
}

commands! {
    work {
        Device [block] clEnqueueReadBuffer(from: cl_mem, block: cl_bool, offset: usize, size: usize, to: Out) -> Code;
        Device [block] clEnqueueWriteBuffer(to: cl_mem, block: cl_bool, offset: usize, size: usize, from: In) -> Code;
        Device clEnqueueCopyBuffer(from: cl_mem, to: cl_mem, from_offset: usize, to_offset: usize, size: usize) -> Code;
        Device clEnqueueFillBuffer(to: cl_mem, pattern: In, pattern_size: usize, offset: usize, size: usize) -> Code;
        Device [block] clEnqueueReadBufferRect(
            from: cl_mem, block: cl_bool, from_origin: Sizes, to_origin: Sizes, region: Sizes,
            from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, to: Out
        ) -> Code;
        Device [block] clEnqueueWriteBufferRect(
            to: cl_mem, block: cl_bool, to_origin: Sizes, from_origin: Sizes, region: Sizes,
            to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, from: In
        ) -> Code;
        Device clEnqueueCopyBufferRect(
            from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, region: Sizes,
            from_row: usize, from_slice: usize, to_row: usize, to_slice: usize
        ) -> Code;
        Device [block] clEnqueueReadImage(from: cl_mem, block: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, to: Out) -> Code;
        Device [block] clEnqueueWriteImage(to: cl_mem, block: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, from: In) -> Code;
        Device clEnqueueCopyImage(from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, region: Sizes) -> Code;
        Device clEnqueueFillImage(to: cl_mem, colour: In, origin: Sizes, region: Sizes) -> Code;
        Device clEnqueueCopyImageToBuffer(from: cl_mem, to: cl_mem, origin: Sizes, region: Sizes, offset: usize) -> Code;
        Device clEnqueueCopyBufferToImage(from: cl_mem, to: cl_mem, offset: usize, origin: Sizes, region: Sizes) -> Code;
        Device [block] clEnqueueMapBuffer(
            buffer: cl_mem, block: cl_bool, flags: cl_map_flags, offset: usize, size: usize; code
        ) -> Out;
        Device [block] clEnqueueMapImage(
            image: cl_mem, block: cl_bool, flags: cl_map_flags, origin: Sizes, region: Sizes,
            row: *mut usize, slice: *mut usize; code
        ) -> Out;
        Device clEnqueueUnmapMemObject(object: cl_mem, mapped: Out) -> Code;
        Device clEnqueueMigrateMemObjects(count: cl_uint, objects: *const cl_mem, flags: cl_mem_migration_flags) -> Code;
        Open clEnqueueNativeKernel(
            function: NativeFunction, arguments: Out, size: usize, count: cl_uint, objects: *const cl_mem, places: *mut In
        ) -> Code;
        Open clEnqueueSVMFree(count: cl_uint, pointers: *mut Out, free: FreeFunction, user_data: Out) -> Code;
        Device [block] clEnqueueSVMMemcpy(block: cl_bool, to: Out, from: In, size: usize) -> Code;
        Device clEnqueueSVMMemFill(to: Out, pattern: In, pattern_size: usize, size: usize) -> Code;
        Device [block] clEnqueueSVMMap(block: cl_bool, flags: cl_map_flags, pointer: Out, size: usize) -> Code;
        Device clEnqueueSVMUnmap(pointer: Out) -> Code;
        Device clEnqueueSVMMigrateMem(count: cl_uint, pointers: *mut In, sizes: Sizes, flags: cl_mem_migration_flags) -> Code;
        Device clEnqueueAcquireGLObjects(count: cl_uint, objects: *const cl_mem) -> Code;
        Device clEnqueueReleaseGLObjects(count: cl_uint, objects: *const cl_mem) -> Code;
    }
}

/// `with` makes the call with a wait list, a place for the event and a blocking flag. It fails if a blocking
/// call turns out to have failed after all.
///
/// # Safety
/// The arguments must be valid for the entry point that they came from.
unsafe fn submit<R: Outcome>(
    call: &mut Call<'_, R>,
    (queue, waits, wait_list, event): (cl_command_queue, cl_uint, *const cl_event, *mut cl_event),
    (kind, is_blocking): (Kind, bool),
    with: &dyn Fn(cl_uint, *const cl_event, *mut cl_event, bool) -> R,
) -> Result<(), Code> {
    // SAFETY: the caller vouches for the wait list.
    let (Some(session), Ok(wait)) = (Session::running(), unsafe { WaitList::from_raw(waits, wait_list) })
    else {
        waits::forward_if_counted(queue, is_blocking, || _ = call.forward_as_program());
        return Ok(());
    };
    let runtime = call.runtime;
    let call = &mut |wait: WaitList<'_>, event, is_blocking| {
        call.answer(with(wait.as_raw().0, wait.as_raw().1, event, is_blocking)).succeeded()
    };
    let mut request = Request { runtime, queue, wait, event, is_blocking, kind, call, blocked_on: None };
    // SAFETY: the caller vouches for the arguments.
    unsafe { submit_other(session, &mut request) }
}
