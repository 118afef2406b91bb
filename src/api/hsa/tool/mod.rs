//! Counting each dispatch of an unmodified program, as a library in `HSA_TOOLS_LIB`.

mod exit;

mod strays;

mod throttle;

mod turnstile;

mod table;

mod kernel_names;

mod gpu;

mod dispatch;

mod hooks;
