//! Finds byte swaps that are spelled out in shifts and masks, by following where each byte comes from.

use aloop_ir::{Function, Inst, Op, Value};

use super::Walk;

/// Enough for eight bytes joined in a chain.
const MAX_STEPS: u32 = 32;

impl Walk<'_> {
    #[inline]
    pub(super) fn swap_bytes(&mut self, inst: Inst) -> Option<Value> {
        if self.func[inst.arg(0)].op != Op::Or && self.func[inst.arg(1)].op != Op::Or {
            return None;
        }
        let mut trace = Trace { func: self.func, source: None, steps: MAX_STEPS };
        let reversed = 0x0102_0304_0506_0708 >> (64 - inst.ty.bits());
        let source = trace.bytes(&inst).filter(|&bytes| bytes == reversed).and(trace.source)?;
        Some(self.unary(Op::Bswap, inst.ty, source))
    }
}

struct Trace<'a> {
    func: &'a Function,
    /// The one value from which all bytes come.
    source: Option<Value>,
    steps: u32,
}

impl Trace<'_> {
    /// Each byte of the answer is zero, or one more than the number of the source's byte that ends up there.
    fn bytes(&mut self, inst: &Inst) -> Option<u64> {
        self.steps = self.steps.checked_sub(1)?;
        let (left, constant) = (self.operand(inst.arg(0))?, self.func.int_constant(inst.arg(1)));
        let (bits, all) = (inst.ty.bits(), inst.ty.unsigned(-1));
        if inst.op == Op::Or {
            let right = self.operand(inst.arg(1))?;
            let clash = left.to_le_bytes().iter().zip(right.to_le_bytes()).any(|(&one, other)| one != 0 && other != 0);
            return (!clash).then_some(left | right);
        }
        let (mask, count) = (constant? as u64, constant? as u32 % bits);
        match inst.op {
            Op::And => mask.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff)).then_some(left & mask),
            _ if count % 8 != 0 => None,
            Op::Shl => Some(left << count & all),
            Op::ShrU => Some(left >> count),
            _ => Some((left << count | left >> ((bits - count) % bits)) & all),
        }
    }

    fn operand(&mut self, value: Value) -> Option<u64> {
        let inst = &self.func[value];
        let moves_bytes =
            matches!(inst.op, Op::And | Op::Shl | Op::ShrU | Op::Rotl) && self.func[inst.arg(1)].op == Op::Const;
        if (inst.op == Op::Or || moves_bytes) && self.source != Some(value) {
            return self.bytes(inst);
        }
        (*self.source.get_or_insert(value) == value).then_some(0x0807_0605_0403_0201 & inst.ty.unsigned(-1))
    }
}
