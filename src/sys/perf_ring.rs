//! perf_event sampling.
