//! Sums that fit an addressing mode: a base, a shifted index and a displacement.

use aloop_ir::{Op, TrapCode, Type, Value};

use super::operands::Last;
use super::{Host, Input};
use crate::frame::Base;
use crate::machine::VReg;
use crate::x64::forms::Form;
use crate::x64::inst::{Action, Address, Detail};

#[derive(Clone, Copy, Debug)]
pub(super) struct Memory {
    pub address: Address,
    pub base: VReg,
    pub index: VReg,
    pub trap: Option<TrapCode>,
    pub origin: Value,
}

/// A sum before any register is asked for.
#[derive(Clone, Copy, Debug)]
struct Sum {
    kind: Base,
    base: Option<Value>,
    index: Option<(Value, u8)>,
    displacement: i32,
}

impl Sum {
    fn new(kind: Base, displacement: i32) -> Self {
        Self { kind, base: None, index: None, displacement }
    }

    fn displaced(self, by: i64) -> Option<Self> {
        Some(Self { displacement: by.checked_add(self.displacement.into())?.try_into().ok()?, ..self })
    }

    fn with_term(self, value: Value, shift: u8) -> Option<Self> {
        if shift == 0 && self.kind == Base::Zero {
            Some(Self { kind: Base::Register, base: Some(value), ..self })
        } else {
            self.index.is_none().then_some(Self { index: Some((value, shift)), ..self })
        }
    }
}

/// How deep a sum is taken apart.
const DEPTH: u32 = 2;

impl Host<'_> {
    pub(super) fn stack_memory(&self, base: Base, offset: u32) -> Memory {
        self.realize(Sum::new(base, offset as i32), VReg::NONE, VReg::NONE)
    }

    fn realize(&self, sum: Sum, base: VReg, index: VReg) -> Memory {
        let address = Address { base: sum.kind, shift: sum.index.map(|index| index.1), displacement: sum.displacement };
        Memory { address, base, index, trap: None, origin: self.root }
    }

    /// The operand for a load's or store's access.
    pub(super) fn memory_of(&mut self, access: Value) -> Memory {
        let inst = self.func[access];
        let sum = if self.func.ty(inst.arg(0)) == Type::I32 {
            self.add_offset(Sum::new(Base::Context, inst.offset()), inst.arg(0))
        } else {
            self.add_term(Sum::new(Base::Zero, inst.offset()), inst.arg(0), DEPTH, true).expect("one term always fits")
        };
        let base = sum.base.map_or(VReg::NONE, |base| self.register(Input::Shared(base)));
        let index = sum.index.map_or(VReg::NONE, |index| self.register(Input::Shared(index.0)));
        Memory { trap: inst.access().trap(), origin: access, ..self.realize(sum, base, index) }
    }

    /// Adds a zero-extended i32. Its parts may be added in 64 bits only where they cannot have wrapped in 32.
    #[inline]
    fn add_offset(&self, sum: Sum, value: Value) -> Sum {
        let inst = &self.func[value];
        let whole = Sum { index: Some((value, 0)), ..sum };
        let constant = || self.func.int_constant(inst.arg(1));
        let taken_apart = match inst.op {
            Op::Const => sum.displaced(inst.ty.unsigned(inst.constant_bits()) as i64),
            Op::Add | Op::Shl if !self.out.is_in_block(value) => None,
            Op::Add => constant()
                .filter(|&added| added >= 0 && self.upper_bound(inst.arg(0), DEPTH) + added as u64 <= u32::MAX.into())
                .and_then(|added| sum.displaced(added))
                .map(|sum| {
                    if self.func[inst.arg(0)].op == Op::Add {
                        Sum { index: Some((inst.arg(0), 0)), ..sum }
                    } else {
                        self.add_offset(sum, inst.arg(0))
                    }
                }),
            Op::Shl => constant()
                .filter(|&shift| {
                    (1..=3).contains(&shift) && self.upper_bound(inst.arg(0), DEPTH) << shift <= u32::MAX.into()
                })
                .map(|shift| Sum { index: Some((inst.arg(0), shift as u8)), ..sum }),
            _ => None,
        };
        taken_apart.unwrap_or(whole)
    }

    /// Adds a value of the sum's own width. With `for_free`, parts that others need are taken apart too.
    fn add_term(&self, sum: Sum, value: Value, depth: u32, for_free: bool) -> Option<Sum> {
        let inst = &self.func[value];
        let opens = || depth > 0 && if for_free { self.out.is_in_block(value) } else { self.out.can_merge(value) };
        let parts = match inst.op {
            Op::Const if inst.ty.is_int() => sum.displaced(inst.constant_bits()),
            Op::Context if sum.kind == Base::Zero => Some(Sum { kind: Base::Context, ..sum }),
            Op::SlotAddress if sum.kind == Base::Zero => {
                Sum { kind: Base::Slots, ..sum }.displaced(self.needs.slot_offsets[inst.slot().0 as usize].into())
            }
            Op::Add if opens() && !self.has_load_operand(value) => {
                self.add_terms(sum, inst.arg(0), inst.arg(1), depth - 1, for_free)
            }
            Op::Shl if self.out.is_in_block(value) => {
                let shift = self.func.int_constant(inst.arg(1)).filter(|shift| (1..=3).contains(shift));
                shift.and_then(|shift| sum.with_term(inst.arg(0), shift as u8))
            }
            _ => None,
        };
        parts.or_else(|| sum.with_term(value, 0))
    }

    fn add_terms(&self, sum: Sum, left: Value, right: Value, depth: u32, for_free: bool) -> Option<Sum> {
        let attempt =
            |left_depth| self.add_term(self.add_term(sum, left, left_depth, for_free)?, right, depth, for_free);
        attempt(depth).or_else(|| attempt(0))
    }

    fn has_load_operand(&self, add: Value) -> bool {
        self.func.ty(self.root) == self.func.ty(add)
            && self.func[self.root].op == Op::Add
            && self.func[add]
                .args()
                .iter()
                .any(|&operand| self.foldable(Input::Value(operand), self.func.ty(add).bytes()).is_some())
    }

    /// Adds two values, with `lea` if that absorbs more work.
    pub(super) fn sum(&mut self, left: Input, right: Input) -> Input {
        let ty = self.type_of(left);
        let is_compound = |input| {
            self.inst_of(input).is_some_and(|inst| matches!(inst.op, Op::Add | Op::Shl | Op::Context | Op::SlotAddress))
        };
        if let (true, Some(a), Some(b)) = (is_compound(left) || is_compound(right), left.value(), right.value())
            && let Some(sum) = self.add_terms(Sum::new(Base::Zero, 0), a, b, 1, false)
            && (![a, b]
                .iter()
                .all(|&term| sum.base == Some(term) || sum.index == Some((term, 0)) || self.func[term].op == Op::Const))
        {
            return self.lea(ty, sum);
        }
        self.emit(Form::Add, &[left, right])
    }

    /// The low half of a 64-bit `add`.
    pub(super) fn narrow_sum(&mut self, add: Input) -> Input {
        let inst = self.inst_of(add).expect("the rule matched an instruction");
        let sum = self.add_terms(Sum::new(Base::Zero, 0), inst.arg(0), inst.arg(1), 1, false);
        self.lea(Type::I32, sum.expect("two terms always fit"))
    }

    /// `value + (value << shift)`.
    pub(super) fn scale_up(&mut self, value: Input, shift: i64) -> Input {
        let (ty, vreg) = (self.type_of(value), self.register(value));
        let sum = Sum { index: Some((self.root, shift as u8)), ..Sum::new(Base::Register, 0) };
        self.lea_of(ty, self.realize(sum, vreg, vreg))
    }

    fn lea(&mut self, ty: Type, sum: Sum) -> Input {
        let mut register = |value| {
            if ty == Type::I32 { self.low_register(Input::Shared(value)) } else { self.register(Input::Shared(value)) }
        };
        let (base, index) =
            (sum.base.map_or(VReg::NONE, &mut register), sum.index.map_or(VReg::NONE, |index| register(index.0)));
        self.lea_of(ty, self.realize(sum, base, index))
    }

    fn lea_of(&mut self, ty: Type, memory: Memory) -> Input {
        self.assemble(
            Detail { form: Form::Lea, wide: ty == Type::I64, ..self.detail(Action::Form) },
            &[],
            Last::Memory(memory),
        )
    }
}
