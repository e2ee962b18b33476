//! Constants, and operations on scalars.

use std::convert::identity;

use aloop_ir::Op;
use aloop_ir::Type::{F32, F64, I32, I64};

use super::{FunctionBuilder, Value};
use crate::Type;

/// Each row: a method, its operands, its operation, and its result's type unless that is the operands'.
macro_rules! scalar_operations {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*) = $op:ident $(-> $ty:ident)?;)*) => {
        $($(#[$doc])* pub fn $name(&mut self, $($operand: Value),*) -> Value {
            self.operation(Op::$op, None$(.or(Some($ty)))?, &[$($operand),*], identity)
        })*
    };
}

macro_rules! conversions {
    ($($(#[$doc:meta])* $name:ident = $op:ident;)*) => {
        $($(#[$doc])* pub fn $name(&mut self, to: Type, a: Value) -> Value {
            self.operation(Op::$op, Some(to.ir()), &[a], identity)
        })*
    };
}

macro_rules! mirrored_comparisons {
    ($($(#[$doc:meta])* $name:ident = $op:ident;)*) => {
        $($(#[$doc])* pub fn $name(&mut self, a: Value, b: Value) -> Value {
            self.operation(Op::$op, Some(I32), &[b, a], identity)
        })*
    };
}

/// # Constants
///
/// A constant belongs to no block, so it may be used anywhere in the function.
impl FunctionBuilder<'_> {
    fn constant(&mut self, ty: aloop_ir::Type, bits: i64) -> Value {
        self.value("const", |this| Ok(this.builder.func.constant(ty, bits)))
    }

    /// An `I32`.
    pub fn i32(&mut self, number: i32) -> Value {
        self.constant(I32, number.into())
    }

    /// An `I64`.
    pub fn i64(&mut self, number: i64) -> Value {
        self.constant(I64, number)
    }

    /// An `F32` with just these bits.
    pub fn f32(&mut self, number: f32) -> Value {
        self.constant(F32, number.to_bits().into())
    }

    /// An `F64` with just these bits.
    pub fn f64(&mut self, number: f64) -> Value {
        self.constant(F64, number.to_bits() as i64)
    }

    /// A `V128` whose lane 0 is in the least significant bits.
    pub fn v128(&mut self, bits: u128) -> Value {
        self.value("const", |this| Ok(this.builder.func.vector_constant(bits)))
    }
}

/// # Integers
///
/// The operands of each operation have one type. A comparison gives an `I32` that is 0 or 1.
impl FunctionBuilder<'_> {
    scalar_operations! {
        /// `a + b`.
        add(a, b) = Add;
        /// `a - b`.
        sub(a, b) = Sub;
        /// `a * b`.
        mul(a, b) = Mul;
        /// The upper half of the full signed product.
        mul_high_s(a, b) = MulHighS;
        /// The upper half of the full unsigned product.
        mul_high_u(a, b) = MulHighU;
        /// The signed quotient, rounded towards zero. It traps if `b` is zero, or if the quotient does not fit.
        div_s(a, b) = DivS;
        /// The unsigned quotient. It traps if `b` is zero.
        div_u(a, b) = DivU;
        /// The signed remainder, with the sign of `a`. It traps if `b` is zero.
        rem_s(a, b) = RemS;
        /// The unsigned remainder. It traps if `b` is zero.
        rem_u(a, b) = RemU;
        /// `a & b`.
        and(a, b) = And;
        /// `a | b`.
        or(a, b) = Or;
        /// `a ^ b`.
        xor(a, b) = Xor;
        /// Shifts left.
        shl(a, count) = Shl;
        /// Shifts right, and copies the sign.
        shr_s(a, count) = ShrS;
        /// Shifts right, and brings in zeros.
        shr_u(a, count) = ShrU;
        /// Rotates left.
        rotl(a, count) = Rotl;
        /// Rotates right.
        rotr(a, count) = Rotr;
        /// The number of leading zeros; the width for zero.
        clz(a) = Clz;
        /// The number of trailing zeros; the width for zero.
        ctz(a) = Ctz;
        /// The number of ones.
        popcnt(a) = Popcnt;
        /// Reverses the bytes.
        bswap(a) = Bswap;
        /// Extends the sign of the low 8 bits.
        sext8(a) = Sext8;
        /// Extends the sign of the low 16 bits.
        sext16(a) = Sext16;
        /// Extends a signed `I32` to an `I64`.
        sext(a) = Sext -> I64;
        /// Extends an unsigned `I32` to an `I64`.
        zext(a) = Zext -> I64;
        /// The low half of an `I64`.
        wrap(a) = Wrap -> I32;
        /// `a == b`.
        eq(a, b) = Eq -> I32;
        /// `a != b`.
        ne(a, b) = Ne -> I32;
        /// `a < b`, signed.
        lt_s(a, b) = LtS -> I32;
        /// `a < b`, unsigned.
        lt_u(a, b) = LtU -> I32;
        /// `a <= b`, signed.
        le_s(a, b) = LeS -> I32;
        /// `a <= b`, unsigned.
        le_u(a, b) = LeU -> I32;
        /// `a` if the integer `condition` is not zero, else `b`. They may have any one type.
        select(condition, a, b) = Select;
    }

    mirrored_comparisons! {
        /// `a > b`, signed.
        gt_s = LtS;
        /// `a > b`, unsigned.
        gt_u = LtU;
        /// `a >= b`, signed.
        ge_s = LeS;
        /// `a >= b`, unsigned.
        ge_u = LeU;
    }
}

/// # Floats
///
/// Arithmetic follows IEEE 754 and rounds to nearest. The optimizer never reorders or fuses it.
impl FunctionBuilder<'_> {
    scalar_operations! {
        /// `a + b`.
        fadd(a, b) = FAdd;
        /// `a - b`.
        fsub(a, b) = FSub;
        /// `a * b`.
        fmul(a, b) = FMul;
        /// `a / b`.
        fdiv(a, b) = FDiv;
        /// The lesser, or a NaN if either is one. -0 is below +0.
        fmin(a, b) = FMin;
        /// The greater, or a NaN if either is one. -0 is below +0.
        fmax(a, b) = FMax;
        /// Flips the sign bit.
        fneg(a) = FNeg;
        /// Clears the sign bit.
        fabs(a) = FAbs;
        /// `a` with the sign bit of `b`.
        fcopysign(a, b) = FCopysign;
        /// The square root.
        fsqrt(a) = FSqrt;
        /// Rounds up to a whole number.
        fceil(a) = FCeil;
        /// Rounds down to a whole number.
        ffloor(a) = FFloor;
        /// Rounds towards zero.
        ftrunc(a) = FTrunc;
        /// Rounds to the nearest whole number, and to an even one in a tie.
        fnearest(a) = FNearest;
        /// `a == b`.
        feq(a, b) = FEq -> I32;
        /// `a != b`: the one comparison that holds for a NaN.
        fne(a, b) = FNe -> I32;
        /// `a < b`.
        flt(a, b) = FLt -> I32;
        /// `a <= b`.
        fle(a, b) = FLe -> I32;
        /// An `F32` as an `F64`.
        promote(a) = Promote -> F64;
        /// An `F64` rounded to an `F32`.
        demote(a) = Demote -> F32;
    }

    mirrored_comparisons! {
        /// `a > b`.
        fgt = FLt;
        /// `a >= b`.
        fge = FLe;
    }

    conversions! {
        /// A signed integer as a float.
        from_int_s = FromIntS;
        /// An unsigned integer as a float.
        from_int_u = FromIntU;
        /// A float truncated to a signed integer. It traps for a NaN, or if the result does not fit.
        to_int_s = ToIntS;
        /// A float truncated to an unsigned integer. It traps for a NaN, or if the result does not fit.
        to_int_u = ToIntU;
        /// A float truncated to the nearest signed integer that fits. A NaN gives zero.
        to_int_sat_s = ToIntSatS;
        /// A float truncated to the nearest unsigned integer that fits. A NaN gives zero.
        to_int_sat_u = ToIntSatU;
        /// The bits of a float as an integer of its width, or the reverse.
        bitcast = Bitcast;
    }
}
