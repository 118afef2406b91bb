//! Loading the user's metric files.

use crate::model::error::{Error, Result};
use crate::model::metric::Definitions;
use crate::sys::process;
use std::ffi::OsString;
use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;

/// The variable that lists the files.
pub const VARIABLE: &str = "CLPMU_METRICS";

const MAX_FILE_BYTES: u64 = 1 << 20;

static NAMED_FILES: OnceLock<OsString> = OnceLock::new();

/// Takes these files in place of those that [`VARIABLE`] lists. It must come before [`definitions`].
pub fn use_files(files: OsString) {
    NAMED_FILES.get_or_init(|| files);
}

/// The user's definitions, then the built-in ones.
pub fn definitions() -> Result<&'static Definitions> {
    static LOADED: OnceLock<Result<Definitions>> = OnceLock::new();
    let load = || {
        let mut all = Definitions::default();
        let files = NAMED_FILES.get().cloned().or_else(|| process::setting(VARIABLE)).unwrap_or_default();
        for file in std::env::split_paths(&files).filter(|file| !file.as_os_str().is_empty()) {
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            read(&file)
                .and_then(|bytes| all.add_file(&name, &bytes))
                .map_err(|error| error.about(format_args!("metric file {}", file.display())))?;
        }
        all.add_built_in().map(|()| all)
    };
    LOADED.get_or_init(load).as_ref().map_err(Error::clone)
}

/// The bytes of a file that a user wrote, which may have 1 MiB.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::invalid(format!("cannot be read: {error}")))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::invalid("it is larger than the limit of 1 MiB; split it"));
    }
    Ok(bytes)
}
