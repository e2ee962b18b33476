//! Register allocation, in two parts: a plan that may be wrong, and a scan that cannot fail.
//!
//! 1. [`liveness`] finds the exact ranges of each value, and [`webs`] joins block parameters with their arguments.
//! 2. [`plan`] gives registers to webs in order of benefit, over their whole ranges. It weighs calls against uses, and
//!    splits a web at loop boundaries where registers are short. It ignores what single instructions demand, and may
//!    leave any value without a register. The quick tier has no plan.
//! 3. [`scan`] walks the instructions forwards, following the plan where it can. It meets every constraint, reloads
//!    values where they are needed and evicts the one needed last. [`entry`] chooses the state in which each block
//!    starts, and [`edges`] adds the moves that lead to it.
//! 4. A value that loses its register is stored there, or once where it is defined, whichever runs less often. So a
//!    rare call costs the loop around it nothing.
//!
//! Correctness rests on the scan alone, and [`check`] proves its result without trusting any of the above.
//!
//! Positions count two to an instruction: operands are read at `2 * i` and written at `2 * i + 1`.

mod check;
#[cfg(test)]
mod check_tests;
mod edges;
mod entry;
mod liveness;
mod occupancy;
mod parallel_moves;
mod pieces;
mod plan;
mod scan;
mod spills;
mod webs;

use aloop_ir::{Groups, Table, Timings};

use crate::flow::Flow;
use crate::machine::{Code, Location, Move, RegSet, Registers, VReg};

pub(crate) use check::check;

/// The allocator's result, besides the registers that it writes into the operands.
#[derive(Debug, Default)]
pub(crate) struct Allocation {
    /// Moves, each with the instruction that it precedes, in order.
    pub edits: Vec<(u32, Move)>,
    /// The moves on each edge, in order.
    pub edge_moves: Groups<usize, Move>,
    /// The slot of each value that has one.
    pub slots: Table<VReg, u32>,
    pub spill_bytes: u32,
    pub written: RegSet,
    /// A call and the slot of a reference that outlives it, in order.
    pub references: Vec<(u32, u32)>,
}

impl Allocation {
    /// Where a value is when it is in no register.
    #[inline]
    pub fn home(&self, code: &Code, vreg: VReg) -> Location {
        code.vregs[vreg].constant.map_or_else(|| Location::Slot(self.slots[vreg]), Location::Constant)
    }

    /// The edits from an instruction on.
    pub fn edits_from(&self, inst: usize) -> &[(u32, Move)] {
        &self.edits[self.edits.partition_point(|edit| (edit.0 as usize) < inst)..]
    }

    pub fn references_at(&self, call: usize) -> impl Iterator<Item = u32> {
        let later = &self.references[self.references.partition_point(|entry| (entry.0 as usize) < call)..];
        later.iter().take_while(move |entry| entry.0 as usize == call).map(|entry| entry.1)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Allocator {
    pub allocation: Allocation,
    liveness: liveness::Liveness,
    webs: webs::Webs,
    plan: plan::Plan,
    scan: scan::Scratch,
}

/// What the plan and the scan read.
#[derive(Clone, Copy)]
struct Facts<'a> {
    registers: &'a Registers,
    flow: &'a Flow,
    liveness: &'a liveness::Liveness,
    webs: &'a webs::Webs,
}

impl Allocator {
    pub fn run(&mut self, code: &mut Code, flow: &Flow, registers: &Registers, optimize: bool, timings: &mut Timings) {
        timings.measure("liveness", || self.liveness.compute(code, flow));
        timings.measure("coalesce", || self.webs.compute(code, flow, &self.liveness, optimize));
        let facts = Facts { registers, flow, liveness: &self.liveness, webs: &self.webs };
        if optimize {
            timings.measure("plan-registers", || self.plan.compute(code, facts));
        }
        let plan = optimize.then_some(&self.plan);
        timings.measure("assign-registers", || scan::run(code, facts, plan, &mut self.scan, &mut self.allocation));
    }
}
