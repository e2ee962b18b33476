//! Makes one region of basic blocks. Several become a loop that runs the block whose number it carries, which serves for
//! any graph of branches.

use rustc_hash::{FxHashMap, FxHashSet};

use super::parser::Block;
use crate::ir::{CASE, IF, Module, Op, Region, Type, Value, WHILE};
use crate::{Array, DType, Result, ensure, error};

/// Every block yields every carried value, so the size grows with their product.
const MAX_YIELDS: usize = 1 << 22;

fn returns(op: &Op) -> bool {
    let name = op.kind.rsplit('.').next().unwrap_or_default();
    matches!(name, "return" | "yield" | "Yield" | "fetch" | "condition")
}

pub(super) fn structure(module: &mut Module, mut blocks: Vec<Block>) -> Result<Region> {
    if let [Block { successors, params, ops, .. }] = &mut blocks[..]
        && successors.is_empty()
    {
        let yields = ops.pop_if(|op| returns(op)).map_or(Vec::new(), |op| op.operands);
        return Ok(Region { params: params.clone(), ops: std::mem::take(ops), yields });
    }
    // What the first block computes is there for all the others, and so are their constants.
    let params = std::mem::take(&mut blocks[0].params);
    let first_end = blocks[0].ops.pop();
    let mut ops = std::mem::replace(&mut blocks[0].ops, first_end.into_iter().collect());
    blocks.iter_mut().for_each(|block| ops.extend(block.ops.extract_if(.., |op| op.kind == "tf.Const")));

    let returned = blocks.iter().filter_map(|block| block.ops.last()).find(|op| returns(op));
    let returned = module.values_like(&returned.ok_or_else(|| error!("no block returns"))?.operands);
    let counter = module.value(Type::of(DType::I32));
    let carried = [vec![counter], returned.clone(), crossing_values(&blocks)].concat();
    ensure!(carried.len() * blocks.len() <= MAX_YIELDS, "the region has too many blocks and values");
    let targets = blocks.iter().zip(0..).map(|(block, number)| (block.label, (number, block.params.clone()))).collect();
    let inner = module.values_like(&carried);
    let mut dispatch = Dispatch { module, targets, carried, inner, returned, end: blocks.len() as i64 };
    let cases = blocks.into_iter().map(|block| dispatch.case(block)).collect::<Result<_>>()?;
    let Dispatch { carried, inner, returned, end, .. } = dispatch;

    let next = module.values_like(&carried);
    let step = Op::new(CASE, vec![inner[0]], next.clone()).with_regions(cases);
    let mut test = Region { params: module.values_like(&carried), ..Region::default() };
    let end = module.constant(&mut test.ops, Array::scalar(DType::I32, end));
    test.yields = vec![module.push(&mut test.ops, "tf.Less", &[test.params[0], end], Type::of(DType::Bool))];
    let mut first = vec![module.constant(&mut ops, Array::scalar(DType::I32, 0))];
    first.extend(carried[1..].iter().map(|&value| module.dead(&mut ops, value)));
    let results = module.values_like(&carried);
    let yields = results[1..=returned.len()].to_vec();
    let body = Region { params: inner, ops: vec![step], yields: next };
    ops.push(Op::new(WHILE, first, results).with_regions(vec![test, body]));
    Ok(Region { params, ops, yields })
}

/// The blocks' parameters, and the results that another block uses.
fn crossing_values(blocks: &[Block]) -> Vec<Value> {
    let mut foreign = FxHashSet::default();
    for block in blocks {
        let own: FxHashSet<&Value> = block.ops.iter().flat_map(|op| &op.results).collect();
        foreign.extend(block.ops.iter().flat_map(Op::uses).filter(|value| !own.contains(value)));
    }
    let results = blocks.iter().flat_map(|block| &block.ops).flat_map(|op| &op.results);
    blocks.iter().flat_map(|block| &block.params).chain(results.filter(|it| foreign.contains(it))).copied().collect()
}

struct Dispatch<'a> {
    module: &'a mut Module,
    targets: FxHashMap<&'a str, (i64, Vec<Value>)>,
    /// The number of the next block, what is returned, and the values that cross blocks.
    carried: Vec<Value>,
    /// The body's parameter for each of those.
    inner: Vec<Value>,
    returned: Vec<Value>,
    end: i64,
}

impl Dispatch<'_> {
    fn case(&mut self, mut block: Block) -> Result<Region> {
        let end = block.ops.pop().filter(|op| returns(op) || !block.successors.is_empty());
        let end = end.ok_or_else(|| error!("the block ^{} does not end in a branch or a return", block.label))?;
        let mut region = self.leave(&end, &block.successors).map_err(|error| end.blame(error))?;
        region.ops.splice(..0, block.ops);
        let own: FxHashSet<Value> = region.ops.iter().flat_map(|op| &op.results).copied().collect();
        let pairs = self.carried.iter().copied().zip(self.inner.iter().copied());
        let renamed: FxHashMap<Value, Value> = pairs.filter(|it| !own.contains(&it.0)).collect();
        region.replace_uses(&|value| *renamed.get(&value).unwrap_or(&value));
        Ok(region)
    }

    fn leave(&mut self, end: &Op, successors: &[&str]) -> Result<Region> {
        if successors.is_empty() {
            ensure!(end.operands.len() == self.returned.len(), "the blocks return different numbers of values");
            return Ok(self.jump(self.end, &self.returned.clone(), &end.operands));
        }
        let (mut rest, mut jumps) = (end.operands.get(usize::from(end.kind != "cf.br")..), Vec::new());
        for label in successors {
            let (number, params) =
                self.targets.get(label).cloned().ok_or_else(|| error!("there is no block ^{label}"))?;
            let arguments = rest.as_mut().and_then(|rest| rest.split_off(..params.len()));
            jumps.push(self.jump(number, &params, arguments.ok_or_else(|| error!("^{label} needs more arguments"))?));
        }
        ensure!(rest.is_some_and(<[_]>::is_empty), "it has too many arguments");
        let (mut ops, yields) = (Vec::new(), self.module.values_like(&self.carried));
        let choice = match (&*end.kind, jumps.len()) {
            ("cf.br", 1) => return Ok(jumps.remove(0)),
            ("cf.cond_br", 2) => Op::new(IF, vec![end.operands[0]], yields.clone()).with_regions(jumps),
            ("cf.switch", _) => {
                let cases = end.ints("case_values")?;
                super::dialects::switch(self.module, &mut ops, end.operands[0], &cases, jumps, yields.clone())?
            }
            _ => return Err(error!("this branch is not supported")),
        };
        ops.push(choice);
        Ok(Region { params: Vec::new(), ops, yields })
    }

    fn jump(&mut self, number: i64, params: &[Value], arguments: &[Value]) -> Region {
        let (mut ops, given) = (Vec::new(), params.iter().zip(arguments).collect::<FxHashMap<_, _>>());
        let mut yields: Vec<Value> = self.carried.iter().map(|value| **given.get(value).unwrap_or(&value)).collect();
        yields[0] = self.module.constant(&mut ops, Array::scalar(DType::I32, number));
        Region { params: Vec::new(), ops, yields }
    }
}
