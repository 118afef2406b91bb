//! The best variants of a kernel that is being tuned.

use crate::report::builds::Builds;
use crate::report::ranking::{self, Entry, SortKey};
use crate::report::summary::Summary;
use crate::report::text;
use std::io::{self, Write};

const SHOWN: usize = 5;
/// A kernel that is being tuned takes at least this share of the time.
const LEAST_SHARE: f64 = 0.3;
/// A label is cut to about two lines.
const LONGEST_LABEL: usize = 140;

/// Writes the fastest variants of the first of `kernels` that looks tuned, if one does.
pub fn write<'a>(
    mut kernels: impl Iterator<Item = &'a Entry<'a>>,
    whole_ns: f64,
    summary: &Summary,
    builds: &Builds,
    out: &mut dyn Write,
) -> io::Result<()> {
    let is_costly =
        |entry: &Entry<'_>| entry.running.known_ns + entry.running.suspected_ns >= LEAST_SHARE * whole_ns;
    let Some(tuned) = kernels.find(|entry| is_costly(entry) && entry.kernel.has_many_trials()) else {
        return Ok(());
    };
    let mut variants = Entry::of_variants(tuned.kernel, summary, builds);
    let all = variants.len();
    variants.retain(|entry| entry.variant.is_some());
    let of = if variants.len() < all { "the first " } else { "" };
    let (count, name) =
        (text::counted(variants.len() as u64, "variant"), text::fitted(tuned.kernel.name, 40));
    writeln!(out, "\nFastest of {of}{count} of {name}\n{:>9}  {:>7}  launches  variant", "median", "min")?;
    for entry in ranking::ranked(variants, &SortKey::Fastest).iter().take(SHOWN) {
        let times = &entry.running.values;
        let [median, min] =
            [times.median(), times.min()].map(|time| time.map_or("-".to_owned(), text::duration));
        let lead = format!("{median:>9}  {min:>7}  {:>8}  ", text::grouped(entry.launches()));
        writeln!(out, "{}", text::wrapped(&lead, &text::fitted(&entry.label, LONGEST_LABEL)))?;
    }
    Ok(())
}
