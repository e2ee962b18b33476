//! Expressions.

use super::Parser;
use crate::{Direction, Kind, List, Node, Token};

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Node {
        self.binary(0)
    }

    pub(super) fn expression_list(&mut self) -> List {
        let first = self.expression();
        self.expression_list_from(first)
    }

    pub(super) fn expression_list_from(&mut self, first: Node) -> List {
        let mark = self.pending.len();
        self.pending.push(first);
        while self.eat(Token::Comma) {
            let next = self.expression();
            self.pending.push(next);
        }
        self.finish_list(mark)
    }

    /// Parses operators that bind tighter than `weakest`.
    fn binary(&mut self, weakest: u8) -> Node {
        self.nested(|parser| {
            let start = parser.start();
            let mut left = parser.unary();
            while parser.token().precedence() > weakest {
                let (op, at) = (parser.token(), parser.start());
                parser.bump();
                let right = parser.binary(op.precedence());
                left = parser.node(start, Kind::Binary { op, left, right, at });
                parser.deepen();
            }
            left
        })
    }

    fn unary(&mut self) -> Node {
        use Token::*;
        let (start, op) = (self.start(), self.token());
        if !matches!(op, Add | Sub | Mul | And | Xor | Not | Tilde | Arrow) {
            return self.primary();
        }
        self.bump();
        let operand = self.nested(Self::unary);
        if op == Arrow && matches!(self.tree.kind(operand), Kind::ChanType { .. }) {
            return self.receive_only(start, operand);
        }
        self.node(start, Kind::Unary { op, operand })
    }

    /// The arrow before a channel type was no receive. In `<-chan<- chan T` each arrow moves to the `chan` after it.
    fn receive_only(&mut self, start: u32, channel: Node) -> Node {
        let (mut node, mut arrow) = (channel, start);
        loop {
            let data = &mut self.tree.nodes[node.index()];
            let Kind::ChanType { direction: direction @ (Direction::Both | Direction::Send), element } = data.kind
            else {
                self.error(self.tree.start(node), "expected chan after <-");
                return channel;
            };
            let keyword = std::mem::replace(&mut data.span.start, arrow);
            data.kind = Kind::ChanType { direction: Direction::Receive, element };
            if direction == Direction::Both {
                return channel;
            }
            let after = &self.scanner.source[keyword as usize..];
            (node, arrow) = (element, keyword + memchr::memchr(b'<', after).unwrap_or(0) as u32);
        }
    }

    fn operand(&mut self) -> Node {
        use Token::*;
        let start = self.start();
        match self.token() {
            Ident => self.ident(),
            Int | Float | Imaginary | Rune | String => self.literal(),
            LParen => {
                self.bump();
                let inner = self.bracketed(Self::expression);
                self.expect(RParen);
                self.node(start, Kind::Paren(inner))
            }
            Func => {
                let ty = self.ty();
                if !self.at(LBrace) {
                    return ty;
                }
                let body = Some(self.function_body());
                self.node(start, Kind::Function { ty, body })
            }
            LBracket | Chan | Map | Struct | Interface => self.ty(),
            _ => {
                self.unexpected(", expected expression");
                self.skip_to(&[RParen, RBracket, RBrace]);
                self.node(start, Kind::Bad)
            }
        }
    }

    fn primary(&mut self) -> Node {
        let start = self.start();
        let mut base = self.operand();
        loop {
            let kind = match self.token() {
                Token::Dot => self.selector(base),
                Token::LParen => self.bracketed(|parser| parser.call(base)),
                Token::LBracket => self.bracketed(|parser| parser.index(base)),
                Token::LBrace if self.takes_elements(base) => self.composite(Some(base)),
                _ => return base,
            };
            base = self.node(start, kind);
            if let Kind::Assert { ty: None, .. } = kind {
                self.guards.push(base);
            }
            self.deepen();
        }
    }

    fn takes_elements(&mut self, ty: Node) -> bool {
        let bare = self.tree.unparen(ty);
        let takes = match self.tree.kind(bare) {
            Kind::Ident(_) | Kind::Selector { .. } | Kind::Index { .. } => !self.in_header,
            Kind::ArrayType { .. } | Kind::SliceType(_) | Kind::StructType { .. } | Kind::MapType { .. } => true,
            _ => false,
        };
        if takes && bare != ty {
            self.error(self.start(), "cannot parenthesize type in composite literal");
        }
        takes
    }

    fn selector(&mut self, base: Node) -> Kind {
        self.bump();
        if self.at(Token::Ident) {
            return Kind::Selector { base, member: self.ident() };
        }
        if !self.eat(Token::LParen) {
            self.unexpected(", expected name or (");
            self.skip_to(&[Token::Semicolon, Token::RParen]);
            return Kind::Bad;
        }
        let ty = (!self.eat(Token::Type)).then(|| self.ty());
        self.expect(Token::RParen);
        Kind::Assert { base, ty }
    }

    fn call(&mut self, callee: Node) -> Kind {
        let open = self.start();
        self.bump();
        let mut spread = false;
        let args = self.list(Token::Comma, Token::RParen, "argument list", |parser| {
            if spread {
                parser.unexpected(", expected ) after ...");
            }
            let argument = parser.expression();
            spread = parser.eat(Token::Ellipsis);
            Some(argument)
        });
        Kind::Call { callee, args, open, spread }
    }

    fn index(&mut self, base: Node) -> Kind {
        self.bump();
        let start = self.start();
        let low = match self.token() {
            Token::Colon => None,
            Token::RBracket => {
                self.unexpected(", expected operand");
                Some(self.bad())
            }
            _ => Some(self.expression()),
        };
        if let Some(first) = low
            && (self.at(Token::RBracket) || self.eat(Token::Comma))
        {
            let mark = self.pending.len();
            self.pending.push(first);
            self.separated(Token::Comma, Token::RBracket, "type argument list", |parser| {
                let argument = parser.ty();
                parser.pending.push(argument);
            });
            return Kind::Index { base, indices: self.finish_list(mark) };
        }
        if !self.eat(Token::Colon) {
            self.unexpected(", expected comma, : or ]");
            self.skip_to(&[Token::Comma, Token::Colon, Token::RBracket]);
        }
        let high = (!self.at(Token::Colon) && !self.at(Token::RBracket)).then(|| self.expression());
        let mut max = None;
        if self.at(Token::Colon) {
            if high.is_none() {
                self.slight_error(self.start(), "middle index required in 3-index slice");
            }
            self.bump();
            max = (!self.at(Token::RBracket)).then(|| self.expression());
            if max.is_none() {
                self.slight_error(self.start(), "final index required in 3-index slice");
            }
        }
        let bounds = self.node(start, Kind::Bounds { low, high, max });
        self.expect(Token::RBracket);
        Kind::Slice { base, bounds }
    }

    fn composite(&mut self, ty: Option<Node>) -> Kind {
        let open = self.start();
        self.bump();
        let elements = self.bracketed(|parser| {
            parser.list(Token::Comma, Token::RBrace, "composite literal", |parser| {
                let key = parser.element();
                if !parser.eat(Token::Colon) {
                    return Some(key);
                }
                let value = parser.element();
                Some(parser.node(parser.tree.start(key), Kind::KeyValue { key, value }))
            })
        });
        Kind::Composite { ty, elements, open }
    }

    fn element(&mut self) -> Node {
        if !self.at(Token::LBrace) {
            return self.expression();
        }
        self.nested(|parser| {
            let start = parser.start();
            let kind = parser.composite(None);
            parser.node(start, kind)
        })
    }
}
