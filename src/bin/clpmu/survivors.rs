//! Finding processes that the program started and that have outlived it, such as a daemon.
//!
//! Once its parent has ended, such a process is no longer our descendant. It is known by what it inherited.

use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

/// How long a process gets to follow its parent. Python's resource tracker, for one, needs a moment.
const GRACE: Duration = Duration::from_millis(500);
/// How long a process gets to finish `exec`, during which its environment reads as empty.
const EXEC_GRACE: Duration = Duration::from_millis(50);

/// A process that is still running with the program's settings.
pub struct Survivor {
    pid: u32,
    name: String,
}

impl fmt::Display for Survivor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.pid, self.name)
    }
}

/// The processes that started after us and have `entry` in their environment, or have a file of
/// `private_folder` mapped. The second finds a daemon that has overwritten its environment to set its title.
pub fn find(entry: &[u8], private_folder: Option<&Path>) -> Vec<Survivor> {
    let Some(own) = Status::of(std::process::id()) else { return Vec::new() };
    let folder_name = private_folder.and_then(Path::file_name).map(|name| name.as_bytes());
    let (started, mut was_clear) = (Instant::now(), false);
    loop {
        let (mut found, mut is_unsure) = (Vec::new(), false);
        for (pid, status) in others_since(own.start_time) {
            let Ok(environment) = std::fs::read(format!("/proc/{pid}/environ")) else { continue };
            is_unsure |= environment.is_empty() && started.elapsed() < EXEC_GRACE;
            if environment.split(|&byte| byte == 0).any(|known| known == entry)
                || folder_name.is_some_and(|name| has_mapped(pid, name))
            {
                found.push(Survivor { pid, name: status.name });
            }
        }
        // One look can miss a daemon that forks and exits between the listing and the reading.
        let is_clear = found.is_empty() && !is_unsure;
        if (is_clear && was_clear) || started.elapsed() > GRACE {
            return found;
        }
        was_clear = is_clear;
        if !is_clear {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

/// What `/proc/PID/stat` says of a process.
struct Status {
    name: String,
    start_time: u64,
    /// Zombies and the kernel's threads have none.
    has_memory: bool,
}

impl Status {
    fn of(pid: u32) -> Option<Self> {
        let bytes = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        // As proc(5) numbers them. The name is field 2.
        let field = |number: usize| rest.split_whitespace().nth(number - 3)?.parse::<u64>().ok();
        Some(Self { name: name.to_owned(), start_time: field(22)?, has_memory: field(23)? > 0 })
    }
}

fn others_since(start_time: u64) -> impl Iterator<Item = (u32, Status)> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&pid| pid != std::process::id())
        .filter_map(|pid| Some((pid, Status::of(pid)?)))
        .filter(move |(_, status)| status.start_time >= start_time && status.has_memory)
}

fn has_mapped(pid: u32, folder_name: &[u8]) -> bool {
    std::fs::read(format!("/proc/{pid}/maps"))
        .is_ok_and(|maps| maps.split(|&byte| byte == b'/').any(|part| part == folder_name))
}
