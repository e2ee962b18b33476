//! An optimizing compiler: fast code, compiled quickly.
//!
//! To compile a language of your own, start at [`builder`]. The crate's root runs WebAssembly.
//!
//! | Cargo feature | what it adds |
//! |---|---|
//! | none | the builder, and JIT code for this machine |
//! | `files` | objects, executables, shared libraries and listings |
//! | `x86_64`, `aarch64` | that native target, where it is not this machine's own |
//! | `wasm-output` | the target `wasm32-wasip1` |
//! | `wasm` | running WebAssembly |
//! | `graph` | compiling TensorFlow graphs and MLIR, in the module `graph` |
//! | `command`, the default | all of these, and the `aloop` command |
#![cfg_attr(feature = "wasm", doc = include_str!("webassembly.md"))]
#![warn(missing_docs)]

pub mod builder;
#[cfg(feature = "graph")]
pub mod graph;

pub use aloop_builder::{Cpu, OptLevel, Options, Progress, Target, UnknownTarget};
#[cfg(feature = "wasm")]
pub use aloop_wasm::{
    AsStore, Backtrace, Caller, Capture, Error, ErrorKind, Exception, Extern, Frame, Func, FuncType, Global, Imports,
    Instance, Limits, Location, Memory, Module, Store, Table, Tag, Trap, ValType, Value, Wasi,
};
