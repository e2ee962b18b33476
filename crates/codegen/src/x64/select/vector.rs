//! Blends and shuffles.

use aloop_ir::{Op, Value};

use super::{Host, Input};
use crate::selection::{Choice, whole_lanes};
use crate::x64::forms::Form;

const INTERLEAVES: [(Form, u8, u8); 8] = [
    (Form::Punpcklbw, 1, 0),
    (Form::Punpcklwd, 2, 0),
    (Form::Punpckldq, 4, 0),
    (Form::Punpcklqdq, 8, 0),
    (Form::Punpckhbw, 1, 8),
    (Form::Punpckhwd, 2, 8),
    (Form::Punpckhdq, 4, 8),
    (Form::Punpckhqdq, 8, 8),
];

fn two_bits_each(lanes: [u8; 4]) -> Input {
    Input::Immediate(lanes.iter().rev().fold(0, |bits, lane| bits << 2 | i64::from(lane & 3)))
}

impl Host<'_> {
    pub(super) fn invert(&mut self, vector: Input) -> Input {
        let ones = self.splat8(-1);
        self.emit(Form::Pxor, &[vector, ones])
    }

    /// Bits of `chosen` where the mask has ones, and of `otherwise` elsewhere.
    pub(super) fn blend(&mut self, mask: Input, chosen: Input, otherwise: Input) -> Input {
        let kept = self.emit(Form::Andps, &[mask.shared(), chosen]);
        let rest = self.emit(Form::Andnps, &[mask.shared(), otherwise]);
        self.emit(Form::Orps, &[kept, rest])
    }

    /// As [`Self::blend`], for a mask whose lanes of `lane_bytes` are all ones or all zeros.
    pub(super) fn blend_lanes(&mut self, lane_bytes: i64, mask: Input, chosen: Input, otherwise: Input) -> Input {
        let is_zero = |input| self.inst_of(input).is_some_and(|inst| inst.op == Op::Const && inst.constant_bits() == 0);
        let form = match lane_bytes {
            _ if is_zero(otherwise) => return self.emit(Form::Andps, &[mask, chosen]),
            _ if is_zero(chosen) => return self.emit(Form::Andnps, &[mask, otherwise]),
            _ if self.v3() == 0 => return self.blend(mask, chosen, otherwise),
            4 => Form::Blendvps,
            8 => Form::Blendvpd,
            _ => Form::Pblendvb,
        };
        self.emit(form, &[mask, otherwise, chosen, Input::Immediate(0)])
    }

    /// Whether a vector is the result of a comparison.
    pub(super) fn is_mask(&self, value: Value) -> i64 {
        i64::from(matches!(self.func[value].op, Op::VEq | Op::VNe | Op::VLt | Op::VLe | Op::VLtU | Op::VLeU))
    }

    pub(super) fn shuffle(&mut self, first: Input, second: Input, choice: Input) -> Input {
        let bits =
            choice.value().and_then(|value| self.func.vector_bits(value)).expect("a shuffle's choice is constant");
        let choice: Choice = bits.to_le_bytes();
        let is_zero = |input: Input| input.value().and_then(|value| self.func.vector_bits(value)) == Some(0);
        let (first_is_zero, second_is_zero) = (is_zero(first), is_zero(second));
        let swapped = choice.map(|byte| byte ^ 16);
        if first.value() == second.value() || choice.iter().all(|&byte| byte < 16) {
            return self.permute(first, choice.map(|byte| byte & 15));
        }
        if swapped.iter().all(|&byte| byte < 16) {
            return self.permute(second, swapped);
        }
        if let Some(result) =
            self.shuffle_in_one(first, second, &choice).or_else(|| self.shuffle_in_one(second, first, &swapped))
        {
            return result;
        }
        match (first_is_zero, second_is_zero) {
            (true, _) => self.pick_bytes(second, swapped),
            (_, true) => self.pick_bytes(first, choice),
            _ => {
                let parts = [self.pick_bytes(first, choice), self.pick_bytes(second, swapped)];
                self.emit(Form::Por, &parts)
            }
        }
    }

    /// Bytes of one vector, and zero where the choice is 16 or more.
    fn pick_bytes(&mut self, source: Input, choice: Choice) -> Input {
        let control =
            self.func.vector_constant(u128::from_le_bytes(choice.map(|byte| if byte < 16 { byte } else { 0x80 })));
        self.emit(Form::Pshufb, &[source, Input::Shared(control)])
    }

    fn permute(&mut self, source: Input, choice: Choice) -> Input {
        match whole_lanes::<4>(&choice) {
            Some(lanes) => self.emit(Form::Pshufd, &[source, two_bits_each(lanes)]),
            None => self.pick_bytes(source, choice),
        }
    }

    fn shuffle_in_one(&mut self, first: Input, second: Input, choice: &Choice) -> Option<Input> {
        let is = |source_of: &dyn Fn(u8) -> u8| (0..16).all(|byte| choice[usize::from(byte)] == source_of(byte));
        for (form, size, start) in INTERLEAVES {
            if is(&|byte| start + byte / (2 * size) * size + byte % size + byte / size % 2 * 16) {
                return Some(self.emit(form, &[first, second]));
            }
        }
        if is(&|byte| choice[0] + byte) {
            return Some(self.emit(Form::Palignr, &[second, first, Input::Immediate(choice[0].into())]));
        }
        if let Some(lanes) =
            whole_lanes::<8>(choice).filter(|lanes| (0..).zip(lanes).all(|(lane, from)| from & 7 == lane))
        {
            let from_second = lanes.iter().rev().fold(0, |bits, lane| bits << 1 | i64::from(lane >> 3));
            return Some(self.emit(Form::Pblendw, &[first, second, Input::Immediate(from_second)]));
        }
        let lanes =
            whole_lanes::<4>(choice).filter(|lanes| lanes.map(|lane| lane >= 4) == [false, false, true, true])?;
        Some(self.emit(Form::Shufps, &[first, second, two_bits_each(lanes)]))
    }
}
