//! Chooses which values are in which registers as a block starts.
//!
//! A block with one predecessor continues its state. A loop's header follows the plan. Any other join keeps in
//! registers what most runs bring there in registers.

use aloop_ir::{Handle, Table, analysis::Loop};

use super::liveness::Span;
use super::plan::Plan;
use super::scan::{Held, Scan};
use crate::machine::{Code, Reg, RegSet, VReg, indices};

/// What the forward edges into a join say about one value.
#[derive(Clone, Copy, Debug)]
struct Candidate {
    vreg: VReg,
    /// The summed frequency of the edges on which it needs no load.
    frequency: f32,
    /// Its register on the hottest edge that has it in one.
    reg: Reg,
    hottest: f32,
    /// Whether its slot holds it on all of them.
    clean: bool,
}

#[derive(Debug, Default)]
pub(super) struct Scratch {
    candidates: Vec<Candidate>,
    /// One more than each value's index in `candidates`.
    index: Table<VReg, u32>,
}

impl Scratch {
    pub fn reset(&mut self, code: &Code) {
        self.index.refill(code.vregs.len(), 0);
    }

    #[inline]
    fn candidate(&mut self, vreg: VReg) -> &mut Candidate {
        if self.index[vreg] == 0 {
            self.candidates.push(Candidate { vreg, frequency: 0.0, reg: Reg::NONE, hottest: -1.0, clean: true });
            self.index[vreg] = self.candidates.len() as u32;
        }
        &mut self.candidates[self.index[vreg] as usize - 1]
    }

    #[inline]
    fn vote(&mut self, vreg: VReg, reg: Reg, frequency: f32, clean: bool) {
        let candidate = self.candidate(vreg);
        candidate.frequency += frequency;
        candidate.clean &= clean;
        if reg != Reg::NONE && frequency > candidate.hottest {
            (candidate.reg, candidate.hottest) = (reg, frequency);
        }
    }
}

impl Scan<'_> {
    /// Sets up the current block's state. True if its edges may need moves to reach it.
    pub fn enter_block(&mut self) -> bool {
        let (flow, block) = (self.facts.flow, self.block);
        let only_source = match (&flow.incoming[block], self.code.params(block)) {
            ([edge], []) => Some(flow.edges[*edge as usize].from as usize),
            _ => None,
        };
        if only_source.is_some_and(|source| source + 1 == block) {
            self.continue_state();
            return false;
        }
        self.release_all();
        if let Some(source) = only_source {
            for index in indices(&self.scratch.exits[source]) {
                let held = self.scratch.held[index];
                if let Some(until) = self.still_live(held, self.at) {
                    self.hold(held.vreg, held.reg, until, held.clean);
                }
            }
            return false;
        }
        // Without a plan, a join starts with everything in memory, which is by far the least work.
        let Some(plan) = self.plan else { return true };
        let total = self.count_votes();
        let mut candidates = std::mem::take(&mut self.scratch.entry.candidates);
        match flow.blocks[block].innermost.filter(|_| flow.blocks[block].is_header) {
            Some(headed) => self.enter_loop(plan, headed, &candidates),
            None => self.enter_join(plan, &candidates, total),
        }
        candidates.drain(..).for_each(|candidate| self.scratch.entry.index[candidate.vreg] = 0);
        self.scratch.entry.candidates = candidates;
        for &param in self.code.params(block) {
            let reg = self.scratch.reg_of[param];
            self.scratch.spills.born_in(param, reg);
        }
        true
    }

    /// Returns the summed frequency of the forward edges.
    fn count_votes(&mut self) -> f32 {
        let (flow, webs, code, scratch) = (self.facts.flow, self.facts.webs, &*self.code, &mut *self.scratch);
        let params = code.params(self.block);
        let is_header = flow.blocks[self.block].is_header;
        let mut total = 0.0;
        for edge in flow.forward_edges(self.block) {
            let frequency = flow.edges[edge].frequency;
            let exit = &scratch.held[indices(&scratch.exits[flow.edges[edge].from as usize])];
            total += frequency;
            for (&param, &arg) in params.iter().zip(code.edge_args(edge)) {
                let shares_slot = webs.leader(param) == webs.leader(arg) && !is_header;
                match exit.iter().find(|held| held.vreg == arg) {
                    Some(held) => scratch.entry.vote(param, held.reg, frequency, held.clean && shares_slot),
                    None if shares_slot => {}
                    None => scratch.entry.vote(param, Reg::NONE, frequency, false),
                }
            }
            let survives = |held: &&Held| held.until > self.at || self.facts.liveness.hull(held.vreg).to > self.at;
            exit.iter()
                .filter(survives)
                .for_each(|held| scratch.entry.vote(held.vreg, held.reg, frequency, held.clean));
        }
        total
    }

    fn admit(&mut self, vreg: VReg, reg: Reg, clean: bool) {
        let is_used = !self.facts.liveness.uses(vreg).is_empty();
        if let Some(until) = self.facts.liveness.live_until(vreg, self.at).filter(|_| is_used) {
            let is_param = self.facts.liveness.hull(vreg).from == self.at;
            self.hold(vreg, reg, until, clean || !is_param && self.scratch.spills.born_in_memory(vreg));
        }
    }

    fn enter_loop(&mut self, plan: &Plan, headed: Loop, candidates: &[Candidate]) {
        let flow = self.facts.flow;
        let body = Span::of_blocks(self.code, indices(&flow.loops[headed].span));
        let calls = plan.calls_across(body);
        for &(vreg, reg) in &plan.at_header[headed.index()] {
            if self.facts.registers.callee_saved.contains(reg) || self.outweighs_calls(vreg, body, calls) {
                let vote = candidates.get((self.scratch.entry.index[vreg] as usize).wrapping_sub(1));
                self.admit(vreg, reg, vote.is_none_or(|vote| vote.clean));
            }
        }
    }

    /// Whether a value is better reloaded after each of a loop's calls than before each of its uses there.
    fn outweighs_calls(&self, vreg: VReg, body: Span, calls: f32) -> bool {
        let (flow, liveness) = (self.facts.flow, self.facts.liveness);
        let mut frequency = flow.forward_edges(self.block).map(|edge| flow.edges[edge].frequency).sum::<f32>() / 2.0;
        let uses = liveness.uses_from(vreg, body.from).iter().take_while(|&&after| after <= body.to);
        for &after in uses.take(32) {
            if frequency > calls {
                break;
            }
            frequency += flow.blocks[liveness.block_at(after - 1)].frequency;
        }
        // A parameter in memory must also be stored on every trip.
        frequency * if liveness.hull(vreg).from == self.at { 2.0 } else { 1.0 } > calls
    }

    fn enter_join(&mut self, plan: &Plan, candidates: &[Candidate], total: f32) {
        for candidate in candidates.iter().filter(|candidate| candidate.frequency >= 0.3 * total) {
            let planned = self.planned(candidate.vreg, self.at);
            let is_sure = candidate.frequency >= 0.5 * total || self.facts.registers.callee_saved.contains(planned);
            // A value that came in another register stays there until the saved one is needed, so that early exits
            // need no frame.
            let is_early =
                (self.facts.registers.callee_saved - self.written).contains(planned) && candidate.frequency == total;
            if planned != Reg::NONE && is_sure && !(is_early && candidate.reg != Reg::NONE) {
                self.admit(candidate.vreg, planned, candidate.clean);
            }
        }
        for wants_own_register in [true, false] {
            for candidate in candidates.iter().filter(|candidate| candidate.frequency > 0.5 * total) {
                let vreg = candidate.vreg;
                if self.scratch.reg_of[vreg] != Reg::NONE {
                    continue;
                }
                let Some(until) = self.facts.liveness.live_until(vreg, self.at) else { continue };
                let free = self.usable(vreg) - self.occupied;
                let reg = if wants_own_register {
                    Some(candidate.reg)
                        .filter(|&reg| free.contains(reg) && self.is_worth_keeping(plan, candidate, total))
                } else {
                    let planned = Some(self.planned(vreg, self.at)).filter(|&reg| free.contains(reg));
                    let free = if candidate.clean { RegSet::EMPTY } else { free };
                    planned.or_else(|| self.unplanned(free, self.at, until).lowest())
                };
                if let Some(reg) = reg {
                    self.admit(vreg, reg, candidate.clean);
                }
            }
        }
    }

    /// A value without a plan that some edges would have to load is kept only if it is needed soon.
    fn is_worth_keeping(&self, plan: &Plan, candidate: &Candidate, total: f32) -> bool {
        candidate.frequency >= 0.99 * total || {
            let next = self.facts.liveness.uses_from(candidate.vreg, self.at).first();
            next.is_some_and(|&to| to - self.at < 32 && plan.calls_across(Span { from: self.at, to }) == 0.0)
        }
    }
}
