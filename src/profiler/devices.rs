//! Choosing the back end for a device.

use super::Profiler;
use crate::backend::cupti::Nvidia;
use crate::backend::passthrough::{AMD, Passthrough};
use crate::backend::perf::{Coverage, Perf, WorkerPool};
use crate::backend::unsupported::Unsupported;
use crate::error::{Error, Result};
use crate::sys::fork_safe::ForkSafe;
use crate::sys::opencl::{Code, Device, NVIDIA, Runtime};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The catalogue of an NVIDIA chip that need not be in this machine.
pub fn nvidia_chip(name: &str) -> Result<Arc<Profiler>> {
    Ok(Profiler::new(name.trim().to_uppercase(), Nvidia::chip(name)?))
}

/// This process's CPU counters, with no OpenCL involved.
pub fn host() -> Arc<Profiler> {
    cpu(Coverage::Process)
}

/// The CPU counters of some of this process's threads.
pub fn cpu(coverage: Coverage) -> Arc<Profiler> {
    Profiler::new("host CPU".to_owned(), Perf::new(coverage))
}

static KNOWN: ForkSafe<BTreeMap<usize, Arc<Profiler>>> = ForkSafe::new(BTreeMap::new());

/// Takes a runtime's word for which threads run `device`'s kernels. Earlier counters keep their threads.
pub fn name_workers(device: usize, name: String, coverage: Coverage) {
    let _earlier = KNOWN.lock().insert(device, Profiler::new(name, Perf::new(coverage)));
}

/// The one profiler of an OpenCL device and of all its sub-devices.
pub fn for_opencl_device(device: Device) -> Result<Arc<Profiler>, Code> {
    let device = device.root();
    if let Some(known) = KNOWN.lock().get(&device.key()) {
        return Ok(Arc::clone(known));
    }
    let profiler = choose_backend(device)?;
    Ok(Arc::clone(KNOWN.lock().entry(device.key()).or_insert(profiler)))
}

/// Every OpenCL device, and the host's processor if it is not among them.
pub fn all_devices() -> Vec<Arc<Profiler>> {
    let devices = Runtime::ambient().map(Device::all).unwrap_or_default();
    let mut profilers: Vec<_> = devices.iter().filter_map(|&device| for_opencl_device(device).ok()).collect();
    profilers.extend((!devices.iter().any(|device| device.is_cpu())).then(host));
    profilers
}

fn choose_backend(device: Device) -> Result<Arc<Profiler>, Code> {
    let name = device.name()?.trim().to_owned();
    let platform = device.platform_name()?;
    if device.is_cpu() {
        let pool = WorkerPool::of(&platform, &name, device.compute_units()?);
        return Ok(Profiler::new(name, Perf::new(Coverage::narrowest(pool))));
    }
    if device.vendor_id() == Ok(NVIDIA) {
        return Ok(match device.uuid() {
            Ok(uuid) => Profiler::new(name, Nvidia::device(uuid)),
            Err(_) => {
                let reason =
                    Error::unavailable("the OpenCL driver gives no UUID; install version 560 or later");
                Profiler::new(name, Unsupported(reason))
            }
        });
    }
    if device.vendor_id() == Ok(AMD) {
        return Ok(match Passthrough::new(device, &name) {
            Ok(backend) => Profiler::new(name, backend),
            Err(reason) => Profiler::new(name, Unsupported(reason)),
        });
    }
    let reason = Error::unavailable(format!(
        "clpmu has no back end for this device of '{platform}', and CPU counters do not describe it; \
         run the kernel on a CPU, or an NVIDIA or AMD GPU, to count it"
    ));
    Ok(Profiler::new(name, Unsupported(reason)))
}
