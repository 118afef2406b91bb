//! Cutting a stream of whole-device samples into launches. It is pure: no clock, thread or driver.
//!
//! A launch takes the busy samples near its own stamps. Where a neighbour is more than a sample away,
//! they cannot share one, and the hardware's count of dispatches says whose a doubtful sample is, so
//! the clocks need agree only roughly. Closer neighbours divide a sample by their time in it.

use super::calibration::Calibration;
use super::terms::{Sample, Terms};
use crate::model::counter::Status;
use crate::model::error::{Error, Result};
use std::collections::VecDeque;
use std::ops::{Range, RangeInclusive};

/// How far a kernel's activity may lie outside its stamps, once the clocks agree.
const SLACK_NS: i64 = 20_000;
/// How closely the end of its activity follows its end stamp.
const EDGE_NS: i64 = 1_500;
/// Beyond this many waiting samples, those inside long kernels are added together.
const MERGE_ABOVE: usize = 4096;
/// Beyond this many, the oldest are added together whatever they hold.
const MOST_SAMPLES: usize = 65_536;
/// Beyond this many finished commands, the oldest stop waiting for one that is stuck.
const MOST_WAITING: usize = 16_384;

/// A finished command.
pub struct Command<T> {
    /// Its stamps, on the device's clock.
    pub stamps: Range<i64>,
    /// What to hand back with a kernel's cut. A transfer has none: it takes no samples, but can spoil
    /// a neighbour's, and the driver may run it as kernels.
    pub launch: Option<T>,
}

/// One launch's share of the stream.
#[derive(Debug)]
pub struct Cut {
    /// When it ran, on the stream's clock.
    pub time: Range<i64>,
    /// Its sums and how far they can be trusted.
    pub sums: Result<(Terms, Status)>,
}

/// Samples of a command that its successor could take for its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Leftover {
    Nothing,
    /// The one in which it began, as the count of dispatches may be out by one.
    Dispatch,
    /// A transfer takes none, however many kernels the driver ran for it.
    Anything,
}

/// Samples and commands that wait for each other.
pub struct Cutter<T> {
    /// The longest that one sample lasts.
    interval: i64,
    drift_ppm: i64,
    calibration: Option<Calibration>,
    /// Whether the stream itself has confirmed it. Host times are too rough to overrule that.
    anchored: bool,
    /// Only those in which a kernel ran.
    samples: VecDeque<Sample>,
    next_merge: usize,
    losses: VecDeque<(Range<i64>, Error)>,
    /// The stream is known from `losses`' start up to here.
    horizon: i64,
    /// In order of their starts.
    commands: VecDeque<Command<T>>,
    /// The latest end stamp of the commands that have been cut.
    previous_end: Option<i64>,
    /// What the latest of them may have left in the stream.
    leftover: Leftover,
    /// Among kernels that follow each other closely: those cut, less the dispatches that they have seen.
    unseen_dispatches: i64,
}

impl<T> Cutter<T> {
    /// A cutter for a stream that starts at `start`.
    pub fn new(start: i64, drift_ppm: i64) -> Self {
        let early = Error::lost("the launch began before the sampler did; run it again");
        Self {
            interval: 0,
            drift_ppm,
            calibration: None,
            anchored: false,
            samples: VecDeque::new(),
            next_merge: MERGE_ABOVE,
            losses: [(i64::MIN..start, early)].into(),
            horizon: start,
            commands: VecDeque::new(),
            previous_end: None,
            leftover: Leftover::Nothing,
            unseen_dispatches: 0,
        }
    }

    /// How many commands wait for their samples.
    pub fn waiting(&self) -> usize {
        self.commands.len()
    }

    /// Takes the next sample.
    pub fn sample(&mut self, sample: Sample) {
        self.interval = self.interval.max(sample.end - sample.start);
        self.horizon = sample.end;
        if sample.busy > 0 || sample.dispatches > 0 {
            self.samples.push_back(sample);
        }
    }

    /// Notes that the stream up to `end` is missing.
    pub fn lose_until(&mut self, end: i64, reason: Error) {
        match self.losses.back_mut() {
            Some((last, same)) if last.end == self.horizon && *same == reason => last.end = end,
            _ => self.losses.push_back((self.horizon..end, reason)),
        }
        self.horizon = end;
    }

    /// Takes a finished command. `offsets` is what its host times show of the clocks' offset.
    pub fn command(&mut self, command: Command<T>, offsets: RangeInclusive<i64>) {
        let at = command.stamps.end;
        match &mut self.calibration {
            Some(_) if self.anchored => {}
            Some(calibration) => calibration.narrow(offsets, at),
            unknown => *unknown = Some(Calibration::new(offsets, at, self.drift_ppm)),
        }
        let place = self.commands.partition_point(|earlier| earlier.stamps.start <= command.stamps.start);
        self.commands.insert(place, command);
    }

    /// Cuts the next launch, if its samples are here and its neighbours known.
    ///
    /// No command that is still unknown starts before `settled`, on the stream's clock.
    pub fn next(&mut self, settled: i64) -> Option<(T, Cut)> {
        loop {
            let calibration = self.calibration?;
            let reach = self.reach(self.commands.front()?, &calibration);
            let neighbours_known = settled > reach.end + self.interval || self.commands.len() > MOST_WAITING;
            if self.horizon < reach.end + self.interval || !neighbours_known {
                return None;
            }
            let Command { stamps, launch } = self.commands.pop_front()?;
            let cut = launch.map(|launch| (launch, self.cut(&stamps, reach, calibration)));
            self.previous_end = self.previous_end.max(Some(stamps.end));
            if cut.is_some() {
                return cut;
            }
            self.leftover = Leftover::Anything;
        }
    }

    /// Frees what no command can need. None that is still unknown ends before `finished`.
    pub fn trim(&mut self, settled: i64, finished: i64) {
        let reach = |command| self.calibration.map(|calibration| self.reach(command, &calibration));
        let needed = self.commands.front().and_then(reach).map_or(settled, |reach| reach.start.min(settled));
        while self.samples.pop_front_if(|sample| sample.end < needed).is_some() {}
        while self.losses.pop_front_if(|(loss, _)| loss.end < needed).is_some() {}
        if self.samples.len() > self.next_merge {
            self.merge(finished);
            self.next_merge = (2 * self.samples.len()).clamp(MERGE_ABOVE, MOST_SAMPLES);
        }
    }

    /// The stream time in which a command's activity must lie.
    fn reach(&self, command: &Command<T>, calibration: &Calibration) -> Range<i64> {
        let margin = calibration.uncertainty(command.stamps.end) + SLACK_NS;
        command.stamps.start + calibration.offset() - margin
            ..command.stamps.end + calibration.offset() + margin
    }

    fn cut(&mut self, stamps: &Range<i64>, reach: Range<i64>, calibration: Calibration) -> Cut {
        let shifted =
            |stamps: &Range<i64>| stamps.start + calibration.offset()..stamps.end + calibration.offset();
        let time = shifted(stamps);
        let margin = reach.end - time.end;
        let room = self.interval + margin + calibration.uncertainty(stamps.end);
        let reaches_previous = self.previous_end.is_some_and(|end| stamps.start - end <= room);
        let leftover = if reaches_previous { self.leftover } else { Leftover::Nothing };
        let distances = self.previous_end.map(|end| stamps.start - end).into_iter();
        let mut status =
            match distances.chain(self.commands.front().map(|next| next.stamps.start - stamps.end)).min() {
                Some(..0) => Status::Overlapped,
                Some(distance) if distance <= self.interval || leftover == Leftover::Anything => {
                    Status::Interpolated
                }
                _ => Status::Exact,
            };
        let follows_closely = self.previous_end.is_some_and(|end| stamps.start - end <= self.interval);
        self.unseen_dispatches = 1 + if follows_closely { self.unseen_dispatches } else { 0 };
        let loss = self.losses.iter().find(|(loss, _)| overlap(loss, &reach) > 0);
        if loss.is_some() {
            self.unseen_dispatches = 0;
        }
        let later = self
            .commands
            .iter()
            .take_while(|next| shifted(&next.stamps).start - margin < reach.end + self.interval);
        let rivals: Vec<Range<i64>> =
            later.clone().filter(|next| next.launch.is_some()).map(|next| shifted(&next.stamps)).collect();
        let mut chain_end = time.end;
        let in_chain = |rival: &&Range<i64>| {
            let close = rival.start - chain_end <= self.interval;
            chain_end = chain_end.max(rival.end);
            close
        };
        let (close, distant) = rivals.split_at(rivals.iter().take_while(in_chain).count());
        let transfers = later.filter(|next| next.launch.is_none()).map(|next| shifted(&next.stamps).start);
        let distant_start = transfers
            .filter(|start| start - time.end > self.interval)
            .chain(distant.iter().map(|rival| rival.start))
            .min();

        let (mut sums, mut dispatches, mut taken) = (Terms::default(), 0, Vec::new());
        self.leftover = if loss.is_some() { Leftover::Dispatch } else { Leftover::Nothing };
        let first = self.samples.partition_point(|sample| sample.end <= reach.start);
        for sample in self.samples.range_mut(first..) {
            // Activity that goes on with no new dispatch is still this kernel's, whatever the clocks say.
            let continues = close.is_empty()
                && sample.dispatches == 0
                && status != Status::Overlapped
                && taken.last().is_some_and(|(last, _): &(Range<i64>, i64)| last.end == sample.start);
            if sample.start >= reach.end && !continues {
                break;
            }
            let span = sample.start..sample.end;
            let theirs: i64 = close.iter().map(|rival| overlap(rival, &span)).sum();
            let starts_a_distant_rival = self.unseen_dispatches + close.len() as i64 <= 0
                && sample.dispatches > 0
                // A transfer's dispatches may have been counted in place of ours, which is then still to come.
                && (loss.is_some() || !sums.0.is_empty())
                && distant_start.is_some_and(|start| start - margin < sample.end);
            if starts_a_distant_rival {
                // Or this dispatch is ours, and the one that we have taken was left over.
                if leftover != Leftover::Nothing && sample.start < time.start + margin {
                    (status, self.leftover) = (status.max(Status::Interpolated), Leftover::Dispatch);
                }
                break;
            }
            let ours = overlap(&time, &span);
            let fraction = if theirs == 0 { 1.0 } else { ours as f64 / (ours + theirs) as f64 };
            sums.add(&sample.terms.split_off(fraction));
            self.unseen_dispatches -= sample.dispatches as i64;
            dispatches += std::mem::take(&mut sample.dispatches);
            if sample.busy > 0 {
                taken.push((span, sample.busy));
            }
            if theirs == 0 {
                sample.busy = 0;
            }
        }

        if let Some((_, reason)) = loss {
            return Cut { time, sums: Err(reason.clone()) };
        }
        if sums.0.is_empty() || (status == Status::Exact && dispatches == 0) {
            log::debug!("no kernel at {time:?}, with {calibration:?}");
            self.anchored = false;
            let reason = "the sample stream shows no kernel at this launch's time; please report it with CLPMU_LOG=debug";
            return Cut { time, sums: Err(Error::lost(reason)) };
        }
        match (status, dispatches) {
            // A kernel that we do not know of: another process's, or the driver's own.
            (Status::Exact, 2..) => status = Status::Overlapped,
            (Status::Exact, _) => self.learn_from_end(stamps.end, &taken),
            // Among close neighbours the count of dispatches can slip, and leave this kernel's own sample behind.
            _ => self.leftover = Leftover::Dispatch,
        }
        Cut { time, sums: Ok((sums, status)) }
    }

    /// A kernel that runs into its last sample ends that sample's busy time after its start.
    fn learn_from_end(&mut self, end_stamp: i64, taken: &[(Range<i64>, i64)]) {
        let ends = match taken {
            [.., (before, _), (last, busy)] if before.end == last.start => {
                // The busy signal has short breaks, so it runs a few percent short.
                last.start + busy..=last.start + busy + busy / 16
            }
            [.., (last, busy)] => last.start + busy..=last.end,
            [] => return,
        };
        if let Some(calibration) = &mut self.calibration {
            self.anchored = true;
            calibration
                .narrow(ends.start() - end_stamp - EDGE_NS..=ends.end() - end_stamp + EDGE_NS, end_stamp);
        }
    }

    /// Adds together samples that hold no command's start or end.
    fn merge(&mut self, finished: i64) {
        let mut ends: Vec<Range<i64>> = Vec::new();
        if let Some(calibration) = &self.calibration {
            let margin = |command: &Command<T>| 2 * (calibration.uncertainty(command.stamps.end) + SLACK_NS);
            ends.extend(self.commands.iter().map(|command| {
                let end = self.reach(command, calibration).end;
                end - margin(command) - self.interval..end + self.interval
            }));
            ends.sort_by_key(|end| end.end);
        }
        let is_interior = |sample: &Sample| {
            let next_end = ends.get(ends.partition_point(|end| end.end <= sample.start));
            sample.dispatches == 0
                && sample.end < finished
                && next_end.is_none_or(|end| end.start >= sample.end)
        };
        let mut forced = self.samples.len().saturating_sub(MOST_SAMPLES / 2)
            * usize::from(self.samples.len() > MOST_SAMPLES);
        let mut merged: VecDeque<Sample> = VecDeque::new();
        for sample in std::mem::take(&mut self.samples) {
            match merged.back_mut() {
                Some(last)
                    if forced > 0
                        || (last.end == sample.start && is_interior(last) && is_interior(&sample)) =>
                {
                    forced = forced.saturating_sub(1);
                    last.end = sample.end;
                    last.busy += sample.busy;
                    last.dispatches += sample.dispatches;
                    last.terms.add(&sample.terms);
                }
                _ => merged.push_back(sample),
            }
        }
        self.samples = merged;
    }
}

fn overlap(left: &Range<i64>, right: &Range<i64>) -> i64 {
    left.end.min(right.end).saturating_sub(left.start.max(right.start)).max(0)
}

#[cfg(test)]
mod tests;
