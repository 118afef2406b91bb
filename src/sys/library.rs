//! Shared libraries: loading them, and finding out which one an address belongs to.

use crate::model::error::{Error, Result};
use crate::sys::environment::is_privileged;
use libloading::os::unix;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// A library that stays loaded for the life of the process: its threads and callbacks may outlive us.
pub struct Library(ManuallyDrop<unix::Library>);

impl Library {
    /// Loads `name`, binding every symbol now so that none can fail later.
    pub fn load(name: impl AsRef<OsStr>) -> Result<Self> {
        let name = name.as_ref();
        if is_privileged() && obeys_the_environment(name.as_ref()) {
            return Self::if_loaded(name).ok_or_else(|| {
                Error::unavailable(format!(
                    "a set-uid program must load {} itself, since that takes settings from the environment",
                    name.display()
                ))
            });
        }
        Self::open(name, 0)
    }

    /// `name`, if the process has already loaded it.
    pub fn if_loaded(name: impl AsRef<OsStr>) -> Option<Self> {
        Self::open(name.as_ref(), libc::RTLD_NOLOAD).ok()
    }

    /// The libraries that follow this one in the program's look-up order.
    pub fn following() -> Self {
        // SAFETY: dlsym accepts this pseudo-handle, and it is never closed.
        Self(ManuallyDrop::new(unsafe { unix::Library::from_raw(libc::RTLD_NEXT) }))
    }

    /// The program and all its global libraries.
    pub fn global() -> Self {
        Self(ManuallyDrop::new(unix::Library::this()))
    }

    fn open(name: &OsStr, flags: c_int) -> Result<Self> {
        // SAFETY: loading runs the library's constructors. We load only vendors' libraries, by their
        // usual names or by a path that the user gave.
        match unsafe { unix::Library::open(Some(name), libc::RTLD_NOW | libc::RTLD_LOCAL | flags) } {
            Ok(library) => Ok(Self(ManuallyDrop::new(library))),
            Err(error) => Err(Error::unavailable(
                std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string),
            )),
        }
    }

    /// The symbol `name`, as a `T`.
    ///
    /// # Safety
    /// `T` must be a pointer or function pointer type that matches the symbol's definition.
    pub unsafe fn symbol<T: Copy>(&self, name: &str) -> Option<T> {
        // SAFETY: the caller vouches for `T`, and the library is never unloaded.
        unsafe { self.0.get::<T>(name) }.ok().map(|symbol| *symbol)
    }

    /// The address of the symbol `name`.
    pub fn address(&self, name: &str) -> Option<usize> {
        // SAFETY: any symbol has an address, and it is not dereferenced.
        unsafe { self.symbol::<*const c_void>(name) }.map(|address| address as usize)
    }
}

/// Whether whoever set the environment would steer `library`. A runtime can be made to load any file.
fn obeys_the_environment(library: &Path) -> bool {
    if name_starts_with(library, "libpfm.") {
        return std::env::vars_os().any(|(name, _)| name.as_bytes().starts_with(b"LIBPFM_"));
    }
    ["libOpenCL.", "libhsa-runtime64.", "libcuda."].iter().any(|runtime| name_starts_with(library, runtime))
}

/// The file whose image holds `address`.
pub fn file_of(address: usize) -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain data, and dladdr does not dereference `address`.
    let info = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as *const c_void, &mut info) != 0).then_some(info)?
    };
    // SAFETY: a non-null name is a C string that the dynamic loader keeps while the file is loaded.
    (!info.dli_fname.is_null()).then(|| path_from(unsafe { CStr::from_ptr(info.dli_fname) }))
}

/// The file that holds this code.
pub fn own_file() -> Option<PathBuf> {
    file_of(own_file as *const () as usize)
}

/// Whether this code is part of the program's own file.
pub fn is_in_program() -> bool {
    // SAFETY: getauxval takes any key and touches no memory of ours.
    file_of(unsafe { libc::getauxval(libc::AT_ENTRY) } as usize) == own_file()
}

/// The copy of clpmu that the process loaded first, unless that is this one. The first copy does all the
/// counting and later ones pass every call on, so that nothing is counted twice.
fn earlier_copy() -> Option<Library> {
    let first = Library::if_loaded(env!("CLPMU_SONAME"))?;
    (file_of(first.address("clpmu_last_error")?) != own_file()).then_some(first)
}

/// That copy's function called `name`.
///
/// # Safety
/// `F` must be the type of our own function of that name.
pub unsafe fn in_earlier_copy<F: Copy>(name: &str) -> Option<F> {
    // SAFETY: a library with our SONAME gives the name the same type.
    unsafe { earlier_copy()?.symbol(name) }
}

/// Whether there is such a copy. Only the first call costs anything.
#[inline]
pub fn is_later_copy() -> bool {
    static KNOWN: OnceLock<bool> = OnceLock::new();
    // Not under the cell's lock: dlopen waits for constructors, which may call us.
    KNOWN.get().copied().unwrap_or_else(|| {
        let is_later = earlier_copy().is_some();
        *KNOWN.get_or_init(|| is_later)
    })
}

/// How many libraries the process has loaded, including those that it has unloaded since.
pub fn loads() -> u64 {
    unsafe extern "C" fn read_first(info: *mut libc::dl_phdr_info, _: usize, loads: *mut c_void) -> c_int {
        // SAFETY: the dynamic loader passes a valid record, and `loads` is the number below.
        unsafe { *loads.cast::<u64>() = (*info).dlpi_adds };
        1
    }
    let mut loads = 0u64;
    // SAFETY: `read_first` has the right signature, and `loads` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(read_first), (&raw mut loads).cast()) };
    loads
}

/// The first loaded library whose file name starts with `prefix`.
pub fn find_loaded(prefix: &str) -> Option<PathBuf> {
    unsafe extern "C" fn collect(info: *mut libc::dl_phdr_info, _: usize, paths: *mut c_void) -> c_int {
        // SAFETY: the dynamic loader passes a valid record, and `paths` is the vector below.
        unsafe {
            if !(*info).dlpi_name.is_null() {
                (*paths.cast::<Vec<PathBuf>>()).push(path_from(CStr::from_ptr((*info).dlpi_name)));
            }
        }
        0
    }
    let mut paths: Vec<PathBuf> = Vec::new();
    // SAFETY: `collect` has the right signature, and `paths` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut paths).cast()) };
    paths.into_iter().find(|path| name_starts_with(path, prefix))
}

/// Machine code that the dynamic loader has mapped.
#[derive(PartialEq, Eq, Hash)]
pub struct Segment {
    /// Where it is.
    pub addresses: Range<u64>,
    /// What was added to its file's virtual addresses.
    pub bias: u64,
    /// Its file, or an empty path for the program.
    pub file: PathBuf,
}

/// Those of the program and of every library.
pub fn executable_segments() -> Vec<Segment> {
    unsafe extern "C" fn collect(info: *mut libc::dl_phdr_info, _: usize, segments: *mut c_void) -> c_int {
        // SAFETY: the dynamic loader passes a valid record with its headers, and `segments` is the vector below.
        unsafe {
            let (info, segments) = (&*info, &mut *segments.cast::<Vec<Segment>>());
            let name = if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) };
            for header in super::c_list(info.dlpi_phdr, info.dlpi_phnum.into()) {
                if header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_X != 0 {
                    let (bias, start) = (info.dlpi_addr, info.dlpi_addr.wrapping_add(header.p_vaddr));
                    let addresses = start..start.wrapping_add(header.p_memsz);
                    segments.push(Segment { addresses, bias, file: path_from(name) });
                }
            }
        }
        0
    }
    let mut segments: Vec<Segment> = Vec::new();
    // SAFETY: `collect` has the right signature, and `segments` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut segments).cast()) };
    segments
}

/// Whether the last part of `path` starts with `prefix`.
pub fn name_starts_with(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes()))
}

fn path_from(name: &CStr) -> PathBuf {
    OsStr::from_bytes(name.to_bytes()).into()
}
