//! Splits the text into tokens, one at a time.

use super::ParseError;

pub(super) type Parsed<T> = Result<T, ParseError>;

fn is_word_char(char: char) -> bool {
    char.is_ascii_alphanumeric() || matches!(char, '_' | '.')
}

/// A name as one token: bare if it is a word, else in quotes, with all but plain ASCII as `\u{hex}`.
pub(super) fn quote(name: &str) -> String {
    if name.starts_with(|char: char| !char.is_ascii_digit()) && name.chars().all(is_word_char) {
        return name.to_owned();
    }
    let escape = |char: char| match char {
        ' '..='~' if !matches!(char, '"' | '\\') => char.to_string(),
        _ => char.escape_unicode().to_string(),
    };
    format!("\"{}\"", name.chars().map(escape).collect::<String>())
}

/// The inverse of [`quote`].
pub(super) fn unquote(token: &str) -> Option<String> {
    let Some(quoted) = token.strip_prefix('"') else {
        return token.starts_with(is_word_char).then(|| token.to_owned());
    };
    let mut pieces = quoted.strip_suffix('"')?.split('\\');
    let mut name = pieces.next()?.to_owned();
    for piece in pieces {
        let (hex, rest) = piece.strip_prefix("u{")?.split_once('}')?;
        name.push(char::from_u32(u32::from_str_radix(hex, 16).ok()?)?);
        name.push_str(rest);
    }
    Some(name)
}

/// A token is a word, a number with its sign, a quoted name, `->`, a line's end or one other character. At the end of
/// the text it is empty.
#[derive(Clone, Copy)]
pub(super) struct Lexer<'a> {
    text: &'a str,
    start: usize,
    end: usize,
    line: u32,
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut lexer = Self { text: text.strip_prefix('\u{feff}').unwrap_or(text), start: 0, end: 0, line: 1 };
        lexer.take();
        lexer
    }

    pub(super) fn peek(&self) -> &'a str {
        &self.text[self.start..self.end]
    }

    pub(super) fn line(&self) -> u32 {
        self.line
    }

    pub(super) fn take(&mut self) -> &'a str {
        let token = self.peek();
        self.line += u32::from(token.ends_with('\n'));
        let mut rest = self.text[self.end..].trim_start_matches([' ', '\t', '\r']);
        if rest.starts_with("//") {
            rest = rest.trim_start_matches(|char| char != '\n');
        }
        self.start = self.text.len() - rest.len();
        self.end = self.start + token_length(rest);
        token
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && !self.take().is_empty()
    }

    pub(super) fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("{token:?}"))) }
    }

    /// Takes a token that `read` accepts.
    pub(super) fn read<T>(&mut self, wanted: &str, read: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        let result = read(self.peek()).ok_or_else(|| self.unexpected(wanted))?;
        self.take();
        Ok(result)
    }

    pub(super) fn word(&mut self, wanted: &str) -> Parsed<&'a str> {
        self.read(wanted, |token| {
            token.starts_with(|char: char| char.is_ascii_alphabetic() || char == '_').then_some(token)
        })
    }

    /// Takes a number that follows `prefix`, as in `f12`.
    pub(super) fn numbered<T: std::str::FromStr>(&mut self, prefix: &str, wanted: &str) -> Parsed<T> {
        self.read(wanted, |token| token.strip_prefix(prefix)?.parse().ok())
    }

    /// Skips ends of lines, for which `;` may stand, and tells whether there were any.
    pub(super) fn skip_lines(&mut self) -> bool {
        let start = self.start;
        while self.eat("\n") || self.eat(";") {}
        self.start != start
    }

    pub(super) fn unexpected(&self, wanted: &str) -> ParseError {
        self.error(match self.peek() {
            "" => format!("expected {wanted}, found the end of the text"),
            "\n" => format!("expected {wanted}, found the end of the line"),
            token => format!("expected {wanted}, found {token:?}"),
        })
    }

    /// An error at the current token.
    pub(super) fn error(&self, message: String) -> ParseError {
        let before = &self.text[..self.start];
        let column = before.chars().rev().take_while(|&char| char != '\n').count();
        ParseError { line: self.line, column: column as u32 + 1, message }
    }
}

fn token_length(rest: &str) -> usize {
    let word_end = |from: usize| rest[from..].find(|char| !is_word_char(char)).map_or(rest.len(), |end| from + end);
    match rest.as_bytes() {
        [] => 0,
        [b'-', b'>', ..] => 2,
        [b'"', ..] => rest[1..].find(['"', '\n']).map_or(rest.len(), |end| end + 2),
        [b'0'..=b'9', ..] | [b'+' | b'-', b'0'..=b'9', ..] => {
            let end = word_end(1);
            let has_exponent = rest[..end].ends_with('e') && !rest[..end].contains('x') && rest[end..].starts_with('-');
            if has_exponent { word_end(end + 1) } else { end }
        }
        _ if rest.starts_with(is_word_char) => word_end(0),
        _ => rest.chars().next().map_or(0, char::len_utf8),
    }
}
