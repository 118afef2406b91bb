//! Derived metrics, named sets and the rules of `clpmu explain`. The definitions are data: the `.ini` files here,
//! and the user's own.

mod definitions;
mod derived;
mod formula;
pub mod likwid;
mod rule;
mod sections;

pub use definitions::Definitions;
pub use derived::Derived;
pub use formula::Formula;
pub use rule::{Comparison, Rule, Sentence, is_fact};
