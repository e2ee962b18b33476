//! The order in which functions are compiled, so that small callees are ready to inline and none is optimized twice.
//!
//! A function may inline only what earlier rounds kept, so its code does not depend on the threads.

use aloop_ir::{Callee, Function, Inlining, Item, Module, Symbol, Table};
use aloop_opt::Callees;
use rustc_hash::FxHashMap;

use super::all_values;

/// The most values, before optimizing, of a function that may end up small enough to inline.
const MAX_CANDIDATE_VALUES: usize = 400;
/// The deepest nest of inlined calls.
const MAX_ROUNDS: usize = 16;

/// Each round's functions, and whether later rounds may inline them.
pub(super) fn plan(module: &Module, inlines: bool) -> Vec<(Vec<Symbol>, bool)> {
    let is_candidate = |symbol: Symbol| {
        let func = module.items.get(symbol).and_then(Item::function);
        func.is_some_and(|func| func.value_count() <= MAX_CANDIDATE_VALUES && func.inlining != Inlining::Never)
    };
    let candidates_of = |func| callees(func).filter(|&callee| is_candidate(callee));
    // One more than a candidate's round. It is zero until that is known, so a recursive call is passed over.
    let (mut levels, mut is_seen) = (Table::filled(module.items.len(), 0), Table::filled(module.items.len(), false));
    let called = module.functions().filter(|_| inlines).flat_map(|(_, func)| candidates_of(func));
    let mut pending: Vec<(Symbol, bool)> = called.map(|symbol| (symbol, false)).collect();
    while let Some((symbol, is_ready)) = pending.pop() {
        let func = module.items[symbol].function().expect("a candidate is a function");
        if is_ready {
            levels[symbol] =
                (candidates_of(func).map(|callee| levels[callee]).max().unwrap_or(0) + 1) % (MAX_ROUNDS + 1);
        } else if !std::mem::replace(&mut is_seen[symbol], true) {
            pending.push((symbol, true));
            pending.extend(candidates_of(func).map(|callee| (callee, false)));
        }
    }
    let mut rounds: Vec<_> = (0..=MAX_ROUNDS).map(|level| (Vec::new(), level > 0)).collect();
    module.functions().for_each(|(symbol, _)| rounds[levels[symbol]].0.push(symbol));
    rounds.rotate_left(1);
    rounds.retain(|round| !round.0.is_empty());
    rounds
}

/// Unreachable code is not verified, so it may name anything.
fn callees(func: &Function) -> impl Iterator<Item = Symbol> {
    all_values(func).filter(|&value| func[value].op.is_call()).filter_map(|call| match func.call_site(call).callee {
        Callee::Direct(symbol) => Some(symbol),
        Callee::Indirect => None,
    })
}

#[derive(Default)]
pub struct InlineBodies(pub FxHashMap<Symbol, Box<Function>>);

impl Callees for InlineBodies {
    fn body(&self, symbol: Symbol) -> Option<&Function> {
        self.0.get(&symbol).map(Box::as_ref)
    }
}
