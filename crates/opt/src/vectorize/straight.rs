//! Vectorizes straight-line code: neighbouring stores with nothing observable between them, and the work behind them.
//!
//! One wide store writes all or nothing, so the narrow ones must too. They do if the highest comes first, or if an
//! access just before has shown those bytes to be mapped.

use aloop_ir::{Access, Block, Function, Inst, Op, Position, Table, Type, Value};

use super::pack::{Packer, Scalars, Sink, Source};
use super::{Scalar, VECTOR_BYTES, lane_of};
use crate::pipeline::Context;

/// How many instructions are searched, on each side of the first store.
const WINDOW: usize = 64;
/// The instructions that must be saved. A wide load stalls behind narrow stores, so it must save more.
const MIN_GAIN: usize = 2;
const MIN_GAIN_WITH_LOADS: usize = 6;

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    if !cx.costs.vectors {
        return;
    }
    let (cfg, mut uses) = (cx.graph.cfg(func), Table::default());
    for &block in cfg.order() {
        let (mut edits, mut index, mut settled) = (Vec::new(), 0, 0);
        while let Some(&value) = func[block].insts.get(index) {
            index += 1;
            let found = func[value].op.is_store().then(|| find_stores(func, &func[block].insts, index - 1)).flatten();
            let Some((stores, last)) = found else { continue };
            if uses.is_empty() {
                uses = count_uses(func, cfg.order());
            }
            let code = func[block].insts[settled.max(index.saturating_sub(WINDOW))..=last].to_vec();
            if let Some(edit) = vectorize(func, &uses, &code, stores) {
                edits.push(edit);
                (index, settled) = (last + 1, last + 1);
            }
        }
        if !edits.is_empty() {
            apply(func, block, edits);
        }
    }
}

fn count_uses(func: &Function, blocks: &[Block]) -> Table<Value, u8> {
    let mut uses = Table::filled(func.value_count(), 0u8);
    for &block in blocks {
        let operands = func[block].insts.iter().flat_map(|&value| func.operands(value));
        let args = func[block].edges.iter().flat_map(|edge| &edge.args);
        operands.chain(args).for_each(|&used| uses[used] = uses[used].saturating_add(1));
    }
    uses
}

/// Stores that fill a vector, in program order from `insts[first]`, and the index of the last.
fn find_stores(func: &Function, insts: &[Value], first: usize) -> Option<(Scalars, usize)> {
    let (model, bytes) = (&func[insts[first]], func.access_bytes(insts[first]));
    let is_alike = |other: &Inst| {
        (other.op, other.access()) == (model.op, model.access())
            && (other.arg(0), func.ty(other.arg(1))) == (model.arg(0), func.ty(model.arg(1)))
    };
    // Most stores have no such neighbour, and this tells quickly.
    insts[first + 1..]
        .iter()
        .take(WINDOW)
        .map(|&next| &func[next])
        .find(|next| !next.op.is_pure())
        .filter(|next| is_alike(next))?;
    let impure = insts[first..].iter().zip(first..).take(WINDOW).filter(|&(&value, _)| !func[value].op.is_pure());
    let run = impure.take((VECTOR_BYTES / bytes) as usize).take_while(|&(&value, _)| is_alike(&func[value]));
    let (mut stores, mut last) = (Scalars::new(), first);
    for (&value, index) in run {
        stores.push(Scalar { round: 0, value });
        last = index;
    }
    if stores.len() < 2 || stores.len() as u32 * bytes != VECTOR_BYTES {
        return None;
    }
    let start = |value: Value| i64::from(func[value].offset());
    let lowest = stores.iter().map(|store| start(store.value)).min()?;
    let end = lowest + i64::from(VECTOR_BYTES);
    let is_dense = (lowest..end).step_by(bytes as usize).all(|at| stores.iter().any(|store| start(store.value) == at));
    let reaches_end = |&value: &Value| {
        let inst = &func[value];
        (inst.op.is_load() || inst.op.is_store())
            && inst.arg(0) == model.arg(0)
            && start(value) + i64::from(func.access_bytes(value)) >= end
    };
    let is_prefix = func.extent.is_some() && func.ty(model.arg(0)) == Type::I32;
    let is_safe = model.access().trap().is_none()
        || is_prefix && insts[first.saturating_sub(WINDOW)..=first].iter().any(reaches_end);
    (is_dense && is_safe).then_some((stores, last))
}

/// Instructions that go, and those that take the place of the last of them.
struct Edit {
    removed: Vec<Value>,
    last: Value,
    added: Vec<Value>,
}

/// `code` ends with the last of the stores.
fn vectorize(func: &mut Function, uses: &Table<Value, u8>, code: &[Value], mut stores: Scalars) -> Option<Edit> {
    let (last, model) = (stores[stores.len() - 1].value, func[stores[0].value]);
    // Loads move down to the last store, past only loads that trap as they do.
    let can_pass = |&&value: &&Value| {
        let inst = &func[value];
        inst.op.is_pure()
            || inst.op.is_load() && inst.access().trap() == model.access().trap()
            || stores.iter().any(|store| store.value == value)
    };
    let movable = code.iter().rev().take_while(can_pass).copied().filter(|&value| uses[value] == 1).collect();
    stores.sort_by_key(|store| func[store.value].offset());
    let values: Scalars = stores.iter().map(|store| Scalar { round: 0, value: func[store.value].arg(1) }).collect();
    let view = View { func, movable };
    let mut packer = Packer::new(func, &view);
    let stored = packer.pack(lane_of(func.ty(values[0].value), func.access_bytes(last))?, &values)?;
    let packs = packer.finish();
    let has_loads = packs.covered.iter().any(|&value| func[value].op.is_load());
    let cost = packs.cost().0 + packs.cost().1 + 1;
    if packs.covered.len() + stores.len() < cost + if has_loads { MIN_GAIN_WITH_LOADS } else { MIN_GAIN } {
        return None;
    }
    let mut sink = Emitter { position: func.position(last), func, added: Vec::new() };
    let (vector, (address, offset, access)) = (packs.emit(&mut sink)[stored.0], sink.place(stores[0]));
    sink.push(Inst::store(Op::Store, address, vector, offset, access), false);
    let removed = packs.covered.iter().copied().chain(stores.iter().map(|store| store.value)).collect();
    Some(Edit { removed, last, added: sink.added })
}

fn apply(func: &mut Function, block: Block, edits: Vec<Edit>) {
    let mut edits = edits.into_iter().peekable();
    for value in std::mem::take(&mut func[block].insts) {
        if let Some(edit) = edits.next_if(|edit| edit.last == value) {
            func[block].insts.extend(edit.added);
        } else if edits.peek().is_none_or(|edit| !edit.removed.contains(&value)) {
            func[block].insts.push(value);
        }
    }
}

struct View<'a> {
    func: &'a Function,
    /// The nearby instructions that have one use.
    movable: Vec<Value>,
}

impl Source for View<'_> {
    fn is_given(&self, value: Value) -> bool {
        !self.movable.contains(&value)
    }

    fn distance(&self, from: Scalar, to: Scalar) -> Option<i64> {
        let (from, to) = (&self.func[from.value], &self.func[to.value]);
        let are_alike =
            from.op.is_load() && (from.op, from.access()) == (to.op, to.access()) && from.arg(0) == to.arg(0);
        are_alike.then(|| i64::from(to.offset()) - i64::from(from.offset()))
    }
}

struct Emitter<'a> {
    func: &'a mut Function,
    position: Position,
    added: Vec<Value>,
}

impl Sink for Emitter<'_> {
    fn func(&mut self) -> &mut Function {
        self.func
    }

    fn push(&mut self, inst: Inst, _: bool) -> Value {
        let value = self.func.create(inst, self.position);
        self.added.push(value);
        value
    }

    fn scalar(&mut self, scalar: Scalar, _: bool) -> Value {
        scalar.value
    }

    fn place(&mut self, access: Scalar) -> (Value, i32, Access) {
        let inst = &self.func[access.value];
        (inst.arg(0), inst.offset(), inst.access())
    }
}
