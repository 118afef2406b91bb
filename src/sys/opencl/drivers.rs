//! Which drivers the loader will open, worked out before it has run, and whether it has.

use crate::sys::library::{self, Library};
use crate::sys::process;
use std::path::{Path, PathBuf};

const VENDORS: &str = "/etc/OpenCL/vendors";

/// Whether the file name of one of them, or of the `.icd` file that names it, starts with `name` or `lib` + `name`.
pub fn any_called(name: &str) -> bool {
    let is_called =
        |path: &Path| [name, &format!("lib{name}")].iter().any(|name| library::name_starts_with(path, name));
    let names_it = |icd: &Path| {
        icd.extension().is_some_and(|extension| extension == "icd")
            && std::fs::read_to_string(icd).is_ok_and(|library| is_called(Path::new(library.trim())))
    };
    candidates().iter().any(|path| is_called(path) || names_it(path))
}

/// Whether a loader has opened a driver, as it does when it starts. Asking the loader would start it.
pub fn any_loaded() -> bool {
    // Every driver exports this function. So do loaders and clpmu.
    let exporter =
        |file: PathBuf| library::file_of(Library::if_loaded(file)?.address("clGetExtensionFunctionAddress")?);
    let is_driver =
        |file: PathBuf| !["libOpenCL", "libclpmu"].iter().any(|name| library::name_starts_with(&file, name));
    library::executable_segments().into_iter().filter_map(|segment| exporter(segment.file)).any(is_driver)
}

/// The `.icd` files and the libraries that ocl-icd or Khronos's loader would try.
fn candidates() -> Vec<PathBuf> {
    let setting = |name| process::setting(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = setting("OPENCL_VENDOR_PATH").unwrap_or_else(|| VENDORS.into());
    let chosen = setting("OCL_ICD_VENDORS").unwrap_or_else(|| folder.clone());
    let mut paths = match std::fs::read_dir(&chosen) {
        Ok(files) => files.flatten().map(|file| file.path()).collect(),
        // It is a library, or an `.icd` file that may be named from the usual folder.
        Err(_) => vec![folder.join(&chosen), chosen],
    };
    paths.extend(setting("OCL_ICD_FILENAMES").iter().flat_map(std::env::split_paths));
    paths
}
