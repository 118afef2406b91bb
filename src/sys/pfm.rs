//! libpfm4, which knows the processor vendors' own event names.

use super::layout::vendor_structs;
use super::library::Library;
use super::perf::Encoding;
use crate::model::error::Error;
use crate::sys::sync::lock;
use perf_event_open_sys::bindings::perf_event_attr;
use std::ffi::{CStr, CString, c_char, c_int};
use std::sync::{Mutex, OnceLock};

const SUCCESS: c_int = 0;
const NOT_FOUND: c_int = -4;
const OS_PERF_EVENT: c_int = 1;
const USER_LEVEL: c_int = 1 << 3;
const CORE_PMU: c_int = 1;
const UNIT_MASK: c_int = 1;
const IS_PRESENT: u32 = 1;
/// Above the highest PMU number of any release, which the library does not tell.
const PMU_LIMIT: c_int = 2048;

vendor_structs! {
    PmuInfo = "pfm_pmu_info_t" {
        name: *const c_char, desc: *const c_char, size: usize, pmu: c_int, r#type: c_int, nevents: c_int,
        first_event: c_int, max_encoding: c_int, num_cntrs: c_int, num_fixed_cntrs: c_int, flags: u32,
    }
    EventInfo = "pfm_event_info_t" {
        name: *const c_char, desc: *const c_char, equiv: *const c_char, size: usize, code: u64, pmu: c_int,
        dtype: c_int, idx: c_int, nattrs: c_int, reserved: c_int, flags: u32,
    }
    AttributeInfo = "pfm_event_attr_info_t" {
        name: *const c_char, desc: *const c_char, equiv: *const c_char, size: usize, code: u64, r#type: c_int,
        idx: c_int, ctrl: c_int, flags: u32, defaults: u64,
    }
    EncodeArguments = "pfm_perf_encode_arg_t" {
        attr: *mut perf_event_attr, fstr: *mut *mut c_char, size: usize, idx: c_int, cpu: c_int, flags: c_int,
        pad0: c_int,
    }
}

/// An event as libpfm4 knows it.
pub struct VendorEvent {
    /// Its name, with any unit masks.
    pub name: String,
    /// The vendor's words for it.
    pub description: String,
    /// What to ask the kernel for: user space only, unless the name says otherwise.
    pub encoding: Encoding,
}

/// The loaded and initialised library.
pub struct Pfm {
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
    pmu_info: unsafe extern "C" fn(c_int, *mut PmuInfo) -> c_int,
    next_event: unsafe extern "C" fn(c_int) -> c_int,
    event_info: unsafe extern "C" fn(c_int, c_int, *mut EventInfo) -> c_int,
    attribute_info: unsafe extern "C" fn(c_int, c_int, c_int, *mut AttributeInfo) -> c_int,
    encode: unsafe extern "C" fn(*const c_char, c_int, c_int, *mut EncodeArguments) -> c_int,
}

impl Pfm {
    /// The library, or why it cannot be used. It is never terminated: the host may be using it too.
    pub fn get() -> Result<&'static Self, Error> {
        static PFM: OnceLock<Pfm> = OnceLock::new();
        static LOADING: Mutex<()> = Mutex::new(());
        if let Some(pfm) = PFM.get() {
            return Ok(pfm);
        }
        // A failure is not remembered: it may be a shortage that passes.
        let _loading = lock(&LOADING);
        Self::load().map(|pfm| PFM.get_or_init(|| pfm))
    }

    fn load() -> Result<Self, Error> {
        let library = Library::load("libpfm.so.4")?;
        macro_rules! symbol {
            ($name:literal) => {
                library
                    .symbol($name)
                    .ok_or_else(|| Error::unavailable(concat!("libpfm.so.4 lacks ", $name)))?
            };
        }
        // SAFETY: the types are those of pfmlib.h, and initialising twice is harmless.
        unsafe {
            let initialize: unsafe extern "C" fn() -> c_int = symbol!("pfm_initialize");
            let pfm = Self {
                strerror: symbol!("pfm_strerror"),
                pmu_info: symbol!("pfm_get_pmu_info"),
                next_event: symbol!("pfm_get_event_next"),
                event_info: symbol!("pfm_get_event_info"),
                attribute_info: symbol!("pfm_get_event_attr_info"),
                encode: symbol!("pfm_get_os_event_encoding"),
            };
            match initialize() {
                SUCCESS => Ok(pfm),
                code => Err(Error::unavailable(format!(
                    "libpfm.so.4 did not start: {}",
                    text((pfm.strerror)(code))
                ))),
            }
        }
    }

    /// The event called `name`, `None` if there is none, or what is wrong with its attributes.
    pub fn find(&self, name: &str) -> Result<Option<VendorEvent>, String> {
        let Ok(c_name) = CString::new(name) else { return Ok(None) };
        let mut attr = perf_event_attr::default();
        let mut arguments = EncodeArguments { attr: &raw mut attr, ..Default::default() };
        // SAFETY: the pointers are valid during the call. A size of 0 stands for the first layout.
        match unsafe { (self.encode)(c_name.as_ptr(), USER_LEVEL, OS_PERF_EVENT, &mut arguments) } {
            SUCCESS => {}
            NOT_FOUND => return Ok(None),
            // SAFETY: it gives a static string for any code.
            code => return Err(unsafe { text((self.strerror)(code)) }),
        }
        let encoding = Encoding {
            exclude_user: attr.exclude_user() != 0,
            exclude_kernel: attr.exclude_kernel() != 0,
            // The library clears this bit by itself on x86, where it has no effect.
            exclude_hypervisor: attr.exclude_hv() != 0 || cfg!(target_arch = "x86_64"),
            exclude_guest: attr.exclude_guest() != 0,
            exclude_host: attr.exclude_host() != 0,
            pinned: attr.pinned() != 0,
            exclusive: attr.exclusive() != 0,
            ..Encoding::in_user_space(attr.type_, [attr.config, attr.config1, attr.config2])
        };
        let description =
            self.event(arguments.idx).map(|(_, description, _)| description).unwrap_or_default();
        Ok(Some(VendorEvent { name: name.to_owned(), description, encoding }))
    }

    /// The events of this machine's cores, once for each unit mask.
    pub fn core_events(&self) -> Vec<VendorEvent> {
        let mut events = Vec::new();
        for (pmu, mut index) in (0..PMU_LIMIT).filter_map(|pmu| self.core_pmu(pmu)) {
            while let Some((event, description, attributes)) = self.event(index) {
                let masks = (0..attributes).filter_map(|attribute| self.unit_mask(index, attribute));
                let mut forms: Vec<(String, String)> = masks
                    .map(|(mask, meaning)| {
                        (format!("{pmu}::{event}:{mask}"), format!("{description}: {meaning}"))
                    })
                    .collect();
                if forms.is_empty() {
                    forms.push((format!("{pmu}::{event}"), description));
                }
                events.extend(forms.into_iter().filter_map(|(name, description)| {
                    Some(VendorEvent { description, ..self.find(&name).ok()?? })
                }));
                // SAFETY: it takes any index, and gives -1 after a PMU's last event.
                index = unsafe { (self.next_event)(index) };
            }
        }
        events
    }

    /// Its name and first event.
    fn core_pmu(&self, pmu: c_int) -> Option<(String, c_int)> {
        let mut info = PmuInfo::default();
        // SAFETY: `info` has the first layout, and its text is the library's own.
        unsafe {
            let found = (self.pmu_info)(pmu, &mut info) == SUCCESS;
            (found && info.flags & IS_PRESENT != 0 && info.r#type == CORE_PMU)
                .then(|| (text(info.name), info.first_event))
        }
    }

    /// Its name, description and number of attributes.
    fn event(&self, index: c_int) -> Option<(String, String, c_int)> {
        let mut info = EventInfo::default();
        // SAFETY: `info` has the first layout, and its text is the library's own.
        unsafe {
            (index >= 0 && (self.event_info)(index, OS_PERF_EVENT, &mut info) == SUCCESS)
                .then(|| (text(info.name), text(info.desc), info.nattrs))
        }
    }

    /// Its name and description.
    fn unit_mask(&self, event: c_int, attribute: c_int) -> Option<(String, String)> {
        let mut info = AttributeInfo::default();
        // SAFETY: `info` has the first layout, and its text is the library's own.
        unsafe {
            let found = (self.attribute_info)(event, attribute, OS_PERF_EVENT, &mut info) == SUCCESS;
            (found && info.r#type == UNIT_MASK).then(|| (text(info.name), text(info.desc)))
        }
    }
}

/// # Safety
/// `pointer` must be null or a C string.
unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller vouches for a non-null `pointer`.
    let text = if pointer.is_null() { c"" } else { unsafe { CStr::from_ptr(pointer) } };
    text.to_string_lossy().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    #[ignore = "needs libpfm4's headers; CTest runs it where they are installed"]
    fn layouts_are_libpfms() {
        // The header names its inner structures only for SWIG.
        let assertions = super::layout_assertions().replace("r#", "");
        let named: Vec<&str> = assertions
            .lines()
            .filter(|line| !line.contains("_t.flags") && !line.contains("_t.defaults"))
            .collect();
        let sizes = format!(
            "static_assert(PFM_PMU_INFO_ABI0 == {} && PFM_EVENT_INFO_ABI0 == {} && PFM_ATTR_INFO_ABI0 == {}, \"\");",
            size_of::<super::PmuInfo>(),
            size_of::<super::EventInfo>(),
            size_of::<super::AttributeInfo>(),
        );
        crate::sys::layout::assert_compiles(&["perfmon/pfmlib_perf_event.h"], &(named.join("\n") + &sizes));
    }
}
