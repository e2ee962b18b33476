//! Writes tokens. The white space before one is only a wish until it is known that no comment comes first.

use aloop_go_syntax::Token;

use crate::comments::Queue;
use crate::page::Page;
use crate::source::Source;

/// The most line breaks in a row, which makes one empty line.
pub const MOST_BREAKS: u32 = 2;

/// The white space wished for before the next token.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Gap {
    pub space: bool,
    pub stops: u8,
    pub breaks: u8,
    /// Whether the first break went to a comment.
    pub gave_break: bool,
    pub ends_columns: bool,
    /// The levels of indentation that end before the first break. A comment may still belong to the last of them.
    pub closed: u32,
    /// The levels that end after it, to which comments always belong.
    pub closed_later: u32,
}

/// How a closing brace takes a comment just before it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Closing {
    #[default]
    OnItsOwnLine,
    AfterSpace,
    Directly,
}

pub struct Pen<'a> {
    pub source: &'a Source<'a>,
    pub page: Page,
    pub comments: Queue<'a>,
    pub gap: Gap,
    /// The indentation of the next token, if it starts a line.
    pub indent: u32,
    /// Where the next token is in the source. For one that the tree does not place, the end of the one before.
    pub offset: u32,
    /// An offset on the same line, which stays right when tokens are added.
    anchor: u32,
    /// The anchor of what was last written.
    pub written: u32,
    pub previous: Token,
    pub closing: Closing,
    /// Whether this is within a composite literal of the innermost function.
    pub in_literal: bool,
    /// The lowest line of the page with a token of the current list item.
    pub item_line: u32,
    /// The lines of the page that hold build constraints.
    pub constraint_lines: Vec<u32>,
}

impl<'a> Pen<'a> {
    pub fn new(source: &'a Source<'a>, page: Page, comments: Queue<'a>) -> Self {
        Self {
            source,
            page,
            comments,
            gap: Gap::default(),
            indent: 0,
            offset: 0,
            anchor: 0,
            written: 0,
            previous: Token::End,
            closing: Closing::default(),
            in_literal: false,
            item_line: u32::MAX,
            constraint_lines: Vec::new(),
        }
    }

    #[inline]
    pub fn seek(&mut self, offset: u32) -> &mut Self {
        (self.offset, self.anchor) = (offset, offset);
        self
    }

    /// The line of the source that the pen is at.
    pub fn line(&self) -> u32 {
        self.source.line(self.anchor)
    }

    #[inline]
    pub fn space(&mut self) -> &mut Self {
        self.gap.space = true;
        self
    }

    #[inline]
    pub fn space_if(&mut self, wanted: bool) -> &mut Self {
        self.gap.space |= wanted;
        self
    }

    /// Moves on by some columns that align with the neighbouring lines.
    pub fn stops(&mut self, count: u8) -> &mut Self {
        self.gap.stops += count;
        self
    }

    pub fn new_line(&mut self, ends_columns: bool) -> &mut Self {
        self.gap.breaks += 1;
        self.gap.ends_columns |= ends_columns;
        self
    }

    /// Breaks the line as the source does on the way to `line`, and at least `least` times. Gives the number.
    pub fn follow(&mut self, line: u32, least: u32, ends_columns: bool) -> u32 {
        let count = line.saturating_sub(self.line()).clamp(least, MOST_BREAKS);
        (0..count).for_each(|_| _ = self.new_line(ends_columns));
        count
    }

    pub fn open(&mut self) -> &mut Self {
        self.indent += 1;
        self
    }

    pub fn close(&mut self) -> &mut Self {
        self.indent = self.indent.saturating_sub(1);
        if self.gap.breaks == 0 {
            self.gap.closed += 1;
        } else {
            self.gap.closed_later += 1;
            self.gap.ends_columns = true;
        }
        self
    }

    /// Whether a line break here would end a statement that should go on.
    pub fn must_stay_on_line(&self) -> bool {
        self.gap.breaks == 0 && self.previous.ends_statement()
    }

    #[inline]
    pub fn token(&mut self, token: Token) -> &mut Self {
        use Token::*;
        // These would read as another token without a space.
        self.gap.space |= matches!(
            (self.previous, token),
            (Int, Dot | Ellipsis)
                | (Add, Add | Inc)
                | (Sub, Sub | Dec)
                | (Div, Mul)
                | (Lt, Sub | Arrow)
                | (And, And | Xor)
        );
        self.spelled(token, token.text().as_bytes())
    }

    #[inline]
    pub fn token_at(&mut self, offset: u32, token: Token) -> &mut Self {
        self.seek(offset).token(token)
    }

    pub fn closing_brace(&mut self, offset: u32, closing: Closing) {
        self.closing = closing;
        self.token_at(offset, Token::RBrace).closing = Closing::default();
    }

    #[inline]
    pub fn spelled(&mut self, token: Token, text: &[u8]) -> &mut Self {
        if self.has_comment_before(self.offset) {
            self.write_comments(token);
        } else if self.gap != Gap::default() {
            self.write_gap();
        }
        self.item_line = self.item_line.min(self.page.line);
        self.page.write(text, self.indent as usize);
        (self.offset, self.written, self.previous) = (self.offset + text.len() as u32, self.anchor, token);
        self
    }

    /// Writes a literal that ends at `end` in the source, perhaps on a later line.
    pub fn raw_string(&mut self, text: &[u8], end: u32) {
        self.spelled(Token::String, text).page.count_lines(text);
        self.seek(end).written = end;
    }

    fn write_gap(&mut self) {
        let gap = std::mem::take(&mut self.gap);
        (0..gap.stops).for_each(|_| self.page.stop(true));
        (0..gap.breaks).for_each(|_| self.page.end_line(gap.ends_columns));
        if gap.space && gap.breaks == 0 {
            self.page.write(b" ", 0);
        }
    }

    /// Writes the comments that remain and ends the last line.
    pub fn finish(&mut self) {
        self.seek(self.source.text.len() as u32).new_line(true);
        if self.has_comment_before(self.offset) { self.write_comments(Token::End) } else { self.write_gap() }
    }
}
