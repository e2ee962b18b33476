//! Facts about the graph of blocks, shared by the builder, the verifier, the optimizer and the back ends.
//!
//! Each takes near-linear time and never recurses. `compute` reuses the allocations of an earlier result.

mod cfg;
mod dominators;
mod live_masks;
mod loops;
mod post_dominators;

pub use cfg::{Cfg, Predecessor};
pub use dominators::Dominators;
pub use live_masks::LiveMasks;
pub use loops::{Loop, LoopData, Loops};
pub use post_dominators::PostDominators;
