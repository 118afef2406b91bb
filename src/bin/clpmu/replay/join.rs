//! Joining the passes of a replay into one recording, launch by launch.

use super::pairing;
use clpmu::device::{Resolution, Runs};
use clpmu::model::counter::{Measurement, Reading};
use clpmu::model::device_id::DeviceId;
use clpmu::model::error::{Error, Result};
use clpmu::model::event::{Device, Event, Kernel, Launch, Process, Variant};
use clpmu::record::{Ending, Reader, Writer};
use clpmu::report::{DeviceNames, text};
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

/// How many launches of a later pass are held while the partner of a launch is looked for.
const LOOK_AHEAD: usize = 100_000;

/// What one device is to count over all the passes.
pub struct Wanted {
    pub device: Device,
    pub resolution: Resolution,
    /// Its counters that need several passes together, and their schedule.
    pub joint: Runs,
}

/// What the passes disagree on, or warn of.
#[derive(Default)]
struct Problems {
    unpaired_launches: u64,
    warnings: BTreeSet<String>,
}

/// Writes the events of the first of `runs` into `folder`. Its launches get the counters of all the runs.
/// The runs from `first_joint` on are the passes of the joint counters.
pub fn passes(runs: &[&Path], first_joint: usize, wanted: &[Wanted], folder: &Path) -> Result<()> {
    let runs = runs.iter().map(|run| pairing::processes(run)).collect::<Result<Vec<_>>>()?;
    let (first, later) = (&runs[0], &runs[1..]);
    let pairings = Vec::from_iter(later.iter().map(|run| pairing::partners(first, run)));
    let mut problems = Problems::default();
    for (index, process) in first.iter().enumerate() {
        let open = |(run, pairing): (&Vec<pairing::Recorded>, &Vec<Option<usize>>)| {
            pairing[index].map(|partner| Partner::open(&run[partner].file)).transpose()
        };
        let partners = later.iter().zip(&pairings).map(open).collect::<Result<_>>()?;
        let join = ProcessJoin {
            wanted,
            first_joint,
            partners,
            devices: Vec::new(),
            kernels: HashMap::new(),
            problems: &mut problems,
        };
        join.write(Reader::open(&process.file)?, folder)?;
    }
    for (run, pairing) in later.iter().zip(&pairings) {
        let paired = BTreeSet::from_iter(pairing.iter().flatten().copied());
        for index in (0..run.len()).filter(|index| !paired.contains(index)) {
            Partner::open(&run[index].file)?.finish(&mut problems);
        }
    }
    if let unpaired @ 1.. = problems.unpaired_launches {
        let (launches, have) = (text::launches(unpaired), if unpaired == 1 { "has" } else { "have" });
        problems
            .warnings
            .insert(format!("the runs differed: {launches} {have} no partner of the same build and size"));
    }
    if problems.warnings.is_empty() {
        return Ok(());
    }
    // These belong to the replay as a whole, so they get a file in the launcher's name.
    let (mut writer, _) = Writer::create(folder, &Process::current())?;
    problems.warnings.into_iter().try_for_each(|warning| writer.write(&Event::Warning(warning)))?;
    writer.finish()
}

/// One process of a later pass.
struct Partner {
    reader: Reader,
    /// Launches that have been read and not yet asked for, by device, kernel and number.
    ahead: HashMap<(DeviceId, String, u64), Launch>,
}

impl Partner {
    fn open(file: &Path) -> Result<Self> {
        Ok(Self { reader: Reader::open(file)?, ahead: HashMap::new() })
    }

    /// The launch that has the same device, kernel and number as `launch` of the first pass.
    fn take(&mut self, launch: &Launch, problems: &mut Problems) -> Option<Launch> {
        let key =
            |launch: &Launch| (launch.kernel.device.id.clone(), launch.kernel.name.clone(), launch.number);
        let wanted = key(launch);
        while !self.ahead.contains_key(&wanted) && self.ahead.len() < LOOK_AHEAD {
            let next = self.next_launch(problems)?;
            self.ahead.insert(key(&next), next);
        }
        self.ahead.remove(&wanted)
    }

    /// Keeps the warnings that it passes. Counts of filtered launches are those of the first pass alone.
    fn next_launch(&mut self, problems: &mut Problems) -> Option<Launch> {
        self.reader.find_map(|event| match event {
            Event::Warning(warning) => {
                problems.warnings.insert(warning);
                None
            }
            other => other.into_launch(),
        })
    }

    /// Reads the rest, which has no partner in the first pass.
    fn finish(mut self, problems: &mut Problems) {
        let ahead = std::mem::take(&mut self.ahead).into_values();
        let rest = ahead.chain(std::iter::from_fn(|| self.next_launch(problems)));
        let unpaired = rest.filter(|launch| !launch.is_interval()).count();
        problems.unpaired_launches += unpaired as u64;
        problems.note_damage(&self.reader);
    }
}

impl Problems {
    fn note_damage(&mut self, reader: &Reader) {
        if matches!(reader.ending(), Some(Ending::CutOff | Ending::Damaged(_))) {
            self.warnings.extend(reader.warning().map(|warning| format!("{}: {warning}", reader.process())));
        }
    }
}

/// The joining of one process of the first pass with its partners.
struct ProcessJoin<'a> {
    wanted: &'a [Wanted],
    first_joint: usize,
    /// One for each later pass.
    partners: Vec<Option<Partner>>,
    /// The process's devices, with the counters of all passes.
    devices: Vec<(Arc<Device>, &'a Wanted)>,
    /// By index of the device. A writer defines a kernel only once if its launches share it.
    kernels: HashMap<(usize, String, Variant, String), Arc<Kernel>>,
    problems: &'a mut Problems,
}

impl ProcessJoin<'_> {
    fn write(mut self, mut first: Reader, folder: &Path) -> Result<()> {
        let (mut writer, enqueued) = Writer::create(folder, first.process())?;
        for event in &mut first {
            let joined = match event {
                Event::Launch(launch) | Event::Interval(launch) => {
                    enqueued.increment();
                    self.join(launch).into()
                }
                other => other,
            };
            writer.write(&joined)?;
        }
        enqueued.add(first.missing_launches());
        self.problems.note_damage(&first);
        self.partners.into_iter().flatten().for_each(|partner| partner.finish(self.problems));
        // The joined file ends as the first pass's did, so that a report says the same of it.
        if first.ending() == Some(&Ending::Normal) { writer.finish() } else { Ok(()) }
    }

    fn join(&mut self, launch: Launch) -> Launch {
        let partner = |partner: &mut Option<Partner>| {
            partner
                .as_mut()?
                .take(&launch, self.problems)
                .filter(|other| other.kernel.variant == launch.kernel.variant)
        };
        let others = Vec::from_iter(self.partners.iter_mut().map(partner));
        // No two runs take the same time, so their numbers of intervals may differ.
        if !launch.is_interval() {
            self.problems.unpaired_launches += others.iter().filter(|other| other.is_none()).count() as u64;
        }
        let Some(index) = self.device_index(&launch.kernel.device) else {
            self.problems.warnings.insert(format!(
                "{} has only the counters of the first pass, because the clpmu command does not see that device; \
                 run the command with the variables that the program uses to choose its drivers",
                launch.kernel.device.name
            ));
            return launch;
        };
        let (device, wanted) = &self.devices[index];
        let runs = Vec::from_iter([Some(&launch)].into_iter().chain(others.iter().map(Option::as_ref)));
        let readings = joined_readings(wanted, &runs, self.first_joint);
        let readings = wanted.resolution.with_derived(readings, launch.span);
        let Kernel { name, variant, range, .. } = &*launch.kernel;
        let key = (index, name.clone(), *variant, range.clone());
        let new = |(_, name, variant, range): &(_, String, _, String)| {
            Arc::new(Kernel {
                device: Arc::clone(device),
                name: name.clone(),
                variant: *variant,
                range: range.clone(),
            })
        };
        let kernel = Arc::clone(self.kernels.entry(key).or_insert_with_key(new));
        Launch { kernel, readings, fragment: None, ..launch }
    }

    /// Where `recorded` is in `devices`, unless the command knows no device of its model.
    fn device_index(&mut self, recorded: &Device) -> Option<usize> {
        if let Some(index) = self.devices.iter().position(|(device, _)| device.id == recorded.id) {
            return Some(index);
        }
        // The program may see other devices than the command does. Those of one model have the same counters.
        let model = DeviceNames::model(&recorded.name);
        let alike = self.wanted.iter().filter(|wanted| DeviceNames::model(&wanted.device.name) == model);
        let wanted = alike.min_by_key(|wanted| wanted.device.id != recorded.id)?;
        let (id, name, counters) =
            (recorded.id.clone(), recorded.name.clone(), wanted.device.counters.clone());
        self.devices.push((Arc::new(Device { id, name, counters }), wanted));
        Some(self.devices.len() - 1)
    }
}

/// One reading for each of `wanted`'s counters, from the same launch in each run.
fn joined_readings(wanted: &Wanted, runs: &[Option<&Launch>], first_joint: usize) -> Vec<Reading> {
    let joint = combined_readings(&wanted.joint, runs.get(first_joint..).unwrap_or_default());
    let counted = |name: &str| match wanted.joint.joint.iter().position(|counter| counter.name == name) {
        Some(index) => joint.get(index).cloned(),
        None => runs.iter().flatten().find_map(|launch| reading_of(launch, name)),
    };
    let readings = wanted.resolution.columns.iter().map(|column| match &column.refusal {
        Some(refusal) => Reading::unavailable(refusal.clone()),
        None => counted(&column.counter.label()).unwrap_or_else(no_partner),
    });
    readings.collect()
}

/// The readings of the joint counters, from the launch in each of their passes.
fn combined_readings(runs: &Runs, passes: &[Option<&Launch>]) -> Vec<Reading> {
    let Some(schedule) = &runs.schedule else { return Vec::new() };
    let mut measurements = Vec::new();
    for pass in 0..schedule.passes() {
        let Some(launch) = passes.get(pass).copied().flatten() else { return Vec::new() };
        let Some((span, fragment)) = launch.span.zip(launch.fragment.clone()) else {
            // That pass's readings say why it has no counts.
            let reason = |name| reading_of(launch, name).filter(|reading| reading.value().is_err());
            return runs
                .joint
                .iter()
                .map(|counter| reason(&counter.name).unwrap_or_else(no_partner))
                .collect();
        };
        measurements.push(Measurement { fragment: Some(fragment), ..Measurement::new(span, Vec::new()) });
    }
    schedule
        .combine(&measurements)
        .map_or_else(|reason| vec![Reading::lost(reason); runs.joint.len()], |whole| whole.readings)
}

fn reading_of(launch: &Launch, name: &str) -> Option<Reading> {
    let index = launch.kernel.device.counters.iter().position(|counter| counter.name == name)?;
    Some(launch.readings[index].clone())
}

fn no_partner() -> Reading {
    Reading::lost(Error::lost("the pass with this counter had no such launch; make the runs repeat"))
}
