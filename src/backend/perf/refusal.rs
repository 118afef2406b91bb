//! Why the kernel refused an event, and what to do about it.

use super::event::Event;
use crate::error::Error;
use crate::sys::process;
use std::io;
use std::path::Path;

/// The facts that tell one cause from another when the kernel gives the same code for both.
struct Machine {
    paranoid: Option<i32>,
    filtered: bool,
    has_pmu: bool,
    descriptor_limit: u64,
}

impl Machine {
    fn observe() -> Self {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let is_core_pmu = |pmu: &Path| pmu.ends_with("cpu") || pmu.join("cpus").exists();
        Self {
            paranoid: read("/proc/sys/kernel/perf_event_paranoid").trim().parse().ok(),
            filtered: read("/proc/thread-self/status").lines().any(|line| line == "Seccomp:\t2"),
            has_pmu: std::fs::read_dir("/sys/bus/event_source/devices")
                .is_ok_and(|pmus| pmus.flatten().any(|pmu| is_core_pmu(&pmu.path()))),
            descriptor_limit: process::descriptor_limit(),
        }
    }
}

/// Explains `error`, which came from opening `event`.
pub fn explain(event: &Event, error: &io::Error) -> Error {
    explain_on(&Machine::observe(), event, error)
}

fn explain_on(machine: &Machine, event: &Event, error: &io::Error) -> Error {
    let needed = if event.encoding.exclude_kernel { 2 } else { 1 };
    let too_paranoid = machine.paranoid.filter(|&level| level > needed);
    Error::unavailable(match (error.raw_os_error().unwrap_or(0), too_paranoid) {
        (libc::EMFILE | libc::ENFILE, _) => format!(
            "out of descriptors (the limit is {}, and each counter takes one for each thread); \
             raise it with `ulimit -n`, or ask for fewer counters",
            machine.descriptor_limit
        ),
        // The kernel's own check gives EACCES; filters usually give EPERM or ENOSYS.
        (libc::EPERM | libc::ENOSYS, _) | (libc::EACCES, None) if machine.filtered => {
            "a seccomp filter blocks perf_event_open, as containers do by default; \
             start the container with `--cap-add PERFMON`, or allow the call in its profile"
                .to_owned()
        }
        (libc::EACCES | libc::EPERM, Some(level)) => format!(
            "kernel.perf_event_paranoid is {level}, which forbids {}; \
             run `sudo sysctl kernel.perf_event_paranoid={needed}`, or grant CAP_PERFMON",
            if event.encoding.exclude_kernel { "all counting" } else { "counting inside the kernel" }
        ),
        (libc::EACCES | libc::EPERM, None) => {
            "the system's security policy forbids this event; grant CAP_PERFMON, or run as root".to_owned()
        }
        (libc::ENOSYS, _) => {
            "this kernel has no perf_event; use one built with CONFIG_PERF_EVENTS".to_owned()
        }
        (libc::ENOENT | libc::ENODEV | libc::EOPNOTSUPP, _) if event.needs_register() && !machine.has_pmu => {
            "this machine has no hardware PMU, as is usual in virtual machines; \
             turn on the hypervisor's virtual PMU, or use software counters such as task-clock"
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
    use super::*;

    #[test]
    fn each_cause_is_told_apart() {
        let message = |name, code, paranoid, filtered, has_pmu| {
            let machine = Machine { paranoid: Some(paranoid), filtered, has_pmu, descriptor_limit: 64 };
            explain_on(&machine, &Event::parse(name).unwrap(), &io::Error::from_raw_os_error(code))
                .to_string()
        };
        assert!(message("cycles", libc::ENOENT, 2, false, false).contains("no hardware PMU"));
        assert!(message("cycles", libc::ENOENT, 2, false, true).contains("cannot count this event"));
        assert!(message("cycles", libc::EACCES, 3, true, true).contains("perf_event_paranoid=2"));
        assert!(message("cs", libc::EACCES, 2, false, true).contains("perf_event_paranoid=1"));
        assert!(message("faults", libc::EPERM, 3, true, true).contains("seccomp"));
        assert!(message("faults", libc::EMFILE, 2, false, true).contains("the limit is 64"));
    }
}
