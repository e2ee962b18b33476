//! How the command ends when it does not succeed.

use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;

use aloop::{Error, ErrorKind, Location, Trap};

/// The code of `timeout(1)`.
const TIMED_OUT: u8 = 124;
/// The code that a shell gives a native program that aborted.
pub const ABORTED: u8 = 134;

/// Like `eprintln!`, which panics if the stream is closed.
macro_rules! say {
    ($($words:tt)*) => {
        _ = std::io::Write::write_all(&mut std::io::stderr(), (format!($($words)*) + "\n").as_bytes())
    };
}
pub(crate) use say;

pub struct Failure {
    message: Option<String>,
    code: u8,
}

impl Failure {
    /// An exit code whose cause was reported already.
    pub fn silent(code: u8) -> Self {
        Self { message: None, code }
    }

    pub fn general(problem: impl Display) -> Self {
        Self { message: Some(problem.to_string()), code: 1 }
    }

    pub fn about(file: &Path, problem: impl Display) -> Self {
        Self { message: Some(format!("{}: {problem}", shown(file))), code: 1 }
    }

    pub fn at(file: &Path, line: impl Display, column: impl Display, problem: impl Display) -> Self {
        Self { message: Some(format!("{}:{line}:{column}: {problem}", shown(file))), code: 1 }
    }

    /// An error from compiling or running the module in `file`.
    pub fn of_module(file: &Path, error: Error) -> Self {
        match (error.kind(), error.location()) {
            // As for a native program, the system keeps only the low byte.
            (ErrorKind::Exit(code), _) => Self::silent(code as u8),
            (ErrorKind::Trap(Trap::Deadline), _) => Self { code: TIMED_OUT, ..Self::about(file, error) },
            (ErrorKind::Trap(_) | ErrorKind::Exception | ErrorKind::Host, _) => {
                Self { code: ABORTED, ..Self::about(file, error) }
            }
            (_, Some(Location::Text { line, column })) => Self::at(file, line, column, error.message()),
            _ => Self::about(file, error),
        }
    }

    /// An error from compiling the IR text in `file`. It may have a place of its own.
    pub fn of_ir(file: &Path, error: aloop_builder::Error) -> Self {
        match error.position() {
            Some(_) => Self { message: Some(error.to_string().replace(char::is_control, "\u{fffd}")), code: 1 },
            None => Self::about(file, error),
        }
    }

    pub fn report(self) -> ExitCode {
        if let Some(message) = self.message {
            say!("error: {}", message.trim_end());
        }
        self.code.into()
    }
}

/// A path with no character that could command a terminal.
pub fn shown(path: &Path) -> String {
    path.to_string_lossy().replace(char::is_control, "\u{fffd}")
}
