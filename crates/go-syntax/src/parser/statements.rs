//! Statements.

use super::Parser;
use crate::{Kind, List, Node, Token};

impl Parser<'_> {
    pub(super) fn block(&mut self, after: &str) -> Node {
        let start = self.start();
        if !self.eat(Token::LBrace) {
            self.unexpected(&format!(", expected {{ after {after}"));
            self.skip_to(&[Token::Ident, Token::RBrace]);
            if self.eat(Token::RBrace) {
                return self.node(start, Kind::Block(List::EMPTY));
            }
        }
        let statements = self.statements();
        self.expect(Token::RBrace);
        self.node(start, Kind::Block(statements))
    }

    fn statements(&mut self) -> List {
        let mark = self.pending.len();
        while self.at_statement() {
            let statement = self.nested(Self::statement);
            self.pending.push(statement);
            let ends_with_label = self.scanner.source[..self.previous_end as usize].ends_with(b":");
            if !self.eat(Token::Semicolon)
                && !self.at(Token::RBrace)
                && !(ends_with_label && (self.at(Token::Case) || self.at(Token::Default)))
            {
                self.unexpected(" at end of statement");
                self.skip_to(&[Token::Semicolon, Token::RBrace, Token::Case, Token::Default]);
                self.eat(Token::Semicolon);
            }
        }
        self.finish_list(mark)
    }

    fn at_statement(&self) -> bool {
        use Token::*;
        let token = self.token();
        match token {
            Ident | LParen | LBracket | LBrace | Semicolon | Add | Sub | Mul | And | Xor | Not | Arrow => true,
            Case | Default | Else | Import | Package | Range => false,
            _ => token.is_keyword() || token.is_literal(),
        }
    }

    fn statement(&mut self) -> Node {
        let (start, keyword) = (self.start(), self.token());
        let kind = match keyword {
            Token::Const | Token::Type | Token::Var => return self.declaration(),
            Token::LBrace => return self.block(""),
            Token::If => return self.if_statement(),
            Token::For => self.for_statement(),
            Token::Switch => self.switch_statement(),
            Token::Select => {
                self.bump();
                Kind::Select { body: self.clauses(keyword) }
            }
            Token::Go | Token::Defer => {
                self.bump();
                let call = self.expression();
                if let Kind::Paren(_) = self.tree.kind(call) {
                    self.slight_error(
                        self.tree.start(call),
                        &format!("expression in {keyword} must not be parenthesized"),
                    );
                }
                if keyword == Token::Go { Kind::Go(call) } else { Kind::Defer(call) }
            }
            Token::Return => {
                self.bump();
                Kind::Return(if self.at(Token::Semicolon) || self.at(Token::RBrace) {
                    List::EMPTY
                } else {
                    self.expression_list()
                })
            }
            Token::Break | Token::Continue | Token::Goto | Token::Fallthrough => {
                self.bump();
                let labeled = keyword == Token::Goto || keyword != Token::Fallthrough && self.at(Token::Ident);
                Kind::Branch { keyword, label: labeled.then(|| self.ident()) }
            }
            Token::Semicolon => Kind::Empty,
            _ => {
                let first = self.expression();
                if !(self.tree.is_ident(first) && self.eat(Token::Colon)) {
                    return self.simple_statement_from(first, false);
                }
                self.labeled(first)
            }
        };
        self.node(start, kind)
    }

    fn labeled(&mut self, label: Node) -> Kind {
        let statement = if self.at_statement() {
            self.nested(Self::statement)
        } else {
            if !self.at(Token::RBrace) {
                self.error(self.tree.start(label), "missing statement after label");
            }
            self.node(self.start(), Kind::Empty)
        };
        Kind::Labeled { label, statement }
    }

    /// With `range_allowed` the result may be a [`Kind::Range`], which stands for its own body until that is parsed.
    fn simple_statement(&mut self, range_allowed: bool) -> Node {
        let start = self.start();
        if range_allowed && self.eat(Token::Range) {
            let over = self.expression();
            return self.node(start, Kind::Range { variables: List::EMPTY, define: false, over, body: over });
        }
        let first = self.expression();
        self.simple_statement_from(first, range_allowed)
    }

    fn simple_statement_from(&mut self, first: Node, range_allowed: bool) -> Node {
        let (token, op, at) = (self.token(), self.scanner.current.op, self.start());
        let kind = match token {
            Token::Update => {
                self.bump();
                Kind::Update { op, target: first, value: self.expression(), at }
            }
            Token::Inc | Token::Dec => {
                self.bump();
                Kind::IncDec { op: token, target: first }
            }
            Token::Arrow => {
                self.bump();
                Kind::Send { channel: first, value: self.expression() }
            }
            Token::Comma | Token::Assign | Token::Define => self.assignment(first, range_allowed),
            _ => return first,
        };
        self.node(self.tree.start(first), kind)
    }

    fn assignment(&mut self, first: Node, range_allowed: bool) -> Kind {
        let left = self.expression_list_from(first);
        let (define, at) = (self.at(Token::Define), self.start());
        if !self.eat(Token::Define) && !self.eat(Token::Assign) {
            self.unexpected(", expected := or = or comma");
            self.skip_to(&[Token::Semicolon, Token::RBrace]);
            return Kind::Bad;
        }
        if range_allowed && self.eat(Token::Range) {
            let over = self.expression();
            return Kind::Range { variables: left, define, over, body: over };
        }
        let right = self.expression_list();
        if define { Kind::Define { left, right, at } } else { Kind::Assign { left, right, at } }
    }

    /// Skips the keyword and parses up to the brace. Gives a header, or a range without its body.
    fn header(&mut self) -> Node {
        let keyword = self.token();
        self.bump();
        let outer = std::mem::replace(&mut self.in_header, true);
        let header = self.header_parts(keyword);
        self.in_header = outer;
        header
    }

    fn header_parts(&mut self, keyword: Token) -> Node {
        let start = self.start();
        let (mut init, mut condition, mut post) = (None, None, None);
        if self.eat(Token::Var) {
            self.error(start, &format!("var declaration not allowed in {keyword} initializer"));
        }
        if !self.at(Token::LBrace) && !self.at(Token::Semicolon) {
            let first = self.simple_statement(keyword == Token::For);
            if let Kind::Range { .. } = self.tree.kind(first) {
                return first;
            }
            condition = Some(first);
        }
        let separator = self.scanner.current.span;
        if !self.at(Token::LBrace) {
            if !self.eat(Token::Semicolon) {
                self.unexpected(", expected {");
                self.skip_to(&[Token::LBrace, Token::RBrace]);
                return self.node(start, Kind::Bad);
            }
            init = condition.take();
            if keyword != Token::For {
                condition = (!self.at(Token::LBrace)).then(|| self.simple_statement(false));
            } else if self.at(Token::LBrace) {
                self.unexpected(", expected for loop condition");
            } else {
                condition = (!self.at(Token::Semicolon)).then(|| self.simple_statement(false));
                self.expect(Token::Semicolon);
                post = (!self.at(Token::LBrace)).then(|| self.simple_statement(false));
            }
        }
        if let Some(Kind::Define { at, .. }) = post.map(|post| self.tree.kind(post)) {
            self.slight_error(at, "cannot declare in post statement of for loop");
        }
        match condition {
            None if keyword == Token::If && separator.start == separator.end => {
                self.error(separator.start, "unexpected newline, expected { after if clause");
            }
            None if keyword == Token::If => self.error(separator.start, "missing condition in if statement"),
            Some(condition) if keyword != Token::Switch || self.guard(condition).is_none() => {
                use Kind::*;
                if let Assign { .. } | Define { .. } | Update { .. } | IncDec { .. } | Send { .. } =
                    self.tree.kind(condition)
                {
                    self.error(
                        self.tree.start(condition),
                        &format!("cannot use a statement as the value of {keyword}"),
                    );
                }
            }
            _ => {}
        }
        self.node(start, Kind::Header { init, condition, post })
    }

    /// The `x.(type)` of a type switch's guard.
    fn guard(&self, condition: Node) -> Option<Node> {
        let assertion = match self.tree.kind(condition) {
            Kind::Define { left, right, .. } => match (self.tree.list(left), self.tree.list(right)) {
                (&[name], &[value]) if self.tree.is_ident(name) => value,
                _ => return None,
            },
            _ => condition,
        };
        matches!(self.tree.kind(assertion), Kind::Assert { ty: None, .. }).then_some(assertion)
    }

    fn if_statement(&mut self) -> Node {
        let start = self.start();
        let header = self.header();
        let then = self.block("if clause");
        let otherwise = self.eat(Token::Else).then(|| match self.token() {
            Token::If => self.nested(Self::if_statement),
            Token::LBrace => self.block(""),
            _ => {
                self.error(self.start(), "else must be followed by if or statement block");
                self.skip_to(&[Token::Ident, Token::RBrace]);
                self.bad()
            }
        });
        self.node(start, Kind::If { header, then, otherwise })
    }

    fn for_statement(&mut self) -> Kind {
        let header = self.header();
        let Kind::Range { variables, define, over, .. } = self.tree.kind(header) else {
            return Kind::For { header, body: self.block("for clause") };
        };
        self.tree.nodes.pop();
        Kind::Range { variables, define, over, body: self.block("for clause") }
    }

    fn switch_statement(&mut self) -> Kind {
        let header = self.header();
        let guard = self.tree.header(header)[1].and_then(|condition| self.guard(condition));
        if guard.is_some() {
            self.guards.pop();
        }
        let body = self.clauses(Token::Switch);
        if guard.is_some() { Kind::TypeSwitch { header, body } } else { Kind::Switch { header, body } }
    }

    fn clauses(&mut self, keyword: Token) -> Node {
        let start = self.start();
        if !self.eat(Token::LBrace) {
            self.unexpected(&format!(", expected {{ after {keyword} clause"));
            self.skip_to(&[Token::Case, Token::Default, Token::RBrace]);
        }
        let mark = self.pending.len();
        while !self.at(Token::RBrace) && !self.at(Token::End) {
            let clause = self.clause(keyword);
            self.pending.push(clause);
        }
        self.expect(Token::RBrace);
        let clauses = self.finish_list(mark);
        self.node(start, Kind::Block(clauses))
    }

    fn clause(&mut self, keyword: Token) -> Node {
        let start = self.start();
        let mut cases = List::EMPTY;
        if self.eat(Token::Case) {
            cases = if keyword == Token::Select {
                let communication = self.simple_statement(false);
                self.list_of(&[communication])
            } else {
                self.expression_list()
            };
        } else if !self.eat(Token::Default) {
            self.unexpected(", expected case or default or }");
            self.skip_to(&[Token::Colon, Token::Case, Token::Default, Token::RBrace]);
        }
        let colon = self.start();
        self.expect(Token::Colon);
        let body = self.statements();
        self.node(start, Kind::Clause { cases, body, colon })
    }
}
