//! The primitives, of which every op is made. Each call adds to the block that is being traced.

use std::collections::BTreeMap;
use std::fmt::Display;

use aloop_graph_format::{Array, DType, Error, Result, ensure, error};
use rustc_hash::{FxHashMap, FxHashSet};

use super::value::Value;
use crate::program::Statement;
use crate::scalar::{Expr, Node, Ty, flat, int, truth};
use crate::tensor::{Combiner, Definition, Piece, Reduction, Tensor, describe, element, point, points};

pub(crate) const MAX_ELEMENTS: i64 = i32::MAX as i64;
/// The limit of a dimension that is given or computed as a number. It leaves room to add to one in 32 bits.
pub(crate) const MAX_DIM: i64 = 1 << 30;
/// The most axes of a tensor, with those of its reduction.
pub(crate) const MAX_AXES: usize = 24;
/// A larger scalar expression is given a name, so that it is computed once.
const MAX_UNNAMED_SIZE: u32 = 40;
/// The most elements that are computed from constants while compiling. More are computed in a context's first call.
const MAX_FOLDED: i64 = 1024;
/// The most points of a reduction or of pieces that become scalars.
const MAX_UNROLLED: i64 = 32;

/// The most elements of a tensor that is kept as scalars. Shapes and paddings must be among those.
pub(crate) fn small(dtype: DType) -> i64 {
    if dtype.is_float() { 4 } else { 16 }
}

/// Integers without a zero point. They have one scale, or one for each index of an axis.
#[derive(Clone)]
pub(crate) struct Codes {
    pub tensor: Tensor,
    pub scales: Vec<f64>,
    pub axis: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Trace {
    /// The values of variables, arrays and stacks, by their handles.
    pub states: BTreeMap<String, Value>,
    pub errors: Vec<String>,
    /// The op that checks are blamed on.
    pub subject: String,
    /// The last error was a check that can never hold. In a branch or a loop, that is an error only if it runs.
    pub has_failed_check: bool,
    /// The tensors that are integer codes times scales.
    pub dequantized: FxHashMap<Tensor, Codes>,
    statements: Vec<Statement>,
    /// For each open block, the names of its expressions and the conditions that it has checked.
    scopes: Vec<(FxHashMap<Expr, Expr>, FxHashSet<Expr>)>,
    codes: FxHashMap<String, u32>,
}

impl Trace {
    pub fn push(&mut self, statement: Statement) {
        self.statements.push(statement);
    }

    /// Traces more of a block, after the statements that it has.
    pub fn within<T>(&mut self, statements: &mut Vec<Statement>, trace: impl FnOnce(&mut Self) -> T) -> T {
        self.open(statements);
        let result = trace(self);
        self.close(statements);
        result
    }

    pub fn open(&mut self, statements: &mut Vec<Statement>) {
        std::mem::swap(&mut self.statements, statements);
        self.scopes.push(Default::default());
    }

    pub fn close(&mut self, statements: &mut Vec<Statement>) {
        std::mem::swap(&mut self.statements, statements);
        self.scopes.pop();
    }

    pub fn check(&mut self, holds: Expr, problem: impl Display) -> Result<()> {
        if holds.is(1) || self.scopes.iter().any(|scope| scope.1.contains(&holds)) {
            return Ok(());
        }
        let message = format!("{}: {problem}", self.subject);
        let code = *self.codes.entry(message.clone()).or_insert_with(|| {
            self.errors.push(message);
            self.errors.len() as u32
        });
        let settled = self.settle(holds);
        self.push(Statement::Check(settled, code));
        self.scopes.last_mut().expect("a block is open").1.insert(holds);
        self.has_failed_check = holds.is(0);
        if self.has_failed_check { Err(Error::new(problem)) } else { Ok(()) }
    }

    /// Checks a condition at each point of `extents`.
    pub fn check_all(
        &mut self,
        extents: &[Expr],
        holds: impl Fn(&[Expr]) -> Expr,
        problem: impl Display,
    ) -> Result<()> {
        let all = match holds(&point(extents, 0)) {
            same if same.facts().axes == 0 && !same.facts().reads => same | crate::scalar::product(extents).equals(0),
            _ => self.reduce(Combiner::Min, DType::Bool, &[], extents, |_, at| holds(at))?.at(&[]),
        };
        self.check(all, problem)
    }

    /// Checks that two shapes are equal, and gives the better known of each dimension.
    pub fn same_shape(&mut self, a: &[Expr], b: &[Expr]) -> Result<Vec<Expr>> {
        let holds = a.iter().zip(b).fold(truth(a.len() == b.len()), |all, (&a, &b)| all & a.equals(b));
        self.check(holds, format_args!("the shapes {} and {} differ", describe(a), describe(b)))?;
        Ok(a.iter().zip(b).map(|(&a, &b)| if b.is_const() { b } else { a }).collect())
    }

    /// Names a scalar if it reads a tensor or is large.
    pub fn settle(&mut self, expr: Expr) -> Expr {
        let facts = expr.facts();
        if !facts.reads && facts.size <= MAX_UNNAMED_SIZE {
            return expr;
        }
        self.scopes.iter().find_map(|scope| scope.0.get(&expr).copied()).unwrap_or_else(|| {
            let symbol = Expr::symbol(facts.ty, facts.range);
            self.push(Statement::Let(symbol, expr));
            self.scopes.last_mut().expect("a block is open").0.insert(expr, symbol);
            symbol
        })
    }

    /// Checks a number that is to be a dimension.
    pub fn dimension(&mut self, number: Expr) -> Result<Expr> {
        if number.range().0 >= 0 && number.range().1 <= MAX_ELEMENTS {
            return Ok(self.settle(number));
        }
        let shown = number.as_int().map_or("a dimension".into(), |it| format!("the dimension {it}"));
        self.check(number.indexes(int(MAX_DIM + 1)), format_args!("{shown} is negative or over 2^30"))?;
        Ok(self.settle(number.at_least(0).at_most(MAX_DIM)))
    }

    pub fn check_size(&mut self, shape: &[Expr]) -> Result<()> {
        ensure!(shape.len() <= MAX_AXES, "a tensor or a reduction has over {MAX_AXES} dimensions");
        let most = shape.iter().map(|dim| dim.range().1.max(1) as f64).product::<f64>();
        if most <= MAX_ELEMENTS as f64 {
            return Ok(());
        }
        let mut dims = shape.to_vec();
        dims.sort_by_key(|dim| (!dim.is_const(), *dim));
        let count = dims.iter().fold(Ty::F64.int(1), |count, dim| dim.at_least(1).cast(Ty::F64) * count);
        self.check(
            count.not_above(MAX_ELEMENTS),
            format_args!("a tensor of shape {} has 2^31 elements or more", describe(shape)),
        )
    }

    pub fn define(&mut self, dtype: DType, shape: &[Expr], definition: Definition) -> Tensor {
        let tensor = Tensor::new(dtype, shape, definition);
        self.push(Statement::Define(tensor));
        tensor
    }

    pub fn constant(&mut self, array: &Array) -> Result<Tensor> {
        let (dtype, ty) = (array.dtype(), Ty::of(array.dtype()));
        supported(dtype)?;
        let shape: Vec<Expr> = array.shape().iter().map(|&dim| int(dim as i64)).collect();
        self.check_size(&shape)?;
        if array.count() as i64 <= small(dtype) {
            return Ok(self.of_elements(dtype, &shape, (0..array.count()).map(|at| element(array, at, ty)).collect()));
        } else if array.is_uniform() {
            return self.fill(dtype, &shape, element(array, 0, ty));
        }
        let widened = |at| if ty.is_float() { ty.storage().encode(array.float(at)) } else { array.bits(at) };
        let stored = match dtype == ty.storage() {
            true => array.clone(),
            false => Array::from_bits(
                ty.storage(),
                array.shape().into(),
                &(0..array.count()).map(widened).collect::<Vec<_>>(),
            )?,
        };
        Ok(Tensor::new(dtype, &shape, Definition::Constant(stored)))
    }

    pub fn of_elements(&mut self, dtype: DType, shape: &[Expr], elements: Vec<Expr>) -> Tensor {
        let storage = Ty::of(dtype).storage();
        let bits = |it: &Expr| it.as_int().or(it.as_float().map(|number| storage.encode(number)));
        let known = elements.iter().map(bits).collect::<Option<Vec<_>>>().filter(|it| it.len() as i64 > small(dtype));
        if let Some(Ok(array)) = known.map(|bits| Array::from_bits(storage, vec![bits.len()], &bits)) {
            return Tensor::new(dtype, shape, Definition::Constant(array));
        }
        let elements = elements.into_iter().map(|element| self.settle(element)).collect();
        self.define(dtype, shape, Definition::Elements(elements))
    }

    pub fn scalar(&mut self, dtype: DType, value: Expr) -> Tensor {
        self.of_elements(dtype, &[], vec![value.cast(Ty::of(dtype))])
    }

    pub fn vector(&mut self, dtype: DType, values: &[Expr]) -> Tensor {
        self.of_elements(dtype, &[int(values.len() as i64)], values.iter().map(|it| it.cast(Ty::of(dtype))).collect())
    }

    pub fn fill(&mut self, dtype: DType, shape: &[Expr], value: Expr) -> Result<Tensor> {
        self.map(dtype, shape, |_| value)
    }

    /// The tensor whose element at each index is `body`.
    pub fn map(&mut self, dtype: DType, shape: &[Expr], body: impl FnOnce(&[Expr]) -> Expr) -> Result<Tensor> {
        self.check_size(shape)?;
        let body = body(&point(shape, 0));
        assert_eq!(body.ty(), Ty::of(dtype), "the type of a map");
        let only_renames = match body.node() {
            Node::Read(..) | Node::ReadFlat(..) => {
                body.node().parts().iter().all(|it| !it.facts().reads && it.facts().size < 200)
            }
            _ => body.facts().axes == 0 && !body.facts().reads,
        };
        let limit = if !only_renames && is_constant(body) { MAX_FOLDED } else { small(dtype) };
        Ok(match points(shape, limit) {
            Some(points) => self.of_elements(dtype, shape, points.iter().map(|at| body.at(at)).collect()),
            None if only_renames => {
                let body = if body.facts().reads { body } else { self.settle(body) };
                self.define(dtype, shape, Definition::View(body))
            }
            None => self.define(dtype, shape, Definition::Map(body)),
        })
    }

    /// A tensor that no longer reads what `source` is a view of, so that the latter can be changed in place.
    pub fn detach(&mut self, source: Tensor) -> Tensor {
        match source.definition() {
            Definition::View(body) if body.facts().reads => {
                self.define(source.dtype(), &source.shape(), Definition::Map(body))
            }
            _ => source,
        }
    }

    /// For each index of `shape`, combines `body` over the points of `extents`, in any order.
    pub fn reduce(
        &mut self,
        combiner: Combiner,
        dtype: DType,
        shape: &[Expr],
        extents: &[Expr],
        body: impl FnOnce(&[Expr], &[Expr]) -> Expr,
    ) -> Result<Tensor> {
        self.check_size(shape)?;
        ensure!(shape.len() + extents.len() <= MAX_AXES, "a reduction has over {MAX_AXES} dimensions");
        let index = point(shape, 0);
        let body = body(&index, &point(extents, shape.len()));
        let limit =
            points(shape, small(dtype)).map_or(1, |own| MAX_UNROLLED / own.len().max(1) as i64).min(small(dtype));
        if let Some(points) = points(extents, limit) {
            let terms = points.iter().map(|at| body.at(&[&index[..], at].concat()));
            let total = terms.reduce(|total, term| combiner.combine(total, term));
            return self.map(dtype, shape, |_| total.unwrap_or(combiner.identity(body.ty())).fit(dtype));
        }
        let total =
            self.define(dtype, shape, Definition::Reduce(Reduction { combiner, extents: extents.into(), body }));
        let is_exact = dtype == total.storage() || dtype == DType::Bool;
        if is_exact { Ok(total) } else { self.map(dtype, shape, |at| total.at(at).fit(dtype)) }
    }

    /// Without a base, the pieces must cover the shape. `pieces` is given the tensor that they write, to read from.
    pub fn pieces(
        &mut self,
        dtype: DType,
        shape: &[Expr],
        base: Option<Tensor>,
        pieces: impl FnOnce(Tensor) -> Vec<Piece>,
    ) -> Result<Tensor> {
        self.check_size(shape)?;
        let tensor = Tensor::new(dtype, shape, Definition::Given);
        let mut pieces = pieces(tensor);
        pieces.retain(|piece| !piece.extents.iter().any(|extent| extent.is(0)));
        let unrolled: Option<Vec<_>> = pieces.iter().map(|piece| points(&piece.extents, MAX_UNROLLED)).collect();
        let Some((own, unrolled)) = points(shape, small(dtype)).zip(unrolled) else {
            tensor.define(Definition::Pieces(base, pieces.into()));
            self.push(Statement::Define(tensor));
            return Ok(tensor);
        };
        let zero = tensor.ty().int(0);
        let mut elements: Vec<Expr> = own.iter().map(|at| base.map_or(zero, |base| base.at(at))).collect();
        for (piece, at) in
            pieces.iter().zip(&unrolled).flat_map(|(piece, points)| points.iter().map(move |at| (piece, at)))
        {
            let pick = |offset: Expr| {
                elements.iter().zip(0..).fold(zero, |other, (&it, at)| offset.equals(at).select(it, other))
            };
            let value = piece.value.at(at).rewrite(&mut |_, node| match node {
                Node::Read(source, index) if *source == tensor => Some(pick(flat(shape, index))),
                _ => None,
            });
            let (value, offset) = (self.settle(value), self.settle(flat(shape, &piece.index).at(at)));
            for (element, at) in elements.iter_mut().zip(0..) {
                *element = offset.equals(at).select(value, *element);
            }
        }
        Ok(self.of_elements(dtype, shape, elements))
    }

    /// The elements of a tensor whose shape is known.
    pub fn elements(&mut self, tensor: Tensor) -> Result<Vec<Expr>> {
        let unknown =
            || error!("an operand of type {} must have a small shape that is known when compiling", tensor.describe());
        Ok(points(&tensor.shape(), MAX_FOLDED)
            .ok_or_else(unknown)?
            .iter()
            .map(|at| self.settle(tensor.at(at)))
            .collect())
    }

    /// The only element of a tensor.
    pub fn only(&mut self, tensor: Tensor) -> Result<Expr> {
        self.check(
            tensor.count().equals(1),
            format_args!("an operand of type {} must have one element", tensor.describe()),
        )?;
        Ok(self.settle(tensor.at(&vec![int(0); tensor.rank()])))
    }
}

impl Piece {
    pub fn new(extents: &[Expr], write: impl FnOnce(&[Expr]) -> (Vec<Expr>, Expr)) -> Self {
        let (index, value) = write(&point(extents, 0));
        Self { extents: extents.into(), index, value, is_ordered: false }
    }

    /// Writes a whole tensor with its first element at `corner`.
    pub fn placing(source: Tensor, corner: &[Expr]) -> Self {
        Self::new(&source.shape(), |at| {
            (at.iter().zip(corner).map(|(&at, &start)| at + start).collect(), source.at(at))
        })
    }

    pub fn ordered(self) -> Self {
        Self { is_ordered: true, ..self }
    }
}

pub(crate) fn supported(dtype: DType) -> Result<DType> {
    ensure!(
        (1..=8).contains(&dtype.bytes()) && dtype != DType::Complex64,
        "elements of type {dtype} are not supported"
    );
    Ok(dtype)
}

fn is_constant(body: Expr) -> bool {
    let mut is_constant = body.facts().symbols == 0;
    body.walk(&mut FxHashSet::default(), &mut |_, node| {
        is_constant &= match node.tensor().map(Tensor::definition) {
            None | Some(Definition::Constant(_)) => true,
            Some(Definition::Elements(elements)) => elements.iter().all(|it| it.is_const()),
            Some(_) => false,
        };
        is_constant
    });
    is_constant
}
