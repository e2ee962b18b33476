//! The collector reads a frame's slots until the function returns. So that a loop which waits, or has loops within it, does
//! not keep what its last round worked on, each round starts by clearing the pointers in the slots that only the loop mentions.

use aloop_ir::analysis::{Cfg, Loops};
use aloop_ir::{Block, Cursor, Function, Inst, Op, Position, Table, Type as Machine};

use crate::body::MEMORY;

/// A slot with a longer mask is left alone.
const MAX_MASK_BYTES: usize = 8;

pub fn clear(func: &mut Function, heads: &[Block], masks: &[Vec<u8>]) {
    if func.slots.values().iter().all(|slot| slot.tag == 0) {
        return;
    }
    let cfg = Cfg::new(func);
    if !cfg.order().iter().any(|&block| cfg.is_header(block)) {
        return;
    }
    let loops = Loops::new(&cfg);
    // The first and the last rank at which each is mentioned.
    let mut spans = Table::filled(func.slots.len(), (u32::MAX, 0));
    for &block in cfg.order() {
        let operands = func[block].insts.iter().flat_map(|&value| func.operands(value));
        for inst in operands.chain(func[block].edges.iter().flat_map(|edge| &edge.args)).map(|&value| func[value]) {
            if inst.op == Op::SlotAddress {
                let (span, rank) = (&mut spans[inst.slot()], loops.rank(block));
                *span = (span.0.min(rank), span.1.max(rank));
            }
        }
    }
    for (slot, &(first, last)) in spans.iter().filter(|it| it.1.0 <= it.1.1) {
        let mask = &masks[func.slots[slot].tag as usize];
        let around = std::iter::successors(loops.innermost(loops.order()[first as usize]), |&it| loops[it].parent);
        let mut holding = around.filter(|&it| loops[it].span.contains(&last) && !loops[it].irreducible);
        let Some(long) = holding.find(|&it| !loops.is_leaf(it) || heads.contains(&loops[it].header)) else { continue };
        let block = loops[long].header;
        let rest = std::mem::take(&mut func[block].insts);
        let (address, null) = (func.slot_address(slot), func.zero(Machine::Ref));
        let (address, mut cursor) =
            (func.address_as(address, Machine::Ref), Cursor { func, block, position: Position::default() });
        for word in
            (0..8 * mask.len()).filter(|word| mask.len() <= MAX_MASK_BYTES && mask[word / 8] >> (word % 8) & 1 != 0)
        {
            cursor.push(Inst::store(Op::Store, address, null, 8 * word as i32, MEMORY));
        }
        func[block].insts.extend(rest);
    }
}
