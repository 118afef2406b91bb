//! Trying events on the calling thread, to learn whether they can be counted, and in which groups.

use crate::backend::perf::cores::{self, Home, Piece};
use crate::backend::perf::coverage::Coverage;
use crate::backend::perf::event::{Event, Grouping};
use crate::backend::perf::group;
use crate::backend::perf::layout::{Bundle, Layout};
use crate::backend::perf::refusal;
use crate::model::error::{Error, Result};
use crate::model::names::Modifiers;
use crate::sys::perf::{Encoding, Group};
use crate::sys::threads;
use std::io;

/// Opens and reads each of `events`, in the way that `coverage` needs. A member of a group works only if the group does.
pub fn probe(events: &[Event], coverage: &Coverage) -> Vec<Result<()>> {
    let inherit = matches!(coverage, Coverage::Process);
    let mut outcomes = Vec::from_iter(events.iter().map(|event| probe_alone(event, inherit)));
    for unit in group::units(events) {
        let strict = events[unit[0]].group.as_deref().filter(|group| !group.is_weak());
        if let Some(Err(reason)) = strict.map(probe_group) {
            for member in unit {
                outcomes[member] = outcomes[member].clone().and(Err(reason.clone()));
            }
        }
    }
    outcomes
}

fn probe_alone(event: &Event, inherit: bool) -> Result<()> {
    for piece in cores::pieces(event)? {
        let group = piece.smallest_group();
        trial(&group, inherit).map_err(|error| explain(event, &group, inherit, &error))?;
    }
    Ok(())
}

fn probe_group(Grouping { spelling, members }: &Grouping) -> Result<()> {
    let outcome = pieces_of(members).map(|pieces| run_together(&pieces));
    if matches!(outcome, Ok(Ok(()))) {
        return Ok(());
    }
    let culprit = members.iter().find_map(|member| Some((&member.name, probe_alone(member, false).err()?)));
    Err(match (culprit, outcome?) {
        (Some((name, reason)), _) => Error::unavailable(format!(
            "its group {spelling} cannot be counted whole; add :W to count what works. For {name}, {reason}"
        )),
        (None, Err(error))
            if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM)) =>
        {
            refusal::explain(&members[0], &error)
        }
        (None, _) => Error::unavailable(format!(
            "the events of {spelling} do not fit the hardware together; split the group, or add :W to count them in turn"
        )),
    })
}

/// Whether events can run as one group. It is pinned, so that the thread's other groups make way for it.
fn run_together(events: &[Vec<Piece>]) -> io::Result<()> {
    let all = Bundle { events: (0..events.len()).collect(), placement: Modifiers::of("D") };
    let layout = Layout::plan(events, &[all], |_, _| true);
    layout.groups.iter().try_for_each(|group| trial(&group.encodings, false).map(drop))
}

/// Divides `events` into the groups that each thread gets.
pub fn plan(events: &[Event]) -> Result<Layout> {
    let pieces = pieces_of(events)?;
    let bundle = |mut unit: Vec<usize>| {
        let leader = &events[unit[0]];
        let placement = leader.group_placement();
        let own = || Vec::from_iter(unit.iter().map(|&event| pieces[event].clone()));
        if leader.group.as_ref().is_some_and(|group| group.is_weak()) && run_together(&own()).is_err() {
            unit.truncate(1);
        }
        (unit.len() > 1 || !placement.is_empty()).then_some(Bundle { events: unit, placement })
    };
    let bundles = Vec::from_iter(group::units(events).into_iter().filter_map(bundle));
    // Pinned groups never give up their registers, so they run while the others are fitted into the rest.
    let mut pinned = Vec::new();
    for group in Layout::plan(&pieces, &bundles, |_, _| true).groups {
        if group.encodings[0].pinned && group.home != Home::Software {
            let (running, _) = start(&group.encodings, false).map_err(|error| {
                let event = &events[group.events[0]];
                refusal::explain(event, &error).about(&event.name)
            })?;
            pinned.push(running);
        }
    }
    Ok(Layout::plan(&pieces, &bundles, fit))
}

/// Whether `events` can all have a register all the time.
pub fn need_no_multiplexing(events: &[Event]) -> bool {
    let Ok(pieces) = pieces_of(events) else { return true };
    let mut on_hardware = group::units(events);
    on_hardware.retain(|unit| unit.iter().any(|&event| events[event].needs_register()));
    if on_hardware.len() > 1 && on_hardware.iter().any(|unit| events[unit[0]].group_placement().has('e')) {
        return false;
    }
    let groups = Layout::plan(&pieces, &[], fit).groups;
    groups
        .iter()
        .enumerate()
        .all(|(index, group)| groups[..index].iter().all(|earlier| earlier.home != group.home))
}

fn pieces_of(events: &[Event]) -> Result<Vec<Vec<Piece>>> {
    events.iter().map(cores::pieces).collect()
}

/// A group can be accepted and never run, when the NMI watchdog holds one of its registers.
fn fit(home: Home, encodings: &[Encoding]) -> bool {
    let is_on_another_kind_of_core =
        || matches!(home, Home::SomeCores(_)) && trial(&encodings[..1], false).is_ok_and(|ran| !ran);
    trial(encodings, false).is_ok_and(|ran| ran || is_on_another_kind_of_core())
}

/// Runs `encodings` as one group, and tells whether they got their registers.
fn trial(encodings: &[Encoding], inherit: bool) -> io::Result<bool> {
    start(encodings, inherit).map(|(_, ran)| ran)
}

/// The same, and the group goes on running.
fn start(encodings: &[Encoding], inherit: bool) -> io::Result<(Group, bool)> {
    let group = Group::start(threads::current(), inherit, encodings)?;
    let mut words = vec![0; group.words()];
    group.read(&mut words)?;
    Ok((group, words[2] > 0))
}

/// A kernel that does not know `inherit_thread` calls every event invalid, so it is tried without.
pub fn explain(event: &Event, group: &[Encoding], inherit: bool, error: &io::Error) -> Error {
    if !inherit || error.raw_os_error() != Some(libc::EINVAL) {
        return refusal::explain(event, error);
    }
    match trial(group, false) {
        Err(error) => refusal::explain(event, &error),
        Ok(_) if trial(group, true).is_err() => refusal::cannot_follow_threads(),
        Ok(_) => too_quick(),
    }
}

/// The refusal when new threads keep upsetting the opening of counters that they inherit.
pub fn too_quick() -> Error {
    Error::unavailable("threads were started too quickly to cover them all; try again")
}
