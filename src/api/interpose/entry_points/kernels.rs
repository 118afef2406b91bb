//! The calls that change a kernel's arguments in rarer ways. They matter only if launches are repeated.

use crate::api::interpose::hook::{Outcome, entry_points};
use crate::frontend::opencl::repeat::arguments::{self, Argument};
use crate::sys::opencl::{Code, Kernel};
use opencl_sys::*;
use std::ffi::c_void;

entry_points! { call if arguments::are_wanted() =>
    clSetKernelArgSVMPointer(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> Code {
        if call.forward().succeeded() {
            arguments::note(kernel as usize, index, Argument::Shared);
        }
    }

    clSetKernelExecInfo(kernel: cl_kernel, name: cl_kernel_exec_info, size: usize, value: *const c_void) -> Code {
        if call.forward().succeeded() {
            arguments::note_indirect_pointers(kernel as usize);
        }
    }

    clCloneKernel(kernel: cl_kernel, code: *mut cl_int) -> cl_kernel {
        if call.forward().succeeded() {
            arguments::note_clone(kernel as usize, call.forward() as usize);
        }
    }

    clReleaseKernel(kernel: cl_kernel) -> Code {
        // Some runtimes count a queued launch as a reference, so a stale entry is also dropped when its address is reused.
        if Kernel::new(call.runtime, kernel).and_then(Kernel::references) == Ok(1) {
            arguments::forget(kernel as usize);
        }
        call.forward_as_program();
    }

    clCreateKernel(program: cl_program, name: *const std::ffi::c_char, code: *mut cl_int) -> cl_kernel {
        arguments::forget(call.forward() as usize);
    }

    clCreateKernelsInProgram(program: cl_program, room: cl_uint, kernels: *mut cl_kernel, count: *mut cl_uint) -> Code {
        let mut made = 0;
        let next = call.runtime.table().clCreateKernelsInProgram;
        let code = next.map_or(Code::NO_RUNTIME, |next| next(program, room, kernels, if count.is_null() { &mut made } else { count }));
        if call.answer(code).succeeded() && !kernels.is_null() {
            let made = if count.is_null() { made } else { *count };
            (0..made.min(room) as usize).for_each(|index| arguments::forget(*kernels.add(index) as usize));
        }
    }
}
