//! The exact positions at which each value is live, and where it is used.

use std::ops::Range;

use aloop_ir::analysis::LiveMasks;
use aloop_ir::{Groups, Table};

use crate::flow::Flow;
use crate::machine::{Code, Role, VReg, indices};

/// The positions `from..to`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Span {
    pub from: u32,
    pub to: u32,
}

impl Span {
    /// The positions of a range of blocks.
    #[inline]
    pub fn of_blocks(code: &Code, blocks: Range<usize>) -> Self {
        Self { from: 2 * code.block_starts[blocks.start], to: 2 * code.block_starts[blocks.end] }
    }

    /// The instructions that a value with this span lives both before and after.
    #[inline]
    pub fn crossed(self) -> Range<usize> {
        self.from.div_ceil(2) as usize..(self.to / 2).max(self.from.div_ceil(2)) as usize
    }
}

#[derive(Clone, Debug)]
struct Life {
    /// From the first live position to the last.
    hull: Span,
    /// Its number among the values that cross blocks.
    global: u32,
    uses: Range<u32>,
}

const LOCAL: u32 = u32::MAX;

#[derive(Debug, Default)]
pub(super) struct Liveness {
    lives: Table<VReg, Life>,
    /// For each use, the position after it.
    uses: Vec<u32>,
    block_of_inst: Vec<u32>,
    globals: Vec<VReg>,
    global_spans: Groups<usize, Span>,
    use_log: Vec<(VReg, u32)>,
    span_log: Vec<(usize, Span)>,
    masks: LiveMasks,
}

fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || (mask != 0).then(|| mask.trailing_zeros() as usize).inspect(|_| mask &= mask - 1))
}

impl Liveness {
    pub fn compute(&mut self, code: &Code, flow: &Flow) {
        self.find_uses(code, flow);
        self.span_log.clear();
        for first in (0..self.globals.len()).step_by(64) {
            self.solve(flow, first);
            self.collect_spans(code, first);
        }
        self.global_spans.regroup(self.globals.len(), self.span_log.iter().copied());
        for (number, &vreg) in self.globals.iter().enumerate() {
            self.lives[vreg].hull.to = self.global_spans[number].last().map_or(0, |span| span.to);
        }
        for (vreg, blocks) in &code.loop_constants {
            if !self.lives[*vreg].uses.is_empty() {
                self.lives[*vreg].hull = Span::of_blocks(code, indices(blocks));
            }
        }
    }

    fn find_uses(&mut self, code: &Code, flow: &Flow) {
        let Self { lives, use_log, globals, block_of_inst, .. } = self;
        lives.refill(code.vregs.len(), Life { hull: Span::default(), global: LOCAL, uses: 0..0 });
        use_log.clear();
        globals.clear();
        block_of_inst.clear();
        for block in 0..flow.blocks.len() {
            let Span { from: start, to: end } = Span::of_blocks(code, block..block + 1);
            block_of_inst.resize(end as usize / 2, block as u32);
            let mut note_use = |lives: &mut Table<VReg, Life>, vreg: VReg, after: u32| {
                let life = &mut lives[vreg];
                if life.hull.to == 0 {
                    life.hull.from = (after - 1) & !1;
                } else if life.hull.from < start && life.global == LOCAL && !code.is_constant(vreg) {
                    life.global = 0;
                    globals.push(vreg);
                }
                life.hull.to = life.hull.to.max(after);
                life.uses.end += 1;
                use_log.push((vreg, life.hull.to));
            };
            code.params(block).iter().for_each(|&param| lives[param].hull = Span { from: start, to: start + 1 });
            for inst in code.block_insts(block) {
                let at = 2 * inst as u32;
                for operand in code.operands(inst) {
                    match operand.role {
                        Role::Use => note_use(lives, operand.vreg, at + 1),
                        Role::LateUse => note_use(lives, operand.vreg, at + 2),
                        Role::Def => lives[operand.vreg].hull = Span { from: at + 1, to: at + 2 },
                        Role::Temp => lives[operand.vreg].hull = Span { from: at, to: at + 2 },
                    }
                }
            }
            let args = flow.outgoing(block).flat_map(|edge| code.edge_args(edge));
            args.filter(|&&arg| !code.is_constant(arg)).for_each(|&arg| note_use(lives, arg, end));
        }
        let mut total = 0;
        for life in lives.values_mut() {
            let count = std::mem::replace(&mut life.uses, total..total).end;
            total += count;
        }
        self.uses.resize(total as usize, 0);
        for &(vreg, after) in use_log.iter() {
            self.uses[lives[vreg].uses.end as usize] = after;
            lives[vreg].uses.end += 1;
        }
        // Values that are defined near each other tend to be live in the same blocks.
        if globals.len() > 64 {
            globals.sort_unstable_by_key(|&vreg| (lives[vreg].hull.from, vreg));
        }
        globals.iter().zip(0..).for_each(|(&vreg, number)| lives[vreg].global = number);
    }

    /// Finds the blocks in which the 64 values from `first` on are live.
    fn solve(&mut self, flow: &Flow, first: usize) {
        self.masks.reset(flow.blocks.len());
        for (bit, &vreg) in self.globals[first..].iter().take(64).enumerate() {
            let life = &self.lives[vreg];
            let home = self.block_of_inst[life.hull.from as usize / 2];
            self.masks.define(home as usize, 1 << bit);
            for &after in &self.uses[indices(&life.uses)] {
                let block = self.block_of_inst[(after as usize - 1) / 2];
                if block != home {
                    self.masks.use_on_entry(block as usize, 1 << bit);
                }
            }
        }
        self.masks.solve(|block| flow.predecessors(block));
    }

    fn collect_spans(&mut self, code: &Code, first: usize) {
        let Self { masks, lives, globals, uses, span_log, .. } = self;
        let (mut open, mut open_until, mut opened_at) = (0, 0, [0; 64]);
        for block in masks.touched() {
            let Span { from: start, to: end } = Span::of_blocks(code, block..block + 1);
            let (live_in, defined, live_out) = (masks.live_in(block), masks.defined(block), masks.live_out(block));
            let continued = if open_until == start { open & live_in } else { 0 };
            span_log.extend(
                bits(open & !continued).map(|bit| (first + bit, Span { from: opened_at[bit], to: open_until })),
            );
            bits(live_in & !continued).for_each(|bit| opened_at[bit] = start);
            bits(defined).for_each(|bit| opened_at[bit] = lives[globals[first + bit]].hull.from);
            for bit in bits((live_in | defined) & !live_out) {
                let uses = &uses[indices(&lives[globals[first + bit]].uses)];
                let last = uses[uses.partition_point(|&after| after <= end) - 1];
                span_log.push((first + bit, Span { from: opened_at[bit], to: last }));
            }
            (open, open_until) = (live_out, end);
        }
        span_log.extend(bits(open).map(|bit| (first + bit, Span { from: opened_at[bit], to: open_until })));
    }

    /// Empty for a value that nothing defines or uses.
    #[inline]
    pub fn hull(&self, vreg: VReg) -> Span {
        self.lives[vreg].hull
    }

    /// The end of the span that starts with the value's definition.
    #[inline]
    pub fn first_end(&self, vreg: VReg) -> u32 {
        let life = &self.lives[vreg];
        if life.global == LOCAL { life.hull.to } else { self.global_spans[life.global as usize][0].to }
    }

    #[inline]
    pub fn crosses_blocks(&self, vreg: VReg) -> bool {
        self.lives[vreg].global != LOCAL
    }

    /// In order.
    #[inline]
    pub fn spans(&self, vreg: VReg) -> &[Span] {
        let life = &self.lives[vreg];
        if life.global == LOCAL { std::slice::from_ref(&life.hull) } else { &self.global_spans[life.global as usize] }
    }

    /// The end of the span that holds `position`, if the value is live there.
    #[inline]
    pub fn live_until(&self, vreg: VReg, position: u32) -> Option<u32> {
        let life = &self.lives[vreg];
        if position >= life.hull.to {
            return None;
        }
        let spans = self.spans(vreg);
        let span = spans.get(spans.partition_point(|span| span.to <= position))?;
        (span.from <= position).then_some(span.to)
    }

    /// The position after each use, in order. An argument is used at the very end of the edge's source.
    #[inline]
    pub fn uses(&self, vreg: VReg) -> &[u32] {
        &self.uses[indices(&self.lives[vreg].uses)]
    }

    /// The uses at or after `position`.
    #[inline]
    pub fn uses_from(&self, vreg: VReg, position: u32) -> &[u32] {
        let uses = self.uses(vreg);
        &uses[uses.partition_point(|&after| after <= position)..]
    }

    #[inline]
    pub fn block_at(&self, position: u32) -> usize {
        self.block_of_inst[position as usize / 2] as usize
    }
}
