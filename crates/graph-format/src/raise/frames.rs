//! Turns each frame into one node that is a loop, the innermost first.
//!
//! A frame's Merge nodes are what the loop carries. The condition is what LoopCond needs of them, the body what the
//! NextIteration nodes need, and what the Exit nodes need is computed after the loop.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Node, conditions, definers, identity};
use crate::ir::{MAX_NESTING, Module, Op, Region, Value, WHILE};
use crate::signatures::has_effects;
use crate::{Result, bail, ensure, error};

#[derive(Default)]
struct Frame {
    name: String,
    parent: usize,
    depth: usize,
    nodes: Vec<Node>,
    /// The result of each Enter, and whether it holds for every trip.
    entries: Vec<(Value, bool)>,
}

/// Takes sorted nodes.
pub(super) fn collapse(module: &mut Module, nodes: Vec<Node>, yields: &[Value]) -> Result<Vec<Node>> {
    let mut frames = vec![Frame::default()];
    let (mut homes, mut children) = (FxHashMap::<Value, usize>::default(), FxHashMap::default());
    let defined = definers(&nodes);
    for mut node in nodes {
        let blame = |node: &Node, problem: &str| Err(node.op.blame(error!("malformed frame: {problem}")));
        let home_of = |value| homes.get(&value).copied().or((!defined.contains_key(&value)).then_some(0));
        let mut sources = node.needs().into_iter().filter_map(home_of);
        let home = sources.next().unwrap_or(0);
        if sources.any(|other| other != home) {
            return blame(&node, "its inputs are in different frames");
        }
        let role = node.role().to_owned();
        let is_unary = matches!(&*role, "Enter" | "Exit" | "NextIteration" | "LoopCond");
        if is_unary && (node.op.operands.len(), node.op.results.len()) != (1, 1) {
            return blame(&node, "it must have one input and one output");
        }
        let result_home = match &*role {
            "Enter" => {
                let name = node.op.text("frame_name", None).map_err(|it| node.op.blame(it))?.to_owned();
                let child = *children.entry((home, name.clone())).or_insert(frames.len());
                if child == frames.len() {
                    let depth = frames[home].depth + 1;
                    ensure!(depth <= MAX_NESTING, "loops nest over {MAX_NESTING} deep");
                    frames.push(Frame { name, parent: home, depth, ..Frame::default() });
                }
                frames[child].entries.push((node.op.results[0], node.op.flag("is_constant", false)?));
                node.op = identity(module, node.op.operands[0], node.op.results[0]).instead_of(&node.op);
                child
            }
            "Exit" | "NextIteration" | "LoopCond" if home == 0 => return blame(&node, "no Enter leads to it"),
            "Exit" => frames[home].parent,
            _ => home,
        };
        homes.extend(node.gives().map(|value| (value, result_home)));
        frames[home].nodes.push(node);
    }
    if let Some(&home) = yields.iter().filter_map(|value| homes.get(value)).find(|&&home| home != 0) {
        bail!("a fetched value is inside the loop {:?}, and no Exit brings it out", frames[home].name);
    }
    while let Some(frame) = frames.pop_if(|frame| frame.depth > 0) {
        let nodes = Loop::new(&frame).and_then(|it| it.build(module));
        let nodes = nodes.map_err(|error| error.within(format_args!("malformed frame {:?}", frame.name)))?;
        frames[frame.parent].nodes.extend(nodes);
    }
    Ok(frames.swap_remove(0).nodes)
}

struct Loop<'a> {
    frame: &'a Frame,
    definers: FxHashMap<Value, usize>,
    condition: Value,
    /// What each Merge gives, starts from, and goes on with.
    carried: Vec<Value>,
    first: Vec<Value>,
    next: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Condition,
    Body,
    After,
}

impl<'a> Loop<'a> {
    fn new(frame: &'a Frame) -> Result<Self> {
        let mut conditions = frame.nodes.iter().filter(|node| node.role() == "LoopCond");
        let condition = conditions.next().ok_or_else(|| error!("it has no LoopCond"))?.op.results[0];
        if let Some(second) = conditions.next() {
            return Err(second.op.blame(error!("it is the second LoopCond")));
        }
        let definers = definers(&frame.nodes);
        let is_back = |value: &Value| definers.get(value).is_some_and(|&it| frame.nodes[it].role() == "NextIteration");
        let mut once: FxHashSet<Value> = frame.entries.iter().filter(|it| !it.1).map(|it| it.0).collect();
        once.extend(frame.nodes.iter().flat_map(|node| &node.op.results).filter(|it| is_back(it)));
        let (mut carried, mut first, mut next) = (Vec::new(), Vec::new(), Vec::new());
        for node in frame.nodes.iter().filter(|node| node.op.uses().iter().any(|it| once.contains(it))) {
            let (start, back) = match node.op.operands[..] {
                [start, back] | [back, start] if is_back(&back) && !definers.contains_key(&start) => (start, back),
                _ => {
                    return Err(node.op.blame(error!("an Enter that is not constant must merge with a NextIteration")));
                }
            };
            ensure!(node.role() == "Merge" && !node.op.results.is_empty(), "{} is not a Merge", node.op);
            carried.push(node.op.results[0]);
            first.push(start);
            next.push(back);
        }
        Ok(Self { frame, definers, condition, carried, first, next })
    }

    fn build(&self, module: &mut Module) -> Result<Vec<Node>> {
        let (header, test) = self.region(module, Part::Condition, &[self.condition], &FxHashSet::default())?;
        let (_, body) = self.region(module, Part::Body, &self.next, &header)?;
        let results = module.values_like(&self.carried);
        let exits: Vec<&Node> = self.frame.nodes.iter().filter(|node| node.role() == "Exit").collect();
        let mut leaving: Vec<Value> = exits.iter().map(|exit| exit.op.operands[0]).collect();
        let (_, mut nodes) = self.extract(module, Part::After, &results, &mut leaving, &header)?;
        let op = Op::new(WHILE, self.first.clone(), results).with_regions(vec![test, body]);
        let entries = self.frame.entries.iter().map(|entry| entry.0).collect();
        let whole = Node::new(module, Op { name: self.frame.name.clone(), ..op }, entries);
        for (exit, value) in exits.into_iter().zip(leaving) {
            let op = identity(module, value, exit.op.results[0]).instead_of(&exit.op);
            nodes.push(Node { op, token: exit.token, after: vec![whole.token] });
        }
        nodes.push(whole);
        Ok(nodes)
    }

    fn region(
        &self,
        module: &mut Module,
        part: Part,
        yields: &[Value],
        header: &FxHashSet<usize>,
    ) -> Result<(FxHashSet<usize>, Region)> {
        let (params, mut yields) = (module.values_like(&self.carried), yields.to_vec());
        let (members, nodes) = self.extract(module, part, &params, &mut yields, header)?;
        Ok((members, Region { params, ..conditions::structure(module, nodes, yields)? }))
    }

    /// Copies the nodes that `roots` need, with `params` for the carried values, and renames `roots` to match.
    fn extract(
        &self,
        module: &mut Module,
        part: Part,
        params: &[Value],
        roots: &mut [Value],
        header: &FxHashSet<usize>,
    ) -> Result<(FxHashSet<usize>, Vec<Node>)> {
        let mut renamed: FxHashMap<Value, Value> = self.carried.iter().copied().zip(params.iter().copied()).collect();
        let (mut members, mut pending) = (FxHashSet::default(), roots.to_vec());
        let mut originals = Vec::new();
        while let Some(value) = pending.pop() {
            let Some(&index) = self.definers.get(&value) else { continue };
            let node = &self.frame.nodes[index];
            if node.op.results.first().is_some_and(|it| renamed.contains_key(it)) {
                ensure!(node.op.results.get(1) != Some(&value), "the index of the loop's {} is used", node.op);
                continue;
            }
            let mut op = node.op.clone();
            if node.role() == "Switch" && op.operands.get(1) == Some(&self.condition) {
                let taken = op.results.get(usize::from(part == Part::Body)).filter(|_| part != Part::Condition);
                let taken = taken.filter(|&&taken| value == taken || value == node.token);
                let taken =
                    *taken.ok_or_else(|| op.blame(error!("an output is used on the wrong side of the loop")))?;
                op = identity(module, op.operands[0], taken).instead_of(&op);
            } else if matches!(node.role(), "NextIteration" | "LoopCond") {
                op = identity(module, op.operands[0], op.results[0]).instead_of(&op);
            }
            if !members.insert(index) {
                continue;
            }
            if header.contains(&index) && has_effects(&op) {
                return Err(op.blame(error!("it touches state, and its value is used both in the condition and later")));
            }
            let is_pending = |it: &&Value| self.definers.get(it).is_some_and(|it| !header.contains(it));
            let after: Vec<Value> = node.after.iter().filter(is_pending).copied().collect();
            pending.extend(op.uses().into_iter().chain(after.iter().copied()));
            originals.push((index, Node { op, token: node.token, after }));
        }
        originals.sort_by_key(|it| it.0);
        let mut nodes = Vec::new();
        for (_, node) in originals {
            let op = module.copy_op(&node.op, &mut renamed);
            nodes.push(Node::new(module, op, node.after));
            renamed.insert(node.token, nodes[nodes.len() - 1].token);
        }
        // An inner loop stands after its users, so those are renamed only now.
        let rename = |value| *renamed.get(&value).unwrap_or(&value);
        for node in &mut nodes {
            node.op.replace_uses(&rename);
            node.after.iter_mut().for_each(|value| *value = rename(*value));
        }
        roots.iter_mut().for_each(|value| *value = rename(*value));
        Ok((members, nodes))
    }
}
