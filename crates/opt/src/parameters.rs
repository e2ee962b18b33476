//! Removes parameters that only ever hold one other value, such as a constant, even round loops.
//!
//! It starts by hoping that each parameter copies whatever reaches it first, and sweeps until no edge disagrees.

use aloop_ir::analysis::Cfg;
use aloop_ir::{Block, Function, Op, Table, Value};

use crate::pipeline::Context;

/// A sweep carries news out of one more level of loops. Past this many, `simplify` finds the plain cases instead.
const MAX_SWEEPS: u32 = 6;

#[derive(Default)]
pub(crate) struct Scratch {
    joins: Vec<Block>,
    /// For each parameter, the value that it copies, which may be itself. None until something reaches it.
    source: Table<Value, Option<Value>>,
    kept: Vec<bool>,
}

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    let (cfg, scratch) = (cx.graph.cfg(func), &mut cx.scratch.parameters);
    scratch.joins.clear();
    scratch.joins.extend(cfg.order()[1..].iter().filter(|&&block| !func[block].params.is_empty()));
    // Without a loop, `simplify` finds them all.
    if !scratch.joins.iter().any(|&block| cfg.is_header(block)) {
        return;
    }
    scratch.source.refill(func.value_count(), None);
    func[Function::ENTRY].params.iter().for_each(|&param| scratch.source[param] = Some(param));
    if (0..MAX_SWEEPS).all(|_| scratch.sweep(func, cfg)) {
        return;
    }
    let Scratch { joins, source, kept } = scratch;
    let mut copies = Vec::new();
    for &block in joins.iter() {
        let copied = |param: Value| source[param].filter(|&original| original != param);
        copies.extend(func[block].params.iter().filter_map(|&param| Some((param, copied(param)?))));
        retain_params(func, cfg, block, kept, |param| copied(param).is_none());
    }
    copies.iter().for_each(|&(param, original)| func.alias(param, original));
    if !copies.is_empty() {
        func.resolve_aliases();
    }
}

impl Scratch {
    /// Tells whether anything changed.
    fn sweep(&mut self, func: &Function, cfg: &Cfg) -> bool {
        let mut changed = false;
        for &block in &self.joins {
            for (index, &param) in func[block].params.iter().enumerate() {
                if self.source[param] == Some(param) {
                    continue;
                }
                let args =
                    cfg.predecessors(block).iter().map(|from| func[from.block].edges[from.edge as usize].args[index]);
                let source = |arg: Value| if func[arg].op == Op::Param { self.source[arg] } else { Some(arg) };
                let mut sources = args.filter(|&arg| arg != param).filter_map(source);
                let first = sources.next();
                let agreed = if sources.all(|other| Some(other) == first) { first } else { Some(param) };
                changed |= std::mem::replace(&mut self.source[param], agreed) != agreed;
            }
        }
        changed
    }
}

/// Drops the other parameters, and their arguments. `kept` is scratch.
pub(crate) fn retain_params(
    func: &mut Function,
    cfg: &Cfg,
    block: Block,
    kept: &mut Vec<bool>,
    keep: impl Fn(Value) -> bool,
) {
    if func[block].params.iter().all(|&param| keep(param)) {
        return;
    }
    kept.clear();
    kept.extend(func[block].params.iter().map(|&param| keep(param)));
    func[block].params.retain(|param| keep(*param));
    for from in cfg.predecessors(block) {
        let mut kept = kept.iter();
        func[from.block].edges[from.edge as usize].args.retain(|_| kept.next() == Some(&true));
    }
}
