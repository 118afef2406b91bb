//! Loading the HSA runtime, and its clock.

use super::abi::*;
use crate::model::error::{Error, Result};
use crate::sys::library::{self, Library};
use crate::sys::process;
use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::OnceLock;

const FILE: &str = "libhsa-runtime64.so.1";

type Visitor = unsafe extern "C" fn(Handle, *mut c_void) -> Status;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// The HSA runtime. Our reference to it is never given back: the GPU may hold our buffers.
        pub struct Runtime { $(pub(super) $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)* }

        impl Runtime {
            fn bind(library: &Library) -> Result<Self> {
                let missing = |name| Error::unavailable(format!("{FILE} lacks {name}; install ROCm 5 or later"));
                // SAFETY: each type is the one in HSA's headers.
                Ok(unsafe { Self { $($name: library.symbol(stringify!($name)).ok_or_else(|| missing(stringify!($name)))?,)* } })
            }
        }
    };
}

functions! {
    hsa_init() -> Status;
    hsa_system_get_info(u32, *mut c_void) -> Status;
    hsa_system_get_major_extension_table(u16, u16, usize, *mut c_void) -> Status;
    hsa_iterate_agents(Visitor, *mut c_void) -> Status;
    hsa_agent_get_info(Handle, u32, *mut c_void) -> Status;
    hsa_amd_agent_iterate_memory_pools(Handle, Visitor, *mut c_void) -> Status;
    hsa_amd_memory_pool_get_info(Handle, u32, *mut c_void) -> Status;
    hsa_amd_memory_pool_allocate(Handle, usize, u32, *mut *mut u8) -> Status;
    hsa_amd_memory_pool_free(*mut u8) -> Status;
    hsa_amd_agents_allow_access(u32, *const Handle, *const u32, *const u8) -> Status;
    hsa_signal_create(i64, u32, *const Handle, *mut Handle) -> Status;
    hsa_signal_destroy(Handle) -> Status;
    hsa_signal_load_scacquire(Handle) -> i64;
    hsa_signal_store_screlease(Handle, i64);
    hsa_signal_wait_scacquire(Handle, u32, i64, u64, u32) -> i64;
    hsa_amd_signal_async_handler(Handle, u32, i64, unsafe extern "C" fn(i64, *mut c_void) -> bool, *mut c_void) -> Status;
    hsa_amd_profiling_set_profiler_enabled(*mut RawQueue, i32) -> Status;
    hsa_amd_profiling_get_dispatch_time(Handle, Handle, *mut DispatchTime) -> Status;
    hsa_queue_load_read_index_scacquire(*const RawQueue) -> u64;
    hsa_queue_load_write_index_relaxed(*const RawQueue) -> u64;
    hsa_queue_add_write_index_relaxed(*const RawQueue, u64) -> u64;
}

/// An error unless `status`, which `call` returned, is success.
pub(super) fn check(call: &str, status: Status) -> Result<()> {
    match status {
        SUCCESS => Ok(()),
        OUT_OF_RESOURCES => Err(Error::system(format!("{call} ran out of resources; free some memory"))),
        _ => Err(Error::system(format!("{call} failed with HSA status {status:#x}; see the kernel's log"))),
    }
}

/// The 32-bit answer that `ask` writes. None that we want is all ones, so that shows a missing one.
pub(super) fn ask_number(call: &str, ask: impl FnOnce(*mut c_void) -> Status) -> Result<u32> {
    let mut number = u32::MAX;
    check(call, ask((&raw mut number).cast()))?;
    if number == u32::MAX { Err(no_answer(call)) } else { Ok(number) }
}

/// The error of a `call` that succeeded and wrote nothing.
pub(super) fn no_answer(call: &str) -> Error {
    Error::system(format!("{call} gave no answer; check that `rocminfo` works"))
}

/// The handles that an iterating function visits.
pub(super) fn collect(
    call: &str,
    iterate: impl FnOnce(Visitor, *mut c_void) -> Status,
) -> Result<Vec<Handle>> {
    unsafe extern "C" fn push(handle: Handle, handles: *mut c_void) -> Status {
        // SAFETY: `handles` is the vector below.
        unsafe { (*handles.cast::<Vec<Handle>>()).push(handle) };
        SUCCESS
    }
    let mut handles: Vec<Handle> = Vec::new();
    check(call, iterate(push, (&raw mut handles).cast())).map(|()| handles)
}

impl Runtime {
    /// The runtime that the process has loaded, or else the installed one.
    pub fn get() -> Result<&'static Self> {
        static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();
        RUNTIME.get_or_init(Self::start).as_ref().map_err(Error::clone)
    }

    /// Whether anyone in the process has started the runtime. Asking neither loads nor starts it.
    pub fn has_started() -> bool {
        let loaded = library::find_loaded("libhsa-runtime64").and_then(Library::if_loaded);
        // Until then, each call fails.
        let runtime = loaded.and_then(|library| Self::bind(&library).ok());
        runtime.is_some_and(|runtime| runtime.frequency().is_ok())
    }

    fn start() -> Result<Self> {
        let rocm = PathBuf::from(process::setting("ROCM_PATH").unwrap_or_else(|| "/opt/rocm".into()));
        let library = Library::load(FILE)
            .or_else(|first| Library::load(rocm.join("lib").join(FILE)).map_err(|_| first))
            .map_err(|cause| {
                Error::unavailable(format!("{cause}; for an AMD GPU, install ROCm or set ROCM_PATH"))
            })?;
        let runtime = Self::bind(&library)?;
        // SAFETY: it takes no arguments, and may be called any number of times.
        match unsafe { (runtime.hsa_init)() } {
            SUCCESS => Ok(runtime),
            status => Err(Error::unavailable(format!(
                "the HSA runtime did not start (status {status:#x}); it needs an AMD GPU, the amdgpu driver and \
                 the right to open /dev/kfd"
            ))),
        }
    }

    /// The executable that holds the kernel at `object`.
    pub fn executable_of(&self, object: u64) -> Option<Handle> {
        // The loader's first table. Only its third function is used.
        let mut table = [None::<unsafe extern "C" fn(u64, *mut Handle) -> Status>; 3];
        let mut executable = 0;
        // SAFETY: the runtime writes no more than the length, and the function only compares the address.
        let status = unsafe {
            let get_table = self.hsa_system_get_major_extension_table;
            get_table(EXTENSION_LOADER, 1, size_of_val(&table), table.as_mut_ptr().cast());
            table[2]?(object, &mut executable)
        };
        (status == SUCCESS).then_some(executable)
    }

    /// The time on the clock of packets' stamps, in nanoseconds.
    pub fn now_ns(&self) -> Result<u64> {
        self.ticks_to_ns(self.system_number(SYSTEM_TIMESTAMP)?)
    }

    pub(super) fn ticks_to_ns(&self, ticks: u64) -> Result<u64> {
        Ok((u128::from(ticks) * 1_000_000_000 / u128::from(self.frequency()?)) as u64)
    }

    pub(super) fn frequency(&self) -> Result<u64> {
        self.system_number(SYSTEM_FREQUENCY)
    }

    /// It is never 0.
    fn system_number(&self, attribute: u32) -> Result<u64> {
        let mut number = 0u64;
        // SAFETY: both attributes that we ask for are 64 bits wide.
        check("hsa_system_get_info", unsafe {
            (self.hsa_system_get_info)(attribute, (&raw mut number).cast())
        })?;
        if number == 0 { Err(no_answer("hsa_system_get_info")) } else { Ok(number) }
    }
}
