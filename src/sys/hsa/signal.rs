//! Signals, used as flags that a packet or the host sets once.

use super::abi::*;
use super::agent::Agent;
use super::runtime::check;
use crate::model::error::Result;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

/// A signal that is 1 until it is done.
pub struct Signal {
    agent: Agent,
    handle: Handle,
}

impl Signal {
    /// One that is not done, for packets that `agent` runs.
    pub fn new(agent: Agent) -> Result<Self> {
        let mut handle = 0;
        // SAFETY: there is no list of consumers, and `handle` is writable.
        check("hsa_signal_create", unsafe {
            (agent.runtime.hsa_signal_create)(1, 0, std::ptr::null(), &mut handle)
        })?;
        Ok(Self { agent, handle })
    }

    /// The number that a packet holds.
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// Whether it is done. If so, what the GPU wrote before can be read.
    pub fn is_done(&self) -> bool {
        // SAFETY: the signal is alive.
        unsafe { (self.agent.runtime.hsa_signal_load_scacquire)(self.handle) < 1 }
    }

    /// Marks it done, or not done.
    pub fn set_done(&self, done: bool) {
        // SAFETY: the signal is alive.
        unsafe { (self.agent.runtime.hsa_signal_store_screlease)(self.handle, i64::from(!done)) }
    }

    /// Waits until it is done, or for about `patience`. It may return early.
    pub fn wait(&self, patience: Duration) {
        let runtime = self.agent.runtime;
        let Ok(frequency) = runtime.frequency() else { return std::thread::sleep(patience) };
        let ticks = (patience.as_secs_f64() * frequency as f64) as u64;
        // SAFETY: the signal is alive.
        unsafe { (runtime.hsa_signal_wait_scacquire)(self.handle, CONDITION_LESS, 1, ticks, WAIT_BLOCKED) };
    }

    /// Runs `call` on the runtime's own thread once the signal is done.
    pub fn when_done<F: FnOnce() + Send + 'static>(&self, call: F) -> Result<()> {
        unsafe extern "C" fn run<F: FnOnce()>(_: i64, call: *mut c_void) -> bool {
            // SAFETY: this is the box below, and returning false means that we are not called again.
            let call = unsafe { Box::from_raw(call.cast::<F>()) };
            let _ = catch_unwind(AssertUnwindSafe(call));
            false
        }
        let (call, register) =
            (Box::into_raw(Box::new(call)), self.agent.runtime.hsa_amd_signal_async_handler);
        // SAFETY: the runtime keeps the signal alive until the handler has run.
        let status = unsafe { register(self.handle, CONDITION_LESS, 1, run::<F>, call.cast()) };
        // SAFETY: the runtime did not take the box.
        check("hsa_amd_signal_async_handler", status).inspect_err(|_| drop(unsafe { Box::from_raw(call) }))
    }

    /// When its packet last ended on a queue that stamps packets, on the clock of `Runtime::now_ns`.
    pub fn end_ns(&self) -> Option<u64> {
        let (runtime, mut time) = (self.agent.runtime, DispatchTime::default());
        // SAFETY: both handles are alive, and `time` is writable.
        let status = unsafe {
            (runtime.hsa_amd_profiling_get_dispatch_time)(self.agent.handle, self.handle, &mut time)
        };
        (status == SUCCESS).then_some(())?;
        runtime.ticks_to_ns(time.end).ok()
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        // SAFETY: we made it, and nothing uses it after this.
        unsafe { (self.agent.runtime.hsa_signal_destroy)(self.handle) };
    }
}
