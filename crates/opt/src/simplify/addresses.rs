//! Moves arithmetic into loads and stores.
//!
//! An i32 address wraps while an offset does not, so its arithmetic moves only where it is known not to wrap: from
//! ranges, or from an anchor. That is an earlier access a little lower, which would have trapped were it near the top.

use aloop_ir::{Inst, Op, TrapCode, Type, Value};

use super::Walk;
use super::facts::Fact;
use crate::alias::split_constant;
use crate::cost::is_trivial;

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
        let access = self.drop_null_trap(access);
        let access = self.use_anchor(access).unwrap_or(access);
        self.widen_scaled_index(access).unwrap_or(access)
    }

    pub(super) fn is_address(&self, value: Value) -> bool {
        matches!(self.func[value].op, Op::SymbolAddress | Op::SlotAddress)
    }

    /// Whether two values are equal, if one is the address of a symbol or slot and the other is null or a symbol's.
    pub(super) fn compare_addresses(&self, comparison: &Inst) -> Option<bool> {
        let [left, right] = [0, 1].map(|index| &self.func[comparison.arg(index)]);
        let is_null = right.op == Op::Const && right.constant_bits() == 0;
        let are_symbols = left.op == Op::SymbolAddress && right.op == Op::SymbolAddress;
        // Two imports may be one thing under two names, so only references to symbols are told apart.
        let is_known = self.is_address(comparison.arg(0)) && left.ty == Type::Ref && (is_null || are_symbols);
        is_known.then_some(left == right)
    }

    #[inline]
    fn drop_null_trap(&self, access: Inst) -> Inst {
        let is_safe = access.access().trap() == Some(TrapCode::NullReference) && self.is_address(access.arg(0));
        if is_safe && access.op.is_load() {
            Inst::load(access.op, access.ty, access.arg(0), access.offset(), access.access().without_trap())
        } else {
            access
        }
    }

    pub(super) fn offset(&mut self, mut inst: Inst, place: Value) -> Value {
        let (base, distance) = (self.func[inst.arg(0)], self.func.int_constant(inst.arg(1)));
        if distance == Some(0) {
            return inst.arg(0);
        }
        if let (Op::Offset, Some(distance)) = (base.op, distance)
            && let Some(earlier) = self.func.int_constant(base.arg(1))
        {
            inst = Inst::new(
                Op::Offset,
                Type::Ref,
                &[base.arg(0), self.constant(Type::I64, earlier.wrapping_add(distance))],
            );
        }
        let stamp = if is_trivial(self.func, &inst) { self.state.memory.stretch() } else { 0 };
        self.number(inst, stamp, Some(place), Fact::any(Type::Ref))
    }

    #[inline]
    fn fold_offset(&self, access: Inst) -> Option<Inst> {
        let address = &self.func[access.arg(0)];
        let (base, added) = match address.op {
            Op::Add | Op::Offset => (address.arg(0), self.func.int_constant(address.arg(1))?),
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
