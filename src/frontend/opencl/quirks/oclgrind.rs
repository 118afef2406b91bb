//! Oclgrind's driver exports `cl*` names, and its own table binds to ours when we are preloaded.

use crate::sys::library::{self, Library};

/// The function called `name` of the driver that made `object`, if it exports one. Passing such a driver's
/// call on to the loader would bring it back to us for ever.
///
/// # Safety
/// `object` must be null or the first argument of `name`, and `F` that function's type.
pub unsafe fn drivers_own<F: Copy>(object: usize, name: &str) -> Option<F> {
    // The first argument of these two is no object.
    if object == 0 || matches!(name, "clGetExtensionFunctionAddress" | "clWaitForEvents") {
        return None;
    }
    // SAFETY: every OpenCL object starts with the address of its driver's table.
    unsafe {
        let file = library::file_of(*(object as *const usize))?;
        let driver = Library::if_loaded(&file)?;
        (library::file_of(driver.address(name)?)? == file).then(|| driver.symbol(name))?
    }
}
