//! Moves arithmetic into loads and stores.
//!
//! An i32 address wraps while an offset does not, so its arithmetic moves only where it is known not to wrap: from
//! ranges, or from an anchor. That is an earlier access a little lower, which would have trapped were it near the top.

use aloop_ir::{Inst, Op, Type, Value};

use super::Walk;
use crate::alias::split_constant;

/// An index can be scaled by up to eight within an address.
const MAX_SCALE_SHIFT: i64 = 3;

fn with_address(access: Inst, address: Value, offset: i32) -> Inst {
    match access.op.is_load() {
        true => Inst::load(access.op, access.ty, address, offset, access.access()),
        false => Inst::store(access.op, address, access.arg(1), offset, access.access()),
    }
}

impl Walk<'_> {
    #[inline]
    pub(super) fn simplify_address(&mut self, access: Inst) -> Inst {
        let access = self.fold_offset(access).unwrap_or(access);
        let access = self.use_anchor(access).unwrap_or(access);
        self.widen_scaled_index(access).unwrap_or(access)
    }

    #[inline]
    fn fold_offset(&self, access: Inst) -> Option<Inst> {
        let address = &self.func[access.arg(0)];
        let (base, added) = match address.op {
            Op::Add => (address.arg(0), self.func.int_constant(address.arg(1))?),
            Op::Const if address.ty == Type::I32 => (self.zeros[0], address.constant_bits()),
            _ => return None,
        };
        let offset = access.offset().checked_add(added.try_into().ok()?)?;
        (address.ty != Type::I32 || added >= 0 && self.fact(base).low >= 0).then(|| with_address(access, base, offset))
    }

    #[inline]
    fn use_anchor(&mut self, access: Inst) -> Option<Inst> {
        let address = Some(access.arg(0)).filter(|&address| self.func.ty(address) == Type::I32)?;
        let (room, (base, added)) = ((1 << 32) - self.func.extent?.most, split_constant(self.func, address));
        let anchor = &mut self.state.known[base].anchor;
        if let Some((earlier, _)) = anchor.filter(|&(_, block)| self.graph.dominators.dominates(block, self.block)) {
            let above = added - split_constant(self.func, earlier).1;
            if (0..=room as i64).contains(&above) {
                return Some(with_address(access, earlier, access.offset().checked_add(above.try_into().ok()?)?));
            }
        }
        *anchor = Some((address, self.block));
        None
    }

    /// A table lookup by a small index becomes an absolute address, in which the shift is free.
    #[inline]
    fn widen_scaled_index(&mut self, access: Inst) -> Option<Inst> {
        let address =
            Some(self.func[access.arg(0)]).filter(|address| address.op == Op::Shl && address.ty == Type::I32)?;
        let shift = self.func.int_constant(address.arg(1)).filter(|shift| (1..=MAX_SCALE_SHIFT).contains(shift))?;
        let index = self.fact(address.arg(0));
        if !self.machine_idioms || index.low < 0 || index.high << shift > u32::MAX.into() {
            return None;
        }
        let (index, context) = (self.unary(Op::Zext, Type::I64, address.arg(0)), self.func.context());
        let distance = self.binary_constant(Op::Shl, index, shift);
        Some(with_address(access, self.binary(Op::Add, context, distance), access.offset()))
    }
}
