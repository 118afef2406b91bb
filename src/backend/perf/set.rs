//! Events that are open on every covered thread. They run until dropped; a window is a difference.

mod switches;
mod trial;

pub use trial::{need_no_multiplexing, probe};

use super::cores::Home;
use super::coverage::Coverage;
use super::event::Event;
use super::layout::{Layout, PlannedGroup};
use super::tally::Count;
use super::waiters::Waiters;
use super::{refusal, shortage};
use crate::model::counter::{Reading, Scope};
use crate::model::error::{Error, Result};
use crate::sys::perf::{self, Encoding, Group, Holder};
use crate::sys::threads::{self, ThreadId};
use std::io;
use std::ops::Range;
use std::sync::Arc;
use switches::OwnSwitches;
use trial::{explain, too_quick};

/// One open copy of some events for each covered thread.
pub struct EventSet {
    threads: Vec<ThreadId>,
    /// Whether the threads are a pool that must stay alive for the counts to mean anything.
    pooled: bool,
    /// Whether each group also counts the threads that its thread starts.
    inherited: bool,
    /// Each thread's groups in turn.
    groups: Holder<Group>,
    /// Only where the threads that wait for the pool work with it. Their total follows the threads in a snapshot.
    waiters: Option<Arc<Waiters>>,
    /// Only where keepers hold the groups. Boxed, to keep what a sample reads in few cache lines.
    own_switches: Option<Box<OwnSwitches>>,
    layout: Layout,
    event_count: usize,
}

/// Makes the holder for a number of threads, each with a number of descriptors.
type NewHolder = fn(usize, usize) -> Holder<Group>;

impl EventSet {
    /// Opens all of `events` on all of `coverage`, or nothing. If the program would miss their descriptors,
    /// they go to a keeper, which makes each read slower.
    pub fn open(events: &[Event], coverage: &Coverage) -> Result<Self> {
        // Only a harness asks for this scope, for a few threads of its own.
        if coverage.scope() == Scope::Thread {
            return Self::open_direct(events, coverage);
        }
        Self::open_in(events, coverage, Holder::with_room_for)
    }

    /// As [`Self::open`], but whoever reads the events makes the calls itself, whatever the limit is.
    pub fn open_direct(events: &[Event], coverage: &Coverage) -> Result<Self> {
        Self::open_in(events, coverage, |_, _| Holder::direct())
    }

    fn open_in(events: &[Event], coverage: &Coverage, new_holder: NewHolder) -> Result<Self> {
        let layout = trial::plan(events)?;
        let (threads, groups) = if events.is_empty() {
            (Vec::new(), Holder::direct())
        } else {
            cover(events, &layout, coverage, new_holder)?
        };
        let pooled = matches!(coverage, Coverage::Workers(_));
        let inherited = matches!(coverage, Coverage::Process);
        let own_switches =
            groups.is_kept().then(|| OwnSwitches::new(events, threads.len())).flatten().map(Box::new);
        let waiters =
            (coverage.includes_waiters() && !events.is_empty()).then(|| Waiters::open(&layout, &threads));
        Ok(Self {
            threads,
            pooled,
            inherited,
            groups,
            waiters,
            own_switches,
            layout,
            event_count: events.len(),
        })
    }

    /// Whether it occupies counter registers.
    pub fn needs_registers(&self) -> bool {
        self.layout.groups.iter().any(|group| group.home != Home::Software)
    }

    /// Whether a snapshot is a single group read, with the events in their order.
    pub fn is_one_group(&self) -> bool {
        self.groups.at_hand().len() == 1 && self.layout.is_one_group() && self.waiters.is_none()
    }

    /// Room for one [`Self::read`]. It is written here, so that filling it causes no page fault.
    ///
    /// This is also the last moment at which a system call is cheap, so it asks whether the host has closed
    /// our descriptors. The read then fails without touching the files that have their numbers now.
    pub fn snapshot(&self) -> Box<[u64]> {
        let groups = self.groups.at_hand();
        if groups.last().is_some_and(|last| !last.is_open()) {
            groups.iter().for_each(|group| _ = group.is_open());
        }
        self.unchecked_snapshot()
    }

    /// The same room, for a caller that has just had a [`Self::snapshot`].
    pub fn unchecked_snapshot(&self) -> Box<[u64]> {
        vec![u64::MAX; self.group_words() + usize::from(self.own_switches.is_some())].into()
    }

    /// Reads every group.
    #[inline(always)]
    pub fn read(&self, snapshot: &mut [u64]) -> Result<()> {
        match self.groups.at_hand() {
            [group] if self.waiters.is_none() => group.read(snapshot).map_err(unread),
            _ => self.read_threads(0..self.threads.len(), snapshot),
        }
    }

    /// Brings `snapshot` up to date after the calling thread alone has worked, without disturbing the others.
    pub fn read_own_thread(&self, snapshot: &mut [u64]) -> Result<()> {
        if !self.pooled {
            // The caller may be counted through a thread that it inherited from.
            return self.read(snapshot);
        }
        match self.own_place() {
            Some(own) => self.read_threads(own..own + 1, snapshot),
            None => self.read_waiters(snapshot),
        }
    }

    /// Stops or resumes counting the calling thread. It gives `false` if that thread's counts cannot be
    /// separated from the others'.
    pub fn count_own_thread(&self, counting: bool) -> Result<bool> {
        if self.inherited {
            return Ok(false);
        }
        if let Some(own) = self.own_place() {
            self.visit(own..own + 1, |group| group.set_running(counting))?;
            self.own_switches.as_ref().inspect(|switches| switches.set_stopped(own, !counting));
        }
        self.waiters.as_ref().inspect(|waiters| waiters.count_own_thread(counting));
        Ok(true)
    }

    /// Reads a set that is one group, if that needs no system call.
    #[inline(always)]
    pub fn read_registers(&self, snapshot: &mut [u64]) -> bool {
        matches!(self.groups.at_hand(), [group] if group.read_registers(snapshot))
    }

    /// Fails if a pool did nothing between two reads because its threads have ended.
    pub fn check_alive(&self, before: &[u64], after: &[u64]) -> Result<()> {
        if self.pooled && before == after && !self.threads.iter().all(|&thread| threads::is_alive(thread)) {
            return Err(Error::lost("the runtime replaced its worker threads; the counters are reopened"));
        }
        Ok(())
    }

    /// What `event` counted between two reads.
    pub fn count(&self, event: usize, before: &[u64], after: &[u64]) -> Count {
        let Some(switches) = &self.own_switches else { return self.layout.count(event, before, after) };
        let words = self.group_words();
        switches.deduct(event, self.layout.count(event, &before[..words], &after[..words]), before, after)
    }

    /// What each event counted between two reads.
    pub fn readings(&self, before: &[u64], after: &[u64]) -> impl Iterator<Item = Reading> {
        (0..self.event_count).map(move |event| self.count(event, before, after).reading())
    }

    /// How many words of a snapshot the groups fill.
    fn group_words(&self) -> usize {
        (self.threads.len() + usize::from(self.waiters.is_some())) * self.layout.words_per_thread
    }

    /// The calling thread's place among the covered ones.
    fn own_place(&self) -> Option<usize> {
        let caller = threads::current();
        self.threads.iter().position(|&thread| thread == caller)
    }

    /// Updates the part of `snapshot` that belongs to the threads at these places, and to the waiters.
    #[inline(never)]
    fn read_threads(&self, places: Range<usize>, snapshot: &mut [u64]) -> Result<()> {
        let mut filled = places.start * self.layout.words_per_thread;
        self.visit(places, |group| {
            let words = &mut snapshot[filled..][..group.words()];
            filled += words.len();
            group.read(words)
        })?;
        self.own_switches.as_ref().inspect(|switches| switches.stamp(snapshot));
        self.read_waiters(snapshot)
    }

    fn read_waiters(&self, snapshot: &mut [u64]) -> Result<()> {
        let Some(waiters) = &self.waiters else { return Ok(()) };
        let words = self.layout.words_per_thread;
        waiters.read(&mut snapshot[self.threads.len() * words..][..words]).map_err(unread)
    }

    /// Calls `each` on the groups of the threads at these places.
    #[inline(always)]
    fn visit(&self, places: Range<usize>, each: impl FnMut(&Group) -> io::Result<()> + Send) -> Result<()> {
        let per_thread = self.layout.groups.len();
        let visit = || self.groups.visit(places.start * per_thread..places.end * per_thread, each);
        match self.own_switches.as_ref().map(|switches| (switches, self.own_place())) {
            Some((switches, own)) if self.inherited || own.is_some() => switches.during(own, visit),
            _ => visit(),
        }
        .map_err(unread)
    }
}

#[cold]
fn unread(error: io::Error) -> Error {
    match error.raw_os_error() {
        Some(libc::ESTALE) => {
            Error::lost("these counters were opened before a fork; open new ones in the child")
        }
        Some(libc::EBADF) => {
            Error::lost("the program closed the counters' descriptors; they must be reopened")
        }
        Some(libc::ENOSPC) => Error::lost(refusal::PINNED_WITHOUT_ROOM),
        _ => Error::lost(format!("the counters could not be read: {error}")),
    }
}

/// Opens the planned groups on each covered thread.
fn cover(
    events: &[Event],
    layout: &Layout,
    coverage: &Coverage,
    new_holder: NewHolder,
) -> Result<(Vec<ThreadId>, Holder<Group>)> {
    const ATTEMPTS: usize = 200;
    let inherit = matches!(coverage, Coverage::Process);
    let list = || {
        let listed = coverage.threads().map_err(|error| shortage::unreadable("the list of threads", &error));
        listed.map(perf::without_keepers)
    };
    let descriptors = layout.groups.iter().map(|planned| planned.encodings.len()).sum();
    for _ in 0..ATTEMPTS {
        let listed = list()?;
        let (mut covered, mut groups) = (Vec::new(), new_holder(listed.len(), descriptors));
        let filled = groups.fill(&listed, |&thread, groups| {
            let opened = layout.groups.iter().map(|planned| open_group(planned, thread, inherit));
            match opened.collect::<Result<Vec<_>, _>>() {
                Ok(opened) => {
                    covered.push(thread);
                    groups.extend(opened);
                    Ok(())
                }
                Err((.., error)) if error.raw_os_error() == Some(libc::ESRCH) => Ok(()),
                Err(refused) => Err(refused),
            }
        });
        if let Err((event, refused, error)) = filled {
            drop(groups);
            // A member is refused as invalid when a new thread has inherited half of its group.
            match explain(&events[event], &refused, inherit, &error) {
                failure if failure == too_quick() => continue,
                failure => return Err(failure.about(&events[event].name)),
            }
        }
        if covered.is_empty() {
            return Err(Error::unavailable("the threads to count have ended; name threads that are alive"));
        }
        // A thread that started meanwhile may or may not have inherited; only starting over is sure.
        if !inherit || list()?.iter().all(|thread| listed.binary_search(thread).is_ok()) {
            return Ok((covered, groups));
        }
    }
    Err(too_quick())
}

/// A failure comes with the event that was refused, and the smallest group in which to try it again.
fn open_group(
    planned: &PlannedGroup,
    thread: ThreadId,
    inherit: bool,
) -> Result<Group, (usize, Vec<Encoding>, io::Error)> {
    // The register of the top-down metrics holds shares, which only the kernel turns into counts.
    // A bundle may hold events that have no register.
    let has_plain_registers = planned.home == Home::Core && !planned.is_led && !planned.is_bundle;
    let is_own = has_plain_registers && !inherit && thread == threads::current();
    let mut group = if is_own { Group::with_user_reads() } else { Group::new(thread, inherit) };
    let blame = |member: usize, error| {
        let leader = &planned.encodings[..usize::from(planned.is_led && member > 0)];
        (planned.events[member], [leader, &[planned.encodings[member]]].concat(), error)
    };
    for (member, encoding) in planned.encodings.iter().enumerate() {
        group.add(encoding).map_err(|error| blame(member, error))?;
    }
    group.enable().map_err(|error| blame(0, error))?;
    Ok(group)
}
