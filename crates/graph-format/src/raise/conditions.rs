//! Turns Switch and Merge nodes into conditionals.
//!
//! Each node gets a guard: the outcomes of the predicates under which it runs. Scheduling then gathers the nodes that are
//! ready and share a predicate into one conditional. A value that a later conditional needs comes out as a result, which
//! is dead if the other branch ran. Gradients have that form.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Node, definers, identity, sorted};
use crate::ir::{IF, MAX_NESTING, Module, Op, Region, Type, Value};
use crate::{Array, DType, Result, ensure, error};

/// A predicate comes after those under which it is computed.
type Guard = Vec<(Value, bool)>;

/// A Merge here has a value for each outcome, true first, of its guard's last predicate.
struct Guarded {
    node: Node,
    guard: Guard,
}

pub(super) fn structure(module: &mut Module, nodes: Vec<Node>, yields: Vec<Value>) -> Result<Region> {
    let mut guards = Guards { module, of: FxHashMap::default(), origins: FxHashMap::default(), nodes: Vec::new() };
    for node in sorted(nodes)? {
        let culprit = Op::new(&node.op.kind, vec![], vec![]).instead_of(&node.op);
        guards.add(node).map_err(|error| culprit.blame(error))?;
    }
    for &value in &yields {
        guards.require(value)?;
    }
    Ok(schedule(guards.module, guards.nodes, 0, yields))
}

struct Guards<'a> {
    module: &'a mut Module,
    /// Nothing for a value that is dead on every path. One that is missing is always live.
    of: FxHashMap<Value, Option<Guard>>,
    /// The value that another merely passes on, so that one predicate has one name.
    origins: FxHashMap<Value, Value>,
    nodes: Vec<Guarded>,
}

impl Guards<'_> {
    fn of(&self, value: Value) -> Option<Guard> {
        self.of.get(&value).cloned().unwrap_or(Some(Vec::new()))
    }

    fn origin(&self, value: Value) -> Value {
        *self.origins.get(&value).unwrap_or(&value)
    }

    fn joint(&self, values: impl IntoIterator<Item = Value>) -> Option<Guard> {
        values.into_iter().try_fold(Vec::new(), |guard, value| self.of(value)?.into_iter().try_fold(guard, extended))
    }

    fn place(&mut self, node: Node, guard: Option<Guard>) {
        if guard.as_ref().is_none_or(|guard| !guard.is_empty()) {
            self.of.extend(node.gives().map(|value| (value, guard.clone())));
        }
        if node.op.kind == "tf.Identity"
            && let ([from], [to]) = (&node.op.operands[..], &node.op.results[..])
            && !self.module.ty(*from).is_ref
        {
            self.origins.insert(*to, self.origin(*from));
        }
        self.nodes.extend(guard.map(|guard| Guarded { node, guard }));
    }

    fn place_op(&mut self, op: Op, after: &[Value], guard: Option<Guard>) {
        let node = Node::new(self.module, op, after.to_vec());
        self.place(node, guard);
    }

    fn constant(&mut self, array: Array, guard: Option<Guard>) -> Value {
        let mut ops = Vec::new();
        let value = self.module.constant(&mut ops, array);
        self.place_op(ops.remove(0), &[], guard);
        value
    }

    fn add(&mut self, node: Node) -> Result<()> {
        match node.role() {
            "Switch" | "_SwitchN" => self.switch(node)?,
            "Merge" => self.merge(node)?,
            "ControlTrigger" => self.place(Node { op: Op::new("tf.NoOp", vec![], vec![]), ..node }, Some(Vec::new())),
            _ => {
                let guard = self.joint(node.needs());
                ensure!(guard.iter().flatten().count() <= MAX_NESTING, "conditions nest over {MAX_NESTING} deep");
                self.place(node, guard);
            }
        }
        Ok(())
    }

    fn switch(&mut self, node: Node) -> Result<()> {
        let (is_indexed, results) = (node.role() == "_SwitchN", node.op.results.clone());
        let &[data, selector] = &node.op.operands[..] else { return Err(error!("it must have two inputs")) };
        ensure!(results.len() == 2 || is_indexed && results.len() <= MAX_NESTING, "it has {} outputs", results.len());
        let (mut guard, token) = (self.joint([selector].into_iter().chain(node.needs())), node.token);
        let after = [token, data, selector];
        self.place(Node { op: Op::new("tf.NoOp", vec![], vec![]), ..node }, guard.clone());
        for (index, &result) in results.iter().enumerate() {
            let mut own = guard.clone();
            if index + 1 < results.len() {
                let mut predicate = self.origin(selector);
                if is_indexed {
                    let number = self.constant(Array::scalar(DType::I32, index as i64), Some(Vec::new()));
                    predicate = self.module.value(Type::of(DType::Bool));
                    self.place_op(Op::new("tf.Equal", vec![selector, number], vec![predicate]), &[], self.of(selector));
                }
                own = own.and_then(|it| extended(it, (predicate, is_indexed)));
                guard = guard.and_then(|it| extended(it, (predicate, !is_indexed)));
            }
            self.place_op(identity(self.module, data, result), &after, own);
        }
        Ok(())
    }

    fn merge(&mut self, node: Node) -> Result<()> {
        ensure!(node.op.results.len() == 2, "it must have two outputs");
        let live = node.op.operands.iter().zip(0..).filter(|(value, _)| self.of(**value).is_some());
        let (values, indices): (Vec<Value>, Vec<i64>) = live.map(|(&value, index)| (value, index)).unzip();
        if values.is_empty() {
            self.place(node, None);
            return Ok(());
        }
        let number = |(&value, index)| self.constant(Array::scalar(DType::I32, index), self.of(value));
        let indices = values.iter().zip(indices).map(number).collect();
        let (result, index_result) = (node.op.results[0], node.op.results[1]);
        let (value, index) = (self.join(values, result)?, self.join(indices, index_result)?);
        self.place_op(identity(self.module, index, index_result), &[], self.of(index));
        self.place(Node { op: identity(self.module, value, result).instead_of(&node.op), ..node }, self.of(value));
        Ok(())
    }

    /// The one of `values` that is live, with the type of `like`.
    fn join(&mut self, values: Vec<Value>, like: Value) -> Result<Value> {
        if let [only] = values[..] {
            return Ok(only);
        }
        let guard_of = |this: &Self, value| this.of(value).unwrap_or_default();
        let unclear = || error!("its inputs are not the two sides of one Switch");
        let guards: Vec<Guard> = values.iter().map(|&value| guard_of(self, value)).collect();
        let divides = |&&(predicate, side): &&(Value, bool)| {
            guards.iter().all(|guard| guard.iter().any(|it| it.0 == predicate))
                && guards.iter().any(|guard| guard.contains(&(predicate, !side)))
        };
        let predicate = guards[0].iter().find(divides).ok_or_else(unclear)?.0;
        let (yes, no) = values.iter().partition(|&&value| guard_of(self, value).contains(&(predicate, true)));
        let sides = [self.join(yes, like)?, self.join(no, like)?];
        let [common, other]: [Guard; 2] =
            sides.map(|side| guard_of(self, side).into_iter().filter(|it| it.0 != predicate).collect());
        if common.len() != other.len() || !common.iter().all(|it| other.contains(it)) {
            return Err(unclear());
        }
        let result = self.module.value(self.module.ty(like).unshaped());
        let node = Node::new(self.module, Op::new("tf.Merge", sides.to_vec(), vec![result]), Vec::new());
        self.nodes.push(Guarded { node, guard: [&common[..], &[(predicate, true)]].concat() });
        self.of.insert(result, Some(common));
        Ok(result)
    }

    /// Makes it an error to run a path on which the value is dead.
    fn require(&mut self, value: Value) -> Result<()> {
        let guard = self.of(value).ok_or_else(|| error!("a fetched value is dead on every path"))?;
        for (index, &(predicate, side)) in guard.iter().enumerate() {
            let elsewhere = Some([&guard[..index], &[(predicate, !side)]].concat());
            let no = self.constant(Array::scalar(DType::Bool, 0), elsewhere.clone());
            let op = Op { name: "fetched_value_is_live".into(), ..Op::new("tf.Assert", vec![no, no], vec![]) };
            self.place_op(op, &[], elsewhere);
        }
        Ok(())
    }
}

fn extended(mut guard: Guard, outcome: (Value, bool)) -> Option<Guard> {
    match guard.iter().find(|it| it.0 == outcome.0) {
        Some(known) if known.1 != outcome.1 => return None,
        Some(_) => {}
        None => guard.push(outcome),
    }
    Some(guard)
}

/// The nodes that wait for nothing, by the next predicate of their guards.
struct Worklist {
    predicates: Vec<Option<Value>>,
    users: Vec<Vec<usize>>,
    waiting: Vec<usize>,
    ready: BTreeMap<Option<Value>, BinaryHeap<Reverse<usize>>>,
}

impl Worklist {
    fn pop(&mut self, predicate: Option<Value>) -> Option<usize> {
        let next = self.ready.get_mut(&predicate)?.pop();
        if next.is_none() {
            self.ready.remove(&predicate);
        }
        next.map(|it| it.0)
    }

    fn offer(&mut self, index: usize) {
        if self.waiting[index] == 0 {
            self.ready.entry(self.predicates[index]).or_default().push(Reverse(index));
        }
    }

    fn finish(&mut self, index: usize) {
        for user in std::mem::take(&mut self.users[index]) {
            self.waiting[user] -= 1;
            self.offer(user);
        }
    }
}

/// Orders nodes whose guards agree in their first `depth` outcomes.
fn schedule(module: &mut Module, nodes: Vec<Guarded>, depth: usize, yields: Vec<Value>) -> Region {
    let definers = definers(nodes.iter().map(|it| &it.node));
    let predicates = nodes.iter().map(|it| it.guard.get(depth).map(|it| it.0)).collect();
    let (users, waiting) = (vec![Vec::new(); nodes.len()], vec![0; nodes.len()]);
    let mut work = Worklist { predicates, users, waiting, ready: BTreeMap::new() };
    let uses = |it: &Guarded| it.node.op.uses().into_iter().chain(it.guard[depth..].iter().map(|it| it.0)).collect();
    let uses: Vec<Vec<Value>> = nodes.iter().map(uses).collect();
    let mut uses_left = FxHashMap::<Value, usize>::default();
    uses.iter().flatten().chain(&yields).for_each(|&value| *uses_left.entry(value).or_default() += 1);
    for (index, it) in nodes.iter().enumerate() {
        for &source in uses[index].iter().chain(&it.node.after).filter_map(|value| definers.get(value)) {
            work.users[source].push(index);
            work.waiting[index] += 1;
        }
        work.offer(index);
    }
    let mut nodes: Vec<Option<Guarded>> = nodes.into_iter().map(Some).collect();
    let (mut ops, mut exported) = (Vec::new(), FxHashMap::<Value, Value>::default());
    while let Some(&predicate) = work.ready.keys().next() {
        let rename = |value| *exported.get(&value).unwrap_or(&value);
        let (mut group, mut merges, mut held) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(index) = work.pop(predicate) {
            let mut it = nodes[index].take().expect("a node is ready once");
            uses[index].iter().for_each(|value| *uses_left.entry(*value).or_insert(1) -= 1);
            it.node.op.replace_uses(&rename);
            it.guard.iter_mut().for_each(|outcome| outcome.0 = rename(outcome.0));
            if it.node.op.kind == "tf.Merge" && it.guard.len() == depth + 1 {
                merges.push(it.node.op);
                held.push(index);
            } else {
                group.push(it);
                work.finish(index);
            }
        }
        held.into_iter().for_each(|index| work.finish(index));
        let Some(predicate) = predicate.map(rename) else {
            ops.extend(group.into_iter().map(|it| it.node.op).filter(|op| op.kind != "tf.NoOp"));
            continue;
        };
        let is_wanted = |value: &Value| uses_left.get(value).is_some_and(|&count| count > 0);
        let wanted: FxHashSet<Value> = group.iter().flat_map(|it| it.node.gives()).filter(is_wanted).collect();
        ops.push(conditional(module, predicate, group, merges, depth, &wanted, &mut exported));
    }
    Region { params: Vec::new(), ops, yields: yields.iter().map(|it| *exported.get(it).unwrap_or(it)).collect() }
}

fn conditional(
    module: &mut Module,
    predicate: Value,
    group: Vec<Guarded>,
    merges: Vec<Op>,
    depth: usize,
    wanted: &FxHashSet<Value>,
    exported: &mut FxHashMap<Value, Value>,
) -> Op {
    let mut results: Vec<Value> = merges.iter().map(|merge| merge.results[0]).collect();
    let mut yields = [0, 1].map(|side| merges.iter().map(|merge| merge.operands[side]).collect::<Vec<_>>());
    let (mut members, mut dead) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
    for it in group {
        let side = usize::from(!it.guard[depth].1);
        for &value in it.node.op.results.iter().filter(|value| wanted.contains(value)) {
            results.extend(module.values_like(&[value]));
            exported.insert(value, results[results.len() - 1]);
            yields[side].push(value);
            yields[1 - side].push(module.dead(&mut dead[1 - side], value));
        }
        members[side].push(it);
    }
    let mut regions = Vec::new();
    for ((members, yields), dead) in members.into_iter().zip(yields).zip(dead) {
        let mut region = schedule(module, members, depth + 1, yields);
        region.ops.extend(dead);
        regions.push(region);
    }
    Op::new(IF, vec![predicate], results).with_regions(regions)
}
