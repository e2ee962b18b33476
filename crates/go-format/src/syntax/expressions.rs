//! Expressions. `depth` counts the operators, indices and argument lists around one.

use std::borrow::Cow;

use aloop_go_syntax::{Direction, Kind, Node, Token};

use super::Printer;
use super::lists::Frame;
use crate::pen::Closing;

impl Printer<'_> {
    pub(super) fn expression(&mut self, node: Node) {
        self.nested(node, 0);
    }

    pub(super) fn nested(&mut self, node: Node, depth: u32) {
        let tree = self.tree;
        self.pen.seek(tree.start(node));
        match tree.kind(node) {
            Kind::Ident(_) => _ = self.pen.spelled(Token::Ident, tree.text(node)),
            Kind::Literal(token) => self.literal(node, token),
            _ if self.trial_is_over() => {}
            Kind::Binary { .. } => self.binary(node, depth),
            Kind::Unary { op, operand } => {
                self.pen.token(op);
                self.nested(operand, if op == Token::Mul { 0 } else { depth });
            }
            Kind::Paren(_) => self.parenthesized(node, depth),
            Kind::Selector { base, member } => {
                if self.selector(base, member, depth) {
                    self.pen.close();
                }
            }
            Kind::Call { callee, args, open, spread } => {
                self.call(callee, tree.list(args), [open, self.closer(node)], spread, depth)
            }
            Kind::Index { base, indices } => {
                self.expression(base);
                let (open, close) = (self.source.token_after(base), self.closer(node));
                self.pen.token_at(open, Token::LBracket);
                match tree.list(indices) {
                    &[index] => self.nested(index, depth + 1),
                    indices => self.list(indices, depth + 1, Frame::brackets(open, close)),
                }
                self.pen.token_at(close, Token::RBracket);
            }
            Kind::Slice { base, bounds } => {
                self.expression(base);
                self.pen.token_at(self.source.token_after(base), Token::LBracket);
                self.bounds(bounds, depth);
                self.pen.token_at(self.closer(node), Token::RBracket);
            }
            Kind::Assert { base, ty } => {
                self.nested(base, depth);
                self.pen
                    .token(Token::Dot)
                    .token_at(self.source.token_from(self.source.token_after(base) + 1), Token::LParen);
                match ty {
                    Some(ty) => self.expression(ty),
                    None => _ = self.pen.token(Token::Type),
                }
                self.pen.token_at(self.closer(node), Token::RParen);
            }
            Kind::Composite { ty, elements, open } => {
                ty.into_iter().for_each(|ty| self.nested(ty, depth));
                self.elements(tree.list(elements), open, self.closer(node));
            }
            Kind::KeyValue { key, value } => {
                self.expression(key);
                self.pen.token_at(self.source.token_after(key), Token::Colon).space();
                self.expression(value);
            }
            Kind::Function { .. } => self.function(node, None),
            _ => self.type_literal(node),
        }
    }

    fn literal(&mut self, node: Node, token: Token) {
        let text = self.tree.text(node);
        match token {
            Token::String if text[0] == b'`' => {
                let kept: Cow<[u8]> = if text.contains(&b'\r') {
                    text.iter().copied().filter(|&byte| byte != b'\r').collect()
                } else {
                    text.into()
                };
                self.pen.raw_string(&kept, self.tree.end(node));
            }
            Token::String | Token::Rune => _ = self.pen.spelled(token, text),
            _ => _ = self.pen.spelled(token, &canonical_number(text)),
        }
    }

    /// Of directly nested parentheses, the innermost remain.
    fn parenthesized(&mut self, mut node: Node, depth: u32) {
        let inner = self.tree.unparen(node);
        while let Kind::Paren(next) = self.tree.kind(node)
            && next != inner
        {
            node = next;
        }
        self.pen.token_at(self.tree.start(node), Token::LParen);
        self.nested(inner, depth.saturating_sub(1));
        self.pen.token_at(self.closer(node), Token::RParen);
    }

    /// Says whether the member went to a new line, whose indentation the caller must close.
    fn selector(&mut self, base: Node, member: Node, depth: u32) -> bool {
        self.nested(base, depth);
        let is_lower = self.pen.token(Token::Dot).line() < self.source.first_line(member);
        if is_lower {
            self.pen.open().new_line(false);
        }
        self.expression(member);
        is_lower
    }

    fn call(&mut self, callee: Node, args: &[Node], [open, close]: [u32; 2], spread: bool, depth: u32) {
        let depth = depth + u32::from(args.len() > 1);
        let mut is_indented = false;
        match self.tree.kind(callee) {
            Kind::Selector { base, member } => is_indented = self.selector(base, member, depth),
            // Without parentheses, these conversions are easily misread.
            Kind::FuncType { .. } | Kind::ChanType { direction: Direction::Receive, .. } => {
                self.pen.token(Token::LParen);
                self.expression(callee);
                self.pen.token(Token::RParen);
            }
            _ => self.nested(callee, depth),
        }
        self.pen.token_at(open, Token::LParen);
        if let (true, Some(&last)) = (spread, args.last()) {
            let dots = self.source.token_after(last);
            self.list(args, depth, Frame::between(open, dots));
            if self.pen.token_at(dots, Token::Ellipsis).line() < self.source.line(close) {
                self.pen.token(Token::Comma).new_line(true);
            }
        } else {
            self.list(args, depth, Frame::brackets(open, close));
        }
        self.pen.token_at(close, Token::RParen);
        if is_indented {
            self.pen.close();
        }
    }

    fn bounds(&mut self, bounds: Node, depth: u32) {
        let Kind::Bounds { low, high, max } = self.tree.kind(bounds) else { unreachable!("a slice has bounds") };
        let all = &[low, high, max][..2 + usize::from(max.is_some())];
        let is_sum = |&bound: &Node| matches!(self.tree.kind(bound), Kind::Binary { .. });
        let is_spaced = depth == 0 && all.iter().flatten().count() > 1 && all.iter().flatten().any(is_sum);
        for (index, bound) in all.iter().enumerate() {
            if index > 0 {
                self.pen.space_if(is_spaced && all[index - 1].is_some()).token(Token::Colon).space_if(is_spaced);
            }
            bound.iter().for_each(|&bound| self.nested(bound, depth + 1));
        }
    }

    fn elements(&mut self, elements: &[Node], open: u32, close: u32) {
        let outer = std::mem::replace(&mut self.pen.in_literal, true);
        self.pen.token_at(open, Token::LBrace);
        if elements.is_empty() {
            self.pen.open().close().closing_brace(close, Closing::AfterSpace);
        } else {
            self.list(elements, 0, Frame::brackets(open, close));
            self.pen.closing_brace(close, Closing::Directly);
        }
        self.pen.in_literal = outer;
    }
}

/// Prefixes and exponents are in lower case, and a whole imaginary number has no leading zeros.
fn canonical_number(text: &[u8]) -> Cow<'_, [u8]> {
    if let [digits @ .., b'i'] = text
        && digits.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'_'))
    {
        return text[digits.iter().position(|byte| matches!(byte, b'1'..=b'9')).unwrap_or(digits.len() - 1)..].into();
    }
    let is_hex = matches!(text, [b'0', b'x' | b'X', ..]);
    let is_marker = |byte: &u8| byte.is_ascii_uppercase() && !(is_hex && byte.is_ascii_hexdigit());
    if !text.iter().any(is_marker) {
        return text.into();
    }
    text.iter().map(|byte| if is_marker(byte) { byte.to_ascii_lowercase() } else { *byte }).collect()
}
