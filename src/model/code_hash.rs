//! The identity of a kernel's code, by which reports tell its builds apart.

/// FNV-1a of `parts` with a zero between them. It must not change: recordings of different releases are compared.
pub fn hash(parts: &[&[u8]]) -> u64 {
    let bytes = parts.iter().flat_map(|part| [&[0], *part]).flatten().skip(1);
    let hash = bytes.fold(0xcbf2_9ce4_8422_2325, |hash: u64, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    // Reports show the top half, which the last bytes barely reach.
    hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
