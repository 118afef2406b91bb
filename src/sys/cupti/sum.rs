//! Adding samples' raw counters together, before any metric is worked out from them.

use super::errors::nonsense;
use super::image::Image;
use super::nvpw::Nvpw;
use super::nvpw_abi as abi;
use crate::model::error::Result;
use std::ffi::c_void;

/// An image whose first sample is a sum: of consecutive samples, or of the passes of one window.
pub struct Sum {
    nvpw: &'static Nvpw,
    combiner: *mut c_void,
    /// The combiner points into it.
    image: Image,
}

impl Sum {
    /// A sum of nothing, in a copy of `empty`.
    pub fn new(nvpw: &'static Nvpw, empty: &Image) -> Result<Self> {
        let mut image = empty.try_clone()?;
        // SAFETY: the image's bytes do not move, and live until the combiner has been destroyed.
        unsafe {
            let made =
                abi::CreateCombiner { pCounterDataDst: image.bytes.as_mut_ptr(), ..Default::default() };
            let combiner = nvpw.call(made)?.pCounterDataCombiner;
            if combiner.is_null() {
                return Err(nonsense("no combiner"));
            }
            let sum = Self { nvpw, combiner, image };
            match nvpw
                .call(abi::CreateRange { pCounterDataCombiner: combiner, ..Default::default() })?
                .rangeIndexDst
            {
                0 => Ok(sum),
                index => Err(nonsense(format_args!("{index} as the first place of an empty image"))),
            }
        }
    }

    /// Adds one sample of an image of the same metrics.
    pub fn add(&mut self, source: &Image, sample: usize) -> Result<()> {
        assert!(sample < source.capacity());
        let parameters = abi::SumIntoRange {
            pCounterDataCombiner: self.combiner,
            pCounterDataSrc: source.bytes.as_ptr(),
            rangeIndexSrc: sample,
            ..Default::default()
        };
        // SAFETY: the combiner and both images are alive, and the source has this sample.
        unsafe { self.nvpw.call(parameters) }.map(drop)
    }

    /// The image, in which the sum is sample 0.
    pub fn image(&self) -> &Image {
        &self.image
    }
}

impl Drop for Sum {
    fn drop(&mut self) {
        // SAFETY: the combiner is ours, and is not used again.
        let _ = unsafe {
            self.nvpw.call(abi::DestroyCombiner { pCounterDataCombiner: self.combiner, ..Default::default() })
        };
    }
}
