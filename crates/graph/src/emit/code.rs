//! Builds scalar expressions as SSA form, one element or one vector at a time.

use aloop_builder::{Data, DataId, FunctionBuilder, Lane, Linkage, Storage, Type, Value, Variable};
use aloop_graph_format::{Array, DType};
use rustc_hash::FxHashMap;

use super::plan::{Machine, VectorShape};
use crate::scalar::{Binary, Expr, LANE, Node, Ty, Unary};
use crate::schedule::vectors::has_vector_form;

/// The module's constant data, each array once.
pub(super) type Constants = FxHashMap<Array, DataId>;

/// An expression as a scalar, or as a vector of some form that may be uniform.
type Key = (Expr, Option<(VectorShape, bool)>);

pub(super) struct Code<'a> {
    pub b: FunctionBuilder<'a>,
    pub machine: Machine,
    pub constants: &'a mut Constants,
    /// The form of vectors, while there are any.
    pub shape: VectorShape,
    /// The vectors at hand stand for scalars, so all their lanes are equal.
    is_uniform: bool,
    /// The alias regions of loads and of stores.
    pub regions: [u8; 2],
    /// What is already built, as a scalar and as each form of vector.
    built: FxHashMap<Key, Value>,
    log: Vec<Key>,
}

pub(super) fn scalar_type(ty: Ty) -> Type {
    match ty {
        Ty::Bool | Ty::I32 => Type::I32,
        Ty::I64 => Type::I64,
        Ty::F32 => Type::F32,
        Ty::F64 => Type::F64,
    }
}

impl<'a> Code<'a> {
    pub fn new(b: FunctionBuilder<'a>, machine: Machine, constants: &'a mut Constants) -> Self {
        Self {
            b,
            machine,
            constants,
            shape: VectorShape { lanes: 4, lane_bytes: 4 },
            is_uniform: false,
            regions: [0; 2],
            built: FxHashMap::default(),
            log: Vec::new(),
        }
    }

    pub fn bind(&mut self, expr: Expr, is_vector: bool, value: Value) {
        let key = (expr, is_vector.then_some((self.shape, self.is_uniform)));
        self.built.insert(key, value);
        self.log.push(key);
    }

    /// What `build` makes and binds is forgotten after it.
    pub fn scoped<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.log.len();
        let result = build(self);
        self.log.drain(mark..).for_each(|key| _ = self.built.remove(&key));
        result
    }

    pub fn variable(&mut self, first: Value) -> Variable {
        let variable = self.b.variable(self.b.type_of(first).unwrap_or(Type::I64));
        self.b.set(variable, first);
        variable
    }

    pub fn offset(&mut self, value: Value, by: i64) -> Value {
        let by = self.b.i64(by);
        self.b.add(value, by)
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let (taken, after) = (self.b.block(), self.b.block());
        self.b.branch(condition, taken, after);
        self.b.switch_to(taken);
        self.scoped(then);
        self.b.jump(after);
        self.b.switch_to(after);
    }

    /// Runs `body` for each counter from `start` in steps, while it is below `end`. Gives the first that is not.
    pub fn count(&mut self, start: Value, end: Value, step: i64, body: impl FnOnce(&mut Self, Value)) -> Value {
        let (test, trip, after) = (self.b.block(), self.b.block(), self.b.block());
        let counter = self.b.add_param(test, Type::I64);
        self.b.jump(test.with(&[start]));
        self.b.switch_to(test);
        let goes_on = self.b.lt_s(counter, end);
        self.b.branch(goes_on, trip, after);
        self.b.switch_to(trip);
        self.scoped(|code| body(code, counter));
        let next = self.offset(counter, step);
        self.b.jump(test.with(&[next]));
        self.b.switch_to(after);
        counter
    }

    pub fn data(&mut self, array: &Array) -> Value {
        let module = self.b.module();
        let id = *self.constants.entry(array.clone()).or_insert_with(|| {
            let id = module.declare_data("constant", Linkage::Local, Storage::Constant);
            // Data that is too large stays undefined, for which the module is refused.
            _ = module.define_data(id, Data::new(array.bytes()).align(64));
            id
        });
        self.b.address_of(id)
    }

    /// The mask of the lanes from one on.
    pub fn lanes_from(&mut self, first: Value) -> Value {
        let halves = Array::new(DType::U8, [128], [[0; 64], [0xff; 64]].concat()).expect("the bytes fit the shape");
        let (table, size) = (self.data(&halves), self.b.i64(self.shape.lane_bytes));
        let before = self.b.mul(first, size);
        let start = self.b.sub(table, before);
        self.b.load_constant(self.vector_type(), start, 64)
    }

    pub fn value(&mut self, expr: Expr, is_vector: bool) -> Value {
        if let Some(&known) = self.built.get(&(expr, is_vector.then_some((self.shape, self.is_uniform)))) {
            return known;
        }
        let value = if is_vector { self.new_vector(expr) } else { self.new_scalar(expr) };
        self.bind(expr, is_vector, value);
        value
    }

    pub fn scalar(&mut self, expr: Expr) -> Value {
        self.value(expr, false)
    }

    /// A register and a displacement, for lane 0.
    fn address(&mut self, address: Expr) -> (Value, i32) {
        let (constant, mut terms) = address.terms();
        terms.retain(|term| term.0 != Expr::axis(LANE));
        let displacement = i32::try_from(constant).unwrap_or(0);
        (self.scalar(Expr::sum(constant - i64::from(displacement), terms)), displacement)
    }

    pub fn store(&mut self, storage: DType, address: Expr, value: Expr, is_vector: bool) {
        let value = if is_vector && value.ty() == Ty::Bool { value.cast(Ty::I32) } else { value };
        let (value, (base, offset)) = (self.value(value, is_vector), self.address(address));
        self.b.set_region(self.regions[1]);
        match storage.bytes() {
            1 => self.b.store8(base, offset, value),
            2 => self.b.store16(base, offset, value),
            _ => self.b.store(base, offset, value),
        }
    }

    fn new_scalar(&mut self, expr: Expr) -> Value {
        let (ty, to) = (expr.ty(), scalar_type(expr.ty()));
        if self.machine.has_fma && ty.is_float() && expr.facts().is_elementary && fills_lanes(expr, ty.bytes()) {
            return self.through_vectors(expr);
        }
        match expr.node() {
            Node::Const(bits) => match ty {
                Ty::Bool | Ty::I32 => self.b.i32(bits as i32),
                Ty::I64 => self.b.i64(bits),
                Ty::F32 => self.b.f32(f64::from_bits(bits as u64) as f32),
                Ty::F64 => self.b.f64(f64::from_bits(bits as u64)),
            },
            Node::Sum(constant, terms) => self.sum(constant, &terms),
            Node::Load(storage, address) => {
                let (base, offset) = self.address(address);
                self.b.set_region(self.regions[0]);
                match storage {
                    DType::I8 => self.b.load8_s(to, base, offset),
                    DType::U8 => self.b.load8_u(to, base, offset),
                    DType::I16 => self.b.load16_s(to, base, offset),
                    DType::U16 => self.b.load16_u(to, base, offset),
                    _ => self.b.load(to, base, offset),
                }
            }
            Node::Select(condition, a, b) => {
                let [condition, a, b] = [condition, a, b].map(|it| self.scalar(it));
                self.b.select(condition, a, b)
            }
            Node::MulAdd(a, b, c) => self.scalar(a * b + c),
            Node::Binary(Binary::Div, a, b) if !ty.is_float() && b.range().0 <= 0 => {
                let is_odd = b.equals(0) | b.equals(-1);
                let [dividend, divisor] =
                    [b.equals(-1).select(-a, a), is_odd.select(ty.int(1), b)].map(|it| self.scalar(it));
                self.b.div_s(dividend, divisor)
            }
            Node::Binary(Binary::Min, a, b) => self.pick(b, a, [b, a]),
            Node::Binary(Binary::Max, a, b) => self.pick(a, b, [b, a]),
            Node::Binary(op, a, b) => {
                let (is_float, [a, b]) = (a.ty().is_float(), [a, b].map(|it| self.scalar(it)));
                scalar_binary(op, is_float)(&mut self.b, a, b)
            }
            Node::Unary(op, source) => {
                let (a, b) = (self.scalar(source), &mut self.b);
                match (op, source.ty(), ty) {
                    (Unary::Neg, ..) => b.fneg(a),
                    (Unary::Abs, ..) => b.fabs(a),
                    (Unary::Sqrt, ..) => b.fsqrt(a),
                    (Unary::Floor, ..) => b.ffloor(a),
                    (Unary::Ceil, ..) => b.fceil(a),
                    (Unary::Nearest, ..) => b.fnearest(a),
                    (Unary::Popcount, ..) => b.popcnt(a),
                    (Unary::Bitcast, ..) => b.bitcast(to, a),
                    (Unary::Cast, Ty::F32, Ty::F64) => b.promote(a),
                    (Unary::Cast, Ty::F64, Ty::F32) => b.demote(a),
                    (Unary::Cast, Ty::F32 | Ty::F64, _) => b.to_int_sat_s(to, a),
                    (Unary::Cast, _, Ty::F32 | Ty::F64) => b.from_int_s(to, a),
                    (Unary::Cast, _, Ty::I64) => b.sext(a),
                    (Unary::Cast, ..) => b.wrap(a),
                }
            }
            other => unreachable!("{other:?} is not bound"),
        }
    }

    /// Only vectors have a fused multiply-add, and reach a float's bits without a move to another kind of register.
    fn through_vectors(&mut self, expr: Expr) -> Value {
        let lane_bytes = expr.ty().bytes();
        let outer = (self.shape, self.is_uniform);
        (self.shape, self.is_uniform) = (VectorShape { lanes: 16 / lane_bytes, lane_bytes }, true);
        let vector = self.value(expr, true);
        (self.shape, self.is_uniform) = outer;
        self.b.vextract(Self::lane(expr.ty()), 0, vector)
    }

    /// Whether its vector comes from those of its parts, and not from its scalar.
    fn is_lanewise(&self, expr: Expr) -> bool {
        match self.is_uniform {
            true => {
                (expr.facts().is_elementary || !expr.ty().is_float())
                    && fills_lanes(expr, self.shape.lane_bytes)
                    && !self.built.contains_key(&(expr, None))
            }
            false => expr.uses_axis(LANE),
        }
    }

    /// The first of `choices` if `lesser` is below `greater`.
    fn pick(&mut self, lesser: Expr, greater: Expr, choices: [Expr; 2]) -> Value {
        let [condition, a, b] = [lesser.below(greater), choices[0], choices[1]].map(|it| self.scalar(it));
        self.b.select(condition, a, b)
    }

    /// The terms of the outer loops are summed apart, so that the optimizer can hoist them.
    fn sum(&mut self, constant: i64, terms: &[(Expr, i64)]) -> Value {
        let depth = |term: &(Expr, i64)| (term.0.facts().axes & !(1 << LANE)).checked_ilog2();
        let deepest = terms.iter().map(depth).max().flatten();
        let (inner, outer): (Vec<_>, Vec<_>) = terms.iter().partition(|term| depth(term) == deepest);
        let parts = match (constant, &inner[..]) {
            (0, &[(term, by)]) if outer.is_empty() => {
                let (term, by) = (self.scalar(term), self.b.i64(by));
                return self.b.mul(term, by);
            }
            (0, [rest @ .., last]) if outer.is_empty() => [Expr::sum(0, rest.into()), Expr::sum(0, vec![*last])],
            (0, _) => [Expr::sum(0, outer), Expr::sum(0, inner)],
            _ => [Expr::sum(0, terms.into()), crate::scalar::int(constant)],
        };
        let [a, b] = parts.map(|part| self.scalar(part));
        self.b.add(a, b)
    }

    pub fn vector_type(&self) -> Type {
        match self.shape.lanes * self.shape.lane_bytes {
            64 => Type::V512,
            32 => Type::V256,
            _ => Type::V128,
        }
    }

    /// A `Bool` is a mask, whose lanes of 32 bits are all equal within a wider one.
    pub fn lane(ty: Ty) -> Lane {
        match ty {
            Ty::Bool | Ty::I32 => Lane::I32,
            Ty::I64 => Lane::I64,
            Ty::F32 => Lane::F32,
            Ty::F64 => Lane::F64,
        }
    }

    fn new_vector(&mut self, expr: Expr) -> Value {
        let (ty, lane, whole) = (expr.ty(), Self::lane(expr.ty()), self.vector_type());
        if !self.is_lanewise(expr) {
            let scalar = self.scalar(if ty == Ty::Bool { -expr.cast(Ty::I32) } else { expr });
            return self.b.vsplat_to(whole, lane, scalar);
        }
        let mut all = |parts: [Expr; 3]| parts.map(|part| self.value(part, true));
        match expr.node() {
            Node::Load(_, address) if ty == Ty::Bool => {
                let number = Expr::intern(Node::Load(DType::I32, address), Ty::I32);
                self.value(number.above(0), true)
            }
            Node::Load(_, address) => {
                let (base, offset) = self.address(address);
                self.b.set_region(self.regions[0]);
                self.b.load(whole, base, offset)
            }
            Node::Sum(constant, terms) => {
                let (varying, uniform): (Vec<_>, Vec<_>) =
                    terms.iter().partition(|term| self.is_uniform || term.0.uses_axis(LANE));
                varying.into_iter().fold(self.value(Expr::sum(constant, uniform), true), |sum, (term, sign)| {
                    let term = self.value(term, true);
                    if sign > 0 { self.b.vadd(lane, sum, term) } else { self.b.vsub(lane, sum, term) }
                })
            }
            Node::Select(mask, a, zero) if zero.node() == Node::Const(0) => {
                let [mask, a, _] = all([mask, a, a]);
                self.b.vand(mask, a)
            }
            Node::Select(mask, a, b) => {
                let [mask, a, b] = all([mask, a, b]);
                self.b.vselect(mask, a, b)
            }
            Node::MulAdd(a, b, c) => {
                let [a, b, c] = all([a, b, c]);
                if self.machine.has_fma {
                    return self.b.vfma(lane, a, b, c);
                }
                let product = self.b.vmul(lane, a, b);
                self.b.vadd(lane, product, c)
            }
            Node::Binary(op @ (Binary::Shl | Binary::Shr | Binary::ShrU), a, count) => {
                let (a, count) = (self.value(a, true), self.scalar(count.cast(Ty::I32)));
                vector_binary(op, false)(&mut self.b, lane, a, count)
            }
            Node::Binary(op, a, b) => {
                let (operands, [a, b, _]) = (a.ty(), all([a, b, b]));
                vector_binary(op, operands.is_float())(&mut self.b, Self::lane(operands), a, b)
            }
            Node::Unary(Unary::Cast, index) if index.ty() == Ty::I64 => {
                let stride = index.stride(LANE).and_then(Expr::as_int).expect("only an even index is a vector");
                let steps: Vec<i64> = (0..self.shape.lanes).map(|at| at.wrapping_mul(stride)).collect();
                let steps = self.data(
                    &Array::from_bits(DType::I32, vec![steps.len()], &steps).expect("it has a number for each lane"),
                );
                let (steps, first) = (
                    self.b.load_constant(whole, steps, 0),
                    self.value(expr.with_axis(LANE, crate::scalar::int(0)), true),
                );
                self.b.vadd(lane, first, steps)
            }
            Node::Unary(op, source) => {
                let (a, b) = (self.value(source, true), &mut self.b);
                match op {
                    Unary::Neg => b.vneg(lane, a),
                    Unary::Abs => b.vabs(lane, a),
                    Unary::Sqrt => b.vsqrt(lane, a),
                    Unary::Floor => b.vfloor(lane, a),
                    Unary::Ceil => b.vceil(lane, a),
                    Unary::Nearest => b.vnearest(lane, a),
                    Unary::Bitcast => a,
                    _ if ty == Ty::F32 => b.vfrom_int_s(Lane::F32, a),
                    _ => b.vto_int_s(Lane::F32, a),
                }
            }
            other => unreachable!("{other:?} is not a vector"),
        }
    }
}

/// Whether it is an operation on what all fits lanes of this size.
fn fills_lanes(expr: Expr, lane_bytes: i64) -> bool {
    let (node, fits) = (expr.node(), |it: &Expr| it.ty() == Ty::Bool || it.ty().bytes() == lane_bytes);
    let is_operation = !node.parts().is_empty() && !matches!(node, Node::Load(..));
    is_operation && fits(&expr) && node.parts().iter().all(fits) && has_vector_form(expr, |_| true)
}

type B<'a> = FunctionBuilder<'a>;

fn scalar_binary<'a>(op: Binary, is_float: bool) -> fn(&mut B<'a>, Value, Value) -> Value {
    let [int, float]: [fn(&mut B<'a>, Value, Value) -> Value; 2] = match op {
        Binary::Add => [B::add, B::fadd],
        Binary::Sub => [B::sub, B::fsub],
        Binary::Mul => [B::mul, B::fmul],
        Binary::Div => [B::div_s, B::fdiv],
        Binary::Eq => [B::eq, B::feq],
        Binary::Lt => [B::lt_s, B::flt],
        Binary::Le => [B::le_s, B::fle],
        Binary::And => return B::and,
        Binary::Or => return B::or,
        Binary::Xor => return B::xor,
        Binary::Shl => return B::shl,
        Binary::Shr => return B::shr_s,
        Binary::ShrU => return B::shr_u,
        Binary::Min | Binary::Max => unreachable!("those are selections"),
    };
    if is_float { float } else { int }
}

fn vector_binary<'a>(op: Binary, is_float: bool) -> fn(&mut B<'a>, Lane, Value, Value) -> Value {
    match op {
        Binary::Add => B::vadd,
        Binary::Sub => B::vsub,
        Binary::Mul => B::vmul,
        Binary::Div => B::vdiv,
        Binary::Min if is_float => B::vpick_min,
        Binary::Max if is_float => B::vpick_max,
        Binary::Min => B::vmin_s,
        Binary::Max => B::vmax_s,
        Binary::Eq => B::veq,
        Binary::Lt => B::vlt,
        Binary::Le => B::vle,
        Binary::Shl => B::vshl,
        Binary::Shr => B::vshr_s,
        Binary::ShrU => B::vshr_u,
        Binary::And => |code, _, a, b| code.vand(a, b),
        Binary::Or => |code, _, a, b| code.vor(a, b),
        Binary::Xor => |code, _, a, b| code.vxor(a, b),
    }
}
