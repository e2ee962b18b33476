//! `go`, `defer` and `recover`.
//!
//! A deferred call has a record in its goroutine's list, where a panic finds it. A function that a panic may return to
//! also has an anchor: where its frames are, and the addresses of its results.

use aloop_go::Meaning;
use aloop_go::types::{Selected, Type};
use aloop_go_syntax::{Kind, Node, Token};
use aloop_ir::{Block, CallSite, Callee, Inlining, Op, Symbol, Type as Machine, Value};

use super::calls::Plan;
use super::places::Place;
use super::{BOOKKEEPING, Body, Exit, Operand};
use crate::source::{Source, record_of};
use crate::world::{Note, Target};

#[derive(Default)]
pub(super) struct Defers {
    pub exist: bool,
    pub may_recover: bool,
    /// Whether a statement may run many times, so that the records are on the heap.
    are_dynamic: bool,
    /// The records in the frame, with the code of each if that is known.
    records: Vec<(Value, Option<Symbol>)>,
    anchor: Option<Value>,
    landing: Option<Block>,
    /// The panic that `recover` may stop.
    token: Option<Value>,
    /// In the body of a loop over a function: the record that gathers its calls for the function around it.
    list: Option<Value>,
}

impl Body<'_, '_> {
    /// Finds out what a function's body defers.
    pub(super) fn survey_defers(&mut self, nodes: &[Node]) {
        let (source, tree) = (self.source, self.source.tree);
        // The nodes come last first, and parents before children. So a loop that started earlier is around the node.
        let mut loop_start = u32::MAX;
        let has_goto = nodes.iter().any(|&node| matches!(tree.kind(node), Kind::Branch { keyword: Token::Goto, .. }));
        for &node in nodes {
            match tree.kind(node) {
                Kind::For { .. } | Kind::Range { .. } => loop_start = loop_start.min(tree.start(node)),
                Kind::Defer(call) => {
                    let Kind::Call { callee, .. } = tree.kind(tree.unparen(call)) else { unreachable!("it is a call") };
                    self.defers.exist = true;
                    self.defers.are_dynamic |= has_goto || tree.start(node) > loop_start;
                    self.defers.may_recover |=
                        source.builtin(callee).is_none() && self.callee_recovers(tree.unparen(callee));
                }
                _ => {}
            }
        }
    }

    fn callee_recovers(&self, callee: Node) -> bool {
        let source = self.source;
        match (source.function(callee), source.selection(callee).map(|it| it.2.selected), source.meaning(callee)) {
            (Some((object, _)), ..) | (_, Some(Selected::Method { object, .. }), _) => {
                self.may_recover(Target::Declared(object, Type::UNIT))
            }
            (_, _, Meaning::Closure(_)) => source.parts(callee).2.is_some_and(|body| source.recovers(body)),
            _ => true,
        }
    }

    fn may_recover(&self, target: Target) -> bool {
        let Target::Declared(object, _) = target else { return !matches!(target, Target::Builtin(_)) };
        let object = self.world.declarations.definition(object);
        let source = Source::of(self.world.program, object, Type::UNIT);
        source.parts(self.world.declarations.function(object).function).2.is_some_and(|body| source.recovers(body))
    }

    /// Whether a panic called this very function.
    fn is_target(&mut self) -> Value {
        let (target, own) = (self.register("target", Machine::I64), self.builder.func.symbol_address(self.symbol));
        self.op(Op::Eq, target, own)
    }

    pub(super) fn take_recovery_token(&mut self) {
        self.builder.func.inlining = Inlining::Never;
        let (is_target, zero) = (self.is_target(), self.int(0));
        self.defers.token = Some(self.choose((is_target, true), [zero], |body| [body.runtime("takeToken", &[])[0]])[0]);
    }

    pub(super) fn recovery_token(&mut self) -> Operand {
        Operand::new(Type::UINTPTR, &[self.defers.token.unwrap_or_else(|| self.int(0))])
    }

    /// Ends a wrapper with its call. If a panic called the wrapper, the callee may recover.
    pub(super) fn forward(&mut self, plan: Plan) {
        if self.may_recover(plan.target) {
            let is_target = self.is_target();
            self.when(is_target, true, |body| {
                let code = body.code_of(&plan).expect("it is no built-in");
                body.set_register("target", code);
            });
        }
        let mut results = self.perform(plan);
        if self.is_live() {
            results.truncate(self.results.rooms.len());
            self.give(results);
        }
    }

    fn note_in(&mut self, record: Value, (ty, field): (&str, &str), value: Value) {
        let offset = self.world.runtime_offset(ty, field);
        self.builder.store(Op::Store, record, value, offset, BOOKKEEPING);
    }

    fn noted_in(&mut self, record: Value, (ty, field): (&str, &str)) -> Value {
        let offset = self.world.runtime_offset(ty, field);
        self.builder.load(Op::Load, Machine::Ref, record, offset, BOOKKEEPING)
    }

    /// The results are declared already.
    pub(super) fn begin_defers(&mut self) {
        let [exit] = self.blocks();
        self.exits.insert(Exit::Return, exit);
        if !self.defers.may_recover && !self.defers.are_dynamic {
            return;
        }
        let (pointers, anchor) = (self.result_addresses(), self.world.runtime_type("anchor"));
        let ty = record_of(self.store, [anchor].into_iter().chain(pointers.iter().map(|_| Type::UNSAFE_POINTER)));
        let (address, base) = (self.temporary(ty), self.register("defers", Machine::Ref));
        self.note_in(address, ("anchor", "base"), base);
        self.defers.anchor = Some(address);
        if self.defers.may_recover {
            let first = self.size_of(anchor) as i32;
            (0..)
                .zip(&pointers)
                .for_each(|(index, &it)| self.builder.store(Op::Store, address, it, first + 8 * index, BOOKKEEPING));
            self.mark(Note::Leak(1), &pointers);
            self.set_anchor(address);
        }
    }

    /// Those of the variables of the results, and then those that the caller gave for large ones.
    fn result_addresses(&mut self) -> Vec<Value> {
        let variables = if self.defers.may_recover { self.results.variables.clone() } else { return Vec::new() };
        let cells: Vec<_> = variables.iter().map(|variable| self.address(self.homes[variable].clone())).collect();
        cells.into_iter().chain(self.results.rooms.iter().flatten().copied()).collect()
    }

    /// A call that seems to throw when a panic is recovered, with the anchor's address.
    fn set_anchor(&mut self, anchor: Value) {
        let [landing] = self.blocks();
        self.builder.func.add_param(landing, Machine::I64);
        (self.builder.func.inlining, self.defers.landing) = (Inlining::Never, Some(landing));
        let signature = self.world.shapes.intern(Vec::new(), vec![Machine::I64; 2]);
        let here = self.world.import("runtime.here", signature.clone());
        let place = self.builder.try_call(CallSite::new(Callee::Direct(here), signature), &[], landing);
        let top = self.register("stackTop", Machine::I64);
        let values = [place[0], self.op(Op::Sub, top, place[1]), self.register("frame", Machine::I64)];
        ["pc", "depth", "frame"]
            .into_iter()
            .zip(values)
            .for_each(|(name, it)| self.note_in(anchor, ("anchor", name), it));
    }

    fn run_defers_since(&mut self, anchor: Value) {
        let base = self.noted_in(anchor, ("anchor", "base"));
        self.runtime("runDefers", &[base]);
    }

    pub(super) fn end_defers(&mut self) {
        if self.enter(self.exits[&Exit::Return]) {
            match self.defers.anchor.filter(|_| self.defers.are_dynamic) {
                Some(anchor) => self.run_defers_since(anchor),
                None => std::mem::take(&mut self.defers.records)
                    .into_iter()
                    .rev()
                    .for_each(|record| self.run_record(record)),
            }
            self.return_results();
        }
        if let Some(landing) = self.defers.landing {
            self.land(landing);
        }
    }

    fn run_record(&mut self, (record, code): (Value, Option<Symbol>)) {
        let newest = self.register("defers", Machine::Ref);
        let was_deferred = self.op(Op::Eq, newest, record);
        self.when(was_deferred, false, |body| {
            let [link, closure] = ["link", "fn"].map(|name| body.noted_in(record, ("_defer", name)));
            body.set_register("defers", link);
            let args = vec![Operand::new(body.procedure_type(), &[closure])];
            body.perform(Plan::new(Target::Closure(code), args, Type::UNIT));
        });
    }

    /// This code uses no value from before, since the function may have reused the place of any.
    fn land(&mut self, landing: Block) {
        self.builder.switch_to(landing);
        let anchor = self.cast(self.builder.func[landing].params[0], Machine::Ref);
        self.run_defers_since(anchor);
        let mut offset = self.size_of(self.world.runtime_type("anchor")) as i32 - 8;
        let mut next = |builder: &mut aloop_ir::Builder| {
            offset += 8;
            builder.load(Op::Load, Machine::Ref, anchor, offset, BOOKKEEPING)
        };
        for &variable in &self.results.variables {
            self.homes.insert(variable, Place::memory(self.source.type_of(variable), next(&mut self.builder)));
        }
        self.results.rooms.iter_mut().flatten().for_each(|room| *room = next(&mut self.builder));
        self.return_results();
    }

    /// A closure without parameters or results that makes a call, and its code if that is known.
    fn procedure(&mut self, call: Node) -> (Operand, Option<Symbol>) {
        let Kind::Call { callee, args, .. } = self.source.tree.kind(call) else { unreachable!("it is a call") };
        self.prepare(callee);
        self.prepare_all(self.source.tree.list(args));
        let (mut plan, ty) = (self.plan(call), self.procedure_type());
        match (plan.target, plan.args.len(), plan.results) {
            (Target::Closure(code), 1, Type::UNIT) => return (plan.args.remove(0), code),
            (Target::Declared(object, args), 0, Type::UNIT) => {
                let code = self.world.function(object, args);
                return (self.function_value(ty, code), Some(code));
            }
            (Target::Invoke(_), ..) => self.check_not_nil(plan.args[0].first()),
            _ => {}
        }
        let (closure, code) = self.bind(ty, &plan, true);
        (closure, Some(code))
    }

    pub(super) fn go_statement(&mut self, node: Node, call: Node) {
        let (closure, _) = self.procedure(call);
        self.locate_at(node);
        self.noted_runtime("newproc", closure.values(), Some(Note::Opaque));
    }

    pub(super) fn defer_statement(&mut self, node: Node, call: Node) {
        let (closure, code) = self.procedure(call);
        let anchor = self.defers.anchor.unwrap_or_else(|| self.null());
        self.locate_at(node);
        if self.defers.are_dynamic || self.defers.list.is_some() {
            self.leak(&closure);
            match self.defers.list {
                Some(list) => self.runtime("deferInList", &[closure.first(), list]),
                None => self.runtime("deferOnHeap", &[closure.first(), anchor]),
            };
            return;
        }
        let (record, link) = (self.temporary(self.world.runtime_type("_defer")), self.register("defers", Machine::Ref));
        for (name, value) in [("link", link), ("fn", closure.first()), ("anchor", anchor)] {
            self.note_in(record, ("_defer", name), value);
        }
        self.set_register("defers", record);
        self.defers.records.push((record, code));
    }

    /// Where the body of a loop over a function puts its deferred calls.
    pub(super) fn defer_list(&mut self, body: Node) -> Operand {
        let defers = self.source.own_nodes(body).any(|node| matches!(self.source.tree.kind(node), Kind::Defer(_)));
        let list = match (self.defers.list, self.defers.anchor) {
            (None, Some(anchor)) if defers => self.runtime("newDeferList", &[anchor])[0],
            (list, _) => list.unwrap_or_else(|| self.null()),
        };
        Operand::new(Type::UNSAFE_POINTER, &[list])
    }

    pub(super) fn inherit_defers(&mut self, token: Value, list: Value) {
        self.defers = Defers { token: Some(token), list: Some(list), ..Defers::default() };
    }
}
