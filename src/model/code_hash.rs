//! The identity of a kernel's code, by which reports tell its builds apart.

use std::hash::Hasher;

/// FNV-1a of `parts` with a zero between them. It must not change: recordings of different releases are compared.
pub fn hash(parts: &[&[u8]]) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    parts.iter().flat_map(|part| [&[0], *part]).skip(1).for_each(|bytes| hasher.write(bytes));
    // Reports show the top half, which the last bytes barely reach.
    hasher.finish().wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[test]
fn it_is_what_earlier_releases_recorded() {
    assert_eq!(hash(&[b"kernel", b"", b"-DN=1"]), 0x7cf2_9954_e38f_c84f);
}
