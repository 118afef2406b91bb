//! Finding the shared library that belongs to this command.

use clpmu::model::error::{Error, Result};
use clpmu::sys::process;
use std::path::{Path, PathBuf};

const VARIABLE: &str = "CLPMU_LIBRARY";

/// The library: where the variable says, beside the command, in its Python package, or in its installation's
/// library folder.
pub fn find() -> Result<PathBuf> {
    if let Some(named) = process::setting(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from) {
        return named.canonicalize().ok().filter(|path| path.is_file()).ok_or_else(|| {
            Error::invalid(format!(
                "{VARIABLE}={} is not a file; name libclpmu.so, or unset it",
                named.display()
            ))
        });
    }
    let command = std::env::current_exe().unwrap_or_default();
    let bin = command.parent().unwrap_or(&command);
    let prefix = bin.join("..");
    let multiarch = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let installed = ["lib", "lib64", &multiarch].map(|folder| prefix.join(folder));
    let folders = [bin.to_owned()].into_iter().chain(python_package(&prefix)).chain(installed);
    let candidates =
        folders.flat_map(|folder| [folder.join(env!("CLPMU_SONAME")), folder.join("libclpmu.so")]);
    candidates.into_iter().find_map(|path| path.canonicalize().ok()).ok_or_else(|| {
        Error::unavailable(format!(
            "libclpmu.so is not installed beside this command; \
             run `cargo build --release` in clpmu's source and set {VARIABLE} to its target/release/libclpmu.so"
        ))
    })
}

/// The library folder of the package that pip installed with this command. The Pythons of one prefix share its `bin`,
/// so only a package of the command's own version will do.
fn python_package(prefix: &Path) -> Option<PathBuf> {
    let pythons =
        ["lib", "lib64"].into_iter().flat_map(|lib| prefix.join(lib).read_dir()).flatten().flatten();
    let pythons = pythons.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"py"));
    let sites =
        pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.path().join(site)));
    // With --target, the packages are beside `bin`.
    let mut sites = [prefix.to_owned()].into_iter().chain(sites);
    let record = concat!("clpmu-", env!("CARGO_PKG_VERSION"), ".dist-info");
    sites.find(|site| site.join(record).is_dir()).map(|site| site.join("clpmu/lib"))
}
