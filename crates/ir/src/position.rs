//! Source positions with inlining chains. They never affect the generated code.

use crate::Symbol;

/// Where an instruction came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Position {
    /// The front door's own measure, such as a byte offset in its input. Zero is unknown.
    pub offset: u32,
    /// Zero in the function's own code, else one more than an index into its list of [`InlinedCall`]s.
    pub inlined: u32,
}

impl Position {
    pub const fn at(offset: u32) -> Self {
        Self { offset, inlined: 0 }
    }
}

/// A call that was replaced by the callee's body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InlinedCall {
    pub callee: Symbol,
    pub call: Position,
}
