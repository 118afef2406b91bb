//! Rules about the source that the compiler does not check.

mod boundary;
mod imports;
mod source;
