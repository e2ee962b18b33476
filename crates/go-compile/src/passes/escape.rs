//! Escape analysis of the whole program, which moves allocations to the stack.

use aloop_go::types::Type;
use aloop_ir::analysis::Cfg;
use aloop_ir::{
    CallSite, Callee, Cursor, Definition, Function, Groups, Inst, Op, StackSlot, Symbol, Table, Type as Machine, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flows::{Leaks, analyze};
use crate::body::{MAX_INLINE_BYTES, MAX_SLOT_BYTES, MEMORY};
use crate::world::{Note, Traits, World};

pub fn run(world: &mut World<'_>) {
    let module = &world.module;
    let uses: Table<Symbol, Vec<Symbol>> = module
        .items
        .iter()
        .map(|(symbol, item)| item.function().map_or(Vec::new(), |it| callees(it, &world.traits[symbol])))
        .collect();
    let pairs = uses.iter().flat_map(|(caller, callees)| callees.iter().map(move |&callee| (callee, caller)));
    let callers = Groups::new(module.items.len(), pairs.collect::<Vec<_>>().into_iter());
    // Each function starts as one that leaks nothing, and is analyzed again whenever a callee turns out to leak more.
    let start = |(symbol, item): (Symbol, &aloop_ir::Item)| {
        Some(vec![Leaks::default(); item.function()?.signature.params.len() + world.traits[symbol].captured.len()])
    };
    let mut summaries: Table<Symbol, _> = module.items.iter().map(start).collect();
    let mut local: Table<Symbol, Vec<Value>> = Table::filled(module.items.len(), Vec::new());
    let mut is_due: Table<Symbol, bool> = summaries.values().iter().map(Option::is_some).collect();
    let order = super::postorder(&uses);
    while is_due.values().contains(&true) {
        for &symbol in &order {
            let (true, Some(func)) = (std::mem::take(&mut is_due[symbol]), module.items[symbol].function()) else {
                continue;
            };
            let outcome = analyze(func, &world.traits[symbol], &summaries);
            local[symbol] = outcome.local;
            if summaries[symbol].as_ref() != Some(&outcome.summary) {
                summaries[symbol] = Some(outcome.summary);
                callers[symbol].iter().for_each(|&caller| is_due[caller] = true);
            }
        }
    }
    for (symbol, local) in local.iter() {
        rewrite(world, symbol, &local.iter().copied().collect());
        if let Definition::Function(func) = &mut world.module.items[symbol].definition {
            super::stale_slots::clear(func, &world.traits[symbol].open_loops, &world.slot_masks);
        }
    }
}

fn callees(func: &Function, traits: &Traits) -> Vec<Symbol> {
    let marks: FxHashSet<_> =
        traits.notes.iter().filter(|it| !matches!(it.1, Note::Invoke(..))).map(|it| it.0).collect();
    let calls = (0..func.value_count() as u32).map(Value).filter(|it| func[*it].op == Op::Call && !marks.contains(it));
    let direct =
        calls.filter_map(|call| if let Callee::Direct(it) = func.call_site(call).callee { Some(it) } else { None });
    let closures = traits.notes.iter().filter_map(|it| if let Note::Captures(code) = it.1 { Some(code) } else { None });
    direct.chain(closures).collect()
}

/// Gives the local objects their slots, and removes the calls that were only marks.
fn rewrite(world: &mut World<'_>, symbol: Symbol, local: &FxHashSet<Value>) {
    let notes: FxHashMap<_, _> = std::mem::take(&mut world.traits[symbol].notes).into_iter().collect();
    if notes.is_empty() {
        return;
    }
    let Definition::Function(mut func) =
        std::mem::replace(&mut world.module.items[symbol].definition, Definition::ImportedData)
    else {
        unreachable!("only functions have notes")
    };
    for &block in Cfg::new(&func).order() {
        let insts = std::mem::take(&mut func[block].insts);
        for (index, &value) in insts.iter().enumerate() {
            let mut cursor = Cursor { position: func.position(value), func: &mut func, block };
            let Some(&note) = notes.get(&value) else {
                cursor.keep(value);
                continue;
            };
            let (is_local, operand) = (local.contains(&value), cursor.func.operands(value).first().copied());
            let result = match note {
                Note::Site(ty) if is_local && world.shapes.of(ty).size <= MAX_SLOT_BYTES => {
                    let address = add_slot(world, cursor.func, ty);
                    clear(world, &mut cursor, address, ty);
                    address
                }
                Note::Box if is_local => {
                    let address = add_slot(world, cursor.func, Type::UINT64);
                    cursor.push(Inst::store(Op::Store, address, operand.expect("it has a word"), 0, MEMORY));
                    address
                }
                Note::Buffer(ty) if is_local => add_slot(world, cursor.func, ty),
                Note::Buffer(_) => cursor.func.zero(Machine::Ref),
                Note::Hide => operand.expect("it has a pointer"),
                Note::Leak(_) | Note::Captures(_) => continue,
                _ => {
                    cursor.keep(value);
                    continue;
                }
            };
            func.alias(insts[index + 1], result);
        }
    }
    func.resolve_aliases();
    world.module.items[symbol].definition = Definition::Function(func);
}

fn add_slot(world: &mut World<'_>, func: &mut Function, ty: Type) -> Value {
    let slot = func.slots.push(StackSlot { size: world.shapes.of(ty).size as u32, align: 8, tag: world.slot_tag(ty) });
    let address = func.slot_address(slot);
    func.address_as(address, Machine::Ref)
}

fn clear(world: &mut World<'_>, cursor: &mut Cursor<'_>, address: Value, ty: Type) {
    let shape = world.shapes.of(ty);
    let Some(pieces) = shape.moves(MAX_INLINE_BYTES) else {
        let (function, size) =
            (world.runtime_function("memclr"), cursor.func.constant(Machine::I64, shape.size as i64));
        let signature = world.shapes.intern(vec![Machine::Ref, Machine::I64], Vec::new());
        cursor.call(CallSite::new(Callee::Direct(function), signature), &[address, size]);
        return;
    };
    for leaf in pieces {
        let zero = cursor.func.zero(leaf.scalar.machine());
        cursor.push(Inst::store(leaf.scalar.store(), address, zero, leaf.offset, MEMORY));
    }
}
