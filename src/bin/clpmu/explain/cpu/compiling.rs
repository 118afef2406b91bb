//! How often each kernel was compiled. That is what makes its variants, so these facts are of all of them together.

use super::Facts;
use clpmu::model::event::{Build, Kernel, Launch};
use clpmu::report::TimeSum;
use std::collections::{HashMap, HashSet};

/// A launch that is held up for less has only loaded its code from the runtime's cache.
const SHORTEST_NS: u64 = 10_000_000;

#[derive(Default)]
pub struct Compiling {
    /// By device and name.
    kernels: HashMap<(String, String), Launches>,
    /// By hash: the calls that made each build, and their time.
    builds: HashMap<u64, (f64, f64)>,
}

#[derive(Default)]
struct Launches {
    builds: HashSet<u64>,
    compilations: f64,
    compile_ns: f64,
    running: TimeSum,
}

impl Compiling {
    pub fn add_build(&mut self, build: &Build) {
        for hash in
            HashSet::<_>::from_iter(build.targets.iter().map(|target| target.hash).filter(|&hash| hash != 0))
        {
            let (calls, time_ns) = self.builds.entry(hash).or_default();
            *calls += 1.0;
            *time_ns += build.span.duration_ns as f64;
        }
    }

    pub fn add_launch(&mut self, launch: &Launch) {
        let launches = self.kernels.entry(key(&launch.kernel)).or_default();
        launches.builds.insert(launch.kernel.variant.build);
        launches.running.add(launch);
        if launch.compile_ns >= SHORTEST_NS {
            launches.compilations += 1.0;
            launches.compile_ns += launch.compile_ns as f64;
        }
    }

    pub fn add_facts(&self, kernel: &Kernel, facts: &mut Facts) {
        let Some(launches) = self.kernels.get(&key(kernel)) else { return };
        let builds = launches.builds.iter().filter_map(|hash| self.builds.get(hash));
        let (calls, build_ns) = builds.fold((0.0, 0.0), |sums, build| (sums.0 + build.0, sums.1 + build.1));
        facts.number("compilations", launches.compilations.max(calls));
        facts.number("compile-ns", launches.compile_ns + build_ns);
        facts.number("launch-compile-ns", launches.compile_ns);
        if let Some(running_ns) = launches.running.total_ns() {
            facts.number("running-ns", running_ns);
        }
    }
}

fn key(kernel: &Kernel) -> (String, String) {
    (kernel.device.name.clone(), kernel.name.clone())
}
