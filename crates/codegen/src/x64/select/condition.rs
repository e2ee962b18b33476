//! Conditions. Each reader of the flags gets its own comparison directly before it, so flags are never spilled.

use aloop_ir::{Inst, Lane, Op, TrapCode, Type, Typing};

use super::operands::Last;
use super::{Host, Input};
use crate::machine::{Operand, Place, Role, class};
use crate::x64::forms::Form;
use crate::x64::inst::{Action, Cond, Detail};

impl Host<'_> {
    /// Sets the flags, and returns the test that holds if an integer is not zero. Only a branch takes two tests.
    pub(super) fn condition(&mut self, input: Input, for_branch: bool) -> Cond {
        let (input, inverted) = self.peel_condition(input);
        let cond = self.inst_of(input).and_then(|inst| self.comparison(input, inst, for_branch));
        let cond = cond.unwrap_or_else(|| self.test_nonzero(input));
        if inverted { cond.inverse() } else { cond }
    }

    /// Sets the flags for `inst`, which makes `input`, if it is a comparison that flags can stand for.
    fn comparison(&mut self, input: Input, inst: Inst, for_branch: bool) -> Option<Cond> {
        let arg = |host: &Self, index| host.child_of_condition(input, inst.arg(index));
        let cond = match inst.op {
            Op::Eq => Cond::EQUAL,
            Op::Ne => Cond::NOT_EQUAL,
            Op::LtS => Cond::LESS,
            Op::LtU => Cond::BELOW,
            Op::LeS => Cond::LESS_OR_EQUAL,
            Op::LeU => Cond::BELOW_OR_EQUAL,
            Op::FLt | Op::FLe => {
                // "Above" is false for a NaN, and "below" is not.
                self.compare_floats(arg(self, 1), arg(self, 0));
                return Some(if inst.op == Op::FLt { Cond::ABOVE } else { Cond::ABOVE_OR_EQUAL });
            }
            Op::FEq | Op::FNe if for_branch || inst.arg(0) == inst.arg(1) => {
                self.compare_floats(arg(self, 0), arg(self, 1));
                let unequal = if inst.arg(0) == inst.arg(1) { Cond::UNORDERED } else { Cond::FLOAT_NOT_EQUAL };
                return Some(if inst.op == Op::FNe { unequal } else { unequal.inverse() });
            }
            Op::VAnyTrue => return Some(self.test_vector(Input::Shared(inst.arg(0)))),
            Op::VAllTrue => return Some(self.test_lanes(arg(self, 0), inst.lane())),
            _ => return None,
        };
        Some(self.compare(cond, arg(self, 0), arg(self, 1)))
    }

    fn test_vector(&mut self, vector: Input) -> Cond {
        self.emit(Form::Ptest, &[vector, vector]);
        Cond::NOT_EQUAL
    }

    fn test_lanes(&mut self, vector: Input, lane: Lane) -> Cond {
        let form = [Form::Pcmpeqb, Form::Pcmpeqw, Form::Pcmpeqd, Form::Pcmpeqq][lane as usize];
        let zero = self.splat8(0);
        let zero_lanes = self.emit(form, &[vector, zero]);
        self.test_vector(zero_lanes).inverse()
    }

    pub(super) fn compare_floats(&mut self, left: Input, right: Input) {
        self.emit(if self.type_of(left) == Type::F32 { Form::Ucomiss } else { Form::Ucomisd }, &[left, right]);
    }

    pub(super) fn compare(&mut self, mut cond: Cond, mut left: Input, mut right: Input) -> Cond {
        let ty = self.type_of(left);
        let is_load = |input| self.foldable(input, ty.bytes()).is_some();
        if self.constant(right).is_none() && (self.constant(left).is_some() || is_load(left)) {
            (cond, left, right) = (cond.swapped(), right, left);
        }
        match (cond, self.constant(right)) {
            (Cond::NOT_EQUAL, Some(0)) => return self.test_nonzero(left),
            (Cond::EQUAL, Some(0)) => return self.test_nonzero(left).inverse(),
            (Cond::LESS, Some(0)) | (Cond::LESS_OR_EQUAL, Some(-1)) if !is_load(left) => {
                return self.test(left, Cond::SIGN);
            }
            (Cond::GREATER_OR_EQUAL, Some(0)) | (Cond::GREATER, Some(-1)) if !is_load(left) => {
                return self.test(left, Cond::NOT_SIGN);
            }
            (_, Some(constant)) if cond.0 < Cond::SIGN.0 && self.compare_narrow(left, constant) => {}
            (_, None)
                if cond.0 < Cond::SIGN.0
                    && let Some((left, right)) = self.low_byte(left).zip(self.low_byte(right)) =>
            {
                let swaps = self.foldable(left, 1).is_some();
                self.emit(Form::CmpByte, &if swaps { [right, left] } else { [left, right] });
                return if swaps { cond.swapped() } else { cond };
            }
            _ => _ = self.emit(Form::Cmp, &[left, right]),
        }
        cond
    }

    /// For an input that is a zero-extended byte: one with the same low byte.
    fn low_byte(&self, input: Input) -> Option<Input> {
        let inst = self.inst_of(input)?;
        match inst.op {
            Op::Load8U => Some(input),
            Op::And if self.func.int_constant(inst.arg(1)) == Some(0xff) => {
                Some(if self.absorbable(input).is_some() { Input::Shared(inst.arg(0)) } else { input })
            }
            _ => None,
        }
    }

    /// Compares a zero-extending load in memory, for equality or as unsigned, if the constant allows.
    fn compare_narrow(&mut self, input: Input, constant: i64) -> bool {
        let (form, bytes) = match (self.inst_of(input).map(|inst| inst.op), constant) {
            (Some(Op::Load8U), 0..=0xff) => (Form::CmpByteImm, 1),
            (Some(Op::Load16U), 0..=0x7f) => (Form::CmpWordImm, 2),
            (Some(Op::Load32U), 0..=0x7fff_ffff) => (Form::CmpImm, 4),
            _ => return false,
        };
        let Some(load) = self.foldable(input, bytes) else { return false };
        let memory = Last::Memory(self.fold(load));
        self.assemble(Detail { form, immediate: constant as i32, ..self.detail(Action::Form) }, &[], memory);
        true
    }

    fn test_nonzero(&mut self, input: Input) -> Cond {
        if let Some(and) = self.absorbable(input).filter(|inst| inst.op == Op::And) {
            return self.test_bits(Input::Value(and.arg(0)), Input::Value(and.arg(1)));
        }
        if self.foldable(input, self.type_of(input).bytes()).is_some() {
            self.emit(Form::CmpImm, &[input, Input::Immediate(0)]);
        } else if !self.compare_narrow(input, 0) {
            self.test(input, Cond::NOT_EQUAL);
        }
        Cond::NOT_EQUAL
    }

    fn test_bits(&mut self, value: Input, mask: Input) -> Cond {
        let single_bit = |input| {
            self.absorbable(input).filter(|inst| inst.op == Op::Shl && self.func.int_constant(inst.arg(0)) == Some(1))
        };
        let shifted_down = self.absorbable(value).filter(|inst| inst.op == Op::ShrU && self.constant(mask) == Some(1));
        let bit_of = (single_bit(mask).map(|shl| (shl.arg(1), value)))
            .or(single_bit(value).map(|shl| (shl.arg(1), mask)))
            .or(shifted_down.map(|shr| (shr.arg(1), Input::Shared(shr.arg(0)))));
        if let Some((bit, tested)) = bit_of.filter(|&(bit, _)| self.func.int_constant(bit).is_none()) {
            self.emit(Form::Bt, &[Input::Shared(bit), tested]);
            return Cond::BELOW;
        }
        // A narrower read of a wider load could miss its trap.
        let is_wider_load = self.foldable(value, self.type_of(value).bytes()).is_some();
        match self.constant(mask) {
            Some(0..=0xff) if !is_wider_load => self.emit(Form::TestByteImm, &[value, mask]),
            _ => self.emit(Form::Test, &[value, mask]),
        };
        Cond::NOT_EQUAL
    }

    /// Tests a value for a condition on its zero or sign flag.
    pub(super) fn test(&mut self, input: Input, cond: Cond) -> Cond {
        let wide = self.type_of(input).bits() == 64;
        let vreg = if wide { self.register(input) } else { self.low_register(input) };
        let place = if self.out.code.is_constant(vreg) { Place::Register } else { Place::Anywhere };
        let first = self.out.code.operands.len();
        self.operand(Operand::new(vreg, Role::Use, place));
        self.push(first, Detail { wide, ..self.detail(Action::TestResult) });
        cond
    }

    pub(super) fn trap_if(&mut self, cond: Cond, code: TrapCode) {
        self.push(self.out.code.operands.len(), Detail { cond, trap: Some(code), ..self.detail(Action::TrapIf) });
    }

    /// The root, a comparison, as 0 or 1.
    pub(super) fn truth(&mut self) -> Input {
        let cond =
            self.comparison(Input::Value(self.root), self.func[self.root], false).expect("the root is a comparison");
        let (first, result) = (self.out.code.operands.len(), self.out.temporary(Type::I32));
        self.operand(Operand::new(result, Role::Def, Place::Register));
        self.push(first, Detail { cond, ..self.detail(Action::Materialize) });
        Input::Temporary(result, Type::I32)
    }

    pub(super) fn choose(&mut self, condition: Input, chosen: Input, otherwise: Input) -> Input {
        let ty = self.type_of(chosen);
        // Between floats, a comparison of their own type gives a mask, which needs no branch.

        let compares_alike =
            |inst: &Inst| inst.op.info().typing == Typing::FloatCompare && self.func.ty(inst.arg(0)) == ty;
        if let Some(inst) = self.inst_of(condition).filter(compares_alike) {
            let predicate = match inst.op {
                Op::FEq => 0,
                Op::FLt => 1,
                Op::FLe => 2,
                _ => 4,
            };
            let inputs =
                [self.child(condition, inst.arg(0)), self.child(condition, inst.arg(1)), Input::Immediate(predicate)];
            let mask = self.emit(if ty == Type::F32 { Form::Cmpss } else { Form::Cmpsd }, &inputs);
            return self.blend_lanes(ty.bytes().into(), mask, chosen, otherwise);
        }
        let cond = self.condition(condition, false);
        self.choose_on(cond, chosen, otherwise)
    }

    /// Chooses by flags that the last instruction set.
    pub(super) fn choose_on(&mut self, cond: Cond, chosen: Input, otherwise: Input) -> Input {
        let ty = self.type_of(chosen);
        if class(ty) == 0 {
            // A constant is made in the result's register, and so needs none of its own.
            let swaps = self.constant(chosen).is_some() || self.foldable(otherwise, ty.bytes()).is_some();
            let (cond, inputs) =
                if swaps { (cond.inverse(), [chosen, otherwise]) } else { (cond, [otherwise, chosen]) };
            return self.emit_with(
                Detail { form: Form::Cmov, wide: ty.bits() == 64, cond, ..self.detail(Action::Form) },
                &inputs,
            );
        }
        let (first, inputs) = (self.out.code.operands.len(), [self.register(otherwise), self.register(chosen)]);
        let result = self.out.temporary(ty);
        self.operand(Operand::new(result, Role::Def, Place::Register));
        for vreg in inputs {
            self.operand(Operand { tied: true, ..Operand::new(vreg, Role::Use, Place::Anywhere) });
        }
        self.push(first, Detail { cond, ..self.detail(Action::VectorSelect) });
        Input::Temporary(result, ty)
    }
}
