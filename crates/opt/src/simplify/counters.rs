//! The range of a loop's counter, from its start, its step and the test on the edge that carries it round.

use aloop_ir::analysis::Predecessor;
use aloop_ir::{Op, Value};

use super::facts::Fact;
use super::{UNVISITED, Walk};
use crate::loops::induction::step;

impl Walk<'_> {
    /// `index` is that of a parameter of the current block, which has just these two predecessors.
    pub(super) fn counter_range(&self, index: usize, [entry, latch]: [Predecessor; 2]) -> Option<Fact> {
        let func = &*self.func;
        let [start, next] = [entry, latch].map(|from| func[from.block].edges[from.edge as usize].args[index]);
        let step = step(func, func[self.block].params[index], next)?;
        let branch = Some(&func[func[latch.block].terminator()]).filter(|last| last.op == Op::Branch)?;
        if !self.graph.dominators.dominates(self.block, latch.block) {
            return None;
        }
        let (test, start, any) = (&func[branch.arg(0)], self.fact_now(start), Fact::any(func.ty(next)));
        let (op, limit) = match (test.op, latch.edge == 0) {
            (_, true) if branch.arg(0) == next => (Op::Ne, Fact::exactly(0)),
            (Op::Ne | Op::LtS | Op::LtU, true) if test.arg(0) == next => (test.op, self.fact_now(test.arg(1))),
            (Op::Eq, false) if test.arg(0) == next => (Op::Ne, self.fact_now(test.arg(1))),
            (Op::LeS, false) if test.arg(1) == next => (Op::LtS, self.fact_now(test.arg(0))),
            _ => return None,
        };
        let high = start.high.max(limit.high.saturating_sub(1));
        match op {
            // It meets the limit exactly, before it can wrap.
            Op::Ne if start.low == start.high && limit.low == limit.high => {
                let rounds = limit.low.checked_sub(start.low).filter(|gap| gap.checked_rem(step) == Some(0))? / step;
                let last = (rounds > 0).then(|| limit.low - step)?;
                Some(Fact::range(start.low.min(last), start.low.max(last)))
            }
            Op::LtS if step > 0 && high <= any.high - step => Some(Fact::range(start.low, high)),
            Op::LtU if limit.low >= 0 => Some(Fact::range(start.low.min(0), high)),
            _ => None,
        }
    }

    /// What is known so far of any value, visited or not.
    fn fact_now(&self, value: Value) -> Fact {
        match self.state.known[value].same {
            UNVISITED => self.fact_ahead(value),
            same => self.fact(same),
        }
    }
}
