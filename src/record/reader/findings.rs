//! The records of `clpmu explain`.

use super::{Definitions, look_up};
use crate::model::counter::Status;
use crate::model::event::{Facts, Finding};
use crate::record::codec::Decoder;

impl Definitions {
    pub(super) fn facts(&self, body: &mut Decoder<'_>) -> Option<Facts> {
        let kernel = look_up(&self.kernels, body)?;
        let mut values = body.list(|body| Some((body.text()?, f64::from_bits(body.number()?))))?;
        values.retain(|(_, value)| value.is_finite());
        Some(Facts { kernel, values })
    }

    pub(super) fn finding(&self, body: &mut Decoder<'_>) -> Option<Finding> {
        Some(Finding {
            kernel: look_up(&self.kernels, body)?,
            rank: body.number()?,
            name: body.text()?,
            cause: body.text()?,
            evidence: body.text()?,
            advice: body.text()?,
            gain: Some(f64::from_bits(body.number()?)).filter(|gain| gain.is_finite()),
            status: Status::from_code(body.number()?)?,
        })
    }
}
