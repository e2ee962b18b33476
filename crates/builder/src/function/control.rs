//! Blocks, and the instructions that end them.

use aloop_ir::{Function, Inst, Op, TrapCode};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{FunctionBuilder, Step, Value};
use crate::signature::Form;
use crate::{Error, Result, Type};

/// Fewer cases than this are compared one by one.
const MIN_TABLE_CASES: usize = 4;
/// The most entries that a table has for each case.
const MAX_SPARSENESS: u64 = 8;

/// A run of instructions with one way in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block {
    raw: aloop_ir::Block,
    owner: u32,
}

/// A way to a block, with the values for its parameters. A [`Block`] that has none converts to one.
#[derive(Clone, Debug)]
pub struct Edge {
    target: Block,
    args: SmallVec<[Value; 4]>,
    unlikely: bool,
}

impl Block {
    /// The way to this block with these values.
    pub fn with(self, args: &[Value]) -> Edge {
        Edge { target: self, args: args.into(), unlikely: false }
    }
}

impl Edge {
    /// Marks the way as rarely taken, so that the code for it is put aside.
    #[must_use]
    pub fn unlikely(self) -> Self {
        Self { unlikely: true, ..self }
    }
}

impl From<Block> for Edge {
    fn from(block: Block) -> Self {
        block.with(&[])
    }
}

/// # Control flow
///
/// Loops may have any shape, and more than one way in.
impl FunctionBuilder<'_> {
    /// A new, empty block.
    pub fn block(&mut self) -> Block {
        Block { raw: self.builder.func.add_block(), owner: self.owner }
    }

    /// Gives a block one more parameter, for which every way to it must have a value.
    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        self.value("add_param", |this| this.raw_block(block).map(|block| this.builder.func.add_param(block, ty.ir())))
    }

    /// Starts to fill an empty block. The last one must have ended.
    pub fn switch_to(&mut self, block: Block) {
        self.step("switch_to", |this| match (this.raw_block(block)?, this.builder.current_block()) {
            (_, Some(open)) => Err(format!("the block {open} has not ended")),
            (block, _) if !this.builder.func[block].insts.is_empty() => {
                Err(format!("the block {block} is already filled"))
            }
            (block, _) => {
                this.builder.switch_to(block);
                Ok(())
            }
        });
    }

    /// Whether the block has ended, so that no instruction may follow before [`switch_to`](Self::switch_to).
    pub fn has_ended(&self) -> bool {
        self.builder.current_block().is_none()
    }

    /// Ends the block with a jump.
    pub fn jump(&mut self, to: impl Into<Edge>) {
        self.step("jump", |this| this.raw_edge(to.into()).map(|edge| this.builder.jump(edge)));
    }

    /// Ends the block with a choice: `then` if the integer `condition` is not zero.
    pub fn branch(&mut self, condition: Value, then: impl Into<Edge>, otherwise: impl Into<Edge>) {
        self.step("branch", |this| {
            let (then, otherwise) = (this.raw_edge(then.into())?, this.raw_edge(otherwise.into())?);
            this.integer(condition).map(|condition| this.builder.branch(condition, then, otherwise))
        });
    }

    /// Ends the block with a choice by an integer's value. The cases may be sparse and in any order; each is signed or
    /// unsigned as one likes, and must fit the integer. Their blocks have no parameters.
    pub fn switch(&mut self, value: Value, cases: &[(i64, Block)], otherwise: Block) {
        self.step("switch", |this| {
            let (value, otherwise) = (this.integer(value)?, this.raw_edge(otherwise.into())?.target);
            let ty = this.builder.func.ty(value);
            let case = |&(number, block): &(i64, Block)| match ty.canonical(number) {
                key if key == number || ty.unsigned(key) == number as u64 => Ok((key, this.raw_block(block)?)),
                _ => Err(format!("the case {number} does not fit {ty}")),
            };
            let mut cases = cases.iter().map(case).collect::<Step<Vec<_>>>()?;
            cases.sort_unstable();
            if let Some(pair) = cases.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(format!("there are two cases for {}", pair[0].0));
            }
            this.choose(value, &cases, otherwise);
            Ok(())
        });
    }

    /// Ends the block by returning.
    pub fn ret(&mut self, results: &[Value]) {
        self.step("ret", |this| {
            this.require_open()?;
            match this.signature.0.clone() {
                Form::C(c) => this.return_to_c(&c, results),
                Form::Plain(plain) => {
                    this.all_typed(results, plain.results.iter().copied(), "result").map(|it| this.builder.ret(&it))
                }
            }
        });
    }

    /// Ends the block with a trap.
    pub fn trap(&mut self) {
        self.step("trap", |this| this.require_open().map(|()| this.builder.trap(TrapCode::Unreachable)));
    }

    /// Traps if the integer `condition` is not zero. The block goes on.
    pub fn trap_if(&mut self, condition: Value) {
        self.step("trap_if", |this| this.push(Inst::trap_if(this.raw(condition)?, TrapCode::Unreachable)));
    }

    fn raw_block(&self, block: Block) -> Step<aloop_ir::Block> {
        self.require_own(block.owner, "block").map(|()| block.raw)
    }

    fn raw_edge(&self, edge: Edge) -> Step<aloop_ir::Edge> {
        self.require_open()?;
        Ok(aloop_ir::Edge {
            target: self.raw_block(edge.target)?,
            args: self.raws(&edge.args)?,
            unlikely: edge.unlikely,
        })
    }

    fn integer(&self, value: Value) -> Step<aloop_ir::Value> {
        let (raw, ty) = self.raw(value).map(|raw| (raw, self.builder.func.ty(raw)))?;
        if ty.is_int() { Ok(raw) } else { Err(format!("it needs an integer, but {raw} is {ty}")) }
    }

    /// Halves the sorted cases until they are few, or dense enough for a table.
    fn choose(&mut self, value: aloop_ir::Value, cases: &[(i64, aloop_ir::Block)], otherwise: aloop_ir::Block) {
        let builder = &mut self.builder;
        if cases.len() < MIN_TABLE_CASES {
            for &(key, block) in cases {
                let (matches, next) = (builder.binary_constant(Op::Eq, value, key), builder.func.add_block());
                builder.branch(matches, block, next);
                builder.switch_to(next);
            }
            return builder.jump(otherwise);
        }
        let (lowest, span) = (cases[0].0, cases[cases.len() - 1].0.abs_diff(cases[0].0));
        if span >= MAX_SPARSENESS * cases.len() as u64 {
            let (low, high) = cases.split_at(cases.len() / 2);
            let (is_low, blocks) =
                (builder.binary_constant(Op::LtS, value, high[0].0), [(); 2].map(|()| builder.func.add_block()));
            builder.branch(is_low, blocks[0], blocks[1]);
            for (block, cases) in blocks.into_iter().zip([low, high]) {
                self.builder.switch_to(block);
                self.choose(value, cases, otherwise);
            }
            return;
        }
        let mut index = if lowest == 0 { value } else { builder.binary_constant(Op::Sub, value, lowest) };
        if builder.func.ty(index) == aloop_ir::Type::I64 {
            let (is_inside, inside) = (builder.binary_constant(Op::LeU, index, span as i64), builder.func.add_block());
            builder.branch(is_inside, inside, otherwise);
            builder.switch_to(inside);
            index = builder.convert(Op::Wrap, aloop_ir::Type::I32, index);
        }
        let (mut table, mut targets) = (vec![0; span as usize + 2], vec![otherwise]);
        let mut edges = FxHashMap::from_iter([(otherwise, 0)]);
        for &(key, block) in cases {
            table[key.abs_diff(lowest) as usize] = *edges.entry(block).or_insert_with(|| {
                targets.push(block);
                targets.len() as u32 - 1
            });
        }
        builder.switch(index, table, targets.into_iter().map(Into::into));
    }

    /// What must hold before variables become parameters and arguments.
    pub(super) fn check_blocks(&self) -> Result<()> {
        let func: &Function = &self.builder.func;
        let blame = |value, reason: String| Err(Error::new(reason).in_function(func, value, &self.module.ir.places));
        if let Some(open) = self.builder.current_block() {
            return blame(func[open].insts.last().copied(), format!("the block {open} has not ended"));
        }
        for data in func.blocks.values() {
            for aloop_ir::Edge { target, args, .. } in &data.edges {
                let types = |values: &[aloop_ir::Value]| {
                    values.iter().map(|&it| func.ty(it).name()).collect::<Vec<_>>().join(", ")
                };
                let params = &func[*target].params;
                if func[*target].insts.is_empty() {
                    return blame(Some(data.terminator()), format!("it leads to {target}, which was never filled"));
                } else if !args.iter().map(|&it| func.ty(it)).eq(params.iter().map(|&it| func.ty(it))) {
                    return blame(
                        Some(data.terminator()),
                        format!("{target} takes ({}), not ({})", types(params), types(args)),
                    );
                }
            }
        }
        Ok(())
    }
}
