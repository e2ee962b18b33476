//! Drops what no output and no check depends on, including values that a loop carries only for themselves.

use rustc_hash::FxHashSet;

use crate::program::{Block, Item, Program, Statement, leaves};
use crate::scalar::Expr;

#[derive(Default)]
struct Liveness {
    live: FxHashSet<Item>,
    seen: FxHashSet<Expr>,
}

pub(super) fn run(program: &mut Program) {
    let mut liveness = Liveness::default();
    liveness.add(&program.body.yields);
    liveness.add(&program.variables.iter().copied().map(Item::Tensor).collect::<Vec<_>>());
    // Each round follows the back edges of loops once more.
    let mut known = 0;
    while std::mem::replace(&mut known, liveness.live.len()) != known {
        liveness.mark(&program.body.statements);
    }
    liveness.sweep(&mut program.body.statements);
}

impl Liveness {
    fn add(&mut self, items: &[Item]) {
        for leaf in leaves(items, &mut self.seen) {
            if let (true, Item::Tensor(tensor)) = (self.live.insert(leaf), leaf) {
                self.add(&tensor.shape().into_iter().map(Item::Scalar).collect::<Vec<_>>());
            }
        }
    }

    /// Those of `items` that stand where a live one of `places` does.
    fn kept(&self, items: &[Item], places: &[Item]) -> Vec<Item> {
        items.iter().zip(places).filter(|it| self.live.contains(it.1)).map(|it| *it.0).collect()
    }

    fn sets_what_is_live(&self, statement: &Statement) -> bool {
        match statement {
            Statement::Check(..) => true,
            Statement::Let(symbol, _) => self.live.contains(&Item::Scalar(*symbol)),
            Statement::Branch { results: items, .. } | Statement::Loop { carried: items, .. } => {
                items.iter().any(|it| self.live.contains(it))
            }
            _ => statement.targets().into_iter().any(|it| self.live.contains(&Item::Tensor(it))),
        }
    }

    /// Tells whether any of them must run.
    fn mark(&mut self, statements: &[Statement]) -> bool {
        let mut any = false;
        for statement in statements.iter().rev() {
            let mut is_needed = self.sets_what_is_live(statement);
            let mut operands = None;
            match statement {
                Statement::Branch { branches, results, .. } => {
                    for branch in branches {
                        self.add(&self.kept(&branch.yields, results));
                        is_needed |= self.mark(&branch.statements);
                    }
                }
                Statement::Loop { carried, first, test, body } => {
                    self.add(&self.kept(&body.yields, carried));
                    is_needed |= self.mark(&body.statements) | self.mark(&test.statements);
                    operands = Some([self.kept(first, carried), test.yields.clone()].concat());
                }
                Statement::Once(_, statements) => operands = self.mark(statements).then(Vec::new),
                Statement::Kernel(kernel) => {
                    let mut kernel = kernel.clone();
                    kernel.stores.retain(|store| self.live.contains(&Item::Tensor(store.tensor)));
                    operands = Some(kernel.exprs().map(Item::Scalar).collect());
                }
                _ => {}
            }
            if is_needed {
                self.add(&operands.unwrap_or_else(|| statement.operands()));
            }
            any |= is_needed;
        }
        any
    }

    fn sweep(&self, statements: &mut Vec<Statement>) {
        statements.retain_mut(|statement| {
            let sweep = |block: &mut Block, places: &[Item]| {
                block.yields = self.kept(&block.yields, places);
                self.sweep(&mut block.statements);
            };
            match statement {
                Statement::Branch { branches, results, .. } => {
                    branches.iter_mut().for_each(|branch| sweep(branch, results));
                    results.retain(|it| self.live.contains(it));
                }
                Statement::Loop { carried, first, test, body } => {
                    sweep(body, carried);
                    self.sweep(&mut test.statements);
                    *first = self.kept(first, carried);
                    carried.retain(|it| self.live.contains(it));
                }
                Statement::Once(_, statements) => self.sweep(statements),
                Statement::Kernel(kernel) => {
                    kernel.stores.retain(|store| self.live.contains(&Item::Tensor(store.tensor)))
                }
                _ => {}
            }
            self.sets_what_is_live(statement) || statement.blocks().iter().any(|block| !block.statements.is_empty())
        });
    }
}
