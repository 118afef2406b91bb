//! Events that are open on every covered thread. They run until dropped; a window is a difference.

use super::coverage::Coverage;
use super::event::Event;
use super::refusal;
use super::tally::Tally;
use crate::counter::Reading;
use crate::error::{Error, Result};
use crate::sys::perf::{GROUP_HEADER_WORDS, Group};
use crate::sys::process::Origin;
use crate::sys::threads::{self, ThreadId};
use std::io;

/// Where one event's numbers lie among a thread's words.
struct Place {
    header: usize,
    value: usize,
}

/// One open copy of some events for each covered thread.
pub struct EventSet {
    origin: Origin,
    threads: Vec<ThreadId>,
    /// Whether the threads are a pool that must stay alive for the counts to mean anything.
    pooled: bool,
    /// Each thread's groups in turn.
    groups: Vec<Group>,
    words_per_thread: usize,
    places: Vec<Place>,
    needs_registers: bool,
}

/// Opens and reads `event` on the calling thread.
pub fn probe(event: &Event) -> Result<()> {
    trial(&[event]).map(drop).map_err(|error| refusal::explain(event, &error))
}

impl EventSet {
    /// Opens all of `events` on all of `coverage`, or nothing.
    pub fn open(events: &[Event], coverage: &Coverage) -> Result<Self> {
        let plan = plan_groups(events);
        let (threads, groups) =
            if events.is_empty() { Default::default() } else { cover(events, &plan, coverage)? };

        let mut places: Vec<(usize, Place)> = Vec::new();
        let mut header = 0;
        for members in &plan {
            let values = header + GROUP_HEADER_WORDS..;
            places.extend(members.iter().zip(values).map(|(&event, value)| (event, Place { header, value })));
            header += GROUP_HEADER_WORDS + members.len();
        }
        places.sort_by_key(|&(event, _)| event);
        Ok(Self {
            origin: Origin::here(),
            threads,
            pooled: matches!(coverage, Coverage::Workers(_)),
            groups,
            words_per_thread: header,
            places: places.into_iter().map(|(_, place)| place).collect(),
            needs_registers: events.iter().any(Event::needs_register),
        })
    }

    /// Whether it occupies counter registers.
    pub fn needs_registers(&self) -> bool {
        self.needs_registers
    }

    /// Room for one [`Self::read`]. It is written here, so that filling it causes no page fault.
    pub fn snapshot(&self) -> Box<[u64]> {
        vec![u64::MAX; self.threads.len() * self.words_per_thread].into()
    }

    /// Reads every group.
    pub fn read(&self, mut snapshot: &mut [u64]) -> Result<()> {
        if !self.origin.is_here() {
            return Err(Error::lost("these counters were opened before a fork; open new ones in the child"));
        }
        for group in &self.groups {
            let words;
            (words, snapshot) = snapshot.split_at_mut(group.words());
            group.read(words).map_err(|error| match error.raw_os_error() {
                Some(libc::EBADF) => {
                    Error::lost("the program closed the counters' descriptors; they are reopened")
                }
                _ => Error::lost(format!("the counters could not be read: {error}")),
            })?;
        }
        Ok(())
    }

    /// Fails if a pool did nothing between two reads because its threads have ended.
    pub fn check_alive(&self, before: &[u64], after: &[u64]) -> Result<()> {
        if self.pooled && before == after && !self.threads.iter().all(|&thread| threads::is_alive(thread)) {
            return Err(Error::lost("the runtime replaced its worker threads; the counters are reopened"));
        }
        Ok(())
    }

    /// What each event counted between two reads.
    pub fn readings(&self, before: &[u64], after: &[u64]) -> impl Iterator<Item = Reading> {
        self.places.iter().map(move |place| {
            let mut tally = Tally::default();
            for thread in 0..self.threads.len() {
                // The kernel's counts are 64 bits wide, whatever the register's width.
                let change = |word: usize| {
                    let at = thread * self.words_per_thread + word;
                    after[at].wrapping_sub(before[at])
                };
                tally.add(change(place.value), change(place.header + 1), change(place.header + 2));
            }
            tally.reading()
        })
    }
}

/// Splits `events` into groups that the kernel can run.
///
/// Software events get their own group, so that they stay exact while the others are multiplexed.
fn plan_groups(events: &[Event]) -> Vec<Vec<usize>> {
    let (hardware, software): (Vec<usize>, Vec<usize>) =
        (0..events.len()).partition(|&index| events[index].needs_register());
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for event in hardware {
        // A group can be accepted and never run, when the NMI watchdog holds one of its registers.
        let fits = |members: &[usize]| {
            let together: Vec<&Event> = members.iter().chain([&event]).map(|&index| &events[index]).collect();
            trial(&together).is_ok_and(|ran| ran)
        };
        match groups.last_mut() {
            Some(members) if fits(members) => members.push(event),
            _ => groups.push(vec![event]),
        }
    }
    groups.extend((!software.is_empty()).then_some(software));
    groups
}

/// Runs `events` as one group on the calling thread, and tells whether they got their registers.
fn trial(events: &[&Event]) -> io::Result<bool> {
    let mut group = Group::new(threads::current(), false);
    events.iter().try_for_each(|event| group.add(&event.encoding))?;
    group.enable()?;
    let mut words = vec![0; group.words()];
    group.read(&mut words)?;
    Ok(words[2] > 0)
}

/// Opens the planned groups on each covered thread.
fn cover(events: &[Event], plan: &[Vec<usize>], coverage: &Coverage) -> Result<(Vec<ThreadId>, Vec<Group>)> {
    const ATTEMPTS: usize = 200;
    let inherit = matches!(coverage, Coverage::Process);
    let list = || coverage.threads().map_err(|error| refusal::explain(&events[0], &error));
    let mut failure = Error::unavailable("threads were started too quickly to cover them all; try again");
    for _ in 0..ATTEMPTS {
        let listed = list()?;
        let (mut covered, mut groups) = (Vec::new(), Vec::new());
        let opened = listed.iter().try_for_each(|&thread| {
            match open_thread(events, plan, thread, inherit) {
                Ok(opened) => {
                    covered.push(thread);
                    groups.extend(opened);
                }
                Err((_, error)) if error.raw_os_error() == Some(libc::ESRCH) => {}
                Err(refused) => return Err(refused),
            }
            Ok(())
        });
        match opened {
            // A thread that started meanwhile may or may not have inherited; only starting over is sure.
            Ok(()) if inherit && list()?.iter().any(|thread| listed.binary_search(thread).is_err()) => {}
            Ok(()) => return Ok((covered, groups)),
            Err((event, error)) => {
                drop(groups);
                failure = refusal::explain(event, &error).about(&event.name);
                // A member is refused like this when a new thread has inherited half of its group.
                if !(inherit && error.raw_os_error() == Some(libc::EINVAL)) {
                    break;
                }
            }
        }
    }
    Err(failure)
}

fn open_thread<'a>(
    events: &'a [Event],
    plan: &[Vec<usize>],
    thread: ThreadId,
    inherit: bool,
) -> Result<Vec<Group>, (&'a Event, io::Error)> {
    let open_group = |members: &Vec<usize>| {
        let mut group = Group::new(thread, inherit);
        for event in members.iter().map(|&index| &events[index]) {
            group.add(&event.encoding).map_err(|error| (event, error))?;
        }
        group.enable().map_err(|error| (&events[members[0]], error))?;
        Ok(group)
    };
    plan.iter().map(open_group).collect()
}
