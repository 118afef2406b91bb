//! Keeping a queue's dispatches within its ring.
//!
//! An intercepted queue tells the program that it has room when the hardware's ring has none, and older
//! runtimes abort once that has overflowed twice. So the ring is enlarged, and we do the waiting.

use crate::sys::sync::lock;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A dispatch becomes nine packets. The rest is left for the program's barriers.
const SLOTS_PER_DISPATCH: u32 = 12;
const SMALLEST_RING: u32 = 4096;
/// Each dispatch in flight holds buffers and signals, so a queue that moves is kept to this many.
const USUAL_DEPTH: usize = 48;

/// The ring that holds as many dispatches as the program's `slots` would, unless that number is not valid.
pub fn ring_size(slots: u32, largest: u32) -> Option<u32> {
    let enlarged = slots.saturating_mul(SLOTS_PER_DISPATCH.next_power_of_two()).max(SMALLEST_RING);
    (slots.is_power_of_two() && slots <= largest).then_some(enlarged.min(largest))
}

/// One dispatch's room in the ring, until this is dropped.
pub type Room = Arc<()>;

/// The dispatches in flight on one queue.
pub struct Throttle {
    rooms: Room,
    most: usize,
    /// How many were in flight after the last wait that saw none finish.
    stalled_at: Mutex<usize>,
}

impl Throttle {
    pub fn new(ring_size: u32) -> Self {
        let most = (ring_size / SLOTS_PER_DISPATCH).max(1) as usize;
        Self { rooms: Room::default(), most, stalled_at: Mutex::new(usize::MAX) }
    }

    /// How many packets may be rewritten before they are written. Their room is not freed until then, so
    /// a wait for more could never end.
    pub fn most_held_back(&self) -> usize {
        self.most.min(USUAL_DEPTH / 3)
    }

    /// Waits for room. A queue that stands still may be waiting for the program, so that is held up only
    /// when the ring is full.
    ///
    /// The caller may be the runtime's one thread for handlers, or hold a lock for which that waits. So
    /// `advance` must free the room of finished dispatches without it.
    pub fn enter(&self, advance: impl Fn()) -> Room {
        const PATIENCE: Duration = Duration::from_millis(100);
        let in_flight = || Arc::strong_count(&self.rooms) - 1;
        let (mut stalled_at, started) = (lock(&self.stalled_at), Instant::now());
        let is_moving = in_flight() < *stalled_at;
        while in_flight() >= self.most
            || (in_flight() >= USUAL_DEPTH && is_moving && started.elapsed() < PATIENCE)
        {
            std::thread::sleep(Duration::from_micros(50));
            advance();
        }
        let room = Arc::clone(&self.rooms);
        *stalled_at = Some(in_flight()).filter(|&count| count > USUAL_DEPTH).unwrap_or(usize::MAX);
        room
    }
}
