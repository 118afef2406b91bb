//! Where CUPTI may be installed.

use crate::sys::environment::is_privileged;
use crate::sys::{library, process};
use std::path::{Path, PathBuf};

/// The variable that names CUPTI's file or folder.
pub const VARIABLE: &str = "CLPMU_CUPTI";

const FILES: [&str; 3] = ["libcupti.so.13", "libcupti.so.12", "libcupti.so"];

/// What to try, best first. Bare names go to the dynamic loader's own search.
pub fn candidates() -> Vec<PathBuf> {
    if let Some(named) = process::setting(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from) {
        return if named.is_dir() { files_in(&named).collect() } else { vec![named] };
    }
    // Two CUPTIs in one process would fight over the driver.
    if let Some(loaded) = library::find_loaded("libcupti.so") {
        return vec![loaded];
    }
    let folders = toolkit_folders().into_iter().chain(pip_folders());
    FILES
        .map(PathBuf::from)
        .into_iter()
        .chain(folders.flat_map(|folder| files_in(&folder).collect::<Vec<_>>()))
        .collect()
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    FILES.iter().map(|file| folder.join(file)).filter(|path| path.is_file())
}

fn toolkit_folders() -> Vec<PathBuf> {
    let mut roots = from_variables(&["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]);
    roots.extend(children(Path::new("/usr/local"), "cuda"));
    roots.extend(children(Path::new("/opt"), "cuda"));
    roots
        .iter()
        .flat_map(|root| ["extras/CUPTI/lib64", "lib64", "lib"].map(|folder| root.join(folder)))
        .collect()
}

/// The folders of NVIDIA's `nvidia-cuda-cupti` package, in each Python that is at hand.
fn pip_folders() -> Vec<PathBuf> {
    // pip puts the command in PREFIX/bin, and the library in SITE/clpmu/lib. With --target, PREFIX is SITE.
    let (own_prefix, own_site) = (above_own_folder("bin"), above_own_folder("clpmu/lib"));
    let own_site = own_site.or(own_prefix.clone());
    let mut prefixes = Vec::from_iter(own_prefix);
    prefixes.extend(from_variables(&["VIRTUAL_ENV", "CONDA_PREFIX"]));
    prefixes.extend(own_virtual_environment());
    let path = process::setting("PATH").unwrap_or_default();
    let with_python =
        std::env::split_paths(&path).filter(|bin| bin.is_absolute() && bin.join("python3").exists());
    prefixes.extend(with_python.filter_map(|bin| bin.parent().map(Path::to_owned)));
    let home = from_variables(&["HOME"]);
    prefixes.extend(home.iter().map(|home| home.join(".local")));
    // Only pyenv's shims are on the path, so each of its Pythons is tried.
    let pyenvs =
        from_variables(&["PYENV_ROOT"]).into_iter().chain(home.iter().map(|home| home.join(".pyenv")));
    prefixes.extend(pyenvs.flat_map(|root| children(&root.join("versions"), "")));
    prefixes.push("/usr/local".into());
    let pythons = prefixes.iter().flat_map(|prefix| children(&prefix.join("lib"), "python3"));
    let sites = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|site| python.join(site)));
    let packages = own_site.into_iter().chain(sites).flat_map(|site| children(&site.join("nvidia"), "cu"));
    packages.map(|package| package.join("lib")).collect()
}

/// If the path of the folder that holds this copy of clpmu ends in `ending`: the part before that.
fn above_own_folder(ending: &str) -> Option<PathBuf> {
    let file = if library::is_in_program() { std::env::current_exe().ok() } else { library::own_file() };
    // A set-uid program's caller can make a hard link to it anywhere.
    let file = file.filter(|_| !is_privileged())?.canonicalize().ok()?;
    let folder = file.parent().filter(|folder| folder.ends_with(ending))?;
    folder.ancestors().nth(Path::new(ending).components().count()).map(Path::to_owned)
}

/// The environment of a program that was started as `venv/bin/python`, with no activation.
fn own_virtual_environment() -> Option<PathBuf> {
    // A set-uid program's caller chooses its arguments.
    let program = std::env::args_os().next().filter(|_| !is_privileged())?;
    let prefix = Path::new(&program).parent()?.parent()?;
    std::path::absolute(prefix.join(".")).ok().filter(|prefix| prefix.join("pyvenv.cfg").is_file())
}

fn from_variables(names: &[&str]) -> Vec<PathBuf> {
    names
        .iter()
        .filter_map(|name| process::setting(name))
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .collect()
}

/// The entries of `folder` whose names start with `prefix`, the highest version first.
fn children(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut found: Vec<PathBuf> = entries.filter(|path| library::name_starts_with(path, prefix)).collect();
    found.sort_by_cached_key(|path| std::cmp::Reverse((version_of(path), path.clone())));
    found
}

/// The numbers in a folder's name. Plain `cuda` is the version that the machine has chosen, and so comes first.
fn version_of(folder: &Path) -> Vec<u32> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let numbers = Vec::from_iter(
        name.split(|sign: char| !sign.is_ascii_digit()).filter_map(|digits| digits.parse().ok()),
    );
    if name == "cuda" { vec![u32::MAX] } else { numbers }
}
