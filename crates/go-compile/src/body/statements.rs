//! Statements, and the jumps between them.

use aloop_go::Meaning;
use aloop_go_syntax::{Kind, Node, Token};
use aloop_ir::Block;

use super::{Body, Exit};

impl Body<'_, '_> {
    pub(super) fn statements(&mut self, list: &[Node]) {
        let tree = self.source.tree;
        let last_label = list.iter().rposition(|&node| matches!(tree.kind(node), Kind::Labeled { .. }));
        for (index, &node) in list.iter().enumerate() {
            if !self.is_live() {
                // Code after a label may use what is declared before it, though that never runs.
                if last_label.is_none_or(|last| last < index) {
                    return;
                }
                let [unreached] = self.blocks();
                self.builder.switch_to(unreached);
            }
            self.statement(node);
        }
    }

    pub(super) fn statement(&mut self, node: Node) {
        let tree = self.source.tree;
        self.locate_at(node);
        match tree.kind(node) {
            Kind::Declaration { keyword: Token::Var, specs, .. } => {
                tree.list(specs).iter().for_each(|&it| self.variable_spec(it))
            }
            Kind::Empty | Kind::Declaration { .. } | Kind::Branch { keyword: Token::Fallthrough, .. } => {}
            Kind::Block(list) => self.statements(tree.list(list)),
            Kind::Assign { left, right, at } | Kind::Define { left, right, at } => {
                self.assign(tree.list(left), tree.list(right), at)
            }
            Kind::Update { op, target, value, at } => self.update(op, target, Some(value), at),
            Kind::IncDec { op, target } => {
                self.update(if op == Token::Inc { Token::Add } else { Token::Sub }, target, None, tree.end(target));
            }
            Kind::Send { channel, value } => self.send(node, channel, value),
            Kind::Labeled { statement, .. } => {
                let block = self.label(node);
                self.fall_into(block);
                self.statement(statement);
            }
            Kind::Branch { .. } => {
                let exit = self.exit_of(node).expect("it jumps");
                self.take(exit);
            }
            Kind::Return(values) => self.return_statement(tree.list(values)),
            Kind::Go(call) => self.go_statement(node, tree.unparen(call)),
            Kind::Defer(call) => self.defer_statement(node, tree.unparen(call)),
            Kind::If { header, then, otherwise } => self.if_statement(header, then, otherwise),
            Kind::For { header, body } => self.for_statement(node, header, body),
            Kind::Range { .. } => self.range_statement(node),
            Kind::Switch { header, body } => self.switch(node, header, body),
            Kind::TypeSwitch { header, body } => self.type_switch(node, header, body),
            Kind::Select { body } => self.select(node, body),
            _ => {
                self.prepare(node);
                self.prepared.remove(&tree.unparen(node));
            }
        }
    }

    fn label(&mut self, labeled: Node) -> Block {
        *self.exits.entry(Exit::Goto(labeled)).or_insert_with(|| self.builder.func.add_block())
    }

    pub(super) fn exit_of(&self, statement: Node) -> Option<Exit> {
        Some(match (self.source.tree.kind(statement), self.source.meaning(statement)) {
            (Kind::Return(_), _) => Exit::Return,
            (Kind::Branch { keyword: Token::Break, .. }, Meaning::Jump(target)) => Exit::Break(target),
            (Kind::Branch { keyword: Token::Continue, .. }, Meaning::Jump(target)) => Exit::Continue(target),
            (Kind::Branch { keyword: Token::Goto, .. }, Meaning::Jump(target)) => Exit::Goto(target),
            _ => return None,
        })
    }

    /// For a return, the results are set already.
    pub(super) fn take(&mut self, exit: Exit) {
        match (self.exits.get(&exit), exit) {
            (Some(&block), _) => self.jump(block),
            (None, Exit::Goto(labeled)) => {
                let block = self.label(labeled);
                self.jump(block);
            }
            _ => self.return_results(),
        }
    }

    /// The statement that may open a header. It gives false if that does not end.
    pub(super) fn opening(&mut self, init: Option<Node>) -> bool {
        init.into_iter().for_each(|init| self.statement(init));
        self.is_live()
    }

    fn if_statement(&mut self, header: Node, then: Node, otherwise: Option<Node>) {
        let ([init, condition, _], [yes, no, after]) = (self.source.tree.header(header), self.blocks());
        if self.opening(init) {
            self.condition(condition.expect("it has a condition"), yes, if otherwise.is_some() { no } else { after });
        }
        for (block, statement) in [(yes, Some(then)), (no, otherwise)] {
            if let Some(statement) = statement.filter(|_| self.enter(block)) {
                self.statement(statement);
                self.jump(after);
            }
        }
        self.enter(after);
    }
}
