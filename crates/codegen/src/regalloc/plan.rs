//! The plan: which register each value should be in, decided for the whole function in order of benefit.

use std::collections::BinaryHeap;

use aloop_ir::{Groups, Handle, Table};

use super::Facts;
use super::liveness::Span;
use super::occupancy::Occupancy;
use super::pieces::{Piece, Pieces};
use crate::machine::{Code, Place, Reg, RegSet, Role, VReg};

/// Costs are in loads or stores, times their frequency.
const MEMORY_OPERAND_COST: f32 = 0.6;
const INTEGER_CONSTANT_COST: f32 = 0.3;
/// The first use of a callee-saved register costs a push and a pop, which later values share.
const FIRST_SAVE_COST: f32 = 0.5;
/// The rank of a block's short-lived values among the webs, as a multiple of its frequency.
const TEMPORARY_BENEFIT: f32 = 4.0;
/// A value that lives in one block for more positions than this competes like a web.
const LONGEST_TEMPORARY: u32 = 96;

/// Stands for "see the segments" in [`Wishes::reg`].
const SPLIT: Reg = Reg(u8::MAX - 1);

#[derive(Clone, Copy, Debug)]
struct Wishes {
    /// The planned register of a value in a whole web.
    reg: Reg,
    /// The register of the web's most recently planned piece.
    latest: Reg,
    /// A register that an instruction demands for it.
    fixed: Reg,
    is_temporary: bool,
    /// Values that it is copied to and from unless they share its register.
    consumer: VReg,
    source: VReg,
    benefit: f32,
}

#[derive(Debug, Default)]
pub(super) struct Plan {
    wishes: Table<VReg, Wishes>,
    /// The planned parts of split webs, in order.
    segments: Vec<(VReg, u32, u32, Reg)>,
    pub occupancy: Occupancy,
    /// For each loop: the values that have a register at its header.
    pub at_header: Groups<usize, (VReg, Reg)>,
    /// For each instruction: the summed frequency of the calls before it.
    calls_before: Vec<f64>,
    /// The registers that cost nothing more to use.
    paid: RegSet,
    pieces: Pieces,
    all_pieces: Vec<Piece>,
    cut: Vec<Piece>,
    /// A benefit's bits, and a block or, counted on from the blocks, a piece.
    queue: BinaryHeap<(u32, u32)>,
    header_log: Vec<(usize, (VReg, Reg))>,
    pressure: Vec<[i32; 2]>,
}

impl Plan {
    #[inline]
    pub fn reg_at(&self, vreg: VReg, position: u32) -> Reg {
        let reg = self.wishes[vreg].reg;
        if reg != SPLIT {
            return reg;
        }
        let index = self.segments.partition_point(|&(other, _, to, _)| (other, to) <= (vreg, position));
        self.segments
            .get(index)
            .filter(|found| found.0 == vreg && found.1 <= position)
            .map_or(Reg::NONE, |found| found.3)
    }

    /// The register that some instruction wants the value in, if any.
    #[inline]
    pub fn fixed_wish(&self, vreg: VReg) -> Reg {
        self.wishes[vreg].fixed
    }

    #[inline]
    pub fn is_temporary(&self, vreg: VReg) -> bool {
        self.wishes[vreg].is_temporary
    }

    /// The summed frequency of the calls that a value live over `span` outlives.
    #[inline]
    pub fn calls_across(&self, span: Span) -> f32 {
        let crossed = span.crossed();
        (self.calls_before[crossed.end] - self.calls_before[crossed.start]) as f32
    }

    pub fn compute(&mut self, code: &Code, facts: Facts) {
        let Facts { registers, flow, .. } = facts;
        self.paid = (registers.allocatable[0] | registers.allocatable[1]) - registers.callee_saved;
        self.segments.clear();
        self.header_log.clear();
        self.all_pieces.clear();
        self.pieces.reset(code, facts);
        self.survey(code, facts);
        if flow.loops.all().len() > 0 {
            self.find_crowded_loops(code, facts);
        }
        self.queue_everything(code, facts);
        while let Some((_, item)) = self.queue.pop() {
            match (item as usize).checked_sub(flow.blocks.len()) {
                Some(piece) => self.place_piece(code, facts, self.all_pieces[piece].clone()),
                None => self.place_temporaries(code, facts, item as usize),
            }
        }
        self.segments.sort_unstable();
        self.at_header.regroup(flow.loops.all().len(), self.header_log.iter().copied());
    }

    /// Gathers benefits, wishes, calls and clobbers.
    fn survey(&mut self, code: &Code, facts: Facts) {
        let Facts { registers, flow, webs, .. } = facts;
        let (reg, vreg) = (Reg::NONE, VReg::NONE);
        let wishes = &mut self.wishes;
        let none =
            Wishes { reg, latest: reg, fixed: reg, is_temporary: false, consumer: vreg, source: vreg, benefit: 0.0 };
        wishes.refill(code.vregs.len(), none);
        self.occupancy.reset(2 * code.insts.len());
        self.calls_before.clear();
        let mut calls = 0.0;
        for (block, data) in flow.blocks.iter().enumerate() {
            for index in code.block_insts(block) {
                let (inst, operands) = (&code.insts[index], code.operands(index));
                self.calls_before.push(calls);
                if inst.is_call {
                    calls += f64::from(data.frequency);
                } else if inst.clobbers != 0 {
                    let written = Span { from: 2 * index as u32 + 1, to: 2 * index as u32 + 2 };
                    self.occupancy.take(written, registers.clobber_sets[usize::from(inst.clobbers)]);
                }
                for operand in operands {
                    let wish = &mut wishes[operand.vreg];
                    wish.benefit +=
                        data.frequency * if operand.place == Place::Anywhere { MEMORY_OPERAND_COST } else { 1.0 };
                    if operand.place == Place::Fixed && (wish.fixed == Reg::NONE || !data.cold) {
                        wish.fixed = operand.reg;
                    }
                    if operand.tied {
                        let result = operands[0].vreg;
                        wish.consumer = result;
                        if facts.liveness.live_until(operand.vreg, 2 * index as u32 + 1).is_none() {
                            wishes[result].source = operand.vreg;
                        }
                    }
                }
            }
            for edge in flow.outgoing(block) {
                for (&param, &arg) in code.params(flow.edges[edge].to as usize).iter().zip(code.edge_args(edge)) {
                    if webs.leader(param) != webs.leader(arg) && !code.is_constant(arg) {
                        wishes[param].benefit += flow.edges[edge].frequency;
                        wishes[arg].benefit += flow.edges[edge].frequency;
                        (wishes[arg].consumer, wishes[param].source) = (param, arg);
                    }
                }
            }
        }
        self.calls_before.push(calls);
    }

    fn find_crowded_loops(&mut self, code: &Code, facts: Facts) {
        let Facts { registers, flow, liveness, .. } = facts;
        self.pressure.clear();
        self.pressure.resize(code.insts.len() + 1, [0; 2]);
        for vreg in code.vregs.keys() {
            for span in liveness.spans(vreg) {
                self.pressure[span.from as usize / 2][code.class(vreg)] += 1;
                self.pressure[span.to as usize / 2][code.class(vreg)] -= 1;
            }
        }
        let mut crowded = vec![[false; 2]; flow.loops.all().len()];
        let mut live = [0; 2];
        for (block, data) in flow.blocks.iter().enumerate() {
            // A rare block may spill without harm.
            let header = |inner| flow.blocks[flow.loops[inner].span.start as usize].frequency;
            let judged = data.innermost.filter(|&inner| data.frequency * 16.0 >= header(inner));
            for inst in code.block_insts(block) {
                for class in 0..2 {
                    live[class] += self.pressure[inst][class];
                    if let Some(inner) = judged {
                        let all = registers.allocatable[class];
                        let usable =
                            if code.insts[inst].is_call { (all & registers.callee_saved).or_else(all) } else { all };
                        crowded[inner.index()][class] |= live[class] > usable.len() as i32;
                    }
                }
            }
        }
        for (each, crowded) in flow.loops.all().zip(crowded) {
            (0..2).filter(|&class| crowded[class]).for_each(|class| self.pieces.mark_crowded(class, each));
        }
    }

    fn queue_everything(&mut self, code: &Code, facts: Facts) {
        let Facts { flow, liveness, webs, .. } = facts;
        for vreg in code.vregs.keys().filter(|&vreg| webs.leader(vreg) == vreg) {
            let hull = liveness.hull(vreg);
            if hull.to == 0 {
                continue;
            }
            let is_constant = code.is_constant(vreg);
            let is_short = || hull.to - hull.from <= LONGEST_TEMPORARY && self.calls_across(hull) == 0.0;
            if webs.is_alone(vreg) && !liveness.crosses_blocks(vreg) && !is_constant && hull.from % 2 == 1 && is_short()
            {
                self.wishes[vreg].is_temporary = true;
                continue;
            }
            let mut benefit: f32 = webs.members(vreg).map(|member| self.wishes[member].benefit).sum();
            if is_constant {
                let home = &flow.blocks[liveness.block_at(hull.from)];
                if !home.is_header && liveness.uses(vreg).len() == 1 {
                    continue;
                }
                benefit *= if code.class(vreg) == 0 { INTEGER_CONSTANT_COST } else { MEMORY_OPERAND_COST };
            }
            self.cut.push(self.pieces.whole(facts, vreg, benefit));
            self.queue_cut(facts);
        }
        let blocks = flow.blocks.iter().zip(0..).filter(|(_, block)| code.block_insts(*block as usize).len() > 1);
        self.queue.extend(blocks.map(|(data, block)| ((data.frequency * TEMPORARY_BENEFIT).to_bits(), block)));
    }

    fn queue_cut(&mut self, facts: Facts) {
        for piece in self.cut.drain(..) {
            self.queue.push((piece.benefit.to_bits(), (facts.flow.blocks.len() + self.all_pieces.len()) as u32));
            self.all_pieces.push(piece);
        }
    }

    /// The first of a value's wishes that is among `free`.
    #[inline]
    fn wished(&self, facts: Facts, vreg: VReg, free: RegSet) -> Option<Reg> {
        let wishes = &self.wishes[vreg];
        let of = |other: VReg| other.some().map_or(Reg::NONE, |other| self.wishes[facts.webs.leader(other)].latest);
        let mut source = wishes.source;
        // A chain of two-address instructions is planned from its end, but may start in a planned register.
        for _ in 0..4 {
            if source != VReg::NONE && of(source) == Reg::NONE {
                source = self.wishes[source].source;
            }
        }
        [of(wishes.consumer), wishes.fixed, of(source)].into_iter().find(|&reg| free.contains(reg))
    }

    fn place_temporaries(&mut self, code: &Code, facts: Facts, block: usize) {
        for inst in code.block_insts(block).rev() {
            for operand in code.operands(inst).iter().filter(|operand| operand.role == Role::Def) {
                let vreg = operand.vreg;
                if !self.wishes[vreg].is_temporary {
                    continue;
                }
                let span = facts.liveness.hull(vreg);
                let free = self.occupancy.free(span, facts.registers.usable_for(code.vregs[vreg].ty));
                let unsaved = free - facts.registers.callee_saved;
                if let Some(reg) =
                    self.wished(facts, vreg, free).or(unsaved.or_else(free & self.paid).or_else(free).lowest())
                {
                    self.occupancy.take(span, RegSet::of(&[reg]));
                    self.paid.insert(reg);
                    (self.wishes[vreg].reg, self.wishes[vreg].latest) = (reg, reg);
                }
            }
        }
    }

    fn place_piece(&mut self, code: &Code, facts: Facts, piece: Piece) {
        if self.pieces.cut_around_crowded_loops(code, facts, &piece, &mut self.cut) {
            return self.queue_cut(facts);
        }
        let Some(reg) = self.choose(code, facts, &piece) else {
            self.pieces.cut_into_loops(facts, &piece, &mut self.cut);
            return self.queue_cut(facts);
        };
        self.paid.insert(reg);
        self.wishes[piece.leader].latest = reg;
        let loops = &self.pieces.loop_spans;
        let may_hold_header = |span: Span| {
            let (first, last) = (facts.liveness.block_at(span.from), facts.liveness.block_at(span.to - 1));
            last > first + 2 || facts.flow.blocks[first..=last].iter().any(|block| block.is_header)
        };
        for segment in self.pieces.segments(&piece) {
            let (span, vreg) = (segment.span, segment.vreg);
            self.occupancy.take(span, RegSet::of(&[reg]));
            self.wishes[vreg].reg = if piece.is_whole() { reg } else { SPLIT };
            if !piece.is_whole() {
                self.segments.push((vreg, span.from, span.to, reg));
            }
            if !may_hold_header(span) {
                continue;
            }
            let later = loops.partition_point(|each| each.from < span.from)..loops.len();
            self.header_log
                .extend(later.take_while(|&each| loops[each].from < span.to).map(|each| (each, (vreg, reg))));
        }
    }

    fn choose(&self, code: &Code, facts: Facts, piece: &Piece) -> Option<Reg> {
        let segments = self.pieces.segments(piece);
        let (mut free, mut calls) = (facts.registers.usable_for(code.vregs[piece.leader].ty), 0.0);
        for segment in segments {
            free = self.occupancy.free(segment.span, free);
            free.lowest()?;
            calls += self.calls_across(segment.span);
        }
        let is_constant = code.is_constant(piece.leader);
        let saving_around_calls = calls * if is_constant { 1.0 } else { 2.0 };
        let unsaved = if saving_around_calls < piece.benefit || calls == 0.0 {
            free - facts.registers.callee_saved
        } else {
            RegSet::EMPTY
        };
        let gain = if unsaved.is_empty() { piece.benefit } else { saving_around_calls };
        let mut saved = free & facts.registers.callee_saved;
        if calls > 0.0 && facts.registers.needs_slot_at_calls(code.vregs[piece.leader].ty) {
            saved = RegSet::EMPTY;
        } else if gain < FIRST_SAVE_COST || !(saved & self.paid).is_empty() {
            saved = saved & self.paid;
        }
        // A value that meets only rare calls leaves the few saved registers to those that need them more.
        let prefers_saved = saving_around_calls * 16.0 > piece.benefit;
        let (best, second) = if prefers_saved { (saved, unsaved) } else { (unsaved, saved) };
        let acceptable = if prefers_saved { best.or_else(second) } else { best | second };
        let sibling = Some(self.wishes[piece.leader].latest).filter(|&reg| acceptable.contains(reg));
        let wish =
            || segments.iter().take(8).find_map(|segment| self.wished(facts, segment.vreg, best.or_else(second)));
        // Temporaries and arguments favour low registers.
        sibling.or_else(wish).or(if best.or_else(second) == saved { saved.lowest() } else { unsaved.highest() })
    }
}
