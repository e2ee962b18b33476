//! What can be wrong with a model or its inputs.

use std::fmt::{self, Display};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model cannot be read, compiled or run. It displays as the reason, which names the node if one is at fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    reason: String,
    position: Option<(u32, u32)>,
}

impl Error {
    #[doc(hidden)]
    pub fn new(reason: impl Display) -> Self {
        Self { reason: reason.to_string(), position: None }
    }

    /// Gives the error a position, unless it has one.
    #[doc(hidden)]
    pub fn at(self, position: Option<(u32, u32)>) -> Self {
        Self { position: self.position.or(position), ..self }
    }

    #[doc(hidden)]
    pub fn within(self, subject: impl Display) -> Self {
        Self { reason: format!("{subject}: {}", self.reason), ..self }
    }

    /// The line and column of the fault, if the model is text.
    pub fn position(&self) -> Option<(u32, u32)> {
        self.position
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Names come from the file, and must not command a terminal.
        out.write_str(&self.reason.replace(|it: char| it.is_control() && it != '\n', "\u{fffd}"))
    }
}

impl std::error::Error for Error {}

/// An [`Error`] with a formatted reason.
#[macro_export]
macro_rules! error {
    ($($words:tt)*) => { $crate::Error::new(format_args!($($words)*)) };
}

#[macro_export]
macro_rules! bail {
    ($($words:tt)*) => { return Err($crate::error!($($words)*)) };
}

#[macro_export]
macro_rules! ensure {
    ($holds:expr, $($words:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            $crate::bail!($($words)*)
        }
    };
}
