//! Raises a dataflow graph, whose control flow is Enter, Merge, Switch, Exit and NextIteration, to a region.

mod conditions;
mod frames;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use crate::ir::{Module, Op, Region, Type, Value};
use crate::{Result, error};

/// An op in a graph that has no order but that of its edges.
#[derive(Clone)]
pub(crate) struct Node {
    pub op: Op,
    /// Stands for the node having run.
    pub token: Value,
    /// The tokens or values that it waits for, besides those that it uses.
    pub after: Vec<Value>,
}

impl Node {
    pub fn new(module: &mut Module, op: Op, after: Vec<Value>) -> Self {
        Self { op, token: module.value(Type::control()), after }
    }

    /// The kind, with the forms for references named as the plain ones.
    fn role(&self) -> &str {
        let kind = self.op.short_kind();
        kind.strip_prefix("Ref").unwrap_or(kind)
    }

    fn needs(&self) -> Vec<Value> {
        [self.op.uses(), self.after.clone()].concat()
    }

    fn gives(&self) -> impl Iterator<Item = Value> {
        self.op.results.iter().copied().chain([self.token])
    }
}

/// Keeps what `yields` and `targets` depend on. Values that no node defines come from outside.
pub(crate) fn raise(module: &mut Module, nodes: Vec<Node>, yields: Vec<Value>, targets: &[Value]) -> Result<Region> {
    let nodes = sorted(pruned(nodes, &[&yields, targets].concat()))?;
    let nodes = frames::collapse(module, nodes, &yields)?;
    conditions::structure(module, nodes, yields)
}

fn definers<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> FxHashMap<Value, usize> {
    nodes.into_iter().enumerate().flat_map(|(index, node)| node.gives().map(move |value| (value, index))).collect()
}

fn pruned(nodes: Vec<Node>, roots: &[Value]) -> Vec<Node> {
    let (definers, mut is_needed, mut pending) = (definers(&nodes), vec![false; nodes.len()], roots.to_vec());
    while let Some(value) = pending.pop() {
        if let Some(&index) = definers.get(&value).filter(|&&index| !is_needed[index]) {
            is_needed[index] = true;
            pending.extend(nodes[index].needs());
        }
    }
    nodes.into_iter().zip(is_needed).filter_map(|(node, is_needed)| is_needed.then_some(node)).collect()
}

/// Puts each node after those that it needs, but for the back edges of loops, and otherwise keeps their order.
fn sorted(nodes: Vec<Node>) -> Result<Vec<Node>> {
    let definers = definers(&nodes);
    let sources = |node: &Node| -> Vec<usize> {
        let is_forward = |&source: &usize| node.role() != "Merge" || nodes[source].role() != "NextIteration";
        node.needs().iter().filter_map(|value| definers.get(value).copied()).filter(is_forward).collect()
    };
    let (mut users, mut waiting) = (vec![Vec::new(); nodes.len()], vec![0; nodes.len()]);
    for (index, node) in nodes.iter().enumerate() {
        for source in sources(node) {
            users[source].push(index);
            waiting[index] += 1;
        }
    }
    let mut ready: BinaryHeap<_> = (0..nodes.len()).filter(|&index| waiting[index] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &user in &users[index] {
            waiting[user] -= 1;
            ready.extend((waiting[user] == 0).then_some(Reverse(user)));
        }
    }
    if let Some(mut index) = waiting.iter().position(|&count| count > 0) {
        // Going back from any node that is stuck ends in the cycle.
        let mut is_seen = vec![false; nodes.len()];
        while !std::mem::replace(&mut is_seen[index], true) {
            index = sources(&nodes[index]).into_iter().find(|&source| waiting[source] > 0).unwrap_or(index);
        }
        return Err(nodes[index].op.blame(error!("it is in a cycle that no NextIteration closes")));
    }
    let mut nodes: Vec<_> = nodes.into_iter().map(Some).collect();
    Ok(order.into_iter().filter_map(|index| nodes[index].take()).collect())
}

/// Passes a value on. It reads a reference unless the result is one too.
fn identity(module: &Module, from: Value, to: Value) -> Op {
    Op::new(if module.ty(to).is_ref { "tf.RefIdentity" } else { "tf.Identity" }, vec![from], vec![to])
}
