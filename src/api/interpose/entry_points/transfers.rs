//! Every command that is no kernel. Seeing them all is what lets a launch know what came before it.

use crate::api::interpose::enqueue::Enqueue;
use crate::api::interpose::hook::{Outcome, entry_points};
use crate::api::interpose::session::Session;
use crate::api::interpose::unmeasured;
use crate::sys::opencl::Code;
use opencl_sys::*;
use std::ffi::c_void;

type Sizes = *const usize;
type In = *const c_void;
type Out = *mut c_void;
type NativeFunction = Option<unsafe extern "C" fn(Out)>;
type FreeFunction = Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut Out, Out)>;

/// Each signature leaves out the queue at its start, and the wait list and event that follow it.
/// What comes after a `;` follows those.
macro_rules! commands {
    (
        transfers { $($name:ident($($argument:ident: $type:ty),* $(; $last:ident: $last_type:ty)?) -> $outcome:ty;)* }
        interruptions { $($other:ident($($other_argument:ident: $other_type:ty),*);)* }
    ) => {
        entry_points! { call if !Session::is_ruled_out() =>
            $($name(
                queue: cl_command_queue, $($argument: $type,)*
                waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event $(, $last: $last_type)?
            ) -> $outcome {
                let next = call.runtime.table().$name;
                let with = &|waits, wait_list, event| next.map_or(Outcome::NO_RUNTIME, |next| {
                    next(queue, $($argument,)* waits, wait_list, event $(, $last)?)
                });
                unmeasured::command(call, &Enqueue { queue, wait: (waits, wait_list), event, with }, unmeasured::Kind::Transfer);
            })*
            $($other(queue: cl_command_queue, $($other_argument: $other_type),*) -> Code {
                unmeasured::interruption(queue);
            })*
        }
    };
}

commands! {
    transfers {
        clEnqueueReadBuffer(from: cl_mem, block: cl_bool, offset: usize, size: usize, to: Out) -> Code;
        clEnqueueWriteBuffer(to: cl_mem, block: cl_bool, offset: usize, size: usize, from: In) -> Code;
        clEnqueueCopyBuffer(from: cl_mem, to: cl_mem, from_offset: usize, to_offset: usize, size: usize) -> Code;
        clEnqueueFillBuffer(to: cl_mem, pattern: In, pattern_size: usize, offset: usize, size: usize) -> Code;
        clEnqueueReadBufferRect(
            from: cl_mem, block: cl_bool, from_origin: Sizes, to_origin: Sizes, region: Sizes,
            from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, to: Out
        ) -> Code;
        clEnqueueWriteBufferRect(
            to: cl_mem, block: cl_bool, to_origin: Sizes, from_origin: Sizes, region: Sizes,
            to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, from: In
        ) -> Code;
        clEnqueueCopyBufferRect(
            from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, region: Sizes,
            from_row: usize, from_slice: usize, to_row: usize, to_slice: usize
        ) -> Code;
        clEnqueueReadImage(from: cl_mem, block: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, to: Out) -> Code;
        clEnqueueWriteImage(to: cl_mem, block: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, from: In) -> Code;
        clEnqueueCopyImage(from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, region: Sizes) -> Code;
        clEnqueueFillImage(to: cl_mem, colour: In, origin: Sizes, region: Sizes) -> Code;
        clEnqueueCopyImageToBuffer(from: cl_mem, to: cl_mem, origin: Sizes, region: Sizes, offset: usize) -> Code;
        clEnqueueCopyBufferToImage(from: cl_mem, to: cl_mem, offset: usize, origin: Sizes, region: Sizes) -> Code;
        clEnqueueMapBuffer(
            buffer: cl_mem, block: cl_bool, flags: cl_map_flags, offset: usize, size: usize; code: *mut cl_int
        ) -> Out;
        clEnqueueMapImage(
            image: cl_mem, block: cl_bool, flags: cl_map_flags, origin: Sizes, region: Sizes,
            row: *mut usize, slice: *mut usize; code: *mut cl_int
        ) -> Out;
        clEnqueueUnmapMemObject(object: cl_mem, mapped: Out) -> Code;
        clEnqueueMigrateMemObjects(count: cl_uint, objects: *const cl_mem, flags: cl_mem_migration_flags) -> Code;
        clEnqueueNativeKernel(
            function: NativeFunction, arguments: Out, size: usize, count: cl_uint, objects: *const cl_mem, places: *mut In
        ) -> Code;
        clEnqueueSVMFree(count: cl_uint, pointers: *mut Out, free: FreeFunction, user_data: Out) -> Code;
        clEnqueueSVMMemcpy(block: cl_bool, to: Out, from: In, size: usize) -> Code;
        clEnqueueSVMMemFill(to: Out, pattern: In, pattern_size: usize, size: usize) -> Code;
        clEnqueueSVMMap(block: cl_bool, flags: cl_map_flags, pointer: Out, size: usize) -> Code;
        clEnqueueSVMUnmap(pointer: Out) -> Code;
        clEnqueueSVMMigrateMem(count: cl_uint, pointers: *mut In, sizes: Sizes, flags: cl_mem_migration_flags) -> Code;
        clEnqueueAcquireGLObjects(count: cl_uint, objects: *const cl_mem) -> Code;
        clEnqueueReleaseGLObjects(count: cl_uint, objects: *const cl_mem) -> Code;
    }
    interruptions {
        clEnqueueMarkerWithWaitList(waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event);
        clEnqueueBarrierWithWaitList(waits: cl_uint, wait_list: *const cl_event, event: *mut cl_event);
        clEnqueueWaitForEvents(waits: cl_uint, wait_list: *const cl_event);
    }
}
