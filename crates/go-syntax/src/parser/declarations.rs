//! Files and declarations.

use std::num::NonZeroU32;

use super::{Mode, Parser};
use crate::{Kind, List, Name, Node, Token};

const STARTS_DECLARATION: &[Token] = &[Token::Import, Token::Const, Token::Type, Token::Var, Token::Func];

impl Parser<'_> {
    pub(super) fn file(&mut self) {
        self.bump();
        self.tree.package_at = self.start();
        if !self.eat(Token::Package) {
            return self.error(self.start(), "package statement must be first");
        }
        let name = self.ident();
        if !self.eat(Token::Semicolon) {
            return self.unexpected(" after package clause");
        }
        if !self.tree.is_ident(name) {
            return;
        }
        self.tree.package = Some(name);
        let mut past_imports = false;
        while !self.at(Token::End) && (self.mode != Mode::Imports || self.at(Token::Import)) {
            if self.at(Token::Import) && past_imports {
                self.error(self.start(), "imports must appear before other declarations");
            }
            past_imports = !self.at(Token::Import);
            let declaration = match self.token() {
                Token::Func => self.function_declaration(),
                Token::Import | Token::Const | Token::Type | Token::Var => self.declaration(),
                _ => {
                    self.stray_token();
                    continue;
                }
            };
            self.tree.declarations.push(declaration);
            if !self.at(Token::End) && !self.eat(Token::Semicolon) {
                self.unexpected(" after top level declaration");
                self.skip_to(STARTS_DECLARATION);
            }
        }
        if self.scanner.errors.is_empty() {
            for guard in std::mem::take(&mut self.guards) {
                self.error(self.tree.start(guard), "use of .(type) outside type switch");
            }
        }
    }

    fn stray_token(&mut self) {
        let lacks_body = |&declaration: &Node| match self.tree.kind(declaration) {
            Kind::FuncDecl { function, .. } => matches!(self.tree.kind(function), Kind::Function { body: None, .. }),
            _ => false,
        };
        let message = if self.at(Token::LBrace) && self.tree.declarations.last().is_some_and(lacks_body) {
            "unexpected semicolon or newline before {"
        } else {
            "non-declaration statement outside function body"
        };
        self.error(self.start(), message);
        self.skip_to(STARTS_DECLARATION);
    }

    pub(super) fn declaration(&mut self) -> Node {
        let (start, keyword) = (self.start(), self.token());
        self.bump();
        let spec = |parser: &mut Self| match keyword {
            Token::Import => parser.import_spec(),
            Token::Type => parser.type_spec(),
            _ => parser.value_spec(keyword),
        };
        let open = NonZeroU32::new(self.start()).filter(|_| self.eat(Token::LParen));
        let specs = if open.is_some() {
            self.list(Token::Semicolon, Token::RParen, "grouped declaration", |parser| Some(spec(parser)))
        } else {
            let only = spec(self);
            self.list_of(&[only])
        };
        self.node(start, Kind::Declaration { keyword, specs, open })
    }

    fn import_spec(&mut self) -> Node {
        let start = self.start();
        let name = match self.token() {
            Token::Ident => Some(self.ident()),
            _ => self.eat(Token::Dot).then(|| self.node(start, Kind::Ident(Name::DOT))),
        };
        if !self.at(Token::String) {
            self.error(self.start(), "import path must be a quoted string");
            self.skip_to(&[Token::Semicolon, Token::RParen]);
            return self.node(start, Kind::Bad);
        }
        let path = self.literal();
        self.node(start, Kind::ImportSpec { name, path })
    }

    fn value_spec(&mut self, keyword: Token) -> Node {
        let start = self.start();
        let first = self.ident();
        let names = self.ident_list(first);
        let ty = match self.token() {
            Token::Assign | Token::Define => None,
            _ if keyword == Token::Var => Some(self.ty()),
            _ => self.optional_type(),
        };
        let values = if self.eat_assign() { self.expression_list() } else { List::EMPTY };
        self.node(start, Kind::ValueSpec { names, ty, values })
    }

    fn eat_assign(&mut self) -> bool {
        if self.at(Token::Define) {
            self.unexpected(", expected =");
        }
        self.eat(Token::Assign) || self.eat(Token::Define)
    }

    fn type_spec(&mut self) -> Node {
        let start = self.start();
        let name = self.ident();
        let mut type_params = None;
        if self.at(Token::LBracket) {
            match self.array_unless_type_params() {
                Some(ty) => return self.node(start, Kind::TypeSpec { name, type_params, alias: false, ty }),
                None => type_params = Some(self.parameters(Token::RBracket)),
            }
        }
        let alias = self.eat_assign();
        let ty = self.optional_type().unwrap_or_else(|| {
            self.unexpected(" in type declaration");
            self.skip_to(&[Token::Semicolon, Token::RParen]);
            self.bad()
        });
        self.node(start, Kind::TypeSpec { name, type_params, alias, ty })
    }

    /// Parses the array or slice type after a type's name, or nothing if the bracket opens type parameters.
    ///
    /// `[P *C]` and `[P (C)]` could be either. The specification makes them lengths unless they cannot be expressions.
    fn array_unless_type_params(&mut self) -> Option<Node> {
        use Token::*;
        let start = self.start();
        if self.type_param_lists.contains(&start) {
            return None;
        }
        let before = self.checkpoint();
        self.bump();
        let second = if self.eat(Ident) { self.token() } else { RBracket };
        self.rewind(before);
        match second {
            Ident | Comma | LBracket | Tilde | Arrow | Chan | Func | Interface | Map | Struct | Ellipsis => {
                return None;
            }
            Mul | LParen => {}
            _ => return Some(self.ty()),
        }
        let before = self.checkpoint();
        self.bump();
        let len = self.bracketed(Self::expression);
        if self.at(Comma) || self.constrains_by_type_literal(len) {
            self.type_param_lists.insert(start);
            self.rewind(before);
            return None;
        }
        Some(self.finish_array(start, len))
    }

    /// Whether `P *C | D` or `P (C) | D` has a term that no value could be.
    fn constrains_by_type_literal(&self, mut node: Node) -> bool {
        let mut found = false;
        while let Kind::Binary { op: Token::Or, left, right, .. } = self.tree.kind(node) {
            found |= self.tree.has_type_literal(right);
            node = left;
        }
        let (name, first) = match self.tree.kind(node) {
            Kind::Binary { op: Token::Mul, left, right, .. } => (left, right),
            Kind::Call { callee, args, spread: false, .. } if self.tree.list(args).len() == 1 => {
                (callee, self.tree.list(args)[0])
            }
            _ => return false,
        };
        self.tree.is_ident(name) && (found || self.tree.has_type_literal(first))
    }

    fn function_declaration(&mut self) -> Node {
        let start = self.start();
        self.bump();
        let receiver = self.at(Token::LParen).then(|| self.parameters(Token::RParen));
        let name = if self.at(Token::Ident) {
            self.ident()
        } else {
            self.unexpected(", expected name");
            self.skip_to(&[Token::LBrace, Token::Semicolon]);
            self.bad()
        };
        let after_name = self.start();
        let ty = if self.tree.is_ident(name) { self.signature(after_name, receiver.map(|_| "method")) } else { name };
        let is_skipped = self.mode == Mode::Declarations;
        let body = self.at(Token::LBrace).then(|| if is_skipped { self.skipped_body() } else { self.function_body() });
        let function = self.node(after_name, Kind::Function { ty, body });
        self.node(start, Kind::FuncDecl { receiver, name, function })
    }

    fn skipped_body(&mut self) -> Node {
        let start = self.start();
        self.scanner.skip_braces();
        self.expect(Token::RBrace);
        self.node(start, Kind::Block(List::EMPTY))
    }

    pub(super) fn function_body(&mut self) -> Node {
        let outer = std::mem::replace(&mut self.in_function, true);
        let body = self.bracketed(|parser| parser.block("function signature"));
        self.in_function = outer;
        body
    }
}
