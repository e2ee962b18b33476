//! What each operation computes. The interpreter and the constant folder share this one definition.
//!
//! Where an operation may give one of several NaNs, it gives the positive one with the default payload.

mod scalar;
mod vector;

use crate::{Function, Inst, Op, TrapCode, Type, Typing, Value};

/// A value of any type, zero-extended.
pub type Bits = u128;

/// Evaluates an operation that depends on its operands alone, though it may trap. `from` is the first operand's type.
///
/// # Panics
/// For constants, parameters, accesses, calls and terminators.
pub fn evaluate(inst: &Inst, from: Type, operands: [Bits; 3]) -> Result<Bits, TrapCode> {
    let [a, b, c] = operands;
    let (op, x, y) = (inst.op, a as u64, b as u64);
    let result = match inst.op.info().typing {
        Typing::Int => scalar::integer(op, from.bits(), x, y)?,
        Typing::Float => scalar::float(op, from.bits(), x, y),
        Typing::IntCompare => scalar::compare_integers(op, from.bits(), x, y).into(),
        Typing::FloatCompare => scalar::compare_floats(op, from.bits(), x, y).into(),
        Typing::Convert(..) | Typing::IntToFloat | Typing::FloatToInt | Typing::Bitcast => {
            scalar::convert(op, from.bits(), inst.ty.bits(), x)?
        }
        Typing::Select => return Ok(if a != 0 { b } else { c }),
        Typing::Special if op == Op::Offset => x.wrapping_add(y),
        Typing::Load | Typing::Store | Typing::Special => panic!("{op} is not a function of its operands"),
        _ => return Ok(vector::evaluate(inst, a, b, c)),
    };
    Ok(truncate(result, inst.ty.bits()).into())
}

/// What a load gives for the bytes that it read.
pub fn extend_loaded(op: Op, ty: Type, bytes: Bits) -> Bits {
    match (op, op.narrow_bytes()) {
        (Op::Load8S | Op::Load16S | Op::Load32S, Some(count)) => {
            truncate(signed(bytes as u64, count * 8) as u64, ty.bits()).into()
        }
        _ => bytes,
    }
}

#[inline]
fn truncate(value: u64, bits: u32) -> u64 {
    value & u64::MAX >> (64 - bits)
}

#[inline]
fn signed(value: u64, bits: u32) -> i64 {
    ((value << (64 - bits)) as i64) >> (64 - bits)
}

impl Function {
    /// The value of a `const` or `vconst`.
    #[inline]
    pub fn constant_value(&self, value: Value) -> Option<Bits> {
        let inst = &self[value];
        if inst.op == Op::Const { Some(inst.ty.unsigned(inst.constant_bits()).into()) } else { self.vector_bits(value) }
    }

    /// The `const` or `vconst` with this value.
    #[inline]
    pub fn constant_from(&mut self, ty: Type, bits: Bits) -> Value {
        if ty == Type::V128 { self.vector_constant(bits) } else { self.constant(ty, bits as i64) }
    }
}
