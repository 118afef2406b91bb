//! What we remember of each of the program's queues.

use crate::api::opencl::placement::{self, Previous};
use crate::sys::sync::lock;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

/// Set once the program has looked up an extension that enqueues commands, since we do not see those.
pub static UNSEEN_COMMANDS: AtomicBool = AtomicBool::new(false);

static QUEUES_MADE: AtomicU64 = AtomicU64::new(0);

/// Notes that the program has made a queue.
pub fn note_made() {
    QUEUES_MADE.fetch_add(1, Ordering::Relaxed);
}

/// Whether the program has made more than one.
pub fn are_several() -> bool {
    QUEUES_MADE.load(Ordering::Relaxed) > 1
}

/// One queue.
pub struct QueueState {
    /// The small number by which reports know it.
    pub number: u32,
    /// Held during a launch, so that another thread's does not fall inside its window.
    pub launching: Mutex<()>,
    tail: Mutex<Tail>,
}

#[derive(Default)]
struct Tail {
    /// How many commands have been enqueued.
    commands: u64,
    /// The latest command, if it was a launch, with the count of extension commands at that time.
    launch: Option<(Previous, u64)>,
    /// An address that stands for the first thread to use the queue.
    first_user: Option<usize>,
    is_shared: bool,
}

/// A command's turn on its queue.
pub struct Turn {
    commands: u64,
    extension_commands: u64,
    /// The launch right before it, if nothing can have come between.
    pub previous: Option<Previous>,
    /// Whether several threads have used the queue.
    pub is_shared: bool,
}

impl QueueState {
    /// Notes that a command is being enqueued.
    pub fn take_turn(&self) -> Turn {
        thread_local!(static USER: u8 = const { 0 });
        let user = USER.with(|user| std::ptr::from_ref(user).addr());
        let extension_commands = placement::extension_commands();
        let mut tail = lock(&self.tail);
        tail.commands += 1;
        tail.is_shared |= *tail.first_user.get_or_insert(user) != user;
        let (commands, is_shared, launch) = (tail.commands, tail.is_shared, tail.launch.take());
        drop(tail);
        let adjacent = |(_, then): &(Previous, u64)| {
            *then == extension_commands && !UNSEEN_COMMANDS.load(Ordering::Relaxed)
        };
        let previous = launch.filter(adjacent).map(|(launch, _)| launch);
        Turn { commands, extension_commands, previous, is_shared }
    }

    /// Offers a launch to the next command, unless another has been enqueued since `turn`.
    pub fn leave(&self, turn: &Turn, launch: Previous) {
        let mut tail = lock(&self.tail);
        if tail.commands == turn.commands {
            tail.launch = Some((launch, turn.extension_commands));
        }
    }
}

/// The queues on which the program has launched kernels, by address.
#[derive(Default)]
pub struct Queues(Mutex<(u32, HashMap<usize, Arc<QueueState>>)>);

impl Queues {
    /// The queue at this address, which is noted if it is new.
    pub fn get(&self, queue: usize) -> Arc<QueueState> {
        let (last, states) = &mut *lock(&self.0);
        Arc::clone(states.entry(queue).or_insert_with(|| {
            *last = last.wrapping_add(1);
            Arc::new(QueueState { number: *last, launching: Mutex::default(), tail: Mutex::default() })
        }))
    }

    /// The queue at this address, if it is known.
    pub fn known(&self, queue: usize) -> Option<Arc<QueueState>> {
        lock(&self.0).1.get(&queue).cloned()
    }

    /// Notes that a new queue has been made at this address.
    pub fn forget(&self, queue: usize) {
        let _old = lock(&self.0).1.remove(&queue);
    }
}
