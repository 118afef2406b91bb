//! The entry points by which the HSA runtime takes us on as a library in `HSA_TOOLS_LIB`.

mod table;

mod hooks;
