//! Errors as users see them.

use std::fmt;
use std::path::{Path, PathBuf};

use aloop_go_syntax::{Lines, Tree};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub location: Option<Location>,
    /// Lines after the first give detail or advice.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: PathBuf,
    pub line: u32,
    /// In bytes from 1, or 0 if unknown.
    pub column: u32,
    /// The text of the line before the error and from it on. Each part of a long line is cut.
    pub source: Option<(String, String)>,
}

impl Diagnostic {
    pub fn general(message: impl Into<String>) -> Self {
        Self { location: None, message: message.into() }
    }

    pub fn about(path: &Path, message: impl fmt::Display) -> Self {
        Self::general(format!("{}: {message}", path.display()))
    }

    pub(crate) fn on_line(file: &Path, line: u32, message: impl Into<String>) -> Self {
        Self { location: Some(Location { file: file.into(), line, column: 0, source: None }), message: message.into() }
    }

    pub fn in_source(path: &Path, tree: &Tree, lines: &Lines, offset: u32, message: String) -> Self {
        const MOST: usize = 200;
        let position = lines.position(offset);
        let file = match position.file {
            Some("") => "??".into(),
            Some(named) => path.with_file_name(named),
            None => path.into(),
        };
        let (before, after) = tree.source.split_at(offset as usize);
        let before =
            &before[(lines.line_start(offset) as usize).clamp(before.len().saturating_sub(MOST), before.len())..];
        let after = after[..after.len().min(MOST)].split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
        let source = Some((String::from_utf8_lossy(before).into(), String::from_utf8_lossy(after).into()));
        Self { location: Some(Location { file, line: position.line, column: position.column, source }), message }
    }

    pub fn syntax_errors(path: &Path, tree: &Tree) -> Vec<Self> {
        let lines = std::cell::LazyCell::new(|| Lines::new(tree));
        tree.errors
            .iter()
            .map(|error| Self::in_source(path, tree, &lines, error.offset, error.message.clone()))
            .collect()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(Location { file, line, column: 0, .. }) => write!(out, "{}:{line}: ", file.display())?,
            Some(Location { file, line, column, .. }) => write!(out, "{}:{line}:{column}: ", file.display())?,
            None => {}
        }
        out.write_str(&self.message.replace('\n', "\n\t"))
    }
}

impl std::error::Error for Diagnostic {}
