//! Labels, and where `break`, `continue` and `goto` lead.

use aloop_go_syntax::{Name, Node, Token};
use rustc_hash::FxHashMap;

use super::Checker;
use crate::facts::Fact;

/// The jumps and labels of one function.
#[derive(Clone, Default)]
pub(super) struct Jumps {
    pub list: StatementList,
    /// The statements around this point that a `break` may end, innermost last.
    open: Vec<Breakable>,
    labels: FxHashMap<Name, Label>,
    /// Each `goto`, and each other branch whose label is on no statement around it.
    unresolved: Vec<(Node, Token, Node)>,
}

/// The innermost block or clause.
#[derive(Clone, Copy, Default)]
pub(super) struct StatementList {
    block: Option<Node>,
    /// The latest of its statements that declares a variable.
    last_variable: Option<Node>,
}

#[derive(Clone, Copy)]
struct Breakable {
    statement: Node,
    label: Option<Name>,
    /// The innermost loop, which may be this statement.
    innermost_loop: Option<Node>,
    is_left: bool,
}

#[derive(Clone, Copy)]
struct Label {
    statement: Node,
    list: StatementList,
    /// Its statement's place among the open ones, if that is one of them.
    depth: usize,
    is_used: bool,
}

impl Checker<'_> {
    /// Gives the list around it.
    pub(super) fn enter_statement_list(&mut self, block: Node) -> StatementList {
        std::mem::replace(&mut self.frame().jumps.list, StatementList { block: Some(block), last_variable: None })
    }

    pub(super) fn note_variable(&mut self, declaration: Node) {
        self.frame().jumps.list.last_variable = Some(declaration);
    }

    pub(super) fn declare_label(&mut self, statement: Node, ident: Node) {
        let (name, jumps) = (self.tree.name(ident), &mut self.frame().jumps);
        let label = Label { statement, list: jumps.list, depth: jumps.open.len(), is_used: false };
        if name != Name::BLANK && jumps.labels.entry(name).or_insert(label).statement != statement {
            self.error(ident, format!("label {name} already defined"));
        }
    }

    /// Checks a loop, switch or select in a scope of its own. It does not terminate if a `break` leaves it.
    pub(super) fn breakable(
        &mut self,
        statement: Node,
        label: Option<Node>,
        is_loop: bool,
        check: fn(&mut Self, Node) -> bool,
    ) -> bool {
        let (label, open) = (label.map(|label| self.tree.name(label)), &mut self.frame().jumps.open);
        let innermost_loop = if is_loop { Some(statement) } else { open.last().and_then(|outer| outer.innermost_loop) };
        open.push(Breakable { statement, label, innermost_loop, is_left: false });
        let terminates = self.in_block(|checker| check(checker, statement));
        self.frame().jumps.open.pop().is_some_and(|it| !it.is_left) && terminates
    }

    pub(super) fn branch(&mut self, node: Node, keyword: Token, ident: Option<Node>) {
        let (name, jumps) = (ident.map(|ident| self.tree.name(ident)), &mut self.frame().jumps);
        let target = match name {
            Some(name) => jumps.labels.get_mut(&name).and_then(|label| {
                label.is_used = true;
                jumps.open.get_mut(label.depth).filter(|open| open.label == Some(name))
            }),
            None => jumps.open.last_mut(),
        };
        let target = target.and_then(|open| match keyword {
            Token::Break => {
                open.is_left = true;
                Some(open.statement)
            }
            Token::Continue => open.innermost_loop.filter(|&found| name.is_none() || found == open.statement),
            _ => None,
        });
        match (target, ident) {
            (Some(target), _) => self.facts().set(node, Fact::Jump(target)),
            (None, Some(ident)) => jumps.unresolved.push((node, keyword, ident)),
            (None, None) if keyword == Token::Break => self.error(node, "break is not in a loop, switch, or select"),
            (None, None) => self.error(node, "continue is not in a loop"),
        }
    }

    /// Ends a function's body.
    pub(super) fn resolve_gotos(&mut self) {
        let (tree, Jumps { mut labels, unresolved, .. }) = (self.tree, std::mem::take(&mut self.frame().jumps));
        for (node, keyword, ident) in unresolved {
            let (name, at) = (tree.name(ident), tree.start(node));
            let Some(label) = labels.get_mut(&name) else {
                self.error(ident, format!("label {name} not defined"));
                continue;
            };
            label.is_used = true;
            let StatementList { block, last_variable } = label.list;
            if keyword != Token::Goto {
                self.error(ident, format!("invalid {keyword} label {name}"));
            } else if block.is_some_and(|block| !(tree.start(block)..tree.end(block)).contains(&at)) {
                self.error(ident, format!("goto {name} jumps into a block"));
            } else if let Some(declaration) = last_variable.filter(|&declaration| at < tree.start(declaration)) {
                self.error(ident, format!("goto {name} jumps over the declaration {}", self.text(declaration)));
            } else {
                self.facts().set(node, Fact::Jump(label.statement));
            }
        }
        for (name, label) in labels.into_iter().filter(|(_, label)| !label.is_used) {
            self.error(label.statement, format!("label {name} defined and not used"));
        }
    }
}
