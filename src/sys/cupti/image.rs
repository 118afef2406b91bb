//! CUPTI's counter data image: a header, then one record of a fixed size for each sample.

use super::memory::copied;
use crate::model::error::Result;
use std::ops::Range;

/// Room for decoded samples.
pub struct Image {
    pub(super) bytes: Vec<u8>,
    /// Where the records start, if the empty image was seen to end in equal ones.
    header_bytes: Option<usize>,
    capacity: usize,
    sample_bytes: usize,
    /// The empty image, up to the end of its first record if that is known.
    blank: Vec<u8>,
}

impl Image {
    /// `bytes` is an empty image for `capacity` samples. Its header cannot be longer than `most_header_bytes`.
    pub(super) fn new(
        bytes: Vec<u8>,
        capacity: usize,
        sample_bytes: usize,
        most_header_bytes: usize,
    ) -> Result<Self> {
        let fits = |&header: &usize| {
            header <= most_header_bytes
                && bytes[header + sample_bytes..] == bytes[header..bytes.len() - sample_bytes]
        };
        let header_bytes = bytes.len().checked_sub(capacity * sample_bytes).filter(fits);
        let blank = copied(&bytes[..header_bytes.map_or(bytes.len(), |header| header + sample_bytes)])?;
        Ok(Self { bytes, header_bytes, capacity, sample_bytes, blank })
    }

    /// A copy, if there is memory for one.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { bytes: copied(&self.bytes)?, blank: copied(&self.blank)?, ..*self })
    }

    /// More samples than this cannot be in it.
    pub(super) fn most_samples(&self) -> usize {
        self.capacity.max(self.bytes.len() / self.sample_bytes)
    }

    /// Empties an image of which `used` samples were written. CUPTI's own call would cost as much as
    /// decoding a third of its whole capacity.
    pub fn clear(&mut self, used: usize) {
        let (start, rest) = self.bytes.split_at_mut(self.blank.len());
        start.copy_from_slice(&self.blank);
        let record = &self.blank[self.header_bytes.unwrap_or(0)..];
        for (index, written) in rest.chunks_exact_mut(record.len()).enumerate() {
            // Were `used` too low, what stayed behind would be added to later samples.
            if index >= used && written == record {
                break;
            }
            written.copy_from_slice(record);
        }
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

    /// Starts this empty image with what [`Self::unfinished`] gave for the last one, and counts its samples.
    pub fn resume(&mut self, records: &[u8]) -> usize {
        let place = self.header_bytes.and_then(|start| self.bytes.get_mut(start..start + records.len()));
        place.map_or(0, |place| {
            place.copy_from_slice(records);
            records.len() / self.sample_bytes
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A header of 3 bytes, and 5 records of 2.
    const EMPTY: [u8; 13] = [9, 9, 9, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0];

    #[test]
    fn clearing_does_not_trust_a_count_that_is_too_low() {
        let mut image = Image::new(EMPTY.into(), 5, 2, 7).unwrap();
        image.bytes[..11].fill(7);
        image.clear(1);
        assert_eq!(image.bytes, EMPTY);
    }

    #[test]
    fn records_are_carried_only_where_the_layout_is_as_expected() {
        let mut image = Image::new(EMPTY.into(), 5, 2, 7).unwrap();
        assert_eq!(image.resume(&[4, 5, 6, 7]), 2);
        assert_eq!(image.unfinished(1..3), Some(vec![6, 7, 1, 0]));
        for (capacity, sample_bytes) in [(3, 3), (2, 2), (7, 2)] {
            assert_eq!(Image::new(EMPTY.into(), capacity, sample_bytes, 7).unwrap().unfinished(0..1), None);
        }
    }
}
