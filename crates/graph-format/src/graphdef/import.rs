//! Reads the nodes that the outputs need, and the functions that those call.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::attributes;
use super::proto::{FunctionDef, GraphDef, NodeDef};
use crate::canonical::with_regions;
use crate::ir::{Attr, CALL, DEAD, Function, INITIAL_VALUE, Module, Op, RESULT_NAMES, Region, Type, Value};
use crate::model::{some_of, split_tensor_name};
use crate::raise::{Node, raise};
use crate::signatures::{has_effects, signature};
use crate::{Array, Model, Result, Selection, bail, ensure, error};

/// Before this version, a placeholder's shape without dimensions meant any shape.
const SCALAR_PLACEHOLDERS: i32 = 22;
/// The most results of an op whose signature is not known.
const MAX_UNKNOWN_RESULTS: usize = 1 << 12;

pub(super) struct Importer<'a> {
    pub top: Scope<'a>,
    pub library: FxHashMap<&'a str, &'a FunctionDef>,
    pub positions: FxHashMap<*const NodeDef, (u32, u32)>,
    /// The values of variables, by the names of their nodes.
    pub initial_values: FxHashMap<&'a str, Array>,
    module: Module,
}

/// The nodes of the graph or of a function.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    pub defs: &'a [NodeDef],
    indices: FxHashMap<&'a str, usize>,
}

/// A tensor's node, the name of its result if it is in a function, and its index.
pub(super) type Port<'a> = (&'a str, &'a str, usize);

pub(super) fn port(name: &str) -> Port<'_> {
    let (node, index) = split_tensor_name(name.trim_start_matches('^'));
    node.split_once(':').map_or((node, "", index), |(node, result)| (node, result, index))
}

/// A result's name, its index under that name, and its type.
type Named<'a> = (&'a str, usize, Type);

/// An input's name, its tensor, and its type if a signature states it.
pub(super) struct Feed<'a> {
    pub key: &'a str,
    pub tensor: &'a str,
    pub ty: Option<Type>,
}

impl<'a> Scope<'a> {
    pub fn new(defs: &'a [NodeDef]) -> Result<Self> {
        let mut indices = FxHashMap::default();
        for (index, def) in defs.iter().enumerate() {
            ensure!(indices.insert(def.name.as_str(), index).is_none(), "two nodes are named {:?}", def.name);
        }
        Ok(Self { defs, indices })
    }

    pub fn node(&self, name: &str) -> Option<&'a NodeDef> {
        self.indices.get(name).map(|&index| &self.defs[index])
    }

    /// The nodes that `roots` depend on, in order, and the ports that are used. It stops at the ports that `is_given`.
    pub fn ancestors(&self, roots: &[&'a str], is_given: impl Fn(Port) -> bool) -> (BTreeSet<usize>, Vec<Port<'a>>) {
        let (mut found, mut ports, mut pending) = (BTreeSet::new(), Vec::new(), roots.to_vec());
        while let Some(name) = pending.pop() {
            let port = port(name);
            ports.extend((!name.starts_with('^')).then_some(port));
            if let Some(&index) = self.indices.get(port.0).filter(|_| !is_given(port))
                && found.insert(index)
            {
                pending.extend(self.defs[index].input.iter().map(String::as_str));
            }
        }
        (found, ports)
    }

    /// The nodes that nothing uses, but for those inside control flow and those that need savers or training.
    fn sinks(&self) -> Vec<&'a NodeDef> {
        let mut users = vec![Vec::new(); self.defs.len()];
        let mut waiting = vec![0; self.defs.len()];
        let mut is_used = vec![false; self.defs.len()];
        for (index, def) in self.defs.iter().enumerate() {
            for &source in def.input.iter().filter_map(|input| self.indices.get(port(input).0)) {
                is_used[source] = true;
                if !self.defs[source].op.ends_with("NextIteration") {
                    users[source].push(index);
                    waiting[index] += 1;
                }
            }
        }
        // How many Enter and Switch nodes lead to each node and are not yet undone, and whether it is for upkeep.
        let mut states = vec![(0i32, false); self.defs.len()];
        let mut ready: Vec<usize> = (0..self.defs.len()).filter(|&index| waiting[index] == 0).collect();
        while let Some(index) = ready.pop() {
            let (def, state) = (&self.defs[index], &mut states[index]);
            let is_back = |input: &String| self.node(port(input).0).is_some_and(|it| it.op.ends_with("NextIteration"));
            state.0 += match def.op.trim_start_matches("Ref") {
                "Enter" | "Switch" | "_SwitchN" => 1,
                "Merge" if !def.input.iter().any(is_back) => -1,
                "Exit" => -2,
                _ => 0,
            };
            state.1 |=
                ["Save", "Restore", "Apply", "ResourceApply", "TPUCompilation"].iter().any(|it| def.op.starts_with(it));
            let state = *state;
            for &user in &users[index] {
                states[user] = (states[user].0.max(state.0), states[user].1 || state.1);
                waiting[user] -= 1;
                ready.extend((waiting[user] == 0).then_some(user));
            }
        }
        let is_result = |def: &NodeDef| {
            let kinds = ["Const", "Placeholder", "NoOp", "Assert", "Assign", "Var", "ControlTrigger", "TPUReplicateM"];
            !kinds.iter().any(|it| def.op.starts_with(it))
        };
        let sinks = (0..self.defs.len()).filter(|&it| !is_used[it] && states[it].0 <= 0 && !states[it].1);
        let sinks: Vec<&NodeDef> = sinks.map(|index| &self.defs[index]).filter(|def| is_result(def)).collect();
        let meant: Vec<&NodeDef> = sinks.iter().copied().filter(|def| !self.is_left_over(def)).collect();
        if meant.is_empty() { sinks } else { meant }
    }

    /// Whether it is how TensorFlow names a result of a loop or a condition, which it does even if nothing wants one.
    fn is_left_over(&self, def: &NodeDef) -> bool {
        let is_control = |def: &NodeDef| ["Exit", "Merge", "While", "If", "Case"].iter().any(|it| def.op.ends_with(it));
        let source = def.input.first().and_then(|input| self.node(port(input).0));
        is_control(def) || def.op == "Identity" && def.name.contains('/') && source.is_some_and(is_control)
    }
}

impl<'a> Importer<'a> {
    pub fn new(graph: &'a GraphDef) -> Result<Self> {
        let functions = graph.library.iter().flat_map(|library| &library.function);
        Ok(Self {
            top: Scope::new(&graph.node)?,
            library: functions.filter_map(|it| Some((it.signature.as_ref()?.name.as_str(), it))).collect(),
            positions: FxHashMap::default(),
            initial_values: FxHashMap::default(),
            module: Module { producer: graph.versions.as_ref().map_or(0, |it| it.producer), ..Module::default() },
        })
    }

    pub fn select(self, selection: &Selection) -> Result<Model> {
        ensure!(selection.signature.is_none(), "a GraphDef has no signatures");
        let mut fetches = selection.fetches.clone();
        if fetches.is_empty() {
            for def in self.top.sinks() {
                let op = self.op(def)?;
                let count = self.results(&op)?.map_or(1, |results| results.len());
                fetches.extend((0..count).map(|index| format!("{}:{index}", def.name)));
            }
            ensure!(!fetches.is_empty(), "the graph has no node that looks like an output, so one must be fetched");
        }
        let known = selection.feeds.iter().filter(|name| self.top.node(port(name).0).is_some());
        let feeds = known.map(|name| Feed { key: name, tensor: name, ty: None }).collect();
        self.import(feeds, &fetches.iter().map(|name| (name.as_str(), name.as_str())).collect::<Vec<_>>())
    }

    /// `fetches` are pairs of a key and a tensor. Any other placeholder that they need becomes an input too.
    pub fn import<'b>(mut self, mut feeds: Vec<Feed<'b>>, fetches: &[(&'b str, &'b str)]) -> Result<Model>
    where
        'a: 'b,
    {
        let scope: Scope<'b> = self.top.clone();
        let roots: Vec<&str> = fetches.iter().map(|it| it.1).collect();
        if let Some(name) = roots.iter().find(|name| scope.node(port(name).0).is_none()) {
            bail!(
                "there is no node {name:?}; the outputs seem to be {}",
                some_of(scope.sinks().iter().map(|it| &it.name))
            );
        }
        let fed: FxHashSet<Port> = feeds.iter().map(|feed| port(feed.tensor)).collect();
        let needed = scope.ancestors(&roots, |port| fed.contains(&port)).0.into_iter().map(|index| &scope.defs[index]);
        let placeholders = needed.filter(|def| matches!(&*def.op, "Placeholder" | "PlaceholderV2"));
        feeds.extend(placeholders.map(|def| Feed { key: &def.name, tensor: &def.name, ty: None }));
        let (mut given, mut params) = (FxHashMap::default(), Vec::new());
        for feed in &feeds {
            let ty = feed.ty.clone().map_or_else(|| self.type_of_feed(port(feed.tensor)), Ok)?;
            params.push(self.module.value(ty));
            given.insert(port(feed.tensor), params[params.len() - 1]);
        }
        let entry = Region { params, ..self.region(&scope, given, &roots, &[])? };
        let mut pending = called_by(&entry);
        while let Some(name) = pending.pop() {
            if !self.module.functions.contains_key(&name) {
                let body = self.function(&name).map_err(|it| it.within(format_args!("the function {name:?}")))?;
                pending.extend(called_by(&body));
                self.module.functions.insert(name, Function { body, ..Function::default() });
            }
        }
        let inputs = feeds.iter().map(|feed| feed.key.into()).collect();
        Ok(Model { module: self.module, entry, inputs, outputs: fetches.iter().map(|it| it.0.into()).collect() })
    }

    fn type_of_feed(&self, (node, _, index): Port) -> Result<Type> {
        let op = self.op(self.top.node(node).ok_or_else(|| error!("there is no node {node:?}"))?)?;
        let dtype = self.results(&op)?.and_then(|results| results.get(index)?.2.dtype);
        let is_known = |shape: &Vec<i64>| !shape.is_empty() || self.module.producer >= SCALAR_PLACEHOLDERS;
        let shape = if op.kind.starts_with("tf.Placeholder") { op.shape("shape")?.filter(is_known) } else { None };
        Ok(Type { dtype, shape, ..Type::default() })
    }

    fn function(&mut self, name: &str) -> Result<Region> {
        let def = *self.library.get(name).ok_or_else(|| error!("it is not in the graph's library"))?;
        let signature = def.signature.as_ref().expect("it was found by its signature");
        let (mut given, mut params) = (FxHashMap::default(), Vec::new());
        for arg in &signature.input_arg {
            params.push(self.module.value(attributes::read_type(arg.r#type)?));
            given.insert((arg.name.as_str(), "", 0), params[params.len() - 1]);
        }
        let result = |name: &String| def.ret.get(name).map(String::as_str).ok_or_else(|| error!("{name:?} is not set"));
        let roots = signature.output_arg.iter().map(|arg| result(&arg.name)).collect::<Result<Vec<_>>>()?;
        let has_effect = |def: &&NodeDef| {
            let op = Op::new(&format!("tf.{}", def.op), Vec::new(), vec![Value(0)]);
            has_effects(&op) || matches!(&*def.op, "StatefulPartitionedCall" | "While" | "If" | "Case")
        };
        let effects = def.node_def.iter().filter(has_effect).map(|def| &def.name);
        let targets: Vec<String> = def.control_ret.values().chain(effects).map(|name| format!("^{name}")).collect();
        let targets: Vec<&str> = targets.iter().map(String::as_str).collect();
        Ok(Region { params, ..self.region(&Scope::new(&def.node_def)?, given, &roots, &targets)? })
    }

    fn region<'b>(
        &mut self,
        scope: &Scope<'b>,
        mut values: FxHashMap<Port<'b>, Value>,
        roots: &[&'b str],
        targets: &[&'b str],
    ) -> Result<Region>
    where
        'a: 'b,
    {
        let (needed, ports) = scope.ancestors(&[roots, targets].concat(), |port| values.contains_key(&port));
        let mut used = FxHashMap::<&str, BTreeSet<(&str, usize)>>::default();
        ports.into_iter().for_each(|(node, result, index)| _ = used.entry(node).or_default().insert((result, index)));
        let mut tokens: FxHashMap<&str, Value> = values.iter().map(|(port, &value)| (port.0, value)).collect();
        let mut nodes = Vec::new();
        for def in needed.iter().map(|&index| &scope.defs[index]) {
            let mut op = self.op(def)?;
            let results = match self.results(&op).map_err(|error| op.blame(error))? {
                Some(results) => results,
                None => guess_results(&mut op, &used.remove(def.name.as_str()).unwrap_or_default())?,
            };
            for (number, (name, index, ty)) in results.into_iter().enumerate() {
                op.results.push(self.module.value(ty));
                for port in [(def.name.as_str(), name, index), (&def.name, "", number)] {
                    values.entry(port).or_insert(op.results[number]);
                }
            }
            nodes.push(Node::new(&mut self.module, op, Vec::new()));
            tokens.insert(&def.name, nodes[nodes.len() - 1].token);
        }
        let find = |name: &str| {
            let found = if name.starts_with('^') { tokens.get(port(name).0) } else { values.get(&port(name)) };
            found.copied().ok_or_else(|| error!("there is no tensor {name:?}"))
        };
        for (node, &index) in nodes.iter_mut().zip(&needed) {
            for input in &scope.defs[index].input {
                let value = find(input).map_err(|error| node.op.blame(error))?;
                if input.starts_with('^') { &mut node.after } else { &mut node.op.operands }.push(value);
            }
            node.op = with_regions(&mut self.module, node.op.clone()).map_err(|error| node.op.blame(error))?;
        }
        let [yields, targets] =
            [roots, targets].map(|names| names.iter().map(|it| find(it)).collect::<Result<Vec<_>>>());
        raise(&mut self.module, nodes, yields?, &targets?)
    }

    /// The op without its operands and results. Attributes that start with `_` are hints to TensorFlow's runtime.
    fn op(&self, def: &NodeDef) -> Result<Op> {
        let position = self.positions.get(&std::ptr::from_ref(def)).copied();
        let mut op = Op { kind: format!("tf.{}", def.op), name: def.name.clone(), position, ..Op::default() };
        for (name, value) in def.attr.iter().filter(|(name, _)| !name.starts_with('_') || *name == DEAD) {
            let attr = attributes::read(value).map_err(|error| op.blame(error))?;
            op.attrs.insert(name.clone(), attr);
        }
        if let Some(array) = self.initial_values.get(def.name.as_str()).filter(|_| def.op.starts_with("Var")) {
            op.attrs.insert(INITIAL_VALUE.into(), Attr::Array(array.clone()));
        }
        if self.library.contains_key(def.op.as_str()) {
            op = Op::new(CALL, Vec::new(), Vec::new()).with("f", Attr::Function(def.op.clone())).instead_of(&op);
        }
        Ok(op)
    }

    fn results(&self, op: &Op) -> Result<Option<Vec<Named<'a>>>> {
        let callee = op.callee().filter(|_| !op.attrs.contains_key("Tout")).and_then(|name| self.library.get(name));
        match callee.and_then(|def| def.signature.as_ref()) {
            Some(callee) => {
                let results = callee.output_arg.iter().map(|it| Ok((&*it.name, 0, attributes::read_type(it.r#type)?)));
                results.collect::<Result<_>>().map(Some)
            }
            None => signature(&op.kind).map(|signature| signature.results(op)).transpose(),
        }
    }
}

/// For an op that may be the user's own: the results that other nodes use, of the type `T` if it has one.
fn guess_results<'a>(op: &mut Op, used: &BTreeSet<(&'a str, usize)>) -> Result<Vec<Named<'a>>> {
    let ty = if let Some(Attr::Type(ty)) = op.attrs.get("T") { ty.clone() } else { Type::default() };
    if used.iter().any(|it| !it.0.is_empty()) {
        let names = used.iter().map(|(name, index)| Attr::text(&format!("{name}:{index}")));
        op.attrs.insert(RESULT_NAMES.into(), Attr::List(names.collect()));
        return Ok(used.iter().map(|&(name, index)| (name, index, ty.clone())).collect());
    }
    let last = used.last().map(|it| it.1);
    ensure!(last.is_none_or(|last| last < MAX_UNKNOWN_RESULTS), "{op} has too many outputs");
    Ok(last.into_iter().flat_map(|last| 0..=last).map(|index| ("", index, ty.clone())).collect())
}

fn called_by(region: &Region) -> Vec<String> {
    let mut names = Vec::new();
    region.each_op(&mut |op| names.extend(op.callee().map(String::from)));
    names
}
