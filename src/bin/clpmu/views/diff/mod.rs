//! How kernels changed between two sides, each of one or more runs. `docs/diff.md` gives the rules.

mod change;
mod compare;
mod listing;
mod markdown;
mod noise;
mod pairing;
mod rows;
mod side;
mod subject;
mod table;
mod verdict;

pub use change::{Change, Level};
pub use compare::Comparison;
pub use markdown::write as write_markdown;
pub use rows::write as write_rows;
pub use side::Side;
pub use table::write as write_table;
pub use verdict::{Rules, Verdict};
