//! The corners of the operations, with results worked out from their definitions.

use aloop_ir::eval::{Bits, evaluate};
use aloop_ir::{Function, TrapCode};

/// `operation` has constant operands.
fn run(ty: &str, operation: &str, expected: &str) -> (Result<Bits, TrapCode>, Bits) {
    let text = format!("fn f() -> ({ty}) {{ x: {ty} = {operation}; return {expected}:{ty} }}");
    let func = &crate::parse(&text).unwrap()[0];
    let [value, ret] = func[Function::ENTRY].insts[..] else { panic!("{text}") };
    let inst = &func[value];
    let operands = [0, 1, 2].map(|index| inst.args().get(index).map_or(0, |&arg| func.constant_value(arg).unwrap()));
    (evaluate(inst, func.ty(inst.arg(0)), operands), func.constant_value(func.operands(ret)[0]).unwrap())
}

#[test]
fn values() {
    for (ty, operation, expected) in [
        ("i32", "shl 1, 33", "2"),
        ("i64", "shr_s -8:i64, 65:i64", "-4"),
        ("i32", "rotl 0x80000001, 32", "0x80000001"),
        ("i32", "rotr 3, 1", "0x80000001"),
        ("i32", "clz 0", "32"),
        ("i32", "ctz 0", "32"),
        ("i32", "bswap 0x01020384", "0x84030201"),
        ("i32", "mul_high_s -1, 1", "-1"),
        ("i64", "mul_high_u -1:i64, -1:i64", "-2"),
        ("i32", "rem_s 0x80000000, -1", "0"),
        ("i64", "rem_s -7:i64, 2:i64", "-1"),
        ("i32", "lt_u 1, -1", "1"),
        ("i64", "sext 0x80000000", "-2147483648"),
        ("f32", "fmin 0.0:f32, -0.0:f32", "-0.0"),
        ("f32", "fmax 1.0:f32, 0xffc00001:f32", "0x7fc00000"),
        ("f32", "fneg 0x7f800001:f32", "0xff800001"),
        ("f64", "fnearest -2.5:f64", "-2.0"),
        ("f32", "from_int_s 0x20000020000001:i64", "0x5a000001"),
        ("i32", "to_int_u -0.9:f64", "0"),
        ("i32", "to_int_s -2147483648.9:f64", "0x80000000"),
        ("i64", "to_int_sat_u 1e30:f32", "-1"),
        ("i32", "to_int_sat_s 0x7fc00000:f32", "0"),
        ("v128", "vadd_sat_s.i8 0x807f:v128, 0xff01:v128", "0x807f"),
        ("v128", "vq15_mul.i16 0x8000:v128, 0x8000:v128", "0x7fff"),
        ("v128", "vnarrow_u.i16 0xffff0100:v128, 0x5:v128", "0x0500000000000000ff"),
        ("v128", "vdot.i16 0x80008000:v128, 0x80008000:v128", "0x80000000"),
        ("v128", "vwiden_high_s.i32 0xffffffff0000000000000000:v128", "0xffffffffffffffff"),
        ("v128", "vswizzle 0x0b0a:v128, 0x10101010101010101010101010108001:v128", "0x0b"),
        ("v128", "vshl.i8 0x8101:v128, 9", "0x0202"),
        ("v128", "vpick_min.f32 0x7f800001:v128, 0x0:v128", "0x7f800001"),
        ("v128", "vto_int_u.f64 0x7ff0000000000000:v128", "0xffffffff"),
        ("i32", "vbitmask.i16 0x800000008000:v128", "5"),
    ] {
        let (result, expected) = run(ty, operation, expected);
        assert_eq!(result, Ok(expected), "{operation}");
    }
}

#[test]
fn traps() {
    for (operation, code) in [
        ("div_u 1, 0", TrapCode::DivisionByZero),
        ("rem_s 1, 0", TrapCode::DivisionByZero),
        ("div_s 0x80000000, -1", TrapCode::IntegerOverflow),
        ("to_int_s 2147483648.0:f32", TrapCode::IntegerOverflow),
        ("to_int_u -1.0:f32", TrapCode::IntegerOverflow),
        ("to_int_u 0x7fc00000:f32", TrapCode::InvalidConversion),
    ] {
        assert_eq!(run("i32", operation, "0").0, Err(code), "{operation}");
    }
}
