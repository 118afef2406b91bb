//! Why the kernel refused an event, and what to do about it.

use super::event::Event;
use super::pmu::Pmus;
use super::shortage::{OUT_OF_MEMORY, out_of_descriptors};
use crate::model::error::Error;
use crate::sys::process;
use perf_event_open_sys::bindings::{PERF_TYPE_BREAKPOINT, PERF_TYPE_SOFTWARE};
use std::io;

/// Why a pinned group has stopped for good.
pub const PINNED_WITHOUT_ROOM: &str = "the pinned events need more registers than are free; use :D on fewer";

/// The facts that tell one cause from another when the kernel gives the same code for both.
struct Machine {
    paranoid: Option<i32>,
    filtered: bool,
    has_pmu: bool,
    hybrid: bool,
    /// Whether the event's PMU belongs to a socket, not to a core.
    shared_pmu: bool,
    descriptor_limit: u64,
}

impl Machine {
    fn observe(event: &Event) -> Self {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let pmus = Pmus::of_machine().ok();
        Self {
            paranoid: read("/proc/sys/kernel/perf_event_paranoid").trim().parse().ok(),
            filtered: read("/proc/thread-self/status").lines().any(|line| line == "Seccomp:\t2"),
            has_pmu: pmus.is_some_and(|pmus| pmus.cores().next().is_some()),
            hybrid: pmus.is_some_and(Pmus::is_hybrid),
            shared_pmu: pmus
                .and_then(|pmus| pmus.of_kind(event.encoding.kind))
                .is_some_and(|pmu| pmu.is_shared),
            descriptor_limit: process::descriptor_limit(),
        }
    }
}

/// Explains `error`, which came from opening `event`.
pub fn explain(event: &Event, error: &io::Error) -> Error {
    explain_on(&Machine::observe(event), event, error)
}

/// Explains the same for an event that samples user space by the clock.
pub fn explain_for_sampling(error: &io::Error) -> Error {
    let clock = Event::new(String::new(), String::new(), PERF_TYPE_SOFTWARE, [0; 3]);
    explain(&clock, error)
}

/// The refusal of a kernel that counts a thread, but does not know `inherit_thread`.
pub fn cannot_follow_threads() -> Error {
    Error::unavailable(
        "this kernel cannot follow new threads without also counting child processes; \
         use Linux 5.13 or later, or name the threads to count",
    )
}

fn explain_on(machine: &Machine, event: &Event, error: &io::Error) -> Error {
    let needed = if event.encoding.exclude_kernel { 2 } else { 1 };
    let too_paranoid = machine.paranoid.filter(|&level| level > needed);
    // Debian's and Ubuntu's kernels add the levels above 2, and ask for CAP_SYS_ADMIN there.
    let is_locked_down = machine.paranoid > Some(2);
    let is_breakpoint = event.encoding.kind == PERF_TYPE_BREAKPOINT;
    Error::unavailable(match (error.raw_os_error().unwrap_or(0), too_paranoid) {
        (libc::EMFILE | libc::ENFILE, _) => out_of_descriptors(machine.descriptor_limit),
        (libc::ENOMEM, _) => OUT_OF_MEMORY.to_owned(),
        // No privilege would help, so this comes before the refusals that ask for one.
        _ if machine.shared_pmu => {
            "this event belongs to a whole socket, and cannot be counted for a thread; \
             use `perf stat -a` for it"
                .to_owned()
        }
        // The kernel's own check gives EACCES; filters usually give EPERM or ENOSYS.
        (libc::EPERM | libc::ENOSYS, _) | (libc::EACCES, None) if machine.filtered => format!(
            "a seccomp filter blocks perf_event_open, as containers do by default; \
             start the container with `--cap-add PERFMON`, or allow the call in its profile{}",
            match is_locked_down {
                true => format!(". Also run `sudo sysctl kernel.perf_event_paranoid={needed}` on the host"),
                false => String::new(),
            }
        ),
        (libc::EACCES | libc::EPERM, Some(level)) => format!(
            "kernel.perf_event_paranoid is {level}, which forbids {}; \
             run `sudo sysctl kernel.perf_event_paranoid={needed}`, or {}",
            if is_locked_down { "all counting" } else { "counting inside the kernel" },
            if is_locked_down {
                "run as root: CAP_PERFMON does not lift this level"
            } else {
                "grant CAP_PERFMON"
            }
        ),
        (libc::EACCES | libc::EPERM, None) => {
            "the system's security policy forbids this event; grant CAP_PERFMON, or run as root".to_owned()
        }
        (libc::ENOSYS, _) => {
            "this kernel has no perf_event; use one built with CONFIG_PERF_EVENTS".to_owned()
        }
        (libc::ENOSPC, _) if is_breakpoint => {
            "the processor's breakpoint registers are all in use, and x86 has four; watch fewer addresses"
                .to_owned()
        }
        (libc::ENOSPC, _) => PINNED_WITHOUT_ROOM.to_owned(),
        (libc::EINVAL | libc::EOPNOTSUPP, _) if is_breakpoint => {
            "the processor has no such breakpoint; use an address of the program, a length of 1, 2, 4 or 8 \
             that divides it, and on x86 an access of w, rw or x"
                .to_owned()
        }
        (libc::EINVAL | libc::EOPNOTSUPP, _) if event.encoding.exclude_idle && machine.has_pmu => {
            "this PMU cannot count the event with the modifier I; drop it, as a thread is never the idle task"
                .to_owned()
        }
        (libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP, _)
            if event.is_generic_or_raw() && !machine.has_pmu =>
        {
            "this machine has no hardware PMU, as is usual in virtual machines; \
             turn on the hypervisor's virtual PMU, or use software counters such as task-clock"
                .to_owned()
        }
        (libc::ENOENT | libc::EOPNOTSUPP | libc::EINVAL, _) if machine.hybrid && event.every_core => {
            "not every kind of core here can count this event, and a sum would be partial; \
             name one kind's own event, as `clpmu list /` shows them"
                .to_owned()
        }
        (libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP | libc::EINVAL, _) => {
            "this processor or kernel cannot count this event for a thread; `clpmu list` shows what it can"
                .to_owned()
        }
        (libc::EBUSY, _) => "another program has exclusive use of the PMU; stop it and try again".to_owned(),
        _ => return Error::system(format!("cannot open the counter: {error}")),
    })
}

#[cfg(test)]
mod tests {
    use super::super::lookup::by_name;
    use super::*;

    #[test]
    fn each_cause_is_told_apart() {
        let message = |name, code, paranoid, filtered, has_pmu| {
            let machine = Machine {
                paranoid: Some(paranoid),
                filtered,
                has_pmu,
                hybrid: false,
                shared_pmu: false,
                descriptor_limit: 64,
            };
            explain_on(&machine, &by_name(name).unwrap(), &io::Error::from_raw_os_error(code)).to_string()
        };
        assert!(message("cycles", libc::ENOENT, 2, false, false).contains("no hardware PMU"));
        assert!(message("cycles", libc::ENOENT, 2, false, true).contains("cannot count this event"));
        assert!(message("cycles", libc::EACCES, 3, true, true).contains("perf_event_paranoid=2"));
        assert!(message("cs", libc::EACCES, 2, false, true).contains("perf_event_paranoid=1"));
        assert!(message("faults", libc::EPERM, 3, true, true).contains("seccomp"));
        assert!(message("cs", libc::EACCES, 2, false, true).contains("grant CAP_PERFMON"));
        for level in [3, 4] {
            let advice = message("cs", libc::EACCES, level, false, true);
            assert!(advice.contains("all counting") && advice.contains("CAP_PERFMON does not lift"));
            assert!(message("faults", libc::EPERM, level, true, true).contains("paranoid=2` on the host"));
        }
        assert!(!message("faults", libc::EPERM, 2, true, true).contains("paranoid"));
        assert!(message("faults", libc::EMFILE, 2, false, true).contains("the limit is 64"));
    }

    #[test]
    fn the_kind_of_pmu_changes_the_advice() {
        let message = |code, hybrid, shared_pmu| {
            let machine = Machine {
                paranoid: Some(3),
                filtered: false,
                has_pmu: true,
                hybrid,
                shared_pmu,
                descriptor_limit: 64,
            };
            explain_on(&machine, &by_name("r1").unwrap(), &io::Error::from_raw_os_error(code)).to_string()
        };
        assert!(message(libc::ENOENT, true, false).contains("not every kind of core"));
        assert!(message(libc::EACCES, false, true).contains("whole socket"));
    }
}
