//! The first values of variables: global tensors, and what the functions that run once assign.

use crate::canonical::{constant, source};
use crate::ir::{Attr, INITIAL_VALUE, Module, Op, Region, Type, Value};
use crate::{Array, DType, Result, bail, error};

fn variable(name: &str, handle: Value, value: &Array) -> Op {
    let ty = Type::shaped(value.dtype(), value.shape());
    Op { name: name.into(), ..Op::new("tf.VarHandleOp", Vec::new(), vec![handle]) }
        .with("shared_name", Attr::text(name))
        .with("shape", Attr::Shape(ty.shape.clone()))
        .with("dtype", Attr::Type(ty.unshaped()))
        .with(INITIAL_VALUE, Attr::Array(value.clone()))
}

pub(super) fn global(name: &str, handle: Value, globals: &[Op]) -> Result<Op> {
    let global = globals.iter().find(|op| op.text("sym_name", None) == Ok(name));
    let Some(Attr::Array(value)) = global.and_then(|op| op.attrs.get("value")) else {
        bail!("@{name} is not a tf_saved_model.global_tensor with a value")
    };
    Ok(variable(name, handle, value))
}

/// Starts the entry with the variables that the session's initializers and `tfl.call_once` set.
pub(super) fn initialize(module: &mut Module, entry: &mut Region, globals: &[Op]) -> Result<()> {
    let mut names: Vec<Attr> = Vec::new();
    for op in globals.iter().filter(|op| op.kind == "tf_saved_model.session_initializer") {
        names.extend_from_slice(op.list("initializers")?);
    }
    names.extend(
        entry
            .ops
            .extract_if(.., |op| op.kind == "tfl.call_once")
            .filter_map(|mut op| op.attrs.remove("session_init_function")),
    );
    let mut values = Vec::new();
    for name in &names {
        let function = if let Attr::Function(name) = name { Some(name.as_str()) } else { name.as_text() };
        let body = &function
            .and_then(|it| module.functions.get(it))
            .ok_or_else(|| error!("there is no function {name}"))?
            .body;
        for op in &body.ops {
            match (op.short_kind(), &op.operands[..]) {
                ("Const" | "Identity" | "NoOp" | "VarHandleOp" | "tfl.var_handle", _) => {}
                ("AssignVariableOp" | "tfl.assign_variable", &[handle, value])
                    if let Some((handle, value)) = source(&body.ops, handle).zip(constant(&body.ops, value)) =>
                {
                    values.push((handle.text("shared_name", None).map_err(|it| handle.blame(it))?.to_owned(), value));
                }
                _ => return Err(op.blame(error!("an initializer can only assign constants to variables"))),
            }
        }
    }
    let mut own = |(name, value): &(String, Array)| variable(name, module.value(Type::of(DType::Resource)), value);
    entry.ops.splice(..0, values.iter().map(&mut own));
    Ok(())
}
