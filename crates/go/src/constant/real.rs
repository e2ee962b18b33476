//! Real numbers for constants: exact fractions while they are of a sensible size, and 512-bit floats beyond that.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed, ToPrimitive, Zero};

const EXACT_BITS: u64 = 8192;
const ROUNDED_BITS: u64 = 512;
/// The largest power of two. Anything smaller than its inverse is zero.
const MAX_MAGNITUDE: i64 = i32::MAX as i64;

/// `numerator / denominator × 2^exponent`, where the first two are odd and share no factor, unless it is zero.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Real {
    numerator: BigInt,
    denominator: BigInt,
    exponent: i64,
}

impl From<BigInt> for Real {
    fn from(value: BigInt) -> Self {
        Self::new(value, BigInt::one(), 0)
    }
}

impl Real {
    pub fn zero() -> Self {
        Self { numerator: BigInt::zero(), denominator: BigInt::one(), exponent: 0 }
    }

    /// The denominator must be odd and positive.
    pub(super) fn new(mut numerator: BigInt, mut denominator: BigInt, exponent: i64) -> Self {
        let Some(twos) = numerator.trailing_zeros() else { return Self::zero() };
        numerator >>= twos;
        if !denominator.is_one() {
            let common = match (numerator.magnitude().to_u128(), denominator.to_u128()) {
                (Some(left), Some(right)) => left.gcd(&right).into(),
                _ => (&numerator % &denominator).gcd(&denominator),
            };
            (numerator, denominator) = (numerator / &common, denominator / common);
        }
        // Clamping keeps a value that is already too large from overflowing the arithmetic.
        let real = Self { numerator, denominator, exponent: (exponent + twos as i64).min(4 * MAX_MAGNITUDE) };
        match real.numerator.bits().max(real.denominator.bits()) {
            _ if real.magnitude() < -MAX_MAGNITUDE => Self::zero(),
            0..=EXACT_BITS => real,
            _ => real.round(ROUNDED_BITS, i64::MIN),
        }
    }

    /// `digits × 10^exponent`.
    pub(super) fn decimal(digits: BigInt, exponent: i64) -> Self {
        let (mut power, mut square, mut rest) =
            (Self::from(BigInt::one()), Self::from(BigInt::from(10)), exponent.unsigned_abs());
        while rest > 0 {
            if rest & 1 == 1 {
                power = power.mul(&square);
            }
            (square, rest) = (square.mul(&square), rest / 2);
        }
        if exponent < 0 { Self::from(digits).div(&power) } else { Self::from(digits).mul(&power) }
    }

    pub fn is_zero(&self) -> bool {
        self.numerator.is_zero()
    }

    /// The logarithm to base 2, give or take one.
    fn magnitude(&self) -> i64 {
        self.numerator.bits() as i64 - self.denominator.bits() as i64 + self.exponent
    }

    pub(super) fn overflows(&self) -> bool {
        self.magnitude() > MAX_MAGNITUDE
    }

    pub(super) fn neg(&self) -> Self {
        Self { numerator: -&self.numerator, ..self.clone() }
    }

    pub(super) fn add(&self, other: &Self) -> Self {
        let gap = self.magnitude() - other.magnitude();
        if self.is_zero() || other.is_zero() || gap.unsigned_abs() > 2 * EXACT_BITS {
            return if other.is_zero() || !self.is_zero() && gap > 0 { self.clone() } else { other.clone() };
        }
        let exponent = self.exponent.min(other.exponent);
        let scaled = |one: &Self, other: &Self| (&one.numerator * &other.denominator) << (one.exponent - exponent);
        Self::new(scaled(self, other) + scaled(other, self), &self.denominator * &other.denominator, exponent)
    }

    pub(super) fn sub(&self, other: &Self) -> Self {
        self.add(&other.neg())
    }

    pub(super) fn mul(&self, other: &Self) -> Self {
        let exponent = self.exponent + other.exponent;
        Self::new(&self.numerator * &other.numerator, &self.denominator * &other.denominator, exponent)
    }

    /// The divisor must not be zero.
    pub(super) fn div(&self, other: &Self) -> Self {
        let numerator = &self.numerator * &other.denominator * other.numerator.signum();
        Self::new(numerator, &self.denominator * other.numerator.abs(), self.exponent - other.exponent)
    }

    pub(super) fn compare(&self, other: &Self) -> Ordering {
        self.sub(other).numerator.cmp(&BigInt::zero())
    }

    /// The value, if it is an integer that is not absurdly large.
    pub(super) fn to_integer(&self) -> Option<BigInt> {
        let is_integer = self.denominator.is_one() && (0..=EXACT_BITS as i64).contains(&self.exponent);
        is_integer.then(|| &self.numerator << self.exponent)
    }

    /// Rounds to nearest even, with a mantissa of `bits` whose last bit is worth at least `2^least_exponent`.
    fn round(&self, bits: u64, least_exponent: i64) -> Self {
        if self.denominator.is_one() && self.numerator.bits() <= bits && self.exponent >= least_exponent {
            return self.clone();
        }
        if self.magnitude() + 2 < least_exponent {
            return Self::zero();
        }
        let divide = |exponent: i64| {
            let shift = self.exponent - exponent;
            let divisor = &self.denominator << (-shift).max(0);
            let (quotient, remainder) = (self.numerator.abs() << shift.max(0)).div_rem(&divisor);
            (quotient, (remainder * 2u8).cmp(&divisor))
        };
        let mut exponent = (self.magnitude() - bits as i64).max(least_exponent);
        let (mut mantissa, mut half) = divide(exponent);
        if mantissa.bits() > bits {
            exponent += 1;
            (mantissa, half) = divide(exponent);
        }
        if half.is_gt() || half.is_eq() && mantissa.is_odd() {
            mantissa += 1u8;
        }
        Self::new(mantissa * self.numerator.signum(), BigInt::one(), exponent)
    }

    /// The nearest float of 32 or 64 bits, unless that is infinite.
    pub(super) fn to_float(&self, width: u32) -> Option<Self> {
        let (bits, least, most) = if width == 32 { (24, -149, 128) } else { (53, -1074, 1024) };
        Some(self.round(bits, least)).filter(|rounded| rounded.magnitude() < most)
    }

    pub fn to_f64(&self) -> f64 {
        let Some(rounded) = self.to_float(64) else {
            return if self.numerator.is_negative() { f64::NEG_INFINITY } else { f64::INFINITY };
        };
        // Two steps, since the whole power of two may be subnormal.
        let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
        let half = rounded.exponent / 2;
        rounded.numerator.to_i64().unwrap_or(0) as f64 * power(half) * power(rounded.exponent - half)
    }

    pub fn to_f32(&self) -> f32 {
        self.to_float(32).as_ref().unwrap_or(self).to_f64() as f32
    }
}

impl std::fmt::Display for Real {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.to_f64() {
            value if self.is_zero() || (1e-4..1e21).contains(&value.abs()) => write!(out, "{value}"),
            value if value.is_normal() => write!(out, "{value:e}"),
            value => {
                let sign = if value.is_sign_negative() { "-" } else { "" };
                write!(out, "about {sign}1e{:.0}", self.magnitude() as f64 * std::f64::consts::LOG10_2)
            }
        }
    }
}
