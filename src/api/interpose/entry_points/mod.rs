//! The OpenCL functions that we intercept. Each is exported for preloading and put in the layer's table.

#![allow(non_snake_case)]

mod extension;
mod kernels;
mod profiling;
mod transfers;

use crate::sys::opencl::Table;

/// Puts all our entry points for the layer in `SLOT` into `table`.
pub fn install<const SLOT: usize>(table: &mut Table) {
    extension::install::<SLOT>(table);
    kernels::install::<SLOT>(table);
    profiling::install::<SLOT>(table);
    transfers::install::<SLOT>(table);
}
