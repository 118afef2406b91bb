//! From the names of counters to columns, and from columns to the names of their rows.

use super::{Column, Resolution, definitions};
use crate::device::Profiler;
use crate::model::error::Result;
use crate::model::metric::Derived;
use crate::model::names::{self, perf_syntax};
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

/// Looks up the counters of one list on one device. Each name is found and probed once.
pub struct Columns<'a> {
    pub profiler: &'a Profiler,
    known: RefCell<HashMap<String, Result<Vec<Column>>>>,
    /// The list's counters that have a `name=` or are in a group. Formulas and plain names use these if they can.
    preferred: Vec<Column>,
}

impl<'a> Columns<'a> {
    /// Looks up those of `names`, and of their sets' members, that formulas may need to know.
    pub fn new(profiler: &'a Profiler, names: &[String]) -> Self {
        let listed =
            names.iter().flat_map(|name| definitions().set(name).unwrap_or(std::slice::from_ref(name)));
        let mut columns = Self { profiler, known: RefCell::default(), preferred: Vec::new() };
        let special = listed.filter(|name| name.contains('{') || perf_syntax::given_label(name).is_some());
        columns.preferred = special.flat_map(|name| columns.all(name).unwrap_or_default()).collect();
        columns
    }

    /// The columns of one entry of the list, which may be a group or have a wildcard.
    pub fn all(&self, name: &str) -> Result<Vec<Column>> {
        let backend = self.profiler.backend();
        let find = || {
            let counters = backend.find_all(name)?;
            let probed = backend.probe_all(&counters).into_iter().zip(counters);
            Ok(probed.map(|(outcome, counter)| Column { counter, refusal: outcome.err() }).collect())
        };
        let found = self.known.borrow_mut().entry(name.to_owned()).or_insert_with(find).clone()?;
        Ok(found.into_iter().map(|column| self.in_a_group(column)).collect())
    }

    /// The column that a formula means by `name`.
    pub fn one(&self, name: &str) -> Result<Column> {
        if let Some(column) = self.labelled(name) {
            return Ok(column.clone());
        }
        if name.contains(['{', '*', '?']) {
            // This refuses a group and a wildcard, with the reason.
            self.profiler.backend().find(name)?;
        }
        Ok(self.all(name)?.swap_remove(0))
    }

    /// The column whose `name=` is `label`.
    pub fn labelled(&self, label: &str) -> Option<&Column> {
        let has_label = |name| perf_syntax::given_label(name).is_some_and(|given| names::same(&given, label));
        self.preferred.iter().find(|column| has_label(&column.counter.name))
    }

    /// `column` as a member of a group that works, so that a ratio is taken of counts from the same time.
    fn in_a_group(&self, column: Column) -> Column {
        let is_same = |member: &&Column| {
            member.refusal.is_none()
                && perf_syntax::split_member(&member.counter.name).0 == column.counter.name
        };
        self.preferred.iter().find(is_same).cloned().unwrap_or(column)
    }
}

impl Resolution {
    /// Makes the rows' names distinct: the second `cycles` becomes `cycles.2`. The new name goes into the counter's
    /// own, so that it holds in each run of a replay.
    pub(super) fn with_distinct_labels(mut self) -> Self {
        if self.columns.iter().all(|column| column.counter.label() == column.counter.name) {
            return self;
        }
        let is_given = |column: &Column| perf_syntax::given_label(&column.counter.name).is_some();
        let metrics = self.derived.iter().map(|metric| metric.name.as_str()).chain([Derived::TIME]);
        let of_metrics = HashSet::<String>::from_iter(metrics.map(names::fold));
        let (mut taken, mut renamed) = (HashSet::new(), HashMap::new());
        let mut by_claim = Vec::from_iter(&mut self.columns);
        by_claim.sort_by_key(|column| (!is_given(column), column.refusal.is_some()));
        for column in by_claim {
            let label = column.counter.label();
            let is_metrics = is_given(column) && of_metrics.contains(&names::fold(&label));
            if !is_metrics && taken.insert(names::fold(&label)) {
                continue;
            }
            let stem = label.replace('/', "_");
            let mut numbered = (2..).map(|number: u32| format!("{stem}.{number}"));
            let free = numbered.find(|label| taken.insert(names::fold(label))).unwrap_or_default();
            if let Ok(name) = perf_syntax::with_label(&column.counter.name, &free) {
                renamed.insert(std::mem::replace(&mut column.counter.name, name.clone()), name);
            }
        }
        for Derived { formula, .. } in &mut self.derived {
            let inputs = formula.inputs().iter().map(|input| renamed.get(input).unwrap_or(input).clone());
            *formula = formula.with_inputs(inputs.collect());
        }
        self
    }
}
