//! Splits the source into words, numbers and signs.

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
    pub column: u32,
}

pub struct Tokens<'a> {
    pub file: &'a str,
    /// In reverse, so that the next is the last. The first is an empty one, for the end of the file.
    rest: Vec<Token<'a>>,
}

impl<'a> Tokens<'a> {
    pub fn new(file: &'a str, source: &'a str) -> Self {
        let (mut rest, mut line) = (Vec::new(), 0);
        for whole in source.trim_start_matches('\u{feff}').lines() {
            line += 1;
            let code = whole.split("//").next().unwrap_or_default();
            let mut tail = code.trim_start();
            while let Some(first) = tail.chars().next() {
                let len = match first {
                    '=' | '!' | '<' | '>' if tail[1..].starts_with('=') => 2,
                    _ if is_in_word(first) => tail.find(|it| !is_in_word(it)).unwrap_or(tail.len()),
                    _ => first.len_utf8(),
                };
                rest.push(Token { text: &tail[..len], line, column: (code.len() - tail.len()) as u32 + 1 });
                tail = tail[len..].trim_start();
            }
        }
        rest.push(Token { text: "", line: line + 1, column: 1 });
        rest.reverse();
        Self { file, rest }
    }

    pub fn peek(&self) -> Token<'a> {
        self.rest[self.rest.len() - 1]
    }

    /// Takes the next token if it is `text`.
    pub fn eat(&mut self, text: &str) -> bool {
        self.rest.pop_if(|token| token.text == text).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Result<(), String> {
        if self.eat(text) { Ok(()) } else { Err(self.error(self.peek(), &format!("expected `{text}`"))) }
    }

    /// Takes a name or a number.
    pub fn word(&mut self) -> Result<Token<'a>, String> {
        let word = self.rest.pop_if(|token| token.text.starts_with(is_in_word));
        word.ok_or_else(|| self.error(self.peek(), "expected a name or a number"))
    }

    /// Says whether a list with commas goes on. `count` is the number of its items so far.
    pub fn has_item(&mut self, count: usize, close: &str) -> Result<bool, String> {
        if self.eat(close) {
            return Ok(false);
        }
        if count == 0 { Ok(true) } else { self.expect(",").map(|()| true) }
    }

    pub fn error(&self, at: Token<'_>, problem: &str) -> String {
        format!("{}:{}:{}: {problem}", self.file, at.line, at.column)
    }
}

fn is_in_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
