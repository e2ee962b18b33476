//! Removes the instructions and parameters on which nothing observable depends. Leaves the graph alone.

use aloop_ir::{Block, Function, Op, Table, Value};

use crate::parameters::retain_params;
use crate::pipeline::Context;

#[derive(Default)]
pub(crate) struct Scratch {
    live: Table<Value, bool>,
    /// Each parameter's block and index. Other entries are stale.
    places: Table<Value, (Block, u32)>,
    work: Vec<Value>,
    kept: Vec<bool>,
}

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    let (cfg, Scratch { live, places, work, kept }) = (cx.graph.cfg(func), &mut cx.scratch.dead_code);
    live.refill(func.value_count(), false);
    places.resize(func.value_count(), Default::default());
    // Uses come after definitions, so one backward sweep sees all but what is only carried round a loop.
    for &block in cfg.order().iter().rev() {
        let data = &func[block];
        for &value in data.insts.iter().rev() {
            let op = func[value].op;
            if live[value] || !op.is_pure() && (op.is_terminator() || func.effects(value).is_observable()) {
                live[value] = true;
                func.operands(value).iter().for_each(|&operand| live[operand] = true);
            }
        }
        for (&param, index) in data.params.iter().zip(0..) {
            places[param] = (block, index);
            if !live[param] {
                continue;
            }
            for from in cfg.predecessors(block) {
                let arg = func[from.block].edges[from.edge as usize].args[index as usize];
                if cfg.rank(from.block) < cfg.rank(block) { live[arg] = true } else { work.push(arg) }
            }
        }
    }
    while let Some(value) = work.pop() {
        if std::mem::replace(&mut live[value], true) {
            continue;
        }
        work.extend_from_slice(func.operands(value));
        if func[value].op == Op::Param {
            let (block, index) = places[value];
            let edges = cfg.predecessors(block).iter().map(|from| &func[from.block].edges[from.edge as usize]);
            work.extend(edges.map(|edge| edge.args[index as usize]));
        }
    }
    for &block in cfg.order() {
        let before = func[block].insts.len();
        func[block].insts.retain(|value| live[*value]);
        let data = &func[block];
        cx.due.blocks |= data.insts.len() == 1 && before > 1 && data.edges.len() == 1;
        if block != Function::ENTRY {
            retain_params(func, cfg, block, kept, |param| live[param]);
        }
    }
}
