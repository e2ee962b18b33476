//! Addresses, loads, stores and atomic accesses.

use std::convert::identity;

use aloop_ir::Type::{I32, I64, V128, Void};
use aloop_ir::{Access, Edge, Inst, Op, Region, StackSlot};

use super::{FunctionBuilder, Step, Value};
use crate::{ItemId, Lane, Type};

const MAX_SLOT_BYTES: u32 = 128 << 20;
/// A longer copy is a loop.
const UNROLLED_BYTES: u32 = 128;

macro_rules! loads {
    ($($(#[$doc:meta])* $name:ident = $op:ident;)*) => {
        $($(#[$doc])* pub fn $name(&mut self, ty: Type, address: Value, offset: i32) -> Value {
            self.read(Op::$op, ty, address, offset, self.access())
        })*
    };
}

macro_rules! stores {
    ($($(#[$doc:meta])* $name:ident = $op:ident;)*) => {
        $($(#[$doc])* pub fn $name(&mut self, address: Value, offset: i32, value: Value) {
            self.step(Op::$op.name(), |this| {
                this.push(Inst::store(Op::$op, this.address(address)?, this.raw(value)?, offset, this.access()))
            });
        })*
    };
}

macro_rules! atomics {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*) = $op:ident;)*) => {
        $($(#[$doc])* pub fn $name(&mut self, width: Lane, $($operand: Value),*) -> Value {
            self.operation(Op::$op, Some(width.ir().scalar()), &[$($operand),*], |inst| inst.with_lane(width.ir()))
        })*
    };
}

/// # Memory
///
/// An access is at an `I64` address plus a constant offset. It is little-endian and needs no alignment. Nothing checks
/// it: the program must keep to memory that it may use.
impl FunctionBuilder<'_> {
    /// The address of a function or of data. For thread-local data, that of the running thread's copy.
    pub fn address_of(&mut self, item: impl Into<ItemId>) -> Value {
        self.value("address_of", |this| {
            let symbol = this.module.symbol(item.into())?;
            match this.module.ir.items[symbol].is_thread_local() {
                true => this.push(Inst::thread_address(symbol)),
                false => Ok(this.builder.func.symbol_address(symbol)),
            }
        })
    }

    /// The address of `size` bytes in the function's frame, which start with any contents. The alignment is a power of
    /// two, up to 16. A slot that only loads and stores use is kept in registers.
    pub fn stack_slot(&mut self, size: u32, align: u32) -> Value {
        self.value("stack_slot", |this| match size {
            _ if !align.is_power_of_two() || align > 16 => {
                Err(format!("the alignment {align} is not 1, 2, 4, 8 or 16"))
            }
            ..=MAX_SLOT_BYTES => Ok(this.slot(size, align)),
            _ => Err("a slot may have at most 128 MiB".into()),
        })
    }

    /// The address of an `I64` number of new bytes on the stack, aligned to 16, as C's `alloca` gives. They last until
    /// the function returns. Such a function cannot make tail calls.
    pub fn stack_allocate(&mut self, size: Value) -> Value {
        self.operation(Op::StackAllocate, Some(I64), &[size], identity)
    }

    /// Puts the next loads, stores and copies in a region from 0 to 63; at first they are in 0. The program promises
    /// that no memory is reached through two regions, so that the optimizer may reorder accesses to different ones.
    /// What a C call passes by value is read and written in region 0.
    pub fn set_region(&mut self, region: u8) {
        self.step("set_region", |this| {
            let region = Some(region).filter(|&it| it < Region::COUNT).ok_or("the regions are 0 to 63")?;
            this.region = Region::new(region);
            Ok(())
        });
    }

    loads! {
        /// Reads a whole value.
        load = Load;
        /// Reads an unsigned byte as an integer of type `ty`.
        load8_u = Load8U;
        /// Reads a signed byte as an integer of type `ty`.
        load8_s = Load8S;
        /// Reads 16 unsigned bits as an integer of type `ty`.
        load16_u = Load16U;
        /// Reads 16 signed bits as an integer of type `ty`.
        load16_s = Load16S;
        /// Reads 32 unsigned bits as an `I64`.
        load32_u = Load32U;
        /// Reads 32 signed bits as an `I64`.
        load32_s = Load32S;
    }

    /// Reads a whole value from memory that does not change while the function, or any that it is inlined into, runs.
    pub fn load_constant(&mut self, ty: Type, address: Value, offset: i32) -> Value {
        self.read(Op::Load, ty, address, offset, self.access().constant())
    }

    stores! {
        /// Writes a whole value.
        store = Store;
        /// Writes the low byte of an integer.
        store8 = Store8;
        /// Writes the low 16 bits of an integer.
        store16 = Store16;
        /// Writes the low 32 bits of an `I64`.
        store32 = Store32;
    }

    /// Copies `size` bytes between places that are the same or do not overlap. It may go on in a new block.
    pub fn copy(&mut self, to: Value, from: Value, size: u32) {
        self.step("copy", |this| {
            this.require_open()?;
            let size = Some(size).filter(|&size| size <= 1 << 30).ok_or("a copy may have at most 1 GiB")?;
            this.copy_bytes(this.address(to)?, this.address(from)?, size, this.access());
            Ok(())
        });
    }

    fn access(&self) -> Access {
        Access::new(self.region)
    }

    pub(super) fn address(&self, address: Value) -> Step<aloop_ir::Value> {
        self.typed(address, I64, "an address")
    }

    pub(super) fn slot(&mut self, size: u32, align: u32) -> aloop_ir::Value {
        let slot = self.builder.func.slots.push(StackSlot::new(size, align));
        self.builder.func.slot_address(slot)
    }

    fn read(&mut self, op: Op, ty: Type, address: Value, offset: i32, access: Access) -> Value {
        self.value(op.name(), |this| this.push(Inst::load(op, ty.ir(), this.address(address)?, offset, access)))
    }

    pub(super) fn copy_bytes(&mut self, to: aloop_ir::Value, from: aloop_ir::Value, size: u32, access: Access) {
        let (builder, mut done) = (&mut self.builder, 0);
        if size > UNROLLED_BYTES {
            done = size / 16 * 16;
            let (body, after, zero) = (builder.func.add_block(), builder.func.add_block(), builder.func.zero(I64));
            let offset = builder.func.add_param(body, I64);
            builder.jump(Edge::new(body, &[zero]));
            builder.switch_to(body);
            let [to, from] = [to, from].map(|base| builder.binary(Op::Add, base, offset));
            let bytes = builder.load(Op::Load, V128, from, 0, access);
            builder.store(Op::Store, to, bytes, 0, access);
            let next = builder.binary_constant(Op::Add, offset, 16);
            let goes_on = builder.binary_constant(Op::LtU, next, done.into());
            builder.branch(goes_on, Edge::new(body, &[next]), after);
            builder.switch_to(after);
        }
        // Words, unlike vectors, usually match the fields, so that a slot can still become values.
        for (bytes, ty, load, store) in CHUNKS {
            while size - done >= bytes {
                let value = builder.load(load, ty, from, done as i32, access);
                builder.store(store, to, value, done as i32, access);
                done += bytes;
            }
        }
    }
}

/// The sizes in which integers move, with their types and operations.
pub(super) const CHUNKS: [(u32, aloop_ir::Type, Op, Op); 4] = [
    (8, I64, Op::Load, Op::Store),
    (4, I32, Op::Load, Op::Store),
    (2, I32, Op::Load16U, Op::Store16),
    (1, I32, Op::Load8U, Op::Store8),
];

/// # Atomic accesses
///
/// Each works on an integer of `width` at an address that is aligned for it, and is sequentially consistent. All but
/// the store give what was there before, extended with zeros: an `I64` for 64 bits, and else an `I32`.
impl FunctionBuilder<'_> {
    atomics! {
        /// Reads.
        atomic_load(address) = AtomicLoad;
        /// Replaces.
        atomic_swap(address, value) = AtomicSwap;
        /// Adds.
        atomic_add(address, value) = AtomicAdd;
        /// Keeps only the bits of `value`.
        atomic_and(address, value) = AtomicAnd;
        /// Sets the bits of `value`.
        atomic_or(address, value) = AtomicOr;
        /// Flips the bits of `value`.
        atomic_xor(address, value) = AtomicXor;
        /// Writes `new` if the memory holds `expected`.
        atomic_cas(address, expected, new) = AtomicCas;
    }

    /// Writes.
    pub fn atomic_store(&mut self, width: Lane, address: Value, value: Value) {
        self.operation(Op::AtomicStore, Some(Void), &[address, value], |inst| inst.with_lane(width.ir()));
    }

    /// Keeps all earlier accesses before all later ones.
    pub fn fence(&mut self) {
        self.operation(Op::Fence, Some(Void), &[], identity);
    }
}
