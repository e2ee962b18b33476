//! Places pure instructions so that fewer values are alive at once. Otherwise it keeps the order of the input.
//!
//! - A value that only one part of the graph uses sinks towards it, though never into a loop.
//! - An offset from a value that comes from elsewhere waits until its first use. A loop's counter then steps after
//!   the last use of its old value, and needs no second register.
//! - Where many offsets from one base would outlive their blocks, each is computed anew wherever it is needed.

use aloop_ir::{Block, Function, Op, Table, Value};

use crate::graph::Graph;
use crate::pipeline::Context;

const NOWHERE: Block = Block(u32::MAX);
const NO_VALUE: Value = Value(u32::MAX);

/// With this many long-lived offsets, keeping only their base saves registers.
const MANY_OFFSETS: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Placed,
    /// In the current block, but not yet in its list.
    Waiting,
    /// An offset that other blocks use.
    Far,
}

#[derive(Clone, Copy)]
struct Usage {
    /// The lowest block that dominates all the uses.
    block: Block,
    /// Whether they are all in that block.
    is_local: bool,
    state: State,
    /// The number of far offsets from this value.
    offsets: u8,
    /// The next value in a list of those that sink to one block; later, the newest copy of a far offset.
    link: Value,
}

#[derive(Default)]
pub(crate) struct Scratch {
    usage: Table<Value, Usage>,
    /// The first of the values that sink into each block.
    arrivals: Table<Block, Value>,
    list: Vec<Value>,
    pending: Vec<Value>,
}

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    if func[Function::ENTRY].edges.is_empty() {
        return;
    }
    let (graph, scratch) = (cx.graph.complete(func), &mut cx.scratch.schedule);
    let unused = Usage { block: NOWHERE, is_local: true, state: State::Placed, offsets: 0, link: NO_VALUE };
    scratch.usage.refill(func.value_count(), unused);
    scratch.arrivals.refill(func.blocks.len(), NO_VALUE);
    graph
        .cfg
        .order()
        .iter()
        .rev()
        .for_each(|&block| scratch.choose_blocks(func, graph, block, cx.costs.machine_idioms));
    graph.cfg.order().iter().for_each(|&block| scratch.order_block(func, block));
}

fn is_offset(func: &Function, value: Value) -> bool {
    func[value].op == Op::Add && func[func[value].arg(1)].op == Op::Const
}

impl Scratch {
    #[inline]
    fn note_use(&mut self, func: &Function, graph: &Graph, value: Value, block: Block) {
        let usage = &mut self.usage[value];
        if usage.block == NOWHERE {
            usage.block = block;
        } else if usage.block != block && func[value].op.is_pure() && !func[value].op.is_constant() {
            (usage.block, usage.is_local) = (graph.dominators.common(usage.block, block), false);
        }
    }

    fn choose_blocks(&mut self, func: &mut Function, graph: &Graph, block: Block, copies_offsets: bool) {
        for edge in &func[block].edges {
            edge.args.iter().for_each(|&arg| self.note_use(func, graph, arg, block));
        }
        for index in (0..func[block].insts.len()).rev() {
            let value = func[block].insts[index];
            let usage = self.usage[value];
            let mut home = block;
            if (usage.block != block || !usage.is_local) && usage.block != NOWHERE && func[value].op.is_pure() {
                home = if can_sink(func, graph, value, block, usage.block) { usage.block } else { block };
                if copies_offsets && is_offset(func, value) && (home != usage.block || !usage.is_local) {
                    let base = &mut self.usage[func[value].arg(0)];
                    base.offsets = base.offsets.saturating_add(1);
                    self.usage[value].state = State::Far;
                    // Its copies use the base anywhere below.
                    self.usage[func[value].arg(0)].is_local = false;
                }
            }
            if home != block {
                self.usage[value].link = std::mem::replace(&mut self.arrivals[home], value);
                func[block].insts[index] = NO_VALUE;
            }
            func.operands(value).iter().for_each(|&operand| self.note_use(func, graph, operand, home));
        }
    }

    fn order_block(&mut self, func: &mut Function, block: Block) {
        let mut pending = std::mem::take(&mut self.pending);
        let insts = func[block].insts.iter().copied().filter(|&value| value != NO_VALUE);
        let is_pinned = |&value: &Value| matches!(func[value].op, Op::Result | Op::Caught);
        pending.extend(insts.clone().take_while(is_pinned));
        let mut arrival = self.arrivals[block];
        while arrival != NO_VALUE {
            pending.push(arrival);
            arrival = std::mem::replace(&mut self.usage[arrival].link, NO_VALUE);
        }
        pending.extend(insts.skip_while(is_pinned));

        // Copies older than this are in another block, or before a call.
        let mut fresh = func.value_count() as u32;
        for value in pending.drain(..) {
            let Usage { state, block: used_in, is_local, .. } = self.usage[value];
            if state == State::Far
                && self.usage[func[value].arg(0)].offsets >= MANY_OFFSETS
                && !self.is_far(func[value].arg(0))
            {
                continue;
            }
            self.usage[value].state = State::Placed;
            for index in 0..func.operands(value).len() {
                let operand = func.operands(value)[index];
                if self.usage[operand].state != State::Placed {
                    func.operands_mut(value)[index] = self.supply(func, operand, fresh);
                }
            }
            let op = func[value].op;
            if op.is_terminator() {
                self.supply_edges(func, block, fresh);
            } else if op.is_call() {
                fresh = func.value_count() as u32;
            }
            if is_offset(func, value) && func[func[value].arg(0)].op == Op::Param && is_local && used_in == block {
                self.usage[value].state = State::Waiting;
            } else {
                self.list.push(value);
            }
        }
        self.pending = pending;
        func[block].insts.clear();
        func[block].insts.extend_from_slice(&self.list);
        self.list.clear();
    }

    fn is_far(&self, value: Value) -> bool {
        self.usage[value].state == State::Far
    }

    fn supply_edges(&mut self, func: &mut Function, block: Block, fresh: u32) {
        for edge in 0..func[block].edges.len() {
            for index in 0..func[block].edges[edge].args.len() {
                func[block].edges[edge].args[index] = self.supply(func, func[block].edges[edge].args[index], fresh);
            }
        }
    }

    /// Makes sure that `value`, or a copy of it, is computed by now.
    #[inline]
    fn supply(&mut self, func: &mut Function, value: Value, fresh: u32) -> Value {
        let usage = &mut self.usage[value];
        match usage.state {
            State::Placed => value,
            State::Waiting => {
                usage.state = State::Placed;
                self.list.push(value);
                value
            }
            State::Far => {
                if !(fresh..NO_VALUE.0).contains(&usage.link.0) {
                    usage.link = func.create(func[value], func.position(value));
                    self.list.push(usage.link);
                }
                usage.link
            }
        }
    }
}

/// Sinking keeps the operands alive in place of the result. That pays if there is only one, or if it takes the work
/// off the other side of a branch.
fn can_sink(func: &Function, graph: &Graph, value: Value, from: Block, to: Block) -> bool {
    let variables = func[value].args().iter().filter(|&&arg| !func[arg].op.is_constant()).count();
    let is_next = || matches!(graph.cfg.predecessors(to), [only] if only.block == from);
    graph.loops.innermost(to).is_none_or(|inner| graph.loops.contains(inner, from))
        && (variables <= 1 || is_next())
        && !func.is_reference_cast(&func[value])
}
