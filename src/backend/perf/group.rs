//! Events that the user has put in braces, so that the kernel counts them together.

use super::event::{Event, Grouping};
use crate::model::error::{Error, Result};
use crate::model::names::Modifiers;
use crate::model::names::perf_syntax::Group;
use std::sync::Arc;

/// Each member's name lists them all, so the work grows with the square.
const MAX_MEMBERS: usize = 64;

impl Grouping {
    /// The group of those `events` that the kernel counts.
    pub fn new(events: &[Event], modifiers: Modifiers) -> Result<Arc<Self>> {
        let mut members: Vec<Event> = Vec::new();
        for event in events.iter().filter(|event| event.obstacle.is_none()) {
            if members.iter().all(|earlier| earlier.name != event.name) {
                members.push(event.clone());
            }
            if members.len() > MAX_MEMBERS {
                return Err(Error::invalid(format!("a group may have {MAX_MEMBERS} events; split it")));
            }
        }
        if let Some(follower) = members.iter().skip(1).find(|member| !member.placement.is_empty()) {
            return Err(Error::invalid(format!(
                "{} is not the first of its group; write D and e after the closing brace",
                follower.name
            )));
        }
        let of_leader = members.first().map(|leader| leader.placement).unwrap_or_default();
        let names = members.iter().map(|member| member.name.clone()).collect();
        let spelling = Group { members: names, modifiers: modifiers.only("DeW") | of_leader };
        Ok(Arc::new(Self { spelling, members }))
    }

    /// `event` as one of the group.
    pub fn admit(self: &Arc<Self>, event: Event) -> Event {
        match event.obstacle {
            Some(_) => event,
            None => {
                Event { name: self.spelling.name_of(&event.name), group: Some(Arc::clone(self)), ..event }
            }
        }
    }

    /// Whether the members are counted apart if they cannot be counted together.
    pub fn is_weak(&self) -> bool {
        self.spelling.modifiers.has('W')
    }
}

/// The places of `events`, with the members of each group together and every other event alone.
pub fn units(events: &[Event]) -> Vec<Vec<usize>> {
    let mut units: Vec<Vec<usize>> = Vec::new();
    for (place, event) in events.iter().enumerate() {
        match event.group.as_ref().and(units.iter().position(|unit| events[unit[0]].group == event.group)) {
            Some(unit) => units[unit].push(place),
            None => units.push(vec![place]),
        }
    }
    units
}
