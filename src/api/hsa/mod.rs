//! HSA: packets for a host to submit, and counting the dispatches of an unmodified program.
