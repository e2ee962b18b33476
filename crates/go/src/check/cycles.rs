//! The order of initialization, and the three kinds of cycle: of declarations, initializers and instantiations.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use aloop_go_syntax::Node;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::declarations::Declared;
use crate::object::{Object, ObjectKind};
use crate::types::{Type, TypeKind};

/// The most steps of a cycle that a message lists.
const MOST_STEPS: usize = 20;

/// Package-level variables, and the expression that gives them their values.
#[derive(Clone, Debug)]
pub struct Initializer {
    pub variables: Vec<Object>,
    pub file: u32,
    pub value: Node,
}

/// A type parameter that is part of the argument for another.
pub(super) struct Flow {
    from: Type,
    to: Type,
    /// Whether the argument is more than the parameter itself.
    grows: bool,
    file: u32,
    node: Node,
}

impl Checker<'_> {
    /// The object was needed while its own declaration was in progress.
    #[cold]
    pub(super) fn report_cycle(&mut self, object: Object) {
        let cycle = self.in_progress[self.in_progress.iter().rposition(|&it| it == object).unwrap_or(0)..].to_vec();
        // Each cycle of constants is a mistake of its own, while one of types is met by many ways.
        if !self.cyclic.contains(&object) || self.store.object(object).kind == ObjectKind::Constant {
            self.describe_cycle(cycle.clone());
        }
        self.cyclic.extend(cycle);
    }

    /// Reports it at the declaration that comes first in the source.
    fn describe_cycle(&mut self, mut cycle: Vec<Object>) {
        let store = self.store;
        let rank = |&at: &usize| {
            let data = store.object(cycle[at]);
            (
                matches!(data.kind, ObjectKind::Function | ObjectKind::Method { .. } | ObjectKind::Alias),
                data.file,
                data.node,
            )
        };
        let Some(first) = (0..cycle.len()).min_by_key(rank) else { return };
        cycle.rotate_left(first);
        let name = |at: usize| store.object(cycle[at % cycle.len()]).name;
        let mut message = match store.object(cycle[0]).kind {
            ObjectKind::Defined { .. } | ObjectKind::Alias => format!("invalid recursive type {}", name(0)),
            ObjectKind::Constant | ObjectKind::Global => format!("initialization cycle for {}", name(0)),
            _ => format!("invalid cycle in the declaration of {}", name(0)),
        };
        message.extend((0..cycle.len().min(MOST_STEPS)).map(|at| format!("\n{} refers to {}", name(at), name(at + 1))));
        self.error_at_object(cycle[0], message);
    }

    /// Notes that the declaration in hand mentions a package-level constant, variable or function.
    pub(super) fn depend_on(&mut self, object: Object) {
        if self.store.object(object).package == self.id
            && let Some(&used) = self.declaration_of.get(&object)
        {
            self.declarations[self.place.owner].uses.push(used);
        }
    }

    /// Again and again takes the earliest variable that depends on no uninitialized one.
    pub(super) fn order_initializers(&mut self) {
        let uses: Vec<_> = self.declarations.iter_mut().map(|it| std::mem::take(&mut it.uses)).collect();
        let component = components(&uses);
        let (mut waits_for, mut users) = (vec![0; uses.len()], vec![Vec::new(); uses.len()]);
        let mut variables = vec![None; uses.len()];
        let mut reported = FxHashSet::default();
        for (user, used) in uses.iter().enumerate() {
            let own = component[user];
            for &used in used.iter().filter(|&&used| component[used] != own) {
                waits_for[own] += 1;
                users[component[used]].push(own);
            }
            let what = &self.declarations[user].what;
            if let Declared::Variables { .. } = what {
                variables[own] = Some(user);
            }
            if matches!(what, Declared::Variables { .. } | Declared::Constant(_))
                && used.iter().any(|&used| component[used] == own)
                && reported.insert(own)
            {
                let steps = shortest_cycle(&uses, &component, user);
                let cycle: Vec<_> = steps.iter().map(|&step| self.declarations[step].what.objects()[0]).collect();
                if !cycle.iter().any(|object| self.cyclic.contains(object)) {
                    self.describe_cycle(cycle);
                }
            }
        }
        // What is no variable sorts first, so it never holds one back.
        let entry = |component: usize| Reverse((variables[component], component));
        let mut ready: BinaryHeap<_> = (0..uses.len()).filter(|&it| waits_for[it] == 0).map(entry).collect();
        while let Some(Reverse((declaration, done))) = ready.pop() {
            if let Some(declaration) = declaration.map(|index| &self.declarations[index])
                && let Declared::Variables { objects, values: [value], .. } = &declaration.what
            {
                self.out.initializers.push(Initializer {
                    variables: objects.to_vec(),
                    file: declaration.file,
                    value: *value,
                });
            }
            for &user in &users[done] {
                waits_for[user] -= 1;
                if waits_for[user] == 0 {
                    ready.push(entry(user));
                }
            }
        }
    }

    /// Notes that `arg` is given for the type parameter `to`.
    pub(super) fn note_type_argument(&mut self, node: Node, to: Type, arg: Type) {
        let store = self.store;
        let is_own = matches!(store.kind(to), TypeKind::Param(object) if store.object(*object).package == self.id);
        let (mut pending, mut seen) = (Vec::from_iter(is_own.then_some(arg)), FxHashSet::default());
        while let Some(from) = pending.pop() {
            if store.is_param(from) {
                self.flows.push(Flow { from, to, grows: from != arg, file: self.place.file, node });
            } else if store.is_generic(from) && seen.insert(from) {
                store.kind(from).for_each_part(|part| pending.push(part));
            }
        }
    }

    /// A parameter that flows back into itself inside a larger type would need endless instances.
    pub(super) fn check_instantiation_cycles(&mut self) {
        let (flows, mut numbers) = (std::mem::take(&mut self.flows), FxHashMap::default());
        for param in flows.iter().flat_map(|flow| [flow.from, flow.to]) {
            let next = numbers.len();
            numbers.entry(param).or_insert(next);
        }
        let mut edges = vec![Vec::new(); numbers.len()];
        flows.iter().for_each(|flow| edges[numbers[&flow.from]].push(numbers[&flow.to]));
        let (component, mut reported) = (components(&edges), FxHashSet::default());
        for flow in flows.iter().filter(|flow| flow.grows) {
            let own = component[numbers[&flow.from]];
            if let TypeKind::Param(param) = *self.store.kind(flow.to)
                && own == component[numbers[&flow.to]]
                && reported.insert(own)
            {
                let (name, argument) = (self.show(flow.to), self.trees[flow.file as usize].excerpt(flow.node));
                self.error_at_object(
                    param,
                    format!("instantiation cycle: {name} gets a larger type on each turn, through {argument}"),
                );
            }
        }
    }
}

/// For each vertex, one vertex that stands for its strongly connected component.
fn components(edges: &[Vec<usize>]) -> Vec<usize> {
    const NONE: usize = usize::MAX;
    let (mut component, mut height) = (vec![NONE; edges.len()], vec![NONE; edges.len()]);
    // The vertices with no component yet, the heights in it where a component may start, and the path of the search.
    let (mut open, mut starts, mut path) = (Vec::new(), Vec::new(), Vec::new());
    for root in 0..edges.len() {
        path.extend((height[root] == NONE).then_some((root, 0)));
        while let Some((vertex, next)) = path.pop() {
            if next == 0 {
                height[vertex] = open.len();
                starts.push(open.len());
                open.push(vertex);
            }
            if let Some(&target) = edges[vertex].get(next) {
                path.push((vertex, next + 1));
                if height[target] == NONE {
                    path.push((target, 0));
                } else if component[target] == NONE {
                    starts.truncate(starts.partition_point(|&start| start <= height[target]));
                }
            } else if let Some(start) = starts.pop_if(|start| *start == height[vertex]) {
                open.drain(start..).for_each(|member| component[member] = vertex);
            }
        }
    }
    component
}

/// The vertices from `start` until the one that leads back to it.
fn shortest_cycle(edges: &[Vec<usize>], component: &[usize], start: usize) -> Vec<usize> {
    let (mut reached, mut seen) = (vec![(start, 0)], FxHashSet::default());
    let mut at = 0;
    while !edges[reached[at].0].contains(&start) {
        let further = edges[reached[at].0].iter().filter(|&&to| component[to] == component[start] && seen.insert(to));
        reached.extend(further.map(|&to| (to, at)));
        at += 1;
    }
    let backwards = std::iter::successors(Some(at), |&at| (at != 0).then(|| reached[at].1));
    let mut cycle: Vec<_> = backwards.map(|at| reached[at].0).collect();
    cycle.reverse();
    cycle
}
