//! Joining the passes of a replay into one recording, launch by launch.

use clpmu::device::{Profiler, Resolution};
use clpmu::model::counter::Reading;
use clpmu::model::error::{Error, Result};
use clpmu::model::event::{Kernel, Launch, Variant};
use clpmu::record::{self, Reader, Writer};
use clpmu::sys::logging::tell_user;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How far out of order a launch's partner may be.
const LOOK_AHEAD: usize = 100_000;

/// One process of a later pass.
struct Partner {
    reader: Reader,
    ahead: HashMap<(String, String, u64), Launch>,
}

impl Partner {
    /// The launch that stands where `launch` does in the first pass.
    fn take(&mut self, launch: &Launch) -> Option<Launch> {
        let key =
            |launch: &Launch| (launch.kernel.device.name.clone(), launch.kernel.name.clone(), launch.number);
        let wanted = key(launch);
        while !self.ahead.contains_key(&wanted) && self.ahead.len() < LOOK_AHEAD {
            let next = self.reader.launches().next()?;
            self.ahead.insert(key(&next), next);
        }
        self.ahead.remove(&wanted)
    }
}

/// Writes the launches of the first of `runs` into `folder`, with the counters of all of them.
pub fn passes(runs: &[PathBuf], wanted: &[(Arc<Profiler>, Resolution)], folder: &Path) -> Result<()> {
    let mut runs = runs.iter().map(|run| processes(run)).collect::<Result<Vec<_>>>()?;
    let devices: Vec<_> = wanted
        .iter()
        .map(|(device, resolution)| (Arc::new(resolution.describe(device)), resolution))
        .collect();
    let mut strays = 0;
    for mut first in std::mem::take(&mut runs[0]) {
        let same_process = |run: &mut Vec<Reader>| {
            let index = run
                .iter()
                .position(|other| other.process().command.first() == first.process().command.first())?;
            Some(Partner { reader: run.remove(index), ahead: HashMap::new() })
        };
        let mut partners: Vec<Option<Partner>> = runs[1..].iter_mut().map(same_process).collect();
        let (mut writer, enqueued) = Writer::create(folder, first.process())?;
        let mut kernels: HashMap<(usize, String, Variant), Arc<Kernel>> = HashMap::new();
        for launch in first.launches() {
            enqueued.increment();
            let Some(index) = devices.iter().position(|(device, _)| device.name == launch.kernel.device.name)
            else {
                writer.write(&launch.into())?;
                continue;
            };
            let found = partners.iter_mut().flatten().filter_map(|partner| partner.take(&launch));
            let others: Vec<Launch> =
                found.filter(|other| other.kernel.variant == launch.kernel.variant).collect();
            strays += partners.len() - others.len();
            let (device, resolution) = &devices[index];
            let readings = joined_readings(resolution, &launch, &others);
            let (name, variant) = (launch.kernel.name.clone(), launch.kernel.variant);
            let new = || Arc::new(Kernel { device: Arc::clone(device), name: name.clone(), variant });
            let kernel = Arc::clone(kernels.entry((index, name.clone(), variant)).or_insert_with(new));
            writer.write(&Launch { kernel, readings, ..launch }.into())?;
        }
        first.warning().inspect(|warning| tell_user(&format_args!("warning: pass 1: {warning}")));
        strays += partners
            .into_iter()
            .flatten()
            .map(|mut partner| partner.ahead.len() + partner.reader.launches().count())
            .sum::<usize>();
        writer.finish()?;
    }
    strays += runs.into_iter().flatten().map(|mut reader| reader.launches().count()).sum::<usize>();
    if strays > 0 {
        tell_user(&format_args!(
            "warning: the runs differed: {strays} launches have no partner of the same build and size"
        ));
    }
    Ok(())
}

/// A run's processes, in the order of their ids. A program that launched nothing leaves no folder.
fn processes(run: &Path) -> Result<Vec<Reader>> {
    let files = if run.try_exists().unwrap_or(true) { record::files_in(run)? } else { Vec::new() };
    let mut readers = files.iter().map(|file| Reader::open(file)).collect::<Result<Vec<_>>>()?;
    readers.sort_by_key(|reader| (reader.process().rank, reader.process().pid));
    Ok(readers)
}

fn joined_readings(resolution: &Resolution, launch: &Launch, others: &[Launch]) -> Vec<Reading> {
    let counted = |name: &str| {
        [launch].into_iter().chain(others).find_map(|launch| {
            let index = launch.kernel.device.counters.iter().position(|counter| counter.name == name)?;
            Some(launch.readings[index].clone())
        })
    };
    let no_partner =
        || Reading::lost(Error::lost("the pass with this counter had no such launch; make the runs repeat"));
    let readings = resolution.columns.iter().map(|column| match &column.refusal {
        Some(refusal) => Reading::unavailable(refusal.clone()),
        None => counted(&column.counter.name).unwrap_or_else(no_partner),
    });
    resolution.with_derived(readings.collect(), launch.span)
}
