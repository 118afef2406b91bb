//! What a recording says of each variant: its mean launch, and its facts.

use super::cpu;
use clpmu::model::counter::{Reading, Rollup, Status, Value};
use clpmu::model::error::Error;
use clpmu::model::event::{Event, Kernel, Launch, Variant};
use clpmu::model::names;
use clpmu::report::TimeSum;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// One variant of a kernel on one device, in every range and process.
pub struct Subject {
    pub kernel: Arc<Kernel>,
    /// By folded name.
    pub facts: HashMap<String, f64>,
    /// Facts that only sentences can use, by folded name.
    pub phrases: HashMap<String, String>,
    /// Why a launch had no counts, if one had none.
    pub failure: Option<Error>,
    /// The counted launches, from the most telling kind to the least: later ones, first ones, which may include
    /// compilation, and those that ran beside other work.
    counted: [Sums; 3],
    running: TimeSum,
    compile_ns: f64,
}

#[derive(Default)]
struct Sums {
    launches: u64,
    time_ns: f64,
    counters: Vec<Mean>,
}

/// One counter's mean, over the launches that have a value.
#[derive(Clone)]
struct Mean {
    weighted_sum: f64,
    weights: f64,
    worst: Status,
    /// Why a launch lost its value, if one did.
    loss: Option<Error>,
}

impl Mean {
    const EMPTY: Self = Self { weighted_sum: 0.0, weights: 0.0, worst: Status::Exact, loss: None };

    fn add(&mut self, reading: &Reading, weight: f64) {
        match reading.value() {
            Ok(value) => {
                self.weighted_sum += value.as_f64() * weight;
                self.weights += weight;
                self.worst = reading.status().max(self.worst);
            }
            Err(reason) if reading.status() == Status::Lost => self.loss = Some(reason.clone()),
            Err(_) => {}
        }
    }

    /// `None` if the device could not count it.
    fn reading(&self) -> Option<Reading> {
        match self.weights > 0.0 {
            true => Some(Reading::exact(Value::Real(self.weighted_sum / self.weights)).degraded(self.worst)),
            false => self.loss.clone().map(Reading::lost),
        }
    }
}

impl Sums {
    fn add(&mut self, launch: &Launch, time_ns: f64) {
        self.launches += 1;
        self.time_ns += time_ns;
        self.counters.resize(launch.readings.len(), Mean::EMPTY);
        let readings = launch.readings.iter().zip(&launch.kernel.device.counters);
        for (mean, (reading, heading)) in self.counters.iter_mut().zip(readings) {
            mean.add(reading, if heading.rollup == Rollup::Mean { time_ns.max(1.0) } else { 1.0 });
        }
    }
}

impl Subject {
    /// Whether any launch has counts.
    pub fn is_counted(&self) -> bool {
        self.sums().is_some()
    }

    /// The time of the mean launch, of those that were counted if any was.
    pub fn time_ns(&self) -> Option<f64> {
        self.sums().map(|sums| sums.time_ns / sums.launches as f64).or(self.running.mean_ns())
    }

    /// The name of a counter that no launch has a value for since it was lost, and the reason.
    pub fn lost_counter(&self) -> Option<(&str, &Error)> {
        let mut counters = self.kernel.device.counters.iter().zip(&self.sums()?.counters);
        counters.find_map(|(heading, mean)| {
            Some((heading.name.as_str(), mean.loss.as_ref().filter(|_| mean.weights == 0.0)?))
        })
    }

    /// A counter or a metric of the mean launch, and its unit.
    pub fn counter(&self, name: &str) -> Option<(Reading, &str)> {
        let heading = self.kernel.device.counters.iter().find(|heading| names::same(&heading.name, name))?;
        let reading = match &heading.formula {
            Some(formula) => formula.evaluate(|input| self.mean(input), self.time_ns()),
            None => self.mean(name)?,
        };
        Some((reading, &heading.unit))
    }

    fn mean(&self, name: &str) -> Option<Reading> {
        let place =
            self.kernel.device.counters.iter().position(|heading| names::same(&heading.name, name))?;
        self.sums()?.counters.get(place)?.reading()
    }

    fn sums(&self) -> Option<&Sums> {
        self.counted.iter().find(|sums| sums.launches > 0)
    }

    fn add(&mut self, launch: &Launch) {
        let time_ns = launch.running_span().map(|span| span.duration_ns as f64);
        self.running.add(launch);
        self.compile_ns += launch.compile_ns as f64;
        let statuses = launch.readings.iter().filter(|reading| reading.value().is_ok()).map(Reading::status);
        match statuses.max().zip(time_ns) {
            Some((Status::Overlapped, time_ns)) => self.counted[2].add(launch, time_ns),
            Some((_, time_ns)) => {
                self.counted[usize::from(launch.first || launch.compile_ns > 0)].add(launch, time_ns)
            }
            None if self.failure.is_some() => {}
            None => {
                let reason = launch.readings.iter().find_map(|reading| reading.value().err());
                let untimed = || time_ns.is_none().then(|| Error::lost("the launch was not timed"));
                self.failure = reason.cloned().or_else(untimed);
            }
        }
    }

    fn add_own_facts(&mut self) {
        let Variant { global, local, .. } = self.kernel.variant;
        let product = |size: [u64; 3]| {
            size.into_iter().filter(|&side| side > 0).map(|side| side as f64).reduce(|a, b| a * b)
        };
        let groups =
            std::array::from_fn(|side| if local[side] == 0 { 0 } else { global[side].div_ceil(local[side]) });
        let facts = [
            ("kernel.launches", Some(self.running.launches() as f64)),
            ("kernel.total-ns", self.running.total_ns()),
            ("kernel.mean-ns", self.running.mean_ns()),
            ("kernel.compile-ns", Some(self.compile_ns)),
            ("kernel.settled-launches", Some(self.counted[0].launches as f64)),
            ("kernel.items", product(global)),
            ("kernel.group-size", product(local)),
            ("kernel.groups", product(groups)),
        ];
        self.facts.extend(facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
    }
}

/// Every variant of a recording.
#[derive(Default)]
pub struct Subjects {
    all: Vec<Subject>,
    /// The places of those with one name and variant, which differ in their device.
    places: BTreeMap<(String, Variant), Vec<usize>>,
    profiles: cpu::Profiles,
}

impl Subjects {
    pub fn add(&mut self, event: &Event) {
        self.profiles.add(event);
        match event {
            Event::Launch(launch) => self.of(&launch.kernel).add(launch),
            Event::Facts(facts) => {
                let values = facts.values.iter().map(|(name, value)| (names::fold(name), *value));
                self.of(&facts.kernel).facts.extend(values);
            }
            _ => {}
        }
    }

    /// The subject that `kernel` belongs to.
    pub fn of(&mut self, kernel: &Arc<Kernel>) -> &mut Subject {
        let places = self.places.entry((kernel.name.clone(), kernel.variant)).or_default();
        let known = places.iter().copied().find(|&place| self.all[place].kernel.device == kernel.device);
        let place = known.unwrap_or_else(|| {
            places.push(self.all.len());
            self.all.push(Subject {
                kernel: Arc::clone(kernel),
                facts: HashMap::new(),
                phrases: HashMap::new(),
                failure: None,
                counted: Default::default(),
                running: TimeSum::default(),
                compile_ns: 0.0,
            });
            self.all.len() - 1
        });
        &mut self.all[place]
    }

    /// Those that were launched.
    pub fn finish(mut self) -> Vec<Subject> {
        self.all.retain(|subject| subject.running.launches() > 0);
        for subject in &mut self.all {
            subject.add_own_facts();
            let cpu::Facts { numbers, phrases } = self.profiles.facts(&subject.kernel);
            subject.facts.extend(numbers);
            subject.phrases.extend(phrases);
        }
        self.all
    }
}
