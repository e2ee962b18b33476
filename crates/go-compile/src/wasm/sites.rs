//! The places at which a function may be left, and come back to.

use aloop_ir::Type::I64;
use aloop_ir::analysis::Cfg;
use aloop_ir::{Block, Edge, Function, Inst, Op, Symbol, Table, TrapCode, Value, ValueList};
use rustc_hash::FxHashMap;

use super::edit::{at_end, reopen};
use super::effects::Effects;

/// A call that may collect or unwind.
pub struct Site {
    pub call: Value,
    pub block: Block,
    pub effects: Effects,
    /// If it may unwind and may return, it ends its block, and this one takes its results.
    pub next: Option<Block>,
    pub results: ValueList,
}

/// Ends a block after each call that may unwind. The results that are used become parameters of the next.
pub fn split_at_sites(func: &mut Function, blocks: &[Block], effects: &FxHashMap<Value, Effects>) -> Vec<Site> {
    let (mut sites, mut is_used) = (Vec::new(), Table::filled(func.value_count(), false));
    for data in blocks.iter().map(|&block| &func[block]) {
        let operands = data.insts.iter().flat_map(|&value| func.operands(value));
        operands.chain(data.edges.iter().flat_map(|edge| &edge.args)).for_each(|&used| is_used[used] = true);
    }
    for &first in blocks {
        let (insts, edges) = (std::mem::take(&mut func[first].insts), std::mem::take(&mut func[first].edges));
        let (mut insts, mut block) = (insts.into_iter().peekable(), first);
        while let Some(call) = insts.next() {
            func[block].insts.push(call);
            let Some(&effects) = effects.get(&call) else { continue };
            if insts.peek().is_some_and(|&next| func[next] == Inst::trap(TrapCode::Unreachable)) {
                let effects = effects.only(Effects::UNWINDS);
                sites.extend(effects.has(Effects::UNWINDS).then_some(Site {
                    call,
                    block,
                    effects,
                    next: None,
                    results: ValueList::new(),
                }));
                continue;
            }
            let next = effects.has(Effects::UNWINDS).then(|| func.add_block());
            let mut results = ValueList::new();
            while let Some(next) = next
                && let Some(result) = insts.next_if(|&it| func[it].op == Op::Result)
            {
                if is_used[result] {
                    results.push(func.append(block, func[result], func.position(result)));
                    func[result] = Inst::new(Op::Param, func.ty(result), &[]);
                    func[next].params.push(result);
                }
            }
            next.into_iter().for_each(|next| at_end(func, block).jump(Edge::new(next, &results)));
            sites.push(Site { call, block, effects, next, results });
            block = next.unwrap_or(block);
        }
        func[block].edges = edges;
    }
    sites
}

#[derive(Clone, Copy)]
pub struct Landing {
    /// Its one parameter is the anchor's address.
    pub block: Block,
    /// The block that ends where the anchor is set.
    pub anchored: Block,
}

/// Removes the call that stood for the way to the landing. An anchor's `pc` is the function.
pub fn detach_landing(func: &mut Function, symbol: Symbol) -> Option<Landing> {
    let cfg = Cfg::new(func);
    let anchored = *cfg.order().iter().find(|&&block| func[func[block].terminator()].op == Op::TryCall)?;
    let (mut cursor, edges) = reopen(func, anchored);
    let [returned, block] = [0, 1].map(|edge| edges[edge].target);
    cursor.jump(returned);
    for result in
        func[returned].insts.clone().into_iter().take_while(|&it| func[it].op == Op::Result).collect::<Vec<_>>()
    {
        let value = if func[result].result_index() == 0 { func.symbol_address(symbol) } else { func.zero(I64) };
        func[returned].insts.remove(0);
        func.alias(result, value);
    }
    let anchor = func.add_param(block, I64);
    if let Some(&caught) = func[block].insts.first().filter(|&&it| func[it].op == Op::Caught) {
        func[block].insts.remove(0);
        func.alias(caught, anchor);
    }
    func.resolve_aliases();
    Some(Landing { block, anchored })
}
