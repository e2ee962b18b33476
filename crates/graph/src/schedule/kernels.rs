//! Turns definitions into kernels, fuses those that run over the same points, and marks what need run only once.
//!
//! An earlier kernel moves down to a later one, so it never passes a check that it relies on. The later one then takes the
//! earlier one's values in place of reading them, which often leaves their stores dead.

use rustc_hash::{FxHashMap, FxHashSet};

use super::vectors;
use crate::program::{Block, Item, Kernel, Program, Statement, Store, leaves, tensors_in};
use crate::scalar::{Expr, Node, cost, flat, int};
use crate::tensor::{Definition, Reduction, Tensor, point};

/// How many statements back a kernel looks for one to fuse with.
const WINDOW: usize = 32;
const MAX_COST: usize = 400;
/// Each store may be a stream to memory, and hold a register for its address.
const MAX_STORES: usize = 16;
/// What follows a reduction is repeated for each register of its tile.
const MAX_EPILOGUE_COST: usize = 10;

/// For each value, how deep the innermost loop is in which it varies. It is 0 for constants, and 1 outside any loop.
#[derive(Default)]
struct Levels(FxHashMap<Item, usize>);

pub(super) fn run(program: &mut Program) {
    let given = program.inputs.iter().chain(&program.variables).copied();
    let given: Vec<Item> = given.flat_map(with_dimensions).collect();
    let mut levels = Levels::default();
    levels.set(&leaves(&given, &mut FxHashSet::default()), 1);
    levels.block(&mut program.body, 1);
}

fn with_dimensions(tensor: Tensor) -> Vec<Item> {
    tensor.shape().into_iter().map(Item::Scalar).chain([Item::Tensor(tensor)]).collect()
}

impl Levels {
    fn set(&mut self, items: &[Item], level: usize) {
        self.0.extend(items.iter().map(|&item| (item, level)));
    }

    fn of(&self, items: &[Item]) -> usize {
        leaves(items, &mut FxHashSet::default()).iter().filter_map(|it| self.0.get(it).copied()).max().unwrap_or(0)
    }

    fn block(&mut self, block: &mut Block, depth: usize) {
        for mut statement in std::mem::take(&mut block.statements) {
            match &mut statement {
                Statement::Let(symbol, value) => self.set(&[Item::Scalar(*symbol)], self.of(&[Item::Scalar(*value)])),
                Statement::Branch { branches, results, .. } => {
                    branches.iter_mut().for_each(|branch| self.block(branch, depth));
                    self.set(results, depth);
                }
                Statement::Loop { carried, test, body, .. } => {
                    self.set(carried, depth + 1);
                    [test, body].into_iter().for_each(|block| self.block(block, depth + 1));
                    self.set(carried, depth);
                }
                &mut Statement::Define(tensor) => {
                    let operands = statement.operands();
                    let level = self.of(&[&operands[..], &with_dimensions(tensor)].concat());
                    self.set(&[Item::Tensor(tensor)], level);
                    // Filling is as quick as the copy that would be needed to change a kept tensor.
                    let is_kept = level < depth && !tensors_in(&operands).is_empty();
                    if is_kept && !matches!(block.statements.last(), Some(Statement::Once(own, _)) if *own == level) {
                        block.statements.push(Statement::Once(level, Vec::new()));
                    }
                    match block.statements.last_mut() {
                        Some(Statement::Once(_, statements)) if is_kept => define(tensor, statements),
                        _ => define(tensor, &mut block.statements),
                    }
                    continue;
                }
                _ => {}
            }
            block.statements.push(statement);
        }
    }
}

fn define(tensor: Tensor, statements: &mut Vec<Statement>) {
    let (shape, definition) = (tensor.shape(), tensor.definition());
    statements.push(if let Definition::Pieces(Some(base), _) = definition {
        Statement::Take(tensor, base)
    } else {
        Statement::Allocate(tensor)
    });
    // Reads must no longer look through it, to what may be gone by then.
    if matches!(definition, Definition::View(_) | Definition::Elements(_)) {
        tensor.define(Definition::Given);
    }
    let whole = |value| vec![Store { tensor, offset: flat(&shape, &point(&shape, 0)), value }];
    match definition {
        Definition::View(body) | Definition::Map(body) => add(statements, kernel(&shape, None, whole(body), false)),
        Definition::Reduce(it) => {
            add(statements, kernel(&shape, Some(it), whole(Expr::accumulator(0, tensor.ty())), false))
        }
        Definition::Elements(elements) => {
            let stores = elements.iter().zip(0..).map(|(&value, at)| Store { tensor, offset: int(at), value });
            statements.push(Statement::Kernel(kernel(&[], None, stores.collect(), false)));
        }
        Definition::Pieces(_, pieces) => {
            for piece in pieces.iter() {
                let store = Store { tensor, offset: flat(&shape, &piece.index), value: piece.value };
                add(statements, kernel(&piece.extents, None, vec![store], piece.is_ordered));
            }
        }
        _ => statements.push(Statement::Define(tensor)),
    }
}

/// A kernel without axes of one point, which reads each tensor by its offset.
pub(crate) fn kernel(extents: &[Expr], reduction: Option<Reduction>, stores: Vec<Store>, is_ordered: bool) -> Kernel {
    let mut kernel = Kernel { extents: extents.into(), reduction, stores, is_ordered };
    let mut next = 0..;
    let all = extents.iter().chain(kernel.reduction.iter().flat_map(|it| &it.extents));
    let index: Vec<Expr> = all.map(|it| if it.is(1) { int(0) } else { Expr::axis(next.next().unwrap_or(0)) }).collect();
    kernel.extents.retain(|it| !it.is(1));
    kernel.reduction.iter_mut().for_each(|it| it.extents.retain(|it| !it.is(1)));
    kernel.map_exprs(|expr| by_offsets(expr).at(&index));
    kernel
}

/// Reads each tensor by the offset of its element.
pub(crate) fn by_offsets(expr: Expr) -> Expr {
    expr.rebuild(&|expr| expr.facts().reads, &mut |expr| match expr.node() {
        Node::Read(tensor, index) => tensor.at_flat(flat(&tensor.shape(), &index)),
        _ => expr,
    })
}

fn add(statements: &mut Vec<Statement>, mut kernel: Kernel) {
    // What the statements after the one at hand touch, and what they take.
    let (mut touched, mut taken) = (FxHashSet::default(), FxHashSet::default());
    for index in (statements.len().saturating_sub(WINDOW)..statements.len()).rev() {
        let statement = &statements[index];
        if kernel.is_ordered || kernel.reduction.is_some() || !statement.blocks().is_empty() {
            break;
        }
        let (reads, writes) = (tensors_in(&statement.operands()), statement.targets());
        let can_move = !writes.iter().any(|it| touched.contains(it)) && !reads.iter().any(|it| taken.contains(it));
        match statement {
            Statement::Kernel(earlier) if can_move && let Some(both) = fused(earlier, &kernel) => {
                kernel = both;
                statements.remove(index);
                continue;
            }
            Statement::Take(_, source) => _ = taken.insert(*source),
            _ => {}
        }
        touched.extend(reads.into_iter().chain(writes));
    }
    statements.push(Statement::Kernel(kernel));
}

fn fused(earlier: &Kernel, later: &Kernel) -> Option<Kernel> {
    if earlier.is_ordered || earlier.extents != later.extents || earlier.stores.len() + later.stores.len() > MAX_STORES
    {
        return None;
    }
    let (mut both, mut forwards, mut conflicts) = (later.clone(), false, false);
    let mut forward = |_, node: &Node| {
        let Node::ReadFlat(tensor, offset) = *node else { return None };
        let mut stores = earlier.stores.iter().filter(|store| store.tensor == tensor).peekable();
        stores.peek()?;
        let value = stores.find(|store| store.offset == offset).map(|store| store.value);
        (forwards, conflicts) = (true, conflicts || value.is_none());
        value
    };
    both.map_exprs(|expr| expr.rewrite(&mut forward));
    both.stores.splice(..0, earlier.stores.iter().copied());
    let (cost, width) = (cost(both.stores.iter().map(|store| store.value)), vectors::store_width);
    let pays = match &earlier.reduction {
        Some(_) => forwards && cost <= MAX_EPILOGUE_COST && width(&both) == width(earlier),
        None => cost <= MAX_COST && width(&both) == width(earlier) && width(earlier) == width(later),
    };
    (pays && !conflicts).then(|| Kernel { reduction: earlier.reduction.clone(), ..both })
}
