//! Moves invariant work to the preheader. Leaves the graph alone.
//!
//! Each hoisted value takes a register for the whole loop, so only work that costs more than a reload moves, only
//! from blocks that run on every round, and only a few values a loop. Inner loops go first, so work can move far.

use aloop_ir::analysis::Loop;
use aloop_ir::{Block, Effects, Function, Op, RegionSet, Table, Value};

use crate::cost::{is_trivial, latency};
use crate::graph::{Graph, insert_before_terminator};
use crate::pipeline::Context;

/// The least latency that is worth a register.
const WORTHWHILE: u32 = 2;
/// Bounds the climb from a latch to its header, which may pass through many inner loops.
const MAX_SPINE: usize = 256;

#[derive(Default)]
pub(crate) struct Scratch {
    writes: Table<Loop, RegionSet>,
    /// The block of each value. Constants are in the entry.
    home: Table<Value, Block>,
    /// For the invariants of the current loop, one more than the latency of the invariant work that they need.
    price: Table<Value, u32>,
    /// The blocks that run on every round, in order.
    spine: Vec<Block>,
    invariants: Vec<Value>,
}

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    let (graph, scratch) = (cx.graph.complete(func), &mut cx.scratch.hoist);
    graph.find_loop_writes(func, &mut scratch.writes);
    scratch.price.refill(func.value_count(), 0);
    scratch.home.refill(func.value_count(), Function::ENTRY);
    for &block in graph.cfg.order().iter().filter(|&&block| graph.loops.innermost(block).is_some()) {
        func[block].params.iter().chain(&func[block].insts).for_each(|&value| scratch.home[value] = block);
    }
    for each in graph.loops.all().rev() {
        if let Some(preheader) = graph.preheader(func, each) {
            scratch.find_spine(graph, each);
            scratch.find_invariants(func, graph, each, cx.costs.int_registers as usize);
            scratch.hoist(func, preheader);
        }
    }
}

impl Scratch {
    fn find_spine(&mut self, graph: &Graph, each: Loop) {
        let Graph { cfg, dominators, loops, .. } = graph;
        let header = loops[each].header;
        let latches = cfg.predecessors(header)[1..].iter().map(|from| from.block);
        let mut block = latches.reduce(|one, other| dominators.common(one, other)).unwrap_or(header);
        self.spine.clear();
        for _ in 0..MAX_SPINE {
            if block == header {
                break;
            }
            match loops.innermost(block) {
                Some(inner) if inner != each => block = loops[inner].header,
                _ => self.spine.push(block),
            }
            block = dominators.parent(block);
        }
        self.spine.push(header);
        self.spine.reverse();
    }

    fn find_invariants(&mut self, func: &Function, graph: &Graph, each: Loop, most: usize) {
        // Across a call, a value waits in memory, and reloading it costs about as much as most work.
        let has_calls = self.writes[each] == RegionSet::ALL;
        // The body may stop at any branch or trap, so only what precedes them all is sure to run.
        let mut is_first = true;
        for &block in &self.spine {
            for &value in &func[block].insts {
                let (inst, effects) = (&func[value], func.effects(value));
                let is_outside = |&arg: &Value| self.price[arg] > 0 || !graph.loops.contains(each, self.home[arg]);
                let computes = inst.op.is_pure() || inst.op.is_load() || inst.op.can_trap() && inst.op != Op::TrapIf;
                if computes
                    && !inst.op.is_terminator()
                    && !func.is_reference_cast(inst)
                    && can_move(effects, is_first, self.writes[each])
                    && inst.args().iter().all(is_outside)
                    && self.invariants.len() < most
                {
                    let own = if is_trivial(func, inst) { 0 } else { latency(inst.op) };
                    let own = if has_calls && own < 10 && !effects.may_trap { 0 } else { own };
                    self.price[value] = own + inst.args().iter().map(|&arg| self.price[arg]).fold(1, u32::max);
                    self.invariants.push(value);
                } else if effects.is_observable() || inst.op.is_terminator() {
                    is_first = false;
                }
            }
        }
    }

    fn hoist(&mut self, func: &mut Function, preheader: Block) {
        const NEEDED: u32 = u32::MAX;
        for &value in self.invariants.iter().rev() {
            // One that may trap was counted on to keep its place among the others that may.
            let is_worthwhile =
                self.price[value] > WORTHWHILE && latency(func[value].op) > 0 && !is_trivial(func, &func[value]);
            if is_worthwhile || self.price[value] == NEEDED || func.effects(value).guarded {
                self.price[value] = NEEDED;
                func[value]
                    .args()
                    .iter()
                    .for_each(|&arg| self.price[arg] = if self.price[arg] > 0 { NEEDED } else { 0 });
            }
        }
        let mut moved = false;
        for value in self.invariants.drain(..) {
            if std::mem::take(&mut self.price[value]) == NEEDED {
                insert_before_terminator(func, preheader, value);
                (self.home[value], moved) = (preheader, true);
            }
        }
        if moved {
            self.spine.iter().for_each(|&block| func[block].insts.retain(|value| self.home[*value] == block));
        }
    }
}

fn can_move(effects: Effects, is_first: bool, written: RegionSet) -> bool {
    (effects.is_speculatable() || is_first) && !effects.reads.intersects(written)
}
