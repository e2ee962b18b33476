//! Cuts source into tokens, inserts semicolons, and sets comments aside.

use memchr::{memchr, memchr3, memmem};
use unicode_general_category::{GeneralCategory as Category, get_general_category};

use crate::{Span, SyntaxError, Token, literal, position};

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// Past this, more errors would only cost time and memory.
const MAX_ERRORS: usize = 10_000;

pub fn is_letter(char: char) -> bool {
    use Category::*;
    char == '_'
        || matches!(
            get_general_category(char),
            UppercaseLetter | LowercaseLetter | TitlecaseLetter | ModifierLetter | OtherLetter
        )
}

pub fn is_digit(char: char) -> bool {
    get_general_category(char) == Category::DecimalNumber
}

const IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

/// The current token, which is also all that is needed to resume after it.
#[derive(Clone, Copy)]
pub(crate) struct Lexeme {
    pub token: Token,
    /// The operator of a [`Token::Update`].
    pub op: Token,
    /// An inserted semicolon is empty.
    pub span: Span,
}

pub(crate) struct Scanner<'a> {
    pub source: &'a [u8],
    pub current: Lexeme,
    pub comments: Vec<Span>,
    pub errors: Vec<SyntaxError>,
}

impl<'a> Scanner<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        let start = if source.starts_with(BYTE_ORDER_MARK) { 3 } else { 0 };
        let current = Lexeme { token: Token::Semicolon, op: Token::End, span: Span { start, end: start } };
        Self { source, current, comments: Vec::new(), errors: Vec::new() }
    }

    #[cold]
    pub fn error(&mut self, offset: usize, message: impl Into<String>) {
        // The last one is never slight, so that a tree with errors left out is not trusted.
        if let Some(last) = self.errors.get_mut(MAX_ERRORS - 1) {
            last.is_slight = false;
        } else {
            self.errors.push(SyntaxError { offset: offset as u32, message: message.into(), is_slight: false });
        }
    }

    /// Reports the bytes that are illegal even in comments and strings.
    pub fn check_encoding(&mut self) {
        let source = self.source;
        memchr::memchr_iter(0, source).for_each(|at| self.error(at, "invalid NUL character"));
        if source.is_ascii() {
            return;
        }
        for at in memmem::find_iter(source, BYTE_ORDER_MARK).filter(|&at| at > 0) {
            self.error(at, "invalid byte-order mark in the middle of the file");
        }
        let mut at = 0;
        while let Err(error) = str::from_utf8(&source[at..]) {
            at += error.valid_up_to() + 1;
            self.error(at - 1, "invalid UTF-8 encoding");
        }
    }

    fn byte(&self, at: usize) -> u8 {
        self.source.get(at).copied().unwrap_or(0)
    }

    pub fn advance(&mut self) {
        let mut at = self.current.span.end as usize;
        let (token, end) = loop {
            let Some(&byte) = self.source.get(at) else {
                break (if self.current.token.ends_statement() { Token::Semicolon } else { Token::End }, at);
            };
            match byte {
                b'\n' if self.current.token.ends_statement() => break (Token::Semicolon, at),
                b' ' | b'\t' | b'\r' | b'\n' => at += 1,
                b'a'..=b'z' | b'A'..=b'Z' | b'_' => break self.word(at),
                b'/' if matches!(self.byte(at + 1), b'/' | b'*') => {
                    let end = self.comment_end(at);
                    let text = &self.source[at..end];
                    if self.current.token.ends_statement() && text[1] == b'*' && text.contains(&b'\n') {
                        break (Token::Semicolon, at);
                    }
                    self.keep_comment(at, end);
                    at = end;
                }
                b'0'..=b'9' => break self.number(at),
                b'.' if self.byte(at + 1).is_ascii_digit() => break self.number(at),
                b'"' => break (Token::String, self.quoted(at)),
                b'\'' => break (Token::Rune, self.rune(at)),
                b'`' => break (Token::String, self.raw_string(at)),
                _ => match self.punctuation(byte, at) {
                    Some((token, len)) => break (token, at + len),
                    None if byte >= 0x80 => break self.word(at),
                    None => {
                        self.error(at, format!("invalid character U+{byte:04X} {:?}", char::from(byte)));
                        at += 1;
                    }
                },
            }
        };
        self.current.token = token;
        self.current.span = Span { start: at as u32, end: end as u32 };
    }

    /// Goes from an opening brace to the one that closes it, without making tokens of what lies between.
    pub fn skip_braces(&mut self) {
        let (mut at, mut depth) = (self.current.span.end as usize, 0u32);
        while let Some(&byte) = self.source.get(at) {
            at = match byte {
                b'}' if depth == 0 => break,
                b'{' | b'}' => {
                    depth = if byte == b'{' { depth + 1 } else { depth - 1 };
                    at + 1
                }
                b'"' | b'\'' => self.quoted(at),
                b'`' => self.raw_string(at),
                b'/' if matches!(self.byte(at + 1), b'/' | b'*') => self.comment_end(at),
                _ => at + 1,
            };
        }
        self.current.span.end = at as u32;
        self.advance();
    }

    #[inline]
    fn punctuation(&mut self, byte: u8, at: usize) -> Option<(Token, usize)> {
        use Token::*;
        let (token, len) = match (byte, self.byte(at + 1)) {
            (b'(', _) => return Some((LParen, 1)),
            (b')', _) => return Some((RParen, 1)),
            (b'[', _) => return Some((LBracket, 1)),
            (b']', _) => return Some((RBracket, 1)),
            (b'{', _) => return Some((LBrace, 1)),
            (b'}', _) => return Some((RBrace, 1)),
            (b',', _) => return Some((Comma, 1)),
            (b';', _) => return Some((Semicolon, 1)),
            (b'.', b'.') if self.byte(at + 2) == b'.' => return Some((Ellipsis, 3)),
            (b'.', _) => return Some((Dot, 1)),
            (b':', b'=') => (Define, 2),
            (b':', _) => (Colon, 1),
            (b'=', b'=') => (Eq, 2),
            (b'=', _) => (Assign, 1),
            (b'!', b'=') => (Ne, 2),
            (b'!', _) => (Not, 1),
            (b'<', b'-') => (Arrow, 2),
            (b'<', b'=') => (Le, 2),
            (b'<', b'<') => (Shl, 2),
            (b'<', _) => (Lt, 1),
            (b'>', b'=') => (Ge, 2),
            (b'>', b'>') => (Shr, 2),
            (b'>', _) => (Gt, 1),
            (b'+', b'+') => (Inc, 2),
            (b'+', _) => (Add, 1),
            (b'-', b'-') => (Dec, 2),
            (b'-', _) => (Sub, 1),
            (b'&', b'&') => (AndAnd, 2),
            (b'&', b'^') => (AndNot, 2),
            (b'&', _) => (And, 1),
            (b'|', b'|') => (OrOr, 2),
            (b'|', _) => (Or, 1),
            (b'*', _) => (Mul, 1),
            (b'/', _) => (Div, 1),
            (b'%', _) => (Rem, 1),
            (b'^', _) => (Xor, 1),
            (b'~', _) => (Tilde, 1),
            _ => return None,
        };
        if self.byte(at + len) == b'=' && token.precedence() >= 4 {
            self.current.op = token;
            return Some((Update, len + 1));
        }
        Some((token, len))
    }

    #[inline]
    fn word(&mut self, start: usize) -> (Token, usize) {
        let mut end = start;
        loop {
            while IN_WORD[usize::from(self.byte(end))] {
                end += 1;
            }
            if self.byte(end) < 0x80 {
                return (Token::of_word(&self.source[start..end]), end);
            }
            end += self.wide_letter(end, end == start);
        }
    }

    /// The length of a character outside ASCII. A wrong one stays in its word, so that it causes one error only.
    #[cold]
    fn wide_letter(&mut self, at: usize, first: bool) -> usize {
        let window = &self.source[at..self.source.len().min(at + 4)];
        let Some(char) = window.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) else { return 1 };
        if first && is_digit(char) {
            self.error(at, format!("identifier cannot begin with digit U+{:04X} {char:?}", u32::from(char)));
        } else if !is_letter(char) && !is_digit(char) && char != '\u{feff}' {
            self.error(at, format!("invalid character U+{:04X} {char:?} in identifier", u32::from(char)));
        }
        char.len_utf8()
    }

    fn number(&mut self, start: usize) -> (Token, usize) {
        let end = start + self.source[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let continues = IN_WORD[usize::from(self.byte(end))] || self.byte(end) == b'.';
        if !continues && (end == start + 1 || self.source[start] != b'0') {
            return (Token::Int, end);
        }
        let number = literal::number(&self.source[start..]);
        if let Some(error) = number.error {
            self.error(start, error);
        }
        (number.token, start + number.len)
    }

    fn quoted(&mut self, start: usize) -> usize {
        let quote = self.source[start];
        let what = if quote == b'"' { "string" } else { "rune literal" };
        let mut at = start + 1;
        while let Some(offset) = memchr3(quote, b'\\', b'\n', &self.source[at..]) {
            at += offset;
            match self.source[at] {
                b'\n' => {
                    self.error(at - usize::from(self.source[at - 1] == b'\r'), format!("newline in {what}"));
                    return at;
                }
                b'\\' => {
                    let (meaning, len) = literal::escape(&self.source[at + 1..], quote);
                    if let Err(error) = meaning {
                        self.error(at + 1, error);
                    }
                    at += 1 + len;
                }
                _ => return at + 1,
            }
        }
        self.error(start, format!("{what} not terminated"));
        self.source.len()
    }

    fn rune(&mut self, start: usize) -> usize {
        let errors = self.errors.len();
        let end = self.quoted(start);
        if let ([_, inner @ .., _], true) = (&self.source[start..end], errors == self.errors.len()) {
            let count = match inner {
                [b'\\', rest @ ..] => 1 + rest.len().saturating_sub(literal::escape(rest, b'\'').1),
                _ => String::from_utf8_lossy(inner).chars().count(),
            };
            match count {
                0 => self.error(start, "empty rune literal or unescaped ' in rune literal"),
                1 => {}
                _ => self.error(start, "more than one character in rune literal"),
            }
        }
        end
    }

    fn raw_string(&mut self, start: usize) -> usize {
        memchr(b'`', &self.source[start + 1..]).map(|len| start + len + 2).unwrap_or_else(|| {
            self.error(start, "string not terminated");
            self.source.len()
        })
    }

    fn comment_end(&mut self, start: usize) -> usize {
        let rest = &self.source[start + 2..];
        if self.source[start + 1] == b'/' {
            return start + 2 + memchr(b'\n', rest).unwrap_or(rest.len());
        }
        memmem::find(rest, b"*/").map(|len| start + len + 4).unwrap_or_else(|| {
            self.error(start, "comment not terminated");
            self.source.len()
        })
    }

    fn keep_comment(&mut self, start: usize, end: usize) {
        let span = Span { start: start as u32, end: end as u32 };
        if self.byte(start + 2) == b'l'
            && let Some(error) = position::directive_error(self.source, span)
        {
            self.error(start, error);
        }
        self.comments.push(span);
    }
}
