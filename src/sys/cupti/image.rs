//! CUPTI's counter data image: a header, then one record of a fixed size for each sample.

use std::ops::Range;
use std::sync::Arc;

/// Room for decoded samples.
#[derive(Clone)]
pub struct Image {
    pub(super) bytes: Vec<u8>,
    /// Where the records start, if the empty image was seen to end in equal ones.
    header_bytes: Option<usize>,
    sample_bytes: usize,
    /// The empty image, up to the end of its first record if that is known.
    blank: Arc<[u8]>,
}

impl Image {
    /// `bytes` is an empty image for `capacity` samples.
    pub(super) fn new(bytes: Vec<u8>, capacity: usize, sample_bytes: usize) -> Self {
        let repeats =
            |&header: &usize| bytes[header + sample_bytes..] == bytes[header..bytes.len() - sample_bytes];
        let header_bytes = bytes.len().checked_sub(capacity * sample_bytes).filter(repeats);
        let blank = bytes[..header_bytes.map_or(bytes.len(), |header| header + sample_bytes)].into();
        Self { bytes, header_bytes, sample_bytes, blank }
    }

    /// Empties an image of which `used` samples were written. CUPTI's own call would cost as much as
    /// decoding a third of its whole capacity.
    pub fn clear(&mut self, used: usize) {
        let (start, rest) = self.bytes.split_at_mut(self.blank.len());
        start.copy_from_slice(&self.blank);
        let record = &self.blank[self.header_bytes.unwrap_or(0)..];
        rest.chunks_exact_mut(record.len()).take(used).for_each(|written| written.copy_from_slice(record));
    }

    /// The records of these samples, unless the image's layout is not the one that we know.
    ///
    /// A hardware counter that nears overflow is written out in the middle of an interval, and a decode
    /// adds that part to the unfinished sample. CUPTI does not carry it into the next image, whose first
    /// sample would silently be too low.
    pub fn unfinished(&self, samples: Range<usize>) -> Option<Vec<u8>> {
        if samples.is_empty() {
            return Some(Vec::new());
        }
        let start = self.header_bytes? + samples.start * self.sample_bytes;
        self.bytes.get(start..start + samples.len() * self.sample_bytes).map(<[u8]>::to_vec)
    }

    /// Starts this empty image with what [`Self::unfinished`] gave for the last one.
    pub fn resume(&mut self, records: &[u8]) {
        if let Some(place) =
            self.header_bytes.and_then(|start| self.bytes.get_mut(start..start + records.len()))
        {
            place.copy_from_slice(records);
        }
    }
}
