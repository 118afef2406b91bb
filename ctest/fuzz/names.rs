//! Counter lists and names, kernel patterns and launch ranges.

use crate::target::{Target, texts};
use clpmu::model::error::ErrorKind;
use clpmu::model::filter::{KernelPatterns, LaunchRanges};
use clpmu::model::names::{counter_key, fold, split_list};
use std::collections::HashSet;

pub const COUNTER_LISTS: Target = Target {
    name: "counter_lists",
    check: counter_list,
    seeds: || {
        texts(&[
            "cycles, Page_Faults,page-faults\r\ncpu/event=0x3c,umask=1/u,,cs:k",
            "{a,b/c,d/}:W,mem:0x10/8:w",
        ])
    },
    words: ",|/|{|}|mem:1|_|-|A|a|cycles|cpu/event=1,inv/",
    quick_runs: 4000,
};

fn counter_list(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let has_open_slash = text.split(['\n', '\r']).any(|line| line.matches('/').count() % 2 == 1);
    let outcome = split_list(&text);
    // A brace can stay open too, and the slash in a breakpoint has no partner.
    assert!(
        outcome.is_err() == has_open_slash
            || text.contains("mem:")
            || (outcome.is_err() && text.contains('{'))
    );
    let Ok(names) = outcome else { return false };
    assert_eq!(HashSet::<String>::from_iter(names.iter().map(|name| counter_key(name))).len(), names.len());
    assert!(names.iter().all(|name| !name.is_empty() && name.trim() == name && text.contains(name)));
    let signs =
        |text: &str| HashSet::<char>::from_iter(fold(text).chars().filter(|sign| sign.is_alphanumeric()));
    assert_eq!(signs(&names.concat()), signs(&text), "something was dropped");
    for separator in [",", " ,\r\n"] {
        assert_eq!(split_list(&names.join(separator)).unwrap(), names);
    }
    assert_eq!(split_list(&format!("{text}\n{text}")).unwrap(), names);
    true
}

/// An unknown name takes milliseconds, since every known one is searched for a hint.
pub const CPU_NAMES: Target = Target {
    name: "cpu_names",
    check: cpu_name,
    seeds: || {
        let listed = clpmu::device::host().backend().catalog().unwrap();
        let of_pmus = listed.iter().map(|counter| counter.name.as_str()).filter(|name| name.contains('/'));
        let typed = [
            "cycles:uk",
            "cycles:K:u",
            "Page_Faults:k",
            "r01c0:u",
            "msr/event=0x0,config1=2/",
            "cpu/event=0x3c,inv/k",
            "software/config=2,name='a,b',period=9/ukhD",
            "mem:0x10/8:w/name=x/",
            "cs in {faults,cs}:W",
        ];
        texts(&Vec::from_iter(of_pmus.take(4).chain(typed)))
    },
    words: ":|/|,|=|:u|:k|u|k|r|0x|f|cs|task-clock|L1-dcache-loads|msr/|cpu/|tsc|event=|umask=|config=|config2=|\
            perf::|PERF_COUNT_SW_PAGE_FAULTS|sched:sched_switch",
    quick_runs: 60,
};

/// The names that need no such search. Terms are tried on the PMUs that this machine has.
pub const TERMS_AND_MODIFIERS: Target = Target {
    name: "terms_and_modifiers",
    check: |input| (input.contains(&b'/') || input.starts_with(b"cycles:")) && cpu_name(input),
    quick_runs: 4000,
    ..CPU_NAMES
};

fn cpu_name(input: &[u8]) -> bool {
    let (name, host) = (String::from_utf8_lossy(input), clpmu::device::host());
    let backend = host.backend();
    let counter = match backend.find(&name) {
        Ok(counter) => counter,
        Err(error) => {
            assert!(matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Unknown | ErrorKind::Unavailable));
            return false;
        }
    };
    assert_eq!(backend.find_all(&name).unwrap(), std::slice::from_ref(&counter));
    assert_eq!(backend.find(&counter.name).as_ref(), Ok(&counter));
    assert_eq!(backend.find(&format!(" {name} ")).as_ref(), Ok(&counter));
    assert_eq!(split_list(&counter.name).unwrap(), [counter.name.as_str()], "it cannot stand in a list");
    assert!(!counter.name.contains(char::is_control), "{:?}", counter.name);
    if let Some(id) = counter.id {
        assert_eq!(backend.find_id(id).unwrap().id, Some(id));
    }
    true
}

/// The patterns, a line end, and the kernel's name.
pub const KERNEL_PATTERNS: Target = Target {
    name: "kernel_patterns",
    check: kernel_pattern,
    seeds: || {
        texts(&["a*b?c*, x\naXbbYc", "*a*a*a*b\naaaaaaab", "gemm_?\ngemm_é", "a<b, 4>\nn::a<b, 4>(é*)"])
    },
    words: "*|?|,|a|b|ab|**|<|>|(|)|::",
    quick_runs: 4000,
};

fn kernel_pattern(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(&input[..input.len().min(256)]);
    let (patterns, kernel) = text.split_once('\n').unwrap_or((&text, ""));
    let each: Vec<&str> = patterns.split(',').map(str::trim).filter(|pattern| !pattern.is_empty()).collect();
    let expected = each.is_empty() || each.iter().any(|pattern| matches(pattern, kernel));
    if patterns.contains("regex:") || patterns.contains('\u{feff}') {
        return false;
    }
    let admitted = KernelPatterns::parse(patterns).unwrap().admit(kernel);
    // A closing bracket may take a comma into a pattern, and a C++ kernel has more names than one.
    if !(patterns.contains(['>', ')']) && patterns.contains(',')) {
        assert!(admitted == expected || (admitted && kernel.ends_with(')')));
    }
    expected
}

/// By another method: which beginnings of `text` each beginning of `pattern` matches.
fn matches(pattern: &str, text: &str) -> bool {
    let text: Vec<char> = text.chars().collect();
    let mut reached: Vec<bool> = (0..=text.len()).map(|length| length == 0).collect();
    for sign in pattern.chars() {
        let before = reached.clone();
        reached[0] &= sign == '*';
        for (at, &next) in text.iter().enumerate() {
            reached[at + 1] = if sign == '*' {
                before[at + 1] || reached[at]
            } else {
                before[at] && (sign == '?' || sign == next)
            };
        }
    }
    reached[text.len()]
}

pub const LAUNCH_RANGES: Target = Target {
    name: "launch_ranges",
    check: launch_range,
    seeds: || texts(&["2,5-7,100-", " 3 - 4 ,"]),
    words: ",|-|2|9|10|7-8",
    quick_runs: 4000,
};

fn launch_range(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let bounds = |item: &str| {
        let (first, last) = match Vec::from_iter(item.split('-').map(str::trim))[..] {
            [only] => (only.parse().ok()?, only.parse().ok()?),
            [first, ""] => (first.parse().ok()?, u64::MAX),
            [first, last] => (first.parse().ok()?, last.parse().ok()?),
            _ => return None,
        };
        (1..=last).contains(&first).then_some(first..=last)
    };
    let expected: Option<Vec<_>> =
        text.split(',').filter(|item| !item.trim().is_empty()).map(bounds).collect();
    let outcome = LaunchRanges::parse(&text);
    assert_eq!(outcome.is_ok(), expected.is_some());
    let Some((ranges, expected)) = outcome.ok().zip(expected) else { return false };
    assert_eq!(ranges.is_everything(), expected.is_empty());
    for range in expected.iter().take(8) {
        for number in [range.start() - 1, *range.start(), *range.end(), range.end().saturating_add(1)] {
            assert_eq!(ranges.admit(number), expected.iter().any(|range| range.contains(&number)));
        }
    }
    true
}
