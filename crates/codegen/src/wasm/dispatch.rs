//! Gives each irreducible loop a single entry, by a dispatcher at its header.
//!
//! Each block that is entered from the side gets a number, its state. A side edge goes to the header of the outermost
//! loop that it enters, with that state. A header goes on as before if the state is zero; otherwise it passes control
//! to the block, or to the header of the inner loop that holds it. So the edges within a loop stay direct, and a round
//! costs one more test.
//!
//! The block's arguments travel in the header's own parameters, which are idle on that path. Definitions still dominate
//! their uses: whatever path leads on from a dispatcher could be taken from outside the loop before.

use std::ops::Range;

use aloop_ir::analysis::{Cfg, Loop, Loops, Predecessor};
use aloop_ir::{Block, Edge, Function, Groups, Inst, Op, Position, Table, Type, Value, ValueList};

use super::Cursor;

/// A table may have this many entries for each way out. Past it, comparisons are smaller.
const ENTRIES_PER_EDGE: usize = 16;

/// A block that is entered from the side.
struct Entrance {
    block: Block,
    /// The innermost loop that holds it and that it does not head.
    owner: Loop,
    /// Each side edge, and the outermost loop that it enters.
    edges: Vec<(Predecessor, Loop)>,
    /// For each parameter, the constant that all side edges pass, if there is one. The others have to travel.
    constants: Vec<Option<Value>>,
}

type TypeCounts = [usize; Type::ALL.len()];

/// Returns whether it changed anything.
pub(super) fn run(func: &mut Function, cfg: &Cfg, loops: &Loops) -> bool {
    if !loops.all().any(|each| loops[each].irreducible) {
        return false;
    }
    let entrances = find_entrances(func, cfg, loops);
    let mut needs = Table::filled(loops.all().len(), TypeCounts::default());
    for entrance in &entrances {
        let mut own = TypeCounts::default();
        travellers(entrance, &func[entrance.block].params).for_each(|param| own[func.ty(param) as usize] += 1);
        raise(&mut needs[entrance.owner], own);
    }
    let tangled = loops.all().filter(|&each| loops[each].irreducible);
    let nested = tangled.clone().filter_map(|each| Some((loops[each].parent?, each)));
    for (outer, inner) in nested.clone().rev() {
        let own = needs[inner];
        raise(&mut needs[outer], own);
    }
    tangled.clone().for_each(|each| add_params(func, cfg, loops[each].header, needs[each]));

    // The states of a loop's entrances are consecutive, as its blocks are.
    let states = |each: Loop| {
        let before = |rank: u32| entrances.partition_point(|entrance| loops.rank(entrance.block) < rank) + 1;
        before(loops[each].span.start + 1)..before(loops[each].span.end)
    };
    for (entrance, state) in entrances.iter().zip(1..) {
        for &(from, entered) in &entrance.edges {
            let old = func[from.block].edges[from.edge as usize].clone();
            let (cargo, state) = (travellers(entrance, &old.args).collect(), func.constant(Type::I32, state));
            let new = edge_to_dispatcher(func, loops[entered].header, cargo, state);
            func[from.block].edges[from.edge as usize] = Edge { unlikely: old.unlikely, ..new };
        }
    }
    let owned = Groups::new(loops.all().len(), entrances.iter().enumerate().map(|(index, it)| (it.owner, index)));
    let children = Groups::new(loops.all().len(), nested);
    for each in tangled {
        let params = func[loops[each].header].params.clone();
        let (&state, cargo) = params.split_last().expect("the state is a parameter");
        let mut ways = Vec::new();
        for &index in &owned[each] {
            ways.push((index + 1..index + 2, edge_to_entrance(func, &entrances[index], cargo)));
        }
        for &inner in &children[each] {
            let mut left = needs[inner];
            let is_needed = |param: &Value| {
                let left = &mut left[func.ty(*param) as usize];
                std::mem::replace(left, left.saturating_sub(1)) > 0
            };
            let cargo = cargo.iter().copied().filter(is_needed).collect();
            ways.push((states(inner), edge_to_dispatcher(func, loops[inner].header, cargo, state)));
        }
        ways.sort_by_key(|(states, _)| states.start);
        insert_dispatcher(func, loops[each].header, state, ways);
    }
    true
}

fn raise(counts: &mut TypeCounts, least: TypeCounts) {
    counts.iter_mut().zip(least).for_each(|(count, least)| *count = least.max(*count));
}

/// Those of an entrance's parameters or arguments that pass through dispatchers.
fn travellers<'a>(entrance: &'a Entrance, values: &'a [Value]) -> impl Iterator<Item = Value> + 'a {
    values.iter().zip(&entrance.constants).filter(|(_, constant)| constant.is_none()).map(|(&value, _)| value)
}

fn find_entrances(func: &Function, cfg: &Cfg, loops: &Loops) -> Vec<Entrance> {
    let (mut entrances, mut around) = (Vec::new(), Vec::<Loop>::new());
    for &block in loops.order() {
        while around.pop_if(|inner| !loops.contains(*inner, block)).is_some() {}
        let entered = |from: &Predecessor| {
            Some((*from, *around.get(around.partition_point(|&outer| loops.contains(outer, from.block)))?))
        };
        let edges: Vec<_> = cfg.predecessors(block).iter().filter_map(entered).collect();
        if let (Some(&owner), Some((first, _))) = (around.last(), edges.first()) {
            let args = |from: &Predecessor| &func[from.block].edges[from.edge as usize].args;
            let shared = |(index, &arg): (usize, &Value)| {
                (func[arg].op.is_constant() && edges.iter().all(|(from, _)| args(from)[index] == arg)).then_some(arg)
            };
            let constants = args(first).iter().enumerate().map(shared).collect();
            entrances.push(Entrance { block, owner, edges, constants });
        }
        around.extend(loops.headed_by(block));
    }
    entrances
}

/// Gives a header enough parameters of each type, and then the state. The edges into it pass zeros.
fn add_params(func: &mut Function, cfg: &Cfg, header: Block, mut needs: TypeCounts) {
    for &param in &func[header].params {
        let need = &mut needs[func.ty(param) as usize];
        *need = need.saturating_sub(1);
    }
    let missing = Type::ALL.iter().flat_map(|&ty| std::iter::repeat_n(ty, needs[ty as usize]));
    for ty in missing.chain([Type::I32]) {
        func.add_param(header, ty);
        let zero = func.zero(ty);
        cfg.predecessors(header).iter().for_each(|from| func[from.block].edges[from.edge as usize].args.push(zero));
    }
}

/// Hands out values in order, by their types.
struct Cargo([Vec<Value>; Type::ALL.len()]);

impl Cargo {
    fn new(func: &Function, values: &[Value]) -> Self {
        let mut cargo = Self(Default::default());
        values.iter().rev().for_each(|&value| cargo.0[func.ty(value) as usize].push(value));
        cargo
    }

    /// The next value of a parameter's type, or zero if none is left.
    fn take_for(&mut self, func: &mut Function, param: Value) -> Value {
        self.0[func.ty(param) as usize].pop().unwrap_or_else(|| func.zero(func.ty(param)))
    }
}

fn edge_to_dispatcher(func: &mut Function, header: Block, cargo: ValueList, state: Value) -> Edge {
    let (mut cargo, mut args) = (Cargo::new(func, &cargo), func[header].params.clone());
    args.pop();
    args.iter_mut().for_each(|arg| *arg = cargo.take_for(func, *arg));
    args.push(state);
    Edge::new(header, &args)
}

/// If the entrance heads a loop with a dispatcher of its own, the parameters that it has gained get zeros.
fn edge_to_entrance(func: &mut Function, entrance: &Entrance, cargo: &[Value]) -> Edge {
    let (mut cargo, mut args) = (Cargo::new(func, cargo), func[entrance.block].params.clone());
    for (index, arg) in args.iter_mut().enumerate() {
        *arg = match entrance.constants.get(index) {
            Some(constant) => constant.unwrap_or_else(|| cargo.take_for(func, *arg)),
            None => func.zero(func.ty(*arg)),
        };
    }
    Edge::new(entrance.block, &args)
}

/// `ways` holds the edge for each range of states, in order.
fn insert_dispatcher(func: &mut Function, header: Block, state: Value, mut ways: Vec<(Range<usize>, Edge)>) {
    let body = func.add_block();
    func[body].insts = std::mem::take(&mut func[header].insts);
    func[body].edges = std::mem::take(&mut func[header].edges);
    let branch = |cursor: &mut Cursor<'_>, condition, edges: [Edge; 2]| {
        cursor.push(Inst::new(Op::Branch, Type::Void, &[condition]));
        cursor.func[cursor.block].edges.extend(edges);
    };
    let states = ways[0].0.start..ways[ways.len() - 1].0.end;
    let cursor = &mut Cursor { block: header, func, position: Position::default() };
    let onward = if ways.len() > 2 && states.len() <= ways.len() * ENTRIES_PER_EDGE {
        cursor.block = cursor.func.add_block();
        let mut table = Vec::with_capacity(states.len());
        ways.iter().zip(0..).for_each(|((own, _), edge)| table.resize(own.end - states.start, edge));
        let index = cursor.binary_constant(Op::Sub, state, states.start as i64);
        let switch = cursor.func.switch_inst(index, table);
        cursor.push(switch);
        cursor.func[cursor.block].edges.extend(ways.into_iter().map(|(_, edge)| edge));
        cursor.block.into()
    } else {
        let (_, last) = ways.pop().expect("an irreducible loop has a side entry");
        ways.into_iter().rfold(last, |otherwise, (own, edge)| {
            cursor.block = cursor.func.add_block();
            let is_own = cursor.binary_constant(Op::LtU, state, own.end as i64);
            branch(cursor, is_own, [edge, otherwise]);
            cursor.block.into()
        })
    };
    cursor.block = header;
    branch(cursor, state, [Edge::unlikely(onward), body.into()]);
}
