//! A file that grows through a shared mapping.
//!
//! Appending makes no system call, and what was appended survives `_exit` and `SIGKILL`. No descriptor
//! stays open, so the host cannot close it or have a child inherit it.

use super::process;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

/// How much is mapped at a time. It is a multiple of every page size.
const CHUNK_BYTES: usize = 256 * 1024;

/// A new file, written from start to end.
pub struct MappedFile {
    path: PathBuf,
    identity: (u64, u64),
    chunk: Mapping,
    chunk_offset: u64,
    length: u64,
}

impl MappedFile {
    /// Creates `path`. It fails if anything is there already, even a dangling link.
    pub fn create(path: &Path) -> io::Result<Self> {
        // Whatever the umask, no one else may write: cutting the file short would end the host with SIGBUS.
        let file = OpenOptions::new().read(true).write(true).create_new(true).mode(0o644).open(path)?;
        let started = identity(&file).and_then(|identity| {
            let chunk = Mapping::reserve_chunk(&file, 0, 1)?;
            Ok(Self { path: path.to_owned(), identity, chunk, chunk_offset: 0, length: 0 })
        });
        started.inspect_err(|_| drop(std::fs::remove_file(path)))
    }

    /// Appends `bytes`. The first byte is stored last, so a reader that finds it non-zero finds them all.
    ///
    /// A zero byte always follows, by which a reader tells an unfinished file from one that was truncated.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some((&first, rest)) = bytes.split_first() else { return Ok(()) };
        if self.length + bytes.len() as u64 >= self.chunk_offset + self.chunk.length as u64 {
            const LARGEST_PAGE: u64 = 64 * 1024;
            let offset = self.length / LARGEST_PAGE * LARGEST_PAGE;
            let needed = (self.length - offset) as usize + bytes.len() + 1;
            self.chunk = Mapping::reserve_chunk(&self.reopen()?, offset, needed)?;
            self.chunk_offset = offset;
        }
        // SAFETY: the check above leaves `bytes.len()` mapped bytes at this place, which only we write.
        unsafe {
            let place = self.chunk.start.add((self.length - self.chunk_offset) as usize);
            std::ptr::copy_nonoverlapping(rest.as_ptr(), place.add(1), rest.len());
            AtomicU8::from_ptr(place).store(first, Ordering::Release);
        }
        self.length += bytes.len() as u64;
        Ok(())
    }

    /// The `index`th 64-bit word of the file, which must lie in its first page and be appended already.
    pub fn word(&self, index: usize) -> io::Result<MappedWord> {
        let bytes = (index + 1) * size_of::<u64>();
        if bytes as u64 > self.length.min(4096) {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        Ok(MappedWord { mapping: Mapping::reserve(&self.reopen()?, 0, bytes)?, index })
    }

    /// Gives back the space that was reserved but not written.
    pub fn finish(self) -> io::Result<()> {
        self.reopen()?.set_len(self.length)
    }

    fn reopen(&self) -> io::Result<File> {
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(&self.path)?;
        if identity(&file)? != self.identity {
            return Err(io::Error::other("another file has taken its place"));
        }
        Ok(file)
    }
}

/// A little-endian counter inside a [`MappedFile`].
pub struct MappedWord {
    mapping: Mapping,
    index: usize,
}

impl MappedWord {
    /// Adds `amount`.
    pub fn add(&self, amount: u64) {
        // SAFETY: the mapping is page-aligned and covers the word, which is only accessed atomically.
        let word = unsafe { AtomicU64::from_ptr(self.mapping.start.cast::<u64>().add(self.index)) };
        word.fetch_add(amount, Ordering::Relaxed);
    }
}

fn identity(file: &File) -> io::Result<(u64, u64)> {
    file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

struct Mapping {
    start: *mut u8,
    length: usize,
}

// SAFETY: the mapping belongs to no thread; shared references only reach it through atomics.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// At least `needed` bytes: whole chunks, or what little room is left.
    fn reserve_chunk(file: &File, offset: u64, needed: usize) -> io::Result<Self> {
        const BLOCK_BYTES: usize = 4096;
        Self::reserve(file, offset, needed.next_multiple_of(CHUNK_BYTES))
            .or_else(|_| Self::reserve(file, offset, needed.next_multiple_of(BLOCK_BYTES)))
    }

    /// Allocates the blocks first: on a full disk that is an error here, and not `SIGBUS` later.
    fn reserve(file: &File, offset: u64, length: usize) -> io::Result<Self> {
        if offset + length as u64 > process::file_size_limit() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        loop {
            // SAFETY: the descriptor is open, and no memory is passed.
            match unsafe {
                libc::posix_fallocate(file.as_raw_fd(), offset as libc::off_t, length as libc::off_t)
            } {
                0 => break,
                libc::EINTR => {}
                code => return Err(io::Error::from_raw_os_error(code)),
            }
        }
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: this maps fresh address space, and the file is long enough.
        let start = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                length,
                access,
                libc::MAP_SHARED,
                file.as_raw_fd(),
                offset as libc::off_t,
            )
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let mapping = Self { start: start.cast(), length };
        // A copy-on-write file system may find that it is full only when a page is first written.
        // SAFETY: this faults in our own mapping, and changes no byte.
        let failed = unsafe { libc::madvise(start, length, libc::MADV_POPULATE_WRITE) } != 0;
        if failed && io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT) {
            return Err(io::Error::from_raw_os_error(libc::ENOSPC));
        }
        Ok(mapping)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: we mapped this range, and no reference into it outlives `self`.
        unsafe { libc::munmap(self.start.cast(), self.length) };
    }
}
