//! One walk of the dominator tree that folds constants, applies the rewrite rules, numbers values, forwards stores to
//! loads and decides branches. Each of these feeds the others, and each has its own file.
//!
//! Operands are visited before their uses, so every instruction is seen once, with final operands. What is replaced
//! leaves its block; what only becomes unused is left to `dead-code`.

mod addresses;
mod bytes;
mod conditions;
mod control;
mod counters;
mod divide;
mod facts;
mod memory;
mod numbering;
mod rules;

use aloop_ir::eval::evaluate;
use aloop_ir::{Block, Function, Inst, Op, Position, Table, Type, Typing, Value};

use self::conditions::Assumption;
use self::control::Exit;
use self::facts::Fact;
use self::memory::Memory;
use self::numbering::Numbering;
use crate::cost::is_trivial;
use crate::graph::{Graph, keep_only_edge};
use crate::pipeline::Context;

/// How deeply the results of rules are rewritten in turn. It bounds the work for one instruction.
const MAX_REWRITE_DEPTH: u32 = 6;

const UNVISITED: Value = Value(u32::MAX);

#[derive(Clone, Copy)]
struct Known {
    /// What holds at the current point of the walk.
    fact: Fact,
    /// The value that replaces this one everywhere; often itself.
    same: Value,
    /// Itself, or the constant that it equals at the current point.
    here: Value,
    /// One more than the index of the latest assumption about it.
    assumed: u32,
    /// The address of an earlier access that is this value plus a constant, and the access's block.
    anchor: Option<(Value, Block)>,
}

#[derive(Default)]
pub(crate) struct Scratch {
    known: Table<Value, Known>,
    assumptions: Vec<Assumption>,
    /// For each open level of the dominator tree, the number of assumptions made above it.
    scopes: Vec<usize>,
    numbering: Numbering,
    memory: Memory,
    exits: Table<Block, Exit>,
    input: Vec<Value>,
    output: Vec<Value>,
}

struct Walk<'a> {
    func: &'a mut Function,
    graph: &'a Graph,
    state: &'a mut Scratch,
    block: Block,
    /// The position of the instruction being visited, which its replacements inherit.
    position: Position,
    depth: u32,
    /// The i32 and the i64 zero.
    zeros: [Value; 2],
    machine_idioms: bool,
}

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    let (graph, state) = (cx.graph.complete(func), &mut cx.scratch.simplify);
    let zeros = [func.zero(Type::I32), func.zero(Type::I64)];
    state.known.clear();
    state.assumptions.clear();
    state.scopes.clear();
    state.exits.refill(func.blocks.len(), Exit::Unvisited);
    state.numbering.reset(graph.cfg.order().iter().map(|&block| func[block].insts.len()).sum());
    state.memory.reset(func, graph);
    let (position, machine_idioms) = (Position::default(), cx.costs.machine_idioms);
    let mut walk = Walk { func, graph, state, block: Function::ENTRY, position, depth: 0, zeros, machine_idioms };
    walk.learn_new_values();
    graph.dominators.preorder().iter().for_each(|&block| walk.visit_block(block));

    // Edges keep their places during the walk, since the lists of predecessors refer to them.
    let mut decided = false;
    for (block, &exit) in state.exits.iter() {
        match exit {
            Exit::Swapped => cx.graph.cfg.swap_edges(func, block),
            Exit::Only(edge) => keep_only_edge(func, block, edge as usize),
            _ => {}
        }
        decided |= matches!(exit, Exit::Only(_));
    }
    if decided {
        cx.graph.invalidate();
        cx.due.blocks = true;
    }
    cx.due.dead_code = true;
}

impl Walk<'_> {
    fn visit_block(&mut self, block: Block) {
        self.block = block;
        self.leave_scopes(self.graph.dominators.depth(block) as usize);
        if !self.enter_block() {
            self.state.exits[block] = Exit::Unreachable;
            return;
        }
        let mut input = std::mem::take(&mut self.state.input);
        input.extend_from_slice(&self.func[block].insts);
        input.drain(..).for_each(|value| self.visit(value));
        self.state.input = input;
        self.state.memory.leave_block(block, &mut self.state.output);
        let insts = &mut self.func[block].insts;
        insts.clear();
        insts.extend_from_slice(&self.state.output);
        self.state.output.clear();
    }

    #[inline]
    fn visit(&mut self, value: Value) {
        self.position = self.func.position(value);
        let mut inst = self.func[value];
        inst.args_mut().iter_mut().for_each(|arg| *arg = self.current(*arg));
        let same = match inst.op.info().typing {
            Typing::Load => self.load(inst, value),
            Typing::Store => return self.store(inst, value),
            Typing::Special if inst.op == Op::Offset => self.offset(inst, value),
            Typing::Special => return self.special(inst, value),
            _ => self.compute(inst, Some(value)),
        };
        self.state.known[value].same = same;
    }

    /// The best name for a visited value at this point.
    #[inline]
    fn current(&self, value: Value) -> Value {
        self.state.known[self.state.known[value].same].here
    }

    #[inline]
    fn fact(&self, value: Value) -> Fact {
        self.state.known[value].fact
    }

    fn learn_new_values(&mut self) {
        for value in (self.state.known.len()..self.func.value_count()).map(|index| Value(index as u32)) {
            let inst = &self.func[value];
            let fact = self.func.int_constant(value).map_or(Fact::any(inst.ty), Fact::exactly);
            let same = if inst.op.is_constant() { value } else { UNVISITED };
            self.state.known.push(Known { fact, same, here: value, assumed: 0, anchor: None });
        }
    }

    fn constant(&mut self, ty: Type, bits: i64) -> Value {
        let value = self.func.constant(ty, bits);
        self.learn_new_values();
        value
    }

    /// The value of a new pure instruction.
    fn build(&mut self, inst: Inst) -> Value {
        self.depth += 1;
        let value = self.compute(inst, None);
        self.depth -= 1;
        value
    }

    fn unary(&mut self, op: Op, ty: Type, operand: Value) -> Value {
        self.build(Inst::new(op, ty, &[operand]))
    }

    /// An operation on two values of the result's type.
    fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.build(Inst::new(op, self.func.ty(left), &[left, right]))
    }

    fn binary_constant(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.constant(self.func.ty(left), right);
        self.binary(op, left, right)
    }

    /// The value of an instruction that depends on its operands alone. It goes in `place` if it is still needed.
    fn compute(&mut self, mut inst: Inst, place: Option<Value>) -> Value {
        // The evaluator and the rules know no wide vectors.
        if inst.ty.is_wide() {
            let fact = Fact::of(&inst, |arg| self.fact(arg));
            return self.number(inst, 0, place, fact);
        }
        if matches!(self.func[inst.arg(0)].op, Op::Const | Op::VConst) {
            if let Some(folded) = self.fold(&inst) {
                return folded;
            } else if inst.op.commutes() {
                inst.args_mut().swap(0, 1);
            }
        }
        let fact = Fact::of(&inst, |arg| self.fact(arg));
        if fact.low == fact.high && inst.op.is_pure() {
            return self.constant(inst.ty, fact.low);
        }
        if self.depth < MAX_REWRITE_DEPTH
            && let Some(simpler) = self.rewrite(inst)
        {
            return simpler;
        }
        let stamp = if is_trivial(self.func, &inst) { self.state.memory.stretch() } else { 0 };
        let value = self.number(inst, stamp, place, fact);
        if inst.op.can_trap() {
            self.state.memory.observe_all();
        }
        value
    }

    fn fold(&mut self, inst: &Inst) -> Option<Value> {
        let mut operands = [0; 3];
        for (&arg, bits) in inst.args().iter().zip(&mut operands) {
            *bits = self.func.constant_value(arg)?;
        }
        let bits = evaluate(inst, self.func.ty(inst.arg(0)), operands).ok().filter(|_| inst.ty != Type::Ref)?;
        let value = self.func.constant_from(inst.ty, bits);
        self.learn_new_values();
        Some(value)
    }

    #[inline]
    fn rewrite(&mut self, inst: Inst) -> Option<Value> {
        let special = match inst.op {
            Op::DivS | Op::DivU | Op::RemS | Op::RemU => self.divide(inst),
            Op::Select => self.truth(inst.arg(0)).map(|holds| inst.arg(if holds { 1 } else { 2 })),
            Op::Or if self.machine_idioms => self.swap_bytes(inst),
            Op::Eq | Op::Ne if let Some(is_equal) = self.compare_addresses(&inst) => {
                Some(self.constant(Type::I32, (is_equal == (inst.op == Op::Eq)).into()))
            }
            Op::Bitcast if self.is_address(inst.arg(0)) && matches!(inst.ty, Type::I64 | Type::Ref) => {
                let address = self.func.address_as(inst.arg(0), inst.ty);
                self.learn_new_values();
                Some(address)
            }
            Op::Eq | Op::Ne | Op::LtS | Op::LtU | Op::LeS | Op::LeU => {
                self.compare(&inst).map(|holds| self.constant(Type::I32, holds.into()))
            }
            _ => None,
        };
        special.or_else(|| rules::rewrite(self, inst))
    }

    /// An earlier instruction that is equal and has the same stamp, or else this one.
    #[inline]
    fn number(&mut self, inst: Inst, stamp: u32, place: Option<Value>, fact: Fact) -> Value {
        match self.state.numbering.find(self.func, &self.graph.dominators, self.block, inst, stamp) {
            Ok(earlier) => earlier,
            Err(vacancy) => {
                let value = place.unwrap_or_else(|| {
                    let value = self.func.create(inst, self.position);
                    self.learn_new_values();
                    value
                });
                self.state.numbering.insert(vacancy, value, self.block, stamp);
                self.state.known[value].fact = fact;
                self.keep(inst, value);
                value
            }
        }
    }

    #[inline]
    fn keep(&mut self, inst: Inst, value: Value) {
        self.func[value] = inst;
        self.state.known[value].same = value;
        self.state.output.push(value);
    }
}
