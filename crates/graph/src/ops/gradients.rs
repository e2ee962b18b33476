//! The gradients of ops over images. Those of convolutions are also how a model enlarges an image.

use aloop_graph_format::{Result, ensure};

use super::Class::{Floats, Numbers};
use super::Rule::{Many, One};
use super::elementwise::channel_axis;
use super::windows::{Window, channels_last, greatest, image_rank, with_channels_last};
use super::{Call, Rules, layout, ranked, reduce, same_type, slices, spliced, values};
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::{Expr, Ty, flat, int, product};
use crate::tensor::{Combiner, Piece, Tensor};

pub(super) const RULES: Rules = &[
    ("Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput", One(of_image)),
    ("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter", One(of_filter)),
    ("MaxPoolGrad MaxPoolGradV2 MaxPool3DGrad", One(of_max_pool)),
    ("AvgPoolGrad AvgPool3DGrad", One(of_average_pool)),
    ("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", Many(of_batch_norm)),
];

fn image(call: &Call, operand: usize) -> Result<Tensor> {
    ranked(Numbers.admit(call.tensor(operand)?)?, image_rank(call)..=image_rank(call))
}

/// The shape in the first operand, with its channels last.
fn stated_image(trace: &mut Trace, call: &Call) -> Result<Vec<Expr>> {
    let mut shape = call.shape(trace, 0)?;
    ensure!(shape.len() == image_rank(call), "it needs the {} dimensions of its result", image_rank(call));
    let channels = shape.remove(channel_axis(call, shape.len())?);
    Ok([shape, vec![channels]].concat())
}

fn check_gradient(trace: &mut Trace, window: &Window, image: &[Expr], slopes: Tensor, channels: Expr) -> Result<()> {
    trace.same_shape(&slopes.shape(), &[&image[..1], &window.places, &[channels]].concat()).map(drop)
}

/// Adds each element of `parts` where the window read: its index is a batch, a place, an offset and a channel.
fn spread(trace: &mut Trace, window: &Window, image: &[Expr], parts: Tensor) -> Result<Tensor> {
    let (dtype, last) = (parts.dtype(), image.len() - 1);
    let padded: Vec<Expr> =
        image.iter().zip(&window.margins).map(|(&dim, margin)| margin[0] + dim + margin[1]).collect();
    let zeros = trace.fill(dtype, &padded, parts.ty().int(0))?;
    let sums = trace.pieces(dtype, &padded, Some(zeros), |sums| {
        let index = |at: &[Expr]| window.index(at, &at[last..], at[at.len() - 1]);
        vec![Piece::new(&parts.shape(), |at| (index(at), (sums.at(&index(at)) + parts.at(at)).fit(dtype))).ordered()]
    })?;
    slices::window(trace, sums, &window.margins.iter().map(|margin| margin[0]).collect::<Vec<_>>(), image)
}

/// The window of a filter, and the channel of the result for one of the image and the last axis of the filter.
fn filtering(
    trace: &mut Trace,
    call: &Call,
    [image, filter]: [&[Expr]; 2],
    slopes: Tensor,
) -> Result<(Window, impl Fn(Expr, Expr) -> Expr + use<>)> {
    let (space, is_depthwise) = (image.len() - 2, call.name().starts_with("Depthwise"));
    ensure!(filter.len() == image.len(), "its filter has the wrong rank");
    trace.check(
        image[space + 1].equals(filter[space]),
        "the filter does not fit the image, or has groups, which are not supported",
    )?;
    let (window, width) =
        (Window::new(trace, call, image, filter[..space].to_vec(), &call.op.ints("strides")?)?, filter[space + 1]);
    check_gradient(trace, &window, image, slopes, if is_depthwise { filter[space] * width } else { width })?;
    Ok((window, move |input: Expr, output: Expr| if is_depthwise { input * width + output } else { output }))
}

/// Each offset in the window is a matrix product.
fn of_image(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (shape, filter, last) = (stated_image(trace, call)?, call.tensor(1)?, image_rank(call) - 1);
    channels_last(trace, call, image(call, 2)?, |trace, slopes| {
        let (dtype, (window, channel)) =
            (same_type(&[slopes, filter])?, filtering(trace, call, [&shape, &filter.shape()], slopes)?);
        let own = window.shape(slopes, &filter.shape()[..last]);
        let parts = trace.reduce(Combiner::Sum, dtype, &own, &[filter.dim(last)], |at, inner| {
            slopes.at(&[&at[..last], &[channel(at[at.len() - 1], inner[0])]].concat())
                * filter.at(&[&at[last..], inner].concat())
        })?;
        spread(trace, &window, &shape, parts)
    })
}

fn of_filter(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, slopes) =
        (with_channels_last(trace, call, image(call, 0)?)?, with_channels_last(trace, call, image(call, 2)?)?);
    let (dtype, shape, last) = (same_type(&[x, slopes])?, call.shape(trace, 1)?, x.rank() - 1);
    let (window, channel) = filtering(trace, call, [&x.shape(), &shape], slopes)?;
    let padded = layout::pad(trace, x, &window.margins, x.ty().int(0))?;
    trace.reduce(Combiner::Sum, dtype, &shape, &window.shape(x, &[]), |at, place| {
        padded.at(&window.index(place, at, at[last - 1]))
            * slopes.at(&[place, &[channel(at[last - 1], at[last])]].concat())
    })
}

/// `part` is given the gradient at a place, that place with its channel, and an offset in the window.
fn of_pool(
    trace: &mut Trace,
    window: &Window,
    image: &[Expr],
    slopes: Tensor,
    part: impl Fn(Expr, &[Expr], &[Expr]) -> Expr,
) -> Result<Tensor> {
    let last = image.len() - 1;
    check_gradient(trace, window, image, slopes, image[last])?;
    let parts =
        trace.map(slopes.dtype(), &window.shape(slopes, &[&window.sizes[..], &image[last..]].concat()), |at| {
            let place = [&at[..last], &at[at.len() - 1..]].concat();
            part(slopes.at(&place), &place, &at[last..at.len() - 1]).fit(slopes.dtype())
        })?;
    spread(trace, window, image, parts)
}

fn of_max_pool(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = with_channels_last(trace, call, image(call, 0)?)?;
    channels_last(trace, call, image(call, 2)?, |trace, slopes| {
        let window = Window::of_pool(trace, call, &x.shape())?;
        let [_, first] = greatest(trace, &window, x)?;
        of_pool(trace, &window, &x.shape(), slopes, |slope, place, offset| {
            first.at(place).equals(flat(&window.sizes, offset).cast(Ty::I32)).select(slope, 0)
        })
    })
}

fn of_average_pool(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let shape = stated_image(trace, call)?;
    channels_last(trace, call, image(call, 1)?, |trace, slopes| {
        let window = Window::of_pool(trace, call, &shape)?;
        of_pool(trace, &window, &shape, slopes, |slope, place, _| {
            slope / window.count_inside(&shape, place).cast(slope.ty())
        })
    })
}

fn of_batch_norm(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let [slopes, x, scale, mean, variance] = call.alike(Floats)?;
    let (shape, dtype) = (trace.same_shape(&slopes.shape(), &ranked(x, 2..)?.shape())?, x.dtype());
    let (channel, epsilon) = (channel_axis(call, x.rank())?, call.op.float("epsilon", 1e-4)?);
    [scale, mean, variance].iter().try_for_each(|it| trace.same_shape(&[shape[channel]], &it.shape()).map(drop))?;
    let inverse = trace.map(dtype, &[shape[channel]], |at| (variance.at(at) + epsilon).sqrt().recip())?;
    let normal = |at: &[Expr]| (x.at(at) - mean.at(&[at[channel]])) * inverse.at(&[at[channel]]);
    let (weighted, others) =
        (trace.map(dtype, &shape, |at| slopes.at(at) * normal(at))?, (0..x.rank()).filter(|&it| it != channel));
    let mut total = |terms| reduce::reduce(trace, terms, &others.clone().collect::<Vec<_>>(), Combiner::Sum, false);
    let (of_scale, of_offset) = (total(weighted)?, total(slopes)?);
    let (count, is_training) =
        (product(&spliced(&shape, channel, &[])).cast(x.ty()), call.op.flag("is_training", true)?);
    let of_x = trace.map(dtype, &shape, |at| {
        let own = [at[channel]];
        let through_moments = (of_offset.at(&own) + normal(at) * of_scale.at(&own)) / count;
        (if is_training { slopes.at(at) - through_moments } else { slopes.at(at) } * scale.at(&own) * inverse.at(&own))
            .fit(dtype)
    })?;
    let unused = trace.fill(dtype, &[int(0)], x.ty().int(0))?;
    Ok(values([of_x, of_scale, of_offset, unused, unused]))
}
