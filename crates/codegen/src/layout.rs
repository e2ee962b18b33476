//! The order of the code, and where the frame is set up.
//!
//! The things laid out are nodes: the blocks, then the edges. An edge has code of its own if it has moves or builds
//! the frame, and its source has other edges too. Blocks that only jump on are skipped.

use aloop_ir::{Function, Op};

use crate::flow::Flow;
use crate::machine::{Code, Location, Move, Reg, Registers};
use crate::regalloc::Allocation;

/// The most instructions that a block may have to be copied in place of a jump to it.
const COPIED_INSTRUCTIONS: usize = 8;
/// The most edges that get a prologue of their own.
const PROLOGUES: usize = 4;

pub(crate) struct Input<'a> {
    pub func: &'a Function,
    pub flow: &'a Flow,
    pub code: &'a Code,
    pub allocation: &'a Allocation,
    pub registers: &'a Registers,
    pub optimize: bool,
    /// Whether there is a prologue that could be put off.
    pub may_delay_frame: bool,
}

/// What an edge does about the frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    Keep,
    /// It runs the prologue before its moves.
    Build,
    /// It leaves through a frameless copy of its target.
    Avoid,
}

#[derive(Debug, Default)]
pub(crate) struct Layout {
    pub order: Vec<u32>,
    /// For each block: whether it runs before the prologue.
    pub frameless: Vec<bool>,
    pub framing: Vec<Framing>,
    /// For each node: where control really goes when it is sent there.
    destinations: Vec<u32>,
    /// For each block: its likely forward edges from blocks that are not yet placed.
    waiting: Vec<u32>,
    placed: Vec<bool>,
    spare_order: Vec<u32>,
}

impl Input<'_> {
    fn terminator(&self, block: usize) -> Op {
        self.func[self.func[self.flow.blocks[block].block].terminator()].op
    }

    fn edits(&self, block: usize) -> impl Iterator<Item = &Move> {
        let insts = self.code.block_insts(block);
        self.allocation
            .edits_from(insts.start)
            .iter()
            .take_while(move |edit| (edit.0 as usize) < insts.end)
            .map(|edit| &edit.1)
    }

    fn move_uses_frame(&self, step: &Move) -> bool {
        [step.from, step.to].iter().any(|location| match *location {
            Location::Reg(reg) => self.registers.callee_saved.contains(reg),
            Location::Slot(_) => true,
            Location::Constant(constant) => self.func[constant].op == Op::SlotAddress,
        })
    }

    fn block_uses_frame(&self, block: usize, uses_frame: &impl Fn(usize) -> bool) -> bool {
        let inst_uses_frame = |inst| {
            let is_in_frame = |vreg, reg| {
                let home = if reg == Reg::NONE { self.allocation.home(self.code, vreg) } else { Location::Reg(reg) };
                self.move_uses_frame(&Move { from: home, to: home, ..Move::default() })
            };
            uses_frame(inst) || self.code.operands(inst).iter().any(|operand| is_in_frame(operand.vreg, operand.reg))
        };
        self.code.block_insts(block).any(inst_uses_frame) || self.edits(block).any(|step| self.move_uses_frame(step))
    }

    /// Whether a block is short and makes no call.
    pub fn is_copyable(&self, block: usize) -> bool {
        let insts = self.code.block_insts(block);
        insts.len() <= COPIED_INSTRUCTIONS
            && insts.len() + self.edits(block).count() <= COPIED_INSTRUCTIONS
            && !self.code.insts[insts].iter().any(|inst| inst.is_call)
    }

    fn is_cold(&self, node: usize) -> bool {
        self.flow
            .blocks
            .get(node)
            .map_or_else(|| self.flow.edges[node - self.flow.blocks.len()].cold, |block| block.cold)
    }
}

impl Layout {
    /// `uses_frame` tells whether an instruction needs the frame for a reason that its operands do not show.
    pub fn compute(&mut self, input: &Input, uses_frame: impl Fn(usize) -> bool) {
        let flow = input.flow;
        self.keep_frame_throughout(flow);
        if input.optimize && input.may_delay_frame && !self.delay_frame(input, uses_frame) {
            self.keep_frame_throughout(flow);
        }
        self.find_destinations(input);
        self.order.clear();
        self.placed.clear();
        self.placed.extend(self.destinations.iter().zip(0..).map(|(&destination, node)| destination != node));
        if input.optimize {
            self.waiting.clear();
            let likely_edges = |block| flow.forward_edges(block).filter(|&edge| !flow.edges[edge].cold).count() as u32;
            self.waiting.extend((0..flow.blocks.len()).map(likely_edges));
            self.place_likely_blocks(input);
            self.place_likely_edges(input);
        }
        for block in 0..flow.blocks.len() {
            self.place(block);
            flow.outgoing(block).rev().for_each(|edge| self.place(flow.blocks.len() + edge));
        }
    }

    /// The node to which an edge's source sends control.
    #[inline]
    pub fn exit(&self, edge: usize) -> usize {
        self.destinations[self.frameless.len() + edge] as usize
    }

    /// The node that runs first for a block.
    #[inline]
    pub fn entrance(&self, block: u32) -> usize {
        self.destinations[block as usize] as usize
    }

    fn keep_frame_throughout(&mut self, flow: &Flow) {
        self.frameless.clear();
        self.frameless.resize(flow.blocks.len(), false);
        self.framing.clear();
        self.framing.resize(flow.edges.len(), Framing::Keep);
    }

    /// Lets the first blocks run without a frame. True if enough calls then return without ever building it.
    fn delay_frame(&mut self, input: &Input, uses_frame: impl Fn(usize) -> bool) -> bool {
        let flow = input.flow;
        let (mut saved, mut prologues, mut furthest) = (0.0, 0, 0);
        let has_light_moves =
            |edge: usize| !input.allocation.edge_moves[edge].iter().any(|step| input.move_uses_frame(step));
        for block in 0..flow.blocks.len() {
            let edges = || flow.incoming[block].iter().map(|&edge| edge as usize);
            let is_reached = block == 0 || flow.predecessors(block).any(|source| self.frameless[source]);
            if block > furthest {
                break;
            } else if !is_reached {
                continue;
            }
            let is_light = !input.block_uses_frame(block, &uses_frame);
            let returns = matches!(input.terminator(block), Op::Return | Op::TailCall);
            if is_light && edges().all(|edge| self.frameless[flow.edges[edge].from as usize] && has_light_moves(edge)) {
                self.frameless[block] = true;
                saved += if returns { flow.blocks[block].frequency } else { 0.0 };
                furthest = flow.outgoing(block).map(|edge| flow.edges[edge].to as usize).fold(furthest, usize::max);
                continue;
            }
            for edge in edges().filter(|&edge| self.frameless[flow.edges[edge].from as usize]) {
                if is_light && returns && has_light_moves(edge) && input.is_copyable(block) {
                    self.framing[edge] = Framing::Avoid;
                    saved += flow.edges[edge].frequency;
                } else {
                    self.framing[edge] = Framing::Build;
                    prologues += 1;
                }
            }
        }
        saved > 0.05 && prologues <= PROLOGUES
    }

    fn find_destinations(&mut self, input: &Input) {
        let (flow, blocks) = (input.flow, input.flow.blocks.len());
        self.destinations.clear();
        self.destinations.extend(0..(blocks + flow.edges.len()) as u32);
        for block in (0..blocks).rev() {
            let mut is_idle = false;
            for edge in flow.outgoing(block) {
                is_idle = self.framing[edge] == Framing::Keep && input.allocation.edge_moves[edge].is_empty();
                if is_idle || flow.outgoing(block).len() == 1 {
                    self.destinations[blocks + edge] = self.destinations[flow.edges[edge].to as usize];
                }
            }
            // A header stays, since edges that were settled earlier lead back to it.
            let may_go =
                is_idle && block > 0 && !flow.blocks[block].is_header && input.code.block_insts(block).len() == 1;
            if may_go && input.terminator(block) == Op::Jump && input.edits(block).next().is_none() {
                self.destinations[block] = self.exit(flow.outgoing(block).start) as u32;
            }
        }
    }

    fn place(&mut self, node: usize) {
        if !std::mem::replace(&mut self.placed[node], true) {
            self.order.push(node as u32);
        }
    }

    /// Grows a trace from each block in turn, through the likeliest successor that waits for no other edge.
    fn place_likely_blocks(&mut self, input: &Input) {
        let flow = input.flow;
        let mut visited = vec![false; flow.blocks.len()];
        let mut lowest_unvisited = 0;
        for start in 0..flow.blocks.len() {
            let mut next = Some(start).filter(|&start| !visited[start] && !flow.blocks[start].cold);
            while let Some(block) = next {
                visited[block] = true;
                self.place(block);
                while visited.get(lowest_unvisited).is_some_and(|&seen| seen || flow.blocks[lowest_unvisited].cold) {
                    lowest_unvisited += 1;
                }
                let forward =
                    flow.outgoing(block).filter(|&edge| flow.edges[edge].to as usize > block && !flow.edges[edge].cold);
                forward.clone().for_each(|edge| self.waiting[flow.edges[edge].to as usize] -= 1);
                // A loop is finished before a trace leaves it.
                let span = flow.blocks[block].innermost.map(|inner| &flow.loops[inner].span);
                let limit = span.filter(|span| lowest_unvisited < span.end as usize).map_or(u32::MAX, |span| span.end);
                let is_ready = |&edge: &usize| {
                    let target = flow.edges[edge].to;
                    self.waiting[target as usize] == 0 && !visited[target as usize] && target < limit
                };
                // Of two equals, the one that came first in the input.
                let age = |edge: usize| {
                    std::cmp::Reverse(input.func[flow.blocks[flow.edges[edge].to as usize].block].terminator())
                };
                let best =
                    forward.filter(is_ready).max_by_key(|&edge| (flow.edges[edge].frequency.to_bits(), age(edge)));
                best.into_iter().for_each(|edge| self.place(flow.blocks.len() + edge));
                next = best.map(|edge| flow.edges[edge].to as usize);
            }
        }
    }

    /// Puts an edge's code directly before its target, where that saves more jumps than it costs.
    fn place_likely_edges(&mut self, input: &Input) {
        let (flow, blocks) = (input.flow, input.flow.blocks.len());
        std::mem::swap(&mut self.order, &mut self.spare_order);
        self.order.clear();
        for index in 0..self.spare_order.len() {
            let node = self.spare_order[index] as usize;
            if node < blocks && flow.incoming[node].len() > 1 {
                let previous = self.order.last().map_or(0, |&previous| previous as usize);
                let edges = flow.incoming[node].iter().map(|&edge| edge as usize);
                let falls_in = |&edge: &usize| {
                    blocks + edge == previous
                        || flow.edges[edge].from as usize == previous && self.placed[blocks + edge]
                };
                let lost: f32 = edges.clone().filter(falls_in).map(|edge| flow.edges[edge].frequency).sum();
                let unplaced = edges.filter(|&edge| !self.placed[blocks + edge] && !flow.edges[edge].cold);
                let best = unplaced.max_by_key(|&edge| flow.edges[edge].frequency.to_bits());
                best.filter(|&edge| flow.edges[edge].frequency > lost)
                    .into_iter()
                    .for_each(|edge| self.place(blocks + edge));
            }
            self.order.push(node as u32);
        }
        (blocks..self.placed.len()).filter(|&node| !input.is_cold(node)).for_each(|node| self.place(node));
    }
}
