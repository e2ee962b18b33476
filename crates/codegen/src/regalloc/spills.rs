//! Spill slots, and where values are stored into them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use aloop_ir::{Table, Type};

use super::{Allocation, Facts};
use crate::machine::{Code, Location, Move, Reg, VReg};

const NO_SLOT: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Stores {
    /// The register in which the value is born.
    first_reg: Reg,
    /// The summed frequency of the places where it loses a register while its slot is stale.
    frequency: f32,
}

/// A move before an instruction or on an edge. A store that the value may not need names that value.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pending {
    pub at: u32,
    pub step: Move,
    pub stores: VReg,
}

#[derive(Debug, Default)]
pub(super) struct Spills {
    pub edits: Vec<Pending>,
    pub edge_moves: Vec<Pending>,
    slots: Table<VReg, u32>,
    bytes: u32,
    /// For 8, 16, 32 and 64 bytes: each slot, with the position from which it is free.
    reusable: [BinaryHeap<Reverse<(u32, u32)>>; 4],
    /// For up to 16 bytes, and for more.
    spare: [Option<u32>; 2],
    stores: Table<VReg, Stores>,
    stored: Vec<VReg>,
    at_definitions: Vec<(u32, Move)>,
}

impl Spills {
    pub fn reset(&mut self, code: &Code) {
        self.edits.clear();
        self.edge_moves.clear();
        self.slots.refill(code.vregs.len(), NO_SLOT);
        self.stores.refill(code.vregs.len(), Stores { first_reg: Reg::NONE, frequency: 0.0 });
        self.reusable.iter_mut().for_each(BinaryHeap::clear);
        self.stored.clear();
        self.bytes = 0;
        self.spare = [None; 2];
    }

    fn new_slot(&mut self, size: u32) -> u32 {
        self.bytes = self.bytes.next_multiple_of(size) + size;
        self.bytes - size
    }

    /// Where a value is when it is in no register. Its web gets a slot on first asking.
    pub fn home(&mut self, code: &Code, facts: Facts, vreg: VReg) -> Location {
        if let Some(constant) = code.vregs[vreg].constant {
            return Location::Constant(constant);
        }
        let leader = facts.webs.leader(vreg);
        if self.slots[leader] == NO_SLOT {
            let hull = facts.webs.hull(leader, facts.liveness);
            let wide = (code.vregs[vreg].ty.bytes() / 8).max(1).ilog2() as usize;
            self.slots[leader] = match self.reusable[wide].peek() {
                Some(&Reverse((free_from, slot))) if free_from <= hull.from => {
                    self.reusable[wide].pop();
                    slot
                }
                _ => self.new_slot(8 << wide),
            };
            self.reusable[wide].push(Reverse((hull.to, self.slots[leader])));
        }
        self.slots[vreg] = self.slots[leader];
        Location::Slot(self.slots[vreg])
    }

    /// A slot that no value lives in.
    pub fn spare(&mut self, ty: Type) -> Location {
        let (kind, size) = if ty.is_wide() { (1, 64) } else { (0, 16) };
        let slot = self.spare[kind].unwrap_or_else(|| self.new_slot(size));
        Location::Slot(*self.spare[kind].insert(slot))
    }

    #[inline]
    pub fn born_in(&mut self, vreg: VReg, reg: Reg) {
        self.stores[vreg].first_reg = reg;
    }

    /// Whether the value's slot is valid wherever it lives, because it started there.
    #[inline]
    pub fn born_in_memory(&self, vreg: VReg) -> bool {
        self.stores[vreg].first_reg == Reg::NONE
    }

    /// A store from `reg` that is dropped if the value ends up stored where it is defined.
    pub fn store(&mut self, code: &Code, facts: Facts, vreg: VReg, reg: Reg, at: u32, frequency: f32) -> Pending {
        if self.stores[vreg].frequency == 0.0 {
            self.stored.push(vreg);
        }
        self.stores[vreg].frequency += frequency.max(f32::MIN_POSITIVE);
        let step = Move { from: Location::Reg(reg), to: self.home(code, facts, vreg), ty: code.vregs[vreg].ty };
        Pending { at, step, stores: vreg }
    }

    /// Decides where each value is stored, and hands over the moves and slots.
    pub fn finish(&mut self, code: &Code, facts: Facts, out: &mut Allocation) {
        self.at_definitions.clear();
        for &vreg in &self.stored {
            let (born, stores) = (facts.liveness.hull(vreg).from, &mut self.stores[vreg]);
            // One store is smaller than several that run about as often.
            if stores.frequency >= 0.8 * facts.flow.blocks[facts.liveness.block_at(born)].frequency {
                let (from, to) = (Location::Reg(stores.first_reg), Location::Slot(self.slots[vreg]));
                self.at_definitions.push((born.div_ceil(2), Move { from, to, ty: code.vregs[vreg].ty }));
                stores.first_reg = Reg::NONE;
            }
        }
        self.at_definitions.sort_by_key(|&(before, _)| before);
        let needed = |pending: &&Pending| pending.stores == VReg::NONE || !self.born_in_memory(pending.stores);
        out.edits.clear();
        let mut at_definitions = self.at_definitions.iter().copied().peekable();
        for edit in self.edits.iter().filter(needed) {
            out.edits.extend(std::iter::from_fn(|| at_definitions.next_if(|store| store.0 <= edit.at)));
            out.edits.push((edit.at, edit.step));
        }
        out.edits.extend(at_definitions);
        let edge_moves = self.edge_moves.iter().filter(needed).map(|pending| (pending.at as usize, pending.step));
        out.edge_moves.regroup(facts.flow.edges.len(), edge_moves);
        self.map_references(code, facts, out);
        out.spill_bytes = self.bytes;
        std::mem::swap(&mut out.slots, &mut self.slots);
    }

    fn map_references(&mut self, code: &Code, facts: Facts, out: &mut Allocation) {
        out.references.clear();
        let mut calls: Option<Vec<usize>> = None;
        for (vreg, _) in code.vregs.iter().filter(|(_, data)| data.ty == Type::Ref && data.constant.is_none()) {
            let calls =
                calls.get_or_insert_with(|| (0..code.insts.len()).filter(|&inst| code.insts[inst].is_call).collect());
            for crossed in facts.liveness.spans(vreg).iter().map(|span| span.crossed()) {
                let later = &calls[calls.partition_point(|&call| call < crossed.start)..];
                for &call in later.iter().take_while(|&&call| call < crossed.end) {
                    self.home(code, facts, vreg);
                    out.references.push((call as u32, self.slots[vreg]));
                }
            }
        }
        out.references.sort_unstable();
    }
}
