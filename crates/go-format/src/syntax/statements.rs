//! Statements.

use aloop_go_syntax::{Kind, Node, Token};

use super::Printer;
use super::lists::Frame;

impl Printer<'_> {
    /// `ends_block` says that a closing brace follows.
    pub(super) fn statement(&mut self, node: Node, ends_block: bool) {
        let tree = self.tree;
        self.pen.seek(tree.start(node));
        match tree.kind(node) {
            Kind::Empty => {}
            _ if self.trial_is_over() => {}
            Kind::Declaration { .. } => self.declaration(node),
            Kind::Assign { left, right, at } => self.assignment(tree.list(left), (at, Token::Assign), tree.list(right)),
            Kind::Define { left, right, at } => self.assignment(tree.list(left), (at, Token::Define), tree.list(right)),
            Kind::Update { target, value, at, .. } => self.assignment(&[target], (at, Token::Update), &[value]),
            Kind::Send { channel, value } => {
                self.expression(channel);
                self.pen.space().token_at(self.source.token_after(channel), Token::Arrow).space();
                self.expression(value);
            }
            Kind::IncDec { op, target } => {
                self.nested(target, 1);
                self.pen.token_at(tree.end(node) - 2, op);
            }
            Kind::Go(call) => self.introduced(Token::Go, Some(call)),
            Kind::Defer(call) => self.introduced(Token::Defer, Some(call)),
            Kind::Branch { keyword, label } => self.introduced(keyword, label),
            Kind::Return(results) => self.return_statement(tree.list(results)),
            Kind::Labeled { label, statement } => self.labeled(label, statement, ends_block),
            Kind::Block(_) => self.block(node),
            Kind::If { header, then, otherwise } => {
                self.header(Token::If, header);
                self.block(then);
                if let Some(otherwise) = otherwise {
                    self.pen.space().token(Token::Else).space();
                    self.statement(otherwise, ends_block);
                }
            }
            Kind::For { header, body } => {
                self.header(Token::For, header);
                self.block(body);
            }
            Kind::Range { variables, define, over, body } => {
                self.range_clause(tree.list(variables), if define { Token::Define } else { Token::Assign }, over);
                self.block(body);
            }
            Kind::Switch { header, body } | Kind::TypeSwitch { header, body } => {
                self.header(Token::Switch, header);
                self.clauses(body, false);
            }
            Kind::Select { body } => {
                let close = self.closer(body);
                let has_comment = self.pen.token(Token::Select).space().has_comment_before(close);
                if tree.items(body).is_empty() && !has_comment {
                    self.pen.token_at(tree.start(body), Token::LBrace).token_at(close, Token::RBrace);
                } else {
                    self.clauses(body, true);
                }
            }
            _ => self.expression(node),
        }
    }

    pub(super) fn block(&mut self, block: Node) {
        self.pen.token_at(self.tree.start(block), Token::LBrace);
        self.body(self.tree.items(block), true);
        self.end_block(block);
    }

    fn end_block(&mut self, block: Node) {
        self.pen.follow(self.source.last_line(block), 1, true);
        self.pen.token_at(self.closer(block), Token::RBrace);
    }

    fn body(&mut self, statements: &[Node], ends_block: bool) {
        let tree = self.tree;
        self.pen.open();
        let mut ends_columns = true;
        for (index, &statement) in statements.iter().filter(|&&it| tree.kind(it) != Kind::Empty).enumerate() {
            self.pen.follow(self.source.first_line(statement), 1, ends_columns);
            let breaks =
                self.breaks_within(|printer| printer.statement(statement, ends_block && index + 1 == statements.len()));
            let labeled = |&node: &Node| {
                if let Kind::Labeled { statement, .. } = tree.kind(node) { Some(statement) } else { None }
            };
            ends_columns = breaks as usize > std::iter::successors(labeled(&statement), labeled).count();
        }
        self.pen.close();
    }

    fn clauses(&mut self, block: Node, is_select: bool) {
        let clauses = self.tree.items(block);
        self.pen.token_at(self.tree.start(block), Token::LBrace);
        for (index, &clause) in clauses.iter().enumerate() {
            let Kind::Clause { cases, body, colon } = self.tree.kind(clause) else { unreachable!("not a clause") };
            let (start, cases) = (self.tree.start(clause), self.tree.list(cases));
            self.pen.follow(self.source.line(start), 1, true);
            self.pen
                .token_at(start, if cases.is_empty() { Token::Default } else { Token::Case })
                .space_if(!cases.is_empty());
            match *cases {
                [communication] if is_select => self.statement(communication, false),
                _ => self.list(cases, 0, Frame::between(start, colon)),
            }
            self.pen.token_at(colon, Token::Colon);
            self.body(self.tree.list(body), index + 1 == clauses.len());
        }
        self.end_block(block);
    }

    fn assignment(&mut self, left: &[Node], (at, op): (u32, Token), right: &[Node]) {
        let depth = u32::from(left.len() > 1 && right.len() > 1);
        self.list(left, depth, Frame::between(self.tree.start(left[0]), at));
        let spelling = self.tree.source[at as usize..].split_inclusive(|&byte| byte == b'=').next().unwrap_or_default();
        self.pen.space().seek(at).spelled(op, spelling).space();
        self.list(right, depth, Frame { open: Some(at), ..Frame::BARE });
    }

    fn introduced(&mut self, keyword: Token, operand: Option<Node>) {
        self.pen.token(keyword).space_if(operand.is_some());
        operand.into_iter().for_each(|operand| self.expression(operand));
    }

    fn return_statement(&mut self, results: &[Node]) {
        let source = self.source;
        self.pen.token(Token::Return).space_if(!results.is_empty());
        // Several results of several lines are indented as a whole, so that they read as one list.
        let is_indented = results.windows(2).any(|pair| source.last_line(pair[0]) < source.first_line(pair[1]))
            || results.iter().filter(|&&result| !source.is_one_line(result)).count() > 1;
        if is_indented {
            self.pen.open();
        }
        self.list(results, 0, Frame { hangs: !is_indented, ..Frame::BARE });
        if is_indented {
            self.pen.close();
        }
    }

    fn labeled(&mut self, label: Node, statement: Node, ends_block: bool) {
        self.pen.close();
        self.expression(label);
        self.pen.token_at(self.source.token_after(label), Token::Colon).open();
        if self.tree.kind(statement) != Kind::Empty {
            self.pen.follow(self.source.first_line(statement), 1, true);
            self.statement(statement, ends_block);
        } else if !ends_block {
            self.pen.new_line(false).token_at(self.tree.start(statement), Token::Semicolon);
        }
    }

    fn header(&mut self, keyword: Token, header: Node) {
        let [init, condition, post] = self.tree.header(header);
        let has_clauses = init.or(post).is_some();
        self.pen.token(keyword).space();
        init.into_iter().for_each(|init| self.statement(init, false));
        if has_clauses {
            self.pen.token(Token::Semicolon).space();
        }
        condition.into_iter().for_each(|condition| self.statement(self.without_parentheses(condition), false));
        if has_clauses && keyword == Token::For {
            self.pen.token(Token::Semicolon).space();
        }
        post.into_iter().for_each(|post| self.statement(post, false));
        self.pen.space();
    }

    fn range_clause(&mut self, variables: &[Node], op: Token, over: Node) {
        self.pen.token(Token::For).space();
        for (index, &variable) in variables.iter().enumerate() {
            if index > 0 {
                self.comma_before(variable).space();
            }
            self.expression(variable);
        }
        if let Some(&last) = variables.last() {
            self.pen.space().token_at(self.source.token_after(last), op).space();
        }
        self.pen.token(Token::Range).space();
        self.expression(self.without_parentheses(over));
        self.pen.space();
    }

    /// Parentheses around a header's expression stay if a composite literal's brace could be taken for the block's.
    fn without_parentheses(&self, node: Node) -> Node {
        let (tree, inner) = (self.tree, self.tree.unparen(node));
        let mut shielded_from = u32::MAX;
        let is_exposed = |part: Node| match tree.kind(part) {
            _ if tree.start(part) >= shielded_from => false,
            Kind::Composite { ty: Some(ty), .. }
                if matches!(tree.kind(ty), Kind::Ident(_) | Kind::Selector { .. } | Kind::Index { .. }) =>
            {
                true
            }
            Kind::Composite { .. } | Kind::Paren(_) => {
                shielded_from = tree.start(part);
                false
            }
            _ => false,
        };
        if inner != node && (tree.has_type_literal(inner) || tree.subtree(inner).any(is_exposed)) {
            node
        } else {
            inner
        }
    }
}
