//! The HsaPmu services table of `clpmu_hsa_pmu.h`.
