//! The graph of blocks in allocation order, with an estimate of how often each block and edge runs.
//!
//! Blocks are numbered by their place in [`Loops::order`], so every loop is a range of numbers.

use std::ops::Range;

use aloop_ir::analysis::{Cfg, Loop, Loops};
use aloop_ir::{Block, Function, Groups, Op, Value};

use crate::machine::indices;

/// The trips that a loop is taken to make.
const TRIPS: f32 = 8.0;
/// Deeper loops are not taken to be hotter still, which keeps sums of frequencies exact enough.
const HOTTEST: f32 = 1e6;
const COLDEST: f32 = 1e-6;
/// The weight of an edge that is known to be rare, beside an ordinary one's 1.
const RARE: f32 = 1e-3;

#[derive(Clone, Debug)]
pub(crate) struct FlowBlock {
    pub block: Block,
    pub edges: Range<u32>,
    /// Runs for each call of the function.
    pub frequency: f32,
    /// Whether it is reached only through rare edges.
    pub cold: bool,
    pub innermost: Option<Loop>,
    pub is_header: bool,
    /// Whether every path from it ends in a trap.
    doomed: bool,
    calls: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FlowEdge {
    pub from: u32,
    pub to: u32,
    pub frequency: f32,
    pub cold: bool,
}

/// A loop whose blocks are being estimated.
#[derive(Debug)]
struct OpenLoop {
    end: u32,
    entries: f32,
    /// The edges for which this is the outermost loop that they leave.
    exits: Vec<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Flow {
    pub blocks: Vec<FlowBlock>,
    pub edges: Vec<FlowEdge>,
    /// The edges into each block, in order of their sources.
    pub incoming: Groups<usize, u32>,
    pub loops: Loops,
    pub cfg: Cfg,
}

impl Flow {
    /// Without `estimate`, everything runs once and no block is taken to be in a loop.
    pub fn compute(&mut self, func: &Function, estimate: bool) {
        self.cfg.compute(func);
        if estimate {
            self.loops.compute(&self.cfg)
        } else {
            self.loops.ignore(&self.cfg)
        }
        self.blocks.clear();
        self.edges.clear();
        for (from, &block) in (0..).zip(self.loops.order()) {
            let first = self.edges.len() as u32;
            for edge in &func[block].edges {
                self.edges.push(FlowEdge { from, to: self.loops.rank(edge.target), frequency: 1.0, cold: false });
            }
            self.blocks.push(FlowBlock {
                block,
                edges: first..self.edges.len() as u32,
                frequency: 1.0,
                cold: false,
                innermost: self.loops.innermost(block),
                is_header: self.cfg.predecessors(block).last().is_some_and(|last| self.loops.rank(last.block) >= from),
                doomed: false,
                calls: estimate && func[block].insts.iter().any(|&value| func[value].op.is_call()),
            });
        }
        self.incoming
            .regroup(self.blocks.len(), self.edges.iter().zip(0..).map(|(edge, index)| (edge.to as usize, index)));
        if estimate {
            self.find_doomed(func);
            self.estimate(func);
        }
    }

    #[inline]
    pub fn outgoing(&self, block: usize) -> Range<usize> {
        indices(&self.blocks[block].edges)
    }

    pub fn predecessors(&self, block: usize) -> impl Iterator<Item = usize> + Clone {
        self.incoming[block].iter().map(|&edge| self.edges[edge as usize].from as usize)
    }

    /// The edges into `block` that close no loop.
    pub fn forward_edges(&self, block: usize) -> impl Iterator<Item = usize> + Clone {
        self.incoming[block]
            .iter()
            .map(|&edge| edge as usize)
            .take_while(move |&edge| (self.edges[edge].from as usize) < block)
    }

    fn find_doomed(&mut self, func: &Function) {
        for block in (0..self.blocks.len()).rev() {
            let edges = &self.edges[self.outgoing(block)];
            let traps = func[func[self.blocks[block].block].terminator()].op == Op::Trap;
            self.blocks[block].doomed =
                traps || !edges.is_empty() && edges.iter().all(|edge| self.blocks[edge.to as usize].doomed);
        }
    }

    fn estimate(&mut self, func: &Function) {
        let mut open: Vec<OpenLoop> = Vec::new();
        for block in 0..self.blocks.len() {
            while let Some(ended) = open.pop_if(|inner| inner.end as usize == block) {
                // A loop is left as often as it is entered, wherever its exits lie.
                let exits: f32 = ended.exits.iter().map(|&edge| self.edges[edge as usize].frequency).sum();
                ended.exits.iter().for_each(|&edge| self.edges[edge as usize].frequency *= ended.entries / exits);
            }
            if block > 0 {
                let entries =
                    self.forward_edges(block).map(|edge| self.edges[edge].frequency).sum::<f32>().max(COLDEST);
                let cold = self.forward_edges(block).all(|edge| self.edges[edge].cold);
                (self.blocks[block].frequency, self.blocks[block].cold) = (entries, cold);
                if let Some(headed) = self.loops.headed_by(self.blocks[block].block) {
                    self.blocks[block].frequency = (entries * TRIPS).min(HOTTEST);
                    open.push(OpenLoop { end: self.loops[headed].span.end, entries, exits: Vec::new() });
                }
            }
            self.share_out(func, block);
            for index in self.outgoing(block) {
                let edge = self.edges[index];
                let outermost_left = open.partition_point(|outer| outer.end > edge.to);
                if let Some(left) = open.get_mut(outermost_left).filter(|_| !edge.cold || self.blocks[block].cold) {
                    left.exits.push(index as u32);
                }
            }
        }
    }

    /// Divides a block's frequency among its edges.
    fn share_out(&mut self, func: &Function, block: usize) {
        let source = self.blocks[block].clone();
        let (data, edges) = (&func[source.block], self.outgoing(block));
        for (index, edge) in edges.clone().zip(&data.edges) {
            let target = self.edges[index].to as usize;
            let rare = edges.len() > 1 && (edge.unlikely || self.blocks[target].doomed && !source.doomed);
            self.edges[index].cold = rare || source.cold;
            self.edges[index].frequency = if rare { RARE } else { self.weight(block, target) };
        }
        let terminator = &func[data.terminator()];
        if terminator.op == Op::Branch {
            self.edges[edges.start].frequency *= odds_of_truth(func, terminator.arg(0));
        }
        let total: f32 = self.edges[edges.clone()].iter().map(|edge| edge.frequency).sum();
        self.edges[edges].iter_mut().for_each(|edge| edge.frequency *= source.frequency / total);
    }

    fn weight(&self, block: usize, target: usize) -> f32 {
        let (from, to) = (&self.blocks[block], &self.blocks[target]);
        let joins = self.incoming[target].len();
        if from.innermost.is_some_and(|inner| !self.loops.contains(inner, to.block)) {
            1.0 / (TRIPS - 1.0)
        } else if to.is_header || from.edges.len() > 2 {
            1.0
        } else if joins > 2 && to.edges.is_empty() {
            // Many tests that share one way out of the function cannot each be as likely to take it as not.
            2.0 / joins as f32
        } else if joins == 1 && to.calls {
            0.45
        } else {
            1.0
        }
    }
}

/// Equality and negative numbers tend to mark special cases.
fn odds_of_truth(func: &Function, condition: Value) -> f32 {
    let inst = &func[condition];
    match inst.op {
        Op::Eq | Op::FEq => 0.6,
        Op::LtS if func.int_constant(inst.arg(1)) == Some(0) => 0.6,
        Op::LeS if func.int_constant(inst.arg(0)) == Some(0) => 1.6,
        Op::Ne | Op::FNe => 1.6,
        _ => 1.0,
    }
}
