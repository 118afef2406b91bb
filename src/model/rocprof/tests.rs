use super::*;
use crate::model::device_id::DeviceId;
use crate::model::filter::LaunchRanges;

const TEMPLATE: (&str, &str) = ("lab::add<float, 4>(float*)", "_ZN3lab3addIfLi4EEEvPT_");

fn text(file: &str) -> Result<Job> {
    Job::joined(&parse(file.as_bytes(), Syntax::Text)?)
}

fn yaml(file: &str) -> Result<Job> {
    Job::joined(&parse(file.as_bytes(), Syntax::Yaml)?)
}

fn job(settings: &str) -> Result<Job> {
    yaml(&format!("jobs: [{{{settings}}}]"))
}

fn chosen(ranges: &LaunchRanges) -> Vec<u64> {
    (1..10).filter(|&number| ranges.admit(number)).collect()
}

fn assert_refused(outcome: Result<Job>, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(error.message().contains(cause), "'{error}' lacks '{cause}'");
}

#[test]
fn each_pmc_line_is_a_pass() {
    let file =
        "# one\r\npmc : A,B\tC[0] # not D\r\n\npmc:\rPMC: cpu/event=1,umask=2/ E\ngpu:\nrange:\nkernel:";
    let passes = [&["A", "B", "C[0]"][..], &["cpu/event=1,umask=2/", "E"]];
    let read = text(file).unwrap();
    assert_eq!(read.passes, passes);
    assert_eq!((read.filter, read.unused), Default::default());
}

#[test]
fn a_range_counts_from_zero_and_leaves_out_its_end() {
    let dispatches = |range| chosen(&text(&format!("range: {range}")).unwrap().filter.dispatches);
    assert_eq!(["1 : 4", "0", "7:"].map(dispatches), [&[2, 3, 4][..], &[1], &[8, 9]]);
    for range in ["4:4", ":4", "1-4", "1:2:3", "-1", "1 2"] {
        assert_refused(text(&format!("\nrange: {range}")), "line 2: 'range: ");
    }
}

#[test]
fn kernel_lines_have_parts_of_the_whole_name_and_the_last_holds() {
    let admits =
        |words, (name, symbol)| text(&format!("kernel: {words}")).unwrap().filter.admits_kernel(name, symbol);
    let found = ["x dd", "x,lab::", "(float*)", "void", "add<float"].map(|words| admits(words, TEMPLATE));
    assert_eq!(found, [true; 5]);
    assert_eq!(["a.d", "a*", "ADD", "3lab"].map(|words| admits(words, TEMPLATE)), [false; 4]);
    assert_eq!(["copy", "copy2"].map(|name| admits("copy.kd", (name, name))), [true, false]);

    let twice = text("kernel: a\nkernel: b").unwrap();
    assert_eq!(["a", "b"].map(|name| twice.filter.admits_kernel(name, name)), [false, true]);
    assert!(twice.unused.first().unwrap().starts_with("line 1 "));
}

#[test]
fn a_gpu_line_chooses_among_amds_gpus_only() {
    let filter = text("gpu: 0, 2").unwrap().filter;
    let devices = ["hsa:0@c100", "hsa:1@c200", "hsa:2", "host"].map(DeviceId::from_text);
    assert_eq!(devices.each_ref().map(|device| filter.admits_device(device)), [true, false, true, true]);
    assert_eq!(devices.map(|device| filter.doubt_about(&device).is_some()), [false, true, false, true]);
}

#[test]
fn expressions_search_the_name_as_the_job_spells_it() {
    let admits = |settings| job(settings).unwrap().filter.admits_kernel(TEMPLATE.0, TEMPLATE.1);
    let kept = [
        "kernel_include_regex: '^void lab::add<', kernel_exclude_regex: ''",
        "kernel_include_regex: '^add$', truncate_kernels: true, mangled_kernels: true",
        r"kernel_include_regex: '^_ZN3.*\.kd$', mangled_kernels: true",
        "kernel_exclude_regex: float, truncate_kernels: true",
    ];
    assert_eq!(kept.map(admits), [true; 4]);
    let left_out =
        ["kernel_include_regex: '^add$'", "kernel_include_regex: add, kernel_exclude_regex: float"];
    assert_eq!(left_out.map(admits), [false; 2]);
}

#[test]
fn iterations_are_text_or_lists_of_any_depth() {
    let iterations =
        |range| chosen(&job(&format!("kernel_iteration_range: {range}")).unwrap().filter.iterations);
    for range in
        ["'[1, 3, [7-8]]'", "[1, 3, [7-8]]", "['[7-8]', '[0-1]', 3]", "'0 1 3 7-8'", "[01, 03, 07-08]"]
    {
        assert_eq!(iterations(range), [1, 3, 7, 8], "{range}");
    }
    for range in ["0", "'[5-3]'", "'1:3'", "1.5"] {
        assert_refused(job(&format!("kernel_iteration_range: {range}")), "job 1: kernel_iteration_range: '");
    }
}

#[test]
fn jobs_are_joined_only_if_they_choose_the_same_launches() {
    let file = "jobs:\n- &a {pmc: [A], kernel_include_regex: x}\n- {hip_trace: true}\n- {<<: *a, pmc: B C}";
    let joined = yaml(file).unwrap();
    assert_eq!(joined.passes, [&["A"][..], &["B", "C"]]);
    assert_eq!(Vec::from_iter(joined.unused), ["job 2 (it has no pmc)"]);
    assert_refused(yaml(&format!("{file}\n- pmc: [D]")), "jobs 1 and 4 choose different launches");
    assert_eq!(job("pmc_groups: [[A, B], [C]]").unwrap().passes.len(), 2);
}

#[test]
fn every_key_is_followed_or_named() {
    let read = job("pmc: [A], kernel_trace: true, hip_trace: false, output_file: out").unwrap();
    assert_eq!(Vec::from_iter(read.unused), ["output_file (use -o)"]);
    assert_refused(job("kernel_include_regx: a"), "did you mean kernel_include_regex?");
    assert_refused(job("collection_period: ['1:2:0']"), "'collection_period' is not supported");
    assert_refused(job("pmc: ['A:device=1']"), ":device=");
    assert_refused(job(r#"pmc: ["A\0"]"#), "is no name");
    assert_refused(job("kernel_include_regex: [a, b]"), "is not text");
    assert_refused(job("kernel_include_regex: '^(?!a)'"), "look-around");
    assert_refused(job("truncate_kernels: 'sure'"), "neither true nor false");
    let outside = yaml("kernel_include_regex: a\njobs: [{pmc: [A]}]").unwrap();
    assert_eq!(Vec::from_iter(outside.unused), ["kernel_include_regex (it is outside the jobs)"]);
    assert_refused(yaml("pmc: [A]"), "no list of jobs, but the key 'pmc'");
    assert_refused(
        text("pmc: A\nkernels: b"),
        "line 2: the key 'kernels' is not supported; did you mean kernel?",
    );
}

#[test]
fn the_filter_reaches_the_library_unchanged() {
    let filters = [
        text("range: 3:\ngpu: 1\nkernel: a\"b"),
        job("kernel_exclude_regex: \"a\\nb\", mangled_kernels: true, kernel_iteration_range: 2"),
    ];
    for filter in filters.map(|job| job.unwrap().filter) {
        assert_eq!(JobFilter::from_variable(&filter.to_variable()), Ok(filter));
    }
}
