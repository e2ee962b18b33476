//! The SSA form at the centre of the aloop compiler. It knows no target and no front door.
//!
//! A [`Function`] is a graph of blocks over one dense array of 16-byte instructions. An instruction and the value
//! that it yields share one handle, [`Value`]. Blocks take parameters in place of phis. Constants belong to no block.

pub mod analysis;
mod builder;
mod cursor;
mod effects;
pub mod eval;
mod function;
mod handle;
mod inst;
pub mod interpret;
mod module;
mod op;
mod position;
mod signature;
pub mod text;
mod timings;
mod types;
mod verify;

pub use builder::{Builder, Repair, Variable};
pub use cursor::Cursor;
pub use effects::{Access, Effects, Region, RegionSet, TrapCode};
pub use function::{
    Block, BlockData, CallSite, Callee, Edge, Extent, Function, Inlining, NamedSlot, Slot, StackCheck, StackSlot,
    Symbol, ValueList,
};
pub use handle::{Groups, Handle, Table};
pub use inst::{Inst, Value};
pub use module::{Data, Definition, Item, Module, Place, Pointer, Storage};
pub use op::{Op, OpInfo, Typing};
pub use position::{InlinedCall, Position};
pub use signature::{Convention, Signature};
pub use timings::Timings;
pub use types::{Lane, Type};
pub use verify::{ModuleError, VerifyError, verify, verify_module, verify_types};
