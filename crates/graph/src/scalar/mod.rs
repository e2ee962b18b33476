//! Scalar expressions: the dimensions, indices and elements of tensors.
//!
//! Equal expressions are one handle, and each is simplified as it is made. Arithmetic on `I64` is kept as a sum of
//! products, so shapes and strides compare by their handles. No operation traps. The tables belong to the thread, so
//! that expressions can be written with operators; each model is compiled on a thread of its own.

mod fold;
pub(crate) mod math;
pub(crate) mod numbers;
mod simplify;

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::ops;
use std::rc::Rc;

use aloop_graph_format::DType;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::tensor::Tensor;

/// The axes that run over the lanes of a vector, and over the rows of a tile. No loop has them.
pub(crate) const LANE: usize = 31;
pub(crate) const ROW: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Expr(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Ty {
    Bool,
    I32,
    I64,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unary {
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceil,
    Nearest,
    Popcount,
    /// A float saturates as an integer, and a wider integer wraps.
    Cast,
    Bitcast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binary {
    Add,
    Sub,
    Mul,
    /// For integers it rounds towards zero, and takes a divisor of zero as one.
    Div,
    /// For floats, the first operand if either is a NaN.
    Min,
    Max,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    ShrU,
    Eq,
    Lt,
    Le,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// An integer, or the bits of a float as an `f64`.
    Const(i64),
    /// The index of one of the loops around it.
    Axis(u32),
    /// A value that a statement sets.
    Symbol(u32),
    /// What a kernel is given by its caller.
    Argument(u32),
    /// The result of a kernel's reduction, or one of the two things that the reduction combines.
    Accumulator(u32),
    /// A constant, plus terms with their coefficients.
    Sum(i64, Rc<[(Expr, i64)]>),
    Unary(Unary, Expr),
    Binary(Binary, Expr, Expr),
    Select(Expr, Expr, Expr),
    /// `a * b + c`, rounded once or twice.
    MulAdd(Expr, Expr, Expr),
    Read(Tensor, Rc<[Expr]>),
    /// An element by its place in row-major order. The tensor must be in memory.
    ReadFlat(Tensor, Expr),
    /// Where a tensor's elements start.
    Address(Tensor),
    Load(DType, Expr),
}

#[derive(Clone, Copy)]
pub(crate) struct Facts {
    pub ty: Ty,
    /// A bit for each axis that it depends on.
    pub axes: u32,
    pub reads: bool,
    /// It has a step of a polynomial or a float's bits in it, as the elementary functions do.
    pub is_elementary: bool,
    /// One more than the latest symbol in it.
    pub symbols: u32,
    /// Its nodes as a tree, up to a limit.
    pub size: u32,
    /// The least and greatest values of an integer.
    pub range: (i64, i64),
}

#[derive(Default)]
struct Table {
    nodes: Vec<(Node, Facts)>,
    handles: FxHashMap<(Node, Ty), Expr>,
    symbols: u32,
}

thread_local!(static TABLE: RefCell<Table> = RefCell::default());

impl Ty {
    /// The type in which elements are computed and kept.
    pub fn of(dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self::Bool,
            DType::I64 | DType::U32 | DType::U64 => Self::I64,
            DType::F64 => Self::F64,
            _ if dtype.is_float() => Self::F32,
            _ => Self::I32,
        }
    }

    pub fn storage(self) -> DType {
        match self {
            Self::Bool | Self::I32 => DType::I32,
            Self::I64 => DType::I64,
            Self::F32 => DType::F32,
            Self::F64 => DType::F64,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn bytes(self) -> i64 {
        self.storage().bytes() as i64
    }

    pub fn range(self) -> (i64, i64) {
        match self {
            Self::Bool => (0, 1),
            Self::I32 => (i32::MIN.into(), i32::MAX.into()),
            _ => (i64::MIN, i64::MAX),
        }
    }

    pub fn int(self, number: i64) -> Expr {
        match self {
            Self::F32 | Self::F64 => self.float(number as f64),
            Self::Bool => Expr::intern(Node::Const(number & 1), self),
            Self::I32 => Expr::intern(Node::Const((number as i32).into()), self),
            Self::I64 => Expr::intern(Node::Const(number), self),
        }
    }

    pub fn float(self, number: f64) -> Expr {
        match self {
            Self::F32 => Expr::intern(Node::Const(f64::from(number as f32).to_bits() as i64), self),
            Self::F64 => Expr::intern(Node::Const(number.to_bits() as i64), self),
            _ => self.int((number as i64).clamp(self.range().0, self.range().1)),
        }
    }
}

/// An `I64`.
pub(crate) fn int(number: i64) -> Expr {
    Ty::I64.int(number)
}

pub(crate) fn truth(flag: bool) -> Expr {
    Ty::Bool.int(flag.into())
}

/// The indices of `count` axes, from the axis `first`.
pub(crate) fn axes(first: usize, count: usize) -> Vec<Expr> {
    (first..first + count).map(Expr::axis).collect()
}

pub(crate) fn product(dims: &[Expr]) -> Expr {
    dims.iter().fold(int(1), |product, &dim| product * dim)
}

/// The place of an index in row-major order.
pub(crate) fn flat(shape: &[Expr], index: &[Expr]) -> Expr {
    shape.iter().zip(index).fold(int(0), |offset, (&dim, &index)| offset * dim + index)
}

/// A number takes the type of the expression beside it.
pub(crate) trait Operand: Copy {
    fn beside(self, other: Expr) -> Expr;
}

impl Operand for Expr {
    fn beside(self, _: Expr) -> Expr {
        self
    }
}

impl Operand for i64 {
    fn beside(self, other: Expr) -> Expr {
        other.ty().int(self)
    }
}

impl Operand for f64 {
    fn beside(self, other: Expr) -> Expr {
        other.ty().float(self)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident;)*) => {$(
        impl<T: Operand> ops::$trait<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                Self::binary(Binary::$op, self, other.beside(self))
            }
        }
    )*};
}

operators! {
    Add add Add; Sub sub Sub; Mul mul Mul; Div div Div; BitAnd bitand And; BitOr bitor Or; BitXor bitxor Xor;
    Shl shl Shl; Shr shr Shr;
}

impl ops::Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() { self.unary(Unary::Neg) } else { self.ty().int(0) - self }
    }
}

impl ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}

macro_rules! binary_methods {
    ($($method:ident $op:ident;)*) => {$(
        pub fn $method(self, other: impl Operand) -> Self {
            Self::binary(Binary::$op, self, other.beside(self))
        }
    )*};
}

impl Expr {
    binary_methods! { at_most Min; at_least Max; equals Eq; below Lt; not_above Le; shr_u ShrU; }

    pub fn above(self, other: impl Operand) -> Self {
        other.beside(self).below(self)
    }

    pub fn not_below(self, other: impl Operand) -> Self {
        other.beside(self).not_above(self)
    }

    /// Whether it is a valid index for a dimension.
    pub fn indexes(self, dim: Self) -> Self {
        self.not_below(0) & self.below(dim)
    }

    pub fn unary(self, op: Unary) -> Self {
        self.convert(op, self.ty())
    }

    pub fn cast(self, to: Ty) -> Self {
        self.convert(Unary::Cast, to)
    }

    pub fn abs(self) -> Self {
        if self.ty().is_float() { self.unary(Unary::Abs) } else { self.at_least(-self) }
    }

    pub fn mul_add(self, factor: impl Operand, term: impl Operand) -> Self {
        let (factor, term) = (factor.beside(self), term.beside(self));
        match self.ty().is_float() && !(self.is_const() && factor.is_const()) {
            true => Self::intern(Node::MulAdd(self, factor, term), self.ty()),
            false => self * factor + term,
        }
    }

    pub fn axis(index: usize) -> Self {
        Self::intern(Node::Axis(index as u32), Ty::I64)
    }

    pub fn accumulator(index: usize, ty: Ty) -> Self {
        Self::intern(Node::Accumulator(index as u32), ty)
    }

    pub fn symbol(ty: Ty, range: (i64, i64)) -> Self {
        let symbol = Self::intern(Node::Symbol(Self::symbol_count()), ty);
        TABLE.with_borrow_mut(|table| {
            table.symbols += 1;
            table.nodes[symbol.0 as usize].1.range = range;
        });
        symbol
    }

    pub fn symbol_count() -> u32 {
        TABLE.with_borrow(|table| table.symbols)
    }

    /// Makes a node as it is.
    pub fn intern(node: Node, ty: Ty) -> Self {
        let key = (node, ty);
        if let Some(known) = TABLE.with_borrow(|table| table.handles.get(&key).copied()) {
            return known;
        }
        let reads = matches!(key.0, Node::Read(..) | Node::ReadFlat(..) | Node::Load(..));
        let mut facts =
            Facts { ty, axes: 0, reads, is_elementary: false, symbols: 0, size: 1, range: simplify::range(&key.0, ty) };
        match key.0 {
            Node::Axis(index) => facts.axes = 1 << index,
            Node::Accumulator(_) => facts.axes = 1 << LANE,
            Node::Symbol(index) => facts.symbols = index + 1,
            Node::MulAdd(.., term) => facts.is_elementary = term.is_const(),
            Node::Unary(Unary::Bitcast, _) => facts.is_elementary = true,
            _ => {}
        }
        for part in key.0.parts().into_iter().map(Self::facts) {
            (facts.axes, facts.reads) = (facts.axes | part.axes, facts.reads || part.reads);
            facts.is_elementary |= part.is_elementary;
            (facts.symbols, facts.size) = (facts.symbols.max(part.symbols), facts.size.saturating_add(part.size));
        }
        TABLE.with_borrow_mut(|table| {
            table.nodes.push((key.0.clone(), facts));
            *table.handles.entry(key).or_insert(Self(table.nodes.len() as u32 - 1))
        })
    }

    pub fn node(self) -> Node {
        TABLE.with_borrow(|table| table.nodes[self.0 as usize].0.clone())
    }

    pub fn facts(self) -> Facts {
        TABLE.with_borrow(|table| table.nodes[self.0 as usize].1)
    }

    pub fn ty(self) -> Ty {
        self.facts().ty
    }

    pub fn range(self) -> (i64, i64) {
        self.facts().range
    }

    pub fn uses_axis(self, axis: usize) -> bool {
        self.facts().axes >> axis & 1 != 0
    }

    pub fn is_const(self) -> bool {
        matches!(self.node(), Node::Const(_))
    }

    pub fn as_int(self) -> Option<i64> {
        if let Node::Const(number) = self.node() { Some(number).filter(|_| !self.ty().is_float()) } else { None }
    }

    pub fn as_float(self) -> Option<f64> {
        let Node::Const(bits) = self.node() else { return None };
        self.ty().is_float().then_some(f64::from_bits(bits as u64))
    }

    pub fn is(self, number: i64) -> bool {
        self.as_int() == Some(number)
    }

    /// Visits each node that is not in `seen`, and its parts if `visit` says so.
    pub fn walk(self, seen: &mut FxHashSet<Self>, visit: &mut impl FnMut(Self, &Node) -> bool) {
        let node = self.node();
        if seen.insert(self) && visit(self, &node) {
            node.parts().into_iter().for_each(|part| part.walk(seen, visit));
        }
    }

    /// Rebuilds it from the top down. Where `replace` gives something, that stands for the whole node.
    pub fn rewrite(self, replace: &mut impl FnMut(Self, &Node) -> Option<Self>) -> Self {
        self.rewrite_with(&mut FxHashMap::default(), replace)
    }

    fn rewrite_with(
        self,
        done: &mut FxHashMap<Self, Self>,
        replace: &mut impl FnMut(Self, &Node) -> Option<Self>,
    ) -> Self {
        if let Some(&known) = done.get(&self) {
            return known;
        }
        let new = replace(self, &self.node()).unwrap_or_else(|| self.map_parts(|it| it.rewrite_with(done, replace)));
        done.insert(self, new);
        new
    }

    /// Rebuilds what `is_open` lets it into from the bottom up, and gives each node to `finish` once it has its new parts.
    pub fn rebuild(self, is_open: &impl Fn(Self) -> bool, finish: &mut impl FnMut(Self) -> Self) -> Self {
        self.rebuild_with(&mut FxHashMap::default(), is_open, finish)
    }

    fn rebuild_with(
        self,
        done: &mut FxHashMap<Self, Self>,
        is_open: &impl Fn(Self) -> bool,
        finish: &mut impl FnMut(Self) -> Self,
    ) -> Self {
        if let Some(&known) = done.get(&self).or((!is_open(self)).then_some(&self)) {
            return known;
        }
        let new = self.map_parts(|part| part.rebuild_with(done, is_open, finish));
        *done.entry(self).or_insert(finish(new))
    }

    pub fn map_parts(self, mut new: impl FnMut(Self) -> Self) -> Self {
        match self.node() {
            Node::Sum(constant, terms) => Self::sum(constant, terms.iter().map(|it| (new(it.0), it.1)).collect()),
            Node::Unary(op, a) => new(a).convert(op, self.ty()),
            Node::Binary(op, a, b) => Self::binary(op, new(a), new(b)),
            Node::Select(condition, a, b) => new(condition).select(new(a), new(b)),
            Node::MulAdd(a, b, c) => new(a).mul_add(new(b), new(c)),
            Node::Read(tensor, index) => tensor.at(&index.iter().map(|&it| new(it)).collect::<Vec<_>>()),
            Node::ReadFlat(tensor, offset) => tensor.at_flat(new(offset)),
            Node::Load(dtype, address) => Self::intern(Node::Load(dtype, new(address)), self.ty()),
            _ => self,
        }
    }

    /// Gives the first axes these values.
    pub fn at(self, index: &[Self]) -> Self {
        self.rewrite(&mut |expr, node| match node {
            Node::Axis(axis) => index.get(*axis as usize).copied(),
            _ => (expr.facts().axes == 0).then_some(expr),
        })
    }

    pub fn with_axis(self, axis: usize, value: Self) -> Self {
        let own = Self::axis(axis);
        self.rewrite(&mut |expr, _| if expr == own { Some(value) } else { (!expr.uses_axis(axis)).then_some(expr) })
    }

    /// How much it grows with each step along an axis, if that is the same everywhere.
    pub fn stride(self, axis: usize) -> Option<Self> {
        let step = self.with_axis(axis, Self::axis(axis) + 1) - self;
        Some(step).filter(|step| step.facts().axes == 0 && !step.facts().reads)
    }
}

/// About how many instructions the expressions take together, without their addressing.
pub(crate) fn cost(exprs: impl IntoIterator<Item = Expr>) -> usize {
    let (mut seen, mut cost) = (FxHashSet::default(), 0);
    for expr in exprs {
        expr.walk(&mut seen, &mut |expr, node| {
            let is_work = !node.parts().is_empty() && (expr.facts().axes != 0 || expr.facts().reads);
            cost += usize::from(is_work);
            let is_read = matches!(node, Node::Read(..) | Node::ReadFlat(..) | Node::Load(..));
            !is_read || node.parts().iter().any(|index| index.facts().reads)
        });
    }
    cost
}

impl Node {
    pub fn parts(&self) -> Vec<Expr> {
        match *self {
            Self::Sum(_, ref terms) => terms.iter().map(|term| term.0).collect(),
            Self::Read(_, ref index) => index.to_vec(),
            Self::Unary(_, a) | Self::ReadFlat(_, a) | Self::Load(_, a) => vec![a],
            Self::Binary(_, a, b) => vec![a, b],
            Self::Select(a, b, c) | Self::MulAdd(a, b, c) => vec![a, b, c],
            _ => Vec::new(),
        }
    }

    pub fn tensor(&self) -> Option<Tensor> {
        if let Self::Read(tensor, _) | Self::ReadFlat(tensor, _) | Self::Address(tensor) = self {
            Some(*tensor)
        } else {
            None
        }
    }
}

impl Display for Expr {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// A larger expression shares parts, and would take far more room as a tree.
        const MAX_SHOWN: u32 = 60;
        let list = |parts: &[Self]| parts.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        if self.facts().size > MAX_SHOWN {
            let mut tensors = Vec::new();
            self.walk(&mut FxHashSet::default(), &mut |_, node| {
                tensors.extend(node.tensor().map(|it| it.to_string()));
                true
            });
            return write!(out, "<{} operations on {}>", cost([*self]), tensors.join(" "));
        }
        match self.node() {
            Node::Const(bits) if self.ty().is_float() => write!(out, "{:?}", f64::from_bits(bits as u64)),
            Node::Const(number) => write!(out, "{number}"),
            Node::Axis(index) => write!(out, "i{index}"),
            Node::Symbol(index) => write!(out, "s{index}"),
            Node::Argument(index) => write!(out, "a{index}"),
            Node::Accumulator(_) => out.write_str("total"),
            Node::Sum(constant, terms) => {
                let term = |&(term, by): &(Self, i64)| if by == 1 { term.to_string() } else { format!("{by}*{term}") };
                let terms = terms.iter().map(term).chain((constant != 0).then(|| constant.to_string()));
                out.write_str(&terms.collect::<Vec<_>>().join(" + "))
            }
            Node::Unary(Unary::Cast, a) => write!(out, "{:?}({a})", self.ty()),
            Node::Unary(op, a) => write!(out, "{op:?}({a})"),
            Node::Binary(op, a, b) => write!(out, "{op:?}({a}, {b})"),
            Node::Select(a, b, c) => write!(out, "Select({})", list(&[a, b, c])),
            Node::MulAdd(a, b, c) => write!(out, "MulAdd({})", list(&[a, b, c])),
            Node::Read(tensor, index) => write!(out, "{tensor}[{}]", list(&index)),
            Node::ReadFlat(tensor, offset) => write!(out, "{tensor}.flat[{offset}]"),
            Node::Address(tensor) => write!(out, "&{tensor}"),
            Node::Load(_, address) => write!(out, "Load({address})"),
        }
    }
}
