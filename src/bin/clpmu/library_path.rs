//! Finding the shared library that belongs to this command.

use clpmu::model::error::{Error, Result};
use clpmu::sys::process;
use std::path::PathBuf;

const VARIABLE: &str = "CLPMU_LIBRARY";

/// The library: where the variable says, beside the command, or in its installation's library folder.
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
    let multiarch = format!("../lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = [".", "../lib", "../lib64", &multiarch]
        .map(|folder| command.parent().unwrap_or(&command).join(folder));
    let candidates =
        folders.iter().flat_map(|folder| [folder.join(env!("CLPMU_SONAME")), folder.join("libclpmu.so")]);
    candidates.into_iter().find_map(|path| path.canonicalize().ok()).ok_or_else(|| {
        Error::unavailable(format!(
            "libclpmu.so is not installed beside this command; \
             run `cargo build --release` in clpmu's source and set {VARIABLE} to its target/release/libclpmu.so"
        ))
    })
}
