//! Matrix products. Each is one reduction, which the kernels' planner tiles.

use aloop_graph_format::{DotAxes, Result, bail, ensure};

use super::Class::Numbers;
use super::Rule::One;
use super::elementwise::{broadcast_index, broadcast_shape, cast};
use super::{Call, Rules, ranked, same_type};
use crate::lower::trace::Trace;
use crate::scalar::Expr;
use crate::tensor::{Combiner, Tensor};

pub(super) const RULES: Rules = &[
    ("MatMul", One(|trace, call| product_op(trace, call, ["transpose_a", "transpose_b"]))),
    ("BatchMatMul BatchMatMulV2 BatchMatMulV3", One(|trace, call| product_op(trace, call, ["adj_x", "adj_y"]))),
    (
        "Einsum XlaEinsum",
        One(|trace, call| einsum(trace, call.op.text("equation", None)?, &call.tensors(0..call.arguments.len())?)),
    ),
    ("XlaDotV2", One(xla_dot)),
];

/// The leading dimensions broadcast.
pub(super) fn product(trace: &mut Trace, operands: [Tensor; 2], transposes: [bool; 2]) -> Result<Tensor> {
    let dtype = same_type(&[Numbers.admit(ranked(operands[0], 2..)?)?, ranked(operands[1], 2..)?])?;
    let batches = operands.map(|it| it.shape()[..it.rank() - 2].to_vec());
    let dim =
        |side: usize, axis: usize| operands[side].dim(batches[side].len() + (axis ^ usize::from(transposes[side])));
    let batch = broadcast_shape(trace, &batches[0], &batches[1])?;
    let [a, b] = operands.map(Tensor::describe);
    trace.check(dim(0, 1).equals(dim(1, 0)), format_args!("the inner dimensions of {a} and {b} differ"))?;
    let depth = if dim(1, 0).is_const() { dim(1, 0) } else { dim(0, 1) };
    trace.reduce(Combiner::Sum, dtype, &[&batch[..], &[dim(0, 0), dim(1, 1)]].concat(), &[depth], |at, inner| {
        let (outer, own) = at.split_at(batch.len());
        let element = |side: usize, row: Expr, column: Expr| {
            let own = if transposes[side] { [column, row] } else { [row, column] };
            operands[side].at(&[&broadcast_index(&batches[side], &batch, outer)[..], &own].concat())
        };
        element(0, own[0], inner[0]) * element(1, inner[0], own[1])
    })
}

fn product_op(trace: &mut Trace, call: &Call, flags: [&str; 2]) -> Result<Tensor> {
    let mut operands = [call.tensor(0)?, call.tensor(1)?];
    if call.name() == "MatMul" {
        operands = [ranked(operands[0], 2..=2)?, ranked(operands[1], 2..=2)?];
    } else if call.name() == "BatchMatMulV3" {
        let dtype = call.dtype(0, "Tout", operands[0].dtype())?;
        operands = [cast(trace, operands[0], dtype)?, cast(trace, operands[1], dtype)?];
    }
    product(trace, operands, [call.op.flag(flags[0], false)?, call.op.flag(flags[1], false)?])
}

/// Spells the product as an equation, with a letter for each axis.
fn xla_dot(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (dtype, axes) =
        (call.dtype(0, "preferred_element_type", None)?, DotAxes::of(call.op.bytes("dimension_numbers")?)?);
    let operands = [cast(trace, call.tensor(0)?, dtype)?, cast(trace, call.tensor(1)?, dtype)?];
    let [left, mut right] =
        [(0, 'a'), (1, 'A')].map(|(side, first)| (first..).take(operands[side].rank()).collect::<Vec<_>>());
    for &[own, other] in axes.batch.iter().chain(&axes.summed) {
        ensure!(own < left.len() && other < right.len(), "an axis is out of range");
        right[other] = left[own];
    }
    let unshared = left.iter().filter(|it| !right.contains(it)).chain(right.iter().filter(|it| !left.contains(it)));
    let result: String = axes.batch.iter().map(|pair| &left[pair[0]]).chain(unshared).collect();
    einsum(trace, &format!("{},{}->{result}", String::from_iter(&left), String::from_iter(&right)), &operands)
}

fn einsum(trace: &mut Trace, equation: &str, operands: &[Tensor]) -> Result<Tensor> {
    let equation = equation.replace(' ', "").replace("...", ".");
    let Some((inputs, output)) = equation.split_once("->") else { bail!("its equation has no `->`") };
    let (dtype, inputs) = (same_type(operands)?, inputs.split(',').map(str::as_bytes).collect::<Vec<_>>());
    ensure!(inputs.len() == operands.len(), "its equation does not have {} operands", operands.len());
    // The dimensions that each ellipsis stands for, and the size of each letter.
    let (mut batch, mut batches, mut sizes) = (Vec::new(), Vec::new(), Vec::<(u8, Expr)>::new());
    for (letters, &operand) in inputs.iter().zip(operands) {
        let (mut dims, dots) = (Numbers.admit(operand)?.shape(), letters.iter().position(|&it| it == b'.'));
        let named = letters.iter().filter(|&&it| it != b'.');
        let spare = dims.len().checked_sub(named.clone().count()).filter(|&spare| spare == 0 || dots.is_some());
        let Some(spare) = spare.filter(|_| letters.len() <= named.clone().count() + 1) else {
            bail!("its equation does not fit {}", operand.describe())
        };
        batches.push(dims.drain(dots.unwrap_or(0)..dots.unwrap_or(0) + spare).collect::<Vec<_>>());
        batch = broadcast_shape(trace, &batch, &batches[batches.len() - 1])?;
        for (&letter, dim) in named.zip(dims) {
            match sizes.iter_mut().find(|it| it.0 == letter) {
                Some(known) => known.1 = trace.same_shape(&[known.1], &[dim])?[0],
                None => sizes.push((letter, dim)),
            }
        }
    }
    ensure!(batch.is_empty() || output.contains('.'), "its result needs an ellipsis");
    let (mut shape, mut labels) = (Vec::new(), Vec::new());
    for letter in output.bytes() {
        let dims = if letter == b'.' {
            Some(batch.clone())
        } else {
            sizes.iter().find(|it| it.0 == letter).map(|it| vec![it.1])
        };
        let Some(dims) = dims.filter(|_| !labels.contains(&letter)) else {
            bail!("its result repeats a letter, or has one that no operand has")
        };
        labels.extend(dims.iter().map(|_| letter));
        shape.extend(dims);
    }
    let (summed, extents): (Vec<u8>, Vec<Expr>) = sizes.into_iter().filter(|it| !labels.contains(&it.0)).unzip();
    labels.extend(summed);
    trace.reduce(Combiner::Sum, dtype, &shape, &extents, |outer, inner| {
        let index = [outer, inner].concat();
        let of =
            |letter: u8| labels.iter().zip(&index).filter(|it| *it.0 == letter).map(|it| *it.1).collect::<Vec<_>>();
        let element = |side: usize| {
            let part = |&letter: &u8| {
                if letter == b'.' { broadcast_index(&batches[side], &batch, &of(letter)) } else { of(letter) }
            };
            operands[side].at(&inputs[side].iter().flat_map(part).collect::<Vec<_>>())
        };
        (1..operands.len()).fold(element(0), |product, side| product * element(side))
    })
}
