//! Gives each reducible loop one block through which it is entered.

use aloop_ir::{Edge, Function, ValueList};

use crate::graph::append_jump;
use crate::pipeline::Context;

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.find_loops(func) {
        return;
    }
    let (graph, before) = (cx.graph.complete(func), func.blocks.len());
    for each in graph.loops.all() {
        if graph.loops[each].irreducible || graph.preheader(func, each).is_some() {
            continue;
        }
        let (header, preheader) = (graph.loops[each].header, func.add_block());
        let entries = graph.cfg.predecessors(header).iter().filter(|from| !graph.loops.contains(each, from.block));
        let args: ValueList = if let [only] = entries.clone().take(2).collect::<Vec<_>>()[..] {
            std::mem::take(&mut func[only.block].edges[only.edge as usize].args)
        } else {
            func[header].params.clone().iter().map(|&param| func.add_param(preheader, func.ty(param))).collect()
        };
        entries.for_each(|from| func[from.block].edges[from.edge as usize].target = preheader);
        append_jump(func, preheader, Edge::new(header, &args));
    }
    if func.blocks.len() > before {
        cx.graph.invalidate();
    }
}
