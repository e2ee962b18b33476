//! Unrolls a one-block loop entirely if its number of rounds is a small constant.
//!
//! The block itself stays as the last round, so the values that are used after the loop keep their names.

use aloop_ir::eval::Bits;
use aloop_ir::{Block, Function, Value, ValueList};

use super::SimpleLoop;
use crate::graph::{insert_before_terminator, keep_only_edge};
use crate::partial::Partial;
use crate::pipeline::Context;

const MAX_ROUNDS: usize = 8;
/// The most instructions in all rounds together.
const MAX_UNROLLED: usize = 96;

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    let graph = cx.graph.complete(func);
    let mut changed = false;
    for each in graph.loops.all() {
        let Some(simple) = SimpleLoop::new(func, graph, each, MAX_UNROLLED / 2) else { continue };
        let Some(rounds) = count_rounds(func, simple) else { continue };
        for _ in 1..rounds {
            let args = func[simple.preheader].edges[0].args.clone();
            func[simple.preheader].edges[0].args = copy_round(func, simple, simple.preheader, &args);
        }
        keep_only_edge(func, simple.block, 1 - simple.back);
        changed = true;
    }
    if changed {
        cx.graph.invalidate();
        (cx.due.simplify, cx.due.blocks) = (true, true);
    }
}

/// Runs the loop on its constants, which gets wrapping counters right without any reasoning.
fn count_rounds(func: &Function, simple: SimpleLoop) -> Option<usize> {
    let mut args: Vec<Option<Bits>> =
        func[simple.preheader].edges[0].args.iter().map(|&arg| func.constant_value(arg)).collect();
    for round in 1..=MAX_ROUNDS.min(MAX_UNROLLED / func[simple.block].insts.len()) {
        let known = Partial::run(func, simple.block, |index| args[index]);
        if known.exit(func, simple.block)? != simple.back {
            return Some(round);
        }
        args = simple.carried(func).iter().map(|&arg| known.get(func, arg)).collect();
    }
    None
}

/// Adds one round, without its branch, at the end of `to`. Returns the arguments of the next.
fn copy_round(func: &mut Function, simple: SimpleLoop, to: Block, args: &[Value]) -> ValueList {
    let mut names: Vec<(Value, Value)> = func[simple.block].params.iter().copied().zip(args.iter().copied()).collect();
    let renamed =
        |names: &[(Value, Value)], value| names.iter().find(|name| name.0 == value).map_or(value, |name| name.1);
    for index in 0..func[simple.block].insts.len() - 1 {
        let value = func[simple.block].insts[index];
        let mut inst = func[value];
        inst.args_mut().iter_mut().for_each(|arg| *arg = renamed(&names, *arg));
        let copy = func.create(inst, func.position(value));
        insert_before_terminator(func, to, copy);
        names.push((value, copy));
    }
    simple.carried(func).iter().map(|&arg| renamed(&names, arg)).collect()
}
