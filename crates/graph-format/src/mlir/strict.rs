//! Adds what TensorFlow's own verifier of MLIR asks for, and aloop's reader does not.

use std::sync::Arc;

use crate::ir::{Attr, CALL, IF, Module, Op, Region, Type, Value, WHILE};
use crate::{DType, Model};

pub(super) fn completed(model: &Model) -> Model {
    let mut model = model.clone();
    let mut functions = std::mem::take(&mut model.module.functions);
    for body in functions.values_mut().map(|function| &mut function.body).chain([&mut model.entry]) {
        complete(&mut model.module, body);
    }
    model.module.functions = functions;
    model
}

fn complete(module: &mut Module, region: &mut Region) {
    for mut op in std::mem::take(&mut region.ops) {
        op.regions.iter_mut().for_each(|inner| complete(module, inner));
        let (texts, held): (&[&str], _) = match &*op.kind {
            CALL => (&["config", "config_proto", "executor_type"], None),
            "tf.VarHandleOp" => (&["container", "shared_name"], op.attrs.get("dtype").zip(op.shape("shape").ok())),
            "tf.TensorListReserve" | "tf.EmptyTensorList" => (&[], op.attrs.get("element_dtype").zip(Some(None))),
            _ => (&[], None),
        };
        if let (Some((Attr::Type(ty), shape)), &[result]) = (held, &op.results[..]) {
            module.types[result.0 as usize].held.get_or_insert(Arc::new(Type { shape, ..ty.clone() }));
        }
        texts.iter().for_each(|&name| _ = op.attrs.entry(name.into()).or_insert(Attr::text("")));
        match (&*op.kind, &mut op.operands[..], &mut op.regions[..]) {
            (IF, [condition], _) => make_flag(module, &mut region.ops, condition),
            (WHILE, _, [Region { ops, yields, .. }, _]) if yields.len() == 1 => make_flag(module, ops, &mut yields[0]),
            _ => {}
        }
        region.ops.push(op);
    }
}

fn make_flag(module: &mut Module, ops: &mut Vec<Op>, condition: &mut Value) {
    let flag = Type::shaped(DType::Bool, &[]);
    if *module.ty(*condition) != flag {
        *condition = module.push(ops, "tf.ToBool", &[*condition], flag);
    }
}
