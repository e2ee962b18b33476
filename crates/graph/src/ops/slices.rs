//! Ops that read or write a regular part of a tensor.

use aloop_graph_format::{Result, ensure};

use super::Rule::One;
use super::{Call, Rules, layout, same_type};
use crate::lower::trace::{MAX_DIM, Trace};
use crate::scalar::{Expr, int};
use crate::tensor::{Piece, Tensor, point};

pub(super) const RULES: Rules = &[
    ("Slice", One(slice)),
    ("StridedSlice", One(strided_slice)),
    ("TensorStridedSliceUpdate", One(|trace, call| update(trace, call, call.tensor(0)?))),
    ("XlaDynamicUpdateSlice", One(update_window)),
    ("StridedSliceGrad", One(strided_slice_gradient)),
];

/// The part must be in range.
pub(super) fn window(trace: &mut Trace, x: Tensor, corner: &[Expr], shape: &[Expr]) -> Result<Tensor> {
    if x.shape() == shape {
        return Ok(x);
    }
    trace.map(x.dtype(), shape, |at| x.at(&at.iter().zip(corner).map(|(&at, &start)| at + start).collect::<Vec<_>>()))
}

fn slice(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, corner, sizes) = (call.tensor(0)?, call.shape(trace, 1)?, call.integers(trace, 2)?);
    ensure!(corner.len() == x.rank() && sizes.len() == x.rank(), "it needs a start and a size for each dimension");
    let mut shape = Vec::new();
    for ((dim, &start), size) in x.shape().into_iter().zip(&corner).zip(sizes) {
        let size = trace.dimension(size.equals(-1).select(dim - start, size))?;
        trace.check((start + size).not_above(dim), format_args!("the slice is out of range for {}", x.describe()))?;
        shape.push(size);
    }
    window(trace, x, &corner, &shape)
}

/// The corner is moved so that the part lies within the whole.
fn update_window(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let ([x, new], asked) = (call.alike(super::Class::Any)?, call.integers(trace, 2)?);
    ensure!(asked.len() == x.rank() && new.rank() == x.rank(), "it needs a start and a size for each dimension");
    let mut corner = Vec::new();
    for (axis, start) in asked.into_iter().enumerate() {
        trace.check(
            new.dim(axis).not_above(x.dim(axis)),
            format_args!("{} does not fit in {}", new.describe(), x.describe()),
        )?;
        corner.push(trace.settle(start.at_most(x.dim(axis) - new.dim(axis)).at_least(0)));
    }
    let new = trace.detach(new);
    trace.pieces(x.dtype(), &x.shape(), Some(x), |_| vec![Piece::placing(new, &corner)])
}

/// The shape of the part that operands 1 to 3 and the masks choose, and the index in the whole for each of its points.
fn strided(trace: &mut Trace, call: &Call, whole: &[Expr]) -> Result<(Vec<Expr>, Vec<Expr>)> {
    let (begins, ends, steps) = (call.integers(trace, 1)?, call.integers(trace, 2)?, call.integers(trace, 3)?);
    let count = begins.len();
    ensure!(count == ends.len() && count == steps.len() && count < 64, "its begins, ends and strides do not match");
    let mask = |name| call.op.int(name, 0).map(|bits| move |entry: usize| entry < count && bits >> entry & 1 != 0);
    let (from_start, to_end, is_ellipsis) = (mask("begin_mask")?, mask("end_mask")?, mask("ellipsis_mask")?);
    let (is_new, shrinks) = (mask("new_axis_mask")?, mask("shrink_axis_mask")?);
    let (ellipses, named) = (
        (0..count).filter(|&it| is_ellipsis(it)).count(),
        (0..count).filter(|&it| !is_ellipsis(it) && !is_new(it)).count(),
    );
    ensure!(ellipses <= 1 && named <= whole.len(), "it has too many indices for rank {}", whole.len());
    // For each dimension of the whole: where it starts, its step, and the axis of the part that runs along it.
    let (mut shape, mut runs) = (Vec::new(), Vec::<(Expr, Expr, Option<usize>)>::new());
    for entry in 0..count + 1 - ellipses {
        if is_ellipsis(entry) || entry == count {
            for _ in named..whole.len() {
                shape.push(whole[runs.len()]);
                runs.push((int(0), int(1), Some(shape.len() - 1)));
            }
            continue;
        } else if is_new(entry) {
            shape.push(int(1));
            continue;
        }
        let (dim, step) = (whole[runs.len()], steps[entry].at_most(2 * MAX_DIM).at_least(-2 * MAX_DIM));
        let absolute = |at: Expr| at.below(0).select(at + dim, at);
        trace.check(!step.equals(0), "a stride is zero")?;
        if shrinks(entry) {
            let start = absolute(begins[entry]);
            trace.check(start.indexes(dim), "an index is out of range")?;
            runs.push((trace.settle(start), step, None));
            continue;
        }
        let is_forward = step.above(0);
        let (low, high) = (is_forward.select(int(0), -1), is_forward.select(dim, dim - 1));
        let bound = |at: Expr| absolute(at).at_least(low).at_most(high);
        let start = if from_start(entry) { is_forward.select(low, high) } else { bound(begins[entry]) };
        let end = if to_end(entry) { is_forward.select(high, low) } else { bound(ends[entry]) };
        shape.push(trace.settle(is_forward.select(end - start, start - end).at_least(0).div_ceil(step.abs())));
        runs.push((trace.settle(start), step, Some(shape.len() - 1)));
    }
    trace.check_size(&shape)?;
    let at = point(&shape, 0);
    Ok((
        shape,
        runs.into_iter().map(|(start, step, axis)| axis.map_or(start, |axis| start + step * at[axis])).collect(),
    ))
}

fn strided_slice(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = call.tensor(0)?;
    let (shape, index) = strided(trace, call, &x.shape())?;
    trace.map(x.dtype(), &shape, |_| x.at(&index))
}

pub(super) fn update(trace: &mut Trace, call: &Call, x: Tensor) -> Result<Tensor> {
    let (dtype, (shape, index)) = (same_type(&[x, call.tensor(4)?])?, strided(trace, call, &x.shape())?);
    let new = layout::broadcast(trace, call.tensor(4)?, &shape)?;
    let new = trace.detach(new);
    trace.pieces(dtype, &x.shape(), Some(x), |_| vec![Piece::new(&shape, |at| (index, new.at(at)))])
}

fn strided_slice_gradient(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (shape, gradient) = (call.shape(trace, 0)?, call.tensor(4)?);
    let zeros = trace.fill(gradient.dtype(), &shape, gradient.ty().int(0))?;
    update(trace, call, zeros)
}
