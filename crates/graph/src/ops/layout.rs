//! Ops that put the elements of tensors in other places.

use aloop_graph_format::{Result, bail, ensure};

use super::Rule::{Many, One};
use super::elementwise::broadcast_index;
use super::shapes::counter;
use super::{Call, Rules, axis, inserted, ranked, same_type, slices, spliced, values};
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::{Expr, Ty, flat, int, product, truth};
use crate::tensor::{Piece, Tensor, describe};

pub(super) const RULES: Rules = &[
    ("Reshape", One(reshape_op)),
    ("ExpandDims", One(expand_dims)),
    ("Squeeze", One(squeeze)),
    ("Transpose ConjugateTranspose", One(transpose_op)),
    ("BroadcastTo", One(broadcast_to)),
    ("Tile", One(tile)),
    ("Concat ConcatV2", One(concat_op)),
    ("Pack", One(pack)),
    ("Unpack", Many(unpack)),
    ("Split SplitV", Many(split)),
    ("Pad PadV2", One(pad_op)),
    ("MirrorPad", One(mirror_pad)),
    ("Reverse ReverseV2", One(reverse)),
    ("ReverseSequence", One(reverse_sequence)),
    ("Roll", One(roll)),
    ("SpaceToBatchND SpaceToBatch", One(space_to_batch)),
    ("BatchToSpaceND BatchToSpace", One(batch_to_space)),
    ("SpaceToDepth DepthToSpace", One(move_depth)),
    ("MatrixBandPart", One(band_part)),
    ("Diag DiagPart", One(diagonal)),
    ("MatrixDiag MatrixDiagV2 MatrixDiagV3", One(matrix_diag)),
    ("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", One(matrix_diag_part)),
    ("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", One(matrix_set_diag)),
];

/// The shape must have as many elements.
pub(super) fn reshape(trace: &mut Trace, x: Tensor, shape: &[Expr]) -> Result<Tensor> {
    if x.shape() == shape {
        return Ok(x);
    }
    // If it only splits dimensions, it needs no division, and `x` need not be in memory.
    let mut next = 0;
    let mut run_of = |dim: Expr| {
        let (start, end) = (next, (next..=shape.len()).find(|&end| product(&shape[next..end]) == dim)?);
        next = end;
        Some(start..end)
    };
    match x.shape().into_iter().map(&mut run_of).collect::<Option<Vec<_>>>() {
        Some(runs) => trace.map(x.dtype(), shape, |at| {
            x.at(&runs.into_iter().map(|run| flat(&shape[run.clone()], &at[run])).collect::<Vec<_>>())
        }),
        None => trace.map(x.dtype(), shape, |at| x.at_flat(flat(shape, at))),
    }
}

fn reshape_op(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = if let Value::Unranked(x) = *call.value(0)? { x } else { call.tensor(0)? };
    let asked = call.integers(trace, 1)?;
    let known = |dim: &Expr| trace.dimension(dim.equals(-1).select(int(1), *dim));
    let known: Vec<Expr> = asked.iter().map(known).collect::<Result<_>>()?;
    let open = asked.iter().fold(int(0), |count, dim| count + dim.equals(-1).cast(Ty::I64));
    trace.check(open.not_above(1), "more than one dimension is -1")?;
    trace.check_size(&known)?;
    // Dimensions of zero cancel, as they do in TensorFlow.
    let nonzero = |dims: &[Expr]| product(&dims.iter().map(|dim| dim.at_least(1)).collect::<Vec<_>>());
    let by_division = || product(&known).equals(0).select(nonzero(&x.shape()), x.count()) / nonzero(&known);
    let rest = x.count().cancel(product(&known)).filter(|_| product(&known).is_const()).unwrap_or_else(by_division);
    let shape: Vec<Expr> =
        asked.iter().zip(known).map(|(dim, known)| trace.settle(dim.equals(-1).select(rest, known))).collect();
    trace.check(
        product(&shape).equals(x.count()),
        format_args!("{} cannot have the shape {}", x.describe(), describe(&asked)),
    )?;
    reshape(trace, x, &shape)
}

fn expand_dims(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = call.tensor(0)?;
    let axis = call.axis(trace, 1, x.rank() + 1)?;
    reshape(trace, x, &inserted(&x.shape(), axis, int(1)))
}

fn squeeze(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = call.tensor(0)?;
    let named = call.op.ints("squeeze_dims")?.into_iter().map(|it| axis(it, x.rank())).collect::<Result<Vec<_>>>()?;
    let goes = |axis: &usize| if named.is_empty() { x.dim(*axis).is(1) } else { named.contains(axis) };
    for axis in 0..x.rank() {
        if goes(&axis) {
            trace.check(x.dim(axis).equals(1), format_args!("the dimension {axis} of {} is not 1", x.describe()))?;
        } else if named.is_empty() {
            trace.check(
                !x.dim(axis).equals(1),
                "it names no axes, and a dynamic dimension is 1, which would change the rank",
            )?;
        }
    }
    let shape: Vec<Expr> = (0..x.rank()).filter(|axis| !goes(axis)).map(|axis| x.dim(axis)).collect();
    trace.map(x.dtype(), &shape, |at| {
        let mut kept = at.iter().copied();
        x.at(&(0..x.rank())
            .map(|axis| if goes(&axis) { None } else { kept.next() }.unwrap_or(int(0)))
            .collect::<Vec<_>>())
    })
}

pub(super) fn transpose(trace: &mut Trace, x: Tensor, order: &[usize]) -> Result<Tensor> {
    let places: Option<Vec<usize>> = (0..x.rank()).map(|axis| order.iter().position(|&it| it == axis)).collect();
    let Some(places) = places.filter(|_| order.len() == x.rank()) else {
        bail!("{order:?} is not an order of the axes of {}", x.describe())
    };
    if order.is_sorted() {
        return Ok(x);
    }
    let shape: Vec<Expr> = order.iter().map(|&axis| x.dim(axis)).collect();
    trace.map(x.dtype(), &shape, |at| x.at(&places.iter().map(|&place| at[place]).collect::<Vec<_>>()))
}

fn transpose_op(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = call.tensor(0)?;
    let order = call.constants(trace, 1)?.into_iter().map(|it| axis(it, x.rank())).collect::<Result<Vec<_>>>()?;
    transpose(trace, x, &order)
}

pub(super) fn broadcast(trace: &mut Trace, x: Tensor, shape: &[Expr]) -> Result<Tensor> {
    let pairs = x.shape().into_iter().rev().zip(shape.iter().rev());
    let fits = pairs.fold(truth(x.rank() <= shape.len()), |all, (own, &dim)| all & (own.equals(dim) | own.equals(1)));
    trace.check(fits, format_args!("{} does not broadcast to {}", x.describe(), describe(shape)))?;
    trace.map(x.dtype(), shape, |at| x.at(&broadcast_index(&x.shape(), shape, at)))
}

fn broadcast_to(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let shape = call.shape(trace, 1)?;
    broadcast(trace, call.tensor(0)?, &shape)
}

fn tile(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let multiples = call.shape(trace, 1)?;
    let x = ranked(call.tensor(0)?, multiples.len()..=multiples.len())?;
    let pairs: Vec<Expr> = multiples.iter().zip(x.shape()).flat_map(|(&times, dim)| [times, dim]).collect();
    let repeated =
        trace.map(x.dtype(), &pairs, |at| x.at(&at.iter().skip(1).step_by(2).copied().collect::<Vec<_>>()))?;
    reshape(trace, repeated, &pairs.chunks(2).map(product).collect::<Vec<_>>())
}

pub(super) fn concat(trace: &mut Trace, parts: &[Tensor], axis: usize) -> Result<Tensor> {
    let (dtype, rank) = (same_type(parts)?, parts[0].rank());
    let (mut shape, mut end, mut pieces) = (parts[0].shape(), int(0), Vec::new());
    for &part in parts {
        shape[axis] = ranked(part, rank..=rank)?.dim(axis);
        shape = trace.same_shape(&shape, &part.shape())?;
        pieces.push((part, spliced(&vec![int(0); rank], axis, &[end])));
        end = trace.settle(end + part.dim(axis));
    }
    shape[axis] = end;
    if let [only] = parts {
        return Ok(*only);
    }
    trace.pieces(dtype, &shape, None, |_| pieces.iter().map(|(part, corner)| Piece::placing(*part, corner)).collect())
}

fn concat_op(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let last = call.arguments.len().max(2) - 1;
    let (place, parts) =
        if call.name() == "Concat" { (0, call.tensors(1..last + 1)?) } else { (last, call.tensors(0..last)?) };
    let axis = call.axis(trace, place, parts[0].rank())?;
    concat(trace, &parts, axis)
}

fn pack(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (rank, parts) = (call.tensor(0)?.rank(), call.tensors(0..call.arguments.len())?);
    let axis = axis(call.op.int("axis", 0)?, rank + 1)?;
    let widened = |part: Tensor| reshape(trace, part, &inserted(&ranked(part, rank..=rank)?.shape(), axis, int(1)));
    let parts = parts.into_iter().map(widened).collect::<Result<Vec<_>>>()?;
    concat(trace, &parts, axis)
}

fn unpack(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (x, count) = (call.tensor(0)?, call.op.results.len() as i64);
    let axis = axis(call.op.int("axis", 0)?, x.rank())?;
    trace.check(x.dim(axis).equals(count), format_args!("{} does not have {count} parts", x.describe()))?;
    let part =
        |index| trace.map(x.dtype(), &spliced(&x.shape(), axis, &[]), |at| x.at(&inserted(at, axis, int(index))));
    (0..count).map(part).collect::<Result<Vec<_>>>().map(values)
}

fn split(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (is_even, count) = (call.name() == "Split", call.op.results.len());
    let x = call.tensor(is_even.into())?;
    let axis = call.axis(trace, if is_even { 0 } else { 2 }, x.rank())?;
    let asked = if is_even { vec![x.dim(axis) / count as i64; count] } else { call.integers(trace, 1)? };
    ensure!(asked.len() == count, "it has {} sizes for {count} results", asked.len());
    let rest = asked.iter().fold(x.dim(axis), |rest, size| rest - size.at_least(0));
    let sizes =
        asked.iter().map(|&size| trace.dimension(size.equals(-1).select(rest, size))).collect::<Result<Vec<_>>>()?;
    let total = sizes.iter().fold(int(0), |total, &size| total + size);
    trace.check(total.equals(x.dim(axis)), format_args!("{} does not split into these {count} parts", x.describe()))?;
    let (mut parts, mut corner) = (Vec::new(), vec![int(0); x.rank()]);
    for size in sizes {
        parts.push(slices::window(trace, x, &corner, &spliced(&x.shape(), axis, &[size]))?);
        corner[axis] = corner[axis] + size;
    }
    Ok(values(parts))
}

/// `margins` has what to add before and after each dimension.
pub(super) fn pad(trace: &mut Trace, x: Tensor, margins: &[[Expr; 2]], value: Expr) -> Result<Tensor> {
    if margins.iter().flatten().all(|margin| margin.is(0)) {
        return Ok(x);
    }
    let (own, corner) = (x.shape(), margins.iter().map(|margin| margin[0]).collect::<Vec<_>>());
    let shape: Vec<Expr> =
        own.iter().zip(margins).map(|(&dim, margin)| trace.settle(margin[0] + dim + margin[1])).collect();
    let border = |axis: usize, start: Expr, size: Expr| {
        let corner = [&corner[..axis], &[start], &vec![int(0); own.len() - axis - 1]].concat();
        let extents = [&own[..axis], &[size], &shape[axis + 1..]].concat();
        Piece::new(&extents, |at| (at.iter().zip(corner).map(|(&at, start)| at + start).collect(), value))
    };
    let sides = margins
        .iter()
        .enumerate()
        .flat_map(|(axis, &[before, after])| [border(axis, int(0), before), border(axis, before + own[axis], after)]);
    trace.pieces(x.dtype(), &shape, None, |_| std::iter::once(Piece::placing(x, &corner)).chain(sides).collect())
}

/// Adds zeros at the ends, up to `shape`.
pub(super) fn enlarge(trace: &mut Trace, x: Tensor, shape: &[Expr]) -> Result<Tensor> {
    let margins: Vec<[Expr; 2]> = shape.iter().zip(x.shape()).map(|(&dim, own)| [int(0), dim - own]).collect();
    pad(trace, x, &margins, x.ty().int(0))
}

fn margins(trace: &mut Trace, call: &Call, operand: usize, rank: usize) -> Result<Vec<[Expr; 2]>> {
    let margins = call.shape(trace, operand)?;
    ensure!(margins.len() == 2 * rank, "it needs two margins for each of {rank} dimensions");
    Ok(margins.chunks(2).map(|pair| [pair[0], pair[1]]).collect())
}

fn pad_op(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = call.tensor(0)?;
    let margins = margins(trace, call, 1, x.rank())?;
    let value = match call.name() {
        "PadV2" => same_type(&[x, call.tensor(2)?]).and_then(|_| trace.only(call.tensor(2)?))?,
        _ => x.ty().int(0),
    };
    pad(trace, x, &margins, value)
}

fn mirror_pad(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, skipped) = (call.tensor(0)?, i64::from(call.op.text("mode", None)? == "REFLECT"));
    let sides: Vec<([Expr; 2], Expr)> = margins(trace, call, 1, x.rank())?.into_iter().zip(x.shape()).collect();
    for (margin, dim) in &sides {
        trace.check(
            margin[0].at_least(margin[1]).not_above((*dim - skipped).at_least(0)),
            "a margin is wider than what it mirrors",
        )?;
    }
    let mirrored = |(&at, &(margin, dim)): (&Expr, &([Expr; 2], Expr))| {
        let at = at - margin[0];
        at.at_least(-at - 1 + skipped).at_most(dim * 2 - at - 1 - skipped)
    };
    let shape: Vec<Expr> = sides.iter().map(|&(margin, dim)| margin[0] + dim + margin[1]).collect();
    trace.map(x.dtype(), &shape, |at| x.at(&at.iter().zip(&sides).map(mirrored).collect::<Vec<_>>()))
}

fn reverse(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = call.tensor(0)?;
    let flips = if call.name() == "Reverse" {
        trace.elements(super::Class::Bools.admit(call.tensor(1)?)?)?
    } else {
        let axes = call.constants(trace, 1)?.into_iter().map(|it| axis(it, x.rank())).collect::<Result<Vec<_>>>()?;
        (0..x.rank()).map(|axis| truth(axes.contains(&axis))).collect()
    };
    ensure!(flips.len() == x.rank(), "it needs a flag for each dimension");
    let flipped = |(axis, &at): (usize, &Expr)| flips[axis].select(x.dim(axis) - 1 - at, at);
    trace.map(x.dtype(), &x.shape(), |at| x.at(&at.iter().enumerate().map(flipped).collect::<Vec<_>>()))
}

fn reverse_sequence(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, lengths) = (call.tensor(0)?, call.indices(1)?);
    let (time, batch) = (axis(call.op.int("seq_dim", None)?, x.rank())?, axis(call.op.int("batch_dim", 0)?, x.rank())?);
    trace.same_shape(&lengths.shape(), &[x.dim(batch)])?;
    let length = |row: Expr| lengths.at(&[row]).cast(Ty::I64);
    trace.check_all(&lengths.shape(), |at| length(at[0]).indexes(x.dim(time) + 1), "a length is out of range")?;
    trace.map(x.dtype(), &x.shape(), |at| {
        let (length, step) = (length(at[batch]), at[time]);
        x.at(&spliced(at, time, &[step.below(length).select(length - 1 - step, step)]))
    })
}

fn roll(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, shifts, axes) = (call.tensor(0)?, call.integers(trace, 1)?, call.constants(trace, 2)?);
    ensure!(shifts.len() == axes.len(), "it needs one shift for each axis");
    let mut totals = vec![int(0); x.rank()];
    for (shift, number) in shifts.into_iter().zip(axes) {
        let axis = axis(number, x.rank())?;
        totals[axis] = trace.settle((totals[axis] + shift).modulo(x.dim(axis)));
    }
    totals.into_iter().enumerate().filter(|it| !it.1.is(0)).try_fold(x, |x, (axis, shift)| {
        let shift = shift.at_least(0).at_most(x.dim(axis));
        let kept = x.dim(axis) - shift;
        let moved = |from: Expr, to: Expr, size: Expr| {
            Piece::new(&spliced(&x.shape(), axis, &[size]), |at| {
                (spliced(at, axis, &[at[axis] + to]), x.at(&spliced(at, axis, &[at[axis] + from])))
            })
        };
        trace.pieces(x.dtype(), &x.shape(), None, |_| vec![moved(int(0), shift, kept), moved(kept, int(0), shift)])
    })
}

/// The blocks, and the margins of every dimension.
fn blocks(trace: &mut Trace, call: &Call) -> Result<(Tensor, Vec<Expr>, Vec<[Expr; 2]>)> {
    let (blocks, operand) = match call.name().ends_with("ND") {
        true => (call.shape(trace, 1)?, 2),
        false => (vec![trace.dimension(int(call.op.int("block_size", None)?))?; 2], 1),
    };
    trace.check_size(&blocks)?;
    trace.check(product(&blocks).above(0), "a block is empty")?;
    let x = ranked(call.tensor(0)?, blocks.len() + 1..)?;
    let mut all = [vec![[int(0); 2]], margins(trace, call, operand, blocks.len())?].concat();
    all.resize(x.rank(), [int(0); 2]);
    Ok((x, blocks, all))
}

fn divided(trace: &mut Trace, dim: Expr, block: Expr) -> Result<Expr> {
    trace.check(dim.remainder(block).equals(0), "a dimension is not a multiple of its block")?;
    Ok(trace.settle(dim / block))
}

fn space_to_batch(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, blocks, margins) = blocks(trace, call)?;
    let (x, count) = (pad(trace, x, &margins, x.ty().int(0))?, blocks.len());
    let mut shape = x.shape();
    for (dim, &block) in shape[1..].iter_mut().zip(&blocks) {
        *dim = divided(trace, *dim, block)?;
    }
    let moved = trace.map(x.dtype(), &[&blocks[..], &shape].concat(), |at| {
        let mut index = at[count..].to_vec();
        (0..count).for_each(|axis| index[axis + 1] = index[axis + 1] * blocks[axis] + at[axis]);
        x.at(&index)
    })?;
    reshape(trace, moved, &spliced(&shape, 0, &[shape[0] * product(&blocks)]))
}

fn batch_to_space(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, blocks, crops) = blocks(trace, call)?;
    let (mut shape, count) = (x.shape(), blocks.len());
    shape[0] = divided(trace, shape[0], product(&blocks))?;
    let parted = reshape(trace, x, &[&blocks[..], &shape].concat())?;
    let spatial = (0..count).flat_map(|axis| [count + 1 + axis, axis]);
    let order: Vec<usize> = [count].into_iter().chain(spatial).chain(2 * count + 1..parted.rank()).collect();
    let moved = transpose(trace, parted, &order)?;
    shape[1..].iter_mut().zip(&blocks).for_each(|(dim, &block)| *dim = *dim * block);
    let whole = reshape(trace, moved, &shape)?;
    let kept = shape
        .iter()
        .zip(&crops)
        .map(|(&dim, crop)| trace.dimension(dim - crop[0] - crop[1]))
        .collect::<Result<Vec<_>>>()?;
    slices::window(trace, whole, &crops.iter().map(|crop| crop[0]).collect::<Vec<_>>(), &kept)
}

fn move_depth(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let block = trace.dimension(int(call.op.int("block_size", None)?))?;
    ensure!(!block.is(0), "its block is empty");
    super::windows::channels_last(trace, call, ranked(call.tensor(0)?, 4..=4)?, |trace, x| {
        let (batch, height, width, depth) = (x.dim(0), x.dim(1), x.dim(2), x.dim(3));
        let (parts, shape) = if call.name() == "SpaceToDepth" {
            let (height, width) = (divided(trace, height, block)?, divided(trace, width, block)?);
            ([batch, height, block, width, block, depth], [batch, height, width, depth * block * block])
        } else {
            let depth = divided(trace, depth, block * block)?;
            ([batch, height, width, block, block, depth], [batch, height * block, width * block, depth])
        };
        let parted = reshape(trace, x, &parts)?;
        let moved = transpose(trace, parted, &[0, 1, 3, 2, 4, 5])?;
        reshape(trace, moved, &shape)
    })
}

fn band_part(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = ranked(call.tensor(0)?, 2..)?;
    let [lower, upper] = [call.integer(trace, 1)?, call.integer(trace, 2)?];
    let within = |distance: Expr, most: Expr| {
        most.below(0) | counter(distance, Ty::I32).not_above(most.at_most(i64::from(i32::MAX)).cast(Ty::I32))
    };
    trace.map(x.dtype(), &x.shape(), |at| {
        let below = at[at.len() - 2] - at[at.len() - 1];
        (within(below, lower) & within(-below, upper)).select(x.at(at), 0)
    })
}

fn diagonal(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = ranked(call.tensor(0)?, 1..)?;
    let (dtype, shape) = (x.dtype(), x.shape());
    if call.name() == "DiagPart" {
        let half = trace.same_shape(&shape[..x.rank() / 2], &shape[x.rank() / 2..])?;
        return trace.map(dtype, &half, |at| x.at(&at.repeat(2)));
    }
    let zeros = trace.fill(dtype, &shape.repeat(2), x.ty().int(0))?;
    trace.pieces(dtype, &zeros.shape(), Some(zeros), |_| vec![Piece::new(&shape, |at| (at.repeat(2), x.at(at)))])
}

/// The row and column at which the one diagonal that an op names starts.
fn diagonal_start(trace: &mut Trace, call: &Call, operand: usize) -> Result<[Expr; 2]> {
    let offsets = if call.arguments.len() > operand { call.constants(trace, operand)? } else { vec![0] };
    ensure!(
        !offsets.is_empty() && offsets.iter().all(|&it| it == offsets[0]),
        "a band of several diagonals is not supported"
    );
    Ok([trace.dimension((-int(offsets[0])).at_least(0))?, trace.dimension(int(offsets[0]).at_least(0))?])
}

fn diagonal_shape(trace: &mut Trace, x: Tensor, start: [Expr; 2]) -> Result<Vec<Expr>> {
    let batch = ranked(x, 2..)?.rank() - 2;
    let length = trace.dimension((x.dim(batch) - start[0]).at_most(x.dim(batch + 1) - start[1]))?;
    Ok([&x.shape()[..batch], &[length]].concat())
}

fn on_diagonal(at: &[Expr], start: [Expr; 2]) -> Vec<Expr> {
    spliced(at, at.len() - 1, &start.map(|start| start + at[at.len() - 1]))
}

fn set_diagonal(trace: &mut Trace, x: Tensor, diagonal: Tensor, start: [Expr; 2]) -> Result<Tensor> {
    let shape = diagonal_shape(trace, x, start)?;
    trace.same_shape(&shape, &diagonal.shape())?;
    let piece = Piece::new(&shape, |at| (on_diagonal(at, start), diagonal.at(at)));
    trace.pieces(same_type(&[x, diagonal])?, &x.shape(), Some(x), |_| vec![piece])
}

fn matrix_diag(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (diagonal, start) = (ranked(call.tensor(0)?, 1..)?, diagonal_start(trace, call, 1)?);
    let (last, mut asked, mut value) = (diagonal.rank() - 1, [int(-1); 2], diagonal.ty().int(0));
    if call.arguments.len() > 1 {
        same_type(&[diagonal, call.tensor(4)?])?;
        (asked, value) = ([call.integer(trace, 2)?, call.integer(trace, 3)?], trace.only(call.tensor(4)?)?);
    }
    let least = start.map(|start| start + diagonal.dim(last));
    let is_square = asked[0].below(0) & asked[1].below(0);
    let mut dim = |side: usize| {
        trace.dimension(
            asked[side].below(0).select(is_square.select(least[0].at_least(least[1]), least[side]), asked[side]),
        )
    };
    let shape = spliced(&diagonal.shape(), last, &[dim(0)?, dim(1)?]);
    let blank = trace.fill(diagonal.dtype(), &shape, value)?;
    set_diagonal(trace, blank, diagonal, start)
}

fn matrix_diag_part(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, start) = (call.tensor(0)?, diagonal_start(trace, call, 1)?);
    let shape = diagonal_shape(trace, x, start)?;
    trace.map(x.dtype(), &shape, |at| x.at(&on_diagonal(at, start)))
}

fn matrix_set_diag(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let start = diagonal_start(trace, call, 2)?;
    set_diagonal(trace, call.tensor(0)?, call.tensor(1)?, start)
}
