//! Rewrites, alike for all targets, what an output cannot hold as it is.

use std::sync::Arc;

use aloop_ir::{
    Access, Block, CallSite, Callee, Convention, Data, Definition, Function, Inst, Item, Module, Op, Pointer, Region,
    Signature, Storage, Symbol, Table, Type, Value,
};
use aloop_link::{THREAD_ADDRESS, THREAD_OWNER};

/// Without a debugger, variables need no homes.
pub(super) fn forget_variables(func: &mut Function) {
    if !std::mem::take(&mut func.variables).is_empty() {
        for block in func.blocks.keys() {
            let mut insts = std::mem::take(&mut func[block].insts);
            insts.retain(|value| func[*value].op != Op::Reveal);
            func[block].insts = insts;
        }
    }
}

/// Calls `visit` before each instruction goes back into its block, so that it may append others first.
fn rebuild(func: &mut Function, mut visit: impl FnMut(&mut Function, Block, Value)) {
    for block in func.blocks.keys() {
        for value in std::mem::take(&mut func[block].insts) {
            visit(func, block, value);
            func[block].insts.push(value);
        }
    }
}

/// Code reaches only what lies near it. So it finds each item whose address is chosen late in a constant pointer.
pub(super) fn reach_through_pointers(module: &mut Module, is_far: impl Fn(&Item) -> bool) {
    if !module.items.values().iter().any(&is_far) {
        return;
    }
    let symbols = module.items.keys();
    let add_pointer = |symbol: Symbol| {
        is_far(&module.items[symbol]).then(|| {
            let pointers = vec![Pointer { offset: 0, symbol, addend: 0, is_short: false }];
            let data = Data { storage: Storage::Constant, align: 8, size: 8, bytes: Vec::new(), pointers };
            module.add(format!("&{}", module.items[symbol].name), Definition::Data(data))
        })
    };
    let pointers: Table<Symbol, Option<Symbol>> = symbols.map(add_pointer).collect();
    for func in module.functions_mut() {
        rebuild(func, |func, block, value| load_pointers(func, block, value, &pointers));
    }
}

fn load_pointers(func: &mut Function, block: Block, user: Value, pointers: &Table<Symbol, Option<Symbol>>) {
    let load = |func: &mut Function, symbol: Symbol, ty| {
        let (pointer, access) = ((*pointers.get(symbol)?)?, Access::new(Region::new(0)).constant().speculatable());
        let address = func.symbol_address(pointer);
        Some(func.append(block, Inst::load(Op::Load, ty, address, 0, access), func.position(user)))
    };
    let replace = |func: &mut Function, value: Value| match func[value] {
        inst @ Inst { op: Op::SymbolAddress, .. } => load(func, inst.symbol(), inst.ty).unwrap_or(value),
        _ => value,
    };
    for index in 0..func.operands(user).len() {
        func.operands_mut(user)[index] = replace(func, func.operands(user)[index]);
    }
    if func[user].op.is_terminator() {
        let mut edges = std::mem::take(&mut func[block].edges);
        edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = replace(func, *arg));
        func[block].edges = edges;
    }
    if func[user].op.is_call()
        && let Callee::Direct(symbol) = func.call_site(user).callee
        && let Some(address) = load(func, symbol, Type::I64)
    {
        func.redirect_call(user, Callee::Indirect, &[func.operands(user), &[address]].concat());
    }
}

/// Gives thread-local items another storage. Returns the size and alignment of each.
fn move_thread_data(module: &mut Module, storage: Storage) -> Table<Symbol, Option<[i64; 2]>> {
    let moved = |item: &mut Item| match &mut item.definition {
        Definition::Data(data) if data.storage == Storage::ThreadLocal => {
            data.storage = storage;
            Some([data.size as i64, data.align.into()])
        }
        _ => None,
    };
    module.items.values_mut().iter_mut().map(moved).collect()
}

/// In JIT code, a call finds the running thread's copy.
pub(super) fn emulate_thread_data(module: &mut Module) {
    if !module.items.values().iter().any(Item::is_thread_local) {
        return;
    }
    let shapes = move_thread_data(module, Storage::Constant);
    let signature = Arc::new(Signature::new([Type::I64; 4], [Type::I64], Convention::C));
    let finder = module.add(THREAD_ADDRESS, Definition::ImportedFunction(signature.clone()));
    let owner = module.add(THREAD_OWNER, Definition::ImportedData);
    let site = CallSite { writes: aloop_ir::RegionSet::EMPTY, ..CallSite::new(Callee::Direct(finder), signature) };
    for func in module.functions_mut() {
        rebuild(func, |func, block, value| {
            let symbol = func[value].symbol();
            if let (Op::ThreadAddress, Some(Some(shape))) = (func[value].op, shapes.get(symbol)) {
                let operands =
                    [[owner, symbol].map(|it| func.symbol_address(it)), shape.map(|it| func.constant(Type::I64, it))];
                let call = func.call_inst(Op::Call, site.clone(), operands.as_flattened());
                func[value] = Inst::result(func.append(block, call, func.position(value)), 0, Type::I64);
            }
        });
    }
}

/// A program that cannot start a thread needs just one copy.
#[cfg(feature = "files")]
pub(super) fn share_thread_data(module: &mut Module) {
    move_thread_data(module, Storage::Mutable);
    for func in module.functions_mut() {
        for value in super::all_values(func) {
            if func[value].op == Op::ThreadAddress {
                let address = func.symbol_address(func[value].symbol());
                func.alias(value, address);
            }
        }
        func.resolve_aliases();
    }
}
