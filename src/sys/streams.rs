//! Writing to the stderr or stdout that the process started with, whatever the program does to them.
//!
//! A program may close descriptor 2 or point it at a file of its own, and our text must not go there. A
//! duplicate would be the easy answer, but whoever reads a pipe would then wait for a daemon that has closed
//! it. So only the file's identity is kept, and a way to that file is looked for at each write.

use super::{environment, signals};
use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, IsTerminal, Seek, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The process's first stdout.
pub static STDOUT: Stream = Stream::new(libc::STDOUT_FILENO);
/// The process's first stderr.
pub static STDERR: Stream = Stream::new(libc::STDERR_FILENO);

/// A standard stream.
pub struct Stream {
    number: RawFd,
    /// `None` inside if the process started without this stream.
    original: OnceLock<Option<Original>>,
}

impl Stream {
    const fn new(number: RawFd) -> Self {
        Self { number, original: OnceLock::new() }
    }

    /// The stream that a path such as `/dev/stderr` stands for.
    pub fn named(path: &Path) -> Option<&'static Self> {
        match path.to_str()? {
            "/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1" => Some(&STDOUT),
            "/dev/stderr" | "/dev/fd/2" | "/proc/self/fd/2" => Some(&STDERR),
            _ => None,
        }
    }

    /// Notes which file the stream is now. It opens nothing, and only the first call counts.
    pub fn remember(&self) {
        self.original();
    }

    /// Writes to the remembered file, or fails if there is no way to it. That raises no signal.
    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        let gone = || io::Error::new(io::ErrorKind::NotConnected, "the program has closed it");
        let original = self.original().ok_or_else(gone)?;
        let own = if original.is_at(self.number) { Some(self.number) } else { original.other_descriptor() };
        signals::without_write_signals(|| match own {
            Some(number) => write_all(&borrow(number), bytes),
            None => write_all(&original.open_again(self.number).ok_or_else(gone)?, bytes),
        })
    }

    fn original(&self) -> Option<&Original> {
        self.original.get_or_init(|| Original::observe(self.number)).as_ref()
    }
}

/// What a stream was when it was remembered.
struct Original {
    metadata: Metadata,
    /// Only where opening the file a second time has no side effect.
    path: Option<PathBuf>,
    /// The process of that time and its parent. After a fork, either may still have the stream.
    holders: [u32; 2],
}

impl Original {
    fn observe(number: RawFd) -> Option<Self> {
        // We may have been loaded late. A descriptor that closes on exec was not inherited.
        // SAFETY: this request takes no argument, and any number may be asked about.
        if !is_writable(number) || unsafe { libc::fcntl(number, libc::F_GETFD) } != 0 {
            return None;
        }
        let file = borrow(number);
        let metadata = file.metadata().ok()?;
        let can_reopen = metadata.is_file() || metadata.file_type().is_fifo() || file.is_terminal();
        let path = can_reopen.then(|| std::fs::read_link(format!("/proc/self/fd/{number}")).ok()).flatten();
        Some(Self { metadata, path, holders: [std::process::id(), parent_id()] })
    }

    /// The time of birth tells a deleted file from a new one that was given its inode number.
    fn is(&self, other: &Metadata) -> bool {
        let identity = |file: &Metadata| (file.dev(), file.ino(), file.created().ok());
        identity(&self.metadata) == identity(other)
    }

    /// Whether writing to descriptor `number` reaches this file.
    fn is_at(&self, number: RawFd) -> bool {
        is_writable(number) && borrow(number).metadata().is_ok_and(|found| self.is(&found))
    }

    /// A descriptor of this process that leads to the end of this file, such as a saved copy of stderr.
    fn other_descriptor(&self) -> Option<RawFd> {
        let listed = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        let numbers = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        // The standard three can be tried even if /proc cannot be read.
        (0..3).chain(numbers).find(|&number| self.is_at(number) && writes_at_end(&borrow(number)))
    }

    /// A new descriptor for this file, from a relative's descriptor `number` or from the file's name.
    fn open_again(&self, number: RawFd) -> Option<File> {
        // A set-uid program must not lend its rights to whoever chose its streams.
        if environment::is_privileged() {
            return None;
        }
        let links = [parent_id(), self.holders[0], self.holders[1]]
            .map(|holder| (holder, PathBuf::from(format!("/proc/{holder}/fd/{number}"))));
        let mut held = links.iter().filter(|(_, link)| link.metadata().is_ok_and(|found| self.is(&found)));
        // A true copy shares the file position, so the relative's next write does not overwrite ours. It is
        // also the only way to a socket.
        let wants_copy = self.metadata.is_file() || self.metadata.file_type().is_socket();
        let mut copies =
            held.clone().filter(|_| wants_copy).filter_map(|&(holder, _)| copy_from(holder, number));
        copies.find(|copy| self.is_at(copy.as_raw_fd())).or_else(|| {
            let path = self.path.as_ref()?;
            held.find_map(|(_, link)| self.open(link)).or_else(|| self.open_by_name(path))
        })
    }

    fn open_by_name(&self, path: &Path) -> Option<File> {
        let found = path.metadata().ok().filter(|found| path.is_absolute() && self.is(found))?;
        // A closed terminal's name and inode number go to the next one that anybody opens.
        let changed = |file: &Metadata| (file.ctime(), file.ctime_nsec());
        if found.file_type().is_char_device() && changed(&found) != changed(&self.metadata) {
            return None;
        }
        self.open(path)
    }

    fn open(&self, path: &Path) -> Option<File> {
        // Without O_NONBLOCK, opening a pipe that nobody reads would wait for ever.
        let flags = libc::O_NONBLOCK | libc::O_NOCTTY;
        let file = OpenOptions::new().append(true).custom_flags(flags).open(path).ok()?;
        self.is_at(file.as_raw_fd()).then(|| {
            // SAFETY: the descriptor is ours alone, and the request takes an integer.
            unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, libc::O_APPEND) };
            file
        })
    }
}

/// One of the program's descriptors, which is never closed through the result.
fn borrow(number: RawFd) -> ManuallyDrop<File> {
    // SAFETY: the file is never dropped, and calls on a number that is not open only fail.
    ManuallyDrop::new(unsafe { File::from_raw_fd(number) })
}

fn status_flags(number: RawFd) -> Option<i32> {
    // SAFETY: this request takes no argument, and any number may be asked about.
    Some(unsafe { libc::fcntl(number, libc::F_GETFL) }).filter(|&flags| flags >= 0)
}

fn is_writable(number: RawFd) -> bool {
    status_flags(number).is_some_and(|flags| flags & libc::O_ACCMODE != libc::O_RDONLY)
}

/// Whether a write would overwrite nothing.
fn writes_at_end(mut file: &File) -> bool {
    let Ok(metadata) = file.metadata() else { return false };
    !metadata.is_file()
        || status_flags(file.as_raw_fd()).is_some_and(|flags| flags & libc::O_APPEND != 0)
        || file.stream_position().is_ok_and(|position| position >= metadata.len())
}

/// A duplicate of another process's descriptor. It needs Linux 5.6, and the right to trace that process.
fn copy_from(process: u32, number: RawFd) -> Option<File> {
    // SAFETY: both calls take only integers, and each gives a new descriptor that nothing else owns.
    unsafe {
        let own = |result: libc::c_long| (result >= 0).then(|| OwnedFd::from_raw_fd(result as RawFd));
        let handle = own(libc::syscall(libc::SYS_pidfd_open, process, 0))?;
        own(libc::syscall(libc::SYS_pidfd_getfd, handle.as_raw_fd(), number, 0)).map(File::from)
    }
}

/// Unlike Rust's own stderr, this takes no lock that a fork child could find held.
fn write_all(mut file: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock && gets_room(file) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Gives the reader of a full stream a second. The program made it non-blocking, so it must not hang here.
fn gets_room(file: &File) -> bool {
    let mut wanted = libc::pollfd { fd: file.as_raw_fd(), events: libc::POLLOUT, revents: 0 };
    // SAFETY: `wanted` is one valid record.
    unsafe { libc::poll(&mut wanted, 1, 1000) != 0 }
}
