//! Statements. Checking one also says whether it terminates, as the specification defines that.

use aloop_go_syntax::{Direction, Kind, Node, Token};

use super::Checker;
use super::operand::Mode;
use crate::facts::{Builtin, Fact};
use crate::types::{Basic, Type};

impl Checker<'_> {
    /// Checks the statements of a block or a clause in the innermost scope.
    ///
    /// `fallthrough` is what is wrong with one at their end, or empty if it is allowed. It is `None` outside a switch.
    pub(super) fn statements(&mut self, block: Node, statements: &[Node], fallthrough: Option<&str>) -> bool {
        let outer = self.enter_statement_list(block);
        let count = statements.iter().rposition(|&node| self.tree.kind(node) != Kind::Empty).map_or(0, |last| last + 1);
        let mut terminates = false;
        for (index, &node) in statements[..count].iter().enumerate() {
            terminates = self.statement(node, None, fallthrough.filter(|_| index + 1 == count));
        }
        self.frame().jumps.list = outer;
        terminates
    }

    pub(super) fn block(&mut self, block: Node) -> bool {
        self.in_block(|checker| checker.statements(block, checker.tree.items(block), None))
    }

    pub(super) fn simple_statement(&mut self, node: Option<Node>) {
        // A variable of a header is not one that a goto could jump over.
        let list = self.frame().jumps.list;
        if let Some(node) = node {
            self.statement(node, None, None);
        }
        self.frame().jumps.list = list;
    }

    fn statement(&mut self, node: Node, label: Option<Node>, fallthrough: Option<&str>) -> bool {
        let tree = self.tree;
        match tree.kind(node) {
            Kind::Empty => {}
            Kind::Declaration { keyword, specs, .. } => self.local_declaration(keyword, tree.list(specs)),
            Kind::Assign { left, right, .. } => self.assignment(node, tree.list(left), tree.list(right)),
            Kind::Define { left, right, at } => self.definition(node, tree.list(left), tree.list(right), at),
            Kind::Update { op, target, value, at } => _ = self.update(target, (op, at), Some(value)),
            Kind::IncDec { op, target } => _ = self.update(target, (op, tree.end(target)), None),
            Kind::Send { channel, value } => {
                let element = self.value(channel).and_then(|x| self.channel_element(&x, Direction::Send));
                self.value_for(value, element.unwrap_or(Type::INVALID), "send");
            }
            Kind::Go(call) => self.delayed_call(Token::Go, call),
            Kind::Defer(call) => self.delayed_call(Token::Defer, call),
            Kind::Return(values) => {
                self.return_statement(node, tree.list(values));
                return true;
            }
            Kind::Labeled { label, statement } => {
                self.declare_label(node, label);
                return self.statement(statement, Some(label), fallthrough);
            }
            Kind::Branch { keyword: Token::Fallthrough, .. } => {
                if fallthrough != Some("") {
                    self.error(node, format!("fallthrough statement {}", fallthrough.unwrap_or("out of place")));
                }
                return true;
            }
            Kind::Branch { keyword, label } => {
                self.branch(node, keyword, label);
                return keyword == Token::Goto;
            }
            Kind::Block(_) => return self.block(node),
            Kind::If { header, then, otherwise } => {
                return self.in_block(|checker| {
                    let [init, condition, _] = tree.header(header);
                    checker.simple_statement(init);
                    checker.condition(condition, Token::If);
                    checker.block(then) & otherwise.is_some_and(|otherwise| checker.statement(otherwise, None, None))
                });
            }
            Kind::For { .. } | Kind::Range { .. } => return self.breakable(node, label, true, Self::loop_statement),
            Kind::Switch { .. } => return self.breakable(node, label, false, Self::switch),
            Kind::TypeSwitch { .. } => return self.breakable(node, label, false, Self::type_switch),
            Kind::Select { .. } => return self.breakable(node, label, false, Self::select),
            _ => return self.expression_statement(node),
        }
        false
    }

    pub(super) fn condition(&mut self, node: Option<Node>, keyword: Token) -> Option<()> {
        let mut x = self.value(node?)?;
        if !self.store.is_all(x.ty, Basic::BOOLEAN) {
            return self.fail(x.node, format!("non-boolean condition in {keyword} statement"));
        }
        self.give_default_type(&mut x, "condition")
    }

    /// What the callee of a checked call is, if the node is a call.
    fn callee_fact(&mut self, node: Node) -> Option<Fact> {
        let Kind::Call { callee, .. } = self.tree.kind(self.tree.unparen(node)) else { return None };
        let callee = self.tree.unparen(callee);
        Some(self.facts().facts[callee.index()])
    }

    fn expression_statement(&mut self, node: Node) -> bool {
        let (x, callee) = (self.any(node), self.callee_fact(node));
        let has_effect = match callee {
            Some(Fact::Type) => false,
            Some(Fact::Builtin(builtin)) => builtin.has_effect(),
            Some(_) => true,
            None => matches!(self.tree.kind(self.tree.unparen(node)), Kind::Unary { op: Token::Arrow, .. }),
        };
        if let Some(x) = x.filter(|x| !has_effect || x.mode == Mode::Type)
            && let Some(x) = self.single(x, None)
        {
            self.reject::<()>("", &x, " is not used");
        }
        callee == Some(Fact::Builtin(Builtin::Panic))
    }

    fn delayed_call(&mut self, keyword: Token, call: Node) {
        let is_valid = self.any(call).is_some();
        match self.callee_fact(call) {
            None => self.error(call, format!("expression in {keyword} must be function call")),
            Some(Fact::Type) if is_valid => {
                self.error(call, format!("{keyword} requires function call, not conversion"))
            }
            Some(Fact::Builtin(builtin)) if is_valid && !builtin.has_effect() => {
                self.error(call, format!("{keyword} discards result of {}", self.text(call)));
            }
            Some(_) => {}
        }
    }
}
