//! The quantized ops whose codes have a scale and a zero point. TensorFlow's quantized functions are made of them.

use aloop_graph_format::{ConvolutionAxes, DType, Result, ensure};

use super::Class::{Floats, Integers};
use super::Rule::One;
use super::quantize::{Channels, centred};
use super::windows::{Geometry, general_convolution};
use super::{Call, Rules, elementwise, layout, products, ranked, reduce};
use crate::lower::trace::Trace;
use crate::scalar::{Expr, Ty, int};
use crate::tensor::{Combiner, Tensor};

pub(super) const RULES: Rules = &[
    ("UniformQuantize", One(quantize)),
    ("UniformDequantize", One(dequantize)),
    ("UniformRequantize", One(requantize)),
    ("UniformQuantizedAdd", One(add)),
    ("UniformQuantizedClipByValue", One(clip)),
    ("UniformQuantizedDot UniformQuantizedConvolution", One(product)),
    ("UniformQuantizedDotHybrid UniformQuantizedConvolutionHybrid", One(hybrid_product)),
];

#[derive(Clone, Copy)]
struct Scales {
    channels: Channels,
    scales: Tensor,
    zeros: Tensor,
}

impl Scales {
    /// Those of `x`, from two operands. The names of their attributes start with `prefix`.
    fn of(trace: &mut Trace, call: &Call, x: Tensor, operand: usize, prefix: &str) -> Result<Self> {
        let channels = Channels::of(call, &format!("{prefix}quantization_axis"), x)?;
        let [scales, zeros] = channels.pair(trace, call, operand, x)?;
        Ok(Self { channels, scales: Floats.admit(scales)?, zeros: Integers.admit(zeros)? })
    }

    fn scale(self, at: &[Expr]) -> Expr {
        self.scales.at(&self.channels.index(at)).cast(Ty::F64)
    }

    fn zero(self, at: &[Expr]) -> Expr {
        self.zeros.at(&self.channels.index(at)).cast(Ty::I64)
    }
}

/// An operand less its zero points, and its scales.
fn operand(trace: &mut Trace, call: &Call, index: usize, scales: usize, prefix: &str) -> Result<(Tensor, Scales)> {
    let scales = Scales::of(trace, call, call.tensor(index)?, scales, prefix)?;
    Ok((centred(trace, call.tensor(index)?, |at| scales.zero(at))?, scales))
}

/// The result, with the shape of `like`. `steps` gives an element for its scale, without its zero point.
fn encode(
    trace: &mut Trace,
    call: &Call,
    like: Tensor,
    prefix: &str,
    steps: impl Fn(&[Expr], Expr) -> Expr,
) -> Result<Tensor> {
    let own = Scales::of(trace, call, like, call.arguments.len().max(2) - 2, prefix)?;
    let dtype = call.index_type(0, "Tout", call.tensor(0)?.dtype())?;
    let [least, greatest] = ["min", "max"].map(|bound| call.op.int(&format!("{prefix}quantization_{bound}_val"), None));
    let (least, greatest) = (least?, greatest?);
    trace.map(dtype, &like.shape(), |at| {
        (steps(at, own.scale(at)) + own.zero(at)).at_least(least).at_most(greatest).cast_to(dtype)
    })
}

/// A code times a factor, in integers: the factor is 31 bits of fraction and a shift.
fn rescaled(code: Expr, factor: Expr) -> Expr {
    let shift = (int(1022 + 31) - factor.bits().shr_u(52)).at_least(1).at_most(62);
    let fraction = (factor * ((shift + 1023) << 52).bits()).round_away().cast(Ty::I64);
    (code.cast(Ty::I64) * fraction + (int(1) << (shift - 1))) >> shift
}

fn nearest_step(number: Expr, scale: Expr) -> Expr {
    (number * scale.cast(number.ty()).recip() + 0.5).floor().cast(Ty::I64)
}

fn quantize(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let x = Floats.admit(call.tensor(0)?)?;
    encode(trace, call, x, "", |at, scale| nearest_step(x.at(at), scale))
}

fn dequantize(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, own) = operand(trace, call, 0, 1, "")?;
    trace.map(DType::F32, &x.shape(), |at| x.at(at).cast(Ty::F32) * own.scale(at).cast(Ty::F32))
}

fn requantize(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, own) = operand(trace, call, 0, 1, "input_")?;
    encode(trace, call, x, "output_", |at, scale| rescaled(x.at(at), own.scale(at) / scale))
}

fn add(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let sides = [operand(trace, call, 0, 2, "lhs_")?, operand(trace, call, 1, 4, "rhs_")?];
    let like = elementwise::apply(trace, &[sides[0].0, sides[1].0], |x| x[0])?;
    encode(trace, call, like, "output_", |at, scale| {
        let [a, b] = sides.map(|(x, own)| {
            let at = elementwise::broadcast_index(&x.shape(), &like.shape(), at);
            rescaled(x.at(&at), own.scale(&at) / scale)
        });
        a + b
    })
}

fn clip(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let [x, ..] = call.alike::<3>(Integers)?;
    let channels = Channels::of(call, "quantization_axis", x)?;
    let [low, high] = channels.pair(trace, call, 1, x)?;
    trace.map(x.dtype(), &x.shape(), |at| {
        x.at(at).at_least(low.at(&channels.index(at))).at_most(high.at(&channels.index(at)))
    })
}

/// The sums of products, the axis of their batch, and the weights' scales by the sums' own index.
fn sums(
    trace: &mut Trace,
    call: &Call,
    x: Tensor,
    (weights, scales): (Tensor, Scales),
) -> Result<(Tensor, usize, Scales)> {
    let (sums, batch, outputs, channels) = if call.name().contains("Dot") {
        (products::product(trace, [ranked(x, 2..=2)?, ranked(weights, 2..=2)?], [false; 2])?, 0, 1, 1)
    } else {
        let (op, axes) = (call.op, axes(call)?);
        let is_plain = op.ints("lhs_dilation")?.iter().all(|&it| it == 1) && op.int("batch_group_count", 1)? == 1;
        ensure!(is_plain, "a dilated image and groups in the batch are not supported");
        let (batch, outputs, channels) =
            (axes.result[0], axes.filter[axes.filter.len() - 1], axes.result[axes.result.len() - 1]);
        let margins = (op.text("padding", None)? != "SAME").then(|| op.ints("explicit_padding")).transpose()?;
        let how = Geometry { axes, strides: op.ints("window_strides")?, dilations: op.ints("rhs_dilation")?, margins };
        (general_convolution(trace, call, x, weights, how)?, batch, outputs, channels)
    };
    ensure!(scales.channels.0.is_none_or(|axis| axis == outputs), "its weights can be quantized only by their outputs");
    ensure!(batch.max(channels) < sums.rank(), "its dimension_numbers are out of range");
    Ok((sums, batch, Scales { channels: Channels(scales.channels.0.map(|_| channels)), ..scales }))
}

fn axes(call: &Call) -> Result<ConvolutionAxes> {
    ConvolutionAxes::of_quantized(call.op.bytes("dimension_numbers")?, call.tensor(0)?.rank())
}

fn product(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let ((x, own), weights) = (operand(trace, call, 0, 2, "lhs_")?, operand(trace, call, 1, 4, "rhs_")?);
    ensure!(own.channels.0.is_none(), "its first operand must have one scale");
    let (sums, _, other) = sums(trace, call, x, weights)?;
    encode(trace, call, sums, "output_", |at, scale| rescaled(sums.at(at), own.scale(at) * other.scale(at) / scale))
}

/// Each item of the batch is quantized to 8 bits over its own range.
fn hybrid_product(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, weights) = (Floats.admit(call.tensor(0)?)?, operand(trace, call, 1, 2, "rhs_")?);
    let batch = super::axis(if call.name().contains("Dot") { 0 } else { axes(call)?.image[0] as i64 }, x.rank())?;
    let others: Vec<usize> = (0..x.rank()).filter(|&axis| axis != batch).collect();
    let [min, max] = [Combiner::Min, Combiner::Max].map(|combiner| reduce::reduce(trace, x, &others, combiner, false));
    let (min, max) = (min?, max?);
    let low = |at: &[Expr]| min.at(at).at_most(0.0).cast(Ty::F64);
    let scales = trace.map(DType::F64, &min.shape(), |at| {
        let span = max.at(at).at_least(0.0).cast(Ty::F64) - low(at);
        span.equals(0.0).select(Ty::F64.int(1), span / 255.0)
    })?;
    let zeros =
        trace.map(DType::I64, &min.shape(), |at| (-low(at) / scales.at(at) - 128.0).round_away().cast(Ty::I64))?;
    let codes = trace.map(DType::I32, &x.shape(), |at| {
        let (scale, zero) = (scales.at(&[at[batch]]), zeros.at(&[at[batch]]));
        ((nearest_step(x.at(at), scale) + zero).at_least(-128).at_most(127) - zero).cast(Ty::I32)
    })?;
    let (sums, batch, other) = sums(trace, call, codes, weights)?;
    let scales = layout::broadcast(trace, scales, &[sums.dim(batch)])?;
    trace.map(DType::F32, &sums.shape(), |at| {
        (sums.at(at).cast(Ty::F64) * scales.at(&[at[batch]]) * other.scale(at)).cast(Ty::F32)
    })
}
