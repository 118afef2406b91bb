//! Finding the OpenCL entry points, and the conventions that they share.

use crate::model::error::{Error, Result};
use crate::sys::library::{self, Library};
use opencl_sys::*;
use std::ffi::c_void;
use std::sync::OnceLock;

/// The loader's dispatch table.
pub type Table = cl_icd::cl_icd_dispatch;

/// An OpenCL error code.
pub type Code = cl_int;

/// What `code` means, and what to do about it.
pub fn explain(code: Code) -> Error {
    let reason = match code {
        CL_INVALID_DEVICE => "the device is not valid; pass one from clGetDeviceIDs",
        CL_INVALID_COMMAND_QUEUE => "the queue is not valid; pass a live host queue",
        CL_INVALID_EVENT_WAIT_LIST => {
            "the wait list is not valid; pass NULL with 0, or as many events as its count"
        }
        CL_INVALID_CONTEXT => {
            "an event in the wait list is of another context; pass events of the queue's own"
        }
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => {
            "an event in the wait list has already failed; leave it out"
        }
        _ => {
            return Error::system(format!(
                "the OpenCL runtime failed with error {code}; CLPMU_LOG=debug names the call"
            ));
        }
    };
    Error::invalid(reason)
}

/// Calls an entry point that returns a status. One that the loader lacks gives `CL_INVALID_OPERATION`.
macro_rules! call {
    ($runtime:expr, $name:ident($($argument:expr),* $(,)?)) => {
        match $runtime.table().$name {
            Some(function) => match function($($argument),*) {
                opencl_sys::CL_SUCCESS => Ok(()),
                code => Err($crate::sys::opencl::runtime::note_failure(stringify!($name), code)),
            },
            None => Err($crate::sys::opencl::runtime::note_failure(stringify!($name), opencl_sys::CL_INVALID_OPERATION)),
        }
    };
}
pub(super) use call;

/// Logs which `call` gave `code`, since the code alone does not say.
#[cold]
pub(super) fn note_failure(call: impl std::fmt::Display, code: Code) -> Code {
    log::debug!("{call} gave OpenCL error {code}");
    code
}

/// A set of OpenCL entry points.
#[derive(Clone, Copy)]
pub struct Runtime(&'static Table);

/// The loader's entry points, or why there are none.
static LOADER: OnceLock<Result<Runtime>> = OnceLock::new();
/// The entry points below the first layer that a loader set up.
static BELOW_LAYER: OnceLock<Runtime> = OnceLock::new();

impl Runtime {
    /// The entry points that the program would reach if this library were not there.
    pub fn loader() -> Result<Self> {
        if let Some(known) = LOADER.get() {
            return known.clone();
        }
        // Not under the cell's lock: dlopen waits for constructors, which may call OpenCL.
        let found = find_loader().map(|library| Self::resolve(&library));
        LOADER.get_or_init(|| found).clone()
    }

    /// The same, if they have been found already.
    #[inline]
    pub fn known_loader() -> Option<Self> {
        LOADER.get()?.as_ref().ok().copied()
    }

    /// The entry points for objects that reached us with no table: the shortest way to the driver.
    pub fn ambient() -> Result<Self> {
        BELOW_LAYER.get().map_or_else(Self::loader, |runtime| Ok(*runtime))
    }

    /// Whether the program's OpenCL calls pass through this copy of clpmu.
    pub fn is_interposed() -> bool {
        let is_ours = |address: Option<usize>| address.and_then(library::file_of) == library::own_file();
        cfg!(feature = "interpose")
            && !library::is_later_copy()
            && (BELOW_LAYER.get().is_some()
                || library::is_in_program()
                || is_ours(Library::global().address("clFinish")))
    }

    /// Copies the table that a loader hands to a layer. Entries past `length` are absent.
    ///
    /// # Safety
    /// `table` must point to `length` entries of a dispatch table.
    pub unsafe fn below_layer(table: *const Table, length: usize) -> Self {
        let mut copy = empty_table();
        let entries = length.min(Self::TABLE_ENTRIES);
        // SAFETY: both tables hold at least `entries` pointer-sized entries.
        unsafe { std::ptr::copy_nonoverlapping(table.cast::<usize>(), (&raw mut copy).cast(), entries) };
        // Queued measurements use these entries after the program has unloaded the loader. They may
        // be another layer's, so the loader is also found by its name.
        let next = copy.clFlush.and_then(|entry| library::file_of(entry as usize));
        for file in next.into_iter().chain(library::find_loaded("libOpenCL")) {
            Library::if_loaded(file);
        }
        let runtime = Self(Box::leak(Box::new(copy)));
        BELOW_LAYER.get_or_init(|| runtime);
        runtime
    }

    /// How many entries [`Table`] has.
    pub const TABLE_ENTRIES: usize = size_of::<Table>() / size_of::<usize>();

    /// The entry points themselves.
    pub fn table(self) -> &'static Table {
        self.0
    }

    fn resolve(library: &Library) -> Self {
        let mut table = empty_table();
        macro_rules! resolve {
            ($($name:ident)*) => {
                // SAFETY: each field has the type that the OpenCL headers give the function of its name.
                unsafe { $(table.$name = library.symbol(stringify!($name));)* }
            };
        }
        resolve! {
            clGetPlatformIDs clGetPlatformInfo clGetDeviceIDs clGetDeviceInfo
            clGetExtensionFunctionAddress clGetExtensionFunctionAddressForPlatform
            clGetCommandQueueInfo clRetainCommandQueue clReleaseCommandQueue clFlush clFinish
            clGetMemObjectInfo clGetImageInfo clRetainMemObject clReleaseMemObject
            clCreateBuffer clCreateSubBuffer clCreateImage
            clCreateKernel clCreateKernelsInProgram clCloneKernel clReleaseKernel clGetKernelArgInfo
            clGetKernelWorkGroupInfo clSetKernelArgSVMPointer clSetKernelExecInfo
            clSetKernelArg clGetKernelInfo clGetProgramInfo clGetProgramBuildInfo clBuildProgram clLinkProgram
            clWaitForEvents clGetEventInfo clRetainEvent clReleaseEvent clSetEventCallback
            clCreateProgramWithSource clCreateProgramWithBinary clCompileProgram clCreateContext clReleaseContext
            clCreateProgramWithIL clSetProgramSpecializationConstant
            clSetMemObjectDestructorCallback clSetContextDestructorCallback clEnqueueMarker clEnqueueBarrier
            clCreateUserEvent clSetUserEventStatus
            clEnqueueNDRangeKernel clEnqueueTask clEnqueueNativeKernel
            clEnqueueMarkerWithWaitList clEnqueueBarrierWithWaitList clEnqueueWaitForEvents
            clCreateCommandQueue clCreateCommandQueueWithProperties clGetEventProfilingInfo
            clEnqueueReadBuffer clEnqueueWriteBuffer clEnqueueCopyBuffer clEnqueueFillBuffer
            clEnqueueReadBufferRect clEnqueueWriteBufferRect clEnqueueCopyBufferRect
            clEnqueueReadImage clEnqueueWriteImage clEnqueueCopyImage clEnqueueFillImage
            clEnqueueCopyImageToBuffer clEnqueueCopyBufferToImage
            clEnqueueMapBuffer clEnqueueMapImage clEnqueueUnmapMemObject clEnqueueMigrateMemObjects
            clEnqueueSVMFree clEnqueueSVMMemcpy clEnqueueSVMMemFill clEnqueueSVMMap clEnqueueSVMUnmap
            clEnqueueSVMMigrateMem clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects
        }
        Self(Box::leak(Box::new(table)))
    }
}

fn find_loader() -> Result<Library> {
    let following = Library::following();
    if following.address("clGetPlatformIDs").is_some() {
        return Ok(following);
    }
    // A plug-in's loader is not in the global scope, and a Python wheel's has a name of its own.
    if let Some(loaded) = library::find_loaded("libOpenCL").and_then(Library::if_loaded) {
        return Ok(loaded);
    }
    Library::load("libOpenCL.so.1").map_err(|error| {
        Error::unavailable(format!("no OpenCL loader ({error}); install one, such as ocl-icd-libopencl1"))
    })
}

fn empty_table() -> Table {
    // SAFETY: every field is an optional function pointer or an integer, for which zero is valid.
    unsafe { std::mem::zeroed() }
}

/// Runs an info query whose answer is one `T`, an integer or a pointer.
pub(super) fn query<T: Copy>(
    initial: T,
    ask: impl FnOnce(usize, *mut c_void, *mut usize) -> Result<(), Code>,
) -> Result<T, Code> {
    let mut value = initial;
    ask(size_of::<T>(), (&raw mut value).cast(), std::ptr::null_mut()).map(|()| value)
}

/// Runs an info query whose answer has any length.
pub(super) fn query_bytes(
    ask: impl Fn(usize, *mut c_void, *mut usize) -> Result<(), Code>,
) -> Result<Vec<u8>, Code> {
    let mut size = 0;
    ask(0, std::ptr::null_mut(), &mut size)?;
    let mut bytes = vec![0u8; size];
    if size > 0 {
        ask(size, bytes.as_mut_ptr().cast(), std::ptr::null_mut())?;
    }
    Ok(bytes)
}

/// Runs an info query whose answer is text.
pub(super) fn query_text(
    ask: impl Fn(usize, *mut c_void, *mut usize) -> Result<(), Code>,
) -> Result<String, Code> {
    let mut bytes = query_bytes(ask)?;
    bytes.truncate(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}
