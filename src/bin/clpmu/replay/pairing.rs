//! Deciding which process of a later pass stands for which process of the first.

use clpmu::model::device_id::DeviceId;
use clpmu::model::error::Result;
use clpmu::model::event::{Event, Process, Variant};
use clpmu::record::{self, Reader};
use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};

/// One process's file.
pub struct Recorded {
    pub file: PathBuf,
    process: Process,
    /// The device, kernel and variant of its first launch.
    first_launch: Option<(DeviceId, String, Variant)>,
}

/// A pass's processes, in the order of their ids, which is nearly always the order in which they started.
pub fn processes(pass: &Path) -> Result<Vec<Recorded>> {
    let mut processes = Vec::new();
    for file in record::files_in(pass)? {
        let mut reader = Reader::open(&file)?;
        let first_launch = reader.find_map(|event| match event {
            Event::Launch(launch) => {
                Some((launch.kernel.device.id.clone(), launch.kernel.name.clone(), launch.kernel.variant))
            }
            _ => None,
        });
        processes.push(Recorded { file, process: reader.process().clone(), first_launch });
    }
    processes.sort_by_key(|recorded| recorded.process.pid);
    Ok(processes)
}

/// For each of `first`, the index of its partner in `later`.
///
/// Partners have the same rank and program. Processes may start in another order in each run, and their
/// arguments may hold a temporary name. So those that also agree in their arguments and their first launch are
/// paired first, and then those that agree in less. Processes that are equally alike are paired in order.
pub fn partners(first: &[Recorded], later: &[Recorded]) -> Vec<Option<usize>> {
    let (mut partners, mut is_taken) = (vec![None; first.len()], vec![false; later.len()]);
    for (by_arguments, by_launch) in [(true, true), (true, false), (false, true), (false, false)] {
        let key = |recorded: &Recorded| {
            let words = recorded.process.command.iter().take(if by_arguments { usize::MAX } else { 1 });
            let launch = recorded.first_launch.clone().filter(|_| by_launch);
            (recorded.process.rank, Vec::from_iter(words.cloned()), launch)
        };
        let mut free: HashMap<_, VecDeque<usize>> = HashMap::new();
        for index in (0..later.len()).filter(|&index| !is_taken[index]) {
            free.entry(key(&later[index])).or_default().push_back(index);
        }
        for (recorded, partner) in first.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
            *partner = free.get_mut(&key(recorded)).and_then(VecDeque::pop_front);
            partner.inspect(|&index| is_taken[index] = true);
        }
    }
    partners
}
