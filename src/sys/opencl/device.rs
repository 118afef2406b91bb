//! OpenCL devices.

use super::runtime::{Code, Runtime, call, note_failure, query, query_text};
use opencl_sys::*;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

/// A PCI vendor id.
pub const AMD: u32 = 0x1002;
/// A PCI vendor id.
pub const NVIDIA: u32 = 0x10de;

/// A device that the program keeps alive.
#[derive(Clone, Copy)]
pub struct Device {
    runtime: Runtime,
    raw: cl_device_id,
}

// SAFETY: OpenCL objects may be used from any thread.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}

impl Device {
    /// # Safety
    /// `raw` must be a device of `runtime` for as long as the result is used.
    pub unsafe fn new(runtime: Runtime, raw: cl_device_id) -> Self {
        Self { runtime, raw }
    }

    /// Every device of every platform.
    pub fn all(runtime: Runtime) -> Vec<Self> {
        let devices = |platform| Self::of_platform(runtime, platform).unwrap_or_default();
        platforms(runtime).unwrap_or_default().into_iter().flat_map(devices).collect()
    }

    /// The devices that its platform lists ahead of this root device.
    pub fn listed_before(self) -> Result<Vec<Self>, Code> {
        let mut devices = Self::of_platform(self.runtime, self.platform()?)?;
        devices.truncate(devices.iter().position(|other| other.raw == self.raw).unwrap_or(devices.len()));
        Ok(devices)
    }

    fn of_platform(runtime: Runtime, platform: cl_platform_id) -> Result<Vec<Self>, Code> {
        // SAFETY: the platform is this runtime's, and `list` passes a buffer for `room` handles, or none.
        let handles = list(|room, into, count| unsafe {
            call!(runtime, clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, into, count))
        })?;
        Ok(handles.into_iter().map(|raw| Self { runtime, raw }).collect())
    }

    /// Makes a context and releases it, for a runtime that starts its threads with its first one.
    pub fn start_runtime(self) {
        let Some(create) = self.runtime.table().clCreateContext else { return };
        // SAFETY: the device is alive, and a non-null result is a reference that we own.
        unsafe {
            let context = create(std::ptr::null(), 1, &self.raw, None, null_mut(), null_mut());
            if !context.is_null() {
                let _ = call!(self.runtime, clReleaseContext(context));
            }
        }
    }

    /// A number that tells this device from the others.
    pub fn key(self) -> usize {
        self.raw as usize
    }

    /// The device that this one was split from, or itself. Only such devices are never freed.
    pub fn root(mut self) -> Self {
        while let Ok(parent) = self.info::<cl_device_id>(CL_DEVICE_PARENT_DEVICE, null_mut())
            && !parent.is_null()
            && parent != self.raw
        {
            self.raw = parent;
        }
        self
    }

    /// The device's name.
    pub fn name(self) -> Result<String, Code> {
        self.text(CL_DEVICE_NAME)
    }

    /// The version of the device's driver.
    pub fn driver_version(self) -> Result<String, Code> {
        self.text(CL_DRIVER_VERSION)
    }

    /// Whether it is a GPU under ROCm, whose driver version reads `3635.0 (HSA1.1,LC)`.
    pub fn runs_on_hsa(self) -> Result<bool, Code> {
        Ok(self.vendor_id()? == AMD && self.driver_version()?.contains("(HSA"))
    }

    fn text(self, name: cl_device_info) -> Result<String, Code> {
        // SAFETY: the buffer has `size` bytes.
        query_text(|size, into, needed| unsafe { self.ask(name, size, into, needed) })
    }

    /// The name of the device's platform.
    pub fn platform_name(self) -> Result<String, Code> {
        platform_text(self.runtime, self.platform()?, CL_PLATFORM_NAME)
    }

    /// The version of the device's platform, in its maker's words.
    pub fn platform_version(self) -> Result<String, Code> {
        platform_text(self.runtime, self.platform()?, CL_PLATFORM_VERSION)
    }

    /// The platform's name, with a number if the loader lists another of that name ahead of it.
    pub fn platform_label(self) -> Result<String, Code> {
        let (own, name) = (self.platform()?, self.platform_name()?);
        let mut twins = 0;
        for other in platforms(self.runtime)?.into_iter().take_while(|&other| other != own) {
            twins += usize::from(platform_text(self.runtime, other, CL_PLATFORM_NAME)? == name);
        }
        Ok(if twins == 0 { name } else { format!("{name} #{}", twins + 1) })
    }

    fn platform(self) -> Result<cl_platform_id, Code> {
        self.info(CL_DEVICE_PLATFORM, null_mut())
    }

    /// Whether kernels run on the host's processor. A simulator such as Oclgrind claims every type.
    pub fn is_cpu(self) -> Result<bool, Code> {
        self.info::<cl_device_type>(CL_DEVICE_TYPE, 0).map(|kind| kind & CL_DEVICE_TYPE_CPU != 0)
    }

    /// Its maker's PCI id.
    pub fn vendor_id(self) -> Result<u32, Code> {
        self.info(CL_DEVICE_VENDOR_ID, 0)
    }

    /// The id by which other APIs know it.
    pub fn uuid(self) -> Result<[u8; 16], Code> {
        const CL_DEVICE_UUID_KHR: cl_device_info = 0x106a;
        self.info(CL_DEVICE_UUID_KHR, [0; 16])
    }

    /// The size of its global memory.
    pub fn global_memory_bytes(self) -> Result<u64, Code> {
        self.info(CL_DEVICE_GLOBAL_MEM_SIZE, 0)
    }

    /// The most local memory that a work-group can have.
    pub fn local_memory_bytes(self) -> Result<u64, Code> {
        self.info(CL_DEVICE_LOCAL_MEM_SIZE, 0)
    }

    /// How many compute units it has.
    pub fn compute_units(self) -> Result<u32, Code> {
        self.info(CL_DEVICE_MAX_COMPUTE_UNITS, 0)
    }

    /// The properties that its host queues can have.
    pub(super) fn queue_properties(self) -> Result<cl_command_queue_properties, Code> {
        self.info(CL_DEVICE_QUEUE_PROPERTIES, 0)
    }

    /// Whether it runs native kernels. Some drivers that do not will crash when given one.
    pub fn runs_native_kernels(self) -> Result<bool, Code> {
        self.info::<cl_bitfield>(CL_DEVICE_EXECUTION_CAPABILITIES, 0)
            .map(|abilities| abilities & CL_EXEC_NATIVE_KERNEL != 0)
    }

    /// The function that the device's platform offers under `name`.
    pub(super) fn extension_address(self, name: &CStr) -> Option<usize> {
        let platform = self.platform().ok()?;
        let look_up = self.runtime.table().clGetExtensionFunctionAddressForPlatform?;
        // SAFETY: the platform is the device's own, and the name is a string.
        Some(unsafe { look_up(platform, name.as_ptr()) } as usize).filter(|&address| address != 0)
    }

    pub(super) fn raw(self) -> cl_device_id {
        self.raw
    }

    fn info<T: Copy>(self, name: cl_device_info, initial: T) -> Result<T, Code> {
        // SAFETY: the buffer has `size` bytes.
        query(initial, |size, into, needed| unsafe { self.ask(name, size, into, needed) })
    }

    /// # Safety
    /// The last three arguments must be valid for `clGetDeviceInfo`.
    unsafe fn ask(
        self,
        name: cl_device_info,
        size: usize,
        into: *mut c_void,
        needed: *mut usize,
    ) -> Result<(), Code> {
        // SAFETY: the device is alive, and the caller vouches for the rest.
        unsafe { call!(self.runtime, clGetDeviceInfo(self.raw, name, size, into, needed)) }
            .map_err(|code| note_failure(format_args!("the device query {name:#x}"), code))
    }
}

fn platforms(runtime: Runtime) -> Result<Vec<cl_platform_id>, Code> {
    // SAFETY: `list` passes a buffer with room for `room` handles, or none.
    list(|room, into, count| unsafe { call!(runtime, clGetPlatformIDs(room, into, count)) })
}

fn platform_text(runtime: Runtime, platform: cl_platform_id, name: cl_platform_info) -> Result<String, Code> {
    // SAFETY: callers in this file pass a platform of `runtime`, and the buffer has `size` bytes.
    query_text(|size, into, needed| unsafe {
        call!(runtime, clGetPlatformInfo(platform, name, size, into, needed))
    })
}

fn list<T>(
    ask: impl Fn(cl_uint, *mut *mut T, *mut cl_uint) -> Result<(), Code>,
) -> Result<Vec<*mut T>, Code> {
    let mut count = 0;
    ask(0, null_mut(), &mut count)?;
    let mut handles = vec![null_mut(); count as usize];
    if count > 0 {
        ask(count, handles.as_mut_ptr(), null_mut())?;
    }
    Ok(handles)
}
