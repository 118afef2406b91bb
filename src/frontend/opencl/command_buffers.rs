//! What each command buffer holds, so that enqueueing it can be counted as a launch.
//!
//! No runtime lets us in between a buffer's commands, or stamps each of them. So a buffer of one kernel is a launch
//! of that kernel, and any other is one launch whose name lists its kernels.

use super::builds;
use crate::model::code_hash::hash;
use crate::session::{Build, Shape};
use crate::sys::fork_safe::ForkSafe;
use crate::sys::opencl::{Device, Kernel};
use std::collections::BTreeMap;
use std::sync::Arc;

/// How many different kernels a buffer's name lists.
const MAX_NAMES: usize = 8;

/// By address. An entry is replaced when its address is reused.
static BUFFERS: ForkSafe<BTreeMap<usize, Arc<Contents>>> = ForkSafe::new(BTreeMap::new());

/// One command buffer.
#[derive(Clone, Default)]
pub struct Contents {
    /// The queues that it was made for.
    pub queues: Vec<usize>,
    /// Each kernel's name and how often it comes, in the order of first use.
    kernels: Vec<(String, u64)>,
    /// Its one kernel's, or else one whose build stands for all of its kernels' builds and sizes.
    pub shape: Shape,
    has_transfers: bool,
}

impl Contents {
    /// What reports call a launch of it, if it has any kernel.
    pub fn name(&self) -> Option<String> {
        let part = |(name, count): &(String, u64)| match count {
            1 => name.clone(),
            _ => format!("{count} x {name}"),
        };
        match &self.kernels[..] {
            [] => None,
            [(name, 1)] if !self.has_transfers => Some(name.clone()),
            kernels => {
                let more = (kernels.len() > MAX_NAMES).then(|| format!("{} more", kernels.len() - MAX_NAMES));
                let transfers = self.has_transfers.then(|| "transfers".to_owned());
                let parts = kernels.iter().take(MAX_NAMES).map(part).chain(more).chain(transfers);
                Some(format!("command buffer: {}", Vec::from_iter(parts).join(" + ")))
            }
        }
    }

    fn add_kernel(&mut self, name: &str, shape: Shape) {
        self.shape = if self.kernels.is_empty() { shape } else { combined(self.shape, shape) };
        match self.kernels.iter_mut().find(|(known, _)| known == name) {
            Some((_, count)) => *count += 1,
            None => self.kernels.push((name.to_owned(), 1)),
        }
    }
}

fn combined(earlier: Shape, later: Shape) -> Shape {
    let digest = |of_build: fn(Build) -> u64| {
        let words = |shape: Shape| {
            [shape.build.map_or(0, of_build)].into_iter().chain(shape.global).chain(shape.local)
        };
        hash(&[&Vec::from_iter(words(earlier).chain(words(later)).flat_map(u64::to_le_bytes))])
    };
    let build =
        Build { hash: digest(|build| build.hash), serial: Some(digest(|build| build.serial.unwrap_or(0))) };
    Shape { build: Some(build), ..Shape::default() }
}

/// Notes a new, empty buffer for `queues`.
pub fn note_made(buffer: usize, queues: Vec<usize>) {
    BUFFERS.lock().insert(buffer, Arc::new(Contents { queues, ..Contents::default() }));
}

/// Notes that `buffer` has been given a launch of `kernel` on `device`, with these global and local sizes.
pub fn note_kernel(buffer: usize, kernel: Kernel, device: Option<Device>, [global, local]: [[u64; 3]; 2]) {
    let name = kernel.name(&mut [0; 128]).map_or_else(|_| "(unknown)".to_owned(), Into::into);
    let build = kernel.program().ok().zip(device).map(|(program, device)| builds::current(program, device));
    change(buffer, |contents| contents.add_kernel(&name, Shape { build, global, local }));
}

/// Notes that `buffer` has been given a copy or a fill.
pub fn note_transfer(buffer: usize) {
    change(buffer, |contents| contents.has_transfers = true);
}

/// What `buffer` holds, if we saw it being made.
pub fn contents(buffer: usize) -> Option<Arc<Contents>> {
    BUFFERS.lock().get(&buffer).cloned()
}

fn change(buffer: usize, how: impl FnOnce(&mut Contents)) {
    BUFFERS.lock().get_mut(&buffer).map(Arc::make_mut).map(how);
}

#[test]
fn a_name_lists_the_first_few_kernels() {
    let mut contents = Contents::default();
    for name in ["a", "b", "a", "c", "d", "e", "f", "g", "h", "i", "j"] {
        contents.add_kernel(name, Shape::default());
    }
    assert_eq!(contents.name().unwrap(), "command buffer: 2 x a + b + c + d + e + f + g + h + 2 more");
}
