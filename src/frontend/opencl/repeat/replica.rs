//! A launch that is the program's in every way, except that it works on copies.

use super::arguments::{Argument, Arguments};
use crate::backend;
use crate::frontend::opencl::event_views::{EventSlot, Stamp};
use crate::frontend::opencl::quirks::Quirks;
use crate::model::error::{Error, Result};
use crate::session::Replica;
use crate::sys::opencl::{Buffer, Code, Grid, OwnKernel, OwnedQueue, Runtime};
use std::sync::Arc;
use std::time::{Duration, Instant};

const SHARES_MEMORY: &str = "it uses shared virtual memory";

/// The copies of some memory objects. Those that share memory have copies that share it in the same way.
struct Copies {
    /// Each object and its copy, with children behind their parents, and whether it has memory of its own.
    pairs: Vec<(Buffer, Buffer, bool)>,
    bytes_left: u64,
}

impl Copies {
    /// The place of `original`'s pair.
    fn add(&mut self, original: Buffer) -> Result<usize> {
        if let Some(known) = self.pairs.iter().position(|(known, ..)| known.key() == original.key()) {
            return Ok(known);
        }
        if original.is_shared_with_host() {
            return Err(Error::unavailable(SHARES_MEMORY));
        }
        let parent = original.parent().map_err(failed)?.map(|parent| self.add(parent)).transpose()?;
        if parent.is_none() {
            let left = self.bytes_left.checked_sub(original.size().map_err(failed)? as u64);
            self.bytes_left = left.ok_or_else(|| Error::unavailable("its buffers are too large to copy"))?;
        }
        let copy = original.twin(parent.map(|parent| &self.pairs[parent].1)).map_err(failed)?;
        self.pairs.push((original, copy, parent.is_none()));
        Ok(self.pairs.len() - 1)
    }
}

/// When dropped, waits for the driver to zero the copies that were freed. That work would slow the program's launch,
/// and count among the next round's DRAM writes.
struct Zeroing {
    bytes: u64,
    /// The least time that refreshing the copies took. With none, they never got any memory.
    refresh: Option<Duration>,
}

impl Drop for Zeroing {
    fn drop(&mut self) {
        /// An H100's pace. Nothing tells when it is done, so one refresh is added for cards with slower memory.
        const BYTES_PER_NS: u64 = 430;
        if let Some(refresh) = self.refresh {
            std::thread::sleep(Duration::from_nanos(self.bytes / BYTES_PER_NS) + refresh);
        }
    }
}

/// Our own kernel, queue and copies.
pub struct OnCopies {
    kernel: OwnKernel,
    grid: Grid,
    copies: Copies,
    queue: OwnedQueue,
    slot: Option<EventSlot>,
    /// Last, so that it is dropped after all that holds the copies.
    zeroing: Option<Zeroing>,
}

impl OnCopies {
    /// `is_memory` says which arguments are memory objects. The copies may take `most_bytes`.
    ///
    /// # Safety
    /// `arguments` must be those of a launch of `kernel`'s function that is being enqueued, and `is_memory` must be right.
    pub unsafe fn new(
        (runtime, queue): (Runtime, OwnedQueue),
        (kernel, grid): (OwnKernel, Grid),
        (arguments, is_memory): (&Arguments, &[bool]),
        (most_bytes, quirks): (u64, &Quirks),
    ) -> Result<Self> {
        let mut copies = Copies { pairs: Vec::new(), bytes_left: most_bytes };
        if arguments.has_indirect_pointers {
            return Err(Error::unavailable(SHARES_MEMORY));
        }
        let unknown = || Error::unavailable("one of its arguments is not known");
        if kernel.argument_count() != Ok(is_memory.len() as u32) {
            return Err(unknown());
        }
        for (index, &is_memory) in (0..).zip(is_memory) {
            let outcome = match arguments.by_index.get(&index).ok_or_else(unknown)? {
                Argument::Shared => return Err(Error::unavailable(SHARES_MEMORY)),
                Argument::Empty(size) => kernel.set_empty(index, *size),
                Argument::Bytes(bytes) if is_memory && bytes.iter().any(|&byte| byte != 0) => {
                    let handle = usize::from_ne_bytes(bytes[..].try_into().map_err(|_| unknown())?);
                    // SAFETY: the arguments of a launch are alive.
                    let original = unsafe { Buffer::retain(runtime, handle as _) }.map_err(failed)?;
                    let place = copies.add(original)?;
                    kernel.set_memory(index, &copies.pairs[place].1)
                }
                // SAFETY: as above.
                Argument::Bytes(bytes) => unsafe { kernel.set_bytes(index, bytes) },
            };
            outcome.map_err(failed)?;
        }
        let bytes = most_bytes - copies.bytes_left;
        let zeroing = quirks.zeroes_freed_memory.then(|| Zeroing { bytes, refresh: None });
        Ok(Self { kernel, grid, copies, queue, slot: None, zeroing })
    }
}

impl Replica for OnCopies {
    fn reset(&mut self) -> Result<Box<dyn backend::Stamp>> {
        let (queue, began) = (self.queue.get(), Instant::now());
        let mut roots = self.copies.pairs.iter().filter(|(.., is_root)| *is_root);
        let enqueued = roots.try_for_each(|(original, copy, _)| original.copy_to(copy, queue));
        // Even after a failure: the program's launch must not overtake a copy.
        enqueued.and(queue.finish()).map_err(failed)?;
        if let Some(Zeroing { refresh, .. }) = &mut self.zeroing {
            *refresh = Some(began.elapsed().min(refresh.unwrap_or(Duration::MAX)));
        }
        Ok(Box::new(Stamp::new(Arc::clone(self.slot.insert(EventSlot::default())))))
    }

    fn run(&mut self) -> Result<()> {
        let (queue, slot) = (self.queue.get(), self.slot.take().unwrap_or_default());
        // SAFETY: every memory object that it can reach is a copy of ours, and is alive.
        let event = unsafe { self.kernel.enqueue(queue, &self.grid) }.map_err(failed)?;
        slot.get_or_init(|| event);
        queue.finish().map_err(failed)
    }
}

fn failed(code: Code) -> Error {
    Error::unavailable(format!("repeating it on copies gave OpenCL error {code}"))
}
