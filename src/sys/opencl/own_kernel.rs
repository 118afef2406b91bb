//! A kernel object of our own, for a function of the program's.

use super::buffer::Buffer;
use super::device::Device;
use super::event::{Event, WaitList};
use super::kernel::Program;
use super::queue::Queue;
use super::runtime::{Code, Runtime, call, query, query_text};
use opencl_sys::*;
use std::ffi::CString;
use std::ptr::null;

/// Where a launch's work-items are. An absent list is one that the program left to the runtime.
#[derive(Clone, Copy)]
pub struct Grid {
    /// How many entries of each list count.
    pub dimensions: cl_uint,
    /// The first work-item's id.
    pub offset: Option<[usize; 3]>,
    /// The global size.
    pub global: Option<[usize; 3]>,
    /// The work-group size.
    pub local: Option<[usize; 3]>,
}

/// One reference to a kernel. Its arguments are nobody else's.
pub struct OwnKernel {
    runtime: Runtime,
    raw: cl_kernel,
}

impl OwnKernel {
    /// The function called `name`.
    pub fn new(program: Program, name: &str) -> Result<Self, Code> {
        let create = program.runtime.table().clCreateKernel.ok_or(CL_INVALID_OPERATION)?;
        let (name, mut code) = (CString::new(name).map_err(|_| CL_INVALID_KERNEL_NAME)?, CL_SUCCESS);
        // SAFETY: the program is alive, and the name is a C string.
        let raw = unsafe { create(program.raw, name.as_ptr(), &mut code) };
        if raw.is_null() { Err(code) } else { Ok(Self { runtime: program.runtime, raw }) }
    }

    /// How many arguments it takes.
    pub fn argument_count(&self) -> Result<u32, Code> {
        // SAFETY: we hold a reference, and the place for the answer has `size` bytes.
        query(0, |size, into, needed| unsafe {
            call!(self.runtime, clGetKernelInfo(self.raw, CL_KERNEL_NUM_ARGS, size, into, needed))
        })
    }

    /// An argument's address space and the name of its type, if the runtime has kept them.
    pub fn argument_type(&self, index: u32) -> Result<(cl_kernel_arg_address_qualifier, String), Code> {
        // SAFETY: as above.
        let ask = |name, size, into, needed| unsafe {
            call!(self.runtime, clGetKernelArgInfo(self.raw, index, name, size, into, needed))
        };
        let space = query(0, |size, into, needed| ask(CL_KERNEL_ARG_ADDRESS_QUALIFIER, size, into, needed))?;
        Ok((space, query_text(|size, into, needed| ask(CL_KERNEL_ARG_TYPE_NAME, size, into, needed))?))
    }

    /// The bytes of local memory that a work-group takes, and of private memory that a work-item does.
    pub fn memory_use(&self, device: Device) -> [Result<u64, Code>; 2] {
        [CL_KERNEL_LOCAL_MEM_SIZE, CL_KERNEL_PRIVATE_MEM_SIZE].map(|name| {
            // SAFETY: as above, and the device is alive.
            query(0, |size, into, needed| unsafe {
                call!(
                    self.runtime,
                    clGetKernelWorkGroupInfo(self.raw, device.raw(), name, size, into, needed)
                )
            })
        })
    }

    /// Sets an argument to no value: local memory of this size, or a null buffer.
    pub fn set_empty(&self, index: u32, size: usize) -> Result<(), Code> {
        // SAFETY: we hold a reference, and there is no value to read.
        unsafe { call!(self.runtime, clSetKernelArg(self.raw, index, size, null())) }
    }

    /// Sets an argument to `bytes`.
    ///
    /// # Safety
    /// If the argument is a handle, `bytes` must be one that is alive.
    pub unsafe fn set_bytes(&self, index: u32, bytes: &[u8]) -> Result<(), Code> {
        // SAFETY: we hold a reference, and the caller vouches for the value.
        unsafe { call!(self.runtime, clSetKernelArg(self.raw, index, bytes.len(), bytes.as_ptr().cast())) }
    }

    /// Sets an argument to a memory object, which the caller keeps until its last launch has ended.
    pub fn set_memory(&self, index: u32, memory: &Buffer) -> Result<(), Code> {
        // SAFETY: the handle is alive.
        unsafe { self.set_bytes(index, &memory.key().to_ne_bytes()) }
    }

    /// Enqueues a launch.
    ///
    /// # Safety
    /// Its arguments must be alive, and running it must be harmless.
    pub unsafe fn enqueue(&self, queue: Queue, grid: &Grid) -> Result<Event, Code> {
        let [offset, global, local] = [&grid.offset, &grid.global, &grid.local]
            .map(|list| list.as_ref().map_or(null(), |list| list.as_ptr()));
        let dimensions =
            Some(grid.dimensions).filter(|&count| count <= 3).ok_or(CL_INVALID_WORK_DIMENSION)?;
        // SAFETY: each list has enough entries, and `enqueue` passes a valid wait list and event place.
        queue.enqueue(WaitList::EMPTY, |count, list, event| unsafe {
            call!(
                self.runtime,
                clEnqueueNDRangeKernel(
                    queue.raw(),
                    self.raw,
                    dimensions,
                    offset,
                    global,
                    local,
                    count,
                    list,
                    event
                )
            )
        })
    }
}

impl Drop for OwnKernel {
    fn drop(&mut self) {
        // SAFETY: this gives up the reference that we hold.
        let _ = unsafe { call!(self.runtime, clReleaseKernel(self.raw)) };
    }
}
