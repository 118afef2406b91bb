//! Loading CUPTI and calling it.

use super::abi;
use super::calls::{Call, Functions};
use super::errors::{explain, nonsense};
use super::memory::{owned_text, owned_texts, zeroed};
use super::nvpw::{self, Nvpw};
use super::search::{self, VARIABLE};
use crate::model::error::{Error, Result};
use crate::sys::cuda;
use crate::sys::library::{self, Library};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// CUPTI's number for CUDA 12.6, which brought PM sampling.
const OLDEST_VERSION: u32 = 24;
/// The first release that is known to keep the count of each unit in an image. 12.6 keeps only their sum.
const KEEPS_UNITS_VERSION: u32 = 26;
/// CUPTI has had this function since 13.2, and from then on does nothing without a driver for CUDA 13.
const MARK_OF_13_2: &str = "cuptiProfilerHostGetSinglePassSets";

/// The loaded library.
pub struct Cupti {
    functions: Functions,
    get_timestamp: unsafe extern "C" fn(*mut u64) -> u32,
    /// Without a GPU this is an error, and the host half still works.
    initialized: Result<()>,
    nvpw: Result<Nvpw>,
    version: u32,
}

/// A CUPTI that has the functions, and has not been started.
struct Candidate {
    library: Library,
    functions: Functions,
    get_timestamp: unsafe extern "C" fn(*mut u64) -> u32,
    version: u32,
}

/// The major release of CUDA that the driver supports, if there is a driver.
#[derive(Clone, Copy)]
struct Driver(Option<u32>);

impl Driver {
    fn is_older_than(self, major: u32) -> bool {
        self.0.is_some_and(|own| own < major)
    }

    fn how_to_install(self) -> &'static str {
        if self.is_older_than(13) {
            "install CUDA 12.6 to 12.9, or run `pip install nvidia-cuda-cupti-cu12`"
        } else {
            "install CUDA 12.6 or later, or run `pip install nvidia-cuda-cupti`"
        }
    }

    fn too_old_for(self, file: &Path) -> Error {
        let (file, advice) = (file.display(), self.how_to_install());
        Error::unavailable(match self.0 {
            Some(major) => format!(
                "{file} is newer than the driver, which is for CUDA {major}; update that, or {advice}"
            ),
            None => format!(
                "{file} is from CUDA 13.2 or later, and does nothing without NVIDIA's driver; \
                 on a machine with none, run `pip install 'nvidia-cuda-cupti<13.2'`"
            ),
        })
    }
}

impl Candidate {
    fn check(library: Library, path: &Path, driver: Driver) -> Result<Self> {
        let old = |sign: &str| {
            Error::unavailable(format!("{} is too old ({sign}); {}", path.display(), driver.how_to_install()))
        };
        let lacks = |name: &str| old(&format!("it lacks {name}"));
        // 13.2 would overflow the stack in the very call that gives its version.
        if library.address(MARK_OF_13_2).is_some() && driver.0.is_none_or(|major| major < 13) {
            return Err(driver.too_old_for(path));
        }
        let mut version = 0;
        // SAFETY: the types are those of CUPTI's headers, and `version` is a valid place.
        let get_timestamp = unsafe {
            let get_version: unsafe extern "C" fn(*mut u32) -> u32 =
                library.symbol("cuptiGetVersion").ok_or_else(|| lacks("cuptiGetVersion"))?;
            if let code @ 1.. = get_version(&mut version) {
                return Err(explain("cuptiGetVersion", code));
            }
            library.symbol("cuptiGetTimestamp")
        };
        if version < OLDEST_VERSION {
            return Err(old(&format!("its API version is {version}")));
        }
        let functions = Functions::bind(&library, abi::FUNCTIONS).map_err(lacks)?;
        Ok(Self {
            library,
            functions,
            get_timestamp: get_timestamp.ok_or_else(|| lacks("cuptiGetTimestamp"))?,
            version,
        })
    }

    /// Before CUDA 13, the version was a serial number.
    fn major(&self) -> u32 {
        (self.version / 10_000).max(12)
    }

    fn file(&self) -> PathBuf {
        library::file_of(self.get_timestamp as usize).unwrap_or_default()
    }

    /// Only one candidate may get this far, as any other would be given this one's NVPW.
    fn start(self, driver: Driver) -> Cupti {
        let file = self.file();
        // CUPTI asks for it by bare name, which fails unless its folder is on the search path.
        if Library::if_loaded(nvpw::FILE).is_none() {
            let _ = Library::load(file.with_file_name(nvpw::FILE));
        }
        log::info!("loaded {}, API version {}", file.display(), self.version);
        // SAFETY: the call takes no pointer.
        let initialized = match unsafe { self.functions.call(abi::ProfilerInitialize::default()) }.0 {
            Some(0) => Ok(()),
            _ if driver.is_older_than(self.major()) => Err(driver.too_old_for(&file)),
            code => {
                Err(explain(abi::ProfilerInitialize::FUNCTION, code.unwrap_or(abi::ERROR_NOT_INITIALIZED)))
            }
        };
        Cupti {
            functions: self.functions,
            get_timestamp: self.get_timestamp,
            initialized,
            nvpw: Nvpw::bind(self.library),
            version: self.version,
        }
    }
}

impl Cupti {
    /// Finds and loads it, once.
    pub fn get() -> Result<&'static Self> {
        static LOADED: OnceLock<Result<Cupti>> = OnceLock::new();
        LOADED.get_or_init(Self::find).as_ref().map_err(Error::clone)
    }

    /// The first that fits the driver. Failing that, the host half of one that is too new for it still works.
    fn find() -> Result<Self> {
        let driver = Driver(cuda::driver_version().map(|version| version / 1000));
        let advice = driver.how_to_install();
        let (mut too_new, mut failure) = (None, None);
        for path in search::candidates() {
            let candidate = match Library::load(&path) {
                Ok(library) => Candidate::check(library, &path, driver),
                Err(error) if path.is_absolute() => Err(Error::unavailable(format!(
                    "CUPTI cannot be loaded ({error}); {advice}, or correct {VARIABLE}"
                ))),
                Err(_) => continue,
            };
            match candidate {
                Ok(candidate) if driver.is_older_than(candidate.major()) => {
                    too_new = too_new.or(Some(candidate))
                }
                Ok(candidate) => return Ok(candidate.start(driver)),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        let missing = || {
            Error::unavailable(format!(
                "NVIDIA's CUPTI was not found; {advice}, or set {VARIABLE} to its folder"
            ))
        };
        too_new.map(|candidate| candidate.start(driver)).ok_or_else(|| failure.unwrap_or_else(missing))
    }

    /// The layer beneath it, unless that lacks the calls for triggered windows.
    pub fn nvpw(&self) -> Result<&Nvpw> {
        self.nvpw.as_ref().map_err(Error::clone)
    }

    /// Fails unless its images have the count of each unit, which extremes need, and so does adding up passes
    /// that each count some of the units.
    pub fn keeps_units(&self) -> Result<()> {
        if self.version >= KEEPS_UNITS_VERSION {
            return Ok(());
        }
        Err(Error::unavailable(
            "this CUPTI keeps only the sum over the GPU's units, and this metric needs each one's count; use CUPTI 12.8 or later",
        ))
    }

    /// The image that says which counters a CUDA device has. This takes its sampler for a moment.
    pub fn availability(&self, device_index: usize) -> Result<Vec<u8>> {
        let query = abi::GetAvailability { deviceIndex: device_index, ..Default::default() };
        // SAFETY: the first call takes no pointer, and the second a buffer of the size given.
        unsafe {
            let mut image = zeroed(self.call(query)?.counterAvailabilityImageSize)?;
            self.call(abi::GetAvailability {
                counterAvailabilityImageSize: image.len(),
                pCounterAvailabilityImage: image.as_mut_ptr(),
                ..query
            })?;
            Ok(image)
        }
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
        // SAFETY: the contract is the same.
        let (code, results) = unsafe { self.functions.call(parameters) };
        (code.unwrap_or(abi::ERROR_NOT_INITIALIZED), results)
    }
}

#[cfg(test)]
impl Cupti {
    /// One whose every call fails.
    pub fn broken() -> &'static Self {
        extern "C" fn get_timestamp(_: *mut u64) -> u32 {
            abi::ERROR_NOT_INITIALIZED
        }
        let nvpw = Err(Error::unavailable("it is broken"));
        Box::leak(Box::new(Self {
            functions: Functions::NONE,
            get_timestamp,
            initialized: Ok(()),
            nvpw,
            version: 0,
        }))
    }
}
