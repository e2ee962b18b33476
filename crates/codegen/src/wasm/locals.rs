//! Shares locals among the values that do not stay on the stack.
//!
//! Parameters and arguments that are never alive together join in webs, the deepest edges first, so that most edges copy
//! nothing. One scan then gives each web a local that is free from its first position to its last. The busiest locals
//! get the indices that fit a byte.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use aloop_ir::analysis::{Cfg, LiveMasks, Loops};
use aloop_ir::{Function, Groups, Table, Value};
use rustc_hash::FxHashMap;
use wasm_encoder::ValType;

use super::order::Order;
use super::references::Types;
use super::stack::{Code, Step};

const NONE: u32 = u32::MAX;
const SHORT_INDICES: usize = 128;

pub(super) struct Locals {
    indices: Table<Value, u32>,
    /// The type of each local, the function's parameters first.
    pub types: Vec<ValType>,
}

impl Locals {
    pub fn new(func: &Function, cfg: &Cfg, loops: &Loops, order: &Order, code: &Code, types: &Types) -> Self {
        let lives = Lives::new(func, order, code);
        let mut webs = Webs::new(&lives.segments(cfg, order), lives.values.len());
        let mut copies = Vec::new();
        for &block in &order.blocks {
            for edge in &func[block].edges {
                let rank = (edge.unlikely, Reverse(loops.depth(block).min(loops.depth(edge.target))));
                let pairs = func[edge.target].params.iter().zip(&edge.args);
                let pairs = pairs.filter(|&(&param, &arg)| types.of(func, param) == types.of(func, arg));
                copies.extend(pairs.map(|(&param, &arg)| (rank, lives.numbers[param], lives.numbers[arg])));
            }
        }
        copies.sort_by_key(|&(rank, ..)| rank);
        copies.into_iter().filter(|&(_, to, from)| to.max(from) != NONE).for_each(|(_, to, from)| webs.join(to, from));

        let (local_of_web, types) = scan(func, types, &lives, &mut webs);
        let local_of: Vec<u32> = (0..lives.values.len() as u32).map(|it| local_of_web[webs.find(it)]).collect();
        let mut weights = vec![0u32; types.len()];
        lives.uses.iter().for_each(|usage| weights[local_of[usage.number as usize] as usize] += 1);
        let mut ranking: Vec<usize> = (0..types.len()).collect();
        let params = func.signature.params.len();
        ranking[params..].sort_by_key(|&local| Reverse(weights[local]));
        let (short, long) = ranking.split_at_mut(SHORT_INDICES.clamp(params, types.len().max(params)));
        [&mut short[params..], long].into_iter().for_each(|part| part.sort_by_key(|&local| types[local]));
        let mut final_index = vec![0; types.len()];
        ranking.iter().zip(0..).for_each(|(&local, index)| final_index[local] = index);
        let index_of = |number: u32| local_of.get(number as usize).map_or(NONE, |&it| final_index[it as usize]);
        Self {
            indices: lives.numbers.into_iter().map(index_of).collect(),
            types: ranking.into_iter().map(|local| types[local]).collect(),
        }
    }

    pub fn count(&self) -> usize {
        self.types.len()
    }

    /// A parameter that nothing uses has none.
    pub fn of(&self, value: Value) -> Option<u32> {
        Some(self.indices[value]).filter(|&index| index != NONE)
    }
}

/// The local of each web, and the type of each local.
fn scan(func: &Function, value_types: &Types, lives: &Lives, webs: &mut Webs) -> (Vec<u32>, Vec<ValType>) {
    let mut types: Vec<ValType> = func[Function::ENTRY].params.iter().map(|&it| value_types.of(func, it)).collect();
    let mut local_of_web = vec![NONE; lives.values.len()];
    // The function's parameters have the first numbers.
    (0..types.len() as u32).for_each(|param| local_of_web[webs.find(param)] = param);
    let mut roots: Vec<usize> = (0..lives.values.len()).filter(|&number| webs.find(number as u32) == number).collect();
    roots.sort_by_key(|&web| webs.hulls[web].start);
    let mut busy = BinaryHeap::<Reverse<(u32, u32)>>::new();
    let mut free = FxHashMap::<ValType, BinaryHeap<Reverse<u32>>>::default();
    for web in roots {
        while let Some(&Reverse((end, local))) = busy.peek()
            && end <= webs.hulls[web].start
        {
            busy.pop();
            free.entry(types[local as usize]).or_default().push(Reverse(local));
        }
        if local_of_web[web] == NONE {
            let ty = value_types.of(func, lives.values[web].value);
            local_of_web[web] =
                free.get_mut(&ty).and_then(BinaryHeap::pop).map(|Reverse(local)| local).unwrap_or_else(|| {
                    types.push(ty);
                    types.len() as u32 - 1
                });
        }
        busy.push(Reverse((webs.hulls[web].end, local_of_web[web])));
    }
    (local_of_web, types)
}

#[derive(Clone, Copy)]
struct Definition {
    value: Value,
    rank: u32,
    position: u32,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    number: u32,
    rank: u32,
    position: u32,
}

/// Where the values in locals are written and read. A block has a position for its start, each step and its edges.
struct Lives {
    numbers: Table<Value, u32>,
    values: Vec<Definition>,
    uses: Vec<Usage>,
    /// The first position of each block, and then the one past the last block.
    starts: Vec<u32>,
}

impl Lives {
    fn new(func: &Function, order: &Order, code: &Code) -> Self {
        let (mut numbers, mut values) = (Table::filled(func.value_count(), NONE), Vec::new());
        let (mut uses, mut starts) = (Vec::new(), vec![0]);
        for (&block, rank) in order.blocks.iter().zip(0..) {
            let start = starts[rank as usize];
            let end = start + 1 + code.of(block).len() as u32;
            let params = func[block].params.iter().filter(|&&param| rank == 0 || code.is_used(param));
            let args = func[block].edges.iter().flat_map(|edge| &edge.args).filter(|&&it| !func[it].op.is_constant());
            let steps = params.map(|&param| (Step::Set(param), start));
            let steps = steps.chain(code.of(block).iter().copied().zip(start + 1..));
            for (step, position) in steps.chain(args.map(|&arg| (Step::Get(arg), end))) {
                match step {
                    Step::Set(value) | Step::Tee(value) => {
                        numbers[value] = values.len() as u32;
                        values.push(Definition { value, rank, position });
                    }
                    Step::Get(value) => uses.push(Usage { number: numbers[value], rank, position }),
                    _ => {}
                }
            }
            starts.push(end + 1);
        }
        Self { numbers, values, uses, starts }
    }

    /// The stretches in which each value is alive, none of them empty.
    fn segments(&self, cfg: &Cfg, order: &Order) -> Vec<(u32, Range<u32>)> {
        let groups = self.values.len().div_ceil(64);
        let uses = Groups::new(groups, self.uses.iter().map(|&usage| (usage.number as usize / 64, usage)));
        let (mut live, mut segments) = (LiveMasks::default(), Vec::with_capacity(self.values.len()));
        for (group, values) in self.values.chunks(64).enumerate() {
            live.reset(order.blocks.len());
            values.iter().zip(0..).for_each(|(value, bit)| live.define(value.rank as usize, 1 << bit));
            for usage in uses[group].iter().filter(|it| it.rank != self.values[it.number as usize].rank) {
                live.use_on_entry(usage.rank as usize, 1 << (usage.number % 64));
            }
            live.solve(|rank| cfg.predecessors(order.blocks[rank]).iter().map(|it| order.rank[it.block] as usize));

            let mut add = |bit: usize, segment| segments.push(((group * 64 + bit) as u32, segment));
            let (mut starts, mut ends, mut uses) = ([0; 64], [0; 64], uses[group].iter().peekable());
            // What was alive at the end of the last block, and where that end is.
            let (mut open, mut reached) = (0, 0);
            for rank in live.touched() {
                let (live_in, defined) = (live.live_in(rank), live.defined(rank));
                let continued = if self.starts[rank] == reached { open & live_in } else { 0 };
                ones(open & !continued).for_each(|bit| add(bit, starts[bit]..reached));
                ones(live_in & !continued).for_each(|bit| starts[bit] = self.starts[rank]);
                ones(defined)
                    .for_each(|bit| (starts[bit], ends[bit]) = (values[bit].position, values[bit].position + 1));
                while let Some(usage) = uses.next_if(|usage| usage.rank as usize == rank) {
                    ends[usage.number as usize % 64] = usage.position;
                }
                (open, reached) = (live.live_out(rank), self.starts[rank + 1]);
                ones((live_in | defined) & !open).for_each(|bit| add(bit, starts[bit]..ends[bit]));
            }
            ones(open).for_each(|bit| add(bit, starts[bit]..reached));
        }
        segments
    }
}

fn ones(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(bit)
    })
}

/// Sets of values that share a local, each known by one of its members.
struct Webs {
    parents: Vec<u32>,
    /// The end of each segment, by its start.
    segments: Vec<BTreeMap<u32, u32>>,
    hulls: Vec<Range<u32>>,
}

impl Webs {
    fn new(segments: &[(u32, Range<u32>)], count: usize) -> Self {
        let (parents, empty) = ((0..count as u32).collect(), Range { start: u32::MAX, end: 0 });
        let mut webs = Self { parents, segments: vec![BTreeMap::new(); count], hulls: vec![empty; count] };
        segments.iter().for_each(|(number, segment)| webs.add(*number as usize, segment.start, segment.end));
        webs
    }

    fn add(&mut self, web: usize, start: u32, end: u32) {
        self.segments[web].insert(start, end);
        self.hulls[web] = self.hulls[web].start.min(start)..self.hulls[web].end.max(end);
    }

    fn find(&mut self, mut number: u32) -> usize {
        while self.parents[number as usize] != number {
            self.parents[number as usize] = self.parents[self.parents[number as usize] as usize];
            number = self.parents[number as usize];
        }
        number as usize
    }

    fn join(&mut self, first: u32, second: u32) {
        let mut pair = [self.find(first), self.find(second)];
        pair.sort_by_key(|&web| self.segments[web].len());
        let [small, large] = pair;
        let overlaps = |(&start, &end): (&u32, &u32)| {
            self.segments[large].range(..end).next_back().is_some_and(|(_, &other_end)| other_end > start)
        };
        if small != large && !self.segments[small].iter().any(overlaps) {
            self.parents[small] = large as u32;
            std::mem::take(&mut self.segments[small]).into_iter().for_each(|(start, end)| self.add(large, start, end));
        }
    }
}
