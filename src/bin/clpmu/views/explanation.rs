//! The findings of a recording, with each variant's share of the time.

use clpmu::model::event::{Event, Finding, Kernel, Variant};
use clpmu::report::{Grouping, Run, Running};
use std::collections::HashMap;

/// What is known of one variant.
pub struct Explanation {
    pub device: String,
    pub kernel: String,
    /// What tells it from the kernel's other variants.
    pub label: String,
    pub launches: u64,
    pub time_ns: f64,
    /// The time of all of the kernel's variants.
    pub kernel_ns: f64,
    /// The time of all of the device's kernels.
    pub device_ns: f64,
    pub variant_count: usize,
    /// Whether it stands for its kernel: it is the costliest variant that was counted.
    pub is_leading: bool,
    /// In order, and never empty.
    pub findings: Vec<Finding>,
    pub values: HashMap<String, f64>,
}

type Key = (String, String, Variant);

/// The findings and values of each variant, as they are read.
#[derive(Default)]
pub struct Conclusions(HashMap<Key, (Vec<Finding>, HashMap<String, f64>)>);

impl Conclusions {
    pub fn add(&mut self, event: &Event) {
        let key = |kernel: &Kernel| (kernel.device.name.clone(), kernel.name.clone(), kernel.variant);
        match event {
            Event::Facts(facts) => {
                self.0.entry(key(&facts.kernel)).or_default().1.extend(facts.values.clone())
            }
            Event::Finding(finding) => {
                let findings = &mut self.0.entry(key(&finding.kernel)).or_default().0;
                findings.retain(|_| finding.rank > 1);
                findings.push(finding.clone());
            }
            _ => {}
        }
    }

    /// The variants of `run` that have findings: for each device, its costliest kernel first.
    pub fn of(&self, run: &Run) -> Vec<Explanation> {
        let (kernels, mut all) = (run.summary.kernels(), Vec::new());
        for kernels in clpmu::report::KernelTotals::by_device(&kernels) {
            let kernels = kernels.iter().filter(|kernel| !kernel.is_interval);
            let mut kernels =
                Vec::from_iter(kernels.map(|kernel| (kernel, Running::of_kernel(kernel).known_ns)));
            kernels.sort_by(|left, right| right.1.total_cmp(&left.1));
            let device_ns = kernels.iter().map(|(_, time_ns)| time_ns).sum();
            for (kernel, kernel_ns) in kernels {
                let (labels, variants) = (run.labels(kernel), kernel.split_variants());
                let explained = variants.iter().filter_map(|&(variant, totals)| {
                    let key = (kernel.device.name.clone(), kernel.name.to_owned(), variant?);
                    let (findings, values) =
                        self.0.get(&key).cloned().filter(|(findings, _)| !findings.is_empty())?;
                    Some(Explanation {
                        device: key.0,
                        kernel: key.1,
                        label: labels.of(variant),
                        launches: totals.launches(),
                        time_ns: Running::of(kernel, totals).known_ns,
                        kernel_ns,
                        device_ns,
                        variant_count: variants.len(),
                        is_leading: false,
                        findings,
                        values,
                    })
                });
                let mut explained = Vec::from_iter(explained);
                explained.sort_by(|left, right| right.time_ns.total_cmp(&left.time_ns));
                let counted =
                    explained.iter().position(|variant| variant.findings[0].name != Finding::UNMEASURED);
                if let Some(leading) = explained.get_mut(counted.unwrap_or(0)) {
                    leading.is_leading = true;
                }
                all.append(&mut explained);
            }
        }
        all
    }
}

/// The explanations among `events`.
pub fn gather(events: impl Iterator<Item = Event>) -> Vec<Explanation> {
    let (mut run, mut conclusions) = (Run::new(Grouping::Variant), Conclusions::default());
    for event in events {
        conclusions.add(&event);
        if matches!(event, Event::Launch(_) | Event::Build(_)) {
            run.add(&event);
        }
    }
    conclusions.of(&run)
}

impl Explanation {
    /// Its registers and its local and private memory, as far as they are known.
    pub fn resources(&self) -> [Option<u64>; 3] {
        ["registers", "kernel.local-bytes", "kernel.private-bytes"]
            .map(|name| self.values.get(name).map(|value| value.round() as u64))
    }
}
