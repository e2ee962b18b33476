//! Moves stack slots to the goroutine's second stack, whose frames never move.
//!
//! The machine's stack then holds no address of itself, so it grows by a plain copy. A frame starts with the address of
//! the one before it, the limit of its segment, and which of its words are pointers: see `runtime/frames.go`.

use aloop_ir::analysis::Cfg;
use aloop_ir::{
    Block, CallSite, Convention, Cursor, Edge, Function, Inst, Op, Position, Slot, Symbol, Table, TrapCode,
    Type as Machine, Value,
};

use crate::body::{BOOKKEEPING, MEMORY};
use crate::world::World;

const PREVIOUS_AT: i32 = 0;
const LIMIT_AT: i32 = 8;
const MASK_AT: i32 = 16;
const HEADER_BYTES: u32 = 24;
/// A mask of up to this many words stands in the header, above a set bit. For a longer one, a number stands there.
const INLINE_MASK_WORDS: usize = 63;

/// What the code for frames refers to.
pub struct Frames {
    /// The variable that holds the registers, unless the context is their address.
    registers: Option<Symbol>,
    frame_at: i32,
    /// Natively it finds room when a segment is full. In WebAssembly, where size counts more, it makes each frame.
    helper: CallSite,
    masks: Vec<Vec<u8>>,
    /// What clears a new frame, if the program could tell that it holds what an earlier one left.
    clear: Option<CallSite>,
}

/// Where a function's slots lie in its frame.
#[derive(Default)]
pub struct Layout {
    offsets: Table<Slot, u32>,
    size: u32,
    /// For each word after the header, up to the last pointer.
    pointers: Vec<bool>,
}

impl Layout {
    /// The bytes of a mask that does not fit the header.
    pub fn long_mask(&self) -> Option<Vec<u8>> {
        let byte = |bits: &[bool]| bits.iter().rfold(0, |byte, &bit| byte << 1 | u8::from(bit));
        (self.pointers.len() > INLINE_MASK_WORDS).then(|| self.pointers.chunks(8).map(byte).collect())
    }
}

/// Whether the only calls are those of failed checks, so that the stack cannot grow under anything that goes on.
pub fn is_leaf(func: &Function, blocks: &[Block]) -> bool {
    let fails = |call: Value, next: Option<&Value>| {
        next.is_some_and(|&next| func[next] == Inst::trap(TrapCode::Unreachable))
            && func.operands(call).iter().all(|&operand| func.ty(operand) != Machine::Ref)
    };
    blocks.iter().all(|&block| {
        let insts = &func[block].insts;
        let mut calls = insts.iter().enumerate().filter(|it| func[*it.1].op.is_call());
        calls.all(|(at, &call)| {
            func.call_site(call).signature.convention == Convention::System || fails(call, insts.get(at + 1))
        })
    })
}

impl Frames {
    pub fn new(world: &mut World<'_>) -> Self {
        let helper = world.runtime_call(if world.is_wasm() { "pushFrame" } else { "moreFrames" });
        Self {
            registers: world.is_wasm().then(|| world.runtime_global("liveRegisters")),
            frame_at: world.runtime_offset("registers", "frame"),
            helper,
            masks: world.slot_masks.clone(),
            clear: world.has_finalizers().then(|| world.runtime_call("memclr")),
        }
    }

    pub fn registers(&self, func: &mut Function) -> Value {
        match self.registers {
            Some(symbol) => func.symbol_address(symbol),
            None => func.context(),
        }
    }

    pub fn current(&self, cursor: &mut Cursor<'_>) -> Value {
        let registers = self.registers(cursor.func);
        cursor.push(Inst::load(Op::Load, Machine::I64, registers, self.frame_at, BOOKKEEPING))
    }

    fn set_current(&self, cursor: &mut Cursor<'_>, frame: Value) {
        let registers = self.registers(cursor.func);
        cursor.push(Inst::store(Op::Store, registers, frame, self.frame_at, BOOKKEEPING));
    }

    /// Those with pointers come first, and the small ones before the large.
    fn lay_out(&self, func: &Function) -> Layout {
        let mut layout =
            Layout { offsets: Table::filled(func.slots.len(), 0), size: HEADER_BYTES, pointers: Vec::new() };
        let mut slots: Vec<_> = func.slots.iter().filter(|(_, it)| it.size > 0).collect();
        slots.sort_by_key(|(_, it)| (it.tag == 0, it.size));
        for (slot, data) in slots {
            let (first, mask) = ((layout.size - HEADER_BYTES) as usize / 8, &self.masks[data.tag as usize]);
            for word in (0..8 * mask.len()).filter(|word| mask[word / 8] >> (word % 8) & 1 != 0) {
                layout.pointers.resize(first + word, false);
                layout.pointers.push(true);
            }
            layout.offsets[slot] = layout.size;
            layout.size += data.size.next_multiple_of(8);
        }
        layout
    }

    /// `number` stands for a long mask. With `reloads`, no value holds the frame's address beyond one block.
    pub fn move_slots(&self, func: &mut Function, number: u32, reloads: bool) -> Layout {
        if func.slots.values().iter().all(|slot| slot.size == 0) {
            return Layout::default();
        }
        let (layout, blocks) = (self.lay_out(func), Cfg::new(func).order().to_vec());
        let body = func.add_block();
        (func[body].insts, func[body].edges) = {
            let entry = &mut func[Function::ENTRY];
            (std::mem::take(&mut entry.insts), std::mem::take(&mut entry.edges))
        };
        let frame = self.push_frame(func, &layout, number, body);
        for block in blocks.into_iter().map(|block| if block == Function::ENTRY { body } else { block }) {
            let mut known = (!reloads).then_some(frame);
            for value in std::mem::take(&mut func[block].insts) {
                let mut cursor = Cursor { position: func.position(value), func, block };
                let mut frame = |cursor: &mut Cursor<'_>| *known.get_or_insert_with(|| self.current(cursor));
                readdress(&mut cursor, value, &layout, &mut frame);
                if cursor.func[value].op == Op::Return {
                    let frame = self.current(&mut cursor);
                    let previous = cursor.push(Inst::load(Op::Load, Machine::I64, frame, PREVIOUS_AT, BOOKKEEPING));
                    self.set_current(&mut cursor, previous);
                }
                cursor.keep(value);
            }
        }
        func.slots.values_mut().iter_mut().for_each(|slot| slot.size = 0);
        layout
    }

    fn push_frame(&self, func: &mut Function, layout: &Layout, number: u32, body: Block) -> Value {
        let mask = match layout.pointers.len() {
            0..=INLINE_MASK_WORDS => layout.pointers.iter().rfold(0, |mask, &bit| mask << 1 | i64::from(bit)) << 1 | 1,
            _ => i64::from(number) << 1,
        };
        let [size, mask] = [layout.size.into(), mask].map(|it| func.constant(Machine::I64, it));
        if self.registers.is_some() {
            let mut cursor = Cursor { func, block: Function::ENTRY, position: Position::default() };
            let frame = cursor.call(self.helper.clone(), &[size, mask])[0];
            self.clear_pointers(&mut cursor, frame, layout);
            cursor.jump(body);
            return frame;
        }
        let (slow, ready) = (func.add_block(), func.add_block());
        let [frame, limit] = [(); 2].map(|()| func.add_param(ready, Machine::I64));
        let mut cursor = Cursor { func, block: Function::ENTRY, position: Position::default() };
        let previous = self.current(&mut cursor);
        let old_limit = cursor.push(Inst::load(Op::Load, Machine::I64, previous, LIMIT_AT, BOOKKEEPING));
        let lower = cursor.binary_constant(Op::Add, previous, -i64::from(layout.size));
        let is_short = cursor.binary(Op::LtS, lower, old_limit);
        cursor.branch(is_short, Edge::from(slow).unlikely(), Edge::new(ready, &[lower, old_limit]));
        cursor.block = slow;
        let room = cursor.call(self.helper.clone(), &[size]);
        cursor.jump(Edge::new(ready, &room));
        cursor.block = ready;
        for (value, offset) in [(previous, PREVIOUS_AT), (limit, LIMIT_AT), (mask, MASK_AT)] {
            cursor.push(Inst::store(Op::Store, frame, value, offset, BOOKKEEPING));
        }
        self.set_current(&mut cursor, frame);
        self.clear_pointers(&mut cursor, frame, layout);
        cursor.jump(body);
        frame
    }

    fn clear_pointers(&self, cursor: &mut Cursor<'_>, frame: Value, layout: &Layout) {
        const MOST_STORES: usize = 12;
        let Some(clear) = &self.clear else { return };
        let offsets = (HEADER_BYTES as i32..).step_by(8).zip(&layout.pointers).filter(|it| *it.1).map(|it| it.0);
        if offsets.clone().count() <= MOST_STORES {
            let zero = cursor.func.zero(Machine::I64);
            return offsets.for_each(|offset| _ = cursor.push(Inst::store(Op::Store, frame, zero, offset, MEMORY)));
        }
        let first = cursor.binary_constant(Op::Add, frame, HEADER_BYTES.into());
        let operands = [
            cursor.convert(Op::Bitcast, Machine::Ref, first),
            cursor.func.constant(Machine::I64, 8 * layout.pointers.len() as i64),
        ];
        cursor.call(clear.clone(), &operands);
    }
}

/// Replaces the addresses of slots among an instruction's operands.
fn readdress(cursor: &mut Cursor<'_>, user: Value, layout: &Layout, frame: &mut impl FnMut(&mut Cursor<'_>) -> Value) {
    let offset_of =
        |func: &Function, value: Value| (func[value].op == Op::SlotAddress).then(|| layout.offsets[func[value].slot()]);
    let inst = cursor.func[user];
    if (inst.op.is_load() || inst.op.is_store())
        && let Some(offset) = offset_of(cursor.func, inst.arg(0))
    {
        let (base, offset) = (frame(cursor), inst.offset().wrapping_add(offset as i32));
        cursor.func[user] = match inst.op.is_load() {
            true => Inst::load(inst.op, inst.ty, base, offset, inst.access()),
            false => Inst::store(inst.op, base, inst.arg(1), offset, inst.access()),
        };
    }
    cursor.map_uses(user, |cursor, value| {
        let Some(offset) = offset_of(cursor.func, value) else { return value };
        let base = frame(cursor);
        let address = cursor.binary_constant(Op::Add, base, offset.into());
        if cursor.func.ty(value) == Machine::Ref { cursor.convert(Op::Bitcast, Machine::Ref, address) } else { address }
    });
}
