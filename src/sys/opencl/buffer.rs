//! OpenCL buffers, and writing to one from a host call.

use super::event::{Event, WaitList};
use super::queue::Queue;
use super::runtime::{Code, Runtime, call, query};
use opencl_sys::*;
use std::alloc::{self, Layout};
use std::ptr::null_mut;

/// One reference to a memory object.
pub struct Buffer {
    pub(super) runtime: Runtime,
    pub(super) raw: cl_mem,
}

// SAFETY: OpenCL objects may be used from any thread.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Adds a reference.
    ///
    /// # Safety
    /// `raw` must be a memory object of `runtime`.
    pub unsafe fn retain(runtime: Runtime, raw: cl_mem) -> Result<Self, Code> {
        // SAFETY: the caller vouches for the object.
        unsafe { call!(runtime, clRetainMemObject(raw)) }.map(|()| Self { runtime, raw })
    }

    /// Its length in bytes.
    pub fn size(&self) -> Result<usize, Code> {
        self.info(CL_MEM_SIZE, 0)
    }

    /// The bytes of one pixel, if it is an image.
    pub fn pixel_size(&self) -> Result<usize, Code> {
        // SAFETY: we hold a reference, and the place for the answer has `size` bytes.
        query(0, |size, into, needed| unsafe {
            call!(self.runtime, clGetImageInfo(self.raw, CL_IMAGE_ELEMENT_SIZE, size, into, needed))
        })
    }

    /// Whether it is a plain buffer that the host may write to.
    pub fn is_host_writable(&self) -> Result<bool, Code> {
        let flags: cl_mem_flags = self.info(CL_MEM_FLAGS, 0)?;
        let is_plain = self.info::<cl_mem_object_type>(CL_MEM_TYPE, 0)? == CL_MEM_OBJECT_BUFFER;
        Ok(is_plain && flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS) == 0)
    }

    /// Whether commands of `queue` can use it.
    pub fn shares_context_with(&self, queue: Queue) -> Result<bool, Code> {
        Ok(self.info::<cl_context>(CL_MEM_CONTEXT, null_mut())? == queue.context()?)
    }

    /// Enqueues a copy of `source` to its start, without waiting for it.
    ///
    /// # Safety
    /// `source` must live until the command has finished.
    pub unsafe fn write(&self, queue: Queue, source: &Staging, wait: WaitList<'_>) -> Result<Event, Code> {
        let (start, length) = (source.start.cast_const().cast(), source.layout.size());
        // SAFETY: the caller keeps the memory, and `enqueue` passes a valid wait list and event place.
        queue.enqueue(wait, |count, list, event| unsafe {
            call!(
                self.runtime,
                clEnqueueWriteBuffer(queue.raw(), self.raw, CL_FALSE, 0, length, start, count, list, event)
            )
        })
    }

    pub(super) fn info<T: Copy>(&self, name: cl_mem_info, initial: T) -> Result<T, Code> {
        // SAFETY: we hold a reference, and the place for the answer has `size` bytes.
        query(initial, |size, into, needed| unsafe {
            call!(self.runtime, clGetMemObjectInfo(self.raw, name, size, into, needed))
        })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this gives up the reference that we hold.
        let _ = unsafe { call!(self.runtime, clReleaseMemObject(self.raw)) };
    }
}

/// Host memory that one command fills and a later one copies. Mapping the buffer would save the copy,
/// but rusticl refuses an unmap that is enqueued before its map has run.
pub struct Staging {
    start: *mut u8,
    layout: Layout,
}

// SAFETY: the memory belongs to no thread, and the callers of `fill` keep its uses apart.
unsafe impl Send for Staging {}
// SAFETY: as above.
unsafe impl Sync for Staging {}

impl Staging {
    /// `length` zero bytes. The program chose the length, so running out of memory must not abort.
    pub fn new(length: usize) -> Result<Self, Code> {
        let layout = Layout::from_size_align(length.max(1), 8).map_err(|_| CL_OUT_OF_HOST_MEMORY)?;
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        if start.is_null() { Err(CL_OUT_OF_HOST_MEMORY) } else { Ok(Self { start, layout }) }
    }

    /// Lets `body` write to it.
    ///
    /// # Safety
    /// Nothing else may use the memory meanwhile, and that includes a command.
    pub unsafe fn fill<R>(&self, body: impl FnOnce(&mut [u8]) -> R) -> R {
        // SAFETY: the memory is ours and initialised, and the caller vouches that it is alone.
        body(unsafe { std::slice::from_raw_parts_mut(self.start, self.layout.size()) })
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // SAFETY: we allocated it with this layout.
        unsafe { alloc::dealloc(self.start, self.layout) };
    }
}
