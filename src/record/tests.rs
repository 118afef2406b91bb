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
    let directory = tempfile::tempdir().unwrap();
    let (mut writer, enqueued) = Writer::create(directory.path(), &Process::current()).unwrap();
    for launch in launches {
        enqueued.increment();
        writer.write(&launch.clone().into()).unwrap();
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
