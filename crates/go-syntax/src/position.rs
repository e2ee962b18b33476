//! Lines and columns of byte offsets, with `//line` directives applied.

use crate::{Span, Tree};

/// A position as it is reported. Columns count bytes from 1, and 0 means unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position<'a> {
    /// The file that a directive named, if one applies.
    pub file: Option<&'a str>,
    pub line: u32,
    pub column: u32,
}

/// The table that turns one file's offsets into positions.
pub struct Lines {
    starts: Vec<u32>,
    directives: Vec<Directive>,
}

struct Directive {
    /// Where it takes effect.
    offset: u32,
    file: Option<String>,
    line: u32,
    column: u32,
}

impl Lines {
    pub fn new(tree: &Tree) -> Self {
        let first = if tree.source.starts_with(crate::scanner::BYTE_ORDER_MARK) { 3 } else { 0 };
        let later = memchr::memchr_iter(b'\n', &tree.source).map(|at| at as u32 + 1);
        let mut directives: Vec<Directive> = Vec::new();
        for &comment in &tree.comments {
            if let Some(Ok(mut directive)) = directive(&tree.source, comment) {
                if directive.file.is_none() {
                    directive.file = directives.last().and_then(|previous| previous.file.clone());
                }
                directives.push(directive);
            }
        }
        Self { starts: std::iter::once(first).chain(later).collect(), directives }
    }

    /// The line from 1, whatever directives say.
    pub fn physical_line(&self, offset: u32) -> u32 {
        self.starts.partition_point(|&start| start <= offset).max(1) as u32
    }

    pub fn line_start(&self, offset: u32) -> u32 {
        self.starts[self.physical_line(offset) as usize - 1]
    }

    pub fn position(&self, offset: u32) -> Position<'_> {
        let (line, column) = (self.physical_line(offset), offset.saturating_sub(self.line_start(offset)) + 1);
        let Some(directive) = self.directives[..self.directives.partition_point(|it| it.offset <= offset)].last()
        else {
            return Position { file: None, line, column };
        };
        let lines_after = line - self.physical_line(directive.offset);
        let column = match (directive.column, lines_after) {
            (0, _) => 0,
            (first, 0) => first + (offset - directive.offset),
            _ => column,
        };
        Position { file: directive.file.as_deref(), line: directive.line + lines_after, column }
    }
}

/// What is wrong with the comment, if it is a line directive.
pub(crate) fn directive_error(source: &[u8], comment: Span) -> Option<String> {
    directive(source, comment)?.err()
}

fn directive(source: &[u8], comment: Span) -> Option<Result<Directive, String>> {
    let (before, text) = source[..comment.end as usize].split_at(comment.start as usize);
    let (text, offset) = match text.strip_prefix(b"//line ") {
        Some(text) if matches!(before, [] | [.., b'\n'] | crate::scanner::BYTE_ORDER_MARK) => {
            (text.strip_suffix(b"\r").unwrap_or(text), comment.end + 1)
        }
        Some(_) => return None,
        None => (text.strip_prefix(b"/*line ")?.strip_suffix(b"*/")?, comment.end),
    };
    let (rest, last) = str::from_utf8(text).ok()?.rsplit_once(':')?;
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let number = |text: &str, what: &str| {
        let value = text.parse().ok().filter(|value| is_number(text) && (1..=1 << 30).contains(value));
        value.ok_or_else(|| format!("invalid {what} number: {text}"))
    };
    Some(match rest.rsplit_once(':').filter(|(_, line)| is_number(line) && is_number(last)) {
        Some((file, line)) => number(last, "column").and_then(|column| {
            let file = (!file.is_empty()).then(|| file.to_owned());
            Ok(Directive { offset, file, line: number(line, "line")?, column })
        }),
        None => number(last, "line").map(|line| Directive { offset, file: Some(rest.to_owned()), line, column: 0 }),
    })
}
