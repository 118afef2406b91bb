//! Putting a window around one kernel launch.

use super::due::{self, Due};
use super::enqueue::{Enqueue, site_of};
use super::hook::{Call, Outcome};
use super::kernels::{self, Ticket};
use super::session::{DeviceSession, Session};
use super::trial::Trial;
use super::unmeasured::{self, Kind};
use crate::api::opencl::failure::Failure;
use crate::api::opencl::placement::{Next, Placement, Previous, Site};
use crate::backend::Delivery;
use crate::model::event::Launch;
use crate::sys::guard;
use crate::sys::logging::tell_user;
use crate::sys::opencl::{Code, Device, Event, Kernel, Queue, WaitList};
use crate::sys::sync::lock;
use opencl_sys::cl_kernel;
use std::sync::Once;

/// What is known of a launch before it is made.
struct Subject<'a> {
    site: Site,
    wait: WaitList<'a>,
    kernel: Kernel,
    name: String,
    sizes: &'a dyn Fn() -> [[u64; 3]; 2],
    trial: Option<&'a Trial<'a>>,
}

/// Makes the program's launch, and measures it if there is a session. `sizes` gives the global and the
/// local size.
///
/// # Safety
/// The arguments must be valid for the entry point that they came from.
pub unsafe fn launch(
    call: &mut Call<'_, Code>,
    enqueue: &Enqueue<'_, Code>,
    kernel: cl_kernel,
    sizes: &dyn Fn() -> [[u64; 3]; 2],
) {
    let Some(session) = Session::start() else { return };
    let mut is_expected = false;
    // SAFETY: the caller vouches for the arguments.
    let measure = || unsafe { measured_launch(session, call, enqueue, kernel, sizes, &mut is_expected) };
    let cause = match guard::boundary(measure) {
        Ok(Ok(())) => return,
        Ok(Err(code)) => format!("asking about it gave OpenCL error {code}"),
        Err(bug) => bug.to_string(),
    };
    unmeasured::interruption(enqueue.queue);
    // Most often the arguments are wrong, and the runtime now gives the program its own answer.
    if call.forward().succeeded() {
        if !is_expected {
            session.sink.expect();
        }
        static TOLD: Once = Once::new();
        TOLD.call_once(|| tell_user(&format_args!("a launch is not counted: {cause}")));
    }
}

/// It fails only before it has made the launch. `is_expected` is set once the sink awaits a result.
///
/// # Safety
/// As for [`launch`].
unsafe fn measured_launch(
    session: &'static Session,
    call: &mut Call<'_, Code>,
    enqueue: &Enqueue<'_, Code>,
    kernel: cl_kernel,
    sizes: &dyn Fn() -> [[u64; 3]; 2],
    is_expected: &mut bool,
) -> Result<(), Code> {
    // SAFETY: the caller vouches for the handles and the wait list.
    let (queue, kernel, wait) = unsafe {
        let wait = WaitList::from_raw(enqueue.wait.0, enqueue.wait.1)?;
        (Queue::new(call.runtime, enqueue.queue)?, Kernel::new(call.runtime, kernel)?, wait)
    };
    let (site, name) = (site_of(session, queue)?, kernel.name()?);
    let trial = session.trials.begin(site, wait, (kernel, &name), || sizes()[1]);
    if session.settings.kernels.admit(&name) {
        let subject = Subject { site, wait, kernel, name, sizes, trial: trial.as_ref() };
        // SAFETY: the caller vouches for the arguments.
        unsafe { chosen_kernel(session, call, enqueue, subject, is_expected) }?;
    } else {
        // SAFETY: as above.
        unsafe { unmeasured::command(call, enqueue, Kind::Launch(trial.as_ref())) };
    }
    if let Some(trial) = trial
        && call.forward().succeeded()
    {
        trial.succeed();
    }
    Ok(())
}

/// A launch of a kernel whose name the filters admit.
///
/// # Safety
/// As for [`launch`].
unsafe fn chosen_kernel(
    session: &'static Session,
    call: &mut Call<'_, Code>,
    enqueue: &Enqueue<'_, Code>,
    Subject { site, wait, kernel, name, sizes, trial }: Subject<'_>,
    is_expected: &mut bool,
) -> Result<(), Code> {
    let queue = site.queue;
    let counted = session.device(site.device)?;
    let build = build_of(kernel, site.device, counted)?;
    let state = session.queues.get(queue.key());
    let _alone = lock(&state.launching);
    let launches = &session.settings.launches;
    if !launches.is_everything() && !launches.admit(lock(&counted.kernels).next_number(&name)) {
        // SAFETY: the caller vouches for the arguments.
        unsafe { unmeasured::command(call, enqueue, Kind::Launch(trial)) };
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
    start.wait_also(due::window_ends(wait));
    let (window, mut gates) = match start.submit_ahead() {
        Ok(gates) => (window, gates),
        Err(code) => (Err(refused(code)), Vec::new()),
    };
    trial.inspect(|trial| trial.pass(&mut gates));

    let keep_event = start.stamp_slot().is_some() || queue.is_out_of_order();
    // SAFETY: the caller vouches for the arguments.
    let event = unsafe { enqueue.run(call, wait, &gates, keep_event) };
    if !call.forward().succeeded() {
        return Ok(());
    }
    let ticket = lock(&counted.kernels).ticket(&counted.description, &name, build, sizes());
    // A result that comes from stamps is not at hand when the kernel ends, and is flushed at exit.
    let is_due = !enqueue.event.is_null() && start.stamp_slot().is_none();
    let due = event.as_ref().filter(|_| is_due).map(Due::new);
    let delivery = delivery(session, counted, ticket, state.number, due);
    *is_expected = true;
    if let (Some(slot), Some(event)) = (start.stamp_slot(), &event) {
        slot.get_or_init(|| event.clone());
        state.leave(&turn, Previous::Event(event.clone()));
    }
    let after = event.as_ref().filter(|_| queue.is_out_of_order());
    let mut end = Placement::new(site, after.map_or(WaitList::EMPTY, Event::as_list), None);
    match window {
        Ok(window) => window.end(&mut end, delivery),
        Err(reason) => delivery.deliver(Err(reason)),
    }
    // If this fails, the delivery is dropped and reports the loss.
    let Some(window_end) = end.submit().ok().flatten().filter(|_| start.stamp_slot().is_none()) else {
        return Ok(());
    };
    if let Some(event) = event.as_ref().filter(|_| is_due) {
        due::ends_with(event, window_end.clone());
    }
    if let Some(previous) = end.into_previous(window_end) {
        state.leave(&turn, previous);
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
