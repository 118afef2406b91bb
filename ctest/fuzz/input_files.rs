//! rocprof's input files, and the filters that they and Nsight Compute's options give.

use crate::metrics::utf16;
use crate::target::{Target, texts};
use clpmu::model::filter::{JobFilter, KernelPatterns};
use clpmu::model::names::split_list;
use clpmu::model::rocprof::{self, Job, Syntax};

const KERNEL: (&str, &str) = ("lab::add<float, 4>(float*)", "_ZN3lab3addIfLi4EEEvPT_");
const JSON: &str = r#"{"jobs": [{"pmc": ["SQ_WAVES", "A B"], "kernel_include_regex": "a.*d", "truncate_kernels": true,
    "kernel_iteration_range": "[1, [3-4]]"}, {"pmc_groups": [["A"], ["B"]], "kernel_exclude_regex": "^x"}]}"#;

pub const ROCPROF_TEXT: Target = Target {
    name: "rocprof_text",
    check: |input| input_file(input, Syntax::Text),
    seeds: || {
        texts(&[
            "# one\npmc : A,B\tC[0] # not D\npmc: cpu/event=1,umask=2/ E\nrange: 1 : 4\ngpu: 0 2\nkernel: add copy.kd",
        ])
    },
    words: "\npmc:|\nrange:|\ngpu:|\nkernel:|:|,|#|/|.kd|(|*|{|}|:device=0",
    quick_runs: 1500,
};

pub const ROCPROF_YAML: Target = Target {
    name: "rocprof_yaml",
    check: |input| input_file(input, Syntax::Yaml),
    seeds: || {
        let blocks = "jobs:\n  - pmc: &a [SQ_WAVES, A]\n    kernel_include_regex: 'a.*d'\n    kernel_iteration_range: \"[1-2]\"\n  \
                      - pmc: *a # again\n    mangled_kernels: true\n";
        texts(&[blocks, JSON])
    },
    words: ": |- |\n    |[|]|{|}|,|&a |*a|<<: |~|\n---\n|\\0|\\n|jobs|pmc|pmc_groups|kernel_include_regex|kernel_exclude_regex|\
            kernel_iteration_range|truncate_kernels|mangled_kernels|output_file|[1-2]",
    quick_runs: 1000,
};

pub const ROCPROF_JSON: Target = Target {
    name: "rocprof_json",
    check: |input| input_file(input, Syntax::Json),
    seeds: || texts(&[JSON]),
    words: ":|[|]|{|}|,|null|\\u0000|\\n|\\\\|\"pmc\"|\"mangled_kernels\"|\"output_file\"|[1-2]|(|*",
    quick_runs: 1000,
};

fn input_file(input: &[u8], syntax: Syntax) -> bool {
    let outcome = rocprof::parse(input, syntax);
    if let Some(text) = str::from_utf8(input).ok().filter(|text| !text.starts_with('\u{feff}')) {
        let marked = format!("\u{feff}{text}").into_bytes();
        for same in [marked, utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes)] {
            assert_eq!(rocprof::parse(&same, syntax).ok(), outcome.clone().ok());
        }
        if !text.contains('\r') {
            assert_eq!(
                rocprof::parse(text.replace('\n', "\r\n").as_bytes(), syntax).ok(),
                outcome.clone().ok()
            );
        }
    }
    let Ok(jobs) = outcome else { return false };
    assert!(jobs.len() == 1 || (jobs.len() > 1 && syntax != Syntax::Text));
    for job in jobs.iter().chain(&Job::joined(&jobs)) {
        for pass in &job.passes {
            // The library gets the names in a variable.
            assert!(!pass.is_empty() && !pass.concat().contains('\0'));
            assert_eq!(&split_list(&pass.join(",")).unwrap(), pass);
        }
        check_filter(&job.filter);
    }
    true
}

/// The filter reaches the library whole.
fn check_filter(filter: &JobFilter) {
    let variable = filter.to_variable();
    let received = JobFilter::from_variable(&variable).unwrap();
    assert!(received == *filter && !variable.contains('\0'));
    assert_eq!(received.admits_kernel(KERNEL.0, KERNEL.1), filter.admits_kernel(KERNEL.0, KERNEL.1));
}

pub const JOB_VARIABLES: Target = Target {
    name: "job_variables",
    check: |input| JobFilter::from_variable(&String::from_utf8_lossy(input)).inspect(check_filter).is_ok(),
    seeds: || {
        let jobs = rocprof::parse(JSON.as_bytes(), Syntax::Json).unwrap();
        jobs.iter().map(|job| job.filter.to_variable().into()).collect()
    },
    words: ",|-|null|[|]|Mangled",
    quick_runs: 1000,
};

/// Two lines of patterns, and on a third the kernel's name.
pub const KERNEL_EXPRESSIONS: Target = Target {
    name: "kernel_expressions",
    check: kernel_expression,
    seeds: || {
        texts(&[
            "regex:^a(d{1,2}|x)\\<,b*\nregex:lab::\nlab::add<float, 4>(float*)",
            "regex:emm_1\nx\ngemm_12",
        ])
    },
    words: "regex:|,|(|)|[|]|{|}|<|>|::|*|+|?|^|$|\\b|(?i)|{99}|operator|(anonymous namespace)",
    quick_runs: 1500,
};

fn kernel_expression(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(&input[..input.len().min(256)]);
    let [first, second, kernel] = Vec::from_iter(text.splitn(3, '\n'))[..] else { return false };
    let (Ok(one), Ok(other)) = (KernelPatterns::parse(first), KernelPatterns::parse(second)) else {
        return false;
    };
    let is_word = |word: &&str| word.chars().all(|sign| sign.is_ascii_alphanumeric() || sign == '_');
    if let Some(word) = first.strip_prefix("regex:").filter(is_word).filter(|_| is_word(&kernel)) {
        assert_eq!(one.admit(kernel), kernel.contains(word));
    }
    // With no pattern at all, every kernel is wanted.
    if ![&one, &other].contains(&&KernelPatterns::default()) {
        let both = KernelPatterns::parse(&format!("{first}\n{second}")).unwrap();
        assert_eq!(both.admit(kernel), one.admit(kernel) || other.admit(kernel));
    }
    true
}
