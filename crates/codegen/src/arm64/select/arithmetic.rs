//! Operations whose second operand may be a constant, or be shifted, extended or inverted on its way in.

use aloop_ir::{Op, TrapCode, Value};

use super::condition::Test;
use super::{Host, Input};
use crate::arm64::forms::Form;
use crate::arm64::immediates;
use crate::arm64::inst::{Cond, Extension, Index};

/// The forms of an operation: shifted, extended, with a constant, and with its negation.
pub(super) type Arithmetic = [Form; 4];
const ADD: Arithmetic = [Form::Add, Form::AddExtended, Form::AddImm, Form::SubImm];
const SUBTRACT: Arithmetic = [Form::Sub, Form::SubExtended, Form::SubImm, Form::AddImm];
pub(super) const COMPARE: Arithmetic = [Form::Cmp, Form::CmpExtended, Form::CmpImm, Form::CmnImm];

impl Host<'_> {
    /// For a shift by a constant that nothing else needs: what it shifts, and the shift as an operand's immediate.
    fn shifted(&self, input: Input, may_rotate: bool) -> Option<(Input, u32)> {
        let inst = self.absorbable(input)?;
        let count = || Some(self.func.int_constant(inst.arg(1))? as u32 & (inst.ty.bits() - 1));
        let (kind, count) = match inst.op {
            Op::Shl => (0, count()?),
            Op::ShrU => (1, count()?),
            Op::ShrS => (2, count()?),
            Op::Rotr if may_rotate => (3, count()?),
            Op::Rotl if may_rotate => (3, count()?.wrapping_neg() & (inst.ty.bits() - 1)),
            _ => return None,
        };
        Some((Input::Value(inst.arg(0)), kind << 12 | count))
    }

    /// Likewise for an extension, which may then be shifted a little.
    fn extended(&self, input: Input) -> Option<(Input, Index)> {
        let (input, shift) = self.shifted(input, false).filter(|shifted| shifted.1 <= 4).unwrap_or((input, 0));
        let inst = self.absorbable(input)?;
        let extension = match inst.op {
            Op::Sext => Extension::SignedWord,
            Op::Sext16 => Extension::SignedHalf,
            Op::Sext8 => Extension::SignedByte,
            Op::Zext if self.func[inst.arg(0)].op == Op::Wrap => Extension::Word,
            Op::And => match self.func.int_constant(inst.arg(1))? {
                0xff => Extension::Byte,
                0xffff => Extension::Half,
                0xffff_ffff => Extension::Word,
                _ => return None,
            },
            _ => return None,
        };
        Some((Input::Value(inst.arg(0)), Index { extension, shift: shift as u8 }))
    }

    fn inverted(&self, input: Input) -> Option<Input> {
        let inst = self.absorbable(input).filter(|inst| inst.op == Op::Xor)?;
        (self.func.int_constant(inst.arg(1)) == Some(-1)).then(|| Input::Value(inst.arg(0)))
    }

    /// Whether two operands of arithmetic do better the other way round.
    pub(super) fn prefers_swap(&self, left: Input, right: Input) -> bool {
        let is_compound = |input| self.shifted(input, false).is_some() || self.extended(input).is_some();
        self.constant(right).is_none() && (self.constant(left).is_some() || is_compound(left) && !is_compound(right))
    }

    pub(super) fn arithmetic(&mut self, forms: Arithmetic, left: Input, right: Input) -> Input {
        let [shifted, extended, constant, negated] = forms;
        if let Some(number) = self.constant(right) {
            if let Some(immediate) = immediates::arithmetic(number) {
                return self.emit_with(constant, &[left], immediate);
            } else if let Some(immediate) = immediates::arithmetic(number.wrapping_neg()) {
                return self.emit_with(negated, &[left], immediate);
            }
        } else if let Some((right, index)) = self.extended(right).filter(|_| self.constant(left) != Some(0)) {
            return self.emit_with(extended, &[left, right], index.operand());
        }
        let (right, shift) = self.shifted(right, false).unwrap_or((right, 0));
        self.emit_with(shifted, &[left, right], shift)
    }

    pub(super) fn plus(&mut self, left: Input, right: Input) -> Input {
        let (left, right) = if self.prefers_swap(left, right) { (right, left) } else { (left, right) };
        self.arithmetic(ADD, left, right)
    }

    pub(super) fn minus(&mut self, left: Input, right: Input) -> Input {
        self.arithmetic(SUBTRACT, left, right)
    }

    /// Whether a product by this value is a shift and an addition.
    pub(super) fn known_factor(&self, value: Value) -> i64 {
        self.func.int_constant(value).is_some_and(|factor| factor > 2 && (factor - 1).count_ones() == 1).into()
    }

    /// The root, which is `and`, `or` or `xor`.
    pub(super) fn logic(&mut self, left: Input, right: Input) -> Input {
        let forms = match self.func[self.root].op {
            Op::And => [Form::And, Form::Bic, Form::AndImm],
            Op::Or => [Form::Orr, Form::Orn, Form::OrrImm],
            _ => [Form::Eor, Form::Eon, Form::EorImm],
        };
        self.bitwise(forms, left, right)
    }

    /// The forms take a shifted operand, an inverted one, and a constant.
    pub(super) fn bitwise(&mut self, [plain, inverting, constant]: [Form; 3], left: Input, right: Input) -> Input {
        let is_compound = |input| self.shifted(input, true).is_some() || self.inverted(input).is_some();
        let swaps = self.constant(left).is_some() || is_compound(left) && !is_compound(right);
        let mask = |input| immediates::logical(self.type_of(left), self.constant(input)?);
        let (left, right) = if swaps && mask(right).is_none() { (right, left) } else { (left, right) };
        if let Some(mask) = mask(right) {
            return self.emit_with(constant, &[left], mask);
        }
        let (form, right) = self.inverted(right).map_or((plain, right), |inner| (inverting, inner));
        let (right, shift) = self.shifted(right, true).unwrap_or((right, 0));
        self.emit_with(form, &[left, right], shift)
    }

    pub(super) fn invert(&mut self, input: Input) -> Input {
        let (input, shift) = self.shifted(input, true).unwrap_or((input, 0));
        self.emit_with(Form::Orn, &[Input::Immediate(0), input], shift)
    }

    /// The quotient for the root, a division or remainder, after its checks.
    pub(super) fn divide(&mut self, dividend: Input, divisor: Input) -> Input {
        let (op, known) = (self.func[self.root].op, self.constant(divisor));
        let (dividend, divisor) = (dividend.shared(), divisor.shared());
        if known.is_none_or(|divisor| divisor == 0) {
            self.trap_if(Test::Register { tested: divisor, bit: None, holds_if_set: false }, TrapCode::DivisionByZero);
        }
        if op == Op::DivS && known.is_none_or(|divisor| divisor == -1) {
            // Only the least number overflows when one is taken from it.
            self.emit_with(Form::CmnImm, &[divisor], 1);
            let overflow = self.compare_if(Cond::EQUAL, Cond::OVERFLOW, false, dividend, Input::Immediate(1));
            self.trap_if(Test::Flags(overflow), TrapCode::IntegerOverflow);
        }
        self.emit(if matches!(op, Op::DivS | Op::RemS) { Form::Sdiv } else { Form::Udiv }, &[dividend, divisor])
    }

    /// The input of the root, a conversion to an integer, after its checks.
    pub(super) fn convertible(&mut self, float: Input) -> Input {
        let (float, too_large, too_small) = (float.shared(), self.too_large_to_convert(), self.too_small_to_convert());
        self.emit(Form::Fcmp, &[float, too_large]);
        self.trap_if(Test::Flags(Cond::OVERFLOW), TrapCode::InvalidConversion);
        self.emit_with(
            Form::Fccmp,
            &[float, too_small],
            u32::from(Cond::MINUS.0) << 12 | Cond::LOWER_OR_SAME.example(),
        );
        self.trap_if(Test::Flags(Cond::LOWER_OR_SAME), TrapCode::IntegerOverflow);
        float
    }
}
