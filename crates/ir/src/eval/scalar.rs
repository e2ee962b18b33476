//! Operations on one integer or float of a given width. Operands are zero-extended; results may need truncating.

use super::{signed, truncate};
use crate::{Op, TrapCode};

pub(super) fn integer(op: Op, bits: u32, a: u64, b: u64) -> Result<u64, TrapCode> {
    let (signed_a, signed_b) = (signed(a, bits), signed(b, bits));
    let count = b as u32 % bits;
    let rest = (bits - count) % bits;
    Ok(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::MulHighS => ((i128::from(signed_a) * i128::from(signed_b)) >> bits) as u64,
        Op::MulHighU => ((u128::from(a) * u128::from(b)) >> bits) as u64,
        Op::DivS | Op::DivU | Op::RemS | Op::RemU if b == 0 => return Err(TrapCode::DivisionByZero),
        Op::DivS if signed_b == -1 && a == 1 << (bits - 1) => return Err(TrapCode::IntegerOverflow),
        Op::DivS => (signed_a / signed_b) as u64,
        Op::DivU => a / b,
        Op::RemS => signed_a.wrapping_rem(signed_b) as u64,
        Op::RemU => a % b,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a << count,
        Op::ShrS => (signed_a >> count) as u64,
        Op::ShrU => a >> count,
        Op::Rotl => a << count | a >> rest,
        Op::Rotr => a >> count | a << rest,
        Op::Clz => (a.leading_zeros() - (64 - bits)).into(),
        Op::Ctz => a.trailing_zeros().min(bits).into(),
        Op::Popcnt => a.count_ones().into(),
        Op::Bswap => a.swap_bytes() >> (64 - bits),
        Op::Sext8 => signed(a, 8) as u64,
        Op::Sext16 => signed(a, 16) as u64,
        _ => unreachable!("{op} is no integer operation"),
    })
}

pub(super) fn compare_integers(op: Op, bits: u32, a: u64, b: u64) -> bool {
    match op {
        Op::Eq => a == b,
        Op::Ne => a != b,
        Op::LtS => signed(a, bits) < signed(b, bits),
        Op::LtU => a < b,
        Op::LeS => signed(a, bits) <= signed(b, bits),
        Op::LeU => a <= b,
        _ => unreachable!("{op} is no integer comparison"),
    }
}

/// An f64 has over twice the precision of an f32, so computing in it and rounding again gives the f32 result.
pub(super) fn decode(value: u64, bits: u32) -> f64 {
    if bits == 32 { f32::from_bits(value as u32).into() } else { f64::from_bits(value) }
}

pub(super) fn encode(value: f64, bits: u32) -> u64 {
    match (bits, value.is_nan()) {
        (32, true) => 0x7fc0_0000,
        (32, false) => (value as f32).to_bits().into(),
        (_, true) => 0x7ff8 << 48,
        (_, false) => value.to_bits(),
    }
}

pub(super) fn float(op: Op, bits: u32, a: u64, b: u64) -> u64 {
    let sign = 1 << (bits - 1);
    let (x, y) = (decode(a, bits), decode(b, bits));
    let result = match op {
        Op::FNeg => return a ^ sign,
        Op::FAbs => return a & !sign,
        Op::FCopysign => return a & !sign | b & sign,
        Op::FAdd => x + y,
        Op::FSub => x - y,
        Op::FMul => x * y,
        Op::FDiv => x / y,
        Op::FMin | Op::FMax if x.is_nan() || y.is_nan() => f64::NAN,
        Op::FMin => std::cmp::min_by(x, y, f64::total_cmp),
        Op::FMax => std::cmp::max_by(x, y, f64::total_cmp),
        Op::FSqrt => x.sqrt(),
        Op::FCeil => x.ceil(),
        Op::FFloor => x.floor(),
        Op::FTrunc => x.trunc(),
        Op::FNearest => x.round_ties_even(),
        _ => unreachable!("{op} is no float operation"),
    };
    encode(result, bits)
}

pub(super) fn fused_multiply_add(bits: u32, a: u64, b: u64, c: u64) -> u64 {
    let [x, y, z] = [a, b, c].map(|value| decode(value, bits));
    encode(if bits == 32 { (x as f32).mul_add(y as f32, z as f32).into() } else { x.mul_add(y, z) }, bits)
}

pub(super) fn compare_floats(op: Op, bits: u32, a: u64, b: u64) -> bool {
    let (x, y) = (decode(a, bits), decode(b, bits));
    match op {
        Op::FEq => x == y,
        Op::FNe => x != y,
        Op::FLt => x < y,
        Op::FLe => x <= y,
        _ => unreachable!("{op} is no float comparison"),
    }
}

pub(super) fn convert(op: Op, from: u32, to: u32, a: u64) -> Result<u64, TrapCode> {
    let from_int = |value: i128| if to == 32 { (value as f32).to_bits().into() } else { (value as f64).to_bits() };
    Ok(match op {
        Op::Zext | Op::Bitcast => a,
        Op::Wrap => truncate(a, to),
        Op::Sext => signed(a, from) as u64,
        Op::Promote | Op::Demote => encode(decode(a, from), to),
        Op::FromIntS => from_int(signed(a, from).into()),
        Op::FromIntU => from_int(a.into()),
        Op::ToIntS | Op::ToIntU | Op::ToIntSatS | Op::ToIntSatU => {
            let least = if matches!(op, Op::ToIntS | Op::ToIntSatS) { -1 << (to - 1) } else { 0 };
            let exact = decode(a, from) as i128;
            let saturated = exact.clamp(least, least + (1 << to) - 1);
            match op.can_trap() {
                true if decode(a, from).is_nan() => return Err(TrapCode::InvalidConversion),
                true if saturated != exact => return Err(TrapCode::IntegerOverflow),
                _ => saturated as u64,
            }
        }
        _ => unreachable!("{op} is no conversion"),
    })
}
