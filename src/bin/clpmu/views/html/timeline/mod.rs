//! Gathering the page's timeline, in bounded memory. `timeline.js` draws it.

mod bars;
mod details;
mod plot;
mod subjects;

use crate::views::packing::Rows;
use crate::views::track::{self, Owner, Track};
use bars::{Bar, Bars};
use clpmu::model::event::{Event, Process, Start};
use std::collections::BTreeMap;
use std::sync::Arc;
use subjects::Subjects;

/// A process's further queues share their tracks, and so do its further threads.
const MOST_TRACKS: usize = 32;
/// A track's further rows are drawn in its last.
const MOST_ROWS: usize = 8;
/// The number of the queue, and of the thread, that stands for all the further ones.
const OTHERS: u32 = u32::MAX;

#[derive(Default)]
pub struct Timeline {
    processes: Vec<ProcessTracks>,
    bars: Bars,
    subjects: Subjects,
}

#[derive(Default)]
struct ProcessTracks {
    process: Arc<Process>,
    start: Option<Start>,
    /// When it ran its exit handlers, on its monotonic clock.
    end_ns: Option<u64>,
    tracks: BTreeMap<Track, TrackRows>,
}

#[derive(Default)]
struct TrackRows {
    device: Option<String>,
    packing: Rows,
    /// Each row's index in [`Bars`], from the top.
    rows: BTreeMap<usize, usize>,
}

impl Timeline {
    /// Adds the next event. Those of one process must come together.
    pub fn add(&mut self, process: &Arc<Process>, event: &Event) {
        if !self.processes.last().is_some_and(|last| Arc::ptr_eq(&last.process, process)) {
            // Only the current process needs its packing, which is much larger than a quiet track's bars.
            let finished = self.processes.last_mut().into_iter().flat_map(|last| last.tracks.values_mut());
            finished.for_each(|track| track.packing = Rows::default());
            self.processes.push(ProcessTracks { process: Arc::clone(process), ..ProcessTracks::default() });
        }
        let Some(current) = self.processes.last_mut() else { return };
        match *event {
            Event::Started(start) => current.start = Some(start),
            Event::Ended { monotonic_ns } => current.end_ns = Some(monotonic_ns),
            _ => {}
        }
        let Some((mut track, span)) = Track::of(event) else { return };
        let Some(subject) = self.subjects.add(event) else { return };
        let mut device = track::device_of(event);
        if current.tracks.len() >= MOST_TRACKS && !current.tracks.contains_key(&track) {
            device = None;
            track.owner = match track.owner {
                Owner::Thread(_) => Owner::Thread(OTHERS),
                Owner::Queue(_) => Owner::Queue(OTHERS),
                Owner::Runtime => Owner::Runtime,
            };
        }
        let TrackRows { packing, rows, .. } = (current.tracks.entry(track))
            .or_insert_with(|| TrackRows { device: device.map(str::to_owned), ..TrackRows::default() });
        let stretch = track::stretch(span, current.start);
        let row = match event {
            Event::Range(range) => range.path.matches('/').count(),
            _ => packing.place(stretch.clone()),
        };
        let amount = match event {
            Event::Launch(launch) => launch.number,
            Event::Transfer(transfer) => transfer.bytes.unwrap_or(0),
            _ => 0,
        };
        let row = *rows.entry(row.min(MOST_ROWS - 1)).or_insert_with(|| self.bars.add_row());
        self.bars.add(row, Bar::new(stretch, subject, amount));
    }

    /// Ends the gathering.
    pub fn finish(&mut self) {
        self.bars.sort();
    }

    pub fn is_empty(&self) -> bool {
        self.subjects.all.is_empty()
    }
}
