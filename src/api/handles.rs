//! Handles for C. They are numbers and never addresses, so a stale or foreign one is simply not found.

use crate::sync::lock;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

/// The live objects of one type.
pub struct Handles<T>(Mutex<BTreeMap<usize, Entry<T>>>);

struct Entry<T> {
    object: Arc<T>,
    references: u32,
}

impl<T> Handles<T> {
    /// No objects.
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// A handle for `object`, with one reference. No handle is ever given out twice, for any type.
    pub fn insert<H>(&self, object: Arc<T>) -> *mut H {
        // Odd and in the kernel's half of the address space, so that no real pointer is equal to one.
        static NEXT: AtomicUsize = AtomicUsize::new(0xc1 << (usize::BITS - 8) | 1);
        let handle = NEXT.fetch_add(2, Ordering::Relaxed);
        lock(&self.0).insert(handle, Entry { object, references: 1 });
        std::ptr::without_provenance_mut(handle)
    }

    /// The object, and how many references C holds to it.
    pub fn get<H>(&self, handle: *const H) -> Option<(Arc<T>, u32)> {
        lock(&self.0).get(&handle.addr()).map(|entry| (Arc::clone(&entry.object), entry.references))
    }

    /// Adds a reference.
    pub fn retain<H>(&self, handle: *const H) -> Option<()> {
        let mut entries = lock(&self.0);
        let entry = entries.get_mut(&handle.addr())?;
        entry.references = entry.references.checked_add(1)?;
        Some(())
    }

    /// Takes a reference away. With the last one the handle is gone.
    pub fn release<H>(&self, handle: *const H) -> Option<()> {
        let mut entries = lock(&self.0);
        let entry = entries.get_mut(&handle.addr())?;
        entry.references -= 1;
        let last = if entry.references == 0 { entries.remove(&handle.addr()) } else { None };
        // Freeing hardware can be slow, so the object goes after the lock.
        drop(entries);
        drop(last);
        Some(())
    }
}
