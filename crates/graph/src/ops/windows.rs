//! Ops over images, whose channels come last: convolution, pooling, normalization and resizing.

use aloop_graph_format::ir::{Attr, Op};
use aloop_graph_format::{ConvolutionAxes, DType, Result, bail, ensure};

use super::Class::{Floats, Numbers};
use super::Rule::{Many, One};
use super::layout::{pad, reshape, transpose};
use super::{Call, Rules, elementwise, ranked, reduce, same_type, spliced, values};
use crate::lower::trace::{MAX_DIM, Trace};
use crate::lower::value::Value;
use crate::scalar::{Expr, Ty, Unary, flat, int, math, product};
use crate::tensor::{Combiner, Tensor};

pub(super) const RULES: Rules = &[
    ("Conv2D Conv3D DepthwiseConv2dNative", One(convolution_op)),
    ("XlaConvV2", One(xla_convolution)),
    ("Dilation2D", One(dilation)),
    ("MaxPool MaxPoolV2 MaxPool3D AvgPool AvgPool3D", One(pool)),
    ("MaxPoolWithArgmax", Many(pool_with_places)),
    ("ExtractImagePatches ExtractVolumePatches", One(patches)),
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
    let x = with_channels_last(trace, call, x)?;
    let result = op(trace, x)?;
    transpose(trace, result, &[0, rank - 1].into_iter().chain(1..rank - 1).collect::<Vec<_>>())
}

pub(super) fn with_channels_last(trace: &mut Trace, call: &Call, x: Tensor) -> Result<Tensor> {
    let channels = elementwise::channel_axis(call, x.rank())?;
    transpose(trace, x, &(0..x.rank()).filter(|&axis| axis != channels).chain([channels]).collect::<Vec<_>>())
}

/// How a window moves over the spatial dimensions of an image.
pub(super) struct Window {
    pub sizes: Vec<Expr>,
    strides: Vec<i64>,
    dilations: Vec<i64>,
    /// For all the image's dimensions.
    pub margins: Vec<[Expr; 2]>,
    pub places: Vec<Expr>,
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
    pub fn new(trace: &mut Trace, call: &Call, image: &[Expr], sizes: Vec<Expr>, strides: &[i64]) -> Result<Self> {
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

    pub fn of_pool(trace: &mut Trace, call: &Call, image: &[Expr]) -> Result<Self> {
        let (sizes, strides) = match call.arguments.len().checked_sub(2).filter(|_| call.name().ends_with("V2")) {
            Some(operand) => (call.constants(trace, operand)?, call.constants(trace, operand + 1)?),
            None => (call.op.ints("ksize")?, call.op.ints("strides")?),
        };
        Self::new(
            trace,
            call,
            image,
            spatial(call, &sizes, image.len(), 1, 1)?.into_iter().map(int).collect(),
            &strides,
        )
    }

    /// How many of its elements at a place are not padding.
    pub fn count_inside(&self, image: &[Expr], at: &[Expr]) -> Expr {
        let inside = |axis: usize| match at[axis + 1] * self.strides[axis] - self.margins[axis + 1][0] {
            _ if self.margins[axis + 1].iter().all(|it| it.is(0)) => self.sizes[axis],
            start => (start + self.sizes[axis]).at_most(image[axis + 1]) - start.at_least(0),
        };
        product(&(0..self.sizes.len()).map(inside).collect::<Vec<_>>())
    }

    /// The index in the padded image for a place of the window, an offset in it, and a channel.
    pub fn index(&self, at: &[Expr], offsets: &[Expr], channel: Expr) -> Vec<Expr> {
        let moved =
            (0..self.sizes.len()).map(|axis| at[axis + 1] * self.strides[axis] + offsets[axis] * self.dilations[axis]);
        [at[0]].into_iter().chain(moved).chain([channel]).collect()
    }

    pub fn shape(&self, x: Tensor, channels: &[Expr]) -> Vec<Expr> {
        [&[x.dim(0)], &self.places[..], channels].concat()
    }
}

pub(super) fn image_rank(call: &Call) -> usize {
    if call.name().contains("3D") || call.name().contains("Volume") { 5 } else { 4 }
}

pub(super) fn convolution(trace: &mut Trace, call: &Call, x: Tensor, filter: Tensor) -> Result<Tensor> {
    let (dtype, rank) = (same_type(&[Numbers.admit(x)?, filter])?, ranked(filter, 3..)?.rank());
    let (space, is_depthwise) = (rank - 2, call.name().starts_with("Depthwise"));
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
        if groups.is(1)
            && window.strides.iter().chain(&window.dilations).all(|&it| it == 1)
            && let Some(sums) = super::winograd::convolution(trace, &window, x, filter)?
        {
            return Ok(sums);
        }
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
    convolution(trace, call, call.tensor(0)?, ranked(call.tensor(1)?, image_rank(call)..=image_rank(call))?)
}

/// How a convolution with dimensions in any order moves its window.
pub(super) struct Geometry {
    pub axes: ConvolutionAxes,
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
    /// Before and after each spatial dimension, or nothing for TensorFlow's `SAME`.
    pub margins: Option<Vec<i64>>,
}

pub(super) fn general_convolution(
    trace: &mut Trace,
    call: &Call,
    x: Tensor,
    filter: Tensor,
    how: Geometry,
) -> Result<Tensor> {
    let (x, filter) = (transpose(trace, x, &how.axes.image)?, transpose(trace, filter, &how.axes.filter)?);
    let whole = |list: &[i64], ends: &[i64]| {
        Attr::List(if list.is_empty() {
            Vec::new()
        } else {
            [ends, list, ends].concat().into_iter().map(Attr::Int).collect()
        })
    };
    let op = Op::new("tf.Conv", Vec::new(), Vec::new())
        .with("strides", whole(&how.strides, &[1]))
        .with("dilations", whole(&how.dilations, &[1]))
        .with("padding", Attr::text(if how.margins.is_some() { "EXPLICIT" } else { "SAME" }))
        .with("explicit_paddings", whole(&how.margins.unwrap_or_default(), &[0, 0]));
    let sums = convolution(
        trace,
        &Call { op: &op, arguments: Vec::new(), module: call.module, path: String::new() },
        x,
        filter,
    )?;
    let order = (0..sums.rank()).filter_map(|axis| how.axes.result.iter().position(|&it| it == axis));
    transpose(trace, sums, &order.collect::<Vec<_>>())
}

fn xla_convolution(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let dtype = call.dtype(0, "preferred_element_type", None)?;
    let (x, filter) =
        (elementwise::cast(trace, call.tensor(0)?, dtype)?, elementwise::cast(trace, call.tensor(1)?, dtype)?);
    let is_plain = call.constants(trace, 4)?.iter().all(|&it| it == 1) && call.op.int("batch_group_count", 1)? == 1;
    ensure!(is_plain, "a dilated image and groups in the batch are not supported");
    let (axes, strides) = (ConvolutionAxes::of_xla(call.op.bytes("dimension_numbers")?)?, call.constants(trace, 2)?);
    let (margins, dilations) = (Some(call.constants(trace, 3)?), call.constants(trace, 5)?);
    general_convolution(trace, call, x, filter, Geometry { axes, strides, dilations, margins })
}

fn dilation(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let [x, filter] = call.alike(Floats)?;
    trace.same_shape(&[ranked(x, 4..=4)?.dim(3)], &[ranked(filter, 3..=3)?.dim(2)])?;
    let window = Window::new(trace, call, &x.shape(), filter.shape()[..2].to_vec(), &call.op.ints("strides")?)?;
    let padded = pad(trace, x, &window.margins, Combiner::Max.identity(x.ty()))?;
    trace.reduce(Combiner::Max, x.dtype(), &window.shape(x, &[x.dim(3)]), &window.sizes, |at, inner| {
        (padded.at(&window.index(at, inner, at[3])) + filter.at(&[inner[0], inner[1], at[3]])).fit(x.dtype())
    })
}

pub(super) fn pool(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (rank, is_max) = (image_rank(call), call.name().contains("Max"));
    channels_last(trace, call, ranked(Numbers.admit(call.tensor(0)?)?, rank..=rank)?, |trace, x| {
        let (window, combiner) =
            (Window::of_pool(trace, call, &x.shape())?, if is_max { Combiner::Max } else { Combiner::Sum });
        let (padded, shape) =
            (pad(trace, x, &window.margins, combiner.identity(x.ty()))?, window.shape(x, &[x.dim(rank - 1)]));
        let dtype = if is_max { x.dtype() } else { x.storage() };
        let element = |at: &[Expr], inner: &[Expr]| padded.at(&window.index(at, inner, at[rank - 1]));
        let totals = trace.reduce(combiner, dtype, &shape, &window.sizes, element)?;
        if is_max {
            return Ok(totals);
        }
        trace.map(x.dtype(), &shape, |at| {
            let (total, count) = (totals.at(at), window.count_inside(&x.shape(), at).cast(x.ty()));
            // TensorFlow Lite rounds an average of integers to nearest, and TensorFlow towards zero.
            let rounds = !x.ty().is_float() && call.name() != "QuantizedAvgPool";
            (if rounds { total + total.below(0).select(-count / 2, count / 2) } else { total } / count).fit(x.dtype())
        })
    })
}

/// The greatest element at each place of a window, and the first offset in the window that has it, as one number.
pub(super) fn greatest(trace: &mut Trace, window: &Window, x: Tensor) -> Result<[Tensor; 2]> {
    let (padded, last) = (pad(trace, x, &window.margins, Combiner::Max.identity(x.ty()))?, x.rank() - 1);
    let (shape, element) =
        (window.shape(x, &[x.dim(last)]), |at: &[Expr], inner: &[Expr]| padded.at(&window.index(at, inner, at[last])));
    let most = trace.reduce(Combiner::Max, x.dtype(), &shape, &window.sizes, element)?;
    let first = trace.reduce(Combiner::Min, DType::I32, &shape, &window.sizes, |at, inner| {
        element(at, inner)
            .below(most.at(at))
            .select(Ty::I32.int(i32::MAX.into()), flat(&window.sizes, inner).cast(Ty::I32))
    })?;
    Ok([most, first])
}

fn pool_with_places(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (x, dtype) = (ranked(Numbers.admit(call.tensor(0)?)?, 4..=4)?, call.index_type(1, "Targmax", DType::I64)?);
    let (window, counts_batch) =
        (Window::of_pool(trace, call, &x.shape())?, call.op.flag("include_batch_in_index", false)?);
    let [most, first] = greatest(trace, &window, x)?;
    let places = trace.map(dtype, &most.shape(), |at| {
        let (first, width) = (first.at(at).cast(Ty::I64), window.sizes[1]);
        let mut index = window.index(at, &[first / width, first.remainder(width)], at[3]);
        index.iter_mut().zip(&window.margins).for_each(|(at, margin)| *at = *at - margin[0]);
        index[0] = index[0] * i64::from(counts_batch);
        flat(&x.shape(), &index).cast_to(dtype)
    })?;
    Ok(values([most, places]))
}

fn patches(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let rank = image_rank(call);
    let (x, sizes) = (ranked(call.tensor(0)?, rank..=rank)?, spatial(call, &call.op.ints("ksizes")?, rank, 1, 1)?);
    let window = Window::new(trace, call, &x.shape(), sizes.into_iter().map(int).collect(), &call.op.ints("strides")?)?;
    let (padded, patch) =
        (pad(trace, x, &window.margins, x.ty().int(0))?, [&window.sizes[..], &[x.dim(rank - 1)]].concat());
    let element = |at: &[Expr]| padded.at(&window.index(at, &at[rank - 1..], at[at.len() - 1]));
    let patches = trace.map(x.dtype(), &window.shape(x, &patch), element)?;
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
