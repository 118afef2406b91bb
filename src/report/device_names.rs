//! The names by which a report shows devices.
//!
//! A process numbers the identical devices that one runtime lists: `name`, `name #2`. That is not enough for
//! a report. Two runtimes may use one name, and two processes may each see only one of a machine's GPUs. So
//! devices are numbered again by their identity. Each host has its own numbers, so that the ranks of a job
//! add up across hosts.

use crate::model::device_id::DeviceId;
use crate::model::event::Device;
use std::collections::{BTreeMap, HashSet};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    host: String,
    model: String,
    id: DeviceId,
}

impl Key {
    /// The key of a device that has an identity, and the number in its recorded name.
    fn of(host: &str, device: &Device) -> Option<(Self, u32)> {
        let (model, number) = split(&device.name);
        let key = || Self { host: host.to_owned(), model: model.to_owned(), id: device.id.clone() };
        (!device.id.as_str().is_empty()).then(|| (key(), number))
    }
}

/// Gives different names to the different devices of each host. A device with no identity keeps its name.
#[derive(Clone, Default)]
pub struct DeviceNames {
    numbers: BTreeMap<Key, u32>,
    /// Each host, model and number that is in use.
    taken: HashSet<(String, String, u32)>,
}

impl DeviceNames {
    /// Names these devices, each given with its host. Their order makes no difference.
    ///
    /// A device that `earlier` knows keeps the name that it has there, so that two runs can be compared.
    pub fn of<'a>(devices: impl IntoIterator<Item = (&'a str, &'a Device)>, earlier: &Self) -> Self {
        // The process that gave a device its highest number saw most of the others.
        let mut recorded = BTreeMap::new();
        for (key, number) in devices.into_iter().filter_map(|(host, device)| Key::of(host, device)) {
            let highest = recorded.entry(key).or_insert(number);
            *highest = number.max(*highest);
        }
        let known: BTreeMap<_, _> =
            earlier.numbers.iter().map(|(key, &number)| ((&key.model, &key.id), number)).collect();
        let mut names = Self::default();
        for key in recorded.keys() {
            if let Some(&number) = known.get(&(&key.model, &key.id)) {
                names.try_number(key, number);
            }
        }
        recorded.iter().for_each(|(key, &number)| _ = names.try_number(key, number));
        recorded.keys().for_each(|key| names.give_free_number(key));
        names
    }

    /// Names one more device. Earlier ones keep their names.
    pub fn add(&mut self, host: &str, device: &Device) {
        if let Some((key, number)) = Key::of(host, device) {
            self.try_number(&key, number);
            self.give_free_number(&key);
        }
    }

    /// Whether no device has an identity, as in recordings of the first release.
    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty()
    }

    /// The name to show for `device` of `host`.
    pub fn name(&self, host: &str, device: &Device) -> String {
        match Key::of(host, device).and_then(|(key, _)| self.numbers.get_key_value(&key)) {
            Some((key, 1)) => key.model.clone(),
            Some((key, number)) => format!("{} #{number}", key.model),
            None => device.name.clone(),
        }
    }

    /// A device's name without the number that tells it from identical ones.
    pub fn model(name: &str) -> &str {
        split(name).0
    }

    /// Gives `key` this number if that is free and it has none yet. Returns whether it now has one.
    fn try_number(&mut self, key: &Key, number: u32) -> bool {
        if !self.numbers.contains_key(key) && self.taken.insert((key.host.clone(), key.model.clone(), number))
        {
            self.numbers.insert(key.clone(), number);
        }
        self.numbers.contains_key(key)
    }

    fn give_free_number(&mut self, key: &Key) {
        (1..).find(|&number| self.try_number(key, number));
    }
}

/// Takes `name #2` apart. A name with no number has number 1.
fn split(name: &str) -> (&str, u32) {
    let numbered = name.rsplit_once(" #").and_then(|(model, digits)| {
        let number =
            digits.parse().ok().filter(|number: &u32| *number > 1 && number.to_string() == digits)?;
        Some((model, number))
    });
    numbered.unwrap_or((name, 1))
}
