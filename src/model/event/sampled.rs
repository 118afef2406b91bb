//! Where a CPU's workers spent a kernel's time, and what it takes to turn that into source lines anywhere.

use super::Kernel;
use crate::model::counter::vocabulary;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

/// What `CLPMU_SAMPLE_LINES` adds to a recording.
#[derive(Clone, Debug, PartialEq)]
pub enum Sampled {
    /// Text that a build was made from. It comes before the samples of that build.
    Source(SourceFile),
    /// Machine code. It comes before the first samples that fell in it.
    Code(Arc<Code>),
    /// More samples of one variant.
    Samples(Arc<Kernel>, Samples),
}

/// A program's source, or a file that it includes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceFile {
    /// The [`Variant::build`](super::Variant::build) of the kernels that come from it.
    pub build: u64,
    /// The path by which the compiler finds it, or empty for a program's own source. A link has several of those.
    pub name: String,
    /// All of it.
    pub text: Arc<str>,
}

vocabulary! {
    /// What a piece of machine code is.
    CodeKind {
        /// A library that is no kernel, or the program. Only its name is kept.
        Library = 0 "library",
        /// The ELF file of one kernel. Offsets are its virtual addresses.
        Object = 1 "object",
        /// A page of code that the runtime generated in memory. Offsets count from its start.
        Generated = 2 "generated",
    }
}

/// Machine code in which samples fell.
#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    /// A hash of its name and bytes.
    pub id: u64,
    /// What it is.
    pub kind: CodeKind,
    /// The processor that it is for, such as `x86_64`.
    pub architecture: String,
    /// A library's file name, or an object's path.
    pub name: String,
    /// Empty for a library, and for code that was gone before it could be read.
    pub bytes: Vec<u8>,
}

impl Code {
    /// If `file` is where PoCL keeps a kernel, such as `add/64-1-1-goffs0/add.so`: the work-group size that it was
    /// compiled for, or zeros for any.
    pub fn work_group_of(file: &Path) -> Option<[u64; 3]> {
        let mut folders = file.iter().rev().skip(1);
        let mut sizes = folders.next()?.to_str()?.split('-').map(|size| size.parse().ok());
        let is_kernel = folders.next() == file.file_stem();
        Some([sizes.next()??, sizes.next()??, sizes.next()??]).filter(|_| is_kernel)
    }
}

/// The samples at one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hits {
    /// How often the clock found a worker about to run it.
    pub running: u64,
    /// How often the clock found the system handling page faults, of which this instruction caused the last.
    pub in_faults: u64,
    /// About how many page faults there were.
    pub faults: u64,
}

impl Hits {
    /// The samples of both kinds.
    pub fn total(self) -> u64 {
        self.running.saturating_add(self.in_faults)
    }

    /// Adds `more`.
    pub fn add(&mut self, more: Self) {
        add_each(
            [&mut self.running, &mut self.in_faults, &mut self.faults],
            [more.running, more.in_faults, more.faults],
        );
    }
}

/// How evenly the workers shared those launches that ran alone. All are sums over the launches, in samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Balance {
    /// The busiest worker's samples.
    pub longest: u64,
    /// Each launch's `longest` times the number of workers that had any sample.
    pub taking_part: u64,
    /// For how long workers had run out of work while another still had some.
    pub idle: u64,
    /// How much of `idle` may only be those workers waiting for a processor.
    pub kept_waiting: u64,
}

/// The clock samples of some launches, without the compilation that is known to be in those.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Samples {
    /// The CPU time that one sample stands for.
    pub period_ns: u64,
    /// By [`Code::id`] and offset. A library has only offset 0.
    pub places: BTreeMap<(u64, u64), Hits>,
    /// Each worker's samples in kernels' code. It is empty if the runtime's workers are not known.
    pub workers: Vec<u64>,
    /// How evenly they worked.
    pub balance: Balance,
}

impl Samples {
    /// Adds those of other launches.
    pub fn add(&mut self, more: &Self) {
        self.period_ns = self.period_ns.max(more.period_ns);
        more.places.iter().for_each(|(&place, &hits)| self.places.entry(place).or_default().add(hits));
        self.workers.resize(self.workers.len().max(more.workers.len()), 0);
        add_each(&mut self.workers, more.workers.iter().copied());
        let (Balance { longest, taking_part, idle, kept_waiting }, more) = (&mut self.balance, more.balance);
        add_each(
            [longest, taking_part, idle, kept_waiting],
            [more.longest, more.taking_part, more.idle, more.kept_waiting],
        );
    }
}

/// A damaged recording can hold any number.
fn add_each<'a>(sums: impl IntoIterator<Item = &'a mut u64>, more: impl IntoIterator<Item = u64>) {
    sums.into_iter().zip(more).for_each(|(sum, more)| *sum = sum.saturating_add(more));
}
