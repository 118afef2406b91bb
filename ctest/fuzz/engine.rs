//! Runs a target on mutated inputs, keeps the promising ones, and shrinks one that fails.

use crate::mutation::{Random, mutate};
use crate::{coverage, heap};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// What one input may take. Processor time does not depend on the machine's load.
const MOST_HEAP_BYTES: usize = 32 << 20;
const MOST_CPU_SECONDS: i64 = 20;

/// A parser, with what must hold of it.
pub struct Target {
    pub name: &'static str,
    /// Panics if a property does not hold, and says whether the parser accepted the input.
    pub check: fn(&[u8]) -> bool,
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Pieces of its language, with `|` between them.
    pub words: &'static str,
    pub quick_runs: u32,
}

#[derive(Clone, Copy)]
pub enum Budget {
    Quick,
    Time(Duration),
}

pub struct Failure {
    input: Vec<u8>,
    cause: String,
}

impl Failure {
    /// Writes the input to a file, and gives the report.
    pub fn save(&self, target: &Target) -> String {
        let path = scratch(target, "failed");
        std::fs::write(&path, &self.input).unwrap();
        let (input, cause, path) = (self.input.escape_ascii(), &self.cause, path.display());
        format!(
            "FAILED on \"{input}\"\n{cause}\nTo keep it, copy {path} into ctest/fuzz/cases/{}/",
            target.name
        )
    }
}

pub fn texts(seeds: &[&str]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_bytes().to_vec()).collect()
}

/// Checks the seeds, the kept cases, and then mutations of them.
pub fn fuzz(target: &Target, seed: u64, budget: Budget) -> Result<String, Failure> {
    // A hang or an abort ends the process, and leaves its input here.
    let last = File::create(scratch(target, "last")).unwrap();
    let run = |input: &[u8]| {
        last.write_all_at(input, 0).and_then(|()| last.set_len(input.len() as u64)).unwrap();
        attempt(target, input).map_err(|cause| shrink(target, Failure { input: input.to_vec(), cause }))
    };
    let mut corpus = [(target.seeds)(), kept_cases(target)].concat();
    let (mut seen, mut valid) = (coverage::Seen::default(), corpus.clone());
    for input in &corpus {
        run(input)?;
        seen.add_last_run();
    }
    let words: Vec<&str> = target.words.split('|').collect();
    let (mut random, started, mut runs, mut accepted) = (Random(seed), Instant::now(), 0, 0);
    while match budget {
        Budget::Quick => runs < target.quick_runs,
        Budget::Time(time) => started.elapsed() < time,
    } {
        let input = mutate(if random.below(2) == 0 { &valid } else { &corpus }, &words, &mut random);
        let is_valid = run(&input)?;
        (runs, accepted) = (runs + 1, accepted + u32::from(is_valid));
        // With no coverage to go by, some of the valid inputs lead deeper.
        if if coverage::is_measured() { seen.add_last_run() } else { is_valid && random.below(8) == 0 } {
            valid.extend(is_valid.then(|| input.clone()));
            corpus.push(input);
        }
    }
    std::fs::remove_file(scratch(target, "last")).unwrap();
    assert!(accepted >= runs / 1000, "{} accepts next to nothing; give it better seeds", target.name);
    Ok(format!("{runs} inputs, {accepted} accepted, {} kept", corpus.len()))
}

fn attempt(target: &Target, input: &[u8]) -> Result<bool, String> {
    static CAUSE: Mutex<String> = Mutex::new(String::new());
    let usual_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|panic| *CAUSE.lock().unwrap() = panic.to_string()));
    end_process_after(MOST_CPU_SECONDS);
    coverage::clear();
    let (outcome, bytes) = heap::peak_of(|| std::panic::catch_unwind(|| (target.check)(input)));
    end_process_after(0);
    std::panic::set_hook(usual_hook);
    if bytes > MOST_HEAP_BYTES {
        return Err(format!("it took {bytes} bytes of memory"));
    }
    outcome.map_err(|_| CAUSE.lock().unwrap().chars().take(2000).collect())
}

/// With `SIGVTALRM`, once it has used this much more processor time. Zero means never.
fn end_process_after(seconds: i64) {
    let time = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
    let timer = libc::itimerval { it_interval: time(0), it_value: time(seconds) };
    // SAFETY: the call only reads `timer`.
    unsafe { libc::syscall(libc::SYS_setitimer, libc::ITIMER_VIRTUAL, &raw const timer, 0usize) };
}

/// Drops ever smaller pieces for as long as the input still fails.
fn shrink(target: &Target, mut failure: Failure) -> Failure {
    for piece in [256, 64, 16, 4, 2, 1, 1] {
        let mut start = 0;
        while start + piece <= failure.input.len() {
            let input = [&failure.input[..start], &failure.input[start + piece..]].concat();
            match attempt(target, &input) {
                Err(cause) => failure = Failure { input, cause },
                Ok(_) => start += piece,
            }
        }
    }
    failure
}

fn kept_cases(target: &Target) -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("ctest/fuzz/cases").join(target.name);
    let mut files: Vec<_> =
        folder.read_dir().into_iter().flatten().map(|file| file.unwrap().path()).collect();
    files.sort();
    files.iter().map(|file| std::fs::read(file).unwrap()).collect()
}

fn scratch(target: &Target, ending: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}.{ending}", target.name))
}

/// A planted panic and a planted greed are both found, and shrunk to their cause.
pub fn check_itself() {
    let panics: fn(&[u8]) -> bool = |input| !input.ends_with(b"()") || panic!("planted");
    let hoards: fn(&[u8]) -> bool = |input| {
        let bytes = if input.ends_with(b"()") { 2 * MOST_HEAP_BYTES } else { 1 };
        !std::hint::black_box(vec![0u8; bytes]).is_empty()
    };
    for (check, cause) in [(panics, "planted"), (hoards, "bytes of memory")] {
        let target =
            Target { name: "engine", check, seeds: || texts(&["a(b"]), words: "(|)", quick_runs: 50_000 };
        let failure = fuzz(&target, 1, Budget::Quick).expect_err("the planted fault was missed");
        assert!(failure.input == b"()" && failure.cause.contains(cause), "{}", failure.cause);
        std::fs::remove_file(scratch(&target, "last")).unwrap();
    }
}
