//! How pointers flow within one function, and which of its allocations outlive it or their loop.
//!
//! An edge says that its target may hold its source after so many dereferences; an address is one less than none.
//! Fields are not told apart, and nor is order.

use aloop_ir::analysis::{Cfg, Loops};
use aloop_ir::{Block, Callee, Function, Groups, Op, Symbol, Table, Type as Machine, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::body::BOOKKEEPING;
use crate::world::{Note, Traits};

/// After so many dereferences, or never.
pub type Depth = u8;
pub const NEVER: Depth = Depth::MAX;
const DEEPEST: i32 = 8;
const HEAP: usize = 0;

/// Where a parameter's pointers get to.
#[derive(Clone, PartialEq)]
pub struct Leaks {
    pub heap: Depth,
    /// With the index of each result. Those of parameters follow, for the ones that are room for a result.
    pub results: SmallVec<[(u32, Depth); 2]>,
}

impl Default for Leaks {
    fn default() -> Self {
        Self { heap: NEVER, results: SmallVec::new() }
    }
}

pub struct Outcome {
    /// For the parameters, and then for what the closure holds.
    pub summary: Vec<Leaks>,
    /// The calls whose objects can be on the stack.
    pub local: Vec<Value>,
}

/// An allocation or a stack slot.
struct Object {
    /// The node for what it holds.
    node: usize,
    call: Option<(Value, Block)>,
}

struct Graph<'a> {
    func: &'a Function,
    notes: FxHashMap<Value, Note>,
    /// The heap is node zero, and the results, the rooms for results, the values and the objects follow.
    first_value: usize,
    objects: Vec<Object>,
    object_at: FxHashMap<Value, usize>,
    edges: Vec<(usize, (u32, i8))>,
}

pub fn analyze(func: &Function, traits: &Traits, summaries: &Table<Symbol, Option<Vec<Leaks>>>) -> Outcome {
    let (notes, first_value, cfg) = (
        traits.notes.iter().copied().collect(),
        1 + func.signature.results.len() + func.signature.params.len(),
        Cfg::new(func),
    );
    let mut graph =
        Graph { func, notes, first_value, objects: Vec::new(), object_at: FxHashMap::default(), edges: Vec::new() };
    let first_room = func.signature.params.len() - traits.rooms;
    let rooms = func[Function::ENTRY].params.iter().enumerate().skip(first_room);
    graph.object_at.extend(rooms.map(|(index, &room)| (room, 1 + func.signature.results.len() + index)));
    for &block in cfg.order() {
        func[block].insts.iter().for_each(|&value| graph.add_instruction(block, value, summaries));
        for edge in &func[block].edges {
            edge.args
                .iter()
                .zip(&func[edge.target].params)
                .for_each(|(&arg, &param)| graph.flow(graph.node(param), arg, 0));
        }
    }
    graph.solve(&cfg, first_room, func[Function::ENTRY].params.iter().chain(&traits.captured))
}

impl Graph<'_> {
    fn node(&self, value: Value) -> usize {
        self.first_value + value.0 as usize
    }

    fn first_object(&self) -> usize {
        self.first_value + self.func.value_count()
    }

    fn add_object(&mut self, address: Value, call: Option<(Value, Block)>) -> usize {
        let node = self.first_object() + self.objects.len();
        self.objects.push(Object { node, call });
        self.object_at.insert(address, node);
        self.edges.push((self.node(address), (node as u32, -1)));
        node
    }

    fn object_of(&mut self, address: Value) -> Option<usize> {
        let is_slot = self.func[address].op == Op::SlotAddress;
        self.object_at.get(&address).copied().or_else(|| is_slot.then(|| self.add_object(address, None)))
    }

    fn flow(&mut self, target: usize, source: Value, depth: Depth) {
        let inst = &self.func[source];
        if inst.ty == Machine::Ref && depth != NEVER && !matches!(inst.op, Op::Const | Op::SymbolAddress) {
            if inst.op == Op::SlotAddress {
                self.object_of(source);
            }
            self.edges.push((target, (self.node(source) as u32, depth as i8)));
        }
    }

    fn root(&self, mut address: Value) -> Value {
        while self.func[address].op == Op::Offset {
            address = self.func[address].arg(0);
        }
        address
    }

    /// The node for what is stored at an address.
    fn target_of(&mut self, address: Value) -> usize {
        self.object_of(self.root(address)).unwrap_or(HEAP)
    }

    fn add_instruction(&mut self, block: Block, value: Value, summaries: &Table<Symbol, Option<Vec<Leaks>>>) {
        let (func, inst, node) = (self.func, &self.func[value], self.node(value));
        match inst.op {
            Op::Offset => self.flow(node, inst.arg(0), 0),
            Op::Select => inst.args()[1..].iter().for_each(|&arg| self.flow(node, arg, 0)),
            Op::Load if inst.ty == Machine::Ref && inst.access().region() != BOOKKEEPING.region() => {
                self.flow(node, inst.arg(0), 1)
            }
            Op::Store if func.ty(inst.arg(1)) == Machine::Ref && inst.access().region() != BOOKKEEPING.region() => {
                // As in `b.buf = b.buf[n:]`, which puts nothing where it was not.
                let origin = &func[self.root(inst.arg(1))];
                if origin.op != Op::Load || self.root(origin.arg(0)) != self.root(inst.arg(0)) {
                    let target = self.target_of(inst.arg(0));
                    self.flow(target, inst.arg(1), 0);
                }
            }
            Op::Return => func.operands(value).iter().enumerate().for_each(|(index, &it)| self.flow(1 + index, it, 0)),
            Op::Call => self.add_call(value, summaries),
            Op::Result if inst.ty == Machine::Ref => {
                let call = inst.arg(0);
                if let Some(Note::Site(_) | Note::Box | Note::Buffer(_)) = self.notes.get(&call) {
                    self.add_object(value, Some((call, block)));
                }
                for (&operand, leaks) in
                    func.operands(call).iter().zip(self.summary(call, summaries).unwrap_or_default())
                {
                    let reaching = leaks.results.iter().filter(|result| result.0 == inst.result_index());
                    reaching.for_each(|result| self.flow(node, operand, result.1));
                }
            }
            _ => {}
        }
    }

    fn summary<'s>(&self, call: Value, summaries: &'s Table<Symbol, Option<Vec<Leaks>>>) -> Option<&'s [Leaks]> {
        match (self.notes.get(&call), self.func.call_site(call).callee) {
            (None | Some(Note::Invoke(..)), Callee::Direct(callee)) => summaries[callee].as_deref(),
            _ => None,
        }
    }

    fn add_call(&mut self, call: Value, summaries: &Table<Symbol, Option<Vec<Leaks>>>) {
        let operands = self.func.operands(call);
        match (self.notes.get(&call).copied(), self.summary(call, summaries)) {
            (_, Some(summary)) => {
                let results = self.func.call_site(call).signature.results.len();
                for (&operand, leaks) in operands.iter().zip(summary) {
                    self.flow(HEAP, operand, leaks.heap);
                    for &(index, depth) in leaks.results.iter().filter(|result| result.0 as usize >= results) {
                        let target = self.target_of(operands[index as usize - results]);
                        self.flow(target, operand, depth);
                    }
                }
            }
            (None | Some(Note::Opaque | Note::Invoke(..)), _) => operands.iter().for_each(|&it| self.flow(HEAP, it, 0)),
            (Some(Note::Leak(depth)), _) => operands.iter().for_each(|&it| self.flow(HEAP, it, depth)),
            (Some(Note::Copy), _) => {
                let target = self.target_of(operands[0]);
                self.flow(target, operands[1], 1);
            }
            // Nothing follows a closure to its calls, so what it returns escapes.
            (Some(Note::Captures(code)), _) => {
                let summary = summaries[code].as_deref().unwrap_or_default();
                for (&operand, leaks) in operands.iter().rev().zip(summary.iter().rev()) {
                    self.flow(HEAP, operand, leaks.results.iter().map(|result| result.1).fold(leaks.heap, Depth::min));
                }
            }
            _ => {}
        }
    }

    fn solve<'v>(self, cfg: &Cfg, first_room: usize, params: impl Iterator<Item = &'v Value> + Clone) -> Outcome {
        let count = self.first_object() + self.objects.len();
        let mut walk = Walk {
            sources: Groups::new(count, self.edges.iter().copied()),
            depths: vec![NEVER; count],
            touched: Vec::new(),
        };
        let (first_object, mut escapes) = (self.first_object(), vec![false; self.objects.len()]);
        let mut summary = vec![Leaks::default(); params.clone().count()];
        let (results, first_param) = (&self.func.signature.results, self.func.signature.results.len());
        let rooms = first_param + first_room..first_param + self.func.signature.params.len();
        for index in (0..results.len()).filter(|&index| results[index] == Machine::Ref).chain(rooms) {
            walk.run([1 + index], |object| escapes[object - first_object] = true);
            for (leaks, &param) in summary.iter_mut().zip(params.clone()) {
                leaks.results.extend(Some((index as u32, walk.depths[self.node(param)])).filter(|it| it.1 != NEVER));
            }
        }
        self.find_outliving_loops(cfg, &mut walk, &mut escapes);
        let roots: Vec<_> = self.objects.iter().zip(&escapes).filter(|it| *it.1).map(|it| it.0.node).collect();
        walk.run(roots.into_iter().chain([HEAP]), |object| escapes[object - first_object] = true);
        summary.iter_mut().zip(params).for_each(|(leaks, &param)| leaks.heap = walk.depths[self.node(param)]);
        let local = self.objects.iter().zip(escapes).filter(|it| !it.1).filter_map(|it| Some(it.0.call?.0));
        Outcome { summary, local: local.collect() }
    }

    /// A slot serves every iteration, so its address must not reach the next one.
    fn find_outliving_loops(&self, cfg: &Cfg, walk: &mut Walk, escapes: &mut [bool]) {
        if self.objects.iter().all(|object| object.call.is_none()) || !cfg.order().iter().any(|&it| cfg.is_header(it)) {
            return;
        }
        let loops = Loops::new(cfg);
        let loop_of = |object: &Object| loops.innermost(object.call?.1);
        let mut holding: Vec<_> = self.objects.iter().filter_map(loop_of).collect();
        holding.sort_unstable();
        holding.dedup();
        for inner in holding {
            let is_inside = |object: &Object| object.call.is_some_and(|call| loops.contains(inner, call.1));
            let nest = std::iter::successors(Some(inner), |&it| loops[it].parent);
            let carried =
                nest.clone().flat_map(|it| &self.func[loops[it].header].params).map(|&param| self.node(param));
            let outside = self.objects.iter().filter(|object| !is_inside(object)).map(|object| object.node);
            let mut note = |index: usize| escapes[index] |= loop_of(&self.objects[index]) == Some(inner);
            if nest.clone().any(|it| loops[it].irreducible) {
                (0..self.objects.len()).for_each(&mut note);
            }
            walk.run(carried.chain(outside), |node| note(node - self.first_object()));
        }
    }
}

struct Walk {
    sources: Groups<usize, (u32, i8)>,
    /// The fewest dereferences with which each node reaches a root.
    depths: Vec<Depth>,
    touched: Vec<usize>,
}

impl Walk {
    /// Calls `addressed` for each object whose address a root may hold.
    fn run(&mut self, roots: impl IntoIterator<Item = usize>, mut addressed: impl FnMut(usize)) {
        self.touched.drain(..).for_each(|node| self.depths[node] = NEVER);
        let mut pending: Vec<_> = roots.into_iter().collect();
        pending.iter().for_each(|&root| self.depths[root] = 0);
        self.touched.extend(&pending);
        while let Some(node) = pending.pop() {
            for &(source, step) in &self.sources[node] {
                let (source, depth) = (source as usize, i32::from(self.depths[node]) + i32::from(step));
                if depth < 0 {
                    addressed(source);
                }
                let depth = depth.clamp(0, DEEPEST) as Depth;
                if depth < self.depths[source] {
                    self.depths[source] = depth;
                    self.touched.push(source);
                    pending.push(source);
                }
            }
        }
    }
}
