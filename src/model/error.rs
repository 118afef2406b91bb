//! The one error type. Front ends turn its kind into their own codes.

use std::fmt;
use std::sync::Arc;

/// What went wrong, in the terms that a caller can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// An argument, a setting or a file is not valid.
    Invalid,
    /// No counter has this name or number.
    Unknown,
    /// The counter exists, but cannot be counted here.
    Unavailable,
    /// The call does not fit the object's present state.
    State,
    /// The measurement was started, but its value cannot be had.
    Lost,
    /// The system or a vendor library failed.
    System,
}

/// A failure, with a message that names the cause and, where there is one, the fix.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: Arc<str>,
}

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! constructors {
    ($($name:ident => $kind:ident),*) => {$(
        #[doc = concat!("An error of kind [`ErrorKind::", stringify!($kind), "`].")]
        pub fn $name(message: impl Into<Arc<str>>) -> Self {
            Self { kind: ErrorKind::$kind, message: message.into() }
        }
    )*};
}

impl Error {
    constructors!(
        invalid => Invalid, unknown => Unknown, unavailable => Unavailable,
        state => State, lost => Lost, system => System
    );

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The cause and the fix.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The same error, with `subject` put before its message.
    pub fn about(&self, subject: impl fmt::Display) -> Self {
        Self { kind: self.kind, message: format!("{subject}: {self}").into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
