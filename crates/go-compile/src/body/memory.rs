//! Values in memory: making room for them, and loading, storing, copying and clearing them.

use aloop_go::types::{Type, TypeKind};
use aloop_ir::{Access, Inst, Op, StackSlot, Type as Machine, Value, ValueList};

use super::{Body, Held, MEMORY, Operand};
use crate::shape::Leaf;
use crate::world::Note;

/// Larger variables are always on the heap.
pub const MAX_SLOT_BYTES: u64 = 128 << 10;
/// Up to this many bytes without pointers are copied and cleared in line.
pub const MAX_INLINE_BYTES: u64 = 96;

impl Body<'_, '_> {
    pub(super) fn offset(&mut self, base: Value, distance: Value) -> Value {
        if self.known(distance) == Some(0) {
            return base;
        }
        self.builder.push(Inst::new(Op::Offset, Machine::Ref, &[base, distance]))
    }

    pub(super) fn offset_by(&mut self, base: Value, distance: i64) -> Value {
        let distance = self.int(distance);
        self.offset(base, distance)
    }

    /// The bytes of so many values of a type.
    pub(super) fn scaled(&mut self, count: Value, ty: Type) -> Value {
        match (self.known(count), self.size_of(ty)) {
            (Some(count), size) => self.int(count.wrapping_mul(size)),
            (_, 1) => count,
            (_, size) => self.op_with(Op::Mul, count, size),
        }
    }

    /// Room for a value that only this function can reach. It is not cleared.
    pub(super) fn temporary(&mut self, ty: Type) -> Value {
        let shape = self.world.shapes.of(ty);
        if shape.size > MAX_SLOT_BYTES {
            return self.allocate(ty);
        }
        let tag = self.world.slot_tag(ty);
        let slot = self.builder.func.slots.push(StackSlot { size: shape.size.max(1) as u32, align: 8, tag });
        let address = self.builder.func.slot_address(slot);
        self.builder.func.address_as(address, Machine::Ref)
    }

    /// A new variable, on the heap unless escape analysis finds that it need not be.
    pub(super) fn allocate(&mut self, ty: Type) -> Value {
        let note = Some(Note::Site(ty));
        if self.size_of(ty) == 0 {
            let symbol = self.world.runtime_global("zerobase");
            return self.reference(symbol);
        }
        if let Some(class) = self.world.class(ty) {
            let class = self.int(class as i64);
            return self.noted_runtime("allocate", &[class], note)[0];
        }
        let (element, len) = match *self.store.under(ty) {
            TypeKind::Array { len, element } => (element, len),
            _ => (ty, 1),
        };
        let operands = [self.layout(element), self.int(len as i64)];
        self.noted_runtime("newarray", &operands, note)[0]
    }

    pub(super) fn load(&mut self, ty: Type, base: Value, offset: i64, access: Access) -> Operand {
        let shape = self.world.shapes.of(ty);
        let Some(leaves) = shape.leaves() else {
            return Operand { ty, held: Held::Borrowed(self.offset_by(base, offset)) };
        };
        Operand { ty, held: Held::Leaves(self.load_leaves(leaves, base, offset, access)) }
    }

    /// An address whose offset fits an instruction.
    fn near(&mut self, base: Value, offset: i64) -> (Value, i32) {
        if (0..1 << 30).contains(&offset) { (base, offset as i32) } else { (self.offset_by(base, offset), 0) }
    }

    fn load_leaves(&mut self, leaves: &[Leaf], base: Value, offset: i64, access: Access) -> ValueList {
        let (base, offset) = self.near(base, offset);
        let load =
            |it: &Leaf| self.builder.load(it.scalar.load(), it.scalar.machine(), base, offset + it.offset, access);
        leaves.iter().map(load).collect()
    }

    fn store_leaves(&mut self, leaves: &[Leaf], values: &[Value], base: Value, offset: i64) {
        let (base, offset) = self.near(base, offset);
        for (leaf, &value) in leaves.iter().zip(values) {
            self.builder.store(leaf.scalar.store(), base, value, offset + leaf.offset, MEMORY);
        }
    }

    pub(super) fn store(&mut self, base: Value, offset: i64, operand: &Operand) {
        let shape = self.world.shapes.of(operand.ty);
        if let Some(leaves) = shape.leaves() {
            return self.store_leaves(leaves, operand.values(), base, offset);
        }
        if let Some(pieces) = shape.moves(MAX_INLINE_BYTES) {
            let values = self.load_leaves(&pieces, operand.first(), 0, MEMORY);
            return self.store_leaves(&pieces, &values, base, offset);
        }
        let (to, bytes) = (self.offset_by(base, offset), self.int(shape.size as i64));
        self.copy_bytes(operand.ty, to, operand.first(), bytes);
    }

    /// The bytes are those of values of the type. They may overlap.
    pub(super) fn copy_bytes(&mut self, ty: Type, to: Value, from: Value, bytes: Value) {
        let note = if self.world.shapes.of(ty).has_pointers() { Note::Copy } else { Note::Harmless };
        self.noted_runtime("memmove", &[to, from, bytes], Some(note));
    }

    pub(super) fn clear(&mut self, ty: Type, base: Value, offset: i64) {
        let shape = self.world.shapes.of(ty);
        if let Some(pieces) = shape.moves(MAX_INLINE_BYTES) {
            let zeros: ValueList = pieces.iter().map(|leaf| self.builder.func.zero(leaf.scalar.machine())).collect();
            return self.store_leaves(&pieces, &zeros, base, offset);
        }
        let operands = [self.offset_by(base, offset), self.int(shape.size as i64)];
        self.runtime("memclr", &operands);
    }

    /// The collector scans a temporary until the function returns, so one that has served is cleared of its pointers.
    pub(super) fn forget(&mut self, ty: Type, temporary: Value) {
        if self.world.shapes.of(ty).has_pointers() {
            self.clear(ty, temporary, 0);
        }
    }

    pub(super) fn zero(&mut self, ty: Type) -> Operand {
        let held = match self.world.shapes.of(ty).leaves() {
            Some(leaves) => Held::Leaves(leaves.iter().map(|it| self.builder.func.zero(it.scalar.machine())).collect()),
            None => {
                let address = self.temporary(ty);
                self.clear(ty, address, 0);
                Held::Owned(address)
            }
        };
        Operand { ty, held }
    }

    /// The same value, where nothing can change it.
    pub(super) fn own(&mut self, operand: Operand) -> Operand {
        let Held::Borrowed(_) = operand.held else { return operand };
        let address = self.temporary(operand.ty);
        self.store(address, 0, &operand);
        Operand { held: Held::Owned(address), ..operand }
    }

    /// An address from which the value can be read.
    pub(super) fn spill(&mut self, operand: &Operand) -> Value {
        let Held::Leaves(_) = operand.held else { return operand.first() };
        let address = self.temporary(operand.ty);
        self.store(address, 0, operand);
        address
    }

    /// Tells that the pointers in a value may be kept anywhere.
    pub(super) fn leak(&mut self, operand: &Operand) {
        if self.world.shapes.of(operand.ty).has_pointers() {
            self.mark(Note::Leak(u8::from(!matches!(operand.held, Held::Leaves(_)))), operand.values());
        }
    }
}
