//! Whether two accesses touch the same bytes.

use aloop_ir::{Function, Inst, Op, Region, Type, Value};

/// The bytes that a load or store touches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Location {
    pub region: Region,
    pub address: Value,
    pub offset: i32,
    pub bytes: u32,
    /// The address without the constant that is added to it; none if all of it is constant.
    base: Option<Value>,
    /// That constant and the offset. Their sum is right modulo 2^32, whether or not the addition wraps.
    displacement: u32,
    is_absolute: bool,
    /// Whether the base is the address of a stack slot.
    is_in_slot: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Overlap {
    None,
    SameStart,
    Unknown,
}

/// A value as another one plus a constant, which may be zero.
#[inline]
pub(crate) fn split_constant(func: &Function, value: Value) -> (Value, i64) {
    let inst = &func[value];
    let added = if inst.op == Op::Add { func.int_constant(inst.arg(1)) } else { None };
    added.map_or((value, 0), |added| (inst.arg(0), added))
}

impl Location {
    #[inline]
    pub fn of(func: &Function, access: &Inst) -> Self {
        let (address, offset) = (access.arg(0), access.offset());
        let (base, added) = split_constant(func, address);
        let (base, added) = func.int_constant(address).map_or((Some(base), added), |constant| (None, constant));
        let ty = if access.op.is_store() { func.ty(access.arg(1)) } else { access.ty };
        Self {
            region: access.access().region(),
            address,
            offset,
            bytes: access.op.narrow_bytes().unwrap_or(ty.bytes()),
            base,
            displacement: (added as u32).wrapping_add_signed(offset),
            is_in_slot: base.is_some_and(|base| func[base].op == Op::SlotAddress),
            is_absolute: func.ty(address) != Type::I32,
        }
    }

    #[inline]
    pub fn overlap(&self, other: &Self) -> Overlap {
        let ahead = other.displacement.wrapping_sub(self.displacement);
        let are_apart = ahead >= self.bytes && ahead.wrapping_neg() >= other.bytes;
        let are_distinct = match self.base == other.base {
            true => are_apart && self.is_absolute == other.is_absolute,
            false => self.is_in_slot && other.is_in_slot,
        };
        if self.region != other.region || are_distinct {
            Overlap::None
        } else if self.address == other.address && self.offset == other.offset {
            Overlap::SameStart
        } else {
            Overlap::Unknown
        }
    }
}
