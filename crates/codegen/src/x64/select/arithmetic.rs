//! Scalar operations that need fixed registers, flags or checks.

use aloop_ir::{Op, TrapCode, Type};

use super::{Host, Input};
use crate::machine::{Operand, Place, Reg, Role};
use crate::x64::abi::{CLOBBERS_RAX_AND_RDX, RAX, RCX, RDX};
use crate::x64::forms::Form;
use crate::x64::inst::{Action, Cond, Detail};

impl Host<'_> {
    /// The root, a shift or rotation, with its count in `cl`.
    pub(super) fn shift_by_cl(&mut self, value: Input, count: Input) -> Input {
        let form = match self.func[self.root].op {
            Op::Shl => Form::ShlCl,
            Op::ShrU => Form::ShrCl,
            Op::ShrS => Form::SarCl,
            Op::Rotl => Form::RolCl,
            _ => Form::RorCl,
        };
        let ty = self.type_of(value);
        let (first, value, count) = (self.out.code.operands.len(), self.register(value), self.low_register(count));
        let result = self.out.temporary(ty);
        self.operand(Operand::new(result, Role::Def, Place::Register));
        self.operand(Operand { tied: true, ..Operand::new(value, Role::Use, Place::Anywhere) });
        self.operand(Operand::fixed(count, Role::LateUse, RCX));
        self.push(first, Detail { form, wide: ty == Type::I64, ..self.detail(Action::Form) });
        Input::Temporary(result, ty)
    }

    /// An instruction that takes `left` in `rax` and writes both `rax` and `rdx`.
    fn double_width(&mut self, detail: Detail, left: Input, right: Input, result_reg: Reg) -> Input {
        let ty = self.type_of(left);
        let (first, left, right) = (self.out.code.operands.len(), self.register(left), self.register(right));
        let result = self.out.temporary(ty);
        let place = if self.out.code.is_constant(right) { Place::Register } else { Place::Anywhere };
        self.operand(Operand::fixed(result, Role::Def, result_reg));
        self.operand(Operand::fixed(left, Role::Use, RAX));
        self.operand(Operand::new(right, Role::LateUse, place));
        self.out.push(first, CLOBBERS_RAX_AND_RDX, false, Detail { wide: ty == Type::I64, ..detail });
        Input::Temporary(result, ty)
    }

    /// The root, the upper half of a 64-bit product.
    pub(super) fn multiply_high(&mut self, left: Input, right: Input) -> Input {
        let form = if self.func[self.root].op == Op::MulHighS { Form::ImulFull } else { Form::MulFull };
        let (left, right) = if self.constant(right).is_some() { (right, left) } else { (left, right) };
        self.double_width(Detail { form, ..self.detail(Action::Form) }, left, right, RDX)
    }

    /// The root, a division or remainder. The instruction's own fault serves as one of its traps.
    pub(super) fn divide(&mut self, dividend: Input, divisor: Input) -> Input {
        let op = self.func[self.root].op;
        let may_be_minus_one = self.constant(divisor).is_none_or(|constant| constant == -1);
        let mut trap = TrapCode::DivisionByZero;
        if op == Op::DivS && may_be_minus_one {
            let is_zero = self.test(divisor, Cond::EQUAL);
            self.trap_if(is_zero, TrapCode::DivisionByZero);
            trap = TrapCode::IntegerOverflow;
        }
        let action = if op == Op::RemS && may_be_minus_one { Action::GuardedRemainder } else { Action::Divide };
        let form = if matches!(op, Op::DivS | Op::RemS) { Form::Idiv } else { Form::Div };
        let result_reg = if matches!(op, Op::DivS | Op::DivU) { RAX } else { RDX };
        self.double_width(Detail { form, trap: Some(trap), ..self.detail(action) }, dividend, divisor, result_reg)
    }

    /// `found`, unless the bit scan that just made it saw only zeros.
    pub(super) fn or_if_zero(&mut self, found: Input, otherwise: i64) -> Input {
        let otherwise = self.typed_constant(self.type_of(found), otherwise);
        self.choose_on(Cond::EQUAL, otherwise, found)
    }

    pub(super) fn if_negative(&mut self, tested: Input, chosen: Input, otherwise: Input) -> Input {
        let cond = self.test(tested, Cond::SIGN);
        self.choose_on(cond, chosen, otherwise)
    }

    /// The root, a conversion from a float to an integer.
    pub(super) fn float_to_int(&mut self, float: Input) -> Input {
        let (float, inst) = (float.shared(), self.func[self.root]);
        let (from, to) = (self.type_of(float), inst.ty);
        let is_signed = matches!(inst.op, Op::ToIntS | Op::ToIntSatS);
        let pick = |single, double| if from == Type::F32 { single } else { double };
        let too_large = self.too_large_to_convert();
        if inst.op.can_trap() {
            let too_small = self.too_small_to_convert();
            self.compare_floats(float, too_large);
            self.trap_if(Cond::UNORDERED, TrapCode::InvalidConversion);
            self.trap_if(Cond::ABOVE_OR_EQUAL, TrapCode::IntegerOverflow);
            self.compare_floats(float, too_small);
            self.trap_if(Cond::BELOW_OR_EQUAL, TrapCode::IntegerOverflow);
            return self.truncate(float, to, is_signed);
        }
        // Both turn a NaN into zero. A signed conversion already saturates downwards.
        let cleaned = if is_signed {
            let is_ordered = self.emit(pick(Form::Cmpss, Form::Cmpsd), &[float, float, Input::Immediate(7)]);
            self.emit(Form::Andps, &[is_ordered, float])
        } else {
            let zero = self.float_constant(from, 0.0);
            self.emit(pick(Form::Maxss, Form::Maxsd), &[float, zero])
        };
        let cleaned = Input::Temporary(self.register(cleaned), from);
        let truncated = self.truncate(cleaned, to, is_signed);
        let largest = self.typed_constant(to, (u64::MAX >> (64 - to.bits() + u32::from(is_signed))) as i64);
        self.compare_floats(float, too_large);
        self.choose_on(Cond::ABOVE_OR_EQUAL, largest, truncated)
    }

    /// Converts a float whose whole part is in range.
    fn truncate(&mut self, float: Input, to: Type, is_signed: bool) -> Input {
        let from = self.type_of(float);
        let pick = |single, double| if from == Type::F32 { single } else { double };
        if is_signed && to == Type::I32 {
            return self.emit(pick(Form::Cvttss2si, Form::Cvttsd2si), &[float]);
        }
        let convert = pick(Form::Cvttss2siWide, Form::Cvttsd2siWide);
        let low = self.emit(convert, &[float]);
        if is_signed || to == Type::I32 {
            return low;
        }
        // From 2^63 on, `low` is just the top bit, and the rest comes from a second conversion.
        let half = self.float_constant(from, 2f64.powi(63));
        let excess = self.emit(pick(Form::Subss, Form::Subsd), &[float, half]);
        let rest = self.emit(convert, &[excess]);
        let overflowed = self.emit(Form::SarImm, &[low, Input::Immediate(63)]);
        let rest = self.emit(Form::And, &[rest, overflowed]);
        self.emit(Form::Or, &[low, rest])
    }
}
