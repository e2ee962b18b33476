//! The one error type, with traps and their backtraces.

use std::fmt::{self, Display, Formatter};

use aloop_ir::TrapCode;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

const NEEDS_GC: &str = "needs garbage collection, which is not supported";

/// Why compiling, instantiating or running a module failed.
///
/// It displays as the message, then the location or the backtrace if there is one.
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    location: Option<Location>,
    backtrace: Backtrace,
    host: Option<Box<dyn std::error::Error + Send + Sync>>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is not a valid WebAssembly module.
    Invalid,
    /// The module or the machine needs a feature that aloop lacks.
    Unsupported,
    /// An import is missing or has the wrong type.
    Link,
    /// A limit was reached, or the system refused a resource.
    Limit,
    /// The host asked for something impossible, such as a missing export or a call with the wrong arguments.
    Usage,
    /// The program trapped.
    Trap(Trap),
    /// The program threw an exception and did not catch it.
    Exception,
    /// A host function ended the program with [`Error::exit`].
    Exit(u32),
    /// A host function failed with [`Error::host`].
    Host,
    /// A bug in aloop.
    Internal,
}

/// Why a program trapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trap {
    /// It ran `unreachable`.
    Unreachable,
    /// It reached past the end of a memory or a data segment.
    MemoryOutOfBounds,
    /// It reached past the end of a table or an element segment.
    TableOutOfBounds,
    /// It divided an integer by zero.
    DivisionByZero,
    /// A quotient or a converted float did not fit its integer.
    IntegerOverflow,
    /// It converted a NaN to an integer.
    InvalidConversion,
    /// It used a null reference.
    NullReference,
    /// It called a null reference or an empty table element.
    NullFunction,
    /// It called a table element of another type.
    SignatureMismatch,
    /// It ran out of stack.
    StackOverflow,
    /// It ran past the store's deadline.
    Deadline,
}

/// A place in a module's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// A byte offset in the binary format.
    Offset(u64),
    /// A place in the text format.
    Text {
        /// The line, counted from 1.
        line: usize,
        /// The byte in the line, counted from 1.
        column: usize,
    },
}

/// The WebAssembly calls that were under way, innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backtrace {
    /// At most 100 frames.
    pub frames: Vec<Frame>,
    /// Whether there were more.
    pub truncated: bool,
}

/// One call in a [`Backtrace`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The function's index in its module.
    pub function: u32,
    /// The function's name in the name section, or else among the exports.
    pub name: Option<String>,
    /// The instruction's byte offset in the binary module. An interrupted frame may have none.
    pub offset: Option<u32>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind, message, location: None, backtrace: Backtrace::default(), host: None }))
    }

    /// The error with which a host function ends the program, as WASI's `proc_exit` does.
    pub fn exit(code: u32) -> Self {
        Self::new(ErrorKind::Exit(code), format!("the program exited with code {code}"))
    }

    /// The error with which a host function fails. [`Error::downcast_ref`] gives `error` back.
    pub fn host(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let error = error.into();
        let mut this = Self::new(ErrorKind::Host, error.to_string());
        this.0.host = Some(error);
        this
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub(crate) fn refused(what: &str, cause: std::io::Error) -> Self {
        Self::limit(format!("the system refused {what}: {cause}"))
    }

    pub(crate) fn needs_gc(what: impl Display, offset: u64) -> Self {
        Self::new(ErrorKind::Unsupported, format!("{what} {NEEDS_GC}")).at(Location::Offset(offset))
    }

    pub(crate) fn is_about_gc(&self) -> bool {
        self.kind() == ErrorKind::Unsupported && self.message().ends_with(NEEDS_GC)
    }

    pub(crate) fn at(mut self, location: Location) -> Self {
        self.0.location = Some(location);
        self
    }

    pub(crate) fn backtrace_mut(&mut self) -> &mut Backtrace {
        &mut self.0.backtrace
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong, without the location or the backtrace.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where the module is at fault.
    pub fn location(&self) -> Option<Location> {
        self.0.location
    }

    /// The calls that the error ended. It has no frames if no code was running.
    pub fn backtrace(&self) -> &Backtrace {
        &self.0.backtrace
    }

    /// The value given to [`Error::host`], if it is an `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.host.as_ref()?.downcast_ref()
    }
}

impl std::error::Error for Error {}

impl From<Trap> for Error {
    fn from(trap: Trap) -> Self {
        Self::new(ErrorKind::Trap(trap), format!("trap: {trap}"))
    }
}

impl From<TrapCode> for Trap {
    fn from(code: TrapCode) -> Self {
        match code {
            TrapCode::Unreachable => Self::Unreachable,
            TrapCode::MemoryOutOfBounds => Self::MemoryOutOfBounds,
            TrapCode::TableOutOfBounds => Self::TableOutOfBounds,
            TrapCode::DivisionByZero => Self::DivisionByZero,
            TrapCode::IntegerOverflow => Self::IntegerOverflow,
            TrapCode::InvalidConversion => Self::InvalidConversion,
            TrapCode::NullReference => Self::NullReference,
            TrapCode::NullFunction => Self::NullFunction,
            TrapCode::SignatureMismatch => Self::SignatureMismatch,
            TrapCode::StackOverflow => Self::StackOverflow,
        }
    }
}

/// Text from a module, with the characters that could command a terminal escaped.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    shown
}

impl Display for Error {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.message)?;
        if let Some(location) = self.0.location {
            write!(out, " (at {location})")?;
        }
        if !self.0.backtrace.frames.is_empty() {
            write!(out, "\n{}", self.0.backtrace)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}: {self}", self.0.kind)
    }
}

impl Display for Trap {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Unreachable => "unreachable instruction executed",
            Self::MemoryOutOfBounds => "out of bounds memory access",
            Self::TableOutOfBounds => "out of bounds table access",
            Self::DivisionByZero => "integer divide by zero",
            Self::IntegerOverflow => "integer overflow",
            Self::InvalidConversion => "invalid conversion to integer",
            Self::NullReference => "null reference",
            Self::NullFunction => "call of a null function reference",
            Self::SignatureMismatch => "indirect call type mismatch",
            Self::StackOverflow => "call stack exhausted",
            Self::Deadline => "the deadline passed",
        })
    }
}

impl Display for Location {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offset(offset) => write!(out, "offset {offset:#x}"),
            Self::Text { line, column } => write!(out, "line {line}, column {column}"),
        }
    }
}

impl Display for Backtrace {
    /// A line for each frame; a run of equal frames is shown once.
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str("backtrace:")?;
        let mut depth = 0;
        for run in self.frames.chunk_by(|a, b| a == b) {
            write!(out, "\n{depth:4}: {}", run[0])?;
            if run.len() > 1 {
                write!(out, ", {} times", run.len())?;
            }
            depth += run.len();
        }
        if self.truncated {
            out.write_str("\n      and more")?;
        }
        Ok(())
    }
}

impl Display for Frame {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(out, "{} (function {})", printable(name), self.function)?,
            None => write!(out, "function {}", self.function)?,
        }
        self.offset.map_or(Ok(()), |offset| write!(out, " at offset {offset:#x}"))
    }
}
