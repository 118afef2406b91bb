//! Seeded changes to inputs.

const LONGEST_INPUT: usize = 2048;

/// What any parser should meet, with `|` between them.
const AWKWARD_WORDS: &str = " |\t|\n|\r\n|\0|\x1b[2J|\u{feff}|\u{a0}|\u{202e}|é|İ|短|\"|'|\\|<script>|0|1|-1|+1|\
                             4294967295|4294967296|18446744073709551615|18446744073709551616";

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) as usize % limit
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    /// Mostly a short one.
    fn range(&mut self, length: usize) -> std::ops::Range<usize> {
        let (start, longest) = (self.below(length + 1), *self.pick(&[2, 4, 16, LONGEST_INPUT]));
        start..length.min(start + self.below(longest))
    }
}

/// One of `corpus`, with a few changes.
pub fn mutate(corpus: &[Vec<u8>], words: &[&str], random: &mut Random) -> Vec<u8> {
    let mut input = random.pick(corpus).clone();
    for _ in 0..*random.pick(&[1, 1, 2, 3, 6]) {
        let range = random.range(input.len());
        let piece = match random.below(12) {
            0..3 => random.pick(words).as_bytes().to_vec(),
            3 => random.pick(&Vec::from_iter(AWKWARD_WORDS.split('|'))).as_bytes().to_vec(),
            4 => Vec::new(),
            5 => input[range.clone()].repeat(*random.pick(&[2, 2, 3, 40])),
            6 => {
                let other = random.pick(corpus);
                other[random.range(other.len())].to_vec()
            }
            7 => vec![*random.pick(&[0, 1, 0x7f, 0x80, 0xff]); range.len().min(10)],
            8 => vec![random.below(256) as u8],
            _ => {
                input.get_mut(range.start).into_iter().for_each(|byte| *byte ^= 1 << random.below(8));
                continue;
            }
        };
        input.splice(range, piece);
        input.truncate(LONGEST_INPUT);
    }
    input
}

/// Reads an input as a series of choices. Past its end, each is the first.
pub struct Choices<'a>(pub &'a [u8]);

impl Choices<'_> {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0.split_off_first().map_or(0, |&byte| usize::from(byte) % limit)
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }
}

/// Seeds for a target that reads [`Choices`].
pub fn noise() -> Vec<Vec<u8>> {
    let mut random = Random(0);
    (1..=16).map(|size| (0..size * 12).map(|_| random.below(256) as u8).collect()).collect()
}
