//! A GPU's PM sampler, which reads the whole device's counters at a fixed interval.

use super::abi;
use super::calls::Call;
use super::errors::{explain, nonsense};
use super::image::Image;
use super::library::Cupti;
use super::memory::{Names, zeroed};
use super::record_buffer::RecordBuffer;
use crate::model::error::Result;
use std::ffi::c_void;
use std::ops::Range;

/// Some 500 times what a sample takes on Hopper.
const MOST_SAMPLE_BYTES: usize = 16 << 20;

/// What makes the sampler take a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Trigger {
    /// The GPU's nanosecond timer.
    Time = abi::PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL,
    /// The system clock, whose rate varies. Turing and GA100 have only this.
    Cycles = abi::PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL,
}

/// How large an image is for one list of metrics. Asking takes milliseconds.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// What each sample adds.
    pub sample_bytes: usize,
    /// A whole image for two samples.
    small_image_bytes: usize,
}

/// What one decode gave.
pub struct Decoded {
    /// Each sample's start and end, on CUPTI's clock.
    pub stamps: Vec<(u64, u64)>,
    /// The image filled up, and the samples after these were dropped.
    pub truncated: bool,
    /// The places of samples that have begun and not ended.
    pub unfinished: Range<usize>,
    /// The hardware's buffer overflowed, and everything in it was dropped.
    pub overflowed: bool,
}

impl Decoded {
    const OVERFLOW: Self = Self { stamps: Vec::new(), truncated: false, unfinished: 0..0, overflowed: true };
}

/// The sampler of one device, which no other process can use meanwhile.
pub struct Sampler {
    cupti: &'static Cupti,
    object: *mut c_void,
    running: bool,
}

// SAFETY: a sampler is tied to no thread. It is not `Sync`, so calls on it never overlap.
unsafe impl Send for Sampler {}

impl Sampler {
    /// An object that can make images. It takes no hardware until it is armed.
    pub fn new(cupti: &'static Cupti, device_index: usize) -> Result<Self> {
        // SAFETY: the call takes no pointer.
        let object = unsafe { cupti.call(abi::Enable { deviceIndex: device_index, ..Default::default() }) }?
            .pPmSamplingObject;
        if object.is_null() {
            Err(nonsense("no sampler object"))
        } else {
            Ok(Self { cupti, object, running: false })
        }
    }

    /// Takes the hardware and gives it `configuration`. `interval` is in the trigger's unit.
    pub fn arm(
        &self,
        configuration: &[u8],
        (trigger, interval): (Trigger, u64),
        buffer_bytes: usize,
    ) -> Result<()> {
        let parameters = abi::SetConfig {
            pPmSamplingObject: self.object,
            configSize: configuration.len(),
            pConfig: configuration.as_ptr(),
            hardwareBufferSize: buffer_bytes,
            samplingInterval: interval,
            triggerMode: trigger as u32,
            ..Default::default()
        };
        // SAFETY: the object is alive, and the configuration outlives the call.
        unsafe { self.cupti.call(parameters) }.map(drop)
    }

    /// Starts or stops sampling, unless it is so already.
    pub fn set_running(&mut self, running: bool) -> Result<()> {
        let object = self.object;
        // SAFETY: the object is alive.
        unsafe {
            match (self.running, running) {
                (false, true) => self
                    .cupti
                    .call(abi::Start { pPmSamplingObject: object, ..Default::default() })
                    .map(drop)?,
                (true, false) => self
                    .cupti
                    .call(abi::Stop { pPmSamplingObject: object, ..Default::default() })
                    .map(drop)?,
                _ => {}
            }
        }
        self.running = running;
        Ok(())
    }

    /// The sizes of an image for `names`.
    pub fn sizes(&self, names: &Names) -> Result<Sizes> {
        let (three, two) = (self.image_bytes(names, 3)?, self.image_bytes(names, 2)?);
        match three.checked_sub(two) {
            Some(one @ 1..=MOST_SAMPLE_BYTES) if one <= two => {
                Ok(Sizes { sample_bytes: one, small_image_bytes: two })
            }
            _ => Err(nonsense(format_args!("{two} bytes for two samples and {three} for three"))),
        }
    }

    /// This also sets the capacity of the next image that is initialised.
    fn image_bytes(&self, names: &Names, samples: u32) -> Result<usize> {
        let parameters = abi::GetCounterDataSize {
            pPmSamplingObject: self.object,
            pMetricNames: names.pointers.as_ptr(),
            numMetrics: names.pointers.len(),
            maxSamples: samples,
            ..Default::default()
        };
        // SAFETY: the object and the names are alive.
        Ok(unsafe { self.cupti.call(parameters) }?.counterDataSize)
    }

    /// An empty image with room for `samples` samples.
    pub fn image(&self, names: &Names, sizes: Sizes, samples: u32) -> Result<Image> {
        let mut bytes = zeroed(self.image_bytes(names, samples)?)?;
        let parameters = abi::InitializeImage {
            pPmSamplingObject: self.object,
            counterDataSize: bytes.len(),
            pCounterData: bytes.as_mut_ptr(),
            ..Default::default()
        };
        // SAFETY: the object is alive, and the buffer has the size given.
        unsafe { self.cupti.call(parameters) }?;
        Image::new(bytes, samples as usize, sizes.sample_bytes, sizes.small_image_bytes)
    }

    /// Moves everything that the hardware has gathered into an empty `image`.
    pub fn decode(&self, image: &mut Image) -> Result<Decoded> {
        let parameters = abi::DecodeData {
            pPmSamplingObject: self.object,
            pCounterDataImage: image.bytes.as_mut_ptr(),
            counterDataImageSize: image.bytes.len(),
            ..Default::default()
        };
        // SAFETY: the object is alive, and the image outlives the call and has the size given.
        match unsafe { self.cupti.call_for_code(parameters) } {
            (code, outcome) if outcome.overflow != 0 || code == abi::ERROR_OUT_OF_MEMORY => {
                Ok(Decoded::OVERFLOW)
            }
            (0, outcome) => self.describe(
                image,
                outcome.decodeStopReason == abi::PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL,
            ),
            (code, _) => Err(explain(abi::DecodeData::FUNCTION, code)),
        }
    }

    /// The same, but what the image cannot hold stays in this sampler's `buffer`. It also gives whether any did.
    pub fn decode_what_fits(&self, buffer: &mut RecordBuffer, image: &mut Image) -> Result<(Decoded, bool)> {
        let Some(unread) = buffer.unread_bytes()? else { return Ok((Decoded::OVERFLOW, false)) };
        let is_full = buffer.decode(image, unread)?;
        buffer.free()?;
        Ok((self.describe(image, false)?, is_full))
    }

    fn describe(&self, image: &Image, truncated: bool) -> Result<Decoded> {
        let most_samples = image.most_samples();
        let (object, data, size) = (self.object, image.bytes.as_ptr(), image.bytes.len());
        // SAFETY: the object is alive, and the image outlives these calls and has the size given.
        unsafe {
            let info = abi::GetCounterDataInfo {
                pCounterDataImage: data,
                counterDataImageSize: size,
                ..Default::default()
            };
            let stamp = |index| {
                let sample = self.cupti.call(abi::GetSampleInfo {
                    pPmSamplingObject: object,
                    pCounterDataImage: data,
                    counterDataImageSize: size,
                    sampleIndex: index,
                    ..Default::default()
                })?;
                Ok((sample.startTimestamp, sample.endTimestamp))
            };
            let info = self.cupti.call(info)?;
            let (completed, populated) = (info.numCompletedSamples, info.numPopulatedSamples);
            if completed > populated || populated > most_samples {
                return Err(nonsense(format_args!("{completed} complete samples of {populated}")));
            }
            Ok(Decoded {
                unfinished: completed..image.begun(populated),
                stamps: (0..completed).map(stamp).collect::<Result<_>>()?,
                truncated,
                overflowed: false,
            })
        }
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        let _ = self.set_running(false);
        // SAFETY: the object is ours, and is not used again.
        let disabled =
            unsafe { self.cupti.call(abi::Disable { pPmSamplingObject: self.object, ..Default::default() }) };
        if let Err(error) = disabled {
            log::warn!("the sampler cannot be given back: {error}");
        }
    }
}
