//! The records of transfers, builds, waits and ranges.

use super::{Definitions, look_up};
use crate::model::event::{Build, BuildTarget, Direction, Range, Transfer, Wait};
use crate::record::codec::{Decoder, flag};

impl Definitions {
    pub(super) fn transfer(&self, body: &mut Decoder<'_>) -> Option<Transfer> {
        let (call, range) = (look_up(&self.names, body)?, look_up(&self.names, body)?);
        let (device, queue) = (look_up(&self.devices, body)?, body.number()?.try_into().ok()?);
        let (direction, flags) = (body.number()?, body.number()?);
        // Later releases may add directions.
        let direction = Direction::from_code(direction).unwrap_or(Direction::Unknown);
        let span = if flags & flag::TIMED == 0 { None } else { Some(body.span()?) };
        let bytes = if flags & flag::SIZED == 0 { None } else { Some(body.number()?) };
        Some(Transfer { call, direction, bytes, device, queue, span, range })
    }

    pub(super) fn build(&mut self, body: &mut Decoder<'_>) -> Option<Build> {
        Some(Build {
            call: look_up(&self.names, body)?,
            range: look_up(&self.names, body)?,
            thread: body.number()?.try_into().ok()?,
            span: body.span()?,
            succeeded: body.number()? != 0,
            options: body.text()?,
            source: self.sources.finish(body.number()?, body.number()?)?,
            targets: body.list(|body| {
                Some(BuildTarget { device: look_up(&self.devices, body)?, hash: body.number()? })
            })?,
        })
    }

    pub(super) fn wait(&self, body: &mut Decoder<'_>) -> Option<Wait> {
        let (call, range) = (look_up(&self.names, body)?, look_up(&self.names, body)?);
        Some(Wait { call, range, thread: body.number()?.try_into().ok()?, span: body.span()? })
    }

    pub(super) fn range(&self, body: &mut Decoder<'_>) -> Option<Range> {
        let path = look_up(&self.names, body)?;
        Some(Range { path, thread: body.number()?.try_into().ok()?, span: body.span()? })
    }
}
