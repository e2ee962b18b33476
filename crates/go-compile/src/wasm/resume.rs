//! The way back into a function.
//!
//! The runtime calls it with a site's number in `unwinding`. The entry and the header of each loop around the site see
//! that, reload the values that they define, and pass control inwards. So loops keep one entry, and others pay nothing.

use std::sync::Arc;

use aloop_ir::Type::{I32, I64};
use aloop_ir::analysis::{Cfg, Loop};
use aloop_ir::{
    Block, CallSite, Callee, Edge, Function, Inst, Op, Position, Repair, Signature, Symbol, Type, Value, ValueList,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::{at_end, get, reopen, set, split_off};
use super::pointers::widen;
use super::sites::Site;
use super::unwind::Rewriter;
use crate::body::MEMORY;

/// Where a dispatcher may send control.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Site(usize),
    Landing(Block),
    Into(Loop),
}

impl Rewriter<'_> {
    /// The outermost loop within `outer` that holds a block and has a single entry.
    fn loop_within(&self, outer: Option<Loop>, block: Block) -> Option<Loop> {
        let around = std::iter::successors(self.loops.innermost(block), |&inner| self.loops[inner].parent);
        around.take_while(|&it| Some(it) != outer).filter(|&it| !self.loops[it].irreducible).last()
    }

    /// Adds the dispatcher of a loop or of the function, for sites whose numbers start at `first`.
    pub fn dispatch(&mut self, own: Option<Loop>, first: usize, resumed: &[Way], sites: &[Site]) {
        let header = own.map_or(Function::ENTRY, |own| self.loops[own].header);
        let body = match own {
            Some(_) => split_off(self.func, header),
            None => reopen(self.func, header).1[1].target,
        };
        let block = self.func.add_block();
        let mut cursor = at_end(self.func, header);
        let state = get(&mut cursor, self.protocol.unwinding);
        cursor.branch(state, Edge::from(block).unlikely(), body);
        let way = |&way: &Way| match way {
            Way::Site(index) => self.loop_within(own, sites[index].block).map_or(way, Way::Into),
            _ => way,
        };
        let ways: Vec<_> = resumed.iter().map(way).collect();
        let arrives = ways.iter().any(|way| !matches!(way, Way::Into(_)));
        if arrives {
            let zero = self.func.zero(I32);
            set(&mut at_end(self.func, block), self.protocol.unwinding, zero);
        }
        let mut reloads = Reloads { block, own, loads: FxHashMap::default(), done: Default::default() };
        let (mut edges, mut table) = (Vec::new(), Vec::new());
        for run in ways.chunk_by(|left, right| left == right) {
            let mut edge = self.edge_for(run[0], sites, &mut reloads);
            if let Way::Into(inner) = run[0] {
                self.dispatch(Some(inner), first + table.len(), &resumed[table.len()..][..run.len()], sites);
                if arrives {
                    let onward = self.func.add_block();
                    let mut cursor = at_end(self.func, onward);
                    set(&mut cursor, self.protocol.unwinding, state);
                    cursor.jump(std::mem::replace(&mut edge, onward.into()));
                }
            }
            table.resize(table.len() + run.len(), edges.len() as u32);
            edges.push(edge);
        }
        let mut cursor = at_end(self.func, block);
        if let [only] = &edges[..] {
            return cursor.jump(only.clone());
        }
        let index = cursor.binary_constant(Op::Sub, state, first as i64);
        let switch = cursor.func.switch_inst(index, table);
        cursor.push(switch);
        self.func[block].edges.extend(edges);
    }

    fn edge_for(&mut self, way: Way, sites: &[Site], reloads: &mut Reloads) -> Edge {
        let (target, args): (_, ValueList) = match way {
            Way::Landing(block) => (block, [self.load(reloads, true, 0, I64)].into_iter().collect()),
            Way::Site(index) => {
                let next = sites[index].next.expect("what suspends may return");
                let load = |&result: &Value| {
                    self.load(reloads, true, 8 * self.func[result].result_index() as i32, self.func.ty(result))
                };
                (next, sites[index].results.iter().map(load).collect())
            }
            Way::Into(inner) => {
                let header = self.loops[inner].header;
                let params = self.func[header].params.clone();
                let arg = |param: Value| match self.spills.of[param] {
                    Some(spill) => self.load(reloads, false, spill.offset, self.func.ty(param)),
                    None => self.func.zero(self.func.ty(param)),
                };
                (header, params.into_iter().map(arg).collect())
            }
        };
        for &value in &self.spills.live_in[target] {
            let home = self.spills.homes[value];
            let is_own = reloads.own.is_none_or(|own| {
                self.loops.contains(own, home) && (home != self.loops[own].header || self.func[value].op != Op::Param)
            });
            if is_own && reloads.done.insert(value) {
                let spill = self.spills.of[value].expect("what outlives a site is in the frame");
                let load = self.load(reloads, false, spill.offset, self.func.ty(value));
                let copy = self.func.append(
                    reloads.block,
                    Inst::new(Op::Bitcast, self.func.ty(value), &[load]),
                    Position::default(),
                );
                self.copies.push((value, copy));
            }
        }
        Edge::new(target, &args)
    }

    fn load(&mut self, reloads: &mut Reloads, is_result: bool, offset: i32, ty: Type) -> Value {
        *reloads.loads.entry((is_result, offset, ty)).or_insert_with(|| {
            let mut cursor = at_end(self.func, reloads.block);
            let base = if is_result {
                cursor.func.symbol_address(self.protocol.results)
            } else {
                widen(&mut cursor, self.frame)
            };
            cursor.push(Inst::load(Op::Load, ty, base, offset, MEMORY))
        })
    }

    /// Makes each use take the original or a reloaded value, whichever came last.
    pub fn repair(&mut self) {
        let mut repair = Repair::default();
        self.copies.iter().for_each(|&(original, copy)| repair.note_copy(self.func, original, copy));
        repair.run(self.func, &Cfg::new(self.func));
        self.copies.iter().for_each(|&(_, copy)| self.func.alias(copy, self.func[copy].arg(0)));
        self.func.resolve_aliases();
    }
}

/// What a dispatcher has loaded. Values that share a place share its load.
struct Reloads {
    block: Block,
    own: Option<Loop>,
    loads: FxHashMap<(bool, i32, Type), Value>,
    done: FxHashSet<Value>,
}

/// A function that calls code of a signature with zeros, and stores its results where a resumed caller takes them.
pub fn resumer(name: &str, signature: &Arc<Signature>, own: Arc<Signature>, results: Symbol) -> Function {
    let mut func = Function::new(name, own);
    let mut operands: ValueList = signature.params.iter().map(|&ty| func.zero(ty)).collect();
    operands.push(func[Function::ENTRY].params[0]);
    let (base, mut cursor) = (func.symbol_address(results), at_end(&mut func, Function::ENTRY));
    for (value, index) in
        cursor.call(CallSite::new(Callee::Indirect, signature.clone()), &operands).into_iter().zip(0..)
    {
        cursor.push(Inst::store(Op::Store, base, value, 8 * index, MEMORY));
    }
    let inst = func.return_inst(&[]);
    at_end(&mut func, Function::ENTRY).push(inst);
    func
}
