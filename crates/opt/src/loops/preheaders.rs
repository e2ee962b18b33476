//! Gives each loop one block through which its header is entered.

use aloop_ir::{Edge, Function, Op, ValueList};

use crate::graph::append_jump;
use crate::pipeline::Context;

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.find_loops(func) {
        return;
    }
    let (cfg, before) = (cx.graph.cfg(func), func.blocks.len());
    for &header in cfg.order().iter().filter(|&&block| cfg.is_header(block)) {
        let predecessors = cfg.predecessors(header);
        let entries = &predecessors[..predecessors.partition_point(|from| cfg.rank(from.block) < cfg.rank(header))];
        if matches!(entries, [only] if func[func[only.block].terminator()].op == Op::Jump) {
            continue;
        }
        let preheader = func.add_block();
        let args: ValueList = if let [only] = entries {
            std::mem::take(&mut func[only.block].edges[only.edge as usize].args)
        } else {
            func[header].params.clone().iter().map(|&param| func.add_param(preheader, func.ty(param))).collect()
        };
        entries.iter().for_each(|from| func[from.block].edges[from.edge as usize].target = preheader);
        append_jump(func, preheader, Edge::new(header, &args));
    }
    if func.blocks.len() > before {
        cx.graph.invalidate();
    }
}
