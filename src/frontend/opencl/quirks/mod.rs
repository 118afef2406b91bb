//! How each driver departs from what the rest of the front end assumes. Other modules ask [`Quirks`], and
//! never which driver they have. `docs/runtimes.md` lists the defects.

pub mod nvidia;
pub mod oclgrind;
pub mod rusticl;

use crate::sys::fork_safe::ForkSafe;
use crate::sys::opencl::{Code, Device, NVIDIA};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

static ANY_RUNS_INSIDE_COMPLETION: AtomicBool = AtomicBool::new(false);

/// With `-g`, PoCL 3 makes bitcode that is not valid. When it reads that back from its cache or a binary, it complains
/// on stderr and drops the lines. This is `-g` without the tuning for gdb that causes it. PoCL refuses the compiler's
/// own options, but looks only at what follows a space.
const OLD_POCL_LINE_TABLES: &str = "-DCLPMU_LINES\t-debug-info-kind=limited\t-dwarf-version=4\t";

/// What we must allow for on one device.
#[derive(Clone, Copy)]
pub struct Quirks {
    /// Its commands run on threads that CPU counters cover.
    pub is_cpu: bool,
    /// Some drivers that do not offer native kernels crash when given one.
    pub runs_native_kernels: bool,
    /// What a blocking transfer waits for.
    pub blocking: Blocking,
    /// Commands run on threads of the runtime. If not, they run inside the program's calls, one at a time.
    pub has_workers: bool,
    /// Oclgrind runs a queue's commands only inside a flush or a wait on that queue, and hangs in a flush
    /// while a user event is open.
    pub runs_only_when_asked: bool,
    /// PoCL before version 7 runs an event's callbacks before it starts the commands that wait for it.
    pub callbacks_delay_commands: bool,
    /// PoCL before version 7 frees a failed command's event as soon as nobody holds it, and then crashes
    /// when it, or another event that the command waited for, uses it.
    pub frees_failed_events_early: bool,
    /// The single-threaded device of PoCL before version 7 hangs on any command that cannot run at once.
    pub hangs_on_deferred_commands: bool,
    /// The single-threaded device of PoCL 7 runs a command while the event that it waited for is locked, so a
    /// host call must not use that event.
    pub runs_inside_completion: bool,
    /// rusticl 22 answers no question about an event while its command or one of its callbacks runs.
    pub locks_busy_events: bool,
    /// rusticl 22's `clFinish` waits only if some command has not been flushed yet.
    pub finish_skips_flushed: bool,
    /// Intel's CPU runtime can crash after a command of an out-of-order queue has failed.
    pub crashes_on_unordered_failures: bool,
    /// In rusticl and Oclgrind, an in-order queue's later commands run after one has failed.
    pub outlives_failures: bool,
    /// PoCL compiles a kernel at the first launch of each work-group size, between its submission and its start.
    pub compiles_at_launch: bool,
    /// Options that add line tables and leave the machine code as it is, with a separator at their end. Intel's CPU
    /// runtime has none: it optimises less under each of its own.
    pub line_table_options: Option<&'static str>,
    /// Oclgrind stamps commands, and tells the program, even on a queue that has no profiling.
    pub stamps_unasked: bool,
    /// Intel's CPU runtime calls a failed command complete. Its start is then stamped as 0.
    pub hides_failures: bool,
    /// NVIDIA checks a launch that waits for a user event only once that event is set.
    pub refuses_late: bool,
    /// It also stamps such a command as queued only then, and not in its enqueue call.
    pub stamps_queued_late: bool,
    /// NVIDIA zeroes freed memory in the background, beside whatever runs next.
    pub zeroes_freed_memory: bool,
    /// AMD's runtime dispatches its kernels through the HSA runtime, where they can be counted better.
    pub runs_on_hsa: bool,
}

/// What a driver does for a blocking transfer, once it has enqueued it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Blocking {
    /// Something that we cannot imitate: GPU drivers take other paths for such transfers.
    Unknown,
    /// It waits for the whole queue, and ignores failures.
    FinishesQueue,
    /// It waits for the command, and ignores its failure.
    Waits,
    /// It waits for the command and reports its failure, as the specification says.
    WaitsAndReports,
}

impl Quirks {
    /// Those of `device`.
    pub fn of(device: Device) -> Result<Self, Code> {
        static KNOWN: ForkSafe<BTreeMap<usize, Quirks>> = ForkSafe::new(BTreeMap::new());
        let device = device.root();
        let known = KNOWN.lock().get(&device.key()).copied();
        known.map_or_else(
            || Self::detect(device).inspect(|&found| _ = KNOWN.lock().insert(device.key(), found)),
            Ok,
        )
    }

    /// Whether a host call, on this device or another, can ask about one of this device's events.
    pub fn can_poll_from_host_calls(&self) -> bool {
        !self.locks_busy_events && !ANY_RUNS_INSIDE_COMPLETION.load(Ordering::Relaxed)
    }

    /// Whether commands can be timed by their stamps. rusticl 22 has none, and asking would wait for the command.
    pub fn has_usable_stamps(&self) -> bool {
        !self.locks_busy_events
    }

    fn detect(device: Device) -> Result<Self, Code> {
        let (platform, is_cpu) = (device.platform_name()?, device.is_cpu()?);
        let standard = Self {
            is_cpu,
            runs_native_kernels: device.runs_native_kernels()?,
            blocking: if is_cpu { Blocking::WaitsAndReports } else { Blocking::Unknown },
            has_workers: true,
            runs_only_when_asked: false,
            // A CPU runtime that we do not know is likely to call back on its workers.
            callbacks_delay_commands: is_cpu,
            frees_failed_events_early: false,
            hangs_on_deferred_commands: false,
            runs_inside_completion: false,
            locks_busy_events: false,
            finish_skips_flushed: false,
            crashes_on_unordered_failures: false,
            outlives_failures: false,
            compiles_at_launch: false,
            line_table_options: None,
            hides_failures: false,
            stamps_unasked: false,
            refuses_late: device.vendor_id()? == NVIDIA,
            stamps_queued_late: device.vendor_id()? == NVIDIA,
            zeroes_freed_memory: device.vendor_id()? == NVIDIA,
            runs_on_hsa: device.runs_on_hsa()?,
        };
        Ok(match platform.as_str() {
            "Portable Computing Language" => {
                let (name, is_old) = (device.name()?, pocl_major(&device.platform_version()?) < Some(7));
                let has_workers = !name.starts_with("basic") && !name.starts_with("cpu-minimal");
                ANY_RUNS_INSIDE_COMPLETION.fetch_or(!is_old && !has_workers, Ordering::Relaxed);
                Self {
                    blocking: if is_cpu { Blocking::FinishesQueue } else { Blocking::Unknown },
                    has_workers,
                    hangs_on_deferred_commands: is_old && !has_workers,
                    runs_inside_completion: !is_old && !has_workers,
                    callbacks_delay_commands: is_old,
                    frees_failed_events_early: is_old,
                    compiles_at_launch: true,
                    line_table_options: is_cpu.then_some(if is_old { OLD_POCL_LINE_TABLES } else { "-g " }),
                    ..standard
                }
            }
            "rusticl" => {
                rusticl::note_in_use();
                Self {
                    blocking: if is_cpu { Blocking::Waits } else { Blocking::Unknown },
                    callbacks_delay_commands: false,
                    locks_busy_events: true,
                    outlives_failures: true,
                    finish_skips_flushed: major(&device.driver_version()?) < Some(24),
                    ..standard
                }
            }
            "Oclgrind" => Self {
                blocking: Blocking::FinishesQueue,
                has_workers: false,
                runs_only_when_asked: true,
                stamps_unasked: true,
                outlives_failures: true,
                callbacks_delay_commands: false,
                ..standard
            },
            "Intel(R) OpenCL" if is_cpu => {
                Self { crashes_on_unordered_failures: true, hides_failures: true, ..standard }
            }
            _ => standard,
        })
    }
}

/// The 3 of `OpenCL 3.0 PoCL 3.1+debian Linux`.
fn pocl_major(version: &str) -> Option<u32> {
    major(version.split(' ').skip_while(|word| !word.eq_ignore_ascii_case("pocl")).nth(1)?)
}

fn major(release: &str) -> Option<u32> {
    release.split('.').next()?.parse().ok()
}

#[test]
fn pocls_version_is_not_opencls() {
    assert_eq!(pocl_major("OpenCL 3.0 PoCL 7.1  Linux, Release"), Some(7));
    assert_eq!(pocl_major("OpenCL 2.0 pocl 1.8 Linux"), Some(1));
}
