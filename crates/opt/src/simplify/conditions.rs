//! What dominating branches and checks have established, and the comparisons that this decides.

use aloop_ir::{Inst, Op, Type, Typing, Value};

use super::facts::Fact;
use super::{Known, Walk};

/// Only a value's latest assumptions are searched, so that a long chain of tests on it takes linear time.
const MAX_ASSUMPTIONS_SEARCHED: usize = 8;

/// A set of the five ways in which two integers can stand: equal, or less or greater as signed and as unsigned.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Orders(u8);

impl Orders {
    const EQUAL: u8 = 0b00100;
    const LESS_SIGNED: u8 = 0b00011;
    const GREATER_SIGNED: u8 = 0b11000;
    const LESS_UNSIGNED: u8 = 0b01001;
    const GREATER_UNSIGNED: u8 = 0b10010;
    const ALL: u8 = 0b11111;
    const UNEQUAL: Self = Self(Self::ALL - Self::EQUAL);

    /// Those for which a comparison holds.
    fn of(op: Op) -> Self {
        Self(match op {
            Op::Eq => Self::EQUAL,
            Op::LtS => Self::LESS_SIGNED,
            Op::LeS => Self::LESS_SIGNED | Self::EQUAL,
            Op::LtU => Self::LESS_UNSIGNED,
            Op::LeU => Self::LESS_UNSIGNED | Self::EQUAL,
            _ => Self::UNEQUAL.0,
        })
    }

    /// Those that the ranges allow.
    fn between(a: Fact, b: Fact) -> Self {
        let allowed = |is_allowed: bool, orders: u8| if is_allowed { orders } else { 0 };
        let lacks_bits = |fixed: Fact, other: Fact| fixed.low == fixed.high && fixed.low & !other.ones != 0;
        let may_equal = a.low <= b.high && b.low <= a.high && !lacks_bits(a, b) && !lacks_bits(b, a);
        // The two orders differ just where the signs do.
        let [less, greater] = [(a, b), (b, a)].map(|(x, y)| {
            let same_sign = x.low.max(0) < y.high && x.high >= 0 || x.low < y.high.min(-1) && y.low < 0;
            allowed(same_sign, Self::LESS_SIGNED & Self::LESS_UNSIGNED)
                | allowed(x.low < 0 && y.high >= 0, Self::LESS_SIGNED & Self::GREATER_UNSIGNED)
        });
        Self(less | Self(greater).swapped().0 | allowed(may_equal, Self::EQUAL))
    }

    /// With the two integers exchanged.
    fn swapped(self) -> Self {
        Self(self.0.reverse_bits() >> 3)
    }

    fn opposite(self) -> Self {
        Self(Self::ALL & !self.0)
    }

    fn excludes(self, orders: u8) -> bool {
        self.0 & orders == 0
    }

    /// What they tell of the first integer.
    fn bound(self, a: Fact, b: Fact) -> Fact {
        let (mut low, mut high, gap) = (a.low, a.high, i64::from(self.excludes(Self::EQUAL)));
        if self.excludes(Self::GREATER_UNSIGNED) && b.low >= 0 {
            (low, high) = (low.max(0), high.min(b.high - gap));
        }
        if self.excludes(Self::GREATER_SIGNED) {
            high = high.min(b.high.saturating_sub(gap));
        }
        if self.excludes(Self::LESS_SIGNED) || self.excludes(Self::LESS_UNSIGNED) && a.low >= 0 {
            low = low.max(b.low.saturating_add(gap));
        }
        if b.low == b.high && a.low < a.high {
            (low, high) =
                (low.max(a.low + gap * i64::from(a.low == b.low)), high.min(a.high - gap * i64::from(a.high == b.low)));
        }
        Fact::range(low, high)
    }
}

/// How `value` stands to `other` below some point, and what to restore above it.
pub(super) struct Assumption {
    value: Value,
    other: Value,
    orders: Orders,
    before: Known,
}

impl Walk<'_> {
    /// Forgets what was assumed at this depth of the dominator tree and below.
    pub(super) fn leave_scopes(&mut self, depth: usize) {
        let state = &mut *self.state;
        if let Some(&keep) = state.scopes.get(depth) {
            state.assumptions.drain(keep..).rev().for_each(|undone| state.known[undone.value] = undone.before);
            state.scopes.truncate(depth);
        }
        state.scopes.push(state.assumptions.len());
    }

    fn zero_for(&self, value: Value) -> Value {
        self.zeros[usize::from(self.func.ty(value) == Type::I64)]
    }

    /// From here down, `condition` is not zero just if it `holds`.
    pub(super) fn assume(&mut self, condition: Value, holds: bool) {
        let orient = |orders: Orders| if holds { orders } else { orders.opposite() };
        let inst = self.func[condition];
        if inst.op.info().typing == Typing::IntCompare {
            let (left, right, orders) = (inst.arg(0), inst.arg(1), orient(Orders::of(inst.op)));
            self.relate(left, right, orders);
            self.relate(right, left, orders.swapped());
        }
        self.relate(condition, self.zero_for(condition), orient(Orders::UNEQUAL));
    }

    fn relate(&mut self, value: Value, other: Value, orders: Orders) {
        if self.func[value].op.is_constant() {
            return;
        }
        let is_int = self.func.ty(value).is_int();
        let fact = if is_int { orders.bound(self.fact(value), self.fact(other)) } else { self.fact(value) };
        self.push_assumption(value, other, orders, fact);
    }

    /// From here down, `fact` holds as well.
    pub(super) fn refine(&mut self, value: Value, fact: Fact) {
        if !self.func[value].op.is_constant() {
            self.push_assumption(value, value, Orders(Orders::ALL), fact);
        }
    }

    fn push_assumption(&mut self, value: Value, other: Value, orders: Orders, fact: Fact) {
        let before = self.state.known[value];
        let fact = before.fact.intersection(fact);
        let here = match fact.low {
            _ if fact.low != fact.high => before.here,
            0 => self.zero_for(value),
            only => self.constant(self.func.ty(value), only),
        };
        self.state.assumptions.push(Assumption { value, other, orders, before });
        self.state.known[value] = Known { fact, here, assumed: self.state.assumptions.len() as u32, ..before };
    }

    fn decide(&self, left: Value, right: Value, wanted: Orders) -> Option<bool> {
        let mut possible = Orders::between(self.fact(left), self.fact(right));
        let (value, other) = if self.func[left].op.is_constant() { (right, left) } else { (left, right) };
        let mut next = self.state.known[value].assumed as usize;
        for _ in 0..MAX_ASSUMPTIONS_SEARCHED {
            let Some(assumption) = self.state.assumptions.get(next.wrapping_sub(1)) else { break };
            if assumption.other == other {
                possible.0 &= if value == left { assumption.orders } else { assumption.orders.swapped() }.0;
            }
            next = assumption.before.assumed as usize;
        }
        let possible = if left == right { Orders(Orders::EQUAL) } else { possible };
        let holds = possible.excludes(wanted.opposite().0);
        (holds || possible.excludes(wanted.0)).then_some(holds)
    }

    /// The result of an integer comparison, if it is certain.
    pub(super) fn compare(&self, inst: &Inst) -> Option<bool> {
        self.decide(inst.arg(0), inst.arg(1), Orders::of(inst.op))
    }

    /// Whether an integer is not zero, if that is certain.
    pub(super) fn truth(&self, condition: Value) -> Option<bool> {
        match &self.func[condition] {
            inst if inst.op.info().typing == Typing::IntCompare => self.compare(inst),
            _ => self.decide(condition, self.zero_for(condition), Orders::UNEQUAL),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(a: i64, b: i64) -> u8 {
        let signed = if a < b { Orders::LESS_SIGNED } else { Orders::GREATER_SIGNED };
        let unsigned = if (a as u64) < b as u64 { Orders::LESS_UNSIGNED } else { Orders::GREATER_UNSIGNED };
        if a == b { Orders::EQUAL } else { signed & unsigned }
    }

    #[test]
    fn orders_and_bounds_hold_for_all_small_ranges() {
        let ends = [i64::MIN, i64::MIN + 1, -2, -1, 0, 1, 2, i64::MAX - 1, i64::MAX];
        let triples = ends.iter().flat_map(|&low| ends.iter().flat_map(move |&x| ends.map(|high| (low, x, high))));
        let cases: Vec<_> = triples
            .filter(|&(low, x, high)| low <= x && x <= high)
            .map(|(low, x, high)| (x, Fact::range(low, high)))
            .collect();
        for (&(x, a), &(y, b)) in cases.iter().flat_map(|first| cases.iter().map(move |second| (first, second))) {
            assert!(!Orders::between(a, b).excludes(order(x, y)), "{x} in {a:?}, {y} in {b:?}");
            for orders in (0..=Orders::ALL).map(Orders).filter(|orders| !orders.excludes(order(x, y))) {
                let bound = orders.bound(a, b);
                assert!((bound.low..=bound.high).contains(&x), "{x} in {a:?}, {y} in {b:?}, {:05b}", orders.0);
            }
        }
    }
}
