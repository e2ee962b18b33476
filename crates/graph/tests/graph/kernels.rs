//! One compiled kernel against plain loops, at sizes on both sides of each tile and for each processor.

use std::num::NonZeroUsize;

use aloop_builder::{Cpu, Options};
use aloop_graph::{Array, Session};

use crate::{call, floats, model};

const SIZES: [usize; 14] = [0, 1, 2, 3, 4, 7, 8, 13, 16, 17, 33, 50, 64, 131];

fn sessions(text: &str) -> Vec<Session> {
    let compile = |&cpu| {
        let mut options = Options::default();
        options.cpu = Some(cpu);
        model(text).unwrap().compile(&options).unwrap().session()
    };
    let host = Cpu::host().unwrap();
    Cpu::ALL
        .iter()
        .filter(|cpu| cpu.target() == host.target() && cpu.vector_bytes() <= host.vector_bytes())
        .map(compile)
        .collect()
}

/// Small whole numbers, whose sums are the same in any order.
fn random(random: &mut fastrand::Rng, shape: &[usize]) -> Array {
    floats(shape, &(0..shape.iter().product()).map(|_: usize| random.i32(-4..5).into()).collect::<Vec<_>>())
}

fn product(a: &Array, b: &Array) -> Array {
    let (&[rows, depth], columns, a, b) = (a.shape().first_chunk().unwrap(), b.shape()[1], a.to_f64(), b.to_f64());
    let element =
        |at: usize| (0..depth).fold(0.0, |sum, k| sum + a[at / columns * depth + k] * b[k * columns + at % columns]);
    floats(&[rows, columns], &(0..rows * columns).map(element).collect::<Vec<_>>())
}

const PRODUCT: &str =
    "func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) {\n%c = tf.MatMul %a, %b\nreturn %c\n}";

#[test]
fn one_matrix_product_serves_every_size() {
    let (mut sessions, mut draws) = (sessions(PRODUCT), fastrand::Rng::with_seed(3));
    for (rows, columns) in SIZES.into_iter().flat_map(|rows| SIZES.map(|columns| (rows, columns))) {
        let depth = SIZES[draws.usize(..SIZES.len())];
        let operands = [random(&mut draws, &[rows, depth]), random(&mut draws, &[depth, columns])];
        for session in &mut sessions {
            let result = call(session, &operands).unwrap().remove(0);
            assert_eq!(result.to_f64(), product(&operands[0], &operands[1]).to_f64(), "{rows} by {depth} by {columns}");
        }
    }
}

#[test]
fn threads_give_the_same_large_product() {
    let mut draws = fastrand::Rng::with_seed(4);
    let operands = [random(&mut draws, &[203, 700]), random(&mut draws, &[700, 333])];
    let expected = product(&operands[0], &operands[1]).to_f64();
    for (mut session, threads) in
        [1, 2, 7].into_iter().flat_map(|threads| sessions(PRODUCT).into_iter().map(move |it| (it, threads)))
    {
        session.set_threads(NonZeroUsize::new(threads).unwrap()).unwrap();
        assert!(call(&mut session, &operands).unwrap()[0].to_f64() == expected, "on {threads} threads");
    }
}

#[test]
fn dynamic_dimensions_broadcast_and_reduce() {
    let mut sessions = sessions(
        "func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %axis: tensor<1xi32>) {
           %gaps = tf.Sub %a, %b
           %sums = tf.Sum %gaps, %axis
           return %sums
         }",
    );
    let mut draws = fastrand::Rng::with_seed(5);
    for (rows, columns) in SIZES.into_iter().flat_map(|rows| SIZES.map(|columns| (rows, columns))) {
        let [own, other] = [(); 2].map(|()| [rows, columns].map(|dim| if draws.u8(..4) == 0 { 1 } else { dim }));
        let (operands, axis) = ([own, other].map(|shape| random(&mut draws, &shape)), draws.usize(..2));
        let shape = [0, 1].map(|axis| if own[axis] == 1 { other[axis] } else { own[axis] });
        let (numbers, mut sums) = (operands.clone().map(|it| it.to_f64()), vec![0.0; shape[1 - axis]]);
        for at in (0..shape[0]).flat_map(|row| (0..shape[1]).map(move |column| [row, column])) {
            let element = |side: usize, dims: [usize; 2]| numbers[side][at[0] % dims[0] * dims[1] + at[1] % dims[1]];
            sums[at[1 - axis]] += element(0, own) - element(1, other);
        }
        for session in &mut sessions {
            let inputs = [&operands[..], &[crate::ints(&[1], &[axis as f64])]].concat();
            assert_eq!(call(session, &inputs).unwrap()[0].to_f64(), sums, "{own:?} and {other:?} along {axis}");
        }
    }
}
