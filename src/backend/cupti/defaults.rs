//! The default set of each chip.

use super::catalog::Catalog;
use super::plan;
use crate::model::counter::Counter;
use crate::model::error::Result;
use crate::sys::cupti::Trigger;

/// For each role, the names that chips give it. A role that does not fit beside those above it is left out.
const ROLES: &[&[&str]] = &[
    &["dram__bytes_read.sum", "dram__bytes_op_read.sum"],
    &["dram__bytes_write.sum", "dram__bytes_op_write.sum"],
    &["dram__bytes.sum.pct_of_peak_sustained_elapsed", "dramc__throughput.avg.pct_of_peak_sustained_elapsed"],
    &["sm__inst_executed.sum"],
    &["sm__inst_executed.sum.pct_of_peak_sustained_elapsed"],
    // Beside the instruction counter, `sm__ctas_launched` doubles the cost of decoding a busy GPU.
    &["gr__ctas_launched.sum", "sm__ctas_launched.sum"],
];

/// The counters that tell memory from arithmetic and fit one pass, of the stream where that is how launches are counted.
pub fn names(catalog: &Catalog) -> Vec<String> {
    let streams = plan::stream_trigger(&catalog.chip) == Trigger::Time
        && plan::fits_stream(catalog, &[]).unwrap_or(true);
    let fits: fn(&Catalog, &[Counter]) -> Result<bool> = if streams { plan::fits_stream } else { plan::fits };
    // A failure of CUPTI is no lack of room. If it lasts, opening the set reports it.
    let fits = |counters: &[Counter]| fits(catalog, counters).unwrap_or(true);
    let known = |names: &&[&str]| {
        let known = names.iter().filter(|name| catalog.has(name));
        Vec::from_iter(
            known
                .filter_map(|name| catalog.find(name).ok().filter(|metric| !streams || metric.rule.adds_up()))
                .map(|metric| metric.counter),
        )
    };
    let roles = Vec::from_iter(ROLES.iter().map(known));
    let mut chosen = Vec::from_iter(roles.iter().filter_map(|role| role.first().cloned()));
    if !fits(&chosen) {
        chosen.clear();
        for role in roles {
            let fitting =
                role.into_iter().find(|counter| fits(&[&chosen, std::slice::from_ref(counter)].concat()));
            chosen.extend(fitting);
        }
    }
    chosen.into_iter().map(|counter| counter.name).collect()
}
