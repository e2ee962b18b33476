//! Lets a function show its references to the collector, leave the engine's stack, and come back to it.
//!
//! After a call that may unwind, it tests the global `unwinding`, which is then -1. It notes its frame and its site, and
//! returns.

use std::sync::Arc;

use aloop_ir::Type::I32;
use aloop_ir::analysis::{Cfg, Loops};
use aloop_ir::{Block, CallSite, Edge, Function, Inst, Op, Position, Signature, Symbol, Value, ValueList};
use rustc_hash::FxHashMap;

use super::edit::{at_end, get, reopen, set, split_off};
use super::effects::{CallGraph, Effects};
use super::facts::Facts;
use super::pointers::{narrow, widen};
use super::resume::Way;
use super::sites::{Landing, Site, detach_landing, split_at_sites};
use super::spills::{Planner, ROW_BYTES, SCALAR_AT, Spills};
use crate::body::MEMORY;
use crate::passes::frames::Frames;

/// The site at which a recovered panic lands.
const LANDING_SITE: usize = 1;
/// A recursive function has a row for so many instructions, so that the rows in use bound the engine's stack.
const INSTRUCTIONS_PER_ROW: usize = 150;

/// What the added code refers to. `runtime/stacks_wasip1.go` has the other side.
pub struct Protocol<'a> {
    pub graph: &'a CallGraph,
    pub frames: &'a Frames,
    pub spill_top: Symbol,
    pub spill_limit: i64,
    pub unwinding: Symbol,
    pub results: Symbol,
    pub note_frame: CallSite,
    pub shed_stack: CallSite,
    /// The function that resumes those of each narrowed signature.
    pub resumers: &'a FxHashMap<Arc<Signature>, Symbol>,
    pub facts: Facts,
}

/// Gives the position of each site that may be noted, by its number less one.
pub fn run(func: &mut Function, symbol: Symbol, protocol: &Protocol<'_>) -> Vec<Position> {
    let node = &protocol.graph.nodes[symbol];
    if node.checks_depth {
        check_depth(func, protocol);
    }
    // The entry is kept free for the prologue and the dispatcher.
    let body = split_off(func, Function::ENTRY);
    at_end(func, Function::ENTRY).jump(body);
    let blocks = Cfg::new(func).order().to_vec();
    let calls = blocks.iter().flat_map(|&block| &func[block].insts).filter(|&&value| func[value].op == Op::Call);
    let effects = calls.map(|&call| (call, protocol.graph.of_call(func.call_site(call)).only(node.heeded)));
    let effects: FxHashMap<_, _> = effects.filter(|it| it.1 != Effects::default()).collect();
    let was_reference = narrow(func, &blocks);
    let (sites, landing) = (split_at_sites(func, &blocks, &effects), detach_landing(func, symbol));
    if sites.is_empty() && landing.is_none() {
        return Vec::new();
    }
    let resumes = landing.is_some() || sites.iter().any(|site| site.effects.has(Effects::SUSPENDS));
    if resumes {
        let mut cursor = reopen(func, Function::ENTRY).0;
        let never = cursor.func.zero(I32);
        cursor.branch(never, Edge::from(landing.map_or(body, |it| it.block)).unlikely(), body);
    }
    let cfg = Cfg::new(func);
    let loops = Loops::new(&cfg);
    let planner = Planner {
        func,
        cfg: &cfg,
        loops: &loops,
        was_reference: &was_reference,
        sites: &sites,
        has_finalizers: protocol.facts.has_finalizers,
        is_standard: node.is_standard,
    };
    let size: usize = cfg.order().iter().map(|&block| func[block].insts.len()).sum();
    let padding = if node.is_recursive { size / INSTRUCTIONS_PER_ROW } else { 0 };
    let spills = planner.plan(landing.is_some().into(), if resumes { 1 + padding as i32 } else { 0 });
    let rows = spills.rows;
    let frame = func.zero(I32);
    let mut rewriter = Rewriter { func, protocol, loops: &loops, spills: &spills, frame, rows, copies: Vec::new() };
    rewriter.rewrite(symbol, &cfg, &sites, landing, resumes)
}

fn check_depth(func: &mut Function, protocol: &Protocol<'_>) {
    let (body, deep) = (split_off(func, Function::ENTRY), func.add_block());
    let mut cursor = at_end(func, Function::ENTRY);
    let top = get(&mut cursor, protocol.spill_top);
    let is_deep = cursor.binary_constant(Op::LtU, top, protocol.spill_limit);
    cursor.branch(is_deep, Edge::from(deep).unlikely(), body);
    cursor.block = deep;
    cursor.call(protocol.shed_stack.clone(), &[]);
    cursor.jump(body);
}

pub struct Rewriter<'a> {
    pub func: &'a mut Function,
    pub protocol: &'a Protocol<'a>,
    pub loops: &'a Loops,
    pub spills: &'a Spills,
    /// The address of the spill frame.
    pub frame: Value,
    rows: i32,
    /// Each value that a dispatcher reloads, and what stands for it there.
    pub copies: Vec<(Value, Value)>,
}

impl Rewriter<'_> {
    fn rewrite(
        &mut self,
        symbol: Symbol,
        cfg: &Cfg,
        sites: &[Site],
        landing: Option<Landing>,
        resumes: bool,
    ) -> Vec<Position> {
        let notes_all = landing.is_some() || self.protocol.facts.records_calls;
        let suspends = |site: &Site| site.effects.has(Effects::SUSPENDS);
        let is_noted = |site: &Site| suspends(site) || notes_all && site.effects.has(Effects::UNWINDS);
        // The sites of a loop get consecutive numbers.
        let mut noted: Vec<_> = (0..sites.len()).filter(|&index| is_noted(&sites[index])).collect();
        noted.sort_by_key(|&index| (!suspends(&sites[index]), self.loops.rank(sites[index].block)));
        let first = if landing.is_some() { LANDING_SITE + 1 } else { 1 };
        let mut numbers = vec![0; sites.len()];
        noted.iter().zip(first..).for_each(|(&index, number)| numbers[index] = number);

        self.add_frame(cfg, sites, resumes);
        if let Some(landing) = landing {
            // The runtime finds the frame by the address of its slots.
            let (mut cursor, edges) = reopen(self.func, landing.anchored);
            let (slots, frame) = (self.protocol.frames.current(&mut cursor), widen(&mut cursor, self.frame));
            cursor.push(Inst::store(Op::Store, frame, slots, SCALAR_AT, MEMORY));
            cursor.jump(edges[0].clone());
        }
        let exits = self.exits(symbol, resumes);
        for (index, site) in sites.iter().enumerate().filter(|it| it.1.effects.has(Effects::UNWINDS)) {
            self.test_after(site, numbers[index], &self.spills.stores[index][1], exits);
        }
        if resumes {
            let resumed = noted.iter().filter(|&&index| suspends(&sites[index]));
            let ways =
                landing.map(|it| Way::Landing(it.block)).into_iter().chain(resumed.map(|&index| Way::Site(index)));
            self.dispatch(None, 1, &ways.collect::<Vec<_>>(), sites);
            self.repair();
        }
        let positions = noted.iter().map(|&index| self.func.position(sites[index].call));
        landing.map(|_| Position::default()).into_iter().chain(positions).collect()
    }

    fn store(&mut self, block: Block, value: Value) {
        let (mut cursor, spill) = (at_end(self.func, block), self.spills.of[value].expect("it has a place"));
        let frame = widen(&mut cursor, self.frame);
        cursor.push(Inst::store(Op::Store, frame, value, spill.offset, MEMORY));
    }

    /// Adds the prologue, the epilogues, and the stores that do not wait for the function to unwind.
    fn add_frame(&mut self, cfg: &Cfg, sites: &[Site], resumes: bool) {
        if self.rows == 0 {
            return;
        }
        let (spills, bytes) = (self.spills, i64::from(self.rows * ROW_BYTES));
        let before: FxHashMap<_, _> = sites.iter().enumerate().map(|(index, site)| (site.call, index)).collect();
        let is_due = |value: &Value| spills.of[*value].is_some_and(|spill| spill.is_stored_at_once);
        // A function that is resumed gets no real arguments.
        let first_body = if resumes { self.func[Function::ENTRY].edges[1].target } else { Function::ENTRY };
        for &block in cfg.order() {
            let insts = std::mem::take(&mut self.func[block].insts);
            if block == Function::ENTRY {
                let mut cursor = at_end(self.func, block);
                let top = get(&mut cursor, self.protocol.spill_top);
                self.frame = cursor.binary_constant(Op::Sub, top, bytes);
                set(&mut cursor, self.protocol.spill_top, self.frame);
            }
            let owner = if block == first_body { Function::ENTRY } else { block };
            let params = self.func[owner].params.iter().filter(|_| block != Function::ENTRY || !resumes);
            let mut due: Vec<Value> = params.copied().filter(is_due).collect();
            for value in insts {
                if self.func[value].op != Op::Result {
                    due.extend(before.get(&value).into_iter().flat_map(|&site| &spills.stores[site][0]));
                    due.drain(..).for_each(|value| self.store(block, value));
                }
                for &offset in before.get(&value).into_iter().flat_map(|&site| &spills.clears[site]) {
                    let mut cursor = at_end(self.func, block);
                    let (frame, null) = (widen(&mut cursor, self.frame), cursor.func.zero(I32));
                    cursor.push(Inst::store(Op::Store, frame, null, offset, MEMORY));
                }
                let mut cursor = at_end(self.func, block);
                if cursor.func[value].op == Op::Return {
                    let top = cursor.binary_constant(Op::Add, self.frame, bytes);
                    set(&mut cursor, self.protocol.spill_top, top);
                }
                cursor.keep(value);
                due.extend(Some(value).filter(is_due));
            }
        }
    }

    /// A block that notes the frame with the site that it is given, and the one after it that returns nothing of use.
    fn exits(&mut self, symbol: Symbol, resumes: bool) -> [Block; 2] {
        let [note, leave] = [(); 2].map(|()| self.func.add_block());
        let (func, site) = (&mut *self.func, self.protocol.note_frame.clone());
        let resumer =
            if resumes { func.symbol_address(self.protocol.resumers[&func.signature]) } else { func.zero(I32) };
        let resumer = if resumes { func.address_as(resumer, I32) } else { resumer };
        let (number, code, rows) =
            (func.add_param(note, I32), func.symbol_address(symbol), func.constant(I32, self.rows.into()));
        let operands = [self.frame, number, rows, func.address_as(code, I32), resumer];
        let mut cursor = at_end(func, note);
        cursor.call(site, &operands);
        cursor.jump(leave);
        let zeros: ValueList = func.signature.results.clone().into_iter().map(|ty| func.zero(ty)).collect();
        let inst = func.return_inst(&zeros);
        at_end(func, leave).push(inst);
        [note, leave]
    }

    /// `number` is zero if the frame is not to be noted.
    fn test_after(&mut self, site: &Site, number: usize, stores: &[Value], [note, leave]: [Block; 2]) {
        let constant = self.func.constant(I32, number as i64);
        let mut exit = if number == 0 { leave.into() } else { Edge::new(note, &[constant]) };
        if !stores.is_empty() {
            let cold = self.func.add_block();
            stores.iter().for_each(|&value| self.store(cold, value));
            at_end(self.func, cold).jump(std::mem::replace(&mut exit, cold.into()));
        }
        let (mut cursor, edges) = reopen(self.func, site.block);
        let [next] = &edges[..] else { return cursor.jump(exit) };
        let mut flag = get(&mut cursor, self.protocol.unwinding);
        // The flag's bits are all set, so one value serves as the condition and the number.
        if let [arg] = &mut exit.args[..] {
            flag = cursor.binary(Op::And, flag, constant);
            *arg = flag;
        }
        cursor.branch(flag, exit.unlikely(), next.clone());
    }
}
