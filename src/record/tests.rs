//! Writing and reading back, and sample launches for other modules' tests.

use super::*;
use crate::model::counter::{Reading, Rollup, Scope, Span, Status, Value};
use crate::model::device_id::DeviceId;
use crate::model::error::Error;
use crate::model::event::*;
use proptest::prelude::*;
use std::sync::Arc;

/// A kernel on a device with one counter, `page-faults`.
pub fn kernel(name: &str, global: u64) -> Arc<Kernel> {
    let faults = Heading {
        name: "page-faults".into(),
        unit: "count".into(),
        scope: Scope::Workers,
        rollup: Rollup::Sum,
        formula: None,
    };
    let device = Arc::new(Device { id: DeviceId::host(), name: "cpu".into(), counters: vec![faults] });
    Arc::new(Kernel {
        range: String::new(),
        device,
        name: name.into(),
        variant: Variant { build: 7, global: [global, 0, 0], local: [0; 3] },
    })
}

/// Launch `number` of `kernel`, which took `number` microseconds.
pub fn launch(kernel: &Arc<Kernel>, number: u64, reading: Reading) -> Launch {
    let span = Some(Span { start_ns: number << 20, duration_ns: number * 1000 });
    Launch {
        kernel: Arc::clone(kernel),
        number,
        queue: 1,
        first: number == 1,
        span,
        compile_ns: 0,
        readings: vec![reading],
        fragment: None,
    }
}

fn varied_launches() -> Vec<Launch> {
    let readings = [
        Reading::exact(Value::Count(u64::MAX)),
        Reading::exact(Value::Real(0.1)),
        Reading::scaled(Value::Count(5), 0.25),
        Reading::exact(Value::Count(5)).degraded(Status::Overlapped),
        Reading::lost(Error::lost("überlauf")),
        Reading::unavailable(Error::lost("no PMU")),
    ];
    let kernel = kernel("a\"\n", 64);
    (1..).zip(readings).map(|(number, reading)| launch(&kernel, number, reading)).collect()
}

fn recorded(launches: &[Launch]) -> Vec<u8> {
    recorded_events(&Vec::from_iter(launches.iter().cloned().map(Event::from)))
}

fn recorded_events(events: &[Event]) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let (mut writer, enqueued) = Writer::create(directory.path(), &Process::current()).unwrap();
    for event in events {
        enqueued.add(matches!(event, Event::Launch(_) | Event::Interval(_)).into());
        writer.write(event).unwrap();
    }
    writer.finish().unwrap();
    std::fs::read(&files_in(directory.path()).unwrap()[0]).unwrap()
}

#[test]
fn every_kind_of_reading_comes_back() {
    let launches = varied_launches();
    let bytes = recorded(&launches);
    let mut reader = Reader::new(&bytes[..]).unwrap();
    assert_eq!(reader.process(), &Process::current());
    assert_eq!(reader.launches().collect::<Vec<_>>(), launches);
    assert_eq!(reader.warning(), None);
}

fn build(source: &str) -> Event {
    Event::Build(Build {
        call: "clBuildProgram".into(),
        thread: 7,
        span: Span::between(10, 20),
        range: "setup".into(),
        succeeded: source.len().is_multiple_of(2),
        options: "-DN=\"é\"".into(),
        source: source.into(),
        targets: vec![BuildTarget { device: Arc::clone(&kernel("k", 1).device), hash: u64::MAX }],
    })
}

fn read_back(events: &[Event]) -> Vec<Event> {
    Reader::new(&recorded_events(events)[..]).unwrap().collect()
}

#[test]
fn every_kind_of_activity_comes_back() {
    let span = Span::between(5, 1 << 40);
    let transfer = |bytes, span| {
        let (call, device) = ("clEnqueueReadBuffer".into(), Arc::clone(&kernel("k", 1).device));
        let direction = Direction::ToHost;
        Event::Transfer(Transfer { call, direction, bytes, device, queue: 2, span, range: "a/b".into() })
    };
    let events = [
        Event::Started(Start { monotonic_ns: 1, unix_ns: 1 << 60 }),
        build("kernel void k() {}"),
        Launch { compile_ns: 999, ..varied_launches().remove(0) }.into(),
        transfer(Some(0), None),
        transfer(None, Some(span)),
        Event::Wait(Wait { call: "clFinish".into(), thread: u32::MAX, span, range: "".into() }),
        Event::Range(Range { path: "a/b".into(), thread: 1, span }),
        Event::Ended { monotonic_ns: u64::MAX },
    ];
    assert_eq!(read_back(&events), events);
}

#[test]
fn samples_come_back_with_their_code_and_source_however_large() {
    let (bytes, text) = (vec![0xcc; 3 << 20], "é".repeat(1 << 20).into());
    let code =
        Code { id: 7, kind: CodeKind::Object, architecture: "x86_64".into(), name: "k.so".into(), bytes };
    let hits = Hits { running: u64::MAX, in_faults: u64::MAX - 1, faults: u64::MAX - 2 };
    let samples = Samples {
        period_ns: 5,
        places: (0..50_000).map(|offset| ((offset % 3, !offset), hits)).collect(),
        workers: vec![1, 2],
        balance: Balance { longest: 3, taking_part: 4, idle: 5, kept_waiting: 6 },
    };
    let events = [
        Sampled::Source(SourceFile { build: 1, name: "a.h".into(), text }),
        Sampled::Code(code.into()),
        Sampled::Samples(kernel("idle", 1), Samples::default()),
        Sampled::Samples(kernel("k", 1), samples.clone()),
    ];
    let events = events.map(Event::Sampled);
    let (read, mut sum) = (read_back(&events), Samples::default());
    assert!(read[..3] == events[..3]);
    for event in &read[3..] {
        let Event::Sampled(Sampled::Samples(_, part)) = event else { panic!("{event:?}") };
        sum.add(part);
    }
    assert!(sum == samples);
}

#[test]
fn more_names_than_ids_come_back() {
    let wait = |number: usize| {
        let (call, range) = (format!("call {}", number % 3).into(), number.to_string().into());
        Event::Wait(Wait { call, thread: 1, span: Span::between(0, 1), range })
    };
    let events = Vec::from_iter((0..3 * codec::MAX_DEFINITIONS).map(wait));
    assert!(read_back(&events) == events);
}

#[test]
fn a_source_longer_than_a_record_comes_back_and_its_variants_take_little_room() {
    let text = "短".repeat(codec::MAX_RECORD_BYTES / 2);
    let events =
        [1, 20, 20, 3].map(|size| [build(&format!("#define SIZE {size}\n{text}")), build("")]).concat();
    assert!(read_back(&events) == events);
    assert!(recorded_events(&events).len() < text.len() + 10_000);
}

#[test]
fn a_source_beyond_the_limit_is_left_out() {
    assert!(
        read_back(&[build(&"a".repeat(codec::MAX_SOURCE_BYTES + 2)), build("b")]) == [build(""), build("b")]
    );
}

#[test]
fn more_kernels_than_ids_and_more_bytes_than_one_mapping_come_back() {
    let device = Arc::clone(&kernel("k", 1).device);
    let sized = |size| {
        Arc::new(Kernel {
            range: String::new(),
            device: Arc::clone(&device),
            name: "k".into(),
            variant: kernel("k", size).variant,
        })
    };
    let launches: Vec<Launch> = (1..20_000)
        .map(|number| launch(&sized(number), number, Reading::exact(Value::Count(number))))
        .collect();
    assert!(Reader::new(&recorded(&launches)[..]).unwrap().launches().eq(launches));
}

#[test]
fn a_file_cut_anywhere_gives_a_prefix_and_a_warning() {
    let launches = varied_launches();
    let bytes = recorded(&launches);
    for cut in 0..bytes.len() {
        let mut reader = Reader::new(&bytes[..cut]).unwrap();
        let read: Vec<Launch> = reader.launches().collect();
        assert_eq!(read, launches[..read.len()]);
        assert!(reader.warning().unwrap().contains("cut off"), "cut at {cut}");
    }
}

#[test]
fn a_file_that_was_never_finished_warns_only_of_what_it_lacks() {
    let warning = |enqueued_launches, change: fn(&mut Vec<u8>)| {
        let directory = tempfile::tempdir().unwrap();
        let (mut writer, enqueued) = Writer::create(directory.path(), &Process::current()).unwrap();
        enqueued.add(enqueued_launches);
        writer.write(&varied_launches().remove(0).into()).unwrap();
        let mut bytes = std::fs::read(&files_in(directory.path()).unwrap()[0]).unwrap();
        change(&mut bytes);
        let mut reader = Reader::new(&bytes[..]).unwrap();
        assert_eq!(reader.launches().count(), 1);
        reader.warning()
    };
    assert_eq!(warning(1, |_| ()), None);
    assert!(warning(2, |_| ()).unwrap().ends_with("1 launch was read, and 1 more has no result"));
    assert!(warning(3, |_| ()).unwrap().ends_with("and 2 more have no result"));
    assert!(warning(1, |bytes| bytes.push(1)).unwrap().contains("cut off"));
}

#[test]
fn a_launchers_temporary_folder_is_not_made_again() {
    let parent = tempfile::tempdir().unwrap();
    let gone = parent.path().join(format!("outer/run{TEMPORARY_FOLDER_SUFFIX}/"));
    assert!(Writer::create(&gone, &Process::current()).err().unwrap().message().contains("is gone"));
    assert_eq!(parent.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_number_or_a_text_beyond_the_formats_limit_is_damage() {
    let number = |last| codec::Decoder(&[&[0xff; 9][..], &[last]].concat()).number();
    assert_eq!((number(1), number(2)), (Some(u64::MAX), None));
    let text = |length| {
        let mut record = codec::Encoder::default();
        record.number(length as u64).0.extend(vec![b'a'; length]);
        codec::Decoder(&record.0).text()
    };
    assert!(text(codec::MAX_TEXT_BYTES).is_some() && text(codec::MAX_TEXT_BYTES + 1).is_none());
}

#[test]
fn a_newer_format_and_a_foreign_file_are_refused() {
    let mut bytes = recorded(&[]);
    bytes[8] = 2;
    assert!(Reader::new(&bytes[..]).err().unwrap().message().contains("use a newer clpmu"));
    assert!(Reader::new(&b"kernel,value\n"[..]).err().unwrap().message().contains("not a clpmu recording"));
}

proptest! {
    #[test]
    fn any_series_of_sources_comes_back(sources in prop::collection::vec("[aéèũ]{0,5}", 1..6)) {
        let events = Vec::from_iter(sources.iter().map(|source| build(source)));
        prop_assert_eq!(read_back(&events), events);
    }

    #[test]
    fn damage_never_panics_and_always_ends(changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..8)) {
        static WHOLE: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| recorded(&varied_launches()));
        let mut bytes = WHOLE.clone();
        for (index, byte) in changes {
            *index.get_mut(&mut bytes) = byte;
        }
        if let Ok(reader) = Reader::new(&bytes[..]) {
            prop_assert!(reader.count() < bytes.len());
        }
    }
}
