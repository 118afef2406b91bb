//! The rules of `clpmu explain`: their conditions and sentences, and whole files of them at work.

use crate::choices::Choices;
use crate::explain::judge::judge;
use crate::explain::subject::Subjects;
use crate::target::{Target, texts};
use crate::{launches, reports};
use clpmu::model::counter::{Reading, Value};
use clpmu::model::event::Event;
use clpmu::model::metric::{Comparison, Definitions, Formula, Sentence};
use clpmu::model::names;

pub const CONDITIONS: Target = Target {
    name: "conditions",
    check: condition,
    seeds: || texts(&["a > 1 AND 2 * {b/c/} <= max(a, time)", "kernel.registers>=16\n and x < -1"]),
    words: "<|>|=|<=|>=| and |(|)|{|}|a|min(|,|/|1e308",
    quick_runs: 3000,
};

/// With the opposite operator, each comparison gives the opposite answer.
fn condition(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let Ok(comparisons) = Comparison::parse_all(&text) else { return false };
    // Any other such sign is part of a name in braces.
    if text.matches(['<', '>']).count() > comparisons.len() {
        return true;
    }
    let opposite = String::from_iter(text.char_indices().map(|(at, sign)| match sign {
        '<' | '>' => {
            let or_equal = if text[at + 1..].starts_with('=') { "" } else { "=" };
            format!("{}{or_equal}", if sign == '<' { '>' } else { '<' })
        }
        '=' if text[..at].ends_with(['<', '>']) => String::new(),
        other => other.to_string(),
    }));
    let opposites = match Comparison::parse_all(&opposite) {
        Ok(opposites) => opposites,
        Err(error) => panic!("{opposite:?}: {error}"),
    };
    let count = |name: &str| Some(Reading::exact(Value::Count(name.len() as u64)));
    let value = |formula: &Formula| formula.evaluate(count, Some(1e9)).value().ok().map(Value::as_f64);
    assert_eq!(opposites.len(), comparisons.len());
    for (comparison, opposite) in comparisons.iter().zip(&opposites) {
        assert_eq!(comparison.holds(value), opposite.holds(value).map(|holds| !holds));
    }
    true
}

pub const SENTENCES: Target = Target {
    name: "sentences",
    check: sentence,
    seeds: || texts(&["{a} of { b.c }."]),
    words: "{|}|{a}",
    quick_runs: 2000,
};

fn sentence(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let Ok(sentence) = Sentence::parse(&text) else { return false };
    assert_eq!(sentence.filled(|name| format!("{{{name}}}")), text);
    assert!(!sentence.filled(|_| String::new()).contains(['{', '}']));
    assert_eq!(sentence.names().count(), text.matches('{').count());
    true
}

pub const RULE_FILES: Target = Target {
    name: "rule_files",
    check: rule_file,
    seeds: || {
        texts(&[
            "[sign: s]\nformula = a / b\n[sign: s]\nformula = time\nunit = %\ndescription = d\n[sign: t]\nformula = s * 2\n\
                 [finding: f]\nwhen = t >= 0\ngain = s\ncause = {s} {time} {kernel.x-ns}\nhides = g\n\
                 [finding: g]\nwhen = 1 < 2\ncause = c\n",
        ])
    },
    words: "\n[sign: s]\nformula = |\n[finding: f]\nwhen = 1 < 2\ncause = |\nhides = |\ngain = |\nunit = |s|t|f|g|a|S|time|\
            undecided|{|}| + |/|1e308|samples.count|ns|bytes",
    quick_runs: 1000,
};

/// Any file that is accepted judges any kernel. A sign that depended on itself would overflow the stack here.
fn rule_file(input: &[u8]) -> bool {
    let Ok(definitions) = Definitions::parse(input) else { return false };
    let mut subjects = Subjects::default();
    launches::invent(&mut Choices(&input[..input.len().min(100)]))
        .iter()
        .for_each(|event| subjects.add(event));
    for subject in subjects.finish() {
        let (facts, findings) = judge(&subject, &definitions);
        assert!(!findings.is_empty() && facts.values.iter().all(|(_, value)| value.is_finite()));
        for (index, finding) in findings.iter().enumerate() {
            assert!(
                finding.rank == index as u64 + 1
                    && finding.gain.is_none_or(|gain| (0.0..=100.0).contains(&gain))
            );
            assert!(findings[..index].iter().all(|earlier| !names::same(&earlier.name, &finding.name)));
        }
        reports::check_findings(&Vec::from_iter(findings.into_iter().map(Event::Finding)));
    }
    !definitions.rules.is_empty()
}
