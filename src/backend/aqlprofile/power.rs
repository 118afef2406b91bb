//! The power level of a GPU. From gfx11 on, the driver stops the clock of most counters unless the level is
//! one of those for profiling. They then read 0 while others, such as GRBM_COUNT and SQ_WAVES, still run.

use crate::model::error::{Error, Result};
use crate::sys::process::{self, monotonic_ns};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The user's word for the level, which counts only where sysfs cannot be read.
const VARIABLE: &str = "CLPMU_AMD_POWER_LEVEL";

const FILE: &str = "power_dpm_force_performance_level";
const PROFILING_LEVELS: [&str; 4] =
    ["profile_standard", "profile_peak", "profile_min_sclk", "profile_min_mclk"];
const OTHER_LEVELS: [&str; 5] = ["auto", "low", "high", "manual", "perf_determinism"];

/// What `good_since_ns` holds while the level is wrong.
const NEVER: u64 = u64::MAX;

/// A level at which counting may go ahead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Level {
    /// All counters run.
    Profiling(String),
    /// A count above 0 shows that its counter ran. This is the reason why a 0 shows nothing.
    Unknown(Error),
}

/// Watches one GPU's level. It never changes it.
pub struct Power {
    file: Result<PathBuf>,
    stated: Option<String>,
    /// When the level was first seen to be right, after it was last seen to be wrong.
    good_since_ns: AtomicU64,
}

impl Power {
    /// For the GPU at `pci_address`, which has the domain above the bus, device and function.
    pub fn of(pci_address: Result<u64>) -> Self {
        let stated = process::setting(VARIABLE).map(|level| level.to_string_lossy().trim().to_lowercase());
        Self::under(Path::new("/sys/bus/pci/devices"), pci_address, stated.filter(|level| !level.is_empty()))
    }

    fn under(devices: &Path, pci_address: Result<u64>, stated: Option<String>) -> Self {
        let file = pci_address.map(|address| {
            let (domain, bus) = (address >> 32, address >> 8 & 0xff);
            let (device, function) = (address >> 3 & 0x1f, address & 7);
            devices.join(format!("{domain:04x}:{bus:02x}:{device:02x}.{function}")).join(FILE)
        });
        Self { file, stated, good_since_ns: AtomicU64::new(0) }
    }

    /// The level now. It fails if counts would be wrong.
    pub fn check(&self) -> Result<Level> {
        let level = self.read();
        if level.is_err() {
            self.good_since_ns.store(NEVER, Relaxed);
        } else if self.good_since_ns.load(Relaxed) == NEVER {
            self.good_since_ns.store(monotonic_ns(), Relaxed);
        }
        level
    }

    /// The level of a window that began at `start_ns` and has ended. It fails if the counts are wrong.
    pub fn check_since(&self, start_ns: u64) -> Result<Level> {
        let level = self.check().map_err(|wrong| Error::lost(wrong.message()))?;
        if self.good_since_ns.load(Relaxed) > start_ns {
            return Err(Error::lost(
                "the GPU's power level changed while this was counted; keep it at profile_standard",
            ));
        }
        Ok(level)
    }

    fn read(&self) -> Result<Level> {
        let read = |file: &PathBuf| match std::fs::read_to_string(file) {
            Ok(text) if text.trim().is_empty() => Err(Error::system(format!("{} is empty", file.display()))),
            Ok(text) => Ok(text.trim().to_owned()),
            Err(error) => Err(Error::system(format!("{}: {error}", file.display()))),
        };
        let level = match (self.file.as_ref().map_err(Error::clone).and_then(read), &self.stated) {
            (Ok(level), _) => level,
            (Err(_), Some(stated)) if is_level(stated) => stated.clone(),
            (Err(_), Some(stated)) => {
                return Err(Error::invalid(format!(
                    "{VARIABLE} is '{stated}', which is no power level; give what the host's {FILE} holds"
                )));
            }
            (Err(cause), None) => {
                return Ok(Level::Unknown(Error::lost(format!(
                    "a count of 0 may be false, as the GPU's power level cannot be read ({cause}); set the level \
                     to profile_standard on the host, and say so with {VARIABLE}=profile_standard"
                ))));
            }
        };
        if PROFILING_LEVELS.contains(&level.as_str()) {
            return Ok(Level::Profiling(level));
        }
        let file = self.file.as_deref().unwrap_or(Path::new(FILE));
        Err(Error::unavailable(format!(
            "the GPU's power level is '{level}', at which most of its counters read 0; run \
             `echo profile_standard | sudo tee {}`",
            file.display()
        )))
    }
}

fn is_level(text: &str) -> bool {
    PROFILING_LEVELS.contains(&text) || OTHER_LEVELS.contains(&text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::error::ErrorKind;

    const ADDRESS: u64 = 0x1_0000_c30a;

    fn set(devices: &Path, card: &str, level: &str) {
        std::fs::create_dir_all(devices.join(card)).unwrap();
        std::fs::write(devices.join(card).join(FILE), format!("{level}\n")).unwrap();
    }

    #[test]
    fn only_the_profiling_levels_of_this_very_card_pass() {
        let devices = tempfile::tempdir().unwrap();
        set(devices.path(), "0000:c3:01.2", "profile_standard");
        let power = Power::under(devices.path(), Ok(ADDRESS), Some("profile_peak".to_owned()));
        for level in OTHER_LEVELS.iter().chain(&["unknown"]) {
            set(devices.path(), "0001:c3:01.2", level);
            let refusal = power.check().unwrap_err().to_string();
            assert!(refusal.contains(level) && refusal.contains("0001:c3:01.2/power_dpm"), "{refusal}");
        }
        for level in PROFILING_LEVELS {
            set(devices.path(), "0001:c3:01.2", level);
            assert_eq!(power.check(), Ok(Level::Profiling(level.to_owned())));
        }
    }

    #[test]
    fn a_window_is_lost_if_the_level_was_wrong_at_any_reading_since_it_began() {
        let devices = tempfile::tempdir().unwrap();
        let power = Power::under(devices.path(), Ok(ADDRESS), None);
        set(devices.path(), "0001:c3:01.2", "profile_standard");
        let start_ns = monotonic_ns();
        assert!(power.check_since(start_ns).is_ok());
        set(devices.path(), "0001:c3:01.2", "auto");
        assert_eq!(power.check_since(start_ns).unwrap_err().kind(), ErrorKind::Lost);
        set(devices.path(), "0001:c3:01.2", "profile_standard");
        assert!(power.check_since(start_ns).unwrap_err().message().contains("changed"));
        assert!(power.check_since(monotonic_ns()).is_ok());
    }

    #[test]
    fn the_users_word_stands_in_for_a_level_that_cannot_be_read() {
        let devices = tempfile::tempdir().unwrap();
        let check = |stated: Option<&str>| {
            Power::under(devices.path(), Ok(ADDRESS), stated.map(str::to_owned)).check()
        };
        assert!(matches!(check(None), Ok(Level::Unknown(reason)) if reason.message().contains(VARIABLE)));
        assert!(matches!(check(Some("profile_peak")), Ok(Level::Profiling(_))));
        assert_eq!(check(Some("auto")).unwrap_err().kind(), ErrorKind::Unavailable);
        assert_eq!(check(Some("1")).unwrap_err().kind(), ErrorKind::Invalid);
    }
}
