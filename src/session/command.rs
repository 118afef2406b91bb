//! What a front end tells the session about a command that the program is enqueueing.

use crate::backend::Position;
use crate::model::counter::Measurement;
use crate::model::error::{Error, Result};

/// One command on its way to a queue. The session calls `before`, `enqueue` and `after` in that order,
/// each at most once, and always calls `enqueue`.
pub trait Command {
    /// The place just ahead of the command, or why nothing can be put there.
    fn before(&mut self) -> Result<&mut dyn Position>;

    /// Enqueues what was put ahead of the command, and then the command itself.
    fn enqueue(&mut self) -> Enqueued;

    /// The place just behind the command. The front end enqueues what is put there.
    fn after(&mut self) -> &mut dyn Position;

    /// What only the front end knows of the measurement, such as a better time.
    fn correction(&mut self) -> Option<Correction> {
        None
    }
}

/// Changes a launch's result when it arrives.
pub type Correction = Box<dyn FnOnce(Result<Measurement>) -> Result<Measurement> + Send>;

/// What became of a command.
pub enum Enqueued {
    /// It is in its queue, behind what was put ahead of it.
    Yes,
    /// It is in its queue, but what was to go ahead of it is not.
    Alone(Error),
    /// The runtime refused it, so it never runs.
    Refused,
}

/// What a command does.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// It launches a kernel.
    Launch {
        /// The function's name.
        name: &'a str,
        /// What the linker calls it, which differs in C++. A filter may use either.
        symbol: &'a str,
        /// Called only if that name passes the filters, and the runtime has taken the launch.
        shape: &'a dyn Fn() -> Shape,
    },
    /// Anything else that keeps the device busy, such as a transfer.
    Other,
}

/// What tells apart launches of kernels that share a name.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    /// `None` if nothing is known of its code.
    pub build: Option<Build>,
    /// The global work size. Unused dimensions are 0.
    pub global: [u64; 3],
    /// The work-group size, or zeros if the runtime chooses it.
    pub local: [u64; 3],
}

/// One successful build of a program.
#[derive(Clone, Copy)]
pub struct Build {
    /// The same in every run for the same code, or 0 if the code is not known.
    pub hash: u64,
    /// Different for each build in this process, since each is compiled anew at its first launch. `None` for
    /// code that arrives compiled.
    pub serial: Option<u64>,
}
