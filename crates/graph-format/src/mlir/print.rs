//! Prints a model as MLIR text, with its ops in the generic form.

use std::fmt::{self, Display, Formatter};

use rustc_hash::FxHashMap;

use crate::canonical::{effectful_functions, is_effectful};
use crate::flatten::{Graph, flatten};
use crate::ir::{Attr, Attrs, Module, Op, Region, Type, Value};
use crate::{Array, DType, Loops, Model, Result};

/// Longer constants are in hexadecimal.
const MAX_SPELLED_ELEMENTS: usize = 64;

pub(crate) fn print(model: &Model, loops: Loops) -> Result<String> {
    let model = &super::strict::completed(model);
    let (module, entry) = match loops {
        Loops::Structured => (model.module.clone(), model.entry.clone()),
        Loops::Frames => {
            let (mut flat, graph) = flatten(model, loops)?;
            flat.module.functions.clear();
            let entry = executor_graph(&mut flat.module, graph);
            (flat.module, entry)
        }
    };
    let effectful = effectful_functions(&module);
    let is_stateless = |op: &Op| !is_effectful(op, &effectful);
    let names = [("inputs", &model.inputs), ("outputs", &model.outputs)];
    let names = Attr::Dict(names.map(|(side, keys)| (side.into(), Attr::text(&keys.join(",")))).into());
    // A function of the model may already have the entry's name.
    let taken = |name: &String| module.functions.contains_key(name);
    let spare = (1..).map(|number| format!("main_{number}")).find(|it| !taken(it)).unwrap_or_default();
    let text = fmt::from_fn(|out| {
        writeln!(out, "module attributes {{tf.versions = {{producer = {} : i32}}}} {{", module.producer)?;
        let mut printer =
            Printer { out, module: &module, is_stateless: &is_stateless, spare: &spare, numbers: FxHashMap::default() };
        printer.function("@main", &entry, &format!(" attributes {{tf.entry_function = {names}}}"))?;
        for (name, function) in &module.functions {
            printer.function(&format!("private {}", printer.symbol(name)), &function.body, "")?;
        }
        writeln!(out, "}}")
    });
    Ok(text.to_string())
}

/// The nodes as ops of the `tf_executor` dialect.
fn executor_graph(module: &mut Module, graph: Graph) -> Region {
    let (mut sources, mut ops) = (Vec::new(), Vec::new());
    for node in graph.nodes {
        let mut op = node.op;
        let results = [&op.results[..], &[node.token]].concat();
        let operands = [&op.operands[..], &node.after].concat();
        ops.push(match op.short_kind() {
            "NextIteration" => {
                module.types[results[0].0 as usize] = module.ty(operands[0]).clone();
                let link = module.value(Type { dtype: Some(DType::Resource), ..Type::control() });
                sources.push(Op::new("tf_executor.NextIteration.Source", vec![], vec![results[0], link, node.token]));
                Op::new("tf_executor.NextIteration.Sink", [vec![link], operands].concat(), Vec::new())
            }
            kind @ ("Enter" | "Exit" | "Switch" | "Merge" | "LoopCond") => {
                Op { kind: format!("tf_executor.{kind}"), operands, results, ..op }
            }
            _ => {
                op.results = op.results.iter().map(|&it| module.value(module.ty(it).clone())).collect();
                let island = Region { params: Vec::new(), yields: op.results.clone(), ops: vec![op] };
                Op::new("tf_executor.island", node.after, results).with_regions(vec![island])
            }
        });
    }
    let yields: Vec<Value> = graph.yields.iter().map(|&it| module.value(module.ty(it).clone())).collect();
    sources.extend(ops);
    let inner = Region {
        params: Vec::new(),
        ops: sources,
        yields: graph.yields.into_iter().chain(graph.last_effect).collect(),
    };
    let op = Op::new("tf_executor.graph", Vec::new(), yields.clone()).with_regions(vec![inner]);
    Region { params: graph.params, ops: vec![op], yields }
}

struct Printer<'a, 'b> {
    out: &'a mut Formatter<'b>,
    module: &'a Module,
    is_stateless: &'a dyn Fn(&Op) -> bool,
    spare: &'a str,
    numbers: FxHashMap<Value, usize>,
}

fn joined<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Printer<'_, '_> {
    fn symbol(&self, name: &str) -> Attr {
        Attr::Function(if name == "main" { self.spare } else { name }.into())
    }

    fn name(&mut self, value: Value) -> String {
        let next = self.numbers.len();
        format!("%{}", self.numbers.entry(value).or_insert(next))
    }

    fn names(&mut self, values: &[Value]) -> String {
        joined(values.iter().map(|&value| self.name(value)))
    }

    fn types(&self, values: &[Value]) -> String {
        joined(values.iter().map(|&value| self.module.ty(value)))
    }

    fn params(&mut self, values: &[Value]) -> String {
        joined(values.iter().map(|&value| format!("{}: {}", self.name(value), self.module.ty(value))))
    }

    fn function(&mut self, head: &str, body: &Region, attributes: &str) -> fmt::Result {
        self.numbers.clear();
        let (params, results) = (self.params(&body.params), self.types(&body.yields));
        writeln!(self.out, "  func.func {head}({params}) -> ({results}){attributes} {{")?;
        self.body(body, "func.return", 4)?;
        writeln!(self.out, "  }}")
    }

    fn body(&mut self, region: &Region, terminator: &str, indent: usize) -> fmt::Result {
        region.ops.iter().try_for_each(|op| self.op(op, indent))?;
        self.op(&Op::new(terminator, region.yields.clone(), Vec::new()), indent)
    }

    fn op(&mut self, op: &Op, indent: usize) -> fmt::Result {
        let (results, operands) = (self.names(&op.results), self.names(&op.operands));
        let equals = if results.is_empty() { "" } else { " = " };
        write!(self.out, "{:indent$}{results}{equals}{}({operands})", "", quoted(op.kind.as_bytes()))?;
        for (index, region) in op.regions.iter().enumerate() {
            writeln!(self.out, "{}{{", if index == 0 { " (" } else { ", " })?;
            if !region.params.is_empty() {
                let params = self.params(&region.params);
                writeln!(self.out, "{:indent$}^bb0({params}):", "")?;
            }
            let terminator = match &*op.kind {
                "tf_executor.graph" => "tf_executor.fetch",
                "tf_executor.island" => "tf_executor.yield",
                _ => "tf.Yield",
            };
            self.body(region, terminator, indent + 2)?;
            write!(self.out, "{:indent$}}}{}", "", if index + 1 == op.regions.len() { ")" } else { "" })?;
        }
        let mut attrs: Attrs = op.attrs.clone();
        if op.kind.ends_with("Region") {
            attrs.insert("is_stateless".into(), Attr::Bool((self.is_stateless)(op)));
        }
        if let Some(callee) = op.callee() {
            attrs.insert("f".into(), self.symbol(callee));
        }
        if !attrs.is_empty() {
            write!(self.out, " {}", Attr::Dict(attrs))?;
        }
        write!(self.out, " : ({}) -> ({})", self.types(&op.operands), self.types(&op.results))?;
        if op.name.is_empty() { writeln!(self.out) } else { writeln!(self.out, " loc({})", quoted(op.name.as_bytes())) }
    }
}

fn quoted(text: &[u8]) -> String {
    let escaped = |&byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.iter().map(escaped).collect::<String>())
}

fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "_.".contains(it));
    if is_plain { name.into() } else { quoted(name.as_bytes()) }
}

fn dimensions(shape: &Option<Vec<i64>>) -> String {
    let dim = |&dim: &i64| if dim < 0 { "?x".into() } else { format!("{dim}x") };
    shape.as_ref().map_or("*x".into(), |dims| dims.iter().map(dim).collect())
}

fn element(array: &Array, index: usize) -> String {
    let (dtype, number) = (array.dtype(), array.float(index));
    let digits = if dtype == DType::F64 { format!("{number:e}") } else { format!("{:e}", number as f32) };
    match dtype {
        DType::Bool => (number != 0.0).to_string(),
        DType::U64 => (array.bits(index) as u64).to_string(),
        _ if !dtype.is_float() => array.bits(index).to_string(),
        _ if !number.is_finite() => format!("0x{:01$X}", array.bits(index), 2 * dtype.bytes()),
        _ if digits.contains('.') => digits,
        _ => digits.replace('e', ".0e"),
    }
}

fn nested(shape: &[usize], next: &mut impl FnMut() -> String) -> String {
    let Some((&length, inner)) = shape.split_first() else { return next() };
    format!("[{}]", joined((0..length).map(|_| nested(inner, next))))
}

fn element_type(ty: &Type) -> String {
    let name = ty.dtype.map_or("none", DType::mlir);
    let Some(quantization) = &ty.quantization else {
        return ty.held.as_ref().map_or(name.into(), |held| format!("{name}<{held}>"));
    };
    let pairs = quantization.scales.iter().zip(&quantization.zero_points);
    let pairs = joined(
        pairs.map(|(scale, zero)| format!("{}:{zero}", element(&Array::scalar(DType::F64, scale.to_bits() as i64), 0))),
    );
    match quantization.axis {
        Some(axis) => format!("!quant.uniform<{}:f32:{axis}, {{{pairs}}}>", name.replace("ui", "u")),
        None => format!("!quant.uniform<{}:f32, {pairs}>", name.replace("ui", "u")),
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match (self.is_control, self.dtype) {
            (true, None) => out.write_str("!tf_executor.control"),
            (true, Some(_)) => out.write_str("!tf_executor.token"),
            _ => write!(out, "tensor<{}{}>", dimensions(&self.shape), element_type(self)),
        }
    }
}

impl Display for Attr {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => write!(out, "{flag}"),
            Self::Int(number) => write!(out, "{number} : i64"),
            Self::Float(number) => {
                write!(out, "{} : f32", element(&Array::scalar(DType::F32, DType::F32.encode(*number)), 0))
            }
            Self::Text(text) => out.write_str(&quoted(text)),
            Self::Type(ty) => out.write_str(&element_type(ty)),
            Self::Shape(shape) => write!(out, "#tf_type.shape<{}>", dimensions(shape).trim_end_matches('x')),
            Self::Function(name) => write!(out, "@{}", identifier(name)),
            Self::List(items) => write!(out, "[{}]", joined(items)),
            Self::Dict(attrs) => {
                write!(out, "{{{}}}", joined(attrs.iter().map(|(name, attr)| format!("{} = {attr}", identifier(name)))))
            }
            Self::Other(what) if what.starts_with('#') => out.write_str(what),
            Self::Other(what) => write!(out, "#aloop.unread<{}>", quoted(what.as_bytes())),
            Self::Strings(shape, texts) => {
                let mut items = texts.iter().map(|text| quoted(text));
                let is_whole = shape.iter().try_fold(1usize, |count, &dim| count.checked_mul(dim)) == Some(texts.len());
                let items = nested(if is_whole && !texts.is_empty() { shape } else { &[] }, &mut || {
                    items.next().unwrap_or(quoted(b""))
                });
                write!(out, "dense<{items}> : {}", Type::shaped(DType::String, shape))
            }
            Self::Array(array) => {
                let mut items = (0..array.count()).map(|index| element(array, index));
                let items = match array.count() {
                    0 => String::new(),
                    _ if array.is_uniform() => element(array, 0),
                    count if count <= MAX_SPELLED_ELEMENTS || array.dtype() == DType::Bool => {
                        nested(array.shape(), &mut || items.next().unwrap_or_default())
                    }
                    _ => format!(
                        "\"0x{}\"",
                        fmt::from_fn(|out| array.bytes().iter().try_for_each(|it| write!(out, "{it:02X}")))
                    ),
                };
                write!(out, "dense<{items}> : {}", Type::shaped(array.dtype(), array.shape()))
            }
        }
    }
}
