//! The order in which functions are compiled, so that small callees are ready to inline and none is optimized twice.
//!
//! A function may inline only what earlier rounds kept, so its code does not depend on the threads.

use aloop_ir::{Handle, Symbol};

use super::Options;
use crate::decode::Decoded;

/// The longest bodies that the inliner is likely to take: one that makes no direct call, and one that does.
const MAX_LEAF_BYTES: usize = 320;
const MAX_CALLER_BYTES: usize = 64;

/// The most bytes of WebAssembly whose IR is kept. Each function counts for [`OVERHEAD_BYTES`] more.
const KEPT_BYTES: usize = 1 << 20;
const OVERHEAD_BYTES: usize = 32;

/// Functions that compile in parallel.
pub(super) struct Round {
    pub symbols: Vec<Symbol>,
    /// Whether later rounds may inline them.
    pub keeps_bodies: bool,
}

/// Small leaves, then the small functions that may only wrap them, then the rest.
pub(super) fn plan_rounds(module: &Decoded<'_>, options: &Options) -> impl Iterator<Item = Round> + use<> {
    let roles = &module.facts.roles;
    // A call that must restore the context is never inlined.
    let inlines = options.optimizes() && !module.facts.tail_calls_leave;
    let is_candidate = |&symbol: &Symbol| {
        let Some(role) = roles.get(symbol.index()).filter(|role| inlines && role.is_called) else { return false };
        module.body_bytes(symbol) <= if role.calls { MAX_CALLER_BYTES } else { MAX_LEAF_BYTES }
    };
    let (mut candidates, mut rest): (Vec<_>, Vec<_>) = module.symbols().partition(is_candidate);
    candidates.sort_by_key(|&symbol| module.body_bytes(symbol));
    let mut spent = 0;
    let over_budget = candidates.iter().position(|&symbol| {
        spent += module.body_bytes(symbol) + OVERHEAD_BYTES;
        spent > KEPT_BYTES
    });
    rest.extend(candidates.drain(over_budget.unwrap_or(candidates.len())..));
    let (callers, leaves) = candidates.into_iter().partition(|symbol| roles[symbol.index()].calls);
    [(leaves, true), (callers, true), (rest, false)]
        .into_iter()
        .map(|(symbols, keeps_bodies)| Round { symbols, keeps_bodies })
        .filter(|round| !round.symbols.is_empty())
}
