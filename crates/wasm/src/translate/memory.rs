//! Loads and stores.
//!
//! A memory's whole capacity is reserved, with a guard after it, and only the pages that it has can be touched. So an
//! access needs a check only if it could reach past the guard, and that check is against a constant.

use aloop_ir::{Access, Extent, Op, TrapCode, Type, Value};
use wasmparser::{MemArg, MemArgTarget};

use super::{Translator, region};
use crate::abi::{Place, Request, max_pages, memory_capacity};
use crate::types::WASM_PAGE_BYTES;

pub(super) const ACCESS: Access = Access::new(region::MEMORY).trapping(TrapCode::MemoryOutOfBounds);

impl Translator<'_> {
    #[inline]
    pub(super) fn load(&mut self, op: Op, ty: Type, memarg: MemArg) {
        let index = self.pop();
        let value = self.load_at(op, ty, index, memarg);
        self.push(value);
    }

    #[inline]
    pub(super) fn load_at(&mut self, op: Op, ty: Type, index: Value, memarg: MemArg) -> Value {
        let (address, offset) = self.address(memory_of(memarg), index, memarg.offset);
        self.builder.load(op, ty, address, offset, ACCESS)
    }

    #[inline]
    pub(super) fn store(&mut self, op: Op, memarg: MemArg) {
        let [index, value] = self.pop_many();
        let (address, offset) = self.address(memory_of(memarg), index, memarg.offset);
        self.builder.store(op, address, value, offset, ACCESS);
    }

    /// The address and offset for an access that faults if it is out of bounds.
    #[inline]
    pub(super) fn address(&mut self, memory: u32, index: Value, offset: u64) -> (Value, i32) {
        match i32::try_from(offset) {
            Ok(offset) if self.is_at_context(memory) && self.builder.func.ty(index) == Type::I32 => (index, offset),
            _ => self.absolute_address(memory, index, offset),
        }
    }

    fn absolute_address(&mut self, memory: u32, index: Value, offset: u64) -> (Value, i32) {
        let bounds = self.info.memories[memory as usize];
        let index = self.widen(index);
        let short_offset = i32::try_from(offset).ok();
        if bounds.is_64 || short_offset.is_none() {
            let room = self.constant(Type::I64, memory_capacity(bounds).saturating_sub(offset) as i64);
            let outside = self.builder.binary(Op::LeU, room, index);
            self.builder.trap_if(outside, TrapCode::MemoryOutOfBounds);
        }
        let address = self.byte_address(memory, index);
        match short_offset {
            Some(offset) => (address, offset),
            None => (self.builder.binary_constant(Op::Add, address, offset as i64), 0),
        }
    }

    #[inline]
    fn is_at_context(&self, memory: u32) -> bool {
        memory == 0 && (self.info.has_memory_at_context() || self.cpu.is_none())
    }

    /// What the optimizer may assume of the memory that i32 addresses reach.
    pub(super) fn extent(&self) -> Option<Extent> {
        let bounds = *self.info.memories.first().filter(|bounds| !bounds.is_64)?;
        let Place::Own(offset) = self.layout.memories[0].size else { return None };
        Some(Extent { offset, region: region::MEMORY_SIZES, most: max_pages(bounds) * WASM_PAGE_BYTES })
    }

    /// The address of the byte with an i64 index.
    pub(super) fn byte_address(&mut self, memory: u32, index: Value) -> Value {
        let base = match self.is_at_context(memory) {
            true => self.builder.func.context(),
            false => self.fixed_field(Type::I64, self.layout.memories[memory as usize].base),
        };
        self.builder.binary(Op::Add, base, index)
    }

    pub(super) fn memory_bytes(&mut self, memory: u32) -> Value {
        let (address, offset) = self.locate(self.layout.memories[memory as usize].size);
        self.builder.load(Op::Load, Type::I64, address, offset, Access::new(region::MEMORY_SIZES).speculatable())
    }

    pub(super) fn memory_size(&mut self, memory: u32) {
        let bytes = self.memory_bytes(memory);
        let pages = self.builder.binary_constant(Op::ShrU, bytes, WASM_PAGE_BYTES.ilog2().into());
        self.push_index(pages, self.info.memories[memory as usize].index_type());
    }

    pub(super) fn memory_grow(&mut self, memory: u32) {
        let old = self.request_with::<1>(Request::MemoryGrow, &[memory]);
        self.push_index(old, self.info.memories[memory as usize].index_type());
    }
}

#[inline]
fn memory_of(memarg: MemArg) -> u32 {
    match memarg.target {
        MemArgTarget::Memory(memory) => memory,
        MemArgTarget::Array(_) => unreachable!("validation refuses accesses to arrays"),
    }
}
