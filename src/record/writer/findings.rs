//! The records of `clpmu explain`.

use super::Writer;
use crate::model::event::{Facts, Finding};
use crate::record::codec::tag;
use std::io;

impl Writer {
    pub(super) fn write_facts(&mut self, facts: &Facts) -> io::Result<()> {
        let kernel = self.define_kernel(&facts.kernel)?;
        self.body.number(kernel).number(facts.values.len() as u64);
        for (name, value) in &facts.values {
            self.body.text(name).number(value.to_bits());
        }
        self.emit(tag::FACTS)
    }

    pub(super) fn write_finding(&mut self, finding: &Finding) -> io::Result<()> {
        let kernel = self.define_kernel(&finding.kernel)?;
        self.body.number(kernel).number(finding.rank).text(&finding.name);
        self.body.text(&finding.cause).text(&finding.evidence).text(&finding.advice);
        self.body.number(finding.gain.unwrap_or(f64::NAN).to_bits()).number(finding.status as u64);
        self.emit(tag::FINDING)
    }
}
