//! Lanes and shuffles.

use aloop_ir::Value;

use super::{Host, Input};
use crate::arm64::forms::Form;
use crate::selection::Choice;

/// Where a permutation takes a lane from, given that lane's number and the number of lanes in a vector.
type Source = fn(u8, u8) -> u8;

const PERMUTATIONS: [(Form, Source); 6] = [
    (Form::Zip1, |lane, lanes| lane / 2 + lane % 2 * lanes),
    (Form::Zip2, |lane, lanes| (lane + lanes) / 2 + lane % 2 * lanes),
    (Form::Uzp1, |lane, _| 2 * lane),
    (Form::Uzp2, |lane, _| 2 * lane + 1),
    (Form::Trn1, |lane, lanes| (lane & !1) + lane % 2 * lanes),
    (Form::Trn2, |lane, lanes| (lane | 1) + lane % 2 * lanes),
];

/// The forms that reverse lanes within groups of so many bytes.
const REVERSALS: [(Form, u8); 3] = [(Form::VRev16, 2), (Form::VRev32, 4), (Form::VRev64, 8)];

/// The one instruction for a choice, with its immediate. Only the bits in `mask` of a byte's number count.
fn permutation(choice: &Choice, mask: u8) -> Option<(Form, u32)> {
    let moves = |size: u8, source: &dyn Fn(u8) -> u8| {
        (0..16).all(|byte| choice[usize::from(byte)] == ((source(byte >> size) << size) + byte % (1 << size)) & mask)
    };
    if choice[0] < 16 && moves(0, &|byte| byte + choice[0]) {
        return Some((Form::Ext, u32::from(choice[0]) << 11));
    }
    (0..4u8).rev().find_map(|size| {
        let first = choice[0] >> size;
        if choice[0] < 16 && moves(size, &|_| first) {
            return Some((Form::DupLane, u32::from(2 * first + 1) << size));
        }
        let reversal =
            REVERSALS.iter().find(|(_, group)| group >> size > 1 && moves(size, &|lane| lane ^ ((group >> size) - 1)));
        let other = || PERMUTATIONS.iter().find(|(_, source)| moves(size, &|lane| source(lane, 16 >> size)));
        Some((reversal.map(|it| it.0).or_else(|| other().map(|it| it.0))?, size.into()))
    })
}

impl Host<'_> {
    pub(super) fn lane_bits(&self, value: Value) -> i64 {
        self.func[value].lane().bits().into()
    }

    pub(super) fn has_floats(&self, value: Value) -> i64 {
        self.func[value].lane().is_float().into()
    }

    pub(super) fn size(&self, value: Value) -> i64 {
        i64::from((self.lane_bits(value) / 8).ilog2()) - 2 * self.has_floats(value)
    }

    pub(super) fn element(&self, value: Value) -> i64 {
        (2 * self.lane_index(value) + 1) * self.lane_bits(value) / 8
    }

    pub(super) fn shuffle(&mut self, left: Input, right: Input, choice: Input) -> Input {
        let bits = choice.value().and_then(|choice| self.func.constant_value(choice));
        let mut choice: Choice = bits.expect("the verifier demands a constant").to_le_bytes();
        let mut sources = [left.shared(), right.shared()];
        if choice[0] >= 16 {
            (choice, sources) = (choice.map(|byte| byte ^ 16), [sources[1], sources[0]]);
        }
        let has_one_source = sources[0] == sources[1] || choice.iter().all(|&byte| byte < 16);
        if has_one_source {
            (choice, sources[1]) = (choice.map(|byte| byte & 15), sources[0]);
        }
        if let Some((form, immediate)) = permutation(&choice, if has_one_source { 15 } else { 31 }) {
            return self.emit_with(form, &sources[..form.encoding().inputs.len()], immediate);
        }
        let mut table = |choice: Choice| Input::Shared(self.func.vector_constant(u128::from_le_bytes(choice)));
        let (low, high) = (table(choice), table(choice.map(|byte| byte ^ 16)));
        let partial = self.emit(Form::Tbl, &[sources[0], low]);
        if has_one_source { partial } else { self.emit(Form::Tbx, &[partial, sources[1], high]) }
    }
}
