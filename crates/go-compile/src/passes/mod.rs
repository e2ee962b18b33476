//! Work on the IR that only Go needs.

pub mod escape;
mod flows;
pub mod frames;
pub mod nil_checks;
mod stale_slots;

use aloop_ir::{Symbol, Table};

/// The order in which a depth-first search finishes with each symbol: callees first, but for cycles.
pub fn postorder(uses: &Table<Symbol, Vec<Symbol>>) -> Vec<Symbol> {
    let (mut order, mut is_seen) = (Vec::new(), Table::filled(uses.len(), false));
    let mut pending: Vec<_> = uses.keys().map(|symbol| (symbol, false)).collect();
    while let Some((symbol, is_ready)) = pending.pop() {
        if is_ready {
            order.push(symbol);
        } else if !std::mem::replace(&mut is_seen[symbol], true) {
            pending.push((symbol, true));
            pending.extend(uses[symbol].iter().map(|&callee| (callee, false)));
        }
    }
    order
}
