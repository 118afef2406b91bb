//! Where a set's open events live: in the program's descriptor table, or with keepers if that is too small.

use super::budget;
use super::keeper::Keeper;
use crate::sys::fork_safe::ForkSafe;
use crate::sys::process::Origin;
use crate::sys::threads::ThreadId;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

/// The limit applies to a keeper's table too, so a large set is spread over several, up to this many.
const MOST_KEEPERS: usize = 16;

/// Every set of the process shares these.
static KEEPERS: ForkSafe<Vec<(Origin, ThreadId, Weak<Table>)>> = ForkSafe::new(Vec::new());

/// A keeper, and how many of its descriptors are spoken for.
struct Table {
    keeper: Keeper,
    reserved: AtomicUsize,
}

/// A list of things that own events, such as groups or timers.
///
/// They are opened in batches, such as all the groups of one thread. A batch stays in one table.
pub struct Holder<T: Send + Sync> {
    /// Those in the program's table. One of the two lists is empty.
    direct: Vec<T>,
    parts: Vec<Part<T>>,
}

/// Consecutive items that one keeper holds.
struct Part<T: Send + Sync> {
    table: Arc<Table>,
    batches: usize,
    descriptors: usize,
    /// Their numbers mean nothing in another table, so only the keeper may use or drop them.
    items: ManuallyDrop<Vec<T>>,
}

impl<T: Send + Sync> Holder<T> {
    /// An empty holder in the program's table.
    pub fn direct() -> Self {
        Self { direct: Vec::new(), parts: Vec::new() }
    }

    /// An empty holder for `batches` of `descriptors` each. It uses keepers if the program would miss that
    /// many, and starts them now, so that they do not inherit the events.
    pub fn with_room_for(batches: usize, descriptors: usize) -> Self {
        if batches * descriptors == 0 || budget::has_room_for(batches * descriptors) {
            return Self::direct();
        }
        let parts = Part::reserve_all(batches, descriptors).unwrap_or_else(|error| {
            log::info!("the counters take descriptors from the program, as no thread can hold them: {error}");
            Vec::new()
        });
        Self { direct: Vec::new(), parts }
    }

    /// Calls `open` for each of the batches that the holder was made for, with the list to add its items to.
    pub fn fill<B: Sync, E: Send>(
        &mut self,
        mut batches: &[B],
        mut open: impl FnMut(&B, &mut Vec<T>) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        if self.parts.is_empty() {
            return batches.iter().try_for_each(|batch| open(batch, &mut self.direct));
        }
        for Part { table, batches: count, items, .. } in &mut self.parts {
            let own;
            (own, batches) = batches.split_at(*count);
            let filled = table.keeper.run(|| own.iter().try_for_each(|batch| open(batch, items)));
            filled.expect("a holder is filled by the process that made it")?;
        }
        Ok(())
    }

    /// The items that the caller can use itself: all of them, or none.
    #[inline(always)]
    pub fn at_hand(&self) -> &[T] {
        &self.direct
    }

    /// Whether keepers hold the items, so that the caller sleeps during [`Self::visit`].
    pub fn is_kept(&self) -> bool {
        !self.parts.is_empty()
    }

    /// How many items there are.
    pub fn count(&self) -> usize {
        self.direct.len() + self.parts.iter().map(|part| part.items.len()).sum::<usize>()
    }

    /// Calls `each` on the items in `range` until it fails, with one hand-over for each keeper among them.
    #[inline]
    pub fn visit(
        &self,
        range: Range<usize>,
        mut each: impl FnMut(&T) -> io::Result<()> + Send,
    ) -> io::Result<()> {
        if self.parts.is_empty() {
            return self.direct[range].iter().try_for_each(each);
        }
        let mut first = 0;
        for Part { table, items, .. } in &self.parts {
            let within = |index: usize| index.saturating_sub(first).min(items.len());
            let wanted = &items[within(range.start)..within(range.end)];
            if !wanted.is_empty() {
                table.keeper.run(|| wanted.iter().try_for_each(&mut each))??;
            }
            first += items.len();
        }
        Ok(())
    }
}

impl<T: Send + Sync> Part<T> {
    fn reserve_all(batches: usize, descriptors: usize) -> io::Result<Vec<Self>> {
        let capacity = budget::table_size();
        let most = capacity / descriptors;
        if most.saturating_mul(MOST_KEEPERS) < batches {
            return Err(io::Error::from_raw_os_error(libc::EMFILE));
        }
        let sizes = (0..batches).step_by(most).map(|first| most.min(batches - first));
        sizes
            .map(|batches| {
                let descriptors = batches * descriptors;
                let table = Table::reserve(descriptors, capacity)?;
                Ok(Self { table, batches, descriptors, items: ManuallyDrop::default() })
            })
            .collect()
    }
}

impl<T: Send + Sync> Drop for Part<T> {
    fn drop(&mut self) {
        // A fork child inherits neither the keeper nor its descriptors, so there the items are left alone.
        let _ = self.table.keeper.run(|| drop(std::mem::take(&mut *self.items)));
        self.table.reserved.fetch_sub(self.descriptors, Ordering::Relaxed);
    }
}

impl Table {
    /// Sets `descriptors` aside with a keeper that has room for them, or with a new one.
    fn reserve(descriptors: usize, capacity: usize) -> io::Result<Arc<Self>> {
        let add = |reserved: usize| Some(reserved + descriptors).filter(|&total| total <= capacity);
        let mut running = keepers().into_iter().filter_map(|(_, table)| table.upgrade());
        let roomy = running
            .find(|table| table.reserved.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok());
        if let Some(table) = roomy {
            return Ok(table);
        }
        let table = Arc::new(Self { keeper: Keeper::start()?, reserved: descriptors.into() });
        let entry = (Origin::here(), table.keeper.id(), Arc::downgrade(&table));
        KEEPERS.lock().push(entry);
        Ok(table)
    }
}

/// `threads` without the keepers, whose work is not the program's.
pub fn without_keepers(mut threads: Vec<ThreadId>) -> Vec<ThreadId> {
    let keepers = keepers();
    threads.retain(|thread| keepers.iter().all(|(keeper, _)| keeper != thread));
    threads
}

/// The keepers of this process. The others are forgotten.
fn keepers() -> Vec<(ThreadId, Weak<Table>)> {
    let mut keepers = KEEPERS.lock();
    keepers.retain(|(origin, _, table)| origin.is_here() && table.strong_count() > 0);
    keepers.iter().map(|(_, thread, table)| (*thread, Weak::clone(table))).collect()
}
