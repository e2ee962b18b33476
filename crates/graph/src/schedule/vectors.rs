//! Finds whether expressions can be computed as vectors along an axis, with the operations that every target has.

use rustc_hash::FxHashSet;

use crate::program::Kernel;
use crate::scalar::{Binary, Expr, LANE, Node, Ty, Unary, truth};
use crate::tensor::Tensor;

/// What is needed of the expressions so far.
#[derive(Clone, Copy)]
pub(crate) struct Lanes {
    axis: usize,
    /// The size of a lane, which all that varies must share. A `Bool` in a register takes any.
    pub bytes: Option<i64>,
    /// It holds when each dynamic dimension that might broadcast does not.
    pub condition: Expr,
}

impl Lanes {
    pub fn along(axis: usize) -> Self {
        Self { axis, bytes: None, condition: truth(true) }
    }

    fn sized(self, bytes: i64) -> Option<Self> {
        (bytes >= 4 && self.bytes.is_none_or(|own| own == bytes)).then_some(Self { bytes: Some(bytes), ..self })
    }

    fn access(self, tensor: Tensor, offset: Expr) -> Option<Self> {
        let stride = offset.stride(self.axis).filter(|stride| stride.is(1) || stride.range() == (0, 1))?;
        Self { condition: self.condition & stride.equals(1), ..self }.sized(tensor.storage().bytes() as i64)
    }

    pub fn with_stores(self, kernel: &Kernel) -> Option<Self> {
        kernel.stores.iter().try_fold(self, |lanes, store| lanes.access(store.tensor, store.offset)?.with(store.value))
    }

    pub fn with(self, expr: Expr) -> Option<Self> {
        let (axis, mut lanes) = (self.axis, Some(self));
        let varies = |expr: Expr| expr.uses_axis(axis) || expr.uses_axis(LANE);
        expr.walk(&mut FxHashSet::default(), &mut |expr, node| {
            let (Some(own), ty) = (lanes.filter(|_| varies(expr)), expr.ty()) else { return false };
            let is_supported = match *node {
                Node::ReadFlat(tensor, offset) => {
                    lanes = own.access(tensor, offset);
                    return false;
                }
                // An index that steps evenly is a constant vector plus a scalar.
                Node::Unary(Unary::Cast, index) if ty == Ty::I32 && index.ty() == Ty::I64 => {
                    lanes = index.stride(axis).filter(|it| it.is_const() && !index.uses_axis(LANE)).and(own.sized(4));
                    return false;
                }
                _ => has_vector_form(expr, varies),
            };
            lanes = if ty == Ty::Bool { Some(own) } else { own.sized(ty.bytes()) }.filter(|_| is_supported);
            true
        });
        lanes
    }
}

/// Whether every target can do an expression's last operation on vectors, given which of its parts are those.
pub(crate) fn has_vector_form(expr: Expr, is_vector: impl Fn(Expr) -> bool) -> bool {
    match (expr.node(), expr.ty()) {
        (Node::Unary(Unary::Cast, source), ty) => ty.bytes() == 4 && source.ty().bytes() == 4,
        (Node::Sum(_, terms), _) => terms.iter().all(|term| !is_vector(term.0) || matches!(term.1, 1 | -1)),
        (Node::Binary(Binary::Shl | Binary::ShrU, _, count), _) => count.is_const(),
        (Node::Binary(Binary::Shr, _, count), ty) => count.is_const() && ty == Ty::I32,
        (Node::Binary(Binary::Mul | Binary::Min | Binary::Max, ..), ty) => ty != Ty::I64,
        (Node::Binary(Binary::Div, ..), ty) => ty.is_float(),
        (Node::Axis(_) | Node::Unary(Unary::Popcount, _), _) => false,
        _ => true,
    }
}

/// The size of the lanes in which a kernel's stores can run along its last axis.
pub(crate) fn store_width(kernel: &Kernel) -> Option<i64> {
    Lanes::along(kernel.extents.len().checked_sub(1)?).with_stores(kernel)?.bytes
}
