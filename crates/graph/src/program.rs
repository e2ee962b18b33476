//! The tensor program: statements in blocks, between the graph's ops and the SSA form.

use std::fmt::{self, Display, Formatter};

use aloop_graph_format::DType;
use rustc_hash::FxHashSet;

use crate::scalar::{Expr, Node};
use crate::tensor::{Definition, Reduction, Tensor};

pub(crate) struct Program {
    /// Their dimensions are constants or symbols.
    pub inputs: Vec<Tensor>,
    /// It yields the outputs, and then the next value of each variable.
    pub body: Block,
    /// Each tensor that lasts from one call to the next. It takes its first value once in a context.
    pub variables: Vec<Tensor>,
    pub output_types: Vec<DType>,
    /// What each error code means, from 1.
    pub errors: Vec<String>,
}

#[derive(Clone, Default)]
pub(crate) struct Block {
    pub statements: Vec<Statement>,
    pub yields: Vec<Item>,
}

/// What passes between blocks. Where a scalar is set, it is a symbol.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Scalar(Expr),
    Tensor(Tensor),
}

/// Only a `Let` and the definitions of tensors read tensors. Any other scalar can be computed wherever it is wanted.
#[derive(Clone)]
pub(crate) enum Statement {
    Let(Expr, Expr),
    /// Ends the call with an error code unless the condition holds.
    Check(Expr, u32),
    /// Computes a tensor. Scheduling replaces it, unless it is a ranking.
    Define(Tensor),
    /// The last branch also takes a selector that is out of range.
    Branch {
        selector: Expr,
        branches: Vec<Block>,
        results: Vec<Item>,
    },
    /// `test` yields whether to run the body. After the loop, `carried` are its results.
    Loop {
        carried: Vec<Item>,
        first: Vec<Item>,
        test: Block,
        body: Block,
    },
    /// Gives a tensor memory, for kernels to fill.
    Allocate(Tensor),
    /// Gives the first tensor the elements of the second, for kernels to change.
    Take(Tensor, Tensor),
    Kernel(Kernel),
    /// Runs only the first time in a context (level 0), or since the loop whose body has this level plus one began.
    Once(usize, Vec<Statement>),
}

/// A nest of loops. The reduction is done at each point, and the stores may use its result.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Kernel {
    pub extents: Vec<Expr>,
    pub reduction: Option<Reduction>,
    pub stores: Vec<Store>,
    pub is_ordered: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Store {
    pub tensor: Tensor,
    pub offset: Expr,
    pub value: Expr,
}

impl Kernel {
    pub fn exprs(&self) -> impl Iterator<Item = Expr> {
        let reduction = self.reduction.iter().flat_map(|it| it.extents.iter().copied().chain([it.body]));
        self.extents.iter().copied().chain(reduction).chain(self.stores.iter().flat_map(|it| [it.offset, it.value]))
    }

    pub fn map_exprs(&mut self, mut new: impl FnMut(Expr) -> Expr) {
        let stores = self.stores.iter_mut().flat_map(|it| [&mut it.offset, &mut it.value]);
        stores.chain(self.reduction.as_mut().map(|it| &mut it.body)).for_each(|expr| *expr = new(*expr));
    }
}

impl Statement {
    /// What it uses itself, leaving its blocks aside. A tensor's dimensions are not listed with it.
    pub fn operands(&self) -> Vec<Item> {
        let scalars = |exprs: Vec<Expr>| exprs.into_iter().map(Item::Scalar).collect::<Vec<_>>();
        match self {
            Self::Let(_, value) | Self::Check(value, _) | Self::Branch { selector: value, .. } => scalars(vec![*value]),
            Self::Loop { first, .. } => first.clone(),
            Self::Allocate(_) => Vec::new(),
            Self::Take(_, source) => vec![Item::Tensor(*source)],
            Self::Kernel(kernel) => scalars(kernel.exprs().collect()),
            Self::Once(_, statements) => statements.iter().flat_map(Self::operands).collect(),
            Self::Define(tensor) => match tensor.definition() {
                Definition::Given | Definition::Constant(_) => Vec::new(),
                Definition::Elements(elements) => scalars(elements.to_vec()),
                Definition::View(body) | Definition::Map(body) => scalars(vec![body]),
                Definition::Reduce(reduction) => scalars([reduction.extents, vec![reduction.body]].concat()),
                Definition::Ranking(keys) => vec![Item::Tensor(keys)],
                Definition::Pieces(base, pieces) => {
                    let exprs = pieces.iter().flat_map(|it| [&it.extents[..], &it.index, &[it.value]].concat());
                    exprs.map(Item::Scalar).chain(base.map(Item::Tensor)).collect()
                }
            },
        }
    }

    /// The tensors that it writes itself.
    pub fn targets(&self) -> Vec<Tensor> {
        match self {
            Self::Let(..) | Self::Check(..) => Vec::new(),
            Self::Define(tensor) | Self::Allocate(tensor) | Self::Take(tensor, _) => vec![*tensor],
            Self::Branch { results: items, .. } | Self::Loop { carried: items, .. } => tensors_in(items),
            Self::Kernel(kernel) => kernel.stores.iter().map(|store| store.tensor).collect(),
            Self::Once(_, statements) => statements.iter().flat_map(Self::targets).collect(),
        }
    }

    pub fn blocks(&self) -> Vec<&Block> {
        match self {
            Self::Branch { branches, .. } => branches.iter().collect(),
            Self::Loop { test, body, .. } => vec![test, body],
            _ => Vec::new(),
        }
    }

    /// Adds the tensors that its blocks use.
    pub fn inner_tensors(&self, found: &mut FxHashSet<Tensor>) {
        for block in self.blocks() {
            found.extend(tensors_in(&block.yields));
            for statement in &block.statements {
                found.extend(tensors_in(&statement.operands()));
                statement.inner_tensors(found);
            }
        }
    }
}

/// The symbols and tensors that items are made of, but for those under an expression in `seen`.
pub(crate) fn leaves(items: &[Item], seen: &mut FxHashSet<Expr>) -> Vec<Item> {
    let mut found = Vec::new();
    for &item in items {
        let Item::Scalar(expr) = item else {
            found.push(item);
            continue;
        };
        expr.walk(seen, &mut |expr, node| {
            found.extend(
                node.tensor().map(Item::Tensor).or(matches!(node, Node::Symbol(_)).then_some(Item::Scalar(expr))),
            );
            true
        });
    }
    found
}

pub(crate) fn tensors_in(items: &[Item]) -> Vec<Tensor> {
    let tensor = |leaf| if let Item::Tensor(tensor) = leaf { Some(tensor) } else { None };
    leaves(items, &mut FxHashSet::default()).into_iter().filter_map(tensor).collect()
}

fn list<T: Display>(items: &[T]) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(", ")
}

impl Display for Item {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(expr) => expr.fmt(out),
            Self::Tensor(tensor) => tensor.fmt(out),
        }
    }
}

impl Display for Program {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.inputs.iter().try_for_each(|it| writeln!(out, "input {it}: {}[{}]", it.dtype(), list(&it.shape())))?;
        self.variables.iter().try_for_each(|it| writeln!(out, "variable {it}: {}", it.describe()))?;
        self.write_block(out, &self.body, 0)
    }
}

impl Program {
    fn write_block(&self, out: &mut Formatter<'_>, block: &Block, indent: usize) -> fmt::Result {
        block.statements.iter().try_for_each(|statement| self.write_statement(out, statement, indent))?;
        writeln!(out, "{:indent$}yield {}", "", list(&block.yields))
    }

    fn write_statement(&self, out: &mut Formatter<'_>, statement: &Statement, indent: usize) -> fmt::Result {
        let reduced = |it: &Reduction| format!("{:?} over [{}] of {}", it.combiner, list(&it.extents), it.body);
        let mut lines = Vec::new();
        let head = match statement {
            Statement::Let(symbol, value) => format!("{symbol} = {value}"),
            Statement::Check(holds, code) => format!("check {holds}  // {}", self.errors[*code as usize - 1]),
            Statement::Branch { selector, results, .. } => format!("({}) = branch on {selector}", list(results)),
            Statement::Loop { carried, first, .. } => format!("loop ({}) = ({})", list(carried), list(first)),
            Statement::Allocate(tensor) => format!("{tensor}: {}[{}]", tensor.dtype(), list(&tensor.shape())),
            Statement::Take(tensor, source) => format!("{tensor} takes {source}"),
            Statement::Once(level, _) => format!("once at level {level}"),
            Statement::Kernel(kernel) => {
                lines.extend(kernel.reduction.iter().map(|it| format!("total = {}", reduced(it))));
                lines
                    .extend(kernel.stores.iter().map(|it| format!("{}.flat[{}] = {}", it.tensor, it.offset, it.value)));
                format!("kernel over [{}]", list(&kernel.extents))
            }
            Statement::Define(tensor) => {
                let definition =
                    match tensor.definition() {
                        Definition::Given | Definition::Constant(_) => "given".into(),
                        Definition::Elements(elements) => format!("[{}]", list(&elements)),
                        Definition::View(body) | Definition::Map(body) => body.to_string(),
                        Definition::Reduce(reduction) => reduced(&reduction),
                        Definition::Ranking(keys) => format!("ranking of {keys}"),
                        Definition::Pieces(base, pieces) => {
                            lines.extend(pieces.iter().map(|it| {
                                format!("[{}] = {} over [{}]", list(&it.index), it.value, list(&it.extents))
                            }));
                            base.map_or("pieces".into(), |base| format!("{base} with pieces"))
                        }
                    };
                format!("{tensor}: {}[{}] = {definition}", tensor.dtype(), list(&tensor.shape()))
            }
        };
        writeln!(out, "{:indent$}{head}", "")?;
        lines.iter().try_for_each(|line| writeln!(out, "{:indent$}    {line}", ""))?;
        if let Statement::Once(_, statements) = statement {
            statements.iter().try_for_each(|inner| self.write_statement(out, inner, indent + 4))?;
        }
        statement.blocks().into_iter().enumerate().try_for_each(|(index, block)| {
            match statement {
                Statement::Loop { .. } => writeln!(out, "{:indent$}  {}:", "", ["while", "do"][index]),
                _ => writeln!(out, "{:indent$}  case {index}:", ""),
            }?;
            self.write_block(out, block, indent + 4)
        })
    }
}
