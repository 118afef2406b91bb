//! The records of transfers, builds, waits and ranges.

use super::Writer;
use crate::model::event::{Build, Range, Transfer, Wait};
use crate::record::codec::{self, flag, tag};
use crate::record::source::Change;
use std::io;
use std::sync::Arc;

impl Writer {
    pub(super) fn write_transfer(&mut self, transfer: &Transfer) -> io::Result<()> {
        let device = self.define_device(&transfer.device)?;
        let [call, range] = self.define_names([&transfer.call, &transfer.range])?;
        let flags = transfer.span.map_or(0, |_| flag::TIMED) | transfer.bytes.map_or(0, |_| flag::SIZED);
        self.body.number(call).number(range).number(device).number(transfer.queue.into());
        self.body.number(transfer.direction as u64).number(flags);
        if let Some(span) = transfer.span {
            self.body.span(span);
        }
        if let Some(bytes) = transfer.bytes {
            self.body.number(bytes);
        }
        self.emit(tag::TRANSFER)
    }

    pub(super) fn write_build(&mut self, build: &Build) -> io::Result<()> {
        let devices = build.targets.iter().map(|target| self.define_device(&target.device));
        let devices = devices.collect::<io::Result<Vec<_>>>()?;
        let [call, range] = self.define_names([&build.call, &build.range])?;
        let fits = build.source.len() <= codec::MAX_SOURCE_BYTES;
        let source = if fits { Arc::clone(&build.source) } else { Arc::default() };
        let change = Change::between(&self.source, &source);
        for piece in change.pieces() {
            self.body.text(piece);
            self.emit(tag::SOURCE)?;
        }
        self.body.number(call).number(range).number(build.thread.into()).span(build.span);
        self.body.number(build.succeeded.into()).text(&build.options);
        self.body
            .number(change.kept_start as u64)
            .number(change.kept_end as u64)
            .number(devices.len() as u64);
        for (device, target) in devices.into_iter().zip(&build.targets) {
            self.body.number(device).number(target.hash);
        }
        if !source.is_empty() {
            self.source = source;
        }
        self.emit(tag::BUILD)
    }

    pub(super) fn write_wait(&mut self, wait: &Wait) -> io::Result<()> {
        let [call, range] = self.define_names([&wait.call, &wait.range])?;
        self.body.number(call).number(range).number(wait.thread.into()).span(wait.span);
        self.emit(tag::WAIT)
    }

    pub(super) fn write_range(&mut self, range: &Range) -> io::Result<()> {
        let [path] = self.define_names([&range.path])?;
        self.body.number(path).number(range.thread.into()).span(range.span);
        self.emit(tag::RANGE)
    }

    /// The ids of one record's names. They are defined together, so that none takes over another's id.
    fn define_names<const N: usize>(&mut self, names: [&Arc<str>; N]) -> io::Result<[u64; N]> {
        if self.names.len() + N > codec::MAX_DEFINITIONS {
            self.names.clear();
        }
        let mut ids = [0; N];
        for (id, name) in ids.iter_mut().zip(names) {
            let known = self.names.get(name).copied();
            *id = known.unwrap_or(self.names.len() as u64);
            if known.is_none() {
                self.body.number(*id).text(name);
                self.emit(tag::NAME)?;
                self.names.insert(Arc::clone(name), *id);
            }
        }
        Ok(ids)
    }
}
