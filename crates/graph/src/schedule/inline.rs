//! Computes a map's elements where they are read, if that does no more work. The map then needs no memory.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::{Block, Item, Program, Statement, tensors_in};
use crate::scalar::{Expr, Node, cost};
use crate::tensor::{Definition, Piece, Reduction, Tensor, point};

/// A kernel's body stays within about twice this, which bounds compile time and the pressure on registers.
const MAX_COST: usize = 300;
/// What costs more than this is not moved to where it would be computed one element at a time.
const CHEAP: usize = 8;

#[derive(Default)]
struct Uses {
    sites: usize,
    /// Some site reads elements more than once, or needs them in memory.
    is_shared: bool,
    /// Some site does not read along its own last axis.
    is_scattered: bool,
}

#[derive(Default)]
struct Inliner {
    uses: FxHashMap<Tensor, Uses>,
    depths: FxHashMap<Tensor, usize>,
    /// Those that are changed in place, unless a read of them comes later.
    bases: FxHashSet<Tensor>,
    refreshed: FxHashMap<Expr, Expr>,
}

pub(super) fn run(program: &mut Program) {
    let mut inliner = Inliner::default();
    inliner.count(&program.body, 0);
    inliner.decide(&mut program.body);
}

impl Inliner {
    fn hold(&mut self, items: &[Item]) {
        tensors_in(items).into_iter().for_each(|tensor| self.uses.entry(tensor).or_default().is_shared = true);
    }

    fn count(&mut self, block: &Block, depth: usize) {
        for statement in &block.statements {
            match *statement {
                Statement::Let(_, value) => self.note(&[value], &[], depth),
                Statement::Define(tensor) => {
                    self.depths.insert(tensor, depth);
                    match tensor.definition() {
                        Definition::View(body) | Definition::Map(body) => self.note(&[body], &tensor.shape(), depth),
                        Definition::Reduce(it) => self.note(&[it.body], &[tensor.shape(), it.extents].concat(), depth),
                        Definition::Pieces(base, pieces) => {
                            self.bases.extend(base);
                            self.hold(&Vec::from_iter(base.map(Item::Tensor)));
                            pieces
                                .iter()
                                .for_each(|it| self.note(&[&it.index[..], &[it.value]].concat(), &it.extents, depth));
                        }
                        _ => self.hold(&statement.operands()),
                    }
                }
                _ => self.hold(&statement.operands()),
            }
            let inner = depth + usize::from(matches!(statement, Statement::Loop { .. }));
            statement.blocks().into_iter().for_each(|block| self.count(block, inner));
        }
        self.hold(&block.yields);
    }

    /// Notes the reads in expressions that are computed at each point of `extents`.
    fn note(&mut self, exprs: &[Expr], extents: &[Expr], depth: usize) {
        let all = point(extents, 0).iter().fold(0, |all, axis| all | axis.facts().axes);
        let mut seen = FxHashSet::default();
        for expr in exprs {
            expr.walk(&mut seen, &mut |expr, node| {
                let Some(tensor) = node.tensor() else { return expr.facts().reads };
                let (uses, index) = (self.uses.entry(tensor).or_default(), node.parts());
                let slides = index.iter().any(|at| at.facts().axes.count_ones() > 1);
                uses.sites += 1;
                uses.is_shared |= matches!(node, Node::ReadFlat(..)) || expr.facts().axes != all || slides;
                uses.is_shared |= self.depths.get(&tensor).is_some_and(|&own| own < depth);
                let last = index.iter().rfind(|at| !at.is_const());
                uses.is_scattered |= all
                    .checked_ilog2()
                    .zip(last)
                    .is_some_and(|(axis, at)| !at.stride(axis as usize).is_some_and(|it| it.is(1)));
                true
            });
        }
    }

    /// Rebuilds an expression, which replaces its reads of what have become views.
    fn refresh(&mut self, expr: Expr) -> Expr {
        if let Some(&known) = self.refreshed.get(&expr).or((!expr.facts().reads).then_some(&expr)) {
            return known;
        }
        let new = expr.map_parts(|part| self.refresh(part));
        self.refreshed.insert(expr, new);
        new
    }

    fn decide(&mut self, block: &mut Block) {
        for statement in &mut block.statements {
            match statement {
                Statement::Let(_, value) => *value = self.refresh(*value),
                Statement::Define(tensor) => tensor.define(self.redefine(*tensor)),
                Statement::Branch { branches, .. } => branches.iter_mut().for_each(|it| self.decide(it)),
                Statement::Loop { test, body, .. } => [test, body].into_iter().for_each(|it| self.decide(it)),
                _ => {}
            }
        }
    }

    fn redefine(&mut self, tensor: Tensor) -> Definition {
        match tensor.definition() {
            Definition::View(body) => Definition::View(self.refresh(body)),
            Definition::Map(body) => {
                let body = self.refresh(body);
                if self.is_worth_inlining(tensor, body) { Definition::View(body) } else { Definition::Map(body) }
            }
            Definition::Reduce(reduction) => {
                Definition::Reduce(Reduction { body: self.refresh(reduction.body), ..reduction })
            }
            Definition::Pieces(base, pieces) => {
                let piece = |it: &Piece| Piece {
                    index: it.index.iter().map(|&at| self.refresh(at)).collect(),
                    value: self.refresh(it.value),
                    ..it.clone()
                };
                Definition::Pieces(base, pieces.iter().map(piece).collect())
            }
            other => other,
        }
    }

    fn is_worth_inlining(&self, tensor: Tensor, body: Expr) -> bool {
        let (cost, sources) = (cost([body]), tensors_in(&[Item::Scalar(body)]));
        let is_free = if body.facts().reads { cost == 1 && sources.len() == 1 } else { cost <= 4 };
        let is_alone = |uses: &Uses| {
            uses.sites == 1 && !uses.is_shared && cost <= if uses.is_scattered { CHEAP } else { MAX_COST }
        };
        (is_free || self.uses.get(&tensor).is_some_and(is_alone)) && !sources.iter().any(|it| self.bases.contains(it))
    }
}
