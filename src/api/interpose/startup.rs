//! What happens when the library is loaded, and when the process ends. It opens and starts nothing, unless intervals are asked for.

use crate::backend::passthrough::READ_MODE_VARIABLE;
use crate::session::Session;
use crate::session::settings::{self, Settings};
use crate::sys::guard;
use crate::sys::library::{self, Library};
use crate::sys::opencl::drivers;
use crate::sys::process;
use crate::sys::{exit, sanitizer};
use std::ffi::{OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

extern "C" fn on_load() {
    let _ = guard::boundary(|| {
        sanitizer::look_for_race_detector();
        if Settings::requested() {
            process::remember_start();
            Session::remember_start();
            prepare_rocm();
        }
        offer_as_layer();
        warn_if_behind_oclgrind();
        // Last, since it starts a thread.
        if is_shared_library()
            && process::setting(settings::INTERVAL).is_some_and(|period| !period.is_empty())
        {
            Session::start();
        }
    });
}

#[used]
#[unsafe(link_section = ".fini_array")]
static ON_UNLOAD: extern "C" fn() = on_unload;

extern "C" fn on_unload() {
    let _ = guard::boundary(exit::report_last);
}

/// The command holds this code too, and must not measure itself.
fn is_shared_library() -> bool {
    Library::if_loaded(env!("CLPMU_SONAME"))
        .and_then(|first| first.address("clInitLayer"))
        .and_then(library::file_of)
        == library::own_file()
}

/// Adds this file to `OPENCL_LAYERS`, where symbol interposition alone would miss calls: a program that
/// takes its entry points from `dlsym`, or one that was linked with the loader ahead of us.
fn offer_as_layer() -> Option<()> {
    let own = library::own_file()?;
    let global = Library::global();
    let provider = |symbol| global.address(symbol).and_then(library::file_of);
    // Only a copy that was loaded with the program is in its global scope.
    if provider("clInitLayerWithProperties")? != own {
        return None;
    }
    let layers = std::env::var_os(settings::LAYERS).unwrap_or_default();
    let preloaded = lists(&process::setting("LD_PRELOAD").unwrap_or_default(), &own);
    let wanted = preloaded || Settings::requested() || provider("clGetEventInfo")? != own;
    let own = std::path::absolute(&own).ok()?;
    if !wanted || lists(&layers, &own) || own.as_os_str().as_bytes().contains(&b':') {
        return None;
    }
    let layers = if layers.is_empty() { own.into() } else { [layers, own.into()].join(OsStr::new(":")) };
    set_variable(settings::LAYERS, &layers)
}

/// The `oclgrind` command preloads a whole runtime ahead of us, which needs no loader and so passes us no call.
fn warn_if_behind_oclgrind() -> Option<()> {
    let provider = library::file_of(Library::global().address("clEnqueueNDRangeKernel")?)?;
    if library::name_starts_with(&provider, "liboclgrind-rt") && is_shared_library() {
        Session::start()?.warn(
            "oclgrind has preloaded its library ahead of clpmu's, so no kernel is counted; \
             let clpmu start oclgrind itself, as in `clpmu stat -- oclgrind ./app`"
                .to_owned(),
        );
    }
    Some(())
}

/// Sets what ROCm's libraries read once, when they start.
fn prepare_rocm() -> Option<()> {
    let has_opencl = drivers::any_called("amdocl");
    // AMD's OpenCL runtime reads none of the program's own counters without this.
    if has_opencl && process::setting(READ_MODE_VARIABLE).is_none() {
        set_variable(READ_MODE_VARIABLE, "0".as_ref());
    }
    if !(has_opencl || library::find_loaded("libhsa-runtime64").is_some()) || !is_shared_library() {
        return None;
    }
    let (own, tools) = (library::own_file()?, std::env::var_os(settings::HSA_TOOLS).unwrap_or_default());
    let own = std::path::absolute(own).ok().filter(|own| !own.as_os_str().as_bytes().contains(&b' '))?;
    if !lists(&tools, &own) {
        let tools = if tools.is_empty() { own.into() } else { [tools, own.into()].join(OsStr::new(" ")) };
        set_variable(settings::HSA_TOOLS, &tools);
    }
    std::env::var_os(settings::HSA_LOADS_TOOLS)
        .map_or_else(|| set_variable(settings::HSA_LOADS_TOOLS, "1".as_ref()), |_| None)
}

/// Changes the environment, unless another thread might be reading it.
fn set_variable(name: &str, value: &OsStr) -> Option<()> {
    // SAFETY: glibc defines this symbol as one byte, and while it is set the process has one thread.
    unsafe {
        let alone = *Library::global().symbol::<*const c_char>("__libc_single_threaded")? != 0;
        alone.then(|| std::env::set_var(name, value))
    }
}

/// Whether a list of libraries names one with `file`'s name.
fn lists(list: &OsStr, file: &Path) -> bool {
    let mut entries = list.as_bytes().split(|byte| b": ".contains(byte));
    entries.any(|entry| Path::new(OsStr::from_bytes(entry)).file_name() == file.file_name())
}
