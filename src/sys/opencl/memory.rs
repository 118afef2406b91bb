//! Making memory objects like the program's, and copying into them.

use super::buffer::Buffer;
use super::event::WaitList;
use super::queue::Queue;
use super::runtime::{Code, call, query};
use opencl_sys::*;
use std::ptr::{null, null_mut};

/// The flags that change how a kernel may use an object. The others are about the host.
const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;

impl Buffer {
    /// A number that tells this object from the other live ones.
    pub fn key(&self) -> usize {
        self.raw as usize
    }

    /// The object whose memory it shares, if it is a sub-buffer or an image that was made from one.
    pub fn parent(&self) -> Result<Option<Self>, Code> {
        let raw: cl_mem = self.info(CL_MEM_ASSOCIATED_MEMOBJECT, null_mut())?;
        // SAFETY: an object keeps its parent alive.
        (!raw.is_null()).then(|| unsafe { Self::retain(self.runtime, raw) }).transpose()
    }

    /// Whether it lives in the host's memory, where a kernel would reach a copy at another speed.
    pub fn is_shared_with_host(&self) -> bool {
        self.info::<cl_bool>(CL_MEM_USES_SVM_POINTER, CL_FALSE) == Ok(CL_TRUE)
    }

    /// A new object of the same kind and shape. It is part of `parent` as this one is of its own.
    pub fn twin(&self, parent: Option<&Self>) -> Result<Self, Code> {
        let (table, context) = (self.runtime.table(), self.info::<cl_context>(CL_MEM_CONTEXT, null_mut())?);
        let (flags, size) = (self.info::<cl_mem_flags>(CL_MEM_FLAGS, 0)? & KERNEL_ACCESS, self.size()?);
        let mut code = CL_INVALID_OPERATION;
        // SAFETY: we hold references to the context's objects, and each structure lives through its call.
        let raw = unsafe {
            match (self.info::<cl_mem_object_type>(CL_MEM_TYPE, 0)?, parent) {
                (CL_MEM_OBJECT_BUFFER, None) => {
                    table.clCreateBuffer.map(|create| create(context, flags, size, null_mut(), &mut code))
                }
                (CL_MEM_OBJECT_BUFFER, Some(parent)) => {
                    let region = cl_buffer_region { origin: self.info(CL_MEM_OFFSET, 0)?, size };
                    let kind = CL_BUFFER_CREATE_TYPE_REGION;
                    table
                        .clCreateSubBuffer
                        .map(|create| create(parent.raw, flags, kind, (&raw const region).cast(), &mut code))
                }
                (CL_MEM_OBJECT_PIPE, _) => None,
                (kind, parent) => {
                    let format = cl_image_format { image_channel_order: 0, image_channel_data_type: 0 };
                    let (format, shape) =
                        (self.image_info(CL_IMAGE_FORMAT, format)?, self.image_shape(kind, parent)?);
                    table
                        .clCreateImage
                        .map(|create| create(context, flags, &format, &shape, null_mut(), &mut code))
                }
            }
        };
        raw.filter(|raw| !raw.is_null()).map(|raw| Self { runtime: self.runtime, raw }).ok_or(code)
    }

    /// Enqueues a copy of all of it to its `twin`.
    pub fn copy_to(&self, twin: &Self, queue: Queue) -> Result<(), Code> {
        let (runtime, from, to, start) = (self.runtime, self.raw, twin.raw, [0usize; 3]);
        match self.info::<cl_mem_object_type>(CL_MEM_TYPE, 0)? {
            CL_MEM_OBJECT_BUFFER => {
                /// NVIDIA's driver can hang on a fill of several GiB, so it is given no copy that large.
                const MOST_BYTES: usize = 1 << 30;
                let size = self.size()?;
                (0..size).step_by(MOST_BYTES).try_for_each(|at| {
                    let bytes = MOST_BYTES.min(size - at);
                    // SAFETY: both objects are alive, and `enqueue` passes a valid wait list and event place.
                    let copy = queue.enqueue(WaitList::EMPTY, |count, list, event| unsafe {
                        call!(
                            runtime,
                            clEnqueueCopyBuffer(queue.raw(), from, to, at, at, bytes, count, list, event)
                        )
                    });
                    copy.map(drop)
                })
            }
            kind => {
                let shape = self.image_shape(kind, None)?;
                let region = match kind {
                    CL_MEM_OBJECT_IMAGE1D_ARRAY => [shape.image_width, shape.image_array_size, 1],
                    CL_MEM_OBJECT_IMAGE2D_ARRAY => {
                        [shape.image_width, shape.image_height, shape.image_array_size]
                    }
                    _ => [shape.image_width, shape.image_height.max(1), shape.image_depth.max(1)],
                };
                let (start, region) = (start.as_ptr(), region.as_ptr());
                // SAFETY: as above, and the origins and the region have three entries.
                let copy = queue.enqueue(WaitList::EMPTY, |count, list, event| unsafe {
                    call!(
                        runtime,
                        clEnqueueCopyImage(queue.raw(), from, to, start, start, region, count, list, event)
                    )
                });
                copy.map(drop)
            }
        }
    }

    fn image_shape(&self, kind: cl_mem_object_type, parent: Option<&Self>) -> Result<cl_image_desc, Code> {
        let has_pitch = parent.is_some() && kind == CL_MEM_OBJECT_IMAGE2D;
        Ok(cl_image_desc {
            image_type: kind,
            image_width: self.image_info(CL_IMAGE_WIDTH, 0)?,
            image_height: self.image_info(CL_IMAGE_HEIGHT, 0)?,
            image_depth: self.image_info(CL_IMAGE_DEPTH, 0)?,
            image_array_size: self.image_info(CL_IMAGE_ARRAY_SIZE, 0)?,
            image_row_pitch: if has_pitch { self.image_info(CL_IMAGE_ROW_PITCH, 0)? } else { 0 },
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: parent.map_or(null::<()>() as cl_mem, |parent| parent.raw),
        })
    }

    fn image_info<T: Copy>(&self, name: cl_image_info, initial: T) -> Result<T, Code> {
        // SAFETY: we hold a reference, and the place for the answer has `size` bytes.
        query(initial, |size, into, needed| unsafe {
            call!(self.runtime, clGetImageInfo(self.raw, name, size, into, needed))
        })
    }
}
