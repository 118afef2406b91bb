//! The bytes of a recording: its header, record tags, and how numbers and text are written.

use crate::model::counter::Span;

/// The first bytes of every file.
pub const MAGIC: [u8; 8] = *b"\x89clpmu\r\n";
/// The format that this release writes, and the newest that it reads.
pub const VERSION: u64 = 1;
/// The magic, the version, and the number of launches that were enqueued.
pub const HEADER_BYTES: usize = 24;
/// Which 64-bit word of the header counts the enqueued launches.
pub const ENQUEUED_WORD: usize = 2;

/// The longest number.
pub const MAX_NUMBER_BYTES: u64 = 10;
/// The longest record body.
pub const MAX_RECORD_BYTES: usize = 1 << 20;
/// The longest text. Longer text is cut when it is written.
pub const MAX_TEXT_BYTES: usize = 64 << 10;
/// The longest source of a build. A longer one is left out.
pub const MAX_SOURCE_BYTES: usize = 16 << 20;
/// How many kernels, reasons and names are each defined at a time. A later definition takes over an id.
pub const MAX_DEFINITIONS: usize = 4096;

/// The first byte of a record. Zero is space that was reserved and never written.
pub mod tag {
    pub const PROCESS: u8 = 1;
    pub const DEVICE: u8 = 2;
    pub const KERNEL: u8 = 3;
    pub const REASON: u8 = 4;
    pub const LAUNCH: u8 = 5;
    pub const END: u8 = 6;
    pub const FILTERED: u8 = 7;
    pub const WARNING: u8 = 8;
    pub const NAME: u8 = 9;
    pub const TRANSFER: u8 = 10;
    pub const SOURCE: u8 = 11;
    pub const BUILD: u8 = 12;
    pub const WAIT: u8 = 13;
    pub const RANGE: u8 = 14;
    pub const STARTED: u8 = 15;
    pub const ENDED: u8 = 16;
    pub const PIECE: u8 = 20;
    pub const SOURCE_FILE: u8 = 21;
    pub const CODE: u8 = 22;
    pub const SAMPLES: u8 = 23;
    pub const FACTS: u8 = 17;
    pub const FINDING: u8 = 18;
}

/// Bits of the flags of a launch or a transfer.
pub mod flag {
    pub const FIRST: u64 = 1;
    pub const TIMED: u64 = 2;
    pub const FRAGMENT: u64 = 4;
    pub const SIZED: u64 = 8;
    pub const COMPILED: u64 = 16;
}

/// Set in a reading's first number when its value is a float. The status lies below it.
pub const REAL: u64 = 8;

/// Builds a record's body.
#[derive(Default)]
pub struct Encoder(pub Vec<u8>);

impl Encoder {
    /// An unsigned LEB128 number.
    pub fn number(&mut self, number: u64) -> &mut Self {
        // Writing to a vector cannot fail.
        let _ = leb128::write::unsigned(&mut self.0, number);
        self
    }

    /// A start, then a duration.
    pub fn span(&mut self, span: Span) -> &mut Self {
        self.number(span.start_ns).number(span.duration_ns)
    }

    /// A length, then UTF-8.
    pub fn text(&mut self, text: &str) -> &mut Self {
        let end = (0..=text.len().min(MAX_TEXT_BYTES)).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
        self.number(end as u64);
        self.0.extend_from_slice(&text.as_bytes()[..end]);
        self
    }
}

/// Takes a record's body apart. Each method gives `None` if the bytes do not hold what it asks for.
pub struct Decoder<'a>(pub &'a [u8]);

impl Decoder<'_> {
    /// An unsigned LEB128 number.
    pub fn number(&mut self) -> Option<u64> {
        leb128::read::unsigned(&mut self.0).ok()
    }

    /// A start, then a duration.
    pub fn span(&mut self) -> Option<Span> {
        Some(Span { start_ns: self.number()?, duration_ns: self.number()? })
    }

    /// A length, then UTF-8.
    pub fn text(&mut self) -> Option<String> {
        let length = usize::try_from(self.number()?).ok().filter(|&length| length <= MAX_TEXT_BYTES)?;
        String::from_utf8(self.0.split_off(..length)?.to_vec()).ok()
    }

    /// A length, then that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }
}
