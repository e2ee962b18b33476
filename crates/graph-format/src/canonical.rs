//! Rewrites that leave one way to say each thing: regions for control flow, resources for variables, and no replicas.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Attr, CALL, CASE, IF, Module, Op, Region, Type, Value, WHILE};
use crate::signatures::has_effects;
use crate::{Array, DType, Result, ensure, error};

/// Gives an op that names functions the form with regions, which call them.
pub(crate) fn with_regions(module: &mut Module, op: Op) -> Result<Op> {
    let mut calling = |name: &str, params: Vec<Value>, arguments: &[Value], like: &[Value]| {
        let yields = module.values_like(like);
        let call = Op::new(CALL, arguments.to_vec(), yields.clone()).with("f", Attr::Function(name.into()));
        Region { params, ops: vec![Op { position: op.position, ..call }], yields }
    };
    let kind = op.short_kind().trim_start_matches("Stateless");
    let (kind, operands, regions) = match kind {
        "If" | "Case" => {
            let (selector, arguments) = op.operands.split_first().ok_or_else(|| error!("it has no operands"))?;
            let named = |attr: &'_ Attr| if let Attr::Function(name) = attr { Some(name.clone()) } else { None };
            let names = match kind {
                "If" => vec![op.function("then_branch")?.into(), op.function("else_branch")?.into()],
                _ => op.list("branches")?.iter().filter_map(named).collect::<Vec<String>>(),
            };
            let regions = names.iter().map(|name| calling(name, Vec::new(), arguments, &op.results)).collect();
            (if kind == "If" { IF } else { CASE }, vec![*selector], regions)
        }
        "While" => {
            let mut regions = Vec::new();
            let flag = [module.value(Type::of(DType::Bool))];
            for (name, like) in [("cond", &flag[..]), ("body", &op.results)] {
                let (params, yields) = (module.values_like(&op.operands), module.values_like(like));
                let callee = Attr::Function(op.function(name)?.into());
                let call = Op { position: op.position, ..Op::new(CALL, params.clone(), yields.clone()) };
                regions.push(Region { params, ops: vec![call.with("f", callee)], yields });
            }
            (WHILE, op.operands.clone(), regions)
        }
        "PartitionedCall" | "StatefulPartitionedCall" | "LegacyCall" | "TPUPartitionedCall" => {
            // The last operand of a call to a TPU chooses the device.
            let arguments = &op.operands[..op.operands.len().saturating_sub(kind.starts_with("TPU").into())];
            let callee = Attr::Function(op.function("f")?.into());
            return Ok(Op::new(CALL, arguments.into(), op.results.clone()).with("f", callee).instead_of(&op));
        }
        _ => return Ok(op),
    };
    Ok(Op::new(kind, operands, op.results.clone()).with_regions(regions).instead_of(&op))
}

/// Applies the other rewrites to a function's body.
pub(crate) fn canonicalize(module: &mut Module, body: &mut Region) -> Result<()> {
    expand_replicas(module, body)?;
    let mut references = Vec::new();
    lift_references(module, body, &[], &mut references)?;
    references.into_iter().for_each(|value| module.types[value.0 as usize] = Type::of(DType::Resource));
    Ok(())
}

pub(crate) const MAX_REPLICAS: usize = 1024;

/// The op that gives a value, looking through those that only pass it on.
pub(crate) fn source(ops: &[Op], mut value: Value) -> Option<&Op> {
    ops.iter().rev().find(|op| match (op.results.contains(&value), op.short_kind(), &op.operands[..]) {
        (true, "Identity", &[operand]) => {
            value = operand;
            false
        }
        (gives_it, ..) => gives_it,
    })
}

pub(crate) fn constant(ops: &[Op], value: Value) -> Option<Array> {
    let attr = source(ops, value).filter(|op| op.kind == "tf.Const")?.attrs.get("value");
    if let Some(Attr::Array(array)) = attr { Some(array.clone()) } else { None }
}

/// Runs what lies between TPUReplicatedInput and TPUReplicatedOutput once for each replica.
fn expand_replicas(module: &mut Module, region: &mut Region) -> Result<()> {
    let mut replicas: Vec<FxHashMap<Value, Value>> = Vec::new();
    for op in std::mem::take(&mut region.ops) {
        let pass = |from: Value, to: Value| Op::new("tf.Identity", vec![from], vec![to]);
        match (op.short_kind(), &op.operands[..], &op.results[..]) {
            ("TPUReplicateMetadata", ..) => {}
            ("TPUReplicatedInput", &[only], &[result]) => region.ops.push(pass(only, result)),
            ("TPUReplicatedInput", operands, &[result]) => {
                replicas.resize_with(operands.len().max(replicas.len()), FxHashMap::default);
                replicas.iter_mut().zip(operands).for_each(|(own, &operand)| _ = own.insert(result, operand));
            }
            ("CrossReplicaSum", &[value, groups], &[result]) if let Some(groups) = constant(&region.ops, groups) => {
                let size = groups.shape().last().copied().unwrap_or(1).max(1);
                let members: Vec<usize> = (0..groups.count()).map(|index| groups.bits(index) as usize).collect();
                let fits = members.len() <= MAX_REPLICAS
                    && (0..members.len().max(replicas.len())).all(|it| members.contains(&it));
                ensure!(fits, "{op}: its groups do not have each replica once");
                replicas.resize_with(members.len(), FxHashMap::default);
                for group in members.chunks(size) {
                    let terms: Vec<Value> =
                        group.iter().map(|&it| *replicas[it].get(&value).unwrap_or(&value)).collect();
                    let sum = module.push(&mut region.ops, "tf.AddN", &terms, module.ty(result).clone());
                    group.iter().for_each(|&replica| _ = replicas[replica].insert(result, sum));
                }
            }
            ("TPUReplicatedOutput", &[value], results) => {
                let of = |replica: usize| *replicas.get(replica).and_then(|own| own.get(&value)).unwrap_or(&value);
                region.ops.extend(results.iter().enumerate().map(|(replica, &result)| pass(of(replica), result)));
            }
            _ => {
                let uses = if replicas.is_empty() { Vec::new() } else { op.uses() };
                let sharing = replicas.iter_mut().filter(|own| uses.iter().any(|it| own.contains_key(it)));
                let copies: Vec<Op> = sharing.map(|own| module.copy_op(&op, own)).collect();
                region.ops.extend(if copies.is_empty() { vec![op] } else { copies });
            }
        }
    }
    let escapes = replicas.first().is_some_and(|own| region.yields.iter().any(|it| own.contains_key(it)));
    ensure!(!escapes, "a replicated value is fetched without a TPUReplicatedOutput");
    Ok(())
}

/// Makes each reference the handle of a resource, which is read wherever its value is wanted. `targets` take the yields.
fn lift_references(module: &mut Module, region: &mut Region, targets: &[Value], lifted: &mut Vec<Value>) -> Result<()> {
    let mut ops = Vec::new();
    let read = |module: &mut Module, ops: &mut Vec<Op>, value: &mut Value, keeps_reference: bool| {
        if module.ty(*value).is_ref && !keeps_reference {
            let ty = Type { is_ref: false, ..module.ty(*value).clone() };
            *value = module.push(ops, "tf.ReadVariableOp", &[*value], ty);
        }
    };
    lifted.extend(region.params.iter().filter(|&&value| module.ty(value).is_ref));
    for mut op in std::mem::take(&mut region.ops) {
        let is_ref = |module: &Module, value: Option<&Value>| value.is_some_and(|&it| module.ty(it).is_ref);
        for (index, inner) in op.regions.iter_mut().enumerate() {
            lift_references(module, inner, if op.kind == WHILE && index == 0 { &[] } else { &op.results }, lifted)?;
        }
        let writer = match op.short_kind() {
            kind @ ("Assign" | "AssignAdd" | "AssignSub") => Some(format!("tf.{kind}VariableOp")),
            kind if ["Scatter", "StridedSliceAssign", "Apply"].iter().any(|it| kind.starts_with(it))
                && is_ref(module, op.operands.first()) =>
            {
                Some(format!("tf.Resource{kind}"))
            }
            _ => None,
        };
        if op.kind == "tf.IsVariableInitialized" {
            (op.kind, op.attrs) = ("tf.VarIsInitializedOp".into(), Default::default());
        }
        let takes_handle = writer.is_some() || op.kind == "tf.VarIsInitializedOp";
        let passes = op.kind == WHILE || op.kind == "tf.RefIdentity";
        for (index, operand) in op.operands.iter_mut().enumerate() {
            let keeps = (takes_handle && index == 0) || (passes && is_ref(module, op.results.get(index)));
            read(module, &mut ops, operand, keeps);
        }
        if let Some(kind) = writer {
            let handle = *op.operands.first().ok_or_else(|| op.blame(error!("it has no operands")))?;
            ops.push(Op::new(&kind, op.operands.clone(), Vec::new()).instead_of(&op));
            op = Op::new("tf.Identity", vec![handle], op.results.clone()).instead_of(&op);
            op.results.iter().for_each(|result| module.types[result.0 as usize].is_ref = true);
        } else if op.kind == "tf.RefIdentity" {
            op = Op::new("tf.Identity", op.operands.clone(), op.results.clone()).instead_of(&op);
        } else if let ("Variable" | "VariableV2", &[result]) = (op.short_kind(), &op.results[..]) {
            op.kind = "tf.VarHandleOp".into();
            module.types[result.0 as usize].is_ref = true;
            op.attrs.extend(module.ty(result).dtype.map(|dtype| ("dtype".into(), Attr::Type(Type::of(dtype)))));
        }
        lifted.extend(op.results.iter().filter(|&&value| module.ty(value).is_ref));
        ops.push(op);
    }
    for (index, value) in region.yields.iter_mut().enumerate() {
        let keeps = targets.get(index).is_some_and(|&it| module.ty(it).is_ref);
        read(module, &mut ops, value, keeps);
    }
    region.ops = ops;
    Ok(())
}

/// The functions that may do more than give their results.
pub(crate) fn effectful_functions(module: &Module) -> FxHashSet<String> {
    let (mut callers, mut pending) = (FxHashMap::<&str, Vec<&str>>::default(), Vec::new());
    for (name, function) in &module.functions {
        function.body.each_op(&mut |op| match op.callee() {
            Some(callee) => callers.entry(callee).or_default().push(name),
            None => pending.extend(has_effects(op).then_some(name.as_str())),
        });
    }
    let mut found = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if found.insert(name.to_owned()) {
            pending.extend(callers.get(name).into_iter().flatten());
        }
    }
    found
}

pub(crate) fn is_effectful(op: &Op, functions: &FxHashSet<String>) -> bool {
    op.callee().map_or_else(|| has_effects(op), |name| functions.contains(name))
        || op.regions.iter().flat_map(|region| &region.ops).any(|op| is_effectful(op, functions))
}

/// Drops the ops that have no effect and no used result, and adds the values that the others use to `used`.
pub(crate) fn drop_unused(region: &mut Region, functions: &FxHashSet<String>, used: &mut FxHashSet<Value>) {
    used.extend(&region.yields);
    region.ops.reverse();
    region.ops.retain_mut(|op| {
        let is_needed = op.results.iter().any(|it| used.contains(it)) || is_effectful(op, functions);
        if is_needed {
            used.extend(&op.operands);
            op.regions.iter_mut().for_each(|inner| drop_unused(inner, functions, used));
        }
        is_needed
    });
    region.ops.reverse();
}
