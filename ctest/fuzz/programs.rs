//! What is read from a program's kernels: the files that they include, their settings, and NVIDIA's PTX.

use crate::target::{Target, texts};
use crate::{includes, ptx};
use clpmu::model::counter::Span;
use clpmu::model::event::Build;
use clpmu::report::builds;
use std::collections::HashSet;
use std::path::Path;

/// The options, a line end, and the source.
fn options_and_source(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// `source` as editors on Windows save it.
fn with_mark_and_crlf(source: &str) -> String {
    format!("\u{feff}{}", source.replace('\n', "\r\n"))
}

pub const INCLUDES: Target = Target {
    name: "includes",
    check: included_files,
    seeds: || {
        texts(&["-w -D NAME=\"one.h\"\n#include NAME\n # include <sub/two.h> x\n#include \"absent.h\""])
    },
    words: "#include |#|<|>|-I|-D|=|NAME|one.h|two.h|sub/|sub|\n#include \"one.h\"\n",
    quick_runs: 1000,
};

fn included_files(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input).replace(['\r', '\u{feff}'], "");
    // The input must not name a file of the machine's. Options lose their quotes, so those hide nothing.
    if text.replace("sub/", "").contains('/') || text.replace('"', "").contains("..") {
        return false;
    }
    let (options, source) = options_and_source(&text);
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("sub")).unwrap();
    std::fs::write(folder.path().join("one.h"), source).unwrap();
    std::fs::write(folder.path().join("sub/two.h"), "#include \"../one.h\"").unwrap();
    let found = |source: &str| {
        let mut files = vec![(String::new(), source.into())];
        includes::add(&mut files, &format!("-I \"{}\" {options}", folder.path().display()));
        files.split_off(1)
    };
    let files = found(source);
    assert_eq!(found(&with_mark_and_crlf(source)), files);
    let paths =
        HashSet::<_>::from_iter(files.iter().map(|(name, _)| Path::new(name).canonicalize().unwrap()));
    assert_eq!(paths.len(), files.len(), "a file is there twice");
    assert!(files.iter().all(|(name, text)| std::fs::read(name).unwrap() == text.as_bytes()));
    if source.lines().any(|line| ["#include \"one.h\"", "#include <sub/two.h>"].contains(&line)) {
        assert!(paths.iter().any(|path| path.ends_with("one.h")));
    }
    !files.is_empty()
}

pub const BUILD_SETTINGS: Target = Target {
    name: "build_settings",
    check: build_settings,
    seeds: || {
        texts(&[
            "-D A=1 -DT=\"long int\" -I lib -O0\n#define B 2 // two\n # define\tA 9\n#define f(x) x\n#define C",
        ])
    },
    words: "-D|-I|-U|=|#define |#|//|/*|(|A|B",
    quick_runs: 3000,
};

fn build_settings(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input).replace(['\r', '\u{feff}'], "");
    let (options, source) = options_and_source(&text);
    let settings = |source: &str| {
        builds::settings(&Build {
            call: "".into(),
            thread: 1,
            span: Span::between(0, 1),
            range: "".into(),
            succeeded: true,
            options: options.into(),
            source: source.into(),
            targets: Vec::new(),
        })
    };
    let found = settings(source);
    assert_eq!(settings(&with_mark_and_crlf(source)), found);
    assert!(found.starts_with(&settings("")), "the options come first");
    let definitions = Vec::from_iter(found.iter().filter(|setting| !setting.starts_with('-')));
    let names = HashSet::<_>::from_iter(definitions.iter().map(|setting| setting.split('=').next()));
    assert_eq!(names.len(), definitions.len(), "a name is defined twice");
    !found.is_empty()
}

pub const PTX: Target = Target {
    name: "ptx",
    check: ptx_arguments,
    seeds: || {
        texts(&[
            ".global .b8 __table[2];\n.entry add2()\n.entry add(\n.param .u64 .ptr .global a,\n.param .u32 b\n)\n{\n}",
        ])
    },
    words: ".entry |add|(|)|,|.global |.const |.visible |.samplerref |__|vprintf",
    quick_runs: 2000,
};

/// A kernel may be repeated only if its arguments are all that it can change.
fn ptx_arguments(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let Some(Ok(is_memory)) = ptx::read_ptx(&text, "add") else { return false };
    assert!(is_memory.len() <= 1 + text.matches(',').count());
    for obstacle in [".visible .global .u32 calls;", "call vprintf;"] {
        assert!(matches!(ptx::read_ptx(&format!("{text}\n{obstacle}"), "add"), Some(Err(_))));
    }
    assert_eq!(ptx::read_ptx(&format!(".entry addition(.const a)\n{text}"), "add"), Some(Ok(is_memory)));
    true
}
