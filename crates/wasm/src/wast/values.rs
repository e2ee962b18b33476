//! A script's arguments, and its patterns for results. Numbers are compared bit for bit.

use wast::core::{AbstractHeapType, HeapType, NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::token::{F32, F64};
use wast::{WastArg, WastRet};

use super::{Outcome, Problem};
use crate::Value;

pub(super) fn argument(argument: &WastArg<'_>) -> Outcome<Value> {
    let value = match argument {
        WastArg::Core(WastArgCore::I32(value)) => Some(Value::I32(*value)),
        WastArg::Core(WastArgCore::I64(value)) => Some(Value::I64(*value)),
        WastArg::Core(WastArgCore::F32(value)) => Some(Value::F32(f32::from_bits(value.bits))),
        WastArg::Core(WastArgCore::F64(value)) => Some(Value::F64(f64::from_bits(value.bits))),
        WastArg::Core(WastArgCore::V128(value)) => Some(Value::V128(u128::from_le_bytes(value.to_le_bytes()))),
        WastArg::Core(WastArgCore::RefNull(heap)) => null(heap),
        WastArg::Core(WastArgCore::RefExtern(number)) => Some(Value::ExternRef(Some(*number))),
        _ => None,
    };
    value.ok_or_else(|| Problem::Wrong(format!("the argument {argument:?} is not supported")))
}

fn null(heap: &HeapType<'_>) -> Option<Value> {
    use AbstractHeapType::{Exn, Extern, Func, NoExn, NoExtern, NoFunc};
    match heap {
        HeapType::Abstract { ty: Func | NoFunc, .. } | HeapType::Concrete(_) => Some(Value::FuncRef(None)),
        HeapType::Abstract { ty: Extern | NoExtern, .. } => Some(Value::ExternRef(None)),
        HeapType::Abstract { ty: Exn | NoExn, .. } => Some(Value::ExnRef(None)),
        _ => None,
    }
}

pub(super) fn check(actual: &[Value], expected: &[WastRet<'_>]) -> Outcome {
    if actual.len() != expected.len() {
        return Err(Problem::Wrong(format!("expected {} results, but got {}", expected.len(), actual.len())));
    }
    for (index, (&value, pattern)) in actual.iter().zip(expected).enumerate() {
        let shown = match pattern {
            WastRet::Core(pattern) if matches(value, pattern) => continue,
            WastRet::Core(pattern) => format!("{pattern:x?}"),
            other => format!("{other:?}"),
        };
        let value = match value {
            Value::F32(float) => format!("F32({:x})", float.to_bits()),
            Value::F64(float) => format!("F64({:x})", float.to_bits()),
            other => format!("{other:x?}"),
        };
        return Err(Problem::Wrong(format!("result {index} should be {shown}, but is {value}, in hexadecimal")));
    }
    Ok(())
}

fn matches(value: Value, pattern: &WastRetCore<'_>) -> bool {
    match (value, pattern) {
        (_, WastRetCore::Either(patterns)) => patterns.iter().any(|pattern| matches(value, pattern)),
        (Value::I32(value), WastRetCore::I32(expected)) => value == *expected,
        (Value::I64(value), WastRetCore::I64(expected)) => value == *expected,
        (Value::F32(value), WastRetCore::F32(pattern)) => f32_matches(value.to_bits(), pattern),
        (Value::F64(value), WastRetCore::F64(pattern)) => f64_matches(value.to_bits(), pattern),
        (Value::V128(bits), WastRetCore::V128(pattern)) => vector_matches(bits, pattern),
        (_, WastRetCore::RefNull(Some(heap))) => null(heap) == Some(value),
        (Value::FuncRef(None) | Value::ExternRef(None) | Value::ExnRef(None), WastRetCore::RefNull(None)) => true,
        (Value::ExternRef(Some(number)), WastRetCore::RefExtern(expected)) => expected.is_none_or(|it| it == number),
        (Value::FuncRef(Some(_)), WastRetCore::RefFunc(None)) => true,
        _ => false,
    }
}

fn vector_matches(bits: u128, pattern: &V128Pattern) -> bool {
    fn all<T>(bits: u128, lanes: &[T], matches: impl Fn(u128, &T) -> bool) -> bool {
        lanes.iter().enumerate().all(|(index, lane)| matches(bits >> (index * 128 / lanes.len()), lane))
    }
    match pattern {
        V128Pattern::I8x16(lanes) => all(bits, lanes, |bits, &lane| bits as i8 == lane),
        V128Pattern::I16x8(lanes) => all(bits, lanes, |bits, &lane| bits as i16 == lane),
        V128Pattern::I32x4(lanes) => all(bits, lanes, |bits, &lane| bits as i32 == lane),
        V128Pattern::I64x2(lanes) => all(bits, lanes, |bits, &lane| bits as i64 == lane),
        V128Pattern::F32x4(lanes) => all(bits, lanes, |bits, lane| f32_matches(bits as u32, lane)),
        V128Pattern::F64x2(lanes) => all(bits, lanes, |bits, lane| f64_matches(bits as u64, lane)),
    }
}

fn f32_matches(bits: u32, pattern: &NanPattern<F32>) -> bool {
    float_matches(bits.into(), pattern, |float| float.bits.into(), 1 << 31, 0x7fc0_0000)
}

fn f64_matches(bits: u64, pattern: &NanPattern<F64>) -> bool {
    float_matches(bits, pattern, |float| float.bits, 1 << 63, 0x7ff8_0000_0000_0000)
}

fn float_matches<T>(bits: u64, pattern: &NanPattern<T>, bits_of: fn(&T) -> u64, sign: u64, quiet_nan: u64) -> bool {
    match pattern {
        NanPattern::CanonicalNan => bits & !sign == quiet_nan,
        NanPattern::ArithmeticNan => bits & quiet_nan == quiet_nan,
        NanPattern::Value(float) => bits == bits_of(float),
    }
}
