//! The names and constants that the formulas of a LIKWID group use.

use super::event::Event;
use super::pmu::Pmus;
use super::{numbered, sysfs, vendor};
use crate::model::error::{Error, Result};
use crate::model::metric::likwid::{INVERSE_CLOCK, NEEDS_NO_SMT};
use crate::model::metric::{Derived, Formula};
use crate::sys::perf::time_stamp_hz;

/// LIKWID's names that libpfm4 spells in another way, on the processors where it knows that spelling.
#[rustfmt::skip]
const RESPELLED: [(&str, &str); 22] = [
    ("ARITH_IDIV_ACTIVE", "ARITH:IDIV_ACTIVE:c=1"),
    ("CYCLE_ACTIVITY_CYCLES_LDM_PENDING", "CYCLE_ACTIVITY:CYCLES_MEM_ANY"),
    ("CYCLE_ACTIVITY_CYCLES_NO_EXECUTE", "CYCLE_ACTIVITY:STALLS_TOTAL"),
    ("CYCLE_ACTIVITY_STALLS_L1D_PENDING", "CYCLE_ACTIVITY:STALLS_L1D_MISS"),
    ("CYCLE_ACTIVITY_STALLS_L2_PENDING", "CYCLE_ACTIVITY:STALLS_L2_MISS"),
    ("CYCLE_ACTIVITY_STALLS_LDM_PENDING", "CYCLE_ACTIVITY:STALLS_MEM_ANY"),
    ("DTLB_LOAD_MISSES_CAUSES_A_WALK", "DTLB_LOAD_MISSES:MISS_CAUSES_A_WALK"),
    ("DTLB_STORE_MISSES_CAUSES_A_WALK", "DTLB_STORE_MISSES:MISS_CAUSES_A_WALK"),
    ("ITLB_MISSES_CAUSES_A_WALK", "ITLB_MISSES:MISS_CAUSES_A_WALK"),
    ("UOPS_EXECUTED_USED_CYCLES", "UOPS_EXECUTED:THREAD_CYCLES_GE_1"),
    ("CPU_CLOCKS_UNHALTED", "CYCLES_NOT_IN_HALT"),
    ("DIV_BUSY_CYCLES", "DIV_CYCLES_BUSY_COUNT"),
    ("ICACHE_L2_REFILLS", "INSTRUCTION_CACHE_REFILLS_FROM_L2"),
    ("ICACHE_SYSTEM_REFILLS", "INSTRUCTION_CACHE_REFILLS_FROM_SYSTEM"),
    ("IC_TAG_ANY", "IC_TAG_HIT_MISS:ALL_IC_ACCESS"),
    ("LS_DISPATCH_LOADS", "LS_DISPATCH:LD_DISPATCH"),
    ("LS_DISPATCH_LOAD_OP_STORES", "LS_DISPATCH:LD_ST_DISPATCH"),
    ("LS_DISPATCH_STORES", "LS_DISPATCH:STORE_DISPATCH"),
    ("RETIRED_BRANCH_INSTR", "RETIRED_BRANCH_INSTRUCTIONS"),
    ("RETIRED_MISP_BRANCH_INSTR", "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED"),
    ("RETIRED_SSE_AVX_FLOPS_ALL", "RETIRED_SSE_AVX_FLOPS:ANY"),
    ("RETIRED_UOPS", "RETIRED_OPS"),
];

/// The event that LIKWID calls `name`, which may end with libpfm4's attributes, as in `NAME:e=1`.
pub fn find(name: &str, pmus: &Pmus) -> Result<Event> {
    let (event, attributes) = name.split_at(name.find(':').unwrap_or(name.len()));
    if let Some(raw) = numbered::find(name, pmus)?.filter(|_| name.starts_with('r')) {
        return Ok(raw);
    }
    // Arm's kernel and LIKWID both use the architecture's names.
    if let Some(found) = sysfs::find_alias(name, pmus)?.filter(|_| cfg!(target_arch = "aarch64")) {
        return Ok(found);
    }
    vendor::check_installed()
        .map_err(|cause| Error::unavailable(format!("LIKWID's events need libpfm4; install it ({cause})")))?;
    // LIKWID joins an event and its unit mask with an underscore, where libpfm4 has a colon.
    let with_mask = event.rmatch_indices('_').map(|(at, _)| format!("{}:{}", &event[..at], &event[at + 1..]));
    let respelled =
        RESPELLED.iter().filter(|(likwids, _)| *likwids == event).map(|(_, ours)| (*ours).to_owned());
    let find =
        |spelling: String| vendor::find(&(spelling + attributes)).ok()?.filter(|event| event.is_vendors);
    respelled.chain([event.to_owned()]).chain(with_mask).find_map(find).ok_or_else(|| {
        Error::unavailable(format!(
            "libpfm4 does not know LIKWID's event {event} on this processor; use this processor's group, or put \
             the event's code in its place, as in `PMC0 r01c4`"
        ))
    })
}

/// The constant called `name`, or why this machine has none.
pub fn constant(name: &str) -> Option<Result<Derived>> {
    let value = match name {
        INVERSE_CLOCK => time_stamp_hz().map(f64::recip).ok_or_else(|| {
            Error::unavailable(
                "clpmu knows the nominal clock only on x86-64; write the number in the formula",
            )
        }),
        NEEDS_NO_SMT => match std::fs::read_to_string("/sys/devices/system/cpu/smt/active") {
            Ok(state) if state.trim() == "0" => Ok(1.0),
            _ => Err(Error::unavailable(
                "the group says REQUIRE_NOHT, and holds only with one thread on each core; turn SMT off",
            )),
        },
        _ => return None,
    };
    let (name, unit, description) = (name.to_owned(), String::new(), String::new());
    Some(value.map(|value| Derived { name, formula: Formula::number(value), unit, description }))
}
