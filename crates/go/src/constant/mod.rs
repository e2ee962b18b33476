//! The values of constants, and exact arithmetic on them.

mod real;
mod text;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use aloop_go_syntax::{Token, literal};
use num_bigint::BigInt;
use num_traits::{One, ToPrimitive};

pub use real::Real;
pub use text::Text;

use crate::types::Basic;

const MAX_INTEGER_BITS: u64 = 512;
const MAX_LITERAL_BYTES: usize = 10_000;
const MAX_STRING_BYTES: u64 = 2_000_000_000;

/// A constant of an integer type is always `Int` or `Big`, of a float type `Real`, and of a complex type `Complex`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Bool(bool),
    Int(i64),
    /// Only what does not fit `Int`.
    Big(Arc<BigInt>),
    Real(Arc<Real>),
    Complex(Arc<[Real; 2]>),
    String(Arc<Text>),
}

impl From<BigInt> for Value {
    fn from(value: BigInt) -> Self {
        value.to_i64().map_or_else(|| Self::Big(value.into()), Self::Int)
    }
}

impl From<Real> for Value {
    fn from(value: Real) -> Self {
        Self::Real(value.into())
    }
}

impl Value {
    pub(crate) fn string(bytes: Vec<u8>) -> Self {
        Self::String(Text::new(bytes))
    }

    /// The value of a well-formed literal, unless it is too long.
    pub(crate) fn of_literal(token: Token, text: &[u8]) -> Option<Self> {
        match token {
            Token::String => return Some(Self::string(literal::string_value(text))),
            Token::Rune => return Some(Self::Int(literal::rune_value(text).into())),
            _ if text.len() > MAX_LITERAL_BYTES => return None,
            _ => {}
        }
        let number = literal::number(text);
        let digits = || number.whole.iter().chain(number.fraction).filter_map(|&byte| char::from(byte).to_digit(16));
        let small =
            digits().try_fold(0i64, |sum, digit| sum.checked_mul(number.radix.into())?.checked_add(digit.into()));
        let mantissa = match small {
            Some(small) if token == Token::Int => return Some(Self::Int(small)),
            Some(small) => small.into(),
            None => digits().fold(BigInt::ZERO, |sum, digit| sum * number.radix + digit),
        };
        if token == Token::Int {
            return Some(mantissa.into());
        }
        let exponent_digits = number.exponent.iter().filter(|byte| byte.is_ascii_digit());
        let size = exponent_digits.fold(0i64, |sum, digit| (sum * 10 + i64::from(digit - b'0')).min(1 << 33));
        let exponent = if number.exponent.starts_with(b"-") { -size } else { size };
        let places = number.fraction.iter().filter(|&&byte| byte != b'_').count() as i64;
        let real = match number.radix {
            10 => Real::decimal(mantissa, exponent - places),
            _ => Real::new(mantissa, BigInt::one(), exponent - 4 * places),
        };
        Some(if token == Token::Float { real.into() } else { Self::Complex([Real::zero(), real].into()) })
    }

    /// Whether it is beyond what any constant may be.
    pub(crate) fn overflows(&self) -> bool {
        match self {
            Self::Bool(_) | Self::Int(_) => false,
            Self::Big(big) => big.bits() > MAX_INTEGER_BITS,
            Self::Real(real) => real.overflows(),
            Self::Complex(parts) => parts.iter().any(Real::overflows),
            Self::String(text) => text.size() > MAX_STRING_BYTES,
        }
    }

    fn big(&self) -> Option<BigInt> {
        match self {
            Self::Int(small) => Some((*small).into()),
            Self::Big(big) => Some((**big).clone()),
            _ => None,
        }
    }

    /// The same number as `Int` or `Big`, if it is an integer.
    pub fn to_integer(&self) -> Option<Self> {
        match self {
            Self::Int(_) | Self::Big(_) => Some(self.clone()),
            _ => self.to_real()?.to_integer().map(Self::from),
        }
    }

    pub fn to_i128(&self) -> Option<i128> {
        match self {
            Self::Int(small) => Some((*small).into()),
            _ => self.to_integer()?.big()?.to_i128(),
        }
    }

    pub fn to_real(&self) -> Option<Real> {
        self.to_complex().filter(|[_, imaginary]| imaginary.is_zero()).map(|[real, _]| real)
    }

    pub fn to_complex(&self) -> Option<[Real; 2]> {
        match self {
            Self::Real(real) => Some([(**real).clone(), Real::zero()]),
            Self::Complex(parts) => Some((**parts).clone()),
            _ => Some([self.big()?.into(), Real::zero()]),
        }
    }

    pub(crate) fn is_zero(&self) -> bool {
        match self {
            Self::Int(small) => *small == 0,
            _ => self.to_real().is_some_and(|real| real.is_zero()),
        }
    }

    /// The value as the type would hold it, if it is representable.
    pub fn represented_as(&self, basic: Basic) -> Option<Self> {
        let round = |real: Real, width: Option<u32>| width.map_or(Some(real.clone()), |width| real.to_float(width));
        match self {
            Self::Bool(_) => basic.is(Basic::BOOLEAN).then(|| self.clone()),
            Self::String(_) => basic.is(Basic::STRING).then(|| self.clone()),
            _ if basic.is(Basic::INTEGER) => self.to_integer().filter(|integer| {
                let Some(bits) = basic.bits() else { return true };
                let range =
                    if basic.is(Basic::UNSIGNED) { 0..1i128 << bits } else { -1 << (bits - 1)..1 << (bits - 1) };
                integer.to_i128().is_some_and(|value| range.contains(&value))
            }),
            _ if basic.is(Basic::FLOAT) => round(self.to_real()?, basic.bits()).map(Self::from),
            _ if basic.is(Basic::COMPLEX) => {
                let [real, imaginary] = self.to_complex()?.map(|part| round(part, basic.bits().map(|bits| bits / 2)));
                Some(Self::Complex([real?, imaginary?].into()))
            }
            _ => None,
        }
    }

    /// Applies an arithmetic or logical operator. Two integers divide as integers. Nothing comes of a division by zero.
    pub(crate) fn binary(&self, op: Token, other: &Self) -> Option<Self> {
        if matches!(op, Token::Div | Token::Rem) && other.is_zero() {
            return None;
        }
        Some(match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => {
                Self::Bool(if op == Token::AndAnd { left & right } else { left | right })
            }
            (Self::String(left), Self::String(right)) => Self::String(Text::concat(left, right)),
            (&Self::Int(left), &Self::Int(right)) => {
                let wide = integer_operation(i128::from(left), op, i128::from(right))?;
                i64::try_from(wide).map_or_else(|_| BigInt::from(wide).into(), Self::Int)
            }
            (Self::Int(_) | Self::Big(_), Self::Int(_) | Self::Big(_)) => {
                integer_operation(self.big()?, op, other.big()?)?.into()
            }
            (Self::Complex(_), _) | (_, Self::Complex(_)) => {
                let ([a, b], [c, d]) = (self.to_complex()?, other.to_complex()?);
                Self::Complex(Arc::new(match op {
                    Token::Add => [a.add(&c), b.add(&d)],
                    Token::Sub => [a.sub(&c), b.sub(&d)],
                    Token::Mul => [a.mul(&c).sub(&b.mul(&d)), a.mul(&d).add(&b.mul(&c))],
                    _ => {
                        let norm = Some(c.mul(&c).add(&d.mul(&d))).filter(|norm| !norm.is_zero())?;
                        [a.mul(&c).add(&b.mul(&d)).div(&norm), b.mul(&c).sub(&a.mul(&d)).div(&norm)]
                    }
                }))
            }
            _ => {
                let operation = match op {
                    Token::Add => Real::add,
                    Token::Sub => Real::sub,
                    Token::Mul => Real::mul,
                    _ => Real::div,
                };
                operation(&self.to_real()?, &other.to_real()?).into()
            }
        })
    }

    pub(crate) fn shift(&self, op: Token, count: u32) -> Option<Self> {
        match (self, op) {
            (Self::Int(small), Token::Shr) => Some(Self::Int(small >> count.min(63))),
            (Self::Int(small), _) if count < 63 && small << count >> count == *small => Some(Self::Int(small << count)),
            (_, Token::Shr) => Some((self.big()? >> count).into()),
            _ => Some((self.big()? << count).into()),
        }
    }

    /// Booleans and complex numbers get an arbitrary order.
    pub(crate) fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => left.cmp(right),
            (Self::Int(left), Self::Int(right)) => left.cmp(right),
            (Self::String(left), Self::String(right)) => left.bytes().cmp(right.bytes()),
            _ => match (self.to_complex(), other.to_complex()) {
                (Some([a, b]), Some([c, d])) => a.compare(&c).then_with(|| b.compare(&d)),
                _ => Ordering::Less,
            },
        }
    }
}

fn integer_operation<T>(left: T, op: Token, right: T) -> Option<T>
where
    T: num_traits::Num + std::ops::Not<Output = T>,
    T: std::ops::BitAnd<Output = T> + std::ops::BitOr<Output = T> + std::ops::BitXor<Output = T>,
{
    Some(match op {
        Token::Add => left + right,
        Token::Sub => left - right,
        Token::Mul => left * right,
        Token::Div => left / right,
        Token::Rem => left % right,
        Token::And => left & right,
        Token::Or => left | right,
        Token::Xor => left ^ right,
        Token::AndNot => left & !right,
        _ => return None,
    })
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 70;
        match self {
            Self::Bool(value) => value.fmt(out),
            Self::Int(value) => value.fmt(out),
            Self::Big(value) => value.fmt(out),
            Self::Real(value) => value.fmt(out),
            Self::Complex(parts) => write!(out, "({} + {}i)", parts[0], parts[1]),
            Self::String(text) => {
                let prefix = text.prefix(SHOWN);
                let more = if text.size() > SHOWN as u64 { "..." } else { "" };
                write!(out, "{:?}{more}", String::from_utf8_lossy(&prefix[..prefix.len().min(SHOWN)]))
            }
        }
    }
}
