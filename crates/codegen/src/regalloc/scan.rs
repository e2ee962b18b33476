//! The forward scan that gives every operand its register.
//!
//! Its invariant: a live value is in one register, or its home holds it, or both (then the register is clean).

use std::ops::Range;

use aloop_ir::Table;

use super::liveness::Span;
use super::parallel_moves::ParallelMoves;
use super::plan::Plan;
use super::spills::{Pending, Spills};
use super::{Allocation, Facts};
use crate::machine::{Code, Location, Move, Operand, Place, Reg, RegSet, Role, VReg, indices};

/// How far ahead, in positions, a value without a plan looks for a register that the plan leaves free.
const LOOKAHEAD: u32 = 64;

/// A value in a register at a block's entry or exit.
#[derive(Clone, Copy, Debug)]
pub(super) struct Held {
    pub vreg: VReg,
    /// The end of the span in which it is there.
    pub until: u32,
    pub reg: Reg,
    pub clean: bool,
}

#[derive(Debug, Default)]
pub(super) struct Scratch {
    pub spills: Spills,
    pub moves: ParallelMoves,
    pub reg_of: Table<VReg, Reg>,

    /// Ranges of `held` for each block. A block that continues its one predecessor's state has no entry.
    pub entries: Vec<Option<Range<u32>>>,
    pub exits: Vec<Range<u32>>,
    pub held: Vec<Held>,
    pub entry: super::entry::Scratch,
}

pub(super) struct Scan<'a> {
    pub code: &'a mut Code,
    pub facts: Facts<'a>,
    pub plan: Option<&'a Plan>,
    pub scratch: &'a mut Scratch,
    pub block: usize,
    /// The position at which the current instruction reads.
    pub at: u32,
    holders: [VReg; Reg::COUNT],
    /// The end of the span in which each holder is.
    until: [u32; Reg::COUNT],
    pub occupied: RegSet,
    clean: RegSet,
    pub written: RegSet,
}

pub(super) fn run(code: &mut Code, facts: Facts, plan: Option<&Plan>, scratch: &mut Scratch, out: &mut Allocation) {
    scratch.spills.reset(code);
    scratch.reg_of.refill(code.vregs.len(), Reg::NONE);
    if plan.is_some() {
        scratch.entry.reset(code);
    }
    scratch.entries.clear();
    scratch.exits.clear();
    scratch.held.clear();
    let (holders, until, none) = ([VReg::NONE; Reg::COUNT], [0; Reg::COUNT], RegSet::EMPTY);
    let mut scan = Scan {
        code,
        facts,
        plan,
        scratch,
        block: 0,
        at: 0,
        holders,
        until,
        occupied: none,
        clean: none,
        written: none,
    };
    for block in 0..facts.flow.blocks.len() {
        let insts = scan.code.block_insts(block);
        (scan.block, scan.at) = (block, 2 * insts.start as u32);
        let entry = scan.enter_block().then(|| scan.record_state());
        scan.scratch.entries.push(entry);
        for inst in insts.clone() {
            scan.instruction(inst, inst + 1 == insts.end);
        }
        let exit = scan.record_state();
        scan.scratch.exits.push(exit);
    }
    scan.release_all();
    scan.resolve_edges();
    out.written = scan.written;
    scratch.spills.finish(code, facts, out);
}

impl Scan<'_> {
    fn record_state(&mut self) -> Range<u32> {
        let start = self.scratch.held.len() as u32;
        for reg in self.occupied.iter() {
            let (vreg, until) = (self.holders[reg.index()], self.until[reg.index()]);
            self.scratch.held.push(Held { vreg, until, reg, clean: self.clean.contains(reg) });
        }
        start..self.scratch.held.len() as u32
    }

    #[inline]
    pub fn hold(&mut self, vreg: VReg, reg: Reg, until: u32, clean: bool) {
        debug_assert!(!self.occupied.contains(reg) && self.scratch.reg_of[vreg] == Reg::NONE);
        self.holders[reg.index()] = vreg;
        self.until[reg.index()] = until;
        self.scratch.reg_of[vreg] = reg;
        self.occupied.insert(reg);
        self.written.insert(reg);
        if clean { self.clean.insert(reg) } else { self.clean.remove(reg) }
    }

    #[inline]
    fn release(&mut self, reg: Reg) {
        self.scratch.reg_of[self.holders[reg.index()]] = Reg::NONE;
        self.occupied.remove(reg);
    }

    pub fn release_all(&mut self) {
        self.occupied.iter().for_each(|reg| self.release(reg));
    }

    /// Goes on into the next block, whose one predecessor has just been scanned.
    pub fn continue_state(&mut self) {
        self.release_dead(self.occupied, self.at);
    }

    /// The end of the span at `position` of a value that was held at an earlier block's exit, if it is live there.
    #[inline]
    pub fn still_live(&self, held: Held, position: u32) -> Option<u32> {
        if held.until > position { Some(held.until) } else { self.facts.liveness.live_until(held.vreg, position) }
    }

    #[inline]
    fn release_dead(&mut self, regs: RegSet, position: u32) {
        for reg in (regs & self.occupied).iter() {
            if self.until[reg.index()] <= position {
                self.release(reg);
            }
        }
    }

    fn edit(&mut self, from: Location, to: Reg, vreg: VReg) {
        let step = Move { from, to: Location::Reg(to), ty: self.code.vregs[vreg].ty };
        self.scratch.spills.edits.push(Pending { at: self.at / 2, step, stores: VReg::NONE });
    }

    fn evict(&mut self, reg: Reg) {
        if !self.clean.contains(reg) {
            let (vreg, frequency) = (self.holders[reg.index()], self.facts.flow.blocks[self.block].frequency);
            let store = self.scratch.spills.store(self.code, self.facts, vreg, reg, self.at / 2, frequency);
            self.scratch.spills.edits.push(store);
        }
        self.release(reg);
    }

    fn relocate(&mut self, from: Reg, to: Reg) {
        let vreg = self.holders[from.index()];
        self.edit(Location::Reg(from), to, vreg);
        self.release(from);
        self.hold(vreg, to, self.until[from.index()], self.clean.contains(from));
    }

    #[inline]
    pub fn planned(&self, vreg: VReg, position: u32) -> Reg {
        self.plan.map_or(Reg::NONE, |plan| plan.reg_at(vreg, position))
    }

    #[inline]
    pub fn usable(&self, vreg: VReg) -> RegSet {
        self.facts.registers.usable_for(self.code.vregs[vreg].ty)
    }

    /// Those of `regs` that the plan does not want for a while and that need no new save in the prologue.
    #[inline]
    pub fn unplanned(&self, regs: RegSet, from: u32, until: u32) -> RegSet {
        let regs = regs - (self.facts.registers.callee_saved - self.written);
        self.plan.map_or(regs, |plan| plan.occupancy.free(Span { from, to: until.min(from + LOOKAHEAD) }, regs))
    }

    fn instruction(&mut self, index: usize, is_last: bool) {
        let inst = self.code.insts[index];
        self.at = 2 * index as u32;
        // A dead value that was spilled would overwrite the next owner of its slot.
        debug_assert!(self.occupied.iter().all(|reg| self.until[reg.index()] >= self.at), "a dead value is held");
        let mut reserved = if inst.constrained { self.meet_constraints(index) } else { RegSet::EMPTY };
        // `reserved` gathers what no result may get, and `read` what must survive until the instruction runs.
        let (mut read, mut tied, mut missing, mut results) = (RegSet::EMPTY, RegSet::EMPTY, false, 0);
        for operand in &mut self.code.operands[inst.operands()] {
            if operand.role == Role::Def {
                results += 1;
            } else if operand.place != Place::Fixed {
                operand.reg = self.scratch.reg_of[operand.vreg];
                missing |= operand.reg == Reg::NONE;
                let reg = RegSet::maybe(operand.reg);
                read |= reg;
                reserved |= if operand.role == Role::Use { RegSet::EMPTY } else { reg };
                tied |= if operand.tied { reg } else { RegSet::EMPTY };
            }
        }
        if missing {
            read = self.load_missing(index, read, reserved);
            for operand in self.code.operands(index).iter().filter(|operand| operand.role != Role::Def) {
                reserved |= if operand.role == Role::Use { RegSet::EMPTY } else { RegSet::maybe(operand.reg) };
                tied |= if operand.tied { RegSet::maybe(operand.reg) } else { RegSet::EMPTY };
            }
        }
        self.release_dead(read, self.at + 1);
        let mut ending = reserved;
        for slot in inst.operands() {
            if results == 0 {
                break;
            }
            let Operand { vreg, role: Role::Def, place, reg, .. } = self.code.operands[slot] else { continue };
            let until = self.facts.liveness.first_end(vreg);
            let reg =
                if place == Place::Fixed { reg } else { self.acquire(vreg, self.at + 1, until, reserved, read, tied) };
            self.hold(vreg, reg, until, false);
            self.scratch.spills.born_in(vreg, reg);
            self.code.operands[slot].reg = reg;
            reserved.insert(reg);
            ending |= if until == self.at + 2 { RegSet::of(&[reg]) } else { RegSet::EMPTY };
            results -= 1;
        }
        if !is_last {
            // A late use in a fixed register is a copy, and its value may be in any other.
            self.release_dead(if inst.constrained { self.occupied } else { ending }, self.at + 2);
        }
    }

    /// Finds registers for the uses that have none and for scratch. Returns `read` with them added.
    fn load_missing(&mut self, index: usize, mut read: RegSet, reserved: RegSet) -> RegSet {
        for slot in self.code.insts[index].operands() {
            let Operand { vreg, role, place, reg, tied } = self.code.operands[slot];
            if reg != Reg::NONE || role == Role::Def {
                continue;
            }
            let mut reg = self.scratch.reg_of[vreg];
            if reg == Reg::NONE {
                let until = self.facts.liveness.live_until(vreg, self.at).expect("an operand is live where it is used");
                let home = (role != Role::Temp).then(|| self.scratch.spills.home(self.code, self.facts, vreg));
                if place == Place::Anywhere && !self.is_worth_loading(vreg, until, reserved | read) {
                    continue;
                }
                // A value that is loaded only to be overwritten goes where the result belongs.
                let result = self.code.operands(index)[0].vreg;
                let wanted = if tied && until == self.at + 1 { self.planned(result, self.at + 1) } else { Reg::NONE };
                let is_free = (self.usable(vreg) - self.occupied - reserved - read).contains(wanted);
                reg = if is_free {
                    wanted
                } else {
                    self.acquire(vreg, self.at, until, reserved | read, read, RegSet::EMPTY)
                };
                self.hold(vreg, reg, until, true);
                home.into_iter().for_each(|home| self.edit(home, reg, vreg));
            }
            self.code.operands[slot].reg = reg;
            read.insert(reg);
        }
        read
    }

    /// Whether a use that could read memory should fill a register for the uses after it.
    fn is_worth_loading(&self, vreg: VReg, until: u32, blocked: RegSet) -> bool {
        let Some(plan) = self.plan.filter(|_| until > self.at + 2) else { return false };
        let free = self.usable(vreg) - self.occupied - blocked;
        let next = self.facts.liveness.uses_from(vreg, self.at + 2).first().filter(|&&next| next <= until);
        let frequency = self.facts.flow.blocks[self.block].frequency;
        let calls = plan.calls_across(Span { from: self.at, to: next.map_or(until, |&next| next) });
        let planned = plan.reg_at(vreg, self.at);
        if free.contains(planned) {
            return self.facts.registers.callee_saved.contains(planned) || calls < frequency;
        }
        let block_end = 2 * self.code.block_starts[self.block + 1];
        next.is_some_and(|&next| next < block_end && calls == 0.0 && !self.unplanned(free, self.at, next).is_empty())
    }

    /// Frees a register outside `blocked` for a value that is live over `from..until`. It overwrites none of `read`
    /// before the instruction, and favours `tied`.
    #[inline]
    fn acquire(&mut self, vreg: VReg, from: u32, until: u32, blocked: RegSet, read: RegSet, tied: RegSet) -> Reg {
        let allowed = self.usable(vreg) - blocked;
        let free = allowed - self.occupied;
        let Some(plan) = self.plan else {
            let choice = (free & tied).or_else(free - self.facts.registers.callee_saved).or_else(free).lowest();
            return choice.unwrap_or_else(|| self.evict_furthest(allowed, read));
        };
        let planned = plan.reg_at(vreg, from);
        if free.contains(planned) && (tied.contains(planned) || (free & tied).is_empty()) {
            return planned;
        }
        let unplanned = self.unplanned(free, from, until);
        let may_stray = !allowed.contains(planned) || plan.is_temporary(vreg) && plan.fixed_wish(vreg) != planned;
        if free.contains(planned) {
            return (unplanned & tied).lowest().filter(|_| may_stray).unwrap_or(planned);
        }
        if allowed.contains(planned) && (!may_stray || unplanned.is_empty()) {
            self.displace(planned, blocked | read, false);
            return planned;
        }
        let wish = Some(plan.fixed_wish(vreg)).filter(|&reg| unplanned.contains(reg));
        let nearly =
            || self.unplanned(free, from, until.min(from + 4)).or_else(free & self.written).or_else(free).lowest();
        let choice = (unplanned & tied).lowest().or(wish).or(unplanned.lowest()).or_else(nearly);
        choice.unwrap_or_else(|| self.evict_furthest(allowed, read))
    }

    /// Empties `reg`, moving its holder to a free register outside `blocked` if it must or if one suits it.
    fn displace(&mut self, reg: Reg, blocked: RegSet, must_stay: bool) {
        if self.plan.is_none() && !must_stay {
            return self.evict(reg);
        }
        let (vreg, until) = (self.holders[reg.index()], self.until[reg.index()]);
        let free = self.usable(vreg) - self.occupied - blocked;
        let planned = Some(self.planned(vreg, self.at + 1)).filter(|&planned| free.contains(planned));
        let next = self.facts.liveness.uses_from(vreg, self.at).first().map_or(until, |&next| next);
        let worth_moving = !self.clean.contains(reg) || next < self.at + LOOKAHEAD;
        let other = || if worth_moving { self.unplanned(free, self.at, next.min(until)).lowest() } else { None };
        match planned.or_else(other).or(free.lowest().filter(|_| must_stay)) {
            Some(to) => self.relocate(reg, to),
            None => self.evict(reg),
        }
    }

    fn evict_furthest(&mut self, allowed: RegSet, read: RegSet) -> Reg {
        let worth = |&reg: &Reg| {
            let vreg = self.holders[reg.index()];
            if self.plan.is_none() {
                return u64::from(self.until[reg.index()]);
            }
            let distance = u64::from(self.distance_to_use(vreg, self.until[reg.index()]));
            distance << (u32::from(self.clean.contains(reg)) + 2 * u32::from(self.planned(vreg, self.at) != reg))
        };
        let victim =
            (allowed - read).or_else(allowed).iter().max_by_key(worth).expect("an instruction has few operands");
        self.evict(victim);
        victim
    }

    /// Roughly how many positions will run before the value is next used.
    fn distance_to_use(&self, vreg: VReg, until: u32) -> u32 {
        const PAST_THE_LOOP: u32 = 1 << 16;
        let Facts { flow, liveness, .. } = self.facts;
        let next_from = |position| liveness.uses_from(vreg, position).first().copied();
        let next = next_from(self.at + 2);
        let Some(inner) = flow.blocks[self.block].innermost else {
            return next.unwrap_or(until).saturating_sub(self.at);
        };
        let body = Span::of_blocks(self.code, indices(&flow.loops[inner].span));
        match (next, next_from(body.from)) {
            (Some(next), _) if next <= body.to => next - self.at,
            (_, Some(first)) if first <= body.to => (body.to - self.at) + (first - body.from),
            _ => PAST_THE_LOOP + next.unwrap_or(until).saturating_sub(self.at),
        }
    }

    /// Fills an instruction's fixed registers and empties those that it destroys. Returns all of them.
    fn meet_constraints(&mut self, index: usize) -> RegSet {
        let inst = self.code.insts[index];
        let mut lost = self.facts.registers.clobber_sets[usize::from(inst.clobbers)];
        let (mut filled, mut sources, mut read_elsewhere) = (RegSet::EMPTY, RegSet::EMPTY, RegSet::EMPTY);
        for slot in inst.operands() {
            let operand = self.code.operands[slot];
            let current = self.scratch.reg_of[operand.vreg].some();
            if operand.place != Place::Fixed {
                current.into_iter().for_each(|reg| read_elsewhere.insert(reg));
            } else if operand.is_use() {
                filled.insert(operand.reg);
                current.into_iter().for_each(|reg| sources.insert(reg));
                if current != Some(operand.reg) {
                    lost.insert(operand.reg);
                    let from = current
                        .map_or_else(|| self.scratch.spills.home(self.code, self.facts, operand.vreg), Location::Reg);
                    self.scratch.moves.add(Move {
                        from,
                        to: Location::Reg(operand.reg),
                        ty: self.code.vregs[operand.vreg].ty,
                    });
                }
            } else {
                lost.insert(operand.reg);
            }
        }
        self.written |= lost;
        let reserved = lost | filled;
        for reg in (if inst.is_call { self.occupied } else { self.occupied & lost }).iter() {
            let ty = self.code.vregs[self.holders[reg.index()]].ty;
            if self.until[reg.index()] <= self.at + 1 && !read_elsewhere.contains(reg) {
                continue;
            } else if inst.is_call && self.facts.registers.needs_slot_at_calls(ty) {
                self.evict(reg);
            } else if lost.contains(reg) {
                self.displace(reg, reserved | sources, read_elsewhere.contains(reg));
            }
        }
        if !self.scratch.moves.is_empty() {
            let busy = self.occupied | filled | sources | self.facts.registers.callee_saved;
            self.drain_moves(self.facts.registers.allocatable.map(|all| all - busy), self.at / 2, false);
        }
        self.release_dead((sources | lost) - read_elsewhere, self.at + 1);
        reserved
    }

    /// Orders the gathered parallel moves, before instruction `at` or on edge `at`.
    pub fn drain_moves(&mut self, free: [RegSet; 2], at: u32, on_edge: bool) {
        let Scratch { moves, spills, .. } = &mut *self.scratch;
        let mut out = std::mem::take(if on_edge { &mut spills.edge_moves } else { &mut spills.edits });
        let spare = |step: &Move| {
            free[crate::machine::class(step.ty)].lowest().map_or_else(|| spills.spare(step.ty), Location::Reg)
        };
        moves.drain(spare, |step| out.push(Pending { at, step, stores: VReg::NONE }));
        *(if on_edge { &mut spills.edge_moves } else { &mut spills.edits }) = out;
    }
}
