//! The environment's settings, and the bytes of a CPU trace.

use crate::target::{Target, texts};
use clpmu::backend::aqlprofile::trace_settings::{PREFIX, TraceSettings, WIDE_LIMITS};
use clpmu::session::settings::{self, Settings};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Runs `read` with each line of `input` as the value of one of `variables`.
fn with_variables<T>(variables: &[impl AsRef<OsStr>], input: &[u8], read: impl FnOnce() -> T) -> T {
    let mut values = input.split(|&byte| byte == b'\n' || byte == 0).map(OsStr::from_bytes);
    // SAFETY: the program has one thread.
    unsafe {
        variables.iter().for_each(|name| std::env::set_var(name, values.next().unwrap_or_default()));
        let outcome = read();
        variables.iter().for_each(|name| std::env::remove_var(name));
        outcome
    }
}

pub const VARIABLES: Target = Target {
    name: "variables",
    check: variables,
    seeds: || texts(&["cs,cycles\nCSV\noff\ngemm*\n2-5\n10 ms", "default\n\n1\n\n\n3600000"]),
    words: ",|/|-|ms|json|html|yes|default",
    quick_runs: 2000,
};

fn variables(input: &[u8]) -> bool {
    use settings::{EVENTS, FORMAT, INTERVAL, KERNELS, LAUNCHES, SERIALIZE};
    let variables = [EVENTS, FORMAT, SERIALIZE, KERNELS, LAUNCHES, INTERVAL];
    match &with_variables(&variables, input, || Settings::from_environment(Path::new("/"))) {
        Ok(settings) => {
            assert!(settings.interval.is_none_or(|period| (1..=3_600_000).contains(&period.as_millis())))
        }
        Err(error) => {
            assert!(error.message().starts_with("CLPMU_"), "{error}");
            return false;
        }
    }
    true
}

pub const TRACE_SETTINGS: Target = Target {
    name: "trace_settings",
    check: trace_settings,
    seeds: || texts(&["0xF\n2\n0x2f03\nffffff\n0XFFFF\n0", "\n\nc080\n1\nffffffff\nyes"]),
    words: "0x|0X|f|F|10|50|0000|on|off",
    quick_runs: 4000,
};

fn trace_settings(input: &[u8]) -> bool {
    let names = ["CU", "VMID", "MASK", "TOKEN_MASK1", "TOKEN_MASK2"].map(|name| format!("{PREFIX}{name}"));
    let variables = [&names[..], &[WIDE_LIMITS.to_owned()]].concat();
    let read =
        |input: &[u8]| with_variables(&variables, input, || TraceSettings::default().with_environment());
    let settings = match read(input) {
        Ok(settings) => settings,
        Err(error) => {
            assert!(variables.iter().any(|name| error.message().starts_with(&format!("{name}="))), "{error}");
            return false;
        }
    };
    let (values @ [cu, vmid, mask, tokens1, tokens2], wide) = (settings.values, settings.wide);
    assert!(cu <= 15 && vmid <= 2 && tokens1 < 1 << 24 && mask & 0x50 == 0);
    assert!(wide || (mask & 0xc0d0 == 0 && tokens2 < 1 << 16));
    for (typed, value) in String::from_utf8_lossy(input).to_lowercase().split(['\n', '\0']).zip(values) {
        let digits = typed.trim().strip_prefix("0x").unwrap_or(typed.trim());
        assert_eq!(digits.trim_start_matches('0'), format!("{value:x}").trim_start_matches('0'));
    }
    let written = values.map(|value| format!("{value:#x}\n")).concat() + &wide.to_string();
    assert_eq!(read(written.as_bytes()), Ok(settings));
    true
}

const HEADER_BYTES: usize = 64;
const SAMPLE_BYTES: usize = 24;

unsafe extern "C" {
    fn clpmu_cpu_trace_read_header(
        buffer: *const u8,
        size: usize,
        header: &mut [u64; HEADER_BYTES / 8],
    ) -> i32;
    fn clpmu_cpu_trace_read_sample(
        buffer: *const u8,
        size: usize,
        index: usize,
        sample: &mut [u64; SAMPLE_BYTES / 8],
    ) -> i32;
}

pub const CPU_TRACES: Target = Target {
    name: "cpu_traces",
    check: cpu_trace,
    seeds: || {
        let header = [
            u32::from_le_bytes(*b"CLPT"),
            1,
            HEADER_BYTES as u32,
            SAMPLE_BYTES as u32,
            0,
            1,
            250_000,
            0,
            2,
            0,
        ];
        vec![header.into_iter().chain(1..=18).flat_map(u32::to_ne_bytes).collect()]
    },
    words: "",
    quick_runs: 2000,
};

fn cpu_trace(input: &[u8]) -> bool {
    const INVALID: i32 = -1;
    let (mut header, mut sample) = Default::default();
    // SAFETY: the buffer has this size, and the output is as large and as aligned as its structure.
    let result = unsafe { clpmu_cpu_trace_read_header(input.as_ptr(), input.len(), &mut header) };
    assert!(result == 0 || (result == INVALID && header == [0; 8]));
    let count = header[4] as usize;
    for index in (0..=count).chain([usize::MAX]) {
        // SAFETY: the same holds.
        let result = unsafe { clpmu_cpu_trace_read_sample(input.as_ptr(), input.len(), index, &mut sample) };
        assert_eq!(result, if index < count { 0 } else { INVALID });
        assert!(
            result != 0
                || input[HEADER_BYTES + index * SAMPLE_BYTES..]
                    .starts_with(&sample.map(u64::to_ne_bytes).concat())
        );
    }
    result == 0
}
