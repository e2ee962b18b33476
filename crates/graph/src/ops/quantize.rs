//! TensorFlow's ops that quantize, or that round as quantizing would.

use aloop_graph_format::{DType, Result, ensure};

use super::Class::{Floats, Integers};
use super::Rule::{Many, One};
use super::{Call, Rules, axis, reduce, values};
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::numbers::limits;
use crate::scalar::{Expr, Ty, Unary};
use crate::tensor::{Combiner, Tensor};

pub(super) const RULES: Rules = &[
    ("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel", One(fake_quant)),
    ("QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4", One(round_trip)),
    ("QuantizeV2", Many(quantize)),
    ("Dequantize", One(dequantize)),
];

fn single(number: f64) -> Expr {
    Ty::F32.float(number)
}

/// Parameters that are one for a tensor, or one for each index along an axis.
#[derive(Clone, Copy)]
pub(super) struct Channels(pub Option<usize>);

impl Channels {
    pub fn of(call: &Call, attribute: &str, x: Tensor) -> Result<Self> {
        Ok(Self(Some(call.op.int(attribute, -1)?).filter(|&it| it != -1).map(|it| axis(it, x.rank())).transpose()?))
    }

    fn shape(self, x: Tensor) -> Vec<Expr> {
        self.index(&x.shape())
    }

    pub fn index(self, at: &[Expr]) -> Vec<Expr> {
        self.0.map(|axis| at[axis]).into_iter().collect()
    }

    /// Two operands, from `first`, that have an element for each channel of `x`.
    pub fn pair(self, trace: &mut Trace, call: &Call, first: usize, x: Tensor) -> Result<[Tensor; 2]> {
        let mut checked = |index| {
            let (given, shape) = (call.tensor(index)?, self.shape(x));
            trace.same_shape(&[given.count()], &[crate::scalar::product(&shape)])?;
            super::layout::reshape(trace, given, &shape)
        };
        Ok([checked(first)?, checked(first + 1)?])
    }

    fn range(self, pair: [Tensor; 2], at: &[Expr], ty: Ty) -> [Expr; 2] {
        pair.map(|it| it.at(&self.index(at)).cast(ty))
    }
}

fn bit_count(bits: i64) -> Result<f64> {
    ensure!((1..62).contains(&bits), "{bits} bits are out of range");
    Ok(2f64.powi(bits as i32))
}

fn fake_quant(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, op) = (Floats.admit(call.tensor(0)?)?, call.op);
    let channels = Channels(x.rank().checked_sub(1).filter(|_| call.name().ends_with("PerChannel")));
    let range = match call.name().ends_with("Args") {
        true => [op.float("min", -6.0)?, op.float("max", 6.0)?].map(|bound| trace.scalar(DType::F32, single(bound))),
        false => channels.pair(trace, call, 1, x)?,
    };
    let (first, last) = (f64::from(op.flag("narrow_range", false)?), bit_count(op.int("num_bits", 8)?)? - 1.0);
    trace.map(x.dtype(), &x.shape(), |at| {
        let [min, max] = channels.range(range, at, x.ty());
        let (step, inverse) = ((max - min) / (last - first), x.ty().float(last - first) / (max - min));
        // The range is moved so that zero is one of its steps.
        let zero = (-min / step + first).at_least(first).at_most(last).round_away();
        let (low, high) = ((-zero + first) * step, (-zero + last) * step);
        let rounded = ((x.at(at).at_most(high).at_least(low) - low) * inverse - (-low * inverse + 0.5).floor() + 0.5)
            .floor()
            * step;
        (min.equals(0.0) & max.equals(0.0)).select(x.ty().int(0), rounded).fit(x.dtype())
    })
}

fn round_trip(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, op, is_v3) = (Floats.admit(call.tensor(0)?)?, call.op, call.name().ends_with("V3"));
    let (channels, is_given, ty) = (Channels::of(call, "axis", x)?, op.flag("range_given", is_v3)?, x.ty());
    let others: Vec<usize> = (0..x.rank()).filter(|&axis| Some(axis) != channels.0).collect();
    let range = match is_given {
        true => channels.pair(trace, call, 1, x)?,
        false => [
            reduce::reduce(trace, x, &others, Combiner::Min, false)?,
            reduce::reduce(trace, x, &others, Combiner::Max, false)?,
        ],
    };
    let count = bit_count(if is_v3 {
        call.constants(trace, 3)?.first().copied().unwrap_or(0)
    } else {
        op.int("num_bits", 8)?
    })?;
    let (first, last) = match op.flag("signed_input", true)? {
        true => (f64::from(op.flag("narrow_range", false)?) - count / 2.0, count / 2.0 - 1.0),
        false => (0.0, count - 1.0),
    };
    let rounds_up = op.text("round_mode", "")? == "HALF_UP";
    trace.map(x.dtype(), &x.shape(), |at| {
        let [min, max] = channels.range(range, at, ty);
        let [below, above] = [(first, min), (last, max)].map(|(code, bound)| scale_to(code, bound));
        let by_min = below.below(above);
        let (scale, step) = (by_min.select(below, above), by_min.select(min / first, max / last));
        let (low, high) = (by_min.select(min, step * first), by_min.select(step * last, max));
        let scaled = if is_given { x.at(at).at_most(high).at_least(low) } else { x.at(at) } * scale;
        (if rounds_up { (scaled + 0.5).floor() } else { scaled.unary(Unary::Nearest) } * step).fit(x.dtype())
    })
}

/// The factor that takes a bound to a code, or the largest if their signs differ.
fn scale_to(code: f64, bound: Expr) -> Expr {
    (bound * code).above(0.0).select(bound.ty().float(code) / bound, f64::from(f32::MAX))
}

fn quantize(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (x, op, dtype) = (Floats.admit(call.tensor(0)?)?, call.op, call.index_type(0, "T", DType::Qu8)?);
    let (channels, mode) = (Channels::of(call, "axis", x)?, op.text("mode", "MIN_COMBINED")?);
    let (given, least_span) = (channels.pair(trace, call, 1, x)?, op.float("ensure_minimum_range", 0.01)?);
    let (mut first, last) = (limits(dtype).0 as f64, limits(dtype).1 as f64);
    first += f64::from(mode == "SCALED" && op.flag("narrow_range", false)?);
    ensure!(["SCALED", "MIN_COMBINED", "MIN_FIRST"].contains(&mode), "the mode {mode:?} is not supported");
    let range = |own: &[Expr]| {
        let [min, max] = given.map(|it| it.at(own).cast(Ty::F32));
        let low = min.at_most(0.0);
        let high = max.at_least(low + min.abs().at_least(max.abs()).at_least(1.0) * least_span).at_least(0.0);
        let scale = scale_to(first, low).at_most(scale_to(last, high));
        if mode == "SCALED" {
            (single(first) / scale, single(last) / scale, scale)
        } else {
            (low, high, (Ty::F64.float(last - first) / (high - low).cast(Ty::F64)).cast(Ty::F32))
        }
    };
    let to_even = op.text("round_mode", "")? == "HALF_TO_EVEN";
    let codes = trace.map(dtype, &x.shape(), |at| {
        let ((low, high, scale), x) = (range(&channels.index(at)), x.at(at).cast(Ty::F32));
        let inside = x.at_most(high).at_least(low);
        match mode {
            "SCALED" if to_even => (inside * scale).unary(Unary::Nearest),
            "SCALED" => (inside * scale).round_away(),
            "MIN_FIRST" => {
                ((x * scale).round_away() - ((low * scale).round_away() - first)).at_least(first).at_most(last)
            }
            _ if first < 0.0 => ((inside - low) * scale + first).round_away(),
            _ => (inside - low) * scale + 0.5,
        }
        .cast_to(dtype)
    })?;
    let shape = channels.shape(x);
    Ok(values([
        codes,
        trace.map(DType::F32, &shape, |at| range(at).0)?,
        trace.map(DType::F32, &shape, |at| range(at).1)?,
    ]))
}

fn dequantize(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, dtype) = (Integers.admit(call.tensor(0)?)?, call.dtype(0, "dtype", DType::F32)?);
    let (channels, mode) = (Channels::of(call, "axis", x)?, call.op.text("mode", "MIN_COMBINED")?);
    let (range, narrow) = (channels.pair(trace, call, 1, x)?, f64::from(call.op.flag("narrow_range", false)?));
    let (first, last) = (limits(x.dtype()).0 as f64, limits(x.dtype()).1 as f64);
    ensure!(["SCALED", "MIN_COMBINED", "MIN_FIRST"].contains(&mode), "the mode {mode:?} is not supported");
    trace.map(dtype, &x.shape(), |at| {
        let ([min, max], code) = (channels.range(range, at, Ty::F32), x.at(at).cast(Ty::F32));
        let step = (max - min) / (last - first);
        match mode {
            "SCALED" if first == 0.0 => code * (max / last),
            "SCALED" => code * (min / (first + narrow)).at_least(max / last),
            "MIN_FIRST" => (code - first) * step + min.equals(max).select(min, (min / step).round_away() * step),
            _ => (code - first) * step + min,
        }
        .cast_to(dtype)
    })
}

/// The codes less their zero point, as `int32`.
pub(super) fn centred(trace: &mut Trace, x: Tensor, zero: impl Fn(&[Expr]) -> Expr) -> Result<Tensor> {
    trace.map(DType::I32, &Integers.admit(x)?.shape(), |at| x.at(at).cast(Ty::I32) - zero(at).cast(Ty::I32))
}
