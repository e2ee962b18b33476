//! Ops that read or write at indices that are data. Each checks all its indices first.

use aloop_graph_format::{DType, Result, ensure, error};

use super::Class::Numbers;
use super::Rule::{Many, One};
use super::{Call, Rules, axis, layout, ranked, reduce, same_type, slices, spliced, values};
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::{Expr, Ty, int, product};
use crate::tensor::{Combiner, Piece, Tensor};

pub(super) const RULES: Rules = &[
    ("Gather GatherV2", One(|trace, call| gather_op(trace, call, call.tensor(0)?))),
    ("GatherNd", One(|trace, call| gather_nd(trace, call.tensor(0)?, call.indices(1)?))),
    ("ScatterNd", One(scatter_new)),
    (
        "TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax ScatterNdNonAliasingAdd",
        One(|trace, call| scatter_nd(trace, call.tensor(0)?, call.indices(1)?, call.tensor(2)?, call.name())),
    ),
    ("InplaceUpdate InplaceAdd InplaceSub", One(in_place)),
    ("InvertPermutation", One(invert_permutation)),
    ("Where", One(where_true)),
    ("DynamicPartition", Many(partition)),
    ("DynamicStitch ParallelDynamicStitch", One(stitch)),
];

type Combine = fn(Expr, Expr) -> Expr;

pub(super) const OUT_OF_RANGE: &str = "an index is out of range";

pub(super) fn index_at(indices: Tensor, at: &[Expr]) -> Expr {
    indices.at(at).cast(Ty::I64)
}

pub(super) fn check_indices(trace: &mut Trace, indices: Tensor, dim: Expr) -> Result<()> {
    trace.check_all(
        &indices.shape(),
        |at| indices.at(at).indexes(dim.at_most(indices.ty().range().1).cast(indices.ty())),
        OUT_OF_RANGE,
    )
}

/// One more than the greatest index.
pub(super) fn span(trace: &mut Trace, indices: Tensor) -> Result<Expr> {
    let greatest = trace.reduce(Combiner::Max, indices.dtype(), &[], &indices.shape(), |_, at| indices.at(at))?;
    let greatest = trace.only(greatest)?.cast(Ty::I64);
    trace.dimension(indices.count().equals(0).select(int(0), greatest.at_least(-1) + 1))
}

/// The indices must be in range. The first `batch` dimensions of both tensors go together.
pub(super) fn gather(trace: &mut Trace, x: Tensor, indices: Tensor, axis: usize, batch: usize) -> Result<Tensor> {
    let (own, end) = (&indices.shape()[batch..], axis + indices.rank() - batch);
    trace.map(x.dtype(), &spliced(&x.shape(), axis, own), |at| {
        x.at(&[&at[..axis], &[index_at(indices, &[&at[..batch], &at[axis..end]].concat())], &at[end..]].concat())
    })
}

pub(super) fn gather_op(trace: &mut Trace, call: &Call, x: Tensor) -> Result<Tensor> {
    let (indices, batch) = (call.indices(1)?, call.op.int("batch_dims", 0)?);
    let batch = axis(if batch < 0 { batch - 1 } else { batch }, indices.rank() + 1)?;
    let axis = if call.arguments.len() > 2 { call.axis(trace, 2, x.rank())? } else { axis(batch as i64, x.rank())? };
    ensure!(batch <= axis, "its axis is one of the batch's");
    trace.same_shape(&x.shape()[..batch], &indices.shape()[..batch])?;
    check_indices(trace, indices, x.dim(axis))?;
    gather(trace, x, indices, axis, batch)
}

/// For indices whose last dimension runs over those of `x`: the other dimensions, and how many of `x`'s they index.
fn check_tuples(trace: &mut Trace, x: Tensor, indices: Tensor) -> Result<(Vec<Expr>, usize)> {
    let mut outer = ranked(indices, 1..)?.shape();
    let depth = outer.pop().and_then(Expr::as_int).map(|it| it as usize).filter(|&depth| depth <= x.rank());
    let depth = depth.ok_or_else(|| error!("indices of type {} do not fit {}", indices.describe(), x.describe()))?;
    let fits = |at: &[Expr]| {
        tuple(indices, at, depth)
            .into_iter()
            .zip(x.shape())
            .fold(crate::scalar::truth(true), |all, (at, dim)| all & at.indexes(dim))
    };
    trace.check_all(&outer, fits, OUT_OF_RANGE).map(|()| (outer, depth))
}

fn tuple(indices: Tensor, at: &[Expr], depth: usize) -> Vec<Expr> {
    (0..depth as i64).map(|axis| index_at(indices, &[at, &[int(axis)]].concat())).collect()
}

pub(super) fn gather_nd(trace: &mut Trace, x: Tensor, indices: Tensor) -> Result<Tensor> {
    let (outer, depth) = check_tuples(trace, x, indices)?;
    let shape = [&outer[..], &x.shape()[depth..]].concat();
    trace.map(x.dtype(), &shape, |at| x.at(&[&tuple(indices, &at[..outer.len()], depth), &at[outer.len()..]].concat()))
}

/// Combines `new` with the parts of `base` that `place` gives for the points of its first `outer` dimensions. The end of
/// the op's name says how.
pub(super) fn scatter(
    trace: &mut Trace,
    base: Tensor,
    new: Tensor,
    outer: usize,
    name: &str,
    place: impl Fn(&[Expr]) -> Vec<Expr>,
) -> Result<Tensor> {
    let ways: [(&str, Combine); 8] = [
        ("Add", |a, b| a + b),
        ("Sum", |a, b| a + b),
        ("Sub", |a, b| a - b),
        ("Mul", |a, b| a * b),
        ("Div", |a, b| a / b),
        ("Prod", |a, b| a * b),
        ("Min", Expr::minimum),
        ("Max", Expr::maximum),
    ];
    let (dtype, way) = (same_type(&[base, new])?, ways.into_iter().find(|way| name.ends_with(way.0)));
    way.map(|_| Numbers.admit(base)).transpose()?;
    if name.ends_with("Div") && !dtype.is_float() {
        trace.check_all(&new.shape(), |at| !new.at(at).equals(0), "integer division by zero")?;
    }
    let new = trace.detach(new);
    trace.pieces(dtype, &base.shape(), Some(base), |this| {
        let write = |at: &[Expr]| {
            let index = [&place(&at[..outer]), &at[outer..]].concat();
            let value = way.map_or(new.at(at), |way| way.1(this.at(&index), new.at(at)).fit(dtype));
            (index, value)
        };
        vec![Piece::new(&new.shape(), write).ordered()]
    })
}

/// The indices must be in range.
pub(super) fn scatter_rows(
    trace: &mut Trace,
    base: Tensor,
    indices: Tensor,
    new: Tensor,
    name: &str,
) -> Result<Tensor> {
    let shape = spliced(&ranked(base, 1..)?.shape(), 0, &indices.shape());
    let new = if new.rank() == 0 { layout::broadcast(trace, new, &shape)? } else { new };
    trace.same_shape(&shape, &new.shape())?;
    scatter(trace, base, new, indices.rank(), name, |at| vec![index_at(indices, at)])
}

pub(super) fn scatter_nd(trace: &mut Trace, base: Tensor, indices: Tensor, new: Tensor, name: &str) -> Result<Tensor> {
    let (outer, depth) = check_tuples(trace, base, indices)?;
    trace.same_shape(&[&outer[..], &base.shape()[depth..]].concat(), &new.shape())?;
    scatter(trace, base, new, outer.len(), name, |at| tuple(indices, at, depth))
}

fn in_place(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (base, indices) = (ranked(call.tensor(0)?, 1..)?, call.indices(1)?);
    let wrapped = trace.map(DType::I64, &indices.shape(), |at| index_at(indices, at).modulo(base.dim(0)))?;
    check_indices(trace, wrapped, base.dim(0))?;
    scatter_rows(trace, base, wrapped, call.tensor(2)?, call.name())
}

fn scatter_new(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (new, shape) = (call.tensor(1)?, call.shape(trace, 2)?);
    let zeros = trace.fill(new.dtype(), &shape, new.ty().int(0))?;
    scatter_nd(trace, zeros, call.indices(0)?, new, "Add")
}

fn invert_permutation(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let order = ranked(call.indices(0)?, 1..=1)?;
    check_indices(trace, order, order.dim(0))?;
    let blank = trace.fill(order.dtype(), &order.shape(), order.ty().int(-1))?;
    let places = trace.map(order.dtype(), &order.shape(), |at| at[0].cast(order.ty()))?;
    let inverse = scatter_rows(trace, blank, order, places, "Update")?;
    trace.check_all(&order.shape(), |at| inverse.at(at).not_below(0), "it is not a permutation").map(|()| inverse)
}

/// The indices at which a vector is true, as `int32`.
pub(super) fn places(trace: &mut Trace, mask: Tensor) -> Result<Tensor> {
    let ones = trace.map(DType::I32, &mask.shape(), |at| mask.at(at).cast(Ty::I32))?;
    let count = trace.reduce(Combiner::Sum, DType::I32, &[], &mask.shape(), |_, at| ones.at(at))?;
    let count = trace.only(count)?.cast(Ty::I64).at_least(0).at_most(mask.dim(0));
    let before = reduce::scan(trace, ones, 0, true, false, Ty::I32.int(0), |a, b| a + b)?;
    // Each index is written where the next true one goes, so that the true ones are written last.
    let write = Piece::new(&mask.shape(), |at| (vec![index_at(before, at)], at[0].cast(Ty::I32))).ordered();
    let all = trace.pieces(DType::I32, &[count + 1], None, |_| vec![write])?;
    slices::window(trace, all, &[int(0)], &[count])
}

fn where_true(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = call.tensor(0)?;
    let mask = trace.map(DType::Bool, &[x.count()], |at| x.at_flat(at[0]).cast(Ty::Bool))?;
    let (places, shape) = (places(trace, mask)?, x.shape());
    let column = |axis: usize| {
        let coordinate = |row: &[Expr]| (index_at(places, row) / product(&shape[axis + 1..])).remainder(shape[axis]);
        Piece::new(&places.shape(), |row| (vec![row[0], int(axis as i64)], coordinate(row)))
    };
    trace.pieces(DType::I64, &[places.dim(0), int(x.rank() as i64)], None, |_| (0..x.rank()).map(column).collect())
}

fn partition(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (ids, count) = (call.indices(1)?, call.op.results.len() as i64);
    let x = ranked(call.tensor(0)?, ids.rank()..)?;
    trace.same_shape(&x.shape()[..ids.rank()], &ids.shape())?;
    check_indices(trace, ids, int(count))?;
    let rows = layout::reshape(trace, x, &[&[ids.count()], &x.shape()[ids.rank()..]].concat())?;
    let part = |id: i64| {
        let mask = trace.map(DType::Bool, &[ids.count()], |at| ids.at_flat(at[0]).equals(id))?;
        let places = places(trace, mask)?;
        gather(trace, rows, places, 0, 0)
    };
    (0..count).map(part).collect::<Result<Vec<_>>>().map(values)
}

fn stitch(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let count = call.arguments.len() / 2;
    let first = ranked(call.tensor(count)?, call.indices(0)?.rank()..)?;
    let length =
        (0..count).try_fold(int(0), |length, part| span(trace, call.indices(part)?).map(|it| length.at_least(it)))?;
    let shape = [&[trace.settle(length)], &first.shape()[call.indices(0)?.rank()..]].concat();
    let zeros = trace.fill(first.dtype(), &shape, first.ty().int(0))?;
    (0..count).try_fold(zeros, |whole, part| {
        check_indices(trace, call.indices(part)?, shape[0])?;
        scatter_rows(trace, whole, call.indices(part)?, call.tensor(count + part)?, "Update")
    })
}
