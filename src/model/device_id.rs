//! What tells one device from another, even from an identical one beside it.

use std::fmt;
use std::sync::Arc;

/// A device's identity. It is the same in every process and run that sees the same hardware and drivers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DeviceId(Arc<str>);

impl DeviceId {
    /// The host's processor, reached with no runtime.
    pub fn host() -> Self {
        Self::from_text("host")
    }

    /// Hardware with a UUID, which is the same whichever API reaches it.
    pub fn from_uuid(uuid: [u8; 16]) -> Self {
        Self::from_text(&format!("uuid:{:032x}", u128::from_be_bytes(uuid)))
    }

    /// Whether it is from [`Self::from_uuid`].
    pub fn is_uuid(&self) -> bool {
        self.0.starts_with("uuid:")
    }

    /// The device at `index` in the list that `runtime` gives.
    pub fn from_position(runtime: &str, index: usize) -> Self {
        Self::from_text(&format!("{runtime}:{index}"))
    }

    /// That index, if it is a device of `runtime`.
    pub fn position_in(&self, runtime: &str) -> Option<usize> {
        self.0.strip_prefix(runtime)?.strip_prefix(':')?.split('@').next()?.parse().ok()
    }

    /// The same identity, with the hardware's own address. Processes that are each shown another of several identical
    /// devices find theirs at the same position.
    pub fn at_address(self, address: Option<u128>) -> Self {
        address.map_or(self.clone(), |address| Self::from_text(&format!("{self}@{address:x}")))
    }

    /// The identity that is displayed as `text`.
    pub fn from_text(text: &str) -> Self {
        Self(text.into())
    }

    /// Its text. This is empty if the identity is not known, as in recordings of the first release.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
