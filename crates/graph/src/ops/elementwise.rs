//! Ops that compute each element from those at its index, with broadcasting.

use aloop_graph_format::{DType, Result, bail, ensure};

use super::Class::{Any, Bools, Floats, Integers, Numbers};
use super::Rule::{Binary, Many, One, Unary};
use super::{Call, Rules, lists, ranked, same_type};
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::numbers::packed;
use crate::scalar::{self, Expr, Ty, int, math};
use crate::tensor::{Tensor, describe};

pub(super) const RULES: Rules = &[
    ("Abs", Unary(Numbers, Expr::abs)),
    ("Neg", Unary(Numbers, |x| -x)),
    ("Sqrt", Unary(Floats, Expr::sqrt)),
    ("Floor", Unary(Floats, Expr::floor)),
    ("Ceil", Unary(Floats, |x| x.unary(scalar::Unary::Ceil))),
    ("Round Rint", Unary(Numbers, |x| if x.ty().is_float() { x.unary(scalar::Unary::Nearest) } else { x })),
    ("Sign", Unary(Numbers, |x| x.above(0).select(x.ty().int(1), x.below(0).select(x.ty().int(-1), x)))),
    ("Exp", Unary(Floats, math::exp)),
    ("Expm1", Unary(Floats, math::expm1)),
    ("Log", Unary(Floats, math::log)),
    ("Log1p", Unary(Floats, math::log1p)),
    ("Sigmoid", Unary(Floats, math::sigmoid)),
    ("Tanh", Unary(Floats, math::tanh)),
    ("Sin", Unary(Floats, math::sin)),
    ("Cos", Unary(Floats, math::cos)),
    ("Tan", Unary(Floats, math::tan)),
    ("Erf", Unary(Floats, math::erf)),
    ("Erfc", Unary(Floats, math::erfc)),
    ("Erfinv", Unary(Floats, math::erfinv)),
    ("Ndtri", Unary(Floats, math::ndtri)),
    ("Lgamma", Unary(Floats, math::lgamma)),
    ("Digamma", Unary(Floats, math::digamma)),
    ("IsFinite", Unary(Floats, Expr::is_finite)),
    ("IsInf", Unary(Floats, |x| x.abs().equals(f64::INFINITY))),
    ("LogicalNot", Unary(Bools, |x| !x)),
    ("Invert", Unary(Integers, |x| !x)),
    ("Add AddV2", Binary(Numbers, |x, y| x + y)),
    ("Sub", Binary(Numbers, |x, y| x - y)),
    ("Mul", Binary(Numbers, |x, y| x * y)),
    ("Maximum", Binary(Numbers, Expr::maximum)),
    ("Minimum", Binary(Numbers, Expr::minimum)),
    ("Atan2", Binary(Floats, math::atan2)),
    ("NextAfter", Binary(Floats, next_after)),
    ("Equal", Binary(Any, |x, y| if x.ty() == Ty::Bool { !(x ^ y) } else { x.equals(y) })),
    ("Less", Binary(Numbers, |x, y| x.below(y))),
    ("LessEqual", Binary(Numbers, |x, y| x.not_above(y))),
    ("LogicalAnd", Binary(Bools, |x, y| x & y)),
    ("LogicalOr", Binary(Bools, |x, y| x | y)),
    ("BitwiseAnd", Binary(Integers, |x, y| x & y)),
    ("BitwiseOr", Binary(Integers, |x, y| x | y)),
    ("BitwiseXor", Binary(Integers, |x, y| x ^ y)),
    ("LeftShift RightShift", One(shift)),
    ("PopulationCount", One(population_count)),
    ("Div RealDiv", One(|trace, call| divide(trace, call, |x, y| x / y))),
    ("TruncateDiv", One(|trace, call| divide(trace, call, truncated_quotient))),
    ("FloorDiv", One(|trace, call| divide(trace, call, Expr::floor_div))),
    ("Mod TruncateMod", One(|trace, call| divide(trace, call, Expr::remainder))),
    ("FloorMod", One(|trace, call| divide(trace, call, Expr::modulo))),
    ("Pow", One(power)),
    ("Select SelectV2", One(select)),
    ("BiasAdd BiasAddV1", One(bias_add)),
    ("AddN", Many(|trace, call| Ok(vec![add_all(trace, &call.arguments)?]))),
    ("Cast", One(|trace, call| cast(trace, call.tensor(0)?, call.dtype(0, "DstT", None)?))),
    ("Bitcast", One(bitcast)),
    (
        "ToBool",
        One(|trace, call| {
            let flag = to_bool(trace, call.tensor(0)?);
            Ok(trace.scalar(DType::Bool, flag))
        }),
    ),
];

pub(super) fn broadcast_shape(trace: &mut Trace, a: &[Expr], b: &[Expr]) -> Result<Vec<Expr>> {
    let rank = a.len().max(b.len());
    let dim = |shape: &[Expr], axis: usize| (axis + shape.len()).checked_sub(rank).map_or(int(1), |own| shape[own]);
    let joint = |axis| {
        let (x, y) = (dim(a, axis), dim(b, axis));
        let fits = x.equals(y) | x.equals(1) | y.equals(1);
        trace.check(fits, format_args!("the shapes {} and {} do not broadcast", describe(a), describe(b)))?;
        Ok(if y.is(1) {
            x
        } else if y.is_const() {
            y
        } else {
            trace.settle(x.equals(1).select(y, x))
        })
    };
    (0..rank).map(joint).collect()
}

/// The index in `own` for an index in a shape that it broadcasts to.
pub(super) fn broadcast_index(own: &[Expr], shape: &[Expr], index: &[Expr]) -> Vec<Expr> {
    let joint = shape.iter().zip(index).skip(shape.len() - own.len());
    own.iter()
        .zip(joint)
        .map(|(&own, (&dim, &at))| if own == dim { at } else { at * own.equals(1).select(int(0), 1) })
        .collect()
}

/// The result has the type of the last operand, unless it is a comparison's.
pub(super) fn apply(trace: &mut Trace, operands: &[Tensor], body: impl FnOnce(&[Expr]) -> Expr) -> Result<Tensor> {
    let shape = operands.iter().try_fold(Vec::new(), |shape, it| broadcast_shape(trace, &shape, &it.shape()))?;
    let index = crate::tensor::point(&shape, 0);
    let value =
        body(&operands.iter().map(|it| it.at(&broadcast_index(&it.shape(), &shape, &index))).collect::<Vec<_>>());
    let dtype = if value.ty() == Ty::Bool { DType::Bool } else { operands[operands.len() - 1].dtype() };
    trace.map(dtype, &shape, |_| value.fit(dtype))
}

pub(super) fn cast(trace: &mut Trace, x: Tensor, dtype: DType) -> Result<Tensor> {
    let types = [x.dtype(), dtype];
    ensure!(
        !types.contains(&DType::U64) || !types.iter().any(|it| it.is_float()),
        "arithmetic on uint64 is not supported"
    );
    if x.dtype() == dtype { Ok(x) } else { trace.map(dtype, &x.shape(), |at| x.at(at).cast_to(dtype)) }
}

/// A scalar is true if it is not zero, and any other tensor if it is not empty.
pub(crate) fn to_bool(trace: &mut Trace, x: Tensor) -> Expr {
    trace.settle(if x.rank() == 0 { x.at(&[]).cast(Ty::Bool) } else { x.count().above(0) })
}

fn next_after(x: Expr, towards: Expr) -> Expr {
    let one = x.bits().ty().int(1);
    let next = (x.bits() + (x.below(towards) ^ x.below(0.0)).select(one, -1)).bits();
    let next = x.equals(0.0).select(one.bits().times_sign_of(towards), next);
    (x.below(towards) | x.above(towards)).select(next, x.is_nan().select(x, towards))
}

fn truncated_quotient(x: Expr, y: Expr) -> Expr {
    if x.ty().is_float() { (x / y).abs().floor().times_sign_of(x / y) } else { x / y }
}

/// Checks each element of the second operand, if the first makes the op use them.
fn check_second(trace: &mut Trace, [x, y]: [Tensor; 2], holds: fn(Expr) -> Expr, problem: &str) -> Result<()> {
    let is_unused = x.count().equals(0);
    if x.ty().is_float() { Ok(()) } else { trace.check_all(&y.shape(), |at| holds(y.at(at)) | is_unused, problem) }
}

fn divide(trace: &mut Trace, call: &Call, quotient: fn(Expr, Expr) -> Expr) -> Result<Tensor> {
    let operands = call.alike(Numbers)?;
    check_second(trace, operands, |y| !y.equals(0), "integer division by zero")?;
    apply(trace, &operands, |x| quotient(x[0], x[1]))
}

fn power(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let operands = call.alike(Numbers)?;
    check_second(trace, operands, |y| y.not_below(0), "an integer is raised to a negative power")?;
    apply(trace, &operands, |x| match x[0].ty() {
        Ty::F32 | Ty::F64 => math::pow(x[0], x[1]),
        ty => math::power_by_squaring(x[0], x[1], 8 * ty.bytes() - 1),
    })
}

fn shift(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let operands: [Tensor; 2] = call.alike(Integers)?;
    apply(trace, &operands, |x| {
        let count = x[1].at_least(0).at_most(8 * operands[0].dtype().bytes() as i64 - 1);
        if call.name() == "LeftShift" { x[0] << count } else { x[0] >> count }
    })
}

fn population_count(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = call.indices(0)?;
    let mask = (u64::MAX >> (64 - 8 * x.dtype().bytes())) as i64;
    trace.map(DType::U8, &x.shape(), |at| (x.at(at) & mask).unary(scalar::Unary::Popcount).cast(Ty::I32))
}

fn select(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (condition, x, y) = (Bools.admit(call.tensor(0)?)?, call.tensor(1)?, call.tensor(2)?);
    let dtype = same_type(&[x, y])?;
    if call.name() == "SelectV2" {
        return apply(trace, &[condition, x, y], |x| x[0].select(x[1], x[2]));
    }
    // The first form's condition is a scalar, or has one element for each row, or for each element.
    let (shape, rank) = (trace.same_shape(&x.shape(), &y.shape())?, condition.rank());
    trace.same_shape(&condition.shape(), if rank <= 1 { &shape[..rank.min(shape.len())] } else { &shape })?;
    trace.map(dtype, &shape, |at| condition.at(&at[..rank]).select(x.at(at), y.at(at)))
}

pub(super) fn channel_axis(call: &Call, rank: usize) -> Result<usize> {
    Ok(if call.op.text("data_format", "NHWC")?.starts_with("NC") { 1 } else { rank - 1 })
}

fn bias_add(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let [x, bias] = call.alike(Numbers)?;
    let (axis, mut shape) = (channel_axis(call, ranked(x, 2..)?.rank())?, x.shape());
    shape[axis] = trace.same_shape(&[shape[axis]], &bias.shape())?[0];
    trace.map(x.dtype(), &shape, |at| (x.at(at) + bias.at(&[at[axis]])).fit(x.dtype()))
}

/// Gradients also add lists and optionals, of which a dead one counts as zero.
pub(super) fn add_all(trace: &mut Trace, terms: &[Value]) -> Result<Value> {
    terms.iter().try_fold(Value::Dead, |total, term| {
        Ok(match (total, term) {
            (Value::Dead, _) => term.clone(),
            (total, Value::Dead) => total,
            (Value::Tensor(a), &Value::Tensor(b)) if [a, b].iter().all(|it| it.ty() == Ty::Bool && it.rank() == 0) => {
                Value::Tensor(trace.scalar(DType::Bool, a.at(&[]) | b.at(&[])))
            }
            (Value::Tensor(a), &Value::Tensor(b)) => {
                let (dtype, shape) = (same_type(&[Numbers.admit(a)?, b])?, trace.same_shape(&a.shape(), &b.shape())?);
                Value::Tensor(trace.map(dtype, &shape, |at| (a.at(at) + b.at(at)).fit(dtype))?)
            }
            (Value::List(a), Value::List(b)) => Value::List(lists::add(trace, a, b.clone())?),
            (Value::Tuple(a), Value::Tuple(b)) if a.len() == b.len() => {
                let sums = a.into_iter().zip(b).map(|(a, b)| add_all(trace, &[a, b.clone()]));
                Value::Tuple(sums.collect::<Result<_>>()?)
            }
            (total, _) => bail!("it cannot add {} and {}", total.describe(), term.describe()),
        })
    })
}

fn bitcast(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, to) = (call.tensor(0)?, call.dtype(0, "type", None)?);
    let (from, mut shape) = (x.dtype(), x.shape());
    ensure!(![from, to].contains(&DType::Bool), "it does not take or give bool");
    let (from_bits, to_bits) = (8 * from.bytes() as i64, 8 * to.bytes() as i64);
    let read = |at: &[Expr]| {
        let element = x.at(at).pack(from);
        let bits = if element.ty().is_float() { element.bits() } else { element };
        if from_bits == to_bits { bits } else { bits.cast(Ty::I64) & (u64::MAX >> (64 - from_bits)) as i64 }
    };
    let written = |bits: Expr| match to {
        DType::F32 => bits.cast(Ty::I32).bits(),
        DType::F64 => bits.bits(),
        _ => bits.cast_to(packed(to)).unpack(to),
    };
    if from_bits < to_bits {
        let parts = to_bits / from_bits;
        trace.same_shape(&shape.pop().into_iter().collect::<Vec<_>>(), &[int(parts)])?;
        let part = |at: &[Expr], part: i64| read(&[at, &[int(part)]].concat()) << (part * from_bits);
        return trace.map(to, &shape, |at| written((0..parts).fold(int(0), |bits, index| bits | part(at, index))));
    }
    shape.extend((from_bits > to_bits).then(|| int(from_bits / to_bits)));
    trace.map(to, &shape, |at| match at.split_at(x.rank()) {
        (at, &[part]) => written(read(at).shr_u(part * to_bits)),
        _ => written(read(at)),
    })
}
