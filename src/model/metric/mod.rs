//! Derived metrics and named sets. The definitions are data: `builtin.ini`, and the user's own files.

mod definitions;
mod formula;

pub use definitions::{Definitions, Derived};
pub use formula::Formula;
