//! The target-independent optimizer of the aloop compiler. It knows no instruction set: it asks [`Costs`].

mod alias;
mod blocks;
mod cost;
mod dead_code;
mod duplicate;
mod graph;
mod inline;
mod loops;
mod options;
mod parameters;
mod partial;
mod pipeline;
mod schedule;
mod selects;
mod simplify;
mod slots;
mod thread;
mod vectorize;
mod watch;

use aloop_ir::{Function, Symbol};

pub use inline::is_worth_inlining;
pub use options::{Bisect, BisectError, Costs, Level, Options};
pub use pipeline::{Optimizer, pass_names};
pub use watch::{Stage, Watch};

/// The bodies that calls may be replaced with. `()` offers none.
pub trait Callees {
    /// A valid body of `symbol`, best an optimized one. The answer must not depend on timing or threads.
    fn body(&self, symbol: Symbol) -> Option<&Function>;
}

impl Callees for () {
    fn body(&self, _: Symbol) -> Option<&Function> {
        None
    }
}

/// Indexed by symbol.
impl Callees for Vec<Option<Function>> {
    fn body(&self, symbol: Symbol) -> Option<&Function> {
        self.get(symbol.0 as usize)?.as_ref()
    }
}

/// Indexed by symbol.
impl Callees for Vec<Function> {
    fn body(&self, symbol: Symbol) -> Option<&Function> {
        self.get(symbol.0 as usize)
    }
}

/// A function that [`Options::verify`] found to be invalid.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid IR after {pass}: {error}")]
pub struct OptError {
    /// The pass that ran last, or "input".
    pub pass: &'static str,
    pub error: aloop_ir::VerifyError,
}
