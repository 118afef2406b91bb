//! The commands of AMD's extension and of the native API, which are in order with all others of their queue.

use super::placement::{Placement, Site};
use super::queues;
use super::quirks::Quirks;
use super::reentry;
use crate::sys::opencl::{Code, Device, Event, Queue, WaitList};

/// The site of such a command.
pub fn site(queue: Queue, device: Device) -> Result<Site, Code> {
    Ok(Site::ordered(queue, Quirks::of(device)?))
}

/// Fails if a command of `queue` cannot wait for `wait`, or if an event has failed already: PoCL 3 would wait
/// for that for ever.
pub fn check_wait_list(queue: Queue, wait: WaitList<'_>) -> Result<(), Code> {
    queue.check(wait)?;
    let has_failed = queue.retain_events(wait).iter().any(|event| matches!(event.outcome(), Some(Err(_))));
    if has_failed { Err(opencl_sys::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) } else { Ok(()) }
}

/// Lets `place` use the present end of the queue, behind `wait`, and enqueues the result as one command.
pub fn submit<T, E: From<Code>>(
    site: Site,
    wait: WaitList<'_>,
    place: impl FnOnce(&mut Placement<'_>) -> Result<T, E>,
) -> Result<(Event, T), E> {
    with_queue_locked(site, || {
        let mut placement = Placement::new(site, wait, None);
        let placed = place(&mut placement)?;
        let marker = || site.queue.marker(wait).inspect(|marker| site.guard(marker, wait));
        Ok((placement.submit()?.map_or_else(marker, Ok)?, placed))
    })
}

/// Runs `body`, which enqueues commands that no hook sees, between the commands of other threads.
pub fn with_queue_locked<T>(site: Site, body: impl FnOnce() -> T) -> T {
    let key = site.queue.key();
    let state = if site.quirks.finish_skips_flushed { Some(queues::get(key)) } else { queues::known(key) };
    state.as_ref().inspect(|state| state.note_quirks(&site.quirks));
    let _entry = state.as_ref().map(|state| state.enqueueing.enter(queues::patience(&site.quirks)));
    state.as_ref().inspect(|state| state.note_barrier());
    reentry::as_library(body)
}
