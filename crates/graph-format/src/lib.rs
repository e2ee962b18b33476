//! The files of the graph front door: GraphDef, SavedModel, MLIR text and numpy's archives.
//!
//! Every model is read into the [region IR](ir), with structured control flow, and can be written from it. This crate
//! does not know what any op computes.

mod array;
mod canonical;
mod error;
mod flatten;
mod graphdef;
mod inline;
pub mod ir;
mod mlir;
mod model;
mod npz;
mod raise;
mod signatures;

pub use array::{Array, DType};
pub use error::{Error, Result};
pub use flatten::Loops;
pub use graphdef::axes::{ConvolutionAxes, DotAxes};
pub use mlir::{LITERAL, parse as parse_mlir};
pub use model::{Model, Selection, is_model, some_of};
pub use npz::{read_npz, write_npz};
