//! Ops that order or search elements.

use aloop_graph_format::{DType, Result, ensure};

use super::Class::{Any, Floats, Numbers};
use super::Rule::{Many, One};
use super::elementwise::cast;
use super::gather::{gather, index_at, places, scatter_rows};
use super::segments::segments;
use super::{Call, Rules, ranked, reduce, spliced, values};
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::{Expr, Ty, int};
use crate::tensor::{Combiner, Definition, Tensor};

pub(super) const RULES: Rules = &[
    ("TopKV2", Many(top_k)),
    ("InTopKV2", One(in_top_k)),
    ("LowerBound UpperBound", One(search)),
    ("Bucketize", One(bucketize)),
    ("Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", Many(unique)),
    ("ListDiff", Many(list_difference)),
];

/// The indices of the `count` greatest of each row, in order. Of equal ones, the earlier comes first.
fn ranking(trace: &mut Trace, x: Tensor, count: Expr) -> Result<Tensor> {
    let ty = if x.ty().bytes() == 8 { Ty::I64 } else { Ty::I32 };
    let key = |element: Expr| match element.ty().is_float() {
        true => element.below(0.0).select(-element.abs().bits(), element.abs().bits()),
        false => element.cast(ty),
    };
    let keys = trace.map(ty.storage(), &x.shape(), |at| key(x.at(at)))?;
    Ok(trace.define(DType::I32, &spliced(&x.shape(), x.rank() - 1, &[count]), Definition::Ranking(keys)))
}

fn top_k(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (x, count) = (ranked(Numbers.admit(call.tensor(0)?)?, 1..)?, call.integer(trace, 1)?);
    let (count, last) = (trace.dimension(count)?, x.rank() - 1);
    trace.check(count.not_above(x.dim(last)), "k is more than the elements of a row")?;
    let order = ranking(trace, x, count)?;
    Ok(values([
        gather(trace, x, order, last, last)?,
        cast(trace, order, call.index_type(1, "index_type", DType::I32)?)?,
    ]))
}

fn in_top_k(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, targets, count) =
        (ranked(Floats.admit(call.tensor(0)?)?, 2..=2)?, call.indices(1)?, call.integer(trace, 2)?);
    let (rows, classes) = (trace.same_shape(&x.shape()[..1], &targets.shape())?, x.dim(1));
    trace.check(classes.above(0), "there are no classes")?;
    let own =
        trace.map(x.dtype(), &rows, |at| x.at(&[at[0], index_at(targets, at).at_least(0).at_most(classes - 1)]))?;
    let better = trace.reduce(Combiner::Sum, DType::I32, &rows, &[classes], |row, at| {
        x.at(&[row[0], at[0]]).above(own.at(row)).cast(Ty::I32)
    })?;
    let is_sound =
        trace.reduce(Combiner::Min, DType::Bool, &rows, &[classes], |row, at| x.at(&[row[0], at[0]]).is_finite())?;
    trace.map(DType::Bool, &rows, |at| {
        index_at(targets, at).indexes(classes) & is_sound.at(at) & index_at(better, at).below(count)
    })
}

/// For each element of `shape`, how many of `length` places are `before` it. Those must come first.
fn bisect(trace: &mut Trace, shape: &[Expr], length: Expr, before: impl Fn(&[Expr], Expr) -> Expr) -> Result<Tensor> {
    let mut found = trace.fill(DType::I32, shape, Ty::I32.int(0))?;
    for bit in (0..64 - length.range().1.min(i32::MAX.into()).leading_zeros()).rev() {
        let known = found;
        found = trace.map(DType::I32, shape, |at| {
            let further = index_at(known, at) + (1 << bit);
            (further.not_above(length) & before(at, further.at_most(length) - 1))
                .select(further.cast(Ty::I32), known.at(at))
        })?;
    }
    Ok(found)
}

fn search(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let [sorted, x] = call.alike(Numbers)?;
    trace.same_shape(&ranked(sorted, 2..=2)?.shape()[..1], &ranked(x, 2..=2)?.shape()[..1])?;
    trace.check(sorted.dim(1).above(0) | crate::scalar::truth(sorted.dim(1).is(0)), "the sorted rows are empty")?;
    let found = bisect(trace, &x.shape(), sorted.dim(1), |at, place| {
        let bound = sorted.at(&[at[0], place]);
        if call.name() == "LowerBound" { bound.below(x.at(at)) } else { !x.at(at).below(bound) }
    })?;
    cast(trace, found, call.index_type(0, "out_type", DType::I32)?)
}

fn bucketize(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = Numbers.admit(call.tensor(0)?)?;
    let ty = if x.ty() == Ty::F64 { Ty::F64 } else { Ty::F32 };
    let number =
        |attr: &_| if let aloop_graph_format::ir::Attr::Float(number) = attr { Some(ty.float(*number)) } else { None };
    let bounds = trace.vector(ty.storage(), &call.op.list("boundaries")?.iter().filter_map(number).collect::<Vec<_>>());
    bisect(trace, &x.shape(), bounds.dim(0), |at, place| !x.at(at).cast(ty).below(bounds.at(&[place])))
}

fn unique(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (x, zero) = (call.tensor(0)?, Ty::I32.int(0));
    ensure!(x.rank() == 1, "only the elements of a vector are supported, not those of {}", x.describe());
    let (shape, order) = (x.shape(), ranking(trace, x, x.dim(0))?);
    let sorted = |at: Expr| x.at(&[index_at(order, &[at])]).cast(Ty::of(x.storage()));
    // Equal elements are now together, with their first occurrence first.
    let starts = trace.map(DType::I32, &shape, |at| {
        sorted(at[0]).equals(sorted((at[0] - 1).at_least(0))).select(zero, at[0].cast(Ty::I32))
    })?;
    let starts = reduce::scan(trace, starts, 0, false, false, zero, Expr::maximum)?;
    let (blank, firsts) = (trace.fill(DType::I32, &shape, zero)?, gather(trace, order, starts, 0, 0)?);
    let firsts = scatter_rows(trace, blank, order, firsts, "Update")?;
    let is_first = trace.map(DType::Bool, &shape, |at| index_at(firsts, at).equals(at[0]))?;
    let (kept, ones) = (places(trace, is_first)?, cast(trace, is_first, DType::I32)?);
    let numbers = reduce::scan(trace, ones, 0, true, false, zero, |a, b| a + b)?;
    let numbers = gather(trace, numbers, firsts, 0, 0)?;
    let dtype = call.index_type(1, "out_idx", DType::I32)?;
    let ones = trace.fill(dtype, &shape, Ty::of(dtype).int(1))?;
    let counts = segments(trace, ones, numbers, kept.dim(0), "Sum")?;
    Ok(values([gather(trace, x, kept, 0, 0)?, cast(trace, numbers, dtype)?, counts]))
}

fn list_difference(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let [x, y] = call.alike(Any)?;
    let (x, y) = (ranked(x, 1..=1)?, ranked(y, 1..=1)?);
    let differs = |at: &[Expr], other: &[Expr]| !x.at(at).equals(y.at(other));
    let stays = match y.dim(0).as_int().filter(|&count| count <= 16) {
        // Axes are found this way, and must then be known when compiling.
        Some(count) => trace.map(DType::Bool, &x.shape(), |at| {
            (0..count).fold(crate::scalar::truth(true), |all, other| all & differs(at, &[int(other)]))
        })?,
        None => trace.reduce(Combiner::Min, DType::Bool, &x.shape(), &y.shape(), differs)?,
    };
    let kept = places(trace, stays)?;
    Ok(values([gather(trace, x, kept, 0, 0)?, cast(trace, kept, call.index_type(1, "out_idx", DType::I32)?)?]))
}
