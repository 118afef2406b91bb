//! Knowing a launch's kernel again: by name, build and work size.

use crate::model::event;
use crate::model::event::Variant;
use crate::sys::opencl::{Device, Program};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

/// Each cache is emptied at this size, so that memory stays flat whatever the program does.
const CACHE_ENTRIES: usize = 1024;

/// One successful build of a program.
#[derive(Clone, Copy)]
pub struct Build {
    /// The same in every run of the same source and options.
    hash: u64,
    /// Different for each build, since each is compiled anew.
    serial: u64,
}

impl Build {
    /// That of a kernel which arrives compiled.
    pub const UNKNOWN: Self = Self { hash: 0, serial: 0 };
}

/// A launch's place among those of its kernel.
pub struct Ticket {
    pub kernel: Arc<event::Kernel>,
    pub number: u64,
    pub first: bool,
}

#[derive(Default)]
struct Named {
    launches: u64,
    variants: HashMap<Variant, Arc<event::Kernel>>,
    /// Runtimes compile a kernel again for each work-group size.
    compiled: HashSet<(u64, [u64; 3])>,
}

/// The kernels that one device has run.
#[derive(Default)]
pub struct Kernels {
    builds: HashMap<usize, Build>,
    serials: u64,
    names: HashMap<String, Named>,
}

impl Kernels {
    /// The build that `program` now holds, if it has been noted.
    pub fn known_build(&self, program: Program) -> Option<Build> {
        self.builds.get(&program.key()).copied()
    }

    /// Notes that `program` holds a build with this hash.
    pub fn note_build(&mut self, program: Program, hash: u64) -> Build {
        if self.builds.len() == CACHE_ENTRIES {
            self.builds.clear();
        }
        self.serials += 1;
        *self.builds.entry(program.key()).or_insert(Build { hash, serial: self.serials })
    }

    /// Forgets what was at this address: a program has been built there.
    pub fn forget_build(&mut self, program: usize) {
        self.builds.remove(&program);
    }

    /// The number that the next launch of `name` will get.
    pub fn next_number(&self, name: &str) -> u64 {
        self.names.get(name).map_or(0, |named| named.launches) + 1
    }

    /// Counts one launch.
    pub fn ticket(
        &mut self,
        device: &Arc<event::Device>,
        name: &str,
        build: Build,
        [global, local]: [[u64; 3]; 2],
    ) -> Ticket {
        let named = match self.names.get_mut(name) {
            Some(named) => named,
            None => self.names.entry(name.to_owned()).or_default(),
        };
        if named.variants.len().max(named.compiled.len()) > CACHE_ENTRIES {
            *named = Named { launches: named.launches, ..Named::default() };
        }
        let variant = Variant { build: build.hash, global, local };
        let new = || Arc::new(event::Kernel { device: Arc::clone(device), name: name.to_owned(), variant });
        let kernel = Arc::clone(named.variants.entry(variant).or_insert_with(new));
        named.launches += 1;
        let first = named.compiled.insert((build.serial, if local == [0; 3] { global } else { local }));
        Ticket { kernel, number: named.launches, first }
    }
}

/// A hash of what `program` was built from, or 0 if the runtime does not say.
pub fn build_hash(program: Program, device: Device) -> u64 {
    let (source, options) =
        (program.source().unwrap_or_default(), program.options(device).unwrap_or_default());
    if source.is_empty() && options.is_empty() {
        return 0;
    }
    // FNV-1a, since recordings of different releases are compared.
    let bytes = options.bytes().chain([0]).chain(source.bytes());
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    // Reports show the top half, which the last bytes barely reach.
    hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
