//! Medians and quartiles of any number of values, in bounded memory.

/// Up to this many different values are kept exactly.
const EXACT_VALUES: usize = 1024;
/// Beyond that, values keep 9 bits of their mantissa, which is within 0.1%.
const DROPPED_BITS: u32 = 52 - 9;
/// Rounded values are counted in pages of this many neighbours, so that finding one takes few steps.
const PAGE: i64 = 64;

/// How often each value occurred. A key is a value's bits, changed so that keys sort as the values do.
#[derive(Clone, Default)]
pub struct Distribution {
    /// Sorted by key. A vector takes little room, and a tuner has thousands of these with a few values each.
    exact: Vec<(i64, u64)>,
    /// Takes over from `exact` once that is full. Sorted by each page's number.
    rounded: Vec<(i64, Box<[u64; PAGE as usize]>)>,
    /// The least and greatest keys, which are never rounded.
    extremes: Option<[i64; 2]>,
}

impl Distribution {
    /// Adds one value.
    pub fn add(&mut self, value: f64) {
        let key = order_preserving(value.to_bits() as i64);
        self.add_key(key, 1);
        self.reach(key);
    }

    /// Adds all of `other`'s values.
    pub fn merge(&mut self, other: &Self) {
        other.counts().for_each(|(key, count)| self.add_key(key, count));
        other.extremes.into_iter().flatten().for_each(|key| self.reach(key));
    }

    /// The least value.
    pub fn min(&self) -> Option<f64> {
        self.extremes.map(|[least, _]| value_of(least))
    }

    /// The greatest value.
    pub fn max(&self) -> Option<f64> {
        self.extremes.map(|[_, greatest]| value_of(greatest))
    }

    /// The lower quartile, the median and the upper quartile.
    pub fn quartiles(&self) -> Option<[f64; 3]> {
        Some([self.quartile(1)?, self.median()?, self.quartile(3)?])
    }

    /// The middle value, or the lower of the two.
    pub fn median(&self) -> Option<f64> {
        self.quartile(2)
    }

    /// Half the distance between the quartiles, as a percentage of the median.
    pub fn spread_percent(&self) -> Option<f64> {
        let [low, median, high] = self.quartiles()?;
        let spread = if high == low { 0.0 } else { 50.0 * (high - low) / median.abs() };
        (self.count() > 1 && spread.is_finite()).then_some(spread)
    }

    fn counts(&self) -> impl Iterator<Item = (i64, u64)> {
        let rounded =
            self.rounded.iter().flat_map(|(page, counts)| (page * PAGE..).zip(counts.iter().copied()));
        let rounded =
            rounded.filter(|&(_, count)| count > 0).map(|(bucket, count)| (bucket << DROPPED_BITS, count));
        self.exact.iter().copied().chain(rounded)
    }

    /// How many values there are.
    pub fn count(&self) -> u64 {
        self.counts().map(|(_, count)| count).sum()
    }

    fn quartile(&self, which: u64) -> Option<f64> {
        let rank = (self.count() * which).div_ceil(4);
        let mut seen = 0;
        let (key, _) = self.counts().find(|&(_, count)| {
            seen += count;
            seen >= rank
        })?;
        Some(value_of(key))
    }

    fn reach(&mut self, key: i64) {
        let [least, greatest] = self.extremes.unwrap_or([key; 2]);
        self.extremes = Some([least.min(key), greatest.max(key)]);
    }

    fn add_key(&mut self, key: i64, count: u64) {
        if !self.rounded.is_empty() {
            return self.add_rounded(key, count);
        }
        match self.exact.binary_search_by_key(&key, |&(known, _)| known) {
            Ok(index) => self.exact[index].1 += count,
            Err(index) => self.exact.insert(index, (key, count)),
        }
        if self.exact.len() > EXACT_VALUES {
            std::mem::take(&mut self.exact).into_iter().for_each(|(key, count)| self.add_rounded(key, count));
        }
    }

    fn add_rounded(&mut self, key: i64, count: u64) {
        let (page, place) = (bucket(key).div_euclid(PAGE), bucket(key).rem_euclid(PAGE));
        let index = self.rounded.binary_search_by_key(&page, |&(known, _)| known).unwrap_or_else(|index| {
            self.rounded.insert(index, (page, Box::new([0; PAGE as usize])));
            index
        });
        self.rounded[index].1[place as usize] += count;
    }
}

/// Maps a float's bits to an integer of the same order, and back.
fn order_preserving(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

fn value_of(key: i64) -> f64 {
    f64::from_bits(order_preserving(key) as u64)
}

/// `key`, rounded and without the bits that are dropped.
fn bucket(key: i64) -> i64 {
    // The largest values round down, since the next step up is infinite.
    (key + (1 << (DROPPED_BITS - 1))).min(f64::MAX.to_bits() as i64) >> DROPPED_BITS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl IntoIterator<Item = f64>) -> Distribution {
        let mut distribution = Distribution::default();
        values.into_iter().for_each(|value| distribution.add(value));
        distribution
    }

    #[test]
    fn repeated_values_stay_exact_however_many() {
        let same = of(std::iter::repeat_n(44_040_193.0, 100_000));
        assert_eq!((same.median(), same.spread_percent()), (Some(44_040_193.0), Some(0.0)));
    }

    #[test]
    fn many_different_values_stay_within_a_thousandth_in_little_memory() {
        let many = of((1..=1_000_001).map(f64::from));
        assert!((many.median().unwrap() / 500_001.0 - 1.0).abs() < 0.001);
        assert!((many.spread_percent().unwrap() - 50.0).abs() < 0.2);
        assert!(many.counts().count() < 8000);
        assert_eq!((many.min(), many.max()), (Some(1.0), Some(1_000_001.0)));
    }

    #[test]
    fn rounded_values_keep_their_order_across_zero() {
        let quartiles = of((-3000..=1000).map(f64::from)).quartiles().unwrap();
        assert_eq!(quartiles.map(f64::round), [-2000.0, -1000.0, 0.0]);
    }

    #[test]
    fn rounding_gives_no_infinite_median() {
        let largest = of((0..2000).map(|step| f64::from_bits(f64::MAX.to_bits() - step)));
        assert!(largest.median().unwrap().is_finite());
    }

    #[test]
    fn one_value_has_no_spread_and_none_has_no_median() {
        assert_eq!(of([5.0]).spread_percent(), None);
        assert_eq!(of([]).median(), None);
        assert_eq!(of([3.0, -2.0, -1.0]).median(), Some(-1.0));
    }
}
