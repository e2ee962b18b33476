//! Division by a constant, as multiplication by its reciprocal (Granlund and Montgomery).
//!
//! Let `m` be `2^p / d` rounded up, and `e = m * d - 2^p`. Then `x * m / 2^p` exceeds `x / d` by `x * e / (d * 2^p)`.
//! While `x * e < 2^p` that is less than `1 / d`, so both round down to the same integer.

use aloop_ir::{Inst, Op, Type, Value};

use super::Walk;
use super::facts::Fact;

/// `2^precision / divisor` rounded up, if that is exact enough for dividends up to `most`.
fn reciprocal(divisor: u64, precision: u32, most: u64) -> Option<u128> {
    let (power, divisor) = (1u128 << precision, u128::from(divisor));
    let factor = power.div_ceil(divisor);
    ((factor * divisor - power) * u128::from(most) < power).then_some(factor)
}

impl Walk<'_> {
    pub(super) fn divide(&mut self, inst: Inst) -> Option<Value> {
        let (dividend, ty) = (inst.arg(0), inst.ty);
        let is_natural = self.fact(dividend).low >= 0 && self.fact(inst.arg(1)).low >= 0;
        let is_signed = matches!(inst.op, Op::DivS | Op::RemS) && !is_natural;
        let wants_quotient = matches!(inst.op, Op::DivS | Op::DivU);
        let divisor = self.func.int_constant(inst.arg(1)).filter(|&divisor| divisor != 0)?;
        let quotient = match ty.unsigned(divisor) {
            _ if inst.op == Op::DivS && divisor == -1 => return None,
            power if !self.machine_idioms && (is_signed || !power.is_power_of_two()) => return None,
            _ if is_signed => self.signed_quotient(dividend, divisor),
            power if power.is_power_of_two() && !wants_quotient => {
                return Some(self.binary_constant(Op::And, dividend, divisor.wrapping_sub(1)));
            }
            divisor => self.unsigned_quotient(dividend, divisor),
        };
        if wants_quotient {
            return Some(quotient);
        }
        let product = self.binary(Op::Mul, quotient, inst.arg(1));
        let remainder = self.binary(Op::Sub, dividend, product);
        self.refine(remainder, Fact::of(&inst, |arg| self.fact(arg)));
        Some(remainder)
    }

    fn unsigned_quotient(&mut self, dividend: Value, divisor: u64) -> Value {
        let (ty, fact, log) = (self.func.ty(dividend), self.fact(dividend), divisor.ilog2());
        if divisor.is_power_of_two() {
            return self.binary_constant(Op::ShrU, dividend, log.into());
        }
        if log == ty.bits() - 1 {
            let divisor = self.constant(ty, divisor as i64);
            let fits = self.build(Inst::new(Op::LeU, Type::I32, &[divisor, dividend]));
            return self.resize(Op::Zext, ty, fits);
        }
        let most = ty.unsigned(if fact.low >= 0 { fact.high } else { -1 });
        let wide = self.resize(Op::Zext, Type::I64, dividend);
        let short = reciprocal(divisor, 32 + log, most).filter(|_| most <= u32::MAX.into());
        let quotient = if let Some(factor) = short {
            let product = self.binary_constant(Op::Mul, wide, factor as i64);
            // A divisor of over 32 bits leaves nothing.
            if log < 32 { self.binary_constant(Op::ShrU, product, (32 + log).into()) } else { self.zeros[1] }
        } else if let Some((shift, factor)) =
            [0, log].iter().find_map(|&shift| Some((shift, reciprocal(divisor, 64 + shift, most)?)))
        {
            let high = self.binary_constant(Op::MulHighU, wide, factor as i64);
            self.binary_constant(Op::ShrU, high, shift.into())
        } else {
            // The factor has 65 bits. Its top one adds the dividend, in a way that cannot overflow.
            let high = self.binary_constant(Op::MulHighU, wide, (1u128 << (65 + log)).div_ceil(divisor.into()) as i64);
            let rest = self.binary(Op::Sub, wide, high);
            let half = self.binary_constant(Op::ShrU, rest, 1);
            let mean = self.binary(Op::Add, half, high);
            self.binary_constant(Op::ShrU, mean, log.into())
        };
        self.resize(Op::Wrap, ty, quotient)
    }

    fn signed_quotient(&mut self, dividend: Value, divisor: i64) -> Value {
        let (ty, magnitude) = (self.func.ty(dividend), divisor.unsigned_abs());
        let (bits, log) = (ty.bits(), magnitude.ilog2());
        let sign = self.binary_constant(Op::ShrS, dividend, (bits - 1).into());
        let quotient = if magnitude == 1 {
            dividend
        } else if magnitude.is_power_of_two() {
            // Shifting rounds down, so a negative dividend is first raised by one less than the divisor.
            let bias = self.binary_constant(Op::ShrU, sign, (bits - log).into());
            let raised = self.binary(Op::Add, dividend, bias);
            self.binary_constant(Op::ShrS, raised, log.into())
        } else {
            let floor = self.scaled_floor(dividend, magnitude);
            self.binary(Op::Sub, floor, sign)
        };
        if divisor < 0 { self.binary_constant(Op::Mul, quotient, -1) } else { quotient }
    }

    /// The quotient, less one if the dividend is negative.
    fn scaled_floor(&mut self, dividend: Value, divisor: u64) -> Value {
        let (ty, log) = (self.func.ty(dividend), divisor.ilog2());
        let (most, precision) = (1 << (ty.bits() - 1), ty.bits() + log);
        let short = reciprocal(divisor, precision - 1, most).map(|factor| (factor, precision - 1));
        let (factor, precision) = short.unwrap_or(((1u128 << precision).div_ceil(divisor.into()), precision));
        if ty == Type::I32 {
            let wide = self.unary(Op::Sext, Type::I64, dividend);
            let product = self.binary_constant(Op::Mul, wide, factor as i64);
            let shifted = self.binary_constant(Op::ShrS, product, precision.into());
            return self.unary(Op::Wrap, ty, shifted);
        }
        // A factor with its top bit set is taken as 2^64 too low.
        let high = self.binary_constant(Op::MulHighS, dividend, factor as i64);
        let high = if short.is_some() { high } else { self.binary(Op::Add, high, dividend) };
        self.binary_constant(Op::ShrS, high, (precision - 64).into())
    }

    fn resize(&mut self, op: Op, ty: Type, value: Value) -> Value {
        if self.func.ty(value) == ty { value } else { self.unary(op, ty, value) }
    }
}
