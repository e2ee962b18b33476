//! Puts the blocks of a reducible graph in a line, and finds the `block`s and `loop`s that its branches need.
//!
//! Each loop is contiguous, and all other edges lead forwards. Within that, blocks keep the order of their source, and
//! rare ones wait as long as they can. A `block` ends before each target, and starts as late as nesting allows.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use aloop_ir::analysis::{Cfg, Loops};
use aloop_ir::{Block, Function, Groups, Handle, Op, Table};

/// A `block` or `loop` around the blocks with these ranks.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Scope {
    pub start: u32,
    pub end: u32,
    pub is_loop: bool,
}

pub(super) struct Order {
    pub blocks: Vec<Block>,
    pub rank: Table<Block, u32>,
    /// The scopes that start at each rank, outermost first.
    pub scopes: Groups<usize, Scope>,
}

impl Order {
    pub fn new(func: &Function, cfg: &Cfg, loops: &Loops) -> Self {
        let blocks = sort(func, cfg, loops);
        let mut rank = Table::filled(func.blocks.len(), 0);
        blocks.iter().zip(0..).for_each(|(&block, index)| rank[block] = index);
        let mut order = Self { blocks, rank, scopes: Groups::default() };
        let scopes = order.nest(func, cfg, loops);
        order.scopes.regroup(order.blocks.len(), scopes.iter().rev().map(|&scope| (scope.start as usize, scope)));
        order
    }

    pub fn is_next(&self, block: Block, target: Block) -> bool {
        self.rank[target] == self.rank[block] + 1
    }

    /// The edge of a `branch` that is taken by not branching: the one to the nearest block ahead.
    pub fn straight_edge(&self, func: &Function, block: Block) -> usize {
        let distance = |edge: usize| self.rank[func[block].edges[edge].target].wrapping_sub(self.rank[block] + 1);
        usize::from(distance(1) <= distance(0))
    }

    fn falls_through(&self, func: &Function, block: Block, edge: usize) -> bool {
        self.is_next(block, func[block].edges[edge].target)
            && match func[func[block].terminator()].op {
                Op::Jump => true,
                Op::Branch => edge == self.straight_edge(func, block),
                _ => false,
            }
    }

    /// All scopes, each after those within it.
    fn nest(&self, func: &Function, cfg: &Cfg, loops: &Loops) -> Vec<Scope> {
        let (mut scopes, mut outermost, mut open_loops) = (Vec::new(), Vec::<Scope>::new(), Vec::<Scope>::new());
        let mut add = |mut scope: Scope| {
            while let Some(inner) = outermost.pop_if(|earlier| earlier.end > scope.start) {
                scope.start = scope.start.min(inner.start);
            }
            outermost.push(scope);
            scopes.push(scope);
        };
        for (&block, rank) in self.blocks.iter().zip(0..) {
            let branches =
                cfg.predecessors(block).iter().filter(|from| !self.falls_through(func, from.block, from.edge as usize));
            if let Some(start) = branches.map(|from| self.rank[from.block]).min().filter(|&start| start < rank) {
                add(Scope { start, end: rank, is_loop: false });
            }
            if let Some(headed) = loops.headed_by(block) {
                open_loops.push(Scope { start: rank, end: rank + loops[headed].span.len() as u32, is_loop: true });
            }
            while let Some(ended) = open_loops.pop_if(|inner| inner.end == rank + 1) {
                add(ended);
            }
        }
        scopes
    }
}

fn sort(func: &Function, cfg: &Cfg, loops: &Loops) -> Vec<Block> {
    let mut waits_for = Table::filled(func.blocks.len(), 0);
    for &block in cfg.order() {
        waits_for[block] = cfg.predecessors(block).iter().filter(|it| cfg.rank(it.block) < cfg.rank(block)).count();
    }
    let mut is_rare = Table::filled(func.blocks.len(), true);
    is_rare[Function::ENTRY] = false;
    // The blocks that may come next, for each loop and at last for the function. A header waits outside its loop.
    let outside = loops.all().len();
    let mut ready = vec![BinaryHeap::new(); outside + 1];
    ready[outside].push(Reverse((false, 0, 0)));
    let (mut blocks, mut open) = (Vec::with_capacity(cfg.order().len()), vec![outside]);
    while let Some(&current) = open.last() {
        let Some(Reverse((_, _, rank))) = ready[current].pop() else {
            open.pop();
            continue;
        };
        let block = cfg.order()[rank as usize];
        blocks.push(block);
        open.extend(loops.headed_by(block).map(Handle::index));
        for edge in func[block].edges.iter().filter(|edge| cfg.rank(edge.target) > rank) {
            let target = edge.target;
            is_rare[target] &= edge.unlikely || is_rare[block];
            waits_for[target] -= 1;
            if waits_for[target] == 0 {
                let home = loops.headed_by(target).map_or(loops.innermost(target), |headed| loops[headed].parent);
                let key = (is_rare[target], source_offset(func, target), cfg.rank(target));
                ready[home.map_or(outside, Handle::index)].push(Reverse(key));
            }
        }
    }
    blocks
}

/// Where a block stood in the source. Pure instructions may have come from elsewhere.
fn source_offset(func: &Function, block: Block) -> u64 {
    let first = func[block].insts.iter().find(|&&value| !func[value].op.is_pure());
    let own = first.map(|&value| func.position(value)).unwrap_or_default();
    let mut outer = own;
    while let Some(call) = outer.inlined.checked_sub(1).and_then(|index| func.inlined.get(index as usize)) {
        outer = call.call;
    }
    u64::from(outer.offset) << 32 | u64::from(own.offset)
}
