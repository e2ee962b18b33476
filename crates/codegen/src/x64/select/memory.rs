//! Loads, stores, and operations on memory in place.

use aloop_ir::{Inst, Op, Type, Value};

use super::address::Memory;
use super::operands::Last;
use super::{Host, Input};
use crate::frame::Base;
use crate::machine::{Operand, Place, Role};
use crate::x64::abi::{CLOBBERS_RAX_AND_RDX, RAX};
use crate::x64::forms::Form;
use crate::x64::inst::{Action, Detail, length_of};

impl Host<'_> {
    pub(super) fn load(&mut self, inst: Inst) {
        let memory = self.memory_of(self.root);
        let loaded = self.load_from(inst.op, inst.ty, memory);
        self.define(self.root, loaded);
    }

    pub(super) fn load_from(&mut self, op: Op, ty: Type, memory: Memory) -> Input {
        let form = match (op, ty) {
            (Op::Load8U, _) => Form::MovzxByte,
            (Op::Load8S, _) => Form::MovsxByte,
            (Op::Load16U, _) => Form::MovzxWord,
            (Op::Load16S, _) => Form::MovsxWord,
            (Op::Load32U, _) => Form::MovLong,
            (Op::Load32S, _) => Form::Movsxd,
            (_, Type::F32) => Form::Movss,
            (_, Type::F64) => Form::Movsd,
            (_, Type::V128 | Type::V256 | Type::V512) => Form::Movups,
            _ => Form::Mov,
        };
        let detail = Detail { form, wide: ty.bits() == 64, length: length_of(ty), ..self.detail(Action::Form) };
        self.assemble(detail, &[], Last::Memory(memory))
    }

    /// Whether a value is a whole load that can become an operand, and need not be read in full to see if it traps.
    pub(super) fn is_safe_load(&self, value: Value) -> i64 {
        let inst = &self.func[value];
        i64::from(inst.op == Op::Load && inst.access().trap().is_none() && self.out.can_fold(self.func, value))
    }

    /// The low half of such a load.
    pub(super) fn narrow_load(&mut self, load: Input) -> Input {
        let memory = self.fold(load.value().expect("the rule matched a load"));
        self.load_from(Op::Load, Type::I32, memory)
    }

    pub(super) fn store(&mut self, inst: Inst) {
        if !self.update_in_place(inst) {
            let memory = self.memory_of(self.root);
            self.store_to(self.func.access_bytes(self.root), Input::Shared(inst.arg(1)), memory);
        }
    }

    pub(super) fn store_to(&mut self, bytes: u32, value: Input, memory: Memory) {
        let detail = Detail { wide: bytes == 8, length: length_of(self.type_of(value)), ..self.detail(Action::Form) };
        let bits = self.inst_of(value).filter(|inst| inst.op == Op::Const).map(|inst| inst.constant_bits());
        if let Some(bits) = bits.filter(|&bits| bytes < 8 || bytes == 8 && i32::try_from(bits).is_ok()) {
            let form = match bytes {
                1 => Form::MovByteImmTo,
                2 => Form::MovWordImmTo,
                _ => Form::MovImmTo,
            };
            self.assemble(Detail { form, immediate: bits as i32, ..detail }, &[], Last::Memory(memory));
            return;
        }
        let form = match (self.type_of(value), bytes) {
            (Type::F32, _) => Form::MovssTo,
            (Type::F64, _) => Form::MovsdTo,
            (Type::V128 | Type::V256 | Type::V512, _) => Form::MovupsTo,
            (_, 1) => Form::MovByteTo,
            (_, 2) => Form::MovWordTo,
            _ => Form::MovTo,
        };
        self.assemble(Detail { form, ..detail }, &[value], Last::Memory(memory));
    }

    pub(super) fn atomic(&mut self, inst: Inst) {
        let first = self.out.code.operands.len();
        let old = self.out.temporary(if inst.ty == Type::I32 { Type::I32 } else { Type::I64 });
        self.operand(Operand::fixed(old, Role::Def, RAX));
        for (index, &arg) in inst.args().iter().enumerate() {
            let vreg = self.register(Input::Shared(arg));
            self.operand(match (inst.op, index) {
                (Op::AtomicCas, 1) => Operand::fixed(vreg, Role::Use, RAX),
                _ => Operand::new(vreg, Role::LateUse, Place::Register),
            });
        }
        self.out.push(first, CLOBBERS_RAX_AND_RDX, false, self.detail(Action::Atomic));
        self.define(self.root, Input::Temporary(old, inst.ty));
    }

    /// An address on the stack, or in the thread's data.
    pub(super) fn special_address(&mut self, inst: Inst) {
        if inst.op == Op::ArgumentsAddress {
            let detail = Detail { form: Form::Lea, wide: true, ..self.detail(Action::Form) };
            let address = self.assemble(detail, &[], Last::Memory(self.stack_memory(Base::Incoming, 0)));
            return self.define(self.root, address);
        }
        let (first, address) = (self.out.code.operands.len(), self.out.temporary(Type::I64));
        self.operand(Operand::new(address, Role::Def, Place::Register));
        if inst.op == Op::StackAllocate {
            let size = self.register(Input::Shared(inst.arg(0)));
            self.operand(Operand { tied: true, ..Operand::new(size, Role::Use, Place::Anywhere) });
            self.needs.allocates = true;
        }
        let action = if inst.op == Op::StackAllocate { Action::StackAllocate } else { Action::ThreadAddress };
        self.push(first, self.detail(action));
        self.define(self.root, Input::Temporary(address, Type::I64));
    }

    /// Selects `store(p, op(load(p), x))` as one instruction, if the store is that.
    fn update_in_place(&mut self, store: Inst) -> bool {
        let Some(update) = self.absorbable(Input::Value(store.arg(1))).filter(|_| store.op == Op::Store) else {
            return false;
        };
        let (with_register, with_constant) = match update.op {
            Op::Add => (Form::AddTo, Form::AddImmTo),
            Op::Sub => (Form::SubFrom, Form::SubImmFrom),
            Op::And => (Form::AndTo, Form::AndImmTo),
            Op::Or => (Form::OrTo, Form::OrImmTo),
            Op::Xor => (Form::XorTo, Form::XorImmTo),
            _ => return false,
        };
        let old = Inst::load(Op::Load, update.ty, store.arg(0), store.offset(), store.access());
        let is_old =
            |&side: &usize| self.func[update.arg(side)] == old && self.out.can_fold(self.func, update.arg(side));
        let Some(side) = (0..1 + usize::from(update.op.commutes())).find(is_old) else { return false };
        let (memory, other) = (Last::Memory(self.fold(update.arg(side))), Input::Shared(update.arg(1 - side)));
        let detail = Detail { wide: update.ty == Type::I64, ..self.detail(Action::Form) };
        match self.small_constant(other) {
            Some(immediate) => self.assemble(Detail { form: with_constant, immediate, ..detail }, &[], memory),
            None => self.assemble(Detail { form: with_register, ..detail }, &[other], memory),
        };
        true
    }
}
