//! What a bar's tip says beneath its name. The search looks in this too.

use super::subjects::Detail;
use crate::views::html::builds;
use clpmu::model::event::Variant;
use clpmu::report::{KernelTotals, Labels, Run};
use std::collections::{BTreeSet, HashMap};

/// How many of a build's kernels are named.
const NAMED: usize = 4;

pub struct Details<'a> {
    /// For each kernel's name, its labels on each device.
    labels: HashMap<&'a str, Vec<Labels>>,
    launched: HashMap<u64, BTreeSet<&'a str>>,
}

impl<'a> Details<'a> {
    pub fn of(run: &Run, kernels: &[KernelTotals<'a>]) -> Self {
        let mut labels = HashMap::<_, Vec<_>>::new();
        kernels.iter().for_each(|kernel| labels.entry(kernel.name).or_default().push(run.labels(kernel)));
        Self { labels, launched: builds::launched_from(kernels) }
    }

    pub fn describe(&self, name: &str, detail: &Detail) -> String {
        let mut parts = match *detail {
            Detail::None => Vec::new(),
            Detail::Launch { variant, first } => {
                let first = first.then(|| "first of its build and size".to_owned());
                first.into_iter().chain(self.label(name, variant)).collect()
            }
            Detail::Transfer(direction) => vec![direction.name().to_owned()],
            Detail::Build { succeeded: false, .. } => vec!["failed".to_owned()],
            Detail::Build { hash, .. } => self.build(hash),
        };
        parts.retain(|part| !part.is_empty());
        parts.join(", ")
    }

    fn label(&self, kernel: &str, variant: Variant) -> Option<String> {
        let all = self.labels.get(kernel)?;
        let own = all.iter().find(|labels| !labels.options(variant.build).is_empty());
        Some(own.or(all.first())?.of(Some(variant)))
    }

    /// The kernels that came from a build, and what tells it from their other builds.
    fn build(&self, hash: u64) -> Vec<String> {
        let Some(kernels) = self.launched.get(&hash) else { return Vec::new() };
        let mut parts = Vec::from_iter(kernels.iter().take(NAMED).map(|&name| name.to_owned()));
        parts.extend((kernels.len() > NAMED).then(|| format!("and {} more", kernels.len() - NAMED)));
        parts.extend(
            kernels.first().and_then(|name| self.label(name, Variant { build: hash, ..Variant::default() })),
        );
        parts
    }
}
