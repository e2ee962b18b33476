//! Files, declarations and functions.

use aloop_go_syntax::{Kind, Node, Token, literal};

use super::Printer;
use super::lists::Frame;
use crate::pen::Closing;

/// A function that was written on one line stays so within these limits.
const INLINE_FUNCTION_WIDTH: usize = 100;
const INLINE_STATEMENTS: usize = 5;

impl<'a> Printer<'a> {
    pub(super) fn file(&mut self) {
        let tree = self.tree;
        self.pen.token_at(tree.package_at, Token::Package).space();
        tree.package.into_iter().for_each(|name| self.expression(name));
        let mut previous = Token::Package;
        for &node in &tree.declarations {
            let keyword = if let Kind::Declaration { keyword, .. } = tree.kind(node) { keyword } else { Token::Func };
            let ends_columns = keyword == Token::Func && !self.source.is_one_line(node);
            self.pen.follow(self.source.first_line(node), if keyword == previous { 1 } else { 2 }, ends_columns);
            self.pen.seek(tree.start(node));
            match tree.kind(node) {
                Kind::FuncDecl { receiver, name, function } => self.function(function, Some((receiver, name))),
                _ => self.declaration(node),
            }
            previous = keyword;
        }
        self.pen.finish();
    }

    /// `declared` has the receiver and the name, unless this is a literal.
    pub(super) fn function(&mut self, function: Node, declared: Option<(Option<Node>, Node)>) {
        let Kind::Function { ty, body } = self.tree.kind(function) else { unreachable!("not a function") };
        let line = self.pen.token(Token::Func).line();
        let column = self.pen.page.column;
        if let Some((receiver, name)) = declared {
            self.pen.space();
            receiver.into_iter().for_each(|receiver| self.parameters(receiver, [Token::LParen, Token::RParen], false));
            self.pen.space();
            self.expression(name);
        }
        self.signature(ty);
        let Some(body) = body else { return };
        let head =
            Token::Func.text().len() + usize::from(declared.is_some()) + self.pen.page.column.saturating_sub(column);
        let outer = std::mem::replace(&mut self.pen.in_literal, false);
        if self.pen.line() == line && self.fits_inline(body, head) {
            _ = if declared.is_some() { self.pen.stops(1) } else { self.pen.space() };
            self.inline_body(body);
        } else {
            self.pen.space();
            self.block(body);
        }
        self.pen.in_literal = outer;
    }

    fn fits_inline(&mut self, body: Node, head: usize) -> bool {
        let statements = self.tree.items(body);
        if !self.source.is_one_line(body) || statements.len() > INLINE_STATEMENTS {
            return false;
        }
        let comments = self.pen.comment_bytes_before(self.closer(body), INLINE_FUNCTION_WIDTH);
        let separators = "; ".len() * statements.len().saturating_sub(1);
        let code: Option<usize> = statements.iter().map(|&statement| self.remembered_width(statement)).sum();
        code.is_some_and(|code| head + comments + separators + code <= INLINE_FUNCTION_WIDTH)
    }

    fn inline_body(&mut self, body: Node) {
        let statements = self.tree.items(body);
        self.pen.token_at(self.tree.start(body), Token::LBrace);
        for (index, &statement) in statements.iter().enumerate() {
            if index > 0 {
                self.pen.token(Token::Semicolon);
            }
            self.pen.space();
            self.statement(statement, index + 1 == statements.len());
        }
        self.pen.space_if(!statements.is_empty()).closing_brace(self.tree.end(body) - 1, Closing::AfterSpace);
    }

    pub(super) fn declaration(&mut self, node: Node) {
        let Kind::Declaration { keyword, specs, open } = self.tree.kind(node) else {
            unreachable!("not a declaration")
        };
        let specs = self.tree.list(specs);
        self.pen.token(keyword).space();
        let Some(open) = open else { return self.spec(specs[0], false, true) };
        self.pen.token_at(open.get(), Token::LParen);
        if !specs.is_empty() {
            self.pen.open().new_line(true);
            if specs.len() > 1 && matches!(keyword, Token::Const | Token::Var) {
                self.value_table(specs);
            } else {
                self.rows(specs, |printer, _, spec| printer.spec(spec, specs.len() > 1, false));
            }
            self.pen.close().new_line(true);
        }
        self.pen.token_at(self.closer(node), Token::RParen);
    }

    fn spec(&mut self, spec: Node, in_table: bool, hangs: bool) {
        match self.tree.kind(spec) {
            Kind::ImportSpec { name, path } => {
                name.into_iter().for_each(|name| self.expression(name));
                self.pen.space_if(name.is_some());
                self.import_path(path);
            }
            Kind::TypeSpec { name, type_params, alias, ty } => {
                self.expression(name);
                if let Some(params) = type_params {
                    self.parameters(params, [Token::LBracket, Token::RBracket], self.reads_as_array_length(params));
                }
                _ = if in_table { self.pen.stops(1) } else { self.pen.space() };
                if alias {
                    self.pen.token(Token::Assign).space();
                }
                self.expression(ty);
            }
            _ => {
                let (names, ty, values) = self.value_spec(spec);
                self.names(names, hangs);
                self.pen.space_if(ty.is_some());
                ty.into_iter().for_each(|ty| self.expression(ty));
                self.pen.space_if(!values.is_empty());
                self.values(values);
            }
        }
    }

    fn value_spec(&self, spec: Node) -> (&'a [Node], Option<Node>, &'a [Node]) {
        let Kind::ValueSpec { names, ty, values } = self.tree.kind(spec) else { unreachable!("not a value spec") };
        (self.tree.list(names), ty, self.tree.list(values))
    }

    fn values(&mut self, values: &[Node]) {
        if !values.is_empty() {
            self.pen.token(Token::Assign).space();
            self.list(values, 0, Frame::BARE);
        }
    }

    /// The columns are names, type, values and comment. Neighbours with values and no types leave the second out.
    fn value_table(&mut self, specs: &[Node]) {
        let parts: Vec<_> = specs.iter().map(|&spec| self.value_spec(spec)).collect();
        let runs = parts.chunk_by(|above, below| !above.2.is_empty() && !below.2.is_empty());
        let has_types: Vec<bool> =
            runs.flat_map(|run| std::iter::repeat_n(run.iter().any(|part| part.1.is_some()), run.len())).collect();
        self.rows(specs, |printer, index, spec| {
            let (names, ty, values) = parts[index];
            let (type_column, value_column) = (u8::from(has_types[index]), u8::from(!values.is_empty()));
            printer.names(names, false);
            printer.pen.stops(type_column);
            ty.into_iter().for_each(|ty| printer.expression(ty));
            printer.pen.stops(value_column);
            printer.values(values);
            if printer.source.has_trailing_comment(spec) {
                printer.pen.stops(3 - type_column - value_column);
            }
        });
    }

    /// A path that needs no escapes is written between plain quotes.
    fn import_path(&mut self, path: Node) {
        let value = literal::string_value(self.tree.text(path));
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-./@_~".contains(byte);
        if value.is_empty() || !value.iter().all(is_plain) {
            return self.expression(path);
        }
        self.pen.seek(self.tree.start(path)).spelled(Token::String, &[b"\"", &value[..], b"\""].concat());
    }

    /// Whether a type's parameters, such as `[P *T]`, would be taken for an expression without a last comma.
    fn reads_as_array_length(&self, params: Node) -> bool {
        let &[field] = self.tree.items(params) else { return false };
        let ([_], constraint) = self.tree.field(field) else { return false };
        let mut first = constraint;
        while let Kind::Binary { left, .. } = self.tree.kind(first) {
            first = left;
        }
        matches!(self.tree.kind(first), Kind::Unary { op: Token::Mul, .. } | Kind::Paren(_))
            && !self.tree.has_type_literal(constraint)
    }
}
