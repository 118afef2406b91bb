//! What a front end tells the session about a command that the program is enqueueing.

use crate::backend::{Position, Stamp};
use crate::model::counter::{Measurement, Span};
use crate::model::error::{Error, Result};
use crate::model::event::Direction;

/// One command on its way to a queue. The session calls `before`, `enqueue` and `after` in that order,
/// each at most once, and always calls `enqueue`.
pub trait Command {
    /// The place just ahead of the command, or why nothing can be put there.
    fn before(&mut self) -> Result<&mut dyn Position>;

    /// Enqueues what was put ahead of the command, and then the command itself.
    fn enqueue(&mut self) -> Enqueued;

    /// The place just behind the command. The front end enqueues what is put there.
    fn after(&mut self) -> &mut dyn Position;

    /// What only the front end knows of the measurement, such as a better time. `is_first` says that the
    /// runtime is likely to compile the kernel.
    fn correction(&mut self, _is_first: bool) -> Option<Correction> {
        None
    }

    /// Before `enqueue`: asks that the device's own stamps time the command, and says whether they will.
    fn ask_for_stamps(&mut self) -> bool {
        false
    }

    /// After `enqueue`, if they will: has `receiver` called on some thread once the command has finished. The
    /// error is `Lost` if it failed, and `Unavailable` if it ran but its stamps cannot be true.
    fn when_stamped(&mut self, _is_first: bool, _receiver: StampReceiver) {}
}

/// When a command ran, by its device's stamps, on the host's clock.
#[derive(Clone, Copy)]
pub struct Stamps {
    /// From its start to its end.
    pub running: Span,
    /// How long the runtime compiled its kernel just before.
    pub compile_ns: u64,
}

/// Takes a command's stamps. It is never called for a command that the exit cuts short.
pub type StampReceiver = Box<dyn FnOnce(Result<Stamps>) + Send>;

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
        /// Called only if that name passes the filters.
        shape: &'a dyn Fn() -> Shape,
        /// Set if the front end can repeat launches.
        repeatable: Option<&'a dyn Repeatable>,
    },
    /// It copies, fills or maps memory.
    Transfer {
        /// The function that enqueues it.
        call: &'a str,
        /// Gives its bytes too, if they are known. Called only once the runtime has taken the command.
        direction: &'a dyn Fn() -> (Direction, Option<u64>),
    },
    /// Anything else that keeps the device busy.
    Other,
}

/// A launch that has not been enqueued yet, and that could be run several times first.
pub trait Repeatable {
    /// What the runtime says of its kernel and its device, under the names that rules use.
    fn facts(&self) -> Vec<(&'static str, f64)>;

    /// Waits for the work that it depends on, and fails if that does not end. It gives whether the device's other work
    /// has ended too. Without `may_wait`, it waits only briefly.
    fn await_work_ahead(&self, may_wait: bool) -> Result<bool>;

    /// The same launch on copies of its memory. It fails if running that could change what the program sees.
    fn replica(&self) -> Result<Box<dyn Replica>>;
}

/// A launch whose results go nowhere. Once it has been dropped, the device does no more work for it.
pub trait Replica {
    /// Gives its memory the contents of the program's, and gives the stamp of its next run.
    fn reset(&mut self) -> Result<Box<dyn Stamp>>;

    /// Runs it to its end.
    fn run(&mut self) -> Result<()>;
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
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Build {
    /// The same in every run for the same code, or 0 if the code is not known.
    pub hash: u64,
    /// Different for each build in this process, since each is compiled anew at its first launch. `None` for
    /// code that arrives compiled.
    pub serial: Option<u64>,
}
