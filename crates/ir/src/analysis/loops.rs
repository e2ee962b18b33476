//! The loop nesting forest, irreducible loops included.
//!
//! A loop's header is its first block in the depth-first search. Its body is the header's descendants that reach it
//! through other descendants. Inner loops are found first and collapsed. An edge across the search tree is withheld
//! until the nearest common ancestor of its ends, which keeps a side entry from being revisited at every level.

use std::ops::Range;

use super::Cfg;
use crate::{Block, Handle, Table, handle};

handle! {
    /// A loop. Loops are numbered in the order of their headers in [`Loops::order`], so outer ones come first.
    pub Loop, "loop"
}

#[derive(Clone, Debug)]
pub struct LoopData {
    pub header: Block,
    pub parent: Option<Loop>,
    /// One for an outermost loop.
    pub depth: u32,
    /// Whether an edge from outside enters it elsewhere than at the header.
    pub irreducible: bool,
    /// Its blocks and those of its inner loops, as a range of [`Loops::order`].
    pub span: Range<u32>,
}

const NONE: u32 = u32::MAX;

/// A block during construction. Block numbers here are indices into the search's preorder.
#[derive(Clone, Copy, Debug)]
struct Vertex {
    /// Towards the header of the outermost loop found so far that holds the block.
    collapsed: u32,
    /// Towards the nearest ancestor not yet passed by the search for common ancestors.
    open: u32,
    /// The header of the innermost loop that holds the block and that it does not head.
    header: u32,
    /// Lists in `links`: the edges withheld until this block, and the edges released into it.
    withheld: u32,
    incoming: u32,
    /// The highest common ancestor of an edge into the block or, for a header, into the rest of its loop.
    entered_from: u32,
    body_entered_from: u32,
    /// The number of blocks in the loop that it heads; zero if there is none.
    size: u32,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    from: u32,
    to: u32,
    next: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Loops {
    loops: Table<Loop, LoopData>,
    innermost: Table<Block, u32>,
    order: Vec<Block>,
    rank: Table<Block, u32>,
    vertices: Vec<Vertex>,
    links: Vec<Link>,
    work: Vec<u32>,
}

fn find_root(vertices: &mut [Vertex], mut index: u32, up: impl Fn(&mut Vertex) -> &mut u32) -> u32 {
    loop {
        let parent = *up(&mut vertices[index as usize]);
        if parent == index {
            return index;
        }
        let grandparent = *up(&mut vertices[parent as usize]);
        *up(&mut vertices[index as usize]) = grandparent;
        index = grandparent;
    }
}

impl Loops {
    pub fn new(cfg: &Cfg) -> Self {
        let mut loops = Self::default();
        loops.compute(cfg);
        loops
    }

    pub fn compute(&mut self, cfg: &Cfg) {
        self.ignore(cfg);
        let closes_loop = |&block| cfg.predecessors(block).last().is_some_and(|p| cfg.rank(p.block) >= cfg.rank(block));
        if cfg.order().iter().any(closes_loop) {
            self.withhold_edges(cfg);
            for header in (0..cfg.preorder.len() as u32).rev() {
                self.collapse(cfg, header);
            }
            self.arrange(cfg);
        }
    }

    /// Reports no loop at all, and reverse postorder as the order. For work that is right without knowing them.
    pub fn ignore(&mut self, cfg: &Cfg) {
        self.loops.clear();
        self.innermost.refill(cfg.block_count(), NONE);
        self.rank.refill(cfg.block_count(), NONE);
        self.order.clear();
        self.order.extend_from_slice(cfg.order());
        for (rank, &block) in self.order.iter().enumerate() {
            self.rank[block] = rank as u32;
        }
    }

    /// Files each edge that closes no loop under the nearest common ancestor of its ends.
    fn withhold_edges(&mut self, cfg: &Cfg) {
        self.links.clear();
        self.vertices.clear();
        self.vertices.extend((0..cfg.preorder.len() as u32).map(|index| Vertex {
            collapsed: index,
            open: index,
            header: NONE,
            withheld: NONE,
            incoming: NONE,
            entered_from: NONE,
            body_entered_from: NONE,
            size: 0,
        }));
        // Such an edge starts at an ancestor of its target or at a block found later. With all later blocks joined
        // to their parents, the root of that start is an ancestor of the target.
        for to in (0..cfg.preorder.len() as u32).rev() {
            for predecessor in cfg.predecessors(cfg.preorder[to as usize]) {
                let from = cfg.found[predecessor.block];
                if !(to..cfg.subtree_end[to as usize]).contains(&from) {
                    let common = find_root(&mut self.vertices, from, |vertex| &mut vertex.open);
                    let next = std::mem::replace(&mut self.vertices[common as usize].withheld, self.links.len() as u32);
                    self.links.push(Link { from, to, next });
                    let entered_from = &mut self.vertices[to as usize].entered_from;
                    *entered_from = common.min(*entered_from);
                }
            }
            self.vertices[to as usize].open = cfg.parent[to as usize];
        }
    }

    fn collapse(&mut self, cfg: &Cfg, header: u32) {
        let Self { vertices, links, work, .. } = self;
        let mut link = vertices[header as usize].withheld;
        while let Some(edge) = links.get_mut(link as usize) {
            let to = find_root(vertices, edge.to, |vertex| &mut vertex.collapsed);
            let earlier = std::mem::replace(&mut vertices[to as usize].incoming, link);
            link = std::mem::replace(&mut edge.next, earlier);
        }
        let sources = cfg.predecessors(cfg.preorder[header as usize]).iter().map(|p| cfg.found[p.block]);
        work.extend(sources.filter(|from| (header..cfg.subtree_end[header as usize]).contains(from)));
        vertices[header as usize].size = u32::from(!work.is_empty());
        while let Some(member) = work.pop() {
            let member = find_root(vertices, member, |vertex| &mut vertex.collapsed) as usize;
            if member == header as usize {
                continue;
            }
            vertices[member].collapsed = header;
            vertices[member].header = header;
            let inner = vertices[member];
            let outer = &mut vertices[header as usize];
            outer.size += inner.size.max(1);
            outer.body_entered_from = outer.body_entered_from.min(inner.entered_from).min(inner.body_entered_from);
            let mut link = inner.incoming;
            while let Some(edge) = links.get(link as usize) {
                work.push(edge.from);
                link = edge.next;
            }
        }
    }

    /// Lays the blocks out in reverse postorder, with room for each whole loop at its header, and numbers the loops.
    fn arrange(&mut self, cfg: &Cfg) {
        let outside = cfg.preorder.len();
        let next_rank = &mut self.work;
        next_rank.resize(outside + 1, 0);
        for &block in cfg.order() {
            let index = cfg.found[block] as usize;
            let vertex = self.vertices[index];
            let next = &mut next_rank[(vertex.header as usize).min(outside)];
            let rank = *next;
            *next += vertex.size.max(1);
            next_rank[index] = rank + 1;
            self.rank[block] = rank;
            self.order[rank as usize] = block;
        }
        next_rank.clear();
        for (rank, &block) in (0..).zip(&self.order) {
            let vertex = self.vertices[cfg.found[block] as usize];
            let parent = cfg.preorder.get(vertex.header as usize).map(|&header| Loop(self.innermost[header]));
            self.innermost[block] = if vertex.size == 0 {
                parent.map_or(NONE, |parent| parent.0)
            } else {
                let depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
                let irreducible = vertex.body_entered_from < cfg.found[block];
                self.loops
                    .push(LoopData { header: block, parent, depth, irreducible, span: rank..rank + vertex.size })
                    .0
            };
        }
    }

    /// Every loop, outer ones first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Loop> + ExactSizeIterator + Clone + use<> {
        self.loops.keys()
    }

    #[inline]
    pub fn innermost(&self, block: Block) -> Option<Loop> {
        Some(self.innermost[block]).filter(|&number| number != NONE).map(Loop)
    }

    #[inline]
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&inner| self.loops[inner].header == block)
    }

    /// The number of loops that hold `block`.
    #[inline]
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |inner| self.loops[inner].depth)
    }

    #[inline]
    pub fn contains(&self, outer: Loop, block: Block) -> bool {
        self.loops[outer].span.contains(&self.rank[block])
    }

    /// Whether the loop holds no other.
    pub fn is_leaf(&self, outer: Loop) -> bool {
        self.loops.get(Loop::new(outer.index() + 1)).is_none_or(|next| next.parent != Some(outer))
    }

    /// The loop's blocks, with those of its inner loops. The header is first.
    pub fn blocks(&self, outer: Loop) -> &[Block] {
        let span = &self.loops[outer].span;
        &self.order[span.start as usize..span.end as usize]
    }

    /// The reachable blocks, ordered so that each loop is contiguous and only edges to its header lead backwards.
    #[inline]
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// A reachable block's index in [`Loops::order`].
    #[inline]
    pub fn rank(&self, block: Block) -> u32 {
        self.rank[block]
    }
}

impl std::ops::Index<Loop> for Loops {
    type Output = LoopData;

    #[inline]
    fn index(&self, key: Loop) -> &LoopData {
        &self.loops[key]
    }
}
