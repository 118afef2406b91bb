//! Counter names as people type them.

mod modifiers;
pub mod perf_syntax;

pub use modifiers::Modifiers;

use crate::model::error::{Error, Result};

/// The longest counter list that is accepted, in bytes.
pub const MAX_LIST_BYTES: usize = 64 * 1024;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Splits a counter list at commas and line ends, and drops blanks and repeats.
///
/// A comma between slashes or braces belongs to the name, as in `cpu/event=0x3c,umask=1/` and `{cycles,instructions}`.
pub fn split_list(text: &str) -> Result<Vec<String>> {
    if text.len() > MAX_LIST_BYTES {
        return Err(Error::invalid(format!(
            "the counter list has {} bytes and the limit is {MAX_LIST_BYTES}; ask for fewer counters",
            text.len()
        )));
    }
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    let mut names: Vec<String> = Vec::new();
    let mut seen = std::collections::HashSet::new();
    let (mut open_slash, mut open_braces) = (None, Vec::new());
    let never_closed = |at: usize, form: &str| {
        let (sign, place) = (&text[at..=at], text[..at].chars().count() + 1);
        Error::invalid(format!(
            "the '{sign}' at character {place} of the counter list is never closed; write {form}"
        ))
    };
    let mut start = 0;
    for (at, character) in text.char_indices().chain([(text.len(), '\n')]) {
        match (character, open_slash) {
            ('/', None) if !is_length_slash(text, at) => open_slash = Some(at),
            ('/', Some(_)) => open_slash = None,
            ('\n' | '\r', Some(slash)) => return Err(never_closed(slash, "pmu/event/")),
            ('{', None) => open_braces.push(at),
            ('}', None) => _ = open_braces.pop(),
            (',' | '\n' | '\r', None) if open_braces.is_empty() => {
                let name = trim(&text[start..at]);
                if !name.is_empty() && seen.insert(counter_key(name)) {
                    names.push(name.to_owned());
                }
                start = at + 1;
            }
            _ => {}
        }
    }
    open_braces.first().map_or(Ok(names), |&brace| Err(never_closed(brace, "{a,b}, in quotes for the shell")))
}

/// Whether the slash at `at` comes before a breakpoint's length, as in `mem:0x1000/8`. That one has no partner.
fn is_length_slash(text: &str, at: usize) -> bool {
    text[at + 1..].starts_with(|next: char| next.is_ascii_digit())
        && text[..at].trim_end_matches(|sign: char| sign.is_ascii_alphanumeric()).ends_with("mem:")
}

/// The form in which two spellings are sure to be one counter. Letter case counts where modifiers can be: `:h` is
/// the hypervisor, and `:H` the host.
pub fn counter_key(name: &str) -> String {
    if name.contains([':', '/']) { name.trim().to_owned() } else { fold(name) }
}

/// `text` without white space at its ends, or the mark that some editors put at the start of a file.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|character: char| character.is_whitespace() || character == BYTE_ORDER_MARK)
}

/// The form in which names are compared: letter case and `_` or a space for `-` make no difference.
pub fn fold(name: &str) -> String {
    name.trim().chars().map(fold_character).collect()
}

/// Whether `left` and `right` are the same name once folded.
pub fn same(left: &str, right: &str) -> bool {
    left.trim().chars().map(fold_character).eq(right.trim().chars().map(fold_character))
}

fn fold_character(character: char) -> char {
    match character {
        '_' | ' ' => '-',
        other => other.to_ascii_lowercase(),
    }
}

/// Whether `name` matches `pattern`: as a whole if the pattern has `*` or `?`, else anywhere.
pub fn search(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (fold(pattern), fold(name));
    if pattern.contains(['*', '?']) { glob(&pattern, &name) } else { name.contains(&pattern) }
}

/// Whether all of `text` matches `pattern`, in which `*` stands for any run and `?` for one character.
pub fn glob(pattern: &str, text: &str) -> bool {
    wildmatch::WildMatch::new(pattern).matches(text)
}

/// The error for a name that is none of `known`, with the nearest of them.
pub fn unknown_counter<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let hint = match nearest(name, known).as_slice() {
        [] if name.trim().contains([' ', ';', '\t']) => "separate counters with commas. ".to_owned(),
        [] => String::new(),
        near => format!("did you mean {}? ", near.join(", ")),
    };
    Error::unknown(format!("no counter is called '{name}'; {hint}`clpmu list` shows them all"))
}

/// Whether `name` is near enough to one of `known` to have been meant as it.
pub fn is_typo<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> bool {
    !nearest(name, known).is_empty()
}

/// The few of `known` that are most like `name`, if any is much like it.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    const MOST: usize = 3;
    const LONGEST_TYPO: usize = 128;
    let wanted = fold(name);
    if wanted.len() > LONGEST_TYPO {
        return Vec::new();
    }
    let allowed = (wanted.len() / 3).max(2);
    let mut ranked: Vec<(usize, usize, &str)> = known
        .into_iter()
        .filter_map(|candidate| {
            let folded = fold(candidate);
            // Names that differ more than that in length cannot be near, and a GPU has thousands.
            let least_edits = wanted.chars().count().abs_diff(folded.chars().count());
            let edits =
                if least_edits > allowed { least_edits } else { strsim::osa_distance(&wanted, &folded) };
            let rank = match edits {
                edits if edits <= allowed => edits,
                _ if wanted.len() >= 4 && folded.contains(&wanted) => allowed + 1,
                _ => return None,
            };
            Some((rank, candidate.len(), candidate))
        })
        .collect();
    ranked.sort_unstable();
    ranked.dedup();
    ranked.into_iter().take(MOST).map(|(_, _, candidate)| candidate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn lists_tolerate_how_people_type() {
        let names = split_list("\u{feff} Page_Faults ,cycles,\r\npage-faults,,").unwrap();
        assert_eq!(names, ["Page_Faults", "cycles"]);
    }

    #[test]
    fn lists_from_several_files_can_be_joined() {
        assert_eq!(split_list("\u{feff}cs\n\u{feff}cycles\n\u{feff}").unwrap(), ["cs", "cycles"]);
    }

    #[test]
    fn commas_between_slashes_stay_in_the_name() {
        let names = split_list("cpu/event=0x3c,umask=1/u,cs").unwrap();
        assert_eq!(names, ["cpu/event=0x3c,umask=1/u", "cs"]);
    }

    #[test]
    fn groups_and_breakpoints_stay_whole() {
        let names = ["{a,cpu/b,c/,\nmem:1/2}:u", "mem:0x10/8:w", "a:uh", "a:uH"];
        assert_eq!(split_list(&names.join(",")).unwrap(), names);
        assert!(split_list("cs,{a,b").unwrap_err().message().contains("'{' at character 4"));
    }

    #[test]
    fn an_open_slash_is_refused_with_its_place() {
        let error = split_list("cs,cpu/event=1,cycles").unwrap_err();
        assert!(error.message().contains("character 7"), "{error}");
    }

    #[test]
    fn a_typo_gets_the_nearest_names_first() {
        let known = ["cycles", "major-faults", "page-faults", "task-clock"];
        assert_eq!(nearest("page-fualts", known), ["page-faults"]);
        assert_eq!(nearest("faults", known), ["page-faults", "major-faults"]);
        assert!(nearest("zzz", known).is_empty());
    }

    #[test]
    fn patterns_match_whole_names_only_with_wildcards() {
        assert!(search("FAULT", "page-faults"));
        assert!(search("page_*s", "page-faults"));
        assert!(!search("fault*", "page-faults"));
        assert!(glob("a*b?c*", "aXbbYc"));
    }

    proptest! {
        #[test]
        fn splitting_again_changes_nothing(text in "[a-cA_ ,/{}\r\né=-]{0,40}") {
            if let Ok(names) = split_list(&text) {
                prop_assert_eq!(split_list(&names.join(",")).unwrap(), names);
            }
        }
    }
}
