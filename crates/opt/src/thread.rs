//! Jump threading. Where the way into a short block decides the way out, that edge gets a copy without the test.
//!
//! The way out follows from constant arguments, or from a branch on the same condition shortly before.

use aloop_ir::analysis::{Cfg, Predecessor};
use aloop_ir::{Block, Function, Op, Value};
use smallvec::SmallVec;

use crate::duplicate::{copy_body, is_small};
use crate::graph::append_jump;
use crate::partial::Partial;
use crate::pipeline::Context;

const MAX_COPIED: usize = 6;
const MAX_PARAMS: usize = 32;
/// Each way out needs its own copy.
const MAX_COPIES: usize = 16;
const MAX_BRANCHES_RECALLED: usize = 3;

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    let (cfg, before) = (cx.graph.cfg(func), func.blocks.len());
    for &block in cfg.order().iter().rev().filter(|&&block| cfg.predecessors(block).len() > 1) {
        let op = func[func[block].terminator()].op;
        // Going past a header tangles its loop. That only pays for a state machine, where it saves an indirect jump.
        let is_test = op == Op::Switch || op == Op::Branch && !cfg.is_header(block);
        if !is_test || func[block].params.len() > MAX_PARAMS || !is_small(func, &[block], MAX_COPIED) {
            continue;
        }
        let mut copies: SmallVec<[(usize, Block); 2]> = SmallVec::new();
        for &from in cfg.predecessors(block).iter().filter(|from| from.block != block) {
            let Some(exit) = decided_exit(func, cfg, block, from) else { continue };
            if copies.len() < MAX_COPIES && copies.iter().all(|copy| copy.0 != exit) {
                let copy = copy_body(func, &mut cx.scratch.repair, block);
                append_jump(func, copy, func[block].edges[exit].clone());
                copies.push((exit, copy));
            }
            if let Some(&(_, copy)) = copies.iter().find(|copy| copy.0 == exit) {
                func[from.block].edges[from.edge as usize].target = copy;
            }
        }
    }
    if func.blocks.len() > before {
        cx.repair(func);
    }
}

fn decided_exit(func: &Function, cfg: &Cfg, block: Block, mut from: Predecessor) -> Option<usize> {
    let (data, args) = (&func[block], &func[from.block].edges[from.edge as usize].args);
    let known = Partial::run(func, block, |index| func.constant_value(args[index]));
    let last = &func[data.terminator()];
    if let exit @ Some(_) = known.exit(func, block) {
        return exit;
    } else if last.op != Op::Branch {
        return None;
    }
    // The condition, as a value or as an instruction, in the terms of the predecessor.
    let outside = |value: Value| match data.params.iter().position(|&param| param == value) {
        Some(index) => Some(args[index]),
        None => (!data.insts.contains(&value)).then_some(value),
    };
    let (value, mut inst) = (outside(last.arg(0)), func[last.arg(0)]);
    let is_restated =
        inst.op.is_pure() && inst.args_mut().iter_mut().all(|arg| outside(*arg).map(|it| *arg = it).is_some());
    for _ in 0..MAX_BRANCHES_RECALLED {
        let earlier = &func[func[from.block].terminator()];
        if earlier.op == Op::Branch && (Some(earlier.arg(0)) == value || is_restated && func[earlier.arg(0)] == inst) {
            return Some(from.edge as usize);
        }
        let &[only] = cfg.predecessors(from.block) else { break };
        from = only;
    }
    None
}
