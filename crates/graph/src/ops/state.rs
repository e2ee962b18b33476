//! Ops with effects: variables, assertions and random numbers.

use aloop_graph_format::ir::{DEAD, Op};
use aloop_graph_format::{DType, Result, bail};

use super::Class::{Bools, Floats, Numbers};
use super::Rule::{Many, One};
use super::{Call, Rules, gather, ranked, same_type, slices};
use crate::lower::trace::Trace;
use crate::lower::value::Value;
use crate::scalar::truth;
use crate::tensor::Tensor;

pub(super) const RULES: Rules = &[
    ("VarHandleOp", Many(variable)),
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
         ResourceScatterMax ResourceScatterNdUpdate ResourceScatterNdAdd ResourceScatterNdSub \
         ResourceScatterDiv ResourceScatterNdMin ResourceScatterNdMax",
        Many(scatter),
    ),
    ("ResourceStridedSliceAssign", Many(assign_slice)),
    ("Assert", Many(assert)),
    ("CheckNumerics CheckNumericsV2", One(check_numerics)),
];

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

fn variable(_: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    Ok(vec![if call.op.attrs.contains_key(DEAD) { Value::Dead } else { Value::Handle(variable_key(call.op)?) }])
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

fn assign_slice(trace: &mut Trace, call: &Call) -> Result<Vec<Value>> {
    let old = read(trace, call)?;
    let new = slices::update(trace, call, old)?;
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
