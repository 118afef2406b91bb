//! The text of a line that a line table names.

use super::object::Location;
use clpmu::model::event::SourceFile;
use std::collections::HashMap;
use std::path::{Component, Path};

/// A line as reports show it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Line {
    /// Empty for the program's own source.
    pub file: String,
    /// `None` for code that has no line.
    pub number: Option<u32>,
    /// The line without its indent; or else, in brackets, what the code is or why it has no text.
    pub text: String,
}

impl Line {
    /// What stands in for the line of code that has none.
    pub fn remark(remark: impl std::fmt::Display) -> Self {
        Self { text: format!("({remark})"), ..Self::default() }
    }
}

/// The lines of one file, or of the parts to which `#line` gives one name.
struct Text<'a> {
    name: &'a str,
    /// A number can come several times after `#line`, and then has no text.
    lines: HashMap<u32, Option<&'a str>>,
}

/// What one build was made from.
pub struct Sources<'a>(Vec<Text<'a>>);

impl<'a> Sources<'a> {
    pub fn new(files: &'a [SourceFile]) -> Self {
        let mut texts = Vec::new();
        for file in files {
            let (mut current, mut number) = (texts.len(), 1u32);
            texts.push(Text { name: &file.name, lines: HashMap::new() });
            for line in file.text.trim_start_matches('\u{feff}').lines() {
                let Some((next, name)) = line_directive(line) else {
                    let known = texts[current].lines.entry(number).or_insert(Some(line.trim()));
                    *known = known.filter(|&known| known == line.trim());
                    number = number.saturating_add(1);
                    continue;
                };
                number = next;
                if let Some(name) = name {
                    current = texts.iter().position(|text| text.name == name).unwrap_or(texts.len());
                    texts.extend((current == texts.len()).then(|| Text { name, lines: HashMap::new() }));
                }
            }
        }
        Self(texts)
    }

    /// The first of `locations` that is in these sources, which passes over the runtime's own headers.
    /// `definitions` tell apart the sources of a link, whose names are the runtime's.
    pub fn line(&self, locations: &[Location], definitions: &[(Location, String)]) -> Option<Line> {
        let with_text = locations.iter().find_map(|location| {
            let candidates = self.candidates(&location.file, definitions);
            let mut texts = candidates.iter().map(|text| text.lines.get(&location.line).copied().flatten());
            let first = texts.next()??;
            let file = candidates[0].name.to_owned();
            texts.all(|other| other == Some(first)).then(|| Line {
                file,
                number: Some(location.line),
                text: first.into(),
            })
        });
        with_text.or_else(|| {
            let Location { file, line } = locations.first()?;
            let file = if is_own_source(file) { String::new() } else { file.clone() };
            Some(Line { file, number: Some(*line), ..Line::remark("its text is not known") })
        })
    }

    /// The texts that the compiler's `file` could be.
    fn candidates(&self, file: &str, definitions: &[(Location, String)]) -> Vec<&Text<'a>> {
        let defined = definitions.iter().filter(|(place, _)| shared_ending(&place.file, file) > 0);
        let fit = |text: &Text<'_>| match is_own_source(file) {
            false => shared_ending(text.name, file),
            true if text.name.is_empty() => {
                let lines = defined
                    .clone()
                    .filter_map(|(place, name)| Some(((*text.lines.get(&place.line)?)?, name)));
                1 + lines.filter(|(line, name)| line.contains(*name) && !line.ends_with(");")).count()
            }
            true => 0,
        };
        let best = self.0.iter().map(fit).max().unwrap_or(0);
        self.0.iter().filter(|text| best > 0 && fit(text) == best).collect()
    }
}

/// PoCL compiles a program's source from a temporary file.
fn is_own_source(file: &str) -> bool {
    let name = file.rsplit('/').next().unwrap_or_default();
    name.ends_with(".cl") && (name.starts_with("tempfile") || name == "program.cl")
}

/// How many parts two paths end with alike.
fn shared_ending(left: &str, right: &str) -> usize {
    let parts = |path| Path::new(path).components().rev().filter(|part| *part != Component::CurDir);
    parts(left).zip(parts(right)).take_while(|(left, right)| left == right).count()
}

/// The number and the file's name in `#line 7 "name"` or `# 7 "name"`.
fn line_directive(line: &str) -> Option<(u32, Option<&str>)> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start();
    let rest = rest.strip_prefix("line").unwrap_or(rest);
    Some((rest.split_whitespace().next()?.parse().ok()?, rest.split('"').nth(1)))
}

#[test]
fn a_line_has_the_text_of_the_one_file_that_fits() {
    let files = [
        ("", "void f();\nb\n#line 7 \"part.cl\"\n c\r\n"),
        ("", "void f() {\ne"),
        ("/x/a.h", "g"),
        ("/y/a.h", "h"),
    ];
    let files = files.map(|(name, text)| SourceFile { build: 1, name: name.into(), text: text.into() });
    let at = |file: &str, line| Location { file: file.into(), line };
    let (sources, definitions) = (Sources::new(&files), [(at("tempfile_1.cl", 1), "f".to_owned())]);
    let text = |locations: &[Location]| sources.line(locations, &definitions).unwrap().text;
    assert_eq!(text(&[at("/c/tempfile_1.cl", 2)]), "e");
    assert_eq!(text(&[at("/pocl/_kernel.h", 1), at("/work/part.cl", 7)]), "c");
    assert_eq!(text(&[at("/y/./a.h", 1)]), "h");
    for unsure in [at("/c/tempfile_2.cl", 2), at("/z/a.h", 1), at("/x/a.h", 2)] {
        assert_eq!(text(&[unsure]), "(its text is not known)");
    }
}
