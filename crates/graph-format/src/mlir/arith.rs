//! Rewrites the ops that compute single numbers, of `arith` and the dialects beside it, as TensorFlow's.

use crate::ir::{Attr, Module, Op, Type, Value};
use crate::{Array, DType, Result, bail, error};

/// Each row is TensorFlow's op, and the ops that mean the same.
const EQUALS: &str = "AddV2 arith.addi arith.addf; Sub arith.subi arith.subf; Mul arith.muli arith.mulf; \
    RealDiv arith.divf; TruncateDiv arith.divsi; FloorDiv arith.floordivsi; TruncateMod arith.remsi arith.remf; \
    Neg arith.negf; Maximum arith.maxsi arith.maximumf; Minimum arith.minsi arith.minimumf; SelectV2 arith.select; \
    BitwiseAnd arith.andi; BitwiseOr arith.ori; BitwiseXor arith.xori; LeftShift arith.shli; RightShift arith.shrsi; \
    Cast arith.index_cast arith.sitofp arith.fptosi arith.extf arith.truncf arith.extsi arith.trunci; \
    Bitcast arith.bitcast; Assert cf.assert; Const tfl.pseudo_const tfl.pseudo_qconst arith.constant; \
    Identity tensor.cast quant.scast quant.stats quantfork.scast quantfork.stats; \
    Abs math.absf math.absi; Sqrt math.sqrt; Rsqrt math.rsqrt; Exp math.exp; Log math.log; Tanh math.tanh; \
    Sin math.sin; Cos math.cos; Erf math.erf; Floor math.floor; Ceil math.ceil; Pow math.powf";

/// The same for those that take their integer operands as unsigned.
const UNSIGNED: &str = "TruncateDiv arith.divui; TruncateMod arith.remui; RightShift arith.shrui; \
    Maximum arith.maxui; Minimum arith.minui; Cast arith.extui arith.uitofp arith.index_castui";

/// The predicates of `arith.cmpi` and `arith.cmpf`, in the order of their numbers.
const INTEGER_PREDICATES: &str = "eq ne slt sle sgt sge ult ule ugt uge";
const FLOAT_PREDICATES: &str = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true";

fn find(table: &str, kind: &str) -> Option<String> {
    let mut rows = table.split("; ").filter_map(|row| row.split_once(' '));
    rows.find(|row| row.1.split(' ').any(|it| it == kind)).map(|row| format!("tf.{}", row.0))
}

/// Adds the ops that come before the one that gives the results.
struct Steps<'a> {
    module: &'a mut Module,
    ops: &'a mut Vec<Op>,
}

pub(super) fn equal(module: &mut Module, ops: &mut Vec<Op>, op: &Op) -> Result<Option<Op>> {
    let dtype_of = |values: &[Value]| values.first().and_then(|&value| module.ty(value).dtype);
    let (from, to) = (dtype_of(&op.operands), dtype_of(&op.results));
    let (mut steps, last) =
        (Steps { module, ops }, |kind: &str, operands: &[Value]| Op::new(kind, operands.into(), op.results.clone()));
    Ok(Some(match (&*op.kind, &op.operands[..]) {
        ("arith.cmpi" | "arith.cmpf", &[a, b]) => last("tf.Identity", &[steps.compare(op, a, b)?]),
        ("arith.andi", both) if to == Some(DType::Bool) => last("tf.LogicalAnd", both),
        ("arith.ori", both) if to == Some(DType::Bool) => last("tf.LogicalOr", both),
        ("arith.xori", both) if to == Some(DType::Bool) => last("tf.NotEqual", both),
        ("arith.extsi" | "arith.sitofp", &[flag]) if from == Some(DType::Bool) => {
            last("tf.Neg", &[steps.typed("tf.Cast", &[flag], to)])
        }
        ("arith.trunci", &[a]) if to == Some(DType::Bool) => {
            let one = steps.number(a, 1);
            last("tf.Cast", &[steps.typed("tf.BitwiseAnd", &[a, one], from)])
        }
        ("arith.ceildivsi", &[a, b]) => {
            let (floor, rest) = (steps.typed("tf.FloorDiv", &[a, b], from), steps.typed("tf.FloorMod", &[a, b], from));
            let is_inexact = steps.flag("tf.Cast", &[rest]);
            last("tf.AddV2", &[floor, steps.typed("tf.Cast", &[is_inexact], from)])
        }
        (kind @ ("arith.maxnumf" | "arith.minnumf"), &[a, b]) => {
            let (beats, is_nan) = (
                steps.flag(if kind == "arith.maxnumf" { "tf.Greater" } else { "tf.Less" }, &[b, a]),
                steps.flag("tf.IsNan", &[a]),
            );
            last("tf.SelectV2", &[steps.flag("tf.LogicalOr", &[beats, is_nan]), b, a])
        }
        (kind, operands) if let Some(equal) = find(UNSIGNED, kind) => {
            let operands = operands.iter().map(|&it| steps.unsigned(it)).collect::<Result<Vec<_>>>()?;
            last("tf.Cast", &[steps.typed(&equal, &operands, Some(DType::I64))])
        }
        (kind, operands) if let Some(equal) = find(EQUALS, kind) => {
            let value = op.attrs.get("value").map(|value| match (value, to) {
                (&Attr::Int(number), Some(dtype)) if dtype.bytes() <= 8 => Attr::Array(Array::scalar(dtype, number)),
                (&Attr::Float(number), Some(dtype)) if dtype.is_float() => {
                    Attr::Array(Array::scalar(dtype, dtype.encode(number)))
                }
                (&Attr::Bool(flag), _) => Attr::Array(Array::scalar(DType::Bool, flag.into())),
                _ => value.clone(),
            });
            Op { attrs: value.into_iter().map(|it| ("value".into(), it)).collect(), ..last(&equal, operands) }
        }
        _ => return Ok(None),
    }))
}

impl Steps<'_> {
    fn typed(&mut self, kind: &str, operands: &[Value], dtype: Option<DType>) -> Value {
        self.module.push(self.ops, kind, operands, Type { dtype, ..Type::default() })
    }

    fn flag(&mut self, kind: &str, operands: &[Value]) -> Value {
        self.typed(kind, operands, Some(DType::Bool))
    }

    fn number(&mut self, like: Value, bits: i64) -> Value {
        let dtype = self.module.ty(like).dtype.filter(|it| (1..=8).contains(&it.bytes())).unwrap_or(DType::I64);
        self.module.constant(self.ops, Array::scalar(dtype, bits))
    }

    /// An integer's bits as a wider number that is not negative.
    fn unsigned(&mut self, value: Value) -> Result<Value> {
        let Some(bytes @ 1..=4) = self.module.ty(value).dtype.map(DType::bytes) else {
            bail!("unsigned arithmetic is supported only up to 32 bits")
        };
        let wide = self.typed("tf.Cast", &[value], Some(DType::I64));
        let mask = self.number(wide, (1 << (8 * bytes)) - 1);
        Ok(self.typed("tf.BitwiseAnd", &[wide, mask], Some(DType::I64)))
    }

    fn compare(&mut self, op: &Op, mut a: Value, mut b: Value) -> Result<Value> {
        let is_float = op.kind == "arith.cmpf";
        let mut names = if is_float { FLOAT_PREDICATES } else { INTEGER_PREDICATES }.split(' ').zip(0..);
        let named = |(name, number): &(&str, i64)| {
            op.attrs.get("predicate").is_some_and(|it| [Attr::text(name), Attr::Int(*number)].contains(it))
        };
        let (name, _) = names.find(named).ok_or_else(|| error!("its predicate is not known"))?;
        if !is_float && name.starts_with('u') {
            // Flipping the signs orders unsigned numbers as signed ones.
            let sign = self.number(a, -1 << (8 * self.module.ty(a).dtype.map_or(8, DType::bytes).clamp(1, 8) - 1));
            [a, b] = [a, b].map(|it| self.typed("tf.BitwiseXor", &[it, sign], self.module.ty(it).dtype));
        }
        let ordered = match (name, &name[name.len() - 2..]) {
            ("one", _) => {
                let sides = ["tf.Less", "tf.Greater"].map(|kind| self.flag(kind, &[a, b]));
                self.flag("tf.LogicalOr", &sides)
            }
            (_, "eq") => self.flag("tf.Equal", &[a, b]),
            (_, "ne") => self.flag("tf.NotEqual", &[a, b]),
            (_, "lt") => self.flag("tf.Less", &[a, b]),
            (_, "le") => self.flag("tf.LessEqual", &[a, b]),
            (_, "gt") => self.flag("tf.Greater", &[a, b]),
            (_, "ge") => self.flag("tf.GreaterEqual", &[a, b]),
            ("true", _) => {
                return self
                    .compare(&op.clone().with("predicate", Attr::text("false")), a, b)
                    .map(|never| self.flag("tf.LogicalNot", &[never]));
            }
            _ => {
                let sides = ["tf.Less", "tf.Greater"].map(|kind| self.flag(kind, &[a, b]));
                self.flag("tf.LogicalAnd", &sides)
            }
        };
        if !is_float || !name.starts_with('u') && name != "ord" {
            return Ok(ordered);
        }
        let sides = [a, b].map(|it| self.flag("tf.IsNan", &[it]));
        let is_unordered = self.flag("tf.LogicalOr", &sides);
        Ok(if name == "ord" {
            self.flag("tf.LogicalNot", &[is_unordered])
        } else {
            self.flag("tf.LogicalOr", &[ordered, is_unordered])
        })
    }
}
