//! Handles for C. They are numbers and never addresses, so a stale or foreign one is simply not found.

use crate::sys::fork_safe::ForkSafe;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The live objects of one type.
pub struct Handles<T>(ForkSafe<BTreeMap<usize, Entry<T>>>);

struct Entry<T> {
    object: Arc<T>,
    references: u32,
}

impl<T: Send + Sync> Handles<T> {
    /// No objects.
    pub const fn new() -> Self {
        Self(ForkSafe::new(BTreeMap::new()))
    }

    /// A handle for `object`, with one reference. No handle is ever given out twice, for any type.
    pub fn insert<H>(&'static self, object: Arc<T>) -> *mut H {
        // Odd and in the kernel's half of the address space, so that no real pointer is equal to one.
        // libclpmu and libclpmu-embed start apart, so that neither takes the other's handle for its own.
        const FIRST_BYTE: usize = if cfg!(feature = "interpose") { 0xc1 } else { 0xe1 };
        static NEXT: AtomicUsize = AtomicUsize::new(FIRST_BYTE << (usize::BITS - 8) | 1);
        let handle = NEXT.fetch_add(2, Ordering::Relaxed);
        self.0.lock().insert(handle, Entry { object, references: 1 });
        std::ptr::without_provenance_mut(handle)
    }

    /// The object, and how many references C holds to it.
    pub fn get<H>(&'static self, handle: *const H) -> Option<(Arc<T>, u32)> {
        self.0.lock().get(&handle.addr()).map(|entry| (Arc::clone(&entry.object), entry.references))
    }

    /// Adds a reference.
    pub fn retain<H>(&'static self, handle: *const H) -> Option<()> {
        let mut entries = self.0.lock();
        let entry = entries.get_mut(&handle.addr())?;
        entry.references = entry.references.checked_add(1)?;
        Some(())
    }

    /// Takes a reference away. With the last one the handle is gone.
    pub fn release<H>(&'static self, handle: *const H) -> Option<()> {
        let mut entries = self.0.lock();
        let entry = entries.get_mut(&handle.addr())?;
        entry.references -= 1;
        let last = if entry.references == 0 { entries.remove(&handle.addr()) } else { None };
        // Freeing hardware can be slow, so the object goes after the lock.
        drop(entries);
        drop(last);
        Some(())
    }
}
