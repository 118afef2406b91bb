//! The kernel's tracepoints: `subsystem:event`.

use super::event::{Event, Modes};
use super::shortage;
use crate::model::error::{Error, Result};
use crate::model::names;
use perf_event_open_sys::bindings as abi;
use std::io;
use std::path::Path;

/// The tracepoint called `name`. `None` if the name is not of that form, or of no subsystem.
pub fn find(name: &str) -> Result<Option<Event>> {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    // Vendors' names have the same form, but in capitals.
    let is_subsystem = |word: &str| is_word(word) && !word.bytes().any(|byte| byte.is_ascii_uppercase());
    match name.split_once(':') {
        Some((subsystem, point)) if is_subsystem(subsystem) && is_word(point) => {
            find_in(folder()?, subsystem, point)
        }
        _ => Ok(None),
    }
}

/// The names of the tracepoints that match `subsystem:point`, where both parts may have `*` and `?`.
pub fn matching(subsystem: &str, point: &str) -> Result<Vec<String>> {
    /// Each takes a descriptor on each thread, and the kernel tens of milliseconds to close.
    const MOST: usize = 512;
    let folder = folder()?;
    std::fs::read_dir(folder).map_err(|error| unreadable(&error))?;
    let mut found = Vec::new();
    for subsystem in children(folder).filter(|name| names::glob(subsystem, name)) {
        let folder = folder.join(&subsystem);
        let points = children(&folder)
            .filter(|name| names::glob(point, name) && folder.join(name).join("id").exists());
        found.extend(points.map(|point| format!("{subsystem}:{point}")));
    }
    found.sort_unstable();
    match found.len() {
        0 => Err(Error::unknown(format!(
            "no tracepoint in {} matches '{subsystem}:{point}'; the wildcards are * and ?",
            folder.display()
        ))),
        1..=MOST => Ok(found),
        count => Err(Error::invalid(format!(
            "{count} tracepoints match '{subsystem}:{point}', and the limit is {MOST}; narrow the pattern"
        ))),
    }
}

/// The tracepoint that has the number `id` until the next boot.
pub fn with_id(id: u64) -> Result<Option<Event>> {
    let folder = folder()?;
    let search = |subsystem: String| {
        let mut points = children(&folder.join(&subsystem));
        points.find_map(|point| {
            read(folder, &subsystem, &point).ok().filter(|event| event.encoding.config[0] == id)
        })
    };
    Ok(children(folder).find_map(search))
}

fn find_in(folder: &Path, subsystem: &str, point: &str) -> Result<Option<Event>> {
    match read(folder, subsystem, point) {
        Ok(event) => Ok(Some(event)),
        Err(error) if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Err(unreadable(&error))
        }
        Err(_) if !folder.join(subsystem).is_dir() => Ok(None),
        Err(_) => {
            let known: Vec<String> =
                children(&folder.join(subsystem)).map(|point| format!("{subsystem}:{point}")).collect();
            let unknown =
                names::unknown_counter(&format!("{subsystem}:{point}"), known.iter().map(String::as_str));
            Err(Error::unknown(format!("{unknown} but the tracepoints, which are in {}", folder.display())))
        }
    }
}

fn read(folder: &Path, subsystem: &str, point: &str) -> io::Result<Event> {
    let id = std::fs::read_to_string(folder.join(subsystem).join(point).join("id"))?;
    let id = id.trim().parse().map_err(io::Error::other)?;
    let description = format!("Times that the kernel passed its tracepoint {point}");
    let event =
        Event::new(format!("{subsystem}:{point}"), description, abi::PERF_TYPE_TRACEPOINT, [id, 0, 0]);
    Ok(event.with_kernel(Modes::KernelOnly))
}

fn folder() -> Result<&'static Path> {
    let [own, in_debugfs] = ["/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"].map(Path::new);
    match own.metadata() {
        Ok(_) => Ok(own),
        Err(_) if in_debugfs.exists() => Ok(in_debugfs),
        Err(error) => Err(unreadable(&error)),
    }
}

fn unreadable(error: &io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::NotFound => Error::unavailable(
            "tracepoints need tracefs, which is not mounted; run `sudo mount -t tracefs none /sys/kernel/tracing`",
        ),
        io::ErrorKind::PermissionDenied => Error::unavailable(
            "this user may not read /sys/kernel/tracing, which has the tracepoints' numbers; \
             run as root, or mount it with a gid= of this user's",
        ),
        _ => shortage::unreadable("/sys/kernel/tracing", error),
    }
}

fn children(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.path().is_dir()).filter_map(|entry| entry.file_name().into_string().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tracepoint_counts_in_the_kernel_and_a_typo_gets_its_neighbours() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(folder.path().join("sched/sched_switch")).unwrap();
        std::fs::write(folder.path().join("sched/sched_switch/id"), "316\n").unwrap();
        let encoding = find_in(folder.path(), "sched", "sched_switch").unwrap().unwrap().encoding;
        assert_eq!((encoding.kind, encoding.config[0], encoding.exclude_kernel), (2, 316, false));
        let typo = find_in(folder.path(), "sched", "sched_swich").unwrap_err();
        assert!(typo.message().contains("did you mean sched:sched_switch"), "{typo}");
        assert_eq!(find_in(folder.path(), "other", "thing"), Ok(None));
    }

    #[test]
    fn a_name_cannot_leave_the_folder() {
        assert_eq!(find("..:.."), Ok(None));
    }
}
