//! Keeping NVIDIA's refusals prompt.
//!
//! That driver does not check a launch that is held by a gate until the gate opens. The program would be told
//! of success, and the launch would then fail with every command behind it. So the first launch of each
//! configuration waits in the enqueue call, and reaches the driver with no gate closed ahead of it.

use crate::frontend::opencl::user_events;
use crate::sys::fork_safe::ForkSafe;
use crate::sys::opencl::{Device, Event, Kernel, Queue, WaitList};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// The work ahead may itself be waiting for the program, so no wait is longer than this.
const PATIENCE: Duration = Duration::from_secs(1);
/// With a user event open, that is likely.
const BRIEF_PATIENCE: Duration = Duration::from_millis(20);
/// Each table is emptied at this size, so that memory stays flat.
const MOST_ENTRIES: usize = 16_384;

/// A program's address, and a hash of the rest that decides whether a launch fits the device.
type Configuration = (usize, u64);

static ACCEPTED: ForkSafe<BTreeSet<Configuration>> = ForkSafe::new(BTreeSet::new());
static GATES_PLACED: AtomicU64 = AtomicU64::new(0);
/// For each queue, how many gates had been placed when it last ran empty.
static DRAINED: ForkSafe<BTreeMap<usize, u64>> = ForkSafe::new(BTreeMap::new());
/// The sizes of local-memory arguments, by the kernel's address and the argument's index.
/// `CL_KERNEL_LOCAL_MEM_SIZE` should give their sum, but NVIDIA's answer does not follow a change.
static LOCAL_BYTES: ForkSafe<BTreeMap<(usize, u32), usize>> = ForkSafe::new(BTreeMap::new());

/// Notes that a gate has been put on some queue.
pub fn note_gate() {
    GATES_PLACED.fetch_add(1, Ordering::Relaxed);
}

/// Notes the size of a local-memory argument.
pub fn note_local_argument(kernel: usize, index: u32, bytes: usize) {
    insert_bounded(&mut LOCAL_BYTES.lock(), (kernel, index), bytes);
}

/// Forgets what was at this address: a program has been built there.
pub fn forget_program(program: usize) {
    ACCEPTED.lock().extract_if((program, 0)..=(program, u64::MAX), |_| true).for_each(drop);
}

/// A launch of a configuration that the driver has not yet accepted.
pub struct UncheckedLaunch {
    configuration: Configuration,
    /// How long its own gates may take.
    patience: Duration,
}

impl UncheckedLaunch {
    /// If the launch is one, this waits for the work ahead of it.
    pub fn begin(
        (queue, device): (Queue, Device),
        wait: WaitList<'_>,
        (kernel, name): (Kernel, &str),
        local_size: [u64; 3],
    ) -> Option<Self> {
        let mut hasher = DefaultHasher::new();
        (device.key(), name, local_size).hash(&mut hasher);
        let arguments = (kernel.key(), 0)..=(kernel.key(), u32::MAX);
        LOCAL_BYTES.lock().range(arguments).for_each(|(_, &bytes)| hasher.write_usize(bytes));
        let configuration = (kernel.program().ok()?.key(), hasher.finish());
        if ACCEPTED.lock().contains(&configuration) {
            return None;
        }
        let patience = if user_events::any_open() { BRIEF_PATIENCE } else { PATIENCE };
        let is_clear = drain(queue, wait, patience)?;
        Some(Self { configuration, patience: if is_clear { patience } else { Duration::ZERO } })
    }

    /// Waits for the launch's own gates, and leaves only those that have not opened.
    pub fn await_gates(&self, gates: &mut Vec<Event>) {
        gates.retain(|gate| !Event::all_finish(std::slice::from_ref(gate), self.patience));
    }

    /// Notes that the driver has taken the launch.
    pub fn note_accepted(&self) {
        let mut accepted = ACCEPTED.lock();
        if accepted.len() == MOST_ENTRIES {
            accepted.clear();
        }
        accepted.insert(self.configuration);
    }
}

/// Waits for the work ahead, if a gate may hold it. Gives whether that work has finished.
fn drain(queue: Queue, wait: WaitList<'_>, patience: Duration) -> Option<bool> {
    let gates = GATES_PLACED.load(Ordering::Relaxed);
    if DRAINED.lock().get(&queue.key()).copied().unwrap_or(0) == gates {
        return Some(true);
    }
    queue.check(wait).ok()?;
    // The marker does not take the wait list, or it would still hold the queue if the launch is refused.
    let mut ahead = queue.retain_events(wait);
    ahead.push(queue.marker(WaitList::EMPTY).ok()?);
    queue.flush().ok()?;
    let is_drained = Event::all_finish(&ahead, patience);
    if is_drained {
        insert_bounded(&mut DRAINED.lock(), queue.key(), gates);
    }
    Some(is_drained)
}

fn insert_bounded<K: Ord, V>(table: &mut BTreeMap<K, V>, key: K, value: V) {
    if table.len() == MOST_ENTRIES {
        table.clear();
    }
    table.insert(key, value);
}
