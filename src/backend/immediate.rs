//! The calling thread as a queue, for windows that begin and end right now.

use super::position::{Gate, HostCall, Position};
use crate::model::error::Result;
use std::sync::mpsc::{self, Receiver, Sender};

/// A position at which host calls run at once, and gates hold the caller.
pub struct Immediate {
    /// Each is disconnected when its gate opens.
    gates: Vec<Receiver<()>>,
}

impl Immediate {
    /// Lets `place` use the position, then waits until the gates that it made have opened.
    pub fn run<T>(place: impl FnOnce(&mut dyn Position) -> Result<T>) -> Result<T> {
        let mut position = Self { gates: Vec::new() };
        let placed = place(&mut position)?;
        position.gates.iter().for_each(|gate| gate.recv().unwrap_or_default());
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
}

impl Gate for Sender<()> {
    fn is_reached(&mut self) -> bool {
        true
    }
}
