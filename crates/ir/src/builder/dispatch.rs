//! Threads jumps through dispatchers: blocks that do nothing but switch on a variable.
//!
//! A compiler without `goto` writes one as `state = 3; continue` in a loop round `switch state`. Sending that jump
//! straight to case 3 is cheapest before SSA construction, which would give the dispatcher a parameter for every
//! variable that is live in any case.

use super::{Variable, Variables};
use crate::{Block, Edge, Function, Inst, Op, Table, Type};

#[derive(Clone, Copy)]
struct Dispatcher {
    state: Variable,
    /// Whether some jump now goes past it.
    bypassed: bool,
    /// The edges into it from later blocks that could not be threaded.
    unknown_returns: u32,
}

/// Returns whether it threaded any jump.
pub(super) fn thread(func: &mut Function, variables: &Variables) -> bool {
    if !func.blocks.keys().any(|block| switched_variable(func, variables, block).is_some()) {
        return false;
    }
    let describe = |block| {
        switched_variable(func, variables, block).map(|state| Dispatcher { state, bypassed: false, unknown_returns: 0 })
    };
    let mut dispatchers: Table<Block, Option<Dispatcher>> = func.blocks.keys().map(describe).collect();
    for block in func.blocks.keys() {
        for index in 0..func[block].edges.len() {
            let target = func[block].edges[index].target;
            let Some(dispatcher) = &mut dispatchers[target] else { continue };
            let mut events = variables.events(block).iter();
            let write = events.rfind(|event| event.is_write && event.variable == dispatcher.state);
            if let Some(state) = write.and_then(|write| func.int_constant(write.value)) {
                let choice = func.switch_choice(func[target].terminator(), state as u32);
                func[block].edges[index].target = func[target].edges[choice].target;
                dispatcher.bypassed = true;
            } else if block > target {
                dispatcher.unknown_returns += 1;
            }
        }
    }
    for (block, dispatcher) in dispatchers.iter() {
        if dispatcher.is_some_and(|dispatcher| dispatcher.bypassed && dispatcher.unknown_returns == 0) {
            favour_first_state(func, block);
        }
    }
    dispatchers.values().iter().flatten().any(|dispatcher| dispatcher.bypassed)
}

fn switched_variable(func: &Function, variables: &Variables, block: Block) -> Option<Variable> {
    let data = &func[block];
    let (&[switch], [read]) = (&data.insts[..], variables.events(block)) else { return None };
    let switches = func[switch].op == Op::Switch && !read.is_write && func[switch].arg(0) == read.value;
    (switches && data.params.is_empty() && data.edges.iter().all(|edge| edge.args.is_empty())).then_some(read.variable)
}

/// A dispatcher that only chooses where to begin mostly begins at the beginning; its other cases resume a suspended
/// run. Marking them as rare keeps the real loops' headers, and saves an indirect jump.
fn favour_first_state(func: &mut Function, dispatcher: Block) {
    let switch = func[dispatcher].terminator();
    let first = func[dispatcher].edges[func.switch_choice(switch, 0)].clone();
    let others = func.add_block();
    func[others] = std::mem::take(&mut func[dispatcher]);
    func.append(dispatcher, Inst::new(Op::Branch, Type::Void, &[func[switch].arg(0)]), func.position(switch));
    func[dispatcher].edges.extend([Edge::from(others).unlikely(), first]);
}

/// Leads each branch past a block that only jumps, as each that only set the state does after SSA construction.
pub(super) fn skip_empty_blocks(func: &mut Function) {
    for block in func.blocks.keys() {
        if func[block].insts.last().is_none_or(|&last| func[last].op != Op::Branch) {
            continue;
        }
        for index in 0..2 {
            let Edge { target, unlikely, .. } = func[block].edges[index];
            let data = &func[target];
            if let ([_], [onward], []) = (&data.insts[..], &data.edges[..], &data.params[..])
                && func[data.terminator()].op == Op::Jump
            {
                func[block].edges[index] = Edge { unlikely: unlikely || onward.unlikely, ..onward.clone() };
            }
        }
    }
}
