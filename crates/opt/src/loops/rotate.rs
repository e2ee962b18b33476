//! Moves an innermost loop's test from its top to its bottom, with a copy before the loop. That saves a jump each round, and
//! makes the body sure to run once the loop is entered.

use aloop_ir::analysis::Cfg;
use aloop_ir::{Block, Function, Op};

use crate::duplicate::{copy_block, is_small};
use crate::pipeline::Context;

const MAX_COPIED: usize = 10;

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    let cfg = cx.graph.cfg(func);
    if !cfg.order().iter().any(|&block| tests_at_top(func, cfg, block)) {
        return;
    }
    let (graph, before) = (cx.graph.complete(func), func.blocks.len());
    let (cfg, loops) = (&graph.cfg, &graph.loops);
    // Later loops go first, so that a copied exit already leads to the next loop's guard.
    for each in loops.all().rev().filter(|&each| !loops[each].irreducible && loops.is_leaf(each)) {
        let header = loops[each].header;
        let mut inside = func[header].edges.iter().filter(|edge| graph.holds(each, edge.target));
        let (Some(body), None) = (inside.next(), inside.next()) else { continue };
        if tests_at_top(func, cfg, header) && cfg.predecessors(body.target).len() == 1 {
            let guard = copy_block(func, &mut cx.scratch.repair, header);
            let entries = cfg.predecessors(header).iter().filter(|from| !loops.contains(each, from.block));
            entries.for_each(|from| func[from.block].edges[from.edge as usize].target = guard);
        }
    }
    if func.blocks.len() > before {
        cx.repair(func);
    }
}

/// Whether a block is a short header that branches, and is only ever jumped back to.
fn tests_at_top(func: &Function, cfg: &Cfg, block: Block) -> bool {
    let mut latches = cfg.predecessors(block).iter().filter(|from| cfg.rank(from.block) >= cfg.rank(block));
    cfg.is_header(block)
        && latches.all(|from| func[from.block].edges.len() == 1)
        && func[func[block].terminator()].op == Op::Branch
        && is_small(func, &[block], MAX_COPIED)
}
