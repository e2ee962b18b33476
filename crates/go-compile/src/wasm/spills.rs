//! Which values a function keeps in its spill frame, where, and when it stores them.
//!
//! A frame is rows of two references and one scalar. So the collector needs no map, and a frame moves by a plain copy.

use aloop_ir::analysis::{Cfg, Loops};
use aloop_ir::{Block, Function, Groups, Op, Table, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::effects::Effects;
use super::sites::Site;

pub const ROW_BYTES: i32 = 16;
pub const SCALAR_AT: i32 = 8;

#[derive(Clone, Copy)]
pub struct Spill {
    pub offset: i32,
    /// Otherwise it is stored at each site that needs it.
    pub is_stored_at_once: bool,
}

pub struct Spills {
    pub of: Table<Value, Option<Spill>>,
    /// For each site, what is stored before the call, and what only if it unwinds.
    pub stores: Vec<[Vec<Value>; 2]>,
    /// For each site, the offsets of references that have died, and are cleared before the call.
    pub clears: Vec<Vec<i32>>,
    pub live_in: Groups<Block, Value>,
    pub homes: Table<Value, Block>,
    pub rows: i32,
}

/// For each instruction, the values that it is the last in its block to need.
type Deaths = FxHashMap<Value, Vec<Value>>;

/// Values of one kind share places. References have a kind of their own.
struct Places {
    /// The offset of each place of each kind, and whether a value that is alive has it.
    kinds: [Vec<(i32, bool)>; Type::ALL.len()],
    references: i32,
    scalars: i32,
}

impl Places {
    fn take(&mut self, kind: Type, wanted: Option<usize>) -> usize {
        let places = &mut self.kinds[kind as usize];
        let wanted = wanted.filter(|&index| !places[index].1);
        let index = wanted.or_else(|| places.iter().position(|place| !place.1)).unwrap_or_else(|| {
            let offset = match kind {
                Type::Ref => self.references / 2 * ROW_BYTES + self.references % 2 * 4,
                // It takes a whole row, which the collector bears.
                Type::V128 => {
                    self.scalars = self.scalars.max((self.references + 1) / 2);
                    self.references = 2 * self.scalars + 2;
                    self.scalars * ROW_BYTES
                }
                _ => self.scalars * ROW_BYTES + SCALAR_AT,
            };
            *if kind == Type::Ref { &mut self.references } else { &mut self.scalars } += 1;
            places.push((offset, false));
            places.len() - 1
        });
        places[index].1 = true;
        index
    }
}

pub struct Planner<'a> {
    pub func: &'a Function,
    pub cfg: &'a Cfg,
    pub loops: &'a Loops,
    pub was_reference: &'a Table<Value, bool>,
    pub sites: &'a [Site],
    /// Whether the program can tell when an object dies.
    pub has_finalizers: bool,
    pub is_standard: bool,
}

impl Planner<'_> {
    fn kind(&self, value: Value) -> Type {
        if self.was_reference.get(value) == Some(&true) { Type::Ref } else { self.func.ty(value) }
    }

    fn inputs(&self, block: Block, value: Value) -> impl Iterator<Item = Value> {
        let edges = if self.func[value].op.is_terminator() { &self.func[block].edges[..] } else { &[] };
        let inputs = self.func.operands(value).iter().chain(edges.iter().flat_map(|edge| &edge.args));
        inputs.copied().filter(|&input| !self.func[input].op.is_constant() && self.func.ty(input) != Type::Void)
    }

    fn liveness(&self) -> (Table<Value, Block>, Groups<Block, Value>) {
        let (func, mut uses) = (self.func, Vec::new());
        let mut homes = Table::filled(func.value_count(), Function::ENTRY);
        for &block in self.cfg.order() {
            func[block].params.iter().chain(&func[block].insts).for_each(|&value| homes[value] = block);
            let inputs = func[block].insts.iter().flat_map(|&value| self.inputs(block, value));
            uses.extend(inputs.filter(|&input| homes[input] != block).map(|input| (input, block)));
        }
        uses.sort_unstable();
        let (mut last_seen, mut live, mut work) = (Table::filled(func.blocks.len(), None), Vec::new(), Vec::new());
        for (value, user) in uses {
            work.push(user);
            while let Some(block) = work.pop() {
                if block != homes[value] && last_seen[block].replace(value) != Some(value) {
                    live.push((block, value));
                    work.extend(self.cfg.predecessors(block).iter().map(|from| from.block));
                }
            }
        }
        (homes, Groups::new(func.blocks.len(), live.iter().copied()))
    }

    /// For each value, the sites that need it in the frame.
    fn needs(&self, live_in: &Groups<Block, Value>) -> (Vec<(Value, usize)>, Deaths) {
        let numbers: FxHashMap<_, _> = self.sites.iter().enumerate().map(|(index, site)| (site.call, index)).collect();
        let (mut needs, mut deaths, mut live) = (Vec::new(), FxHashMap::<_, Vec<_>>::default(), FxHashSet::default());
        for &block in self.cfg.order() {
            live.clear();
            live.extend(self.func[block].edges.iter().flat_map(|edge| &live_in[edge.target]).copied());
            for &value in self.func[block].insts.iter().rev() {
                live.remove(&value);
                if let Some(&index) = numbers.get(&value) {
                    let effects = self.sites[index].effects;
                    let is_needed = |it: &&Value| {
                        effects.has(Effects::SUSPENDS) || effects.has(Effects::COLLECTS) && self.kind(**it) == Type::Ref
                    };
                    needs.extend(live.iter().filter(is_needed).map(|&it| (it, index)));
                }
                for input in self.inputs(block, value).filter(|&input| live.insert(input)) {
                    deaths.entry(value).or_default().push(input);
                }
            }
        }
        needs.sort_unstable();
        (needs, deaths)
    }

    /// What a store costs in time in each block, where its bytes cost one.
    fn weights(&self) -> Table<Block, f32> {
        let mut weights = Table::filled(self.func.blocks.len(), 0.0);
        for &block in self.cfg.order() {
            let is_usual = |from: &aloop_ir::analysis::Predecessor| {
                weights[from.block] > 0.0 && !self.func[from.block].edges[from.edge as usize].unlikely
            };
            let fails = self.func[self.func[block].terminator()].op == Op::Trap;
            if block == Function::ENTRY || !fails && self.cfg.predecessors(block).iter().any(is_usual) {
                weights[block] = 0.5 * 4f32.powi(self.loops.depth(block).min(8) as i32);
            }
        }
        weights
    }

    /// The first `reserved` scalars are not given out.
    pub fn plan(&self, reserved: i32, least_rows: i32) -> Spills {
        let (homes, live_in) = self.liveness();
        let ((needs, deaths), weights) = (self.needs(&live_in), self.weights());
        let mut of = Table::filled(self.func.value_count(), None);
        let mut stores = vec![[Vec::new(), Vec::new()]; self.sites.len()];
        for needs in needs.chunk_by(|left, right| left.0 == right.0) {
            let value = needs[0].0;
            let is_early = |site: &Site| site.effects.has(Effects::COLLECTS) && self.kind(value) == Type::Ref;
            let cost = |site: &Site| 1.0 + if is_early(site) { weights[site.block] } else { 0.3 };
            let is_stored_at_once = 1.0 + weights[homes[value]] < needs.iter().map(|it| cost(&self.sites[it.1])).sum();
            of[value] = Some(Spill { offset: 0, is_stored_at_once });
            for &(_, site) in needs.iter().filter(|_| !is_stored_at_once) {
                stores[site][usize::from(!is_early(&self.sites[site]))].push(value);
            }
        }
        let rows = self.place(&mut of, &live_in, &deaths, reserved).max(least_rows);
        let clears = self.clears(&of, &needs, rows);
        Spills { of, stores, clears, live_in, homes, rows }
    }

    /// With finalizers, no dead reference may be seen. Otherwise it is enough that none lasts through a long call in
    /// the user's code, and a loop soon overwrites its own. Only the first 128 places are followed.
    fn clears(&self, of: &Table<Value, Option<Spill>>, needs: &[(Value, usize)], rows: i32) -> Vec<Vec<i32>> {
        let place =
            |offset: i32| 1u128.checked_shl((offset / ROW_BYTES * 2 + offset % ROW_BYTES / 4) as u32).unwrap_or(0);
        if self.is_standard && !self.has_finalizers {
            return vec![Vec::new(); self.sites.len()];
        }
        let bit = |value: Value| of[value].filter(|_| self.kind(value) == Type::Ref).map_or(0, |it| place(it.offset));
        let (mut live, mut dead) = (vec![0; self.sites.len()], vec![0; self.sites.len()]);
        needs.iter().for_each(|&(value, site)| live[site] |= bit(value));
        let is_long = |site: &Site| {
            site.effects.has(Effects::SUSPENDS) || self.has_finalizers && site.effects.has(Effects::COLLECTS)
        };
        let sites: FxHashMap<_, _> =
            (0..).zip(self.sites).filter(|it| is_long(it.1)).map(|(index, it)| (it.call, index)).collect();
        let vectors = of.iter().filter(|it| self.func.ty(it.0) == Type::V128).filter_map(|it| *it.1);
        let usable = !vectors.fold(0, |bits, spill| bits | place(spill.offset) | place(spill.offset + 4));
        // The places that may hold something on entry to each block. A new frame holds what earlier ones left.
        let (mut dirty, mut has_changed) = (Table::filled(self.func.blocks.len(), 0u128), true);
        dirty[Function::ENTRY] = if self.has_finalizers { place(rows * ROW_BYTES).wrapping_sub(1) & usable } else { 0 };
        while std::mem::take(&mut has_changed) {
            for &block in self.cfg.order() {
                let (data, mut bits, counts) =
                    (&self.func[block], dirty[block], self.has_finalizers || self.loops.depth(block) == 0);
                for &value in data.params.iter().chain(&data.insts) {
                    if let Some(&site) = sites.get(&value) {
                        (dead[site], bits) = (bits & !live[site], bits & live[site]);
                    }
                    bits |= if counts { bit(value) } else { 0 };
                }
                for edge in &data.edges {
                    has_changed |=
                        bits & !dirty[edge.target] != 0 && self.cfg.rank(edge.target) <= self.cfg.rank(block);
                    dirty[edge.target] |= bits;
                }
            }
        }
        let offsets = |bits: u128| {
            (0..128).filter(|index| bits >> index & 1 != 0).map(|index| index / 2 * ROW_BYTES + index % 2 * 4).collect()
        };
        dead.into_iter().map(|bits| if bits == 0 { Vec::new() } else { offsets(bits) }).collect()
    }

    /// A parameter and its arguments get one place if they can, so that they can share a local too. Gives the rows.
    fn place(
        &self,
        of: &mut Table<Value, Option<Spill>>,
        live_in: &Groups<Block, Value>,
        deaths: &Deaths,
        reserved: i32,
    ) -> i32 {
        let func = self.func;
        let mut places = Places { kinds: Default::default(), references: 0, scalars: reserved };
        let edges = self.cfg.order().iter().flat_map(|&block| &func[block].edges);
        let pairs = edges.flat_map(|edge| edge.args.iter().copied().zip(func[edge.target].params.iter().copied()));
        let pairs: Vec<_> = pairs.filter(|it| of[it.0].is_some() && of[it.1].is_some()).collect();
        let partners = Groups::new(func.value_count(), pairs.iter().flat_map(|&(arg, to)| [(arg, to), (to, arg)]));
        let mut indices: Table<Value, Option<usize>> = Table::filled(func.value_count(), None);
        for &block in self.cfg.order() {
            places.kinds.iter_mut().flatten().for_each(|place| place.1 = false);
            let set = |places: &mut Places, index: Option<usize>, value: Value, is_taken: bool| {
                index.into_iter().for_each(|index| places.kinds[self.kind(value) as usize][index].1 = is_taken);
            };
            live_in[block].iter().for_each(|&value| set(&mut places, indices[value], value, true));
            for &value in func[block].params.iter().chain(&func[block].insts) {
                deaths.get(&value).into_iter().flatten().for_each(|&dead| set(&mut places, indices[dead], dead, false));
                if let Some(spill) = &mut of[value] {
                    let index = places.take(self.kind(value), partners[value].iter().find_map(|&it| indices[it]));
                    (indices[value], spill.offset) = (Some(index), places.kinds[self.kind(value) as usize][index].0);
                }
            }
        }
        places.scalars.max((places.references + 1) / 2)
    }
}
