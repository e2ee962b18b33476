//! Reads IR text.

use std::path::Path;

use aloop_ir::Module;

use crate::failure::Failure;

/// With `name`, a text that states no places gets its own lines as those of that file.
pub fn parse(file: &Path, source: &[u8], name: Option<&str>) -> Result<Module, Failure> {
    let text = str::from_utf8(source).map_err(|error| {
        let valid = String::from_utf8_lossy(&source[..error.valid_up_to()]);
        let last = valid.rsplit('\n').next().unwrap_or_default();
        Failure::at(file, valid.matches('\n').count() + 1, last.chars().count() + 1, "the text is not UTF-8")
    })?;
    aloop_ir::text::parse_module(text, name).map_err(|error| Failure::at(file, error.line, error.column, error.message))
}
