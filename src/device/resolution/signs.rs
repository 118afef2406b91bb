//! The counters that the rules of `clpmu explain` need on one device.

use super::columns::Columns;
use super::{Resolution, definitions};
use crate::model::metric::{Definitions, Derived, Formula, is_fact};
use crate::model::names;
use std::collections::HashMap;

/// What every rule that the device can judge needs. Each value is there under the name that the rules use.
pub fn resolve(columns: &Columns<'_>) -> Resolution {
    let mut all = Resolution::default();
    let definitions = definitions();
    let mut resolver = Resolver { columns, definitions, known: HashMap::new() };
    for rule in &definitions.rules {
        if let Some(needed) = resolver.all_of(rule.needs()) {
            all.add(needed);
            rule.mentions().filter_map(|name| resolver.one(name)).for_each(|mentioned| all.add(mentioned));
        }
    }
    let shown = definitions.signs.iter().filter(|sign| !sign.description.is_empty());
    shown.filter_map(|sign| resolver.one(&sign.name)).for_each(|sign| all.add(sign));
    all
}

struct Resolver<'a> {
    columns: &'a Columns<'a>,
    definitions: &'a Definitions,
    known: HashMap<String, Option<Resolution>>,
}

impl Resolver<'_> {
    fn all_of<'a>(&mut self, mut names: impl Iterator<Item = &'a String>) -> Option<Resolution> {
        let mut all = Resolution::default();
        names.try_for_each(|name| self.one(name).map(|one| all.add(one))).map(|()| all)
    }

    /// `None` if the device cannot count it.
    fn one(&mut self, name: &str) -> Option<Resolution> {
        let key = names::fold(name);
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let definitions = self.definitions;
        let resolution = if is_fact(name) {
            Some(Resolution::default())
        } else if definitions.sign(name).next().is_some() {
            definitions.sign(name).find_map(|way| self.all_of(way.formula.inputs().iter()))
        } else {
            self.counted(name)
        };
        self.known.entry(key).or_insert(resolution).clone()
    }

    fn counted(&self, name: &str) -> Option<Resolution> {
        let mut resolution = match self.columns.labelled(name) {
            Some(column) => Resolution { columns: vec![column.clone()], derived: Vec::new() },
            None => Resolution::single(self.columns, name),
        };
        if resolution.refusal().is_some() {
            return None;
        }
        let counter = &resolution.columns.first()?.counter;
        if resolution.derived.is_empty() && !names::same(&counter.label(), name) {
            resolution.derived.push(Derived {
                name: name.to_owned(),
                formula: Formula::counter(counter.name.clone()),
                unit: counter.unit.clone(),
                description: counter.description.clone(),
            });
        }
        Some(resolution)
    }
}
