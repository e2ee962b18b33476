//! Models in text, through the library. The scripts in `oracle` hold it against TensorFlow.

mod accuracy;
mod bad_input;
mod dialects;
mod formats;
mod kernels;
mod sessions;

use aloop_builder::Options;
use aloop_graph::{Array, DType, Model, Result, Selection, Session, op_table};

const COLLATZ: &str = include_str!("../../../../examples/collatz.mlir");

fn model(text: &str) -> Result<Model> {
    Model::from_bytes(text.as_bytes(), &Selection::default())
}

fn session(text: &str) -> Session {
    let mut options = Options::default();
    options.verify = true;
    model(text).and_then(|model| model.compile(&options)).unwrap().session()
}

/// Gives the arrays to a function's parameters in order.
fn call(session: &mut Session, arrays: &[Array]) -> Result<Vec<Array>> {
    session.run(&arrays.iter().enumerate().map(|(index, it)| (format!("arg{index}"), it.clone())).collect::<Vec<_>>())
}

fn array(dtype: DType, shape: &[usize], numbers: &[f64]) -> Array {
    Array::from_bits(dtype, shape.into(), &numbers.iter().map(|&it| dtype.encode(it)).collect::<Vec<_>>()).unwrap()
}

fn floats(shape: &[usize], numbers: &[f64]) -> Array {
    array(DType::F32, shape, numbers)
}

fn ints(shape: &[usize], numbers: &[f64]) -> Array {
    array(DType::I32, shape, numbers)
}

#[test]
fn the_manual_lists_every_op() {
    let preface = "# Supported ops\n\n`UPDATE_EXPECT=1 cargo test -p aloop-graph` writes this table from the code. \
                   [Graphs](graphs.md#limits) has the limits.\n\n";
    expect_test::expect_file!["../../../../docs/graph-ops.md"].assert_eq(&(preface.to_owned() + &op_table()));
}
