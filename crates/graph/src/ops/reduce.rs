//! Ops that combine the elements along axes.

use aloop_graph_format::{DType, Result};

use super::Class::{Bools, Floats, Numbers};
use super::Rule::{Many, One, Through};
use super::shapes::counter;
use super::{Call, Rules, axis, elementwise, inserted, layout, ranked, spliced, values};
use crate::lower::Lowerer;
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::numbers::limits;
use crate::scalar::{Expr, Ty, int, math, product};
use crate::tensor::{Combiner, Piece, Tensor};

pub(super) const RULES: Rules = &[
    ("Sum Mean", Many(|trace, call| reduce_op(trace, call, Numbers, Combiner::Sum))),
    ("Prod", Many(|trace, call| reduce_op(trace, call, Numbers, Combiner::Product))),
    ("Max", Many(|trace, call| reduce_op(trace, call, Numbers, Combiner::Max))),
    ("Min", Many(|trace, call| reduce_op(trace, call, Numbers, Combiner::Min))),
    ("Any", Many(|trace, call| reduce_op(trace, call, Bools, Combiner::Max))),
    ("All", Many(|trace, call| reduce_op(trace, call, Bools, Combiner::Min))),
    ("EuclideanNorm", Through(euclidean_norm)),
    ("ArgMax", One(|trace, call| place_of(trace, call, Combiner::Max))),
    ("ArgMin", One(|trace, call| place_of(trace, call, Combiner::Min))),
    ("Cumsum", One(|trace, call| scan_op(trace, call, Numbers, 0.0, |a, b| a + b))),
    ("Cumprod", One(|trace, call| scan_op(trace, call, Numbers, 1.0, |a, b| a * b))),
    ("CumulativeLogsumexp", One(|trace, call| scan_op(trace, call, Floats, f64::NEG_INFINITY, log_add_exp))),
    ("BiasAddGrad", One(bias_gradient)),
];

/// Combines over `axes`, which the result lacks. It is a mean if `divides`.
pub(super) fn reduce(
    trace: &mut Trace,
    x: Tensor,
    axes: &[usize],
    combiner: Combiner,
    divides: bool,
) -> Result<Tensor> {
    let (reduced, kept): (Vec<usize>, Vec<usize>) = (0..x.rank()).partition(|axis| axes.contains(axis));
    let [extents, shape] = [&reduced, &kept].map(|axes| axes.iter().map(|&axis| x.dim(axis)).collect::<Vec<_>>());
    combined(trace, x, [&shape, &extents], combiner, divides, |outer, inner| {
        let mut index = vec![int(0); x.rank()];
        kept.iter().zip(outer).chain(reduced.iter().zip(inner)).for_each(|(&axis, &at)| index[axis] = at);
        index
    })
}

/// For each point of a shape, combines the elements that `index` gives for the points of some extents.
fn combined(
    trace: &mut Trace,
    x: Tensor,
    [shape, extents]: [&[Expr]; 2],
    combiner: Combiner,
    divides: bool,
    index: impl FnOnce(&[Expr], &[Expr]) -> Vec<Expr>,
) -> Result<Tensor> {
    let (dtype, count) = (x.dtype(), product(extents));
    // TensorFlow sums integers for a mean in 64 bits.
    let wide = if divides && !dtype.is_float() {
        DType::I64
    } else if dtype == DType::Bool {
        dtype
    } else {
        x.storage()
    };
    let totals =
        trace.reduce(combiner, wide, shape, extents, |outer, inner| x.at(&index(outer, inner)).cast(Ty::of(wide)))?;
    let (least, greatest) = limits(dtype);
    let finished = |total: Expr| match combiner {
        _ if divides => total / count.cast(total.ty()),
        Combiner::Max | Combiner::Min if !dtype.is_float() => total.at_least(least).at_most(greatest),
        _ => total,
    };
    if wide == dtype && !divides {
        Ok(totals)
    } else {
        trace.map(dtype, shape, |at| finished(totals.at(at)).cast_to(dtype))
    }
}

fn reduce_op(trace: &mut Trace, call: &Call, class: super::Class, combiner: Combiner) -> Result<Vec<Value>> {
    let (x, keeps) = (class.admit(call.tensor(0)?)?, call.op.flag("keep_dims", false)?);
    let Ok(axes) = call.constants(trace, 1) else { return Ok(vec![along_any_axes(trace, call, x, combiner, keeps)?]) };
    let axes = axes.into_iter().map(|it| axis(it, x.rank())).collect::<Result<Vec<_>>>()?;
    let totals = reduce(trace, x, &axes, combiner, call.name() == "Mean")?;
    let shape: Vec<Expr> = (0..x.rank()).map(|axis| if axes.contains(&axis) { int(1) } else { x.dim(axis) }).collect();
    Ok(values([if keeps { layout::reshape(trace, totals, &shape)? } else { totals }]))
}

/// The axes are data, as they are in the gradient of a broadcast. Each dimension goes to the shape or to the extents.
fn along_any_axes(trace: &mut Trace, call: &Call, x: Tensor, combiner: Combiner, keeps: bool) -> Result<Value> {
    let (axes, rank) = (call.indices(1)?, x.rank() as i64);
    let named = |at: &[Expr]| axes.at(at).cast(Ty::I64);
    trace.check_all(&axes.shape(), |at| (named(at) + rank).indexes(int(2 * rank)), "an axis is out of range")?;
    let (mut shape, mut extents, mut goes) = (Vec::new(), Vec::new(), Vec::new());
    for (dim, axis) in x.shape().into_iter().zip(0..) {
        let names_it = |_: &[Expr], at: &[Expr]| named(at).equals(axis) | named(at).equals(axis - rank);
        let is_named = trace.reduce(Combiner::Max, DType::Bool, &[], &axes.shape(), names_it)?;
        let is_named = trace.only(is_named)?;
        shape.push(trace.settle(is_named.select(int(1), dim)));
        extents.push(trace.settle(is_named.select(dim, 1)));
        goes.push(is_named);
    }
    let index = |outer: &[Expr], inner: &[Expr]| outer.iter().zip(inner).map(|(&a, &b)| a + b).collect();
    let totals = combined(trace, x, [&shape, &extents], combiner, call.name() == "Mean", index)?;
    let Some(count) = axes.count().as_int().filter(|_| !keeps) else {
        return Ok(if keeps { Value::Tensor(totals) } else { Value::Unranked(totals) });
    };
    let (mut kept, mut next) = (vec![int(1); (rank - count).max(0) as usize], int(0));
    for (dim, goes) in shape.into_iter().zip(goes) {
        kept.iter_mut()
            .zip(0..)
            .for_each(|(own, place)| *own = trace.settle((!goes & next.equals(place)).select(dim, *own)));
        next = trace.settle(next + (!goes).cast(Ty::I64));
    }
    trace.check(next.equals(rank - count), "an axis is named twice")?;
    layout::reshape(trace, totals, &kept).map(Value::Tensor)
}

fn euclidean_norm(lowerer: &mut Lowerer, call: &Call) -> Result<Vec<Value>> {
    let squares = elementwise::apply(&mut lowerer.trace, &[Floats.admit(call.tensor(0)?)?], |x| x[0] * x[0])?;
    let sums = call.apply(lowerer, "Sum", call.op.attrs.clone(), &[squares, call.tensor(1)?])?;
    Ok(values([elementwise::apply(&mut lowerer.trace, &[sums], |x| x[0].sqrt())?]))
}

/// The first index of the greatest or least element. A NaN is never that.
fn place_of(trace: &mut Trace, call: &Call, combiner: Combiner) -> Result<Tensor> {
    let x = call.tensor(0).and_then(|x| if x.ty() == Ty::Bool { Ok(x) } else { Numbers.admit(x) })?;
    let axis = call.axis(trace, 1, x.rank())?;
    let (shape, length) = (spliced(&x.shape(), axis, &[]), x.dim(axis));
    trace.check(length.above(0), "the axis is empty")?;
    let dtype = Ty::of(x.storage()).storage();
    let element = |outer: &[Expr], at: Expr| x.at(&inserted(outer, axis, at)).cast(Ty::of(dtype));
    let best = trace.reduce(combiner, dtype, &shape, &[length], |outer, at| {
        element(outer, at[0]).is_nan().select(combiner.identity(Ty::of(dtype)), element(outer, at[0]))
    })?;
    let nowhere = Combiner::Min.identity(Ty::I32);
    let first = trace.reduce(Combiner::Min, DType::I32, &shape, &[length], |outer, at| {
        element(outer, at[0]).equals(best.at(outer)).select(counter(at[0], Ty::I32), nowhere)
    })?;
    let dtype = call.index_type(0, "output_type", DType::I64)?;
    trace.map(dtype, &shape, |at| first.at(at).equals(nowhere).select(Ty::I32.int(0), first.at(at)).cast_to(dtype))
}

/// The running totals along an axis. An exclusive one leaves each element out of its own total.
pub(super) fn scan(
    trace: &mut Trace,
    x: Tensor,
    axis: usize,
    is_exclusive: bool,
    is_backward: bool,
    identity: Expr,
    combine: fn(Expr, Expr) -> Expr,
) -> Result<Tensor> {
    let (shape, length) = (x.shape(), x.dim(axis));
    let step = |at: &[Expr], later: i64| {
        spliced(at, axis, &[if is_backward { length - 1 - at[axis] - later } else { at[axis] + later }])
    };
    trace.pieces(x.dtype(), &shape, None, |totals| {
        let first = |at: &[Expr]| (step(at, 0), if is_exclusive { identity } else { x.at(&step(at, 0)) });
        let next = |at: &[Expr]| {
            (step(at, 1), combine(totals.at(&step(at, 0)), x.at(&step(at, (!is_exclusive).into()))).fit(x.dtype()))
        };
        let [one, rest] = [length.at_most(1), (length - 1).at_least(0)].map(|extent| spliced(&shape, axis, &[extent]));
        vec![Piece::new(&one, first), Piece::new(&rest, next).ordered()]
    })
}

fn scan_op(
    trace: &mut Trace,
    call: &Call,
    class: super::Class,
    identity: f64,
    combine: fn(Expr, Expr) -> Expr,
) -> Result<Tensor> {
    let x = class.admit(call.tensor(0)?)?;
    let axis = call.axis(trace, 1, x.rank())?;
    scan(
        trace,
        x,
        axis,
        call.op.flag("exclusive", false)?,
        call.op.flag("reverse", false)?,
        x.ty().float(identity),
        combine,
    )
}

fn log_add_exp(a: Expr, b: Expr) -> Expr {
    let (greater, lesser) = (a.maximum(b), a.minimum(b));
    greater.is_finite().select(greater + math::log1p(math::exp(lesser - greater)), greater)
}

fn bias_gradient(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = ranked(Numbers.admit(call.tensor(0)?)?, 2..)?;
    let channels = elementwise::channel_axis(call, x.rank())?;
    reduce(trace, x, &(0..x.rank()).filter(|&axis| axis != channels).collect::<Vec<_>>(), Combiner::Sum, false)
}
