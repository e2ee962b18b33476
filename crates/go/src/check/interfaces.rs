//! Interface types, unions, and the constraints of type parameters.

use aloop_go_syntax::{Kind, Name, Node, Token};
use rustc_hash::FxHashMap;

use super::Checker;
use super::type_expressions::Types;
use crate::object::ObjectKind;
use crate::types::{Interface, Term, Type, TypeKind, intersect};

/// Comparing every pair of terms stays quick up to this.
const MAX_TERMS: usize = 1000;

impl Checker<'_> {
    pub(super) fn interface_type(&mut self, elements: &[Node]) -> TypeKind {
        let (tree, mut whole, mut methods) = (self.tree, Interface::default(), FxHashMap::default());
        for &element in elements {
            let (&[ident], node) = tree.field(element) else { continue };
            let (name, ty) = (tree.name(ident), self.type_expression(node));
            if name == Name::BLANK {
                self.error(ident, "methods must have a unique non-blank name");
            } else if *methods.entry(self.member(name)).or_insert((ty, ident)) != (ty, ident) {
                self.error(ident, format!("duplicate method {name}"));
            }
        }
        for &element in elements {
            let ([], node) = tree.field(element) else { continue };
            let part = self.type_set(node);
            for (member, ty) in part.methods {
                let (earlier, from) = *methods.entry(member).or_insert((ty, node));
                if earlier != ty {
                    self.error(node, format!("duplicate method {}", member.name));
                } else if from != node {
                    self.require_version(node, 14, "embedding a method twice");
                }
            }
            whole.comparable |= part.comparable;
            whole.terms = intersect(self.store, whole.terms, part.terms);
            whole.normalize();
        }
        whole.methods = methods.into_iter().map(|(member, (ty, _))| (member, ty)).collect();
        whole.methods.sort_by_cached_key(|method| method.0.order());
        TypeKind::Interface(whole.into())
    }

    /// The type of a term, with its underlying type resolved.
    fn term(&mut self, node: Node) -> Option<Term> {
        let (tilde, written) = match self.tree.kind(node) {
            Kind::Unary { op: Token::Tilde, operand } => (true, operand),
            _ => (false, node),
        };
        let ty = self.type_expression(written);
        if let TypeKind::Named { object, .. } = *self.store.kind(ty) {
            self.resolve(object)?;
        }
        let underlying = self.store.underlying(ty).valid()?;
        match self.store.kind(underlying) {
            TypeKind::Param(_) => self.fail(written, "a term or an embedded element cannot be a type parameter"),
            TypeKind::Interface(_) if tilde => {
                self.fail(node, format!("invalid use of ~ ({} is an interface)", self.show(ty)))
            }
            _ if tilde && underlying != ty => self.fail(
                node,
                format!("invalid use of ~ (underlying type of {} is {})", self.show(ty), self.show(underlying)),
            ),
            _ => Some(Term { tilde, ty }),
        }
    }

    /// What an embedded element admits. An invalid one admits everything, so that it causes no more errors.
    fn type_set(&mut self, node: Node) -> Interface {
        let (mut written, mut rest) = (Vec::new(), node);
        while let Kind::Binary { op: Token::Or, left, right, .. } = self.tree.kind(rest) {
            written.push(right);
            rest = left;
        }
        let set = if written.is_empty() {
            self.term(node).map(|term| self.set_of(node, term))
        } else {
            written.push(rest);
            written.reverse();
            self.union(&written)
        };
        set.unwrap_or_default()
    }

    fn set_of(&mut self, node: Node, term: Term) -> Interface {
        self.store.interface(term.ty).cloned().unwrap_or_else(|| {
            self.require_version(node, 18, "embedding a type that is no interface");
            Interface { terms: Some(vec![term]), ..Interface::default() }
        })
    }

    fn union(&mut self, written: &[Node]) -> Option<Interface> {
        let store = self.store;
        let (mut own, mut all, mut is_bounded): (Vec<Term>, Vec<Term>, _) = (Vec::new(), Vec::new(), true);
        for &node in written {
            let Some(term) = self.term(node) else {
                is_bounded = false;
                continue;
            };
            let set = self.set_of(node, term);
            if !set.methods.is_empty() || set.comparable {
                let why = if set.comparable { "is or embeds comparable" } else { "has methods" };
                self.error(node, format!("cannot use {} in a union: it {why}", self.show(term.ty)));
            } else if !store.is_interface(term.ty) {
                if let Some(other) = own.iter().find(|other| other.covers(term, store) || term.covers(**other, store)) {
                    let tilde = if other.tilde { "~" } else { "" };
                    self.error(
                        node,
                        format!("overlapping terms {} and {tilde}{}", self.text(node), self.show(other.ty)),
                    );
                }
                own.push(term);
            }
            is_bounded &= set.terms.is_some();
            for term in set.terms.into_iter().flatten() {
                if !all.iter().any(|wide| wide.covers(term, store)) {
                    all.retain(|narrow| !term.covers(*narrow, store));
                    all.push(term);
                }
            }
            if all.len().max(own.len()) > MAX_TERMS {
                return self.fail(node, format!("a union may have at most {MAX_TERMS} terms"));
            }
        }
        is_bounded.then(|| Interface { terms: Some(all), ..Interface::default() })
    }

    pub(super) fn new_type_params(&mut self, fields: Option<Node>) -> Types {
        fields.inspect(|&fields| self.require_version(fields, 18, "a type parameter"));
        let (store, tree) = (self.store, self.tree);
        let new = |&ident: &Node| {
            let object = self.new_object(ident, ObjectKind::TypeParam, Type::INVALID);
            let ty = store.intern(TypeKind::Param(object));
            self.set_type(object, ty);
            ty
        };
        tree.items(fields).iter().flat_map(|&field| tree.field(field).0).map(new).collect()
    }

    pub(super) fn bind_type_params(&mut self, params: &[Type]) {
        for &param in params {
            if let TypeKind::Param(object) = *self.store.kind(param) {
                self.bind_declared(object, false);
            }
        }
    }

    pub(super) fn constrain(&mut self, fields: Option<Node>, params: &[Type]) {
        let (store, mut params) = (self.store, params.iter());
        for &field in self.tree.items(fields) {
            let (names, node) = self.tree.field(field);
            let mut set = self.type_set(node);
            set.normalize();
            // A constraint that has a name keeps it, for messages.
            let written = Some(self.facts().type_of(node)).filter(|&ty| store.is_interface(ty));
            let constraint = written.unwrap_or_else(|| store.intern(TypeKind::Interface(set.into())));
            for &param in params.by_ref().take(names.len()) {
                if let TypeKind::Param(object) = *store.kind(param) {
                    store.set_constraint(object, constraint);
                }
            }
        }
    }
}
