//! Tensors, each defined by one of a few primitives over [scalar expressions](crate::scalar).

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::rc::Rc;

use aloop_graph_format::{Array, DType};

use crate::scalar::{Expr, Node, Ty, axes, flat, int, product};

/// Its value never changes. Like expressions, tensors belong to their thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Tensor(u32);

/// In these expressions, the first axes are the tensor's own.
#[derive(Clone)]
pub(crate) enum Definition {
    /// A statement gives it its value.
    Given,
    /// Its elements have the tensor's storage type.
    Constant(Array),
    /// A few scalars, which need no memory unless they are read at an index that is not known.
    Elements(Rc<[Expr]>),
    /// It only renames elements, so each read of it is replaced at once.
    View(Expr),
    Map(Expr),
    Reduce(Reduction),
    /// Pieces are written in order, over the elements of any base.
    Pieces(Option<Tensor>, Rc<[Piece]>),
    /// For each row of integer keys, the indices of the greatest, in order.
    Ranking(Tensor),
}

/// Its axes follow those of the result.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Reduction {
    pub combiner: Combiner,
    pub extents: Vec<Expr>,
    pub body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Combiner {
    Sum,
    Product,
    Max,
    Min,
}

/// Writes `value` at `index` for each point of `extents`.
#[derive(Clone)]
pub(crate) struct Piece {
    pub extents: Vec<Expr>,
    pub index: Vec<Expr>,
    pub value: Expr,
    /// The points must go in order, since they may write one element, or read what others wrote.
    pub is_ordered: bool,
}

#[derive(Clone)]
struct Entry {
    dtype: DType,
    storage: DType,
    shape: Rc<[Expr]>,
    definition: Definition,
}

thread_local!(static TENSORS: RefCell<Vec<Entry>> = RefCell::default());

impl Tensor {
    pub fn new(dtype: DType, shape: &[Expr], definition: Definition) -> Self {
        let entry = Entry { dtype, storage: Ty::of(dtype).storage(), shape: shape.into(), definition };
        TENSORS.with_borrow_mut(|tensors| tensors.push(entry));
        Self(Self::total() - 1)
    }

    /// In memory that the model's caller sees, elements have their own size.
    pub fn packed(dtype: DType, shape: &[Expr], definition: Definition) -> Self {
        let tensor = Self::new(dtype, shape, definition);
        TENSORS.with_borrow_mut(|tensors| tensors[tensor.0 as usize].storage = dtype);
        tensor
    }

    /// Completes a tensor whose definition reads the tensor itself.
    pub fn define(self, definition: Definition) {
        TENSORS.with_borrow_mut(|tensors| tensors[self.0 as usize].definition = definition);
    }

    pub fn total() -> u32 {
        TENSORS.with_borrow(|tensors| tensors.len() as u32)
    }

    /// Whether it was among the first `total`.
    pub fn is_older_than(self, total: u32) -> bool {
        self.0 < total
    }

    fn entry<T>(self, field: impl FnOnce(&Entry) -> T) -> T {
        TENSORS.with_borrow(|tensors| field(&tensors[self.0 as usize]))
    }

    pub fn dtype(self) -> DType {
        self.entry(|entry| entry.dtype)
    }

    pub fn storage(self) -> DType {
        self.entry(|entry| entry.storage)
    }

    pub fn shape(self) -> Vec<Expr> {
        self.entry(|entry| entry.shape.to_vec())
    }

    pub fn definition(self) -> Definition {
        self.entry(|entry| entry.definition.clone())
    }

    pub fn ty(self) -> Ty {
        Ty::of(self.dtype())
    }

    pub fn rank(self) -> usize {
        self.entry(|entry| entry.shape.len())
    }

    pub fn dim(self, axis: usize) -> Expr {
        self.entry(|entry| entry.shape[axis])
    }

    pub fn count(self) -> Expr {
        product(&self.shape())
    }

    /// An element. The index must be in range whenever the expression is computed.
    pub fn at(self, index: &[Expr]) -> Expr {
        let shape = self.shape();
        assert_eq!(shape.len(), index.len(), "the rank of an index");
        let index: Vec<Expr> = index.iter().zip(&shape).map(|(&at, dim)| if dim.is(1) { int(0) } else { at }).collect();
        match self.definition() {
            Definition::View(body) => body.at(&index),
            _ => self
                .known_at(flat(&shape, &index))
                .unwrap_or_else(|| Expr::intern(Node::Read(self, index.into()), self.ty())),
        }
    }

    pub fn at_flat(self, offset: Expr) -> Expr {
        if let Definition::View(body) = self.definition() {
            let source = match body.node() {
                Node::Read(source, index) => Some((source, flat(&source.shape(), &index))),
                Node::ReadFlat(source, offset) => Some((source, offset)),
                _ => None,
            };
            let shift = source.map(|(source, at)| (source, at - flat(&self.shape(), &point(&self.shape(), 0))));
            match shift {
                _ if body.facts().axes == 0 => return body,
                Some((source, shift)) if shift.facts().axes == 0 => return source.at_flat(offset + shift),
                _ => {}
            }
        }
        self.known_at(offset).unwrap_or_else(|| Expr::intern(Node::ReadFlat(self, offset), self.ty()))
    }

    /// An offset that is out of range is in code that a check keeps from running.
    fn known_at(self, offset: Expr) -> Option<Expr> {
        let (ty, at) = (self.ty(), offset.as_int().map(|it| it as usize));
        match self.definition() {
            Definition::Elements(elements) if elements.len() <= 1 => {
                Some(elements.first().copied().unwrap_or(ty.int(0)))
            }
            Definition::Elements(elements) => Some(elements.get(at?).copied().unwrap_or(ty.int(0))),
            Definition::Constant(array) => Some(if at? < array.count() { element(&array, at?, ty) } else { ty.int(0) }),
            _ => None,
        }
    }

    /// Its elements, if it is a constant or only puts those of one in another order.
    pub fn known(self) -> Option<Array> {
        let shape = self.shape();
        let (source, offset) = match self.at(&point(&shape, 0)).node() {
            Node::Read(source, index) => (source, flat(&source.shape(), &index)),
            Node::ReadFlat(source, offset) => (source, offset),
            _ => return None,
        };
        let Definition::Constant(array) = source.definition() else { return None };
        let dims: Vec<usize> = shape.iter().map(|dim| Some(dim.as_int()? as usize)).collect::<Option<_>>()?;
        let strides: Vec<i64> = (0..shape.len()).map(|axis| offset.stride(axis)?.as_int()).collect::<Option<_>>()?;
        Some(array.strided(&dims, offset.at(&vec![int(0); shape.len()]).as_int()?, &strides))
    }

    /// As messages show it.
    pub fn describe(self) -> String {
        format!("{}{}", self.dtype(), describe(&self.shape()))
    }
}

pub(crate) fn element(array: &Array, index: usize, ty: Ty) -> Expr {
    if ty.is_float() { ty.float(array.float(index)) } else { ty.int(array.bits(index)) }
}

pub(crate) fn describe(shape: &[Expr]) -> String {
    let dims: Vec<String> = shape.iter().map(|dim| dim.as_int().map_or("?".into(), |it| it.to_string())).collect();
    format!("[{}]", dims.join(", "))
}

/// The index of a point of `extents`, whose axes count from `first`. An extent of one needs no axis.
pub(crate) fn point(extents: &[Expr], first: usize) -> Vec<Expr> {
    axes(first, extents.len()).into_iter().zip(extents).map(|(axis, it)| if it.is(1) { int(0) } else { axis }).collect()
}

/// Every point of `extents` in order, if they are known and at most `limit`.
pub(crate) fn points(extents: &[Expr], limit: i64) -> Option<Vec<Vec<Expr>>> {
    if extents.iter().any(|extent| extent.is(0)) {
        return Some(Vec::new());
    }
    let dims: Vec<i64> = extents.iter().map(|extent| extent.as_int()).collect::<Option<_>>()?;
    dims.iter().try_fold(1i64, |count, &dim| count.checked_mul(dim)).filter(|&count| count <= limit)?;
    let extend = |points: Vec<Vec<Expr>>, dim: i64| {
        points.iter().flat_map(|start| (0..dim).map(move |at| [&start[..], &[int(at)]].concat())).collect()
    };
    Some(dims.into_iter().fold(vec![Vec::new()], extend))
}

impl Combiner {
    pub fn identity(self, ty: Ty) -> Expr {
        match self {
            Self::Sum => ty.int(0),
            Self::Product => ty.int(1),
            Self::Max => ty.float(f64::NEG_INFINITY),
            Self::Min => ty.float(f64::INFINITY),
        }
    }

    pub fn combine(self, total: Expr, next: Expr) -> Expr {
        match (self, next.node()) {
            (Self::Max, _) if total.ty() == Ty::Bool => total | next,
            (Self::Min, _) if total.ty() == Ty::Bool => total & next,
            (Self::Sum, Node::Binary(crate::scalar::Binary::Mul, a, b)) => a.mul_add(b, total),
            (Self::Sum, _) => total + next,
            (Self::Product, _) => total * next,
            (Self::Max, _) => total.maximum(next),
            (Self::Min, _) => total.minimum(next),
        }
    }
}

impl Display for Tensor {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "t{}", self.0)
    }
}
