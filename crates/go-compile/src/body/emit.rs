//! Small pieces of IR: constants, blocks, calls and checks.

use aloop_go::types::Type;
use aloop_go_syntax::Node;
use aloop_ir::{Block, CallSite, Callee, Edge, Inst, Op, Symbol, TrapCode, Type as Machine, Value, ValueList};

use super::{BOOKKEEPING, Body};
use crate::world::Note;

impl Body<'_, '_> {
    pub(super) fn int(&mut self, value: i64) -> Value {
        self.builder.func.constant(Machine::I64, value)
    }

    pub(super) fn flag(&mut self, value: bool) -> Value {
        self.builder.func.constant(Machine::I32, value.into())
    }

    pub(super) fn null(&mut self) -> Value {
        self.builder.func.zero(Machine::Ref)
    }

    pub(super) fn machine(&self, value: Value) -> Machine {
        self.builder.func.ty(value)
    }

    pub(super) fn known(&self, value: Value) -> Option<i64> {
        self.builder.func.int_constant(value)
    }

    pub(super) fn op(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.builder.binary(op, left, right)
    }

    pub(super) fn op_with(&mut self, op: Op, left: Value, right: i64) -> Value {
        self.builder.binary_constant(op, left, right)
    }

    pub(super) fn reference(&mut self, symbol: Symbol) -> Value {
        let address = self.builder.func.symbol_address(symbol);
        self.builder.func.address_as(address, Machine::Ref)
    }

    /// A reference as an i64, or the other way round.
    pub(super) fn cast(&mut self, value: Value, to: Machine) -> Value {
        match self.builder.func[value] {
            inst if inst.ty == to => value,
            Inst { op: Op::SymbolAddress, .. } => self.builder.func.address_as(value, to),
            inst @ Inst { op: Op::Const, .. } if inst.constant_bits() == 0 => self.builder.func.zero(to),
            _ => self.builder.convert(Op::Bitcast, to, value),
        }
    }

    pub(super) fn layout(&mut self, ty: Type) -> Value {
        let symbol = self.world.layout(ty);
        self.reference(symbol)
    }

    pub(super) fn descriptor(&mut self, ty: Type) -> Value {
        let symbol = self.world.descriptor(ty);
        self.builder.func.symbol_address(symbol)
    }

    pub(super) fn size_of(&mut self, ty: Type) -> i64 {
        self.world.shapes.of(ty).size as i64
    }

    pub(super) fn locate(&mut self, offset: u32) {
        self.builder.position = self.world.position(&self.source, offset);
    }

    pub(super) fn locate_at(&mut self, node: Node) {
        self.locate(self.source.tree.start(node));
    }

    pub(super) fn blocks<const N: usize>(&mut self) -> [Block; N] {
        [(); N].map(|()| self.builder.func.add_block())
    }

    pub(super) fn is_live(&self) -> bool {
        self.builder.current_block().is_some()
    }

    /// Goes on in a block, if anything leads to it.
    pub(super) fn enter(&mut self, block: Block) -> bool {
        if self.reached.contains(&block) {
            self.builder.switch_to(block);
        }
        self.is_live()
    }

    pub(super) fn jump(&mut self, edge: impl Into<Edge>) {
        if self.is_live() {
            let edge = edge.into();
            self.reached.insert(edge.target);
            self.builder.jump(edge);
        }
    }

    pub(super) fn fall_into(&mut self, block: Block) -> bool {
        self.jump(block);
        self.enter(block)
    }

    pub(super) fn branch(&mut self, condition: Value, taken: impl Into<Edge>, otherwise: impl Into<Edge>) {
        let (taken, otherwise) = (taken.into(), otherwise.into());
        self.reached.extend([taken.target, otherwise.target]);
        self.builder.branch(condition, taken, otherwise);
    }

    /// Goes on if the condition holds.
    pub(super) fn require(&mut self, condition: Value, otherwise: impl Into<Edge>) {
        let [next] = self.blocks();
        self.branch(condition, next, otherwise);
        self.enter(next);
    }

    /// Runs some code if the condition holds.
    pub(super) fn when(&mut self, condition: Value, is_rare: bool, then: impl FnOnce(&mut Self)) {
        let [taken, after] = self.blocks();
        self.branch(condition, Edge { unlikely: is_rare, ..taken.into() }, after);
        self.enter(taken);
        then(self);
        self.fall_into(after);
    }

    /// The values that `then` gives if the condition holds, and otherwise the given ones.
    pub(super) fn choose<const N: usize>(
        &mut self,
        (condition, is_rare): (Value, bool),
        otherwise: [Value; N],
        then: impl FnOnce(&mut Self) -> [Value; N],
    ) -> [Value; N] {
        let [taken, after] = self.blocks();
        self.branch(condition, Edge { unlikely: is_rare, ..taken.into() }, Edge::new(after, &otherwise));
        self.enter(taken);
        let chosen = then(self);
        self.jump(Edge::new(after, &chosen));
        self.enter(after);
        otherwise.map(|value| self.builder.func.add_param(after, self.builder.func.ty(value)))
    }

    /// Runs some code for each i64 from zero up to a count.
    pub(super) fn repeat(&mut self, count: Value, each: impl FnOnce(&mut Self, Value)) {
        let ([head, done], zero) = (self.blocks(), self.int(0));
        let index = self.builder.func.add_param(head, Machine::I64);
        self.jump(Edge::new(head, &[zero]));
        self.enter(head);
        let is_within = self.op(Op::LtS, index, count);
        self.require(is_within, done);
        each(self, index);
        let next = self.op_with(Op::Add, index, 1);
        self.jump(Edge::new(head, &[next]));
        self.enter(done);
    }

    pub(super) fn unreachable(&mut self) {
        self.builder.trap(TrapCode::Unreachable);
    }

    /// Calls a function of the runtime that does not return.
    pub(super) fn fail(&mut self, name: &str, operands: &[Value]) {
        self.runtime(name, operands);
        self.unreachable();
    }

    pub(super) fn check(&mut self, holds: Value, failure: &str, operands: &[Value]) {
        let [next, failed] = self.blocks();
        self.branch(holds, next, Edge::from(failed).unlikely());
        self.enter(failed);
        self.fail(failure, operands);
        self.enter(next);
    }

    pub(super) fn check_not_nil(&mut self, pointer: Value) {
        if !matches!(self.builder.func[pointer].op, Op::SlotAddress | Op::SymbolAddress) && !self.trusts_itself() {
            let is_nil = self.op_with(Op::Eq, pointer, 0);
            self.builder.trap_if(is_nil, TrapCode::NullReference);
        }
    }

    pub(super) fn emit_call(&mut self, site: CallSite, operands: &[Value], note: Option<Note>) -> ValueList {
        let signature = site.signature.clone();
        let call = self.builder.func.call_inst(Op::Call, site, operands);
        let call = self.builder.push(call);
        self.traits.notes.extend(note.map(|note| (call, note)));
        (0..).zip(&signature.results).map(|(index, &ty)| self.builder.push(Inst::result(call, index, ty))).collect()
    }

    /// References and i64 are cast as the callee takes them.
    pub(super) fn call_symbol(&mut self, symbol: Symbol, operands: &[Value], note: Option<Note>) -> ValueList {
        let signature = self.world.signature(symbol);
        assert_eq!(signature.params.len(), operands.len(), "operands of {}", self.world.module.items[symbol].name);
        let operands: ValueList = operands.iter().zip(&signature.params).map(|(&it, &ty)| self.cast(it, ty)).collect();
        self.emit_call(CallSite::new(Callee::Direct(symbol), signature), &operands, note)
    }

    pub(super) fn runtime(&mut self, name: &str, operands: &[Value]) -> ValueList {
        let object = self.world.declarations.of_runtime(name);
        let note = self.world.declarations.function(object).pragmas.no_escape.then_some(Note::Harmless);
        self.noted_runtime(name, operands, note)
    }

    pub(super) fn noted_runtime(&mut self, name: &str, operands: &[Value], note: Option<Note>) -> ValueList {
        let symbol = self.world.runtime_function(name);
        self.call_symbol(symbol, operands, note)
    }

    /// A call that only tells escape analysis something about the references among some values.
    pub(super) fn mark(&mut self, note: Note, values: &[Value]) -> ValueList {
        let operands: ValueList = values.iter().copied().filter(|&it| self.machine(it) == Machine::Ref).collect();
        let results = if let Note::Buffer(_) | Note::Hide = note { vec![Machine::Ref] } else { Vec::new() };
        if operands.is_empty() && results.is_empty() {
            return operands;
        }
        let signature = self.world.shapes.intern(vec![Machine::Ref; operands.len()], results);
        self.emit_call(CallSite::new(Callee::Direct(self.symbol), signature), &operands, Some(note))
    }

    /// The address of the running goroutine's `registers`.
    pub(super) fn registers(&mut self) -> Value {
        if !self.world.is_wasm() {
            return self.builder.func.context();
        }
        let symbol = self.world.runtime_global("liveRegisters");
        self.builder.func.symbol_address(symbol)
    }

    pub(super) fn register(&mut self, name: &str, ty: Machine) -> Value {
        let (base, offset) = (self.registers(), self.world.runtime_offset("registers", name));
        self.builder.load(Op::Load, ty, base, offset, BOOKKEEPING)
    }

    pub(super) fn set_register(&mut self, name: &str, value: Value) {
        let (base, offset) = (self.registers(), self.world.runtime_offset("registers", name));
        self.builder.store(Op::Store, base, value, offset, BOOKKEEPING);
    }

    /// Gives a reference a use that cannot be removed.
    pub(super) fn keep_alive(&mut self, reference: Value) {
        let (bits, earlier) = (self.cast(reference, Machine::I64), self.register("sink", Machine::I64));
        let sum = self.op(Op::Add, earlier, bits);
        self.set_register("sink", sum);
    }
}
