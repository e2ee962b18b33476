//! The dominator tree, by semidominators and nearest common ancestors (Georgiadis's Semi-NCA).

use super::Cfg;
use crate::{Block, Groups, Table};

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    parent: Block,
    /// An ancestor chosen so that any other is reached in logarithmically many steps.
    skip: Block,
    depth: u32,
    /// The subtree occupies `first..first + size` of the tree's preorder.
    first: u32,
    size: u32,
}

/// A block during construction. All fields are indices into the search's preorder.
#[derive(Clone, Copy, Debug)]
struct Vertex {
    semidominator: u32,
    /// The least semidominator on the compressed path to `ancestor`.
    least: u32,
    ancestor: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Dominators {
    nodes: Table<Block, Node>,
    children: Groups<Block, Block>,
    preorder: Vec<Block>,
    vertices: Vec<Vertex>,
    path: Vec<u32>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let mut dominators = Self::default();
        dominators.compute(cfg);
        dominators
    }

    pub fn compute(&mut self, cfg: &Cfg) {
        self.find_semidominators(cfg);
        self.nodes.refill(cfg.block_count(), Node { size: 1, ..Node::default() });
        for (index, &block) in cfg.preorder.iter().enumerate().skip(1) {
            let limit = self.vertices[index].semidominator;
            let parent = self.climb(cfg.preorder[cfg.parent[index] as usize], |above| cfg.found[above] > limit);
            let above = self.nodes[parent];
            let far = self.nodes[above.skip];
            let even = above.depth - far.depth == far.depth - self.nodes[far.skip].depth;
            let skip = if even { far.skip } else { parent };
            self.nodes[block] = Node { parent, skip, depth: above.depth + 1, first: 0, size: 1 };
        }
        let rest = &cfg.order()[1..];
        self.children.regroup(cfg.block_count(), rest.iter().map(|&block| (self.nodes[block].parent, block)));
        for &block in rest.iter().rev() {
            let Node { parent, size, .. } = self.nodes[block];
            self.nodes[parent].size += size;
        }
        self.preorder.resize(cfg.order().len(), Block::default());
        for &block in cfg.order() {
            let mut next = self.nodes[block].first + 1;
            self.preorder[next as usize - 1] = block;
            for &child in &self.children[block] {
                self.nodes[child].first = next;
                next += self.nodes[child].size;
            }
        }
    }

    fn find_semidominators(&mut self, cfg: &Cfg) {
        self.vertices.clear();
        let fresh = |(&ancestor, index)| Vertex { semidominator: index, least: index, ancestor };
        self.vertices.extend(cfg.parent.iter().zip(0..).map(fresh));
        for index in (1..cfg.preorder.len()).rev() {
            let mut least = cfg.parent[index];
            for predecessor in cfg.predecessors(cfg.preorder[index]) {
                least = least.min(self.least_above(cfg.found[predecessor.block], index as u32));
            }
            self.vertices[index].semidominator = least;
            self.vertices[index].least = least;
        }
    }

    /// The least semidominator among `start` and those of its ancestors that come after `current`.
    fn least_above(&mut self, start: u32, current: u32) -> u32 {
        let mut top = start;
        while self.vertices[top as usize].ancestor > current {
            self.path.push(top);
            top = self.vertices[top as usize].ancestor;
        }
        let mut above = self.vertices[top as usize];
        while let Some(below) = self.path.pop() {
            let vertex = &mut self.vertices[below as usize];
            vertex.least = vertex.least.min(above.least);
            vertex.ancestor = above.ancestor;
            above = *vertex;
        }
        above.least
    }

    /// The nearest of `block` and its dominators that is not `too_low`, which must be false from there upwards.
    #[inline]
    pub fn climb(&self, mut block: Block, too_low: impl Fn(Block) -> bool) -> Block {
        while too_low(block) {
            let node = &self.nodes[block];
            block = if too_low(node.skip) { node.skip } else { node.parent };
        }
        block
    }

    /// The immediate dominator. The entry is its own.
    #[inline]
    pub fn parent(&self, block: Block) -> Block {
        self.nodes[block].parent
    }

    /// The blocks that `block` immediately dominates, in reverse postorder.
    #[inline]
    pub fn children(&self, block: Block) -> &[Block] {
        &self.children[block]
    }

    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.nodes[block].depth
    }

    /// The reachable blocks, each directly before those that it dominates.
    #[inline]
    pub fn preorder(&self) -> &[Block] {
        &self.preorder
    }

    /// Whether every path to `lower` passes through `upper`. Both must be reachable.
    #[inline]
    pub fn dominates(&self, upper: Block, lower: Block) -> bool {
        let upper = &self.nodes[upper];
        self.nodes[lower].first.wrapping_sub(upper.first) < upper.size
    }

    /// The lowest block that dominates both.
    #[inline]
    pub fn common(&self, first: Block, second: Block) -> Block {
        self.climb(first, |block| !self.dominates(block, second))
    }
}
