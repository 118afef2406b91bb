//! LLVM's counter for each edge of the code, which `instrument` turns on.

use std::sync::Mutex;

/// The address and length of each module's counters.
static MODULES: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

/// Instrumented code calls this before `main`.
#[unsafe(no_mangle)]
extern "C" fn __sanitizer_cov_8bit_counters_init(start: *mut u8, end: *mut u8) {
    let (module, mut modules) = ((start as usize, end as usize - start as usize), MODULES.lock().unwrap());
    if !modules.contains(&module) {
        modules.push(module);
    }
}

pub fn is_measured() -> bool {
    !MODULES.lock().unwrap().is_empty()
}

pub fn clear() {
    for &(start, length) in &*MODULES.lock().unwrap() {
        // SAFETY: the counters are plain bytes that last as long as the program, which has one thread.
        unsafe { (start as *mut u8).write_bytes(0, length) };
    }
}

/// For each edge, a bit for each power of two of times that one input has passed it.
#[derive(Default)]
pub struct Seen(Vec<u8>);

impl Seen {
    /// Whether the run since [`clear`] did something new.
    pub fn add_last_run(&mut self) -> bool {
        let mut counts: Vec<u8> = Vec::new();
        for &(start, length) in &*MODULES.lock().unwrap() {
            counts.reserve(length);
            // SAFETY: as in `clear`, and the room was reserved. No reference is made, since this code counts too.
            unsafe {
                counts.as_mut_ptr().add(counts.len()).copy_from_nonoverlapping(start as *const u8, length);
                counts.set_len(counts.len() + length);
            }
        }
        self.0.resize(counts.len(), 0);
        let mut is_new = false;
        for (counts, seen) in
            counts.chunks(64).zip(self.0.chunks_mut(64)).filter(|(counts, _)| *counts != [0; 64])
        {
            for (count, seen) in counts.iter().zip(seen) {
                let bit = count.checked_ilog2().map_or(0, |power| 1 << power);
                is_new |= bit & !*seen != 0;
                *seen |= bit;
            }
        }
        is_new
    }
}
