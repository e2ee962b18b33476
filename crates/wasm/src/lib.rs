//! The WebAssembly front door and runtime of the aloop compiler.
//!
//! | module | its job |
//! |---|---|
//! | `decode` | validates a module, and reads its declarations into `info` |
//! | `translate` | turns each function into IR |
//! | `compile` | runs the pipeline on all threads, and links an [`Artifact`] |
//! | `abi` | what generated code and the runtime agree on |
//! | `runtime` | instances, memories, tables, calls, traps and exceptions |
//! | `standalone` | executables, objects and libraries, with a runtime of their own |
//! | `rewrite` | optimizes a module to another module |
//! | `api` | the types that the `aloop` crate publishes |
//! | `wasi`, [`wast`] | the system interface, and the runner of test scripts |

mod abi;
mod api;
mod compile;
mod decode;
mod error;
mod info;
#[cfg(feature = "wasm-output")]
mod rewrite;
mod runtime;
#[cfg(feature = "files")]
mod standalone;
mod translate;
mod types;
mod wasi;
pub mod wast;

pub use aloop_builder::{OptLevel, Options, Progress};
pub use aloop_codegen::Cpu;
pub use api::{
    AsStore, Caller, Capture, Exception, Extern, Func, FuncType, Global, Imports, Instance, Limits, Memory, Module,
    Store, Table, Tag, ValType, Value, Wasi,
};
pub use compile::{Artifact, binary, ir_text};
pub use decode::locate_error;
pub use error::{Backtrace, Error, ErrorKind, Frame, Location, Trap};
#[cfg(feature = "wasm-output")]
pub use rewrite::{Rewritten, rewrite, rewritten_ir_text};
#[cfg(feature = "files")]
pub use standalone::{Settings, Standalone, is_precompiled};
