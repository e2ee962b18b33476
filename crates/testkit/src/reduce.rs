//! Shrinks functions while they keep some property, such as being compiled wrongly.

use aloop_ir::analysis::Cfg;
use aloop_ir::{Block, Function, Inst, Op, TrapCode, Type, Value, verify};

/// One way to make a function smaller.
#[derive(Clone, Copy)]
enum Cut {
    /// Ends the block by jumping along this edge.
    KeepEdge(Block, usize),
    /// Ends the block with a trap.
    Trap(Block),
    /// Drops this many instructions, the last of which is the given one. Zeros stand for their values.
    Drop(Block, Value, usize),
    /// Lets an operand stand for the instruction.
    Bypass(Value, usize),
    Param(Block, Value),
    /// Joins the block to the one that it jumps to.
    Join(Block),
}

/// Applies every cut that leaves the functions valid and `is_interesting`, until none does. Symbols keep their meaning.
pub fn reduce(functions: &mut [Function], mut is_interesting: impl FnMut(&[Function]) -> bool) {
    let mut shrank = true;
    while std::mem::take(&mut shrank) {
        for index in 0..functions.len() {
            for cut in cuts(&functions[index]) {
                let mut other = functions[index].clone();
                if apply(&mut other, cut).is_some() && verify(&other).is_ok() {
                    std::mem::swap(&mut functions[index], &mut other);
                    if is_interesting(functions) { shrank = true } else { functions[index] = other }
                }
            }
        }
    }
}

/// The boldest come first.
fn cuts(func: &Function) -> Vec<Cut> {
    let cfg = Cfg::new(func);
    let mut cuts = Vec::new();
    for &block in cfg.order() {
        cuts.push(Cut::Trap(block));
        cuts.extend((0..func[block].edges.len()).map(|edge| Cut::KeepEdge(block, edge)));
    }
    for count in [32, 6, 1] {
        for &block in cfg.order().iter().rev() {
            let lasts = func[block].insts.iter().rev().skip(1).step_by(count);
            cuts.extend(lasts.map(|&last| Cut::Drop(block, last, count)));
        }
    }
    for &block in cfg.order() {
        cuts.extend(func[block].params.iter().map(|&param| Cut::Param(block, param)));
        for &value in &func[block].insts {
            cuts.extend((0..func[value].args().len()).map(|operand| Cut::Bypass(value, operand)));
        }
        cuts.push(Cut::Join(block));
    }
    cuts
}

/// Gives nothing if earlier cuts have made this one pointless.
fn apply(func: &mut Function, cut: Cut) -> Option<()> {
    let cfg = Cfg::new(func);
    let ending = |func: &Function, block: Block| cfg.is_reachable(block).then(|| func[block].terminator());
    match cut {
        Cut::KeepEdge(block, edge) => {
            let last = ending(func, block).filter(|&last| func[last].op != Op::Jump)?;
            func[block].edges = [func[block].edges.get(edge)?.clone()].into_iter().collect();
            func[last] = Inst::new(Op::Jump, Type::Void, &[]);
        }
        Cut::Trap(block) => {
            let last = ending(func, block).filter(|&last| func[last].op != Op::Trap)?;
            func[block].edges.clear();
            func[last] = Inst::trap(TrapCode::Unreachable);
        }
        Cut::Drop(block, last, count) => {
            ending(func, block)?;
            let end = func[block].insts.iter().position(|&value| value == last)? + 1;
            let dropped: Vec<Value> = func[block].insts.drain(end.saturating_sub(count)..end).collect();
            dropped.into_iter().for_each(|value| replace_by_zero(func, value));
        }
        Cut::Bypass(value, operand) => {
            let stand_in = *func[value].args().get(operand).filter(|_| func[value].op != Op::Alias)?;
            let is_used = cfg.order().iter().any(|&block| func[block].insts.contains(&value));
            (is_used && func.ty(stand_in) == func.ty(value)).then(|| func.alias(value, stand_in))?;
        }
        Cut::Param(block, param) => {
            ending(func, block)?;
            let index = func[block].params.iter().position(|&other| other == param)?;
            func[block].params.remove(index);
            for predecessor in cfg.predecessors(block) {
                func[predecessor.block].edges[predecessor.edge as usize].args.remove(index);
            }
            replace_by_zero(func, param);
        }
        Cut::Join(block) => {
            ending(func, block).filter(|&last| func[last].op == Op::Jump)?;
            let edge = func[block].edges.pop().filter(|edge| cfg.predecessors(edge.target).len() == 1)?;
            let next = std::mem::take(&mut func[edge.target]);
            next.params.iter().zip(edge.args).for_each(|(&param, arg)| func.alias(param, arg));
            func[block].insts.pop();
            func[block].insts.extend(next.insts);
            func[block].edges = next.edges;
        }
    }
    func.resolve_aliases();
    Some(())
}

fn replace_by_zero(func: &mut Function, value: Value) {
    if func.ty(value) != Type::Void {
        let zero = func.zero(func.ty(value));
        func.alias(value, zero);
    }
}
