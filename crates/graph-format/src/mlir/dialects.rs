//! Rewrites the ops of the other dialects as TensorFlow's. What has no equal stays, and compiling refuses it by name.

use rustc_hash::FxHashMap;

use super::arith;
use crate::canonical::{MAX_REPLICAS, with_regions};
use crate::ir::{Attr, CALL, CASE, IF, Module, Op, Region, Type, Value, WHILE};
use crate::raise::{Node, raise};
use crate::{Array, DType, Result, ensure, error};

pub(super) fn normalize(module: &mut Module, op: Op, ops: &mut Vec<Op>) -> Result<()> {
    let culprit = Op::new(&op.kind, Vec::new(), Vec::new()).instead_of(&op);
    rewrite(module, op, ops).map_err(|error| culprit.blame(error))
}

fn rewrite(module: &mut Module, mut op: Op, ops: &mut Vec<Op>) -> Result<()> {
    let (operands, results, regions) = (op.operands.clone(), op.results.clone(), std::mem::take(&mut op.regions));
    let plain = |kind: &str| Op::new(kind, operands.clone(), results.clone());
    state_what_is_held(module, &mut op);
    let new = match (&*op.kind, regions.len()) {
        ("func.call", _) => plain(CALL).with("f", Attr::Function(op.function("callee")?.into())),
        ("tf_device.cluster_func" | "tf_device.launch_func", _) => {
            plain(CALL).with("f", Attr::Function(op.function("func")?.into()))
        }
        ("scf.if" | "tfl.if" | IF, 2) => plain(IF).with_regions(regions),
        ("tfl.while" | WHILE, 2) if regions[0].yields.len() == 1 => plain(WHILE).with_regions(regions),
        ("quant.qcast" | "quantfork.qcast", _) => plain("tfl.quantize"),
        ("quant.dcast" | "quantfork.dcast", _) => plain("tfl.dequantize"),
        ("scf.while" | "tfl.while" | WHILE, 2) => general_loop(module, ops, &op, regions)?,
        ("scf.for", 1) => counted_loop(module, &op, regions)?,
        ("scf.index_switch", 1..) if !operands.is_empty() => {
            switch(module, ops, operands[0], &op.ints("cases")?, regions, results)?
        }
        ("tf_device.launch" | "tf_device.cluster" | "tf_device.parallel_execute" | "scf.execute_region", _) => {
            return inline(regions, &results, ops);
        }
        ("tf_device.replicate", 1) => return replicate(module, &op, &regions[0], ops),
        ("tf_executor.graph", 1) => return inline(vec![graph(module, regions)?], &results, ops),
        ("tensor.extract", _) if operands.len() == 1 => plain("tf.Identity"),
        ("tensor.extract", _) if !operands.is_empty() => {
            let indices = module.push(ops, "tf.Pack", &operands[1..], Type::of(DType::I64));
            Op::new("tf.GatherNd", vec![operands[0], indices], results)
        }
        ("tensor.dim", _) if operands.len() == 2 => {
            let shape = module.push(ops, "tf.Shape", &operands[..1], Type::of(DType::I64));
            Op::new("tf.Gather", vec![shape, operands[1]], results)
        }
        ("tensor.from_elements", _) if results.len() == 1 => {
            let dims = module.ty(results[0]).shape.clone().unwrap_or_default();
            let shape = module.constant(ops, Array::from_bits(DType::I64, vec![dims.len()], &dims)?);
            let packed = module.push(ops, "tf.Pack", &operands, module.ty(results[0]).unshaped());
            Op::new("tf.Reshape", vec![packed, shape], results)
        }
        ("tensor.insert", _) if operands.len() > 2 => {
            let indices = module.push(ops, "tf.Pack", &operands[2..], Type::of(DType::I64));
            let zero = module.constant(ops, Array::scalar(DType::I32, 0));
            let [indices, new] = [indices, operands[0]]
                .map(|it| module.push(ops, "tf.ExpandDims", &[it, zero], module.ty(it).unshaped()));
            Op::new("tf.TensorScatterUpdate", vec![operands[1], indices, new], results)
        }
        (kind, _) => {
            let is_other = !kind.starts_with("tf.") && regions.is_empty();
            let Some(equal) = is_other.then(|| arith::equal(module, ops, &op)).transpose()?.flatten() else {
                ops.push(with_regions(module, op.with_regions(regions))?);
                return Ok(());
            };
            equal
        }
    };
    ops.push(new.instead_of(&op));
    Ok(())
}

/// MLIR leaves these attributes to the type of the result.
fn state_what_is_held(module: &Module, op: &mut Op) {
    let Some(held) = op.results.first().and_then(|&result| module.ty(result).held.as_deref()) else { return };
    let ty = Attr::Type(Type { dtype: held.dtype, ..Type::default() });
    let attrs = match op.short_kind() {
        "VarHandleOp" => vec![("dtype", ty), ("shape", Attr::Shape(held.shape.clone()))],
        "TensorListReserve" | "EmptyTensorList" => vec![("element_dtype", ty)],
        _ => Vec::new(),
    };
    attrs.into_iter().for_each(|(name, attr)| _ = op.attrs.entry(name.into()).or_insert(attr));
}

fn inline(regions: Vec<Region>, results: &[Value], ops: &mut Vec<Op>) -> Result<()> {
    let yields: Vec<Value> = regions.iter().flat_map(|region| region.yields.clone()).collect();
    ensure!(yields.len() == results.len(), "it yields {} values for {} results", yields.len(), results.len());
    ops.extend(regions.into_iter().flat_map(|region| region.ops));
    ops.extend(yields.into_iter().zip(results).map(|(from, &to)| Op::new("tf.Identity", vec![from], vec![to])));
    Ok(())
}

/// Runs the region after the first that matches `selector` with its case, or else the first.
pub(super) fn switch(
    module: &mut Module,
    ops: &mut Vec<Op>,
    selector: Value,
    cases: &[i64],
    mut regions: Vec<Region>,
    results: Vec<Value>,
) -> Result<Op> {
    ensure!(regions.len() == cases.len() + 1, "it needs one region for each case, and a default");
    let dtype = module.ty(selector).dtype.filter(|it| it.bytes() <= 8).unwrap_or(DType::I64);
    let mut index = module.constant(ops, Array::scalar(DType::I32, -1));
    for (&case, number) in cases.iter().zip(0..) {
        let [case, number] =
            [(dtype, case), (DType::I32, number)].map(|it| module.constant(ops, Array::scalar(it.0, it.1)));
        let is_equal = module.push(ops, "tf.Equal", &[selector, case], Type::of(DType::Bool));
        index = module.push(ops, "tf.SelectV2", &[is_equal, number, index], Type::of(DType::I32));
    }
    regions.rotate_left(1);
    Ok(Op::new(CASE, vec![index], results).with_regions(regions))
}

/// The first region of `scf.while`, or of a WhileRegion that yields more than a condition, also computes what the second takes, and what the loop gives.
fn general_loop(module: &mut Module, ops: &mut Vec<Op>, op: &Op, mut regions: Vec<Region>) -> Result<Op> {
    ensure!(!regions[0].yields.is_empty(), "it has no condition");
    let passed = regions[0].yields.split_off(1);
    if passed == regions[0].params {
        return Ok(Op::new(WHILE, op.operands.clone(), op.results.clone()).with_regions(regions));
    }
    let (mut after, mut before) = (regions.remove(1), regions.remove(0));
    ensure!(passed.len() == after.params.len(), "its regions do not match");
    let renamed: FxHashMap<Value, Value> = after.params.drain(..).zip(passed.iter().copied()).collect();
    after.replace_uses(&|value| *renamed.get(&value).unwrap_or(&value));
    // The loop carries whether to go on, the first region's parameters, and the results.
    let next = module.values_like(&before.params);
    let stay = Region { yields: before.params.clone(), ..Region::default() };
    before.ops.push(Op::new(IF, before.yields.clone(), next.clone()).with_regions(vec![after, stay]));
    before.params = [module.values_like(&before.yields), before.params.clone(), module.values_like(&passed)].concat();
    before.yields.extend([next, passed].concat());
    let params = module.values_like(&before.params);
    let test = Region { yields: vec![params[0]], params, ops: Vec::new() };
    let mut first = [vec![module.constant(ops, Array::scalar(DType::Bool, 1))], op.operands.clone()].concat();
    let results = [module.values_like(&first), op.results.clone()].concat();
    first.extend(op.results.iter().map(|&result| module.dead(ops, result)));
    Ok(Op::new(WHILE, first, results).with_regions(vec![test, before]))
}

fn counted_loop(module: &mut Module, op: &Op, mut regions: Vec<Region>) -> Result<Op> {
    let mut body = regions.remove(0);
    let (&[start, end, step, ref rest @ ..], Some(&counter)) = (&op.operands[..], body.params.first()) else {
        return Err(error!("it needs bounds, a step and a counter"));
    };
    let next = module.push(&mut body.ops, "tf.AddV2", &[counter, step], module.ty(start).clone());
    body.yields.insert(0, next);
    let mut test = Region { params: module.values_like(&body.params), ..Region::default() };
    test.yields = vec![module.push(&mut test.ops, "tf.Less", &[test.params[0], end], Type::of(DType::Bool))];
    let results = [module.values_like(&[start]), op.results.clone()].concat();
    Ok(Op::new(WHILE, [&[start], rest].concat(), results).with_regions(vec![test, body]))
}

pub(super) fn replica_count(op: &Op) -> Result<usize> {
    let count = op.int("n", None)?;
    ensure!((1..=MAX_REPLICAS as i64).contains(&count), "{count} replicas are not from 1 to {MAX_REPLICAS}");
    Ok(count as usize)
}

/// The first parameters have an operand for each replica, and the others one for all.
fn replicate(module: &mut Module, op: &Op, body: &Region, ops: &mut Vec<Op>) -> Result<()> {
    let count = replica_count(op)?;
    let own = op.operands.len().saturating_sub(body.params.len()) / (count - 1).max(1);
    let fits = op.operands.len() == body.params.len() + own * (count - 1) && own <= body.params.len();
    ensure!(fits && op.results.len() == body.yields.len() * count, "its operands or results do not match its region");
    for replica in 0..count {
        let operand =
            |index: usize| op.operands[if index < own { index * count + replica } else { index + own * (count - 1) }];
        let mut renamed = body.params.iter().enumerate().map(|(index, &param)| (param, operand(index))).collect();
        let copy = module.copy_region(&Region { params: Vec::new(), ..body.clone() }, &mut renamed);
        inline(vec![copy], &op.results.iter().copied().skip(replica).step_by(count).collect::<Vec<_>>(), ops)?;
    }
    Ok(())
}

/// Raises the ops of the `tf_executor` dialect. The last result of each is its token.
fn graph(module: &mut Module, mut regions: Vec<Region>) -> Result<Region> {
    let (region, mut nodes) = (regions.remove(0), Vec::new());
    let split = |module: &Module, values: &[Value]| -> (Vec<Value>, Vec<Value>) {
        values.iter().partition(|&&value| module.ty(value).is_control)
    };
    let is_sink = |op: &&Op| op.kind == "tf_executor.NextIteration.Sink" && !op.operands.is_empty();
    let sinks: FxHashMap<Value, Vec<Value>> =
        region.ops.iter().filter(is_sink).map(|op| (op.operands[0], op.operands[1..].to_vec())).collect();
    for mut op in region.ops.into_iter().filter(|op| !is_sink(&op)) {
        let kind = op.kind.strip_prefix("tf_executor.").map(String::from).zip(op.results.pop());
        let (kind, token) = kind.ok_or_else(|| op.blame(error!("it must be inside an island")))?;
        if kind == "NextIteration.Source" {
            let operands = op.results.pop().and_then(|link| sinks.get(&link));
            op.operands = operands.ok_or_else(|| op.blame(error!("malformed frame: it has no Sink")))?.clone();
        }
        let (mut after, operands) = split(module, &op.operands);
        if kind != "island" {
            let kind = format!("tf.{}", kind.trim_end_matches(".Source"));
            nodes.push(Node { op: Op { kind, operands, ..op }, token, after });
            continue;
        }
        let island = op.regions.pop().unwrap_or_default();
        ensure!(island.yields.len() == op.results.len(), "an island yields the wrong number of values");
        // Nothing in an island runs before all that it uses is there.
        after.extend(Op::default().with_regions(vec![island.clone()]).uses());
        for inner in island.ops {
            nodes.push(Node::new(module, inner, after));
            after = vec![nodes[nodes.len() - 1].token];
        }
        for (&from, &to) in island.yields.iter().zip(&op.results) {
            let kind = if module.ty(to).is_ref { "tf.RefIdentity" } else { "tf.Identity" };
            nodes.push(Node::new(module, Op::new(kind, vec![from], vec![to]), after.clone()));
        }
        nodes.push(Node { op: Op::new("tf.NoOp", Vec::new(), Vec::new()), token, after });
    }
    let (targets, yields) = split(module, &region.yields);
    raise(module, nodes, yields, &targets)
}
