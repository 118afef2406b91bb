//! Choosing a metric's formula for one device, and writing it out down to the device's counters.
//!
//! A name in a formula is a counter wherever the device has one of that name, and only otherwise another metric. So
//! `[cycles] formula = cycles / 1000` is no cycle on a CPU, and cycles can be found only for a given device.

use super::columns::Columns;
use super::{Column, Resolution};
use crate::model::error::{Error, ErrorKind, Result};
use crate::model::metric::likwid::Row;
use crate::model::metric::{Definitions, Derived, Formula};
use crate::model::names::{self, perf_syntax};
use std::collections::{HashMap, VecDeque};

/// How many other metrics one metric may use, directly or through others.
const MAX_USED: usize = 64;

/// Why a metric has no formula on a device.
#[derive(Clone)]
pub enum Failure {
    /// The device lacks a counter.
    Lacks(Error),
    /// The definitions have a cycle, or exceed a limit.
    Mistake(Error),
}

/// One formula of a metric, made ready for a device.
#[derive(Clone)]
struct Way {
    /// The formula with the metrics that it uses written out. Its names are still the user's.
    written: Formula,
    resolution: Resolution,
}

/// The metric called `name`, with its counters. `definitions` must have it.
pub fn resolve(columns: &Columns<'_>, definitions: &Definitions, name: &str) -> Result<Resolution, Failure> {
    let mut resolver = Resolver { columns, definitions, uses: HashMap::new(), chosen: HashMap::new() };
    resolver.explore(name)?;
    resolver.best(name).map(|way| way.resolution)
}

/// `metric` and its counters. An input that is one of the platform's metrics or constants is written out.
pub fn over_counters(columns: &Columns<'_>, metric: &Derived) -> Result<Resolution> {
    let (mut all, mut parts) = (Resolution::default(), Vec::new());
    for input in metric.formula.inputs() {
        let (formula, columns) = expand(columns, input)?;
        parts.push(formula.with_inputs(columns.iter().map(|column| column.counter.name.clone()).collect()));
        all.add(Resolution { columns, derived: Vec::new() });
    }
    all.derived.push(Derived { formula: metric.formula.with_parts(&parts)?, ..metric.clone() });
    Ok(all)
}

/// The formula that a metric's `input` stands for, and a column for each of that formula's own inputs.
fn expand(columns: &Columns<'_>, input: &str) -> Result<(Formula, Vec<Column>)> {
    let only = |column: Column| (Formula::counter(input.to_owned()), vec![column]);
    let unknown = match columns.one(input) {
        Ok(column) => return Ok(only(column)),
        Err(unknown) => unknown,
    };
    match columns.profiler.backend().metric(input).ok_or(unknown)? {
        Ok(Derived { formula, .. }) => {
            let columns = formula.inputs().iter().map(|name| columns.one(name)).collect::<Result<_>>()?;
            Ok((formula, columns))
        }
        Err(reason) => Ok(only(Column::unresolved(input, reason))),
    }
}

struct Resolver<'a> {
    columns: &'a Columns<'a>,
    definitions: &'a Definitions,
    /// For each metric that can be reached, those that its formulas name. All names are folded.
    uses: HashMap<String, Vec<String>>,
    /// So that a metric which many others use is worked out once.
    chosen: HashMap<String, Result<Way, Failure>>,
}

impl Resolver<'_> {
    /// Fills `uses`, starting from `name`.
    fn explore(&mut self, name: &str) -> Result<(), Failure> {
        let mut waiting = vec![names::fold(name)];
        while let Some(user) = waiting.pop() {
            if self.uses.contains_key(&user) {
                continue;
            }
            if self.uses.len() > MAX_USED {
                return Err(Failure::Mistake(Error::invalid(format!(
                    "{name} uses more than {MAX_USED} other metrics; write some of them out"
                ))));
            }
            let inputs = self.definitions.own_ways(&user).flat_map(|way| way.formula.inputs());
            let mut used = Vec::from_iter(inputs.map(|input| (names::fold(input), input)));
            used.sort_unstable();
            used.dedup_by(|later, earlier| later.0 == earlier.0);
            let used = Vec::from_iter(
                used.into_iter().filter(|(_, input)| self.is_metric(input)).map(|(key, _)| key),
            );
            waiting.extend(used.iter().cloned());
            self.uses.insert(user, used);
        }
        Ok(())
    }

    fn is_metric(&self, input: &str) -> bool {
        self.definitions.ways(input).next().is_some_and(|first| !first.is_time())
            && (self.columns.one(input).is_err() || names::same(input, perf_syntax::WALL_TIME))
            && self.columns.profiler.backend().metric(input).is_none()
    }

    /// The first formula that works in one pass; else in several; else the first whose counters the device knows.
    fn best(&mut self, name: &str) -> Result<Way, Failure> {
        let (definitions, key) = (self.definitions, names::fold(name));
        if let Some(known) = self.chosen.get(&key) {
            return known.clone();
        }
        let towards = self.steps_towards(&key);
        let mut ways = Vec::from_iter(definitions.own_ways(name).map(|way| self.own_way(way, &towards)));
        // A built-in formula must not hide that the user's cannot work.
        if ways.iter().any(Result::is_ok) || !ways.iter().any(|way| matches!(way, Err(Failure::Mistake(_)))) {
            let built_in = definitions.ways(name).skip(ways.len());
            ways.extend(built_in.map(|way| self.finished(way, way.formula.clone())));
        }
        let rank = |way: &Result<Way, Failure>| match way {
            Ok(Way { resolution, .. }) if resolution.refusal().is_some() => 2,
            Ok(Way { resolution, .. }) => u8::from(resolution.has_joint_counter(self.columns.profiler)),
            Err(Failure::Lacks(reason)) if reason.kind() == ErrorKind::Unavailable => 3,
            Err(Failure::Mistake(_)) => 4,
            Err(Failure::Lacks(_)) => 5,
        };
        let best = ways.into_iter().min_by_key(rank).expect("only metrics that are defined are asked for");
        self.chosen.entry(key).or_insert(best).clone()
    }

    /// One of the user's formulas. Only those can use other metrics, so the built-in ones always mean the same.
    fn own_way(&mut self, way: &Derived, towards: &HashMap<String, String>) -> Result<Way, Failure> {
        let (key, inputs) = (names::fold(&way.name), way.formula.inputs());
        let is_used =
            Vec::from_iter(inputs.iter().map(|input| self.uses[&key].contains(&names::fold(input))));
        if let Some((input, _)) = inputs
            .iter()
            .zip(&is_used)
            .find(|(input, is_used)| **is_used && towards.contains_key(&names::fold(input)))
        {
            return Err(self.cycle(&way.name, input, towards));
        }
        let part = |(input, &is_used): (&String, &bool)| {
            let is_time = [Derived::TIME, perf_syntax::WALL_TIME].iter().any(|time| names::same(time, input));
            if let Some([Row::Unavailable(_, reason)]) = self.definitions.group(input)
                && self.columns.one(input).is_err()
            {
                return Err(Failure::Lacks(reason.about(input)));
            }
            match is_used {
                true => self.best(input).map(|way| way.written),
                false if is_time && self.columns.labelled(input).is_none() => Ok(Formula::seconds()),
                false if self.definitions.set(input).is_some() && self.columns.one(input).is_err() => {
                    Err(Failure::Lacks(Error::unknown(format!(
                        "{input} is a set, and has no value; name a member"
                    ))))
                }
                false => Ok(Formula::counter(input.clone())),
            }
        };
        let parts = inputs.iter().zip(&is_used).map(part).collect::<Result<Vec<_>, _>>()?;
        let written = match is_used.contains(&true) {
            true => way.formula.with_parts_in_limits(&parts),
            false => way.formula.with_parts(&parts),
        };
        let about = |error: Error| {
            error.about(format_args!("{}, with the metrics that it uses written out", way.name))
        };
        self.finished(way, written.map_err(|error| Failure::Mistake(about(error)))?)
    }

    fn finished(&self, way: &Derived, written: Formula) -> Result<Way, Failure> {
        let resolution = over_counters(self.columns, &Derived { formula: written.clone(), ..way.clone() });
        Ok(Way { written, resolution: resolution.map_err(Failure::Lacks)? })
    }

    /// For `target` and each metric that leads to it, the next metric on the shortest way there.
    fn steps_towards(&self, target: &str) -> HashMap<String, String> {
        let mut steps = HashMap::from([(target.to_owned(), target.to_owned())]);
        let (mut waiting, mut users) = (VecDeque::from([target]), Vec::from_iter(&self.uses));
        users.sort_unstable();
        while let Some(next) = waiting.pop_front() {
            for &(user, used) in &users {
                if !steps.contains_key(user) && used.iter().any(|name| name == next) {
                    steps.insert(user.clone(), next.to_owned());
                    waiting.push_back(user);
                }
            }
        }
        steps
    }

    /// The refusal of a formula of `name` whose `input` leads back to it.
    fn cycle(&self, name: &str, input: &str, towards: &HashMap<String, String>) -> Failure {
        let keys = std::iter::successors(Some(names::fold(input)), |key| {
            Some(towards[key].clone()).filter(|next| next != key)
        });
        let spelled =
            |key: String| self.definitions.ways(&key).next().map_or(key.clone(), |way| way.name.clone());
        let path = Vec::from_iter(keys.map(spelled));
        // A device that cannot list its counters may have one of these names.
        let mut refusals = path.iter().filter_map(|name| self.columns.one(name).err());
        match refusals.find(|refusal| refusal.kind() == ErrorKind::Unavailable) {
            Some(refusal) if self.columns.profiler.threads().is_none() => Failure::Lacks(refusal),
            // It is most likely named after another device's counter.
            _ if path.len() == 1 => Failure::Mistake(Error::unknown(format!(
                "the metric uses itself: {name} -> {name}, and no counter here has that name; use a counter in its place"
            ))),
            _ => Failure::Mistake(Error::invalid(format!(
                "metrics use each other in a cycle: {name} -> {}; give one of them a formula over counters",
                path.join(" -> ")
            ))),
        }
    }
}
