//! Loads and stores, and the sums that their addresses are.

use aloop_ir::{Inst, Op, TrapCode, Type, Value};

use super::{Draft, Host, Input};
use crate::arm64::abi::ZERO;
use crate::arm64::forms::{A, D, M, N};
use crate::arm64::inst::{Action, Address, Extension, Index, Transfer, field};
use crate::frame::Base;
use crate::machine::{Operand, Place, Role, class};

#[derive(Clone, Copy, Debug)]
pub(super) struct Sum {
    kind: Base,
    base: Option<Value>,
    index: Option<(Value, Index)>,
    displacement: i32,
}

impl Sum {
    pub fn new(kind: Base, displacement: i32) -> Self {
        Self { kind, base: None, index: None, displacement }
    }

    /// The frame's own offsets are added later, and must not overflow it.
    fn displaced(self, by: i64) -> Option<Self> {
        let displacement = by.checked_add(self.displacement.into()).filter(|sum| sum.unsigned_abs() < 1 << 30)?;
        Some(Self { displacement: displacement as i32, ..self })
    }
}

impl Host<'_> {
    /// The address of the root, a load or a store.
    fn address(&self, inst: Inst) -> Sum {
        let (address, scale) = (inst.arg(0), self.func.access_bytes(self.root).ilog2().into());
        if self.func.ty(address) == Type::I32 {
            return self.add_offset(Sum::new(Base::Context, inst.offset()), address, scale);
        }
        let (mut sum, mut rest) = (Sum::new(Base::Zero, inst.offset()), address);
        let terms =
            |value: Value| Some(self.func[value]).filter(|inst| inst.op == Op::Add && self.out.is_in_block(value));
        if let Some(add) = terms(rest)
            && let Some(displaced) = self.func.int_constant(add.arg(1)).and_then(|added| sum.displaced(added))
        {
            (sum, rest) = (displaced, add.arg(0));
        }
        if let Some(add) = terms(rest).filter(|_| sum.displacement == 0 || self.out.can_merge(rest)) {
            let [left, right] = [0, 1].map(|side| self.index(add.arg(side), scale));
            let is_base = |side| matches!(self.func[add.arg(side)].op, Op::Context | Op::SlotAddress);
            let swaps = is_base(1) || !is_base(0) && left.1 != Index::PLAIN && right.1 == Index::PLAIN;
            (rest, sum.index) = if swaps { (add.arg(1), Some(left)) } else { (add.arg(0), Some(right)) };
        }
        let base = self.func[rest];
        let special = match base.op {
            Op::Context => Some(Sum { kind: Base::Context, ..sum }),
            Op::SlotAddress => {
                Sum { kind: Base::Slots, ..sum }.displaced(self.needs.slot_offsets[base.slot().0 as usize].into())
            }
            _ => None,
        };
        special.unwrap_or(Sum { kind: Base::Register, base: Some(rest), ..sum })
    }

    /// An i64 as an index, for an access of two to the power of `scale` bytes.
    fn index(&self, value: Value, scale: i64) -> (Value, Index) {
        let made_by =
            |value: Value, op| Some(self.func[value]).filter(|inst| inst.op == op && self.out.is_in_block(value));
        let scaled = made_by(value, Op::Shl).filter(|shl| self.func.int_constant(shl.arg(1)) == Some(scale));
        let (value, shift) = scaled.map_or((value, 0), |shl| (shl.arg(0), scale as u8));
        match (made_by(value, Op::Sext), made_by(value, Op::Zext)) {
            (Some(sext), _) => (sext.arg(0), Index { extension: Extension::SignedWord, shift }),
            (_, Some(zext)) => (zext.arg(0), Index { extension: Extension::Word, shift }),
            _ => (value, Index { extension: Extension::Whole, shift }),
        }
    }

    /// Adds a zero-extended i32. Its parts may be added in 64 bits only where they cannot have wrapped in 32.
    fn add_offset(&self, sum: Sum, value: Value, scale: i64) -> Sum {
        let inst = &self.func[value];
        let indexed = |value, shift| Sum { index: Some((value, Index { extension: Extension::Word, shift })), ..sum };
        let taken_apart = match inst.op {
            Op::Const => sum.displaced(inst.ty.unsigned(inst.constant_bits()) as i64),
            Op::Shl if self.out.is_in_block(value) => (self.func.int_constant(inst.arg(1)))
                .filter(|&shift| shift == scale || sum.displacement != 0 && (1..=4).contains(&shift))
                .filter(|&shift| self.upper_bound(inst.arg(0), 2) << shift <= u32::MAX.into())
                .map(|shift| indexed(inst.arg(0), shift as u8)),
            _ => None,
        };
        taken_apart.unwrap_or(indexed(value, 0))
    }

    fn push_access(&mut self, mut draft: Draft, sum: Sum, trap: Option<TrapCode>) {
        for (at, term) in [(N, sum.base), (M, sum.index.map(|index| index.0))] {
            if let Some(term) = term {
                self.attach_input(&mut draft, at, Input::Shared(term), Role::Use, at == M);
            }
        }
        let index = sum.index.map(|index| index.1);
        (draft.detail.address, draft.detail.trap) =
            (Address { base: sum.kind, index, displacement: sum.displacement }, trap);
        self.push(draft.first, draft.detail);
    }

    pub(super) fn load(&mut self, inst: Inst) {
        let loaded = self.load_from(inst.op, inst.ty, self.address(inst), inst.access().trap());
        self.define(self.root, loaded);
    }

    pub(super) fn load_from(&mut self, op: Op, ty: Type, sum: Sum, trap: Option<TrapCode>) -> Input {
        let mut draft = self.draft(Action::Access, Transfer::of_load(op, ty).0);
        let loaded = self.attach_result(&mut draft, ty);
        self.push_access(draft, sum, trap);
        loaded
    }

    pub(super) fn store(&mut self, inst: Inst) {
        let (bytes, sum) = (self.func.access_bytes(self.root), self.address(inst));
        self.store_to(bytes, Input::Shared(inst.arg(1)), sum, inst.access().trap());
    }

    pub(super) fn store_to(&mut self, bytes: u32, value: Input, sum: Sum, trap: Option<TrapCode>) {
        let is_zero = self.inst_of(value).is_some_and(|inst| inst.op == Op::Const && inst.constant_bits() == 0);
        let mut draft =
            self.draft(Action::Access, Transfer::store(bytes, !is_zero && class(self.type_of(value)) == 1).0);
        if is_zero {
            draft.detail.word |= field(ZERO, D);
        } else {
            self.attach_input(&mut draft, D, value, Role::Use, false);
        }
        self.push_access(draft, sum, trap);
    }

    pub(super) fn atomic(&mut self, inst: Inst) {
        let mut draft = self.draft(Action::Atomic, 0);
        let old = self.attach_result(&mut draft, if inst.ty == Type::I32 { Type::I32 } else { Type::I64 });
        for (&at, &arg) in [N, M, A].iter().zip(inst.args()) {
            self.attach_input(&mut draft, at, Input::Shared(arg), Role::LateUse, at != N);
        }
        self.push(draft.first, draft.detail);
        self.define(self.root, old);
    }

    /// An address on the stack, or in the thread's data.
    pub(super) fn special_address(&mut self, inst: Inst) {
        let mut draft = self.draft(Action::ThreadAddress, 0);
        let address = self.attach_result(&mut draft, Type::I64);
        if inst.op == Op::ArgumentsAddress {
            (draft.detail.action, draft.detail.address.base) = (Action::Locate, Base::Incoming);
        } else if inst.op == Op::StackAllocate {
            let size = self.register(Input::Shared(inst.arg(0)));
            self.attach(&mut draft, N, Operand::new(size, Role::Use, Place::Register));
            (draft.detail.action, self.needs.allocates) = (Action::StackAllocate, true);
        }
        self.push(draft.first, draft.detail);
        self.define(self.root, address);
    }
}
