//! Closures: a code address, followed by what the code needs. A call puts the closure in a register of the goroutine.

use aloop_go::Object;
use aloop_go::types::{Signature, Type, TypeKind};
use aloop_go_syntax::Node;
use aloop_ir::{Symbol, Type as Machine};

use super::calls::Plan;
use super::iterators::Iteration;
use super::places::{At, Place};
use super::{Body, Held, MEMORY, Operand};
use crate::source::{Source, record_of, signature_of};
use crate::world::names::symbol_prefix;
use crate::world::{Job, Note, Target, Thunk, World};

/// A function literal, or the body of a loop over a function.
pub struct Literal<'p> {
    source: Source<'p>,
    pub(super) node: Node,
    pub(super) ty: Type,
    /// Each variable, and whether the closure holds its address and not its value.
    captures: Vec<(Object, bool)>,
    /// The types of all that the closure holds.
    held: Vec<Type>,
    known_literals: Vec<(Object, Symbol)>,
    iteration: Option<Iteration>,
}

impl<'p> World<'p> {
    fn add_literal(&mut self, name: String, literal: Literal<'p>) -> Symbol {
        let signature = signature_of(self.store, literal.ty);
        let signature = self.shapes.signature(self.store.list(signature.params).iter().copied(), signature.results);
        self.add_function(name, signature, Job::Literal(Box::new(literal)))
    }

    fn name_outside_functions(&mut self, source: &Source<'p>) -> String {
        let count = self.outer_literals.entry(source.package).or_default();
        *count += 1;
        format!("{}.init.func{count}", symbol_prefix(self.program, source.package))
    }

    /// A literal in the value of a package-level variable.
    pub fn static_literal(&mut self, source: &Source<'p>, node: Node) -> Symbol {
        let (name, (captures, held, known_literals)) = (self.name_outside_functions(source), Default::default());
        let literal =
            Literal { source: *source, node, ty: source.ty(node), captures, held, known_literals, iteration: None };
        self.add_literal(name, literal)
    }
}

impl<'p> Body<'_, 'p> {
    /// Its value and its code.
    pub(super) fn function_literal(&mut self, node: Node, captured: &[Object]) -> (Operand, Symbol) {
        self.literals += 1;
        let name = match self.runs_once {
            true => self.world.name_outside_functions(&self.source),
            false => {
                format!("{}.{}{}", self.builder.func.name, if self.is_literal { "" } else { "func" }, self.literals)
            }
        };
        self.make_closure(name, self.source.ty(node), node, captured, Vec::new(), None)
    }

    pub(super) fn make_closure(
        &mut self,
        name: String,
        ty: Type,
        node: Node,
        captured: &[Object],
        extras: Vec<Operand>,
        iteration: Option<Iteration>,
    ) -> (Operand, Symbol) {
        let (mut captures, mut values, mut known_literals) = (Vec::new(), Vec::new(), Vec::new());
        for &object in captured {
            let home = self.homes[&object].clone();
            let by_address = matches!(home.at, At::Memory(..));
            captures.push((object, by_address));
            values.push(if by_address {
                Operand::new(Type::UNSAFE_POINTER, &[self.address(home)])
            } else {
                self.read(home)
            });
            known_literals.extend(self.known_literals.get(&object).map(|&code| (object, code)));
        }
        values.extend(extras);
        let held = values.iter().map(|value| value.ty).collect();
        let literal = Literal { source: self.source, node, ty, captures, held, known_literals, iteration };
        let code = self.world.add_literal(name, literal);
        (self.closure(ty, code, &values), code)
    }

    fn closure(&mut self, ty: Type, code: Symbol, values: &[Operand]) -> Operand {
        if values.is_empty() {
            return self.function_value(ty, code);
        }
        let record = record_of(self.store, [Type::UINTPTR].into_iter().chain(values.iter().map(|value| value.ty)));
        let (address, shape) = (self.allocate(record), self.world.shapes.of(record));
        let code_address = Operand::new(Type::UINTPTR, &[self.builder.func.symbol_address(code)]);
        let mut leaves = Vec::new();
        for (value, &offset) in [&code_address].into_iter().chain(values).zip(&shape.offsets) {
            self.store(address, offset as i64, value);
            if let Held::Leaves(own) = &value.held { leaves.extend(own) } else { self.leak(value) }
        }
        self.mark(Note::Captures(code), &leaves);
        Operand::new(ty, &[address])
    }

    /// What the running function's closure holds.
    fn open_closure(&mut self, types: &[Type]) -> Vec<Operand> {
        if types.is_empty() {
            return Vec::new();
        }
        let shape = self.world.shapes.of(record_of(self.store, [Type::UINTPTR].iter().chain(types).copied()));
        let closure = self.register("closure", Machine::Ref);
        let load = |(&ty, &offset): (&Type, &u64)| {
            let value = self.load(ty, closure, offset as i64, MEMORY);
            if let Held::Leaves(leaves) = &value.held {
                self.traits.captured.extend(leaves.iter().filter(|&&leaf| self.builder.func.ty(leaf) == Machine::Ref));
            }
            value
        };
        types.iter().zip(&shape.offsets[1..]).map(load).collect()
    }

    pub(super) fn literal_function(&mut self, literal: &Literal<'p>) {
        (self.source, self.is_literal) = (literal.source, true);
        self.locate_at(literal.node);
        self.classify(Default::default());
        self.known_literals.extend(literal.known_literals.iter().copied());
        let mut values = self.open_closure(&literal.held);
        let extras = values.split_off(literal.captures.len());
        for (&(object, by_address), value) in literal.captures.iter().zip(values) {
            let home =
                if by_address { Place::memory(self.source.type_of(object), value.first()) } else { value.into() };
            self.homes.insert(object, home);
        }
        match &literal.iteration {
            Some(iteration) => self.iteration_function(literal, iteration, &extras),
            None => self.function_body(None, literal.node),
        }
    }

    /// A closure that makes a call, with any further parameters after the planned arguments.
    pub(super) fn bind(&mut self, ty: Type, plan: &Plan, drops_results: bool) -> (Operand, Symbol) {
        let kept = plan.kept.iter().map(|&pointer| Operand::new(Type::UNSAFE_POINTER, &[pointer]));
        let values: Vec<_> = plan.args.iter().cloned().chain(kept).collect();
        let held = self.store.tuple(&values.iter().map(|value| value.ty).collect::<Vec<_>>());
        let params = signature_of(self.store, ty).params;
        let code = self.world.thunk(Thunk {
            target: plan.target,
            held,
            params,
            results: plan.results,
            drops_results,
            kept: plan.kept.len(),
        });
        (self.closure(ty, code, &values), code)
    }

    pub(super) fn thunk_function(&mut self, thunk: Thunk) {
        let mut args = self.open_closure(self.store.list(thunk.held));
        let kept = args.split_off(args.len() - thunk.kept).iter().map(Operand::first).collect();
        let results = if thunk.drops_results { Type::UNIT } else { thunk.results };
        args.extend(self.parameters(self.store.list(thunk.params), results));
        self.forward(Plan { target: thunk.target, args, results: thunk.results, kept });
    }

    /// `x.f` or `T.f`, where `f` is a method.
    pub(super) fn method_value(&mut self, node: Node) -> Operand {
        let ((base, member, selection), ty) = (self.source.selection(node).expect("it selects"), self.source.ty(node));
        if self.source.is_type(base) {
            let function = self.world.method(self.source.ty(base), member, false);
            return self.function_value(ty, function);
        }
        let base = self.place(base);
        let (target, receiver) = self.receiver(base, &selection);
        if let Target::Invoke(_) = target {
            self.check_not_nil(receiver.first());
        }
        self.bind(ty, &Plan::new(target, vec![receiver], signature_of(self.store, ty).results), false).0
    }

    /// `func()`.
    pub(super) fn procedure_type(&self) -> Type {
        self.store.intern(TypeKind::Func(Signature { params: Type::UNIT, results: Type::UNIT, variadic: false }))
    }
}
