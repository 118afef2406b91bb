//! Setting up libFuzzer, which bolero runs in the build that `ctest/fuzz/run` makes.

use crate::settings::CPU_TRACES;
use crate::target::{Target, most_bytes};
use std::ffi::{CStr, c_char};
use std::fs;

/// bolero splits this at spaces, so the paths in it are relative.
const OPTIONS: &str = "BOLERO_LIBFUZZER_ARGS";

/// Gives libFuzzer the target's seeds and words, and the folder for an input that fails.
pub fn prepare(target: &Target) {
    let (seeds, saved) = (target.starting_inputs(), target.saved_folder());
    // The corpus stays, so that a run goes on from where the last one got to.
    let corpus = format!("target/fuzz/corpus/{}", target.name);
    [&corpus, &saved].iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
    for (index, seed) in seeds.iter().enumerate() {
        fs::write(format!("{corpus}/seed{index}"), seed).unwrap();
    }
    let words = target.dictionaries().concat().into_iter().filter(|word| !word.is_empty());
    let line = |word: &str| {
        format!("\"{}\"\n", String::from_iter(word.bytes().map(|byte| format!("\\x{byte:02x}"))))
    };
    fs::write(format!("{corpus}.dict"), String::from_iter(words.map(line))).unwrap();

    let ours = format!(
        "{corpus} -dict={corpus}.dict -artifact_prefix={saved}/ -len_control=0 -max_len={}",
        most_bytes(&seeds)
    );
    let given = std::env::var(OPTIONS).expect("start it with ctest/fuzz/run");
    // SAFETY: the program has one thread.
    unsafe { std::env::set_var(OPTIONS, format!("{ours} {given}")) };
}

/// Panics once the library takes its input for a CPU trace of another version. With no seed to start from, a fuzzer finds
/// the four bytes that start a trace only if it sees the library's branches and comparisons.
pub const PLANTED: Target =
    Target { name: "planted", check: planted, seeds: Vec::new, words: "", quick_runs: 0 };

fn planted(input: &[u8]) -> bool {
    unsafe extern "C" {
        safe fn clpmu_last_error() -> *const c_char;
    }
    let is_accepted = (CPU_TRACES.check)(input);
    // SAFETY: the text ends with a zero, and lasts until this thread's next failure.
    let error = unsafe { CStr::from_ptr(clpmu_last_error()) }.to_string_lossy();
    assert!(!error.contains("another version"), "the planted bug");
    is_accepted
}
