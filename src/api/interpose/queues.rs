//! What we remember of each of the program's queues.

use crate::api::opencl::placement;
use crate::sync::lock;
use crate::sys::opencl::Event;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// Set once the program has looked up an extension that enqueues commands, since we do not see those.
pub static UNSEEN_COMMANDS: AtomicBool = AtomicBool::new(false);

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
    launch: Option<(Event, u64)>,
}

/// A command's turn on its queue.
pub struct Turn {
    commands: u64,
    extension_commands: u64,
    /// The launch right before it, if nothing can have come between.
    pub previous: Option<Event>,
}

impl QueueState {
    /// Notes that a command is being enqueued.
    pub fn take_turn(&self) -> Turn {
        let extension_commands = placement::extension_commands();
        let mut tail = lock(&self.tail);
        tail.commands += 1;
        let (commands, launch) = (tail.commands, tail.launch.take());
        drop(tail);
        let adjacent = |(_, then): &(Event, u64)| {
            *then == extension_commands && !UNSEEN_COMMANDS.load(Ordering::Relaxed)
        };
        Turn { commands, extension_commands, previous: launch.filter(adjacent).map(|(event, _)| event) }
    }

    /// Offers a launch to the next command, unless another has been enqueued since `turn`.
    pub fn leave(&self, turn: &Turn, launch: Event) {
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
