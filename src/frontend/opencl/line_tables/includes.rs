//! The files that a source includes. They are read as it is built, since they may be gone soon after.
//!
//! This is no preprocessor: it follows an `#include` whatever the conditions around it, and a macro in its place only
//! if the options define that.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A larger file is left out, and so are those after this many.
const MOST_BYTES: u64 = 16 << 20;
const MOST_FILES: usize = 1024;

/// A file's name and text.
pub type File = (String, Arc<str>);

/// Adds what `files` include when they are built with `options`, and what those include.
pub fn add(files: &mut Vec<File>, options: &str) {
    let words = words(options);
    let folders = Vec::from_iter(values(&words, "-I").into_iter().chain(["."]).map(PathBuf::from));
    let (macros, mut seen, mut next) = (values(&words, "-D"), HashSet::new(), 0);
    while let Some((name, text)) = files.get(next).cloned().filter(|_| files.len() < MOST_FILES) {
        next += 1;
        for included in text.trim_start_matches('\u{feff}').lines().filter_map(|line| included(line, &macros))
        {
            let beside = Path::new(&name).parent();
            let mut paths =
                beside.into_iter().chain(folders.iter().map(PathBuf::as_path)).map(|at| at.join(included));
            // A program's own source is in no folder. Only plain files, as reading anything else could take its data.
            let is_plain =
                |path: &PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MOST_BYTES);
            let found = paths.by_ref().skip(usize::from(beside == Some(Path::new("")))).find(is_plain);
            if let Some(path) = found.and_then(|path| std::path::absolute(path).ok())
                && seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()))
                && let Ok(bytes) = std::fs::read(&path)
            {
                files.push((path.display().to_string(), String::from_utf8_lossy(&bytes).into()));
            }
        }
    }
}

/// The name in `line`, if that is an `#include`.
fn included<'a>(line: &'a str, macros: &[&'a str]) -> Option<&'a str> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?.trim_start();
    match rest.strip_prefix(['"', '<']) {
        Some(name) => name.split(['"', '>']).next(),
        None => {
            let name = rest.split_whitespace().next()?;
            let value =
                macros.iter().find_map(|definition| definition.strip_prefix(name)?.strip_prefix('='))?;
            Some(value.trim_matches(['<', '>']))
        }
    }
}

/// Spaces divide the options, except between quotes.
fn words(options: &str) -> Vec<String> {
    let mut is_quoted = false;
    let words = options.split(|character: char| {
        is_quoted ^= character == '"';
        character.is_whitespace() && !is_quoted
    });
    words.filter(|word| !word.is_empty()).map(|word| word.replace('"', "")).collect()
}

/// What follows each `flag`, in the same word or the next.
fn values<'a>(words: &'a [String], flag: &str) -> Vec<&'a str> {
    let value = |(index, word): (usize, &'a String)| match word.strip_prefix(flag)? {
        "" => words.get(index + 1).map(String::as_str),
        joined => Some(joined),
    };
    words.iter().enumerate().filter_map(value).collect()
}

#[test]
fn includes_are_followed_through_folders_and_circles() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join("a b").join(name);
    std::fs::create_dir_all(at("sub")).unwrap();
    std::fs::write(at("sub/one.h"), "#include \"two.h\"").unwrap();
    std::fs::write(at("sub/two.h"), "#include \"../sub/one.h\"\n#include \"absent.h\"").unwrap();
    std::fs::write(at("named.h"), "").unwrap();
    let mut files =
        vec![(String::new(), " # include <sub/one.h> // x\n#include NAME\n#include \"sub\"".into())];
    add(&mut files, &format!("-w -I \"{}\" -DNAME=\"named.h\"", at("").display()));
    let names = Vec::from_iter(files[1..].iter().map(|(name, _)| PathBuf::from(name)));
    assert_eq!(names, ["sub/one.h", "named.h", "sub/two.h"].map(at));
}
