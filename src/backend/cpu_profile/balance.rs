//! How evenly the workers shared one launch.
//!
//! It goes by CPU time, so that other programs matter little. A worker that they slow down does less of the work, but
//! goes on until the end; or it ends late, but has done no more than the others. Only one that has both done less and
//! stopped early has run out of work.

use crate::model::event::Balance;

/// One sample in the kernel's code: its time, its worker's index, and how many periods it stands for.
pub type Work = (u64, usize, u64);

/// The balance of a pool of `size`, and its busiest worker. `work` is in order of time.
pub fn of(work: &[Work], size: usize) -> (Balance, usize) {
    let threads = work.iter().map(|&(_, worker, _)| worker + 1).max().unwrap_or(0);
    // Backwards, so that each worker's last sample sees how much the others still did.
    let (mut done, mut left, mut longest) = (vec![0; threads], vec![None; threads], 0);
    for &(_, worker, periods) in work.iter().rev() {
        left[worker].get_or_insert(longest);
        done[worker] += periods;
        longest = longest.max(done[worker]);
    }
    let idle = done.iter().zip(&left).filter_map(|(done, left)| Some((longest - done).min((*left)?)));
    let mut idle = Vec::from_iter(idle);
    let taking_part = idle.len().min(size) as u64;
    // More threads than the pool has take part if several of the program's wait in turn.
    idle.sort_unstable();
    idle.resize(size, longest);
    let busiest = done.iter().position(|&done| done == longest).unwrap_or(0);
    (
        Balance { longest, taking_part: longest * taking_part, idle: idle.iter().sum(), kept_waiting: 0 },
        busiest,
    )
}

#[test]
fn only_a_worker_that_did_less_and_stopped_early_was_idle() {
    let idle = |order: &str, size| {
        let work =
            order.bytes().enumerate().map(|(time, worker)| (time as u64, usize::from(worker - b'a'), 1));
        let (Balance { longest, taking_part, idle, .. }, _) = of(&Vec::from_iter(work), size);
        (idle, longest, taking_part / longest)
    };
    assert_eq!(idle("abababab", 2), (0, 4, 2));
    assert_eq!(idle("aaaabbbb", 2), (0, 4, 2));
    assert_eq!(idle("aaabaaab", 2), (0, 6, 2));
    assert_eq!(idle("abaaaaaa", 2), (6, 7, 2));
    assert_eq!(idle("bbbbbbbb", 4), (24, 8, 1));
}
