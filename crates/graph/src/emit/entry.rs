//! Builds the function that a caller runs: it checks the inputs, does the control flow, and calls the kernels.

use aloop_builder::{Block as Label, CType, FuncId, Linkage, Result, Signature, Type, Value, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

use super::buffers::Slot;
use super::code::{Code, scalar_type};
use super::nest::{self, Nest, argument, with_arguments};
use super::plan::{self, Scheme};
use super::{TENSOR_BYTES, ranking};
use crate::lower::trace::MAX_DIM;
use crate::program::{Block, Item, Kernel, Program, Statement, tensors_in};
use crate::scalar::{Expr, Node, Ty, cost, int, product};
use crate::tensor::{Definition, Tensor, describe};

/// A kernel with fewer operations than this is over before other threads could start on it.
const WORK_TO_SPLIT: f64 = 4e6;

pub(super) struct Entry<'a> {
    pub code: Code<'a>,
    pub context: Value,
    pub grow: FuncId,
    pub out_of_memory: u32,
    pub inputs: FxHashMap<Tensor, Value>,
    pub slots: FxHashMap<Tensor, Slot>,
    /// The slots that have no tensor, each with the size of the one that it last had.
    pub free: Vec<(Slot, Expr)>,
    pub slot_count: i64,
    symbols: FxHashMap<Expr, Variable>,
    errors: Vec<String>,
    /// It returns its parameter.
    exit: Label,
    /// For each loop around the statement at hand, the flags of what runs once in it.
    flags: Vec<Vec<Variable>>,
    kernels: FxHashMap<Nest, (usize, FuncId)>,
    rankers: FxHashMap<Ty, FuncId>,
    /// Where kernels get their arguments, by its size.
    argument_blocks: FxHashMap<usize, Value>,
    failure: Option<aloop_builder::Error>,
}

pub(super) struct Finished {
    pub kernels: Vec<(Nest, FuncId)>,
    pub slots: i64,
    pub errors: Vec<String>,
}

pub(super) fn build(mut code: Code, program: &Program, names: &[&str], grow: FuncId) -> Result<Finished> {
    let (context, exit) = (code.b.param(0), code.b.block());
    let status = code.b.add_param(exit, Type::I32);
    let errors = [program.errors.clone(), vec!["there is not enough memory".into()]].concat();
    let (inputs, slots, free, symbols, flags, kernels, rankers, argument_blocks) = Default::default();
    let (out_of_memory, slot_count, failure) = (errors.len() as u32, 0, None);
    let mut entry = Entry {
        code,
        context,
        grow,
        out_of_memory,
        inputs,
        slots,
        free,
        slot_count,
        symbols,
        errors,
        exit,
        flags,
        kernels,
        rankers,
        argument_blocks,
        failure,
    };
    program.inputs.iter().zip(names).zip(0..).for_each(|((&tensor, name), index)| entry.input(tensor, name, index));
    entry.program(program);
    let Entry { mut code, errors, kernels, slot_count, failure, .. } = entry;
    let success = code.b.i32(0);
    code.b.jump(exit.with(&[success]));
    code.b.switch_to(exit);
    code.b.ret(&[status]);
    failure.map_or(code.b.finish(), Err)?;
    let mut kernels: Vec<_> = kernels.into_iter().collect();
    kernels.sort_by_key(|kernel| kernel.1.0);
    Ok(Finished { kernels: kernels.into_iter().map(|(nest, (_, id))| (nest, id)).collect(), slots: slot_count, errors })
}

impl Entry<'_> {
    fn input(&mut self, tensor: Tensor, name: &str, index: i32) {
        let (all, start) = (self.code.b.param(1), index * TENSOR_BYTES);
        self.inputs.insert(tensor, self.code.b.load(Type::I64, all, start));
        self.errors.push(format!("the input {name:?} must have the shape {}", describe(&tensor.shape())));
        for (wanted, offset) in
            [int(tensor.rank() as i64)].into_iter().chain(tensor.shape()).zip((start + 8..).step_by(8))
        {
            let b = &mut self.code.b;
            let (given, bound) = (b.load(Type::I64, all, offset), b.i64(wanted.as_int().unwrap_or(MAX_DIM)));
            let fits = if wanted.is_const() { b.eq(given, bound) } else { b.le_u(given, bound) };
            self.require(fits, self.errors.len() as u32);
            if !wanted.is_const() {
                self.set(wanted, given);
            }
        }
    }

    fn program(&mut self, program: &Program) {
        let body = &program.body;
        self.block(body, FxHashSet::default(), |this, _| {
            let (all, tensors) = (this.code.b.param(2), tensors_in(&body.yields));
            let (outputs, next) = tensors.split_at(program.output_types.len());
            program.variables.iter().zip(next).for_each(|(&lasting, &next)| this.transfer(lasting, next, false));
            for (&tensor, start) in outputs.iter().zip((0..).step_by(TENSOR_BYTES as usize)) {
                let fields = [Expr::intern(Node::Address(tensor), Ty::I64), int(tensor.rank() as i64)]
                    .into_iter()
                    .chain(tensor.shape());
                for (field, offset) in fields.zip((start..).step_by(8)) {
                    let value = this.scalar(field);
                    this.code.b.store(all, offset, value);
                }
            }
        });
    }

    pub fn require(&mut self, holds: Value, error: u32) {
        let (next, error) = (self.code.b.block(), self.code.b.i32(error as i32));
        self.code.b.branch(holds, next, self.exit.with(&[error]).unlikely());
        self.code.b.switch_to(next);
    }

    pub fn set(&mut self, symbol: Expr, value: Value) {
        let variable = *self.symbols.entry(symbol).or_insert_with(|| self.code.b.variable(scalar_type(symbol.ty())));
        self.code.b.set(variable, value);
    }

    /// The value of a symbol, or of a tensor's address.
    fn leaf(&mut self, source: Expr) -> Value {
        match source.node() {
            Node::Address(tensor) => self.address(tensor),
            _ => self.code.b.get(self.symbols[&source]),
        }
    }

    fn given<T>(&mut self, sources: &[Expr], build: impl FnOnce(&mut Code) -> T) -> T {
        let values: Vec<Value> = sources.iter().map(|&source| self.leaf(source)).collect();
        self.code.scoped(|code| {
            sources
                .iter()
                .zip(values)
                .enumerate()
                .for_each(|(index, (&source, value))| code.bind(argument(index, source), false, value));
            build(code)
        })
    }

    pub fn scalar(&mut self, expr: Expr) -> Value {
        let mut sources = Vec::new();
        let expr = with_arguments(expr, &mut sources);
        self.given(&sources, |code| code.scalar(expr))
    }

    /// `movable` are the outer tensors that nothing needs after the block. `end` is told which it may still move.
    fn block(
        &mut self,
        block: &Block,
        mut movable: FxHashSet<Tensor>,
        end: impl FnOnce(&mut Self, &FxHashSet<Tensor>),
    ) {
        let touched = |statement: &Statement| {
            let mut touched: FxHashSet<Tensor> =
                tensors_in(&statement.operands()).into_iter().chain(statement.targets()).collect();
            statement.inner_tensors(&mut touched);
            let mut touched = Vec::from_iter(touched);
            touched.sort_unstable();
            touched
        };
        let touched: Vec<Vec<Tensor>> =
            block.statements.iter().map(touched).chain([tensors_in(&block.yields)]).collect();
        let last: FxHashMap<Tensor, usize> =
            touched.iter().enumerate().flat_map(|(index, all)| all.iter().map(move |&it| (it, index))).collect();
        let mut own = FxHashSet::default();
        for (index, statement) in block.statements.iter().enumerate() {
            let ending = || touched[index].iter().copied().filter(|tensor| last[tensor] == index);
            self.statement(statement, &ending().filter(|it| movable.contains(it)).collect(), false);
            if !matches!(statement, Statement::Once(..) | Statement::Kernel(_)) {
                own.extend(statement.targets());
                movable.extend(statement.targets());
            }
            ending().filter(|it| own.contains(it)).for_each(|tensor| self.release(tensor));
        }
        end(self, &movable);
        touched[block.statements.len()].iter().filter(|it| own.contains(it)).for_each(|&tensor| self.release(tensor));
    }

    /// The tensors in `ending` are not needed after it. If it `is_kept`, what it makes must outlast its block.
    fn statement(&mut self, statement: &Statement, ending: &FxHashSet<Tensor>, is_kept: bool) {
        if !matches!(statement, Statement::Once(..)) {
            for tensor in statement.targets() {
                if !self.slots.contains_key(&tensor) {
                    let slot = if is_kept { self.own_slot() } else { self.spare_slot(tensor) };
                    self.slots.insert(tensor, slot);
                }
            }
        }
        match statement {
            Statement::Let(symbol, value) => {
                let value = self.scalar(*value);
                self.set(*symbol, value);
            }
            Statement::Check(holds, error) => {
                let holds = self.scalar(*holds);
                self.require(holds, *error);
            }
            Statement::Allocate(tensor) => self.reserve(*tensor),
            Statement::Take(tensor, source) => self.transfer(*tensor, *source, ending.contains(source)),
            Statement::Kernel(kernel) => self.kernel(kernel),
            Statement::Define(tensor) => self.rank(*tensor),
            Statement::Once(level, statements) => self.once(*level, statements),
            Statement::Branch { selector, branches, results } => self.branch(*selector, branches, results, ending),
            Statement::Loop { carried, first, test, body } => {
                let mut used = FxHashSet::default();
                statement.inner_tensors(&mut used);
                self.assign(carried, first, &(ending - &used));
                self.repeat(carried, test, body);
            }
        }
    }

    fn branch(&mut self, selector: Expr, branches: &[Block], results: &[Item], ending: &FxHashSet<Tensor>) {
        let (labels, after): (Vec<Label>, _) =
            (branches.iter().map(|_| self.code.b.block()).collect(), self.code.b.block());
        if let [first, second] = labels[..] {
            let is_first = self.scalar(selector.equals(0));
            self.code.b.branch(is_first, first, second);
        } else {
            let selector = self.scalar(selector);
            self.code.b.switch(
                selector,
                &(0..).zip(labels.iter().copied()).collect::<Vec<_>>(),
                labels[labels.len() - 1],
            );
        }
        for (branch, label) in branches.iter().zip(labels) {
            self.code.b.switch_to(label);
            self.block(branch, ending.clone(), |this, movable| this.assign(results, &branch.yields, movable));
            self.code.b.jump(after);
        }
        self.code.b.switch_to(after);
    }

    fn repeat(&mut self, carried: &[Item], test: &Block, body: &Block) {
        let [before, header, trip, after] = [(); 4].map(|()| self.code.b.block());
        self.code.b.jump(before);
        self.flags.push(Vec::new());
        self.code.b.switch_to(header);
        self.block(test, FxHashSet::default(), |this, _| {
            let Item::Scalar(goes_on) = test.yields[0] else { unreachable!("a test yields a scalar") };
            let goes_on = this.scalar(goes_on);
            this.code.b.branch(goes_on, trip, after);
        });
        self.code.b.switch_to(trip);
        self.block(body, tensors_in(carried).into_iter().collect(), |this, movable| {
            this.assign(carried, &body.yields, movable)
        });
        self.code.b.jump(header);
        // Only now are the flags known that must be cleared on the way in.
        self.code.b.switch_to(before);
        let zero = self.code.b.i64(0);
        self.flags.pop().into_iter().flatten().for_each(|flag| self.code.b.set(flag, zero));
        self.code.b.jump(header);
        self.code.b.switch_to(after);
    }

    fn once(&mut self, level: usize, statements: &[Statement]) {
        let (flag, [work, after]) = (self.code.b.variable(Type::I64), [(); 2].map(|()| self.code.b.block()));
        // A flag that outlasts the call is the capacity of a slot that has no buffer.
        let lasting = (level == 0).then(|| self.own_slot().offset() + 8);
        let b = &mut self.code.b;
        let is_done = match lasting {
            Some(offset) => b.load(Type::I64, self.context, offset),
            None => {
                self.flags[level - 1].push(flag);
                b.get(flag)
            }
        };
        b.branch(is_done, after, work.with(&[]).unlikely());
        b.switch_to(work);
        statements.iter().for_each(|statement| self.statement(statement, &FxHashSet::default(), true));
        let (one, b) = (self.code.b.i64(1), &mut self.code.b);
        match lasting {
            Some(offset) => b.store(self.context, offset, one),
            None => b.set(flag, one),
        }
        b.jump(after);
        b.switch_to(after);
    }

    fn rank(&mut self, tensor: Tensor) {
        let Definition::Ranking(keys) = tensor.definition() else {
            unreachable!("all other definitions became kernels")
        };
        if !self.rankers.contains_key(&keys.ty()) {
            match ranking::define(self.code.b.module(), self.code.machine, keys.ty()) {
                Ok(id) => self.rankers.insert(keys.ty(), id),
                Err(error) => return self.failure = Some(error),
            };
        }
        let (last, [source, target]) = (keys.rank() - 1, [keys, tensor].map(|it| nest::address(it, int(0))));
        let arguments = [source, target, product(&keys.shape()[..last]), keys.dim(last), tensor.dim(last)]
            .map(|it| self.scalar(it));
        self.code.b.call(self.rankers[&keys.ty()], &arguments);
    }

    pub fn kernel(&mut self, kernel: &Kernel) {
        if kernel.extents.is_empty() && kernel.reduction.is_none() {
            let (nest, sources) = Nest::new(kernel, Scheme::Scalar, false);
            return self.given(&sources, |code| nest.point(code));
        }
        let inner = kernel.reduction.iter().flat_map(|it| &it.extents);
        let each = cost(kernel.exprs()).max(if kernel.reduction.is_some() { 1 } else { 8 });
        let work = kernel
            .extents
            .iter()
            .chain(inner)
            .fold(Ty::F64.int(each as i64), |work, extent| work * extent.cast(Ty::F64));
        let is_large =
            work.not_below(WORK_TO_SPLIT) & crate::scalar::truth(!kernel.is_ordered && !kernel.extents.is_empty());
        let after = self.code.b.block();
        for version in plan::versions(kernel, self.code.machine) {
            let next = (!version.condition.is(1)).then(|| {
                let (holds, taken, next) = (self.scalar(version.condition), self.code.b.block(), self.code.b.block());
                self.code.b.branch(holds, taken, next);
                self.code.b.switch_to(taken);
                next
            });
            for packing in &version.packing {
                self.statement(&Statement::Allocate(packing.stores[0].tensor), &FxHashSet::default(), false);
                self.kernel(packing);
            }
            self.call(Nest::new(&version.kernel, version.scheme, !is_large.is(0)), is_large);
            version.packing.iter().for_each(|packing| self.release(packing.stores[0].tensor));
            self.code.b.jump(after);
            next.into_iter().for_each(|next| self.code.b.switch_to(next));
        }
        self.code.b.switch_to(after);
    }

    fn call(&mut self, (nest, sources): (Nest, Vec<Expr>), is_large: Expr) {
        let (splits, number) = (nest.splits, self.kernels.len());
        if !self.kernels.contains_key(&nest) {
            match self.code.b.module().declare_function(&format!("kernel{number}"), Linkage::Local, &nest::signature())
            {
                Ok(id) => self.kernels.insert(nest.clone(), (number, id)),
                Err(error) => return self.failure = Some(error),
            };
        }
        let (id, size) = (self.kernels[&nest].1, sources.len().next_power_of_two().max(32));
        let block = *self.argument_blocks.entry(size).or_insert_with(|| self.code.b.stack_slot(8 * size as u32, 8));
        for (source, offset) in sources.into_iter().zip((0..).step_by(8)) {
            let value = self.leaf(source);
            self.code.b.store(block, offset, value);
        }
        let (alone, after) = (self.code.b.block(), self.code.b.block());
        if splits {
            let [weigh, share] = [(); 2].map(|()| self.code.b.block());
            let parallel = self.code.b.load(Type::I64, self.context, 0);
            self.code.b.branch(parallel, weigh.with(&[]).unlikely(), alone);
            self.code.b.switch_to(weigh);
            let (is_large, b) = (self.scalar(is_large), &mut self.code.b);
            b.branch(is_large, share, alone);
            b.switch_to(share);
            let arguments = [b.load(Type::I64, self.context, 8), b.address_of(id), block];
            b.call_indirect(&Signature::c([CType::POINTER; 3], None), parallel, &arguments);
            b.jump(after);
        } else {
            self.code.b.jump(alone);
        }
        let b = &mut self.code.b;
        b.switch_to(alone);
        let arguments = [block, b.i64(0), b.i64(1)];
        b.call(id, &arguments);
        b.jump(after);
        b.switch_to(after);
    }
}
