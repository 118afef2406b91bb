//! Describing the calling process, for the head of its recording.

use super::codec;
use crate::model::event::Process;
use crate::sys::process;

impl Process {
    /// The calling process's rank. Slurm's comes last, since mpirun inside a job step inherits it.
    pub fn rank() -> Option<u32> {
        let variables = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];
        variables.into_iter().find_map(|name| process::setting(name)?.to_str()?.parse().ok())
    }

    /// The calling process.
    pub fn current() -> Self {
        let command = std::fs::read("/proc/self/cmdline").unwrap_or_default();
        let command = &command[..command.len().min(codec::MAX_TEXT_BYTES)];
        let words = command.strip_suffix(&[0]).unwrap_or(command).split(|&byte| byte == 0);
        Self {
            host: process::host_name(),
            pid: std::process::id(),
            rank: Self::rank(),
            command: words.map(|word| String::from_utf8_lossy(word).into_owned()).collect(),
        }
    }
}
