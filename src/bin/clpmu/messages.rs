//! What the command says about a run, beside its report.

use clpmu::report::text;
use clpmu::sys::logging::tell_user;

/// Where such messages go.
#[derive(Clone, Copy)]
pub enum Messages {
    Stderr,
    /// To the log, which is off unless `CLPMU_LOG` asks for it: a program reads the report from stderr.
    Log,
}

impl Messages {
    pub fn tell(self, message: &str) {
        let message = text::printable(message);
        match self {
            Self::Stderr => tell_user(&message),
            Self::Log => log::warn!("{}", message.trim_start_matches("warning: ")),
        }
    }
}
