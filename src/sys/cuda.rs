//! The few CUDA driver calls that find a GPU, and lead from its UUID to CUPTI's index for it.

use super::library::Library;
use crate::model::error::{Error, Result};
use std::ffi::{CStr, c_int, c_uint};

const OUT_OF_MEMORY: c_int = 2;
const NO_DEVICE: c_int = 100;
/// The device attributes that hold its PCI domain, bus and device.
const PCI_ATTRIBUTES: [c_int; 3] = [50, 33, 34];

/// The newest CUDA that the driver supports, such as 13000. A toolkit's stub library has none.
pub fn driver_version() -> Option<u32> {
    let mut version = 0;
    // SAFETY: the type is that of cuda.h, and `version` is a valid place.
    let code = unsafe {
        let get: unsafe extern "C" fn(*mut c_int) -> c_int = load().ok()?.symbol("cuDriverGetVersion")?;
        get(&mut version)
    };
    u32::try_from(version).ok().filter(|_| code == 0)
}

/// Each GPU's UUID and name.
pub fn gpus() -> Result<Vec<([u8; 16], String)>> {
    let driver = Driver::start()?;
    let describe = |index| {
        let device = driver.device(index)?;
        Ok((driver.uuid(device)?, driver.name(device)?))
    };
    (0..driver.count()?).map(describe).collect()
}

/// The CUDA device with this UUID.
pub fn device_index(uuid: [u8; 16]) -> Result<usize> {
    let driver = Driver::start()?;
    for index in 0..driver.count()? {
        if driver.uuid(driver.device(index)?)? == uuid {
            return Ok(index as usize);
        }
    }
    Err(Error::unavailable("CUDA has no device with this OpenCL device's UUID; check CUDA_VISIBLE_DEVICES"))
}

/// The PCI domain, bus and device of what [`device_index`] found.
pub fn pci_address(index: usize) -> Result<[u32; 3]> {
    let driver = Driver(load()?);
    let device = driver.device(index as c_int)?;
    let [domain, bus, slot] = PCI_ATTRIBUTES.map(|attribute| driver.attribute(device, attribute));
    Ok([domain?, bus?, slot?])
}

fn load() -> Result<Library> {
    Library::load("libcuda.so.1").map_err(|error| {
        Error::unavailable(format!(
            "NVIDIA's CUDA driver cannot be loaded ({error}); install it beside the OpenCL driver"
        ))
    })
}

struct Driver(Library);

/// Calls a function of the driver that has these parameters.
macro_rules! call {
    ($driver:expr, $name:literal, $($argument:expr => $type:ty),*) => {
        // SAFETY: each use gives the types of cuda.h, and pointers that are valid places for the results.
        match unsafe { $driver.0.symbol::<unsafe extern "C" fn($($type),*) -> c_int>($name).map(|f| f($($argument),*)) } {
            Some(code) => check($name, code),
            None => Err(Error::unavailable(concat!(
                "NVIDIA's CUDA driver is too old (it lacks ", $name, "); install version 560 or later"
            ))),
        }
    };
}

impl Driver {
    fn start() -> Result<Self> {
        let driver = Self(load()?);
        call!(driver, "cuInit", 0 => c_uint).map(|()| driver)
    }

    fn count(&self) -> Result<c_int> {
        let mut count = 0;
        call!(self, "cuDeviceGetCount", &mut count => *mut c_int).map(|()| count)
    }

    fn device(&self, index: c_int) -> Result<c_int> {
        let mut device = 0;
        call!(self, "cuDeviceGet", &mut device => *mut c_int, index => c_int).map(|()| device)
    }

    fn uuid(&self, device: c_int) -> Result<[u8; 16]> {
        let mut uuid = [0; 16];
        call!(self, "cuDeviceGetUuid_v2", &mut uuid => *mut [u8; 16], device => c_int).map(|()| uuid)
    }

    fn name(&self, device: c_int) -> Result<String> {
        let mut name = [0; 256];
        call!(self, "cuDeviceGetName", &mut name => *mut [u8; 256], 255 => c_int, device => c_int)?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().trim().to_owned())
    }

    fn attribute(&self, device: c_int, attribute: c_int) -> Result<u32> {
        let mut value = 0;
        call!(self, "cuDeviceGetAttribute", &mut value => *mut c_int, attribute => c_int, device => c_int)?;
        Ok(value as u32)
    }
}

fn check(function: &str, code: c_int) -> Result<()> {
    let advice = match code {
        0 => return Ok(()),
        OUT_OF_MEMORY => "it is out of memory, so free some on the host or the GPU",
        NO_DEVICE => "it sees no GPU, so check CUDA_VISIBLE_DEVICES",
        _ => "check that nvidia-smi works",
    };
    Err(Error::unavailable(format!("{function} failed with CUDA error {code}; {advice}")))
}
