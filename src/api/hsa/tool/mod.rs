//! Counting each dispatch of an unmodified program, as a library in `HSA_TOOLS_LIB`.

mod throttle;

mod turnstile;

mod dispatch;

mod table;

mod hooks;
