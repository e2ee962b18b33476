//! Moves arithmetic into loads and stores.
//!
//! An i32 address wraps while an offset does not, so its arithmetic moves only where ranges show that it cannot wrap.

use aloop_ir::{Inst, Op, Type, Value};

use super::Walk;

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

    /// A table lookup by a small index becomes an absolute address, in which the shift is free.
    #[inline]
    fn widen_scaled_index(&mut self, access: Inst) -> Option<Inst> {
        let address =
            Some(self.func[access.arg(0)]).filter(|address| address.op == Op::Shl && address.ty == Type::I32)?;
        let shift = self.func.int_constant(address.arg(1)).filter(|shift| (1..=MAX_SCALE_SHIFT).contains(shift))?;
        let index = self.fact(address.arg(0));
        if index.low < 0 || index.high << shift > u32::MAX.into() {
            return None;
        }
        let (index, context) = (self.unary(Op::Zext, Type::I64, address.arg(0)), self.func.context());
        let distance = self.binary_constant(Op::Shl, index, shift);
        Some(with_address(access, self.binary(Op::Add, context, distance), access.offset()))
    }
}
