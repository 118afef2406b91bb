//! The hardware's buffer of raw records, read through NVPW. Unlike CUPTI's call, this drops nothing when an image
//! fills up.

use super::errors::nonsense;
use super::image::Image;
use super::nvpw::Nvpw;
use super::nvpw_abi as abi;
use crate::model::error::Result;
use crate::sys::cuda;

/// More GPUs than any machine has.
const MOST_DEVICES: usize = 1024;

/// The buffer of a GPU whose sampler this process has.
pub struct RecordBuffer {
    nvpw: &'static Nvpw,
    /// NVPW's number for the GPU.
    pub(super) device: usize,
    /// How much has been decoded, and not yet given back.
    spent_bytes: usize,
}

impl RecordBuffer {
    /// That of the CUDA device with this index.
    pub fn of(nvpw: &'static Nvpw, cuda_index: usize) -> Result<Self> {
        Ok(Self { nvpw, device: device_index(nvpw, cuda_index)?, spent_bytes: 0 })
    }

    /// How many bytes wait to be decoded, unless the buffer has overflowed.
    pub(super) fn unread_bytes(&mut self) -> Result<Option<usize>> {
        self.free()?;
        let query = abi::GetBufferStatus {
            deviceIndex: self.device,
            queryNumUnreadBytes: 1,
            queryOverflow: 1,
            ..Default::default()
        };
        // SAFETY: the call takes no pointer.
        let status = unsafe { self.nvpw.call(query) }?;
        Ok((status.overflow == 0).then_some(status.numUnreadBytes))
    }

    /// Adds the records in the next `bytes` to `image`. It gives whether that filled up.
    pub(super) fn decode(&mut self, image: &mut Image, bytes: usize) -> Result<bool> {
        if bytes == 0 {
            return Ok(false);
        }
        let parameters = abi::Decode {
            deviceIndex: self.device,
            pCounterDataImage: image.bytes.as_mut_ptr(),
            counterDataImageSize: image.bytes.len(),
            numBytesToRead: bytes,
            ..Default::default()
        };
        // SAFETY: the image is alive, and has the size given.
        let outcome = unsafe { self.nvpw.call(parameters) }?;
        self.spent_bytes = outcome.numBytesConsumed.min(bytes);
        match (outcome.decodeStopReason, outcome.numSamplesMerged) {
            (abi::DECODE_READ_ALL_GIVEN | abi::DECODE_END_OF_RECORDS, 0) => Ok(false),
            (abi::DECODE_IMAGE_FULL, 0) => Ok(true),
            (reason, merged) => Err(nonsense(format_args!(
                "a decode that merged {merged} samples and stopped for reason {reason}"
            ))),
        }
    }

    /// Lets the hardware reuse what has been decoded. It is slow, so it is left until no result waits for it.
    pub(super) fn free(&mut self) -> Result<()> {
        if let bytes @ 1.. = std::mem::take(&mut self.spent_bytes) {
            // SAFETY: the call takes no pointer.
            unsafe {
                self.nvpw.call(abi::Acknowledge {
                    deviceIndex: self.device,
                    numBytes: bytes,
                    ..Default::default()
                })
            }?;
        }
        Ok(())
    }
}

/// NVPW's number for a CUDA device. It has its own order, and sees the GPUs that `CUDA_VISIBLE_DEVICES` hides.
fn device_index(nvpw: &Nvpw, cuda_index: usize) -> Result<usize> {
    // SAFETY: the call takes no pointer.
    let mut places = match unsafe { nvpw.call(abi::GetDeviceCount::default()) }?.numDevices {
        // This serves a GPU that is on no PCI bus too.
        1 => return Ok(0),
        count @ 2..=MOST_DEVICES => vec![abi::PciBusId::default(); count],
        count => return Err(nonsense(format_args!("a count of {count} GPUs"))),
    };
    // SAFETY: the list has the length given.
    unsafe {
        nvpw.call(abi::GetPciBusIds {
            pBusIds: places.as_mut_ptr(),
            numDevices: places.len(),
            ..Default::default()
        })
    }?;
    let wanted = cuda::pci_address(cuda_index)?;
    let found =
        places.iter().position(|place| [place.domain, place.bus.into(), place.device.into()] == wanted);
    found.ok_or_else(|| nonsense("no GPU at this one's PCI address"))
}
