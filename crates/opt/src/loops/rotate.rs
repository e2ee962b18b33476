//! Moves a loop's test from its top to its bottom, with a copy before the loop. That saves a jump each round, and
//! makes the body sure to run once the loop is entered.

use aloop_ir::analysis::Predecessor;
use aloop_ir::{Function, Op};

use crate::duplicate::{copy_block, is_small};
use crate::pipeline::Context;

const MAX_COPIED: usize = 10;

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.find_loops(func) {
        return;
    }
    let (graph, before) = (cx.graph.complete(func), func.blocks.len());
    let (cfg, loops) = (&graph.cfg, &graph.loops);
    // Later loops go first, so that a copied exit already leads to the next loop's guard.
    for each in loops.all().rev().filter(|&each| !loops[each].irreducible) {
        let header = loops[each].header;
        let (latches, entries): (Vec<&Predecessor>, Vec<_>) =
            cfg.predecessors(header).iter().partition(|from| loops.contains(each, from.block));
        let mut inside = func[header].edges.iter().filter(|edge| graph.holds(each, edge.target));
        let (Some(body), None) = (inside.next(), inside.next()) else { continue };
        let is_jump = |from: &&Predecessor| func[from.block].edges.len() == 1;
        if func[func[header].terminator()].op == Op::Branch
            && latches.iter().all(is_jump)
            && cfg.predecessors(body.target).len() == 1
            && is_small(func, &[header], MAX_COPIED)
        {
            let guard = copy_block(func, &mut cx.scratch.repair, header);
            entries.iter().for_each(|from| func[from.block].edges[from.edge as usize].target = guard);
        }
    }
    if func.blocks.len() > before {
        cx.repair(func);
    }
}
