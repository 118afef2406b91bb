//! Counting several passes in one run.
//!
//! A launch is repeated once for each pass, on copies of its memory, while its enqueue call waits. The program's own
//! launch then runs untouched. Where no copy would be faithful, successive launches count one pass each.

use super::command::{Correction, Repeatable, Replica, Shape};
use super::settings::Repeat;
use crate::backend::{Delivery, Flush, Immediate, Purpose};
use crate::device::{Passes, Set};
use crate::model::counter::{Measurement, Reading, Status};
use crate::model::error::{Error, Result};
use crate::sys::sync::lock;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

/// With [`Repeat::Few`], so many variants of a kernel are counted at once. A later one must be the largest yet.
const FIRST_VARIANTS: usize = 12;
/// Every variant is counted at this launch, since it is then known to be frequent and has settled.
const SETTLED_LAUNCH: u64 = 32;
/// After a variant has been given up so many times, it is not waited for again.
const MOST_FAILURES: u32 = 3;
/// The table of variants is emptied at this size, so that memory stays flat.
const MOST_VARIANTS: usize = 65_536;

/// One device's choice of launches to count, and the counting of them.
pub struct Repeater {
    which: Repeat,
    variants: Mutex<Variants>,
    /// Held while a launch is repeated. Other commands wait for it before they are enqueued.
    running: Mutex<()>,
    /// Changing passes is slow, so each round starts with the pass that the last one ended with.
    runs_backwards: AtomicBool,
}

#[derive(Default)]
struct Variants {
    by_hash: HashMap<u64, Progress>,
    /// For each kernel, how many variants it has, and the most work-items of any.
    kernels: HashMap<String, (usize, u64)>,
}

#[derive(Default)]
struct Progress {
    launches: u64,
    is_due: bool,
    failures: u32,
    /// The next pass, and where the results go, if passes are being spread over launches.
    spread: Option<(usize, Arc<Round>)>,
}

type Round = Mutex<Vec<Option<Measurement>>>;

/// How one launch is counted.
#[derive(Default)]
pub struct Turn<'a> {
    /// The pass that the program's own launch counts, if it counts one.
    pub set: Option<&'a Set>,
    /// Puts in the readings of all the passes.
    pub correction: Option<Correction>,
    /// Whether this is its variant's first launch.
    pub is_new: bool,
    /// Whether it was to be counted, which holds up its enqueue call.
    pub was_due: bool,
}

impl Repeater {
    pub fn new(which: Repeat) -> Self {
        Self { which, variants: Mutex::default(), running: Mutex::default(), runs_backwards: false.into() }
    }

    /// Returns once no launch is being repeated.
    pub fn await_device(&self) {
        drop(lock(&self.running));
    }

    /// Decides on a launch that is about to be enqueued, and repeats it if it is to be.
    pub fn prepare<'a>(
        &self,
        passes: Option<&'a Passes>,
        (name, shape): (&str, Shape),
        launch: Option<&dyn Repeatable>,
    ) -> Turn<'a> {
        let mut hasher = DefaultHasher::new();
        (name, shape.build.map(|build| build.hash), shape.global, shape.local).hash(&mut hasher);
        let key = hasher.finish();
        let (is_new, is_due) = self.note_launch(key, name, shape);
        let Some(passes) = passes else { return Turn { is_new, ..Turn::default() } };
        let left_out = || {
            Error::unavailable(
                "explain counts only a few launches; see --by finding, or add --repeat-launches",
            )
        };
        let turn = if is_due { self.count(key, passes, launch) } else { Err(left_out()) };
        let turn = turn.unwrap_or_else(|reason| {
            let readings = vec![Reading::unavailable(reason); passes.counter_count()];
            Turn { correction: Some(with_readings(readings)), ..Turn::default() }
        });
        Turn { is_new, was_due: is_due, ..turn }
    }

    /// Gives whether the variant is new, and whether this launch is to be counted.
    fn note_launch(&self, key: u64, name: &str, shape: Shape) -> (bool, bool) {
        let mut variants = lock(&self.variants);
        if variants.by_hash.len() == MOST_VARIANTS {
            variants.by_hash.clear();
        }
        let Variants { by_hash, kernels } = &mut *variants;
        let progress = by_hash.entry(key).or_default();
        progress.launches += 1;
        if progress.launches == 1 {
            let items =
                shape.global.into_iter().fold(1, |items: u64, side| items.saturating_mul(side.max(1)));
            let (count, largest) = kernels.entry(name.to_owned()).or_default();
            progress.is_due = *count < FIRST_VARIANTS || items > *largest;
            (*count, *largest) = (*count + 1, items.max(*largest));
        }
        progress.is_due |= self.which == Repeat::All || progress.launches == SETTLED_LAUNCH;
        (progress.launches == 1, progress.is_due)
    }

    fn update<T>(&self, key: u64, change: impl FnOnce(&mut Progress) -> T) -> T {
        change(lock(&self.variants).by_hash.entry(key).or_default())
    }

    fn count<'a>(&self, key: u64, passes: &'a Passes, launch: Option<&dyn Repeatable>) -> Result<Turn<'a>> {
        let Some(launch) = launch else {
            return self.spread(key, passes, Error::unavailable("only OpenCL launches are repeated"), true);
        };
        let may_wait = self.update(key, |progress| progress.failures < MOST_FAILURES);
        let was_quiet = launch
            .await_work_ahead(may_wait)
            .inspect_err(|_| self.update(key, |progress| progress.failures += 1))?;
        let _running = lock(&self.running);
        // Another thread may have enqueued something until now.
        let is_alone = was_quiet && launch.await_work_ahead(may_wait) == Ok(true);
        let results = match launch.replica().and_then(|mut replica| self.run(passes, &mut *replica)) {
            Ok(results) => results,
            Err(obstacle) => return self.spread(key, passes, obstacle, is_alone),
        };
        let whole =
            results.into_iter().collect::<Result<Vec<_>>>().and_then(|results| passes.combine(&results));
        let is_good = whole.is_ok() && is_alone;
        self.update(key, |progress| {
            progress.failures += u32::from(!is_good);
            progress.is_due = !is_good && progress.failures < MOST_FAILURES;
        });
        let readings = match whole {
            Ok(whole) if is_alone => whole.readings,
            Ok(whole) => whole.overlapped().readings,
            Err(reason) => vec![Reading::lost(reason); passes.counter_count()],
        };
        Ok(Turn { correction: Some(with_readings(readings)), ..Turn::default() })
    }

    /// Each pass's result. It fails if the replica cannot run.
    fn run(&self, passes: &Passes, replica: &mut dyn Replica) -> Result<Vec<Result<Measurement>>> {
        let (sets, run) = (passes.sets().iter(), |set: &Arc<Set>| run_pass(set, replica));
        if self.runs_backwards.fetch_xor(true, Ordering::Relaxed) {
            Ok(sets.rev().map(run).collect::<Result<Vec<_>>>()?.into_iter().rev().collect())
        } else {
            sets.map(run).collect()
        }
    }

    /// Has the program's own launch count its variant's next pass. `obstacle` says why it was not repeated.
    fn spread<'a>(&self, key: u64, passes: &'a Passes, obstacle: Error, is_alone: bool) -> Result<Turn<'a>> {
        let count = passes.sets().len();
        let (pass, round) = self.update(key, |progress| {
            let (pass, round) =
                progress.spread.take().unwrap_or_else(|| (0, Arc::new(Mutex::new(vec![None; count]))));
            progress.is_due = pass + 1 < count;
            progress.spread = progress.is_due.then(|| (pass + 1, Arc::clone(&round)));
            (pass, round)
        });
        let set = &*passes.sets()[pass];
        set.open(Purpose::Launches)?;
        let passes = passes.clone();
        let join = move |result: Result<Measurement>| {
            let own = result?;
            let mut round = lock(&round);
            round[pass] = Some(own.clone());
            let readings = match round.iter().cloned().collect::<Option<Vec<_>>>() {
                Some(all) => {
                    let floor = if is_alone { Status::Interpolated } else { Status::Overlapped };
                    passes
                        .combine(&all)?
                        .readings
                        .into_iter()
                        .map(|reading| reading.degraded(floor))
                        .collect()
                }
                None => {
                    let reason =
                        format!("{obstacle}, so it takes {count} launches of one size to count the passes");
                    vec![Reading::unavailable(Error::unavailable(reason)); passes.counter_count()]
                }
            };
            Ok(Measurement { readings, fragment: None, ..own })
        };
        Ok(Turn { set: Some(set), correction: Some(Box::new(join)), ..Turn::default() })
    }
}

/// The outer error is the replica's, and the inner one the counters'.
fn run_pass(set: &Set, replica: &mut dyn Replica) -> Result<Result<Measurement>> {
    /// A result is there once the set has been flushed, unless its back end has hung.
    const PATIENCE: Duration = Duration::from_secs(5);
    // The pass changes while the copies are refreshed.
    if let Err(reason) = set.get_ready(Purpose::Launches) {
        return Ok(Err(reason));
    }
    let (sender, receiver) = mpsc::channel();
    let window = match Immediate::ahead_of(replica.reset()?, |position| set.begin(position)) {
        Ok(window) => window,
        Err(reason) => return Ok(Err(reason)),
    };
    replica.run()?;
    Immediate::run(|position| {
        window.end(position, Delivery::new(move |result| _ = sender.send(result)));
        Ok(())
    })?;
    set.flush(Flush::Finished);
    Ok(receiver
        .recv_timeout(PATIENCE)
        .unwrap_or_else(|_| Err(Error::lost("a pass gave no result; run it again"))))
}

/// Gives a launch that is only timed these readings.
fn with_readings(readings: Vec<Reading>) -> Correction {
    Box::new(|result| result.map(|timed| Measurement { readings, ..timed }))
}
