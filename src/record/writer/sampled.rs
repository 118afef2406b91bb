//! The records of clock samples, and of the code and source that they fell in.

use super::Writer;
use crate::model::event::{Balance, Kernel, Sampled, Samples};
use crate::record::codec::{self, tag};
use std::io;
use std::sync::Arc;

/// So many of the longest places still fit a record.
const PLACES_PER_RECORD: usize = 16 << 10;

impl Writer {
    pub(super) fn write_sampled(&mut self, sampled: &Sampled) -> io::Result<()> {
        match sampled {
            Sampled::Source(file) => {
                self.write_pieces(file.text.as_bytes())?;
                self.body.number(file.build).text(&file.name);
                self.emit(tag::SOURCE_FILE)
            }
            Sampled::Code(code) => {
                self.write_pieces(&code.bytes)?;
                self.body.number(code.id).number(code.kind as u64).text(&code.architecture).text(&code.name);
                self.emit(tag::CODE)
            }
            Sampled::Samples(kernel, samples) => self.write_samples(kernel, samples),
        }
    }

    fn write_pieces(&mut self, bytes: &[u8]) -> io::Result<()> {
        let kept = if bytes.len() <= codec::MAX_SOURCE_BYTES { bytes } else { &[] };
        kept.chunks(codec::MAX_RECORD_BYTES).try_for_each(|piece| {
            self.body.0.extend_from_slice(piece);
            self.emit(tag::PIECE)
        })
    }

    fn write_samples(&mut self, kernel: &Arc<Kernel>, samples: &Samples) -> io::Result<()> {
        let (kernel, places) = (self.define_kernel(kernel)?, Vec::from_iter(&samples.places));
        // Records add up, so only the first has the totals.
        let mut totals = Some((samples.balance, &samples.workers[..]));
        for places in places.chunks(PLACES_PER_RECORD).chain(places.is_empty().then_some(&[][..])) {
            let (Balance { longest, taking_part, idle, kept_waiting }, workers) =
                totals.take().unwrap_or_default();
            let head =
                [kernel, samples.period_ns, longest, taking_part, idle, kept_waiting, workers.len() as u64];
            for &number in head.iter().chain(workers) {
                self.body.number(number);
            }
            let by_code = || places.chunk_by(|(left, _), (right, _)| left.0 == right.0);
            self.body.number(by_code().count() as u64);
            for places in by_code() {
                self.body.number(places[0].0.0).number(places.len() as u64);
                for ((_, offset), hits) in places {
                    self.body.number(*offset).number(hits.running).number(hits.in_faults).number(hits.faults);
                }
            }
            self.emit(tag::SAMPLES)?;
        }
        Ok(())
    }
}
