//! The kernels' colours. Only the costliest have their own, since a reader cannot tell more apart.

use clpmu::report::{KernelTotals, Running};

/// Variables of `page.css`.
const COLOURS: [&str; 6] = ["k0", "k1", "k2", "k3", "k4", "k5"];
pub const OTHER_KERNELS: &str = "other";

pub struct Palette<'a> {
    /// Every kernel's name, from the costliest on all devices together.
    names: Vec<&'a str>,
}

impl<'a> Palette<'a> {
    pub fn of<'b>(kernels: impl Iterator<Item = &'b KernelTotals<'a>>) -> Self
    where
        'a: 'b,
    {
        let mut times = std::collections::BTreeMap::<&str, f64>::new();
        for kernel in kernels.filter(|kernel| !kernel.is_interval) {
            *times.entry(kernel.name).or_default() += Running::of_kernel(kernel).known_ns;
        }
        let mut names = Vec::from_iter(times.keys().copied());
        names.sort_by(|left, right| times[right].total_cmp(&times[left]));
        Self { names }
    }

    /// Each colour, with the kernel that has it.
    pub fn entries(&self) -> impl Iterator<Item = (&'static str, &'a str)> {
        COLOURS.into_iter().zip(self.names.iter().copied())
    }

    pub fn colour(&self, kernel: &str) -> &'static str {
        self.entries().find(|(_, name)| *name == kernel).map_or(OTHER_KERNELS, |(colour, _)| colour)
    }

    /// How many kernels share [`OTHER_KERNELS`].
    pub fn others(&self) -> usize {
        self.names.len().saturating_sub(COLOURS.len())
    }
}
