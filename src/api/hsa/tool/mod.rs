//! The entry points by which the HSA runtime takes us on as a library in `HSA_TOOLS_LIB`. If anything in a
//! hook fails, the program's call goes through as it came.

mod table;

mod code_hooks;

mod queue_hooks;

mod loading;
