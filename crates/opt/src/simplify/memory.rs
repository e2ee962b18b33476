//! Forwards stores to loads, shares equal loads, and drops stores that change nothing or are overwritten unseen.
//!
//! Each region has a version, which every write replaces. A store's version links to the one before it, so that a load
//! can look past stores to other places. Two equal loads that arrive at one version give one value.

use aloop_ir::analysis::Loop;
use aloop_ir::{Block, Function, Inst, Op, Region, RegionSet, Table, Type, Value};

use super::Walk;
use super::facts::Fact;
use crate::alias::{Location, Overlap};
use crate::cost::is_trivial;
use crate::graph::Graph;

/// Regions share this many chains of versions, which keeps a block's state in one cache line.
const CHAINS: usize = 15;
/// The index of a version that changes at every call and loop. Cheap values are not shared across those.
const STRETCH: usize = CHAINS;
const MAX_STORES_PASSED: usize = 8;

type Versions = [u32; CHAINS + 1];

/// How a version came about: by a store after another version, or in some unknown way.
type Origin = Option<(Value, u32)>;

#[derive(Default)]
pub(super) struct Memory {
    versions: Versions,
    origins: Vec<Origin>,
    at_end: Table<Block, Versions>,
    loop_writes: Table<Loop, RegionSet>,
    /// A bit for each chain whose last store is in this block, and has not been seen by a load, a call or a trap.
    unseen: u32,
    /// Those among them that may trap, so that no other store may overtake them.
    trapping: u32,
    overwritten: Vec<Value>,
}

fn chain(region: Region) -> usize {
    usize::from(region.number()) % CHAINS
}

impl Memory {
    pub fn reset(&mut self, func: &Function, graph: &Graph) {
        self.versions = Versions::default();
        self.origins.clear();
        self.origins.push(None);
        self.at_end.resize(func.blocks.len(), Versions::default());
        graph.find_loop_writes(func, &mut self.loop_writes);
    }

    #[inline]
    pub fn stretch(&self) -> u32 {
        self.versions[STRETCH]
    }

    #[inline]
    pub fn observe_all(&mut self) {
        self.unseen = 0;
    }

    fn new_version(&mut self, origin: Origin) -> u32 {
        self.origins.push(origin);
        self.origins.len() as u32 - 1
    }

    /// Notes unknown writes, and ends the stretch.
    pub fn call(&mut self, writes: RegionSet) {
        let version = self.new_version(None);
        let chains = (0..u32::from(Region::COUNT))
            .step_by(CHAINS)
            .fold(1 << STRETCH, |chains, shift| chains | writes.0 >> shift);
        for (index, current) in self.versions.iter_mut().enumerate() {
            *current = if chains >> index & 1 != 0 { version } else { *current };
        }
        self.observe_all();
    }

    pub fn enter_block(&mut self, graph: &Graph, block: Block, mut visited: impl Iterator<Item = Block>) {
        self.versions = visited.next().map_or(self.versions, |first| self.at_end[first]);
        let mut merged = None;
        for other in visited {
            let merged = *merged.get_or_insert_with(|| self.new_version(None));
            for (current, &arriving) in self.versions.iter_mut().zip(&self.at_end[other]) {
                *current = if *current == arriving { arriving } else { merged };
            }
        }
        // Through a side entry, writes from anywhere can reach the header.
        if let Some(headed) = graph.loops.headed_by(block) {
            self.call(if graph.loops[headed].irreducible { RegionSet::ALL } else { self.loop_writes[headed] });
        }
    }

    pub fn leave_block(&mut self, block: Block, insts: &mut Vec<Value>) {
        self.at_end[block] = self.versions;
        self.observe_all();
        if !self.overwritten.is_empty() {
            self.overwritten.sort_unstable();
            insts.retain(|value| self.overwritten.binary_search(value).is_err());
            self.overwritten.clear();
        }
    }

    /// The latest version that may have changed a location, and the store that made it if that starts there too.
    fn last_write(&self, func: &Function, location: &Location) -> (u32, Option<Value>) {
        let mut version = self.versions[chain(location.region)];
        for _ in 0..MAX_STORES_PASSED {
            let Some((store, earlier)) = self.origins[version as usize] else { break };
            match location.overlap(&Location::of(func, &func[store])) {
                Overlap::None => version = earlier,
                Overlap::SameStart => return (version, Some(store)),
                Overlap::Unknown => break,
            }
        }
        (version, None)
    }
}

impl Walk<'_> {
    pub(super) fn load(&mut self, inst: Inst, place: Value) -> Value {
        let inst = self.simplify_address(inst);
        let access = inst.access();
        let mut stamp = 0;
        if !access.is_constant() {
            let (version, store) = self.state.memory.last_write(self.func, &Location::of(self.func, &inst));
            if let Some(stored) = store.and_then(|store| self.reload(&inst, store)) {
                return stored;
            }
            stamp = version;
        }
        if is_trivial(self.func, &inst) {
            // Versions only grow, so the later of the two changes when either does.
            stamp = stamp.max(self.state.memory.stretch());
        }
        let value = self.number(inst, stamp, Some(place), Fact::of(&inst, |arg| self.fact(arg)));
        if value == place {
            self.state.memory.unseen &= if access.trap().is_some() { 0 } else { !(1 << chain(access.region())) };
        }
        value
    }

    /// What `load` reads of a store to the same address.
    fn reload(&mut self, load: &Inst, store: Value) -> Option<Value> {
        let (stored, written) = (self.func[store].arg(1), self.func.access_bytes(store));
        let (from, to) = (self.func.ty(stored), load.ty);
        if load.op.narrow_bytes().unwrap_or(to.bytes()) > written {
            return None;
        }
        let value = match (from, to) {
            _ if from == to => stored,
            (Type::I64, Type::I32) => self.unary(Op::Wrap, to, stored),
            (Type::I32, Type::I64) => self.unary(Op::Zext, to, stored),
            (Type::Ref, _) | (_, Type::Ref) => return None,
            _ if from.bits() == to.bits() => self.unary(Op::Bitcast, to, stored),
            _ => return None,
        };
        Some(match load.op {
            Op::Load8U => self.binary_constant(Op::And, value, 0xff),
            Op::Load16U => self.binary_constant(Op::And, value, 0xffff),
            Op::Load32U => self.binary_constant(Op::And, value, 0xffff_ffff),
            Op::Load8S => self.unary(Op::Sext8, to, value),
            Op::Load16S => self.unary(Op::Sext16, to, value),
            Op::Load32S => {
                let half = self.unary(Op::Wrap, Type::I32, value);
                self.unary(Op::Sext, to, half)
            }
            _ => value,
        })
    }

    pub(super) fn store(&mut self, inst: Inst, place: Value) {
        let inst = self.simplify_address(self.bare_store(inst));
        let location = Location::of(self.func, &inst);
        let (version, earlier) = self.state.memory.last_write(self.func, &location);
        if earlier.is_some_and(|earlier| self.func[earlier] == inst) || self.writes_back(&inst, &location, version) {
            return;
        }
        let (memory, chain) = (&mut self.state.memory, chain(location.region));
        let (bit, mut before) = (1 << chain, memory.versions[chain]);
        let covered = earlier.filter(|&earlier| {
            self.func.access_bytes(earlier) == location.bytes && self.func[earlier].access() == inst.access()
        });
        if let Some(covered) = covered.filter(|_| version == before && memory.unseen & bit != 0) {
            memory.overwritten.push(covered);
            before = memory.origins[version as usize].map_or(before, |(_, earlier)| earlier);
        }
        memory.versions[chain] = memory.new_version(Some((place, before)));
        (memory.unseen, memory.trapping) =
            if inst.access().trap().is_some() { (bit, bit) } else { (memory.unseen & !memory.trapping | bit, 0) };
        self.keep(inst, place);
    }

    /// Whether the stored value was loaded from there, and is still there.
    fn writes_back(&self, store: &Inst, location: &Location, version: u32) -> bool {
        let (value, load) = (store.arg(1), self.func[store.arg(1)]);
        let stamp = if is_trivial(self.func, &load) { version.max(self.state.memory.stretch()) } else { version };
        load.op.is_load()
            && Location::of(self.func, &load) == *location
            && self.state.numbering.find(self.func, &self.graph.dominators, self.block, load, stamp).ok() == Some(value)
    }

    /// Stores the operand of a conversion that leaves the stored bytes as they are.
    fn bare_store(&self, mut store: Inst) -> Inst {
        let source = &self.func[store.arg(1)];
        let bytes = store.op.narrow_bytes().unwrap_or(source.ty.bytes());
        let keeps_all = |mask: i64| bytes < 8 && !mask << (64 - 8 * bytes) == 0;
        store.op = match (source.op, store.op) {
            (Op::Zext | Op::Sext, Op::Store32) => Op::Store,
            (Op::Wrap, Op::Store) => Op::Store32,
            (Op::Zext | Op::Sext | Op::Wrap | Op::Sext16, Op::Store8 | Op::Store16) | (Op::Sext8, Op::Store8) => {
                store.op
            }
            (Op::And, _) if self.func.int_constant(source.arg(1)).is_some_and(keeps_all) => store.op,
            (Op::Bitcast, Op::Store) if source.ty != Type::Ref && self.func.ty(source.arg(0)) != Type::Ref => Op::Store,
            _ => return store,
        };
        store.args_mut()[1] = source.arg(0);
        store
    }
}
