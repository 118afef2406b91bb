//! What stands behind a sampler handle.

use super::abi::*;
use super::boundary::{Texts, bad_handle};
use crate::backend::perf::{self, Count, Coverage, Member};
use crate::model::error::{Error, Result};
use std::ffi::c_char;

/// A sampler, with all the text that a sample may point to made beforehand.
pub struct Sampler {
    pub counters: perf::Sampler,
    members: Vec<Member>,
    /// For each member, why it is not counted, or null.
    refusals: Vec<*const c_char>,
    counts_all: bool,
    never_ran: *const c_char,
    scope: clpmu_scope,
    texts: Texts,
}

impl Sampler {
    /// A new handle. It is a plain pointer, since looking one up would cost as much as a register read.
    pub fn hand_out(names: &[String], coverage: &Coverage) -> Result<*mut clpmu_sampler> {
        let (counters, members) = perf::Sampler::open(names, coverage)?;
        let texts = Texts::default();
        let sampler = Self {
            counters,
            refusals: members.iter().map(|member| texts.reason(member.slot.as_ref().err())).collect(),
            counts_all: members.iter().all(|member| member.slot.is_ok()),
            members,
            never_ran: texts.keep(Count::NEVER_RAN),
            scope: coverage.scope() as clpmu_scope,
            texts,
        };
        Ok(Box::into_raw(Box::new(sampler)).cast())
    }

    /// # Safety
    /// `handle` must be null, or a live sampler that no other thread is using.
    #[inline(always)]
    pub unsafe fn of<'a>(handle: *const clpmu_sampler) -> Result<&'a mut Self> {
        // SAFETY: the caller vouches for a non-null handle.
        unsafe { handle.cast::<Self>().cast_mut().as_mut() }.ok_or_else(|| bad_handle("sampler"))
    }

    /// How many counters were asked for.
    pub fn member_count(&self) -> usize {
        self.members.len()
    }

    /// The C form of the counter at `index`.
    pub fn describe(&self, index: usize) -> Result<clpmu_event_info> {
        let member = self.members.get(index).ok_or_else(|| {
            let count = self.members.len();
            Error::invalid(format!("the sampler has {count} counters, so there is none at index {index}"))
        })?;
        Ok(self.texts.event_info(&member.counter, member.slot.as_ref().err()))
    }

    /// Takes a sample into `values`.
    ///
    /// # Safety
    /// `values` must be null, or hold `capacity` structures of the size that the first one gives.
    #[inline(always)]
    pub unsafe fn sample(&mut self, values: *mut clpmu_value, capacity: usize) -> Result<()> {
        let has_room = !values.is_null() && capacity >= self.members.len();
        // SAFETY: the caller vouches for the list, and it has at least one structure.
        let size = if has_room { unsafe { (*values).struct_size } } else { 0 };
        if size != size_of::<clpmu_value>() || !self.counts_all {
            // SAFETY: the contract is the same.
            return unsafe { self.sample_unusual(values, size) };
        }
        if let Some(count) = self.counters.sample_single() {
            // SAFETY: the room was checked.
            unsafe { values.write(self.counted(count, 1.0, CLPMU_STATUS_EXACT)) };
            return Ok(());
        }
        self.counters.sample()?;
        match self.counters.exact_counts() {
            Some(counts) => {
                for (index, count) in counts.enumerate() {
                    // SAFETY: there is one count for each member, and room for them was checked.
                    unsafe { values.add(index).write(self.counted(count, 1.0, CLPMU_STATUS_EXACT)) };
                }
            }
            // SAFETY: the room and the size were checked.
            None => unsafe { self.write_each(values, size) },
        }
        Ok(())
    }

    /// For a set with members missing, or the larger structure of a later release.
    ///
    /// # Safety
    /// Unless `size` is 0, `values` must have room for a structure of that size for each member.
    #[inline(never)]
    unsafe fn sample_unusual(&mut self, values: *mut clpmu_value, size: usize) -> Result<()> {
        if !(size_of::<clpmu_value>()..=1 << 16).contains(&size)
            || !size.is_multiple_of(align_of::<clpmu_value>())
        {
            return Err(Error::invalid(format!(
                "the list of values is NULL, too short or has no size; pass room for {}, \
                 and set the first one's struct_size to its sizeof",
                self.members.len()
            )));
        }
        self.counters.sample()?;
        // SAFETY: the caller vouches for the room, and the size was checked.
        unsafe { self.write_each(values, size) };
        Ok(())
    }

    /// # Safety
    /// `values` must have room for a structure of `size` bytes, no smaller than ours, for each member.
    #[inline(never)]
    unsafe fn write_each(&self, values: *mut clpmu_value, size: usize) {
        let mut exact_counts = self.counters.exact_counts();
        for (index, (member, &refusal)) in self.members.iter().zip(&self.refusals).enumerate() {
            let count = |&slot: &usize| {
                exact_counts
                    .as_mut()
                    .and_then(Iterator::next)
                    .map_or_else(|| self.counters.count(slot), Count::Exact)
            };
            let value = match member.slot.as_ref().map(count) {
                Ok(Count::Exact(count)) => self.counted(count, 1.0, CLPMU_STATUS_EXACT),
                Ok(Count::Scaled(count, fraction)) => {
                    self.counted(count, fraction.into(), CLPMU_STATUS_SCALED)
                }
                Ok(Count::NeverRan) => self.missing(self.never_ran, CLPMU_STATUS_LOST),
                Err(_) => self.missing(refusal, CLPMU_STATUS_UNAVAILABLE),
            };
            // SAFETY: the caller vouches for the room. What follows our fields is a later release's.
            unsafe {
                let place = values.byte_add(index * size);
                place.write(clpmu_value { struct_size: size, ..value });
                if size > size_of::<clpmu_value>() {
                    place.add(1).cast::<u8>().write_bytes(0, size - size_of::<clpmu_value>());
                }
            }
        }
    }

    #[inline(always)]
    fn counted(&self, count: u64, fraction: f64, status: clpmu_status) -> clpmu_value {
        let (struct_size, reason) = (size_of::<clpmu_value>(), std::ptr::null());
        clpmu_value { struct_size, count, real: count as f64, reason, fraction, scope: self.scope, status }
    }

    fn missing(&self, reason: *const c_char, status: clpmu_status) -> clpmu_value {
        clpmu_value { real: f64::NAN, reason, ..self.counted(CLPMU_NONE, 0.0, status) }
    }
}
