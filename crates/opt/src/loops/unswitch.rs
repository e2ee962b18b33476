//! Moves an invariant branch out of a small innermost loop, with one copy of the loop for each side.

use aloop_ir::{Block, Edge, Function, Inst, Op, Type, Typing, Value};

use super::defines;
use crate::duplicate::{copy_block, is_small};
use crate::graph::{insert_before_terminator, keep_only_edge};
use crate::pipeline::Context;

/// In a longer loop, one predictable branch does not matter.
const MAX_COPIED: usize = 32;
const MAX_PARAMS: usize = 32;

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    let (graph, before) = (cx.graph.complete(func), func.blocks.len());
    for each in graph.loops.all().filter(|&each| graph.loops.is_leaf(each)) {
        let blocks = graph.loops.blocks(each);
        if blocks.len() == 1
            || !is_small(func, blocks, MAX_COPIED)
            || blocks.iter().any(|&block| func[block].params.len() > MAX_PARAMS)
        {
            continue;
        }
        let Some(preheader) = graph.preheader(func, each) else { continue };
        let Some(index) = blocks.iter().position(|&block| tests_invariant(func, blocks, block)) else { continue };
        let branch = func[blocks[index]].terminator();
        let condition = condition_at(func, preheader, func[branch].arg(0));

        let copies: Vec<Block> = blocks.iter().map(|&block| copy_block(func, &mut cx.scratch.repair, block)).collect();
        for &copy in &copies {
            for edge in &mut func[copy].edges {
                edge.target =
                    blocks.iter().position(|&block| block == edge.target).map_or(edge.target, |index| copies[index]);
            }
        }
        let [first, second] = [0, 1].map(|edge| func[blocks[index]].edges[edge].unlikely);
        let (jump, entry) = (func[preheader].terminator(), func[preheader].edges[0].clone());
        func[jump] = Inst::new(Op::Branch, Type::Void, &[condition]);
        func[preheader].edges[0].unlikely = first;
        func[preheader].edges.push(Edge { target: copies[0], unlikely: second, ..entry });
        keep_only_edge(func, blocks[index], 0);
        keep_only_edge(func, copies[index], 1);
    }
    if func.blocks.len() > before {
        cx.repair(func);
    }
}

fn tests_invariant(func: &Function, blocks: &[Block], block: Block) -> bool {
    let last = &func[func[block].terminator()];
    let is_invariant = |&value: &Value| !defines(func, blocks, value);
    last.op == Op::Branch
        && match &func[last.arg(0)] {
            comparison if is_comparison(comparison) => comparison.args().iter().all(is_invariant),
            _ => is_invariant(&last.arg(0)),
        }
}

fn is_comparison(inst: &Inst) -> bool {
    matches!(inst.op.info().typing, Typing::IntCompare | Typing::FloatCompare)
}

/// Comparisons are never hoisted, so one is repeated in the preheader.
fn condition_at(func: &mut Function, preheader: Block, condition: Value) -> Value {
    if !is_comparison(&func[condition]) {
        return condition;
    }
    let copy = func.create(func[condition], func.position(condition));
    insert_before_terminator(func, preheader, copy);
    copy
}
