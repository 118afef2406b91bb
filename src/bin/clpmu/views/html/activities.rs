//! The tables of transfers and of waits.

use super::name::Name;
use super::table::{Column, Figure, Group, Row, Table};
use clpmu::model::counter::Value;
use clpmu::model::event::Direction;
use clpmu::report::{Activities, Tally};
use std::cmp::Reverse;

/// The columns of [`row`], after that of the names.
pub fn columns(names: &str) -> Vec<Column> {
    [names, "share", "time", "count", "longest"].map(Column::from).into()
}

/// A row for `tally`, which is a part of `whole`.
pub fn row(name: &str, tally: Tally, whole: Tally) -> Row {
    let real = |ns: Option<u64>| ns.map(|ns| ns as f64);
    let time = Figure::time(real(tally.time_ns));
    let figures = vec![
        Figure::share(real(tally.time_ns), real(whole.time_ns).unwrap_or(0.0)),
        if tally.time_ns.is_some() {
            time
        } else {
            time.marked("lost", "The device gave no time".to_owned())
        },
        Figure::count(tally.count),
        Figure::time(real(tally.longest_ns)),
    ];
    Row { name: Name::new(name), figures }
}

pub fn transfers(activities: &Activities) -> Option<Table> {
    let mut kinds = Vec::from_iter(&activities.transfers);
    kinds.sort_by_key(|(_, tally)| Reverse((tally.time_ns, tally.bytes)));
    let (whole, first_device) = (activities.transfers.values().copied().sum(), &kinds.first()?.0.device);
    let has_several_devices = kinds.iter().any(|(kind, _)| kind.device != *first_device);
    let groups = kinds.iter().map(|&(kind, &tally)| {
        let mut row = row(&kind.call, tally, whole);
        let rate = tally.rate().filter(|_| kind.direction != Direction::Map);
        row.figures.push(Figure::quantity(tally.bytes.map(Value::Count), "bytes"));
        row.figures.push(Figure::quantity(rate.map(Value::Real), "bytes/s"));
        let mut group = Group::new(row, "transfer");
        group.remarks.push(kind.direction.name().to_owned());
        group.remarks.extend(has_several_devices.then(|| kind.device.to_string()));
        group
    });
    let columns = columns("call").into_iter().chain(["bytes", "rate"].map(Column::from)).collect();
    let has_maps = kinds.iter().any(|(kind, _)| kind.direction == Direction::Map);
    let note = if has_maps { "A map has no rate, since the runtime may move none of its bytes." } else { "" };
    Table::new(columns, groups, note)
}

pub fn waits(activities: &Activities) -> Option<Table> {
    let mut calls = Vec::from_iter(&activities.waits);
    calls.sort_by_key(|(_, tally)| Reverse(tally.time_ns));
    let whole = activities.waits.values().copied().sum();
    let groups = calls.iter().map(|&(call, &tally)| Group::new(row(call, tally, whole), "wait"));
    let note = "A wait covers the work that it waits for. The overview counts only the rest as waiting.";
    Table::new(columns("call"), groups, note)
}
