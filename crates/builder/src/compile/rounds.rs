//! The order in which functions are compiled, so that small callees are ready to inline and none is optimized twice.
//!
//! A function may inline only what earlier rounds kept, so its code does not depend on the threads.

use aloop_ir::{Callee, Function, Item, Module, Symbol, Table};
use aloop_opt::Callees;
use rustc_hash::FxHashMap;

use super::all_values;

/// The most values, before optimizing, of a function that may end up small enough to inline.
const MAX_CANDIDATE_VALUES: usize = 400;
/// The deepest nest of inlined calls.
const MAX_ROUNDS: usize = 6;

/// Each round's functions, and whether later rounds may inline them.
pub(super) fn plan(module: &Module, inlines: bool) -> Vec<(Vec<Symbol>, bool)> {
    let mut is_waiting = Table::filled(module.items.len(), false);
    for callee in module.functions().filter(|_| inlines).flat_map(|(_, func)| callees(func)) {
        if let Some(func) = module.items.get(callee).and_then(Item::function) {
            is_waiting[callee] = func.value_count() <= MAX_CANDIDATE_VALUES;
        }
    }
    let (mut rounds, mut rest): (_, Vec<_>) = (Vec::new(), module.functions().collect());
    while rounds.len() < MAX_ROUNDS {
        let is_ready = |&mut (symbol, func): &mut (Symbol, &Function)| {
            is_waiting[symbol] && callees(func).all(|callee| callee == symbol || is_waiting.get(callee) != Some(&true))
        };
        let ready: Vec<Symbol> = rest.extract_if(.., is_ready).map(|(symbol, _)| symbol).collect();
        if ready.is_empty() {
            break;
        }
        ready.iter().for_each(|&symbol| is_waiting[symbol] = false);
        rounds.push((ready, true));
    }
    rounds.push((rest.into_iter().map(|(symbol, _)| symbol).collect(), false));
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
