//! Making AMD's OpenCL runtime read its counters, in a program that was started to be counted.

use crate::api::guard;
use crate::backend::passthrough::READ_MODE_VARIABLE;
use crate::settings::Settings;
use crate::sys::library::{self, Library};
use crate::sys::process;
use std::ffi::c_char;

/// At load, because aqlprofile reads the variable once, and only one thread may change the environment.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    let _ = guard::boundary(|| {
        // SAFETY: glibc defines this symbol as one byte.
        let is_alone = || unsafe {
            Library::global().symbol::<*const c_char>("__libc_single_threaded").is_some_and(|flag| *flag != 0)
        };
        if Settings::requested()
            && std::env::var_os(READ_MODE_VARIABLE).is_none()
            && has_amds_driver()
            && is_alone()
        {
            // SAFETY: the process has one thread, so nobody reads the environment meanwhile.
            unsafe { std::env::set_var(READ_MODE_VARIABLE, "0") };
        }
    });
}

/// Whether the loader will find ROCm's `amdocl64*.icd`.
fn has_amds_driver() -> bool {
    let vendors = process::setting("OCL_ICD_VENDORS").unwrap_or_else(|| "/etc/OpenCL/vendors".into());
    std::fs::read_dir(vendors)
        .is_ok_and(|files| files.flatten().any(|file| library::name_starts_with(&file.path(), "amdocl")))
}
