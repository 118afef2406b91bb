//! libpfm4.
