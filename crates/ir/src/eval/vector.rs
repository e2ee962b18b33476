//! Operations on vectors, mostly in terms of those on their lanes.

use super::{Bits, scalar, signed, truncate};
use crate::{Inst, Op};

fn lane(vector: Bits, bits: u32, index: u32) -> u64 {
    truncate((vector >> (bits * index)) as u64, bits)
}

fn assemble(bits: u32, lane_at: impl Fn(u32) -> u64) -> Bits {
    (0..128 / bits).fold(0, |vector, index| vector | Bits::from(truncate(lane_at(index), bits)) << (bits * index))
}

fn saturate_signed(value: i64, bits: u32) -> u64 {
    value.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1) as u64
}

fn saturate_unsigned(value: i64, bits: u32) -> u64 {
    value.clamp(0, (1 << bits) - 1) as u64
}

pub(super) fn evaluate(inst: &Inst, a: Bits, b: Bits, c: Bits) -> Bits {
    let (op, bits) = (inst.op, inst.lane().bits());
    let count = 128 / bits;
    let unsigned_at = |index| lane(a, bits, index);
    let signed_at = |vector, index| signed(lane(vector, bits, index), bits);
    let both_at = |index| signed_at(if index < count { a } else { b }, index % count);
    let convert = |op, from: u32, to: u32| {
        let convert_lane = |index| scalar::convert(op, from, to, lane(a, from, index)).expect("it saturates");
        assemble(to, |index| if index < 128 / from { convert_lane(index) } else { 0 })
    };
    match op {
        Op::VAnd => a & b,
        Op::VOr => a | b,
        Op::VXor => a ^ b,
        Op::VAndNot => a & !b,
        Op::VNot => !a,
        Op::VSelect => a & b | !a & c,
        Op::VShl => assemble(bits, |index| unsigned_at(index) << (b as u32 % bits)),
        Op::VShrS => assemble(bits, |index| (signed_at(a, index) >> (b as u32 % bits)) as u64),
        Op::VShrU => assemble(bits, |index| unsigned_at(index) >> (b as u32 % bits)),
        Op::VSplat => assemble(bits, |_| a as u64),
        Op::VFromScalar => a,
        Op::VExtract => unsigned_at(inst.lane_index().into()).into(),
        Op::VInsert => {
            assemble(bits, |index| if index == inst.lane_index().into() { b as u64 } else { unsigned_at(index) })
        }
        Op::VShuffle => assemble(8, |index| match lane(c, 8, index) as u32 {
            choice @ ..16 => lane(a, 8, choice),
            choice => lane(b, 8, choice - 16),
        }),
        Op::VSwizzle => assemble(8, |index| match lane(b, 8, index) as u32 {
            choice @ ..16 => lane(a, 8, choice),
            _ => 0,
        }),
        Op::VAnyTrue => (a != 0).into(),
        Op::VAllTrue => (0..count).all(|index| unsigned_at(index) != 0).into(),
        Op::VBitmask => (0..count).map(|index| Bits::from(signed_at(a, index) < 0) << index).sum(),
        Op::VNarrowS => assemble(bits / 2, |index| saturate_signed(both_at(index), bits / 2)),
        Op::VNarrowU => assemble(bits / 2, |index| saturate_unsigned(both_at(index), bits / 2)),
        Op::VWidenLowS => assemble(bits * 2, |index| signed_at(a, index) as u64),
        Op::VWidenLowU => assemble(bits * 2, unsigned_at),
        Op::VWidenHighS => assemble(bits * 2, |index| signed_at(a, index + count / 2) as u64),
        Op::VWidenHighU => assemble(bits * 2, |index| unsigned_at(index + count / 2)),
        Op::VAddPairsS => assemble(bits * 2, |index| (signed_at(a, 2 * index) + signed_at(a, 2 * index + 1)) as u64),
        Op::VAddPairsU => assemble(bits * 2, |index| unsigned_at(2 * index) + unsigned_at(2 * index + 1)),
        Op::VDot => {
            let product = |index| signed_at(a, index) * signed_at(b, index);
            assemble(bits * 2, |index| (product(2 * index) + product(2 * index + 1)) as u64)
        }
        Op::VFromIntS => convert(Op::FromIntS, 32, bits),
        Op::VFromIntU => convert(Op::FromIntU, 32, bits),
        Op::VToIntS => convert(Op::ToIntSatS, bits, 32),
        Op::VToIntU => convert(Op::ToIntSatU, bits, 32),
        Op::VPromote => convert(Op::Promote, 32, 64),
        Op::VDemote => convert(Op::Demote, 64, 32),
        _ if inst.lane().is_float() => {
            assemble(bits, |index| float_lane(op, bits, [a, b, c].map(|v| lane(v, bits, index))))
        }
        _ => assemble(bits, |index| integer_lane(op, bits, unsigned_at(index), lane(b, bits, index))),
    }
}

fn mask(condition: bool) -> u64 {
    u64::from(condition).wrapping_neg()
}

fn integer_lane(op: Op, bits: u32, a: u64, b: u64) -> u64 {
    let (x, y) = (signed(a, bits), signed(b, bits));
    match op {
        Op::VAdd => a.wrapping_add(b),
        Op::VSub => a.wrapping_sub(b),
        Op::VMul => a.wrapping_mul(b),
        Op::VNeg => a.wrapping_neg(),
        Op::VAbs => x.unsigned_abs(),
        Op::VMinS => x.min(y) as u64,
        Op::VMinU => a.min(b),
        Op::VMaxS => x.max(y) as u64,
        Op::VMaxU => a.max(b),
        Op::VAddSatS => saturate_signed(x + y, bits),
        Op::VAddSatU => saturate_unsigned((a + b) as i64, bits),
        Op::VSubSatS => saturate_signed(x - y, bits),
        Op::VSubSatU => a.saturating_sub(b),
        Op::VAvgU => (a + b).div_ceil(2),
        Op::VQ15Mul => saturate_signed((x * y + 0x4000) >> 15, bits),
        Op::VPopcnt => a.count_ones().into(),
        Op::VEq => mask(a == b),
        Op::VNe => mask(a != b),
        Op::VLt => mask(x < y),
        Op::VLe => mask(x <= y),
        Op::VLtU => mask(a < b),
        Op::VLeU => mask(a <= b),
        _ => unreachable!("{op} has no integer lanes"),
    }
}

fn float_lane(op: Op, bits: u32, [a, b, c]: [u64; 3]) -> u64 {
    let compute = |op| scalar::float(op, bits, a, b);
    let compare = |op| mask(scalar::compare_floats(op, bits, a, b));
    match op {
        Op::VAdd => compute(Op::FAdd),
        Op::VSub => compute(Op::FSub),
        Op::VMul => compute(Op::FMul),
        Op::VDiv => compute(Op::FDiv),
        Op::VNeg => compute(Op::FNeg),
        Op::VAbs => compute(Op::FAbs),
        Op::VSqrt => compute(Op::FSqrt),
        Op::VMin => compute(Op::FMin),
        Op::VMax => compute(Op::FMax),
        Op::VCeil => compute(Op::FCeil),
        Op::VFloor => compute(Op::FFloor),
        Op::VTrunc => compute(Op::FTrunc),
        Op::VNearest => compute(Op::FNearest),
        Op::VFma => scalar::fused_multiply_add(bits, a, b, c),
        Op::VPickMin if scalar::compare_floats(Op::FLt, bits, b, a) => b,
        Op::VPickMax if scalar::compare_floats(Op::FLt, bits, a, b) => b,
        Op::VPickMin | Op::VPickMax => a,
        Op::VEq => compare(Op::FEq),
        Op::VNe => compare(Op::FNe),
        Op::VLt => compare(Op::FLt),
        Op::VLe => compare(Op::FLe),
        _ => unreachable!("{op} has no float lanes"),
    }
}
