//! Conditions. Each reader of the flags gets its own comparison directly before it, so flags are never spilled.

use aloop_ir::{Inst, Lane, Op, TrapCode, Type};

use super::arithmetic::COMPARE;
use super::{Host, Input};
use crate::arm64::forms::{D, Form};
use crate::arm64::inst::{Action, Branch, Cond};
use crate::machine::{Role, class};

const TEST: [Form; 3] = [Form::Tst, Form::Bics, Form::TstImm];

/// The most conditional comparisons in a row.
const CHAIN: u32 = 3;

#[derive(Clone, Copy)]
pub(super) enum Test {
    /// The last instruction set them.
    Flags(Cond),
    /// One bit of an integer, or else any. A branch needs no flags for it.
    Register { tested: Input, bit: Option<u32>, holds_if_set: bool },
}

impl Test {
    fn not_zero(tested: Input) -> Self {
        Self::Register { tested, bit: None, holds_if_set: true }
    }

    fn bit(tested: Input, bit: u32) -> Self {
        Self::Register { tested, bit: Some(bit), holds_if_set: true }
    }

    fn inverse(self) -> Self {
        match self {
            Self::Flags(cond) => Self::Flags(cond.inverse()),
            Self::Register { tested, bit, holds_if_set } => Self::Register { tested, bit, holds_if_set: !holds_if_set },
        }
    }
}

impl Host<'_> {
    /// The test that holds if an integer is not zero.
    pub(super) fn test(&mut self, input: Input) -> Test {
        let (input, inverted) = self.peel_condition(input);
        let test = match self.inst_of(input) {
            Some(inst) if self.is_chain(input, CHAIN) => Test::Flags(self.chain(input, inst)),
            Some(inst) => self.comparison(input, inst).unwrap_or_else(|| self.test_not_zero(input)),
            None => Test::not_zero(input),
        };
        if inverted { test.inverse() } else { test }
    }

    /// Tests `inst`, which makes `input`, if it is a comparison.
    fn comparison(&mut self, input: Input, inst: Inst) -> Option<Test> {
        let arg = |host: &Self, index| host.child_of_condition(input, inst.arg(index));
        if matches!(inst.op, Op::VAnyTrue | Op::VAllTrue) {
            return Some(self.test_lanes(inst));
        }
        let (cond, left, right) = (Cond::of(inst.op)?, arg(self, 0), arg(self, 1));
        if class(self.type_of(left)) == 1 {
            let is_zero = self.inst_of(right).is_some_and(|inst| inst.op == Op::Const && inst.constant_bits() == 0);
            _ = if is_zero { self.emit(Form::FcmpZero, &[left]) } else { self.emit(Form::Fcmp, &[left, right]) };
            return Some(Test::Flags(cond));
        }
        let (cond, left, right) =
            if self.prefers_swap(left, right) { (cond.swapped(), right, left) } else { (cond, left, right) };
        let is_negative = Test::bit(left, self.type_of(left).bits() - 1);
        Some(match (cond, self.constant(right)) {
            (Cond::NOT_EQUAL, Some(0)) => self.test_not_zero(left),
            (Cond::EQUAL, Some(0)) => self.test_not_zero(left).inverse(),
            (Cond::LESS, Some(0)) | (Cond::LESS_OR_EQUAL, Some(-1)) => is_negative,
            (Cond::GREATER_OR_EQUAL, Some(0)) | (Cond::GREATER, Some(-1)) => is_negative.inverse(),
            _ => {
                self.arithmetic(COMPARE, left, right);
                Test::Flags(cond)
            }
        })
    }

    fn test_lanes(&mut self, inst: Inst) -> Test {
        let mut vector = Input::Shared(inst.arg(0));
        if inst.op == Op::VAllTrue && inst.lane() != Lane::I64 {
            let least = self.emit_with(Form::Uminv, &[vector], inst.lane() as u32);
            return Test::not_zero(self.emit(Form::FmovToW, &[least]));
        } else if inst.op == Op::VAllTrue {
            vector = self.emit_with(Form::CmeqZero, &[vector], Lane::I64 as u32);
        }
        let halved = self.emit_with(Form::Umaxp, &[vector, vector], Lane::I32 as u32);
        let any = Test::not_zero(self.emit(Form::FmovToX, &[halved]));
        if inst.op == Op::VAllTrue { any.inverse() } else { any }
    }

    fn test_not_zero(&mut self, input: Input) -> Test {
        let Some(and) = self.absorbable(input).filter(|inst| inst.op == Op::And) else { return Test::not_zero(input) };
        let (value, mask) = (Input::Value(and.arg(0)), Input::Value(and.arg(1)));
        if let Some(mask) = self.constant(mask).map(|mask| and.ty.unsigned(mask)).filter(|mask| mask.is_power_of_two())
        {
            let shift = self.absorbable(value).filter(|inst| inst.op == Op::ShrU);
            let moved = shift.and_then(|shift| {
                let bit = mask.ilog2() + (self.func.int_constant(shift.arg(1))? as u32 & (and.ty.bits() - 1));
                (bit < and.ty.bits()).then(|| Test::bit(Input::Shared(shift.arg(0)), bit))
            });
            return moved.unwrap_or(Test::bit(value, mask.ilog2()));
        }
        self.bitwise(TEST, value, mask);
        Test::Flags(Cond::NOT_EQUAL)
    }

    /// For an `and` or an `or` that nothing else needs: its operand that is a comparison, and the other.
    fn link(&self, input: Input) -> Option<(Inst, Input)> {
        let inst = self.absorbable(input).filter(|inst| matches!(inst.op, Op::And | Op::Or))?;
        let last = (0..2).rev().find(|&side| Cond::of(self.func[inst.arg(side)].op).is_some())?;
        Some((self.func[inst.arg(last)], Input::Value(inst.arg(1 - last))))
    }

    /// Whether an input joins nothing but comparisons.
    fn is_chain(&self, input: Input, links: u32) -> bool {
        let is_comparison = |input| self.inst_of(input).is_some_and(|inst| Cond::of(inst.op).is_some());
        links > 0 && self.link(input).is_some_and(|(_, rest)| is_comparison(rest) || self.is_chain(rest, links - 1))
    }

    fn chain(&mut self, input: Input, inst: Inst) -> Cond {
        let (last, rest) = self.link(input).expect("it is a chain");
        let (test, is_or) = (self.test(rest), inst.op == Op::Or);
        let so_far = self.flags(test);
        let (cond, undecided) =
            (Cond::of(last.op).expect("it compares"), if is_or { so_far.inverse() } else { so_far });
        self.compare_if(undecided, cond, is_or, Input::Shared(last.arg(0)), Input::Shared(last.arg(1)))
    }

    /// Compares only if `gate` holds. The result stands for `cond` then, and else has the value `otherwise`.
    pub(super) fn compare_if(&mut self, gate: Cond, cond: Cond, otherwise: bool, left: Input, right: Input) -> Cond {
        let (cond, left, right) = if self.constant(left).is_some() && self.constant(right).is_none() {
            (cond.swapped(), right, left)
        } else {
            (cond, left, right)
        };
        let fields = u32::from(gate.0) << 12 | if otherwise { cond } else { cond.inverse() }.example();
        match self.constant(right) {
            Some(small @ 0..32) => self.emit_with(Form::CcmpImm, &[left], fields | (small as u32) << 16),
            Some(small @ -31..0) => self.emit_with(Form::CcmnImm, &[left], fields | (-small as u32) << 16),
            _ => self.emit_with([Form::Ccmp, Form::Fccmp][class(self.type_of(left))], &[left, right], fields),
        };
        cond
    }

    fn flags(&mut self, test: Test) -> Cond {
        let (tested, bit, holds_if_set) = match test {
            Test::Flags(cond) => return cond,
            Test::Register { tested, bit, holds_if_set } => (tested, bit, holds_if_set),
        };
        match bit {
            Some(bit) => {
                let mask = self.typed_constant(self.type_of(tested), 1 << bit);
                self.bitwise(TEST, tested, mask)
            }
            None => self.emit_with(Form::CmpImm, &[tested], 0),
        };
        if holds_if_set { Cond::NOT_EQUAL } else { Cond::EQUAL }
    }

    pub(super) fn branch(&mut self, test: Test, action: Action, trap: Option<TrapCode>) {
        let mut draft = self.draft(action, 0);
        draft.detail.trap = trap;
        match test {
            Test::Flags(cond) => draft.detail.word = Branch::on(cond).0,
            Test::Register { tested, bit, holds_if_set } => {
                let if_set = bit.map_or(Branch::if_not_zero(self.type_of(tested).bits() == 64), Branch::if_bit);
                draft.detail.word = if holds_if_set { if_set } else { if_set.inverse() }.0;
                self.attach_input(&mut draft, D, tested, Role::Use, true);
            }
        }
        self.push(draft.first, draft.detail);
    }

    pub(super) fn trap_if(&mut self, test: Test, code: TrapCode) {
        self.branch(test, Action::TrapIf, Some(code));
    }

    /// The root, a comparison, as 0 or 1.
    pub(super) fn truth(&mut self) -> Input {
        let test = self.comparison(Input::Value(self.root), self.func[self.root]).expect("the root is a comparison");
        let cond = self.flags(test);
        self.emit_with(Form::Csinc, &[Input::Immediate(0); 2], cond.inverse().0.into())
    }

    /// A conditional select that makes an integer from a simpler one when its condition fails.
    fn derived(&self, input: Input) -> Option<(Form, Input)> {
        let zero = Input::Immediate(0);
        match self.constant(input) {
            Some(1) => return Some((Form::Csinc, zero)),
            Some(-1) => return Some((Form::Csinv, zero)),
            _ => {}
        }
        let inst = self.absorbable(input)?;
        let constant = |index| self.func.int_constant(inst.arg(index));
        match inst.op {
            Op::Add if constant(1) == Some(1) => Some((Form::Csinc, Input::Value(inst.arg(0)))),
            Op::Xor if constant(1) == Some(-1) => Some((Form::Csinv, Input::Value(inst.arg(0)))),
            Op::Sub if constant(0) == Some(0) => Some((Form::Csneg, Input::Value(inst.arg(1)))),
            _ => None,
        }
    }

    pub(super) fn choose(&mut self, condition: Input, chosen: Input, otherwise: Input) -> Input {
        let (ty, test) = (self.type_of(chosen), self.test(condition));
        let cond = self.flags(test);
        let (form, cond, inputs) = match (ty, self.derived(otherwise), self.derived(chosen)) {
            (Type::V128, ..) => {
                let zero = self.typed_constant(Type::I32, 0);
                let mask = self.emit_with(Form::Csinv, &[zero; 2], cond.inverse().0.into());
                let mask = self.emit_with(Form::Dup, &[mask], 1);
                return self.emit(Form::Bsl, &[mask, chosen, otherwise]);
            }
            (Type::F32 | Type::F64, ..) => (Form::Fcsel, cond, [chosen, otherwise]),
            (_, Some((form, simpler)), _) => (form, cond, [chosen, simpler]),
            (_, _, Some((form, simpler))) => (form, cond.inverse(), [otherwise, simpler]),
            _ => (Form::Csel, cond, [chosen, otherwise]),
        };
        self.emit_with(form, &inputs, cond.0.into())
    }
}
