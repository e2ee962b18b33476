//! TensorFlow's first quantized ops. Each tensor of codes comes with the least and greatest numbers that they stand for.

use aloop_graph_format::{DType, Result, ensure};

use super::Class::Integers;
use super::Rule::{Many, Through};
use super::quantize::{Channels, centred};
use super::{Call, Rules, elementwise, products, reduce, values, windows};
use crate::lower::Lowerer;
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::numbers::limits;
use crate::scalar::{Expr, Ty, int};
use crate::tensor::{Combiner, Tensor};

pub(super) const RULES: Rules = &[
    ("QuantizedMatMul QuantizedConv2D QuantizedMul", Many(product)),
    ("QuantizedAdd QuantizedBiasAdd", Many(sum)),
    ("QuantizedRelu QuantizedRelu6", Many(rectify)),
    ("QuantizedMaxPool QuantizedAvgPool", Many(|trace, call| Ok(with_same_range(windows::pool(trace, call)?, call)))),
    ("QuantizedReshape", Through(reshape)),
    ("RequantizationRange Requantize QuantizeDownAndShrinkRange", Many(requantize)),
];

#[derive(Clone, Copy)]
struct Ranged {
    codes: Tensor,
    min: Expr,
    max: Expr,
}

impl Ranged {
    fn of(trace: &mut Trace, call: &Call, codes: usize, range: usize) -> Result<Self> {
        let codes = Integers.admit(call.tensor(codes)?)?;
        let [min, max] = Channels(None).pair(trace, call, range, codes)?.map(|it| it.at(&[]).cast(Ty::F32));
        Ok(Self { codes, min, max })
    }

    fn first(self) -> f64 {
        limits(self.codes.dtype()).0 as f64
    }

    /// What one code is from the next, as an `F64`.
    fn step(self) -> Expr {
        (self.max - self.min).cast(Ty::F64) / (limits(self.codes.dtype()).1 as f64 - self.first())
    }

    /// The code of a number, which may be out of range.
    fn code(self, number: f64) -> Expr {
        let steps = |number: Expr| (number.cast(Ty::F64) / self.step()).round_away();
        steps(Ty::F64.float(number)) - steps(self.min) + self.first()
    }

    fn number(self, code: Expr) -> Expr {
        let step = self.step().cast(Ty::F32);
        let least = ((self.min / step).round_away() * step).cast(Ty::F64);
        self.min
            .equals(self.max)
            .select(self.min, (least + (code.cast(Ty::F64) - self.first()) * self.step()).cast(Ty::F32))
    }

    fn results(self, trace: &mut Trace) -> Vec<Value> {
        values([self.codes, trace.scalar(DType::F32, self.min), trace.scalar(DType::F32, self.max)])
    }
}

/// The range is the op's last two operands.
fn with_same_range(codes: Tensor, call: &Call) -> Vec<Value> {
    [&[Value::Tensor(codes)], &call.arguments[call.arguments.len().saturating_sub(2)..]].concat()
}

fn reshape(lowerer: &mut Lowerer, call: &Call) -> Result<Vec<Value>> {
    Ok(with_same_range(call.apply(lowerer, "Reshape", Default::default(), &call.tensors(0..2)?)?, call))
}

fn rectify(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let x = Ranged::of(trace, call, 0, 1)?;
    let (least, greatest) = limits(x.codes.dtype());
    let bound = |number| x.code(number).at_least(least).at_most(greatest).cast(x.codes.ty());
    let high = if call.name().ends_with('6') { bound(6.0) } else { x.codes.ty().int(greatest) };
    let bounds = [bound(0.0), high].map(|bound| trace.settle(bound));
    Ok(with_same_range(elementwise::apply(trace, &[x.codes], |x| x[0].at_least(bounds[0]).at_most(bounds[1]))?, call))
}

fn product(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let sides = [Ranged::of(trace, call, 0, 2)?, Ranged::of(trace, call, 1, 4)?];
    let zeros = sides.map(|side| trace.settle(side.code(0.0)));
    let [a, b] = [centred(trace, sides[0].codes, |_| zeros[0])?, centred(trace, sides[1].codes, |_| zeros[1])?];
    let sums = match call.name() {
        "QuantizedConv2D" => windows::convolution(trace, call, a, b)?,
        "QuantizedMul" => elementwise::apply(trace, &[a, b], |x| x[0] * x[1])?,
        _ => products::product(
            trace,
            [a, b],
            [call.op.flag("transpose_a", false)?, call.op.flag("transpose_b", false)?],
        )?,
    };
    let step = sides[0].step().cast(Ty::F32) * sides[1].step().cast(Ty::F32);
    let [min, max] = [i32::MIN, i32::MAX].map(|code| step * f64::from(code));
    Ok(Ranged { codes: elementwise::cast(trace, sums, DType::Qi32)?, min, max }.results(trace))
}

/// Each operand goes to one wide range by a fixed-point multiplier.
fn sum(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let sides = [Ranged::of(trace, call, 0, 2)?, Ranged::of(trace, call, 1, 4)?];
    let size = sides.iter().fold(Ty::F32.int(0), |size, side| size.at_least(side.max).at_least(-side.min));
    let max = size * if call.name() == "QuantizedAdd" { 1 << 14 } else { 1 << 17 };
    let unit = Ty::F64.float(2f64.powi(31 + 16)) / max.cast(Ty::F64);
    let [a, b] = sides.map(|side| {
        let [zero, step] =
            [side.number(Ty::I32.int(0)).cast(Ty::F64), side.step()].map(|it| trace.settle((it * unit).cast(Ty::I64)));
        move |code: Expr| (code.cast(Ty::I64) * step + zero + (1 << 15)) >> 16
    });
    let wide = [
        elementwise::cast(trace, sides[0].codes, DType::Qi32)?,
        elementwise::cast(trace, sides[1].codes, DType::Qi32)?,
    ];
    let codes = elementwise::apply(trace, &wide, |x| (a(x[0]) + b(x[1])).cast(Ty::I32))?;
    Ok(Ranged { codes, min: -max, max }.results(trace))
}

fn requantize(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let x = Ranged::of(trace, call, 0, 1)?;
    let [min, max] = if call.name() == "Requantize" {
        Ranged::of(trace, call, 0, 3).map(|asked| [asked.min, asked.max])?
    } else {
        let all: Vec<usize> = (0..x.codes.rank()).collect();
        let mut extreme =
            |combiner| reduce::reduce(trace, x.codes, &all, combiner, false).map(|it| x.number(it.at(&[])));
        [extreme(Combiner::Min)?.at_most(0.0), extreme(Combiner::Max)?]
    };
    if call.name() == "RequantizationRange" {
        return Ok(values([min, max].map(|bound| trace.scalar(DType::F32, bound))));
    }
    let dtype = call.index_type(0, "out_type", DType::Qu8)?;
    ensure!(x.codes.dtype().bytes() == 4 && dtype == DType::Qu8, "only qint32 to quint8 is supported");
    // The factor and the offset have 16 bits of fraction.
    let fixed = |number: Expr| {
        max.equals(min)
            .select(int(0), (number.cast(Ty::F64) * (255.0 * 65536.0) / (max - min).cast(Ty::F64)).cast(Ty::I64))
    };
    let [factor, offset] = [fixed(x.max - x.min), fixed((x.min + x.max) * 0.5) - fixed(min)].map(|it| trace.settle(it));
    let code = |at: &[Expr]| (((x.codes.at(at).cast(Ty::I64) * factor) >> 32) + offset + (1 << 15)) >> 16;
    let codes = trace.map(dtype, &x.codes.shape(), |at| code(at).at_least(0).at_most(255).cast(Ty::I32))?;
    Ok(Ranged { codes, min, max }.results(trace))
}
