//! Keeps globals that a loop both reads and writes in registers.
//!
//! It works on the largest loops without calls. A global is loaded once before the loop. If nothing in the loop can
//! trap, it is stored once on each way out; otherwise its stores stay, because a trap would see them.

use aloop_ir::analysis::Loop;
use aloop_ir::{Block, Edge, Function, Inst, Op, Position, Repair, Table};

use crate::alias::{Location, Overlap};
use crate::graph::{Graph, append_jump, insert_before_terminator};
use crate::pipeline::Context;

const MAX_GLOBALS: usize = 4;
const MAX_EXITS: usize = 16;

struct Global {
    load: Inst,
    location: Location,
    store: Option<Inst>,
    /// Whether some access may touch it in another way.
    is_shared: bool,
}

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    let graph = cx.graph.complete(func);
    let loops = &graph.loops;
    let mut has_calls = Table::filled(loops.all().len(), false);
    for &block in loops.order() {
        if let Some(inner) = loops.innermost(block).filter(|&inner| !has_calls[inner]) {
            has_calls[inner] =
                func[block].insts.iter().any(|&value| func[value].op.is_call() || func[value].op.is_atomic());
        }
    }
    for inner in loops.all().rev() {
        loops[inner].parent.into_iter().for_each(|outer| has_calls[outer] |= has_calls[inner]);
    }
    let (mut done_up_to, mut changed) = (0, false);
    for each in loops.all().filter(|&each| !has_calls[each]) {
        if let Some(preheader) = graph.preheader(func, each).filter(|_| loops[each].span.start >= done_up_to) {
            done_up_to = loops[each].span.end;
            for global in find_globals(func, loops.blocks(each)) {
                promote(func, &mut cx.scratch.repair, graph, each, preheader, &global);
                changed = true;
            }
        }
    }
    if changed {
        cx.repair(func);
        func.resolve_aliases();
    }
}

fn find_globals(func: &Function, blocks: &[Block]) -> Vec<Global> {
    let insts = blocks.iter().flat_map(|&block| &func[block].insts).map(|&value| &func[value]);
    let mut globals: Vec<Global> = Vec::new();
    for &load in insts.clone().filter(|inst| inst.op == Op::Load && inst.access().is_speculatable()) {
        let is_fixed =
            func[load.arg(0)].op.is_constant() && !load.access().is_constant() && load.access().trap().is_none();
        if is_fixed && globals.len() < MAX_GLOBALS && globals.iter().all(|known| known.load != load) {
            globals.push(Global { load, location: Location::of(func, &load), store: None, is_shared: false });
        }
    }
    for global in &mut globals {
        for access in insts.clone().filter(|inst| inst.op.is_load() || inst.op.is_store()) {
            let location = Location::of(func, access);
            if access.op == Op::Store && location == global.location && func.ty(access.arg(1)) == global.load.ty {
                global.store = Some(*access);
            } else if *access != global.load && location.overlap(&global.location) != Overlap::None {
                global.is_shared = true;
            }
        }
    }
    globals.retain(|global| global.store.is_some() && !global.is_shared);
    globals
}

/// The first load and each stored value become copies of one another, and `repair` then finds the latest.
fn promote(func: &mut Function, repair: &mut Repair, graph: &Graph, each: Loop, preheader: Block, global: &Global) {
    let blocks = graph.loops.blocks(each);
    let first = func.create(global.load, Position::default());
    insert_before_terminator(func, preheader, first);
    let edges = blocks.iter().flat_map(|&block| (0..func[block].edges.len()).map(move |edge| (block, edge)));
    let exits: Vec<_> = edges.filter(|&(block, edge)| !graph.holds(each, func[block].edges[edge].target)).collect();
    let may_trap = blocks.iter().flat_map(|&block| &func[block].insts).any(|&value| func.effects(value).may_trap);
    let last_store = global.store.filter(|_| !may_trap && exits.len() <= MAX_EXITS);
    let copy_of = |value| Inst::new(Op::Alias, global.load.ty, &[value]);
    for &block in blocks {
        for value in std::mem::take(&mut func[block].insts) {
            let inst = func[value];
            let is_stored = inst.op == Op::Store && Location::of(func, &inst) == global.location;
            if is_stored {
                let latest = func.append(block, copy_of(inst.arg(1)), Position::default());
                repair.note_copy(func, first, latest);
            } else if inst == global.load {
                func[value] = copy_of(first);
            }
            if !is_stored || last_store.is_none() {
                func[block].insts.push(value);
            }
        }
    }
    let Some(store) = last_store else { return };
    for (block, edge) in exits {
        let landing = func.add_block();
        let unlikely = func[block].edges[edge].unlikely;
        let onward = std::mem::replace(&mut func[block].edges[edge], Edge { unlikely, ..landing.into() });
        func.append(
            landing,
            Inst::store(Op::Store, store.arg(0), first, store.offset(), store.access()),
            Position::default(),
        );
        append_jump(func, landing, onward);
    }
}
