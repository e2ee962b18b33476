//! Ops that combine the elements that have the same id, and those on sparse tensors, which come to the same.

use aloop_graph_format::{DType, Result, bail, ensure};

use super::Class::{Floats, Numbers};
use super::Rule::One;
use super::gather::{OUT_OF_RANGE, check_indices, gather, index_at, scatter, scatter_nd, span};
use super::{Call, Rules, layout, ranked, same_type, slices, spliced};
use crate::lower::trace::Trace;
use crate::scalar::numbers::limits;
use crate::scalar::{Expr, Ty, int};
use crate::tensor::Tensor;

pub(super) const RULES: Rules = &[
    ("UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin", One(unsorted_segments)),
    (
        "SegmentSum SegmentProd SegmentMax SegmentMin SegmentMean",
        One(|trace, call| sorted_segments(trace, call, call.tensor(0)?, call.indices(1)?)),
    ),
    (
        "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSumWithNumSegments \
         SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
        One(gathered_segments),
    ),
    ("SparseToDense", One(sparse_to_dense)),
    ("SparseTensorDenseMatMul", One(sparse_product)),
    ("Bincount DenseBincount", One(bincount)),
    ("HistogramFixedWidth", One(histogram)),
];

/// Combines the rows of `x` that have the same id. Those whose id is not below `count` go to a spare row.
pub(super) fn segments(trace: &mut Trace, x: Tensor, ids: Tensor, count: Expr, name: &str) -> Result<Tensor> {
    let (dtype, outer) = (ranked(x, ids.rank()..)?.dtype(), ids.rank());
    trace.same_shape(&x.shape()[..outer], &ids.shape())?;
    let (least, greatest) = match dtype {
        DType::F64 => (x.ty().float(f64::MIN), x.ty().float(f64::MAX)),
        _ if dtype.is_float() => (x.ty().float(f32::MIN.into()), x.ty().float(f32::MAX.into())),
        _ => (x.ty().int(limits(dtype).0), x.ty().int(limits(dtype).1)),
    };
    let blanks = [("Max", least), ("Min", greatest), ("Prod", x.ty().int(1))];
    let blank = blanks.into_iter().find(|it| name.ends_with(it.0)).map_or(x.ty().int(0), |it| it.1);
    let base = trace.fill(dtype, &[&[count + 1], &x.shape()[outer..]].concat(), blank)?;
    let all = scatter(trace, base, x, outer, name, |at| {
        vec![index_at(ids, at).indexes(count).select(index_at(ids, at), count)]
    })?;
    slices::window(trace, all, &vec![int(0); all.rank()], &spliced(&all.shape(), 0, &[count]))
}

fn unsorted_segments(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (ids, count) = (call.indices(1)?, call.integer(trace, 2)?);
    let count = trace.dimension(count)?;
    trace.check_all(&ids.shape(), |at| index_at(ids, at).below(count), OUT_OF_RANGE)?;
    segments(trace, call.tensor(0)?, ids, count, call.name())
}

fn sorted_segments(trace: &mut Trace, call: &Call, x: Tensor, ids: Tensor) -> Result<Tensor> {
    let (ids, name) = (ranked(ids, 1..=1)?, call.name().trim_end_matches("WithNumSegments"));
    let is_in_order = |at: &[Expr]| ids.at(at).not_below(ids.at(&[(at[0] - 1).at_least(0)]).at_least(0));
    trace.check_all(&ids.shape(), is_in_order, "the segments' ids are negative or not sorted")?;
    let count = if name != call.name() { call.integer(trace, 3)? } else { span(trace, ids)? };
    let (count, ones) = (trace.dimension(count)?, trace.fill(DType::I32, &ids.shape(), Ty::I32.int(1))?);
    check_indices(trace, ids, count)?;
    let (is_mean, is_root) = (name.ends_with("Mean"), name.ends_with("SqrtN"));
    let x = if is_root { Floats } else { Numbers }.admit(x)?;
    let totals = segments(trace, x, ids, count, if is_mean || is_root { "Sum" } else { name })?;
    let sizes = segments(trace, ones, ids, count, "Sum")?;
    trace.map(x.dtype(), &totals.shape(), |at| {
        let (total, size) = (totals.at(at), sizes.at(&at[..1]).cast(x.ty()));
        let finished = if is_root {
            total / size.sqrt()
        } else if is_mean {
            total / size
        } else {
            total
        };
        size.equals(0).select(x.ty().int(name.ends_with("Prod").into()), finished.fit(x.dtype()))
    })
}

fn gathered_segments(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, rows) = (ranked(call.tensor(0)?, 1..)?, call.indices(1)?);
    check_indices(trace, rows, x.dim(0))?;
    let x = gather(trace, x, rows, 0, 0)?;
    sorted_segments(trace, call, x, call.indices(2)?)
}

fn sparse_to_dense(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (indices, shape, default) = (ranked(call.indices(0)?, ..=2)?, call.shape(trace, 1)?, call.tensor(3)?);
    let indices =
        if indices.rank() == 2 { indices } else { layout::reshape(trace, indices, &[indices.count(), int(1)])? };
    let (blank, new) = (trace.only(default)?, layout::broadcast(trace, call.tensor(2)?, &indices.shape()[..1])?);
    let blank = trace.fill(default.dtype(), &shape, blank)?;
    scatter_nd(trace, blank, indices, new, "Update")
}

fn sparse_product(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (places, weights, dims) = (ranked(call.indices(0)?, 2..=2)?, call.tensor(1)?, call.shape(trace, 2)?);
    let order = if call.op.flag("adjoint_b", false)? { [1, 0] } else { [0, 1] };
    let (dense, row) =
        (layout::transpose(trace, call.tensor(3)?, &order)?, usize::from(call.op.flag("adjoint_a", false)?));
    let dtype = same_type(&[Numbers.admit(ranked(weights, 1..=1)?)?, dense])?;
    ensure!(dims.len() == 2, "its first operand is not a matrix");
    trace.same_shape(&[places.dim(0), places.dim(1), dims[1 - row]], &[weights.dim(0), int(2), dense.dim(0)])?;
    let mut side = |axis: usize| {
        let indices = trace.map(places.dtype(), &weights.shape(), |at| places.at(&[at[0], int(axis as i64)]))?;
        check_indices(trace, indices, dims[axis]).map(|()| indices)
    };
    let (rows, columns) = (side(row)?, side(1 - row)?);
    let term = |at: &[Expr]| (weights.at(&at[..1]) * dense.at(&[index_at(columns, &at[..1]), at[1]])).fit(dtype);
    let terms = trace.map(dtype, &[weights.dim(0), dense.dim(1)], term)?;
    segments(trace, terms, rows, dims[row], "Sum")
}

fn histogram(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let ([x, range], count) = (call.alike(Numbers)?, call.integer(trace, 2)?);
    let [low, high] = trace.elements(range)?[..] else { bail!("its range must have two elements") };
    trace.check(low.below(high) & count.above(0), "its range is empty, or it has no bins")?;
    let (count, [low, high]) = (trace.dimension(count)?, [low, high].map(|it| it.cast(Ty::F64)));
    let bin = |at: &[Expr]| ((x.at(at).cast(Ty::F64) - low) / ((high - low) / count.cast(Ty::F64))).cast(Ty::I64);
    let ids = trace.map(DType::I64, &x.shape(), |at| bin(at).at_least(0).at_most(count - 1))?;
    let dtype = call.index_type(0, "dtype", DType::I32)?;
    let ones = trace.fill(dtype, &x.shape(), Ty::of(dtype).int(1))?;
    segments(trace, ones, ids, count, "Sum")
}

fn bincount(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (ids, count, weights) = (call.indices(0)?, call.integer(trace, 1)?, Numbers.admit(call.tensor(2)?)?);
    ensure!(call.name() == "Bincount" || ids.rank() <= 1, "counting each row apart is not supported");
    let (count, one) = (trace.dimension(count)?, weights.ty().int(1));
    trace.check_all(&ids.shape(), |at| ids.at(at).not_below(0), "a value is negative")?;
    let weights = if weights.count().is(0) { trace.fill(weights.dtype(), &ids.shape(), one)? } else { weights };
    let counts = segments(trace, ranked(weights, ids.rank()..=ids.rank())?, ids, count, "Sum")?;
    let is_binary = call.op.flag("binary_output", false)?;
    trace.map(counts.dtype(), &[count], |at| if is_binary { counts.at(at).at_most(one) } else { counts.at(at) })
}
