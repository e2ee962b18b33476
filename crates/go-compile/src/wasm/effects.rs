//! What a call can do to the frames below it: collect, or unwind them. A function pays only for what its callees can do.

use std::ops::BitOr;
use std::sync::Arc;

use aloop_ir::analysis::Cfg;
use aloop_ir::{Block, CallSite, Callee, Definition, Function, Groups, Op, Signature, Symbol, Table, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::passes::postorder;
use crate::reach::Reach;
use crate::world::{Callable, Class, World};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Effects(u8);

impl Effects {
    /// The collector may run before the call returns.
    pub const COLLECTS: Self = Self(1);
    /// The call may come back early with the flag `unwinding` set.
    pub const UNWINDS: Self = Self(2);
    /// It may unwind, and return properly later.
    pub const SUSPENDS: Self = Self(4 | 2);
    const ALL: Self = Self(7);

    pub fn has(self, others: Self) -> bool {
        self.0 & others.0 == others.0
    }

    pub fn only(self, others: Self) -> Self {
        Self(self.0 & others.0)
    }
}

impl BitOr for Effects {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// These keep what their callees do to themselves.
const FIXED: [(&str, Effects); 3] =
    [("collect", Effects::COLLECTS), ("unwind", Effects::SUSPENDS), ("pushFrame", Effects(0))];

/// A function, or the set of those that an indirect call can reach.
#[derive(Clone, Default)]
pub struct Node {
    pub effects: Effects,
    /// The effects of its callees that it heeds, and passes on.
    pub heeded: Effects,
    pub is_recursive: bool,
    /// Whether it is of the standard library.
    pub is_standard: bool,
    /// Whether it looks, on entry, at how deep the engine's stack is. Each cycle of calls has such a function.
    pub checks_depth: bool,
    /// Each callee, and whether the function may return after calling it.
    calls: Vec<(Symbol, bool)>,
    is_exempt: bool,
}

pub struct CallGraph {
    /// The sets are numbered after the module's symbols.
    pub nodes: Table<Symbol, Node>,
    /// By the address of a call's signature, which the map keeps alive.
    sets: FxHashMap<usize, (Symbol, Arc<Signature>)>,
}

pub fn lands(func: &Function, blocks: &[Block]) -> bool {
    blocks.iter().any(|&block| func[func[block].terminator()].op == Op::TryCall)
}

/// Each call, and whether a return can follow it.
fn calls(func: &Function, cfg: &Cfg) -> Vec<(Value, bool)> {
    let mut returns = Table::filled(func.blocks.len(), false);
    let mut work: Vec<_> =
        cfg.order().iter().copied().filter(|&it| func[func[it].terminator()].op == Op::Return).collect();
    while let Some(block) = work.pop() {
        if !std::mem::replace(&mut returns[block], true) {
            work.extend(cfg.predecessors(block).iter().map(|from| from.block));
        }
    }
    let insts = cfg.order().iter().flat_map(|&block| func[block].insts.iter().map(move |&value| (value, block)));
    insts.filter(|it| func[it.0].op == Op::Call).map(|(call, block)| (call, returns[block])).collect()
}

impl CallGraph {
    pub fn new(world: &mut World<'_>, reach: &Reach) -> Self {
        let nodes = Table::filled(world.module.items.len(), Node::default());
        let (mut graph, mut sets) = (Self { nodes, sets: FxHashMap::default() }, Vec::new());
        let calls_back = !world.declarations.wasm_exports.is_empty();
        for symbol in world.module.items.keys().filter(|&symbol| reach.has(symbol)) {
            let (item, class) = (&world.module.items[symbol], world.traits[symbol].class);
            let Some(func) = item.function() else {
                let is_known = ["wasm.", "wasi_snapshot_preview1."].iter().any(|it| item.name.starts_with(it));
                if calls_back && !is_known && matches!(item.definition, Definition::ImportedFunction(_)) {
                    graph.nodes[symbol].effects = Effects::COLLECTS;
                }
                continue;
            };
            let cfg = Cfg::new(func);
            let mut target = |site: &CallSite| match site.callee {
                Callee::Direct(callee) => callee,
                Callee::Indirect => {
                    let set = graph.sets.entry(Arc::as_ptr(&site.signature) as usize).or_insert_with(|| {
                        sets.push((graph.nodes.push(Node::default()), site.signature.clone()));
                        sets[sets.len() - 1].clone()
                    });
                    set.0
                }
            };
            let calls = calls(func, &cfg).into_iter().map(|(call, returns)| (target(func.call_site(call)), returns));
            graph.nodes[symbol] = Node {
                // It returns after whatever the deferred calls of a panic have done.
                effects: if lands(func, cfg.order()) { Effects::ALL } else { Effects::default() },
                heeded: if class == Class::Unchecked { Effects::COLLECTS } else { Effects::ALL },
                calls: calls.collect(),
                is_standard: world.traits[symbol]
                    .package
                    .is_none_or(|it| world.program.packages[it.index()].unit.is_standard),
                is_exempt: class != Class::User,
                ..Node::default()
            };
        }
        let panic = world.runtime_function("gopanic");
        graph.fill_sets(world, reach, sets, panic);
        for (name, effects) in FIXED {
            graph.nodes[world.runtime_function(name)] = Node { effects, ..Node::default() };
        }
        graph.place_depth_checks(panic);
        graph.propagate();
        graph
    }

    pub fn of_call(&self, site: &CallSite) -> Effects {
        match site.callee {
            Callee::Direct(symbol) => self.nodes[symbol].effects,
            Callee::Indirect => self.nodes[self.sets[&(Arc::as_ptr(&site.signature) as usize)].0].effects,
        }
    }

    fn fill_sets(&mut self, world: &mut World<'_>, reach: &Reach, sets: Vec<(Symbol, Arc<Signature>)>, panic: Symbol) {
        let method_tables = if world.reflects_on_methods() { FxHashSet::default() } else { world.method_tables() };
        let (mut addressed, mut enclosed) = (FxHashMap::<_, Vec<_>>::default(), FxHashSet::default());
        for &(holder, function) in &reach.code_addresses {
            addressed.entry(world.signature(function)).or_default().push(function);
            enclosed.extend((!method_tables.contains(&holder)).then_some(function));
        }
        let makes_methods = world.reached("reflect.StructOf").is_some();
        for (set, signature) in sets {
            let alike = addressed.get(&signature).map_or(&[][..], Vec::as_slice).iter().copied();
            let mut calls: Vec<_> = match world.callable_of(&signature) {
                Some(Callable::Algorithm) => vec![(panic, false)],
                Some(Callable::Closure) => alike.filter(|it| enclosed.contains(it)).map(|it| (it, true)).collect(),
                Some(Callable::Method(interface, index)) if !makes_methods => {
                    world.implementations(interface, index).into_iter().map(|it| (it, true)).collect()
                }
                _ => alike.map(|it| (it, true)).collect(),
            };
            calls.sort_unstable();
            calls.dedup();
            self.nodes[set] = Node { heeded: Effects::ALL, calls, ..Node::default() };
        }
    }

    /// The runtime's own recursion is left alone: it follows the nesting of types, and must not suspend.
    fn place_depth_checks(&mut self, panic: Symbol) {
        let first_set = self.sets.values().map(|set| set.0).min().unwrap_or(Symbol(u32::MAX));
        let callees = |node: &Node| {
            let callees = node.calls.iter().map(|call| call.0);
            callees.filter(|&callee| callee != panic && self.nodes[callee].heeded == Effects::ALL).collect()
        };
        let uses: Table<Symbol, Vec<Symbol>> = self.nodes.values().iter().map(callees).collect();
        let edges: Vec<_> = uses.iter().flat_map(|(from, list)| list.iter().map(move |&to| (to, from))).collect();
        let (order, callers) = (postorder(&uses), Groups::new(uses.len(), edges.iter().copied()));
        let (mut ranks, mut cycles) = (Table::filled(uses.len(), 0), Table::filled(uses.len(), None));
        let mut is_exempt = Table::filled(uses.len(), true);
        for (rank, &root) in order.iter().enumerate().rev() {
            ranks[root] = rank;
            let mut work = vec![root];
            while let Some(member) = work.pop() {
                if cycles[member].is_none() {
                    cycles[member] = Some(root);
                    is_exempt[root] &= self.nodes[member].is_exempt;
                    work.extend_from_slice(&callers[member]);
                }
            }
        }
        for (to, from) in edges {
            if cycles[to] != cycles[from] || cycles[to].is_some_and(|root| is_exempt[root]) {
                continue;
            }
            self.nodes[from].is_recursive = true;
            if ranks[to] >= ranks[from] && !self.nodes[from].checks_depth {
                let checked = &mut self.nodes[if to < first_set { to } else { from }];
                (checked.checks_depth, checked.effects) = (true, checked.effects | Effects::SUSPENDS);
            }
        }
        // A deferred call may panic in turn.
        self.nodes[panic].checks_depth = true;
        self.nodes[panic].effects = Effects::UNWINDS;
    }

    fn propagate(&mut self) {
        let edges = self.nodes.iter().flat_map(|(from, node)| node.calls.iter().map(move |it| (it.0, (from, it.1))));
        let callers = Groups::new(self.nodes.len(), edges.collect::<Vec<_>>().into_iter());
        let mut work: Vec<_> = self.nodes.keys().collect();
        while let Some(callee) = work.pop() {
            let given = self.nodes[callee].effects;
            for &(caller, returns) in &callers[callee] {
                let node = &mut self.nodes[caller];
                let passed = given.only(if returns { Effects::ALL } else { Effects::UNWINDS }).only(node.heeded);
                if !node.effects.has(passed) {
                    node.effects = node.effects | passed;
                    work.push(caller);
                }
            }
        }
    }
}
