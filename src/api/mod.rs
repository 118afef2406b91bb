//! Everything that C can call.

mod guard;

mod handles;

mod info;

mod native;

mod opencl;

#[cfg(feature = "interpose")]
mod interpose;
