//! Finds the vector operations that compute a list of scalars, and emits them.
//!
//! A lane may be narrower than its scalar, and then holds its lowest bits. That suits every operation whose lower
//! bits ignore the upper ones. For the rest, the work is done in wider lanes and narrowed.

use aloop_ir::eval::Bits;
use aloop_ir::{Access, Function, Inst, Lane, Op, Type, Value};
use smallvec::SmallVec;

use super::{Scalar, VECTOR_BYTES, lane_of, vector_inst};

/// Bounds the search, and with it the depth of its recursion.
const MAX_STEPS: u32 = 200;

pub(super) type Scalars = SmallVec<[Scalar; 16]>;

/// What the surrounding code knows of the scalars.
pub(super) trait Source {
    /// Whether it is used as it is, in place of being computed in a lane.
    fn is_given(&self, value: Value) -> bool;
    /// How far apart two loads read, or two counters are, if that is a constant.
    fn distance(&self, from: Scalar, to: Scalar) -> Option<i64>;
}

/// Where vector code goes. What is `given` need not be computed again in each round.
pub(super) trait Sink {
    fn func(&mut self) -> &mut Function;
    fn push(&mut self, inst: Inst, given: bool) -> Value;
    fn scalar(&mut self, scalar: Scalar, given: bool) -> Value;
    fn place(&mut self, access: Scalar) -> (Value, i32, Access);
}

#[derive(Clone, Copy)]
pub(super) struct Pack(pub usize);

enum Node {
    Constant(Bits),
    Gather(Lane, Scalars),
    /// A scalar that changes from round to round, in every lane.
    Spread(Lane, Scalar),
    /// The bytes from a load's address, in the lowest lanes.
    Load(Scalar, Type),
    Apply(Op, Lane, SmallVec<[Pack; 3]>),
    Shift(Op, Lane, Pack, Scalar),
}

pub(super) struct Packer<'a, S> {
    func: &'a Function,
    source: &'a S,
    packs: Packs,
    found: Vec<(Lane, Scalars, Pack)>,
    steps: u32,
}

/// Vector operations, each after its operands.
#[derive(Default)]
pub(super) struct Packs {
    nodes: Vec<Node>,
    /// The scalar instructions that they stand for.
    pub covered: Vec<Value>,
}

impl<'a, S: Source> Packer<'a, S> {
    pub fn new(func: &'a Function, source: &'a S) -> Self {
        Self { func, source, packs: Packs::default(), found: Vec::new(), steps: MAX_STEPS }
    }

    pub fn finish(self) -> Packs {
        self.packs
    }

    fn add(&mut self, node: Node) -> Pack {
        self.packs.nodes.push(node);
        Pack(self.packs.nodes.len() - 1)
    }

    fn apply(&mut self, op: Op, lane: Lane, operands: &[Pack]) -> Option<Pack> {
        (!op.has_lane() || op.allows_lane(lane)).then(|| self.add(Node::Apply(op, lane, operands.into())))
    }

    /// Like [`Packer::pack`], but falls back on lanes of twice the width.
    pub fn pack_or_narrow(&mut self, lane: Lane, scalars: &[Scalar]) -> Option<Pack> {
        let before = (self.packs.nodes.len(), self.packs.covered.len(), self.found.len());
        if let pack @ Some(_) = self.pack(lane, scalars) {
            return pack;
        }
        self.packs.nodes.truncate(before.0);
        self.packs.covered.truncate(before.1);
        self.found.truncate(before.2);
        let wide = lane_of(Type::I32, lane.bits() / 4).filter(|wide| wide.bits() <= 32)?;
        let mask = self.add(Node::Constant(assemble(wide, std::iter::repeat((1 << lane.bits()) - 1))));
        let (low, high) = scalars.split_at(scalars.len() / 2);
        let mut half =
            |scalars| self.pack_or_narrow(wide, scalars).and_then(|half| self.apply(Op::VAnd, wide, &[half, mask]));
        let halves = [half(low)?, half(high)?];
        self.apply(Op::VNarrowU, wide, &halves)
    }

    pub fn pack(&mut self, lane: Lane, scalars: &[Scalar]) -> Option<Pack> {
        if let Some(found) = self.found.iter().find(|found| found.0 == lane && found.1[..] == *scalars) {
            return Some(found.2);
        }
        self.steps = self.steps.checked_sub(1)?;
        let (func, first) = (self.func, &self.func[scalars[0].value]);
        let constants: Option<Vec<Bits>> = scalars.iter().map(|it| func.constant_value(it.value)).collect();
        let pack = if let Some(constants) = constants {
            self.add(Node::Constant(assemble(lane, constants.into_iter())))
        } else if scalars.iter().any(|it| func.ty(it.value) != first.ty) {
            return None;
        } else if scalars.iter().all(|it| self.source.is_given(it.value)) {
            self.add(Node::Gather(lane, scalars.into()))
        } else if let Some(series) = self.series(lane, scalars) {
            series
        } else if scalars.iter().all(|it| func[it.value].op == first.op && !self.source.is_given(it.value)) {
            self.packs.covered.extend(scalars.iter().map(|it| it.value));
            if first.op.is_load() { self.load(lane, scalars)? } else { self.operation(lane, scalars)? }
        } else {
            return None;
        };
        self.found.push((lane, scalars.into(), pack));
        Some(pack)
    }

    /// Counters that lie at constant distances from the first.
    fn series(&mut self, lane: Lane, scalars: &[Scalar]) -> Option<Pack> {
        let distance =
            |&to: &Scalar| self.source.distance(scalars[0], to).filter(|_| !self.func[to.value].op.is_load());
        let distances: Vec<i64> = scalars.iter().map(distance).collect::<Option<_>>()?;
        let distances = self.add(Node::Constant(assemble(lane, distances.into_iter().map(|it| it as Bits))));
        let first = self.add(Node::Spread(lane, scalars[0]));
        self.apply(Op::VAdd, lane, &[first, distances])
    }

    fn load(&mut self, lane: Lane, scalars: &[Scalar]) -> Option<Pack> {
        let (first, bytes) = (scalars[0], self.func.access_bytes(scalars[0].value));
        let is_next = |(&it, index): (&Scalar, i64)| self.source.distance(first, it) == Some(index * i64::from(bytes));
        let total = bytes * scalars.len() as u32;
        let ty = [Type::I32, Type::I64, Type::V128].into_iter().find(|ty| ty.bytes() == total)?;
        let mut pack = scalars.iter().zip(0..).all(is_next).then(|| self.add(Node::Load(first, ty)))?;
        let is_signed = matches!(self.func[first.value].op, Op::Load8S | Op::Load16S | Op::Load32S);
        for width in [1, 2, 4].into_iter().filter(|&width| bytes <= width && 8 * width < lane.bits()) {
            pack = self.apply(
                if is_signed { Op::VWidenLowS } else { Op::VWidenLowU },
                lane_of(Type::I32, width)?,
                &[pack],
            )?;
        }
        Some(pack)
    }

    fn operands(&self, scalars: &[Scalar], index: usize) -> Scalars {
        scalars.iter().map(|it| Scalar { value: self.func[it.value].arg(index), ..*it }).collect()
    }

    /// Packs an operand, whose lanes are as wide as `lane` but suit its own type.
    fn operand(&mut self, lane: Lane, scalars: &[Scalar], index: usize) -> Option<Pack> {
        let operands = self.operands(scalars, index);
        let ty = self.func.ty(operands[0].value);
        self.pack(lane_of(ty, lane.bits() / 8).filter(|_| lane.bits() <= ty.bits())?, &operands)
    }

    fn operation(&mut self, lane: Lane, scalars: &[Scalar]) -> Option<Pack> {
        let inst = self.func[scalars[0].value];
        let is_whole = self.func.ty(*inst.args().first()?).bits() == lane.bits();
        let op = match inst.op {
            Op::Zext | Op::Sext | Op::Wrap => return self.operand(lane, scalars, 0),
            Op::Bitcast if is_whole => return self.operand(lane, scalars, 0),
            Op::Sext8 if lane == Lane::I8 => return self.operand(lane, scalars, 0),
            Op::Sext16 if lane.bits() <= 16 => return self.operand(lane, scalars, 0),
            Op::Shl | Op::ShrS | Op::ShrU => return self.shift(lane, scalars, is_whole),
            Op::Select => {
                let mask = self.mask(lane, &self.operands(scalars, 0))?;
                let operands = [mask, self.operand(lane, scalars, 1)?, self.operand(lane, scalars, 2)?];
                return self.apply(Op::VSelect, lane, &operands);
            }
            Op::FromIntS if lane == Lane::F32 && is_whole => Op::VFromIntS,
            op => lanewise(op).or_else(|| comparison(op))?,
        };
        if comparison(inst.op).is_some() {
            let mask = self.mask(lane, scalars)?;
            return self.apply(Op::VNeg, lane, &[mask]);
        }
        let operands: SmallVec<[Pack; 2]> =
            (0..inst.args().len()).map(|index| self.operand(lane, scalars, index)).collect::<Option<_>>()?;
        self.apply(op, lane, &operands)
    }

    fn shift(&mut self, lane: Lane, scalars: &[Scalar], is_whole: bool) -> Option<Pack> {
        let (op, counts) = (self.func[scalars[0].value].op, self.operands(scalars, 1));
        let count = counts[0].value;
        let stays_in_lane = op == Op::Shl
            && self.func.int_constant(count).is_some_and(|count| (0..lane.bits().into()).contains(&count));
        if !(is_whole || stays_in_lane) || !self.source.is_given(count) || counts.iter().any(|it| it.value != count) {
            return None;
        }
        let op = match op {
            Op::Shl => Op::VShl,
            Op::ShrS => Op::VShrS,
            _ => Op::VShrU,
        };
        let operand = self.operand(lane, scalars, 0)?;
        Some(self.add(Node::Shift(op, lane, operand, counts[0])))
    }

    /// Ones in the lanes where a comparison holds.
    fn mask(&mut self, lane: Lane, scalars: &[Scalar]) -> Option<Pack> {
        let first = self.func[scalars[0].value];
        let (op, ty) = (comparison(first.op)?, self.func.ty(first.arg(0)));
        let is_alike = |it: &Scalar| {
            let inst = &self.func[it.value];
            inst.op == first.op && self.func.ty(inst.arg(0)) == ty && !self.source.is_given(it.value)
        };
        let compared = lane_of(ty, ty.bytes()).filter(|it| it.bits() == lane.bits() && scalars.iter().all(is_alike))?;
        let operands = [self.operand(compared, scalars, 0)?, self.operand(compared, scalars, 1)?];
        self.packs.covered.extend(scalars.iter().map(|it| it.value));
        self.apply(op, compared, &operands)
    }
}

fn lanewise(op: Op) -> Option<Op> {
    Some(match op {
        Op::Add | Op::FAdd => Op::VAdd,
        Op::Sub | Op::FSub => Op::VSub,
        Op::Mul | Op::FMul => Op::VMul,
        Op::And => Op::VAnd,
        Op::Or => Op::VOr,
        Op::Xor => Op::VXor,
        Op::FDiv => Op::VDiv,
        Op::FMin => Op::VMin,
        Op::FMax => Op::VMax,
        Op::FNeg => Op::VNeg,
        Op::FAbs => Op::VAbs,
        Op::FSqrt => Op::VSqrt,
        Op::FCeil => Op::VCeil,
        Op::FFloor => Op::VFloor,
        Op::FTrunc => Op::VTrunc,
        Op::FNearest => Op::VNearest,
        _ => return None,
    })
}

fn comparison(op: Op) -> Option<Op> {
    Some(match op {
        Op::Eq | Op::FEq => Op::VEq,
        Op::Ne | Op::FNe => Op::VNe,
        Op::LtS | Op::FLt => Op::VLt,
        Op::LeS | Op::FLe => Op::VLe,
        Op::LtU => Op::VLtU,
        Op::LeU => Op::VLeU,
        _ => return None,
    })
}

fn assemble(lane: Lane, values: impl Iterator<Item = Bits>) -> Bits {
    let shifts = (0..8 * VECTOR_BYTES).step_by(lane.bits() as usize);
    values.zip(shifts).map(|(value, shift)| (value & ((1 << lane.bits()) - 1)) << shift).sum()
}

impl Packs {
    /// The instructions that they take: those that are repeated in a loop, and those that are not.
    pub fn cost(&self) -> (usize, usize) {
        let price = |node: &Node| match node {
            Node::Constant(_) => (0, 1),
            Node::Gather(_, scalars) if is_uniform(scalars) => (0, 2),
            Node::Gather(_, scalars) => (0, 2 * scalars.len()),
            Node::Apply(Op::VMul, Lane::I64, _) => (8, 0),
            Node::Shift(_, Lane::I8, ..) | Node::Shift(Op::VShrS, Lane::I64, ..) => (4, 0),
            Node::Spread(..) | Node::Apply(Op::VSelect | Op::VLtU | Op::VLeU | Op::VNe, ..) => (3, 0),
            _ => (1, 0),
        };
        self.nodes.iter().map(price).fold((0, 0), |sum, next| (sum.0 + next.0, sum.1 + next.1))
    }

    /// The value of each pack.
    pub fn emit(&self, sink: &mut impl Sink) -> Vec<Value> {
        let mut values: Vec<Value> = Vec::new();
        for node in &self.nodes {
            values.push(match *node {
                Node::Constant(bits) => sink.func().vector_constant(bits),
                Node::Gather(lane, ref scalars) => gather(sink, lane, scalars),
                Node::Spread(lane, scalar) => {
                    let scalar = as_type(sink, scalar, lane.scalar(), false);
                    sink.push(vector_inst(Op::VSplat, lane, &[scalar]), false)
                }
                Node::Load(first, ty) => {
                    let (address, offset, access) = sink.place(first);
                    let loaded = sink.push(Inst::load(Op::Load, ty, address, offset, access), false);
                    lane_of(ty, ty.bytes())
                        .map_or(loaded, |lane| sink.push(vector_inst(Op::VFromScalar, lane, &[loaded]), false))
                }
                Node::Apply(op, lane, ref packs) => {
                    let operands: SmallVec<[Value; 3]> = packs.iter().map(|pack| values[pack.0]).collect();
                    sink.push(vector_inst(op, lane, &operands), false)
                }
                Node::Shift(op, lane, pack, count) => {
                    let count = as_type(sink, count, Type::I32, true);
                    sink.push(vector_inst(op, lane, &[values[pack.0], count]), false)
                }
            });
        }
        values
    }
}

fn is_uniform(scalars: &[Scalar]) -> bool {
    scalars.iter().all(|it| it.value == scalars[0].value)
}

fn as_type(sink: &mut impl Sink, scalar: Scalar, ty: Type, given: bool) -> Value {
    let value = sink.scalar(scalar, given);
    if sink.func().ty(value) == ty { value } else { sink.push(Inst::new(Op::Wrap, ty, &[value]), given) }
}

fn gather(sink: &mut impl Sink, lane: Lane, scalars: &[Scalar]) -> Value {
    let first = as_type(sink, scalars[0], lane.scalar(), true);
    let mut vector = sink.push(vector_inst(Op::VSplat, lane, &[first]), true);
    for (&scalar, index) in scalars.iter().zip(0..).filter(|(it, _)| it.value != scalars[0].value) {
        let scalar = as_type(sink, scalar, lane.scalar(), true);
        vector = sink.push(vector_inst(Op::VInsert, lane, &[vector, scalar]).with_lane_index(index), true);
    }
    vector
}
