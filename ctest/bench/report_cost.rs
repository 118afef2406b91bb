//! How long `clpmu report` takes for a million launches and for ten million, against only reading the file.

use clpmu::model::counter::{Reading, Rollup, Scope, Span, Value};
use clpmu::model::event::{Device, Heading, Kernel, Launch, Process, Variant};
use clpmu::record::{self, Writer};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Instant;

fn record(folder: &Path, launches: u64) {
    let heading = |index| Heading {
        name: format!("counter-{index}"),
        unit: "count".into(),
        scope: Scope::Workers,
        rollup: Rollup::Sum,
        formula: None,
    };
    let device = Arc::new(Device {
        id: Default::default(),
        name: "cpu".into(),
        counters: (0..6).map(heading).collect(),
    });
    let kernel = |index| {
        Arc::new(Kernel {
            range: String::new(),
            device: Arc::clone(&device),
            name: format!("kernel{index}"),
            variant: Variant::default(),
        })
    };
    let kernels: Vec<_> = (0..10).map(kernel).collect();
    let (mut writer, enqueued) = Writer::create(folder, &Process::current()).unwrap();
    for number in 0..launches {
        // Each value varies by half, so that the medians have work to do.
        let noisy = |salt: u64| 1_000_000 + (number + salt).wrapping_mul(0x9e37_79b9_7f4a_7c15) % 500_000;
        let launch = Launch {
            fragment: None,
            kernel: Arc::clone(&kernels[(number % 10) as usize]),
            number: number / 10 + 1,
            queue: 1,
            first: false,
            compile_ns: 0,
            span: Some(Span { start_ns: number << 21, duration_ns: noisy(9) }),
            readings: (0..6).map(|salt| Reading::exact(Value::Count(noisy(salt)))).collect(),
        };
        enqueued.increment();
        writer.write(&launch.into()).unwrap();
    }
    writer.finish().unwrap();
}

/// The seconds that `report` takes, and its peak memory in MiB as last seen.
fn report(folder: &Path, options: &[&str]) -> (f64, f64) {
    let started = Instant::now();
    let mut child = Command::new(env!("CARGO_BIN_EXE_clpmu"))
        .arg("report")
        .args(options)
        .arg(folder)
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let mut peak_kib = 0.0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak_kib = peak.unwrap_or(peak_kib);
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert!(child.wait().unwrap().success());
    (started.elapsed().as_secs_f64(), peak_kib / 1024.0)
}

fn main() {
    for launches in [1_000_000, 10_000_000] {
        let folder = tempfile::tempdir().unwrap();
        record(folder.path(), launches);
        let started = Instant::now();
        let mut file = std::fs::File::open(&record::files_in(folder.path()).unwrap()[0]).unwrap();
        let bytes = std::io::copy(&mut file, &mut std::io::sink()).unwrap();
        let (reading, (seconds, mebibytes)) = (started.elapsed().as_secs_f64(), report(folder.path(), &[]));
        println!(
            "report of {launches} launches ({} MB): {seconds:.2} s, {:.0} times a bare read, {mebibytes:.0} MiB",
            bytes / 1_000_000,
            seconds / reading
        );
        let page = folder.path().join("page.html");
        let (page_seconds, mebibytes) = report(folder.path(), &["-o", page.to_str().unwrap()]);
        println!(
            "  as a page: {:.1} times as long, {mebibytes:.0} MiB, a file of {:.1} MB",
            page_seconds / seconds,
            page.metadata().unwrap().len() as f64 / 1e6
        );
    }
}
