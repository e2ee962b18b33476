//! The builder API of the aloop compiler, and the pipeline from a module of IR to files and JIT code.
//!
//! The `aloop` crate publishes the builder. Other front doors may also hand their modules straight to [`compile`].

mod c_type;
pub mod compile;
mod error;
mod function;
mod jit;
mod module;
mod options;
mod signature;
mod types;

pub use aloop_codegen::{Cpu, Target, UnknownTarget};
pub use c_type::CType;
#[cfg(feature = "files")]
pub use compile::Emit;
pub use error::{Error, Result};
pub use function::{Block, Edge, FunctionBuilder, Value, Variable};
pub use jit::{Jit, TrapSite, system_symbol};
pub use module::{Data, DataId, FuncId, ItemId, Linkage, Module, Storage};
pub use options::{OptLevel, Options, Progress};
pub use signature::Signature;
pub use types::{Lane, Type};
