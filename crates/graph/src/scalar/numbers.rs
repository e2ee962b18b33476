//! Rounding, remainders, and the element types that are computed in wider ones.

use aloop_graph_format::DType;

use super::{Expr, Ty, Unary};

impl Expr {
    pub fn is_nan(self) -> Self {
        !self.equals(self)
    }

    pub fn is_finite(self) -> Self {
        self.abs().below(f64::INFINITY)
    }

    pub fn floor(self) -> Self {
        self.unary(Unary::Floor)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    pub fn recip(self) -> Self {
        self.ty().int(1) / self
    }

    /// A float's bits as an integer, or the reverse.
    pub fn bits(self) -> Self {
        let other = match self.ty() {
            Ty::F32 => Ty::I32,
            Ty::F64 => Ty::I64,
            Ty::I64 => Ty::F64,
            Ty::I32 | Ty::Bool => Ty::F32,
        };
        self.convert(Unary::Bitcast, other)
    }

    /// Flips its sign if the other's is negative.
    pub fn times_sign_of(self, other: Self) -> Self {
        (self.bits() ^ (other.bits() & self.ty().float(-0.0).bits())).bits()
    }

    /// Rounds to a whole number, and away from zero in a tie.
    pub fn round_away(self) -> Self {
        let (size, whole) = (self.abs(), self.abs().floor());
        (size - whole).not_below(0.5).select(whole + 1.0, whole).times_sign_of(self)
    }

    /// The greater, or a NaN if either is one.
    pub fn maximum(self, other: Self) -> Self {
        if self.is_const() && !other.is_const() {
            other.maximum(self)
        } else {
            other.is_nan().select(other, self.at_least(other))
        }
    }

    pub fn minimum(self, other: Self) -> Self {
        if self.is_const() && !other.is_const() {
            other.minimum(self)
        } else {
            other.is_nan().select(other, self.at_most(other))
        }
    }

    /// The remainder with the sign of the dividend.
    pub fn remainder(self, divisor: Self) -> Self {
        if !self.ty().is_float() {
            return self - self / divisor * divisor;
        }
        let (size, step) = (self.abs().cast(Ty::F64), divisor.abs().cast(Ty::F64));
        // Each round removes 52 bits of the quotient, without rounding.
        let reduce = |rest: Self, _| {
            let (high, low) = exact_product((rest / step).unary(Unary::Nearest), step);
            rest - high - low
        };
        let rest = (0..3).fold(size, reduce);
        let rest = size.below(step).select(size, rest.below(0.0).select(rest + step, rest));
        rest.cast(self.ty()).times_sign_of(self)
    }

    /// The remainder with the sign of the divisor.
    pub fn modulo(self, divisor: Self) -> Self {
        let rest = self.remainder(divisor);
        rest.is_against(divisor).select(rest + divisor, rest)
    }

    pub fn floor_div(self, divisor: Self) -> Self {
        match self.ty().is_float() {
            true => (self / divisor).floor(),
            false if self.range().0 >= 0 && divisor.range().0 >= 0 => self / divisor,
            false => self / divisor - self.remainder(divisor).is_against(divisor).cast(self.ty()),
        }
    }

    fn is_against(self, divisor: Self) -> Self {
        if divisor.below(0).is(0) { self.below(0) } else { !self.equals(0) & (self.below(0) ^ divisor.below(0)) }
    }

    /// For integers that are not negative.
    pub fn div_ceil(self, divisor: Self) -> Self {
        self.cancel(divisor).filter(|_| divisor.is_const()).unwrap_or_else(|| (self + divisor - 1) / divisor)
    }

    /// Wraps or rounds it to a value of the element type.
    pub fn fit(self, dtype: DType) -> Self {
        let width = 8 * dtype.bytes() as i64;
        match dtype {
            DType::F16 | DType::Bf16 => self.pack(dtype).unpack(dtype),
            _ if dtype == DType::Bool || width == 8 * self.ty().bytes() => self,
            _ if dtype.is_unsigned() => self & ((1 << width) - 1),
            _ => self << (32 - width) >> (32 - width),
        }
    }

    pub fn cast_to(self, dtype: DType) -> Self {
        self.cast(Ty::of(dtype)).fit(dtype)
    }

    /// An element as the integer that [`packed`] holds.
    pub fn pack(self, dtype: DType) -> Self {
        let nearest =
            |bits: Self, dropped: i64| (bits + (bits.shr_u(dropped) & 1) + ((1 << (dropped - 1)) - 1)).shr_u(dropped);
        match dtype {
            DType::Bf16 => self.is_nan().select(Ty::I32.int(0x7fc0), nearest(self.bits(), 16)),
            DType::F16 => {
                let size = self.abs().at_most(65536.0);
                let normal = nearest(size.bits() - (112 << 23), 13);
                // Adding a half leaves the multiples of 2^-24 in the low bits.
                let small = (size + 0.5).bits() - Ty::F32.float(0.5).bits();
                let bits = self.is_nan().select(Ty::I32.int(0x7e00), size.below(0.5f64.powi(14)).select(small, normal));
                bits | (self.bits().shr_u(16) & 0x8000)
            }
            _ => self.cast(Ty::of(packed(dtype))),
        }
    }

    pub fn unpack(self, dtype: DType) -> Self {
        match dtype {
            DType::Bf16 => (self << 16).bits(),
            DType::F16 => {
                let size = self & 0x7fff;
                let normal = ((size << 13) + size.below(0x7c00).select(Ty::I32.int(112 << 23), 224 << 23)).bits();
                let size = size.below(0x400).select(size.cast(Ty::F32) * 0.5f64.powi(24), normal);
                size.times_sign_of((self << 16).bits())
            }
            DType::U32 => self.cast_to(dtype),
            _ => self.cast(Ty::of(dtype)),
        }
    }
}

/// The plain type that has the size of an element outside the model.
pub(crate) fn packed(dtype: DType) -> DType {
    match dtype {
        DType::Bool | DType::Qu8 => DType::U8,
        DType::F16 | DType::Bf16 | DType::Qu16 => DType::U16,
        DType::U32 | DType::Qi32 => DType::I32,
        DType::Qi8 => DType::I8,
        DType::Qi16 => DType::I16,
        _ => dtype,
    }
}

/// The least and greatest values of an integer type.
pub(crate) fn limits(dtype: DType) -> (i64, i64) {
    let greatest = i64::MAX >> (64 - 8 * dtype.bytes());
    if dtype.is_unsigned() { (0, greatest.saturating_mul(2) | 1) } else { (!greatest, greatest) }
}

/// The rounded product of two `F64`, and what the rounding lost.
fn exact_product(a: Expr, b: Expr) -> (Expr, Expr) {
    let halves = |number: Expr| {
        let high = ((number.bits() + (1 << 26)) & !((1 << 27) - 1)).bits();
        (high, number - high)
    };
    let ((a_high, a_low), (b_high, b_low)) = (halves(a), halves(b));
    (a * b, a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low)
}
