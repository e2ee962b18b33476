//! Ops that make tensors from numbers, or numbers from shapes.

use aloop_graph_format::ir::{Attr, DEAD};
use aloop_graph_format::{Array, DType, Result, bail, ensure};

use super::Class::{Floats, Numbers};
use super::Rule::{Many, One};
use super::elementwise::broadcast_shape;
use super::{Call, Rules, axis, gather, inserted, lists, ranked, same_type, spliced, values};
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::{Expr, Ty, Unary, int, product, truth};
use crate::tensor::{Piece, Tensor};

pub(super) const RULES: Rules = &[
    ("Const", Many(constant)),
    (
        "Identity IdentityN Snapshot DeepCopy StopGradient PreventGradient GuaranteeConst PlaceholderWithDefault Conj \
         XlaSharding",
        Many(|_, call| Ok(call.arguments.clone())),
    ),
    ("NoOp DisableCopyOnRead StackCloseV2 TensorArrayCloseV3", Many(|_, _| Ok(Vec::new()))),
    // Only the message of an assertion can use these.
    ("AsString StringFormat StringJoin", Many(|_, _| Ok(vec![string()]))),
    ("FakeParam", Many(|_, _| Ok(vec![Value::Dead]))),
    ("OptionalNone", Many(|trace, call| Ok(vec![optional(trace, None, call)]))),
    ("OptionalFromValue", Many(|trace, call| Ok(vec![optional(trace, Some(&call.arguments), call)]))),
    ("OptionalGetValue", Many(optional_value)),
    ("OptionalHasValue", One(optional_has_value)),
    ("DeviceIndex", One(device_index)),
    ("Shape ShapeN", Many(shapes)),
    ("Size", One(|trace, call| Ok(trace.scalar(call.index_type(0, "out_type", DType::I32)?, call.tensor(0)?.count())))),
    ("Rank", One(|trace, call| Ok(trace.scalar(DType::I32, int(call.tensor(0)?.rank() as i64))))),
    ("EnsureShape", One(ensure_shape)),
    ("Fill Empty", One(fill)),
    ("ZerosLike", Many(|trace, call| Ok(vec![zeros_like(trace, call.value(0)?)?]))),
    ("OnesLike", One(|trace, call| call.tensor(0).and_then(|x| trace.fill(x.dtype(), &x.shape(), x.ty().int(1))))),
    ("Range", One(range)),
    ("LinSpace", One(lin_space)),
    ("OneHot", One(one_hot)),
    ("UnravelIndex", One(unravel_index)),
    ("BroadcastArgs", One(broadcast_args)),
    ("BroadcastGradientArgs", Many(broadcast_gradient_args)),
    ("ConcatOffset", Many(concat_offset)),
];

fn string() -> Value {
    Value::Opaque("a string, with which aloop cannot compute".into())
}

fn constant(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    Ok(vec![match call.op.attrs.get("value") {
        _ if call.op.attrs.contains_key(DEAD) => Value::Dead,
        Some(Attr::Array(array)) => {
            let dtype = call.dtype(0, "dtype", array.dtype())?;
            Value::Tensor(trace.constant(&if dtype == array.dtype() {
                array.clone()
            } else {
                Array::new(dtype, array.shape(), array.bytes())?
            })?)
        }
        Some(Attr::Strings(..)) => string(),
        Some(Attr::Other(what)) => Value::Opaque(format!("{what}, which is not supported")),
        _ => bail!("it has no value"),
    }])
}

/// An optional is whether it has a value, and then that value.
fn optional(trace: &mut Trace, held: Option<&[Value]>, call: &Call) -> Value {
    let has_value = Value::Tensor(trace.scalar(DType::Bool, truth(held.is_some())));
    match call.op.attrs.contains_key(DEAD) {
        true => Value::Dead,
        false => Value::Tuple(vec![has_value, held.map_or(Value::Dead, |held| Value::Tuple(held.into()))]),
    }
}

fn optional_parts<'a>(call: &'a Call) -> Result<(Tensor, &'a Value)> {
    match call.value(0)? {
        Value::Tuple(parts) if let [Value::Tensor(has_value), held] = &parts[..] => Ok((*has_value, held)),
        other => bail!("operand 1 is {}, not an optional", other.describe()),
    }
}

fn optional_has_value(_: &mut Trace, call: &Call) -> Result<Tensor> {
    Ok(optional_parts(call)?.0)
}

fn optional_value(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (has_value, held) = optional_parts(call)?;
    let held = if let Value::Tuple(values) = held { Some(values.clone()) } else { None };
    trace.check(has_value.at(&[]) & truth(held.is_some()), "the optional has no value")?;
    Ok(held.unwrap_or_default())
}

fn device_index(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let names = call.op.list("device_names")?;
    Ok(trace.scalar(DType::I32, int(names.iter().take_while(|name| name.as_text() != Some("CPU")).count() as i64)))
}

fn unravel_index(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (offsets, dims) = (ranked(call.indices(0)?, ..=1)?, call.shape(trace, 1)?);
    trace.check_size(&dims)?;
    gather::check_indices(trace, offsets, product(&dims))?;
    let row = |axis: usize| {
        let coordinate =
            |at: &[Expr]| (gather::index_at(offsets, at) / product(&dims[axis + 1..])).remainder(dims[axis]);
        Piece::new(&offsets.shape(), |at| (inserted(at, 0, int(axis as i64)), coordinate(at).cast_to(offsets.dtype())))
    };
    let shape = inserted(&offsets.shape(), 0, int(dims.len() as i64));
    trace.pieces(offsets.dtype(), &shape, None, |_| (0..dims.len()).map(row).collect())
}

fn shapes(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let shape = |index| {
        // A list or an optional is a scalar to TensorFlow.
        let dims = if matches!(call.value(index)?, Value::List(_) | Value::Tuple(_)) {
            Vec::new()
        } else {
            call.tensor(index)?.shape()
        };
        Ok(Value::Tensor(trace.vector(call.index_type(index, "out_type", DType::I32)?, &dims)))
    };
    (0..call.arguments.len()).map(shape).collect()
}

fn ensure_shape(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = call.tensor(0)?;
    let Some(dims) = call.op.shape("shape")? else { return Ok(x) };
    ranked(x, dims.len()..=dims.len())?;
    let wanted: Vec<Expr> =
        dims.iter().zip(x.shape()).map(|(&dim, own)| if dim < 0 { own } else { int(dim) }).collect();
    let shape = trace.same_shape(&x.shape(), &wanted)?;
    if shape == x.shape() { Ok(x) } else { trace.map(x.dtype(), &shape, |at| x.at(at)) }
}

fn fill(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let shape = call.shape(trace, 0)?;
    if call.name() == "Empty" {
        return call.dtype(0, "dtype", None).and_then(|dtype| trace.fill(dtype, &shape, Ty::of(dtype).int(0)));
    }
    let value = trace.only(call.tensor(1)?)?;
    trace.fill(call.tensor(1)?.dtype(), &shape, value)
}

fn zeros_like(trace: &mut Trace, value: &Value) -> Result<Value> {
    Ok(match value {
        Value::Tensor(x) => Value::Tensor(trace.fill(x.dtype(), &x.shape(), x.ty().int(0))?),
        Value::List(list) => Value::List(lists::zeros_like(trace, list)?),
        Value::Tuple(values) => {
            let zeros = |it: &Value| match it {
                // Whether an optional has a value is not one of its numbers.
                Value::Tensor(flag) if flag.ty() == Ty::Bool && flag.rank() == 0 => Ok(it.clone()),
                _ => zeros_like(trace, it),
            };
            Value::Tuple(values.iter().map(zeros).collect::<Result<_>>()?)
        }
        other => other.clone(),
    })
}

fn range(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let operands: [Tensor; 3] = call.alike(Numbers)?;
    let (dtype, ty) = (operands[0].dtype(), operands[0].ty());
    let wide = if ty.is_float() { ty } else { Ty::I64 };
    let [start, limit, step] = [trace.only(operands[0])?, trace.only(operands[1])?, trace.only(operands[2])?];
    let leads_there = (step.above(0) & start.not_above(limit)) | (step.below(0) & start.not_below(limit));
    trace.check(leads_there, "its step does not lead from the start to the limit")?;
    let (span, size) = (limit.cast(wide) - start.cast(wide), step.cast(wide).abs());
    let span = step.above(0).select(span, -span);
    let count = if ty.is_float() { (span / size).unary(Unary::Ceil).cast(Ty::I64) } else { span.div_ceil(size) };
    let count = trace.dimension(count)?;
    trace.map(dtype, &[count], |at| (counter(at[0], ty) * step + start).fit(dtype))
}

/// An index as a number of any type. Going through 32 bits lets it be a vector.
pub(super) fn counter(index: Expr, ty: Ty) -> Expr {
    if ty == Ty::I64 { index } else { index.cast(Ty::I32).cast(ty) }
}

fn lin_space(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let [first, last] = call.alike(Floats)?;
    let (start, stop, count) = (trace.only(first)?, trace.only(last)?, call.integer(trace, 2)?);
    trace.check(count.above(0), "it needs at least one point")?;
    let (count, ty) = (trace.dimension(count)?, first.ty());
    let step = (stop - start) / (count - 1).at_least(1).cast(ty);
    let is_last = |at: Expr| at.above(0) & at.equals(count - 1);
    trace.map(first.dtype(), &[count], |at| {
        is_last(at[0]).select(stop, counter(at[0], ty) * step + start).fit(first.dtype())
    })
}

fn one_hot(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (indices, depth, dtype) = (call.indices(0)?, call.integer(trace, 1)?, same_type(&call.tensors(2..4)?)?);
    let (depth, on, off) = (trace.dimension(depth)?, trace.only(call.tensor(2)?)?, trace.only(call.tensor(3)?)?);
    let axis = axis(call.op.int("axis", -1)?, indices.rank() + 1)?;
    let is_hot = |at: &[Expr]| indices.at(&spliced(at, axis, &[])).equals(counter(at[axis], indices.ty()));
    trace.map(dtype, &inserted(&indices.shape(), axis, depth), |at| is_hot(at).select(on, off))
}

fn broadcast_args(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (a, b) = (call.shape(trace, 0)?, call.shape(trace, 1)?);
    let shape = broadcast_shape(trace, &a, &b)?;
    Ok(trace.vector(call.tensor(0)?.dtype(), &shape))
}

/// The axes over which each operand's gradient is summed.
fn broadcast_gradient_args(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let shapes = [call.shape(trace, 0)?, call.shape(trace, 1)?];
    let rank = broadcast_shape(trace, &shapes[0], &shapes[1])?.len();
    let are_equal = shapes[0]
        .iter()
        .zip(&shapes[1])
        .fold(truth(shapes[0].len() == shapes[1].len()), |all, (&a, &b)| all & a.equals(b));
    let mut axes = Vec::new();
    for own in shapes {
        let dims = std::iter::repeat_n(int(1), rank - own.len()).chain(own);
        let is_summed = trace.vector(DType::Bool, &dims.map(|dim| dim.equals(1) & !are_equal).collect::<Vec<_>>());
        let places = gather::places(trace, is_summed)?;
        axes.push(super::elementwise::cast(trace, places, call.tensor(0)?.dtype())?);
    }
    Ok(values(axes))
}

fn concat_offset(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (mut offsets, mut start, rank) = (Vec::new(), int(0), call.integers(trace, 1)?.len());
    let axis = call.axis(trace, 0, rank)?;
    for index in 1..call.arguments.len() {
        let shape = call.integers(trace, index)?;
        ensure!(shape.len() == rank, "its shapes differ in rank");
        offsets.push(trace.vector(call.tensor(index)?.dtype(), &spliced(&vec![int(0); rank], axis, &[start])));
        start = start + shape[axis];
    }
    Ok(values(offsets))
}
