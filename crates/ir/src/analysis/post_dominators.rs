//! Post-dominators: the dominators of the reversed graph, whose entry stands for leaving the function.

use std::sync::Arc;

use super::{Cfg, Dominators};
use crate::{Block, Convention, Function, Signature};

/// Every block without edges leaves the function. Paths that never leave are ignored, so a block that cannot leave
/// neither has nor is a post-dominator.
#[derive(Clone, Debug)]
pub struct PostDominators {
    /// Only edges. Each block's number is one more than in the real function.
    reversed: Function,
    cfg: Cfg,
    dominators: Dominators,
}

fn mirror(block: Block) -> Block {
    Block(block.0 + 1)
}

impl Default for PostDominators {
    fn default() -> Self {
        let reversed = Function::new("", Arc::new(Signature::new([], [], Convention::Internal)));
        Self { reversed, cfg: Cfg::default(), dominators: Dominators::default() }
    }
}

impl PostDominators {
    pub fn compute(&mut self, func: &Function, cfg: &Cfg) {
        let reversed = &mut self.reversed;
        reversed.blocks.refill(func.blocks.len() + 1, Default::default());
        for &block in cfg.order() {
            reversed[mirror(block)].edges.extend(cfg.predecessors(block).iter().map(|from| mirror(from.block).into()));
            if func[block].edges.is_empty() {
                reversed[Function::ENTRY].edges.push(mirror(block).into());
            }
        }
        self.cfg.compute(reversed);
        self.dominators.compute(&self.cfg);
    }

    /// Whether some path from `block` leaves the function.
    pub fn can_leave(&self, block: Block) -> bool {
        self.cfg.is_reachable(mirror(block))
    }

    /// The nearest other block on every way out from `block`.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.can_leave(block).then(|| self.dominators.parent(mirror(block)).0.checked_sub(1).map(Block))?
    }

    /// Whether there are ways out from `earlier`, and all pass through `later`.
    pub fn post_dominates(&self, later: Block, earlier: Block) -> bool {
        self.can_leave(later) && self.can_leave(earlier) && self.dominators.dominates(mirror(later), mirror(earlier))
    }
}
