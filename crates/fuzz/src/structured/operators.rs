//! WebAssembly's operators, by the types that they take and give.

use super::Ty::{self, F32, F64, I32, I64, V128};

/// Operators with one signature. Each word of `prefixes` goes with each word of `names`.
pub(super) struct Family {
    pub result: Ty,
    pub operands: &'static [Ty],
    pub prefixes: &'static str,
    pub names: &'static str,
}

const fn family(result: Ty, operands: &'static [Ty], prefixes: &'static str, names: &'static str) -> Family {
    Family { result, operands, prefixes, names }
}

const INTEGER: &str = "add add add sub sub mul and or xor xor shl shr_s shr_u rotl rotr";
pub(super) const COMPARISONS: &str = "eq ne lt_s lt_u le_s le_u gt_s gt_u ge_s ge_u";
const FLOAT: &str = "add sub mul div min max";
const FLOAT_UNARY: &str = "neg abs sqrt ceil floor trunc nearest";
const FLOAT_COMPARISONS: &str = "eq ne lt le gt ge";
const CONVERT_32: &str = "convert_i32_s convert_i32_u";
const CONVERT_64: &str = "convert_i64_s convert_i64_u";
const ONE: &[Ty] = &[V128];
const TWO: &[Ty] = &[V128, V128];

/// None of them traps. A family is repeated to be chosen more often.
pub(super) static FAMILIES: &[Family] = &[
    family(I32, &[I32, I32], "i32", INTEGER),
    family(I32, &[I32, I32], "i32", INTEGER),
    family(I32, &[I32, I32], "i32", INTEGER),
    family(I32, &[I32, I32], "i32", INTEGER),
    family(I32, &[I32, I32], "i32", INTEGER),
    family(I32, &[I32], "i32", "clz ctz popcnt eqz extend8_s extend16_s"),
    family(I32, &[I32, I32], "i32", COMPARISONS),
    family(I32, &[I64, I64], "i64", COMPARISONS),
    family(I32, &[I64], "i32", "wrap_i64"),
    family(I32, &[I64], "i64", "eqz"),
    family(I32, &[F32, F32], "f32", FLOAT_COMPARISONS),
    family(I32, &[F64, F64], "f64", FLOAT_COMPARISONS),
    family(I32, &[F32], "i32", "trunc_sat_f32_s trunc_sat_f32_u reinterpret_f32"),
    family(I32, &[F64], "i32", "trunc_sat_f64_s trunc_sat_f64_u"),
    family(I32, ONE, "i8x16 i16x8 i32x4 i64x2", "all_true bitmask"),
    family(I32, ONE, "v128", "any_true"),
    family(I64, &[I64, I64], "i64", INTEGER),
    family(I64, &[I64, I64], "i64", INTEGER),
    family(I64, &[I64, I64], "i64", INTEGER),
    family(I64, &[I64], "i64", "clz ctz popcnt extend8_s extend16_s extend32_s"),
    family(I64, &[I32], "i64", "extend_i32_s extend_i32_u"),
    family(I64, &[F32], "i64", "trunc_sat_f32_s trunc_sat_f32_u"),
    family(I64, &[F64], "i64", "trunc_sat_f64_s trunc_sat_f64_u reinterpret_f64"),
    family(F32, &[F32, F32], "f32", FLOAT),
    family(F32, &[F32, F32], "f32", "add sub mul copysign"),
    family(F32, &[F32], "f32", FLOAT_UNARY),
    family(F32, &[I32], "f32", CONVERT_32),
    family(F32, &[I32], "f32", "reinterpret_i32"),
    family(F32, &[I64], "f32", CONVERT_64),
    family(F32, &[F64], "f32", "demote_f64"),
    family(F64, &[F64, F64], "f64", FLOAT),
    family(F64, &[F64, F64], "f64", "add sub mul copysign"),
    family(F64, &[F64], "f64", FLOAT_UNARY),
    family(F64, &[I32], "f64", CONVERT_32),
    family(F64, &[I64], "f64", "convert_i64_s convert_i64_u reinterpret_i64"),
    family(F64, &[F32], "f64", "promote_f32"),
    family(V128, TWO, "v128", "and or xor andnot"),
    family(V128, ONE, "v128", "not"),
    family(V128, &[V128, V128, V128], "v128", "bitselect"),
    family(V128, TWO, "i8x16 i16x8 i32x4 i64x2", "add sub add sub eq ne lt_s gt_s le_s ge_s"),
    family(V128, TWO, "i16x8 i32x4 i64x2", "mul"),
    family(V128, TWO, "i8x16 i16x8 i32x4", "min_s min_u max_s max_u lt_u gt_u le_u ge_u"),
    family(V128, TWO, "i8x16 i16x8", "add_sat_s add_sat_u sub_sat_s sub_sat_u avgr_u"),
    family(V128, ONE, "i8x16 i16x8 i32x4 i64x2", "neg abs"),
    family(V128, &[V128, I32], "i8x16 i16x8 i32x4 i64x2", "shl shr_s shr_u"),
    family(V128, TWO, "i8x16", "swizzle narrow_i16x8_s narrow_i16x8_u"),
    family(V128, TWO, "i16x8", "q15mulr_sat_s narrow_i32x4_s narrow_i32x4_u extmul_low_i8x16_s extmul_high_i8x16_u"),
    family(V128, TWO, "i32x4", "dot_i16x8_s extmul_low_i16x8_u extmul_high_i16x8_s"),
    family(V128, TWO, "i64x2", "extmul_low_i32x4_s extmul_low_i32x4_u extmul_high_i32x4_s extmul_high_i32x4_u"),
    family(V128, ONE, "i16x8", "extend_low_i8x16_s extend_high_i8x16_u extadd_pairwise_i8x16_s"),
    family(V128, ONE, "i32x4", "extend_low_i16x8_u extend_high_i16x8_s extadd_pairwise_i16x8_u"),
    family(V128, ONE, "i32x4", "trunc_sat_f32x4_s trunc_sat_f32x4_u trunc_sat_f64x2_s_zero trunc_sat_f64x2_u_zero"),
    family(V128, TWO, "f32x4 f64x2", "add sub mul div min max pmin pmax eq ne lt le gt ge"),
    family(V128, ONE, "f32x4 f64x2", FLOAT_UNARY),
    family(V128, ONE, "f32x4", "convert_i32x4_s convert_i32x4_u demote_f64x2_zero"),
    family(V128, ONE, "f64x2", "convert_low_i32x4_s convert_low_i32x4_u promote_low_f32x4"),
    family(V128, &[I32], "i8x16 i16x8 i32x4", "splat"),
    family(V128, &[I64], "i64x2", "splat"),
    family(V128, &[F32], "f32x4", "splat"),
    family(V128, &[F64], "f64x2", "splat"),
];

/// The loads of a type, with the bytes that each reads.
pub(super) fn loads(ty: Ty) -> &'static [(&'static str, u32)] {
    match ty {
        I32 => &[("load", 4), ("load", 4), ("load8_u", 1), ("load8_s", 1), ("load16_u", 2), ("load16_s", 2)],
        I64 => &[("load", 8), ("load", 8), ("load8_s", 1), ("load16_u", 2), ("load32_u", 4), ("load32_s", 4)],
        F32 => &[("load", 4)],
        F64 => &[("load", 8)],
        V128 => &[("load", 16), ("load", 16), ("load8x8_s", 8), ("load16_splat", 2), ("load32_zero", 4)],
    }
}

pub(super) fn stores(ty: Ty) -> &'static [(&'static str, u32)] {
    match ty {
        I32 => &[("store", 4), ("store", 4), ("store8", 1), ("store16", 2)],
        I64 => &[("store", 8), ("store", 8), ("store8", 1), ("store16", 2), ("store32", 4)],
        F32 => &[("store", 4)],
        F64 => &[("store", 8)],
        V128 => &[("store", 16)],
    }
}
