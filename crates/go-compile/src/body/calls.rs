//! Calls: what they go to, their arguments, and how values are passed.

use aloop_go::types::{Basic, Selected, Selection, Signature, Type, TypeKind};
use aloop_go::{Meaning, Object};
use aloop_go_syntax::{Kind, Node};
use aloop_ir::{CallSite, Callee, Op, Symbol, Type as Machine, Value, ValueList};

use super::places::Place;
use super::{Body, Held, MEMORY, Operand};
use crate::source::{Source, array_of, element_of, signature_of};
use crate::world::names::object_name;
use crate::world::{Callable, ITAB_METHODS_AT, Note, Target};

/// A call whose operands are evaluated.
pub(super) struct Plan {
    pub target: Target,
    pub args: Vec<Operand>,
    pub results: Type,
    /// Pointers that are among the arguments as integers, and must last through the call.
    pub kept: ValueList,
}

impl Plan {
    pub fn new(target: Target, args: Vec<Operand>, results: Type) -> Self {
        Self { target, args, results, kept: ValueList::new() }
    }
}

impl Body<'_, '_> {
    /// A call, a conversion or the use of a built-in function. Its operands are prepared.
    pub(super) fn call(&mut self, node: Node) -> Vec<Operand> {
        let (source, tree) = (self.source, self.source.tree);
        let Kind::Call { callee, args, open, .. } = tree.kind(node) else { unreachable!("it is a call") };
        if source.is_type(callee) {
            return vec![self.conversion(tree.list(args)[0], source.ty(node), open)];
        }
        if let Some(builtin) = source.builtin(callee) {
            return self.builtin(builtin, node).into_iter().collect();
        }
        let plan = self.plan(node);
        self.perform(plan)
    }

    fn conversion(&mut self, operand: Node, to: Type, open: u32) -> Operand {
        match self.source.constant(operand) {
            _ if self.source.is_nil(operand) || self.store.is_interface(to) => self.value_as(operand, to),
            // The type was a parameter, so the checker could not fold it.
            Some(constant)
                if self.world.is(to, Basic::CONSTANT)
                    && self.world.basic(to).and_then(|to| constant.represented_as(to)).is_some() =>
            {
                self.constant(constant, to)
            }
            _ => {
                let operand = self.value(operand);
                self.locate(open);
                self.convert(operand, to)
            }
        }
    }

    /// A pointer that is converted in the arguments of a system call must last through it.
    fn pointers_as_integers(&mut self, target: Target, args: &[Operand]) -> ValueList {
        let Target::Declared(object, _) = target else { return ValueList::new() };
        let declaration = self.world.declarations.function(object);
        if declaration.has_body && !declaration.pragmas.keeps_pointers || self.is_in_runtime() {
            return ValueList::new();
        }
        let integers = args.iter().filter(|arg| arg.ty == Type::UINTPTR).map(|arg| self.builder.func[arg.first()]);
        integers.filter(|inst| inst.op == Op::Bitcast).map(|inst| inst.arg(0)).collect()
    }

    pub(super) fn plan(&mut self, node: Node) -> Plan {
        let (source, tree) = (self.source, self.source.tree);
        let Kind::Call { callee, open, .. } = tree.kind(node) else { unreachable!("it is a call") };
        let callee = tree.unparen(callee);
        if let Some(builtin) = source.builtin(callee) {
            return Plan::new(Target::Builtin(builtin), self.builtin_operands(builtin, node), Type::UNIT);
        }
        let (target, receiver) = match (source.function(callee), source.selection(callee), source.meaning(callee)) {
            (Some((object, args)), ..) => (Target::Declared(object, args), None),
            (_, Some((base, _, selection)), _) if source.is_method(callee) && !source.is_type(base) => {
                let base = self.place(base);
                self.locate(open);
                let (target, receiver) = self.receiver(base, &selection);
                (target, Some(receiver))
            }
            (_, _, Meaning::Closure(captured)) => {
                let (closure, code) = self.function_literal(callee, captured);
                (Target::Closure(Some(code)), Some(closure))
            }
            (_, _, meaning) => {
                let code = if let Meaning::Use(it) = meaning { self.known_literals.get(&it).copied() } else { None };
                (Target::Closure(code), Some(self.value(callee)))
            }
        };
        let signature = signature_of(self.store, source.ty(callee));
        let (args, kept) = self.arguments(node, target, signature);
        self.locate(open);
        Plan { target, args: receiver.into_iter().chain(args).collect(), results: signature.results, kept }
    }

    /// A method, and its receiver as it takes it.
    pub(super) fn receiver(&mut self, base: Place, selection: &Selection) -> (Target, Operand) {
        let place = self.follow(base, &selection.path);
        let (Selected::Method { object, pointer_receiver }, &TypeKind::Named { args, .. }) =
            (selection.selected, self.store.kind(selection.holder))
        else {
            let Selected::Abstract(index) = selection.selected else { unreachable!("it is a method") };
            return (Target::Invoke(index), self.read(place));
        };
        let receiver = match (pointer_receiver, place.ty == selection.holder) {
            (true, true) => Operand::new(self.store.pointer(place.ty), &[self.address(place)]),
            (false, false) => {
                let pointee = self.through_pointer(place);
                self.read(pointee)
            }
            _ => self.read(place),
        };
        (Target::Declared(object, args), receiver)
    }

    fn arguments(&mut self, call: Node, target: Target, signature: Signature) -> (Vec<Operand>, ValueList) {
        let Kind::Call { args, spread, .. } = self.source.tree.kind(call) else { unreachable!("it is a call") };
        let (params, nodes) = (self.store.list(signature.params), self.source.tree.list(args));
        let packed = params.last().copied().filter(|_| signature.variadic && !spread);
        let (fixed, element) =
            (params.len() - usize::from(packed.is_some()), packed.map(|it| element_of(self.store, it)));
        let param = |index: usize| element.filter(|_| index >= fixed).unwrap_or_else(|| params[index]);
        let mut values: Vec<_> = match *nodes {
            [only] if self.source.is_tuple(only) => {
                let values = self.values(only);
                values.into_iter().enumerate().map(|(index, value)| self.assigned(value, param(index))).collect()
            }
            _ => nodes.iter().enumerate().map(|(index, &node)| self.value_as(node, param(index))).collect(),
        };
        let kept = self.pointers_as_integers(target, &values);
        if let Some((slice, element)) = packed.zip(element) {
            let rest = values.split_off(fixed);
            values.push(if rest.is_empty() { self.zero(slice) } else { self.pack(slice, element, &rest) });
        }
        (values, kept)
    }

    fn pack(&mut self, slice: Type, element: Type, values: &[Operand]) -> Operand {
        let (address, size) =
            (self.allocate(array_of(self.store, element, values.len() as u64)), self.size_of(element));
        (0..).zip(values).for_each(|(index, value)| self.store(address, index * size, value));
        let len = self.int(values.len() as i64);
        Operand::new(slice, &[address, len, len])
    }

    /// The code that a call goes to, as an i64.
    pub(super) fn code_of(&mut self, plan: &Plan) -> Option<Value> {
        let (offset, access) = match plan.target {
            Target::Declared(object, args) => {
                let function = self.world.function(object, args);
                return Some(self.builder.func.symbol_address(function));
            }
            Target::Closure(Some(code)) => return Some(self.builder.func.symbol_address(code)),
            Target::Closure(None) => (0, MEMORY),
            Target::Invoke(index) => (ITAB_METHODS_AT + 8 * index as i32, MEMORY.constant()),
            Target::Builtin(_) => return None,
        };
        self.check_not_nil(plan.args[0].first());
        Some(self.builder.load(Op::Load, Machine::I64, plan.args[0].first(), offset, access))
    }

    pub(super) fn perform(&mut self, mut plan: Plan) -> Vec<Operand> {
        if let Target::Builtin(builtin) = plan.target {
            self.builtin_effect(builtin, &plan.args);
            return Vec::new();
        }
        plan.args = plan.args.into_iter().map(|arg| self.own(arg)).collect();
        let mut operands: ValueList = plan.args.iter().flat_map(|arg| arg.values()).copied().collect();
        let types = self.store.list(plan.results);
        let shapes: Vec<_> = types.iter().map(|&ty| self.world.shapes.of(ty)).collect();
        let rooms: Vec<_> =
            types.iter().zip(&shapes).map(|(&ty, it)| it.leaves().is_none().then(|| self.temporary(ty))).collect();
        operands.extend(rooms.iter().flatten().copied());
        let given = shapes.iter().flat_map(|shape| shape.leaves().unwrap_or_default());
        let given: Vec<_> = given.map(|leaf| leaf.scalar.machine()).collect();
        let results = match plan.target {
            Target::Declared(object, args) => match self.intrinsic(object, &plan.args) {
                Some(results) => results,
                None => self.call_declared(object, args, &operands, &given),
            },
            _ => self.call_through(&plan, operands, given),
        };
        plan.kept.iter().for_each(|&pointer| self.keep_alive(pointer));
        let (mut results, mut values) = (results.into_iter(), Vec::new());
        for ((&ty, shape), room) in types.iter().zip(shapes).zip(rooms) {
            let leaves = results.by_ref().take(shape.leaves().unwrap_or_default().len()).collect();
            values.push(Operand { ty, held: room.map_or(Held::Leaves(leaves), Held::Owned) });
        }
        values
    }

    fn call_through(&mut self, plan: &Plan, mut operands: ValueList, given: Vec<Machine>) -> ValueList {
        let (code, first) = (self.code_of(plan).expect("it is no built-in"), operands.remove(0));
        let signature = self.world.shapes.intern(operands.iter().map(|&it| self.builder.func.ty(it)).collect(), given);
        let note = if let Target::Invoke(index) = plan.target {
            self.world.note_invoke(plan.args[0].ty, index);
            Some(Note::Invoke(plan.args[0].ty, index))
        } else {
            if self.builder.func[first].op != Op::SymbolAddress || plan.target == Target::Closure(None) {
                self.set_register("closure", first);
            }
            None
        };
        if let Target::Closure(Some(symbol)) = plan.target {
            return self.call_symbol(symbol, &operands, None);
        }
        operands.push(code);
        let signature = if self.world.is_wasm() { self.world.tag(signature, self.callable(plan)) } else { signature };
        self.emit_call(CallSite::new(Callee::Indirect, signature), &operands, note)
    }

    fn callable(&self, plan: &Plan) -> Callable {
        if let Target::Invoke(index) = plan.target {
            return Callable::Method(self.store.underlying(plan.args[0].ty), index);
        }
        let types = plan.args[1..].iter().map(|arg| arg.ty).chain(self.store.list(plan.results).iter().copied());
        let is_algorithm = [[Type::UINTPTR; 2], [Type::UNSAFE_POINTER, Type::BOOL]]
            .iter()
            .any(|rest| types.clone().eq([Type::UNSAFE_POINTER].iter().chain(rest).copied()));
        let is_standard = self.world.program.packages[self.source.package.index()].unit.is_standard;
        if is_algorithm && is_standard && self.source.args == Type::UNIT {
            Callable::Algorithm
        } else {
            Callable::Closure
        }
    }

    /// A declaration may stand for a function that has integers where it has pointers.
    fn call_declared(&mut self, object: Object, args: Type, operands: &[Value], given: &[Machine]) -> ValueList {
        let (symbol, declaration) = (self.world.function(object, args), self.world.declarations.function(object));
        let taken: Vec<_> = operands.iter().map(|&operand| self.machine(operand)).collect();
        if !self.is_compatible(symbol, &taken, given) {
            let (program, actual) = (self.world.program, &self.world.module.items[symbol].name);
            let message =
                format!("{} is linked to {actual}, which has another signature", object_name(program, object));
            self.world.refuse(&Source::of(program, object, Type::UNIT), declaration.function, message);
            return given.iter().map(|&ty| self.builder.func.zero(ty)).collect();
        }
        let note = match declaration.pragmas.no_escape {
            true => Some(Note::Harmless),
            false => (!declaration.has_body && self.world.is_of_runtime(object)).then_some(Note::Opaque),
        };
        let mut results = self.call_symbol(symbol, operands, note);
        if let Some(&hook) = self.world.declarations.hooks.get(&object) {
            let hook = self.world.function(hook, Type::UNIT);
            let count = self.world.signature(hook).params.len();
            self.call_symbol(hook, &[operands, &results].concat()[..count], None);
        }
        results.iter_mut().zip(given).for_each(|(result, &ty)| *result = self.cast(*result, ty));
        results
    }

    fn is_compatible(&self, function: Symbol, taken: &[Machine], given: &[Machine]) -> bool {
        let signature = self.world.signature(function);
        let as_bits = |&ty: &Machine| if ty == Machine::Ref { Machine::I64 } else { ty };
        [(taken, &signature.params), (given, &signature.results)]
            .iter()
            .all(|(ours, its)| ours.iter().map(as_bits).eq(its.iter().map(as_bits)))
    }
}
