//! The reverse of raising: a region as a graph of nodes, whose control flow calls functions or is made of frames.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::canonical::{effectful_functions, is_effectful};
use crate::ir::{Attr, CASE, IF, INITIAL_VALUE, MAX_NESTING, Module, Op, Region, Type, Value, WHILE};
use crate::raise::Node;
use crate::{Array, DType, Model, Result, bail, ensure, error};

/// The most nodes that inlining may make.
const MAX_NODES: usize = 1 << 22;

/// How a converted model spells its control flow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loops {
    /// As regions in MLIR, and as While, If and Case in a GraphDef.
    #[default]
    Structured,
    /// As Enter, Merge, Switch, Exit and NextIteration, with every call inlined.
    Frames,
}

pub(crate) struct Graph {
    pub params: Vec<Value>,
    pub nodes: Vec<Node>,
    pub yields: Vec<Value>,
    /// The token of the last node with an effect.
    pub last_effect: Option<Value>,
}

pub(crate) struct Flattener {
    pub module: Module,
    pub functions: Vec<(String, Graph)>,
    loops: Loops,
    effectful: FxHashSet<String>,
    called: FxHashSet<String>,
    nodes: Vec<Node>,
    depth: usize,
    serial: usize,
}

/// Where the nodes of a region go.
#[derive(Clone, Default)]
struct Place {
    /// What stands here for each value.
    values: FxHashMap<Value, Value>,
    /// A token that is live just when the region runs, and once for each trip.
    pivot: Option<Value>,
    last_effect: Option<Value>,
}

impl Place {
    fn of(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|value| *self.values.get(value).unwrap_or(value)).collect()
    }
}

pub(crate) fn flatten(model: &Model, loops: Loops) -> Result<(Flattener, Graph)> {
    let (module, effectful) = (model.module.clone(), effectful_functions(&model.module));
    let (functions, called, nodes) = Default::default();
    let mut flattener = Flattener { module, functions, loops, effectful, called, nodes, depth: 0, serial: 0 };
    let graph = flattener.graph(&model.entry)?;
    Ok((flattener, graph))
}

impl Flattener {
    fn graph(&mut self, region: &Region) -> Result<Graph> {
        let (outer, mut place) = (std::mem::take(&mut self.nodes), Place::default());
        let yields = self.region(region, &region.params, &mut place)?;
        let nodes = std::mem::replace(&mut self.nodes, outer);
        Ok(Graph { params: region.params.clone(), nodes, yields, last_effect: place.last_effect })
    }

    fn region(&mut self, region: &Region, arguments: &[Value], place: &mut Place) -> Result<Vec<Value>> {
        self.depth += 1;
        ensure!(
            self.depth <= MAX_NESTING,
            "calls and regions nest over {MAX_NESTING} deep, or a function calls itself"
        );
        ensure!(self.nodes.len() <= MAX_NODES, "the graph would have over {MAX_NODES} nodes");
        ensure!(region.params.len() == arguments.len(), "a region has the wrong number of parameters");
        place.values.extend(region.params.iter().copied().zip(arguments.iter().copied()));
        for op in &region.ops {
            let results = self.op(op, place)?;
            ensure!(results.len() == op.results.len(), "{op} has the wrong number of results");
            place.values.extend(op.results.iter().copied().zip(results));
        }
        self.depth -= 1;
        Ok(place.of(&region.yields))
    }

    fn push(&mut self, op: Op, after: impl IntoIterator<Item = Value>) -> Value {
        self.nodes.push(Node::new(&mut self.module, op, after.into_iter().collect()));
        self.nodes[self.nodes.len() - 1].token
    }

    /// Adds a node whose results are like its first operand, and gives them and its token.
    fn pass(&mut self, kind: &str, operands: &[Value], after: impl IntoIterator<Item = Value>) -> (Vec<Value>, Value) {
        let mut results = self.module.values_like(&vec![operands[0]; if kind == "tf.Switch" { 2 } else { 1 }]);
        results.extend((kind == "tf.Merge").then(|| self.module.value(Type::of(DType::I32))));
        (results.clone(), self.push(Op::new(kind, operands.to_vec(), results), after))
    }

    fn constant(&mut self, array: Array, after: impl IntoIterator<Item = Value>) -> Value {
        let mut ops = Vec::new();
        let value = self.module.constant(&mut ops, array);
        self.push(ops.remove(0), after);
        value
    }

    fn unique(&mut self, stem: &str) -> String {
        loop {
            self.serial += 1;
            let name = format!("{stem}_{}", self.serial);
            if !self.module.functions.contains_key(&name) {
                return name;
            }
        }
    }

    fn op(&mut self, op: &Op, place: &mut Place) -> Result<Vec<Value>> {
        let (is_ordered, operands) = (is_effectful(op, &self.effectful), place.of(&op.operands));
        let callee = op.callee().map(|name| self.module.functions.get(name).map(|it| it.body.clone()));
        let callee = callee.map(|body| body.ok_or_else(|| op.blame(error!("its function has no body")))).transpose()?;
        let is_control =
            matches!((&*op.kind, op.regions.len(), operands.len()), (WHILE, 2, _) | (IF, 2, 1) | (CASE, 1.., 1));
        ensure!(is_control || op.regions.is_empty(), "{op} has regions, which a graph cannot hold");
        let mut new = Op { operands, attrs: op.attrs.clone(), ..Op::new(&op.kind, vec![], vec![]).instead_of(op) };
        new.results = op.results.iter().map(|&it| self.module.value(self.module.ty(it).clone())).collect();
        match (self.loops, callee) {
            (Loops::Frames, Some(body)) => return self.region(&body, &new.operands, place),
            (Loops::Frames, _) if op.kind == WHILE => return self.frame(op, is_ordered, place),
            (Loops::Frames, _) if is_control => return self.branches(op, &op.regions, 0, is_ordered, place),
            (_, Some(body)) if self.called.insert(op.function("f")?.into()) => {
                let graph = self.graph(&body)?;
                self.functions.push((op.function("f")?.into(), graph));
            }
            _ if is_control => self.outline(op, &mut new, place)?,
            _ => {}
        }
        let initial = new.attrs.remove(INITIAL_VALUE);
        if op.kind == "tf.VarHandleOp" && op.text("shared_name", "")?.is_empty() {
            new.attrs.insert("shared_name".into(), Attr::text(&self.unique("variable")));
        }
        if op.kind == "tf.Assert" && new.operands.len() == 1 {
            new.operands.push(new.operands[0]);
        }
        let (results, after) = (
            new.results[..op.results.len()].to_vec(),
            place.pivot.into_iter().chain(place.last_effect.filter(|_| is_ordered)),
        );
        let token = self.push(new, after);
        if is_ordered {
            place.last_effect = Some(token);
        }
        if let (Some(Attr::Array(array)), &[handle]) = (initial, &results[..]) {
            let value = self.constant(array, place.pivot);
            let assign = Op::new("tf.AssignVariableOp", vec![handle, value], Vec::new());
            place.last_effect = Some(self.push(assign, place.last_effect));
        }
        Ok(results)
    }

    /// Makes each region a function, which also takes the outer values that any of them uses.
    fn outline(&mut self, op: &Op, new: &mut Op, place: &Place) -> Result<()> {
        let captured = Op { operands: Vec::new(), ..op.clone() }.uses();
        let mut names = Vec::new();
        for (index, region) in op.regions.iter().enumerate() {
            let mut region = Region { params: [&region.params[..], &captured].concat(), ..region.clone() };
            if op.kind == WHILE && index == 1 {
                region.yields.extend(&captured);
            }
            let (name, graph) = (self.unique("region"), self.graph(&region)?);
            names.push(Attr::Function(name.clone()));
            self.functions.push((name, graph));
        }
        new.operands.extend(place.of(&captured));
        new.kind = op.kind.replace("Region", "");
        new.attrs = match &*op.kind {
            CASE => vec![("branches".into(), Attr::List(names))],
            IF => ["then_branch".into(), "else_branch".into()].into_iter().zip(names).collect(),
            _ => ["cond".into(), "body".into()].into_iter().zip(names).collect(),
        }
        .into_iter()
        .collect();
        if op.kind == WHILE {
            new.results.extend(self.module.values_like(&captured));
        }
        Ok(())
    }

    /// A scalar `bool` for a condition, which an If or a While takes in any type.
    fn predicate(&mut self, value: Value, after: Option<Value>) -> Value {
        let flag = self.module.value(Type::of(DType::Bool));
        self.push(Op::new("tf.ToBool", vec![value], vec![flag]), after);
        flag
    }

    /// Runs the first of `regions`, which is number `first` of a Case, or else one of the others.
    fn branches(
        &mut self,
        op: &Op,
        regions: &[Region],
        first: i64,
        is_ordered: bool,
        place: &mut Place,
    ) -> Result<Vec<Value>> {
        let [region, others @ ..] = regions else { bail!("{op} has no regions") };
        if others.is_empty() {
            return self.region(region, &[], place);
        }
        ensure!(first < MAX_NESTING as i64, "{op} has too many branches for Switch nodes");
        let mut predicate = place.of(&op.operands)[0];
        if op.kind == CASE {
            let operands = vec![predicate, self.constant(Array::scalar(DType::I32, first), place.pivot)];
            predicate = self.module.value(Type::of(DType::Bool));
            self.push(Op::new("tf.Equal", operands, vec![predicate]), None);
        }
        let predicate = self.predicate(predicate, place.pivot);
        let (pivots, _) = self.pass("tf.Switch", &[predicate, predicate], place.last_effect.filter(|_| is_ordered));
        let used = op.uses();
        let switched: Vec<_> =
            place.of(&used).iter().map(|&it| self.pass("tf.Switch", &[it, predicate], None).0).collect();
        let mut sides = Vec::new();
        for side in [1, 0] {
            let values = used.iter().zip(&switched).map(|(&value, ports)| (value, ports[side])).collect();
            let (pivot, token) = self.pass("tf.Identity", &[pivots[side]], None);
            let mut inner = Place { values, pivot: Some(token), last_effect: None };
            let mut yields = if side == 1 {
                self.region(region, &[], &mut inner)?
            } else {
                self.branches(op, others, first + 1, is_ordered, &mut inner)?
            };
            yields.extend(is_ordered.then(|| self.pass("tf.Identity", &pivot, inner.last_effect).0[0]));
            sides.push(yields);
        }
        let mut merged: Vec<_> =
            sides[0].iter().zip(&sides[1]).map(|(&a, &b)| self.pass("tf.Merge", &[a, b], None)).collect();
        if let Some((_, token)) = merged.pop_if(|_| is_ordered) {
            place.last_effect = Some(token);
        }
        Ok(merged.into_iter().map(|it| it.0[0]).collect())
    }

    /// The loop also carries a flag, which orders the effects of its trips and is the pivot of its regions.
    fn frame(&mut self, op: &Op, is_ordered: bool, place: &mut Place) -> Result<Vec<Value>> {
        let (name, captured) = (self.unique("loop"), Op { operands: Vec::new(), ..op.clone() }.uses());
        let before = place.pivot.into_iter().chain(place.last_effect.filter(|_| is_ordered));
        let flag = self.constant(Array::scalar(DType::Bool, 1), before);
        let enter = |this: &mut Self, value: Value, is_constant: bool| {
            let results = this.module.values_like(&[value]);
            let op = Op::new("tf.Enter", vec![value], results.clone()).with("frame_name", Attr::text(&name));
            this.push(op.with("is_constant", Attr::Bool(is_constant)), place.pivot);
            results[0]
        };
        let values =
            captured.iter().zip(place.of(&captured)).map(|(&it, outer)| (it, enter(self, outer, true))).collect();
        let first = [place.of(&op.operands), vec![flag]].concat();
        let next = self.module.values_like(&first);
        let mut merges = Vec::new();
        for (&first, &next) in first.iter().zip(&next) {
            let entered = enter(self, first, false);
            merges.push(self.pass("tf.Merge", &[entered, next], None));
        }
        let (count, carried) = (op.operands.len(), merges.iter().map(|it| it.0[0]).collect::<Vec<_>>());
        let mut inner = Place { values, pivot: Some(merges[count].1), last_effect: None };
        let test = self.region(&op.regions[0], &carried[..count], &mut inner)?;
        let test = self.predicate(*test.first().ok_or_else(|| error!("{op} yields no condition"))?, inner.pivot);
        let test = self.pass("tf.LoopCond", &[test], inner.last_effect.take()).0[0];
        let ports: Vec<Vec<Value>> = carried.iter().map(|&it| self.pass("tf.Switch", &[it, test], None).0).collect();
        let taken: Vec<_> = ports.iter().map(|ports| self.pass("tf.Identity", &[ports[1]], None)).collect();
        let carried: Vec<Value> = taken.iter().map(|it| it.0[0]).collect();
        inner.pivot = Some(taken[count].1);
        let yields = [self.region(&op.regions[1], &carried[..count], &mut inner)?, vec![carried[count]]].concat();
        ensure!(yields.len() == next.len(), "{op} yields the wrong number of values");
        for (index, (value, next)) in yields.into_iter().zip(next).enumerate() {
            let after = inner.pivot.into_iter().chain(inner.last_effect.filter(|_| index == count));
            self.push(Op::new("tf.NextIteration", vec![value], vec![next]), after);
        }
        let exits: Vec<_> = ports.iter().map(|ports| self.pass("tf.Exit", &[ports[0]], None)).collect();
        if is_ordered {
            place.last_effect = Some(exits[count].1);
        }
        Ok(exits[..count].iter().map(|it| it.0[0]).collect())
    }
}
