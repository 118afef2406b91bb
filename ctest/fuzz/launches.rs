//! Recordings: damaged ones, and whole ones with extreme contents.

use crate::choices::{Choices, noise};
use crate::target::Target;
use crate::{pictures, reports, samples};
use clpmu::model::counter::{Reading, Rollup, Scope, Span, Status, Value};
use clpmu::model::device_id::DeviceId;
use clpmu::model::error::Error;
use clpmu::model::event::{
    Build, BuildTarget, Device, Direction, Event, Facts, Finding, Heading, Kernel, Launch, Process, Range,
    Start, Transfer, Variant, Wait,
};
use clpmu::model::metric::Formula;
use clpmu::record::{self, Reader, Writer};
use std::sync::Arc;

pub const RECORDINGS: Target = Target {
    name: "recordings",
    check: recording,
    seeds: || {
        let written = noise().into_iter().take(8).map(|input| recorded(&invent(&mut Choices(&input))));
        let sampled =
            noise().into_iter().take(3).map(|input| recorded(&samples::invent(&mut Choices(&input))));
        written.chain(sampled).chain([include_bytes!("../command/version1.clpmu").to_vec()]).collect()
    },
    words: "\x02|\x03|\x04|\x05|\x06\0|\x08|\x09|\x0a|\x0b|\x0c|\x0d|\x0e|\x11|\x12|\x14|\x15|\x16|\x17|ns|%",
    quick_runs: 1000,
};

fn recording(input: &[u8]) -> bool {
    let Ok(mut reader) = Reader::new(input) else { return false };
    let events = Vec::from_iter(&mut reader);
    let launches = launches_of(&events);
    assert!(launches.len() <= input.len() / 6 && reader.next().is_none());
    let read = input.len().min(reader.offset() as usize);
    for cut in [read / 3, read / 2, read.saturating_sub(1)] {
        let mut cut = Reader::new(&input[..cut]).unwrap();
        assert!(events.starts_with(&Vec::from_iter(&mut cut)) && cut.warning().is_some());
    }
    if events.is_empty() {
        return false;
    }
    assert!(Reader::new(&recorded(&events)[..]).unwrap().eq(events.iter().cloned()));
    pictures::check(reader.process(), &events);
    reports::check_activities(&events);
    reports::check_findings(&events);
    samples::check_lines(&events);
    if !launches.is_empty() {
        reports::check(reader.process(), &launches);
    }
    true
}

pub const LAUNCHES: Target =
    Target { name: "launches", check: launches, seeds: noise, words: "", quick_runs: 200 };

fn launches(input: &[u8]) -> bool {
    let events = invent(&mut Choices(&input[..input.len().min(400)]));
    let bytes = recorded(&events);
    let mut reader = Reader::new(&bytes[..]).unwrap();
    assert_eq!(Vec::from_iter(&mut reader), events);
    assert_eq!((reader.process(), reader.warning()), (&process(), None));
    reports::check(&process(), &launches_of(&events));
    pictures::check(&process(), &events);
    reports::check_findings(&events);
    reports::check_activities(&events);
    true
}

fn launches_of(events: &[Event]) -> Vec<Launch> {
    events.iter().cloned().filter_map(Event::into_launch).collect()
}

fn process() -> Process {
    Process {
        host: "<script>\n".into(),
        pid: u32::MAX,
        rank: Some(u32::MAX),
        command: vec!["\"a\" &".into()],
    }
}

pub fn recorded(events: &[Event]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let (mut writer, enqueued) = Writer::create(folder.path(), &process()).unwrap();
    for event in events {
        enqueued.add(matches!(event, Event::Launch(_) | Event::Interval(_)).into());
        writer.write(event).unwrap();
    }
    writer.finish().unwrap();
    std::fs::read(&record::files_in(folder.path()).unwrap()[0]).unwrap()
}

pub const COUNTS: [u64; 8] = [1000, 0, 1, 999_999, 999_999_999, 1 << 53 | 1, u64::MAX - 1, u64::MAX];
const REALS: [f64; 9] = [0.5, 0.0, -0.0, -3.0, 99.96, 1e40, 5e-324, f64::MAX, f64::MIN];
pub const TEXTS: [&str; 8] = ["a", "b", "", "time", "=1,\"2\"", "<script>&", "\x1b[2J\n\u{202e}", "短 é"];
const PEAKS: [&str; 2] =
    ["dram__bytes.sum.pct_of_peak_sustained_elapsed", "sm__inst_executed.sum.pct_of_peak_sustained_elapsed"];

pub fn invent(choices: &mut Choices<'_>) -> Vec<Event> {
    let devices: Vec<_> = (0..=choices.below(2)).map(|_| device(choices)).collect();
    let kernels: Vec<_> = (0..=choices.below(10)).map(|_| kernel(choices, &devices)).collect();
    let mut events = vec![launch(choices, &kernels).into()];
    while !choices.0.is_empty() {
        let is_launch = choices.below(3) != 1;
        events.push(if is_launch { launch(choices, &kernels).into() } else { activity(choices, &kernels) });
    }
    events
}

fn activity(choices: &mut Choices<'_>, kernels: &[Arc<Kernel>]) -> Event {
    let kernel = choices.pick(kernels);
    let (id, name) = (kernel.device.id.clone(), kernel.device.name.clone());
    let device = Arc::new(Device { id, name, counters: Vec::new() });
    let (call, range) = (choices.pick(&TEXTS).into(), kernel.range.as_str().into());
    let span = Span { start_ns: choices.pick(&COUNTS), duration_ns: choices.pick(&COUNTS) };
    let thread = choices.pick(&[1, 2, u32::MAX]);
    match choices.below(11) {
        0 | 1 => Event::Transfer(Transfer {
            call,
            direction: Direction::from_code(choices.below(6) as u64).unwrap(),
            bytes: (choices.below(8) != 1).then(|| choices.pick(&COUNTS)),
            device,
            queue: thread,
            span: (choices.below(8) != 1).then_some(span),
            range,
        }),
        2 | 3 => Event::Build(Build {
            call,
            thread,
            span,
            range,
            succeeded: choices.below(4) != 1,
            options: choices.pick(&TEXTS).into(),
            source: [choices.pick(&TEXTS), choices.pick(&TEXTS)].concat().into(),
            targets: vec![BuildTarget { device, hash: kernel.variant.build }; choices.below(3)],
        }),
        4 => Event::Wait(Wait { call, thread, span, range }),
        5 => Event::Range(Range { path: call, thread, span }),
        6 => Event::Started(Start { monotonic_ns: span.start_ns, unix_ns: span.duration_ns }),
        7 => {
            let value = |name: &str| (name.to_owned(), choices.pick(&REALS));
            let names = ["registers", "issue-use", "dram-use", "stall-none", "stall-memory", "stall-barrier"];
            Event::Facts(Facts { kernel, values: names.map(value).into() })
        }
        8 | 9 => Event::Finding(Finding {
            kernel,
            rank: choices.pick(&[1, 2]),
            name: choices.pick(&TEXTS).into(),
            cause: choices.pick(&TEXTS).into(),
            evidence: choices.pick(&TEXTS).into(),
            advice: choices.pick(&TEXTS).into(),
            gain: (choices.below(4) != 1).then(|| choices.pick(&REALS)),
            status: choices.pick(&[Status::Exact, Status::Overlapped]),
        }),
        _ => Event::Ended { monotonic_ns: span.start_ns },
    }
}

fn device(choices: &mut Choices<'_>) -> Arc<Device> {
    let name = choices.pick(&TEXTS).into();
    let counters = (0..choices.below(4)).map(|_| Heading {
        name: choices.pick(&[&TEXTS[..], &PEAKS].concat()).into(),
        unit: choices.pick(&["count", "ns", "bytes", "bytes/s", "1/s", "%", "<script>"]).into(),
        scope: choices.pick(&[Scope::Thread, Scope::Device]),
        rollup: choices.pick(&[Rollup::Sum, Rollup::Mean]),
        formula: Formula::parse(choices.pick(&["", "", "", "a / b", "a * a / time"])).ok(),
    });
    Arc::new(Device { counters: counters.collect(), name, id: DeviceId::from_text(choices.pick(&TEXTS)) })
}

fn kernel(choices: &mut Choices<'_>, devices: &[Arc<Device>]) -> Arc<Kernel> {
    let size = [choices.pick(&COUNTS), 0, choices.pick(&[0, 1])];
    let variant =
        Variant { build: choices.pick(&COUNTS), global: size, local: choices.pick(&[[0; 3], size]) };
    Arc::new(Kernel {
        device: choices.pick(devices),
        name: choices.pick(&TEXTS).into(),
        variant,
        range: TEXTS[(variant.build ^ variant.global[0]) as usize % TEXTS.len()].into(),
    })
}

fn launch(choices: &mut Choices<'_>, kernels: &[Arc<Kernel>]) -> Launch {
    let kernel = choices.pick(kernels);
    let span = Span { start_ns: choices.pick(&COUNTS), duration_ns: choices.pick(&COUNTS) };
    Launch {
        fragment: None,
        readings: kernel.device.counters.iter().map(|_| reading(choices)).collect(),
        kernel,
        number: choices.pick(&COUNTS),
        queue: choices.pick(&[1, Launch::INTERVAL_QUEUE, u32::MAX]),
        first: choices.below(3) == 1,
        span: (choices.below(16) != 1).then_some(span),
        compile_ns: if choices.below(8) == 1 { choices.pick(&COUNTS) } else { 0 },
    }
}

fn reading(choices: &mut Choices<'_>) -> Reading {
    let value = choices.pick(&[&COUNTS.map(Value::Count)[..], &REALS.map(Value::Real)].concat());
    match choices.below(16) {
        1 => Reading::lost(Error::lost(choices.pick(&TEXTS))),
        2 => Reading::unavailable(Error::lost(choices.pick(&TEXTS))),
        3 | 4 => Reading::scaled(value, choices.pick(&[0.0, 0.25, 1.0])),
        5 => Reading::exact(value).degraded(Status::Overlapped),
        _ => Reading::exact(value),
    }
}
