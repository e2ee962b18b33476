//! Type literals, fields and signatures.

use aloop_go_syntax::{Direction, Kind, Node, Token};

use super::Printer;
use super::lists::Frame;

/// The widest lone field that may stay between braces on one line. Its names count as one byte.
const INLINE_FIELD_WIDTH: usize = 30;

impl Printer<'_> {
    pub(super) fn type_literal(&mut self, node: Node) {
        use Token::*;
        let last = match self.tree.kind(node) {
            Kind::ArrayType { len, element } => {
                self.pen.token(LBracket);
                self.expression(len);
                self.pen.token(RBracket);
                Some(element)
            }
            Kind::SliceType(element) => {
                self.pen.token(LBracket).token(RBracket);
                Some(element)
            }
            Kind::Ellipsis(element) => {
                self.pen.token(Ellipsis);
                element
            }
            Kind::MapType { key, value } => {
                self.pen.token(Map).token(LBracket);
                self.expression(key);
                self.pen.token(RBracket);
                Some(value)
            }
            Kind::ChanType { direction, element } => {
                let after_keyword = self.tree.start(node) + Chan.text().len() as u32;
                match direction {
                    Direction::Both => self.pen.token(Chan).space(),
                    Direction::Receive => self.pen.token(Arrow).token(Chan).space(),
                    Direction::Send => {
                        self.pen.token(Chan).token_at(self.source.token_from(after_keyword), Arrow).space()
                    }
                };
                Some(element)
            }
            Kind::FuncType { .. } => {
                self.pen.token(Func);
                return self.signature(node);
            }
            Kind::StructType { fields, open } => {
                return self.members(Struct, self.tree.list(fields), open, self.closer(node));
            }
            Kind::InterfaceType { elements, open } => {
                return self.members(Interface, self.tree.list(elements), open, self.closer(node));
            }
            kind => unreachable!("{kind:?} is no expression"),
        };
        last.into_iter().for_each(|last| self.expression(last));
    }

    fn members(&mut self, keyword: Token, members: &[Node], open: u32, close: u32) {
        let has_comments = self.pen.token(keyword).has_comment_before(close);
        let is_inline = !has_comments && self.source.line(open) == self.source.line(close) && self.fit_inline(members);
        self.pen.space_if(!is_inline).token_at(open, Token::LBrace);
        if is_inline {
            self.pen.space_if(!members.is_empty());
        } else if has_comments || !members.is_empty() {
            self.pen.open().new_line(true);
        } else {
            self.pen.open();
        }
        self.rows(members, |printer, _, member| match (keyword, printer.tree.field(member)) {
            (Token::Struct, _) => printer.field(member, members.len() > 1),
            (_, (&[name], signature)) => {
                printer.expression(name);
                printer.signature(signature);
            }
            (_, (_, embedded)) => printer.expression(embedded),
        });
        _ = if is_inline { self.pen.space_if(!members.is_empty()) } else { self.pen.close().new_line(true) };
        self.pen.token_at(close, Token::RBrace);
    }

    fn fit_inline(&mut self, members: &[Node]) -> bool {
        let &[member] = members else { return members.is_empty() };
        let Kind::Field { names, ty, tag: None } = self.tree.kind(member) else { return false };
        self.remembered_width(ty).is_some_and(|width| width + usize::from(!names.is_empty()) <= INLINE_FIELD_WIDTH)
    }

    /// The columns of a table are names, type, comment, tag, and the comment after a tag.
    fn field(&mut self, field: Node, in_table: bool) {
        let Kind::Field { names, ty, tag } = self.tree.kind(field) else { unreachable!("a struct has fields") };
        let advance =
            |printer: &mut Self, stops| _ = if in_table { printer.pen.stops(stops) } else { printer.pen.space() };
        let is_named = !names.is_empty();
        if is_named {
            self.names(self.tree.list(names), false);
            advance(self, 1);
        }
        self.expression(ty);
        if let Some(tag) = tag {
            advance(self, if is_named { 2 } else { 1 });
            self.expression(tag);
        } else if self.source.has_trailing_comment(field) {
            advance(self, if is_named { 1 } else { 2 });
        }
    }

    pub(super) fn names(&mut self, names: &[Node], hangs: bool) {
        self.list(names, 0, Frame { hangs, ..Frame::BARE });
    }

    pub(super) fn signature(&mut self, node: Node) {
        let Kind::FuncType { type_params, params, results } = self.tree.kind(node) else {
            unreachable!("not a signature")
        };
        type_params.into_iter().for_each(|params| self.parameters(params, [Token::LBracket, Token::RBracket], false));
        self.parameters(params, [Token::LParen, Token::RParen], false);
        let (Some(results), [first, others @ ..]) = (results, self.tree.items(results)) else { return };
        self.pen.space();
        match (self.tree.field(*first), others) {
            (([], ty), []) => self.expression(self.tree.unparen(ty)),
            _ => self.parameters(results, [Token::LParen, Token::RParen], false),
        }
    }

    pub(super) fn parameters(&mut self, fields: Node, [opener, closer]: [Token; 2], needs_comma: bool) {
        let mut previous_line = self.pen.token_at(self.tree.start(fields), opener).line();
        let (items, close) = (self.tree.items(fields), self.closer(fields));
        let mut is_open = false;
        for (index, &item) in items.iter().enumerate() {
            let line = self.source.first_line(item);
            if index > 0 {
                _ = if previous_line < line { self.pen.token(Token::Comma) } else { self.comma_before(item).space() };
            }
            if previous_line < line {
                if !std::mem::replace(&mut is_open, true) {
                    self.pen.open();
                }
                self.pen.follow(line, 0, true);
            }
            let (names, ty) = self.tree.field(item);
            self.names(names, !is_open);
            self.pen.space_if(!names.is_empty());
            self.expression(self.tree.unparen(ty));
            previous_line = self.source.last_line(item);
        }
        if !items.is_empty() && previous_line < self.source.line(close) {
            self.pen.token(Token::Comma).follow(self.source.line(close), 0, true);
        } else if needs_comma {
            self.pen.token(Token::Comma);
        }
        if is_open {
            self.pen.close();
        }
        self.pen.token_at(close, closer);
    }
}
