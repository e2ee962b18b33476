//! The checks before a vector loop: that it has rounds to run, that none of them traps, and that what one stream
//! writes no other touches.

use aloop_ir::{Access, Function, Inst, Op, Position, Type, Value};

use super::Cursor;
use super::plan::{Addressing, Shape, Stream, Test};

/// With fewer vector rounds than this, the checks cost more than they save.
pub(super) const MIN_VECTOR_ROUNDS: u32 = 3;

pub(super) struct Guard<'a> {
    pub cursor: Cursor<'a>,
    pub shape: &'a Shape,
    /// The loop's values in its first round.
    pub names: Vec<(Value, Value)>,
}

impl Guard<'_> {
    fn first_value(&mut self, value: Value) -> Value {
        let block = self.cursor.block;
        let push = |func: &mut Function, inst| func.append(block, inst, Position::default());
        self.shape.evolution.restate(self.cursor.func, &mut self.names, value, &push)
    }

    /// As an i64, a number of rounds that surely go round again; and conditions for that to be so, and to be enough.
    pub fn count(&mut self, rounds: u32) -> (Value, Vec<Value>) {
        let Test { op, left, right, speed } = self.shape.test;
        let (left, right, cursor) = (self.first_value(left), self.first_value(right), &mut self.cursor);
        let gap = cursor.binary(Op::Sub, right, left);
        let count = cursor.binary_constant(Op::DivU, gap, speed);
        let count = cursor.resize(count, Type::I64);
        let spare = cursor.binary_constant(Op::Sub, count, (MIN_VECTOR_ROUNDS * rounds).into());
        let mut conditions = vec![cursor.binary_constant(Op::LtU, spare, i32::MAX.into())];
        conditions.extend((op != Op::Ne).then(|| cursor.binary(op, left, right)));
        (count, conditions)
    }

    pub fn memory_conditions(&mut self, count: Value) -> Vec<Value> {
        let streams = &self.shape.streams;
        let last_round = self.cursor.binary_constant(Op::Add, count, -1);
        let ranges: Vec<[Value; 2]> = streams.iter().map(|stream| self.range(stream, last_round)).collect();
        let (cursor, mut conditions) = (&mut self.cursor, Vec::new());
        for (index, (stream, &[start, end])) in streams.iter().zip(&ranges).enumerate() {
            if let Some(extent) = cursor.func.extent.filter(|_| stream.addressing != Addressing::Absolute) {
                let (context, access) = (cursor.func.context(), Access::new(extent.region).speculatable());
                let mapped = cursor.push(Inst::load(Op::Load, Type::I64, context, extent.offset, access));
                conditions.push(cursor.binary(Op::LeS, end, mapped));
                // An access that lies below its own offset has wrapped, and is not where its neighbours are.
                let floors =
                    stream.members.iter().map(|&(access, above)| i64::from(cursor.func[access].offset()) - above);
                let floor = cursor.func.constant(Type::I64, floors.fold(0, i64::max));
                conditions.push(cursor.binary(Op::LeS, floor, start));
            }
            for (other, &[other_start, other_end]) in streams.iter().zip(&ranges).take(index) {
                if (stream.is_written || other.is_written) && stream.region == other.region {
                    let [below, above] =
                        [(end, other_start), (other_end, start)].map(|(a, b)| cursor.binary(Op::LeS, a, b));
                    conditions.push(cursor.binary(Op::Or, below, above));
                }
            }
        }
        conditions
    }

    /// The bytes that a stream touches, as distances from the context.
    fn range(&mut self, stream: &Stream, last_round: Value) -> [Value; 2] {
        let lowest = self.cursor.func[stream.members[0].0];
        let (address, cursor) = (self.first_value(lowest.arg(0)), &mut self.cursor);
        let distance = match stream.addressing {
            Addressing::Narrow => cursor.resize(address, Type::I64),
            // Without an extent every stream is absolute, and there may be no context.
            _ if cursor.func.extent.is_none() => address,
            _ => {
                let context = cursor.func.context();
                cursor.binary(Op::Sub, address, context)
            }
        };
        let first = cursor.binary_constant(Op::Add, distance, lowest.offset().into());
        let travel = cursor.binary_constant(Op::Mul, last_round, stream.form.stride);
        let last = cursor.binary(Op::Add, first, travel);
        let (start, top) = if stream.form.stride < 0 { (last, first) } else { (first, last) };
        let ends = stream.members.iter().map(|&(access, above)| above + i64::from(cursor.func.access_bytes(access)));
        [start, cursor.binary_constant(Op::Add, top, ends.fold(0, i64::max))]
    }
}
