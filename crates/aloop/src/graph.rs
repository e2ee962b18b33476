//! Compiles TensorFlow graphs and MLIR, with their loops and conditions.
//!
//! A [`Model`] is read from a GraphDef, a SavedModel or MLIR text. It can be [compiled](Model::compile) into this
//! process, [written](Model::emit) as an object with a C header, or [converted](Model::convert) to another format.
//!
//! ```
//! use aloop::graph::{Array, Model, Selection};
//!
//! let text = r#"
//! func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> attributes {tf.entry_function = {inputs = "x"}} {
//!   %y = "tf.Softmax"(%x) : (tensor<?xf32>) -> tensor<?xf32>
//!   return %y : tensor<?xf32>
//! }"#;
//! let model = Model::from_bytes(text.as_bytes(), &Selection::default())?;
//! let mut session = model.compile(&aloop::Options::default())?.session();
//! for length in [2, 4] {
//!     let results = session.run(&[("x", Array::from_f32([length], &vec![3.0; length])?)])?;
//!     assert_eq!(results[0].to_f64(), vec![1.0 / length as f64; length]);
//! }
//! # Ok::<(), aloop::graph::Error>(())
//! ```

pub use aloop_graph::{
    Array, Compiled, DType, Error, Format, Library, Loops, Model, Port, Result, Selection, Session, read_npz, write_npz,
};
