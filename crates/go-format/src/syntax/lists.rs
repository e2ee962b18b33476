//! Lists with commas, which keep the line breaks that they were written with.

use aloop_go_syntax::{Kind, Node, Token};

use super::Printer;
use crate::pen::Pen;

/// What surrounds a list.
#[derive(Clone, Copy)]
pub struct Frame {
    /// The offset of the token before it, if the list may start on a later line.
    pub open: Option<u32>,
    /// The offset of the token after it, if its lines may align.
    pub close: Option<u32>,
    /// Whether `close` may stand on a line of its own, after a last comma.
    pub is_bracketed: bool,
    /// Whether its further lines are indented.
    pub hangs: bool,
}

impl Frame {
    pub const BARE: Self = Self { open: None, close: None, is_bracketed: false, hangs: true };

    pub fn between(open: u32, close: u32) -> Self {
        Self { open: Some(open), close: Some(close), ..Self::BARE }
    }

    pub fn brackets(open: u32, close: u32) -> Self {
        Self { is_bracketed: true, ..Self::between(open, close) }
    }
}

/// Decides which neighbouring items align. One whose key is far from the typical width starts anew.
#[derive(Default)]
struct Alignment {
    previous: Option<usize>,
    log_sum: f64,
    count: u32,
}

impl Alignment {
    const ALWAYS_ALIGNED: usize = 40;
    const GREATEST_RATIO: f64 = 2.5;

    fn admits(&self, width: Option<usize>) -> bool {
        let (Some(previous), Some(width)) = (self.previous, width) else { return false };
        self.count == 0 || previous.max(width) <= Self::ALWAYS_ALIGNED || {
            let ratio = width as f64 / (self.log_sum / f64::from(self.count)).exp();
            ratio * Self::GREATEST_RATIO > 1.0 && ratio < Self::GREATEST_RATIO
        }
    }

    fn add(&mut self, width: Option<usize>) {
        self.previous = width;
        if let Some(width) = width {
            self.log_sum += (width as f64).ln();
            self.count += 1;
        }
    }
}

impl<'a> Printer<'a> {
    pub(super) fn list(&mut self, items: &[Node], depth: u32, frame: Frame) {
        let (Some(&first), Some(&last)) = (items.first(), items.last()) else { return };
        if self.source.line(frame.open.unwrap_or(self.tree.start(first))) < self.source.last_line(last) {
            return self.tall_list(items, depth, frame);
        }
        self.nested(first, depth);
        for &item in &items[1..] {
            self.comma_before(item).space();
            self.nested(item, depth);
        }
    }

    /// The comma takes the place of the next item, so that comments stay before it.
    pub(super) fn comma_before(&mut self, item: Node) -> &mut Pen<'a> {
        self.pen.token_at(self.tree.start(item), Token::Comma)
    }

    fn tall_list(&mut self, items: &[Node], depth: u32, frame: Frame) {
        let may_align = frame.open.is_some() && frame.close.is_some() && items.len() > 1 && !self.pen.page.is_dry();
        let mut alignment = Alignment::default();
        let mut previous_line = frame.open.map_or(u32::MAX, |open| self.source.line(open));
        let (mut is_open, mut previous_starts_line) = (false, false);
        for (index, &item) in items.iter().enumerate() {
            let line = self.source.first_line(item);
            let is_lower = previous_line < line;
            let key_width = may_align.then(|| self.key_width(item)).flatten();
            if index > 0 {
                _ = if is_lower { self.pen.token(Token::Comma) } else { self.comma_before(item) };
            }
            let ends_columns = !(previous_starts_line && alignment.admits(key_width));
            let breaks = if is_lower { line.saturating_sub(self.pen.line()) } else { 0 };
            if breaks > 0 {
                if frame.hangs && !std::mem::replace(&mut is_open, true) {
                    self.pen.open();
                }
                self.pen.follow(line, 0, ends_columns);
                if breaks > 1 || ends_columns {
                    alignment = Alignment::default();
                }
            }
            self.pen.space_if(index > 0 && breaks == 0);
            match self.tree.kind(item) {
                Kind::KeyValue { key, value } if is_lower && key_width.is_some() => {
                    self.expression(key);
                    self.pen.token_at(self.source.token_after(key), Token::Colon).stops(1);
                    self.expression(value);
                }
                _ => self.nested(item, depth),
            }
            if self.trial_is_over() {
                // The break was within the item, if none came before it.
                self.tall.extend((breaks == 0).then_some(item));
                return;
            }
            alignment.add(key_width);
            (previous_line, previous_starts_line) = (line, breaks > 0);
        }
        let closes_below =
            frame.is_bracketed && frame.close.is_some_and(|close| self.pen.line() < self.source.line(close));
        if closes_below {
            self.pen.token(Token::Comma);
        }
        if is_open {
            self.pen.close();
        }
        if closes_below {
            self.pen.new_line(true);
        }
    }

    /// The width of the item's key, or of the item if it has none, provided that the whole fits on a line.
    fn key_width(&mut self, item: Node) -> Option<usize> {
        let Kind::KeyValue { key, value } = self.tree.kind(item) else { return self.width(item) };
        self.width(value).and_then(|_| self.width(key))
    }

    fn width(&mut self, node: Node) -> Option<usize> {
        match self.tree.kind(node) {
            Kind::Ident(_) | Kind::Literal(Token::Int | Token::Rune) => Some(self.tree.text(node).len()),
            _ if self.tall.contains(&node) => None,
            _ => self.trial(|printer| printer.expression(node)),
        }
    }
}
