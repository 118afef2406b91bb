//! A driver's own version of AMD's counter extension.

use super::device::Device;
use super::event::{Event, WaitList};
use super::queue::Queue;
use super::runtime::Code;
use crate::sys::library::{self, Library};
use opencl_sys::*;
use std::cell::Cell;
use std::ffi::{CStr, c_void};

type Handle = *mut c_void;
type Enqueue = unsafe extern "C" fn(
    cl_command_queue,
    cl_uint,
    *mut Handle,
    cl_uint,
    *const cl_event,
    *mut cl_event,
) -> Code;

const DATA: cl_uint = 2;
const BLOCK: u64 = 3;
const REGISTER: u64 = 4;
const EVENT: u64 = 5;

thread_local! {
    static ASKING: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread's look-up is our own, and so must reach the driver.
pub fn is_asking_driver() -> bool {
    ASKING.get()
}

/// The driver's functions, for one device.
#[derive(Clone, Copy)]
pub struct Extension {
    device: Device,
    create: unsafe extern "C" fn(cl_device_id, *mut u64, *mut Code) -> Handle,
    release: unsafe extern "C" fn(Handle) -> Code,
    begin: Enqueue,
    end: Enqueue,
    info: unsafe extern "C" fn(Handle, cl_uint, usize, *mut c_void, *mut usize) -> Code,
    set_clock_mode: Option<unsafe extern "C" fn(cl_device_id, ClockMode, *mut [f32; 2]) -> Code>,
}

#[repr(C)]
struct ClockMode(cl_uint);

impl Extension {
    /// `None` if the driver has no such functions, or offers ours.
    pub fn of(device: Device) -> Option<Self> {
        // SAFETY: each field has the type that AMD gives the function of that name.
        unsafe {
            Some(Self {
                device,
                create: function(device, c"clCreatePerfCounterAMD")?,
                release: function(device, c"clReleasePerfCounterAMD")?,
                begin: function(device, c"clEnqueueBeginPerfCounterAMD")?,
                end: function(device, c"clEnqueueEndPerfCounterAMD")?,
                info: function(device, c"clGetPerfCounterInfoAMD")?,
                set_clock_mode: function(device, c"clSetDeviceClockModeAMD"),
            })
        }
    }

    /// Whether the driver counts through clpmu, which is then among its own libraries.
    pub fn links_clpmu(self) -> bool {
        let driver = library::file_of(self.create as usize).and_then(Library::if_loaded);
        driver.is_some_and(|driver| driver.address("clpmu_hsa_group_begin").is_some())
    }

    /// Sets the clocks, if the driver has that call. It gives the memory and engine ratios, or NaN.
    pub fn set_clock_mode(self, mode: u32) -> Option<Result<[f32; 2], Code>> {
        let mut ratios = [f32::NAN; 2];
        // SAFETY: the device is alive, and AMD's output structure is these two numbers.
        let code = unsafe { self.set_clock_mode?(self.device.raw(), ClockMode(mode), &mut ratios) };
        Some(outcome(code).map(|()| ratios))
    }

    /// Makes a counter for each block, register and event. The driver checks none of them yet.
    pub fn counters(self, wanted: &[[u64; 3]]) -> Result<Counters, Code> {
        let mut counters = Counters { extension: self, handles: Vec::with_capacity(wanted.len()) };
        for &[block, register, event] in wanted {
            // Some failures leave the code unwritten.
            let (mut properties, mut code) =
                ([BLOCK, block, REGISTER, register, EVENT, event, 0], CL_INVALID_OPERATION);
            // SAFETY: the device is alive, and the list has its terminator.
            let handle = unsafe { (self.create)(self.device.raw(), properties.as_mut_ptr(), &mut code) };
            if handle.is_null() {
                return Err(code);
            }
            counters.handles.push(handle);
        }
        Ok(counters)
    }
}

/// The driver's counters that begin and end together.
pub struct Counters {
    extension: Extension,
    handles: Vec<Handle>,
}

// SAFETY: OpenCL objects may be used from any thread.
unsafe impl Send for Counters {}
// SAFETY: as above.
unsafe impl Sync for Counters {}

impl Counters {
    /// Enqueues Begin. Only the event's status shows whether the hardware took the counters.
    pub fn begin(&self, queue: Queue, wait: WaitList<'_>) -> Result<Event, Code> {
        self.enqueue(self.extension.begin, queue, wait)
    }

    /// Enqueues End.
    pub fn end(&self, queue: Queue, wait: WaitList<'_>) -> Result<Event, Code> {
        self.enqueue(self.extension.end, queue, wait)
    }

    /// One value for each counter. Before End has completed, the driver gives junk and no error.
    pub fn read(&self) -> Result<Vec<u64>, Code> {
        let read = |&handle| {
            // The extension keeps all ones for "no value", so it also shows an answer that was not written.
            let (mut value, mut size) = (u64::MAX, size_of::<u64>());
            // SAFETY: we hold the counter, and the place for the answer has `size` bytes.
            outcome(unsafe {
                (self.extension.info)(handle, DATA, size, (&raw mut value).cast(), &mut size)
            })?;
            let is_whole = value != u64::MAX && size == size_of::<u64>();
            if is_whole { Ok(value) } else { Err(CL_PROFILING_INFO_NOT_AVAILABLE) }
        };
        self.handles.iter().map(read).collect()
    }

    fn enqueue(&self, command: Enqueue, queue: Queue, wait: WaitList<'_>) -> Result<Event, Code> {
        let (length, handles) = (self.handles.len() as cl_uint, self.handles.as_ptr().cast_mut());
        queue.enqueue(wait, |count, list, event| {
            // SAFETY: the driver only reads the handles, and `enqueue` passes a valid list and event place.
            unsafe {
                outcome(command(queue.raw(), length, handles, count, list, event))?;
                if (*event).is_null() { Err(CL_INVALID_EVENT) } else { Ok(()) }
            }
        })
    }
}

impl Drop for Counters {
    fn drop(&mut self) {
        for &handle in &self.handles {
            // SAFETY: this gives up our reference. Queued commands hold their own.
            unsafe { (self.extension.release)(handle) };
        }
    }
}

/// # Safety
/// `T` must be the function pointer type of `name`.
unsafe fn function<T: Copy>(device: Device, name: &CStr) -> Option<T> {
    ASKING.set(true);
    let address = device.extension_address(name);
    ASKING.set(false);
    // A driver that links this library, or another copy of it, answers with our own functions.
    let file = library::file_of(address?);
    if file.as_ref().is_some_and(|file| library::name_starts_with(file, "libclpmu"))
        || file == library::own_file()
    {
        return None;
    }
    // SAFETY: the caller vouches for `T`, and the address is not null.
    Some(unsafe { std::mem::transmute_copy(&address?) })
}

fn outcome(code: Code) -> Result<(), Code> {
    if code == CL_SUCCESS { Ok(()) } else { Err(code) }
}
