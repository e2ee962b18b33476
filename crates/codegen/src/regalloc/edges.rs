//! The moves that lead from the state at the end of a block to the state in which its successor starts.

use std::ops::Range;

use super::scan::{Held, Scan};
use crate::machine::{Location, Move, Reg, RegSet, VReg, indices};

impl Scan<'_> {
    pub fn resolve_edges(&mut self) {
        let flow = self.facts.flow;
        for block in 0..flow.blocks.len() {
            if flow.outgoing(block).all(|edge| self.scratch.entries[flow.edges[edge].to as usize].is_none()) {
                continue;
            }
            let exit = indices(&self.scratch.exits[block]);
            self.scratch.held[exit.clone()].iter().for_each(|held| self.scratch.reg_of[held.vreg] = held.reg);
            for edge in flow.outgoing(block) {
                if let Some(entry) = &self.scratch.entries[flow.edges[edge].to as usize] {
                    self.resolve_edge(edge, exit.clone(), indices(entry));
                }
            }
            self.scratch.held[exit].iter().for_each(|held| self.scratch.reg_of[held.vreg] = Reg::NONE);
        }
    }

    fn resolve_edge(&mut self, edge: usize, exit: Range<usize>, entry: Range<usize>) {
        let target = self.facts.flow.edges[edge].to as usize;
        let start = 2 * self.code.block_starts[target];
        let liveness = self.facts.liveness;
        // On an edge that closes a loop, a parameter's old value is not its new one.
        let passes_through = |scan: &Self, vreg| liveness.hull(vreg).from != start || scan.code.is_constant(vreg);
        let (mut busy, mut clean, mut stay_dirty) = (RegSet::EMPTY, RegSet::EMPTY, RegSet::EMPTY);
        for held in &self.scratch.held[exit.clone()] {
            busy.insert(held.reg);
            if held.clean {
                clean.insert(held.reg);
            }
        }
        for index in entry.clone() {
            let Held { vreg, reg, clean, .. } = self.scratch.held[index];
            busy.insert(reg);
            if passes_through(self, vreg) {
                self.add_move(vreg, Location::Reg(reg));
                self.scratch.reg_of[vreg]
                    .some()
                    .filter(|_| !clean)
                    .into_iter()
                    .for_each(|from| stay_dirty.insert(from));
            }
        }
        for index in exit {
            let Held { vreg, reg, clean, .. } = self.scratch.held[index];
            if !clean
                && !stay_dirty.contains(reg)
                && passes_through(self, vreg)
                && liveness.live_until(vreg, start).is_some()
            {
                self.store_on_edge(edge, vreg);
            }
        }
        for index in 0..self.code.params(target).len() {
            let (param, arg) = (self.code.params(target)[index], self.code.edge_args(edge)[index]);
            let held = self.scratch.held[entry.clone()].iter().find(|held| held.vreg == param).copied();
            if let Some(held) = held {
                self.add_move(arg, Location::Reg(held.reg));
            }
            if held.is_some_and(|held| !held.clean) || liveness.uses(param).is_empty() {
                continue;
            }
            let slot = self.scratch.spills.home(self.code, self.facts, param);
            if self.facts.webs.leader(param) != self.facts.webs.leader(arg) {
                self.add_move(arg, slot);
            } else if (busy - clean).contains(self.scratch.reg_of[arg]) {
                self.store_on_edge(edge, arg);
            }
        }
        if !self.scratch.moves.is_empty() {
            let registers = self.facts.registers;
            self.drain_moves(registers.allocatable.map(|all| all - busy - registers.callee_saved), edge as u32, true);
        }
    }

    #[inline]
    fn add_move(&mut self, vreg: VReg, to: Location) {
        let reg = self.scratch.reg_of[vreg].some();
        let from = reg.map_or_else(|| self.scratch.spills.home(self.code, self.facts, vreg), Location::Reg);
        self.scratch.moves.add(Move { from, to, ty: self.code.vregs[vreg].ty });
    }

    fn store_on_edge(&mut self, edge: usize, vreg: VReg) {
        if !self.scratch.spills.born_in_memory(vreg) {
            let (reg, frequency) = (self.scratch.reg_of[vreg], self.facts.flow.edges[edge].frequency);
            let store = self.scratch.spills.store(self.code, self.facts, vreg, reg, edge as u32, frequency);
            self.scratch.spills.edge_moves.push(store);
        }
    }
}
