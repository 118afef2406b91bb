//! Thread trace: raw hardware tokens, for each shader engine.

use super::gpu::Gpu;
use super::trace_settings::TraceSettings;
use crate::model::error::{Error, Result};
use crate::sys::hsa::abi::{self, Packet, Parameter};
use crate::sys::hsa::{Profile, Signal};
use std::time::Duration;

const PAGE: u64 = 4096;
const DEFAULT_BYTES: u64 = 32 << 20;
const MOST_BYTES: u64 = 1 << 31;
/// With less, aqlprofile reports success and leaves an engine little or no room.
const LEAST_BYTES_PER_ENGINE: u64 = 64 << 10;
/// aqlprofile sets a page aside for each of this many engines that is not traced.
const ENGINE_SLOTS: u64 = 64;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Idle,
    Open,
    Ended,
}

/// What one shader engine wrote.
pub struct EngineTrace<'a> {
    /// The engine's number.
    pub engine: u32,
    /// Its tokens.
    pub bytes: &'a [u8],
    /// Whether they filled its share of the buffer, so that later ones are missing.
    pub truncated: bool,
}

/// A buffer and the packets that trace into it.
pub struct Trace {
    /// Empty only while it is dropped.
    hardware: Option<(Profile, Signal)>,
    /// A bit for each traced engine.
    engines: u32,
    capacity: u64,
    phase: Phase,
}

impl Trace {
    /// Traces the engines in the mask `engines` into `bytes` of host memory. Zero means all, and 32 MiB.
    pub fn new(gpu: &Gpu, settings: TraceSettings, engines: u32, bytes: u64) -> Result<Self> {
        let settings = settings.with_environment()?;
        settings.check_honoured(Some(gpu.chip()?))?;
        gpu.check_power()?;
        let count = gpu.agent.shader_engines()?.clamp(1, 32);
        let all = u32::MAX >> (32 - count);
        if engines & !all != 0 {
            return Err(Error::invalid(format!(
                "the engine mask is {engines:#x}, and this GPU has {count} shader engines; stay within {all:#x}"
            )));
        }
        // aqlprofile's own default names an engine that a chip may lack.
        let engines = if engines == 0 { all } else { engines };
        let bytes = if bytes == 0 { DEFAULT_BYTES } else { bytes };
        let traced = u64::from(engines.count_ones());
        let set_aside = (ENGINE_SLOTS - traced) * PAGE;
        let least = set_aside + traced * LEAST_BYTES_PER_ENGINE;
        if !(least..=MOST_BYTES).contains(&bytes) {
            return Err(Error::invalid(format!(
                "a trace of {traced} engines cannot use {bytes} bytes; give it from {least} to {MOST_BYTES}"
            )));
        }
        let bytes = bytes / PAGE * PAGE;
        let mut parameters: Vec<Parameter> = settings.parameters().collect();
        parameters.push(Parameter { parameter_name: abi::TRACE_ENGINES, value: engines });
        let hardware = (gpu.library()?.trace(&parameters, bytes as u32)?, Signal::new(gpu.agent)?);
        log::debug!("thread trace on {}: {settings}, engines {engines:#x}", gpu.name());
        Ok(Self {
            hardware: Some(hardware),
            engines,
            capacity: (bytes - set_aside) / traced / PAGE * PAGE,
            phase: Phase::Idle,
        })
    }

    /// The packet that starts it. The last trace's bytes are given up.
    pub fn begin(&mut self) -> Result<Packet> {
        if self.is_in_use() {
            return Err(Error::state("the trace is still running; end it and wait for it first"));
        }
        self.phase = Phase::Open;
        let (profile, done) = self.hardware();
        done.set_done(false);
        Ok(profile.start)
    }

    /// The packet that stops it.
    pub fn end(&mut self) -> Result<Packet> {
        if self.phase != Phase::Open {
            return Err(Error::state("the trace has not begun; begin it first"));
        }
        self.phase = Phase::Ended;
        let (profile, done) = self.hardware();
        Ok(profile.stop.signalling(done))
    }

    /// Whether the stop packet has run, after waiting no longer than about `patience` for it.
    pub fn wait(&mut self, patience: Duration) -> Result<bool> {
        if self.phase != Phase::Ended {
            return Err(Error::state("the trace has not ended; call begin and end first"));
        }
        let (_, done) = self.hardware();
        if !patience.is_zero() {
            done.wait(patience);
        }
        Ok(done.is_done())
    }

    /// What each engine wrote, once the stop packet has run.
    pub fn engines(&mut self) -> Result<Option<Vec<EngineTrace<'_>>>> {
        if !self.wait(Duration::ZERO)? {
            return Ok(None);
        }
        // aqlprofile loses the status that says that a buffer was full, so only the size tells.
        let (capacity, wanted) = (self.capacity, self.engines);
        let describe =
            |(engine, bytes)| EngineTrace { engine, bytes, truncated: <[u8]>::len(bytes) as u64 >= capacity };
        let traces = self.hardware().0.traces()?;
        let given = traces.iter().fold(0, |mask, &(engine, _)| mask | 1u32.checked_shl(engine).unwrap_or(0));
        if wanted & !given != 0 {
            return Err(Error::lost(format!(
                "aqlprofile gave the traces of engines {given:#x}, not {wanted:#x}; use the one of this GPU's ROCm release"
            )));
        }
        Ok(Some(traces.into_iter().map(describe).collect()))
    }

    fn hardware(&mut self) -> &mut (Profile, Signal) {
        self.hardware.as_mut().expect("a trace has its buffers until it is dropped")
    }

    fn is_in_use(&mut self) -> bool {
        self.phase == Phase::Open || (self.phase == Phase::Ended && !self.hardware().1.is_done())
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        if self.is_in_use() {
            log::warn!(
                "a running trace was released, so its buffer is kept; wait for a trace before releasing it"
            );
            std::mem::forget(self.hardware.take());
        }
    }
}
