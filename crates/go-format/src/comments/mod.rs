//! Puts comments back between the tokens.

mod block;
mod doc;
mod doc_blocks;

use aloop_go_syntax::{Span, Token, constraint};

use crate::pen::{Closing, MOST_BREAKS, Pen};
use crate::source::Source;

/// The comments still to write. They go in groups, which have no token or empty line within.
#[derive(Clone, Copy)]
pub struct Queue<'a> {
    group: &'a [Span],
    later: &'a [Span],
    /// Where the group starts, or past any offset.
    start: u32,
    breaks_line: bool,
}

impl<'a> Queue<'a> {
    pub const EMPTY: Self = Self { group: &[], later: &[], start: u32::MAX, breaks_line: false };

    pub fn new(source: &Source, comments: &'a [Span]) -> Self {
        let Some(&first) = comments.first() else { return Self::EMPTY };
        let before =
            source.tree.source[..first.start as usize].iter().rfind(|byte| !matches!(byte, b' ' | b'\t' | b'\r'));
        // A comment that trails code does not gather the ones below it.
        let reach = usize::from(matches!(before, None | Some(b'\n')));
        let are_joined = |pair: &&[Span]| {
            let between = &source.tree.source[pair[0].end as usize..pair[1].start as usize];
            between.iter().all(u8::is_ascii_whitespace)
                && between.iter().filter(|&&byte| byte == b'\n').count() <= reach
        };
        let (group, later) = comments.split_at(1 + comments.windows(2).take_while(are_joined).count());
        let last = group[group.len() - 1];
        let breaks_line = source.slice(last).starts_with("//") || source.line(first.start) < source.line(last.end);
        Self { group, later, start: first.start, breaks_line }
    }

    #[inline]
    fn is_due(&self, offset: u32, must_stay_on_line: impl FnOnce() -> bool) -> bool {
        self.start < offset && !(self.breaks_line && must_stay_on_line())
    }
}

/// What the comment before the one in hand was, within one gap.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Before {
    Code,
    LineComment,
    /// With the line of the source that it starts on.
    BlockComment(u32),
}

impl Pen<'_> {
    /// Whether a comment would be written before a token at this offset.
    #[inline]
    pub fn has_comment_before(&self, offset: u32) -> bool {
        self.comments.is_due(offset, || self.must_stay_on_line())
    }

    /// The bytes of the comments before the offset, counted until they pass `limit`.
    pub fn comment_bytes_before(&self, offset: u32, limit: usize) -> usize {
        let (mut queue, mut bytes) = (self.comments, 0);
        while bytes <= limit && queue.is_due(offset, || self.must_stay_on_line()) {
            bytes += queue.group.iter().map(|span| (span.end - span.start) as usize).sum::<usize>();
            queue = Queue::new(self.source, queue.later);
        }
        bytes
    }

    /// Fills the gap before a token with the comments that are due.
    #[inline(never)]
    pub fn write_comments(&mut self, token: Token) {
        let mut before = Before::Code;
        while self.has_comment_before(self.offset) {
            let group = self.comments.group;
            self.comments = Queue::new(self.source, self.comments.later);
            let (start, end) = (group[0].start, group[group.len() - 1].end);
            // The comment before `import "C"` is C.
            let is_doc = end + 1 == self.offset
                && self.source.starts_line(start)
                && !matches!(token, Token::Import | Token::End);
            let tidied = is_doc.then(|| doc::tidied(group.iter().map(|&span| self.source.slice(span)))).flatten();
            let Some(tidied) = tidied else {
                for &span in group {
                    before = self.write_comment(self.source.slice(span), span.start, before, token);
                    self.written = span.end;
                }
                continue;
            };
            if tidied.is_empty() {
                self.lead_in(start, before, token);
                self.gap = Default::default();
                return;
            }
            for text in &tidied {
                before = self.write_comment(text, start, before, token);
                self.written = start;
            }
            self.written = end;
        }
        self.lead_out(before, token);
    }

    fn write_comment(&mut self, text: &str, start: u32, before: Before, token: Token) -> Before {
        let indent = self.lead_in(start, before, token) as usize;
        let starts_line = self.source.starts_line(start);
        if text.starts_with("/*") {
            for (index, line) in block::lines(text, starts_line && indent > 0).iter().enumerate() {
                if index > 0 {
                    self.page.end_line(true);
                }
                if !line.is_empty() {
                    self.page.write(line.trim_end().as_bytes(), indent);
                }
            }
            return Before::BlockComment(self.source.line(start));
        }
        let bytes = text.trim_end().as_bytes();
        if self.page.column == 0 && constraint::go_build(bytes).or_else(|| constraint::plus_build(bytes)).is_some() {
            self.constraint_lines.push(self.page.line);
        }
        // A line directive only works in the first column.
        self.page.write(bytes, if starts_line && text.starts_with("//line ") { 0 } else { indent });
        Before::LineComment
    }

    /// Writes the white space before a comment, and gives its indentation.
    fn lead_in(&mut self, start: u32, before: Before, token: Token) -> u32 {
        if self.page.is_blank() {
            return 0;
        }
        let (line, written) = (self.source.line(start), self.source.line(self.written));
        let stops = std::mem::take(&mut self.gap.stops);
        if line == written && before != Before::LineComment {
            match stops {
                0 if line == self.line() && token != Token::End => self.page.write(b" ", 0),
                0 => self.page.stop(false),
                _ if self.gap.breaks > 0 => (0..stops).for_each(|_| self.page.stop(true)),
                _ => {}
            }
            return self.indent + self.gap.closed + self.gap.closed_later;
        }
        // A comment in line with what follows, such as the next case, is about that.
        let is_about_next = || {
            self.gap.breaks > 0
                && !matches!(token, Token::RBrace | Token::End)
                && self.source.column(start) == self.source.column(self.offset.min(self.source.text.len() as u32))
        };
        self.gap.closed = u32::from(self.gap.closed > 0 && !is_about_next());
        let indent = self.indent + self.gap.closed + self.gap.closed_later;
        // At the top level, a comment is set off from the declaration above.
        let breaks =
            line.saturating_sub(written) + u32::from(indent == 0 && before == Before::Code && self.gap.breaks > 0);
        self.gap.gave_break |= self.gap.closed == 0;
        (0..breaks.clamp((before == Before::LineComment).into(), MOST_BREAKS)).for_each(|_| self.page.end_line(true));
        indent
    }

    /// Writes the white space between the last comment and the token.
    fn lead_out(&mut self, last: Before, token: Token) {
        let may_break = !self.must_stay_on_line();
        let gap = std::mem::take(&mut self.gap);
        let mut must_break = last == Before::LineComment
            || token == Token::End
            || token == Token::RBrace && self.closing == Closing::OnItsOwnLine;
        let hugs = match token {
            Token::Comma | Token::End => true,
            Token::RParen => self.previous != Token::LParen,
            Token::RBracket => self.previous != Token::LBracket,
            _ => self.closing == Closing::Directly,
        };
        if last == Before::BlockComment(self.line()) && !hugs {
            must_break |=
                gap.breaks > u8::from(gap.gave_break) && self.closing == Closing::OnItsOwnLine && !self.in_literal;
            self.page.write(b" ", 0);
        }
        let in_source = if may_break && token != Token::End {
            self.line().saturating_sub(self.source.line(self.written))
        } else {
            0
        };
        (0..in_source.clamp(must_break.into(), MOST_BREAKS)).for_each(|_| self.page.end_line(gap.ends_columns));
    }
}
