//! CUPTI's counter data image: a header, then one record of a fixed size for each sample.

use super::memory::copied;
use crate::model::error::{Error, Result};
use std::hash::{DefaultHasher, Hasher};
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

    /// How many samples it was made for.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Identifies the layout of an empty image, which depends on the metrics and on the GPU's units.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write(&self.bytes);
        hasher.finish()
    }

    /// Appends the runs of bytes in which this differs from `empty`: for each an offset, a length and the bytes.
    /// Most of a sample is the same in every image.
    pub fn write_changes(&self, empty: &Self, out: &mut Vec<u8>) {
        const RUN: usize = 8;
        for (index, (new, old)) in self.bytes.chunks(RUN).zip(empty.bytes.chunks(RUN)).enumerate() {
            if new == old {
                continue;
            }
            let differs = |&at: &usize| new[at] != old[at];
            let (first, last) =
                ((0..new.len()).find(differs).unwrap_or(0), (0..new.len()).rfind(differs).unwrap_or(0));
            out.extend(((index * RUN + first) as u32).to_le_bytes());
            out.push((last + 1 - first) as u8);
            out.extend(&new[first..=last]);
        }
    }

    /// Applies what [`Self::write_changes`] wrote to a copy of this empty image.
    pub fn with_changes(&self, mut changes: &[u8]) -> Result<Self> {
        let mut image = self.try_clone()?;
        while !changes.is_empty() {
            let mut apply = || {
                let (&[offset @ .., length], rest) = changes.split_first_chunk::<5>()?;
                let (run, rest) = rest.split_at_checked(length.into())?;
                let place = image.bytes.get_mut(u32::from_le_bytes(offset) as usize..)?;
                place.get_mut(..run.len())?.copy_from_slice(run);
                Some(rest)
            };
            changes = apply().ok_or_else(|| Error::lost("one pass's counts are damaged; run it again"))?;
        }
        Ok(image)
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

    /// How many samples have been begun, given that CUPTI says `populated`. 13.5 leaves out a sample
    /// that holds counts and has not ended.
    pub(super) fn begun(&self, populated: usize) -> usize {
        let Some(header_bytes) = self.header_bytes else { return populated };
        let later = self.bytes[header_bytes..].chunks_exact(self.sample_bytes).skip(populated);
        populated + later.take_while(|&record| record != &self.blank[header_bytes..]).count()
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
    fn changes_give_the_image_back_and_damaged_ones_are_refused() {
        let empty = Image::new(EMPTY.into(), 5, 2, 7).unwrap();
        let (mut image, mut changes) = (empty.try_clone().unwrap(), Vec::new());
        (image.bytes[1], image.bytes[6], image.bytes[12]) = (0, 5, 6);
        image.write_changes(&empty, &mut changes);
        assert_eq!(empty.with_changes(&changes).unwrap().bytes, image.bytes);
        assert!(empty.with_changes(&changes[..changes.len() - 1]).is_err());
        assert!(empty.with_changes(&[12, 0, 0, 0, 2, 7, 7]).is_err());
    }

    #[test]
    fn records_are_carried_only_where_the_layout_is_as_expected() {
        let mut image = Image::new(EMPTY.into(), 5, 2, 7).unwrap();
        assert_eq!(image.resume(&[4, 5, 6, 7]), 2);
        assert_eq!([0, 1, 3].map(|populated| image.begun(populated)), [2, 2, 3]);
        assert_eq!(image.unfinished(1..3), Some(vec![6, 7, 1, 0]));
        for (capacity, sample_bytes) in [(3, 3), (2, 2), (7, 2)] {
            assert_eq!(Image::new(EMPTY.into(), capacity, sample_bytes, 7).unwrap().unfinished(0..1), None);
        }
    }
}
