//! TensorFlow Lite's quantized arithmetic: sums of `int32`, scaled by fixed-point multipliers.

use aloop_graph_format::ir::{self, Quantization};
use aloop_graph_format::{DType, Result, bail, ensure};

use super::Class::{Floats, Integers};
use super::quantize::centred;
use super::{Call, elementwise, lite};
use crate::lower::Lowerer;
use crate::lower::trace::{Codes, Trace};
use crate::lower::value::Value;
use crate::scalar::numbers::limits;
use crate::scalar::{Expr, Ty, int};
use crate::tensor::Tensor;

/// Addends are shifted left by this much before they are scaled, so that scaling loses little.
const HEADROOM: i64 = 20;

fn quantization<'a>(call: &'a Call, values: &[ir::Value], index: usize) -> Option<&'a Quantization> {
    call.module.ty(*values.get(index)?).quantization.as_deref()
}

/// Gives the one of `numbers` that goes with an index of `x`.
fn by_channel(
    trace: &mut Trace,
    x: Tensor,
    axis: Option<usize>,
    numbers: Vec<Expr>,
) -> Result<impl Fn(&[Expr]) -> Expr + use<>> {
    let (table, axis) = (
        trace.vector(numbers[0].ty().storage(), &numbers),
        axis.filter(|_| numbers.iter().any(|&it| it != numbers[0])),
    );
    if let Some(axis) = axis {
        ensure!(axis < x.rank(), "its quantized axis is out of range");
        trace.same_shape(&[x.dim(axis)], &table.shape())?;
    }
    Ok(move |at: &[Expr]| table.at(&[axis.map_or(int(0), |axis| at[axis])]))
}

fn codes(trace: &mut Trace, x: Tensor, how: &Quantization) -> Result<Tensor> {
    let zero = by_channel(trace, x, how.axis, how.zero_points.iter().map(|&it| Ty::I32.int(it)).collect())?;
    centred(trace, x, zero)
}

/// An operand as the numbers that it stands for.
pub(super) fn dequantize(trace: &mut Trace, call: &Call, index: usize) -> Result<Value> {
    let Some(how) = quantization(call, &call.op.operands, index) else { return call.value(index).cloned() };
    let x = codes(trace, call.tensor(index)?, how)?;
    let scale = by_channel(trace, x, how.axis, how.scales.iter().map(|&it| Ty::F32.float(it)).collect())?;
    let numbers = trace.map(DType::F32, &x.shape(), |at| x.at(at).cast(Ty::F32) * scale(at))?;
    if call.tensor(index)?.dtype().bytes() == 1 {
        let axis = how.axis.filter(|_| how.scales.len() > 1);
        trace.dequantized.insert(numbers, Codes { tensor: x, scales: how.scales.clone(), axis });
    }
    Ok(Value::Tensor(numbers))
}

/// Multiplies in integers, if the op is a product of two tensors that were dequantized. A composite function that
/// stands between casts has that form.
pub(super) fn product_of_codes(lowerer: &mut Lowerer, call: &Call) -> Result<Option<Tensor>> {
    let codes = |index| lowerer.trace.dequantized.get(&call.tensor(index).ok()?).cloned();
    let Some((a, b)) = codes(0).zip(codes(1)).filter(|it| it.0.axis.is_none()) else { return Ok(None) };
    let ends_in_outputs = match call.name() {
        "Conv2D" | "Conv3D" => elementwise::channel_axis(call, 4)? != 1,
        "MatMul" | "BatchMatMul" | "BatchMatMulV2" => {
            !call.op.flag("transpose_b", false)? && !call.op.flag("adj_y", false)?
        }
        "DepthwiseConv2dNative" | "Einsum" => false,
        _ => return Ok(None),
    };
    if b.axis.is_some_and(|axis| !ends_in_outputs || axis + 1 != b.tensor.rank()) {
        return Ok(None);
    }
    let sums = call.apply(lowerer, call.name(), call.op.attrs.clone(), &[a.tensor, b.tensor])?;
    let scales = b.scales.iter().map(|scale| Ty::F32.float(scale * a.scales[0])).collect();
    let scale = by_channel(&mut lowerer.trace, sums, sums.rank().checked_sub(1), scales)?;
    lowerer.trace.map(DType::F32, &sums.shape(), |at| sums.at(at).cast(Ty::F32) * scale(at)).map(Some)
}

pub(super) fn quantize(trace: &mut Trace, call: &Call, index: usize, result: Value) -> Result<Value> {
    let (Some(how), &Value::Tensor(x)) = (quantization(call, &call.op.results, index), &result) else {
        return Ok(result);
    };
    let (dtype, x) = (call.index_type(index, "", DType::I8)?, Floats.admit(x)?);
    let scale = by_channel(trace, x, how.axis, how.scales.iter().map(|&it| x.ty().float(it)).collect())?;
    let zero = by_channel(trace, x, how.axis, how.zero_points.iter().map(|&it| x.ty().int(it)).collect())?;
    let code = |at: &[Expr]| {
        ((x.at(at) / scale(at)).round_away() + zero(at)).at_least(limits(dtype).0).at_most(limits(dtype).1)
    };
    trace.map(dtype, &x.shape(), |at| code(at).cast(Ty::of(dtype))).map(Value::Tensor)
}

/// Limits a code to the result's type and to the fused activation.
fn limiter(call: &Call, dtype: DType) -> Result<impl Fn(Expr) -> Expr + use<>> {
    let Some(how) = quantization(call, &call.op.results, 0).filter(|it| it.scales.len() == 1) else {
        bail!("its result must have one scale")
    };
    let (low, high) = lite::bounds(call)?;
    let [low, high] = [low, high].map(|bound| (bound / how.scales[0]).round() + how.zero_points[0] as f64);
    let (low, high) = (limits(dtype).0.max(low as i64), limits(dtype).1.min(high as i64));
    Ok(move |code: Expr| code.at_least(low).at_most(high).cast(Ty::of(dtype)))
}

pub(super) fn activate(trace: &mut Trace, call: &Call, result: Value) -> Result<Value> {
    let (Value::Tensor(x), true) = (&result, lite::bounds(call)?.0.is_finite()) else { return Ok(result) };
    let limit = limiter(call, Integers.admit(*x)?.dtype())?;
    elementwise::apply(trace, &[*x], |x| limit(x[0])).map(Value::Tensor)
}

/// A factor as 31 bits of fraction, and a power of two.
fn fixed_point(factor: f64) -> (Expr, Expr) {
    let (fraction, exponent) = libm::frexp(factor);
    (int((fraction * 2f64.powi(31)).round() as i64), int(exponent.clamp(-62, 30).into()))
}

/// Rounds twice, as TensorFlow Lite's kernels do: the product to its upper bits, and then the shift.
fn scaled(code: Expr, (fraction, exponent): (Expr, Expr)) -> Expr {
    let (upper, shift) =
        (((code.cast(Ty::I64) << exponent.at_least(0)) * fraction + (1 << 30)) >> 31, (-exponent).at_least(0));
    let size = (upper.abs() + ((int(1) << shift) >> 1)) >> shift;
    upper.below(0).select(-size, size)
}

/// Gives nothing for an op that has no integer form here, or has an operand that is not quantized.
pub(super) fn lower(lowerer: &mut Lowerer, call: &Call, name: &str) -> Result<Option<Tensor>> {
    let operand = |index| quantization(call, &call.op.operands, index);
    let is_whole = |how: &&Quantization| how.scales.len() == 1;
    let (Some(a), Some(result)) =
        (operand(0).filter(is_whole), quantization(call, &call.op.results, 0).filter(is_whole))
    else {
        return Ok(None);
    };
    let (dtype, trace) = (call.index_type(0, "", DType::I8)?, &mut lowerer.trace);
    if call.tensor(0)?.dtype().bytes() > 1 {
        return Ok(None);
    }
    let x = codes(trace, call.tensor(0)?, a)?;
    let (sums, scales) = match (name, operand(1)) {
        ("quantize", _) => (x, a.scales.clone()),
        ("add" | "sub", Some(b)) if is_whole(&b) => {
            let (y, common) = (codes(trace, call.tensor(1)?, b)?, 2.0 * a.scales[0].max(b.scales[0]));
            let term = |code: Expr, how: &Quantization| {
                scaled(code << HEADROOM, fixed_point(how.scales[0] / common)).cast(Ty::I32)
            };
            let sign = if name == "add" { 1 } else { -1 };
            (
                elementwise::apply(trace, &[x, y], |x| term(x[0], a) + term(x[1], b) * sign)?,
                vec![common / (1 << HEADROOM) as f64],
            )
        }
        ("conv_2d" | "depthwise_conv_2d" | "fully_connected" | "mul" | "batch_matmul", Some(b))
            if is_whole(&b) || name.contains("con") =>
        {
            let mut arguments = call.arguments.clone();
            (arguments[0], arguments[1]) = (Value::Tensor(x), Value::Tensor(codes(trace, call.tensor(1)?, b)?));
            let [Value::Tensor(sums)] = lite::compute(lowerer, call, arguments)?[..] else { bail!("it has no result") };
            (sums, b.scales.iter().map(|scale| a.scales[0] * scale).collect())
        }
        _ => return Ok(None),
    };
    let (fractions, exponents) = scales.into_iter().map(|scale| fixed_point(scale / result.scales[0])).unzip();
    let (trace, channels, limit) = (&mut lowerer.trace, sums.rank().checked_sub(1), limiter(call, dtype)?);
    let (fraction, exponent) =
        (by_channel(trace, sums, channels, fractions)?, by_channel(trace, sums, channels, exponents)?);
    trace
        .map(dtype, &sums.shape(), |at| {
            limit(scaled(sums.at(at), (fraction(at), exponent(at))) + result.zero_points[0])
        })
        .map(Some)
}
