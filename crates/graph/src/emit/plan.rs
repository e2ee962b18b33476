//! Chooses how a kernel's loops run: their order, their vectors and their tiles, and how operands are packed.
//!
//! There is one scheme for matrix products, convolutions, pooling and maps. The last axis becomes a few vectors, another
//! axis a few rows, and that tile stays in registers through the reduction. The last tile of an axis overlaps the one
//! before it, so there are no remainders. Where the choice depends on dynamic sizes, there are several versions.

use aloop_builder::Cpu;
use rustc_hash::FxHashSet;

use crate::program::{Kernel, Store};
use crate::scalar::{Expr, LANE, Node, ROW, axes, cost, flat, int, product, truth};
use crate::schedule::vectors::Lanes;
use crate::tensor::{Definition, Tensor};

/// With this many rows, copying a panel of the other operand to make it contiguous pays for itself.
const ROWS_TO_PACK: i64 = 48;
/// A reduction whose body costs more has enough to do without a tile.
const MAX_TILED_COST: usize = 8;
/// The products that must be under way to keep the multipliers busy.
const IN_FLIGHT: i64 = 8;

#[derive(Clone, Copy)]
pub(super) struct Machine {
    vector_bytes: i64,
    /// How many of the widest vectors there are. An x86-64 processor has 16 of any narrower kind.
    registers: i64,
    pub has_fma: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Scheme {
    Scalar,
    /// The expressions use the axes `LANE` and `ROW`. Each vector of the tile starts at one of `offsets`.
    Tile {
        shape: VectorShape,
        offsets: Vec<i64>,
        rows: i64,
    },
    /// The vectors run along the reduction's last axis.
    Along(VectorShape),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct VectorShape {
    pub lanes: i64,
    pub lane_bytes: i64,
}

/// One way to run a kernel. The first whose condition holds is taken, and the last always holds.
pub(super) struct Version {
    pub condition: Expr,
    /// Kernels that run first, and fill the tensors that they store to.
    pub packing: Vec<Kernel>,
    pub kernel: Kernel,
    pub scheme: Scheme,
}

impl Machine {
    /// Without a CPU, it is WebAssembly.
    pub fn of(cpu: Option<Cpu>) -> Self {
        let registers = if matches!(cpu, Some(Cpu::X86_64V4 | Cpu::Armv8)) { 31 } else { 16 };
        Self {
            vector_bytes: cpu.map_or(16, Cpu::vector_bytes).into(),
            registers,
            has_fma: cpu.is_some_and(Cpu::has_fma),
        }
    }

    /// The widest vector that an extent may fill, and then the narrowest, for when it turns out to be short.
    fn shapes(self, lane_bytes: i64, fits: impl Fn(i64) -> bool) -> Vec<VectorShape> {
        let sizes = [64, 32, 16].into_iter().filter(|&bytes| bytes <= self.vector_bytes);
        let mut shapes =
            sizes.map(|bytes| VectorShape { lanes: bytes / lane_bytes, lane_bytes }).filter(|it| fits(it.lanes));
        shapes.next().into_iter().chain(shapes.next_back()).collect()
    }

    fn registers(self, shape: VectorShape) -> i64 {
        if shape.lanes * shape.lane_bytes == self.vector_bytes { self.registers } else { 16 }
    }
}

pub(super) fn versions(kernel: &Kernel, machine: Machine) -> Vec<Version> {
    let kernel = collapsed(kernel.clone());
    let mut versions = Tiler::new(&kernel, machine).map_or(Vec::new(), |tiler| tiler.versions());
    let plain = |condition, scheme| Version { condition, packing: Vec::new(), kernel: kernel.clone(), scheme };
    versions.extend(
        along(&kernel, machine).into_iter().flatten().map(|(condition, shape)| plain(condition, Scheme::Along(shape))),
    );
    versions.push(plain(truth(true), Scheme::Scalar));
    versions.retain(|version| !version.condition.is(0));
    versions.truncate(versions.iter().position(|version| version.condition.is(1)).map_or(0, |last| last + 1));
    versions
}

/// Makes one axis of any two that run over memory as one.
fn collapsed(mut kernel: Kernel) -> Kernel {
    let (outer, total) =
        (kernel.extents.len(), kernel.extents.len() + kernel.reduction.as_ref().map_or(0, |it| it.extents.len()));
    for inner in (1..total).rev().filter(|&inner| inner != outer) {
        let extents =
            |kernel: &Kernel| [&kernel.extents[..], kernel.reduction.as_ref().map_or(&[], |it| &it.extents)].concat();
        let (before, own, all) = (Expr::axis(inner - 1), Expr::axis(inner), extents(&kernel));
        if kernel.exprs().all(|it| it.with_axis(inner - 1, before + 1) == it.with_axis(inner, own + all[inner])) {
            let index = [axes(0, inner - 1), vec![int(0)], axes(inner - 1, all.len() - inner)].concat();
            kernel.map_exprs(|expr| expr.at(&index));
            let (list, at) = match &mut kernel.reduction {
                Some(reduction) if inner > outer => (&mut reduction.extents, inner - outer),
                _ => (&mut kernel.extents, inner),
            };
            list[at - 1] = list[at - 1] * list.remove(at);
        }
    }
    kernel
}

fn along(kernel: &Kernel, machine: Machine) -> Option<Vec<(Expr, VectorShape)>> {
    let reduction = kernel.reduction.as_ref()?;
    let (&extent, total) = (reduction.extents.last()?, Expr::accumulator(0, reduction.body.ty()));
    let axis = kernel.extents.len() + reduction.extents.len() - 1;
    let lanes = Lanes::along(axis).with(reduction.combiner.combine(total, reduction.body))?;
    let shapes = machine.shapes(lanes.bytes?, |lanes| lanes <= extent.range().1);
    Some(shapes.into_iter().map(|shape| (lanes.condition & extent.not_below(shape.lanes), shape)).collect())
}

struct Tiler<'a> {
    kernel: &'a Kernel,
    machine: Machine,
    /// The last axis, and the one that gives the tile its rows.
    column: usize,
    row: Option<usize>,
    lanes: Lanes,
    /// The reads in the reduction that all the rows share, and that may be given a layout of their own.
    panels: Vec<Panel>,
    /// The kernel reads what it writes, so no point may run twice.
    accumulates: bool,
}

#[derive(Clone, Copy)]
struct Panel {
    read: Expr,
    tensor: Tensor,
    offset: Expr,
    is_contiguous: bool,
    /// It can be packed while compiling.
    is_constant: bool,
}

fn reads(expr: Expr) -> Vec<(Expr, Tensor, Expr)> {
    let mut reads = Vec::new();
    expr.walk(&mut FxHashSet::default(), &mut |expr, node| {
        if let Node::ReadFlat(tensor, offset) = *node {
            reads.push((expr, tensor, offset));
        }
        expr.facts().reads
    });
    reads
}

impl<'a> Tiler<'a> {
    fn new(kernel: &'a Kernel, machine: Machine) -> Option<Self> {
        let column = kernel.extents.len().checked_sub(1)?;
        let lanes = Lanes::along(column).with_stores(kernel)?;
        let mut tiler = Self { kernel, machine, column, row: None, lanes, panels: Vec::new(), accumulates: false };
        for store in kernel.stores.iter().filter(|_| kernel.is_ordered) {
            for (_, _, offset) in reads(store.value).into_iter().filter(|read| read.1 == store.tensor) {
                // A lane must not need what another lane of its vector writes.
                let apart = (offset - store.offset).abs();
                let is_safe =
                    apart.equals(0) | apart.not_below(kernel.extents[column].at_most(machine.vector_bytes / 4));
                tiler.lanes.condition =
                    tiler.lanes.condition & Some(is_safe).filter(|it| it.facts().axes == 0 && !it.facts().reads)?;
                tiler.accumulates = true;
            }
        }
        let Some(reduction) = &kernel.reduction else { return Some(tiler) };
        let varying: Vec<_> = reads(reduction.body).into_iter().filter(|read| read.2.uses_axis(column)).collect();
        let shares = |&axis: &usize| varying.iter().any(|read| !read.2.uses_axis(axis));
        tiler.row =
            (0..column).rfind(shares).or(column.checked_sub(1)).filter(|_| cost([reduction.body]) <= MAX_TILED_COST);
        let extents = [&kernel.extents[..], &reduction.extents].concat();
        for (read, tensor, offset) in
            varying.into_iter().filter(|read| tiler.row.is_none_or(|row| !read.2.uses_axis(row)))
        {
            let used: Vec<usize> = (0..extents.len()).filter(|&axis| offset.uses_axis(axis)).collect();
            let Some(strides) = used.iter().map(|&axis| offset.stride(axis)).collect::<Option<Vec<_>>>() else {
                continue;
            };
            let count = product(&used.iter().map(|&axis| extents[axis]).collect::<Vec<_>>());
            let is_static =
                strides.iter().all(|it| it.is_const()) && offset.facts().symbols == 0 && !offset.facts().reads;
            let is_constant = is_static
                && matches!(tensor.definition(), Definition::Constant(_))
                && count.not_above(tensor.count()).is(1);
            let is_contiguous = offset.stride(column).is_some_and(|it| it.is(1));
            // A copy at run time must serve several rows, and must not be one for each place of a window.
            let is_worth_a_copy =
                tiler.row.is_some() && strides.iter().collect::<FxHashSet<_>>().len() == strides.len();
            if (is_constant || is_worth_a_copy) && tensor.storage().bytes() >= 4 {
                tiler.panels.push(Panel { read, tensor, offset, is_contiguous, is_constant });
            }
        }
        let packed = |expr: Expr, _: &Node| {
            tiler
                .panels
                .iter()
                .find(|it| it.read == expr)
                .map(|it| Expr::intern(Node::ReadFlat(it.tensor, Expr::axis(column)), expr.ty()))
        };
        let body = reduction.body.rewrite(&mut { packed });
        tiler.lanes = tiler.lanes.with(reduction.combiner.combine(Expr::accumulator(0, body.ty()), body))?;
        Some(tiler)
    }

    fn versions(&self) -> Vec<Version> {
        let (width, mut versions) = (self.kernel.extents[self.column], Vec::new());
        let divides = |lanes: i64| width.remainder(int(lanes)).equals(0) | truth(!self.accumulates);
        let fits = |lanes| lanes <= width.range().1 && !divides(lanes).is(0);
        let shapes = self.lanes.bytes.map_or(Vec::new(), |bytes| self.machine.shapes(bytes, fits));
        let Some(&shape) = shapes.first() else { return versions };
        let registers = self.machine.registers(shape);
        let most = match &self.kernel.reduction {
            Some(_) if self.row.is_some() && registers <= 16 => 2,
            Some(_) => 4,
            None if width.is_const() && !self.kernel.is_ordered && cost(self.kernel.exprs()) <= MAX_TILED_COST => 4,
            None => 1,
        };
        let counts = match width.as_int().map(|width| (width as u64).div_ceil(shape.lanes as u64)) {
            Some(vectors) => vec![vectors.div_ceil(vectors.div_ceil(most)) as i64],
            None if most == 1 => vec![1],
            None => vec![most as i64, 1],
        };
        let narrow = shapes.get(1).filter(|_| !width.is_const()).map(|&shape| (shape, 1));
        for (index, (shape, count)) in counts.into_iter().map(|count| (shape, count)).chain(narrow).enumerate() {
            let span = width.as_int().unwrap_or(i64::MAX).min(count * shape.lanes);
            let condition = self.lanes.condition & width.not_below(span) & divides(shape.lanes);
            let offsets: Vec<i64> = (0..count).map(|vector| (vector * shape.lanes).min(span - shape.lanes)).collect();
            for (wanted, rows, packs) in self.heights(count, ((registers - count - 2) / count).min(12), index == 0) {
                let (kernel, packing) = self.tiled(span, rows, packs);
                let scheme = Scheme::Tile { shape, offsets: offsets.clone(), rows };
                versions.push(Version { condition: condition & wanted, packing, kernel, scheme });
            }
        }
        versions
    }

    /// The numbers of rows to have versions for: when each is wanted, and whether it packs contiguous panels.
    fn heights(&self, vectors: i64, most: i64, is_main: bool) -> Vec<(Expr, i64, bool)> {
        let Some(height) = self.row.map(|row| self.kernel.extents[row]) else { return vec![(truth(true), 1, false)] };
        let width = self.kernel.extents[self.column];
        let could_pack = is_main && self.panels.iter().any(|it| it.is_contiguous && !it.is_constant);
        let packs = truth(could_pack) & height.not_below(ROWS_TO_PACK) & width.above(2 * self.machine.vector_bytes);
        let choices = match height.as_int() {
            Some(height) => {
                let time =
                    |&rows: &i64| (height + rows - 1) / rows * (2 * (rows * vectors).max(IN_FLIGHT) + vectors + 2);
                let rows = (1..=most.min(height)).min_by_key(time).unwrap_or(1);
                vec![(packs, rows, true), (truth(true), rows, false)]
            }
            None => {
                let tall = height.not_below(3 * most) | height.equals(most) | height.equals(2 * most);
                let short = [4, 2].map(|rows| (height.not_below(rows) & truth(is_main || rows == 4), rows, false));
                [
                    vec![(packs, most, true), (tall & truth(is_main), most, false)],
                    short.into(),
                    vec![(truth(true), 1, false)],
                ]
                .concat()
            }
        };
        choices.into_iter().filter(|choice| !choice.0.is(0)).collect()
    }

    /// The kernel with loops over tiles of `span` columns and `rows` rows, and the kernels that pack its panels.
    fn tiled(&self, span: i64, rows: i64, packs: bool) -> (Kernel, Vec<Kernel>) {
        let (mut kernel, column) = (self.kernel.clone(), self.column);
        let inner = kernel.reduction.as_ref().map_or(Vec::new(), |it| it.extents.clone());
        // A panel stays in the cache while every axis that does not move it runs.
        let moves = |axis: usize| self.panels.is_empty() || self.panels.iter().any(|it| it.offset.uses_axis(axis));
        let mut order: Vec<usize> = (0..=column).collect();
        order.sort_by_key(|&axis| (Some(axis) == self.row, axis != column && !moves(axis)));
        let mut index = axes(0, column + 1 + inner.len());
        order.iter().enumerate().for_each(|(depth, &axis)| index[axis] = Expr::axis(depth));
        let (counters, mut counts) = (index.clone(), [&kernel.extents[..], &inner].concat());
        for (axis, size, within) in self.row.map(|row| (row, rows, ROW)).into_iter().chain([(column, span, LANE)]) {
            let (extent, start) = (counts[axis], index[axis] * size);
            index[axis] = if extent.remainder(int(size)).is(0) || self.accumulates {
                start
            } else {
                start.at_most(extent - size)
            } + Expr::axis(within);
            counts[axis] = extent.div_ceil(int(size));
        }
        let (mut packing, mut replaced) = (Vec::new(), Vec::new());
        for panel in self.panels.iter().filter(|it| it.is_constant || !it.is_contiguous || packs) {
            let used: Vec<usize> = (0..counts.len()).filter(|&axis| panel.offset.uses_axis(axis)).collect();
            let shape: Vec<Expr> = used.iter().map(|&axis| counts[axis]).chain([int(span)]).collect();
            let packed = self.pack(panel, &used, &shape, &mut packing);
            let at: Vec<Expr> = used.iter().map(|&axis| counters[axis]).chain([Expr::axis(LANE)]).collect();
            replaced.push((panel.read.at(&index), packed.at_flat(flat(&shape, &at))));
        }
        kernel.map_exprs(|expr| expr.at(&index));
        if let Some(reduction) = &mut kernel.reduction {
            reduction.body =
                reduction.body.rewrite(&mut |expr, _| replaced.iter().find(|it| it.0 == expr).map(|it| it.1));
        }
        kernel.extents = order.iter().map(|&axis| counts[axis]).collect();
        (kernel, packing)
    }

    /// A tensor of `shape` that has the panel's elements in the order in which the axes in `used` and the lanes read them.
    fn pack(&self, panel: &Panel, used: &[usize], shape: &[Expr], packing: &mut Vec<Kernel>) -> Tensor {
        let (span, width) = (shape[used.len()], self.kernel.extents[self.column]);
        let tiles = used.iter().position(|&axis| axis == self.column).expect("a panel varies with the column");
        let mut index = vec![int(0); used[used.len() - 1] + 1];
        used.iter().enumerate().for_each(|(own, &axis)| index[axis] = Expr::axis(own));
        index[self.column] = (Expr::axis(tiles) * span).at_most(width - span) + Expr::axis(used.len());
        let (offset, dtype) = (panel.offset.at(&index), panel.tensor.dtype());
        let (Definition::Constant(array), true) = (panel.tensor.definition(), panel.is_constant) else {
            let tensor = Tensor::new(dtype, shape, Definition::Given);
            let store =
                Store { tensor, offset: flat(shape, &axes(0, shape.len())), value: panel.tensor.at_flat(offset) };
            packing.push(Kernel { extents: shape.into(), reduction: None, stores: vec![store], is_ordered: false });
            return tensor;
        };
        let known = |expr: Option<Expr>| expr.and_then(Expr::as_int).expect("a constant panel has constant strides");
        let dims: Vec<usize> = shape.iter().map(|&dim| known(Some(dim)) as usize).collect();
        let mut bytes = Vec::new();
        for outer in crate::tensor::points(&shape[..=tiles], i64::MAX).unwrap_or_default() {
            let offset = offset.at(&outer);
            let strides: Vec<i64> = (tiles + 1..dims.len()).map(|axis| known(offset.stride(axis))).collect();
            bytes.extend_from_slice(
                array.strided(&dims[tiles + 1..], known(Some(offset.at(&vec![int(0); dims.len()]))), &strides).bytes(),
            );
        }
        let array = aloop_graph_format::Array::new(array.dtype(), dims, bytes).expect("the tiles fill the shape");
        Tensor::new(dtype, shape, Definition::Constant(array))
    }
}
