//! A device whose counters we cannot reach. Its kernels are timed, and never given another's counts.

use super::timer::Timer;
use super::{Backend, Collector};
use crate::model::counter::{Counter, CounterId};
use crate::model::error::{Error, Result};
use std::sync::Arc;

/// Refuses every counter with one reason.
pub struct Unsupported(pub Error);

impl Backend for Unsupported {
    fn catalog(&self) -> Result<Vec<Counter>> {
        Err(self.0.clone())
    }

    fn find(&self, _: &str) -> Result<Counter> {
        Err(self.0.clone())
    }

    fn find_id(&self, _: CounterId) -> Result<Counter> {
        Err(self.0.clone())
    }

    fn probe(&self, _: &Counter) -> Result<()> {
        Err(self.0.clone())
    }

    fn default_names(&self) -> Vec<String> {
        Vec::new()
    }

    fn open(&self, counters: &[Counter]) -> Result<Arc<dyn Collector>> {
        if counters.is_empty() { Ok(Arc::new(Timer::default())) } else { Err(self.0.clone()) }
    }
}
