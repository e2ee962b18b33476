//! The instructions for vector operations.

use aloop_ir::Lane::{F32, F64, I8, I16, I32, I64};
use aloop_ir::{Function, Inst, Lane, Op, Value};
use wasm_encoder::InstructionSink;

use super::scalar::{choose, memory_argument};
use super::stack::Step;

pub(super) fn compute(code: &mut Vec<u8>, func: &Function, inst: &Inst) {
    let (mut sink, index) = (InstructionSink::new(code), inst.lane_index());
    match (inst.op, inst.lane()) {
        (Op::VAnd, _) => sink.v128_and(),
        (Op::VOr, _) => sink.v128_or(),
        (Op::VXor, _) => sink.v128_xor(),
        (Op::VAndNot, _) => sink.v128_andnot(),
        (Op::VNot, _) => sink.v128_not(),
        (Op::VSelect, _) => sink.v128_bitselect(),
        (Op::VAnyTrue, _) => sink.v128_any_true(),
        (Op::VSwizzle, _) => sink.i8x16_swizzle(),
        (Op::VPromote, _) => sink.f64x2_promote_low_f32x4(),
        (Op::VDemote, _) => sink.f32x4_demote_f64x2_zero(),
        (Op::VShuffle, _) => sink.i8x16_shuffle(func.vector_bits(inst.arg(2)).expect("it is verified").to_le_bytes()),
        (Op::VFromScalar, lane) => {
            by_lane(&mut sink, Op::VSplat, lane);
            sink.v128_const((1 << lane.bits()) - 1).v128_and()
        }
        (Op::VExtract, I8) => sink.i8x16_extract_lane_u(index),
        (Op::VExtract, I16) => sink.i16x8_extract_lane_u(index),
        (Op::VExtract, I32) => sink.i32x4_extract_lane(index),
        (Op::VExtract, I64) => sink.i64x2_extract_lane(index),
        (Op::VExtract, F32) => sink.f32x4_extract_lane(index),
        (Op::VExtract, F64) => sink.f64x2_extract_lane(index),
        (Op::VInsert, I8) => sink.i8x16_replace_lane(index),
        (Op::VInsert, I16) => sink.i16x8_replace_lane(index),
        (Op::VInsert, I32) => sink.i32x4_replace_lane(index),
        (Op::VInsert, I64) => sink.i64x2_replace_lane(index),
        (Op::VInsert, F32) => sink.f32x4_replace_lane(index),
        (Op::VInsert, F64) => sink.f64x2_replace_lane(index),
        (op, lane) => {
            by_lane(&mut sink, op, lane);
            &mut sink
        }
    };
}

fn by_lane(sink: &mut InstructionSink<'_>, op: Op, lane: Lane) {
    choose! { sink, op, (), lane;
        VAdd: I8 i8x16_add, I16 i16x8_add, I32 i32x4_add, I64 i64x2_add, F32 f32x4_add, F64 f64x2_add;
        VSub: I8 i8x16_sub, I16 i16x8_sub, I32 i32x4_sub, I64 i64x2_sub, F32 f32x4_sub, F64 f64x2_sub;
        VMul: I16 i16x8_mul, I32 i32x4_mul, I64 i64x2_mul, F32 f32x4_mul, F64 f64x2_mul;
        VDiv: F32 f32x4_div, F64 f64x2_div;
        VNeg: I8 i8x16_neg, I16 i16x8_neg, I32 i32x4_neg, I64 i64x2_neg, F32 f32x4_neg, F64 f64x2_neg;
        VAbs: I8 i8x16_abs, I16 i16x8_abs, I32 i32x4_abs, I64 i64x2_abs, F32 f32x4_abs, F64 f64x2_abs;
        VSqrt: F32 f32x4_sqrt, F64 f64x2_sqrt;
        VMin: F32 f32x4_min, F64 f64x2_min;
        VMax: F32 f32x4_max, F64 f64x2_max;
        VPickMin: F32 f32x4_pmin, F64 f64x2_pmin;
        VPickMax: F32 f32x4_pmax, F64 f64x2_pmax;
        VMinS: I8 i8x16_min_s, I16 i16x8_min_s, I32 i32x4_min_s;
        VMinU: I8 i8x16_min_u, I16 i16x8_min_u, I32 i32x4_min_u;
        VMaxS: I8 i8x16_max_s, I16 i16x8_max_s, I32 i32x4_max_s;
        VMaxU: I8 i8x16_max_u, I16 i16x8_max_u, I32 i32x4_max_u;
        VAddSatS: I8 i8x16_add_sat_s, I16 i16x8_add_sat_s;
        VAddSatU: I8 i8x16_add_sat_u, I16 i16x8_add_sat_u;
        VSubSatS: I8 i8x16_sub_sat_s, I16 i16x8_sub_sat_s;
        VSubSatU: I8 i8x16_sub_sat_u, I16 i16x8_sub_sat_u;
        VAvgU: I8 i8x16_avgr_u, I16 i16x8_avgr_u;
        VQ15Mul: I16 i16x8_q15mulr_sat_s;
        VPopcnt: I8 i8x16_popcnt;
        VCeil: F32 f32x4_ceil, F64 f64x2_ceil;
        VFloor: F32 f32x4_floor, F64 f64x2_floor;
        VTrunc: F32 f32x4_trunc, F64 f64x2_trunc;
        VNearest: F32 f32x4_nearest, F64 f64x2_nearest;
        VShl: I8 i8x16_shl, I16 i16x8_shl, I32 i32x4_shl, I64 i64x2_shl;
        VShrS: I8 i8x16_shr_s, I16 i16x8_shr_s, I32 i32x4_shr_s, I64 i64x2_shr_s;
        VShrU: I8 i8x16_shr_u, I16 i16x8_shr_u, I32 i32x4_shr_u, I64 i64x2_shr_u;
        VEq: I8 i8x16_eq, I16 i16x8_eq, I32 i32x4_eq, I64 i64x2_eq, F32 f32x4_eq, F64 f64x2_eq;
        VNe: I8 i8x16_ne, I16 i16x8_ne, I32 i32x4_ne, I64 i64x2_ne, F32 f32x4_ne, F64 f64x2_ne;
        VLt: I8 i8x16_lt_s, I16 i16x8_lt_s, I32 i32x4_lt_s, I64 i64x2_lt_s, F32 f32x4_lt, F64 f64x2_lt;
        VLe: I8 i8x16_le_s, I16 i16x8_le_s, I32 i32x4_le_s, I64 i64x2_le_s, F32 f32x4_le, F64 f64x2_le;
        VLtU: I8 i8x16_lt_u, I16 i16x8_lt_u, I32 i32x4_lt_u;
        VLeU: I8 i8x16_le_u, I16 i16x8_le_u, I32 i32x4_le_u;
        VSplat: I8 i8x16_splat, I16 i16x8_splat, I32 i32x4_splat, I64 i64x2_splat, F32 f32x4_splat, F64 f64x2_splat;
        VAllTrue: I8 i8x16_all_true, I16 i16x8_all_true, I32 i32x4_all_true, I64 i64x2_all_true;
        VBitmask: I8 i8x16_bitmask, I16 i16x8_bitmask, I32 i32x4_bitmask, I64 i64x2_bitmask;
        VNarrowS: I16 i8x16_narrow_i16x8_s, I32 i16x8_narrow_i32x4_s;
        VWidenLowS: I8 i16x8_extend_low_i8x16_s, I16 i32x4_extend_low_i16x8_s, I32 i64x2_extend_low_i32x4_s;
        VWidenHighS: I8 i16x8_extend_high_i8x16_s, I16 i32x4_extend_high_i16x8_s, I32 i64x2_extend_high_i32x4_s;
        VAddPairsS: I8 i16x8_extadd_pairwise_i8x16_s, I16 i32x4_extadd_pairwise_i16x8_s;
        VFromIntS: F32 f32x4_convert_i32x4_s, F64 f64x2_convert_low_i32x4_s;
        VToIntS: F32 i32x4_trunc_sat_f32x4_s, F64 i32x4_trunc_sat_f64x2_s_zero;
        VNarrowU: I16 i8x16_narrow_i16x8_u, I32 i16x8_narrow_i32x4_u;
        VWidenLowU: I8 i16x8_extend_low_i8x16_u, I16 i32x4_extend_low_i16x8_u, I32 i64x2_extend_low_i32x4_u;
        VWidenHighU: I8 i16x8_extend_high_i8x16_u, I16 i32x4_extend_high_i16x8_u, I32 i64x2_extend_high_i32x4_u;
        VAddPairsU: I8 i16x8_extadd_pairwise_i8x16_u, I16 i32x4_extadd_pairwise_i16x8_u;
        VFromIntU: F32 f32x4_convert_i32x4_u, F64 f64x2_convert_low_i32x4_u;
        VToIntU: F32 i32x4_trunc_sat_f32x4_u, F64 i32x4_trunc_sat_f64x2_u_zero;
        VDot: I16 i32x4_dot_i16x8_s;
    }
}

/// Writes a load and the steps after it as one instruction, if there is one. Returns the number of those steps.
pub(super) fn load_into_vector(code: &mut Vec<u8>, func: &Function, load: Value, after: &[Step]) -> usize {
    let step = |index: usize| match after.get(index) {
        Some(&Step::Compute(value)) if func[value].op.has_lane() => Some((func[value].op, func[value].lane())),
        _ => None,
    };
    let is_load = func[load].op.is_load() && func[func[load].arg(0)].op != Op::Context;
    let Some((op @ (Op::VSplat | Op::VFromScalar), lane)) = step(0).filter(|_| is_load) else { return 0 };
    if func.access_bytes(load) * 8 != lane.bits() {
        return 0;
    }
    let (mut sink, place) = (InstructionSink::new(code), memory_argument(func, load));
    match (op, lane.bits(), step(1)) {
        (_, 64, Some((widen @ (Op::VWidenLowS | Op::VWidenLowU), narrow))) => {
            match (widen, narrow) {
                (Op::VWidenLowS, I8) => sink.v128_load8x8_s(place),
                (Op::VWidenLowS, I16) => sink.v128_load16x4_s(place),
                (Op::VWidenLowS, _) => sink.v128_load32x2_s(place),
                (_, I8) => sink.v128_load8x8_u(place),
                (_, I16) => sink.v128_load16x4_u(place),
                _ => sink.v128_load32x2_u(place),
            };
            return 2;
        }
        (Op::VSplat, 8, _) => sink.v128_load8_splat(place),
        (Op::VSplat, 16, _) => sink.v128_load16_splat(place),
        (Op::VSplat, 32, _) => sink.v128_load32_splat(place),
        (Op::VSplat, ..) => sink.v128_load64_splat(place),
        (_, 32, _) => sink.v128_load32_zero(place),
        _ => sink.v128_load64_zero(place),
    };
    1
}
