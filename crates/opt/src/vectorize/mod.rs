//! The vectorizer. It packs like operations into 128-bit vectors, from the stores upwards (Larsen and Amarasinghe).
//!
//! In a loop, the lanes come from one round or several, so a loop that was already unrolled is no harder than one that
//! was not. Floats are never reassociated, and a trap leaves memory just as the scalar code would.

mod affine;
pub(crate) mod counted;
mod guard;
mod pack;
mod plan;
pub(crate) mod straight;

use aloop_ir::{Block, Function, Inst, Lane, Op, Position, Type, Typing, Value};

const VECTOR_BYTES: u32 = 16;

/// A value in one of the rounds that a vector covers.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Scalar {
    round: u32,
    value: Value,
}

/// The lane that holds the lowest `bytes` of a scalar.
fn lane_of(ty: Type, bytes: u32) -> Option<Lane> {
    let fits =
        |lane: &Lane| lane.bits() == 8 * bytes && if lane.is_float() { lane.scalar() == ty } else { ty.is_int() };
    Lane::ALL.iter().copied().find(fits)
}

fn vector_inst(op: Op, lane: Lane, operands: &[Value]) -> Inst {
    let inst = Inst::new(op, Type::V128, operands);
    if op.has_lane() { inst.with_lane(lane) } else { inst }
}

/// Appends to an unfinished block.
struct Cursor<'a> {
    func: &'a mut Function,
    block: Block,
}

impl Cursor<'_> {
    fn push(&mut self, inst: Inst) -> Value {
        self.func.append(self.block, inst, Position::default())
    }

    fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        let is_comparison = op.info().typing == Typing::IntCompare;
        self.push(Inst::new(op, if is_comparison { Type::I32 } else { self.func.ty(left) }, &[left, right]))
    }

    fn binary_constant(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.func.constant(self.func.ty(left), right);
        self.binary(op, left, right)
    }

    /// Zero-extends or truncates.
    fn resize(&mut self, value: Value, ty: Type) -> Value {
        let op = if ty == Type::I64 { Op::Zext } else { Op::Wrap };
        if self.func.ty(value) == ty { value } else { self.push(Inst::new(op, ty, &[value])) }
    }
}
