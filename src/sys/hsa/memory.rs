//! Host memory that a GPU can reach.

use super::abi::*;
use super::agent::Agent;
use super::runtime::{Runtime, ask_number, check, collect};
use crate::model::error::{Error, Result};

const PAGE: u32 = 4096;

/// What a buffer is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Commands,
    Output,
}

/// Whole pages, zeroed at first, which never move.
pub struct Buffer {
    runtime: &'static Runtime,
    pub place: Descriptor,
}

// SAFETY: the memory is owned, and the runtime may free it from any thread.
unsafe impl Send for Buffer {}

impl Buffer {
    /// At least `bytes` that `gpu` can reach.
    pub fn new(gpu: Agent, purpose: Purpose, bytes: u32) -> Result<Self> {
        let runtime = gpu.runtime;
        let size = bytes
            .max(1)
            .checked_next_multiple_of(PAGE)
            .ok_or_else(|| Error::invalid("a buffer is too large; ask for less than 4 GiB"))?;
        let pool = host_pool(runtime, purpose)?;
        let mut ptr = std::ptr::null_mut();
        // SAFETY: the pool is the runtime's own, and `ptr` is written only on success.
        let mut allocate =
            |flags| unsafe { (runtime.hsa_amd_memory_pool_allocate)(pool, size as usize, flags, &mut ptr) };
        // A runtime that knows the flag needs it: without, the GPU would fault on the commands.
        let status = match (purpose == Purpose::Commands).then(|| allocate(ALLOCATE_EXECUTABLE)) {
            None | Some(INVALID_ARGUMENT) => allocate(0),
            Some(status) => status,
        };
        check("hsa_amd_memory_pool_allocate", status)?;
        let buffer = Self { runtime, place: Descriptor { ptr, size } };
        // SAFETY: `ptr` is `size` bytes of host memory that nobody else knows yet.
        let status = unsafe {
            ptr.write_bytes(0, size as usize);
            (runtime.hsa_amd_agents_allow_access)(1, &gpu.handle, std::ptr::null(), ptr)
        };
        check("hsa_amd_agents_allow_access", status).map(|()| buffer)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: we allocated it, and nothing uses it after this.
        unsafe { (self.runtime.hsa_amd_memory_pool_free)(self.place.ptr) };
    }
}

/// Output goes where kernel arguments do, which the GPU does not cache.
fn host_pool(runtime: &'static Runtime, purpose: Purpose) -> Result<Handle> {
    let number = |pool, attribute| {
        // SAFETY: both attributes are 32 bits wide.
        let ask = |into| unsafe { (runtime.hsa_amd_memory_pool_get_info)(pool, attribute, into) };
        ask_number("hsa_amd_memory_pool_get_info", ask)
    };
    let mut global = Vec::new();
    for cpu in runtime.agents(DEVICE_CPU)? {
        // SAFETY: the visitor and its data belong together.
        let iterate =
            |visit, data| unsafe { (runtime.hsa_amd_agent_iterate_memory_pools)(cpu.handle, visit, data) };
        for pool in collect("hsa_amd_agent_iterate_memory_pools", iterate)? {
            if number(pool, POOL_SEGMENT)? == SEGMENT_GLOBAL {
                global.push((pool, number(pool, POOL_FLAGS)?));
            }
        }
    }
    global
        .into_iter()
        .filter(|(_, flags)| flags & (POOL_FINE_GRAINED | POOL_KERNARG) != 0)
        .min_by_key(|(_, flags)| (flags & POOL_KERNARG != 0) != (purpose == Purpose::Output))
        .map(|(pool, _)| pool)
        .ok_or_else(|| {
            Error::unavailable("the HSA runtime offers no host memory to the GPU; check `rocminfo`")
        })
}
