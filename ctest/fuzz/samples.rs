//! A CPU's clock samples, with the machine code, the ELF files and the source that they fell in.

use crate::choices::{Choices, noise};
use crate::explain::cpu::by_line;
use crate::explain::subject::Subjects;
use crate::launches::{self, COUNTS, TEXTS};
use crate::reports;
use crate::target::{Target, texts};
use clpmu::model::event::{Balance, Code, CodeKind, Event, Hits, Kernel, Sampled, Samples, SourceFile};
use clpmu::record::Reader;
use serde_json::Value as Json;
use std::ops::Range;
use std::process::Command;
use std::sync::{Arc, LazyLock};

/// The rows of `--by line`. Each kernel's shares add up, and its facts for the rules are numbers.
pub fn check_lines(events: &[Event]) -> Vec<Json> {
    let rows = reports::rows(|format, out| by_line::write(events.iter().cloned(), format, out));
    for of_kernel in
        rows.chunk_by(|left, right| ["kernel", "device"].iter().all(|key| left[key] == right[key]))
    {
        let percent: f64 = of_kernel.iter().filter_map(|row| row["percent"].as_f64()).sum();
        assert!(percent == 0.0 || (percent - 100.0).abs() <= 0.01 * of_kernel.len() as f64, "{percent}");
    }
    let mut subjects = Subjects::default();
    events.iter().for_each(|event| subjects.add(event));
    for subject in subjects.finish() {
        assert!(subject.facts.values().all(|fact| fact.is_finite()), "{:?}", subject.facts);
    }
    rows
}

/// The events that the target `launches` does not make.
pub const SAMPLED_EVENTS: Target =
    Target { name: "sampled_events", check: sampled_events, seeds: noise, words: "", quick_runs: 300 };

fn sampled_events(input: &[u8]) -> bool {
    let events = invent(&mut Choices(&input[..input.len().min(400)]));
    let bytes = launches::recorded(&events);
    let mut reader = Reader::new(&bytes[..]).unwrap();
    assert_eq!((Vec::from_iter(&mut reader), reader.warning()), (events.clone(), None));
    check_lines(&events);
    reports::check_activities(&events);
    true
}

pub fn invent(choices: &mut Choices<'_>) -> Vec<Event> {
    let mut events = vec![one_launch()];
    while !choices.0.is_empty() {
        events.push(match choices.below(7) {
            0 => source(choices.pick(&TEXTS), choices.pick(&TEXTS)),
            1 | 2 => Event::Sampled(Sampled::Code(Arc::new(Code {
                id: choices.pick(&[1, u64::MAX]),
                kind: choices.pick(&[CodeKind::Library, CodeKind::Object, CodeKind::Generated]),
                architecture: choices.pick(&["x86_64", "aarch64"]).into(),
                name: choices.pick(&[&TEXTS[..], &["libLLVM.so", "k/8-0-1-goffs0/k.so"]].concat()).into(),
                bytes: (0..choices.below(16)).map(|_| choices.below(256) as u8).collect(),
            }))),
            3 => Event::Filtered { kernel: choices.pick(&TEXTS).into(), launches: choices.pick(&COUNTS) },
            4 => Event::Warning(choices.pick(&TEXTS).into()),
            _ => Event::Sampled(Sampled::Samples(kernel(), samples(choices))),
        });
    }
    events
}

fn samples(choices: &mut Choices<'_>) -> Samples {
    let [period_ns, longest, taking_part, idle, kept_waiting] = [(); 5].map(|()| choices.pick(&COUNTS));
    let workers = (0..choices.below(3)).map(|_| choices.pick(&COUNTS)).collect();
    let places = (0..choices.below(4)).map(|_| {
        let [offset, running, in_faults, faults] = [(); 4].map(|()| choices.pick(&COUNTS));
        ((choices.pick(&[1, u64::MAX]), offset), Hits { running, in_faults, faults })
    });
    Samples {
        period_ns,
        workers,
        places: places.collect(),
        balance: Balance { longest, taking_part, idle, kept_waiting },
    }
}

fn one_launch() -> Event {
    launches::invent(&mut Choices(&[])).remove(0)
}

fn kernel() -> Arc<Kernel> {
    one_launch().into_launch().unwrap().kernel
}

fn source(name: &str, text: &str) -> Event {
    Event::Sampled(Sampled::Source(SourceFile {
        build: kernel().variant.build,
        name: name.into(),
        text: text.into(),
    }))
}

/// The rows for code that was made from `text`, with a sample at every seventh of `addresses`. None goes missing.
fn lines_of(kind: CodeKind, bytes: &[u8], addresses: Range<u64>, text: &str) -> Vec<Json> {
    let code = Code { id: 1, kind, architecture: "x86_64".into(), name: String::new(), bytes: bytes.into() };
    let hits = Hits { running: 1, ..Hits::default() };
    let places = addresses.step_by(7).map(|address| ((code.id, address), hits)).collect();
    let samples = Samples { period_ns: 1, places, ..Samples::default() };
    let count = samples.places.len() as u64;
    let sampled = [Sampled::Code(Arc::new(code)), Sampled::Samples(kernel(), samples)].map(Event::Sampled);
    let rows = check_lines(&[&[one_launch(), source("", text)][..], &sampled].concat());
    assert_eq!(rows.iter().filter_map(|row| row["samples"].as_u64()).sum::<u64>(), count);
    rows
}

pub const MACHINE_CODE: Target = Target {
    name: "machine_code",
    check: |input| !lines_of(CodeKind::Generated, input, 0..input.len() as u64, "").is_empty(),
    seeds: || [noise(), vec![OBJECT[text_section().0].to_vec()]].concat(),
    words: "",
    quick_runs: 300,
};

/// A kernel as PoCL 3 leaves it: a loop, and a twin in which that is inlined.
const SOURCE: &str = "void k(float *a, int *at, long n) {\n  for (long i = 0; i < n; i++)\n    a[at[i]] += a[i * 64];\n}\n\
                      void k_workgroup(float *a, int *at) { k(a, at, 99); }\n";

/// That source, compiled with line tables into a small ELF file.
static OBJECT: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("program.cl"), SOURCE).unwrap();
    let options = "-xc program.cl -o k.so -O2 -g1 -fvisibility=hidden -fno-asynchronous-unwind-tables -shared -nostdlib \
                   -Wl,-N,--build-id=none";
    // The folder's name would make the file differ from run to run.
    let same_folder = format!("-fdebug-prefix-map={}=.", folder.path().canonicalize().unwrap().display());
    let compiler =
        Command::new("cc").args(options.split(' ')).arg(same_folder).current_dir(&folder).output().unwrap();
    assert!(compiler.status.success(), "{}", compiler.stderr.escape_ascii());
    std::fs::read(folder.path().join("k.so")).unwrap()
});

/// Where its machine code is in the file, and in memory.
fn text_section() -> (Range<usize>, Range<u64>) {
    let file = elf::ElfBytes::<elf::endian::AnyEndian>::minimal_parse(&OBJECT).unwrap();
    let text = file.section_header_by_name(".text").unwrap().unwrap();
    (
        text.sh_offset as usize..(text.sh_offset + text.sh_size) as usize,
        text.sh_addr..text.sh_addr + text.sh_size,
    )
}

fn object_lines(object: &[u8], text: &str) -> Vec<Json> {
    lines_of(CodeKind::Object, object, text_section().1, text)
}

pub const KERNEL_FILES: Target = Target {
    name: "kernel_files",
    check: |input| object_lines(input, SOURCE).iter().any(|row| row["line"] == 3),
    seeds: || vec![OBJECT.clone()],
    words: "",
    quick_runs: 1000,
};

pub const LINE_DIRECTIVES: Target = Target {
    name: "line_directives",
    check: line_directives,
    seeds: || texts(&[SOURCE, "a\n#line 7 \"part.h\"\nb\n# 2 \"\"\nc\nd\n#line 3\ne"]),
    words: "\n#line |\n# |2|3|\"program.cl\"|\"\"|k|);",
    quick_runs: 300,
};

/// A row's text is a line of the source, or says that it is not known.
fn line_directives(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input).replace(['\r', '\u{feff}'], "");
    let rows = object_lines(&OBJECT, &text);
    assert_eq!(object_lines(&OBJECT, &format!("\u{feff}{}", text.replace('\n', "\r\n"))), rows);
    let shown = rows.iter().filter(|row| !row["line"].is_null()).map(|row| row["source"].as_str().unwrap());
    let known = Vec::from_iter(shown.filter(|&shown| shown != "(its text is not known)"));
    assert!(known.iter().all(|&shown| text.lines().any(|line| line.trim() == shown)));
    !known.is_empty()
}
