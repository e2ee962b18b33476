//! Pieces: the parts of a web that the plan gives one register each. Webs are cut only at the bounds of loops.

use std::ops::Range;

use aloop_ir::Handle;
use aloop_ir::analysis::Loop;

use super::Facts;
use super::liveness::Span;
use crate::machine::{Code, VReg, indices};

/// How often a piece may be cut again. It bounds the work in deep nests.
const MOST_CUTS: u8 = 3;
/// How many crowded loops are cut out of one web.
const MOST_CROWDED: usize = 32;
/// How many segments of one function are examined for cuts. Pieces come in order of benefit, so the rest matter least.
const SEGMENT_BUDGET: usize = 1 << 15;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Segment {
    pub span: Span,
    pub vreg: VReg,
}

#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub leader: VReg,
    segments: Range<u32>,
    /// The cost of the loads and stores that a register saves.
    pub benefit: f32,
    cuts: u8,
}

impl Piece {
    pub fn is_whole(&self) -> bool {
        self.cuts == 0
    }
}

/// A definition or a use.
#[derive(Clone, Copy, Debug)]
struct Touch {
    position: u32,
    frequency: f32,
}

#[derive(Debug, Default)]
pub(super) struct Pieces {
    segments: Vec<Segment>,
    /// The positions of each loop.
    pub loop_spans: Vec<Span>,
    /// For each loop: how often it is entered.
    entries: Vec<f32>,
    /// The loops, by class, that have more live values than registers.
    crowded: [Vec<Loop>; 2],
    touches: Vec<Touch>,
    chosen: Vec<Loop>,
    budget: usize,
}

impl Pieces {
    pub fn reset(&mut self, code: &Code, facts: Facts) {
        let flow = facts.flow;
        self.budget = SEGMENT_BUDGET;
        self.segments.clear();
        self.loop_spans.clear();
        self.entries.clear();
        self.crowded.iter_mut().for_each(Vec::clear);
        for each in flow.loops.all() {
            let blocks = indices(&flow.loops[each].span);
            self.entries.push(flow.forward_edges(blocks.start).map(|edge| flow.edges[edge].frequency).sum());
            self.loop_spans.push(Span::of_blocks(code, blocks));
        }
    }

    /// Loops must be marked in order.
    pub fn mark_crowded(&mut self, class: usize, crowded: Loop) {
        self.crowded[class].push(crowded);
    }

    #[inline]
    pub fn segments(&self, piece: &Piece) -> &[Segment] {
        &self.segments[indices(&piece.segments)]
    }

    pub fn whole(&mut self, facts: Facts, leader: VReg, benefit: f32) -> Piece {
        let start = self.segments.len();
        for vreg in facts.webs.members(leader) {
            self.segments.extend(facts.liveness.spans(vreg).iter().map(|&span| Segment { span, vreg }));
        }

        Piece { leader, segments: start as u32..self.segments.len() as u32, benefit, cuts: 0 }
    }

    /// Sorts a piece's segments and pays for examining them, if the budget allows.
    fn prepare_to_cut(&mut self, piece: &Piece) -> bool {
        let Some(left) = self.budget.checked_sub(piece.segments.len() + 2) else { return false };
        self.budget = left;
        self.segments[indices(&piece.segments)].sort_unstable_by_key(|segment| segment.span.from);
        true
    }

    fn hull(&self, piece: &Piece) -> Span {
        let segments = self.segments(piece);
        Span { from: segments[0].span.from, to: segments[segments.len() - 1].span.to }
    }

    fn find_touches(&mut self, facts: Facts, piece: &Piece) {
        let Facts { flow, liveness, .. } = facts;
        self.touches.clear();
        for &Segment { span, vreg } in &self.segments[indices(&piece.segments)] {
            let defined = Some(liveness.hull(vreg).from).filter(|&from| from == span.from && from % 2 == 1);
            let uses = liveness.uses_from(vreg, span.from).iter().map(|after| after - 1);
            for position in defined.into_iter().chain(uses.take_while(|&position| position < span.to)) {
                self.touches.push(Touch { position, frequency: flow.blocks[liveness.block_at(position)].frequency });
            }
        }
    }

    fn touches_within(&self, span: Span) -> &[Touch] {
        let later = &self.touches[self.touches.partition_point(|touch| touch.position < span.from)..];
        &later[..later.partition_point(|touch| touch.position < span.to)]
    }

    /// Cuts out the crowded loops that a web passes through untouched, so that it holds no register that they need.
    /// False if there is none.
    pub fn cut_around_crowded_loops(&mut self, code: &Code, facts: Facts, piece: &Piece, out: &mut Vec<Piece>) -> bool {
        let class = code.class(piece.leader);
        if !piece.is_whole()
            || code.is_constant(piece.leader)
            || self.crowded[class].is_empty()
            || !self.prepare_to_cut(piece)
        {
            return false;
        }
        let hull = self.hull(piece);
        let first_from =
            |this: &Self, from| this.crowded[class].partition_point(|it| this.loop_spans[it.index()].from < from);
        let mut next = first_from(self, hull.from);
        self.chosen.clear();
        self.touches.clear();
        for _ in 0..MOST_CROWDED {
            let Some(&crowded) = self.crowded[class].get(next) else { break };
            let span = self.loop_spans[crowded.index()];
            if span.from >= hull.to {
                break;
            }
            next += 1;
            let segments = self.segments(piece);
            if segments[segments.partition_point(|segment| segment.span.to <= span.from)].span.from > span.from {
                continue;
            }
            if self.touches.is_empty() {
                self.find_touches(facts, piece);
            }
            if self.touches_within(span).is_empty() {
                self.chosen.push(crowded);
                next = first_from(self, span.to);
            }
        }
        self.cut_at_chosen(piece, piece.cuts, out)
    }

    /// Cuts a piece that got no register into the largest loops that touch it, and the rest.
    pub fn cut_into_loops(&mut self, facts: Facts, piece: &Piece, out: &mut Vec<Piece>) {
        let loops = &facts.flow.loops;
        if piece.cuts > MOST_CUTS || loops.all().len() == 0 || !self.prepare_to_cut(piece) {
            return;
        }
        let hull = self.hull(piece);
        self.find_touches(facts, piece);
        self.chosen.clear();
        let mut covered = 0;
        for touch in self.touches.iter().map(|touch| touch.position) {
            if touch >= covered {
                let innermost = facts.flow.blocks[facts.liveness.block_at(touch)].innermost;
                let enclosing = std::iter::successors(innermost, |&inner| loops[inner].parent);
                let is_part = |each: &Loop| {
                    let span = self.loop_spans[each.index()];
                    span.from >= covered && (span.from > hull.from || span.to < hull.to)
                };
                if let Some(largest) =
                    enclosing.take(usize::from(MOST_CUTS + 1 - piece.cuts)).take_while(is_part).last()
                {
                    covered = self.loop_spans[largest.index()].to;
                    self.chosen.push(largest);
                }
            }
        }
        self.cut_at_chosen(piece, piece.cuts + 1, out);
    }

    /// Adds a piece for each chosen loop and one for what remains.
    fn cut_at_chosen(&mut self, piece: &Piece, cuts: u8, out: &mut Vec<Piece>) -> bool {
        if self.chosen.is_empty() {
            return false;
        }
        let cuts = cuts.max(1);
        let weigh = |touches: &[Touch]| touches.iter().map(|touch| touch.frequency).sum::<f32>();
        let mut remaining = weigh(&self.touches);
        for index in 0..self.chosen.len() {
            let chosen = self.chosen[index].index();
            let (span, start) = (self.loop_spans[chosen], self.segments.len() as u32);
            let benefit = weigh(self.touches_within(span));
            remaining -= benefit;
            self.copy_segments(piece, span);
            // An idle value that keeps its register saves a store before the loop and a load after it.
            let benefit = benefit.max(self.entries[chosen].min(piece.benefit / 2.0));
            out.push(Piece { segments: start..self.segments.len() as u32, benefit, cuts, ..*piece });
        }
        let (start, mut from) = (self.segments.len() as u32, 0);
        for index in 0..self.chosen.len() {
            let span = self.loop_spans[self.chosen[index].index()];
            self.copy_segments(piece, Span { from, to: span.from });
            from = span.to;
        }
        self.copy_segments(piece, Span { from, to: u32::MAX });
        out.push(Piece { segments: start..self.segments.len() as u32, benefit: remaining.max(0.0), cuts, ..*piece });
        out.retain(|piece| !piece.segments.is_empty());
        true
    }

    fn copy_segments(&mut self, piece: &Piece, window: Span) {
        let skipped = self.segments(piece).partition_point(|segment| segment.span.to <= window.from);
        for index in indices(&piece.segments).skip(skipped) {
            let Segment { span, vreg } = self.segments[index];
            let span = Span { from: span.from.max(window.from), to: span.to.min(window.to) };
            if span.from >= span.to {
                break;
            }
            self.segments.push(Segment { span, vreg });
        }
    }
}
