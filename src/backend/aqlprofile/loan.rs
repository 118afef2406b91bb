//! Lending the counter registers to AMD's OpenCL runtime, which programs them itself for the program's own
//! counters. A start packet of either side resets what the other has counted.
//!
//! A loan covers every GPU, since that runtime does not say which HSA agent a device is.

use crate::model::error::{Error, Result};
use crate::sys::hsa::Signal;
use crate::sys::sync::lock;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

struct Registers {
    loans: usize,
    last_use: u64,
    /// Each window's last signal, and whether a loan began before that was set.
    uses: BTreeMap<u64, (Arc<Signal>, bool)>,
}

static REGISTERS: Mutex<Registers> = Mutex::new(Registers { loans: 0, last_use: 0, uses: BTreeMap::new() });

/// No window of ours begins until this is dropped.
pub struct Loan {
    /// Whether one had begun, and may still reset the registers.
    pub is_disturbed: bool,
}

/// Lends the registers from now on.
pub fn lend() -> Loan {
    let (mut registers, mut is_disturbed) = (lock(&REGISTERS), false);
    registers.loans += 1;
    for (_, is_spoiled) in registers.uses.values_mut().filter(|(done, _)| !done.is_done()) {
        (*is_spoiled, is_disturbed) = (true, true);
    }
    Loan { is_disturbed }
}

impl Drop for Loan {
    fn drop(&mut self) {
        lock(&REGISTERS).loans -= 1;
    }
}

/// One window's use of the registers.
pub(super) struct Use(u64);

/// Notes a window that lasts until `done`, unless the registers are lent.
pub(super) fn use_registers(done: &Arc<Signal>) -> Result<Use> {
    let mut registers = lock(&REGISTERS);
    if registers.loans > 0 {
        return Err(lent());
    }
    registers.last_use += 1;
    let number = registers.last_use;
    registers.uses.insert(number, (Arc::clone(done), false));
    Ok(Use(number))
}

impl Use {
    /// Fails if the registers were lent before the window had run.
    pub fn finish(self) -> Result<()> {
        let is_spoiled = lock(&REGISTERS).uses.get(&self.0).is_some_and(|&(_, is_spoiled)| is_spoiled);
        if is_spoiled { Err(lent()) } else { Ok(()) }
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        let _signal = lock(&REGISTERS).uses.remove(&self.0);
    }
}

fn lent() -> Error {
    Error::lost(
        "the program's own counters (clEnqueueBeginPerfCounterAMD) held the GPU's registers; \
         turn those off to count this launch",
    )
}
