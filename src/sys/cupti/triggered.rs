//! A GPU's sampler, set to take a sample only when the host asks.

use super::errors::nonsense;
use super::image::Image;
use super::nvpw::Nvpw;
use super::nvpw_abi as abi;
use super::record_buffer::RecordBuffer;
use crate::model::error::{Error, Result};
use std::ops::Range;

/// How many of an image's samples have been written.
#[derive(Clone, Copy, Default)]
pub struct Filling {
    /// Those that hold anything.
    pub begun: usize,
    /// Those that hold every counter. One pass of several never completes a sample.
    pub complete: usize,
}

/// The sampler of one device, which no other process can use meanwhile.
pub struct TriggeredSampler {
    nvpw: &'static Nvpw,
    device: usize,
    running: bool,
    buffer: RecordBuffer,
}

impl TriggeredSampler {
    /// Takes the sampler of the CUDA device with this index.
    pub fn take(nvpw: &'static Nvpw, cuda_index: usize, buffer_bytes: usize) -> Result<Self> {
        let buffer = RecordBuffer::of(nvpw, cuda_index)?;
        let device = buffer.device;
        let parameters = abi::BeginSession {
            deviceIndex: device,
            maxNumUndecodedSamplingRanges: 1,
            pTriggerSources: &abi::TRIGGER_BY_HOST,
            numTriggerSources: 1,
            recordBufferSize: buffer_bytes,
            ..Default::default()
        };
        // SAFETY: the one trigger source is a constant.
        unsafe { nvpw.call(parameters) }?;
        Ok(Self { nvpw, device, running: false, buffer })
    }

    /// Starts counting one pass of `configuration`. The first sample also holds what came before.
    pub fn start(&mut self, configuration: &[u8], pass: usize) -> Result<()> {
        self.stop()?;
        // SAFETY: the configuration outlives the call that reads it.
        unsafe {
            self.nvpw.call(abi::SetConfig {
                deviceIndex: self.device,
                pConfig: configuration.as_ptr(),
                configSize: configuration.len(),
                passIndex: pass,
                ..Default::default()
            })?;
            self.nvpw.call(abi::StartSampling { deviceIndex: self.device, ..Default::default() })?;
        }
        self.running = true;
        Ok(())
    }

    /// Stops counting, unless it has stopped already.
    pub fn stop(&mut self) -> Result<()> {
        if std::mem::take(&mut self.running) {
            self.free_buffer()?;
            // SAFETY: the call takes no pointer.
            unsafe { self.nvpw.call(abi::StopSampling { deviceIndex: self.device, ..Default::default() }) }?;
        }
        Ok(())
    }

    /// Ends the present sample and begins the next.
    pub fn trigger(&self) -> Result<()> {
        // SAFETY: the call takes no pointer.
        unsafe { self.nvpw.call(abi::CpuTrigger { deviceIndex: self.device, ..Default::default() }) }
            .map(drop)
    }

    /// Adds what the hardware has gathered to `image`.
    pub fn decode(&mut self, image: &mut Image) -> Result<Filling> {
        let bytes = self.buffer.unread_bytes()?.ok_or_else(|| {
            Error::lost(
                "the GPU wrote counts faster than they were decoded, and some were dropped; \
                 free a processor core, or count fewer sm__ counters together",
            )
        })?;
        if self.buffer.decode(image, bytes)? {
            return Err(nonsense("more samples than there were triggers"));
        }
        let query = abi::GetInfo {
            pCounterDataImage: image.bytes.as_ptr(),
            counterDataImageSize: image.bytes.len(),
            ..Default::default()
        };
        // SAFETY: the image is alive, and has the size given.
        let info = unsafe { self.nvpw.call(query) }?;
        let (begun, complete) = (info.numPopulatedRanges, info.numCompletedRanges);
        if complete > begun || begun > image.capacity() {
            return Err(nonsense(format_args!("{complete} complete samples of {begun}")));
        }
        Ok(Filling { begun: image.begun(begun), complete })
    }

    /// Lets the hardware reuse what has been decoded. It is slow, so a caller may do it ahead of the next decode.
    pub fn free_buffer(&mut self) -> Result<()> {
        self.buffer.free()
    }

    /// When a sample that has begun ran, on the GPU's clock. Its end is 0 until it has had its trigger.
    pub fn stamps(&self, image: &Image, sample: usize) -> Result<Range<u64>> {
        assert!(sample < image.capacity());
        let query = abi::GetSampleTime {
            pCounterDataImage: image.bytes.as_ptr(),
            rangeIndex: sample,
            ..Default::default()
        };
        // SAFETY: the image is alive, and has this sample.
        unsafe { self.nvpw.call(query) }.map(|time| time.timestampStart..time.timestampEnd)
    }
}

impl Drop for TriggeredSampler {
    fn drop(&mut self) {
        let _ = self.stop();
        let session = abi::EndSession { deviceIndex: self.device, ..Default::default() };
        // SAFETY: the call takes no pointer, and the session is ours.
        if let Err(error) = unsafe { self.nvpw.call(session) } {
            log::warn!("the sampler cannot be given back: {error}");
        }
    }
}
