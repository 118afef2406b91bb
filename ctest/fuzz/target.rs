//! A fuzz target, and the limits under which it takes each input.

use peak_alloc::PeakAlloc;
use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const MOST_INPUT_BYTES: usize = 2048;
pub const MOST_HEAP_BYTES: usize = 32 << 20;
/// Processor time, which does not depend on the machine's load.
const MOST_CPU_SECONDS: i64 = 20;

/// What any parser should meet, with `|` between them.
const AWKWARD_WORDS: &str = " |\t|\n|\r\n|\0|\x1b[2J|\u{feff}|\u{a0}|\u{202e}|é|İ|短|\"|'|\\|<script>|0|1|-1|+1|\
                             4294967295|4294967296|18446744073709551615|18446744073709551616";

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

/// A parser, with what must hold of it.
pub struct Target {
    pub name: &'static str,
    /// Panics if a property does not hold, and says whether the parser accepted the input.
    pub check: fn(&[u8]) -> bool,
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Pieces of its language, with `|` between them.
    pub words: &'static str,
    /// How many inputs the short pass tries.
    pub quick_runs: u32,
}

impl Target {
    /// Its own words, and those that every parser gets.
    pub fn dictionaries(&self) -> [Vec<&'static str>; 2] {
        [self.words, AWKWARD_WORDS].map(|words| words.split('|').collect())
    }

    /// Where bolero looks for the inputs that once failed, from the package's folder, in which Cargo starts tests.
    pub fn saved_folder(&self) -> String {
        format!("ctest/fuzz/__fuzz__/{}/crashes", self.name)
    }

    /// Its seeds, and the inputs that once failed.
    pub fn starting_inputs(&self) -> Vec<Vec<u8>> {
        let listed = std::fs::read_dir(self.saved_folder()).into_iter().flatten();
        let saved = BTreeSet::from_iter(listed.map(|file| file.unwrap().path()));
        (self.seeds)().into_iter().chain(saved.iter().map(|file| std::fs::read(file).unwrap())).collect()
    }

    pub fn scratch_file(&self, ending: &str) -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.{ending}", self.name))
    }
}

/// How long an input may grow from `seeds`.
pub fn most_bytes(seeds: &[Vec<u8>]) -> usize {
    seeds.iter().map(Vec::len).fold(MOST_INPUT_BYTES, usize::max)
}

pub fn texts(seeds: &[&str]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_bytes().to_vec()).collect()
}

/// A target while it runs.
pub struct Running<'a> {
    pub target: &'a Target,
    /// Has the input that is being checked, in case that ends the process.
    last_input: File,
}

impl<'a> Running<'a> {
    pub fn start(target: &'a Target) -> Self {
        Self { target, last_input: File::create(target.scratch_file("last")).unwrap() }
    }

    /// The target's check, within the limits.
    pub fn check(&self, input: &[u8]) -> bool {
        self.last_input.write_all_at(input, 0).unwrap();
        self.last_input.set_len(input.len() as u64).unwrap();
        end_process_after(MOST_CPU_SECONDS);
        HEAP.reset_peak_usage();
        let before = HEAP.current_usage();
        let is_accepted = (self.target.check)(input);
        let bytes = HEAP.peak_usage().saturating_sub(before);
        assert!(bytes <= MOST_HEAP_BYTES, "it took {bytes} bytes of memory");
        is_accepted
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        end_process_after(0);
        std::fs::remove_file(self.target.scratch_file("last")).unwrap();
    }
}

/// With `SIGVTALRM`, once it has used this much more processor time. Zero means never.
fn end_process_after(seconds: i64) {
    let time = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
    let timer = libc::itimerval { it_interval: time(0), it_value: time(seconds) };
    // SAFETY: the call only reads `timer`.
    unsafe { libc::syscall(libc::SYS_setitimer, libc::ITIMER_VIRTUAL, &raw const timer, 0usize) };
}
