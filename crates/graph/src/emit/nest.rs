//! Builds one version of a kernel as a function. Kernels that differ only in their tensors and sizes share it.

use aloop_builder::{CType, Signature, Type, Value, Variable};
use aloop_graph_format::DType;

use super::code::{Code, scalar_type};
use super::plan::{Scheme, VectorShape};
use crate::program::Kernel;
use crate::scalar::{Expr, LANE, Node, ROW, Ty, int};
use crate::schedule::by_offsets;
use crate::tensor::{Combiner, Reduction, Tensor};

/// The vectors that a reduction along its own axis keeps apart, to hide the latency of combining.
const CHAINS: i64 = 4;

/// A kernel over addresses, whose only other leaves are axes and arguments.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Nest {
    extents: Vec<Expr>,
    reduction: Option<Reduction>,
    /// Each has its storage type, its address and its value.
    stores: Vec<(DType, Expr, Expr)>,
    arguments: Vec<Expr>,
    scheme: Scheme,
    is_ordered: bool,
    /// Whether it can do one part of its points.
    pub splits: bool,
}

/// A kernel takes the address of its arguments, eight bytes each, and which part to do of how many.
pub(super) fn signature() -> Signature {
    Signature::c([CType::POINTER, CType::I64, CType::I64], None)
}

/// Replaces reads by loads, and each symbol and each tensor's address by an argument. `sources` gets what those stand for.
pub(super) fn with_arguments(expr: Expr, sources: &mut Vec<Expr>) -> Expr {
    let loads = by_offsets(expr).rebuild(&|expr| expr.facts().reads, &mut |expr| match expr.node() {
        Node::ReadFlat(tensor, offset) => {
            Expr::intern(Node::Load(tensor.storage(), address(tensor, offset)), expr.ty())
        }
        _ => expr,
    });
    loads.rewrite(&mut |expr, node| {
        matches!(node, Node::Symbol(_) | Node::Address(_)).then(|| {
            let index = sources.iter().position(|&it| it == expr).unwrap_or(sources.len());
            sources.extend((index == sources.len()).then_some(expr));
            argument(index, expr)
        })
    })
}

pub(super) fn argument(index: usize, source: Expr) -> Expr {
    Expr::intern(Node::Argument(index as u32), source.ty())
}

pub(super) fn address(tensor: Tensor, offset: Expr) -> Expr {
    Expr::intern(Node::Address(tensor), Ty::I64) + offset * tensor.storage().bytes() as i64
}

impl Nest {
    /// Also gives what its arguments stand for.
    pub fn new(kernel: &Kernel, scheme: Scheme, splits: bool) -> (Self, Vec<Expr>) {
        let mut sources = Vec::new();
        let mut own = |expr| with_arguments(expr, &mut sources);
        let stores = kernel
            .stores
            .iter()
            .map(|it| (it.tensor.storage(), own(address(it.tensor, it.offset)), own(it.value)))
            .collect();
        let reduction = kernel.reduction.as_ref().map(|it| Reduction {
            extents: it.extents.iter().map(|&it| own(it)).collect(),
            body: own(it.body),
            ..*it
        });
        let extents = kernel.extents.iter().map(|&it| own(it)).collect();
        let arguments = sources.iter().enumerate().map(|(index, &source)| argument(index, source)).collect();
        (Self { extents, reduction, stores, arguments, scheme, is_ordered: kernel.is_ordered, splits }, sources)
    }

    pub fn build(&self, code: &mut Code) {
        code.b.never_inline();
        let block = code.b.param(0);
        for (&argument, offset) in self.arguments.iter().zip((0..).step_by(8)) {
            let value = code.b.load_constant(scalar_type(argument.ty()), block, offset);
            code.bind(argument, false, value);
        }
        let zero = code.b.i64(0);
        code.bind(Expr::axis(LANE), false, zero);
        code.regions = if self.is_ordered { [1, 1] } else { [1, 2] };
        if let Scheme::Tile { shape, .. } | Scheme::Along(shape) = self.scheme {
            code.shape = shape;
        }
        let mut bounds: Vec<[Value; 2]> = self.extents.iter().map(|&extent| [zero, code.scalar(extent)]).collect();
        if self.splits {
            bounds = split(code, &bounds);
        }
        loops(code, 0, &bounds, &mut |code| self.point(code));
        code.b.ret(&[]);
    }

    /// The work at one point of the outer loops.
    pub fn point(&self, code: &mut Code) {
        let is_vector = matches!(self.scheme, Scheme::Tile { .. });
        let places = match &self.scheme {
            Scheme::Tile { offsets, rows, .. } => {
                (0..*rows).flat_map(|row| offsets.iter().map(move |&offset| (row, offset))).collect()
            }
            _ => vec![(0, 0)],
        };
        let placed = |expr: Expr, (row, offset): (i64, i64)| {
            expr.with_axis(ROW, int(row)).with_axis(LANE, Expr::axis(LANE) + offset)
        };
        let totals = match (&self.reduction, &self.scheme) {
            (None, _) => Vec::new(),
            (Some(reduction), &Scheme::Along(shape)) => vec![self.reduce_along(code, reduction, shape)],
            (Some(reduction), _) => {
                let bodies: Vec<Expr> = places.iter().map(|&place| placed(reduction.body, place)).collect();
                let (totals, bounds) =
                    (start(code, reduction, bodies.len(), is_vector), whole(code, &reduction.extents));
                loops(code, self.extents.len(), &bounds, &mut |code| {
                    accumulate(code, reduction.combiner, &totals, &bodies, is_vector)
                });
                totals.into_iter().map(|total| code.b.get(total)).collect()
            }
        };
        for (index, &place) in places.iter().enumerate() {
            let own = |expr: Expr| {
                expr.rewrite(&mut |it, node| {
                    matches!(node, Node::Accumulator(_)).then(|| Expr::accumulator(index, it.ty()))
                })
            };
            if let Some(reduction) = &self.reduction {
                code.bind(Expr::accumulator(index, reduction.body.ty()), is_vector, totals[index]);
            }
            for &(storage, address, value) in &self.stores {
                code.store(storage, own(placed(address, place)), own(placed(value, place)), is_vector);
            }
        }
    }

    fn reduce_along(&self, code: &mut Code, reduction: &Reduction, shape: VectorShape) -> Value {
        let (&extent, outer) = reduction.extents.split_last().expect("it has an axis to run along");
        let (axis, lanes, combiner, ty) =
            (self.extents.len() + outer.len(), shape.lanes, reduction.combiner, reduction.body.ty());
        let chains = if extent.range().1 >= CHAINS * lanes { CHAINS } else { 1 };
        let body = |chain: i64| reduction.body.with_axis(axis, Expr::axis(axis) + Expr::axis(LANE) + chain * lanes);
        let bodies: Vec<Expr> = (0..chains).map(body).collect();
        let (vectors, bounds) = (start(code, reduction, bodies.len(), true), whole(code, outer));
        loops(code, self.extents.len(), &bounds, &mut |code| {
            let (mut next, mut left) = (code.b.i64(0), extent.as_int());
            for count in [chains, 1].into_iter().skip(usize::from(chains == 1)) {
                if left.is_none_or(|left| left >= count * lanes) {
                    let end = code.scalar(extent - (count * lanes - 1));
                    next = code.count(next, end, count * lanes, |code, counter| {
                        code.bind(Expr::axis(axis), false, counter);
                        accumulate(code, combiner, &vectors[..count as usize], &bodies[..count as usize], true);
                    });
                }
                left = left.map(|left| left % (count * lanes));
            }
            if left != Some(0) {
                let [end, last] = [extent, extent - lanes].map(|it| code.scalar(it));
                let is_unfinished = code.b.lt_s(next, end);
                code.when(is_unfinished, |code| {
                    // The last vector overlaps the one before, whose lanes it must not count again.
                    let (is_new, repeated) = (Expr::accumulator(1, Ty::Bool), code.b.sub(next, last));
                    let mask = code.lanes_from(repeated);
                    code.bind(is_new, true, mask);
                    code.bind(Expr::axis(axis), false, last);
                    let is_idempotent = matches!(combiner, Combiner::Max | Combiner::Min);
                    let body = if is_idempotent { bodies[0] } else { is_new.select(bodies[0], combiner.identity(ty)) };
                    accumulate(code, combiner, &vectors[vectors.len() - 1..], &[body], true);
                });
            }
        });
        let vectors: Vec<Value> = vectors.into_iter().map(|total| code.b.get(total)).collect();
        let (vector, slot) = (combine_all(code, combiner, ty, vectors, true), code.b.stack_slot(64, 16));
        // Wide vectors cannot move lanes, so their parts go through memory.
        code.b.set_region(3);
        code.b.store(slot, 0, vector);
        let parts = (0..lanes * shape.lane_bytes)
            .step_by(16)
            .map(|offset| code.b.load(Type::V128, slot, offset as i32))
            .collect();
        code.shape.lanes = 16 / shape.lane_bytes;
        let vector = combine_all(code, combiner, ty, parts, true);
        code.shape = shape;
        let one = code.b.i32(1);
        let mut scalars: Vec<Value> =
            (0..16 / ty.bytes()).map(|index| code.b.vextract(Code::lane(ty), index as u8, vector)).collect();
        scalars.iter_mut().filter(|_| ty == Ty::Bool).for_each(|mask| *mask = code.b.and(*mask, one));
        combine_all(code, combiner, ty, scalars, false)
    }
}

fn whole(code: &mut Code, extents: &[Expr]) -> Vec<[Value; 2]> {
    extents.iter().map(|&extent| [code.b.i64(0), code.scalar(extent)]).collect()
}

fn loops(code: &mut Code, axis: usize, bounds: &[[Value; 2]], body: &mut dyn FnMut(&mut Code)) {
    let Some((&[start, end], inner)) = bounds.split_first() else { return code.scoped(body) };
    code.count(start, end, 1, |code, counter| {
        code.bind(Expr::axis(axis), false, counter);
        loops(code, axis + 1, inner, body);
    });
}

/// Narrows the outermost loop that has a trip for each part, or else the innermost.
fn split(code: &mut Code, bounds: &[[Value; 2]]) -> Vec<[Value; 2]> {
    let (part, parts, one) = (code.b.param(1), code.b.param(2), code.b.i64(1));
    let narrowed: Vec<[Variable; 2]> = bounds.iter().map(|pair| pair.map(|bound| code.variable(bound))).collect();
    let is_shared = code.b.gt_s(parts, one);
    code.when(is_shared, |code| {
        let mut is_open = code.b.i32(1);
        for (depth, (&[_, trips], pair)) in bounds.iter().zip(&narrowed).enumerate() {
            let is_enough = if depth + 1 == bounds.len() { is_open } else { code.b.ge_s(trips, parts) };
            let is_chosen = code.b.and(is_open, is_enough);
            is_open = code.b.xor(is_open, is_chosen);
            code.when(is_chosen, |code| {
                for (&bound, edge) in pair.iter().zip([part, code.offset(part, 1)]) {
                    let scaled = code.b.mul(trips, edge);
                    let value = code.b.div_s(scaled, parts);
                    code.b.set(bound, value);
                }
            });
        }
    });
    narrowed.into_iter().map(|pair| pair.map(|bound| code.b.get(bound))).collect()
}

fn start(code: &mut Code, reduction: &Reduction, count: usize, is_vector: bool) -> Vec<Variable> {
    let identity = code.value(reduction.combiner.identity(reduction.body.ty()), is_vector);
    (0..count).map(|_| code.variable(identity)).collect()
}

fn accumulate(code: &mut Code, combiner: Combiner, totals: &[Variable], bodies: &[Expr], is_vector: bool) {
    for (index, (&total, &body)) in totals.iter().zip(bodies).enumerate() {
        let (accumulator, old) = (Expr::accumulator(index, body.ty()), code.b.get(total));
        code.bind(accumulator, is_vector, old);
        let new = code.value(combiner.combine(accumulator, body), is_vector);
        code.b.set(total, new);
    }
}

/// Combines values pairwise, which keeps the chain short.
fn combine_all(code: &mut Code, combiner: Combiner, ty: Ty, mut values: Vec<Value>, is_vector: bool) -> Value {
    let operands = [0, 1].map(|index| Expr::accumulator(index, ty));
    while values.len() > 1 {
        let pair: Vec<Value> = values.drain(..2).collect();
        values.push(code.scoped(|code| {
            operands.iter().zip(pair).for_each(|(&operand, value)| code.bind(operand, is_vector, value));
            code.value(combiner.combine(operands[0], operands[1]), is_vector)
        }));
    }
    values[0]
}
