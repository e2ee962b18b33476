//! Replaces direct calls by the bodies of small callees, one level deep.
//!
//! A body hardly larger than its call always goes in. A larger one goes in only inside a loop, and only if it makes
//! no calls itself, since then the caller's values can stay in registers. A budget bounds the caller's growth.

use aloop_ir::{
    Block, Callee, Edge, Function, InlinedCall, Inlining, Op, Position, Slot, Symbol, Table, Value, ValueList,
};

use crate::Callees;
use crate::duplicate::Detached;
use crate::graph::append_jump;
use crate::pipeline::Context;

/// Sizes count instructions.
const TINY: usize = 12;
const SMALLER_THAN_CALL: usize = 7;
const MAX_IN_LOOP: usize = 80;
/// For a callee that asks to be inlined eagerly: anywhere, and in a loop even if it makes calls.
const EAGERLY_TINY: usize = 18;
const EAGER_WITH_CALLS: usize = 40;
/// A function may grow by half its values, plus this many instructions.
const FREE_GROWTH: usize = 200;
const MAX_SLOT_BYTES: u32 = 64;

#[derive(Default)]
pub(crate) struct Scratch {
    /// The callee's reachable blocks, each after its dominators.
    order: Vec<Block>,
    values: Table<Value, Option<Value>>,
}

/// Whether some caller may inline this optimized function, so that [`Callees`] should offer it.
pub fn is_worth_inlining(func: &Function) -> bool {
    measure(func, &mut Vec::new()).is_some()
}

struct Measure {
    size: usize,
    is_tiny: bool,
    may_throw: bool,
}

/// Gives nothing if the function is never inlined. Leaves its blocks in `order`.
fn measure(func: &Function, order: &mut Vec<Block>) -> Option<Measure> {
    let slot_bytes = func.slots.values().iter().fold(0u32, |sum, slot| sum.saturating_add(slot.size));
    let is_eager = func.inlining == Inlining::Eager;
    if func.inlining == Inlining::Never || !func.variables.is_empty() || slot_bytes > MAX_SLOT_BYTES {
        return None;
    }
    order.clear();
    order.push(Function::ENTRY);
    let (mut size, mut has_calls, mut next) = (0, false, 0);
    while let Some(&block) = order.get(next) {
        let data = &func[block];
        // What only leads to a trap is laid out apart, and keeps no value from its register.
        let is_aside = is_eager && func[data.terminator()].op == Op::Trap && block != Function::ENTRY;
        size += if is_aside { 2 } else { data.insts.len() + data.edges.len().saturating_sub(2) };
        let needs_frame = |&it: &Value| matches!(func[it].op, Op::TailCall | Op::StackAllocate | Op::ArgumentsAddress);
        if size > MAX_IN_LOOP || data.insts.iter().any(needs_frame) {
            return None;
        }
        has_calls |= !is_aside && data.insts.iter().any(|&value| func[value].op.is_call());
        for edge in &data.edges {
            if !order.contains(&edge.target) {
                order.push(edge.target);
            }
        }
        next += 1;
    }
    let is_tiny = size <= if is_eager { EAGERLY_TINY } else { TINY };
    let may_throw = has_calls || is_eager;
    (is_tiny || !has_calls || is_eager && size <= EAGER_WITH_CALLS).then_some(Measure { size, is_tiny, may_throw })
}

fn offered<'a>(func: &Function, callees: &'a dyn Callees, value: Value) -> Option<(Symbol, &'a Function)> {
    let site = matches!(func[value].op, Op::Call | Op::TryCall).then(|| func.call_site(value))?;
    let Callee::Direct(symbol) = site.callee else { return None };
    let body = callees.body(symbol).filter(|body| !site.switches_context && body.signature == site.signature)?;
    // Code that checks a limit of its own must not come under another.
    (body.stack_check.is_none() || body.stack_check == func.stack_check).then_some((symbol, body))
}

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    let (mut scratch, callees) = (std::mem::take(&mut cx.scratch.inline), cx.callees);
    let (mut sites, mut largest) = (Vec::new(), 0);
    for &block in cx.graph.cfg(func).order() {
        let offers = func[block].insts.iter().filter_map(|&value| offered(func, callees, value));
        if let Some(size) = offers.filter_map(|(_, callee)| Some(measure(callee, &mut scratch.order)?.size)).max() {
            sites.push((block, 0));
            largest = largest.max(size);
        }
    }
    if largest > TINY {
        let loops = &cx.graph.complete(func).loops;
        sites.iter_mut().for_each(|(block, depth)| *depth = loops.depth(*block));
        sites.sort_by_key(|&(_, depth)| std::cmp::Reverse(depth));
    }
    let (before, mut budget) = (func.inlined.len(), FREE_GROWTH + func.value_count() / 2);
    for (block, depth) in sites {
        let is_wanted =
            |it: &Measure| if cx.favours_size { it.size <= SMALLER_THAN_CALL } else { it.is_tiny || depth > 0 };
        scratch.expand_calls(func, callees, block, is_wanted, &mut budget);
    }
    if func.inlined.len() > before {
        func.resolve_aliases();
        cx.graph.invalidate();
        (cx.due.blocks, cx.due.loops) = (true, true);
    }
    cx.scratch.inline = scratch;
}

impl Scratch {
    fn expand_calls(
        &mut self,
        func: &mut Function,
        callees: &dyn Callees,
        mut block: Block,
        is_wanted: impl Fn(&Measure) -> bool,
        budget: &mut usize,
    ) {
        let (insts, mut edges) = (std::mem::take(&mut func[block].insts), std::mem::take(&mut func[block].edges));
        for (index, &value) in insts.iter().enumerate() {
            let catches = func[value].op == Op::TryCall;
            // Only calls throw, so a body without them needs no handler.
            let fits = |it: &Measure| is_wanted(it) && it.size <= *budget && !(catches && it.may_throw);
            if let Some((symbol, callee)) = offered(func, callees, value)
                && let Some(measure) = measure(callee, &mut self.order).filter(fits)
            {
                *budget -= measure.size;
                block = self.copy_body(func, block, value, symbol, callee);
                let after = if catches { &func[edges[0].target].insts[..] } else { &insts[index + 1..] };
                let results: ValueList =
                    after.iter().copied().take_while(|&next| func[next].op == Op::Result).collect();
                results
                    .into_iter()
                    .for_each(|result| func.alias(result, func[block].params[func[result].result_index() as usize]));
                if catches {
                    return append_jump(func, block, edges.swap_remove(0));
                }
            } else {
                func[block].insts.push(value);
            }
        }
        func[block].edges = edges;
    }

    /// Ends `block` with the callee's body. It returns to a new block, whose parameters are its results.
    fn copy_body(
        &mut self,
        func: &mut Function,
        block: Block,
        call: Value,
        symbol: Symbol,
        callee: &Function,
    ) -> Block {
        let chain = func.inlined.len() as u32 + 1;
        let nested = |position: Position| Position { inlined: position.inlined + chain, ..position };
        func.inlined.push(InlinedCall { callee: symbol, call: func.position(call) });
        func.inlined.extend(callee.inlined.iter().map(|inner| InlinedCall { call: nested(inner.call), ..*inner }));
        let first_slot = func.slots.len() as u32;
        callee.slots.values().iter().for_each(|&slot| _ = func.slots.push(slot));

        let Self { order, values, .. } = self;
        values.refill(callee.value_count(), None);
        callee[Function::ENTRY]
            .params
            .iter()
            .zip(func.operands(call))
            .for_each(|(&param, &arg)| values[param] = Some(arg));
        let copies: Vec<Block> =
            order.iter().map(|&it| if it == Function::ENTRY { block } else { func.add_block() }).collect();
        let after = func.add_block();
        callee.signature.results.iter().for_each(|&ty| _ = func.add_param(after, ty));
        for (&original, &copy) in order.iter().zip(&copies) {
            for &param in callee[original].params.iter().filter(|_| original != Function::ENTRY) {
                values[param] = Some(func.add_param(copy, callee.ty(param)));
            }
            let import = |func: &mut Function, values: &Table<Value, Option<Value>>, list: &[Value]| -> ValueList {
                list.iter()
                    .map(|&it| values[it].unwrap_or_else(|| import_constant(func, callee, it, first_slot)))
                    .collect()
            };
            for &value in &callee[original].insts {
                let mut detached = Detached::new(callee, value);
                (detached.operands, detached.position) =
                    (import(func, values, &detached.operands), nested(detached.position));
                if callee[value].op == Op::Return {
                    append_jump(func, copy, Edge::new(after, &detached.operands));
                } else {
                    values[value] = Some(detached.append(func, copy));
                }
            }
            for edge in &callee[original].edges {
                let target = copies[order.iter().position(|&it| it == edge.target).expect("the order is closed")];
                let args = import(func, values, &edge.args);
                func[copy].edges.push(Edge { target, args, unlikely: edge.unlikely });
            }
        }
        after
    }
}

fn import_constant(func: &mut Function, callee: &Function, value: Value, first_slot: u32) -> Value {
    let inst = &callee[value];
    match inst.op {
        Op::Context => func.context(),
        Op::SymbolAddress => {
            let address = func.symbol_address(inst.symbol());
            func.address_as(address, inst.ty)
        }
        Op::SlotAddress => {
            let address = func.slot_address(Slot(first_slot + inst.slot().0));
            func.address_as(address, inst.ty)
        }
        _ => {
            func.constant_from(inst.ty, callee.constant_value(value).expect("definitions are copied before their uses"))
        }
    }
}
