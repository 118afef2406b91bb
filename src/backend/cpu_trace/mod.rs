//! Thread trace on a CPU.
