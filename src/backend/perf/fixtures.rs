//! sysfs trees of machines that the tests do not run on.

use super::event::Event;
use super::pmu::Pmus;
use crate::model::error::Result;
use tempfile::TempDir;

/// Each line is a file's path, a space and its text.
fn machine(files: &str) -> (TempDir, Pmus) {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files.lines().filter_map(|line| line.trim().split_once(' ')) {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{text}\n")).unwrap();
    }
    let pmus = Pmus::read(folder.path()).unwrap();
    (folder, pmus)
}

/// What `name` means on a machine with `pmus`.
pub fn event(name: &str, pmus: &Pmus) -> Result<Event> {
    super::lookup::Lookup { pmus: Some(pmus) }.one(name)
}

pub fn server() -> (TempDir, Pmus) {
    machine(
        "cpu/type 4
         cpu/format/event config:0-7,32-35
         cpu/format/umask config:8-15
         cpu/format/inv config:23
         cpu/format/ldlat config1:0-15
         cpu/events/mem-loads event=0xcd,umask=0x1,ldlat=3
         cpu/events/needs-mask event=0x1,umask=?
         intel_pt/type 8
         power/type 11
         power/cpumask 0
         power/format/event config:0-7
         power/events/energy-pkg event=0x02
         power/events/energy-pkg.scale 2.3e-10
         power/events/energy-pkg.unit Joules
         uncore_imc_0/type 12
         uncore_imc_0/cpumask 0
         uncore_imc_0/events/partial config=?
         uncore_imc_1/type 13
         uncore_imc_1/cpumask 0
         uncore_imc_1/events/partial config=?
         software/type 1",
    )
}

/// Ice Lake and later.
pub fn top_down() -> (TempDir, Pmus) {
    machine(
        "cpu/type 4
         cpu/format/event config:0-7
         cpu/format/umask config:8-15
         cpu/events/slots event=0x00,umask=0x4
         cpu/events/topdown-retiring event=0x00,umask=0x80
         cpu/events/topdown-be-bound event=0x00,umask=0x83",
    )
}

pub fn intel_hybrid() -> (TempDir, Pmus) {
    machine(
        "cpu_core/type 4
         cpu_core/cpus 0-15
         cpu_core/format/event config:0-7
         cpu_core/events/instructions event=0xc0
         cpu_core/events/mem-loads event=0xcd
         cpu_core/format/umask config:8-15
         cpu_core/events/slots event=0x00,umask=0x4
         cpu_core/events/topdown-retiring event=0x00,umask=0x80
         cpu_atom/events/topdown-retiring event=0xc2
         cpu_atom/type 10
         cpu_atom/cpus 16-23
         cpu_atom/format/event config:0-7
         cpu_atom/events/instructions event=0xc0
         cpu_atom/events/mem-loads event=0xd0",
    )
}

pub fn big_little() -> (TempDir, Pmus) {
    machine(
        "armv8_cortex_a55/type 8
         armv8_cortex_a55/cpus 0-3
         armv8_cortex_a55/format/event config:0-15
         armv8_cortex_a55/events/cpu_cycles event=0x0011
         armv8_cortex_a55/events/inst_retired event=0x0008
         armv8_cortex_a76/type 9
         armv8_cortex_a76/cpus 4-7
         armv8_cortex_a76/format/event config:0-15
         armv8_cortex_a76/events/cpu_cycles event=0x0011
         armv8_cortex_a76/events/inst_retired event=0x0008
         armv8_cortex_a76/events/l3d_cache event=0x002b",
    )
}
