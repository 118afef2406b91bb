//! Loading CUPTI and calling it.

use super::abi::{self, Call};
use super::errors::{explain, nonsense};
use super::memory::{owned_text, owned_texts};
use super::search::{self, VARIABLE};
use crate::model::error::{Error, Result};
use crate::sys::library::{self, Library};
use std::ffi::c_void;
use std::path::Path;
use std::sync::OnceLock;

/// CUPTI's number for CUDA 12.6, which brought PM sampling.
const OLDEST_VERSION: u32 = 24;
const HOW_TO_INSTALL: &str = "install CUDA 12.6 or later, or run `pip install nvidia-cuda-cupti`";

type Function = unsafe extern "C" fn(*mut c_void) -> u32;

/// The loaded library.
pub struct Cupti {
    functions: Vec<(&'static str, Function)>,
    get_timestamp: unsafe extern "C" fn(*mut u64) -> u32,
    /// Without a GPU this is an error, and the host half still works.
    initialized: Result<()>,
}

impl Cupti {
    /// Finds and loads it, once.
    pub fn get() -> Result<&'static Self> {
        static LOADED: OnceLock<Result<Cupti>> = OnceLock::new();
        LOADED.get_or_init(Self::find).as_ref().map_err(Error::clone)
    }

    fn find() -> Result<Self> {
        let mut failure = None;
        for candidate in search::candidates() {
            match Library::load(&candidate) {
                Ok(library) => match Self::bind(&library, &candidate) {
                    Ok(cupti) => return Ok(cupti),
                    Err(error) => drop(failure.get_or_insert(error)),
                },
                Err(error) if candidate.is_absolute() => {
                    let message =
                        format!("CUPTI cannot be loaded ({error}); {HOW_TO_INSTALL}, or correct {VARIABLE}");
                    failure.get_or_insert(Error::unavailable(message));
                }
                Err(_) => {}
            }
        }
        Err(failure.unwrap_or_else(|| {
            Error::unavailable(format!(
                "NVIDIA's CUPTI was not found; {HOW_TO_INSTALL}, or set {VARIABLE} to its folder"
            ))
        }))
    }

    fn bind(library: &Library, path: &Path) -> Result<Self> {
        let old = |sign: &str| {
            Error::unavailable(format!("{} is too old ({sign}); {HOW_TO_INSTALL}", path.display()))
        };
        let lacks = |name: &str| old(&format!("it lacks {name}"));
        let mut version = 0;
        // SAFETY: the types are those of CUPTI's headers, and `version` is a valid place.
        let mut cupti = unsafe {
            let get_version: unsafe extern "C" fn(*mut u32) -> u32 =
                library.symbol("cuptiGetVersion").ok_or_else(|| lacks("cuptiGetVersion"))?;
            if let code @ 1.. = get_version(&mut version) {
                return Err(explain("cuptiGetVersion", code));
            }
            if version < OLDEST_VERSION {
                return Err(old(&format!("its API version is {version}")));
            }
            let bind = |&name: &&'static str| Ok((name, library.symbol(name).ok_or_else(|| lacks(name))?));
            Self {
                functions: abi::FUNCTIONS.iter().map(bind).collect::<Result<_>>()?,
                get_timestamp: library
                    .symbol("cuptiGetTimestamp")
                    .ok_or_else(|| lacks("cuptiGetTimestamp"))?,
                initialized: Ok(()),
            }
        };
        // CUPTI asks for these by bare name, which fails unless its folder is on the search path.
        let file = library::file_of(cupti.get_timestamp as usize).unwrap_or_default();
        for companion in ["libnvperf_host.so", "libnvperf_target.so"] {
            let _ = Library::load(file.with_file_name(companion));
        }
        log::info!("loaded {}, API version {version}", file.display());
        // SAFETY: the call takes no pointer.
        cupti.initialized = unsafe { cupti.call(abi::ProfilerInitialize::default()) }.map(drop);
        Ok(cupti)
    }

    /// The name of a CUDA device's chip, such as `GH100`.
    pub fn chip_name(&self, device_index: usize) -> Result<String> {
        self.initialized.clone()?;
        // SAFETY: the call takes no pointer, and gives a C string.
        let name = unsafe {
            owned_text(
                self.call(abi::GetChipName { deviceIndex: device_index, ..Default::default() })?.pChipName,
            )
        };
        if name.is_empty() { Err(nonsense("no name for the GPU's chip")) } else { Ok(name) }
    }

    /// The chips whose metrics this CUPTI knows.
    pub fn supported_chips(&self) -> Result<Vec<String>> {
        // SAFETY: the call takes no pointer, and gives a list of C strings.
        unsafe {
            self.call(abi::GetSupportedChips::default())
                .and_then(|chips| owned_texts(chips.ppChipNames, chips.numChips))
        }
    }

    /// The present time on the clock that stamps samples.
    pub fn timestamp(&self) -> Result<u64> {
        let mut now = 0;
        // SAFETY: `now` is a valid place.
        match unsafe { (self.get_timestamp)(&mut now) } {
            0 => Ok(now),
            code => Err(explain("cuptiGetTimestamp", code)),
        }
    }

    /// Makes a call, and gives back its parameters with the results in them.
    ///
    /// # Safety
    /// The pointers in `parameters` must be as the function's documentation asks.
    pub(super) unsafe fn call<C: Call>(&self, parameters: C) -> Result<C> {
        // SAFETY: the contract is the same.
        match unsafe { self.call_for_code(parameters) } {
            (0, results) => Ok(results),
            (code, _) => Err(explain(C::FUNCTION, code)),
        }
    }

    /// # Safety
    /// As for [`Self::call`].
    pub(super) unsafe fn call_for_code<C: Call>(&self, parameters: C) -> (u32, C) {
        let mut parameters = parameters.sized();
        let function = self.functions.iter().find(|(name, _)| *name == C::FUNCTION);
        // SAFETY: the function is the one for this structure, and the caller vouches for its pointers.
        let code = function.map(|(_, function)| unsafe { function((&raw mut parameters).cast()) });
        (code.unwrap_or(abi::ERROR_NOT_INITIALIZED), parameters)
    }
}

#[cfg(test)]
impl Cupti {
    /// One whose every call fails.
    pub fn broken() -> &'static Self {
        extern "C" fn get_timestamp(_: *mut u64) -> u32 {
            abi::ERROR_NOT_INITIALIZED
        }
        static BROKEN: Cupti = Cupti { functions: Vec::new(), get_timestamp, initialized: Ok(()) };
        &BROKEN
    }
}
