//! MLIR text.

mod arith;
mod attributes;
mod blocks;
mod custom;
mod dialects;
mod parser;
mod print;
mod scanner;
mod strict;
mod variables;

pub use self::custom::LITERAL;
use self::parser::Parser;
pub(crate) use self::print::print;
use crate::ir::{Attr, Attrs, Function, Module, Op};
use crate::model::{some_of, split_tensor_name};
use crate::{Model, Result, Selection, bail, ensure, error};

/// The functions of one module.
pub fn parse(text: &str) -> Result<Module> {
    Parser::parse(text.trim_start_matches('\u{feff}'), 1).map(|it| it.0)
}

/// The texts that `// -----` separates, each with the number of its first line.
fn parts(text: &str) -> Vec<(&str, u32)> {
    let (mut parts, mut start, mut at) = (Vec::new(), (0, 1), 0);
    for (line, number) in text.split_inclusive('\n').zip(1..) {
        if line.trim() == "// -----" {
            parts.push((&text[start.0..at], start.1));
            start = (at, number);
        }
        at += line.len();
    }
    parts.push((&text[start.0..], start.1));
    parts
}

pub(crate) fn read(text: &str, selection: &Selection) -> Result<Model> {
    let (parts, mut found, mut names) = (parts(text), Vec::new(), Vec::new());
    ensure!(selection.part.is_none_or(|it| (1..=parts.len()).contains(&it)), "it has {} parts", parts.len());
    for ((text, line), number) in parts.into_iter().zip(1..).filter(|it| selection.part.is_none_or(|part| part == it.1))
    {
        let (module, globals) = Parser::parse(text, line)?;
        names.extend(module.functions.keys().cloned());
        found.extend(entry_of(&module, selection.signature.as_deref()).map(|it| (number, it, module, globals)));
    }
    if found.iter().any(|it| it.1.1) {
        found.retain(|it| it.1.1);
    }
    let wanted = selection.signature.as_deref().unwrap_or("main");
    ensure!(
        found.len() < 2,
        "the parts {} each have a function to run, so one must be chosen",
        some_of(found.iter().map(|it| it.0))
    );
    let Some((_, (function, _), module, globals)) = found.pop() else {
        bail!("there is no function {wanted:?}; it has {}", some_of(names))
    };
    select(model(module, function, &globals)?, &selection.fetches)
}

/// The function to run, and whether it has the name. Without a name, the only public function will do.
fn entry_of(module: &Module, name: Option<&str>) -> Option<(Function, bool)> {
    let exported = Attr::text(name.unwrap_or("serving_default"));
    let exports = |it: &&Function| matches!(it.attrs.get("tf_saved_model.exported_names"), Some(Attr::List(names)) if names.contains(&exported));
    let named = module.functions.get(name.unwrap_or("main")).or(module.functions.values().find(exports));
    match (named, &module.functions.values().filter(|it| it.is_public()).collect::<Vec<_>>()[..]) {
        (Some(function), _) => Some((function.clone(), true)),
        (None, &[only]) if name.is_none() => Some((only.clone(), false)),
        _ => None,
    }
}

fn model(mut module: Module, function: Function, globals: &[Op]) -> Result<Model> {
    let keys = |attrs: &[Attrs], list: &str, stem: &str, count: usize| -> Vec<String> {
        let listed = match function.attrs.get("tf.entry_function") {
            Some(Attr::Dict(entry)) => entry.get(list).and_then(Attr::as_text).unwrap_or_default(),
            _ => "",
        };
        let listed: Vec<&str> = listed.split(',').collect();
        let key = |index: usize| match attrs.get(index).and_then(|it| it.get("tf_saved_model.index_path")) {
            Some(Attr::List(path)) if !path.is_empty() => {
                let step = |it: &Attr| {
                    if let Attr::Int(it) = it { it.to_string() } else { it.as_text().unwrap_or_default().into() }
                };
                path.iter().map(step).collect::<Vec<_>>().join("/")
            }
            _ => listed.get(index).filter(|it| !it.is_empty()).map_or(format!("{stem}{index}"), |it| it.to_string()),
        };
        (0..count).map(key).collect()
    };
    let mut entry = function.body.clone();
    let outputs = keys(&function.result_attrs, "outputs", "output", entry.yields.len());
    let names = keys(&function.param_attrs, "inputs", "arg", entry.params.len());
    let mut inputs = Vec::new();
    for (index, (param, name)) in std::mem::take(&mut entry.params).into_iter().zip(names).enumerate() {
        match function.param_attrs.get(index).and_then(|attrs| attrs.get("tf_saved_model.bound_input")) {
            Some(Attr::Function(global)) => entry.ops.insert(0, variables::global(global, param, globals)?),
            _ => {
                entry.params.push(param);
                inputs.push(name);
            }
        }
    }
    variables::initialize(&mut module, &mut entry, globals)?;
    Ok(Model { module, entry, inputs, outputs })
}

/// A fetch names an output, or a result of an op whose location is its node's name.
fn select(mut model: Model, fetches: &[String]) -> Result<Model> {
    let find = |fetch: &String| {
        let (node, index) = split_tensor_name(fetch);
        let output = model.outputs.iter().position(|key| split_tensor_name(key) == (node, index));
        let result = || model.entry.ops.iter().rfind(|op| op.name == node)?.results.get(index).copied();
        let found = output.map(|index| model.entry.yields[index]).or_else(result);
        found.ok_or_else(|| error!("there is no output {fetch:?}; it has {}", some_of(&model.outputs)))
    };
    if !fetches.is_empty() {
        (model.entry.yields, model.outputs) = (fetches.iter().map(find).collect::<Result<_>>()?, fetches.to_vec());
    }
    Ok(model)
}
