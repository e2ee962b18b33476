//! `switch` and `select` statements.

use aloop_go_syntax::{Kind, Name, Node, Token};
use rustc_hash::FxHashSet;

use super::Checker;
use super::operand::{Mode, Operand};
use crate::constant::Value;
use crate::facts::Fact;
use crate::object::{Flags, ObjectKind};
use crate::types::Type;

impl Checker<'_> {
    /// Says whether there is a default clause.
    fn check_defaults(&mut self, clauses: &[Node]) -> bool {
        let tree = self.tree;
        let mut defaults = clauses.iter().filter(|&&clause| tree.clause(clause).0.is_empty());
        let has_default = defaults.next().is_some();
        defaults.for_each(|&clause| self.error(clause, "multiple defaults"));
        has_default
    }

    pub(super) fn switch(&mut self, node: Node) -> bool {
        let (store, tree) = (self.store, self.tree);
        let Kind::Switch { header, body } = tree.kind(node) else { return false };
        let ([init, written, _], clauses) = (tree.header(header), tree.items(body));
        self.simple_statement(init);
        let tag = match written {
            Some(written) => self.value(written).and_then(|mut x| {
                self.give_default_type(&mut x, "switch expression")?;
                if store.is_comparable(x.ty) || store.has_nil(x.ty) {
                    Some(x)
                } else {
                    self.reject("cannot switch on ", &x, "")
                }
            }),
            None => Some(Operand::value(header, Type::BOOL)),
        };
        let (mut terminates, mut seen) = (self.check_defaults(clauses), FxHashSet::default());
        for (index, &clause) in clauses.iter().enumerate() {
            let (cases, statements) = tree.clause(clause);
            for &case in cases {
                if let (Some(x), Some(tag)) = (self.value(case), &tag) {
                    self.case(x, written.map(|_| tag), &mut seen);
                }
            }
            let fallthrough = if index + 1 == clauses.len() { "in the final case" } else { "" };
            terminates &= self.in_block(|checker| checker.statements(clause, statements, Some(fallthrough)));
        }
        terminates
    }

    fn case(&mut self, mut x: Operand, tag: Option<&Operand>, seen: &mut FxHashSet<(Type, Value)>) -> Option<()> {
        let Some(tag) = tag else {
            return if self.store.is_interface(x.ty) {
                Some(())
            } else {
                self.assign(&mut x, Type::BOOL, "switch case")
            };
        };
        let mut tag = Operand::new(tag.node, tag.ty, Mode::Part);
        if !x.is_nil() {
            self.match_types(&mut x, &mut tag)?;
        }
        let outer = self.place.blame.replace(x.node);
        let compared = self.compare(x.node, tag, Token::Eq, x.clone());
        self.place.blame = outer;
        compared?;
        match x.mode {
            Mode::Constant(value) if !matches!(value, Value::Bool(_) | Value::Complex(_)) => {
                let (_, value) = seen.replace((x.ty, value))?;
                self.fail(x.node, format!("duplicate case {value} in expression switch"))
            }
            _ => Some(()),
        }
    }

    pub(super) fn type_switch(&mut self, node: Node) -> bool {
        let (store, tree) = (self.store, self.tree);
        let Kind::TypeSwitch { header, body } = tree.kind(node) else { return false };
        let ([init, Some(guard), _], clauses) = (tree.header(header), tree.items(body)) else { return false };
        self.simple_statement(init);
        let (mut ident, assertion) = match tree.kind(guard) {
            Kind::Define { left, right, .. } => (Some(tree.list(left)[0]), tree.list(right)[0]),
            _ => (None, guard),
        };
        if let Some(blank) = ident.take_if(|ident| tree.name(*ident) == Name::BLANK) {
            self.error(blank, "no new variable on left side of :=");
        }
        let Kind::Assert { base, .. } = tree.kind(assertion) else { return false };
        let x = self.interface_value(base);
        let own_type = x.as_ref().map_or(Type::INVALID, |x| x.ty);
        let (mut terminates, mut seen, mut is_used) = (self.check_defaults(clauses), FxHashSet::default(), x.is_none());
        for &clause in clauses {
            let (cases, statements) = tree.clause(clause);
            let mut ty = own_type;
            for &case in cases {
                let named = self.type_case(case, x.as_ref(), &mut seen);
                ty = if cases.len() == 1 && named != Type::UNTYPED_NIL { named } else { ty };
            }
            terminates &= self.in_block(|checker| {
                let variable = ident.map(|ident| {
                    let place = (checker.id, checker.place.file, Some(ident));
                    let object = store.new_object(tree.name(ident), ObjectKind::Local, place, ty);
                    checker.facts().set(clause, Fact::Declares(object));
                    checker.bind(ident, object, false);
                    object
                });
                let terminates = checker.statements(clause, statements, Some("in a type switch"));
                is_used |= variable.is_some_and(|object| store.has_flag(object, Flags::USED));
                terminates
            });
        }
        if let Some(ident) = ident.filter(|_| !is_used) {
            self.error(ident, format!("declared and not used: {}", tree.name(ident)));
        }
        terminates
    }

    fn type_case(&mut self, case: Node, x: Option<&Operand>, seen: &mut FxHashSet<Type>) -> Type {
        let is_nil = self.peek(case).is_some_and(|object| self.store.object(object).kind == ObjectKind::Nil);
        let ty = if is_nil { self.value(case).map_or(Type::INVALID, |nil| nil.ty) } else { self.value_type(case) };
        if ty != Type::INVALID && !seen.insert(ty) {
            self.error(case, format!("duplicate case {} in type switch", self.text(case)));
        } else if let Some(x) = x.filter(|_| !is_nil) {
            self.check_can_hold(case, x, ty, "type switch case");
        }
        ty
    }

    pub(super) fn select(&mut self, node: Node) -> bool {
        let tree = self.tree;
        let Kind::Select { body } = tree.kind(node) else { return false };
        let receives = |node: Node| matches!(tree.kind(tree.unparen(node)), Kind::Unary { op: Token::Arrow, .. });
        let communicates = |node: Node| match tree.kind(node) {
            Kind::Send { .. } => true,
            Kind::Assign { right, .. } | Kind::Define { right, .. } => {
                matches!(*tree.list(right), [only] if receives(only))
            }
            _ => receives(node),
        };
        self.check_defaults(tree.items(body));
        let mut terminates = true;
        for &clause in tree.items(body) {
            let (cases, statements) = tree.clause(clause);
            if let Some(&case) = cases.first().filter(|&&case| !communicates(case)) {
                self.error(case, "select case must be receive, send or assign recv");
            }
            terminates &= self.in_block(|checker| {
                checker.simple_statement(cases.first().copied());
                checker.statements(clause, statements, None)
            });
        }
        terminates
    }
}
