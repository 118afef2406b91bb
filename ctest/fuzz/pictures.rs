//! What must hold of the trace and the page of any events.

use crate::reports::written;
use crate::views::{html, trace};
use clpmu::model::event::{Event, Process, Start};
use serde_json::value::RawValue;
use std::collections::HashMap;
use std::sync::Arc;

pub fn check(process: &Process, events: &[Event]) {
    let processes = [process.clone(), Process::default()].map(Arc::new);
    let each = || {
        let owner = |index| Arc::clone(&processes[usize::from(index > events.len() / 2)]);
        events.iter().enumerate().map(move |(index, event)| (owner(index), event.clone()))
    };
    check_trace(&written(|out| trace::write(each(), 1000, out)), events);
    let mut page = html::Gathered::default();
    let mut started = Arc::default();
    for (process, event) in each() {
        // Only processes with a start have an overview, and few inputs begin with one.
        if events.len().is_multiple_of(2)
            && !Arc::ptr_eq(&std::mem::replace(&mut started, process.clone()), &process)
        {
            page.add(&process, &Event::Started(Start { monotonic_ns: 1, unix_ns: 1000 }));
        }
        page.add(&process, &event);
    }
    check_page(&written(|out| page.write(&Default::default(), std::slice::from_ref(&process.host), out)));
}

/// Each timed event is one slice, and no two commands overlap on a track.
fn check_trace(trace: &str, events: &[Event]) {
    type Object<'a> = HashMap<&'a str, &'a RawValue>;
    let document: Object<'_> = serde_json::from_str(trace).unwrap();
    let elements: Vec<Object<'_>> = serde_json::from_str(document["traceEvents"].get()).unwrap();
    let slices = Vec::from_iter(elements.iter().filter(|element| element["ph"].get() == "\"X\""));
    let is_timed = |event: &&Event| match event {
        Event::Launch(launch) => launch.span.is_some(),
        Event::Transfer(transfer) => transfer.span.is_some(),
        other => matches!(other, Event::Build(_) | Event::Wait(_) | Event::Range(_)),
    };
    assert_eq!(slices.len(), events.iter().filter(is_timed).count());

    let commands = slices.iter().filter(|slice| matches!(slice["cat"].get(), "\"kernel\"" | "\"transfer\""));
    let mut commands = Vec::from_iter(commands.map(|slice| {
        ["pid", "tid", "ts", "dur"].map(|key| slice[key].get().replace('.', "").parse::<u64>().unwrap())
    }));
    commands.sort();
    for pair in commands.windows(2).filter(|pair| pair[0][..2] == pair[1][..2]) {
        assert!(pair[0][2] + pair[0][3] <= pair[1][2], "{pair:?}");
    }
}

/// No text from the recording has become markup: every tag is whole and closed, and the only scripts are ours.
fn check_page(page: &str) {
    const VOID: [&str; 5] = ["!DOCTYPE", "br", "meta", "input", "wbr"];
    assert_eq!(page.matches("<script").count(), page.matches(" 'sha256-").count());
    let page: String = page.split("<script").map(|piece| piece.rsplit("</script>").next().unwrap()).collect();
    let mut open = Vec::new();
    for rest in page.split('<').skip(1) {
        let (tag, _) = rest.split_once('>').unwrap();
        let name = tag.split([' ', '\n']).next().unwrap();
        assert!(tag.matches('"').count() % 2 == 0, "{tag}");
        match name.strip_prefix('/') {
            Some(closed) => assert_eq!(open.pop(), Some(closed)),
            None => open.extend(Some(name).filter(|name| !VOID.contains(name))),
        }
    }
    assert!(open.is_empty(), "{open:?}");
}
