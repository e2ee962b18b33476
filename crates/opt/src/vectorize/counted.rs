//! Puts a vector loop before a counted one-block loop.
//!
//! ```text
//! preheader -> checks -> setup -> vector loop -> finish -> scalar loop
//! ```
//!
//! If a check fails, the scalar loop does all the work. Otherwise it does what is left, which is always at least its
//! last round, so the values that are used after it keep their names.

use aloop_ir::{Access, Block, Edge, Function, Inst, Op, Position, Type, Value, ValueList};

use super::guard::Guard;
use super::pack::Sink;
use super::plan::{Plan, Reduction, Shape};
use super::{Cursor, Scalar, vector_inst};
use crate::graph::append_jump;
use crate::loops::SimpleLoop;
use crate::pipeline::Context;

const MAX_LOOP_SIZE: usize = 100;

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.costs.vectors {
        return;
    }
    let (graph, before) = (cx.graph.complete(func), func.blocks.len());
    for each in graph.loops.all() {
        if let Some(simple) = SimpleLoop::new(func, graph, each, MAX_LOOP_SIZE)
            && let Some(plan) = Plan::new(func, simple)
        {
            vectorize(func, simple, &plan);
        }
    }
    if func.blocks.len() > before {
        cx.graph.invalidate();
        (cx.due.simplify, cx.due.dead_code) = (true, true);
    }
}

fn vectorize(func: &mut Function, simple: SimpleLoop, plan: &Plan) {
    func[simple.preheader].insts.pop();
    let entry = func[simple.preheader].edges.pop().expect("a preheader ends in a jump");
    let params = func[simple.block].params.clone();
    let names = params.iter().copied().zip(entry.args.iter().copied()).collect();
    let fallback = func.add_block();
    append_jump(func, fallback, entry.clone());
    let mut guard = Guard { cursor: Cursor { func, block: simple.preheader }, shape: &plan.shape, names };
    let (count, conditions) = guard.count(plan.rounds);
    conditions.into_iter().for_each(|condition| require(&mut guard.cursor, condition, fallback));
    guard.memory_conditions(count).into_iter().for_each(|condition| require(&mut guard.cursor, condition, fallback));
    let Guard { cursor: mut setup, names: first_names, .. } = guard;
    let vector_rounds = setup.binary_constant(Op::ShrU, count, plan.rounds.ilog2().into());

    // The vector loop has the scalar one's parameters, with a vector for each reduction, and a count of its own.
    let (setup, [body, finish]) = (setup.block, [(); 2].map(|()| func.add_block()));
    let mut initial = entry.args.clone();
    plan.reductions.iter().for_each(|reduction| initial[reduction.index] = func.zero(Type::V128));
    initial.push(vector_rounds);
    let mut carried: ValueList = initial.iter().map(|&value| func.add_param(body, func.ty(value))).collect();
    let names = params.iter().copied().zip(carried.iter().copied()).collect();
    let mut sink =
        Emitter { func, shape: &plan.shape, rounds: plan.rounds, blocks: [body, setup], names: [names, first_names] };
    let values = plan.packs.emit(&mut sink);
    for &(first, pack) in &plan.stores {
        let (address, offset, access) = sink.place(first);
        sink.push(Inst::store(Op::Store, address, values[pack.0], offset, access), false);
    }
    append_jump(func, setup, Edge::new(body, &initial));

    let mut cursor = Cursor { func, block: body };
    for (&param, next) in params.iter().zip(&mut carried) {
        if let Some(form) = plan.shape.evolution.form(cursor.func, param) {
            *next = cursor.binary_constant(Op::Add, *next, form.stride.wrapping_mul(plan.rounds.into()));
        }
    }
    for Reduction { index, op, lane, packs } in &plan.reductions {
        let op =
            [(Op::Add, Op::VAdd), (Op::Or, Op::VOr)].iter().find(|pair| pair.0 == *op).map_or(Op::VXor, |pair| pair.1);
        carried[*index] =
            packs.iter().fold(carried[*index], |sum, pack| cursor.push(vector_inst(op, *lane, &[sum, values[pack.0]])));
    }
    let left = cursor.binary_constant(Op::Add, carried[params.len()], -1);
    carried[params.len()] = left;
    cursor.push(Inst::new(Op::Branch, Type::Void, &[left]));
    cursor.func[body].edges.extend([Edge::new(body, &carried), finish.into()]);

    cursor.block = finish;
    for reduction in &plan.reductions {
        carried[reduction.index] =
            merge_lanes(&mut cursor, reduction, entry.args[reduction.index], carried[reduction.index]);
    }
    append_jump(func, finish, Edge::new(simple.block, &carried[..params.len()]));
}

/// Goes on in a new block if the condition holds.
fn require(cursor: &mut Cursor<'_>, condition: Value, otherwise: Block) {
    let next = cursor.func.add_block();
    cursor.push(Inst::new(Op::Branch, Type::Void, &[condition]));
    cursor.func[cursor.block].edges.extend([next.into(), otherwise.into()]);
    cursor.block = next;
}

fn merge_lanes(
    cursor: &mut Cursor<'_>,
    &Reduction { op, lane, .. }: &Reduction,
    initial: Value,
    vector: Value,
) -> Value {
    (0..lane.count(Type::V128) as u8).fold(initial, |sum, index| {
        let term =
            cursor.push(Inst::new(Op::VExtract, lane.scalar(), &[vector]).with_lane(lane).with_lane_index(index));
        cursor.binary(op, sum, term)
    })
}

struct Emitter<'a> {
    func: &'a mut Function,
    shape: &'a Shape,
    rounds: u32,
    /// The vector loop, and the block before it.
    blocks: [Block; 2],
    /// The names in those blocks for the values of the first scalar round.
    names: [Vec<(Value, Value)>; 2],
}

impl Emitter<'_> {
    fn cursor(&mut self, given: bool) -> Cursor<'_> {
        Cursor { func: self.func, block: self.blocks[usize::from(given)] }
    }

    fn restate(&mut self, value: Value, given: bool) -> Value {
        let block = self.blocks[usize::from(given)];
        let push = |func: &mut Function, inst| func.append(block, inst, Position::default());
        self.shape.evolution.restate(self.func, &mut self.names[usize::from(given)], value, &push)
    }
}

impl Sink for Emitter<'_> {
    fn func(&mut self) -> &mut Function {
        self.func
    }

    fn push(&mut self, inst: Inst, given: bool) -> Value {
        self.cursor(given).push(inst)
    }

    fn scalar(&mut self, Scalar { round, value }: Scalar, given: bool) -> Value {
        let Some(form) = self.shape.evolution.form(self.func, value) else {
            let mut load = self.func[value];
            load.args_mut()[0] = self.restate(load.arg(0), given);
            return self.push(load, given);
        };
        let (first, added) = (self.restate(value, given), form.stride.wrapping_mul(round.into()));
        if added == 0 { first } else { self.cursor(given).binary_constant(Op::Add, first, added) }
    }

    /// The guard has shown that nothing wraps or traps, so a whole stream shares the lowest of its addresses.
    fn place(&mut self, access: Scalar) -> (Value, i32, Access) {
        let (stream, distance) = self.shape.position(access).expect("every access is in a stream");
        let stream = &self.shape.streams[stream];
        let (lowest, below) = (self.func[stream.members[0].0], stream.form.stride.min(0) * i64::from(self.rounds - 1));
        let address = self.restate(lowest.arg(0), false);
        let address = self.cursor(false).binary_constant(Op::Add, address, below);
        (address, lowest.offset() + (distance - below) as i32, Access::new(stream.region))
    }
}
