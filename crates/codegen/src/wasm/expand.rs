//! Spells out the operations that WebAssembly lacks.

use aloop_ir::Type::{I32, I64};
use aloop_ir::{Function, Op, Value};

use super::{Cursor, rebuild, refusal};
use crate::CodegenError;

/// Also turns what a `try_call` hands its successors into their parameters, for which its edges have no arguments.
pub(super) fn run(func: &mut Function) -> Result<(), CodegenError> {
    rebuild(func, |cursor, value| {
        let inst = cursor.func[value];
        let replacement = match inst.op {
            Op::MulHighS | Op::MulHighU => Some(multiply_high(cursor, inst.op, inst.arg(0), inst.arg(1))),
            Op::Bswap => Some(swap_bytes(cursor, inst.arg(0))),
            Op::VFma => return Err(refusal(cursor.func, value, "multiply-add that is sure to round once (vfma)")),
            _ => None,
        };
        let is_handed = inst.op == Op::Caught || inst.op == Op::Result && cursor.func[inst.arg(0)].op == Op::TryCall;
        match replacement {
            Some(replacement) => cursor.func.alias(value, replacement),
            None if is_handed => cursor.func[cursor.block].params.push(value),
            None => cursor.keep(value),
        }
        Ok(())
    })
}

fn multiply_high(cursor: &mut Cursor<'_>, op: Op, left: Value, right: Value) -> Value {
    let (extend, shift) = if op == Op::MulHighS { (Op::Sext, Op::ShrS) } else { (Op::Zext, Op::ShrU) };
    if cursor.func.ty(left) == I32 {
        let [left, right] = [left, right].map(|operand| cursor.convert(extend, I64, operand));
        let product = cursor.binary(Op::Mul, left, right);
        let high = cursor.binary_constant(Op::ShrU, product, 32);
        return cursor.convert(Op::Wrap, I32, high);
    }
    // Long multiplication by halves. The upper halves carry the signs, and no partial sum overflows.
    let [left_low, right_low] = [left, right].map(|operand| cursor.binary_constant(Op::And, operand, 0xffff_ffff));
    let [left_high, right_high] = [left, right].map(|operand| cursor.binary_constant(shift, operand, 32));
    let multiply_add = |cursor: &mut Cursor<'_>, left, right, addend| {
        let product = cursor.binary(Op::Mul, left, right);
        cursor.binary(Op::Add, product, addend)
    };
    let lowest = cursor.binary(Op::Mul, left_low, right_low);
    let carry = cursor.binary_constant(Op::ShrU, lowest, 32);
    let first = multiply_add(cursor, left_high, right_low, carry);
    let first_low = cursor.binary_constant(Op::And, first, 0xffff_ffff);
    let second = multiply_add(cursor, left_low, right_high, first_low);
    let [first, second] = [first, second].map(|sum| cursor.binary_constant(shift, sum, 32));
    let carries = cursor.binary(Op::Add, first, second);
    multiply_add(cursor, left_high, right_high, carries)
}

/// Exchanges neighbouring bytes, then pairs of them, and at last the two halves.
fn swap_bytes(cursor: &mut Cursor<'_>, mut value: Value) -> Value {
    let half = i64::from(cursor.func.ty(value).bits() / 2);
    for (bits, mask) in [(8, 0x00ff_00ff_00ff_00ff), (16, 0x0000_ffff_0000_ffff)] {
        if bits < half {
            let low = cursor.binary_constant(Op::And, value, mask);
            let raised = cursor.binary_constant(Op::Shl, low, bits);
            let high = cursor.binary_constant(Op::ShrU, value, bits);
            let lowered = cursor.binary_constant(Op::And, high, mask);
            value = cursor.binary(Op::Or, raised, lowered);
        }
    }
    cursor.binary_constant(Op::Rotl, value, half)
}
