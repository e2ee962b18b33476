//! Brings a function to the form that the back end takes: i32 addresses, a frame in memory, and the context in a global.

use aloop_ir::Type::{I32, I64};
use aloop_ir::{
    Access, Block, Callee, Convention, Function, Inst, Lane, Op, Position, Region, Slot, Table, TrapCode, Type, Value,
};

use super::{CONTEXT_GLOBAL, FIRST_ADDRESS, Program, STACK_BYTES, STACK_GLOBAL};
use crate::CodegenError;
use crate::wasm::{Cursor, global_offset, rebuild, refusal};

/// An atomic access may touch any region, so all of memory becomes one.
const MEMORY: Access = Access::new(Region::new(0));
const GLOBALS: Access = Access::new(Region::new(1));
const STACK_ALIGN: u64 = 16;

pub(super) fn run(func: &mut Function, program: &Program) -> Result<(), CodegenError> {
    hold_references_as_integers(func);
    let mut lowering = Lowering::begin(func, program);
    // The prologue is in the final form already.
    let first_new = lowering.first_new;
    let end_new = func.value_count() as u32;
    rebuild(func, |cursor, value| {
        if (first_new..end_new).contains(&value.0) {
            cursor.keep(value);
            return Ok(());
        }
        lowering.lower(cursor, value)
    })
}

/// No collector looks for them.
fn hold_references_as_integers(func: &mut Function) {
    for value in (0..func.value_count() as u32).map(Value) {
        if func.ty(value) == Type::Ref {
            func[value].ty = I64;
            if func[value].op == Op::Offset {
                func[value].op = Op::Add;
            }
        }
    }
}

struct Lowering<'a> {
    program: &'a Program,
    first_new: u32,
    /// The stack pointer on entry, and below the slots.
    caller_stack: Value,
    frame: Value,
    /// Whether the function changes the stack pointer.
    moves_stack: bool,
    slot_offsets: Table<Slot, i64>,
    context: Value,
    /// Whether the last call has left another context behind.
    has_switched: bool,
}

fn get_global(cursor: &mut Cursor<'_>, global: u32, ty: Type) -> Value {
    let base = cursor.func.context();
    cursor.push(Inst::load(Op::Load, ty, base, global_offset(global), GLOBALS))
}

fn set_global(cursor: &mut Cursor<'_>, global: u32, value: Value) {
    let base = cursor.func.context();
    cursor.push(Inst::store(Op::Store, base, value, global_offset(global), GLOBALS));
}

/// Has `write` add instructions to a block, after those that must stand first in it.
fn prepend<T>(func: &mut Function, block: Block, write: impl FnOnce(&mut Cursor<'_>) -> T) -> T {
    let pinned = func[block].insts.iter().take_while(|&&it| matches!(func[it].op, Op::Result | Op::Caught)).count();
    let rest: Vec<Value> = func[block].insts.drain(pinned..).collect();
    let written = write(&mut Cursor { func, block, position: Position::default() });
    func[block].insts.extend(rest);
    written
}

impl<'a> Lowering<'a> {
    /// Writes the prologue, and what follows each `try_call`. What turns out to be unused is dropped later.
    fn begin(func: &mut Function, program: &'a Program) -> Self {
        let (mut is_used, mut calls, mut allocates) = (Table::filled(func.slots.len(), false), false, false);
        for data in func.blocks.values() {
            let operands = data.insts.iter().flat_map(|&value| func.operands(value));
            for &value in operands.chain(data.edges.iter().flat_map(|edge| &edge.args)).chain(&data.insts) {
                match func[value].op {
                    Op::SlotAddress => is_used[func[value].slot()] = true,
                    Op::StackAllocate => allocates = true,
                    op => calls |= matches!(op, Op::Call | Op::TryCall),
                }
            }
        }
        let mut slots: Vec<Slot> = func.slots.keys().filter(|&slot| is_used[slot]).collect();
        // Small slots get the short offsets.
        slots.sort_by_key(|&slot| func.slots[slot].size);
        let (mut slot_offsets, mut size) = (Table::filled(func.slots.len(), 0), 0u64);
        for slot in slots {
            let offset = size.next_multiple_of(func.slots[slot].align.into());
            (slot_offsets[slot], size) = (offset as i64, offset + u64::from(func.slots[slot].size.max(1)));
        }
        // Any larger frame overflows just the same.
        let size = size.next_multiple_of(STACK_ALIGN).min(u64::from(STACK_BYTES) + STACK_ALIGN) as i64;
        let (first_new, moves_stack) = (func.value_count() as u32, allocates || size > 0 && calls);
        let lowering = prepend(func, Function::ENTRY, |cursor| {
            let context = get_global(cursor, CONTEXT_GLOBAL, I64);
            let caller_stack = get_global(cursor, STACK_GLOBAL, I32);
            let mut frame = caller_stack;
            if size > 0 {
                frame = cursor.binary_constant(Op::Sub, caller_stack, size);
                let overflows = cursor.binary_constant(Op::LtS, frame, program.stack_limit.into());
                cursor.push(Inst::trap_if(overflows, TrapCode::StackOverflow));
                if moves_stack {
                    set_global(cursor, STACK_GLOBAL, frame);
                }
            }
            Self { program, first_new, caller_stack, frame, moves_stack, slot_offsets, context, has_switched: false }
        });
        for block in func.blocks.keys() {
            if func[block].insts.last().is_some_and(|&last| func[last].op == Op::TryCall) {
                lowering.restore_after_try(func, block);
            }
        }
        lowering
    }

    /// A throw skips the epilogues of the functions that it leaves.
    fn restore_after_try(&self, func: &mut Function, block: Block) {
        let [returned, threw] = [0, 1].map(|edge| func[block].edges[edge].target);
        if func.call_site(func[block].terminator()).switches_context {
            prepend(func, returned, |cursor| set_global(cursor, CONTEXT_GLOBAL, self.context));
        }
        prepend(func, threw, |cursor| {
            set_global(cursor, CONTEXT_GLOBAL, self.context);
            set_global(cursor, STACK_GLOBAL, self.frame);
        });
    }

    fn lower(&mut self, cursor: &mut Cursor<'_>, value: Value) -> Result<(), CodegenError> {
        let op = cursor.func[value].op;
        if op != Op::Result && std::mem::take(&mut self.has_switched) {
            set_global(cursor, CONTEXT_GLOBAL, self.context);
        }
        if op.is_load() || op.is_store() {
            cursor.func[value] = self.access(cursor, cursor.func[value]);
            cursor.keep(value);
            return Ok(());
        }
        cursor.map_uses(value, |cursor, operand| self.resolve(cursor, operand));
        let inst = cursor.func[value];
        let replacement = match op {
            Op::ArgumentsAddress => {
                return Err(refusal(cursor.func, value, "arguments on the stack (arguments_address)"));
            }
            Op::Fence | Op::Reveal => None,
            Op::Bitcast if cursor.func.ty(inst.arg(0)) == inst.ty => Some(inst.arg(0)),
            Op::ThreadAddress => Some(cursor.func.constant(I64, self.program.placements[inst.symbol()].address.into())),
            Op::StackAllocate => Some(self.allocate(cursor, inst.arg(0))),
            _ if op.is_atomic() => self.atomic(cursor, inst),
            _ if op.is_call() => return self.call(cursor, value),
            _ => {
                if op == Op::Return && self.moves_stack {
                    set_global(cursor, STACK_GLOBAL, self.caller_stack);
                }
                cursor.keep(value);
                None
            }
        };
        replacement.into_iter().for_each(|replacement| cursor.func.alias(value, replacement));
        Ok(())
    }

    /// What an operand comes to, if it is an address that only the layout decides.
    fn resolve(&self, cursor: &mut Cursor<'_>, operand: Value) -> Value {
        let inst = cursor.func[operand];
        match inst.op {
            Op::Context => self.context,
            Op::SymbolAddress => cursor.func.constant(inst.ty, self.program.placements[inst.symbol()].address.into()),
            Op::SlotAddress => {
                let address = add(cursor, self.frame, self.slot_offsets[inst.slot()]);
                cursor.convert(Op::Zext, I64, address)
            }
            _ => operand,
        }
    }

    fn access(&self, cursor: &mut Cursor<'_>, inst: Inst) -> Inst {
        let (base, offset) = (cursor.func[inst.arg(0)], i64::from(inst.offset()));
        if base.op == Op::SymbolAddress
            && let Some(global) = self.program.global_of(base.symbol())
        {
            let (context, offset) = (cursor.func.context(), global_offset(global));
            return match inst.op.is_load() {
                true => Inst::load(Op::Load, I32, context, offset, GLOBALS),
                false => Inst::store(Op::Store, context, self.resolve(cursor, inst.arg(1)), offset, GLOBALS),
            };
        }
        let (mut address, mut offset) = if base.op == Op::SlotAddress {
            (self.frame, self.slot_offsets[base.slot()] + offset)
        } else {
            let mut address = self.resolve(cursor, inst.arg(0));
            if base.ty == I32 {
                let distance = cursor.convert(Op::Zext, I64, address);
                address = cursor.binary(Op::Add, self.context, distance);
            }
            if let Some(code) = inst.access().trap() {
                let above_first = add(cursor, address, offset - i64::from(FIRST_ADDRESS));
                let last = cursor.func.constant(I64, (u32::MAX - FIRST_ADDRESS).into());
                let is_unmapped = cursor.binary(Op::LtU, last, above_first);
                cursor.push(Inst::trap_if(is_unmapped, code));
            }
            (wrap(cursor, address), offset)
        };
        // An engine adds the offset without wrapping, while the address alone may be negative.
        if !(0..=FIRST_ADDRESS.into()).contains(&offset) || cursor.func[address].op == Op::Const {
            (address, offset) = (add(cursor, address, offset), 0);
        }
        let access = inst.access().trap().map_or(MEMORY, |code| MEMORY.trapping(code));
        match inst.op.is_load() {
            true => Inst::load(inst.op, inst.ty, address, offset as i32, access),
            false => Inst::store(inst.op, address, self.resolve(cursor, inst.arg(1)), offset as i32, access),
        }
    }

    fn allocate(&self, cursor: &mut Cursor<'_>, bytes: Value) -> Value {
        let stack = get_global(cursor, STACK_GLOBAL, I32);
        let room = cursor.binary_constant(Op::Sub, stack, self.program.stack_limit.into());
        let room = cursor.convert(Op::Zext, I64, room);
        let overflows = cursor.binary(Op::LtU, room, bytes);
        cursor.push(Inst::trap_if(overflows, TrapCode::StackOverflow));
        let bytes = wrap(cursor, bytes);
        let lowered = cursor.binary(Op::Sub, stack, bytes);
        let aligned = cursor.binary_constant(Op::And, lowered, -(STACK_ALIGN as i64));
        set_global(cursor, STACK_GLOBAL, aligned);
        cursor.convert(Op::Zext, I64, aligned)
    }

    /// There is one thread, so plain accesses do.
    fn atomic(&self, cursor: &mut Cursor<'_>, inst: Inst) -> Option<Value> {
        let (lane, address) = (inst.lane(), wrap(cursor, inst.arg(0)));
        let (load, store) = match lane {
            Lane::I8 => (Op::Load8U, Op::Store8),
            Lane::I16 => (Op::Load16U, Op::Store16),
            _ => (Op::Load, Op::Store),
        };

        let old =
            (inst.op != Op::AtomicStore).then(|| cursor.push(Inst::load(load, lane.scalar(), address, 0, MEMORY)));
        let new = match (inst.op, old) {
            (Op::AtomicLoad, _) => return old,
            (Op::AtomicAdd, Some(old)) => cursor.binary(Op::Add, old, inst.arg(1)),
            (Op::AtomicAnd, Some(old)) => cursor.binary(Op::And, old, inst.arg(1)),
            (Op::AtomicOr, Some(old)) => cursor.binary(Op::Or, old, inst.arg(1)),
            (Op::AtomicXor, Some(old)) => cursor.binary(Op::Xor, old, inst.arg(1)),
            (Op::AtomicCas, Some(old)) => {
                let expected = match lane.bits() {
                    bits @ ..32 => cursor.binary_constant(Op::And, inst.arg(1), (1 << bits) - 1),
                    _ => inst.arg(1),
                };
                let matches = cursor.binary(Op::Eq, old, expected);
                cursor.push(Inst::new(Op::Select, lane.scalar(), &[matches, inst.arg(2), old]))
            }
            _ => inst.arg(1),
        };
        cursor.push(Inst::store(store, address, new, 0, MEMORY));
        old
    }

    fn call(&mut self, cursor: &mut Cursor<'_>, call: Value) -> Result<(), CodegenError> {
        let (op, site) = (cursor.func[call].op, cursor.func.call_site(call).clone());
        if site.signature.convention == Convention::System {
            return Err(refusal(cursor.func, call, "system calls; import from wasi_snapshot_preview1 instead"));
        }
        let mut operands = cursor.func.operands(call).to_vec();
        if site.switches_context {
            set_global(cursor, CONTEXT_GLOBAL, operands.remove(site.signature.params.len()));
            self.has_switched = op == Op::Call;
        }
        let first_address = match site.callee {
            Callee::Indirect => operands.len() - 1,
            Callee::Direct(symbol) => match self.program.placements[symbol].intrinsic {
                Some(intrinsic) if intrinsic.takes_addresses() => 0,
                _ => operands.len(),
            },
        };
        operands[first_address..].iter_mut().for_each(|operand| *operand = wrap(cursor, *operand));
        cursor.func.redirect_call(call, site.callee, &operands);
        if op == Op::TailCall && self.moves_stack {
            set_global(cursor, STACK_GLOBAL, self.caller_stack);
        }
        cursor.keep(call);
        Ok(())
    }
}

fn add(cursor: &mut Cursor<'_>, value: Value, constant: i64) -> Value {
    match cursor.func.int_constant(value) {
        Some(known) => cursor.func.constant(cursor.func.ty(value), known.wrapping_add(constant)),
        None if constant == 0 => value,
        None => cursor.binary_constant(Op::Add, value, constant),
    }
}

fn wrap(cursor: &mut Cursor<'_>, value: Value) -> Value {
    match cursor.func.int_constant(cursor.func.resolve(value)) {
        Some(known) => cursor.func.constant(I32, known),
        None if cursor.func.ty(value) == I32 => value,
        None => cursor.convert(Op::Wrap, I32, value),
    }
}
