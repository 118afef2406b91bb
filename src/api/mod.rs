//! Everything that C can call.

mod handles;

mod info;

mod native;

mod opencl;

mod hsa_pmu;

#[cfg(feature = "interpose")]
mod interpose;

mod hsa;

#[cfg(not(feature = "interpose"))]
mod embed;
