//! The WebAssembly front door and runtime of the aloop compiler.

pub mod wasi;
