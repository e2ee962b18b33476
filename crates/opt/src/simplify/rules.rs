//! The host of the rules in `rules/*.rules`, which the build compiles to a decision tree.

use aloop_ir::{Inst, Lane, Op, Type, Value};

use super::{UNVISITED, Walk as Host};

include!(concat!(env!("OUT_DIR"), "/rules.rs"));

/// The root of a pattern has no value yet, so no rule may name it.
#[inline]
pub(super) fn rewrite(host: &mut Host<'_>, inst: Inst) -> Option<Value> {
    apply(host, UNVISITED, inst)
}

impl Host<'_> {
    #[inline]
    fn inspect(&self, value: Value) -> Inst {
        self.func[value]
    }

    fn fresh(&self, value: Value) -> i64 {
        (self.state.output.last() == Some(&value)).into()
    }

    fn low(&self, value: Value) -> i64 {
        self.fact(value).low
    }

    fn high(&self, value: Value) -> i64 {
        self.fact(value).high
    }

    fn ones(&self, value: Value) -> i64 {
        self.fact(value).ones
    }
}
