//! `memory.copy` and `memory.fill`: a few loads and stores for a short constant length, else the C library's own.

use std::sync::Arc;

use aloop_ir::{CallSite, Callee, Lane, Op, RegionSet, Signature, TrapCode, Type, Value};
use smallvec::SmallVec;

use super::memory::ACCESS;
use super::{Translator, region};

/// The longest constant length that is written out.
const MAX_INLINE_BYTES: u32 = 128;

/// One load or store of a short copy or fill.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Piece {
    offset: i32,
    bytes: u32,
}

impl Piece {
    /// The load, the store, and the type that passes between them.
    fn operations(self) -> (Op, Op, Type) {
        match self.bytes {
            1 => (Op::Load8U, Op::Store8, Type::I32),
            2 => (Op::Load16U, Op::Store16, Type::I32),
            4 => (Op::Load, Op::Store, Type::I32),
            8 => (Op::Load, Op::Store, Type::I64),
            _ => (Op::Load, Op::Store, Type::V128),
        }
    }
}

/// Covers `len` bytes. The first piece has the last byte: if any store traps, that one does, and nothing is written.
fn pieces(len: u32) -> SmallVec<[Piece; 8]> {
    let widest = 1 << len.min(16).ilog2();
    let rest = len % widest;
    let tail = (rest > 0).then(|| rest.next_power_of_two()).map(|bytes| Piece { offset: (len - bytes) as i32, bytes });
    let whole = (0..len / widest).rev().map(|index| Piece { offset: (index * widest) as i32, bytes: widest });
    tail.into_iter().chain(whole).collect()
}

impl Translator<'_> {
    pub(super) fn memory_copy(&mut self, to: u32, from: u32) {
        let [destination, source, len] = self.pop_many();
        let Some(len) = self.short_length(len) else {
            let destination = self.checked_range(to, destination, len);
            let source = self.checked_range(from, source, len);
            return self.call_library(self.layout.memmove, self.memmove_signature.clone(), destination, source, len);
        };
        let (source, _) = self.address(from, source, 0);
        let (destination, _) = self.address(to, destination, 0);
        let pieces = pieces(len);
        // The ranges may overlap, so all is read before anything is written.
        let load = |piece: &Piece| {
            let (load, _, ty) = piece.operations();
            self.builder.load(load, ty, source, piece.offset, ACCESS)
        };
        let values: SmallVec<[Value; 8]> = pieces.iter().map(load).collect();
        for (piece, value) in pieces.into_iter().zip(values) {
            self.builder.store(piece.operations().1, destination, value, piece.offset, ACCESS);
        }
    }

    pub(super) fn memory_fill(&mut self, memory: u32) {
        let [destination, byte, len] = self.pop_many();
        let Some(len) = self.short_length(len) else {
            let destination = self.checked_range(memory, destination, len);
            return self.call_library(self.layout.memset, self.memset_signature.clone(), destination, byte, len);
        };
        let (destination, _) = self.address(memory, destination, 0);
        let mut last: Option<Value> = None;
        for piece in pieces(len) {
            let (_, store, ty) = piece.operations();
            let value = last.filter(|&last| self.builder.func.ty(last) == ty).unwrap_or_else(|| self.repeat(byte, ty));
            self.builder.store(store, destination, value, piece.offset, ACCESS);
            last = Some(value);
        }
    }

    pub(super) fn short_length(&self, len: Value) -> Option<u32> {
        let len = u32::try_from(self.builder.func.int_constant(len)?).ok()?;
        (1..=MAX_INLINE_BYTES).contains(&len).then_some(len)
    }

    /// A value of which each byte is the lowest of `byte`.
    fn repeat(&mut self, byte: Value, ty: Type) -> Value {
        match (self.builder.func.int_constant(byte), ty) {
            (Some(byte), Type::V128) => self.builder.func.vector_constant(u128::from_le_bytes([byte as u8; 16])),
            (Some(byte), _) => self.constant(ty, i64::from_le_bytes([byte as u8; 8])),
            (None, Type::V128) => self.builder.vector(Op::VSplat, Lane::I8, &[byte]),
            (None, _) => {
                let byte = self.builder.binary_constant(Op::And, byte, 0xff);
                let byte = if ty == Type::I64 { self.widen(byte) } else { byte };
                self.builder.binary_constant(Op::Mul, byte, i64::from_le_bytes([1; 8]))
            }
        }
    }

    /// Traps unless the range is within the memory, and returns its address.
    fn checked_range(&mut self, memory: u32, start: Value, len: Value) -> Value {
        let (start, len, size) = (self.widen(start), self.widen(len), self.memory_bytes(memory));
        let end = self.builder.binary(Op::Add, start, len);
        if self.info.memories[memory as usize].is_64 {
            let wraps = self.builder.binary(Op::LtU, end, start);
            self.builder.trap_if(wraps, TrapCode::MemoryOutOfBounds);
        }
        let outside = self.builder.binary(Op::LtU, size, end);
        self.builder.trap_if(outside, TrapCode::MemoryOutOfBounds);
        self.byte_address(memory, start)
    }

    fn call_library(&mut self, field: i32, signature: Arc<Signature>, destination: Value, source: Value, len: Value) {
        let (len, code) = (self.widen(len), self.fixed_field(Type::I64, field));
        let site = CallSite { writes: RegionSet::of(region::MEMORY), ..CallSite::new(Callee::Indirect, signature) };
        self.builder.call(site, &[destination, source, len, code]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_cover_the_range_and_begin_with_its_end() {
        for len in 1..=MAX_INLINE_BYTES {
            let pieces = pieces(len);
            let covered = pieces.iter().fold(0, |mask, it| mask | u128::MAX >> (128 - it.bytes) << it.offset);
            assert_eq!(covered, u128::MAX >> (128 - len), "{len}");
            assert_eq!(pieces[0].offset as u32 + pieces[0].bytes, len);
        }
    }
}
