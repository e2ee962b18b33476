//! Reachable blocks, their order and their predecessors.

use crate::{Block, Function, Groups, Table};

/// An edge seen from its target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Predecessor {
    pub block: Block,
    /// The index among `block`'s edges.
    pub edge: u32,
}

const UNREACHED: u32 = u32::MAX;

/// The result of one depth-first search from the entry.
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    order: Vec<Block>,
    rank: Table<Block, u32>,
    predecessors: Groups<Block, Predecessor>,
    /// The blocks in the order in which the search found them.
    pub(super) preorder: Vec<Block>,
    /// Each block's index in `preorder`.
    pub(super) found: Table<Block, u32>,
    /// For each index in `preorder`, that of the parent in the search tree.
    pub(super) parent: Vec<u32>,
    /// For each index in `preorder`, the first one past its descendants.
    pub(super) subtree_end: Vec<u32>,
    stack: Vec<(Block, u32, bool)>,
    edges: Vec<(Block, Predecessor)>,
}

impl Cfg {
    pub fn new(func: &Function) -> Self {
        let mut cfg = Self::default();
        cfg.compute(func);
        cfg
    }

    pub fn compute(&mut self, func: &Function) {
        self.search(func);
        self.order.reverse();
        self.rank.refill(func.blocks.len(), UNREACHED);
        self.edges.clear();
        for (rank, &block) in self.order.iter().enumerate() {
            self.rank[block] = rank as u32;
            let edges = func[block].edges.iter().zip(0..);
            self.edges.extend(edges.map(|(edge, index)| (edge.target, Predecessor { block, edge: index })));
        }
        self.predecessors.regroup(func.blocks.len(), self.edges.iter().copied());
    }

    fn search(&mut self, func: &Function) {
        self.order.clear();
        self.preorder.clear();
        self.parent.clear();
        self.subtree_end.clear();
        self.found.refill(func.blocks.len(), UNREACHED);
        self.stack.push((Function::ENTRY, 0, false));
        while let Some((block, parent, leaving)) = self.stack.pop() {
            let next = self.preorder.len() as u32;
            if leaving {
                self.subtree_end[self.found[block] as usize] = next;
                self.order.push(block);
            } else if self.found[block] == UNREACHED {
                self.found[block] = next;
                self.preorder.push(block);
                self.parent.push(parent);
                self.subtree_end.push(0);
                self.stack.push((block, parent, true));
                // Likely edges are followed first, so that a rare side entry does not become a loop's header.
                for unlikely in [true, false] {
                    for edge in &func[block].edges {
                        if edge.unlikely == unlikely && self.found[edge.target] == UNREACHED {
                            self.stack.push((edge.target, next, false));
                        }
                    }
                }
            }
        }
    }

    /// The reachable blocks in reverse postorder: only edges that close a loop lead backwards.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// A reachable block's index in [`Cfg::order`].
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block]
    }

    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.rank[block] != UNREACHED
    }

    /// The edges from reachable blocks, in the order of those blocks.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Predecessor] {
        &self.predecessors[block]
    }

    /// Exchanges the two edges of a reachable block. This and every analysis made from it stay valid.
    pub fn swap_edges(&mut self, func: &mut Function, block: Block) {
        let edges = &mut func[block].edges;
        edges.swap(0, 1);
        if edges[0].target != edges[1].target {
            for (edge, index) in edges.iter().zip(0..) {
                let predecessors = &mut self.predecessors[edge.target];
                let place = predecessors.partition_point(|other| self.rank[other.block] < self.rank[block]);
                predecessors[place].edge = index;
            }
        }
    }

    /// Whether an edge leads to `block` from itself or from later in the order, which makes it a loop's header.
    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.predecessors[block].last().is_some_and(|last| self.rank[last.block] >= self.rank[block])
    }

    pub(super) fn block_count(&self) -> usize {
        self.rank.len()
    }
}
