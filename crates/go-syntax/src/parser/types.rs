//! Types, fields and parameters.

use smallvec::SmallVec;

use super::Parser;
use crate::{Direction, Kind, List, Node, Span, Token};

/// One comma-separated entry of a parameter list. A lone identifier is its type until a later entry says otherwise.
#[derive(Clone, Copy)]
struct Entry {
    name: Option<Node>,
    ty: Node,
}

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Node {
        use Token::*;
        self.optional_type().unwrap_or_else(|| {
            self.unexpected(", expected type");
            self.skip_to(&[Comma, Colon, Semicolon, RParen, RBracket, RBrace]);
            self.bad()
        })
    }

    fn at_type(&self) -> bool {
        use Token::*;
        matches!(self.token(), Ident | Mul | Arrow | Func | LBracket | Chan | Map | Struct | Interface | LParen)
    }

    pub(super) fn optional_type(&mut self) -> Option<Node> {
        self.at_type().then(|| self.nested(Self::present_type))
    }

    fn present_type(&mut self) -> Node {
        let (start, token) = (self.start(), self.token());
        if token == Token::Ident {
            let name = self.ident();
            return self.type_name(name);
        }
        self.bump();
        let kind = match token {
            Token::Mul => Kind::Unary { op: token, operand: self.ty() },
            Token::Func => return self.signature(start, Some("function type")),
            Token::LBracket if self.eat(Token::RBracket) => Kind::SliceType(self.ty()),
            Token::LBracket => {
                let len = self.array_length();
                return self.finish_array(start, len);
            }
            Token::Arrow => {
                self.expect(Token::Chan);
                Kind::ChanType { direction: Direction::Receive, element: self.ty() }
            }
            Token::Chan => {
                let direction = if self.eat(Token::Arrow) { Direction::Send } else { Direction::Both };
                let element = self.optional_type().unwrap_or_else(|| {
                    self.unexpected(", expected channel element type");
                    self.bad()
                });
                Kind::ChanType { direction, element }
            }
            Token::Map => {
                self.expect(Token::LBracket);
                let key = self.ty();
                self.expect(Token::RBracket);
                Kind::MapType { key, value: self.ty() }
            }
            Token::Struct => {
                let open = self.start();
                self.expect(Token::LBrace);
                Kind::StructType {
                    fields: self.list(Token::Semicolon, Token::RBrace, "struct type", Self::field),
                    open,
                }
            }
            Token::Interface => {
                let open = self.start();
                self.expect(Token::LBrace);
                let elements = self.list(Token::Semicolon, Token::RBrace, "interface type", Self::interface_element);
                Kind::InterfaceType { elements, open }
            }
            _ => {
                let inner = self.ty();
                self.expect(Token::RParen);
                Kind::Paren(inner)
            }
        };
        self.node(start, kind)
    }

    fn array_length(&mut self) -> Node {
        let start = self.start();
        if self.eat(Token::Ellipsis) {
            self.node(start, Kind::Ellipsis(None))
        } else {
            self.bracketed(Self::expression)
        }
    }

    pub(super) fn finish_array(&mut self, start: u32, len: Node) -> Node {
        if self.at(Token::Comma) {
            self.unexpected(", expected ]");
            self.bump();
        }
        self.expect(Token::RBracket);
        let element = self.ty();
        self.node(start, Kind::ArrayType { len, element })
    }

    /// Continues `name` to `name.Member[Args]`, as far as those parts are there.
    fn type_name(&mut self, name: Node) -> Node {
        let start = self.tree.start(name);
        let mut base = name;
        if self.eat(Token::Dot) {
            let member = self.ident();
            base = self.node(start, Kind::Selector { base, member });
        }
        if self.eat(Token::LBracket) {
            if self.at(Token::RBracket) {
                self.unexpected(", expected type argument list");
            }
            let indices = self.list(Token::Comma, Token::RBracket, "type argument list", |parser| Some(parser.ty()));
            base = self.node(start, Kind::Index { base, indices });
        }
        base
    }

    /// After a name and at a bracket: `name []T` or `name [N]T`, or else the instance `name[Args]`.
    fn array_or_instance(&mut self, name: Node) -> Entry {
        let start = self.start();
        self.bump();
        if self.eat(Token::RBracket) {
            let element = self.ty();
            return Entry { name: Some(name), ty: self.node(start, Kind::SliceType(element)) };
        }
        let mut comma = None;
        let indices = self.list(Token::Comma, Token::RBracket, "type argument list", |parser| {
            let argument = parser.array_length();
            comma = parser.at(Token::Comma).then_some(parser.start());
            Some(argument)
        });
        if let [len] = *self.tree.list(indices)
            && let Some(element) = self.optional_type()
        {
            if let Some(comma) = comma {
                self.error(comma, "unexpected comma, expected ]");
            }
            return Entry { name: Some(name), ty: self.node(start, Kind::ArrayType { len, element }) };
        }
        Entry { name: None, ty: self.node(self.tree.start(name), Kind::Index { base: name, indices }) }
    }

    fn field(&mut self) -> Option<Node> {
        let start = self.start();
        let (names, ty) = if self.at(Token::Ident) {
            let name = self.ident();
            match self.token() {
                token if token.is_literal() => (List::EMPTY, name),
                Token::Dot | Token::Semicolon | Token::RBrace => (List::EMPTY, self.type_name(name)),
                Token::LBracket => {
                    let entry = self.array_or_instance(name);
                    (self.list_of(entry.name.as_slice()), entry.ty)
                }
                _ => (self.ident_list(name), self.ty()),
            }
        } else if self.at(Token::Mul) || self.at(Token::LParen) {
            (List::EMPTY, self.embedded_pointer())
        } else {
            self.unexpected(", expected field name or embedded type");
            self.skip_to(&[Token::Semicolon, Token::RBrace]);
            return None;
        };
        if self.token().is_literal() && !self.at(Token::String) {
            self.error(self.start(), "struct field tag must be a string");
        }
        let tag = self.token().is_literal().then(|| self.literal());
        Some(self.node(start, Kind::Field { names, ty, tag }))
    }

    fn embedded_pointer(&mut self) -> Node {
        let start = self.start();
        self.eat(Token::Mul);
        let operand = if self.at(Token::LParen) {
            self.error(self.start(), "cannot parenthesize embedded type");
            self.ty()
        } else {
            let name = self.ident();
            self.type_name(name)
        };
        self.node(start, Kind::Unary { op: Token::Mul, operand })
    }

    fn interface_element(&mut self) -> Option<Node> {
        let start = self.start();
        let (mut names, ty);
        names = List::EMPTY;
        if self.at(Token::Ident) {
            let name = self.ident();
            if self.at(Token::LParen) || self.at(Token::LBracket) && self.at_type_params() {
                names = self.list_of(&[name]);
                ty = self.signature(self.start(), Some("interface method"));
            } else {
                let first = self.type_name(name);
                ty = self.union_from(first);
            }
        } else {
            ty = self.union();
        }
        Some(self.node(start, Kind::Field { names, ty, tag: None }))
    }

    /// Recognizes `[P C`, only to give a better message for a method with type parameters.
    fn at_type_params(&mut self) -> bool {
        let before = self.checkpoint();
        self.bump();
        let found = self.eat(Token::Ident) && matches!(self.token(), Token::Ident | Token::Interface | Token::Tilde);
        self.rewind(before);
        found
    }

    fn union(&mut self) -> Node {
        let first = self.term();
        self.union_from(first)
    }

    fn union_from(&mut self, mut left: Node) -> Node {
        if !self.at(Token::Or) {
            return left;
        }
        self.nested(|parser| {
            while parser.at(Token::Or) {
                let at = parser.start();
                parser.bump();
                let right = parser.term();
                left = parser.node(parser.tree.start(left), Kind::Binary { op: Token::Or, left, right, at });
                parser.deepen();
            }
            left
        })
    }

    fn term(&mut self) -> Node {
        let start = self.start();
        if self.eat(Token::Tilde) {
            let operand = self.ty();
            return self.node(start, Kind::Unary { op: Token::Tilde, operand });
        }
        self.optional_type().unwrap_or_else(|| {
            self.unexpected(", expected ~ term or type");
            self.skip_to(&[Token::Or, Token::Semicolon, Token::RParen, Token::RBracket, Token::RBrace]);
            self.bad()
        })
    }

    /// `not_generic` names the construct if it may not have type parameters.
    pub(super) fn signature(&mut self, start: u32, not_generic: Option<&str>) -> Node {
        let type_params = self.at(Token::LBracket).then(|| {
            if let Some(construct) = not_generic {
                self.error(self.start(), &format!("{construct} must have no type parameters"));
            }
            self.parameters(Token::RBracket)
        });
        let params = self.parameters(Token::RParen);
        let results = if self.at(Token::LParen) {
            Some(self.parameters(Token::RParen))
        } else {
            self.optional_type().map(|ty| {
                let start = self.tree.start(ty);
                let field = self.node(start, Kind::Field { names: List::EMPTY, ty, tag: None });
                let list = self.list_of(&[field]);
                self.node(start, Kind::Fields { list, enclosed: false })
            })
        };
        self.node(start, Kind::FuncType { type_params, params, results })
    }

    /// Parameters in parentheses, or type parameters in brackets.
    pub(super) fn parameters(&mut self, close: Token) -> Node {
        let (start, generic) = (self.start(), close == Token::RBracket);
        self.expect(if generic { Token::LBracket } else { Token::LParen });
        if generic && self.at(close) {
            self.error(self.start(), "empty type parameter list");
        }
        let mut entries: SmallVec<[Entry; 8]> = SmallVec::new();
        self.separated(Token::Comma, close, "parameter list", |parser| entries.extend(parser.entry(close)));
        let list = self.group(&entries, generic);
        self.node(start, Kind::Fields { list, enclosed: true })
    }

    fn entry(&mut self, close: Token) -> Option<Entry> {
        let generic = close == Token::RBracket;
        let name = self.at(Token::Ident).then(|| self.ident());
        let start = self.start();
        let mut entry = match (name, self.token()) {
            (Some(name), Token::LBracket) => self.array_or_instance(name),
            (_, Token::Ellipsis) => {
                self.bump();
                let element = self.ty();
                Entry { name, ty: self.node(start, Kind::Ellipsis(Some(element))) }
            }
            (_, Token::Tilde) if generic => Entry { name, ty: self.term() },
            _ if self.at_type() => Entry { name, ty: self.ty() },
            (Some(name), _) => Entry { name: None, ty: self.type_name(name) },
            (None, _) => {
                self.unexpected(&format!(", expected {close}"));
                self.skip_to(&[Token::Comma, close]);
                return None;
            }
        };
        if generic {
            entry.ty = self.union_from(entry.ty);
        }
        Some(entry)
    }

    /// Joins `a, b T` into one field.
    fn group(&mut self, entries: &[Entry], generic: bool) -> List {
        let named = generic || entries.iter().any(|entry| entry.name.is_some());
        let what = if generic { "type parameter" } else { "parameter" };
        let mark = self.pending.len();
        let mut names: SmallVec<[Node; 8]> = SmallVec::new();
        let mut mistake = None;
        for entry in entries {
            match entry.name {
                Some(name) => names.push(name),
                None if named && self.tree.is_ident(entry.ty) => {
                    names.push(entry.ty);
                    continue;
                }
                None if named => _ = mistake.get_or_insert((entry.ty, format!("missing {what} name"))),
                None => {}
            }
            let span =
                Span { start: self.tree.start(*names.first().unwrap_or(&entry.ty)), end: self.tree.end(entry.ty) };
            let kind = Kind::Field { names: self.list_of(&names), ty: entry.ty, tag: None };
            let field = self.node(span.start, kind);
            self.tree.nodes[field.index()].span = span;
            self.pending.push(field);
            names.clear();
        }
        let untyped =
            names.last().map(|&name| (name, format!("missing {what} {}", if generic { "constraint" } else { "type" })));
        if let Some((node, message)) = mistake.or(untyped) {
            self.error(self.tree.start(node), &message);
        }
        self.finish_list(mark)
    }
}
