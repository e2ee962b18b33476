//! The characters of MLIR text.

use crate::{Error, Result};

pub(super) struct Scanner<'a> {
    text: &'a str,
    at: usize,
    /// An offset, with its line and column, from which to count on.
    counted: (usize, u32, u32),
    /// Whether a line ended since the last token.
    pub is_on_new_line: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str, first_line: u32) -> Self {
        let mut scanner = Self { text, at: 0, counted: (0, first_line, 1), is_on_new_line: true };
        scanner.advance(0);
        scanner
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Takes some bytes, and skips the space and comments after them.
    pub fn advance(&mut self, bytes: usize) -> &'a str {
        let taken = &self.rest()[..bytes];
        let mut rest = self.rest()[bytes..].trim_start();
        while rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |it| it.1.trim_start());
        }
        let end = self.text.len() - rest.len();
        (self.is_on_new_line, self.at) = (self.text[self.at + bytes..end].contains('\n'), end);
        taken
    }

    pub fn position(&mut self) -> Option<(u32, u32)> {
        let (from, mut line, mut column) = self.counted;
        for character in self.text[from..self.at].chars() {
            (line, column) = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        self.counted = (self.at, line, column);
        Some((line, column))
    }

    pub fn error(&mut self, problem: impl std::fmt::Display) -> Error {
        Error::new(problem).at(self.position())
    }

    pub fn expected(&mut self, what: &str) -> Error {
        match self.rest().split_whitespace().next() {
            Some(word) => {
                self.error(format_args!("expected {what}, found `{}`", word.chars().take(20).collect::<String>()))
            }
            None => self.error(format_args!("expected {what}, but the text ends")),
        }
    }

    pub fn sees(&self, text: &str) -> bool {
        self.rest().starts_with(text)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.sees(text) && !self.advance(text.len()).is_empty()
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    pub fn take_while(&mut self, accepts: impl Fn(char) -> bool) -> &'a str {
        match self.rest().find(|it| !accepts(it)).unwrap_or(self.rest().len()) {
            0 => "",
            length => self.advance(length),
        }
    }

    pub fn peek_word(&self) -> &'a str {
        self.rest().split(|it| !is_in_word(it)).next().unwrap_or_default()
    }

    pub fn word(&mut self) -> Result<&'a str> {
        Some(self.take_while(is_in_word)).filter(|word| !word.is_empty()).ok_or_else(|| self.expected("a name"))
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    /// The name after `%` or `^`.
    pub fn label(&mut self, sigil: &str) -> Result<&'a str> {
        self.expect(sigil)?;
        Ok(self.take_while(|it| is_in_word(it) || it == '-'))
    }

    pub fn sees_number(&self) -> bool {
        self.rest().trim_start_matches('-').starts_with(|it: char| it.is_ascii_digit())
    }

    pub fn number(&mut self) -> &'a str {
        self.take_while(|it| it.is_ascii_alphanumeric() || "+-.".contains(it))
    }

    pub fn parsed<T: std::str::FromStr>(&mut self) -> Result<T> {
        let (position, text) = (self.position(), self.number());
        text.parse().map_err(|_| crate::error!("`{text}` is not a number that fits here").at(position))
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        let (mut bytes, mut rest) = (Vec::new(), self.rest().as_bytes());
        rest = rest.strip_prefix(b"\"").ok_or_else(|| self.expected("a string"))?;
        loop {
            let (byte, length) = match *rest {
                [b'"', ..] => break,
                [] | [b'\n', ..] => return Err(self.error("the string does not end")),
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', byte @ (b'"' | b'\\'), ..] => (byte, 2),
                [b'\\', ..] => (rest.get(1..3).and_then(hex_byte).ok_or_else(|| self.error("a bad escape"))?, 3),
                [byte, ..] => (byte, 1),
            };
            bytes.push(byte);
            rest = &rest[length..];
        }
        self.advance(self.rest().len() - rest.len() + 1);
        Ok(bytes)
    }

    /// A word, or any text in quotes.
    pub fn name(&mut self) -> Result<String> {
        if self.sees("\"") { Ok(String::from_utf8_lossy(&self.string()?).into()) } else { self.word().map(Into::into) }
    }

    /// Skips from an opening bracket to its match, and gives that text.
    pub fn bracketed(&mut self) -> Result<&'a str> {
        let (start, mut depth) = (self.at, 0usize);
        loop {
            match self.rest().chars().next() {
                None => return Err(self.expected("a closing bracket")),
                Some('"') => _ = self.string()?,
                Some(_) if self.eat("->") || self.eat(">=") => {}
                Some(character) => {
                    depth += usize::from("<([{".contains(character));
                    depth = depth.saturating_sub(">)]}".contains(character).into());
                    let end = self.at + character.len_utf8();
                    self.advance(character.len_utf8());
                    if depth == 0 {
                        return Ok(&self.text[start..end]);
                    }
                }
            }
        }
    }
}

fn is_in_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.$".contains(character)
}

pub(super) fn hex_byte(digits: &[u8]) -> Option<u8> {
    u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
