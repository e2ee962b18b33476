//! The constructors that simplify, and the ranges that they go by.

use super::{Binary, Expr, Node, Operand, Ty, Unary, fold, int, truth};

/// Longer sums, and products that would give them, are left as they are.
const MAX_TERMS: usize = 64;
const MAX_FACTORS: usize = 12;

pub(super) fn range(node: &Node, ty: Ty) -> (i64, i64) {
    let wide = |expr: Expr| (i128::from(expr.range().0), i128::from(expr.range().1));
    let times = |a: (i128, i128), b: (i128, i128)| {
        let corners = [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1];
        corners.into_iter().fold((i128::MAX, i128::MIN), |(low, high), it| (low.min(it), high.max(it)))
    };
    let (low, high) = match *node {
        _ if ty.is_float() => return ty.range(),
        Node::Const(number) => return (number, number),
        Node::Axis(_) => return (0, i32::MAX.into()),
        Node::Sum(constant, ref terms) => {
            terms.iter().fold((constant.into(), constant.into()), |sum: (i128, i128), &(term, by)| {
                let (low, high) = times(wide(term), (by.into(), by.into()));
                (sum.0.saturating_add(low), sum.1.saturating_add(high))
            })
        }
        Node::Unary(Unary::Cast, a) if !a.ty().is_float() => wide(a),
        Node::Select(_, a, b) => (wide(a).0.min(wide(b).0), wide(a).1.max(wide(b).1)),
        Node::Binary(op, a, b) => match (op, wide(a), wide(b)) {
            (Binary::Mul, a, b) => times(a, b),
            (Binary::Min, a, b) => (a.0.min(b.0), a.1.min(b.1)),
            (Binary::Max, a, b) => (a.0.max(b.0), a.1.max(b.1)),
            (Binary::Div, a, b) if b.0 >= 0 => ((a.0 / b.0.max(1)).min(a.0 / b.1.max(1)), (a.1 / b.0.max(1)).max(0)),
            _ => return ty.range(),
        },
        _ => return ty.range(),
    };
    let fits = low >= ty.range().0.into() && high <= ty.range().1.into();
    if fits { (low as i64, high as i64) } else { ty.range() }
}

impl Expr {
    pub fn convert(self, op: Unary, to: Ty) -> Self {
        let from = self.ty();
        match (op, self.node()) {
            (Unary::Cast | Unary::Bitcast, _) if from == to => self,
            (Unary::Cast, _) if to == Ty::Bool => !self.equals(0),
            (Unary::Cast, _) if from == Ty::Bool => self.select(to.int(1), to.int(0)),
            (Unary::Cast, Node::Unary(Unary::Cast, source))
                if source.ty() == to && !to.is_float() && !from.is_float() =>
            {
                let fits = source.range().0 >= from.range().0 && source.range().1 <= from.range().1;
                if fits { source } else { Self::intern(Node::Unary(op, self), to) }
            }
            _ => fold::unary(op, self, to).unwrap_or_else(|| Self::intern(Node::Unary(op, self), to)),
        }
    }

    /// `a` if it is true, and else `b`. Both are computed.
    pub fn select(self, a: Self, b: impl Operand) -> Self {
        let b = b.beside(a);
        match self.node() {
            Node::Const(0) => b,
            Node::Const(_) => a,
            _ if a == b => a,
            Node::Binary(Binary::Xor, opposite, one) if one.is(1) => opposite.select(b, a),
            _ if a.ty() == Ty::Bool => (self & a) | (!self & b),
            _ => Self::intern(Node::Select(self, a, b), a.ty()),
        }
    }

    pub fn binary(op: Binary, a: Self, b: Self) -> Self {
        use Binary::*;
        let ty = a.ty();
        assert_eq!(ty, b.ty(), "the operands of {op:?}");
        let is_comparison = matches!(op, Eq | Lt | Le);
        let plain = |a, b| Self::intern(Node::Binary(op, a, b), if is_comparison { Ty::Bool } else { ty });
        if let Some(constant) = fold::binary(op, a, b) {
            return constant;
        }
        if ty.is_float() {
            return if matches!(op, Mul | Div) && b.as_float() == Some(1.0) { a } else { plain(a, b) };
        }
        if a.is_const() && matches!(op, Add | Mul | Min | Max | And | Or | Xor | Eq) {
            return Self::binary(op, b, a);
        }
        // A graph computes its shapes in 32 bits, and they must still compare equal to those of the tensors.
        if ty == Ty::I32
            && !matches!(op, Shl | Shr | ShrU)
            && let Some((a, b)) = a.as_dimension().zip(b.as_dimension())
        {
            return if is_comparison { Self::binary(op, a, b) } else { Self::binary(op, a, b).cast(ty) };
        }
        let (low, high) =
            if is_comparison || matches!(op, Min | Max) { a.excess_over(b) } else { (i128::MIN, i128::MAX) };
        match op {
            Add | Sub if ty == Ty::I64 => Self::sum(0, vec![(a, 1), (b, if op == Add { 1 } else { -1 })]),
            Mul if ty == Ty::I64 => a.expanded_product(b).unwrap_or_else(|| plain(a, b)),
            Add | Sub | Or | Xor | Shl | Shr | ShrU if b.is(0) => a,
            Mul | Div if b.is(1) => a,
            Mul | And if b.is(0) => b,
            Div => a.exact_quotient(b).unwrap_or_else(|| plain(a, b)),
            And if a == b || b == ty.int(-1) => a,
            Or if a == b || b == ty.int(-1) => b,
            Xor => match a.node() {
                Node::Binary(Xor, inner, same) if same == b => inner,
                _ => plain(a, b),
            },
            Min | Max if high <= 0 || low >= 0 => [a, b][usize::from((op == Max) == (high <= 0))],
            Eq if low > 0 || high < 0 || low == high => truth(low == 0),
            Lt if high < 0 || low >= 0 => truth(high < 0),
            Le if high <= 0 || low > 0 => truth(high <= 0),
            _ => plain(a, b),
        }
    }

    /// The `I64` that an `I32` was narrowed from without loss.
    fn as_dimension(self) -> Option<Self> {
        let wide = Some(self).filter(|it| it.facts().axes == 0)?.cast(Ty::I64);
        (wide.node() != Node::Unary(Unary::Cast, self)).then_some(wide)
    }

    /// The range of `self - other`, without wrapping.
    fn excess_over(self, other: Self) -> (i128, i128) {
        let (a, b) = (self.range(), other.range());
        let apart = (i128::from(a.0) - i128::from(b.1), i128::from(a.1) - i128::from(b.0));
        if self == other {
            return (0, 0);
        } else if self.ty() != Ty::I64 || apart.0 < i64::MIN.into() || apart.1 > i64::MAX.into() {
            return apart;
        }
        let (low, high) = (self - other).range();
        (apart.0.max(low.into()), apart.1.min(high.into()))
    }

    /// The constant and the terms of an `I64`.
    pub fn terms(self) -> (i64, Vec<(Self, i64)>) {
        match self.node() {
            Node::Const(number) => (number, Vec::new()),
            Node::Sum(constant, terms) => (constant, terms.to_vec()),
            _ => (0, vec![(self, 1)]),
        }
    }

    pub fn sum(mut constant: i64, parts: Vec<(Self, i64)>) -> Self {
        let mut terms = Vec::new();
        for (part, factor) in parts {
            let (own, inner) = Some(part.terms()).filter(|it| it.1.len() <= MAX_TERMS).unwrap_or((0, vec![(part, 1)]));
            constant = constant.wrapping_add(own.wrapping_mul(factor));
            terms.extend(inner.into_iter().map(|(term, by)| (term, by.wrapping_mul(factor))));
        }
        terms.sort_unstable();
        terms.dedup_by(|later, kept| {
            kept.1 = kept.1.wrapping_add(if later.0 == kept.0 { later.1 } else { 0 });
            later.0 == kept.0
        });
        terms.retain(|term| term.1 != 0);
        match (constant, &terms[..]) {
            (_, []) => int(constant),
            (0, &[(term, 1)]) => term,
            _ => Self::intern(Node::Sum(constant, terms.into()), Ty::I64),
        }
    }

    fn factors(self) -> Vec<Self> {
        match self.node() {
            Node::Binary(Binary::Mul, a, b) if self.facts().size < 256 => [a.factors(), b.factors()].concat(),
            Node::Const(1) => Vec::new(),
            _ => vec![self],
        }
    }

    /// Those that depend on no axis come first, so that their product can leave the loops.
    fn of_factors(mut factors: Vec<Self>) -> Self {
        factors.sort_by_key(|factor| (factor.facts().axes, *factor));
        factors.into_iter().reduce(|a, b| Self::intern(Node::Binary(Binary::Mul, a, b), Ty::I64)).unwrap_or(int(1))
    }

    fn monomials(self) -> Vec<(Vec<Self>, i64)> {
        let (constant, terms) = self.terms();
        terms
            .into_iter()
            .map(|(term, by)| (term.factors(), by))
            .chain((constant != 0).then_some((vec![], constant)))
            .collect()
    }

    fn expanded_product(self, other: Self) -> Option<Self> {
        if let Some(factor) = other.as_int() {
            return Some(Self::sum(0, vec![(self, factor)]));
        }
        let (left, right, mut terms) = (self.monomials(), other.monomials(), Vec::new());
        for (a, b) in left.iter().flat_map(|a| right.iter().map(move |b| (a, b))) {
            let factors =
                Some([&a.0[..], &b.0].concat()).filter(|it| it.len() <= MAX_FACTORS && terms.len() < MAX_TERMS)?;
            terms.push((Self::of_factors(factors), a.1.wrapping_mul(b.1)));
        }
        Some(Self::sum(0, terms))
    }

    /// The quotient, if a positive divisor is a factor of every term and nothing wraps.
    fn exact_quotient(self, divisor: Self) -> Option<Self> {
        (self.ty() == Ty::I64 && self.range() != Ty::I64.range() && divisor.range().0 > 0)
            .then(|| self.cancel(divisor))?
    }

    /// What gives `self` when it is multiplied by `divisor`, if that is plain from their terms.
    pub fn cancel(self, divisor: Self) -> Option<Self> {
        let [(common, by)] = &divisor.monomials()[..] else { return None };
        let term = |(mut factors, coefficient): (Vec<Self>, i64)| {
            for factor in common {
                factors.remove(factors.iter().position(|it| it == factor)?);
            }
            (coefficient.checked_rem(*by)? == 0).then(|| (Self::of_factors(factors), coefficient / by))
        };
        Some(Self::sum(0, self.monomials().into_iter().map(term).collect::<Option<_>>()?))
    }
}
