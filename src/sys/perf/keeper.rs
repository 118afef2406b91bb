//! A keeper: a thread with a descriptor table of its own, which holds events that would otherwise use up the
//! program's descriptors. Only that thread can use them, so other threads hand their calls over to it.

use crate::sys::library::Library;
use crate::sys::process::Origin;
use crate::sys::sync::lock;
use crate::sys::threads::{self, ThreadId};
use std::cell::{Cell, UnsafeCell};
use std::ffi::c_int;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

thread_local! {
    static IS_KEEPER: Cell<bool> = const { Cell::new(false) };
}

/// Whether the calling thread is a keeper.
pub fn is_current() -> bool {
    IS_KEEPER.get()
}

/// A running keeper. Dropping it ends the thread.
pub struct Keeper {
    mailbox: Arc<Mailbox>,
    /// Held for the whole of a hand-over.
    turn: Mutex<()>,
    thread: Option<JoinHandle<()>>,
    origin: Origin,
}

type Job<'a> = &'a mut (dyn FnMut() + Send);

struct Mailbox {
    /// Points to a [`Job`] on the stack of a thread that waits for `done`. Null asks the keeper to end.
    job: AtomicPtr<()>,
    posted: Semaphore,
    done: Semaphore,
    thread: AtomicI32,
}

impl Keeper {
    /// Starts one. It fails where the kernel or a sandbox allows no private table.
    pub fn start() -> io::Result<Self> {
        let living = living_threads().ok_or_else(|| io::Error::other("it needs glibc 2.34"))?;
        let (posted, done) = (Semaphore::new(), Semaphore::new());
        let mailbox = Arc::new(Mailbox { job: AtomicPtr::default(), posted, done, thread: 0.into() });
        let shared = Arc::clone(&mailbox);
        let thread = threads::spawn("clpmu-keeper", move || {
            // A program may end by letting its last thread return, and glibc then calls `exit` on that
            // thread. It must not wait for this one, which has none of the program's files to flush to.
            living.fetch_sub(1, Ordering::SeqCst);
            shared.serve();
            living.fetch_add(1, Ordering::SeqCst);
        });
        let thread = Some(thread.map_err(io::Error::other)?);
        let keeper = Self { mailbox, turn: Mutex::new(()), thread, origin: Origin::here() };
        keeper.run(leave_the_programs_table)??;
        Ok(keeper)
    }

    /// The keeper's thread.
    pub fn id(&self) -> ThreadId {
        self.mailbox.thread.load(Ordering::Relaxed)
    }

    /// Runs `job` on the keeper and waits for it, with no allocation. A fork child has no keeper, and gets
    /// `ESTALE`.
    pub fn run<R: Send>(&self, job: impl FnOnce() -> R + Send) -> io::Result<R> {
        let stale = || io::Error::from_raw_os_error(libc::ESTALE);
        if !self.origin.is_here() {
            return Err(stale());
        }
        let (mut job, mut outcome) = (Some(job), None);
        let mut once = || outcome = job.take().map(|job| catch_unwind(AssertUnwindSafe(job)));
        let mut erased: Job<'_> = &mut once;
        {
            let _turn = lock(&self.turn);
            self.mailbox.job.store((&raw mut erased).cast(), Ordering::Relaxed);
            self.mailbox.posted.post();
            self.mailbox.done.wait();
        }
        Ok(outcome.ok_or_else(stale)?.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let thread = self.thread.take();
        if !self.origin.is_here() {
            // In a fork child, the thread's record may belong to a new thread by now.
            return std::mem::forget(thread);
        }
        self.mailbox.job.store(std::ptr::null_mut(), Ordering::Relaxed);
        self.mailbox.posted.post();
        without_cancellation(|| drop(thread.map(JoinHandle::join)));
    }
}

impl Mailbox {
    fn serve(&self) {
        IS_KEEPER.set(true);
        self.thread.store(threads::current(), Ordering::Relaxed);
        loop {
            self.posted.wait();
            // SAFETY: the poster keeps the job alive, and does not touch it, until `done` is posted.
            match unsafe { self.job.load(Ordering::Relaxed).cast::<Job<'_>>().as_mut() } {
                Some(job) => job(),
                None => return,
            }
            self.done.post();
        }
    }
}

/// glibc's count of the threads that keep the process alive, which it publishes for debuggers.
fn living_threads() -> Option<&'static AtomicU32> {
    // SAFETY: glibc defines this symbol as an unsigned int, which it too changes atomically.
    unsafe { Library::global().symbol::<*mut u32>("__nptl_nthreads").map(|count| AtomicU32::from_ptr(count)) }
}

/// Gives the calling thread an empty table. A copy of one of the program's pipes would keep that pipe open.
fn leave_the_programs_table() -> io::Result<()> {
    // SAFETY: the descriptors are closed only in the new table, which nothing else uses.
    if unsafe { libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) } == 0 {
        return Ok(());
    }
    // Before Linux 5.9 the table must be copied, and then emptied.
    // SAFETY: this changes only which table the calling thread uses.
    if unsafe { libc::unshare(libc::CLONE_FILES) } != 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the table is this thread's own now, and no object of ours owns a descriptor in it.
    let close = |fd: c_int| unsafe { libc::syscall(libc::SYS_close, fd) };
    // The listing itself needs a free number.
    close(0);
    let listed = std::fs::read_dir("/proc/thread-self/fd")?.collect::<io::Result<Vec<_>>>()?;
    let copies =
        Vec::from_iter(listed.into_iter().filter_map(|entry| entry.file_name().to_str()?.parse().ok()));
    copies.into_iter().for_each(|fd| _ = close(fd));
    Ok(())
}

/// The C library's semaphore. Unlike Rust's own locks, ThreadSanitizer sees that it orders two threads.
struct Semaphore(Box<UnsafeCell<libc::sem_t>>);

// SAFETY: a semaphore is made to be used by several threads at once.
unsafe impl Sync for Semaphore {}

impl Semaphore {
    fn new() -> Self {
        // SAFETY: `sem_t` is plain data, and it is initialised at the address that it keeps.
        unsafe {
            let place = Box::new(UnsafeCell::new(std::mem::zeroed()));
            libc::sem_init(place.get(), 0, 0);
            Self(place)
        }
    }

    fn post(&self) {
        // SAFETY: the semaphore is initialised.
        unsafe { libc::sem_post(self.0.get()) };
    }

    fn wait(&self) {
        // SAFETY: the semaphore is initialised, so the only failure is an interruption by a signal.
        without_cancellation(|| while unsafe { libc::sem_wait(self.0.get()) } != 0 {});
    }
}

/// A thread that was cancelled while it waits would leave the keeper with a pointer into its stack.
fn without_cancellation(wait: impl FnOnce()) {
    const PTHREAD_CANCEL_DISABLE: c_int = 1;
    unsafe extern "C" {
        fn pthread_setcancelstate(state: c_int, before: *mut c_int) -> c_int;
    }
    let mut before = 0;
    // SAFETY: the state is a valid one, and `before` is a valid place for the result.
    unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut before) };
    wait();
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(before, &mut before) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_comes_back_to_the_caller_and_the_keeper_lives_on() {
        let keeper = Keeper::start().unwrap();
        assert!(catch_unwind(AssertUnwindSafe(|| keeper.run(|| panic!("in the job")))).is_err());
        assert_eq!(keeper.run(threads::current).unwrap(), keeper.id());
    }
}
