//! The errors that the manual states for the elementary functions.

use aloop_graph::DType::{self, F32, F64};

use crate::{array, call, session};

fn apply(op: &str, dtype: DType, numbers: &[f64]) -> Vec<(f64, f64)> {
    let ty = format!("tensor<?x{}>", dtype.mlir());
    let (op, rest) = op.split_at(op.find(',').unwrap_or(op.len()));
    let mut session = session(&format!("func.func @main(%x: {ty}) -> {ty} {{\n%y = tf.{op} %x{rest}\nreturn %y\n}}"));
    let input = array(dtype, &[numbers.len()], numbers);
    input.to_f64().into_iter().zip(call(&mut session, &[input]).unwrap()[0].to_f64()).collect()
}

/// An op, the function that it stands for, the greatest size of its arguments, and its error in units of the last place.
type Claim = (&'static str, fn(f64) -> f64, f64, f64);

const CLAIMS: [Claim; 13] = [
    ("Exp", libm::exp, 86.0, 2.0),
    ("Expm1", libm::expm1, 86.0, 3.0),
    ("Tanh", libm::tanh, 30.0, 4.0),
    ("Sigmoid", |x| 1.0 / (1.0 + libm::exp(-x)), 86.0, 4.0),
    ("Log", libm::log, 1e30, 2.0),
    ("Log1p", libm::log1p, 1e30, 4.0),
    ("Pow, 0.5", |x| libm::pow(x, 0.5), 1e30, 1.0),
    ("Pow, -0.328125", |x| libm::pow(x, -0.328125), 1e30, 16.0),
    ("Pow, 0.8993911743164062", |x| libm::pow(x, 0.8993911743164062), 1e30, 16.0),
    ("Pow, -3.75", |x| libm::pow(x, -3.75), 1e3, 16.0),
    ("Pow, 3.5", |x| libm::pow(x, 3.5), 1e9, 16.0),
    ("Sin", libm::sin, 1e6, 3.0),
    ("Cos", libm::cos, 1e6, 3.0),
];

#[test]
fn each_function_is_within_its_stated_error() {
    let mut random = fastrand::Rng::with_seed(1);
    for ((op, exact, reach, bound), (dtype, digits)) in
        CLAIMS.into_iter().flat_map(|it| [(it, (F32, 24)), (it, (F64, 53))])
    {
        let mut draw = |index: i32| {
            (random.f64() * 2.0 - 1.0) * [reach, 4.0, 1.0, reach.powf(-random.f64() * 0.6)][index as usize % 4]
        };
        for (x, y) in apply(op, dtype, &(0..100_003).map(&mut draw).collect::<Vec<_>>()) {
            let unit = libm::ldexp(1.0, libm::frexp(exact(x)).1 - digits);
            let error = if y.is_nan() && exact(x).is_nan() { 0.0 } else { (y - exact(x)).abs() / unit };
            assert!(error <= bound, "{op}({x}) in {dtype} is {y}, which is {error} units from {}", exact(x));
        }
    }
}

#[test]
fn each_function_keeps_the_special_values() {
    // There are enough for both the vectors and the scalars to be used.
    let special = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 1e30, -1e30];
    for ((op, exact, ..), dtype) in CLAIMS.into_iter().flat_map(|it| [(it, F32), (it, F64)]) {
        let numbers = if matches!(op, "Sin" | "Cos") { &special[..5] } else { &special };
        for (x, y) in numbers.iter().flat_map(|&x| [apply(op, dtype, &[x])[0], apply(op, dtype, &[x; 16])[0]]) {
            let is_right = y == array(dtype, &[], &[exact(x)]).to_f64()[0]
                || y.is_nan() && exact(x).is_nan()
                || (y / exact(x) - 1.0).abs() < 1e-6;
            assert!(is_right, "{op}({x}) in {dtype} is {y}");
        }
    }
}
