//! Tidies the graph: leads edges past empty blocks, drops branches that choose nothing, and fuses chains of blocks.

use aloop_ir::analysis::Cfg;
use aloop_ir::{Block, Edge, Function, Op, Table};

use crate::graph::keep_only_edge;
use crate::pipeline::Context;

/// Arguments are matched with parameters by searching, so longer lists are left alone.
const MAX_FORWARDED_PARAMS: usize = 16;

#[derive(Default)]
pub(crate) struct Scratch {
    /// The number of edges into each block, kept exact as they change.
    entries: Table<Block, u32>,
    /// The blocks that edges are led past.
    skipped: Table<Block, bool>,
}

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    if func[Function::ENTRY].edges.is_empty() {
        return;
    }
    let (cfg, scratch) = (cx.graph.cfg(func), &mut cx.scratch.blocks);
    scratch.entries.refill(func.blocks.len(), 0);
    scratch.skipped.refill(func.blocks.len(), false);
    cfg.order().iter().for_each(|&block| scratch.entries[block] = cfg.predecessors(block).len() as u32);
    let mut changed = false;
    for &block in cfg.order().iter().rev() {
        changed |= scratch.skip_empty_targets(func, block);
        if chooses_nothing(func, block) {
            scratch.entries[func[block].edges[0].target] -= func[block].edges.len() as u32 - 1;
            keep_only_edge(func, block, 0);
            (changed, cx.due.dead_code) = (true, true);
        }
        scratch.skipped[block] = scratch.can_skip(func, cfg, block);
    }
    let mut aliased = false;
    for &block in cfg.order() {
        while let Some(next) = scratch.sole_successor(func, block) {
            aliased |= !func[next].params.is_empty();
            fuse(func, block, next);
            changed = true;
        }
    }
    if aliased {
        func.resolve_aliases();
    }
    if changed {
        cx.graph.invalidate();
    }
}

impl Scratch {
    /// A block that only jumps to a join dominates nothing, so nothing else uses its parameters. Headers and
    /// preheaders stay, as does a latch that gathers several edges.
    fn can_skip(&self, func: &Function, cfg: &Cfg, block: Block) -> bool {
        let data = &func[block];
        let ([last], [edge]) = (&data.insts[..], &data.edges[..]) else { return false };
        let is_alone = self.entries[block] == 1;
        let goes_back = cfg.rank(edge.target) <= cfg.rank(block);
        func[*last].op == Op::Jump
            && !cfg.is_header(block)
            && if goes_back { is_alone } else { self.entries[edge.target] > 1 && !cfg.is_header(edge.target) }
            && data.params.len() <= MAX_FORWARDED_PARAMS
            && (is_alone || edge.args.len() <= data.params.len() + 1)
    }

    fn skip_empty_targets(&mut self, func: &mut Function, block: Block) -> bool {
        let mut changed = false;
        for index in 0..func[block].edges.len() {
            let first = &func[block].edges[index];
            if !self.skipped[first.target] || func[func[block].terminator()].op == Op::TryCall {
                continue;
            }
            let (params, second) = (&func[first.target].params, &func[first.target].edges[0]);
            let passed = |&arg| params.iter().position(|&param| param == arg).map_or(arg, |index| first.args[index]);
            let (target, args) = (second.target, second.args.iter().map(passed).collect());
            self.entries[first.target] -= 1;
            self.entries[target] += u32::from(self.entries[first.target] > 0);
            func[block].edges[index] = Edge { target, args, unlikely: first.unlikely || second.unlikely };
            changed = true;
        }
        changed
    }

    fn sole_successor(&self, func: &Function, block: Block) -> Option<Block> {
        let [edge] = &func[block].edges[..] else { return None };
        let is_reached = self.entries[block] > 0 || block == Function::ENTRY;
        (is_reached && self.entries[edge.target] == 1).then_some(edge.target)
    }
}

fn chooses_nothing(func: &Function, block: Block) -> bool {
    let edges = &func[block].edges;
    edges.windows(2).all(|pair| pair[0].target == pair[1].target && pair[0].args == pair[1].args)
        && matches!(func[func[block].terminator()].op, Op::Branch | Op::Switch)
}

fn fuse(func: &mut Function, block: Block, next: Block) {
    let next = std::mem::take(&mut func[next]);
    let edges = std::mem::replace(&mut func[block].edges, next.edges);
    next.params.iter().zip(&edges[0].args).for_each(|(&param, &arg)| func.alias(param, arg));
    func[block].insts.pop();
    func[block].insts.extend_from_slice(&next.insts);
}
