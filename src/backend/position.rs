//! What a front end offers a back end: a place in a queue, and the things that can be done there.

use crate::model::error::Result;
use crate::sys::hsa::Agent;
use crate::sys::hsa::abi::Packet;
use crate::sys::opencl::{Code, Event, Queue, WaitList};
use std::ops::Range;
use std::sync::Arc;
use std::task::Poll;

/// Code for the host to run in queue order. Its argument is true if the same thread has just ended the
/// previous window, with no work between, so that one read of the counters can serve both.
pub type HostCall = Box<dyn FnOnce(bool) + Send>;

/// A place between two commands of a queue.
pub trait Position {
    /// Identifies the lane: commands that are sure to run one after another, such as an in-order queue's.
    /// Work in different lanes may run at the same time.
    fn lane(&self) -> u64;

    /// Identifies the queue, which has several lanes if it is out of order.
    fn queue(&self) -> u64 {
        self.lane()
    }

    /// Runs `call` after the work before this place and before the work after it. If the queue fails,
    /// `call` is dropped instead.
    fn call(&mut self, call: HostCall);

    /// Holds back the work after this place until the gate is dropped.
    fn hold(&mut self) -> Result<Box<dyn Gate>>;

    /// The command that follows, if this place was made for exactly one.
    fn next_command(&mut self) -> Option<&mut dyn NextCommand> {
        None
    }

    /// This place in its vendor's own terms.
    fn native(&mut self) -> Native<'_> {
        Native::None
    }
}

/// The one command that is about to be enqueued at a position.
pub trait NextCommand {
    /// Its times, if the device stamps it.
    fn stamp(&mut self) -> Option<Box<dyn Stamp>>;

    /// Whether it is over, if work in another lane can run beside it.
    fn progress(&mut self) -> Option<Arc<dyn Progress>>;

    /// Whether it may be held back so that it is measured alone.
    fn may_delay(&self) -> bool;
}

/// What a queue takes besides host calls and gates. Only the back end of that vendor uses it.
pub enum Native<'a> {
    /// Nothing.
    None,
    /// AQL packets.
    Packets(&'a mut dyn PacketPlace),
    /// An OpenCL driver's own commands.
    Commands(&'a mut dyn CommandPlace),
}

/// A place on an HSA hardware queue.
pub trait PacketPlace {
    /// The GPU that runs the queue, if that is known.
    fn agent(&self) -> Option<Agent>;

    /// The number by which `Gpu::forget_queue` will name the queue, if it will.
    fn queue(&self) -> Option<u64>;

    /// Whether the packets are handed to a host, which may change their headers.
    fn is_for_host(&self) -> bool;

    /// Puts `packet` after those already placed.
    fn push(&mut self, packet: Packet);
}

/// A place on an OpenCL queue.
pub trait CommandPlace {
    /// Enqueues a driver's command now: after the work and the calls placed so far, and before the rest.
    /// Nothing waits for its event, so its failure does not spread to the program's commands.
    fn command(&mut self, enqueue: &dyn Fn(Queue, WaitList<'_>) -> Result<Event, Code>) -> Result<Event>;
}

/// A place at which a queue has been stopped. Dropping it lets the queue go on.
pub trait Gate: Send {
    /// Whether the work before it has finished, or failed.
    fn is_reached(&mut self) -> bool;

    /// Whether that work has failed, and with it the command that the gate belongs to.
    fn has_failed(&self) -> bool {
        false
    }
}

/// The times of one command.
pub trait Stamp: Send {
    /// Its start and end on the device's clock, in nanoseconds, once it has finished. The error is `Lost`
    /// if the command failed, and `Unavailable` if it ran but its stamps cannot be true.
    fn poll(&mut self) -> Poll<Result<Range<u64>>>;

    /// Whether the driver has the command, and has not yet handed it to the device.
    fn is_queued(&self) -> bool {
        false
    }
}

/// How far one command has got.
pub trait Progress: Send + Sync {
    /// Whether it has finished, or failed. It never waits.
    fn is_over(&self) -> bool;
}
