//! Turns the fields of stack slots into values, and drops stores that nothing loads.
//!
//! It works on a slot whose address only loads and stores use. A field is some bytes that are only ever read and
//! written whole, as one type.

use aloop_ir::{Block, Function, Inst, Op, Position, Slot, Table, Type, Value};

use crate::pipeline::Context;

/// One load or store.
#[derive(Clone, Copy)]
struct Touch {
    slot: Slot,
    start: i64,
    end: i64,
    value: Value,
}

pub(crate) fn run(func: &mut Function, cx: &mut Context<'_>) {
    if func.slots.is_empty() {
        return;
    }
    let order = cx.graph.cfg(func).order().to_vec();
    let (mut touches, mut is_needed) = find_touches(func, &order);
    touches.retain(|touch| !is_needed[touch.slot]);
    touches.sort_unstable_by_key(|touch| (touch.slot, touch.start, touch.value));
    let (mut rest, mut starts) = (&touches[..], Vec::new());
    while !rest.is_empty() {
        let group;
        (group, rest) = rest.split_at(overlapping(rest));
        let ty = moved_type(func, group[0].value);
        let is_alike = |touch: &Touch| {
            let is_whole = matches!(func[touch.value].op, Op::Load | Op::Store);
            is_whole && touch.start == group[0].start && moved_type(func, touch.value) == ty
        };
        let is_loaded = group.iter().any(|touch| func[touch.value].op.is_load());
        if is_loaded && !group.iter().all(is_alike) {
            is_needed[group[0].slot] = true;
            continue;
        }
        // A store becomes a copy of the field's first value, and `repair` then finds the latest for each load.
        let zero = func.zero(ty);
        let first = func.create(Inst::new(Op::Alias, ty, &[zero]), Position::default());
        starts.push(first);
        for &Touch { value, .. } in group {
            let is_store = func[value].op.is_store();
            let source = if is_store { func[value].arg(1) } else { first };
            func[value] = Inst::new(Op::Alias, func.ty(source), &[source]);
            if is_store && is_loaded {
                cx.scratch.repair.note_copy(func, first, value);
            }
        }
    }
    func.slots.keys().filter(|&slot| !is_needed[slot]).for_each(|slot| func.slots[slot].size = 0);
    if !starts.is_empty() {
        func[Function::ENTRY].insts.insert_from_slice(0, &starts);
        cx.repair(func);
        func.resolve_aliases();
        cx.due.simplify = true;
    }
}

/// The accesses to slots, and for each slot whether its address has another use.
fn find_touches(func: &Function, blocks: &[Block]) -> (Vec<Touch>, Table<Slot, bool>) {
    let (mut touches, mut escapes) = (Vec::new(), Table::filled(func.slots.len(), false));
    let slot_of = |&value: &Value| (func[value].op == Op::SlotAddress).then(|| func[value].slot());
    func.variables.iter().for_each(|variable| escapes[variable.slot] = true);
    for &block in blocks {
        for &value in &func[block].insts {
            let (inst, mut operands) = (&func[value], func.operands(value));
            if inst.op.is_load() || inst.op.is_store() {
                let (start, bytes) = (i64::from(inst.offset()), i64::from(func.access_bytes(value)));
                let is_inside = |&slot: &Slot| start >= 0 && start + bytes <= func.slots[slot].size.into();
                if let Some(slot) = slot_of(&operands[0]).filter(is_inside) {
                    touches.push(Touch { slot, start, end: start + bytes, value });
                    operands = &operands[1..];
                }
            }
            operands.iter().filter_map(slot_of).for_each(|slot| escapes[slot] = true);
        }
        let args = func[block].edges.iter().flat_map(|edge| &edge.args);
        args.filter_map(slot_of).for_each(|slot| escapes[slot] = true);
    }
    (touches, escapes)
}

/// How many of the sorted touches are chained to the first by shared bytes.
fn overlapping(touches: &[Touch]) -> usize {
    let mut end = touches[0].end;
    let joins = |touch: &&Touch| {
        let joins = touch.slot == touches[0].slot && touch.start < end;
        end = end.max(touch.end);
        joins
    };
    touches.iter().take_while(joins).count()
}

fn moved_type(func: &Function, access: Value) -> Type {
    func.ty(if func[access].op.is_store() { func[access].arg(1) } else { access })
}
