//! The findings of a recording, with each variant's share of the time.

use clpmu::model::event::{Event, Finding, Kernel, Variant};
use clpmu::report::{Grouping, Run, Running, text};
use std::collections::HashMap;
use std::rc::Rc;

/// What is known of one variant.
pub struct Explanation {
    pub device: String,
    pub kernel: String,
    /// What tells it from the kernel's other variants.
    pub label: String,
    pub launches: u64,
    pub time: Running,
    /// The time of all of the kernel's variants.
    pub kernel_time: Rc<Running>,
    /// The time of all of the device's launches that have one.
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
                Vec::from_iter(kernels.map(|kernel| (kernel, Rc::new(Running::of_kernel(kernel)))));
            kernels.sort_by(|left, right| right.1.known_ns.total_cmp(&left.1.known_ns));
            let device_ns = kernels.iter().map(|(_, time)| time.known_ns).sum();
            for (kernel, kernel_time) in kernels {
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
                        time: Running::of(kernel, totals),
                        kernel_time: Rc::clone(&kernel_time),
                        device_ns,
                        variant_count: variants.len(),
                        is_leading: false,
                        findings,
                        values,
                    })
                });
                let mut explained = Vec::from_iter(explained);
                explained.sort_by(|left, right| right.time.known_ns.total_cmp(&left.time.known_ns));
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
    /// Its kernel's share of the device's time, for people.
    pub fn share(&self) -> String {
        match self.kernel_time.total_ns() {
            Some(time_ns) => text::share(time_ns, self.device_ns),
            None if self.kernel_time.known_ns > 0.0 => {
                format!("at least {}", text::share(self.kernel_time.known_ns, self.device_ns))
            }
            None => "an unknown share".to_owned(),
        }
    }

    /// Its registers and its local and private memory, as far as they are known.
    pub fn resources(&self) -> [Option<u64>; 3] {
        ["registers", "kernel.local-bytes", "kernel.private-bytes"]
            .map(|name| self.values.get(name).map(|value| value.round() as u64))
    }
}
