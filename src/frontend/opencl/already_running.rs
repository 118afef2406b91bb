//! Telling the session of work that nothing of ours could be put ahead of.

use crate::backend::{Gate, HostCall, NextCommand, Position, Progress, Stamp};
use crate::model::error::{Error, Result};
use crate::session::{Command, Enqueued};
use std::sync::Arc;

/// A command that is in its queue already, so that the position ahead of it is now.
pub struct AlreadyRunning {
    pub lane: u64,
    pub queue: u64,
    pub progress: Arc<dyn Progress>,
}

impl Command for AlreadyRunning {
    fn before(&mut self) -> Result<&mut dyn Position> {
        Ok(self)
    }

    fn enqueue(&mut self) -> Enqueued {
        Enqueued::Yes
    }

    fn after(&mut self) -> &mut dyn Position {
        self
    }
}

impl Position for AlreadyRunning {
    fn lane(&self) -> u64 {
        self.lane
    }

    fn queue(&self) -> u64 {
        self.queue
    }

    fn call(&mut self, call: HostCall) {
        call(false);
    }

    fn hold(&mut self) -> Result<Box<dyn Gate>> {
        Err(Error::state("a command that has been enqueued cannot be held back"))
    }

    fn next_command(&mut self) -> Option<&mut dyn NextCommand> {
        Some(self)
    }
}

impl NextCommand for AlreadyRunning {
    fn stamp(&mut self) -> Option<Box<dyn Stamp>> {
        None
    }

    fn progress(&mut self) -> Option<Arc<dyn Progress>> {
        Some(Arc::clone(&self.progress))
    }

    fn may_delay(&self) -> bool {
        false
    }
}
