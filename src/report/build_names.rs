//! The names by which a report shows builds.

use std::collections::HashMap;

/// Names builds by the top 32 bits of their hash. Among 10,000 builds, two share those bits in about one run
/// of a hundred, so a build whose short name is taken is named by all 64 bits.
#[derive(Default)]
pub struct BuildNames {
    /// For each short name, the first build that had it.
    owners: HashMap<u32, u64>,
}

impl BuildNames {
    /// Gives `build` its short name, unless another build has that.
    pub fn add(&mut self, build: u64) {
        if build != 0 {
            self.owners.entry(top_half(build)).or_insert(build);
        }
    }

    /// The name of a build that has been added. It is empty for 0, which stands for an unknown build.
    pub fn name(&self, build: u64) -> String {
        // The letter keeps a spreadsheet from reading the name as a number.
        match self.owners.get(&top_half(build)) {
            _ if build == 0 => String::new(),
            Some(&owner) if owner == build => format!("b{:08x}", top_half(build)),
            _ => format!("b{build:016x}"),
        }
    }
}

fn top_half(build: u64) -> u32 {
    (build >> 32) as u32
}
