//! The ends of blocks: which edges can be taken, and what arrives along them. Also calls and checks.

use aloop_ir::analysis::Predecessor;
use aloop_ir::{Function, Inst, Op, RegionSet, Typing, Value};

use super::facts::Fact;
use super::{UNVISITED, Walk};

/// What becomes of a block's edges.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Exit {
    Unvisited,
    Unreachable,
    Kept,
    /// The branch now tests the opposite.
    Swapped,
    Only(u32),
}

impl Walk<'_> {
    fn can_take(&self, from: &Predecessor) -> bool {
        match self.state.exits[from.block] {
            Exit::Unreachable => false,
            Exit::Only(edge) => edge == from.edge,
            _ => true,
        }
    }

    /// Sets up the state at the start of the current block, and tells whether it can be reached.
    pub(super) fn enter_block(&mut self) -> bool {
        let (block, dominators) = (self.block, &self.graph.dominators);
        if block == Function::ENTRY {
            self.func[block].params.iter().for_each(|&param| self.state.known[param].same = param);
            return true;
        }
        let predecessors = self.graph.cfg.predecessors(block);
        let mut entries =
            predecessors.iter().filter(|from| self.can_take(from) && !dominators.dominates(block, from.block));
        let Some(&first) = entries.next().filter(|_| self.state.exits[dominators.parent(block)] != Exit::Unreachable)
        else {
            return false;
        };
        let is_only_entry = entries.next().is_none();
        let state = &mut *self.state;
        let visited = predecessors.iter().filter(|from| match state.exits[from.block] {
            Exit::Unvisited | Exit::Unreachable => false,
            Exit::Only(edge) => edge == from.edge,
            Exit::Kept | Exit::Swapped => true,
        });
        state.memory.enter_block(self.graph, block, visited.map(|from| from.block));
        (0..self.func[block].params.len()).for_each(|index| self.merge_arguments(index));

        let (exit, last) = (self.state.exits[first.block], self.func[self.func[first.block].terminator()]);
        if is_only_entry && last.op == Op::Branch && matches!(exit, Exit::Kept | Exit::Swapped) {
            self.assume(last.arg(0), (first.edge == 0) == (exit == Exit::Kept));
        }
        true
    }

    /// Replaces a parameter that always gets one value. Any other is known as well as all its arguments are.
    fn merge_arguments(&mut self, index: usize) {
        let param = self.func[self.block].params[index];
        let mut merged: Option<(Value, Fact)> = None;
        for from in self.graph.cfg.predecessors(self.block).iter().filter(|from| self.can_take(from)) {
            let arg = self.func[from.block].edges[from.edge as usize].args[index];
            let same = self.state.known[arg].same;
            let (value, fact) = if arg == param {
                continue;
            } else if same == UNVISITED
                || self.func[same].op == Op::Param && self.state.exits[from.block] == Exit::Unvisited
            {
                (param, self.fact_ahead(arg))
            } else {
                (same, self.fact(same))
            };
            merged = Some(merged.map_or((value, fact), |(others, so_far)| {
                (if others == value { value } else { param }, so_far.union(fact))
            }));
        }
        let (same, mut fact) = merged.unwrap_or((param, self.fact(param)));
        if let Ok(edges) = self.graph.cfg.predecessors(self.block).try_into() {
            fact = self.counter_range(index, edges).map_or(fact, |range| fact.intersection(range));
        }
        let known = &mut self.state.known[param];
        (known.same, known.fact) = (same, fact);
    }

    /// What the operation alone tells of a value that the walk has not reached.
    pub(super) fn fact_ahead(&self, value: Value) -> Fact {
        let operand = |arg| self.func.int_constant(arg).map_or(Fact::any(self.func.ty(arg)), Fact::exactly);
        Fact::of(&self.func[value], operand)
    }

    pub(super) fn special(&mut self, mut inst: Inst, value: Value) {
        if inst.op.has_operand_list() {
            for index in 0..self.func.operands(value).len() {
                self.func.operands_mut(value)[index] = self.current(self.func.operands(value)[index]);
            }
        }
        let mut exit = Exit::Kept;
        match inst.op {
            Op::TrapIf => {
                if let (condition, false) = self.bare_condition(inst.arg(0)) {
                    inst.args_mut()[0] = condition;
                }
                if self.truth(inst.arg(0)) == Some(false) {
                    return;
                }
                self.state.memory.observe_all();
                self.assume(inst.arg(0), false);
            }
            Op::Branch => {
                let (condition, is_negated) = self.bare_condition(inst.arg(0));
                inst.args_mut()[0] = condition;
                exit = match self.truth(condition) {
                    Some(holds) => Exit::Only((holds == is_negated).into()),
                    None if is_negated => Exit::Swapped,
                    None => Exit::Kept,
                };
            }
            Op::Switch => exit = self.only_case(value, self.fact(inst.arg(0))).map_or(Exit::Kept, Exit::Only),
            op if op.is_call() => self.state.memory.call(self.func.call_site(value).writes),
            op if op.is_atomic() => self.state.memory.call(RegionSet::ALL),
            Op::StackAllocate => self.state.memory.observe_all(),
            _ => {}
        }
        self.keep(inst, value);
        if inst.op.is_terminator() {
            self.state.exits[self.block] = exit;
            self.rename_arguments();
        }
    }

    /// A value keeps its name on an edge even where it is known, or parameters that merely pass it on would stay.
    fn rename_arguments(&mut self) {
        let mut edges = std::mem::take(&mut self.func[self.block].edges);
        for arg in edges.iter_mut().flat_map(|edge| &mut edge.args) {
            let same = self.state.known[*arg].same;
            *arg = if self.func[same].op.info().typing == Typing::IntCompare { self.current(same) } else { same };
        }
        self.func[self.block].edges = edges;
    }

    /// Strips what does not change whether a value is zero, and tells whether that turned the answer round.
    fn bare_condition(&self, mut condition: Value) -> (Value, bool) {
        let mut is_negated = false;
        // Rules have already shortened longer chains.
        for _ in 0..3 {
            let inst = &self.func[condition];
            match inst.op {
                Op::Eq | Op::Ne if self.zeros.contains(&inst.arg(1)) => is_negated ^= inst.op == Op::Eq,
                Op::Zext | Op::Sext => {}
                Op::Wrap if self.fact(inst.arg(0)).ones >> 32 == 0 => {}
                _ => break,
            }
            condition = inst.arg(0);
        }
        (condition, is_negated)
    }

    fn only_case(&self, switch: Value, index: Fact) -> Option<u32> {
        let table = self.func.switch_table(switch);
        let entry = |end: i64| (end as u32 as usize).min(table.len() - 1);
        let cases = if index.low >= 0 || index.high < 0 { &table[entry(index.low)..=entry(index.high)] } else { table };
        cases.iter().all(|&edge| edge == cases[0]).then_some(cases[0])
    }
}
