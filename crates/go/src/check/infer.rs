//! Gives generic functions their type arguments: written, or inferred from arguments, targets and constraints.

use aloop_go_syntax::{Kind, Node};
use smallvec::SmallVec;

use super::operand::{Mode, Operand};
use super::type_expressions::Types;
use super::unify::{Likeness, Solver};
use super::{Checker, counted};
use crate::facts::Fact;
use crate::object::Object;
use crate::types::{Signature, Type, TypeKind};

/// A generic function whose type parameters are replaced by unknowns, so that it may be given its own.
#[derive(Clone, Copy)]
struct Opened {
    node: Node,
    object: Object,
    unknowns: Type,
    /// The same, with the arguments that are written in their places. A parameter of such a type takes part in no inference.
    arguments: Type,
    ty: Type,
}

impl Checker<'_> {
    /// `function[args]`, which stays generic if some are left out.
    pub(super) fn instantiate_explicitly(&mut self, node: Node, object: Object, written: &[Node]) -> Option<Operand> {
        self.require_version(node, 18, "function instantiation");
        let (store, args) = (self.store, self.type_arguments(written)?);
        let wanted = store.own_type_params(object).len();
        if let Some(&extra) = written.get(wanted) {
            let name = store.object(object).name;
            return self.fail(extra, format!("{name} takes {}, not {}", counted(wanted, "type argument"), args.len()));
        }
        if args.len() < wanted {
            return Some(Operand::new(node, store.type_of(object), Mode::Generic(object, store.tuple(&args))));
        }
        Some(Operand::value(node, self.instantiate(node, object, store.tuple(&args))))
    }

    fn instantiate(&mut self, node: Node, object: Object, args: Type) -> Type {
        let store = self.store;
        let written =
            if let Kind::Index { indices, .. } = self.tree.kind(node) { self.tree.list(indices) } else { &[] };
        self.check_type_arguments(store.type_params(object), args, 0, written, node);
        let (ty, facts) = (store.substitute(store.type_of(object), store.type_params(object), args), self.facts());
        facts.set(node, Fact::Instance(facts.instances.len() as u32));
        facts.instances.push((object, args));
        facts.set_type(node, ty);
        ty
    }

    fn open(&mut self, solver: &mut Solver, x: &Operand) -> Option<Opened> {
        let (store, Mode::Generic(object, given)) = (self.store, &x.mode) else { return None };
        let params = store.type_params(*object);
        let fresh = (0..store.list(params).len()).map(|index| solver.fresh(store.list(*given).get(index).copied()));
        let unknowns = store.tuple(&fresh.collect::<Types>());
        let given = store.list(*given);
        let arguments = store.tuple(&[given, &store.list(unknowns)[given.len()..]].concat());
        Some(Opened {
            node: x.node,
            object: *object,
            unknowns,
            arguments,
            ty: store.substitute(x.ty, params, unknowns),
        })
    }

    /// A generic function that is used as a value.
    pub(super) fn instantiate_value(&mut self, x: Operand, target: Option<Type>) -> Option<Operand> {
        let (store, mut solver) = (self.store, Solver::new(self.store, self.allows(21)));
        let opened = self.open(&mut solver, &x)?;
        if let Some(target) = target {
            store.underlying(target).valid()?;
        }
        match target.filter(|&target| matches!(store.under(target), TypeKind::Func(_))) {
            Some(target) => {
                self.require_version(x.node, 21, "inferring the type arguments of a function value");
                if !solver.unify(opened.ty, target, Likeness::Assignable) {
                    return self.fail(
                        x.node,
                        format!(
                            "type {} of {} does not match {}",
                            self.show(x.ty),
                            self.text(x.node),
                            self.show(target)
                        ),
                    );
                }
            }
            None if x.mode == Mode::Generic(opened.object, Type::UNIT) => {
                return self
                    .fail(x.node, format!("cannot use generic function {} without instantiation", self.text(x.node)));
            }
            None => {}
        }
        self.apply_constraints(&mut solver, &[opened], x.node)?;
        Some(Operand::value(x.node, self.close(&solver, opened, x.node)?))
    }

    /// Instantiates the callee and each argument that is generic, all at once. `params` has a type for each argument.
    pub(super) fn infer_call(
        &mut self,
        call: Node,
        function: &Operand,
        signature: Signature,
        params: &[Type],
        args: &mut [Operand],
    ) -> Option<Signature> {
        let (store, mut solver) = (self.store, Solver::new(self.store, self.allows(21)));
        let callee = self.open(&mut solver, function);
        self.require_version(call, 18, "inferring type arguments");
        let opened: SmallVec<[_; 4]> = args.iter().map(|x| self.open(&mut solver, x)).collect();
        let mut untyped = Vec::new();
        for ((x, &written), opened) in args.iter().zip(params).zip(&opened) {
            let param = callee.map_or(written, |callee| {
                store.substitute(written, store.type_params(callee.object), callee.arguments)
            });
            let ty = opened.map_or(x.ty, |opened| opened.ty);
            if let Mode::Generic(_, Type::UNIT) = x.mode {
                self.require_version(x.node, 21, "inferring the type arguments of a function value");
            }
            if ty.is_untyped() {
                untyped
                    .extend((matches!(store.kind(param), TypeKind::Unknown(_)) && !x.is_nil()).then_some((param, x)));
            } else if (store.has_unknown(param) || opened.is_some()) && !solver.unify(param, ty, Likeness::Assignable) {
                let wanted = Some(solver.apply(param)).filter(|&ty| !store.has_unknown(ty)).unwrap_or(written);
                let (name, have, wanted) = (self.text(function.node), self.show(x.ty), self.show(wanted));
                return self.fail(
                    x.node,
                    format!("in call to {name}, type {have} of {} does not match {wanted}", self.text(x.node)),
                );
            }
        }
        let all: SmallVec<[Opened; 2]> = callee.iter().chain(opened.iter().flatten()).copied().collect();
        self.apply_constraints(&mut solver, &all, call)?;
        untyped.retain(|(param, _)| solver.solution(*param).is_none());
        for &(param, first) in &untyped {
            if solver.solution(param).is_some() {
                continue;
            }
            let mut widest = first.ty;
            for (_, x) in untyped.iter().filter(|other| other.0 == param) {
                let Some(wider) = widest.wider_untyped(x.ty) else {
                    return self.fail(
                        x.node,
                        format!("mismatched types {} and {} of arguments", self.show(widest), self.show(x.ty)),
                    );
                };
                widest = wider;
            }
            solver.unify(param, widest.defaulted(), Likeness::Exact);
        }
        let ty = if let Some(callee) = callee { Some(self.close(&solver, callee, call)?) } else { None };
        for (x, opened) in args.iter_mut().zip(opened) {
            if let Some(opened) = opened {
                *x = Operand::value(x.node, self.close(&solver, opened, call)?);
            }
        }
        match ty.map(|ty| store.kind(ty)) {
            Some(TypeKind::Func(signature)) => Some(*signature),
            Some(_) => None,
            None => Some(signature),
        }
    }

    /// Learns what the constraints imply, until nothing more comes of them.
    fn apply_constraints(&mut self, solver: &mut Solver, functions: &[Opened], node: Node) -> Option<()> {
        let store = self.store;
        loop {
            let before = solver.solved_count();
            for function in functions {
                let params = store.type_params(function.object);
                for (&param, &unknown) in store.list(params).iter().zip(store.list(function.unknowns)) {
                    let TypeKind::Param(object) = *store.kind(param) else { continue };
                    let (declared, open) =
                        (store.declared_constraint(object), |ty| store.substitute(ty, params, function.unknowns));
                    let Some(constraint) = store.interface(open(declared)) else { continue };
                    let only = constraint
                        .terms
                        .as_deref()
                        .and_then(|terms| if let [only] = terms { Some(*only) } else { None });
                    let Some(known) = solver.solution(unknown) else {
                        if let Some(term) = only.filter(|term| !term.tilde) {
                            solver.unify(unknown, term.ty, Likeness::Exact);
                        }
                        continue;
                    };
                    let shape = only.map(|term| term.ty).or_else(|| store.core(param).map(open));
                    let has_methods = |solver: &mut Solver| {
                        let known = solver.apply(known);
                        matches!(store.kind(store.strip_pointer(known).0), TypeKind::Unknown(_))
                            || solver.has_methods(known, constraint)
                    };
                    if !(shape.is_none_or(|shape| solver.unify(known, shape, Likeness::Loose)) && has_methods(solver)) {
                        let known = solver.apply(known);
                        let mismatch = store
                            .interface(solver.apply(open(declared)))
                            .and_then(|set| store.satisfies(known, set, true).err());
                        let why = mismatch
                            .map(|mismatch| format!(" ({})", self.explain(known, mismatch)))
                            .unwrap_or_default();
                        return self
                            .fail(node, format!("{} does not satisfy {}{why}", self.show(known), self.show(declared)));
                    }
                }
            }
            if solver.solved_count() == before {
                return Some(());
            }
        }
    }

    /// Instantiates the function with the solutions, and gives its type.
    fn close(&mut self, solver: &Solver, function: Opened, node: Node) -> Option<Type> {
        let (store, args) = (self.store, solver.apply(function.unknowns));
        let mut pairs = store.own_type_params(function.object).iter().zip(store.list(args));
        if let Some((&param, _)) = pairs.find(|pair| store.has_unknown(*pair.1)) {
            if store.has_invalid(function.ty) {
                return None;
            }
            return self.fail(node, format!("cannot infer {} for {}", self.show(param), self.text(function.node)));
        }
        Some(self.instantiate(function.node, function.object, args))
    }
}
