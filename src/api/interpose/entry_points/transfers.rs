//! Transfers, and the other commands that do work and are no kernel launch.

use crate::api::info::write_optional;
use crate::api::interpose::hook::{Call, Outcome, entry_points};
use crate::backend::perf::waiters;
use crate::frontend::opencl::request::{Kind, Request};
use crate::frontend::opencl::submit::submit_other;
use crate::frontend::opencl::waits;
use crate::model::event::Direction;
use crate::session::{Session, Work};
use crate::sys::c_list;
use crate::sys::opencl::{Buffer, Code, Runtime, WaitList};
use opencl_sys::*;
use std::ffi::c_void;

type Sizes = *const usize;
type In = *const c_void;
type Out = *mut c_void;
type NativeFunction = Option<unsafe extern "C" fn(Out)>;
type FreeFunction = Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut Out, Out)>;

/// Each signature leaves out the queue at its start, and the wait list and event that follow it. What comes
/// after a `;` follows those. `[NAME]` names the argument that says whether the call blocks. A transfer has its
/// direction and its bytes after `=>`, where `$runtime` is the runtime.
macro_rules! commands {
    (
        on $runtime:ident {$(
            $kind:ident $([$block:ident])? $name:ident($($argument:ident: $type:ty),* $(; $code:ident)?) -> $outcome:ty
                $(=> $direction:ident, $bytes:expr)?;
        )*}
    ) => {
        entry_points! { call if !Session::is_ruled_out() || waiters::are_counted() =>
            $($name(
                queue: cl_command_queue, $($argument: $type,)*
                waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event $(, $code: *mut cl_int)?
            ) -> $outcome {
                let ($runtime, next) = (call.runtime, call.runtime.table().$name);
                let with = &|waits, wait_list, event, is_blocking: bool| next.map_or(Outcome::NO_RUNTIME, |next| {
                    $(let $block = cl_bool::from(is_blocking);)?
                    next(queue, $($argument,)* waits, wait_list, event $(, $code)?)
                });
                let work = Work::Other;
                $(
                    let direction = &|| (Direction::$direction, $bytes);
                    let work = Work::Transfer { call: stringify!($name), direction };
                )?
                let how = (stringify!($name), work, Kind::$kind, false $(|| $block != 0)?);
                if let Err(code) = submit(call, (queue, waits, wait_list, event), how, with) {
                    call.answer(Outcome::failure(code));
                    $(write_optional($code, code);)?
                }
            })*
        }
    };
}

commands! {
    on runtime {
        Device [block] clEnqueueReadBuffer(from: cl_mem, block: cl_bool, offset: usize, size: usize, to: Out) -> Code
            => ToHost, Some(size as u64);
        Device [block] clEnqueueWriteBuffer(to: cl_mem, block: cl_bool, offset: usize, size: usize, from: In) -> Code
            => ToDevice, Some(size as u64);
        Device clEnqueueCopyBuffer(from: cl_mem, to: cl_mem, from_offset: usize, to_offset: usize, size: usize) -> Code
            => OnDevice, Some(size as u64);
        Device clEnqueueFillBuffer(to: cl_mem, pattern: In, pattern_size: usize, offset: usize, size: usize) -> Code
            => Fill, Some(size as u64);
        Device [block] clEnqueueReadBufferRect(
            from: cl_mem, block: cl_bool, from_origin: Sizes, to_origin: Sizes, region: Sizes,
            from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, to: Out
        ) -> Code
            => ToHost, volume(region);
        Device [block] clEnqueueWriteBufferRect(
            to: cl_mem, block: cl_bool, to_origin: Sizes, from_origin: Sizes, region: Sizes,
            to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, from: In
        ) -> Code
            => ToDevice, volume(region);
        Device clEnqueueCopyBufferRect(
            from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, region: Sizes,
            from_row: usize, from_slice: usize, to_row: usize, to_slice: usize
        ) -> Code
            => OnDevice, volume(region);
        Device [block] clEnqueueReadImage(from: cl_mem, block: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, to: Out) -> Code
            => ToHost, image_bytes(runtime, from, region);
        Device [block] clEnqueueWriteImage(to: cl_mem, block: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, from: In) -> Code
            => ToDevice, image_bytes(runtime, to, region);
        Device clEnqueueCopyImage(from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, region: Sizes) -> Code
            => OnDevice, image_bytes(runtime, from, region);
        Device clEnqueueFillImage(to: cl_mem, colour: In, origin: Sizes, region: Sizes) -> Code
            => Fill, image_bytes(runtime, to, region);
        Device clEnqueueCopyImageToBuffer(from: cl_mem, to: cl_mem, origin: Sizes, region: Sizes, offset: usize) -> Code
            => OnDevice, image_bytes(runtime, from, region);
        Device clEnqueueCopyBufferToImage(from: cl_mem, to: cl_mem, offset: usize, origin: Sizes, region: Sizes) -> Code
            => OnDevice, image_bytes(runtime, to, region);
        Device [block] clEnqueueMapBuffer(
            buffer: cl_mem, block: cl_bool, flags: cl_map_flags, offset: usize, size: usize; code
        ) -> Out
            => Map, Some(size as u64);
        Device [block] clEnqueueMapImage(
            image: cl_mem, block: cl_bool, flags: cl_map_flags, origin: Sizes, region: Sizes,
            row: *mut usize, slice: *mut usize; code
        ) -> Out
            => Map, image_bytes(runtime, image, region);
        Device clEnqueueUnmapMemObject(object: cl_mem, mapped: Out) -> Code
            => Map, None;
        Device clEnqueueMigrateMemObjects(count: cl_uint, objects: *const cl_mem, flags: cl_mem_migration_flags) -> Code
            => Map, object_bytes(runtime, objects, count);
        Open clEnqueueNativeKernel(
            function: NativeFunction, arguments: Out, size: usize, count: cl_uint, objects: *const cl_mem, places: *mut In
        ) -> Code;
        Open clEnqueueSVMFree(count: cl_uint, pointers: *mut Out, free: FreeFunction, user_data: Out) -> Code;
        Device [block] clEnqueueSVMMemcpy(block: cl_bool, to: Out, from: In, size: usize) -> Code
            => Unknown, Some(size as u64);
        Device clEnqueueSVMMemFill(to: Out, pattern: In, pattern_size: usize, size: usize) -> Code
            => Fill, Some(size as u64);
        Device [block] clEnqueueSVMMap(block: cl_bool, flags: cl_map_flags, pointer: Out, size: usize) -> Code
            => Map, Some(size as u64);
        Device clEnqueueSVMUnmap(pointer: Out) -> Code
            => Map, None;
        Device clEnqueueSVMMigrateMem(count: cl_uint, pointers: *mut In, sizes: Sizes, flags: cl_mem_migration_flags) -> Code
            => Map, listed_bytes(sizes, count);
        Device clEnqueueAcquireGLObjects(count: cl_uint, objects: *const cl_mem) -> Code
            => Map, None;
        Device clEnqueueReleaseGLObjects(count: cl_uint, objects: *const cl_mem) -> Code
            => Map, None;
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
    (name, work, kind, is_blocking): (&'static str, Work<'_>, Kind, bool),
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
    unsafe { submit_other(session, &mut request, name, work) }
}

/// # Safety
/// `region` must be null or hold three sizes.
unsafe fn volume(region: Sizes) -> Option<u64> {
    // SAFETY: the caller vouches for the region.
    let &[width, height, depth] = (unsafe { c_list(region, 3) }) else { return None };
    Some(width.checked_mul(height)?.checked_mul(depth)? as u64)
}

/// # Safety
/// `image` must be an image of `runtime`, and `region` as for [`volume`].
unsafe fn image_bytes(runtime: Runtime, image: cl_mem, region: Sizes) -> Option<u64> {
    // SAFETY: the caller vouches for both.
    unsafe { volume(region)?.checked_mul(Buffer::retain(runtime, image).ok()?.pixel_size().ok()? as u64) }
}

/// # Safety
/// `objects` must hold `count` memory objects of `runtime`.
unsafe fn object_bytes(runtime: Runtime, objects: *const cl_mem, count: cl_uint) -> Option<u64> {
    // SAFETY: the caller vouches for the list and its objects.
    unsafe {
        let bytes = |&object| Some(Buffer::retain(runtime, object).ok()?.size().ok()? as u64);
        c_list(objects, count as usize).iter().map(bytes).sum()
    }
}

/// A size of 0, or no list, stands for a whole allocation, whose size we do not know.
///
/// # Safety
/// `sizes` must be null or hold `count` sizes.
unsafe fn listed_bytes(sizes: Sizes, count: cl_uint) -> Option<u64> {
    // SAFETY: the caller vouches for the list.
    let sizes = unsafe { c_list(sizes, count as usize) };
    (!sizes.is_empty() && !sizes.contains(&0)).then(|| sizes.iter().map(|&size| size as u64).sum())
}
