//! A SavedModel: a graph, its signatures, and a checkpoint of its variables.

use std::path::Path;

use prost::Message;

use super::attributes::{read_shape, read_type};
use super::checkpoint::Checkpoint;
use super::import::{Feed, Importer, Scope, port};
use super::proto::attr_value::Value;
use super::proto::{NodeDef, SavedModel};
use crate::ir::{MAX_NESTING, Type};
use crate::model::some_of;
use crate::{Model, Result, Selection, error};

pub(crate) fn read(bytes: &[u8], folder: Option<&Path>, selection: &Selection) -> Result<Model> {
    let saved = SavedModel::decode(bytes).map_err(|it| error!("saved_model.pb is truncated or damaged: {it}"))?;
    let serves = |meta: &&super::proto::MetaGraph| meta.meta_info_def.as_ref().is_some_and(|it| it.tags == ["serve"]);
    let meta = saved.meta_graphs.iter().find(serves).or(saved.meta_graphs.first());
    let (meta, graph) =
        meta.and_then(|it| Some((it, it.graph_def.as_ref()?))).ok_or_else(|| error!("it has no graph"))?;
    let names: Vec<&String> = meta.signature_def.keys().filter(|name| !name.starts_with("__")).collect();
    let default = if let [only] = names[..] { only } else { "serving_default" };
    let name = selection.signature.as_deref().unwrap_or(default);
    let signature = meta.signature_def.get(name);
    let signature = signature.ok_or_else(|| error!("there is no signature {name:?}; it has {}", some_of(&names)))?;

    let mut feeds = Vec::new();
    for (key, info) in &signature.inputs {
        let ty = Type { shape: info.tensor_shape.as_ref().and_then(read_shape), ..read_type(info.dtype)? };
        feeds.push(Feed { key, tensor: &info.name, ty: Some(ty) });
    }
    let keys: Vec<&String> = if selection.fetches.is_empty() {
        signature.outputs.keys().collect()
    } else {
        selection.fetches.iter().collect()
    };
    let fetches: Vec<(&str, &str)> =
        keys.into_iter().map(|key| (&**key, &**signature.outputs.get(key).map_or(key, |info| &info.name))).collect();

    let mut importer = Importer::new(graph)?;
    let (needed, _) = importer.top.ancestors(&fetches.iter().map(|it| it.1).collect::<Vec<_>>(), |_| false);
    let mut restored = Vec::new();
    if let Some(saver) = &meta.saver_def {
        let nodes = importer.top.ancestors(&[&saver.restore_op_name], |_| false).0;
        let nodes = nodes.into_iter().map(|index| &graph.node[index]).collect();
        find_restored(&importer, &importer.top, nodes, &|name| Some(name), 0, &mut restored)?;
    }
    let needed: rustc_hash::FxHashSet<&str> = needed.into_iter().map(|index| &*graph.node[index].name).collect();
    restored.retain(|(variable, _)| needed.contains(variable));
    if !restored.is_empty() {
        let folder = folder.ok_or_else(|| error!("a SavedModel with variables must be read from its folder"))?;
        let mut checkpoint = Checkpoint::open(folder)?;
        for (variable, key) in restored {
            importer.initial_values.insert(variable, checkpoint.tensor(key)?);
        }
    }
    importer.import(feeds, &fetches)
}

/// Follows the graph's own code for restoring, to pair each variable's node with its key in the checkpoint. `outer`
/// gives the graph's node for a name in this scope.
fn find_restored<'a>(
    importer: &Importer<'a>,
    scope: &Scope<'a>,
    nodes: Vec<&'a NodeDef>,
    outer: &dyn Fn(&'a str) -> Option<&'a str>,
    depth: usize,
    restored: &mut Vec<(&'a str, &'a [u8])>,
) -> Result<()> {
    let source = |mut name: &'a str| {
        for _ in 0..MAX_NESTING {
            match scope.node(port(name).0).filter(|def| def.op == "Identity").and_then(|def| def.input.first()) {
                Some(input) => name = input,
                None => break,
            }
        }
        port(name)
    };
    let attr = |def: &'a NodeDef, name: &str| def.attr.get(name)?.value.as_ref();
    for def in nodes {
        if let ("Assign" | "AssignVariableOp", [variable, value, ..]) = (&*def.op, &def.input[..]) {
            let (node, _, index) = source(value);
            let keys = scope.node(node).filter(|it| it.op == "RestoreV2").and_then(|it| it.input.get(1));
            if let Some(Value::Tensor(keys)) = keys.and_then(|it| attr(scope.node(source(it).0)?, "value")) {
                restored.extend(outer(source(variable).0).zip(keys.string_val.get(index).map(Vec::as_slice)));
            }
        } else if let Some(Value::Func(callee)) = attr(def, "f").filter(|_| depth < 2)
            && let Some(function) = importer.library.get(&*callee.name)
        {
            let params = function.signature.iter().flat_map(|it| &it.input_arg).map(|arg| &*arg.name);
            let arguments: rustc_hash::FxHashMap<&str, &String> = params.zip(&def.input).collect();
            let (inner, nodes) = (Scope::new(&function.node_def)?, function.node_def.iter().collect());
            find_restored(importer, &inner, nodes, &|name| outer(source(arguments.get(name)?).0), depth + 1, restored)?;
        }
    }
    Ok(())
}
