//! Go source as a compact tree that keeps its comments and positions.
//!
//! The parser, and every walk over its trees, recurses on the input's nesting. Run them on threads with [`STACK_BYTES`].

pub mod constraint;
pub mod literal;
mod name;
mod parser;
mod position;
mod scanner;
mod token;
mod tree;

pub use name::Name;
pub use parser::{Mode, parse};
pub use position::{Lines, Position};
pub use scanner::{is_digit, is_letter};
pub use token::Token;
pub use tree::{Direction, Kind, List, Node, Span, SyntaxError, Tree};

/// The deepest tree that the parser accepts. Each operator of a chain such as `a + b + c` is one level.
pub const MAX_DEPTH: u32 = 100_000;
/// The longest source file.
pub const MAX_FILE_BYTES: usize = 1 << 30;
/// Enough stack for any walk over a tree of [`MAX_DEPTH`]. Only the pages that are touched cost memory.
pub const STACK_BYTES: usize = 1 << 30;
