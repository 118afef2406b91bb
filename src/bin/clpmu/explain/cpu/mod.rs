//! What the clock samples of a CPU's workers say of each kernel: its hot lines, and facts for the rules.

pub mod by_line;
mod compiling;
mod facts;
mod listing;
mod locator;
mod object;
mod sources;
mod spots;
mod strides;

pub use facts::Facts;

use clpmu::model::event::{Code, CodeKind, Event, Kernel, Sampled, Samples, SourceFile, Variant};
use clpmu::report::TimeSum;
use compiling::Compiling;
use sources::Sources;
use spots::Spot;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// The samples of a recording, and what they fell in.
#[derive(Default)]
pub struct Profiles {
    /// By device, kernel and variant.
    variants: BTreeMap<(String, String, Variant), Profile>,
    code: HashMap<u64, Arc<Code>>,
    /// By build.
    sources: HashMap<u64, Vec<SourceFile>>,
    compiling: Compiling,
}

#[derive(Default)]
struct Profile {
    time: TimeSum,
    samples: Samples,
}

impl Profiles {
    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Launch(launch) => {
                self.variants.entry(key(&launch.kernel)).or_default().time.add(launch);
                self.compiling.add_launch(launch);
            }
            Event::Build(build) => self.compiling.add_build(build),
            Event::Sampled(Sampled::Samples(kernel, samples)) => {
                self.variants.entry(key(kernel)).or_default().samples.add(samples);
            }
            Event::Sampled(Sampled::Code(code)) => _ = self.code.insert(code.id, Arc::clone(code)),
            Event::Sampled(Sampled::Source(file)) => {
                let files = self.sources.entry(file.build).or_default();
                files.extend((!files.contains(file)).then(|| file.clone()));
            }
            _ => {}
        }
    }

    /// The facts of `kernel`'s variant. It has none if it was not sampled.
    pub fn facts(&self, kernel: &Kernel) -> Facts {
        let samples = self.variants.get(&key(kernel)).map(|profile| &profile.samples);
        let Some(samples) = samples.filter(|samples| samples.period_ns > 0) else { return Facts::default() };
        let mut facts = facts::of(samples, &self.spots(kernel.variant.build, samples));
        self.compiling.add_facts(kernel, &mut facts);
        if let Some(groups) = self.groups(kernel.variant, samples) {
            facts.number("groups", groups);
        }
        facts
    }

    /// How many work-groups a launch has. Where the runtime chose their size, only its code can tell.
    fn groups(&self, Variant { global, local, .. }: Variant, samples: &Samples) -> Option<f64> {
        let objects = samples
            .places
            .keys()
            .filter_map(|(id, _)| self.code.get(id))
            .filter(|code| code.kind == CodeKind::Object);
        let compiled = objects.filter_map(|code| Code::work_group_of(code.name.as_ref()));
        let group = [local].into_iter().chain(compiled).find(|group| group[0] > 0 && global[0] > 0)?;
        Some(
            global
                .into_iter()
                .zip(group)
                .map(|(items, group)| items.div_ceil(group.max(1)).max(1) as f64)
                .product(),
        )
    }

    fn spots(&self, build: u64, samples: &Samples) -> Vec<Spot> {
        let sources = Sources::new(self.sources.get(&build).map_or(&[], Vec::as_slice));
        let mut by_code = BTreeMap::<_, Vec<_>>::new();
        samples
            .places
            .iter()
            .for_each(|(&(code, offset), &hits)| by_code.entry(code).or_default().push((offset, hits)));
        let spots =
            by_code.iter().filter_map(|(id, places)| Some(spots::of(self.code.get(id)?, places, &sources)));
        spots.flatten().collect()
    }
}

fn key(kernel: &Kernel) -> (String, String, Variant) {
    (kernel.device.name.clone(), kernel.name.clone(), kernel.variant)
}
