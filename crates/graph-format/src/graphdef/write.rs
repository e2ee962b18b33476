//! Writes a model as a GraphDef. Its inputs and outputs keep their names.

use rustc_hash::{FxHashMap, FxHashSet};

use super::attributes;
use super::proto::{FunctionDef, GraphDef, Library, NodeDef, OpDef, Versions, op_def};
use crate::flatten::{Graph, flatten};
use crate::ir::{Attr, Module, Op, RESULT_NAMES, Type, Value};
use crate::model::split_tensor_name;
use crate::raise::Node;
use crate::signatures::signature;
use crate::{Array, DType, Loops, Model, Result, ensure, error};

/// The least version whose placeholders may be scalars, and that has all the ops that writing adds.
const PRODUCER: i32 = 1000;
/// The most outputs of a node that is made to give the fetches their names.
const MAX_PORTS: usize = 1 << 12;

pub(super) fn graph(model: &Model, loops: Loops) -> Result<GraphDef> {
    let (mut flat, mut graph) = flatten(model, loops)?;
    let module = &mut flat.module;
    let mut reserved = Vec::new();
    for (&param, key) in graph.params.iter().zip(&model.inputs) {
        let op = Op::new("tf.Placeholder", Vec::new(), vec![param])
            .with("shape", Attr::Shape(module.ty(param).shape.clone()));
        reserved.push(Node::new(module, Op { name: split_tensor_name(key).0.into(), ..op }, Vec::new()));
    }
    let mut fetched = std::collections::BTreeMap::<&str, Vec<Option<Value>>>::new();
    for (&value, key) in graph.yields.iter().zip(&model.outputs) {
        let (node, index) = split_tensor_name(key);
        ensure!(index < MAX_PORTS, "the output {key:?} has too high an index");
        if reserved.iter().any(|input| input.op.name == node && input.op.results == [value]) {
            continue;
        }
        let ports = fetched.entry(node).or_default();
        ports.resize(ports.len().max(index + 1), None);
        ports[index] = Some(value);
    }
    for (name, ports) in fetched {
        ensure!(reserved.iter().all(|it| it.op.name != name), "an input and an output are both named {name:?}");
        let operands: Vec<Value> = ports.iter().filter_map(|port| port.or(ports[ports.len() - 1])).collect();
        let kind = if operands.len() == 1 { "tf.Identity" } else { "tf.IdentityN" };
        let op = Op { name: name.into(), ..Op::new(kind, operands.clone(), module.values_like(&operands)) };
        reserved.push(Node::new(module, op, graph.last_effect.into_iter().collect()));
    }
    let count = reserved.len();
    graph.nodes.splice(..0, reserved);
    let mut node = Namer::default().nodes(module, &graph, false)?;
    node[model.inputs.len()..].rotate_left(count - model.inputs.len());
    let functions = flat.functions.iter().map(|(name, graph)| function(&flat.module, name, graph));
    let library = Library { function: functions.collect::<Result<_>>()?, ..Library::default() };
    let versions = Versions { producer: model.module.producer.max(PRODUCER), ..Versions::default() };
    Ok(GraphDef { node, library: Some(library), versions: Some(versions), ..GraphDef::default() })
}

fn function(module: &Module, name: &str, graph: &Graph) -> Result<FunctionDef> {
    let mut namer = Namer::default();
    let mut args = |stem: &str, values: &[Value]| -> Result<Vec<op_def::Arg>> {
        let arg = |&value: &Value| {
            Ok(op_def::Arg {
                name: namer.unique(stem),
                r#type: attributes::write_type(module.ty(value))?,
                ..Default::default()
            })
        };
        values.iter().map(arg).collect()
    };
    let (input_arg, output_arg) = (args("input", &graph.params)?, args("output", &graph.yields)?);
    namer.names.extend(graph.params.iter().zip(&input_arg).map(|(&param, arg)| (param, arg.name.clone())));
    let node_def = namer.nodes(module, graph, true)?;
    let ret = output_arg.iter().zip(&graph.yields).map(|(arg, &value)| Ok((arg.name.clone(), namer.of(value)?)));
    let ret = ret.collect::<Result<_>>()?;
    let control_output: Vec<String> = graph.last_effect.iter().map(|token| namer.names[token][1..].into()).collect();
    let control_ret = control_output.iter().map(|name| (name.clone(), name.clone())).collect();
    let is_stateful = graph.last_effect.is_some();
    let signature = OpDef { name: name.into(), input_arg, output_arg, control_output, is_stateful, ..OpDef::default() };
    Ok(FunctionDef { signature: Some(signature), node_def, ret, control_ret, ..FunctionDef::default() })
}

#[derive(Default)]
struct Namer {
    /// How an input spells each value or token.
    names: FxHashMap<Value, String>,
    taken: FxHashSet<String>,
}

impl Namer {
    fn unique(&mut self, wish: &str) -> String {
        let clean = wish.replace(|it: char| !it.is_ascii_alphanumeric() && !"_./->".contains(it), "_");
        let mut name =
            if clean.starts_with(|it: char| it.is_ascii_alphanumeric()) { clean } else { format!("n{clean}") };
        while !self.taken.insert(name.clone()) {
            name = format!("{name}_{}", self.taken.len());
        }
        name
    }

    fn of(&self, value: Value) -> Result<String> {
        self.names.get(&value).cloned().ok_or_else(|| error!("a value is used where it is not defined"))
    }

    fn nodes(&mut self, module: &Module, graph: &Graph, is_function: bool) -> Result<Vec<NodeDef>> {
        let mut defs = Vec::new();
        for node in &graph.nodes {
            defs.push(self.node(module, node, is_function).map_err(|error| node.op.blame(error))?);
        }
        for (def, node) in defs.iter_mut().zip(&graph.nodes) {
            def.input = node.op.operands.iter().chain(&node.after).map(|&it| self.of(it)).collect::<Result<_>>()?;
        }
        Ok(defs)
    }

    fn node(&mut self, module: &Module, node: &Node, is_function: bool) -> Result<NodeDef> {
        let mut op = node.op.clone();
        ensure!(op.kind.starts_with("tf."), "a GraphDef has no such op");
        let name = self.unique(if op.name.is_empty() { op.short_kind() } else { &op.name });
        let results: Vec<String> = match signature(&op.kind) {
            Some(signature) => {
                signature.derive_attributes(&mut op, module)?;
                signature.results(&op)?.iter().map(|(name, index, _)| format!("{name}:{index}")).collect()
            }
            None => op.list(RESULT_NAMES)?.iter().filter_map(Attr::as_text).map(String::from).collect(),
        };
        for (index, &result) in op.results.iter().enumerate() {
            let port = if is_function { results.get(index).cloned() } else { Some(index.to_string()) };
            self.names.insert(result, format!("{name}:{}", port.ok_or_else(|| error!("its results have no names"))?));
        }
        self.names.insert(node.token, format!("^{name}"));
        if let (Some(Attr::Array(array)), &[result]) = (op.attrs.get("value"), &op.results[..]) {
            // MLIR holds the elements of TensorFlow's quantized types as plain integers.
            let dtype =
                module.ty(result).dtype.filter(|it| it.bytes() == array.dtype().bytes()).unwrap_or(array.dtype());
            attributes::write_type(&Type { dtype: Some(DType::F32), ..module.ty(result).clone() })?;
            op.attrs.insert("value".into(), Attr::Array(Array::new(dtype, array.shape(), array.bytes())?));
        }
        let is_kept = |name: &str| !matches!(name, "device" | "is_stateless" | RESULT_NAMES) && !name.contains('.');
        let attrs =
            op.attrs.iter().filter(|(name, _)| is_kept(name) && (!name.starts_with('_') || name.starts_with("_aloop")));
        let attr = attrs.map(|(name, attr)| Ok((name.clone(), attributes::write(attr)?))).collect::<Result<_>>()?;
        Ok(NodeDef { name, op: op.short_kind().into(), attr, ..NodeDef::default() })
    }
}
