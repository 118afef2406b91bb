//! The process's one list of devices. Every API gets the same [`Profiler`] for the same hardware.

use super::Profiler;
use crate::backend::Backend;
use crate::backend::aqlprofile::{AbsentGpu, Gpu};
use crate::backend::cupti::Nvidia;
use crate::backend::passthrough::Passthrough;
use crate::backend::perf::{Coverage, Perf, WorkerPool};
use crate::backend::unsupported::Unsupported;
use crate::model::device_id::DeviceId;
use crate::model::error::{Error, Result};
use crate::sys::fork_safe::ForkSafe;
use crate::sys::hsa::Agent;
use crate::sys::opencl::{AMD, Code, Device, NVIDIA, Runtime};
use crate::sys::{cuda, embedded};
use std::collections::BTreeMap;
use std::sync::Arc;

/// How a runtime refers to a device in this process.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Handle {
    OpenCl(usize),
    Hsa(u64),
    Cuda([u8; 16]),
}

static REGISTRY: ForkSafe<BTreeMap<Handle, Arc<Profiler>>> = ForkSafe::new(BTreeMap::new());

/// The device behind `handle`. A new handle for a known identity gets the known device.
fn find_or_add<E>(
    handle: Handle,
    make: impl FnOnce() -> Result<Arc<Profiler>, E>,
) -> Result<Arc<Profiler>, E> {
    if let Some(known) = REGISTRY.lock().get(&handle) {
        return Ok(Arc::clone(known));
    }
    // Not under the lock, since it calls the runtime.
    let made = make()?;
    let mut registry = REGISTRY.lock();
    let device = Arc::clone(registry.values().find(|known| known.id == made.id).unwrap_or(&made));
    Ok(Arc::clone(registry.entry(handle).or_insert(device)))
}

/// The catalogue of an NVIDIA chip that need not be in this machine.
pub fn nvidia_chip(name: &str) -> Result<Arc<Profiler>> {
    Ok(Profiler::new(DeviceId::default(), name.trim().to_uppercase(), Box::new(Nvidia::chip(name)?), None))
}

/// The catalogue of an AMD chip that need not be in this machine.
pub fn amd_chip(name: &str) -> Result<Arc<Profiler>> {
    Ok(Profiler::new(DeviceId::default(), name.trim().to_lowercase(), Box::new(AbsentGpu::new(name)?), None))
}

/// This process's CPU counters, with no OpenCL involved.
pub fn host() -> Arc<Profiler> {
    cpu(Coverage::Process)
}

/// The CPU counters of some of this process's threads.
pub fn cpu(coverage: Coverage) -> Arc<Profiler> {
    Profiler::new(
        DeviceId::host(),
        "host CPU".to_owned(),
        Box::new(Perf::new(coverage.clone())),
        Some(coverage),
    )
}

/// Takes a runtime's word for which threads run `device`'s kernels. Earlier counters keep their threads.
pub fn name_workers(device: usize, name: String, coverage: Coverage) {
    let (handle, backend) = (Handle::OpenCl(device), Box::new(Perf::of_runtime(coverage.clone())));
    let mut registry = REGISTRY.lock();
    // The driver is still starting and cannot be asked, so devices are numbered as it names them.
    let twins = registry.iter().filter(|&(other, known)| *other != handle && is_called(known, &name)).count();
    let id = DeviceId::from_position(&format!("opencl:{name}"), twins);
    let earlier =
        registry.insert(handle, Profiler::new(id, distinct_name(&name, twins), backend, Some(coverage)));
    drop(registry);
    drop(earlier);
}

/// An OpenCL device, or the one that it is a sub-device of.
pub fn for_opencl_device(device: Device) -> Result<Arc<Profiler>, Code> {
    let device = device.root();
    find_or_add(Handle::OpenCl(device.key()), || {
        let name = device.name()?.trim().to_owned();
        let earlier = device.listed_before()?;
        let mut twins = 0;
        for other in &earlier {
            twins += usize::from(other.name()?.trim() == name);
        }
        let is_cpu = device.is_cpu()?;
        // A CPU runtime gives all its devices the one processor's UUID. Other GPUs than NVIDIA's can be listed
        // by two drivers, which need different back ends.
        let id = match device.uuid().ok().filter(|_| !is_cpu) {
            Some(uuid) if device.vendor_id()? == NVIDIA => DeviceId::from_uuid(uuid),
            uuid => DeviceId::from_position(&format!("opencl:{}", device.platform_label()?), earlier.len())
                .at_address(uuid.map(u128::from_be_bytes)),
        };
        let platform = device.platform_name()?;
        let (backend, threads): (Box<dyn Backend>, _) = if is_cpu {
            let threads = cpu_threads(device, WorkerPool::of(&platform, &name, device.compute_units()?));
            (Box::new(Perf::of_runtime(threads.clone())), Some(threads))
        } else {
            (accelerator_backend(device, &name, &platform)?, None)
        };
        Ok(Profiler::new(id, distinct_name(&name, twins), backend, threads))
    })
}

/// The threads to count for a CPU device whose kernels run on `pool`.
fn cpu_threads(device: Device, pool: Option<WorkerPool>) -> Coverage {
    if let Some(pool) = pool.filter(|pool| pool.is_joined_by_waiters()) {
        if !Runtime::is_interposed() {
            return Coverage::Process;
        }
        if !pool.is_whole() {
            device.start_runtime();
        }
    }
    Coverage::narrowest(pool)
}

/// A GPU of the HSA runtime.
pub fn for_hsa_agent(agent: Agent) -> Result<Arc<Profiler>> {
    find_or_add(Handle::Hsa(agent.handle()), || {
        let gpu = Gpu::of(agent)?;
        Ok(Profiler::new(
            DeviceId::from_position("hsa", gpu.number()).at_address(agent.pci_address().ok().map(u128::from)),
            gpu.name().to_owned(),
            Box::new(gpu),
            None,
        ))
    })
}

/// Every OpenCL device, and the host's processor if it is not among them.
pub fn all_devices() -> Vec<Arc<Profiler>> {
    let devices = Runtime::ambient().map(Device::all).unwrap_or_default();
    let mut profilers: Vec<_> = devices.iter().filter_map(|&device| for_opencl_device(device).ok()).collect();
    profilers.extend((!devices.iter().any(|device| device.is_cpu() == Ok(true))).then(host));
    profilers
}

/// Those of the OpenCL devices whose kernels the HSA runtime dispatches.
pub fn opencl_devices_on_hsa() -> Vec<Arc<Profiler>> {
    let devices = Runtime::ambient().map(Device::all).unwrap_or_default();
    let on_hsa = devices.into_iter().filter(|device| device.runs_on_hsa() == Ok(true));
    on_hsa.filter_map(|device| for_opencl_device(device).ok()).collect()
}

/// Every GPU of the HSA runtime, which is started if need be.
pub fn hsa_devices() -> Result<Vec<Arc<Profiler>>> {
    crate::sys::hsa::Runtime::get()?.gpus()?.into_iter().map(for_hsa_agent).collect()
}

/// Every GPU of NVIDIA's CUDA driver, which is started if need be. OpenCL leads to the same devices.
pub fn nvidia_devices() -> Result<Vec<Arc<Profiler>>> {
    let gpus = cuda::gpus()?;
    let device = |(index, (uuid, name)): (usize, &([u8; 16], String))| {
        find_or_add(Handle::Cuda(*uuid), || {
            let twins = gpus[..index].iter().filter(|(_, earlier)| earlier == name).count();
            let backend: Box<dyn Backend> = match embedded::claim_gpus() {
                Ok(()) => Box::new(Nvidia::device(*uuid)),
                Err(taken) => Box::new(Unsupported(taken)),
            };
            Ok(Profiler::new(DeviceId::from_uuid(*uuid), distinct_name(name, twins), backend, None))
        })
    };
    gpus.iter().enumerate().map(device).collect()
}

/// `name`, with a number if its runtime lists `twins` devices of that name before it.
fn distinct_name(name: &str, twins: usize) -> String {
    if twins == 0 { name.to_owned() } else { format!("{name} #{}", twins + 1) }
}

fn is_called(device: &Profiler, name: &str) -> bool {
    device.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(" #"))
}

fn accelerator_backend(device: Device, name: &str, platform: &str) -> Result<Box<dyn Backend>, Code> {
    let vendor = device.vendor_id()?;
    if matches!(vendor, NVIDIA | AMD)
        && let Err(taken) = embedded::claim_gpus()
    {
        return Ok(Box::new(Unsupported(taken)));
    }
    let backend: Result<Box<dyn Backend>> = match vendor {
        NVIDIA => device
            .uuid()
            .map(|uuid| Box::new(Nvidia::device(uuid)) as _)
            .map_err(|_| Error::unavailable("the OpenCL driver gives no UUID; install version 560 or later")),
        AMD => Passthrough::new(device, name).map(|backend| Box::new(backend) as _),
        _ => Err(Error::unavailable(format!(
            "clpmu has no back end for this device of '{platform}', and CPU counters do not describe it; \
             run the kernel on a CPU, or an NVIDIA or AMD GPU, to count it"
        ))),
    };
    Ok(backend.unwrap_or_else(|reason| Box::new(Unsupported(reason))))
}
