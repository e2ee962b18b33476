//! Ranges and known bits of integers.

use aloop_ir::{Inst, Op, Type, Typing, Value};

/// What is known of an integer, sign-extended to 64 bits. Values of other types have [`Fact::any`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fact {
    pub low: i64,
    pub high: i64,
    /// The bits that may be one.
    pub ones: i64,
}

/// All the bits up to the highest one of a number that is not negative.
#[inline]
fn fill(number: i64) -> i64 {
    (u64::MAX >> 1 >> (number.leading_zeros().max(1) - 1)) as i64
}

/// The bits that remain if the lowest `count` are zero.
#[inline]
fn multiples(count: u32) -> i64 {
    (-1i64).checked_shl(count).unwrap_or(0)
}

impl Fact {
    #[inline]
    pub fn any(ty: Type) -> Self {
        let high = if ty == Type::I32 { i32::MAX.into() } else { i64::MAX };
        Self { low: !high, high, ones: -1 }
    }

    #[inline]
    pub fn exactly(number: i64) -> Self {
        Self { low: number, high: number, ones: number }
    }

    /// Lets the range and the bits sharpen each other.
    #[inline]
    pub fn new(mut low: i64, mut high: i64, mut ones: i64) -> Self {
        if ones >= 0 {
            (low, high) = (low.max(0), high.min(ones));
        }
        if low >= 0 {
            ones &= fill(high);
        }
        Self { low, high, ones }
    }

    #[inline]
    pub fn range(low: i64, high: i64) -> Self {
        Self::new(low, high, -1)
    }

    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high), ones: self.ones | other.ones }
    }

    /// Facts that contradict each other arise only in code that cannot run, where either will do.
    pub fn intersection(self, other: Self) -> Self {
        let both = Self::new(self.low.max(other.low), self.high.min(other.high), self.ones & other.ones);
        if both.low <= both.high { both } else { self }
    }

    /// A range whose ends were computed exactly, unless they overflowed.
    #[inline]
    fn unless_wrapped(ty: Type, low: Option<i64>, high: Option<i64>, ones: i64) -> Self {
        let (any, ones) = (Self::any(ty), ty.canonical(ones));
        match (low, high) {
            (Some(low), Some(high)) if any.low <= low && high <= any.high => Self::new(low, high, ones),
            _ => Self::new(any.low, any.high, ones),
        }
    }

    /// The bits below those that all repeat the sign.
    #[inline]
    fn magnitude(self) -> i64 {
        fill(self.high.max(!self.low))
    }

    /// The fact for an instruction's result, given those for its operands.
    #[inline]
    pub fn of(inst: &Inst, fact: impl Fn(Value) -> Self) -> Self {
        let ty = inst.ty;
        if !ty.is_int() || inst.op.is_atomic() {
            return Self::any(ty);
        }
        let signed = |bits: u32| Self::range(-1 << (bits - 1), (1 << (bits - 1)) - 1);
        let unsigned = |bits: u32| Self::range(0, (1 << bits) - 1);
        let narrowed = |a: Self, wide: Self| if wide.low <= a.low && a.high <= wide.high { a } else { wide };
        match *inst.args() {
            [a, b] if inst.op.info().typing == Typing::Int => Self::of_binary(inst.op, ty, fact(a), fact(b)),
            [_, a, b] => fact(a).union(fact(b)),
            [_, _] => unsigned(1),
            [a] => match (inst.op, fact(a)) {
                (Op::Sext, a) => a,
                (Op::Zext, a) => narrowed(a, Self::new(0, u32::MAX.into(), a.ones)),
                (Op::Wrap, a) => Self::unless_wrapped(ty, Some(a.low), Some(a.high), a.ones),
                (Op::Sext8, a) => narrowed(a, signed(8)),
                (Op::Sext16, a) => narrowed(a, signed(16)),
                (Op::Clz | Op::Ctz | Op::Popcnt, _) => Self::range(0, ty.bits().into()),
                (Op::Load8U, _) => unsigned(8),
                (Op::Load16U | Op::VBitmask, _) => unsigned(16),
                (Op::Load32U, _) => unsigned(32),
                (Op::Load8S, _) => signed(8),
                (Op::Load16S, _) => signed(16),
                (Op::Load32S, _) => signed(32),
                (Op::VAnyTrue | Op::VAllTrue, _) => unsigned(1),
                (Op::VExtract, _) if inst.lane().bits() < 32 => unsigned(inst.lane().bits()),
                _ => Self::any(ty),
            },
            _ => Self::any(ty),
        }
    }

    #[inline]
    fn of_binary(op: Op, ty: Type, a: Self, b: Self) -> Self {
        let either = a.ones | b.ones;
        let count = (b.low == b.high).then_some(b.low as u32 & (ty.bits() - 1));
        let bitwise = |ones| {
            let magnitude = a.magnitude() | b.magnitude();
            Self::new(!magnitude, magnitude, ones)
        };
        let aligned = multiples(either.trailing_zeros());
        match (op, count) {
            (Op::Add, _) => Self::unless_wrapped(ty, a.low.checked_add(b.low), a.high.checked_add(b.high), aligned),
            (Op::Sub, _) => Self::unless_wrapped(ty, a.low.checked_sub(b.high), a.high.checked_sub(b.low), aligned),
            (Op::Mul, _) => {
                let high = a.high.checked_mul(b.high).filter(|_| a.low >= 0 && b.low >= 0);
                let aligned = multiples(a.ones.trailing_zeros() + b.ones.trailing_zeros());
                Self::unless_wrapped(ty, a.low.checked_mul(b.low), high, aligned)
            }
            (Op::And, _) => bitwise(a.ones & b.ones),
            (Op::Or | Op::Xor, _) => bitwise(either),
            (Op::Shl, Some(count)) => {
                let shifted = |end: i64| Some(end << count).filter(|shifted| shifted >> count == end);
                Self::unless_wrapped(ty, shifted(a.low), shifted(a.high), a.ones << count)
            }
            (Op::ShrU, Some(count @ 1..)) if a.low < 0 => Self::new(0, i64::MAX, (ty.unsigned(a.ones) >> count) as i64),
            (Op::ShrU | Op::ShrS, Some(count)) => Self::new(a.low >> count, a.high >> count, a.ones >> count),
            (Op::ShrS, None) => Self::range(a.low.min(0), a.high.max(0)),
            (Op::RemU, _) if b.low >= 0 && b.high > 0 => Self::range(0, b.high - 1),
            (Op::RemS, _) if b.low >= 0 && b.high > 0 => {
                Self::range(if a.low < 0 { 1 - b.high } else { 0 }, b.high - 1)
            }
            (Op::ShrU | Op::DivU | Op::RemU, _) if a.low >= 0 => Self::range(0, a.high),
            _ => Self::any(ty),
        }
    }
}

#[cfg(test)]
mod tests {
    use aloop_ir::eval::evaluate;
    use aloop_testkit::interesting_bits;

    use super::*;

    #[test]
    fn results_lie_within_their_facts() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..300_000 {
            let (op, int) = (Op::ALL[rng.usize(..Op::FAdd as usize)], [Type::I32, Type::I64][rng.usize(..2)]);
            let (from, to) = match op.info().typing {
                Typing::Int | Typing::Select => (int, int),
                Typing::IntCompare => (int, Type::I32),
                Typing::Convert(from, to) => (from, to),
                _ => continue,
            };
            let numbers = [(); 3].map(|()| from.canonical(interesting_bits(&mut rng, from) as i64));
            let facts = numbers.map(|number| {
                let others =
                    (0..rng.u8(..3)).map(|_| Fact::exactly(from.canonical(interesting_bits(&mut rng, from) as i64)));
                others.fold(Fact::exactly(number), Fact::union)
            });
            let inst = Inst::new(op, to, &[Value(0), Value(1), Value(2)][..op.info().arity.into()]);
            let Ok(result) = evaluate(&inst, from, numbers.map(|number| from.unsigned(number).into())) else {
                continue;
            };
            let (result, fact) = (to.canonical(result as i64), Fact::of(&inst, |value| facts[value.0 as usize]));
            let holds = (fact.low..=fact.high).contains(&result) && result & !fact.ones == 0;
            assert!(holds, "{op}.{from} of {numbers:?} in {facts:?} is {result}, not in {fact:?}");
        }
    }
}
