//! Functions, methods and function literals.

use aloop_go_syntax::{Kind, Name, Node, Token};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::jumps::Jumps;
use super::{Checker, counted};
use crate::facts::Fact;
use crate::object::{Flags, Object, ObjectKind};
use crate::types::{Type, TypeKind};

/// A function whose body is being checked.
#[derive(Clone)]
pub(super) struct Frame {
    results: Type,
    named_results: SmallVec<[Object; 2]>,
    captures: Vec<Object>,
    captured: FxHashSet<Object>,
    pub jumps: Jumps,
}

impl Frame {
    /// Says whether the variable is new to this function.
    pub fn capture(&mut self, variable: Object) -> bool {
        let is_new = self.captured.insert(variable);
        self.captures.extend(is_new.then_some(variable));
        is_new
    }
}

/// A receiver's type as it is written: `*base[params]`.
struct Receiver<'a> {
    whole: Node,
    is_pointer: bool,
    base: Node,
    params: &'a [Node],
}

impl<'a> Checker<'a> {
    pub(super) fn frame(&mut self) -> &mut Frame {
        self.place.frames.last_mut().expect("statements are in functions")
    }

    pub(super) fn function_signature(&mut self, object: Object, node: Node) {
        let (store, tree) = (self.store, self.tree);
        let Kind::FuncDecl { receiver, name: ident, function } = tree.kind(node) else { return };
        let Kind::Function { ty: written, body } = tree.kind(function) else { return };
        let Kind::FuncType { type_params, params, results } = tree.kind(written) else { return };
        let ty = self.in_block(|checker| {
            let own = receiver.and_then(|receiver| checker.receiver(object, receiver));
            let own = own.unwrap_or_else(|| store.tuple(&checker.new_type_params(type_params)));
            store.set_type_params(object, own);
            checker.bind_function_type_params(object, receiver);
            checker.constrain(type_params, store.list(own));
            checker.type_expression(written)
        });
        self.set_type(object, ty);
        let name = tree.name(ident);
        let is_entry = receiver.is_none() && (name == Name::INIT || name == Name::MAIN && self.unit.name == Name::MAIN);
        if is_entry && (type_params.is_some() || !tree.items(params).is_empty() || !tree.items(results).is_empty()) {
            self.error(ident, format!("func {name} must have no type parameters, no arguments and no return values"));
        } else if body.is_none() && (type_params.is_some() || is_entry && name == Name::INIT) {
            self.error(ident, format!("func {name} must have a body"));
        }
    }

    fn written_receiver(&self, fields: Node) -> Option<Receiver<'a>> {
        let (tree, whole) = (self.tree, self.tree.field(*self.tree.items(fields).first()?).1);
        let (is_pointer, base) = match tree.kind(tree.unparen(whole)) {
            Kind::Unary { op: Token::Mul, operand } => (true, tree.unparen(operand)),
            _ => (false, tree.unparen(whole)),
        };
        Some(match tree.kind(base) {
            Kind::Index { base, indices } => Receiver { whole, is_pointer, base, params: tree.list(indices) },
            _ => Receiver { whole, is_pointer, base, params: &[] },
        })
    }

    /// Checks a method's receiver, and gives the method's type parameters.
    fn receiver(&mut self, method: Object, fields: Node) -> Option<Type> {
        let (store, tree) = (self.store, self.tree);
        let Some(Receiver { whole, is_pointer, base, params }) = self.written_receiver(fields) else {
            return self.fail(fields, "method has no receiver");
        };
        if tree.items(fields).len() > 1 || tree.field(tree.items(fields)[0]).0.len() > 1 {
            self.error(fields, "method has multiple receivers");
        }
        let generic = if params.is_empty() { None } else { self.generic_receiver(method, base, params) };
        let ty = match generic.map(|object| store.type_of(object)) {
            _ if params.is_empty() => self.value_type(whole),
            Some(ty) => self.record_type(whole, if is_pointer { store.pointer(ty) } else { ty }),
            None => {
                // They only keep the method's own mentions of them from being errors.
                let placeholders = params.iter().map(|_| Type::INVALID).collect::<Vec<_>>();
                return Some(store.tuple(&placeholders));
            }
        };
        let named = store.strip_pointer(ty).0.valid()?;
        self.complete(whole, named, false);
        let problem = match (store.kind(named), store.under(named)) {
            (TypeKind::Named { object, .. }, _) if store.object(*object).package != self.id => {
                "it is of another package"
            }
            (TypeKind::Named { args, .. }, _) if *args != Type::UNIT && generic.is_none() => "it is an instance",
            (TypeKind::Named { .. }, TypeKind::Pointer(_) | TypeKind::Interface(_)) => {
                "it is a pointer or an interface"
            }
            (TypeKind::Named { .. }, _) if store.underlying(named) == Type::UNSAFE_POINTER => "it is a pointer",
            (TypeKind::Named { .. }, _) => "",
            _ => "it is not a type that this package defines",
        };
        if !problem.is_empty() {
            self.error(base, format!("cannot define methods on {}: {problem}", self.show(named)));
        }
        generic.map(|object| store.type_params(object))
    }

    fn generic_receiver(&mut self, method: Object, base: Node, params: &[Node]) -> Option<Object> {
        self.require_version(base, 18, "a type parameter");
        if let Some(&param) = params.iter().find(|&&param| !self.tree.is_ident(param)) {
            return self.fail(param, format!("receiver type parameter {} must be an identifier", self.text(param)));
        }
        let named = if self.tree.is_ident(base) { Some(self.mention(base)?) } else { None };
        match (self.store.object(method).kind, named) {
            (ObjectKind::Method { base: Some(object), .. }, Some(named)) if named == object => {
                let wanted = self.store.own_type_params(object).len();
                let message =
                    || format!("{} has {}, not {}", self.text(base), counted(wanted, "type parameter"), params.len());
                if wanted == params.len() { Some(object) } else { self.fail(base, message()) }
            }
            _ => self.fail(base, format!("{} is not a generic type that this package defines", self.text(base))),
        }
    }

    fn bind_function_type_params(&mut self, function: Object, receiver: Option<Node>) {
        let (store, params) = (self.store, self.store.list(self.store.type_params(function)));
        let Some(receiver) = receiver.and_then(|fields| self.written_receiver(fields)) else {
            return self.bind_type_params(params);
        };
        for (&ident, &param) in receiver.params.iter().zip(params) {
            let object = match *store.kind(param) {
                TypeKind::Param(object) => object,
                _ => self.new_object(ident, ObjectKind::TypeParam, Type::INVALID),
            };
            self.record_type(ident, param);
            self.bind(ident, object, false);
        }
    }

    pub(super) fn function_body(&mut self, object: Object, node: Node) {
        let Kind::FuncDecl { receiver, function, .. } = self.tree.kind(node) else { return };
        self.place.type_params = Some(self.store.type_params(object)).filter(|&params| !self.store.has_invalid(params));
        self.in_block(|checker| {
            checker.bind_function_type_params(object, receiver);
            checker.body(receiver, function);
        });
    }

    pub(super) fn function_literal(&mut self, node: Node, written: Node) -> Type {
        let ty = self.type_expression(written);
        if self.place.frames.is_empty() {
            self.literals.push((self.place.clone(), node));
        } else {
            self.literal_body(node);
        }
        ty
    }

    pub(super) fn literal_body(&mut self, node: Node) {
        let outer = (self.place.has_effects, self.place.blame.take());
        let captures = self.in_block(|checker| checker.body(None, node));
        (self.place.has_effects, self.place.blame) = outer;
        let facts = self.facts();
        facts.set(node, Fact::Closure(facts.captures.len() as u32));
        facts.captures.push(captures);
    }

    /// Checks the body in the innermost block, and gives the variables that it captures.
    fn body(&mut self, receiver: Option<Node>, function: Node) -> Vec<Object> {
        let (store, tree) = (self.store, self.tree);
        let Kind::Function { ty, body } = tree.kind(function) else { return Vec::new() };
        let signature = store.kind(self.facts().type_of(ty));
        let (Kind::FuncType { params, results, .. }, TypeKind::Func(signature)) = (tree.kind(ty), signature) else {
            return Vec::new();
        };
        let (named_results, captures, captured, jumps) = Default::default();
        self.place.frames.push(Frame { results: signature.results, named_results, captures, captured, jumps });
        self.declare_parameters(receiver);
        self.declare_parameters(Some(params));
        self.frame().named_results = self.declare_parameters(results);
        if let Some(body) = body {
            let terminates = self.statements(body, tree.items(body), None);
            if !terminates && signature.results != Type::UNIT {
                self.error_at(tree.end(body) - 1, "missing return".into());
            }
            self.resolve_gotos();
        }
        self.place.frames.pop().expect("it was pushed above").captures
    }

    /// Gives those that have names.
    fn declare_parameters(&mut self, fields: Option<Node>) -> SmallVec<[Object; 2]> {
        let mut named = SmallVec::new();
        for &field in self.tree.items(fields) {
            let (names, written) = self.tree.field(field);
            let ty = self.facts().type_of(written);
            if names.is_empty() {
                self.new_object(field, ObjectKind::Local, ty);
            }
            for &ident in names {
                let object = self.new_object(ident, ObjectKind::Local, ty);
                self.bind(ident, object, false);
                named.push(object);
            }
        }
        named
    }

    pub(super) fn return_statement(&mut self, node: Node, values: &[Node]) {
        let (store, results, named) = (self.store, self.frame().results, self.frame().named_results.clone());
        if let (Type::UNIT, [first, ..]) = (results, values) {
            self.error(*first, "too many return values: the function has no result");
            self.discard(values);
        } else if !values.is_empty() {
            let mut targets: SmallVec<[_; 4]> = store.list(results).iter().copied().map(Some).collect();
            self.assign_all(&mut targets, values, node, "return statement");
            named.iter().for_each(|&result| store.set_flag(result, Flags::REASSIGNED));
        } else if named.is_empty() && results != Type::UNIT {
            self.error(node, format!("not enough return values: want {}", self.show(results)));
        } else {
            for result in named {
                let name = store.object(result).name;
                if self.find(name).is_some_and(|(found, _)| found != result) {
                    self.error(node, format!("result parameter {name} not in scope at return"));
                }
            }
        }
    }
}
