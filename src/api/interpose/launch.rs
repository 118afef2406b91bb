//! Putting a window around one kernel launch.

use super::hook::Call;
use super::kernels::{self, Ticket};
use super::session::{DeviceSession, Session};
use crate::api::info::write_optional;
use crate::api::opencl::failure::Failure;
use crate::api::opencl::in_flight::{self, Command};
use crate::api::opencl::placement::{Ordering, Placement};
use crate::backend::Delivery;
use crate::record::Launch;
use crate::sync::lock;
use crate::sys::opencl::{Code, Device, Event, Kernel, Queue, WaitList};
use opencl_sys::*;
use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{self, AtomicU64};

/// User events that the program has made and not yet set.
pub static OPEN_USER_EVENTS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// The arguments of a launch that matter to us.
pub struct Arguments<'a> {
    pub queue: cl_command_queue,
    pub kernel: cl_kernel,
    /// The global and the local size. It is called only once the runtime has accepted them.
    pub sizes: &'a dyn Fn() -> [[u64; 3]; 2],
    pub wait: (cl_uint, *const cl_event),
    pub event: *mut cl_event,
    /// Enqueues the kernel with this wait list and this place for its event.
    pub enqueue: &'a dyn Fn(cl_uint, *const cl_event, *mut cl_event) -> Code,
}

/// Makes the program's launch, and measures it if there is a session.
///
/// # Safety
/// `arguments` must be valid for the entry point that they came from.
pub unsafe fn launch(call: &mut Call<'_, Code>, arguments: &Arguments<'_>) {
    if let Some(session) = Session::start()
        // SAFETY: the caller vouches for the arguments.
        && let Err(code) = unsafe { measured_launch(session, call, arguments) }
    {
        // The call is then forwarded as it came, and the runtime gives the program its own answer.
        log::info!("a launch is not measured: OpenCL error {code}");
    }
}

/// # Safety
/// As for [`launch`].
unsafe fn measured_launch(
    session: &'static Session,
    call: &mut Call<'_, Code>,
    arguments: &Arguments<'_>,
) -> Result<(), Code> {
    let runtime = call.runtime;
    // SAFETY: the caller vouches for the handles and the wait list.
    let (queue, kernel, wait) = unsafe {
        let wait = WaitList::from_raw(arguments.wait.0, arguments.wait.1)?;
        (Queue::new(runtime, arguments.queue)?, Kernel::new(runtime, arguments.kernel)?, wait)
    };
    let (device, name) = (queue.device()?, kernel.name()?);
    let counted = session.device(device)?;
    let build = build_of(kernel, device, counted)?;
    let (ordering, lane) = separation(session, queue);

    // Another thread's launch on this queue must not fall inside our window.
    static QUEUE_LOCKS: [Mutex<()>; 61] = [const { Mutex::new(()) }; 61];
    let _alone = lock(&QUEUE_LOCKS[queue.key() % QUEUE_LOCKS.len()]);

    let mut start = Placement::new(queue, device, lane);
    let begun = counted.selection.set().begin(&mut start).and_then(|window| {
        let begun = queue.check(wait).and_then(|()| start.submit(wait, ordering));
        Ok((window, begun.map_err(|code| Failure::from(code).reason)?))
    });

    // An out-of-order queue needs the kernel tied to both ends; otherwise its event is the program's affair.
    let tied = begun.as_ref().ok().map(|(_, event)| event).filter(|_| queue.is_out_of_order());
    let mut raw_event = std::ptr::null_mut();
    let place =
        if tied.is_some() || !arguments.event.is_null() { &raw mut raw_event } else { std::ptr::null_mut() };
    let enqueue = |list: WaitList<'_>| (arguments.enqueue)(list.as_raw().0, list.as_raw().1, place);
    if call.answer(tied.map_or_else(|| enqueue(wait), |begun| wait.with(&[begun], enqueue))) != CL_SUCCESS {
        return Ok(());
    }
    // SAFETY: the runtime gave us this reference, and the caller vouches for the program's place.
    let kernel_event = (!raw_event.is_null()).then(|| unsafe {
        let event = Event::adopt(runtime, raw_event);
        if !arguments.event.is_null() {
            write_optional(arguments.event, event.share());
        }
        event
    });

    let ticket = lock(&counted.kernels).ticket(&counted.description, &name, build, (arguments.sizes)());
    let delivery = delivery(session, counted, ticket, session.queue_number(queue.key()));
    match begun {
        Err(reason) => delivery.deliver(Err(reason)),
        Ok((window, _)) => {
            let mut end = Placement::new(queue, device, lane);
            window.end(&mut end, delivery);
            let after = kernel_event.as_ref().filter(|_| queue.is_out_of_order());
            let ended = end.submit(after.map_or(WaitList::EMPTY, Event::as_list), ordering)?;
            if kernel_event.is_some() {
                in_flight::track(Command { event: ended, calls: None, kernel: kernel_event });
            }
        }
    }
    Ok(())
}

fn build_of(kernel: Kernel, device: Device, counted: &DeviceSession) -> Result<kernels::Build, Code> {
    let program = kernel.program()?;
    let known = lock(&counted.kernels).known_build(program);
    Ok(known.unwrap_or_else(|| {
        let hash = kernels::build_hash(program, device);
        lock(&counted.kernels).note_build(program, hash)
    }))
}

/// How a launch is kept apart from the others of its queue, and its lane.
fn separation(session: &Session, queue: Queue) -> (Ordering, u64) {
    // With a user event open, an earlier command may be waiting for the program, which may be waiting
    // for this kernel. Putting the kernel behind that command would be a deadlock.
    if !queue.is_out_of_order() || (session.settings.serialize && lock(&OPEN_USER_EVENTS).is_empty()) {
        return (Ordering::Fenced, queue.key() as u64);
    }
    // Odd, so that it is no queue's address.
    static OWN_LANES: AtomicU64 = AtomicU64::new(1);
    (Ordering::Loose, OWN_LANES.fetch_add(2, atomic::Ordering::Relaxed))
}

fn delivery(
    session: &'static Session,
    counted: &'static DeviceSession,
    ticket: Ticket,
    queue: u32,
) -> Delivery {
    session.sink.expect();
    Delivery::new(move |result| {
        let Ticket { kernel, number, first } = ticket;
        let span = result.as_ref().ok().map(|measurement| measurement.span);
        session.sink.add(&Launch {
            kernel,
            number,
            queue,
            first,
            span,
            readings: counted.selection.readings(result),
        });
    })
}
