//! What the timeline's bars show. Many bars share a subject, and many subjects a name.

use clpmu::model::event::{Build, Direction, Event, Variant};
use std::collections::HashMap;
use std::sync::Arc;

/// Beyond this many subjects, new ones lose their detail. Beyond this many names, new ones share [`OTHER_NAME`].
const MOST_KEPT: usize = 20_000;
const OTHER_NAME: &str = "(too many names to keep)";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    /// `kernel`, `transfer`, `compiling`, `build`, `wait` or `range`.
    pub activity: &'static str,
    /// An index into [`Subjects::names`].
    pub name: usize,
    pub detail: Detail,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Detail {
    None,
    Launch { variant: Variant, first: bool },
    Transfer(Direction),
    Build { hash: u64, succeeded: bool },
}

#[derive(Default)]
pub struct Subjects {
    pub all: Vec<Subject>,
    pub names: Vec<Arc<str>>,
    indexes: HashMap<Subject, u32>,
    name_indexes: HashMap<Arc<str>, usize>,
}

impl Subjects {
    /// The index of the subject of `event`, if it has one.
    pub fn add(&mut self, event: &Event) -> Option<u32> {
        let (activity, name, detail): (_, &str, _) = match event {
            Event::Launch(launch) => {
                let detail = Detail::Launch { variant: launch.kernel.variant, first: launch.first };
                ("kernel", &launch.kernel.name, detail)
            }
            Event::Transfer(transfer) => ("transfer", &transfer.call, Detail::Transfer(transfer.direction)),
            Event::Build(build) if *build.call == *Build::AT_LAUNCH => {
                ("compiling", &build.call, Detail::None)
            }
            Event::Build(build) => {
                let hash = build.targets.first().map_or(0, |target| target.hash);
                ("build", &build.call, Detail::Build { hash, succeeded: build.succeeded })
            }
            Event::Wait(wait) => ("wait", &wait.call, Detail::None),
            Event::Range(range) => ("range", &range.path, Detail::None),
            _ => return None,
        };
        let mut subject = Subject { activity, name: self.add_name(name), detail };
        if let Some(&index) = self.indexes.get(&subject) {
            return Some(index);
        }
        if self.all.len() >= MOST_KEPT {
            subject.detail = Detail::None;
        }
        Some(*self.indexes.entry(subject).or_insert_with_key(|subject| {
            self.all.push(subject.clone());
            self.all.len() as u32 - 1
        }))
    }

    fn add_name(&mut self, name: &str) -> usize {
        if let Some(&index) = self.name_indexes.get(name) {
            return index;
        }
        let name = if self.names.len() < MOST_KEPT { name } else { OTHER_NAME };
        *self.name_indexes.entry(name.into()).or_insert_with_key(|name| {
            self.names.push(Arc::clone(name));
            self.names.len() - 1
        })
    }
}
