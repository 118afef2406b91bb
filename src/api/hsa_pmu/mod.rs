//! The HsaPmu services table of `clpmu_hsa_pmu.h`, over any device of the native API.

mod abi;

mod windows;

mod objects;

mod table_exports;
