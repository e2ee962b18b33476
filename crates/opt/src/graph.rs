//! The analyses of the graph of blocks, computed when first asked for and kept until the graph changes.

use aloop_ir::analysis::{Cfg, Dominators, Loop, Loops};
use aloop_ir::{Block, Edge, Function, Inst, Op, Position, RegionSet, Table, Type, Value};

#[derive(Default)]
pub(crate) struct Graph {
    pub cfg: Cfg,
    pub dominators: Dominators,
    pub loops: Loops,
    block_count: usize,
    has_cfg: bool,
    has_rest: bool,
}

impl Graph {
    /// Every pass that changes an edge calls this.
    pub fn invalidate(&mut self) {
        (self.has_cfg, self.has_rest) = (false, false);
    }

    pub fn cfg(&mut self, func: &Function) -> &Cfg {
        if !std::mem::replace(&mut self.has_cfg, true) {
            self.cfg.compute(func);
            self.block_count = func.blocks.len();
        }
        &self.cfg
    }

    /// Brings all the fields up to date.
    pub fn complete(&mut self, func: &Function) -> &Self {
        self.cfg(func);
        if !std::mem::replace(&mut self.has_rest, true) {
            self.dominators.compute(&self.cfg);
            self.loops.compute(&self.cfg);
        }
        self
    }

    /// Whether a loop holds a block. None holds a block that is newer than the analyses.
    pub fn holds(&self, outer: Loop, block: Block) -> bool {
        (block.0 as usize) < self.block_count && self.loops.contains(outer, block)
    }

    /// The one block outside a reducible loop that leads into it, if it leads nowhere else.
    pub fn preheader(&self, func: &Function, inner: Loop) -> Option<Block> {
        let [entry, next, ..] = self.cfg.predecessors(self.loops[inner].header) else { return None };
        let is_alone = self.loops.contains(inner, next.block) && func[func[entry.block].terminator()].op == Op::Jump;
        (is_alone && !self.loops[inner].irreducible).then_some(entry.block)
    }

    /// The regions that each loop may write, its inner loops included.
    pub fn find_loop_writes(&self, func: &Function, writes: &mut Table<Loop, RegionSet>) {
        writes.refill(self.loops.all().len(), RegionSet::EMPTY);
        for outermost in self.loops.all().filter(|&each| self.loops[each].parent.is_none()) {
            for &block in self.loops.blocks(outermost) {
                let written = &mut writes[self.loops.innermost(block).unwrap_or(outermost)];
                for &value in &func[block].insts {
                    if func[value].op.may_write() {
                        *written = written.union(func.effects(value).writes);
                    }
                }
            }
        }
        for inner in self.loops.all().rev() {
            if let Some(outer) = self.loops[inner].parent {
                writes[outer] = writes[outer].union(writes[inner]);
            }
        }
    }
}

/// Ends an unfinished block.
pub(crate) fn append_jump(func: &mut Function, block: Block, edge: Edge) {
    func.append(block, Inst::new(Op::Jump, Type::Void, &[]), Position::default());
    func[block].edges.push(edge);
}

/// Turns a branch or a switch into a jump along one of its edges.
pub(crate) fn keep_only_edge(func: &mut Function, block: Block, edge: usize) {
    let last = func[block].terminator();
    func[last] = Inst::new(Op::Jump, Type::Void, &[]);
    let edges = &mut func[block].edges;
    edges.swap(0, edge);
    edges.truncate(1);
    edges[0].unlikely = false;
}

pub(crate) fn insert_before_terminator(func: &mut Function, block: Block, value: Value) {
    let insts = &mut func[block].insts;
    insts.insert(insts.len() - 1, value);
}
