//! Loads and stores that often overlap, by one name or two, and sometimes run off the end of the heap.
//!
//! Below the context lie four globals of 16 bytes, then 64 constant bytes, then a table of 128 bytes.

use aloop_ir::Type::{I32, I64};
use aloop_ir::{Access, Inst, Lane, Op, Region, TrapCode, Type, Value};

use super::{GLOBALS, Generator, HEAP, SCRATCH, TABLE};
use crate::{GLOBAL_BYTES, HEAP_BYTES};

pub(super) const SCRATCH_BYTES: u32 = 32;
pub(super) const IN_HEAP: Access = Access::new(HEAP).trapping(TrapCode::MemoryOutOfBounds);

/// Room for 16 bytes, unless it is meant to trap.
#[derive(Clone, Copy)]
struct Place {
    address: Value,
    offset: i32,
    access: Access,
}

/// How an array's elements are loaded and stored.
#[derive(Clone, Copy)]
pub(super) struct Element {
    pub ty: Type,
    pub load: Op,
    pub store: Op,
}

impl Element {
    pub fn bytes(self) -> i32 {
        self.load.narrow_bytes().unwrap_or(self.ty.bytes()) as i32
    }
}

impl Generator<'_> {
    pub(super) fn clear_scratch(&mut self) {
        let address = self.builder.func.slot_address(self.scratch);
        for offset in (0..SCRATCH_BYTES as i32).step_by(8) {
            let value = self.literal(I64);
            self.builder.store(Op::Store, address, value, offset, Access::new(SCRATCH));
        }
    }

    fn place(&mut self, is_written: bool) -> Place {
        let context = self.builder.func.context();
        let offset = self.pick(&[0, 0, 0, 4, 8, 1, 2, 16]);
        match if self.has_context() { self.rng.u8(..12) } else { 0 } {
            0 if self.one_in(3) => self.through_reference(offset),
            0 => Place { address: self.builder.func.slot_address(self.scratch), offset, access: Access::new(SCRATCH) },
            1..=3 => {
                let global = self.rng.u8(..4);
                let access = Access::new(Region::new(GLOBALS + global.min(2))).speculatable();
                Place { address: context, offset: -16 * (i32::from(global) + 1), access }
            }
            4 if !is_written => {
                Place { address: context, offset: offset - 128, access: Access::new(TABLE).constant().speculatable() }
            }
            5 => self.table_entry(),
            6 => {
                let index = self.echo(Self::heap_address);
                let index = self.builder.convert(Op::Zext, I64, index);
                Place { address: self.builder.binary(Op::Add, context, index), offset, access: IN_HEAP }
            }
            _ => Place { address: self.echo(Self::heap_address), offset, access: IN_HEAP },
        }
    }

    /// A place in the scratch slot, which is reached in two steps from a reference.
    fn through_reference(&mut self, offset: i32) -> Place {
        let start = self.builder.func.slot_address(self.scratch);
        let mut address = self.builder.convert(Op::Bitcast, Type::Ref, start);
        for _ in 0..2 {
            let distance = if self.one_in(2) { self.literal(I64) } else { self.expression(I64, 0) };
            let distance = self.builder.binary_constant(Op::And, distance, 7);
            address = self.builder.push(Inst::new(Op::Offset, Type::Ref, &[address, distance]));
        }
        Place { address, offset: offset.min(2), access: Access::new(SCRATCH) }
    }

    /// An access that is safe only after its check.
    fn table_entry(&mut self) -> Place {
        let mut index = self.expression(I64, 1);
        if !self.takes_risk() {
            index = self.builder.binary_constant(Op::And, index, 63);
        }
        let limit = self.constant(I64, 112);
        let is_outside = self.builder.binary(Op::LtU, limit, index);
        self.builder.trap_if(is_outside, TrapCode::TableOutOfBounds);
        let context = self.builder.func.context();
        let address = self.builder.binary(Op::Add, context, index);
        Place { address, offset: -(GLOBAL_BYTES as i32), access: Access::new(TABLE) }
    }

    pub(super) fn heap_address(&mut self) -> Value {
        let (value, mask) = (self.expression(I32, 1), self.pick(&[0, 3, 12, 63, 0x7fc]));
        let small = self.builder.binary_constant(Op::And, value, mask);
        match self.rng.u8(..3) {
            0 if self.takes_risk() => value,
            1 if self.takes_risk() => {
                let end = self.pick(&[HEAP_BYTES as i64, 0]) - self.rng.i64(1..40);
                self.builder.binary_constant(Op::Add, small, end)
            }
            2 => {
                let base = self.rng.i64(0..20);
                self.builder.binary_constant(Op::Add, small, base)
            }
            _ => small,
        }
    }

    pub(super) fn element(&mut self, ty: Type) -> Element {
        let (load, store) = match self.rng.u8(..10) {
            0 if ty.is_int() => (Op::Load8U, Op::Store8),
            1 if ty.is_int() => (Op::Load8S, Op::Store8),
            2 if ty.is_int() => (Op::Load16U, Op::Store16),
            3 if ty.is_int() => (Op::Load16S, Op::Store16),
            4 if ty == I64 => (Op::Load32U, Op::Store32),
            5 if ty == I64 => (Op::Load32S, Op::Store32),
            _ => (Op::Load, Op::Store),
        };
        Element { ty, load, store }
    }

    pub(super) fn load(&mut self, ty: Type) -> Value {
        let (element, place) = (self.element(ty), self.place(false));
        self.builder.load(element.load, ty, place.address, place.offset, place.access)
    }

    pub(super) fn store(&mut self) {
        let ty = self.any_type();
        let (element, place, value) = (self.element(ty), self.place(true), self.expression(ty, 2));
        self.builder.store(element.store, place.address, value, place.offset, place.access);
    }

    pub(super) fn atomic(&mut self) {
        let ops: Vec<Op> = Op::ALL.iter().copied().filter(|op| op.is_atomic()).collect();
        let (op, lane) = (self.pick(&ops), self.pick(&[Lane::I8, Lane::I16, Lane::I32, Lane::I64]));
        if op == Op::Fence {
            self.builder.push(Inst::new(op, Type::Void, &[]));
            return;
        }
        let (start, offset) = (self.builder.func.slot_address(self.scratch), self.pick(&[0, 1, 2]) * lane.bits() / 8);
        let mut operands = vec![self.builder.binary_constant(Op::Add, start, offset.into())];
        if op == Op::AtomicCas && self.one_in(2) {
            operands.push(self.builder.load(Op::Load, lane.scalar(), operands[0], 0, Access::new(SCRATCH)));
        }
        while operands.len() < op.info().arity.into() {
            operands.push(self.expression(lane.scalar(), 1));
        }
        let old = self.builder.atomic(op, lane, &operands);
        if op != Op::AtomicStore {
            self.assign(old);
        }
    }

    pub(super) fn update_in_memory(&mut self) {
        let (element, Place { address, offset, access }) = (self.element(I32), self.place(true));
        let before = self.builder.load(element.load, I32, address, offset, access);
        let (op, change) = (self.pick(&[Op::Add, Op::Sub, Op::Xor]), self.expression(I32, 0));
        let after = self.builder.binary(op, before, change);
        self.builder.store(element.store, address, after, offset, access);
        if self.one_in(3) {
            self.statements(0);
            self.builder.store(element.store, address, before, offset, access);
        }
    }
}
