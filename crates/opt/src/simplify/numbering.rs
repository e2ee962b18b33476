//! The table that finds an equal instruction in a dominating block.
//!
//! Nothing is ever removed. The walk never returns to a subtree that it has left, so an entry whose block does not
//! dominate the current one is free. A search gives up after a few places, which bounds its time on any input.

use aloop_ir::analysis::Dominators;
use aloop_ir::{Block, Function, Inst, Value};

use super::UNVISITED;

const MAX_PROBES: usize = 8;
/// Keeps the table in the processor's cache. A larger function forgets distant values, which would only be spilled.
const MAX_ENTRIES: usize = 1 << 15;

#[derive(Clone, Copy)]
struct Entry {
    hash: u32,
    value: Value,
    block: Block,
    /// Tells apart instructions that look alike, such as loads from different states of memory.
    stamp: u32,
}

pub(super) struct Vacancy {
    index: usize,
    hash: u32,
}

#[derive(Default)]
pub(super) struct Numbering {
    entries: Vec<Entry>,
}

impl Numbering {
    pub fn reset(&mut self, instructions: usize) {
        self.entries.clear();
        let size = (instructions + instructions / 2).clamp(MAX_PROBES, MAX_ENTRIES).next_power_of_two();
        self.entries.resize(size, Entry { hash: 0, value: UNVISITED, block: Function::ENTRY, stamp: 0 });
    }

    #[inline]
    pub fn find(
        &self,
        func: &Function,
        dominators: &Dominators,
        block: Block,
        inst: Inst,
        stamp: u32,
    ) -> Result<Value, Vacancy> {
        let key = ordered(inst);
        let hash = std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, key) as u32;
        let mut free = None;
        for probe in 0..MAX_PROBES {
            let index = (hash as usize + probe) & (self.entries.len() - 1);
            let entry = &self.entries[index];
            if entry.value == UNVISITED {
                return Err(Vacancy { index: free.unwrap_or(index), hash });
            }
            let is_visible = entry.block == block || dominators.dominates(entry.block, block);
            if entry.hash == hash && ordered(func[entry.value]) == key {
                return if is_visible && entry.stamp == stamp { Ok(entry.value) } else { Err(Vacancy { index, hash }) };
            }
            free = free.or((!is_visible).then_some(index));
        }
        Err(Vacancy { index: free.unwrap_or(hash as usize & (self.entries.len() - 1)), hash })
    }

    #[inline]
    pub fn insert(&mut self, Vacancy { index, hash }: Vacancy, value: Value, block: Block, stamp: u32) {
        self.entries[index] = Entry { hash, value, block, stamp };
    }
}

/// The instructions themselves keep their operands' order, which tells the back end which register to reuse.
#[inline]
fn ordered(mut inst: Inst) -> Inst {
    if inst.op.commutes() && inst.arg(0) > inst.arg(1) {
        inst.args_mut().swap(0, 1);
    }
    inst
}
