//! Where `log` records go: to the host's callback, else to stderr if `CLPMU_LOG` asks.

use crate::model::error::{Error, Result};
use crate::sys::streams::STDERR;
use crate::sys::{library, process};
use log::{LevelFilter, Log, Metadata, Record};
use std::backtrace::{Backtrace, BacktraceStatus};
use std::sync::{Once, PoisonError, RwLock};

/// The variable that turns logging on.
pub const VARIABLE: &str = "CLPMU_LOG";

/// The level that [`VARIABLE`] asks for.
pub fn requested_level() -> Result<LevelFilter> {
    let text = process::setting(VARIABLE).unwrap_or_default();
    match text.to_string_lossy().trim() {
        "" | "0" => Ok(LevelFilter::Off),
        "1" => Ok(LevelFilter::Info),
        name => name.parse().map_err(|_| {
            Error::invalid(format!(
                "{VARIABLE}={name} is not a level; use off, error, warn, info, debug or trace"
            ))
        }),
    }
}

/// Installs the logger, once. The first call comes as the library is loaded.
pub fn init() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        STDERR.remember();
        take_over_panic_messages();
        // A Rust host that links us statically may have its own logger, which then gets our records.
        if log::set_logger(&Logger).is_ok() {
            log::set_max_level(requested_level().unwrap_or_else(|error| {
                tell_user(&error);
                LevelFilter::Warn
            }));
        }
    });
}

/// Rust prints a panic to descriptor 2, which may be one of the program's files by then.
fn take_over_panic_messages() {
    // A Rust program that links us statically shares the hook with us, and keeps its own.
    if library::is_in_program() {
        return;
    }
    std::panic::set_hook(Box::new(|panic| match Backtrace::capture() {
        trace if trace.status() == BacktraceStatus::Captured => tell_user(&format_args!("{panic}\n{trace}")),
        _ => tell_user(panic),
    }));
}

/// A host's own place for log messages.
pub type Receiver = Box<dyn Fn(log::Level, &str) + Send + Sync>;

static RECEIVER: RwLock<Option<Receiver>> = RwLock::new(None);

/// Sends records up to a level to a receiver, or where [`VARIABLE`] says again.
pub fn redirect(target: Option<(LevelFilter, Receiver)>) {
    let (level, receiver) = target.unzip();
    *RECEIVER.write().unwrap_or_else(PoisonError::into_inner) = receiver;
    log::set_max_level(level.unwrap_or_else(|| requested_level().unwrap_or(LevelFilter::Warn)));
}

/// Writes one line to stderr whatever the level: for a failure of something that the user asked for.
pub fn tell_user(message: &dyn std::fmt::Display) {
    process::write_stderr(format!("clpmu: {message}\n").as_bytes());
}

struct Logger;

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &Record<'_>) {
        match &*RECEIVER.read().unwrap_or_else(PoisonError::into_inner) {
            Some(receiver) => receiver(record.level(), &record.args().to_string()),
            None => tell_user(&format_args!("{}: {}", record.level().as_str().to_lowercase(), record.args())),
        }
    }

    fn flush(&self) {}
}
