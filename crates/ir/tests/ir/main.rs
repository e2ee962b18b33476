mod analysis;
mod eval;
mod interpret;
mod text;
mod verify;

use aloop_ir::Function;
use aloop_ir::text::{HEADER, ParseError};

/// The text starts on line 2.
fn parse(text: &str) -> Result<Vec<Function>, ParseError> {
    aloop_ir::text::parse(&format!("{HEADER}\n{text}"))
}
