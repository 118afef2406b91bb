//! Short names for counters, to head a column.

use crate::model::event::Heading;

/// Whole names, with NVIDIA's `.sum` left out.
const KNOWN: [(&str, &str); 30] = [
    ("task-clock", "CPU time"),
    ("page-faults", "page faults"),
    ("context-switches", "context switches"),
    ("cache-misses", "cache misses"),
    ("branch-misses", "branch misses"),
    ("instructions", "instr."),
    ("dram-bandwidth", "DRAM rate"),
    ("memory-of-peak", "DRAM %peak"),
    ("arithmetic-of-peak", "ALU %peak"),
    ("instruction-rate", "instr. rate"),
    ("dram__bytes_read", "DRAM read"),
    ("dram__bytes_op_read", "DRAM read"),
    ("dram__bytes_write", "DRAM written"),
    ("dram__bytes_op_write", "DRAM written"),
    ("dram__bytes.sum.pct_of_peak_sustained_elapsed", "DRAM %peak"),
    ("dram__throughput.avg.pct_of_peak_sustained_elapsed", "DRAM %peak"),
    ("dramc__throughput.avg.pct_of_peak_sustained_elapsed", "DRAM %peak"),
    ("sm__inst_executed", "instr."),
    ("sm__inst_executed.sum.pct_of_peak_sustained_elapsed", "ALU %peak"),
    ("gr__ctas_launched", "groups"),
    ("sm__ctas_launched", "groups"),
    ("GRBM_GUI_ACTIVE", "busy cycles"),
    ("SQ_WAVES", "waves"),
    ("SQ_INSTS_VALU", "vector instr."),
    ("SQ_INSTS_SALU", "scalar instr."),
    ("TCC_HIT", "L2 hits"),
    ("TCC_MISS", "L2 misses"),
    ("GL2C_HIT", "L2 hits"),
    ("GL2C_MISS", "L2 misses"),
    ("ipc", "IPC"),
];

/// Parts of NVIDIA's other names, in the order in which they are replaced.
const PARTS: [(&str, &str); 13] = [
    ("smsp__average_warps_issue_stalled_", "stall "),
    ("_per_issue_active.ratio", ""),
    ("LTS.TriageCompute.", ""),
    ("TPC.TriageCompute.", ""),
    ("_realtime", ""),
    (".pct_of_peak_sustained_elapsed", " %peak"),
    (".pct_of_peak_sustained_active", " %active peak"),
    (".avg %", " %"),
    (".sum %", " %"),
    ("dram__", "DRAM "),
    ("lts__t_", "L2 "),
    ("l1tex__t_", "L1 "),
    ("sm__", "SM "),
];

/// A few words for the counter called `name`, such as `DRAM read`.
pub fn short(name: &str) -> String {
    let name = name.strip_suffix(".sum").unwrap_or(name);
    if let Some((_, words)) = KNOWN.iter().find(|(known, _)| *known == name) {
        return (*words).to_owned();
    }
    if !name.contains("__") {
        return name.to_owned();
    }
    let words = PARTS.iter().fold(name.to_owned(), |name, (part, words)| name.replace(part, words));
    Vec::from_iter(words.split('_').filter(|word| !word.is_empty())).join(" ")
}

/// The [`short`] names of `counters`. Those that would share one keep their own.
pub fn distinct(counters: &[Heading]) -> Vec<String> {
    let all = Vec::from_iter(counters.iter().map(|counter| short(&counter.name)));
    let is_shared = |words: &String| all.iter().filter(|other| *other == words).count() > 1;
    let chosen =
        all.iter().zip(counters).map(|(words, counter)| if is_shared(words) { &counter.name } else { words });
    chosen.cloned().collect()
}

/// Whether it is the counter of `-e time`, which says the same as a launch's own time.
pub fn repeats_time(counter: &Heading) -> bool {
    counter.name == "time" && counter.unit == "ns" && counter.formula.is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendors_names_become_words_and_others_stay() {
        let names = [
            "dram__bytes.sum.pct_of_peak_sustained_elapsed",
            "smsp__average_warps_issue_stalled_long_scoreboard_per_issue_active.ratio",
            "lts__t_sectors.sum",
            "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed",
            "my_metric",
        ];
        let words = [
            "DRAM %peak",
            "stall long scoreboard",
            "L2 sectors",
            "SM pipe fp64 cycles active %peak",
            "my_metric",
        ];
        assert_eq!(names.map(short), words);
    }
}
