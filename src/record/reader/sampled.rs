//! The records of clock samples, and of the code and source that they fell in.

use super::{Definitions, look_up};
use crate::model::event::{Balance, Code, CodeKind, Hits, Sampled, Samples, SourceFile};
use crate::record::codec::{self, Decoder, tag};
use std::mem::take;
use std::sync::Arc;

impl Definitions {
    pub(super) fn add_piece(&mut self, piece: &[u8]) -> Option<()> {
        (self.pieces.len() + piece.len() <= codec::MAX_SOURCE_BYTES)
            .then(|| self.pieces.extend_from_slice(piece))
    }

    pub(super) fn sampled(&mut self, kind: u8, body: &mut Decoder<'_>) -> Option<Sampled> {
        Some(match kind {
            tag::SOURCE_FILE => Sampled::Source(SourceFile {
                build: body.number()?,
                name: body.text()?,
                text: String::from_utf8(take(&mut self.pieces)).ok()?.into(),
            }),
            tag::CODE => Sampled::Code(Arc::new(Code {
                id: body.number()?,
                // Later releases may add kinds.
                kind: CodeKind::from_code(body.number()?).unwrap_or(CodeKind::Library),
                architecture: body.text()?,
                name: body.text()?,
                bytes: take(&mut self.pieces),
            })),
            _ => Sampled::Samples(look_up(&self.kernels, body)?, samples(body)?),
        })
    }
}

fn samples(body: &mut Decoder<'_>) -> Option<Samples> {
    let period_ns = body.number()?;
    let balance = Balance {
        longest: body.number()?,
        taking_part: body.number()?,
        idle: body.number()?,
        kept_waiting: body.number()?,
    };
    let workers = body.list(Decoder::number)?;
    let places = body.list(|body| {
        let code = body.number()?;
        body.list(|body| {
            let place = (code, body.number()?);
            Some((place, Hits { running: body.number()?, in_faults: body.number()?, faults: body.number()? }))
        })
    })?;
    Some(Samples { period_ns, places: places.into_iter().flatten().collect(), workers, balance })
}
