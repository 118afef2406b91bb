//! Lists that C passes as a pointer and a count.

/// The list at `items`. It is empty if that is null.
///
/// # Safety
/// `items` must be null or point to `count` items, for as long as the result is used.
pub unsafe fn c_list<'a, T>(items: *const T, count: usize) -> &'a [T] {
    if items.is_null() || count == 0 {
        return &[];
    }
    // SAFETY: the caller vouches for the list.
    unsafe { std::slice::from_raw_parts(items, count) }
}
