//! Ops with effects: variables, assertions and random numbers.

use std::f64::consts::TAU;
use std::hash::BuildHasher;

use aloop_graph_format::ir::Op;
use aloop_graph_format::{DType, Result, bail, ensure};

use super::Class::{Bools, Floats, Numbers};
use super::Rule::{Many, One};
use super::{Call, Rules, gather, ranked, same_type};
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::{Expr, Ty, flat, math, truth};
use crate::tensor::Tensor;

pub(super) const RULES: Rules = &[
    ("VarHandleOp", Many(|_, call| Ok(vec![Value::Handle(variable_key(call.op)?)]))),
    ("ReadVariableOp", One(read)),
    ("AssignVariableOp", Many(|trace, call| write(trace, call, call.tensor(1)?))),
    ("AssignAddVariableOp AssignSubVariableOp", Many(accumulate)),
    ("VarIsInitializedOp", One(|trace, call| Ok(trace.scalar(DType::Bool, truth(current(trace, call)?.is_some()))))),
    ("VariableShape", One(variable_shape)),
    ("ResourceGather", One(|trace, call| read(trace, call).and_then(|x| gather::gather_op(trace, call, x)))),
    (
        "ResourceGatherNd",
        One(|trace, call| read(trace, call).and_then(|x| gather::gather_nd(trace, x, call.indices(1)?))),
    ),
    (
        "ResourceScatterUpdate ResourceScatterAdd ResourceScatterSub ResourceScatterMul ResourceScatterMin \
         ResourceScatterMax ResourceScatterNdUpdate ResourceScatterNdAdd ResourceScatterNdSub",
        Many(scatter),
    ),
    ("Assert", Many(assert)),
    ("CheckNumerics CheckNumericsV2", One(check_numerics)),
    ("RandomUniform RandomStandardNormal", One(random)),
];

/// The variable that counts the random numbers that a context has drawn.
pub(crate) const RANDOM_STATE: &str = "the count of random numbers";

pub(crate) fn variable_key(op: &Op) -> Result<String> {
    let name = Some(op.text("shared_name", "")?).filter(|name| !name.is_empty()).unwrap_or(&op.name);
    // TensorFlow gives this name to every variable that is to be shared with none.
    let is_anonymous = name.is_empty() || name == "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
    Ok(if is_anonymous {
        format!("the variable %{}", op.results.first().map_or(0, |it| it.0))
    } else {
        format!("the variable {name:?}")
    })
}

pub(super) fn handle<'a>(call: &'a Call) -> Result<&'a String> {
    let Value::Handle(key) = call.value(0)? else {
        bail!("operand 1 is {}, not a resource", call.value(0)?.describe())
    };
    Ok(key)
}

fn current(trace: &Trace, call: &Call) -> Result<Option<Tensor>> {
    Ok(if let Some(&Value::Tensor(value)) = trace.states.get(handle(call)?) { Some(value) } else { None })
}

fn read(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    match current(trace, call)? {
        Some(value) => Ok(value),
        None => bail!("{} is read before it has a value; freeze the graph, or use its SavedModel", handle(call)?),
    }
}

fn write(trace: &mut Trace, call: &Call, value: Tensor) -> Result<Vec<Value>> {
    trace.states.insert(handle(call)?.clone(), Value::Tensor(value));
    Ok(Vec::new())
}

fn accumulate(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (old, change) = (Numbers.admit(read(trace, call)?)?, call.tensor(1)?);
    let (dtype, shape) = (same_type(&[old, change])?, trace.same_shape(&old.shape(), &change.shape())?);
    let adds = call.name() == "AssignAddVariableOp";
    let new = trace.map(dtype, &shape, |at| {
        if adds { old.at(at) + change.at(at) } else { old.at(at) - change.at(at) }.fit(dtype)
    })?;
    write(trace, call, new)
}

fn variable_shape(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let shape = read(trace, call)?.shape();
    Ok(trace.vector(call.index_type(0, "out_type", DType::I32)?, &shape))
}

fn scatter(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let (old, indices, updates) = (ranked(read(trace, call)?, 1..)?, call.indices(1)?, call.tensor(2)?);
    let new = if call.name().contains("Nd") {
        gather::scatter_nd(trace, old, indices, updates, call.name())?
    } else {
        gather::check_indices(trace, indices, old.dim(0))?;
        gather::scatter_rows(trace, old, indices, updates, call.name())?
    };
    write(trace, call, new)
}

fn assert(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let holds = trace.only(Bools.admit(call.tensor(0)?)?)?;
    trace.check(holds, "the assertion failed").map(|()| Vec::new())
}

fn check_numerics(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (x, message) = (Floats.admit(call.tensor(0)?)?, call.op.text("message", "")?);
    trace
        .check_all(&x.shape(), |at| x.at(at).is_finite(), format_args!("{message}: an element is infinite or NaN"))
        .map(|()| x)
}

/// Each number is a hash of its place among all that were drawn. They are not the numbers that TensorFlow would draw.
fn random(trace: &mut Trace, call: &Call) -> Result<Tensor> {
    let (shape, dtype) = (call.shape(trace, 0)?, call.dtype(0, "dtype", DType::F32)?);
    ensure!(matches!(dtype, DType::F32 | DType::F64), "random numbers of type {dtype} are not supported");
    let Some(&Value::Tensor(drawn)) = trace.states.get(RANDOM_STATE) else { unreachable!("every model has the count") };
    let seed = rustc_hash::FxBuildHasher.hash_one((call.op.int("seed", 0)?, call.op.int("seed2", 0)?)) as i64;
    let (first, bits) = (trace.only(drawn)?, if dtype == DType::F32 { 24 } else { 53 });
    let uniform = |at: &[Expr], half: i64| {
        let mix = |state: Expr, factor: u64| (state ^ state.shr_u(31)) * factor as i64;
        let start = ((first + flat(&shape, at)) * 2 + half + seed) * 0x9e37_79b9_7f4a_7c15_u64 as i64;
        mix(mix(start, 0xbf58_476d_1ce4_e5b9), 0x94d0_49bb_1331_11eb).shr_u(64 - bits).cast(Ty::of(dtype))
            * 0.5f64.powi(bits as i32)
    };
    let numbers = trace.map(dtype, &shape, |at| match call.name() {
        "RandomUniform" => uniform(at, 0),
        _ => (math::log(-uniform(at, 0) + 1.0) * -2.0).sqrt() * math::cos(uniform(at, 1) * TAU),
    })?;
    let drawn = trace.scalar(DType::I64, first + numbers.count());
    trace.states.insert(RANDOM_STATE.into(), Value::Tensor(drawn));
    Ok(numbers)
}
