//! Ops over images, whose channels come last: convolution, pooling, normalization and resizing.

use aloop_graph_format::{DType, Result, bail, ensure};

use super::Class::{Floats, Numbers};
use super::Rule::{Many, One};
use super::layout::{pad, reshape, transpose};
use super::{Call, Rules, elementwise, ranked, reduce, same_type, slices, spliced, values};
use crate::lower::trace::{MAX_DIM, Trace};
use crate::lower::value::Value;
use crate::scalar::{Expr, Ty, Unary, int, math, product};
use crate::tensor::{Combiner, Piece, Tensor};

pub(super) const RULES: Rules = &[
    ("Conv2D Conv3D DepthwiseConv2dNative", One(convolution_op)),
    ("Conv2DBackpropInput", One(transposed_convolution)),
    ("MaxPool MaxPoolV2 MaxPool3D AvgPool AvgPool3D", One(pool)),
    ("ExtractImagePatches", One(patches)),
    ("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", Many(batch_norm)),
    ("LRN", One(local_response)),
    ("ResizeBilinear ResizeNearestNeighbor", One(resize)),
];

/// Applies an op to an image whose `data_format` may put the channels first.
pub(super) fn channels_last(
    trace: &mut Trace,
    call: &Call,
    x: Tensor,
    op: impl FnOnce(&mut Trace, Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let rank = x.rank();
    ensure!(!call.op.text("data_format", "")?.contains('_'), "its data_format is not supported");
    if elementwise::channel_axis(call, rank)? != 1 {
        return op(trace, x);
    }
    let x = transpose(trace, x, &[0].into_iter().chain(2..rank).chain([1]).collect::<Vec<_>>())?;
    let result = op(trace, x)?;
    transpose(trace, result, &[0, rank - 1].into_iter().chain(1..rank - 1).collect::<Vec<_>>())
}

/// How a window moves over the spatial dimensions of an image.
struct Window {
    sizes: Vec<Expr>,
    strides: Vec<i64>,
    dilations: Vec<i64>,
    /// For all the image's dimensions.
    margins: Vec<[Expr; 2]>,
    places: Vec<Expr>,
}

/// The entries for the spatial dimensions, of a list that has `each` for every dimension.
fn spatial(call: &Call, list: &[i64], rank: usize, each: usize, default: i64) -> Result<Vec<i64>> {
    if list.is_empty() {
        return Ok(vec![default; (rank - 2) * each]);
    }
    ensure!(list.len() == rank * each, "{list:?} does not fit rank {rank}");
    let (mut list, channels) = (list.to_vec(), elementwise::channel_axis(call, rank)?);
    let mut others: Vec<i64> = list.drain(channels * each..(channels + 1) * each).collect();
    others.extend(list.drain(..each));
    ensure!(others.iter().all(|&it| it == default), "a window over the batch or the channels is not supported");
    ensure!(list.iter().all(|it| (default..=MAX_DIM).contains(it)), "{list:?} is out of range");
    Ok(list)
}

impl Window {
    fn new(trace: &mut Trace, call: &Call, image: &[Expr], sizes: Vec<Expr>, strides: &[i64]) -> Result<Self> {
        let (rank, dilations) = (image.len(), [call.op.ints("dilations")?, call.op.ints("rates")?].concat());
        let (strides, dilations) = (spatial(call, strides, rank, 1, 1)?, spatial(call, &dilations, rank, 1, 1)?);
        let explicit = spatial(call, &call.op.ints("explicit_paddings")?, rank, 2, 0)?;
        let (mut margins, mut places) = (vec![[int(0); 2]; rank], Vec::new());
        for axis in 0..rank - 2 {
            let (dim, stride, reach) = (image[axis + 1], int(strides[axis]), (sizes[axis] - 1) * dilations[axis] + 1);
            trace.check(sizes[axis].above(0), "its window is empty")?;
            let (count, margin) = match call.op.text("padding", None)? {
                "SAME" => {
                    let total = ((dim.div_ceil(stride) - 1) * stride + reach - dim).at_least(0);
                    (dim.div_ceil(stride), [total / 2, total - total / 2])
                }
                "VALID" | "EXPLICIT" => {
                    let margin = [int(explicit[2 * axis]), int(explicit[2 * axis + 1])];
                    ((dim + margin[0] + margin[1] - reach + stride) / stride, margin)
                }
                other => bail!("the padding {other:?} is not supported"),
            };
            margins[axis + 1] = [trace.dimension(margin[0])?, trace.dimension(margin[1])?];
            places.push(trace.dimension(count)?);
        }
        Ok(Self { sizes, strides, dilations, margins, places })
    }

    /// The index in the padded image for a place of the window, an offset in it, and a channel.
    fn index(&self, at: &[Expr], offsets: &[Expr], channel: Expr) -> Vec<Expr> {
        let moved =
            (0..self.sizes.len()).map(|axis| at[axis + 1] * self.strides[axis] + offsets[axis] * self.dilations[axis]);
        [at[0]].into_iter().chain(moved).chain([channel]).collect()
    }

    fn shape(&self, x: Tensor, channels: &[Expr]) -> Vec<Expr> {
        [&[x.dim(0)], &self.places[..], channels].concat()
    }
}

fn image_rank(call: &Call) -> usize {
    if call.name().ends_with("3D") { 5 } else { 4 }
}

pub(super) fn convolution(trace: &mut Trace, call: &Call, x: Tensor, filter: Tensor) -> Result<Tensor> {
    let (dtype, rank) = (same_type(&[Numbers.admit(x)?, filter])?, image_rank(call));
    let (space, is_depthwise) = (ranked(filter, rank..=rank)?.rank() - 2, call.name().starts_with("Depthwise"));
    channels_last(trace, call, ranked(x, rank..=rank)?, |trace, x| {
        let window = Window::new(trace, call, &x.shape(), filter.shape()[..space].to_vec(), &call.op.ints("strides")?)?;
        let (channels, inputs, outputs) = (x.dim(rank - 1), filter.dim(space), filter.dim(space + 1));
        let groups = if is_depthwise {
            inputs
        } else if channels.is_const() {
            channels / inputs
        } else {
            int(1)
        };
        let (depth, width) = if is_depthwise { (int(1), outputs) } else { (inputs, outputs / groups) };
        let fits =
            (groups * depth).equals(channels) & (crate::scalar::truth(is_depthwise) | (groups * width).equals(outputs));
        trace.check(fits, format_args!("the filter {} does not fit the image {}", filter.describe(), x.describe()))?;
        let padded = pad(trace, x, &window.margins, x.ty().int(0))?;
        let extents = [&window.sizes[..], &[depth]].concat();
        let sums = trace.reduce(Combiner::Sum, dtype, &window.shape(x, &[groups, width]), &extents, |at, inner| {
            let (group, output, input) = (at[space + 1], at[space + 2], inner[space]);
            let weight = if is_depthwise { [group, output] } else { [input, group * width + output] };
            padded.at(&window.index(at, inner, group * depth + input)) * filter.at(&[&inner[..space], &weight].concat())
        })?;
        reshape(trace, sums, &window.shape(x, &[groups * width]))
    })
}

fn convolution_op(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    convolution(trace, call, call.tensor(0)?, call.tensor(1)?)
}

/// Each offset in the window is a matrix product, whose result is added where the window would have read.
fn transposed_convolution(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (mut image, filter) = (call.shape(trace, 0)?, ranked(Numbers.admit(call.tensor(1)?)?, 4..=4)?);
    ensure!(image.len() == 4, "it needs the four dimensions of its result");
    let channels = image.remove(elementwise::channel_axis(call, 4)?);
    image.push(trace.same_shape(&[channels], &[filter.dim(2)])?[0]);
    channels_last(trace, call, ranked(call.tensor(2)?, 4..=4)?, |trace, x| {
        let (dtype, window) = (
            same_type(&[x, filter])?,
            Window::new(trace, call, &image, filter.shape()[..2].to_vec(), &call.op.ints("strides")?)?,
        );
        trace.same_shape(&x.shape(), &[image[0], window.places[0], window.places[1], filter.dim(3)])?;
        let parts = trace.reduce(
            Combiner::Sum,
            dtype,
            &window.shape(x, &filter.shape()[..3]),
            &[filter.dim(3)],
            |at, inner| x.at(&[&at[..3], inner].concat()) * filter.at(&[&at[3..], inner].concat()),
        )?;
        let padded: Vec<Expr> =
            image.iter().zip(&window.margins).map(|(&dim, margin)| margin[0] + dim + margin[1]).collect();
        let zeros = trace.fill(dtype, &padded, x.ty().int(0))?;
        let sums = trace.pieces(dtype, &padded, Some(zeros), |sums| {
            let index = |at: &[Expr]| window.index(at, &at[3..], at[5]);
            vec![
                Piece::new(&parts.shape(), |at| (index(at), (sums.at(&index(at)) + parts.at(at)).fit(dtype))).ordered(),
            ]
        })?;
        slices::window(trace, sums, &window.margins.iter().map(|margin| margin[0]).collect::<Vec<_>>(), &image)
    })
}

fn pool(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (rank, is_max) = (image_rank(call), call.name().starts_with("Max"));
    let (sizes, strides) = match call.name() {
        "MaxPoolV2" => (call.constants(trace, 1)?, call.constants(trace, 2)?),
        _ => (call.op.ints("ksize")?, call.op.ints("strides")?),
    };
    let sizes = spatial(call, &sizes, rank, 1, 1)?.into_iter().map(int).collect();
    channels_last(trace, call, ranked(Numbers.admit(call.tensor(0)?)?, rank..=rank)?, |trace, x| {
        let (window, combiner) = (
            Window::new(trace, call, &x.shape(), sizes, &strides)?,
            if is_max { Combiner::Max } else { Combiner::Sum },
        );
        let (padded, shape) =
            (pad(trace, x, &window.margins, combiner.identity(x.ty()))?, window.shape(x, &[x.dim(rank - 1)]));
        let dtype = if is_max { x.dtype() } else { x.storage() };
        let totals = trace.reduce(combiner, dtype, &shape, &window.sizes, |at, inner| {
            padded.at(&window.index(at, inner, at[rank - 1]))
        })?;
        if is_max {
            return Ok(totals);
        }
        trace.map(x.dtype(), &shape, |at| {
            let inside = |axis: usize| match at[axis + 1] * window.strides[axis] - window.margins[axis + 1][0] {
                _ if window.margins[axis + 1].iter().all(|it| it.is(0)) => window.sizes[axis],
                start => (start + window.sizes[axis]).at_most(x.dim(axis + 1)) - start.at_least(0),
            };
            let (total, count) = (totals.at(at), product(&(0..rank - 2).map(inside).collect::<Vec<_>>()).cast(x.ty()));
            // Quantized averages round to nearest.
            if x.ty().is_float() {
                total / count
            } else {
                (total + total.below(0).select(-count / 2, count / 2)) / count
            }
            .fit(x.dtype())
        })
    })
}

fn patches(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, sizes) = (ranked(call.tensor(0)?, 4..=4)?, spatial(call, &call.op.ints("ksizes")?, 4, 1, 1)?);
    let window = Window::new(trace, call, &x.shape(), sizes.into_iter().map(int).collect(), &call.op.ints("strides")?)?;
    let (padded, patch) =
        (pad(trace, x, &window.margins, x.ty().int(0))?, [window.sizes[0], window.sizes[1], x.dim(3)]);
    let patches = trace.map(x.dtype(), &window.shape(x, &patch), |at| padded.at(&window.index(at, &at[3..], at[5])))?;
    reshape(trace, patches, &window.shape(x, &[product(&patch)]))
}

fn batch_norm(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (x, given) = (ranked(Floats.admit(call.tensor(0)?)?, 2..)?, call.tensors(1..5)?);
    let (channel, dtype) = (elementwise::channel_axis(call, x.rank())?, same_type(&given)?);
    let (wide, shape) = (elementwise::cast(trace, x, Floats.admit(given[0])?.dtype())?, vec![x.dim(channel)]);
    let (mut moments, mut running) = ([given[2], given[3]], [given[2], given[3]]);
    if call.op.flag("is_training", true)? {
        let others: Vec<usize> = (0..x.rank()).filter(|&axis| axis != channel).collect();
        let mean = reduce::reduce(trace, wide, &others, Combiner::Sum, true)?;
        let deviation = |at: &[Expr]| wide.at(at) - mean.at(&[at[channel]]);
        let squares = trace.map(dtype, &x.shape(), |at| deviation(at) * deviation(at))?;
        moments = [mean, reduce::reduce(trace, squares, &others, Combiner::Sum, true)?];
        let (count, share) =
            (product(&spliced(&x.shape(), channel, &[])), call.op.float("exponential_avg_factor", 1.0)?);
        let corrections = [wide.ty().int(1), count.cast(wide.ty()) / (count - 1).at_least(1).cast(wide.ty())];
        for ((old, new), correction) in running.iter_mut().zip(moments).zip(corrections) {
            let earlier = if share == 1.0 { None } else { Some(trace.same_shape(&shape, &old.shape()).map(|_| *old)?) };
            *old = trace.map(dtype, &shape, |at| {
                new.at(at) * correction * share + earlier.map_or(new.ty().int(0), |it| it.at(at) * (1.0 - share))
            })?;
        }
    }
    [given[0], given[1], moments[0], moments[1]]
        .iter()
        .try_for_each(|it| trace.same_shape(&shape, &it.shape()).map(drop))?;
    let epsilon = call.op.float("epsilon", 1e-4)?;
    let scale = trace.map(dtype, &shape, |at| given[0].at(at) / (moments[1].at(at) + epsilon).sqrt())?;
    let y = trace.map(x.dtype(), &x.shape(), |at| {
        let own = [at[channel]];
        (wide.at(at) - moments[0].at(&own)).mul_add(scale.at(&own), given[1].at(&own)).cast_to(x.dtype())
    })?;
    Ok(values([y, running[0], running[1], moments[0], moments[1], moments[1]]))
}

fn local_response(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, op) = (ranked(Floats.admit(call.tensor(0)?)?, 4..=4)?, call.op);
    let (radius, mut margins) = (trace.dimension(int(op.int("depth_radius", 5)?))?, [[int(0); 2]; 4]);
    margins[3] = [radius; 2];
    let padded = pad(trace, x, &margins, x.ty().int(0))?;
    let sums = trace.reduce(Combiner::Sum, x.storage(), &x.shape(), &[radius * 2 + 1], |at, inner| {
        let neighbour = padded.at(&spliced(at, 3, &[at[3] + inner[0]]));
        neighbour * neighbour
    })?;
    let (bias, alpha, beta) = (op.float("bias", 1.0)?, op.float("alpha", 1.0)?, op.float("beta", 0.5)?);
    trace.map(x.dtype(), &x.shape(), |at| {
        (x.at(at) * math::exp(math::log(sums.at(at).mul_add(alpha, bias)) * -beta)).fit(x.dtype())
    })
}

fn resize(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, size) = (ranked(Numbers.admit(call.tensor(0)?)?, 4..=4)?, call.shape(trace, 1)?);
    ensure!(size.len() == 2, "it needs a height and a width");
    trace.check((x.dim(1) * x.dim(2)).above(0) & (size[0] * size[1]).above(0), "an image is empty")?;
    let (aligns, centres) = (call.op.flag("align_corners", false)?, call.op.flag("half_pixel_centers", false)?);
    let source = |at: &[Expr], axis: usize| {
        let (from, to) = (x.dim(axis), size[axis - 1]);
        let inset = (crate::scalar::truth(aligns) & to.above(1)).cast(Ty::I64);
        (at[axis].cast(Ty::F32) + if centres { 0.5 } else { 0.0 })
            * ((from - inset).cast(Ty::F32) / (to - inset).cast(Ty::F32))
    };
    let inside = |place: Expr, axis: usize| place.cast(Ty::I64).at_least(0).at_most(x.dim(axis) - 1);
    let shape = [x.dim(0), size[0], size[1], x.dim(3)];
    if call.name() == "ResizeNearestNeighbor" {
        let nearest = |at: &[Expr], axis| {
            inside(if aligns { source(at, axis).round_away() } else { source(at, axis).floor() }, axis)
        };
        return trace.map(x.dtype(), &shape, |at| x.at(&[at[0], nearest(at, 1), nearest(at, 2), at[3]]));
    }
    trace.map(DType::F32, &shape, |at| {
        let blend = |axis: usize, value: &dyn Fn(Expr) -> Expr| {
            let place = source(at, axis) - if centres { 0.5 } else { 0.0 };
            let (low, high) = (value(inside(place.floor(), axis)), value(inside(place.unary(Unary::Ceil), axis)));
            low + (high - low) * (place - place.floor())
        };
        blend(1, &|row| blend(2, &|column| x.at(&[at[0], row, column, at[3]]).cast(Ty::F32)))
    })
}
