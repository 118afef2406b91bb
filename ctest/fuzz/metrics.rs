//! Formulas and metric files.

use crate::choices::{Choices, noise};
use crate::target::{Target, texts};
use clpmu::model::counter::{Reading, Status, Value};
use clpmu::model::metric::{Definitions, Formula};

pub const FORMULAS: Target = Target {
    name: "formulas",
    check: formula,
    seeds: || texts(&["100 * (a-b + {cpu/event=1/}) / TIME - -1.5e3", "-(-(a)) / x.y:u"]),
    words: "+| - |-|*|/|(|)|{|}|.|e|1e308|1e-320|time|{time}|a|_b|-(|min(|max(|,",
    quick_runs: 6000,
};

fn formula(input: &[u8]) -> bool {
    let Ok(formula) = Formula::parse(&String::from_utf8_lossy(input)) else { return false };
    // A recording holds the written form.
    assert_eq!(Formula::parse_any_length(&formula.to_string()).as_ref(), Ok(&formula));
    assert!(!formula.inputs().is_empty() && formula.inputs().iter().all(|name| !name.trim().is_empty()));
    for count in [0, 3, u64::MAX] {
        let reading = formula.evaluate(|_| Some(Reading::scaled(Value::Count(count), 0.5)), Some(2e9));
        match reading.value() {
            Ok(value) => assert!(value.as_f64().is_finite() && reading.status() == Status::Scaled),
            Err(reason) => {
                assert!(formula.to_string().contains('/') || !reason.message().contains("divides"))
            }
        }
    }
    true
}

/// A formula is grown together with its value, which the parsed one must give too.
pub const ARITHMETIC: Target =
    Target { name: "arithmetic", check: arithmetic, seeds: noise, words: "", quick_runs: 3000 };

const INPUTS: [(&str, u64); 3] = [("page-faults", 12), ("zero", 0), ("cpu/event=1/", u64::MAX)];

fn arithmetic(input: &[u8]) -> bool {
    let (text, _, expected) = grow(&mut Choices(input), 6);
    let count =
        |name: &str| Some(Reading::exact(Value::Count(INPUTS.iter().find(|input| input.0 == name)?.1)));
    let reading = Formula::parse_any_length(&format!("{text} + zero")).unwrap().evaluate(count, Some(5e8));
    assert_eq!(reading.value().ok().map(Value::as_f64), expected, "{text}");
    expected.is_some()
}

/// The text, how tightly it binds, and its value unless that is undefined.
fn grow(choices: &mut Choices<'_>, depth: u32) -> (String, u8, Option<f64>) {
    let (sign, binding, apply): (_, _, fn(f64, f64) -> f64) = match if depth == 0 {
        0
    } else {
        choices.below(7)
    } {
        0 | 1 => {
            let names =
                [("page-faults", 12.0), ("zero", 0.0), ("{cpu/event=1/}", u64::MAX as f64), ("time", 0.5)];
            let numbers = [("7", 7.0), (".25", 0.25), ("1e300", 1e300), ("3E-2", 0.03)];
            let (text, value) = choices.pick(&[names, numbers].concat());
            return (text.to_owned(), 2, Some(value));
        }
        2 => ("-", 2, |_, right| -right),
        3 => (" + ", 0, |left, right| left + right),
        4 => (" - ", 0, |left, right| left - right),
        5 => ("*", 1, |left, right| left * right),
        _ => ("/", 1, |left, right| left / right),
    };
    let mut operand = |least| match grow(choices, depth - 1) {
        (text, own, value) if own < least => (format!("({text})"), value),
        (text, _, value) => (text, value),
    };
    let (left, left_value) = if binding == 2 { (String::new(), Some(0.0)) } else { operand(binding) };
    let (right, right_value) = operand(2.min(binding + 1));
    let value = left_value.zip(right_value).map(|(left, right)| apply(left, right));
    (format!("{left}{sign}{right}"), binding, value.filter(|value| value.is_finite()))
}

pub const METRIC_FILES: Target = Target {
    name: "metric_files",
    check: metric_file,
    seeds: || {
        let file = "; mine\n[rate] # note\nformula = 'a / time'\nunit = 1/s\ndescription = A # b\n\n[s]\ncounters = a,\n b\n";
        let rule =
            "[sign: s]\nformula = a\n[finding: f]\nwhen = s > 1\n  and a <= 2\ncause = {s} # b\nhides = g\n";
        vec![rule.into(), file.into(), utf16(file, u16::to_le_bytes), b"[a]\r\nFORMULA=b".into()]
    },
    words: "[|]|\n[x]\n|\nformula = |\ncounters = |\nunit = |\ndescription = |=|#|;|,|/|a + b|{|}|sign:|finding:|\nwhen = |\ncause = | and |<|>=",
    quick_runs: 3000,
};

fn metric_file(input: &[u8]) -> bool {
    let (outcome, text) = (Definitions::parse(input), std::str::from_utf8(input));
    if let Ok(text) = text {
        let unix = text.replace("\r\n", "\n").replace('\r', "\n");
        for same in
            [unix.replace('\n', "\r\n").into(), utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes)]
        {
            assert_eq!(Definitions::parse(&same), outcome);
        }
        assert!(
            Definitions::parse(&[&utf16(text, u16::to_le_bytes)[..], b"1"].concat()).is_err(),
            "half a character"
        );
        if let Err(error) = &outcome {
            let line =
                error.message().strip_prefix("line ").and_then(|rest| rest.split(':').next()?.parse().ok());
            assert!(line.is_some_and(|line| (1..=unix.lines().count()).contains(&line)), "{error}");
        }
    }
    let Ok(definitions) = outcome else { return false };
    for name in definitions.names().filter(|name| !name.contains('{')) {
        assert_eq!(clpmu::model::names::split_list(name).unwrap(), [name], "it cannot be asked for");
        assert!(
            definitions.set(name).is_some()
                || definitions.group(name).is_some()
                || definitions.ways(name).next().is_some()
        );
    }
    // Files that are joined with `cat` keep their meaning.
    if let (Ok(text), []) = (text, &definitions.groups[..]) {
        let twice = Definitions::parse(format!("{text}\n{text}").as_bytes()).unwrap();
        assert_eq!(twice.metrics, [&definitions.metrics[..]; 2].concat());
        assert_eq!(twice.rules, [&definitions.rules[..]; 2].concat());
        assert_eq!(twice.sets, [&definitions.sets[..]; 2].concat());
    }
    definitions.names().next().is_some()
}

pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(bytes).collect()
}
