//! The OpenCL functions that we intercept. Each is exported for preloading and put in the layer's table.

#![allow(non_snake_case)]

mod events;
mod extension;
mod kernels;
mod launches;
mod markers;
mod programs;
mod queues;
mod transfers;

use crate::sys::opencl::Table;

/// Puts all our entry points for the layer in `SLOT` into `table`.
pub fn install<const SLOT: usize>(table: &mut Table) {
    events::install::<SLOT>(table);
    extension::install::<SLOT>(table);
    kernels::install::<SLOT>(table);
    launches::install::<SLOT>(table);
    markers::install::<SLOT>(table);
    programs::install::<SLOT>(table);
    queues::install::<SLOT>(table);
    transfers::install::<SLOT>(table);
}
