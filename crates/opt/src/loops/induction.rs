//! Induction variables, and strength reduction: a counter times a constant becomes a counter of its own.
//!
//! Both wrap alike, so nothing need be known about overflow. Shifts stay, since they are as cheap as the addition.

use aloop_ir::analysis::Predecessor;
use aloop_ir::{Block, Function, Inst, Op, Position, Value};

use crate::graph::insert_before_terminator;
use crate::pipeline::Context;

/// Each counter takes a register, so a loop that already carries this share of them gets no more.
const REGISTER_SHARE: u32 = 3;

/// The constant that `next` adds to `param`.
pub(crate) fn step(func: &Function, param: Value, next: Value) -> Option<i64> {
    let inst = Some(&func[next]).filter(|inst| inst.op == Op::Add && inst.arg(0) == param)?;
    func.int_constant(inst.arg(1))
}

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    let (graph, mut changed) = (cx.graph.complete(func), false);
    let most = (cx.costs.int_registers / REGISTER_SHARE) as usize;
    for each in graph.loops.all().filter(|&each| graph.loops.is_leaf(each)) {
        let header = graph.loops[each].header;
        let (Some(preheader), &[_, latch]) = (graph.preheader(func, each), graph.cfg.predecessors(header)) else {
            continue;
        };
        for &block in graph.loops.blocks(each).iter().filter(|&&block| graph.dominators.dominates(block, latch.block)) {
            for index in 0..func[block].insts.len() {
                let value = func[block].insts[index];
                if func[value].op == Op::Mul && func[header].params.len() <= most {
                    changed |= reduce(func, value, preheader, latch).is_some();
                }
            }
        }
    }
    if changed {
        func.resolve_aliases();
        cx.due.dead_code = true;
    }
}

fn reduce(func: &mut Function, product: Value, preheader: Block, latch: Predecessor) -> Option<()> {
    let (inst, entry) = (func[product], &func[preheader].edges[0]);
    let (header, factor) = (entry.target, func.int_constant(inst.arg(1))?);
    let index = func[header].params.iter().position(|&param| param == inst.arg(0))?;
    let step = step(func, inst.arg(0), func[latch.block].edges[latch.edge as usize].args[index])?;
    let (start, stride) = (entry.args[index], func.constant(inst.ty, step.wrapping_mul(factor)));
    let counter = func.add_param(header, inst.ty);
    let compute = |func: &mut Function, block, op, operands: [Value; 2]| {
        let value = func.create(Inst::new(op, inst.ty, &operands), Position::default());
        insert_before_terminator(func, block, value);
        value
    };
    let first = match func.int_constant(start) {
        Some(start) => func.constant(inst.ty, start.wrapping_mul(factor)),
        None => compute(func, preheader, Op::Mul, [start, inst.arg(1)]),
    };
    let next = compute(func, latch.block, Op::Add, [counter, stride]);
    func[preheader].edges[0].args.push(first);
    func[latch.block].edges[latch.edge as usize].args.push(next);
    func.alias(product, counter);
    Some(())
}
