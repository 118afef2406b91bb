//! Finding and reading the file in which rocprofiler-sdk defines each chip's counters.

use crate::model::error::{Error, Result};
use crate::sys::{library, process};
use granit_parser::{Event, Parser};
use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

/// AMD's variable for a folder that holds the file.
const FOLDER_VARIABLE: &str = "ROCPROFILER_METRICS_PATH";
/// Later releases renamed it.
const FILE_NAMES: [&str; 2] = ["config.yaml", "counter_defs.yaml"];
const MAX_FILE_BYTES: u64 = 16 << 20;

/// What the file says of one counter on one chip. Whatever it leaves out is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Definition {
    pub name: String,
    pub description: String,
    pub block: String,
    pub event: String,
    pub expression: String,
}

/// The installed file, if there is one.
pub fn find() -> Result<Option<PathBuf>> {
    let setting = |name| process::setting(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let in_folder =
        |folder: &Path| FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file());
    if let Some(folder) = setting(FOLDER_VARIABLE) {
        return in_folder(&folder).map(Some).ok_or_else(|| {
            Error::unavailable(format!(
                "{FOLDER_VARIABLE} is {}, which has no {}; name the folder that has it",
                folder.display(),
                FILE_NAMES.join(" or ")
            ))
        });
    }
    // The runtime is in the prefix's `lib`, or in a folder of that for the machine's architecture.
    let runtime = library::find_loaded("libhsa-runtime64.").and_then(|file| file.canonicalize().ok());
    let beside_runtime = runtime.iter().flat_map(|file| file.ancestors().skip(2).take(2)).map(PathBuf::from);
    let mut prefixes = setting("ROCM_PATH").into_iter().chain(beside_runtime).chain(["/opt/rocm".into()]);
    Ok(prefixes.find_map(|prefix| in_folder(&prefix.join("share/rocprofiler-sdk"))))
}

/// The definitions that `file` has for the chip called `target`, such as `gfx942`.
pub fn read(file: &Path, target: &str) -> Result<Vec<Definition>> {
    let read = || {
        let mut bytes = Vec::new();
        std::fs::File::open(file)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| error.to_string())?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err("it is larger than 16 MiB".to_owned());
        }
        parse(&encoding_rs::UTF_8.decode(&bytes).0, target)
    };
    read().map_err(|cause| {
        Error::unavailable(format!(
            "ROCm's counter definitions in {} cannot be read ({cause}), so only the built-in names work; \
             reinstall rocprofiler-sdk",
            file.display()
        ))
    })
}

/// The same, from the file's text. No tree is built, since most of the file is about other chips.
pub fn parse(text: &str, target: &str) -> Result<Vec<Definition>, String> {
    let mut found = Found { target, ..Found::default() };
    // The keys that lead to the present node. An item of a list has the key `-`.
    let mut path: Vec<Cow<'_, str>> = Vec::new();
    let mut in_mapping: Vec<bool> = Vec::new();
    for event in Parser::new_from_str(text) {
        let (event, place) =
            event.map_err(|error| format!("line {}: {}", error.marker().line(), error.info()))?;
        let wants_key = path.len() < in_mapping.len();
        match event {
            Event::Scalar { value: key, .. } if wants_key => {
                path.push(key);
                continue;
            }
            Event::MappingStart { .. } | Event::SequenceStart { .. } if !wants_key => {
                let is_mapping = matches!(event, Event::MappingStart { .. });
                in_mapping.push(is_mapping);
                path.extend((!is_mapping).then_some("-".into()));
                continue;
            }
            Event::Scalar { value, .. } => found.value(&path, &value),
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                in_mapping.pop();
                path.truncate(in_mapping.len());
                found.end(&path);
            }
            Event::MappingStart { .. } | Event::SequenceStart { .. } | Event::Alias { .. } => {
                return Err(format!("line {}: an alias, or a key that is not text", place.start.line()));
            }
            _ => continue,
        }
        if in_mapping.last() == Some(&true) {
            path.pop();
        }
    }
    if found.has_any { Ok(found.definitions) } else { Err("it defines no counter".to_owned()) }
}

/// Where a node is, in either of the file's layouts.
enum Place<'a> {
    Counter {
        name: Option<&'a str>,
    },
    CounterField(&'a str),
    /// One of a counter's definitions, which serves some chips.
    Variant {
        chips: Option<&'a str>,
    },
    VariantField(&'a str),
    VariantChip,
    Elsewhere,
}

impl<'a> Place<'a> {
    fn of(path: &'a [Cow<'a, str>]) -> Self {
        match path {
            // From ROCm 7.0, the counters are a list, and so are the definitions of each.
            [root, list, _, rest @ ..] if root == "rocprofiler-sdk" && list == "counters" => match rest {
                [] => Self::Counter { name: None },
                [field] => Self::CounterField(field),
                [key, _] if key == "definitions" => Self::Variant { chips: None },
                [key, _, field] if key == "definitions" => Self::VariantField(field),
                [key, _, field, _] if key == "definitions" && field == "architectures" => Self::VariantChip,
                _ => Self::Elsewhere,
            },
            // Before that, a counter's key is its name, and a definition's key is like `gfx908/gfx90a`.
            [name] => Self::Counter { name: Some(name) },
            [_, field] => Self::CounterField(field),
            [_, key, chips] if key == "architectures" => Self::Variant { chips: Some(chips) },
            [_, key, _, field] if key == "architectures" => Self::VariantField(field),
            _ => Self::Elsewhere,
        }
    }
}

/// Gathers one chip's definitions as the file's nodes go by.
#[derive(Default)]
struct Found<'a> {
    target: &'a str,
    definitions: Vec<Definition>,
    /// Whether the file has a definition for any chip at all.
    has_any: bool,
    counter: Definition,
    variant: Definition,
    variant_is_for_target: bool,
    chosen: Option<Definition>,
}

impl Found<'_> {
    fn value(&mut self, path: &[Cow<'_, str>], value: &str) {
        let field = match Place::of(path) {
            Place::CounterField("name") => &mut self.counter.name,
            Place::CounterField("description") => &mut self.counter.description,
            Place::VariantField("description") => &mut self.variant.description,
            Place::VariantField("block") => &mut self.variant.block,
            Place::VariantField("event") => &mut self.variant.event,
            Place::VariantField("expression") => &mut self.variant.expression,
            Place::VariantChip | Place::VariantField("architectures") => {
                return self.variant_is_for_target |= value.trim() == self.target;
            }
            _ => return,
        };
        value.trim().clone_into(field);
    }

    fn end(&mut self, path: &[Cow<'_, str>]) {
        match Place::of(path) {
            Place::Variant { chips } => {
                let in_key =
                    chips.is_some_and(|chips| chips.split('/').any(|chip| chip.trim() == self.target));
                let variant = std::mem::take(&mut self.variant);
                self.has_any = true;
                if std::mem::take(&mut self.variant_is_for_target) || in_key {
                    self.chosen.get_or_insert(variant);
                }
            }
            Place::Counter { name } => {
                let counter = std::mem::take(&mut self.counter);
                let Some(chosen) = self.chosen.take() else { return };
                let name = name.map_or(counter.name, str::to_owned);
                let description =
                    if chosen.description.is_empty() { &counter.description } else { &chosen.description };
                let description = Vec::from_iter(description.split_whitespace()).join(" ");
                self.definitions.extend((!name.is_empty()).then_some(Definition {
                    name,
                    description,
                    ..chosen
                }));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const KEYED: &str = "
# A comment
STALLS:
  architectures:
    gfx9/gfx90a: {block: SQ, event: 7}
    gfx941/gfx942:
      block: SQ
      event: 9
  description: 'Lost
    cycles'
HALF:
  description: Half of them
  architectures:
    gfx942: {expression: STALLS/2}
OTHER:
  architectures:
    gfx94: {block: TA, event: 1}
";

    const LISTED: &str = "
rocprofiler-sdk:
  counters-schema-version: 1
  firmware_restrictions:
  - {firmware_type: CP, affected_architectures: [gfx942]}
  counters:
  - name: STALLS
    description: |
      Lost
      cycles
    properties: []
    definitions:
    - {architectures: [gfx9, gfx90a], block: SQ, event: 7}
    - block: SQ
      event: 9
      architectures:
      - gfx941
      - gfx942
  - definitions: [{architectures: [gfx942], expression: STALLS/2}]
    description: Half of them
    name: HALF
  - {name: OTHER, definitions: [{architectures: [gfx94], block: TA, event: 1}]}
";

    #[test]
    fn both_layouts_give_the_definitions_of_exactly_that_chip() {
        let definition = |[name, description, block, event, expression]: [&str; 5]| Definition {
            name: name.into(),
            description: description.into(),
            block: block.into(),
            event: event.into(),
            expression: expression.into(),
        };
        let expected =
            [["STALLS", "Lost cycles", "SQ", "9", ""], ["HALF", "Half of them", "", "", "STALLS/2"]];
        for text in [KEYED, LISTED] {
            assert_eq!(parse(text, "gfx942").unwrap(), expected.map(definition));
            assert_eq!(parse(&text.replace('\n', "\r\n"), "gfx942").unwrap(), expected.map(definition));
            assert_eq!(parse(text, "gfx1100"), Ok(Vec::new()));
        }
    }

    #[test]
    fn damage_is_named_and_deep_nesting_needs_no_stack() {
        assert!(parse("a: 1\nb: 'open", "gfx942").unwrap_err().starts_with("line 2"));
        assert!(parse("a: &one 1\nb: *one", "gfx942").unwrap_err().contains("alias"));
        assert!(parse(&"- ".repeat(100_000), "gfx942").unwrap_err().contains("limit"));
        for text in ["", "<gfx9></gfx9>", "other: [settings]"] {
            assert_eq!(parse(text, "gfx942").unwrap_err(), "it defines no counter");
        }
    }

    proptest! {
        #[test]
        fn a_file_with_a_piece_missing_is_read_or_refused(from in 0..LISTED.len(), length in 0..200usize) {
            let text = format!("{}{}", &LISTED[..from], LISTED.get(from + length..).unwrap_or_default());
            prop_assert!(parse(&text, "gfx942").iter().flatten().all(|found| !found.name.is_empty()));
        }
    }
}
