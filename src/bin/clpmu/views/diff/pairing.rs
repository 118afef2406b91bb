//! Which kernel, variant or counter of one side is which of the other.

use super::side::{KernelRuns, Measured, Side};
use clpmu::model::event::Variant;
use std::collections::HashMap;
use std::hash::Hash;

/// Before and after. One of them may be missing.
pub type Pair<T> = [Option<T>; 2];

/// Pairs the first item that has a key with the other side's first, the second with the second, and so on.
fn by_key<T, K: Hash + Eq>(sides: [impl Iterator<Item = T>; 2], key: impl Fn(&T) -> K) -> Vec<Pair<T>> {
    let (mut pairs, mut places) = (Vec::<Pair<T>>::new(), HashMap::<K, Vec<usize>>::new());
    for (side, items) in sides.into_iter().enumerate() {
        for item in items {
            let places = places.entry(key(&item)).or_default();
            let place =
                places.iter().copied().find(|&place| pairs[place][side].is_none()).unwrap_or_else(|| {
                    places.push(pairs.len());
                    pairs.push([None, None]);
                    pairs.len() - 1
                });
            pairs[place][side] = Some(item);
        }
    }
    pairs
}

/// The kernels, each with its device's name if a side has it on several.
pub fn kernels(sides: [&Side; 2]) -> Vec<(&str, Pair<&KernelRuns>)> {
    let mut device_counts = HashMap::<&str, [usize; 2]>::new();
    for (index, side) in sides.iter().enumerate() {
        side.kernels.iter().for_each(|kernel| device_counts.entry(&kernel.name).or_default()[index] += 1);
    }
    // Recordings of different machines must match, so the device is part of the key only where it must be.
    let is_on_several =
        |kernel: &KernelRuns| device_counts[kernel.name.as_str()].iter().any(|&count| count > 1);
    let key =
        |kernel: &&KernelRuns| (kernel.name.clone(), is_on_several(kernel).then(|| kernel.device.clone()));
    let pairs = by_key(sides.map(|side| side.kernels.iter()), key).into_iter();
    Vec::from_iter(pairs.map(|pair| {
        let kernel = either(pair);
        (if is_on_several(kernel) { kernel.device.as_str() } else { "" }, pair)
    }))
}

/// The time and the counters of a kernel.
pub fn quantities(kernel: Pair<&KernelRuns>) -> Vec<Pair<&Measured>> {
    let key = |measured: &&Measured| (measured.quantity.name.clone(), measured.quantity.is_time);
    by_key(kernel.map(|side| side.into_iter().flat_map(|kernel| &kernel.measured)), key)
}

/// The variants of a kernel. An edit changes a build's hash, so those that are left over are paired by ever
/// less, wherever that leaves no choice. Different global sizes are different work, and are never paired.
pub fn variants(kernel: Pair<&KernelRuns>) -> Vec<Pair<Option<Variant>>> {
    let keys = kernel.map(|side| side.into_iter().flat_map(|kernel| kernel.variants.keys().copied()));
    let mut pairs = by_key(keys, |&variant| variant);
    let runs = |side: usize, variant| kernel[side].and_then(|kernel| kernel.variants.get(&Some(variant)));
    let sizes = |variant: Variant| (variant.global, variant.local);
    join(&mut pairs, |side, variant| (sizes(variant), runs(side, variant).map(|runs| &runs.settings)));
    join(&mut pairs, |side, variant| (sizes(variant), runs(side, variant).map(|runs| &runs.options)));
    join(&mut pairs, |_, variant| sizes(variant));
    join(&mut pairs, |_, variant| variant.global);
    pairs
}

/// Joins two lone variants if they are the only ones that have their key.
fn join<K: Hash + Eq>(pairs: &mut Vec<Pair<Option<Variant>>>, key: impl Fn(usize, Variant) -> K) {
    let mut lone = HashMap::<K, [Vec<usize>; 2]>::new();
    for (place, pair) in pairs.iter().enumerate() {
        match *pair {
            [Some(Some(variant)), None] => lone.entry(key(0, variant)).or_default()[0].push(place),
            [None, Some(Some(variant))] => lone.entry(key(1, variant)).or_default()[1].push(place),
            _ => {}
        }
    }
    for [before, after] in lone.values() {
        if let (&[before], &[after]) = (&before[..], &after[..]) {
            pairs[before][1] = pairs[after][1].take();
        }
    }
    pairs.retain(|pair| *pair != [None, None]);
}

/// The later of the two, or else the earlier.
pub fn either<T>([before, after]: Pair<T>) -> T {
    after.or(before).expect("a pair has at least one side")
}
