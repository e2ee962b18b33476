//! Pruned SSA construction.
//!
//! A block gets a parameter for a variable only where different writes meet and the variable is live. Variables are
//! handled 64 at a time, one bit each. Meeting points come from walks of the dominator tree (Sreedhar and Gao), except
//! for the headers of reducible loops, which follow from the loop forest: walking to them is quadratic in deep nests.

use std::collections::BinaryHeap;

use super::{Event, Variable, Variables};
use crate::analysis::{Cfg, Dominators, LiveMasks, Loop, Loops};
use crate::{Block, Function, Groups, Table, Value};

/// Below this, walking to the headers of loops costs less than finding the loops.
const FEW_BLOCKS: usize = 400;

#[derive(Clone, Copy, Debug, Default)]
struct Marks {
    /// The variables that have a parameter here.
    merged: u64,
    /// The variables for which the block's subtree was walked.
    walked: u64,
    /// The variables for which the block waits in the queue.
    queued: u64,
    /// The least depth of a join that an edge from the block's subtree leads to.
    highest_join: u32,
}

#[derive(Debug, Default)]
pub(super) struct Construction {
    cfg: Cfg,
    dominators: Dominators,
    loops: Loops,
    live: LiveMasks,
    /// The variables that cross blocks, and each one's index among them.
    crossing: Vec<Variable>,
    number: Table<Variable, u32>,
    /// For each group of 64: a block's rank, the variable's bit, and whether it is written.
    accesses: Groups<usize, (u32, u8, bool)>,
    marks: Table<Block, Marks>,
    written_in_loop: Table<Loop, u64>,
    queue: BinaryHeap<(u32, Block)>,
    walk: Vec<(Block, u64)>,
    merges: Vec<(Block, Variable)>,
    merges_of_block: Groups<Block, Variable>,
    current: Table<Variable, Option<Value>>,
    undo: Vec<(Variable, Option<Value>)>,
    undo_at_depth: Vec<usize>,
    /// The value that each placeholder reads. Any other value is its own entry.
    reaching: Table<Value, Value>,
}

impl Construction {
    pub(super) fn run(&mut self, func: &mut Function, variables: &Variables) {
        self.cfg.compute(func);
        self.dominators.compute(&self.cfg);
        self.merges.clear();
        if self.cfg.order().iter().any(|&block| self.cfg.predecessors(block).len() > 1) {
            if self.cfg.order().len() < FEW_BLOCKS {
                self.loops.ignore(&self.cfg);
            } else {
                self.loops.compute(&self.cfg);
            }
            self.group_accesses(variables);
            self.find_highest_joins(func);
            for group in 0..self.crossing.len().div_ceil(64) {
                self.place_parameters(func, group);
            }
        }
        self.merges_of_block.regroup(func.blocks.len(), self.merges.iter().copied());
        for &(block, variable) in &self.merges {
            func.add_param(block, variables.data[variable].ty);
        }
        self.rename(func, variables);
        func.replace_uses(&self.reaching);
    }

    fn group_accesses(&mut self, variables: &Variables) {
        self.crossing.clear();
        self.number.clear();
        for (variable, data) in variables.data.iter() {
            self.number.push(self.crossing.len() as u32);
            self.crossing.extend(data.crosses_blocks.then_some(variable));
        }
        let number = &self.number;
        let accesses = self.cfg.order().iter().zip(0..).flat_map(|(&block, rank)| {
            let events = variables.events(block).iter().filter(|event| variables.data[event.variable].crosses_blocks);
            events.map(move |event| {
                let number = number[event.variable];
                (number as usize / 64, (rank, (number % 64) as u8, event.is_write))
            })
        });
        self.accesses.regroup(self.crossing.len().div_ceil(64), accesses);
    }

    /// Whether different writes can meet through this edge, other than at the header of a reducible loop.
    #[inline]
    fn is_join_edge(&self, from: Block, to: Block) -> bool {
        self.dominators.parent(to) != from
            && !self.loops.headed_by(to).is_some_and(|it| !self.loops[it].irreducible && self.loops.contains(it, from))
    }

    fn find_highest_joins(&mut self, func: &Function) {
        self.marks.refill(func.blocks.len(), Marks { highest_join: u32::MAX, ..Marks::default() });
        for &block in self.cfg.order().iter().rev() {
            let joins = func[block].edges.iter().filter(|edge| self.is_join_edge(block, edge.target));
            let highest =
                joins.map(|edge| self.dominators.depth(edge.target)).fold(self.marks[block].highest_join, u32::min);
            self.marks[block].highest_join = highest;
            let parent = &mut self.marks[self.dominators.parent(block)];
            parent.highest_join = parent.highest_join.min(highest);
        }
    }

    fn place_parameters(&mut self, func: &Function, group: usize) {
        let Self { cfg, live, .. } = self;
        live.reset(cfg.order().len());
        self.written_in_loop.refill(self.loops.all().len(), 0);
        for &(rank, bit, is_write) in &self.accesses[group] {
            if is_write { live.define(rank as usize, 1 << bit) } else { live.use_on_entry(rank as usize, 1 << bit) }
        }
        live.solve(|rank| cfg.predecessors(cfg.order()[rank]).iter().map(|p| cfg.rank(p.block) as usize));

        for index in 0..self.accesses[group].len() {
            let (rank, bit, is_write) = self.accesses[group][index];
            let written = u64::from(is_write) << bit & self.live.live_out(rank as usize);
            let block = self.cfg.order()[rank as usize];
            if let Some(inner) = self.loops.innermost(block) {
                self.written_in_loop[inner] |= written;
            }
            self.enqueue(block, written);
        }
        for inner in self.loops.all().rev() {
            let written = self.written_in_loop[inner];
            if let Some(outer) = self.loops[inner].parent {
                self.written_in_loop[outer] |= written;
            }
            self.merge(self.loops[inner].header, written);
        }
        while let Some((depth, root)) = self.queue.pop() {
            self.walk_subtree(func, root, depth);
        }
        for rank in self.live.touched() {
            let block = self.cfg.order()[rank];
            let marks = &mut self.marks[block];
            marks.walked = 0;
            while marks.merged != 0 {
                self.merges.push((block, self.crossing[group * 64 + marks.merged.trailing_zeros() as usize]));
                marks.merged &= marks.merged - 1;
            }
        }
    }

    #[inline]
    fn enqueue(&mut self, block: Block, mask: u64) {
        let (marks, depth) = (&mut self.marks[block], self.dominators.depth(block));
        if mask != 0 && marks.highest_join <= depth {
            if marks.queued == 0 {
                self.queue.push((depth, block));
            }
            marks.queued |= mask;
        }
    }

    #[inline]
    fn merge(&mut self, block: Block, mask: u64) {
        let fresh = mask & self.live.live_in(self.cfg.rank(block) as usize) & !self.marks[block].merged;
        self.marks[block].merged |= fresh;
        self.enqueue(block, fresh);
    }

    /// Adds parameters where the writes in `root` leave the part of the graph that it dominates.
    fn walk_subtree(&mut self, func: &Function, root: Block, depth: u32) {
        self.walk.push((root, std::mem::take(&mut self.marks[root].queued)));
        while let Some((block, mask)) = self.walk.pop() {
            let mask = mask & !self.marks[block].walked;
            if mask == 0 {
                continue;
            }
            self.marks[block].walked |= mask;
            for edge in &func[block].edges {
                if self.dominators.depth(edge.target) <= depth && self.is_join_edge(block, edge.target) {
                    self.merge(edge.target, mask);
                }
            }
            for &child in self.dominators.children(block) {
                if self.marks[child].highest_join <= depth {
                    self.walk.push((child, mask & self.live.live_in(self.cfg.rank(child) as usize)));
                }
            }
        }
    }

    fn rename(&mut self, func: &mut Function, variables: &Variables) {
        let Self { current, undo, undo_at_depth, merges_of_block, reaching, .. } = self;
        reaching.clear();
        reaching.extend((0..func.value_count() as u32).map(Value));
        current.refill(variables.data.len(), None);
        undo.clear();
        undo_at_depth.clear();
        for &block in self.dominators.preorder() {
            let depth = self.dominators.depth(block) as usize;
            if let Some(&keep) = undo_at_depth.get(depth) {
                undo.drain(keep..).rev().for_each(|(variable, earlier)| current[variable] = earlier);
                undo_at_depth.truncate(depth);
            }
            undo_at_depth.push(undo.len());
            for (&variable, &param) in merges_of_block[block].iter().rev().zip(func[block].params.iter().rev()) {
                undo.push((variable, current[variable].replace(param)));
            }
            let read = |func: &mut Function, value: Option<Value>, variable: Variable| {
                value.unwrap_or_else(|| func.zero(variables.data[variable].ty))
            };
            // Reads go first: a write may have been given the value of a read that comes later in the list.
            for &Event { variable, value, .. } in variables.events(block).iter().filter(|event| !event.is_write) {
                reaching[value] = read(func, current[variable], variable);
            }
            for &Event { variable, value, is_write } in variables.events(block) {
                if is_write && variables.data[variable].crosses_blocks {
                    undo.push((variable, current[variable].replace(reaching[value])));
                }
            }
            for index in 0..func[block].edges.len() {
                for &variable in &merges_of_block[func[block].edges[index].target] {
                    let value = read(func, current[variable], variable);
                    func[block].edges[index].args.push(value);
                }
            }
        }
        // The zeros that were made on the way.
        reaching.extend((reaching.len() as u32..func.value_count() as u32).map(Value));
    }
}
