//! Where `log` records go: nowhere, unless `CLPMU_LOG` asks for stderr.

use crate::error::{Error, Result};
use crate::sys::process;
use log::{LevelFilter, Log, Metadata, Record};
use std::sync::Once;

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

/// Installs the logger, once.
pub fn init() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        // A Rust host that links us statically may have its own logger, which then gets our records.
        if log::set_logger(&Stderr).is_ok() {
            log::set_max_level(requested_level().unwrap_or_else(|error| {
                tell_user(&error);
                LevelFilter::Warn
            }));
        }
    });
}

/// Writes one line to stderr whatever the level: for a failure of something that the user asked for.
pub fn tell_user(message: &dyn std::fmt::Display) {
    process::write_stderr(format!("clpmu: {message}\n").as_bytes());
}

struct Stderr;

impl Log for Stderr {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &Record<'_>) {
        tell_user(&format_args!("{}: {}", record.level().as_str().to_lowercase(), record.args()));
    }

    fn flush(&self) {}
}
