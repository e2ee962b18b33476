//! What each op computes. An op is a few lines over the [primitives](crate::lower::trace), here or, in terms of other
//! ops, in `compositions.mlir`.

mod elementwise;
mod fused;
mod gather;
mod gradients;
mod layout;
mod lists;
mod lite;
mod lite_integer;
mod nested;
mod products;
mod quantize;
mod random;
mod ranged;
mod reduce;
mod segments;
mod shapes;
mod slices;
mod sort;
mod state;
mod uniform;
mod windows;
mod winograd;

use std::sync::LazyLock;

use aloop_graph_format::ir::{Attr, Attrs, CALL, CASE, IF, Module, Op, WHILE};
use aloop_graph_format::{DType, LITERAL, Result, bail, ensure, error, parse_mlir};
use rustc_hash::FxHashMap;

pub(crate) use self::elementwise::to_bool;
pub(crate) use self::random::counter_key;
pub(crate) use self::state::variable_key;
use crate::lower::Lowerer;
use crate::lower::trace::{Trace, supported};
use crate::lower::value::Value;
use crate::scalar::{Expr, Ty};
use crate::tensor::Tensor;

/// An op, with the values of its operands.
pub(crate) struct Call<'a> {
    pub op: &'a Op,
    pub arguments: Vec<Value>,
    pub module: &'a Module,
    /// Tells this op in this call from all others.
    pub path: String,
}

#[derive(Clone, Copy)]
enum Rule {
    Unary(Class, fn(Expr) -> Expr),
    Binary(Class, fn(Expr, Expr) -> Expr),
    One(fn(&mut Trace, &Call) -> Result<Tensor>),
    Many(fn(&mut Trace, &Call) -> Result<Vec<Value>>),
    /// It applies other ops.
    Through(fn(&mut Lowerer, &Call) -> Result<Vec<Value>>),
}

/// The element types that an op takes.
#[derive(Clone, Copy, Debug)]
enum Class {
    Any,
    Bools,
    Numbers,
    Integers,
    Floats,
}

/// Ops' names with spaces between, and their rule.
type Rules = &'static [(&'static str, Rule)];

const FAMILIES: &[(&str, Rules)] = &[
    ("element-wise", elementwise::RULES),
    ("constants and shapes", shapes::RULES),
    ("layout", layout::RULES),
    ("slicing", slices::RULES),
    ("gather and scatter", gather::RULES),
    ("segments and sparse tensors", segments::RULES),
    ("reduction", reduce::RULES),
    ("sorting", sort::RULES),
    ("matrix products", products::RULES),
    ("convolution, pooling and normalization", windows::RULES),
    ("their gradients", gradients::RULES),
    ("fused by TensorFlow's optimizer", fused::RULES),
    ("quantization", quantize::RULES),
    ("quantized, with ranges", ranged::RULES),
    ("quantized, with scales", uniform::RULES),
    ("variables and checks", state::RULES),
    ("random numbers", random::RULES),
    ("lists, arrays and stacks", lists::RULES),
];

static RULES: LazyLock<FxHashMap<&str, Rule>> = LazyLock::new(|| {
    let rules = FAMILIES.iter().flat_map(|family| family.1);
    rules.flat_map(|&(names, rule)| names.split_whitespace().map(move |name| (name, rule))).collect()
});

pub(crate) static COMPOSITIONS: LazyLock<Module> =
    LazyLock::new(|| parse_mlir(include_str!("compositions.mlir")).expect("aloop's own compositions parse"));

pub(crate) fn is_supported(kind: &str) -> bool {
    [IF, CASE, WHILE, CALL, LITERAL].contains(&kind)
        || kind.strip_prefix("tf.").is_some_and(|name| RULES.contains_key(name))
        || lite::names().any(|name| kind.strip_prefix("tfl.") == Some(name))
}

pub(crate) fn lower(lowerer: &mut Lowerer, call: &Call) -> Result<Vec<Value>> {
    if let Some(result) = lite_integer::product_of_codes(lowerer, call)? {
        return Ok(values([result]));
    }
    let trace = &mut lowerer.trace;
    let tensor = match RULES.get(call.op.short_kind()) {
        Some(&Rule::Unary(class, body)) => elementwise::apply(trace, &call.alike::<1>(class)?, |x| body(x[0]))?,
        Some(&Rule::Binary(class, body)) => elementwise::apply(trace, &call.alike::<2>(class)?, |x| body(x[0], x[1]))?,
        Some(Rule::One(rule)) => rule(trace, call)?,
        Some(Rule::Many(rule)) => return rule(trace, call),
        Some(Rule::Through(rule)) => return rule(lowerer, call),
        None if call.op.kind.starts_with("tfl.") => return lite::lower(lowerer, call),
        None => bail!("it is not supported"),
    };
    Ok(values([tensor]))
}

/// A Markdown table of every op, by its family.
pub fn op_table() -> String {
    let row = |family: &str, mut names: Vec<&str>| {
        names.sort_unstable();
        format!("| {family} | {} |\n", names.join(", "))
    };
    let own = FAMILIES
        .iter()
        .map(|(family, rules)| row(family, rules.iter().flat_map(|it| it.0.split_whitespace()).collect()));
    let composed =
        row("compositions", COMPOSITIONS.functions.iter().filter(|it| it.1.is_public()).map(|it| &**it.0).collect());
    format!(
        "| family | ops |\n|---|---|\n{}{composed}{}",
        own.collect::<String>(),
        row("the `tfl` dialect", lite::names().collect())
    )
}

fn values(tensors: impl IntoIterator<Item = Tensor>) -> Vec<Value> {
    tensors.into_iter().map(Value::Tensor).collect()
}

impl Class {
    fn admit(self, tensor: Tensor) -> Result<Tensor> {
        let admits = match (self, tensor.ty()) {
            (Self::Any, _) | (Self::Bools, Ty::Bool) | (Self::Integers, Ty::I32 | Ty::I64) => true,
            (Self::Numbers, ty) => ty != Ty::Bool,
            (Self::Floats, ty) => ty.is_float(),
            _ => false,
        };
        // Its elements are kept as `int64`, which orders and divides them otherwise.
        ensure!(tensor.dtype() != DType::U64 || matches!(self, Self::Any), "arithmetic on uint64 is not supported");
        ensure!(admits, "it takes {}, not {}", format!("{self:?}").to_lowercase(), tensor.dtype());
        Ok(tensor)
    }
}

impl Call<'_> {
    pub fn give_literals_types(&mut self, trace: &mut Trace) {
        let dtypes =
            self.arguments.iter().filter_map(|it| if let Value::Tensor(it) = it { Some(it.dtype()) } else { None });
        let dtype = dtypes.clone().find(|&it| it != DType::Bool).unwrap_or(DType::F32);
        for argument in &mut self.arguments {
            if let Value::Literal(number) = *argument {
                *argument = Value::Tensor(trace.scalar(dtype, Ty::of(dtype).float(number)));
            }
        }
    }

    /// Applies another op of TensorFlow's, which has one result.
    fn apply(&self, lowerer: &mut Lowerer, kind: &str, attrs: Attrs, operands: &[Tensor]) -> Result<Tensor> {
        let op = Op { attrs, ..Op::new(&format!("tf.{kind}"), Vec::new(), Vec::new()) };
        let call =
            Call { op: &op, arguments: values(operands.iter().copied()), module: self.module, path: self.path.clone() };
        let [Value::Tensor(result), ..] = lowerer.apply(call)?[..] else { bail!("{kind} gives no tensor") };
        Ok(result)
    }

    fn name(&self) -> &str {
        self.op.short_kind()
    }

    fn value(&self, index: usize) -> Result<&Value> {
        self.arguments.get(index).ok_or_else(|| error!("it has too few operands"))
    }

    fn tensor(&self, index: usize) -> Result<Tensor> {
        match self.value(index)? {
            Value::Tensor(tensor) => Ok(*tensor),
            other => bail!("operand {} is {}", index + 1, other.describe()),
        }
    }

    fn tensors(&self, indices: std::ops::Range<usize>) -> Result<Vec<Tensor>> {
        indices.map(|index| self.tensor(index)).collect()
    }

    /// The first operands, which have one type.
    fn alike<const N: usize>(&self, class: Class) -> Result<[Tensor; N]> {
        let tensors = self.tensors(0..N)?;
        class.admit(tensors[0])?;
        same_type(&tensors).map(|_| std::array::from_fn(|index| tensors[index]))
    }

    /// An operand of integers, with any shape.
    fn indices(&self, index: usize) -> Result<Tensor> {
        Class::Integers.admit(self.tensor(index)?)
    }

    /// The elements of a small operand of integers, as `I64`.
    fn integers(&self, trace: &mut Trace, index: usize) -> Result<Vec<Expr>> {
        Ok(trace.elements(self.indices(index)?)?.into_iter().map(|it| it.cast(Ty::I64)).collect())
    }

    fn integer(&self, trace: &mut Trace, index: usize) -> Result<Expr> {
        Ok(trace.only(self.indices(index)?)?.cast(Ty::I64))
    }

    fn constants(&self, trace: &mut Trace, index: usize) -> Result<Vec<i64>> {
        let constants: Option<Vec<i64>> = self.integers(trace, index)?.into_iter().map(Expr::as_int).collect();
        constants.ok_or_else(|| error!("operand {} must be known when compiling", index + 1))
    }

    fn axis(&self, trace: &mut Trace, index: usize, rank: usize) -> Result<usize> {
        let [number] = self.constants(trace, index)?[..] else { bail!("operand {} must be one axis", index + 1) };
        axis(number, rank)
    }

    fn shape(&self, trace: &mut Trace, index: usize) -> Result<Vec<Expr>> {
        self.integers(trace, index)?.into_iter().map(|dim| trace.dimension(dim)).collect()
    }

    /// The element type of a result: as the file states it, or as the attribute does, or else the default.
    fn dtype(&self, result: usize, attribute: &str, default: impl Into<Option<DType>>) -> Result<DType> {
        let stated = self.op.results.get(result).and_then(|&value| self.module.ty(value).dtype);
        let named = if let Some(Attr::Type(ty)) = self.op.attrs.get(attribute) { ty.dtype } else { None };
        supported(stated.or(named).or(default.into()).ok_or_else(|| error!("the type of its result is not stated"))?)
    }

    /// As [`Call::dtype`], for a result that is indices or sizes.
    fn index_type(&self, result: usize, attribute: &str, default: DType) -> Result<DType> {
        let dtype = self.dtype(result, attribute, default)?;
        ensure!(matches!(Ty::of(dtype), Ty::I32 | Ty::I64) && dtype != DType::U64, "its result cannot be {dtype}");
        Ok(dtype)
    }
}

fn same_type(tensors: &[Tensor]) -> Result<DType> {
    let dtype = tensors.first().ok_or_else(|| error!("it has too few operands"))?.dtype();
    match tensors.iter().find(|it| it.dtype() != dtype) {
        Some(other) => bail!("its operands are {dtype} and {}, which must be one type", other.dtype()),
        None => Ok(dtype),
    }
}

/// A negative one counts from the end.
fn axis(number: i64, rank: usize) -> Result<usize> {
    ensure!((-(rank as i64)..rank as i64).contains(&number), "the axis {number} is out of range for rank {rank}");
    Ok(number.rem_euclid(rank as i64) as usize)
}

fn ranked(tensor: Tensor, ranks: impl std::ops::RangeBounds<usize>) -> Result<Tensor> {
    ensure!(ranks.contains(&tensor.rank()), "an operand of type {} has the wrong rank", tensor.describe());
    Ok(tensor)
}

/// A shape or an index with the entry at `axis` replaced by any number of others.
fn spliced(entries: &[Expr], axis: usize, others: &[Expr]) -> Vec<Expr> {
    [&entries[..axis], others, &entries[axis + 1..]].concat()
}

fn inserted(entries: &[Expr], axis: usize, entry: Expr) -> Vec<Expr> {
    [&entries[..axis], &[entry], &entries[axis..]].concat()
}
