//! The builder API of the aloop compiler, and the pipeline from a module of IR to files and JIT code.
//!
//! The `aloop` crate publishes the builder. Other front doors may also hand their modules straight to [`compile`].

pub mod compile;
mod error;
mod options;

pub use error::{Error, Result};
pub use options::{OptLevel, Options, Progress};
