//! Arranges each block's instructions as trees on the operand stack.
//!
//! A block is read backwards. An operand is computed right where it is first needed, if that moves it past nothing
//! whose order matters; with other uses it is also kept in a local. All else is a root, and stays where it was.

use std::ops::Range;

use aloop_ir::{Block, Effects, Function, Op, Table, TrapCode, Type, Typing, Value, ValueList};

use super::order::Order;

/// The most instructions with effects that one is moved past.
const MAX_PASSED: usize = 16;

/// The bytes of a `local.get` or `local.set`.
const LOCAL_BYTES: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Constant(Value),
    Get(Value),
    Set(Value),
    Tee(Value),
    Drop,
    /// An instruction whose [`operands`] are on the stack.
    Compute(Value),
    /// The same, with the two operands the other way round.
    Swapped(Value),
    /// What follows, up to the block's end, is the operands of a `try_call`.
    Try,
}

pub(super) struct Code {
    pub steps: Vec<Step>,
    /// Each block's steps, which leave the operands of its terminator on the stack.
    ranges: Table<Block, Range<usize>>,
    uses: Table<Value, u32>,
}

impl Code {
    pub fn new(func: &Function, order: &Order) -> Self {
        let uses = count_uses(func, order);
        let ranges = Table::filled(func.blocks.len(), 0..0);
        let places = Table::filled(func.value_count(), Place::default());
        let code = Self { steps: Vec::new(), ranges, uses };
        let mut stacker = Stacker { func, code, places, effects: Vec::new(), work: Vec::new(), pooled: Vec::new() };
        stacker.pool_constants(order);
        order.blocks.iter().for_each(|&block| stacker.arrange(block));
        stacker.code
    }

    pub fn of(&self, block: Block) -> &[Step] {
        &self.steps[self.ranges[block].clone()]
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.uses[value] > 0
    }
}

/// What an instruction takes from the stack, in order. The rest of its operands are immediates.
fn operands(func: &Function, value: Value) -> ValueList {
    let all = func.operands(value);
    match (func[value].op, all) {
        (Op::Select | Op::VSelect, &[condition, chosen, otherwise]) => [chosen, otherwise, condition][..].into(),
        (Op::VShuffle, _) => all[..2].into(),
        (Op::Result, _) => ValueList::new(),
        _ if tests_zero(func, value) => all[..1].into(),
        (op, [address, rest @ ..]) if (op.is_load() || op.is_store()) && func[*address].op == Op::Context => {
            rest.into()
        }
        _ => all.into(),
    }
}

/// Whether it is an `eq` or `ne` with zero, which takes just its first operand.
pub(super) fn tests_zero(func: &Function, value: Value) -> bool {
    matches!(func[value].op, Op::Eq | Op::Ne) && func.constant_value(func[value].arg(1)) == Some(0)
}

/// Counts only the uses by instructions that are needed themselves.
fn count_uses(func: &Function, order: &Order) -> Table<Value, u32> {
    let mut uses = Table::filled(func.value_count(), 0);
    for &block in order.blocks.iter().rev() {
        let args = func[block].edges.iter().flat_map(|edge| &edge.args);
        args.filter(|&&arg| !func[arg].op.is_constant()).for_each(|&arg| uses[arg] += 1);
        for &value in func[block].insts.iter().rev() {
            if is_needed(func, &uses, value) {
                operands(func, value).into_iter().for_each(|operand| uses[operand] += 1);
            }
        }
    }
    uses
}

fn is_needed(func: &Function, uses: &Table<Value, u32>, value: Value) -> bool {
    uses[value] > 0 || func[value].op.is_terminator() || func.effects(value).is_observable()
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// One more than its index in the current block, until it has been arranged.
    index: u32,
    /// The uses in the current block that have not been arranged.
    uses_left: u32,
    /// Whether it is a constant that waits in a local.
    is_pooled: bool,
}

struct Stacker<'a> {
    func: &'a Function,
    code: Code,
    places: Table<Value, Place>,
    /// The instructions with effects that have not been arranged, in order.
    effects: Vec<Value>,
    work: Vec<Value>,
    pooled: Vec<Value>,
}

impl Stacker<'_> {
    /// A long constant with several uses is written once.
    fn pool_constants(&mut self, order: &Order) {
        let func = self.func;
        for &value in order.blocks.iter().flat_map(|&block| &func[block].insts) {
            for &operand in func.operands(value).iter().filter(|&&operand| func[operand].op.is_constant()) {
                let bytes = match func.ty(operand) {
                    Type::V128 => 18,
                    Type::F64 => 9,
                    Type::I64 if func.int_constant(operand).is_some_and(|it| it.unsigned_abs() >> 48 != 0) => 9,
                    _ => continue,
                };
                let saves = self.code.uses[operand].saturating_mul(bytes - LOCAL_BYTES) > bytes + 2 * LOCAL_BYTES;
                if saves && !std::mem::replace(&mut self.places[operand].is_pooled, true) {
                    self.pooled.push(operand);
                }
            }
        }
    }

    fn arrange(&mut self, block: Block) {
        let (func, start) = (self.func, self.code.steps.len());
        let insts = &func[block].insts;
        for (&value, index) in insts.iter().zip(1..).filter(|&(&it, _)| is_needed(func, &self.code.uses, it)) {
            operands(func, value).into_iter().for_each(|operand| self.places[operand].uses_left += 1);
            self.places[value] = Place { index, ..Place::default() };
            let Effects { reads, writes, may_trap, .. } = func.effects(value);
            if may_trap || !reads.union(writes).is_empty() {
                self.effects.push(value);
            }
        }
        for (index, &root) in insts.iter().enumerate().rev() {
            if self.places[root].index == 0 || func[root].op == Op::Result && self.is_sole_result(root) {
                continue;
            }
            self.effects.pop_if(|last| *last == root);
            match func[root].op {
                Op::Result => continue,
                Op::Call => self.keep_results(root, &insts[index + 1..]),
                _ if func.ty(root) != Type::Void => self.keep(Some(root)),
                _ => {}
            }
            self.compute(root);
            while let Some(operand) = self.work.pop() {
                // A handler must not catch what its call's operands throw.
                self.supply(operand, func[root].op != Op::TryCall);
            }
            self.code.steps.extend((func[root].op == Op::TryCall).then_some(Step::Try));
        }
        for constant in self.pooled.drain(..) {
            self.code.steps.extend([Step::Set(constant), Step::Constant(constant)]);
        }
        self.code.steps[start..].reverse();
        self.code.ranges[block] = start..self.code.steps.len();
    }

    fn is_sole_result(&self, result: Value) -> bool {
        self.func.call_site(self.func[result].arg(0)).signature.results.len() == 1
    }

    fn keep(&mut self, value: Option<Value>) {
        self.code.steps.push(value.filter(|&value| self.code.is_used(value)).map_or(Step::Drop, Step::Set));
    }

    fn keep_results(&mut self, call: Value, after: &[Value]) {
        let func = self.func;
        let mut results = vec![None; func.call_site(call).signature.results.len()];
        for &result in after.iter().take_while(|&&next| func[next].op == Op::Result) {
            results[func[result].result_index() as usize] = Some(result);
            self.places[result].index = 0;
        }
        results.into_iter().for_each(|result| self.keep(result));
    }

    /// Adds an instruction, and asks for its operands.
    fn compute(&mut self, value: Value) {
        let (op, mut operands) = (self.func[value].op, operands(self.func, value));
        let can_swap = op.commutes() || matches!(op.info().typing, Typing::IntCompare | Typing::FloatCompare);
        // Operands that come in the order of their definitions need not overtake each other.
        let swaps = can_swap
            && matches!(operands[..], [left, right] if (1..self.places[left].index).contains(&self.places[right].index));
        if swaps {
            operands.swap(0, 1);
        }
        if !op.is_terminator() {
            self.code.steps.push(if swaps { Step::Swapped(value) } else { Step::Compute(value) });
        }
        self.places[value].index = 0;
        self.work.extend(operands);
    }

    fn supply(&mut self, value: Value, may_compute: bool) {
        let (inst, place) = (&self.func[value], &mut self.places[value]);
        place.uses_left -= 1;
        if inst.op.is_constant() && !place.is_pooled {
            return self.code.steps.push(Step::Constant(value));
        }
        let is_first_use = place.index > 0 && place.uses_left == 0;
        let source = if inst.op == Op::Result { inst.arg(0) } else { value };
        if may_compute && is_first_use && (source == value || self.is_sole_result(value)) && self.take_effect(source) {
            self.code.steps.extend((self.code.uses[value] > 1).then_some(Step::Tee(value)));
            self.places[value].index = 0;
            self.compute(source);
        } else {
            self.code.steps.push(Step::Get(value));
        }
    }

    /// Whether an instruction can move past all that has not been arranged. If so, it no longer stands in the way.
    fn take_effect(&mut self, value: Value) -> bool {
        let (func, own) = (self.func, self.func.effects(value));
        if !own.may_trap && own.reads.union(own.writes).is_empty() {
            return true;
        }
        for (index, &other) in self.effects.iter().enumerate().rev().take(MAX_PASSED) {
            if other == value {
                self.effects.remove(index);
                return true;
            }
            let later = func.effects(other);
            let blocks = |first: Effects, second: Effects| {
                first.writes.intersects(second.reads.union(second.writes))
                    || first.may_trap && !second.writes.is_empty()
            };
            let traps_alike = load_trap(func, value).is_some_and(|code| load_trap(func, other) == Some(code));
            if blocks(own, later) || blocks(later, own) || own.may_trap && later.may_trap && !traps_alike {
                return false;
            }
        }
        false
    }
}

fn load_trap(func: &Function, value: Value) -> Option<TrapCode> {
    func[value].op.is_load().then(|| func[value].access().trap())?
}
