//! Rough prices that hold on any modern processor.

use aloop_ir::{Function, Inst, Op, Typing};

/// Whether computing it again costs no more than keeping it in a register, or in memory across a call.
#[inline]
pub(crate) fn is_trivial(func: &Function, inst: &Inst) -> bool {
    match inst.op {
        Op::Zext | Op::Sext | Op::Wrap => true,
        Op::Bitcast => func.is_reference_cast(inst),
        Op::Add | Op::Offset | Op::Shl | Op::And => func[inst.arg(1)].op == Op::Const,
        op => op.is_load() && func[inst.arg(0)].op == Op::Context,
    }
}

/// The time that an operation takes, where an addition takes one. A comparison is part of what uses it.
pub(crate) fn latency(op: Op) -> u32 {
    match op {
        Op::Zext | Op::Wrap => 0,
        Op::DivS | Op::DivU | Op::RemS | Op::RemU | Op::FDiv | Op::FSqrt | Op::VDiv | Op::VSqrt => 15,
        Op::Mul | Op::MulHighS | Op::MulHighU | Op::Clz | Op::Ctz | Op::Popcnt => 3,
        Op::Select => 2,
        Op::Offset => 1,
        _ => match op.info().typing {
            Typing::IntCompare | Typing::FloatCompare => 0,
            Typing::Int | Typing::Convert(aloop_ir::Type::I32, _) => 1,
            _ => 4,
        },
    }
}
