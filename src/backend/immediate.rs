//! The calling thread as a queue, for windows that begin and end right now.

use super::position::{Gate, HostCall, NextCommand, Position, Progress, Stamp};
use crate::model::error::Result;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

/// A position at which host calls run at once, and gates hold the caller.
pub struct Immediate {
    /// Each is disconnected when its gate opens.
    gates: Vec<Receiver<()>>,
    /// That of the one command that the caller will enqueue next, until a back end takes it.
    stamp: Option<Box<dyn Stamp>>,
}

impl Immediate {
    /// Lets `place` use the position, then waits until the gates that it made have opened.
    pub fn run<T>(place: impl FnOnce(&mut dyn Position) -> Result<T>) -> Result<T> {
        Self { gates: Vec::new(), stamp: None }.offer(place)
    }

    /// The same, just before the caller enqueues the command that has this stamp on an idle queue.
    pub fn ahead_of<T>(
        stamp: Box<dyn Stamp>,
        place: impl FnOnce(&mut dyn Position) -> Result<T>,
    ) -> Result<T> {
        Self { gates: Vec::new(), stamp: Some(stamp) }.offer(place)
    }

    fn offer<T>(mut self, place: impl FnOnce(&mut dyn Position) -> Result<T>) -> Result<T> {
        let placed = place(&mut self)?;
        self.gates.iter().for_each(|gate| gate.recv().unwrap_or_default());
        Ok(placed)
    }
}

impl Position for Immediate {
    fn lane(&self) -> u64 {
        0
    }

    fn call(&mut self, call: HostCall) {
        call(false);
    }

    fn hold(&mut self) -> Result<Box<dyn Gate>> {
        let (closed, opened) = mpsc::channel();
        self.gates.push(opened);
        Ok(Box::new(closed))
    }

    fn next_command(&mut self) -> Option<&mut dyn NextCommand> {
        self.stamp.is_some().then_some(self)
    }
}

impl NextCommand for Immediate {
    fn stamp(&mut self) -> Option<Box<dyn Stamp>> {
        self.stamp.take()
    }

    fn progress(&mut self) -> Option<Arc<dyn Progress>> {
        None
    }

    fn may_delay(&self) -> bool {
        true
    }
}

impl Gate for Sender<()> {
    fn is_reached(&mut self) -> bool {
        true
    }
}
