//! The front door for TensorFlow graphs and MLIR.
//!
//! [`lower`] traces a model's ops into a [program](program) over tensors, [`schedule`] fuses that into kernels, and
//! [`emit`] builds those through the public builder.

mod emit;
mod header;
mod lower;
mod model;
mod ops;
mod program;
mod scalar;
mod schedule;
mod session;
mod tensor;

pub use aloop_graph_format::{Array, DType, Error, Loops, Result, Selection, is_model, read_npz, write_npz};
pub use model::{Format, Library, Model, Port, Stage};
pub use ops::op_table;
pub use session::{Compiled, Session};

/// The most dimensions of an input or an output.
const MAX_RANK: usize = 8;
