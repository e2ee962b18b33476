//! The instructions for scalar operations, constants and accesses.

use aloop_ir::Type::{F32, F64, I32, I64, Ref, V128};
use aloop_ir::{Function, Inst, Op, Type, Value};
use wasm_encoder::{Ieee32, Ieee64, InstructionSink, MemArg};

use super::stack::tests_zero;
use super::{Environment, MEMORY_SIZE_OFFSET, global_at};

/// Writes the instruction in an operation's row that stands beside a key. A row may also name the result's type.
macro_rules! choose {
    ($sink:expr, $op:expr, $ty:expr, $key:expr; $($row:ident $($result:ident)?: $($column:ident $name:ident),+;)+) => {
        match ($op, $key) {
            $((Op::$row, $($column)|+) $(if $ty == $result)? => match $key {
                $($column => _ = $sink.$name(),)+
                #[allow(unreachable_patterns, reason = "some rows have every key")]
                _ => unreachable!("the row has this key"),
            },)+
            (op, key) => unreachable!("WebAssembly has no {op} for {key:?}"),
        }
    };
}
pub(super) use choose;

pub(super) fn constant(code: &mut Vec<u8>, func: &Function, value: Value) {
    let (mut sink, bits) = (InstructionSink::new(code), func.constant_value(value).unwrap_or(0));
    debug_assert!(matches!(func[value].op, Op::Const | Op::VConst | Op::Context), "addresses have been resolved");
    match func.ty(value) {
        I32 => sink.i32_const(bits as i32),
        F32 => sink.f32_const(Ieee32::new(bits as u32)),
        F64 => sink.f64_const(Ieee64::new(bits as u64)),
        V128 => sink.v128_const(bits as i128),
        _ => sink.i64_const(bits as i64),
    };
}

/// `from` is the type of the first operand.
pub(super) fn compute(code: &mut Vec<u8>, inst: &Inst, from: Type) {
    choose! { InstructionSink::new(code), inst.op, inst.ty, from;
        Add: I32 i32_add, I64 i64_add;
        Sub: I32 i32_sub, I64 i64_sub;
        Mul: I32 i32_mul, I64 i64_mul;
        DivS: I32 i32_div_s, I64 i64_div_s;
        DivU: I32 i32_div_u, I64 i64_div_u;
        RemS: I32 i32_rem_s, I64 i64_rem_s;
        RemU: I32 i32_rem_u, I64 i64_rem_u;
        And: I32 i32_and, I64 i64_and;
        Or: I32 i32_or, I64 i64_or;
        Xor: I32 i32_xor, I64 i64_xor;
        Shl: I32 i32_shl, I64 i64_shl;
        ShrS: I32 i32_shr_s, I64 i64_shr_s;
        ShrU: I32 i32_shr_u, I64 i64_shr_u;
        Rotl: I32 i32_rotl, I64 i64_rotl;
        Rotr: I32 i32_rotr, I64 i64_rotr;
        Clz: I32 i32_clz, I64 i64_clz;
        Ctz: I32 i32_ctz, I64 i64_ctz;
        Popcnt: I32 i32_popcnt, I64 i64_popcnt;
        Sext8: I32 i32_extend8_s, I64 i64_extend8_s;
        Sext16: I32 i32_extend16_s, I64 i64_extend16_s;
        FAdd: F32 f32_add, F64 f64_add;
        FSub: F32 f32_sub, F64 f64_sub;
        FMul: F32 f32_mul, F64 f64_mul;
        FDiv: F32 f32_div, F64 f64_div;
        FMin: F32 f32_min, F64 f64_min;
        FMax: F32 f32_max, F64 f64_max;
        FNeg: F32 f32_neg, F64 f64_neg;
        FAbs: F32 f32_abs, F64 f64_abs;
        FCopysign: F32 f32_copysign, F64 f64_copysign;
        FSqrt: F32 f32_sqrt, F64 f64_sqrt;
        FCeil: F32 f32_ceil, F64 f64_ceil;
        FFloor: F32 f32_floor, F64 f64_floor;
        FTrunc: F32 f32_trunc, F64 f64_trunc;
        FNearest: F32 f32_nearest, F64 f64_nearest;
        FromIntS F32: I32 f32_convert_i32_s, I64 f32_convert_i64_s;
        FromIntS F64: I32 f64_convert_i32_s, I64 f64_convert_i64_s;
        FromIntU F32: I32 f32_convert_i32_u, I64 f32_convert_i64_u;
        FromIntU F64: I32 f64_convert_i32_u, I64 f64_convert_i64_u;
        ToIntS I32: F32 i32_trunc_f32_s, F64 i32_trunc_f64_s;
        ToIntS I64: F32 i64_trunc_f32_s, F64 i64_trunc_f64_s;
        ToIntU I32: F32 i32_trunc_f32_u, F64 i32_trunc_f64_u;
        ToIntU I64: F32 i64_trunc_f32_u, F64 i64_trunc_f64_u;
        ToIntSatS I32: F32 i32_trunc_sat_f32_s, F64 i32_trunc_sat_f64_s;
        ToIntSatS I64: F32 i64_trunc_sat_f32_s, F64 i64_trunc_sat_f64_s;
        ToIntSatU I32: F32 i32_trunc_sat_f32_u, F64 i32_trunc_sat_f64_u;
        ToIntSatU I64: F32 i64_trunc_sat_f32_u, F64 i64_trunc_sat_f64_u;
        Sext: I32 i64_extend_i32_s;
        Zext: I32 i64_extend_i32_u;
        Wrap: I64 i32_wrap_i64;
        Promote: F32 f64_promote_f32;
        Demote: F64 f32_demote_f64;
        Bitcast: I32 f32_reinterpret_i32, I64 f64_reinterpret_i64, F32 i32_reinterpret_f32, F64 i64_reinterpret_f64;
    }
}

/// Only a comparison of integers can be negated.
pub(super) fn compare(code: &mut Vec<u8>, func: &Function, value: Value, is_swapped: bool, negates: bool) {
    let (mut sink, inst) = (InstructionSink::new(code), &func[value]);
    let ty = func.ty(inst.arg(0));
    let op = match inst.op {
        op if !negates => op,
        Op::Eq => Op::Ne,
        Op::Ne => Op::Eq,
        Op::LtS => Op::LeS,
        Op::LtU => Op::LeU,
        Op::LeS => Op::LtS,
        Op::LeU => Op::LtU,
        op => unreachable!("{op} has no opposite"),
    };
    if tests_zero(func, value) {
        match (op, ty) {
            (Op::Eq, I32) => sink.i32_eqz(),
            (Op::Eq, Ref) => sink.ref_is_null(),
            (Op::Eq, _) => sink.i64_eqz(),
            (_, Ref) => sink.ref_is_null().i32_eqz(),
            (_, I32) => sink.i32_const(0).i32_ne(),
            _ => sink.i64_const(0).i64_ne(),
        };
    } else if is_swapped == negates || op.commutes() {
        choose! { sink, op, I32, ty;
            Eq: I32 i32_eq, I64 i64_eq;
            Ne: I32 i32_ne, I64 i64_ne;
            LtS: I32 i32_lt_s, I64 i64_lt_s;
            LtU: I32 i32_lt_u, I64 i64_lt_u;
            LeS: I32 i32_le_s, I64 i64_le_s;
            LeU: I32 i32_le_u, I64 i64_le_u;
            FEq: F32 f32_eq, F64 f64_eq;
            FNe: F32 f32_ne, F64 f64_ne;
            FLt: F32 f32_lt, F64 f64_lt;
            FLe: F32 f32_le, F64 f64_le;
        }
    } else {
        choose! { sink, op, I32, ty;
            LtS: I32 i32_gt_s, I64 i64_gt_s;
            LtU: I32 i32_gt_u, I64 i64_gt_u;
            LeS: I32 i32_ge_s, I64 i64_ge_s;
            LeU: I32 i32_ge_u, I64 i64_ge_u;
            FLt: F32 f32_gt, F64 f64_gt;
            FLe: F32 f32_ge, F64 f64_ge;
        }
    }
}

/// The IR promises no alignment, but the hint changes no result, and the natural one is the usual one.
pub(super) fn memory_argument(func: &Function, access: Value) -> MemArg {
    debug_assert_eq!(func.ty(func[access].arg(0)), I32, "addresses have been narrowed");
    MemArg {
        offset: func[access].offset() as u64,
        align: func.access_bytes(access).ilog2(),
        target: wasm_encoder::MemArgTarget::Memory(0),
        ordering: None,
    }
}

/// A load or a store.
pub(super) fn access(code: &mut Vec<u8>, func: &Function, value: Value, environment: &dyn Environment) {
    let inst = &func[value];
    let ty = if inst.op.is_store() { func.ty(inst.arg(1)) } else { inst.ty };
    if func[inst.arg(0)].op == Op::Context {
        return access_global(code, inst, ty, environment);
    }
    let (mut sink, place) = (InstructionSink::new(code), memory_argument(func, value));
    match (inst.op, ty) {
        (Op::Load, I32) => sink.i32_load(place),
        (Op::Load, F32) => sink.f32_load(place),
        (Op::Load, F64) => sink.f64_load(place),
        (Op::Load, V128) => sink.v128_load(place),
        (Op::Load, _) => sink.i64_load(place),
        (Op::Load8U, I32) => sink.i32_load8_u(place),
        (Op::Load8U, _) => sink.i64_load8_u(place),
        (Op::Load8S, I32) => sink.i32_load8_s(place),
        (Op::Load8S, _) => sink.i64_load8_s(place),
        (Op::Load16U, I32) => sink.i32_load16_u(place),
        (Op::Load16U, _) => sink.i64_load16_u(place),
        (Op::Load16S, I32) => sink.i32_load16_s(place),
        (Op::Load16S, _) => sink.i64_load16_s(place),
        (Op::Load32U, _) => sink.i64_load32_u(place),
        (Op::Load32S, _) => sink.i64_load32_s(place),
        (Op::Store, I32) => sink.i32_store(place),
        (Op::Store, F32) => sink.f32_store(place),
        (Op::Store, F64) => sink.f64_store(place),
        (Op::Store, V128) => sink.v128_store(place),
        (Op::Store, _) => sink.i64_store(place),
        (Op::Store8, I32) => sink.i32_store8(place),
        (Op::Store8, _) => sink.i64_store8(place),
        (Op::Store16, I32) => sink.i32_store16(place),
        (Op::Store16, _) => sink.i64_store16(place),
        (Op::Store32, _) => sink.i64_store32(place),
        (op, _) => unreachable!("{op} is no access"),
    };
}

fn access_global(code: &mut Vec<u8>, inst: &Inst, mut ty: Type, environment: &dyn Environment) {
    if inst.offset() == MEMORY_SIZE_OFFSET {
        InstructionSink::new(code).memory_size(0).i64_extend_i32_u().i64_const(16).i64_shl();
        return;
    }
    let global = global_at(inst.offset());
    if inst.op.is_load() {
        InstructionSink::new(code).global_get(global);
        return;
    }
    // The optimizer drops conversions that do not change the stored bytes.
    if inst.op == Op::Store32 {
        InstructionSink::new(code).i32_wrap_i64();
        ty = I32;
    }
    let wanted = environment.global_type(global);
    if wanted != ty {
        compute(code, &Inst::new(Op::Bitcast, wanted, &[inst.arg(1)]), ty);
    }
    InstructionSink::new(code).global_set(global);
}
