//! Settings from the environment, which the program may clear or overwrite while it runs.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

/// The variables that are remembered, by how their names start and by whole names. The rest of the
/// environment is not copied, because a program may clear it to be rid of a secret.
const PREFIXES: [&str; 2] = ["CLPMU_", "HSA_THREAD_TRACE_SELECT_"];
const RANKS: [&str; 4] = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];
const VENDOR_FOLDERS: [&str; 9] = [
    "CUDA_HOME",
    "CUDA_PATH",
    "CONDA_PREFIX",
    "VIRTUAL_ENV",
    "PYENV_ROOT",
    "PATH",
    "HOME",
    "ROCM_PATH",
    "ROCPROFILER_METRICS_PATH",
];

static AT_START: OnceLock<Vec<(OsString, OsString)>> = OnceLock::new();

/// Copies clpmu's settings, so that [`setting`] finds them later. Only the first call counts.
pub fn remember() {
    AT_START.get_or_init(|| std::env::vars_os().filter(|(name, _)| is_remembered(name)).collect());
}

/// An environment variable: its present value, or else the remembered one.
///
/// A set-uid or set-gid program sees none, since its caller wrote them.
pub fn setting(name: &str) -> Option<OsString> {
    if is_privileged() {
        return None;
    }
    let remembered = || AT_START.get()?.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone());
    std::env::var_os(name).or_else(remembered)
}

/// Whether the program has more rights than the user who started it.
pub fn is_privileged() -> bool {
    // SAFETY: getauxval takes any key and touches no memory of ours.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

fn is_remembered(name: &OsStr) -> bool {
    PREFIXES.iter().any(|prefix| name.as_bytes().starts_with(prefix.as_bytes()))
        || RANKS.iter().chain(&VENDOR_FOLDERS).any(|known| name == *known)
}
