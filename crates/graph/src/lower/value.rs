//! What a value of the graph is while it is traced, and what is known of one that several paths give.

use aloop_graph_format::{DType, Result, bail, ensure};

use super::trace::{MAX_ELEMENTS, Trace, small};
use crate::program::Item;
use crate::scalar::{Expr, Ty, int};
use crate::tensor::{Definition, Tensor, points};

#[derive(Clone, PartialEq)]
pub(crate) enum Value {
    Tensor(Tensor),
    /// The elements of a tensor whose rank is not known when compiling. It can only be given a shape.
    Unranked(Tensor),
    List(List),
    /// The key of a variable, an array or a stack among the trace's states.
    Handle(String),
    /// What an optional holds.
    Tuple(Vec<Value>),
    /// A number in a composition, before it has a type.
    Literal(f64),
    /// Something that can be passed on but not computed with, described.
    Opaque(String),
    /// There is no value on this path.
    Dead,
}

/// A TensorList, TensorArray or stack.
#[derive(Clone, PartialEq)]
pub(crate) struct List {
    pub length: Expr,
    /// A row for each item, and perhaps spare rows. Those that were never set are zero. Until one is, there is nothing.
    pub rows: Option<Tensor>,
    /// For each dimension in which items differ, their sizes. The rows are then as large as the largest.
    pub sizes: Vec<Option<Tensor>>,
    /// What was declared of the items' shape.
    pub declared: Option<Vec<Option<Expr>>>,
    /// If the items are optionals or lists, it has their structure, with a list in place of each tensor.
    pub parts: Box<Value>,
}

/// The values that a loop may carry or a conditional may give, in one of its places. `None` is a number that varies.
#[derive(Clone, PartialEq)]
pub(crate) enum Form {
    /// Always this, which is from outside.
    Same(Value),
    Tensor(DType, Vec<Option<Expr>>),
    List {
        length: Option<Expr>,
        rows: Box<Form>,
        sizes: Vec<Form>,
        declared: Option<Vec<Option<Expr>>>,
        parts: Box<Form>,
    },
    Tuple(Vec<Form>),
}

/// Tells what was made before a region from what was made in it.
#[derive(Clone, Copy)]
pub(crate) struct Boundary {
    symbols: u32,
    tensors: u32,
}

impl Boundary {
    pub fn here() -> Self {
        Self { symbols: Expr::symbol_count(), tensors: Tensor::total() }
    }

    fn outer(self, expr: Expr) -> Option<Expr> {
        (expr.facts().symbols <= self.symbols).then_some(expr)
    }
}

impl List {
    pub fn new(length: Expr, declared: Option<Vec<Option<Expr>>>) -> Self {
        Self { length, rows: None, sizes: Vec::new(), declared, parts: Box::new(Value::Dead) }
    }
}

impl Value {
    pub fn describe(&self) -> String {
        match self {
            Self::Tensor(tensor) => tensor.describe(),
            Self::Unranked(_) => "a tensor whose rank is not known when compiling".into(),
            Self::List(_) => "a list".into(),
            Self::Handle(_) => "a resource".into(),
            Self::Tuple(_) => "an optional".into(),
            Self::Literal(_) => "a number without a type".into(),
            Self::Opaque(what) => what.clone(),
            Self::Dead => "a value that was never set".into(),
        }
    }

    pub fn of(tensor: Option<Tensor>) -> Self {
        tensor.map_or(Self::Dead, Self::Tensor)
    }

    pub fn tensor(&self) -> Option<Tensor> {
        if let Self::Tensor(tensor) = *self { Some(tensor) } else { None }
    }
}

fn are_equal(a: Tensor, b: Tensor) -> bool {
    match (a.definition(), b.definition()) {
        (Definition::Elements(left), Definition::Elements(right)) => {
            left == right && a.dtype() == b.dtype() && a.shape() == b.shape()
        }
        _ => a == b,
    }
}

impl Form {
    pub const DEAD: Self = Self::Same(Value::Dead);

    /// The form of a value that may be replaced by another of its shape.
    pub fn varying(tensor: Tensor) -> Self {
        Self::Tensor(tensor.dtype(), tensor.shape().into_iter().map(Some).collect())
    }

    /// Lets vary what varies in another form.
    pub fn loosen_like(&mut self, other: &Self) {
        match (&mut *self, other) {
            (&mut Self::Same(Value::Tensor(tensor)), Self::Tensor(..)) => {
                *self = Self::varying(tensor);
                self.loosen_like(other);
            }
            (Self::Tensor(_, dims), Self::Tensor(_, others)) => {
                dims.iter_mut().zip(others).for_each(|(dim, other)| *dim = other.and(*dim))
            }
            (Self::List { length, rows, .. }, Self::List { length: other_length, rows: other_rows, .. }) => {
                *length = other_length.and(*length);
                if let (Self::Same(Value::Tensor(tensor)), Self::Tensor(..)) = (&**rows, &**other_rows) {
                    **rows = Self::varying(*tensor);
                }
            }
            _ => {}
        }
    }

    /// Lets its elements vary, unless they may be sizes or axes, which some ops must know.
    pub fn let_data_vary(&mut self) {
        if let Self::Same(Value::Tensor(tensor)) = *self
            && (tensor.ty().is_float() || !matches!(tensor.definition(), Definition::Elements(_)))
        {
            *self = Self::varying(tensor);
        }
    }

    pub fn of(value: &Value, boundary: Boundary) -> Self {
        let part = |tensor: Option<Tensor>| Self::of(&Value::of(tensor), boundary);
        match value {
            Value::Tensor(tensor) if !tensor.is_older_than(boundary.tensors) => {
                Self::Tensor(tensor.dtype(), tensor.shape().into_iter().map(|dim| boundary.outer(dim)).collect())
            }
            Value::List(list) => Self::List {
                length: boundary.outer(list.length),
                rows: Box::new(part(list.rows)),
                sizes: list.sizes.iter().map(|&it| part(it)).collect(),
                declared: list.declared.as_ref().map(|dims| dims.iter().map(|dim| boundary.outer((*dim)?)).collect()),
                parts: Box::new(Self::of(&list.parts, boundary)),
            },
            Value::Tuple(values) => Self::Tuple(values.iter().map(|it| Self::of(it, boundary)).collect()),
            _ => Self::Same(value.clone()),
        }
    }

    /// Widens it to cover another value.
    pub fn join(self, value: &Value, boundary: Boundary) -> Result<Self> {
        let common = |a: Option<Expr>, b: Option<Expr>| a.filter(|_| a == b);
        Ok(match (self, value) {
            (form, Value::Dead) => form,
            (_, Value::Unranked(_)) => bail!("a region gives {}", value.describe()),
            (Self::Same(Value::Dead), _) => Self::of(value, boundary),
            (Self::Same(Value::Tensor(own)), &Value::Tensor(other)) if are_equal(own, other) => {
                Self::Same(Value::Tensor(own))
            }
            (Self::Same(Value::Tensor(own)), _) => Self::varying(own).join(value, boundary)?,
            (Self::Same(own), _) if own == *value || matches!((&own, value), (Value::Opaque(_), Value::Opaque(_))) => {
                Self::Same(own)
            }
            (Self::Tensor(dtype, dims), &Value::Tensor(other)) => {
                ensure!(dtype == other.dtype(), "a value is {dtype} on one path, and {} on another", other.dtype());
                let (rank, other_rank) = (dims.len(), other.rank());
                ensure!(
                    rank == other_rank,
                    "a value has rank {rank} on one path and {other_rank} on another, which is not supported"
                );
                Self::Tensor(dtype, dims.into_iter().zip(other.shape()).map(|(a, b)| common(a, Some(b))).collect())
            }
            (Self::List { length, rows, mut sizes, declared, parts }, Value::List(other)) => {
                sizes.resize(sizes.len().max(other.sizes.len()), Self::DEAD);
                // A part that one side lacks is made for it, so that the part varies even if the other side's does not.
                let part = |form: Self, tensor: Option<Tensor>| -> Result<Self> {
                    let is_one_sided = (form == Self::DEAD) != tensor.is_none();
                    Ok(match form.join(&Value::of(tensor), boundary)? {
                        Self::Same(Value::Tensor(tensor)) if is_one_sided => Self::varying(tensor),
                        form => form,
                    })
                };
                let wanted =
                    if *rows == Self::DEAD { Some(length) } else { other.rows.is_none().then_some(Some(other.length)) };
                let mut rows = part(*rows, other.rows)?;
                if let (Self::Tensor(_, dims), Some(wanted)) = (&mut rows, wanted) {
                    dims[0] = common(dims[0], wanted);
                }
                let mut sizes = (sizes.into_iter().enumerate())
                    .map(|(axis, form)| part(form, other.sizes.get(axis).copied().flatten()))
                    .collect::<Result<Vec<_>>>()?;
                for form in &mut sizes {
                    if let Self::Tensor(_, dims) = form {
                        dims[0] = None;
                    }
                }
                let declared = declared.zip(other.declared.clone()).filter(|(a, b)| a.len() == b.len());
                let declared = declared.map(|(a, b)| a.into_iter().zip(b).map(|(a, b)| common(a, b)).collect());
                Self::List {
                    length: common(length, Some(other.length)),
                    rows: Box::new(rows),
                    sizes,
                    declared,
                    parts: Box::new(parts.join(&other.parts, boundary)?),
                }
            }
            (Self::Tuple(forms), Value::Tuple(values)) if forms.len() == values.len() => Self::Tuple(
                forms.into_iter().zip(values).map(|(form, it)| form.join(it, boundary)).collect::<Result<_>>()?,
            ),
            _ => bail!(
                "a value is {} on one path and something else on another, which is not supported",
                value.describe()
            ),
        })
    }

    /// Adds the items that stand for a value of this form.
    pub fn flatten(&self, value: &Value, trace: &mut Trace, items: &mut Vec<Item>) -> Result<()> {
        match self {
            Self::Same(_) => {}
            Self::Tensor(dtype, dims) => {
                let tensor = value.tensor().map_or_else(|| self.zeros(trace, int(0)), Ok)?;
                items.extend(
                    tensor.shape().into_iter().zip(dims).filter(|it| it.1.is_none()).map(|it| Item::Scalar(it.0)),
                );
                match scalar_count(*dtype, dims) {
                    Some(_) => items.extend(trace.elements(tensor)?.into_iter().map(Item::Scalar)),
                    None => items.push(Item::Tensor(tensor)),
                }
            }
            Self::List { length, rows, sizes, parts, .. } => {
                let empty = List::new(length.unwrap_or(int(0)), None);
                let list = if let Value::List(list) = value { list } else { &empty };
                items.extend(length.is_none().then_some(Item::Scalar(list.length)));
                let own = match (list.rows, &**rows) {
                    (None, Self::Tensor(..)) => Some(rows.zeros(trace, list.length)?),
                    (own, _) => own,
                };
                rows.flatten(&Value::of(own), trace, items)?;
                for (axis, form) in sizes.iter().enumerate().filter(|it| matches!(it.1, Self::Tensor(..))) {
                    let own = own.or(if let Self::Same(rows) = &**rows { rows.tensor() } else { None });
                    let (capacity, size) = own.map_or((int(0), int(0)), |rows| (rows.dim(0), rows.dim(axis + 1)));
                    let known = list.sizes.get(axis).copied().flatten();
                    let table = known.map_or_else(|| trace.fill(DType::I64, &[capacity], size), Ok)?;
                    form.flatten(&Value::Tensor(table), trace, items)?;
                }
                parts.flatten(&list.parts, trace, items)?;
            }
            Self::Tuple(forms) => {
                for (index, form) in forms.iter().enumerate() {
                    form.flatten(
                        if let Value::Tuple(values) = value { &values[index] } else { &Value::Dead },
                        trace,
                        items,
                    )?;
                }
            }
        }
        Ok(())
    }

    /// A tensor of this form. Where its first dimension varies it is `rows`, and any other that does is empty.
    fn zeros(&self, trace: &mut Trace, rows: Expr) -> Result<Tensor> {
        let Self::Tensor(dtype, dims) = self else { unreachable!("only tensors are made up") };
        let dim = |(axis, dim): (usize, &Option<Expr>)| dim.unwrap_or(if axis == 0 { rows } else { int(0) });
        trace.fill(*dtype, &dims.iter().enumerate().map(dim).collect::<Vec<_>>(), Ty::of(*dtype).int(0))
    }

    /// Makes the items that a statement sets, in the order of [`Form::flatten`].
    pub fn declare(&self, items: &mut Vec<Item>) {
        let mut number = |known: Option<Expr>| {
            known.unwrap_or_else(|| {
                let symbol = Expr::symbol(Ty::I64, (0, MAX_ELEMENTS));
                items.push(Item::Scalar(symbol));
                symbol
            })
        };
        match self {
            Self::Same(_) => {}
            Self::Tensor(dtype, dims) => {
                let (shape, ty) = (dims.iter().map(|&dim| number(dim)).collect::<Vec<_>>(), Ty::of(*dtype));
                match scalar_count(*dtype, dims) {
                    Some(count) => items.extend((0..count).map(|_| Item::Scalar(Expr::symbol(ty, ty.range())))),
                    None => items.push(Item::Tensor(Tensor::new(*dtype, &shape, Definition::Given))),
                }
            }
            Self::List { length, rows, sizes, parts, .. } => {
                number(*length);
                std::iter::once(&**rows).chain(sizes).chain([&**parts]).for_each(|form| form.declare(items));
            }
            Self::Tuple(forms) => forms.iter().for_each(|form| form.declare(items)),
        }
    }

    /// The value that the next of the declared items make.
    pub fn assemble(&self, trace: &mut Trace, items: &mut std::slice::Iter<Item>) -> Value {
        let mut scalar =
            || if let Some(&Item::Scalar(symbol)) = items.next() { symbol } else { unreachable!("it was declared") };
        match self {
            Self::Same(value) => value.clone(),
            Self::Tensor(dtype, dims) => {
                let shape: Vec<Expr> = dims.iter().map(|dim| dim.unwrap_or_else(&mut scalar)).collect();
                match scalar_count(*dtype, dims) {
                    Some(count) => {
                        Value::Tensor(trace.of_elements(*dtype, &shape, (0..count).map(|_| scalar()).collect()))
                    }
                    None if let Some(&Item::Tensor(tensor)) = items.next() => Value::Tensor(tensor),
                    None => unreachable!("it was declared"),
                }
            }
            Self::List { length, rows, sizes, declared, parts } => Value::List(List {
                length: length.unwrap_or_else(scalar),
                rows: rows.assemble(trace, items).tensor(),
                sizes: sizes.iter().map(|form| form.assemble(trace, items).tensor()).collect(),
                declared: declared.clone(),
                parts: Box::new(parts.assemble(trace, items)),
            }),
            Self::Tuple(forms) => Value::Tuple(forms.iter().map(|form| form.assemble(trace, items)).collect()),
        }
    }
}

fn scalar_count(dtype: DType, dims: &[Option<Expr>]) -> Option<usize> {
    let dims: Vec<Expr> = dims.iter().map(|dim| dim.filter(|it| it.is_const())).collect::<Option<_>>()?;
    points(&dims, small(dtype)).map(|points| points.len())
}
