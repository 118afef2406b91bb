//! OpenCL kernels and the programs that they come from.

use super::device::Device;
use super::runtime::{Code, Runtime, call, query, query_bytes, query_text};
use opencl_sys::*;
use std::borrow::Cow;
use std::ffi::CStr;
use std::ptr::null_mut;

/// A kernel that the program keeps alive.
#[derive(Clone, Copy)]
pub struct Kernel {
    runtime: Runtime,
    raw: cl_kernel,
}

impl Kernel {
    /// # Safety
    /// `raw` must be null, or a kernel of `runtime` for as long as the result is used.
    pub unsafe fn new(runtime: Runtime, raw: cl_kernel) -> Result<Self, Code> {
        if raw.is_null() { Err(CL_INVALID_KERNEL) } else { Ok(Self { runtime, raw }) }
    }

    /// The function's name. Every launch asks, so one that fits `buffer` costs one query and no allocation.
    pub fn name(self, buffer: &mut [u8]) -> Result<Cow<'_, str>, Code> {
        // SAFETY: the kernel is alive, and the buffer has `size` bytes.
        let ask = |size, into, needed| unsafe {
            call!(self.runtime, clGetKernelInfo(self.raw, CL_KERNEL_FUNCTION_NAME, size, into, needed))
        };
        let fits = ask(buffer.len(), buffer.as_mut_ptr().cast(), null_mut()).is_ok();
        // A name that fills the buffer may have been cut short.
        match CStr::from_bytes_until_nul(&buffer[..buffer.len() - 1]) {
            Ok(name) if fits => Ok(name.to_string_lossy()),
            _ => query_text(ask).map(Cow::Owned),
        }
    }

    /// A number that tells this kernel from the other live ones.
    pub fn key(self) -> usize {
        self.raw as usize
    }

    /// How many references it has.
    pub fn references(self) -> Result<u32, Code> {
        // SAFETY: the kernel is alive, and the buffer has `size` bytes.
        query(0, |size, into, needed| unsafe {
            call!(self.runtime, clGetKernelInfo(self.raw, CL_KERNEL_REFERENCE_COUNT, size, into, needed))
        })
    }

    /// The program that holds it, which lives at least as long.
    pub fn program(self) -> Result<Program, Code> {
        // SAFETY: the kernel is alive, and the buffer has `size` bytes.
        let raw = query(null_mut(), |size, into, needed| unsafe {
            call!(self.runtime, clGetKernelInfo(self.raw, CL_KERNEL_PROGRAM, size, into, needed))
        })?;
        Ok(Program { runtime: self.runtime, raw })
    }
}

/// A program that the host or one of its kernels keeps alive.
#[derive(Clone, Copy)]
pub struct Program {
    pub(super) runtime: Runtime,
    pub(super) raw: cl_program,
}

impl Program {
    /// # Safety
    /// `raw` must be a program of `runtime` for as long as the result is used.
    pub unsafe fn new(runtime: Runtime, raw: cl_program) -> Self {
        Self { runtime, raw }
    }

    /// The devices that it is for, in the order of its binaries.
    pub fn devices(self) -> Result<Vec<Device>, Code> {
        let handles = self.bytes(CL_PROGRAM_DEVICES)?;
        // SAFETY: a program keeps its devices alive.
        let device = |handle: &_| unsafe { Device::new(self.runtime, usize::from_ne_bytes(*handle) as _) };
        Ok(handles.as_chunks().0.iter().map(device).collect())
    }

    /// The length of each device's binary.
    pub fn binary_sizes(self) -> Result<Vec<usize>, Code> {
        Ok(self
            .bytes(CL_PROGRAM_BINARY_SIZES)?
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(usize::from_ne_bytes)
            .collect())
    }

    /// Its binary for `device`.
    pub fn binary(self, device: Device) -> Result<Vec<u8>, Code> {
        let place =
            self.devices()?.iter().position(|known| known.key() == device.key()).ok_or(CL_INVALID_DEVICE)?;
        // Some runtimes write each binary, even to a null pointer.
        let mut binaries = Vec::from_iter(self.binary_sizes()?.into_iter().map(|size| vec![0u8; size]));
        let mut starts = Vec::from_iter(binaries.iter_mut().map(|binary| binary.as_mut_ptr()));
        let (size, into) = (size_of_val(&starts[..]), starts.as_mut_ptr().cast());
        // SAFETY: the program is alive, and each pointer has room for its device's binary.
        unsafe {
            call!(self.runtime, clGetProgramInfo(self.raw, CL_PROGRAM_BINARIES, size, into, null_mut()))
        }?;
        binaries.into_iter().nth(place).ok_or(CL_INVALID_DEVICE)
    }

    /// The size of its variables that outlast a launch on `device`.
    pub fn global_variable_bytes(self, device: Device) -> Result<usize, Code> {
        let name = CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE;
        // SAFETY: the program and the device are alive, and the buffer has `size` bytes.
        query(0, |size, into, needed| unsafe {
            call!(self.runtime, clGetProgramBuildInfo(self.raw, device.raw(), name, size, into, needed))
        })
    }

    /// Its SPIR-V or other intermediate language, which is empty unless it was made from that.
    pub fn intermediate(self) -> Result<Vec<u8>, Code> {
        self.bytes(CL_PROGRAM_IL)
    }

    fn bytes(self, name: cl_program_info) -> Result<Vec<u8>, Code> {
        // SAFETY: the program is alive, and the buffer has `size` bytes.
        query_bytes(|size, into, needed| unsafe {
            call!(self.runtime, clGetProgramInfo(self.raw, name, size, into, needed))
        })
    }

    /// A number that tells this program from the other live ones.
    pub fn key(self) -> usize {
        self.raw as usize
    }

    /// Its source, which is empty if it was made from a binary.
    pub fn source(self) -> Result<String, Code> {
        // SAFETY: the program is alive, and the buffer has `size` bytes.
        query_text(|size, into, needed| unsafe {
            call!(self.runtime, clGetProgramInfo(self.raw, CL_PROGRAM_SOURCE, size, into, needed))
        })
    }

    /// Whether its latest build, compilation or link for `device` has succeeded.
    pub fn is_built(self, device: Device) -> bool {
        // SAFETY: the program and the device are alive, and the buffer has `size` bytes.
        let status = query(CL_BUILD_NONE, |size, into, needed| unsafe {
            call!(
                self.runtime,
                clGetProgramBuildInfo(self.raw, device.raw(), CL_PROGRAM_BUILD_STATUS, size, into, needed)
            )
        });
        status == Ok(CL_BUILD_SUCCESS)
    }

    /// The options that it was built with for `device`.
    pub fn options(self, device: Device) -> Result<String, Code> {
        // SAFETY: the program and the device are alive, and the buffer has `size` bytes.
        query_text(|size, into, needed| unsafe {
            call!(
                self.runtime,
                clGetProgramBuildInfo(self.raw, device.raw(), CL_PROGRAM_BUILD_OPTIONS, size, into, needed)
            )
        })
    }
}
