//! Operations on constants. An `F32` is computed as an `f64` and rounded, which is exact for each of these.

use super::{Binary, Expr, Ty, Unary, truth};

pub(super) fn unary(op: Unary, a: Expr, to: Ty) -> Option<Expr> {
    if let Some(number) = a.as_int() {
        let unsigned = if a.ty() == Ty::I32 { u64::from(number as u32) } else { number as u64 };
        return Some(match (op, to) {
            (Unary::Popcount, _) => to.int(unsigned.count_ones().into()),
            (Unary::Bitcast, Ty::F32) => to.float(f32::from_bits(number as u32).into()),
            (Unary::Bitcast, _) => to.float(f64::from_bits(unsigned)),
            (_, Ty::F32) => to.float((number as f32).into()),
            _ => to.int(number),
        });
    }
    let number = a.as_float()?;
    Some(to.float(match op {
        Unary::Neg => -number,
        Unary::Abs => number.abs(),
        Unary::Sqrt => number.sqrt(),
        Unary::Floor => number.floor(),
        Unary::Ceil => number.ceil(),
        Unary::Nearest => number.round_ties_even(),
        Unary::Bitcast if to == Ty::I32 => return Some(to.int((number as f32).to_bits().into())),
        Unary::Bitcast => return Some(to.int(number.to_bits() as i64)),
        Unary::Cast | Unary::Popcount => number,
    }))
}

pub(super) fn binary(op: Binary, a: Expr, b: Expr) -> Option<Expr> {
    let ty = a.ty();
    if let Some((a, b)) = a.as_float().zip(b.as_float()) {
        return Some(match op {
            Binary::Add => ty.float(a + b),
            Binary::Sub => ty.float(a - b),
            Binary::Mul => ty.float(a * b),
            Binary::Div => ty.float(a / b),
            Binary::Min => ty.float(if b < a { b } else { a }),
            Binary::Max => ty.float(if a < b { b } else { a }),
            Binary::Eq => truth(a == b),
            Binary::Lt => truth(a < b),
            Binary::Le => truth(a <= b),
            _ => unreachable!("{op:?} is not for floats"),
        });
    }
    let (a, b) = a.as_int().zip(b.as_int())?;
    let count = b & (8 * ty.bytes() - 1);
    Some(ty.int(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div => a.wrapping_div(if b == 0 { 1 } else { b }),
        Binary::Min => a.min(b),
        Binary::Max => a.max(b),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::Shr => a >> count,
        Binary::ShrU if ty == Ty::I32 => (a as u32 >> count).into(),
        Binary::ShrU => (a as u64 >> count) as i64,
        Binary::Eq => return Some(truth(a == b)),
        Binary::Lt => return Some(truth(a < b)),
        Binary::Le => return Some(truth(a <= b)),
    }))
}
