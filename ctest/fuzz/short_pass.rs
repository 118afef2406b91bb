//! What a plain `cargo test` tries: the seeds, each with a few edits. proptest draws them, since bolero's random mode
//! takes a new seed each time, and could fail a change that has nothing to do with the parser.

use crate::target::{MOST_HEAP_BYTES, Running, Target, most_bytes, texts};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};
use std::cell::Cell;

/// Checks the seeds and edits of them. An input that fails is shrunk, and left in a file.
pub fn run(running: &Running<'_>) {
    match search(running) {
        Err(TestError::Fail(cause, input)) => {
            let (file, saved) = (running.target.scratch_file("failed"), running.target.saved_folder());
            std::fs::write(&file, &input).unwrap();
            let (input, file) = (input.escape_ascii(), file.display());
            panic!("it fails on \"{input}\": {cause}\nTo keep that, copy {file} into {saved}/");
        }
        other => other.unwrap(),
    }
}

fn search(running: &Running<'_>) -> Result<(), TestError<Vec<u8>>> {
    let seeds = running.target.starting_inputs();
    seeds.iter().for_each(|seed| _ = running.check(seed));
    let (cases, accepted) = (running.target.quick_runs, Cell::new(0));
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    // Each step of shrinking would print its panic.
    let usual_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| ()));
    let outcome = TestRunner::new(config).run(&edited(seeds, running.target), |input| {
        accepted.set(accepted.get() + u32::from(running.check(&input)));
        Ok(())
    });
    std::panic::set_hook(usual_hook);
    outcome?;
    print!("{} of {cases} inputs accepted, ", accepted.get());
    assert!(accepted.get() >= cases / 1000, "it accepts next to nothing; give it better seeds");
    Ok(())
}

/// A seed in which each edit puts a piece in the place of some bytes.
fn edited(seeds: Vec<Vec<u8>>, target: &Target) -> impl Strategy<Value = Vec<u8>> {
    let [own, awkward] = target.dictionaries().map(|words| select(texts(&words)));
    let excerpt = (select(seeds.clone()), any::<Index>(), 0..40usize).prop_map(|(seed, at, length)| {
        seed[at.index(seed.len() + 1)..].iter().take(length).copied().collect()
    });
    let piece = prop_oneof![
        3 => own,
        1 => awkward,
        2 => excerpt,
        1 => select(vec![vec![], vec![0], vec![1], vec![0x7f], vec![0x80], vec![0xff]]),
        3 => vec(any::<u8>(), 1),
    ];
    let (removed, copies) =
        (select(&[0, 0, 1, 1, 1, 3, 10, usize::MAX][..]), select(&[1, 1, 1, 1, 1, 1, 2, 9, 40][..]));
    let edit = (any::<Index>(), removed, piece, copies);
    let edits = prop_oneof![3 => vec(edit.clone(), 1), 2 => vec(edit, 2..=6)];
    let most_bytes = most_bytes(&seeds);
    (select(seeds), edits).prop_map(move |(mut input, edits)| {
        for (at, removed, piece, copies) in edits {
            let start = at.index(input.len() + 1);
            input.splice(start..start + removed.min(input.len() - start), piece.repeat(copies));
            input.truncate(most_bytes);
        }
        input
    })
}

/// A planted panic and a planted greed are both found.
pub fn check_itself() {
    let panics: fn(&[u8]) -> bool = |input| !input.ends_with(b"()") || panic!("planted");
    let hoards: fn(&[u8]) -> bool = |input| {
        let bytes = if input.ends_with(b"()") { 2 * MOST_HEAP_BYTES } else { 1 };
        !std::hint::black_box(vec![0u8; bytes]).is_empty()
    };
    for (check, expected) in [(panics, "planted"), (hoards, "bytes of memory")] {
        let target =
            Target { name: "planted", check, seeds: || texts(&["a(b"]), words: "(|)", quick_runs: 50_000 };
        let Err(TestError::Fail(cause, input)) = search(&Running::start(&target)) else {
            panic!("the planted fault was missed")
        };
        assert!(input.ends_with(b"()") && cause.message().contains(expected), "{cause}");
    }
}
