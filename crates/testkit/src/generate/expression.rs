//! Expressions, drawn from the table of operations so that a new operation is covered without more ado.

use aloop_ir::Type::{F32, F64, I32, I64, Ref, V128};
use aloop_ir::eval::Bits;
use aloop_ir::{Inst, Lane, Op, Type, Typing, Value};
use fastrand::Rng;

use super::Generator;

/// A value that is often at some boundary.
pub fn interesting_bits(rng: &mut Rng, ty: Type) -> Bits {
    let bits = ty.bits();
    let value: u64 = match ty {
        Ref => 0,
        V128 => {
            let lane = [I32, I64, F32, F64][rng.usize(..4)];
            let lanes = (0..128 / lane.bits()).map(|_| interesting_bits(rng, lane));
            return lanes.fold(0, |vector, next| vector << lane.bits() | next);
        }
        F32 | F64 if rng.u8(..5) > 0 => {
            let magnitudes = [0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 0.1, 1e30, 1e-42, f64::INFINITY, f64::NAN];
            let power = 2f64.powi([23, 31, 32, 52, 63, 64][rng.usize(..6)]);
            let magnitude = [magnitudes[rng.usize(..magnitudes.len())], power, rng.f64() * 300.0][rng.usize(..3)];
            let number = if rng.bool() { magnitude } else { -magnitude };
            let exact = if ty == F32 { (number as f32).to_bits().into() } else { number.to_bits() };
            exact.wrapping_sub((rng.u8(..8) == 0).into())
        }
        _ => match rng.u8(..10) {
            0 | 1 => rng.u64(..2),
            2 | 3 => rng.i64(-3..10) as u64,
            4 => [8, 16, 24, 31, 32, 33, 63, 64, 255, 0xffff, 0xffff_ffff, u64::MAX][rng.usize(..12)],
            5 => 1 << rng.u32(..bits),
            6 => (1u64 << [7, 15, 31, bits - 1][rng.usize(..4)]).wrapping_add(rng.i64(-2..2) as u64),
            7 => ((1u64 << rng.u32(..bits)) - 1) ^ rng.i64(-1..1) as u64,
            _ => rng.u64(..),
        },
    };
    Bits::from(value) & Bits::MAX >> (128 - bits)
}

const COMMON: &[Op] = {
    use Op::*;
    &[Add, Add, Sub, Mul, And, And, Or, Xor, Shl, ShrU, ShrS, Zext, Sext, Wrap, Wrap, Eq, Ne, LtU, LtS, Select]
};

impl Generator<'_> {
    pub(super) fn number(&mut self, ty: Type) -> Bits {
        interesting_bits(&mut self.rng, ty)
    }

    pub(super) fn literal(&mut self, ty: Type) -> Value {
        let bits = self.number(ty);
        self.builder.func.constant_from(ty, bits)
    }

    /// Often makes the same choices as in some earlier call, which gives the optimizer redundant code.
    pub(super) fn echo<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        if self.seeds.is_empty() || self.one_in(3) {
            self.seeds.push(self.rng.u64(..));
        }
        let seed = self.seeds[self.rng.usize(self.seeds.len().saturating_sub(4)..self.seeds.len())];
        let (outer, seeds) = (std::mem::replace(&mut self.rng, Rng::with_seed(seed)), std::mem::take(&mut self.seeds));
        let result = write(self);
        (self.rng, self.seeds) = (outer, seeds);
        result
    }

    pub(super) fn condition(&mut self) -> Value {
        let ty = self.pick(&[I32, I32, I64]);
        if self.one_in(4) {
            return self.expression(ty, 2);
        }
        let (mut left, mut right) = self.echo(|generator| (generator.expression(ty, 1), generator.expression(ty, 0)));
        if self.one_in(3) {
            right = self.literal(ty);
        }
        if self.one_in(3) {
            std::mem::swap(&mut left, &mut right);
        }
        let op = self.pick(&[Op::Eq, Op::Ne, Op::LtS, Op::LtU, Op::LeS, Op::LeU]);
        self.builder.binary(op, left, right)
    }

    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> Value {
        match self.rng.u8(..10) {
            _ if depth == 0 => self.leaf(ty),
            0 => self.leaf(ty),
            1 => self.load(ty),
            2 => self.echo(|generator| generator.operation(ty, depth.min(2) - 1)),
            _ => self.operation(ty, depth - 1),
        }
    }

    fn leaf(&mut self, ty: Type) -> Value {
        let counter = self.rng.choice(self.counters.clone()).filter(|counter| counter.ty == ty && self.one_in(3));
        match counter.or_else(|| self.any_local(ty)) {
            Some(local) if !self.one_in(5) => self.get(local),
            _ => self.literal(ty),
        }
    }

    fn operation(&mut self, ty: Type, depth: u32) -> Value {
        loop {
            let choices = if ty.is_int() && self.rng.bool() { COMMON } else { Op::ALL };
            let (op, lane) = (self.pick(choices), self.pick(Lane::ALL));
            let is_allowed = (!op.has_lane() || op.allows_lane(lane)) && (op != Op::VFma || self.features.fma);
            let Some(types) = self.operand_types(op, lane, ty).filter(|_| is_allowed) else { continue };
            let types = &types[..op.info().arity.into()];
            if types.iter().all(|ty| self.types.contains(ty)) {
                return self.apply(op, lane, ty, types, depth);
            }
        }
    }

    /// The operands with which `op` gives `ty`, if it can.
    fn operand_types(&mut self, op: Op, lane: Lane, ty: Type) -> Option<[Type; 3]> {
        let (int, float) = (self.pick(&[I32, I64]), self.pick(&[F32, F64]));
        match op.info().typing {
            Typing::Int => ty.is_int().then_some([ty; 3]),
            Typing::Float => ty.is_float().then_some([ty; 3]),
            Typing::IntCompare => (ty == I32).then(|| [if op.commutes() && self.one_in(8) { Ref } else { int }; 3]),
            Typing::FloatCompare => (ty == I32).then_some([float; 3]),
            Typing::Convert(from, to) => (ty == to).then_some([from; 3]),
            Typing::IntToFloat => ty.is_float().then_some([int; 3]),
            Typing::FloatToInt => (ty.is_int() && (!op.can_trap() || self.takes_risk())).then_some([float; 3]),
            Typing::Bitcast => [I32, I64, F32, F64]
                .into_iter()
                .find(|&from| from != ty && from.bits() == ty.bits())
                .map(|from| [from; 3]),
            Typing::Select => Some([int, ty, ty]),
            Typing::Vector => (ty == V128).then_some([V128; 3]),
            Typing::VectorShift => (ty == V128).then_some([V128, I32, I32]),
            Typing::VectorTest => (ty == I32).then_some([V128; 3]),
            Typing::FromLane => (ty == V128).then_some([lane.scalar(); 3]),
            Typing::ExtractLane => (ty == lane.scalar()).then_some([V128; 3]),
            Typing::InsertLane => (ty == V128).then_some([V128, lane.scalar(), V128]),
            Typing::Load | Typing::Store | Typing::Special => None,
        }
    }

    fn apply(&mut self, op: Op, lane: Lane, ty: Type, types: &[Type], depth: u32) -> Value {
        let mut operands = Vec::new();
        for (index, &operand) in types.iter().enumerate() {
            operands.push(match index {
                0 if op == Op::Select && depth > 0 => self.condition(),
                1 if self.one_in(3) => self.literal(operand),
                2 if op == Op::VShuffle => self.shuffle_pattern(),
                _ => self.expression(operand, depth),
            });
        }
        if op.can_trap() && operands.len() == 2 && !self.takes_risk() {
            operands[1] = self.safe_divisor(ty);
        }
        let mut inst = Inst::new(op, ty, &operands);
        inst = if op.has_lane() { inst.with_lane(lane) } else { inst };
        if matches!(op, Op::VExtract | Op::VInsert) {
            inst = inst.with_lane_index(self.rng.u8(..lane.count(V128) as u8));
        }
        let value = self.builder.push(inst);
        self.settle(value)
    }

    fn safe_divisor(&mut self, ty: Type) -> Value {
        let bits = ty.canonical(self.number(ty) as i64);
        if !matches!(bits, 0 | -1) {
            return self.constant(ty, bits);
        }
        let value = self.leaf(ty);
        let halved = self.builder.binary_constant(Op::ShrU, value, 1);
        self.builder.binary_constant(Op::Or, halved, 1)
    }

    fn shuffle_pattern(&mut self) -> Value {
        let (width, limit) = (1 << self.rng.u8(..4), self.pick(&[16, 32]));
        let starts = [(); 16].map(|()| self.rng.u8(..limit) / width * width);
        let bytes = std::array::from_fn(|index| starts[index / usize::from(width)] + index as u8 % width);
        self.builder.func.vector_constant(Bits::from_le_bytes(bytes))
    }

    /// Replaces a NaN that `value` may be by a fixed one, if the features ask for that.
    pub(super) fn settle(&mut self, value: Value) -> Value {
        let inst = self.builder.func[value];
        let nan = |lane| if lane == Lane::F32 { 0x7fc0_0000 } else { 0x7ff8 << 48 };
        let computes = inst.op.info().typing == Typing::Float || matches!(inst.op, Op::Promote | Op::Demote);
        let lane = match inst.op {
            _ if !self.features.settle_nans => return value,
            Op::VPromote => Lane::F64,
            Op::VDemote => Lane::F32,
            Op::VAdd | Op::VSub | Op::VMul | Op::VDiv | Op::VSqrt | Op::VFma | Op::VMin | Op::VMax => inst.lane(),
            Op::VCeil | Op::VFloor | Op::VTrunc | Op::VNearest => inst.lane(),
            _ if computes => {
                let fixed = self.constant(inst.ty, nan(if inst.ty == F32 { Lane::F32 } else { Lane::F64 }));
                let is_number = self.builder.binary(Op::FEq, value, value);
                return self.builder.select(is_number, value, fixed);
            }
            _ => return value,
        };
        if !lane.is_float() {
            return value;
        }
        let fixed = self.constant(lane.scalar(), nan(lane));
        let fixed = self.builder.vector(Op::VSplat, lane, &[fixed]);
        let is_number = self.builder.vector(Op::VEq, lane, &[value, value]);
        self.builder.vector(Op::VSelect, lane, &[is_number, value, fixed])
    }
}
