//! Link options for the shared library.

use std::path::PathBuf;

const SONAME: &str = "libclpmu.so.0";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=CLPMU_SONAME={SONAME}");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,{SONAME}");
    // Our own references to an interposed name must not bind to the OpenCL loader's.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-Bsymbolic-functions");
    // Queued commands and exit handlers point into the library.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");

    // A program linked in the build folder asks for the library by its SONAME.
    let out_dir = PathBuf::from(std::env::var_os("OUT_DIR").unwrap_or_default());
    if let Some(profile_dir) = out_dir.ancestors().nth(3) {
        let _ = std::os::unix::fs::symlink("libclpmu.so", profile_dir.join(SONAME));
    }
}
