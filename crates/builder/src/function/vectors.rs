//! Operations on vectors.

use std::convert::identity;

use aloop_ir::Op;
use aloop_ir::Type::{I32, V128};

use super::{FunctionBuilder, Value};
use crate::{Lane, Type};

macro_rules! lane_operations {
    ($ty:ident: $($(#[$doc:meta])* $name:ident($($operand:ident),*) = $op:ident;)*) => {
        $($(#[$doc])* pub fn $name(&mut self, lane: Lane, $($operand: Value),*) -> Value {
            self.operation(Op::$op, Some($ty), &[$($operand),*], |inst| inst.with_lane(lane.ir()))
        })*
    };
}

macro_rules! whole_operations {
    ($ty:ident: $($(#[$doc:meta])* $name:ident($($operand:ident),*) = $op:ident;)*) => {
        $($(#[$doc])* pub fn $name(&mut self, $($operand: Value),*) -> Value {
            self.operation(Op::$op, Some($ty), &[$($operand),*], identity)
        })*
    };
}

/// # Vectors
///
/// Each operation works lane by lane, as its scalar namesake does. A comparison gives lanes of all ones or all zeros.
impl FunctionBuilder<'_> {
    lane_operations! { V128:
        /// A scalar in every lane.
        vsplat(scalar) = VSplat;
        /// A scalar in lane 0, and zeros in the others. The lane has at least 32 bits.
        vfrom_scalar(scalar) = VFromScalar;
        /// `a + b`.
        vadd(a, b) = VAdd;
        /// `a - b`.
        vsub(a, b) = VSub;
        /// `a * b`, in any lane but `I8`.
        vmul(a, b) = VMul;
        /// `a / b`, for floats.
        vdiv(a, b) = VDiv;
        /// `-a`.
        vneg(a) = VNeg;
        /// The magnitude.
        vabs(a) = VAbs;
        /// The square root of floats.
        vsqrt(a) = VSqrt;
        /// `a * b + c` for floats, rounded once. x86-64-v2 and WebAssembly lack it, so compiling for them fails.
        vfma(a, b, c) = VFma;
        /// As [`fmin`](Self::fmin).
        vmin(a, b) = VMin;
        /// As [`fmax`](Self::fmax).
        vmax(a, b) = VMax;
        /// `b < a ? b : a` for floats, which is quicker than [`vmin`](Self::vmin) on x86-64.
        vpick_min(a, b) = VPickMin;
        /// `a < b ? b : a` for floats, which is quicker than [`vmax`](Self::vmax) on x86-64.
        vpick_max(a, b) = VPickMax;
        /// The lesser of signed integers of up to 32 bits.
        vmin_s(a, b) = VMinS;
        /// The lesser of unsigned integers of up to 32 bits.
        vmin_u(a, b) = VMinU;
        /// The greater of signed integers of up to 32 bits.
        vmax_s(a, b) = VMaxS;
        /// The greater of unsigned integers of up to 32 bits.
        vmax_u(a, b) = VMaxU;
        /// Adds signed integers of up to 16 bits, and saturates.
        vadd_sat_s(a, b) = VAddSatS;
        /// Adds unsigned integers of up to 16 bits, and saturates.
        vadd_sat_u(a, b) = VAddSatU;
        /// Subtracts signed integers of up to 16 bits, and saturates.
        vsub_sat_s(a, b) = VSubSatS;
        /// Subtracts unsigned integers of up to 16 bits, and saturates.
        vsub_sat_u(a, b) = VSubSatU;
        /// `(a + b + 1) / 2` without overflow, for unsigned integers of up to 16 bits.
        vavg_u(a, b) = VAvgU;
        /// `(a * b + 0x4000) >> 15`, saturated, for `I16`.
        vq15_mul(a, b) = VQ15Mul;
        /// The number of ones, for `I8`.
        vpopcnt(a) = VPopcnt;
        /// Rounds floats up.
        vceil(a) = VCeil;
        /// Rounds floats down.
        vfloor(a) = VFloor;
        /// Rounds floats towards zero.
        vtrunc(a) = VTrunc;
        /// Rounds floats to nearest, and to even in a tie.
        vnearest(a) = VNearest;
        /// Shifts integers left by an `I32`.
        vshl(a, count) = VShl;
        /// Shifts signed integers right by an `I32`.
        vshr_s(a, count) = VShrS;
        /// Shifts unsigned integers right by an `I32`.
        vshr_u(a, count) = VShrU;
        /// `a == b`.
        veq(a, b) = VEq;
        /// `a != b`.
        vne(a, b) = VNe;
        /// `a < b`; signed for integers.
        vlt(a, b) = VLt;
        /// `a <= b`; signed for integers.
        vle(a, b) = VLe;
        /// `a < b`, for unsigned integers of up to 32 bits.
        vlt_u(a, b) = VLtU;
        /// `a <= b`, for unsigned integers of up to 32 bits.
        vle_u(a, b) = VLeU;
        /// Saturates the signed `I16` or `I32` lanes of `a` and then `b` to signed ones of half the width.
        vnarrow_s(a, b) = VNarrowS;
        /// Saturates the signed `I16` or `I32` lanes of `a` and then `b` to unsigned ones of half the width.
        vnarrow_u(a, b) = VNarrowU;
        /// Extends the lower half of the signed lanes to twice their width.
        vwiden_low_s(a) = VWidenLowS;
        /// Extends the lower half of the unsigned lanes to twice their width.
        vwiden_low_u(a) = VWidenLowU;
        /// Extends the upper half of the signed lanes to twice their width.
        vwiden_high_s(a) = VWidenHighS;
        /// Extends the upper half of the unsigned lanes to twice their width.
        vwiden_high_u(a) = VWidenHighU;
        /// Widens and adds neighbouring signed lanes of up to 16 bits.
        vadd_pairs_s(a) = VAddPairsS;
        /// Widens and adds neighbouring unsigned lanes of up to 16 bits.
        vadd_pairs_u(a) = VAddPairsU;
        /// Multiplies signed `I16` lanes to 32 bits, and adds neighbouring products.
        vdot(a, b) = VDot;
        /// The lowest signed `I32` lanes as floats of `lane`.
        vfrom_int_s(a) = VFromIntS;
        /// The lowest unsigned `I32` lanes as floats of `lane`.
        vfrom_int_u(a) = VFromIntU;
        /// Floats saturated to the lowest signed `I32` lanes. Any others are zero.
        vto_int_s(a) = VToIntS;
        /// Floats saturated to the lowest unsigned `I32` lanes. Any others are zero.
        vto_int_u(a) = VToIntU;
    }

    lane_operations! { I32:
        /// Whether no integer lane is zero, as an `I32`.
        vall_true(a) = VAllTrue;
        /// The sign bits of the integer lanes, as an `I32`.
        vbitmask(a) = VBitmask;
    }

    whole_operations! { V128:
        /// `a & b`.
        vand(a, b) = VAnd;
        /// `a | b`.
        vor(a, b) = VOr;
        /// `a ^ b`.
        vxor(a, b) = VXor;
        /// `a & !b`.
        vand_not(a, b) = VAndNot;
        /// `!a`.
        vnot(a) = VNot;
        /// The bits of `a` where `mask` has ones, and else those of `b`.
        vselect(mask, a, b) = VSelect;
        /// The bytes of `a` that the bytes of `indices` choose; zero for an index of 16 or more.
        vswizzle(a, indices) = VSwizzle;
        /// The two lowest `F32` lanes as `F64`.
        vpromote(a) = VPromote;
        /// The `F64` lanes as the two lowest `F32` lanes. The others are zero.
        vdemote(a) = VDemote;
    }

    whole_operations! { I32:
        /// Whether any bit is set, as an `I32`.
        vany_true(a) = VAnyTrue;
    }

    /// A scalar in every lane of a vector of any width.
    ///
    /// Vectors of over 128 bits have lanes of 32 or 64 bits. They can be loaded, stored and kept in variables, but not
    /// passed to a function. They have the operations that keep each lane in its place, except `vmin`, `vmax`, those
    /// on unsigned numbers other than `vmin_u`, `vmax_u` and `vshr_u`, conversions of `F64`, and `vmul`, `vabs` and
    /// `vshr_s` for `I64`.
    pub fn vsplat_to(&mut self, ty: Type, lane: Lane, scalar: Value) -> Value {
        let known = self.raw(scalar).ok().filter(|&raw| self.builder.func.ty(raw) == lane.ir().scalar());
        match (known.and_then(|raw| self.builder.func.constant_value(raw)), lane.ir().bits()) {
            (Some(bits), width @ (32 | 64)) if ty.ir().is_wide() => {
                let bits = if width == 32 { bits << 32 | bits } else { bits };
                self.value("const", |this| Ok(this.builder.func.constant(ty.ir(), bits as i64)))
            }
            _ => self.operation(Op::VSplat, Some(ty.ir()), &[scalar], |it| it.with_lane(lane.ir())),
        }
    }

    /// The bytes that `indices` choose: 0 to 15 are those of `a`, and 16 to 31 those of `b`.
    pub fn vshuffle(&mut self, a: Value, b: Value, indices: [u8; 16]) -> Value {
        let indices = self.v128(u128::from_le_bytes(indices));
        self.operation(Op::VShuffle, Some(V128), &[a, b, indices], identity)
    }

    /// One lane. A narrow one is extended with zeros.
    pub fn vextract(&mut self, lane: Lane, index: u8, a: Value) -> Value {
        self.operation(Op::VExtract, Some(lane.ir().scalar()), &[a], |it| {
            it.with_lane(lane.ir()).with_lane_index(index)
        })
    }

    /// `a` with one lane replaced.
    pub fn vinsert(&mut self, lane: Lane, index: u8, a: Value, scalar: Value) -> Value {
        self.operation(Op::VInsert, Some(V128), &[a, scalar], |it| it.with_lane(lane.ir()).with_lane_index(index))
    }
}
