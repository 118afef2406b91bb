//! Putting a window around one kernel launch, and keeping transfers out of it.

use super::due::Due;
use super::hook::{Call, Outcome};
use super::kernels::{self, Ticket};
use super::session::{DeviceSession, Session};
use crate::api::info::write_optional;
use crate::api::opencl::failure::Failure;
use crate::api::opencl::placement::{Next, Ordering, Placement, Site};
use crate::backend::Delivery;
use crate::record::Launch;
use crate::sync::lock;
use crate::sys::opencl::{Code, Device, Event, Kernel, Queue, WaitList};
use opencl_sys::*;
use std::collections::BTreeSet;
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{self, AtomicU64};

/// User events that the program has made and not yet set.
pub static OPEN_USER_EVENTS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// What every enqueue call has.
pub struct Enqueue<'a, R> {
    pub queue: cl_command_queue,
    pub wait: (cl_uint, *const cl_event),
    pub event: *mut cl_event,
    /// Makes the call with this wait list and this place for its event.
    pub with: &'a dyn Fn(cl_uint, *const cl_event, *mut cl_event) -> R,
}

impl<R: Outcome> Enqueue<'_, R> {
    /// Makes the call behind `gates`. It gives the command's event if anyone wants it.
    ///
    /// # Safety
    /// `self` must be valid for the entry point that it came from.
    unsafe fn run(
        &self,
        call: &mut Call<'_, R>,
        wait: WaitList<'_>,
        gates: &[Event],
        keep_event: bool,
    ) -> Option<Event> {
        let mut raw = null_mut();
        let place = if keep_event || !self.event.is_null() { &raw mut raw } else { null_mut() };
        let enqueue = |list: WaitList<'_>| (self.with)(list.as_raw().0, list.as_raw().1, place);
        let outcome =
            if gates.is_empty() { enqueue(wait) } else { wait.with(&Vec::from_iter(gates), enqueue) };
        // SAFETY: the runtime gave us this reference, and the caller vouches for the program's place.
        (call.answer(outcome).succeeded() && !raw.is_null()).then(|| unsafe {
            let event = Event::adopt(call.runtime, raw);
            if !self.event.is_null() {
                write_optional(self.event, event.share());
            }
            event
        })
    }
}

/// Makes the program's launch, and measures it if there is a session. `sizes` gives the global and the
/// local size, and is called only once the runtime has accepted them.
///
/// # Safety
/// The arguments must be valid for the entry point that they came from.
pub unsafe fn launch(
    call: &mut Call<'_, Code>,
    enqueue: &Enqueue<'_, Code>,
    kernel: cl_kernel,
    sizes: &dyn Fn() -> [[u64; 3]; 2],
) {
    if let Some(session) = Session::start()
        // SAFETY: the caller vouches for the arguments.
        && let Err(code) = unsafe { measured_launch(session, call, enqueue, kernel, sizes) }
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
    enqueue: &Enqueue<'_, Code>,
    kernel: cl_kernel,
    sizes: &dyn Fn() -> [[u64; 3]; 2],
) -> Result<(), Code> {
    // SAFETY: the caller vouches for the handles and the wait list.
    let (queue, kernel, wait) = unsafe {
        let wait = WaitList::from_raw(enqueue.wait.0, enqueue.wait.1)?;
        (Queue::new(call.runtime, enqueue.queue)?, Kernel::new(call.runtime, kernel)?, wait)
    };
    let (site, name) = (site_of(session, queue)?, kernel.name()?);
    if !session.settings.kernels.admit(&name) {
        // SAFETY: the caller vouches for the arguments.
        unsafe { transfer(call, enqueue) };
        return Ok(());
    }
    let counted = session.device(site.device)?;
    let build = build_of(kernel, site.device, counted)?;
    let state = session.queues.get(queue.key());
    let _alone = lock(&state.launching);
    let launches = &session.settings.launches;
    if !launches.is_everything() && !launches.admit(lock(&counted.kernels).next_number(&name)) {
        // SAFETY: the caller vouches for the arguments.
        unsafe { transfer(call, enqueue) };
        if call.forward().succeeded() {
            lock(&counted.kernels).ticket(&counted.description, &name, build, sizes());
        }
        return Ok(());
    }
    let mut turn = state.take_turn();

    let next = Next { previous: turn.previous.take(), may_delay: session.settings.serialize };
    let mut start = Placement::new(site, wait, Some(next));
    let refused = |code: Code| Failure::from(code).reason;
    let window = queue.check(wait).map_err(refused).and_then(|()| counted.selection.set().begin(&mut start));
    let (window, gates) = match start.submit_ahead() {
        Ok(gates) => (window, gates),
        Err(code) => (Err(refused(code)), Vec::new()),
    };

    let keep_event = start.stamp_slot().is_some() || queue.is_out_of_order();
    // SAFETY: the caller vouches for the arguments.
    let event = unsafe { enqueue.run(call, wait, &gates, keep_event) };
    if !call.forward().succeeded() {
        return Ok(());
    }
    let ticket = lock(&counted.kernels).ticket(&counted.description, &name, build, sizes());
    // A result that comes from stamps is not at hand when the kernel ends, and is flushed at exit.
    let due =
        event.as_ref().filter(|_| !enqueue.event.is_null() && start.stamp_slot().is_none()).map(Due::new);
    let delivery = delivery(session, counted, ticket, state.number, due);
    if let (Some(slot), Some(event)) = (start.stamp_slot(), &event) {
        slot.get_or_init(|| event.clone());
        state.leave(&turn, event.clone());
    }
    let after = event.as_ref().filter(|_| queue.is_out_of_order());
    let mut end = Placement::new(site, after.map_or(WaitList::EMPTY, Event::as_list), None);
    match window {
        Ok(window) => window.end(&mut end, delivery),
        Err(reason) => delivery.deliver(Err(reason)),
    }
    end.submit().map(drop)
}

/// Notes a command that is not measured, and keeps it out of the launches around it.
///
/// # Safety
/// The arguments must be valid for the entry point that they came from.
pub unsafe fn transfer<R: Outcome>(call: &mut Call<'_, R>, enqueue: &Enqueue<'_, R>) -> Option<()> {
    let session = Session::running()?;
    let turn = session.queues.known(enqueue.queue as usize).map(|state| state.take_turn());
    // SAFETY: the caller vouches for the queue and the wait list.
    let (queue, wait) = unsafe {
        (
            Queue::new(call.runtime, enqueue.queue).ok()?,
            WaitList::from_raw(enqueue.wait.0, enqueue.wait.1).ok()?,
        )
    };
    let site = site_of(session, queue).ok()?;
    let counted = session.opened_device(site.device)?;
    queue.check(wait).ok()?;
    let next = Next { previous: turn.and_then(|turn| turn.previous), may_delay: session.settings.serialize };
    let mut place = Placement::new(site, wait, Some(next));
    counted.selection.set().keep_out(&mut place);
    let gates = place.submit_ahead().ok()?;
    let slot = place.stamp_slot()?;
    // SAFETY: the caller vouches for the arguments.
    slot.set(unsafe { enqueue.run(call, wait, &gates, true) }?).ok()
}

/// Notes a command that does no work on the device, but may hold up its queue.
pub fn interruption(queue: cl_command_queue) -> Option<()> {
    Session::running()?.queues.known(queue as usize).map(|state| drop(state.take_turn()))
}

fn build_of(kernel: Kernel, device: Device, counted: &DeviceSession) -> Result<kernels::Build, Code> {
    let program = kernel.program()?;
    let known = lock(&counted.kernels).known_build(program);
    Ok(known.unwrap_or_else(|| {
        let hash = kernels::build_hash(program, device);
        lock(&counted.kernels).note_build(program, hash)
    }))
}

/// How a command is kept apart from the others of its queue.
fn site_of(session: &Session, queue: Queue) -> Result<Site, Code> {
    let device = queue.device()?;
    // With a user event open, an earlier command may be waiting for the program, which may be waiting
    // for this kernel. Putting the kernel behind that command would be a deadlock.
    if !queue.is_out_of_order() || (session.settings.serialize && lock(&OPEN_USER_EVENTS).is_empty()) {
        return Ok(Site { queue, device, lane: queue.key() as u64, ordering: Ordering::Fenced });
    }
    // Odd, so that it is no queue's address.
    static OWN_LANES: AtomicU64 = AtomicU64::new(1);
    Ok(Site {
        queue,
        device,
        lane: OWN_LANES.fetch_add(2, atomic::Ordering::Relaxed),
        ordering: Ordering::Loose,
    })
}

fn delivery(
    session: &'static Session,
    counted: &'static DeviceSession,
    ticket: Ticket,
    queue: u32,
    due: Option<Due>,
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
        drop(due);
    })
}
