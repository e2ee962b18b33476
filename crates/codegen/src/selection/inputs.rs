//! The inputs of machine instructions, and what can be learnt about them.

use aloop_ir::{Inst, Op, Type, Value};

use super::Selector;
use crate::machine::VReg;
use crate::pipeline::Isa;

/// What a form can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    /// A value that the root reads just here, so that the instruction that makes it may be absorbed.
    Value(Value),
    Shared(Value),
    Temporary(VReg, Type),
    Immediate(i64),
}

impl Input {
    #[inline]
    pub fn value(self) -> Option<Value> {
        match self {
            Self::Value(value) | Self::Shared(value) => Some(value),
            Self::Temporary(..) | Self::Immediate(_) => None,
        }
    }

    /// For an input that will be read more than once.
    #[inline]
    pub fn shared(self) -> Self {
        self.value().map_or(self, Self::Shared)
    }
}

impl<I: Isa> Selector<'_, I> {
    /// An operand as the rules see it. One that has other users, or lies in another block, is opaque.
    #[inline]
    pub fn inspect(&self, value: Value) -> Inst {
        let inst = self.func[value];
        if inst.op.is_constant() || self.out.can_merge(value) { inst } else { Inst::new(Op::Param, inst.ty, &[]) }
    }

    /// An immediate in a value's place has the root's type.
    #[inline]
    pub fn type_of(&self, input: Input) -> Type {
        match input {
            Input::Value(value) | Input::Shared(value) => match self.func.ty(value) {
                Type::Ref => Type::I64,
                ty => ty,
            },
            Input::Temporary(_, ty) => ty,
            Input::Immediate(_) => self.func.ty(self.root),
        }
    }

    #[inline]
    pub fn inst_of(&self, input: Input) -> Option<Inst> {
        input.value().map(|value| self.func[value])
    }

    /// The instruction that makes an input, if nothing else needs it.
    #[inline]
    pub fn absorbable(&self, input: Input) -> Option<Inst> {
        if let Input::Value(value) = input { self.out.can_merge(value).then(|| self.func[value]) } else { None }
    }

    /// An operand of the instruction that makes `parent`.
    #[inline]
    pub fn child(&self, parent: Input, operand: Value) -> Input {
        if self.absorbable(parent).is_some() { Input::Value(operand) } else { Input::Shared(operand) }
    }

    #[inline]
    pub fn constant(&self, input: Input) -> Option<i64> {
        if let Input::Immediate(number) = input { Some(number) } else { self.func.int_constant(input.value()?) }
    }

    #[inline]
    pub fn small_constant(&self, input: Input) -> Option<i32> {
        self.constant(input)?.try_into().ok()
    }

    pub fn typed_constant(&mut self, ty: Type, bits: i64) -> Input {
        Input::Shared(self.func.constant(ty, bits))
    }

    /// The register that holds an input. An i32 is its own zero extension.
    #[inline]
    pub fn register(&mut self, input: Input) -> VReg {
        let value = match input {
            Input::Temporary(vreg, _) => return vreg,
            Input::Immediate(number) => self.func.constant(self.func.ty(self.root), number),
            Input::Value(value) | Input::Shared(value) => value,
        };
        let inst = &self.func[value];
        self.out.demand(self.func, if inst.op == Op::Zext { inst.arg(0) } else { value })
    }

    /// A register whose low half holds an input.
    #[inline]
    pub fn low_register(&mut self, input: Input) -> VReg {
        match input.value() {
            Some(value)
                if self.func[value].op == Op::Wrap
                    && self.out.demanded(value).is_none()
                    && self.out.is_in_block(value) =>
            {
                self.register(Input::Shared(self.func[value].arg(0)))
            }
            _ => self.register(input),
        }
    }

    /// The same register, read as an i64.
    pub fn widened(&mut self, input: Input) -> Input {
        Input::Temporary(self.register(input), Type::I64)
    }

    /// The same register, of which only the low half will be read.
    pub fn narrowed(&mut self, input: Input) -> Input {
        Input::Temporary(self.register(input), Type::I32)
    }

    /// A number that an i32, read as unsigned, does not exceed.
    pub fn upper_bound(&self, value: Value, depth: u32) -> u64 {
        const ANY: u64 = u32::MAX as u64;
        let inst = &self.func[value];
        let bound = |index| if depth == 0 { ANY } else { self.upper_bound(inst.arg(index), depth - 1) };
        let count = || self.func.int_constant(inst.arg(1)).map(|count| count & 31);
        match inst.op {
            Op::Const => inst.ty.unsigned(inst.constant_bits()),
            Op::Load8U => 0xff,
            Op::Load16U => 0xffff,
            Op::Clz | Op::Ctz | Op::Popcnt => 32,
            Op::And => self.func.int_constant(inst.arg(1)).map_or(ANY, |mask| inst.ty.unsigned(mask)).min(bound(0)),
            Op::ShrU => bound(0) >> count().unwrap_or(0),
            Op::Shl => count().map_or(ANY, |count| bound(0) << count),
            Op::Add | Op::Or | Op::Xor => bound(0) + bound(1),
            _ => ANY,
        }
        .min(ANY)
    }

    /// Whether the index of the root, a switch, cannot pass its cases.
    pub fn is_within_table(&self, index: Value) -> bool {
        self.upper_bound(index, 2) < self.func.switch_table(self.root).len() as u64 - 1
    }

    /// The rules know only numbers, so they miss this.
    #[inline]
    pub fn compares_references(&self, inst: Inst) -> bool {
        matches!(inst.op, Op::Eq | Op::Ne) && self.func.ty(inst.arg(0)) == Type::Ref
    }

    /// What a condition really tests, and whether it holds when that is zero.
    #[inline]
    pub fn peel_condition(&self, mut input: Input) -> (Input, bool) {
        let mut inverted = false;
        // A few layers cover what front doors write; the optimizer removes them all.
        for _ in 0..6 {
            let Some(inst) = self.inst_of(input) else { break };
            match inst.op {
                Op::Zext => {}
                Op::Eq | Op::Ne if self.func.int_constant(inst.arg(1)) == Some(0) => inverted ^= inst.op == Op::Eq,
                _ => break,
            }
            input = self.child(input, inst.arg(0));
        }
        (input, inverted)
    }

    /// Like [`Selector::child`], for a comparison that may be the root itself.
    #[inline]
    pub fn child_of_condition(&self, parent: Input, operand: Value) -> Input {
        if parent.value() == Some(self.root) { Input::Value(operand) } else { self.child(parent, operand) }
    }

    pub fn float_constant(&mut self, ty: Type, number: f64) -> Input {
        self.typed_constant(
            ty,
            if ty == Type::F32 { (number as f32).to_bits().into() } else { number.to_bits() as i64 },
        )
    }

    /// For the root, a conversion to an integer: the type of its float, and the first number past its range.
    fn conversion_limit(&self) -> (Type, f64) {
        let inst = self.func[self.root];
        let is_signed = matches!(inst.op, Op::ToIntS | Op::ToIntSatS);
        (self.func.ty(inst.arg(0)), 2f64.powi(inst.ty.bits() as i32 - i32::from(is_signed)))
    }

    /// The least float above the range of the root, a conversion to an integer.
    pub fn too_large_to_convert(&mut self) -> Input {
        let (from, limit) = self.conversion_limit();
        self.float_constant(from, limit)
    }

    /// The greatest float below the range of the root, a conversion that traps.
    pub fn too_small_to_convert(&mut self) -> Input {
        let (from, limit) = self.conversion_limit();
        let too_small = match (self.func[self.root].op, from) {
            (Op::ToIntU, _) => -1.0,
            (_, Type::F32) => (-limit as f32).next_down().into(),
            _ => (-limit).next_down().min(-limit - 1.0),
        };
        self.float_constant(from, too_small)
    }
}
