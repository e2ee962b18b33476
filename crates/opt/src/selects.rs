//! Turns a branch into selects where both its arms are cheap and meet at once.
//!
//! A well-predicted branch is free while a select waits for its condition, so only the cheapest arms qualify.

use aloop_ir::analysis::Cfg;
use aloop_ir::{Block, Edge, Function, Inst, Op, Value};

use crate::cost::latency;
use crate::graph::{insert_before_terminator, keep_only_edge};
use crate::pipeline::Context;

/// One side of a branch.
struct Arm<'a> {
    work: &'a [Value],
    onward: &'a Edge,
}

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    let cfg = cx.graph.cfg(func);
    let mut changed = false;
    for &block in cfg.order() {
        changed |= convert(func, cfg, block, cx.costs.branch_cost).is_some();
    }
    if changed {
        cx.graph.invalidate();
        cx.due.blocks = true;
    }
}

fn arm<'a>(func: &'a Function, cfg: &Cfg, edge: &'a Edge) -> Arm<'a> {
    let data = &func[edge.target];
    match &data.edges[..] {
        [onward] if data.params.is_empty() && cfg.predecessors(edge.target).len() == 1 => {
            Arm { work: &data.insts[..data.insts.len() - 1], onward }
        }
        _ => Arm { work: &[], onward: edge },
    }
}

fn convert(func: &mut Function, cfg: &Cfg, block: Block, budget: u32) -> Option<()> {
    let [first, second] = &func[block].edges[..] else { return None };
    let (taken, other, branch) = (arm(func, cfg, first), arm(func, cfg, second), func[block].terminator());
    if taken.onward.target != other.onward.target || first.unlikely || second.unlikely || func[branch].op != Op::Branch
    {
        return None;
    }
    let work = taken.work.iter().chain(other.work);
    let choices = taken.onward.args.iter().zip(&other.onward.args).filter(|(one, another)| one != another);
    let prices = work.clone().map(|&value| func[value].op.is_pure().then(|| latency(func[value].op).max(1)));
    let mut prices = prices.chain(choices.map(|(&one, _)| func.ty(one).is_int().then(|| latency(Op::Select))));
    prices.try_fold(budget, |left, price| left.checked_sub(price?))?;

    let (work, mut merged, others): (Vec<Value>, _, _) =
        (work.copied().collect(), taken.onward.clone(), other.onward.args.clone());
    work.into_iter().for_each(|value| insert_before_terminator(func, block, value));
    for (arg, other) in merged.args.iter_mut().zip(others).filter(|(arg, other)| **arg != *other) {
        let select = Inst::new(Op::Select, func.ty(other), &[func[branch].arg(0), *arg, other]);
        *arg = func.create(select, func.position(branch));
        insert_before_terminator(func, block, *arg);
    }
    func[block].edges[0] = merged;
    keep_only_edge(func, block, 0);
    Some(())
}
