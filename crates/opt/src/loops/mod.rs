//! Passes on loops. They leave irreducible loops alone, but not the loops inside or around them.

pub(crate) mod hoist;
pub(crate) mod induction;
pub(crate) mod preheaders;
pub(crate) mod promote;
pub(crate) mod rotate;
pub(crate) mod unroll;
pub(crate) mod unswitch;

use aloop_ir::analysis::Loop;
use aloop_ir::{Block, Function, Op, Value};

use crate::duplicate::is_small;
use crate::graph::Graph;

/// Whether some blocks, which should be few and short, define a value.
fn defines(func: &Function, blocks: &[Block], value: Value) -> bool {
    blocks.iter().any(|&block| func[block].insts.contains(&value) || func[block].params.contains(&value))
}

/// A short loop of one block without calls, which ends in a branch.
#[derive(Clone, Copy)]
pub(crate) struct SimpleLoop {
    pub preheader: Block,
    pub block: Block,
    /// The index of the edge that goes round.
    pub back: usize,
}

impl SimpleLoop {
    pub fn new(func: &Function, graph: &Graph, each: Loop, max_size: usize) -> Option<Self> {
        let &[block] = graph.loops.blocks(each) else { return None };
        let data = &func[block];
        let is_simple = func[data.terminator()].op == Op::Branch
            && data.edges[0].target != data.edges[1].target
            && data.params.len() <= max_size
            && is_small(func, &[block], max_size);
        let preheader = graph.preheader(func, each).filter(|_| is_simple)?;
        Some(Self { preheader, block, back: usize::from(data.edges[1].target == block) })
    }

    /// The parameters' values in the next round.
    pub fn carried(self, func: &Function) -> &[Value] {
        &func[self.block].edges[self.back].args
    }
}
