//! The host half of CUPTI: one chip's metrics, their scheduling and their evaluation.

use super::abi;
use super::calls::Call;
use super::errors::{explain, nonsense};
use super::image::Image;
use super::library::Cupti;
use super::memory::{Names, owned_text, owned_texts, zeroed};
use crate::model::error::{Error, Result};
use std::ffi::{CString, c_void};
use std::sync::Arc;

/// All of Hopper's counters together take 88.
const MOST_PASSES: usize = 4096;

/// NVIDIA's three kinds of metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum MetricKind {
    /// Counts events.
    Counter = abi::METRIC_TYPE_COUNTER,
    /// Divides one counter by another.
    Ratio = abi::METRIC_TYPE_RATIO,
    /// The highest share of its peak that any of several counters reached.
    Throughput = abi::METRIC_TYPE_THROUGHPUT,
}

/// What CUPTI says of a metric.
pub struct Properties {
    /// What it counts.
    pub description: String,
    /// Its unit, in NVIDIA's words.
    pub unit: String,
}

/// A kind of GPU, as one CUPTI knows it.
pub struct Chip {
    /// That CUPTI.
    pub cupti: &'static Cupti,
    /// Such as `GH100`.
    pub name: String,
    /// Which of the chip's counters one GPU really has, from [`Cupti::availability`].
    pub availability: Option<Vec<u8>>,
}

/// A host object for one chip.
pub struct Host {
    cupti: &'static Cupti,
    object: *mut c_void,
    /// CUPTI may keep pointers into it.
    _chip: Arc<Chip>,
}

// SAFETY: a host object is tied to no thread. It is not `Sync`, so calls on it never overlap.
unsafe impl Send for Host {}

impl Host {
    /// Fails if CUPTI cannot sample `chip`.
    pub fn new(chip: &Arc<Chip>) -> Result<Self> {
        Self::of_profiler(chip, abi::PROFILER_TYPE_PM_SAMPLING)
    }

    /// One that lists the metrics of NVIDIA's kernel profilers, such as Nsight Compute.
    pub fn of_kernel_profilers(chip: &Arc<Chip>) -> Result<Self> {
        Self::of_profiler(chip, abi::PROFILER_TYPE_RANGE_PROFILER)
    }

    fn of_profiler(chip: &Arc<Chip>, profiler: u32) -> Result<Self> {
        let name = CString::new(chip.name.as_str()).unwrap_or_default();
        let availability =
            chip.availability.as_deref().filter(|_| profiler == abi::PROFILER_TYPE_PM_SAMPLING);
        let parameters = abi::HostInitialize {
            profilerType: profiler,
            pChipName: name.as_ptr(),
            pCounterAvailabilityImage: availability.map_or(std::ptr::null(), <[u8]>::as_ptr),
            ..Default::default()
        };
        // SAFETY: the name outlives the call, and the image the object.
        let object = unsafe { chip.cupti.call(parameters) }?.pHostObject;
        if object.is_null() {
            return Err(nonsense("no host object"));
        }
        Ok(Self { cupti: chip.cupti, object, _chip: Arc::clone(chip) })
    }

    /// The chip's metrics of one kind, without their suffixes. CUPTI adds to its list at each call, so ask once.
    pub fn base_metrics(&self, kind: MetricKind) -> Result<Vec<String>> {
        let parameters =
            abi::GetBaseMetrics { pHostObject: self.object, metricType: kind as u32, ..Default::default() };
        // SAFETY: the object is alive, and the answer is a list of C strings.
        unsafe {
            self.cupti.call(parameters).and_then(|list| owned_texts(list.ppMetricNames, list.numMetrics))
        }
    }

    /// Describes a metric, if there is one of this name.
    pub fn properties(&self, name: &str) -> Result<Option<Properties>> {
        let name = Names::new(&[name]);
        let parameters = abi::GetMetricProperties {
            pHostObject: self.object,
            pMetricName: name.pointers[0],
            ..Default::default()
        };
        // SAFETY: the object and the name are alive, and the answers are C strings.
        unsafe {
            match self.cupti.call_for_code(parameters) {
                (0, answer) => Ok(Some(Properties {
                    description: owned_text(answer.pDescription),
                    unit: owned_text(answer.pDimUnit),
                })),
                (abi::ERROR_INVALID_METRIC_NAME, _) => Ok(None),
                (code, _) => Err(explain(abi::GetMetricProperties::FUNCTION, code)),
            }
        }
    }

    /// The sampler's configuration for `names`, and how many passes it needs. CUPTI cannot take metrics
    /// out of an object again, so this uses it up.
    pub fn configure(self, names: &Names) -> Result<(Vec<u8>, usize)> {
        let (cupti, object) = (self.cupti, self.object);
        // SAFETY: the object and the names are alive, and the image has the size that CUPTI asked for.
        unsafe {
            cupti.call(abi::ConfigAddMetrics {
                pHostObject: object,
                ppMetricNames: names.pointers.as_ptr(),
                numMetrics: names.pointers.len(),
                ..Default::default()
            })?;
            let size = cupti
                .call(abi::GetConfigImageSize { pHostObject: object, ..Default::default() })?
                .configImageSize;
            let mut image = zeroed(size)?;
            cupti.call(abi::GetConfigImage {
                pHostObject: object,
                configImageSize: size,
                pConfigImage: image.as_mut_ptr(),
                ..Default::default()
            })?;
            let passes = abi::GetNumOfPasses {
                configImageSize: size,
                pConfigImage: image.as_ptr(),
                ..Default::default()
            };
            match cupti.call(passes)?.numOfPasses {
                // Metrics that are constants need no pass of their own.
                passes @ ..=MOST_PASSES => Ok((image, passes.max(1))),
                passes => Err(nonsense(format_args!("a count of {passes} passes"))),
            }
        }
    }

    /// Works out `names` for one sample of `image`.
    pub fn evaluate(&self, image: &Image, sample: usize, names: &Names, values: &mut [f64]) -> Result<()> {
        if values.len() != names.pointers.len() {
            return Err(Error::invalid("there must be one value for each metric"));
        }
        // A value that CUPTI leaves out must not be taken from the sample before.
        values.fill(f64::NAN);
        let parameters = abi::Evaluate {
            pHostObject: self.object,
            pCounterDataImage: image.bytes.as_ptr(),
            counterDataImageSize: image.bytes.len(),
            rangeIndex: sample,
            ppMetricNames: names.pointers.as_ptr(),
            numMetrics: values.len(),
            pMetricValues: values.as_mut_ptr(),
            ..Default::default()
        };
        // SAFETY: everything outlives the call, and `values` has room for each name.
        unsafe { self.cupti.call(parameters) }.map(drop)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: the object is ours, and is not used again.
        let _ = unsafe {
            self.cupti.call(abi::HostDeinitialize { pHostObject: self.object, ..Default::default() })
        };
    }
}
