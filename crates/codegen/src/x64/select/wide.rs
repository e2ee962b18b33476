//! Operations on vectors of 256 and 512 bits.

use aloop_ir::{Inst, Lane, Op, Type};

use super::{Host, Input};
use crate::x64::forms::Form;
use crate::x64::inst::{Action, Detail, length_of};

/// The predicates of `cmpps`.
const EQUAL: i64 = 0;
const LESS: i64 = 1;
const LESS_OR_EQUAL: i64 = 2;
const NOT_EQUAL: i64 = 4;
/// The truth table of `a ? b : c`.
const CHOOSE: i64 = 0xca;

impl Host<'_> {
    pub(super) fn wide_operation(&mut self, inst: Inst) -> Option<Input> {
        use Form::*;
        let arg = |index: usize| Input::Value(inst.args().get(index).copied().unwrap_or(inst.arg(0)));
        let (a, b, c, lane) = (arg(0), arg(1), arg(2), inst.lane());
        let quad = inst.op.has_lane() && lane.bits() == 64;
        let sized = |single, double| if quad { double } else { single };
        let typed = |forms: [Form; 4]| forms[lane as usize - Lane::I32 as usize];
        let sign = if quad { i64::MIN } else { i64::MIN | 1 << 31 };
        let number = Input::Immediate;
        let (form, inputs): (_, &[Input]) = match inst.op {
            Op::VAdd => (typed([Paddd, Paddq, Addps, Addpd]), &[a, b]),
            Op::VSub => (typed([Psubd, Psubq, Subps, Subpd]), &[a, b]),
            Op::VMul => (if lane.is_float() { sized(Mulps, Mulpd) } else { Pmulld }, &[a, b]),
            Op::VDiv => (sized(Divps, Divpd), &[a, b]),
            Op::VSqrt => (sized(Sqrtps, Sqrtpd), &[a]),
            Op::VFma => (sized(Fmadd231ps, Fmadd231pd), &[c, a, b]),
            Op::VPickMin => (sized(Minps, Minpd), &[b, a]),
            Op::VPickMax => (sized(Maxps, Maxpd), &[b, a]),
            Op::VMinS => (Pminsd, &[a, b]),
            Op::VMinU => (Pminud, &[a, b]),
            Op::VMaxS => (Pmaxsd, &[a, b]),
            Op::VMaxU => (Pmaxud, &[a, b]),
            Op::VNearest => (sized(Roundps, Roundpd), &[a, number(8)]),
            Op::VFloor => (sized(Roundps, Roundpd), &[a, number(9)]),
            Op::VCeil => (sized(Roundps, Roundpd), &[a, number(10)]),
            Op::VTrunc => (sized(Roundps, Roundpd), &[a, number(11)]),
            Op::VFromIntS => (Cvtdq2ps, &[a]),
            Op::VToIntS => return Some(self.wide_to_int(a.shared())),
            Op::VNeg if lane.is_float() => return Some(self.with_bits(Xorps, a, sign)),
            Op::VAbs if lane.is_float() => return Some(self.with_bits(Andps, a, !sign)),
            Op::VNeg => (sized(Psubd, Psubq), &[self.typed_constant(inst.ty, 0), a]),
            Op::VAbs => (Pabsd, &[a]),
            Op::VAnd => (Andps, &[a, b]),
            Op::VOr => (Orps, &[a, b]),
            Op::VXor => (Xorps, &[a, b]),
            Op::VAndNot => (Andnps, &[b, a]),
            Op::VNot => return Some(self.with_bits(Xorps, a, -1)),
            Op::VSelect if inst.ty == Type::V512 => (Pternlogd, &[a, b, c, number(CHOOSE)]),
            Op::VSelect if self.is_mask(inst.arg(0)) != 0 => (Pblendvb, &[a, c, b, number(0)]),
            Op::VSelect => {
                (Orps, &[self.wide(Andps, false, &[a.shared(), b]), self.wide(Andnps, false, &[a.shared(), c])])
            }
            Op::VEq if lane.is_float() => (sized(Cmpps, Cmppd), &[a, b, number(EQUAL)]),
            Op::VNe if lane.is_float() => (sized(Cmpps, Cmppd), &[a, b, number(NOT_EQUAL)]),
            Op::VLt if lane.is_float() => (sized(Cmpps, Cmppd), &[a, b, number(LESS)]),
            Op::VLe if lane.is_float() => (sized(Cmpps, Cmppd), &[a, b, number(LESS_OR_EQUAL)]),
            Op::VEq => (sized(Pcmpeqd, Pcmpeqq), &[a, b]),
            Op::VLt => (sized(Pcmpgtd, Pcmpgtq), &[b, a]),
            Op::VNe | Op::VLe => {
                let form = if inst.op == Op::VNe { sized(Pcmpeqd, Pcmpeqq) } else { sized(Pcmpgtd, Pcmpgtq) };
                let opposite = self.wide(form, quad, &[a, b]);
                return Some(self.with_bits(Xorps, opposite, -1));
            }
            Op::VShl => return Some(self.wide_shift(sized(PslldImm, PsllqImm), sized(Pslld, Psllq), a, b, lane)),
            Op::VShrU => return Some(self.wide_shift(sized(PsrldImm, PsrlqImm), sized(Psrld, Psrlq), a, b, lane)),
            Op::VShrS => return Some(self.wide_shift(PsradImm, Psrad, a, b, lane)),
            Op::VSplat if lane.is_float() || self.foldable(a, lane.bits() / 8).is_some() => {
                (sized(Broadcastss, Broadcastsd), &[a])
            }
            Op::VSplat => (sized(Broadcastss, Broadcastsd), &[self.emit(sized(Movd, Movq), &[a])]),
            _ => return None,
        };
        Some(self.wide(form, quad, inputs))
    }

    /// A form at the root's width. `quad` is for lanes of 64 bits.
    fn wide(&mut self, form: Form, quad: bool, inputs: &[Input]) -> Input {
        let length = length_of(self.func.ty(self.root));
        self.emit_with(Detail { form, wide: quad, length, ..self.detail(Action::Form) }, inputs)
    }

    fn with_bits(&mut self, form: Form, vector: Input, bits: i64) -> Input {
        let constant = self.typed_constant(self.func.ty(self.root), bits);
        self.wide(form, false, &[vector, constant])
    }

    fn wide_shift(&mut self, by_constant: Form, by_register: Form, vector: Input, count: Input, lane: Lane) -> Input {
        let (quad, mask) = (lane.bits() == 64, i64::from(lane.bits() - 1));
        if let Some(count) = self.constant(count) {
            return self.wide(by_constant, quad, &[vector, Input::Immediate(count & mask)]);
        }
        let count = self.emit(Form::AndImm, &[count, Input::Immediate(mask)]);
        let count = self.emit(Form::Movd, &[count]);
        self.wide(by_register, quad, &[vector, count])
    }

    /// The instruction gives the least integer for a NaN and for what is too large.
    fn wide_to_int(&mut self, floats: Input) -> Input {
        let is_number = self.wide(Form::Cmpps, false, &[floats, floats, Input::Immediate(EQUAL)]);
        let numbers = self.wide(Form::Andps, false, &[is_number, floats]);
        let converted = self.wide(Form::Cvttps2dq, false, &[numbers]);
        let limit = i64::from(2f32.powi(31).to_bits());
        let limit = self.typed_constant(self.func.ty(self.root), limit << 32 | limit);
        let too_large = self.wide(Form::Cmpps, false, &[limit, floats, Input::Immediate(LESS_OR_EQUAL)]);
        self.wide(Form::Xorps, false, &[converted, too_large])
    }
}
