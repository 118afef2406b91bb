//! Choosing kernels by name, as `--kernel` does.

use super::cpp_names;
use super::expression::Expression;
use crate::model::error::Result;
use crate::model::names;

/// Patterns of kernel names. With none, every kernel matches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelPatterns(Vec<Pattern>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Pattern {
    Wildcards(String),
    Regex(Expression),
}

impl KernelPatterns {
    /// Patterns with commas or line ends between them. Each is a whole name in which `*` and `?` are wildcards, or
    /// `regex:` and a regular expression. A comma inside brackets is part of the pattern.
    pub fn parse(text: &str) -> Result<Self> {
        let mut patterns = Vec::new();
        for mut rest in text.lines() {
            while !rest.is_empty() {
                let (pattern, after) = match Expression::after_prefix(rest) {
                    Some(expression) => {
                        let (source, after) = Expression::split_first(expression);
                        (Some(Pattern::Regex(Expression::new(source.trim())?)), after)
                    }
                    None => {
                        let (name, after) = split_first_name(rest);
                        let name = Some(names::trim(name)).filter(|name| !name.is_empty());
                        (name.map(|name| Pattern::Wildcards(name.to_owned())), after)
                    }
                };
                patterns.extend(pattern);
                rest = after;
            }
        }
        Ok(Self(patterns))
    }

    /// Whether `kernel` is wanted.
    pub fn admit(&self, kernel: &str) -> bool {
        self.admit_with_symbol(kernel, kernel)
    }

    /// The same for a kernel whose mangled name is known.
    pub fn admit_with_symbol(&self, kernel: &str, symbol: &str) -> bool {
        self.0.is_empty() || self.0.iter().any(|pattern| pattern.admits(kernel, symbol))
    }
}

impl Pattern {
    fn admits(&self, kernel: &str, symbol: &str) -> bool {
        let is_match = |pattern: &str, name: &str| pattern == name || names::glob(pattern, name);
        match self {
            Self::Wildcards(pattern) => {
                let unspaced = cpp_names::without_spaces(pattern);
                is_match(pattern, kernel)
                    || is_match(pattern, symbol)
                    || cpp_names::short_forms(kernel).iter().any(|form| is_match(&unspaced, form))
            }
            // Nsight Compute searches only the function's name, so that `regex:int` does not find parameters.
            Self::Regex(expression) => {
                let is_for_whole_name =
                    ["<", "::", r"\("].iter().any(|sign| expression.source().contains(sign));
                expression.is_found_in(&cpp_names::function(kernel))
                    || (is_for_whole_name && expression.is_found_in(kernel))
            }
        }
    }
}

/// What is before the first comma outside brackets, and what is after it. A bracket that never closes, as in `add<*`,
/// protects no comma.
fn split_first_name(list: &str) -> (&str, &str) {
    let (mut opened, mut commas) = (Vec::new(), Vec::new());
    for (at, character) in list.char_indices() {
        match character {
            '<' | '(' => opened.push(commas.len()),
            '>' | ')' => commas.truncate(opened.pop().unwrap_or(commas.len())),
            ',' if opened.is_empty() && commas.is_empty() => return (&list[..at], &list[at + 1..]),
            ',' => commas.push(at),
            _ => {}
        }
    }
    commas.first().map_or((list, ""), |&at| (&list[..at], &list[at + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(patterns: &str) -> bool {
        KernelPatterns::parse(patterns).unwrap().admit("lab::add<std::pair<int, int>, 4>(float*, int)")
    }

    #[test]
    fn a_cpp_kernel_goes_by_each_of_its_names() {
        let its_own = [
            "add",
            "other, lab::add",
            "add<std::pair<int,int>,4>,other",
            "*<*, 4>",
            "other<*,add<*, 4>",
            "lab::add<std::pair<int, int>, 4>(float*, int)",
        ];
        assert_eq!(its_own.map(admits), [true; 6]);
        assert_eq!(["ad", "lab", "add<*, 5>", "pair", "int", "add(int)"].map(admits), [false; 6]);
    }

    #[test]
    fn an_expression_searches_the_functions_name_unless_it_has_cpp_signs() {
        let its_own = [
            "regex:d",
            "regex:^add$",
            "regex:sub|^ad{1,2}$",
            "other,regex:^x,regex:^a",
            "regex:x, add",
            "regex:x<\nadd",
            "regex:lab::add",
            r"regex:add\<std::pair<int, int>, 4",
            r"regex:\(float\*, int\)",
        ];
        assert_eq!(its_own.map(admits), [true; 9]);
        let others =
            ["regex:float", "regex:lab", "regex:^dd", "regex:add<int, 4", "regex:[x,y]", "regex::add"];
        assert_eq!(others.map(admits), [false; 6]);
    }

    #[test]
    fn an_expression_is_not_tried_on_the_mangled_name() {
        let admits = |patterns| KernelPatterns::parse(patterns).unwrap().admit_with_symbol("f(int)", "_Z1fi");
        assert_eq!(["_Z1f*", "regex:i"].map(admits), [true, false]);
    }
}
