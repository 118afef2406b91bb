//! The keys of a rocprofv3 job that neither name counters nor choose launches in a way that clpmu follows.

use crate::model::names;

/// What becomes of such a key.
#[derive(Clone, Copy)]
pub enum Handling {
    /// clpmu does this unasked.
    Always,
    /// It changes no count, so the run goes on with a warning that has this advice.
    Unused(&'static str),
    /// Without it other work would be counted, or other counters. The error has this advice.
    Refused(&'static str),
}

/// Patterns of keys. The first that matches holds.
const KEYS: &[(&[&str], Handling)] = &[
    (&["kernel_trace", "stats", "summary"], Handling::Always),
    (&["output_file", "output_directory"], Handling::Unused("use -o")),
    (&["output_format"], Handling::Unused("use --format")),
    (&["log_level"], Handling::Unused("set CLPMU_LOG")),
    (&["pmc_group_interval"], Handling::Unused("every group is counted for every launch")),
    (&["marker_trace"], Handling::Unused("name ranges with clpmu_range_push")),
    (
        &["advanced_thread_trace", "att", "att_*", "pc_sampling_*", "spm", "spm_*"],
        Handling::Unused("only counters are collected"),
    ),
    (&["*_trace"], Handling::Unused("API calls are not traced")),
    (
        &["summary_*", "perfetto_*", "output_config", "minimum_output_data", "agent_index", "group_by_queue"],
        Handling::Unused("it shapes rocprofv3's own output"),
    ),
    (&["disable_signal_handlers", "process_sync"], Handling::Unused("clpmu needs no such setting")),
    (&["list_metrics", "list_avail"], Handling::Refused("run `clpmu list`")),
    (&["preload"], Handling::Refused("set LD_PRELOAD")),
    (&["extra_counters"], Handling::Refused("write the formulas in a file for --metrics")),
    (&["kernel_rename"], Handling::Refused("name ranges with clpmu_range_push, and use --by range")),
    (
        &["collection_period", "collection_period_unit", "selected_regions", "selected_regions_ref_count"],
        Handling::Refused(
            "choose a part of the run with --launch-skip and --launch-count, --range or --paused",
        ),
    ),
    (&["profile_mpi_ranks"], Handling::Refused("start only those ranks under clpmu")),
];

/// `None` for a key that is not known.
pub fn handling(key: &str) -> Option<Handling> {
    let key = key.replace('-', "_");
    let row = KEYS.iter().find(|(patterns, _)| patterns.iter().any(|pattern| names::glob(pattern, &key)));
    row.map(|&(_, handling)| handling)
}

/// The keys that are known by their whole names.
pub fn names() -> impl Iterator<Item = &'static str> {
    KEYS.iter().flat_map(|(patterns, _)| patterns.iter().copied()).filter(|pattern| !pattern.contains('*'))
}
