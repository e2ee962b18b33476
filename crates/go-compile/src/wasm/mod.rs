//! A lowered program as a WebAssembly module for WASI.

mod edit;
mod effects;
mod facts;
mod pointers;
mod resume;
mod sites;
mod spills;
mod unwind;

use std::sync::{Arc, Mutex, PoisonError};

use aloop_builder::compile::{self, Emit, WasmFile, Workers, map_in_parallel};
use aloop_builder::{Error, Options, Result, Target};
use aloop_codegen::wasm::Settings;
use aloop_go::types::Type;
use aloop_ir::analysis::Cfg;
use aloop_ir::{
    CallSite, Callee, Cursor, Definition, Function, Handle, InlinedCall, Inst, Op, Position, Signature, Symbol, Table,
    Timings, TrapCode, Type as Machine,
};
use rustc_hash::{FxHashMap, FxHashSet};

use self::effects::{CallGraph, Effects, lands};
pub use self::facts::FACTS;
use self::pointers::narrow_signature;
use self::unwind::Protocol;
use crate::passes::frames::Frames;
use crate::passes::nil_checks;
use crate::reach::Reach;
use crate::tables::{Described, Site, Tables};
use crate::world::{Job, World};
use crate::{Built, Item, stored_bytes};

/// Only the code that is added after optimizing calls these.
const HELPERS: [&str; 4] = ["pushFrame", "noteFrame", "shedStack", "panicNil"];

/// Gives the exports, each with its name.
pub fn add_roots(world: &mut World<'_>, kind: Emit) -> Vec<(Symbol, String)> {
    HELPERS.iter().chain(&["gopanic", "collect", "memclr"]).for_each(|name| _ = world.runtime_function(name));
    ["spillTop", "unwinding", "resumedResults"].iter().for_each(|name| _ = world.runtime_global(name));
    let start = if kind == Emit::SharedLibrary { "_initialize" } else { "_start" };
    let mut exports = vec![(world.runtime_function("start"), start.to_owned())];
    for (name, object) in world.declarations.wasm_exports.clone() {
        let signature = world.shapes.signature([], Type::UNIT);
        if name == "memory" || exports.iter().any(|it| it.1 == name) {
            world.refuse_declaration(object, format!("go:wasmexport: the module exports {name:?} already"));
        }
        exports.push((world.add_function(name.into(), signature, Job::Export(object)), name.into()));
    }
    exports
}

pub fn emit(
    mut world: World<'_>,
    exports: Vec<(Symbol, String)>,
    kind: Emit,
    options: &Options,
    strips: bool,
    timings: &mut Timings,
) -> Result<Built> {
    compile::check_wasm_request(kind, options)?;
    let facts = facts::define(&mut world, kind, options);
    let (frames, nil_failure) = (Frames::new(&mut world), world.runtime_call("panicNil"));
    let stub = world.reached("reflect.embeddedIfaceMethStub").map(|it| (it, world.signature(it)));
    let masks = compile::for_each_optimized(
        &mut world.module,
        Target::Wasm32Wasip1,
        options,
        timings,
        || (),
        |symbol, func, (), _| {
            nil_checks::as_branches(func, TrapCode::NullReference, &nil_failure, options.debug);
            stub.iter().for_each(|stub| guard_indirect_calls(func, stub));
            Ok(frames.move_slots(func, symbol.0, lands(func, Cfg::new(func).order())).long_mask())
        },
    )?;
    if kind == Emit::Ir {
        return Ok(Built::of_text(world.module.to_string()));
    }
    let long_masks = masks.iter().filter_map(|(symbol, mask)| Some((symbol, mask.clone()??))).collect();
    let helpers = HELPERS.map(|name| world.runtime_function(name));
    let roots: Vec<_> = exports.iter().map(|it| it.0).chain(helpers).collect();
    let reach = timings.measure("effects", || Reach::new(&world.module, &roots, &world.roots));
    let graph = timings.measure("effects", || CallGraph::new(&mut world, &reach));
    let functions: Vec<_> = world.module.functions().map(|it| it.0).filter(|&it| reach.has(it)).collect();
    let resumers = add_resumers(&mut world, &graph, &functions);
    let [spill_top, unwinding, results] =
        ["spillTop", "unwinding", "resumedResults"].map(|it| world.runtime_global(it));
    let note_frame = world.runtime_call("noteFrame");
    let protocol = Protocol {
        graph: &graph,
        frames: &frames,
        spill_top,
        spill_limit: world.runtime_constant("spillLimit") as i64,
        unwinding,
        results,
        note_frame,
        shed_stack: world.runtime_call("shedStack"),
        resumers: &resumers,
        facts,
    };
    let sites = instrument(&mut world, &functions, &protocol, options, timings)?;
    let addressed: FxHashSet<_> = reach.code_addresses.iter().map(|it| it.1).collect();
    let described = functions
        .iter()
        .zip(sites)
        .filter(|(symbol, sites)| facts.records_calls && (!sites.is_empty() || addressed.contains(symbol)));
    timings.measure("tables", || write_tables(&mut world, described.map(|it| (*it.0, it.1)), long_masks, &reach));
    for (symbol, name) in exports {
        (world.module.items[symbol].name, world.module.items[symbol].is_exported) = (name, true);
    }
    let variables = vec![(spill_top, world.runtime_constant("spillBase") as i32), (unwinding, 0)];
    let settings = Settings { variables, is_stripped: strips };
    let WasmFile { bytes, sizes } = compile::write_wasm(&mut world.module, kind, settings, options, timings)?;
    let item = |(symbol, item): (Symbol, aloop_ir::Item)| {
        let bytes = if let Definition::Data(data) = &item.definition { stored_bytes(data) } else { 0 };
        let user = reach.users.get(symbol).copied().flatten().map(Symbol::index);
        Item { is_code: item.signature().is_some(), name: item.name, bytes, user }
    };
    let mut items: Vec<_> = world.module.items.keys().zip(world.module.items).map(item).collect();
    for (symbol, bytes) in sizes {
        let item = &mut items[symbol.index()];
        (item.bytes, item.user) = (bytes, item.user.or(Some(symbol.index())));
    }
    Ok(Built { bytes, items, places: Vec::new() })
}

/// `reflect.StructOf` puts one function that panics in the place of methods of any signature, where an engine would trap.
fn guard_indirect_calls(func: &mut Function, (stub, signature): &(Symbol, Arc<Signature>)) {
    for block in func.blocks.keys() {
        for value in std::mem::take(&mut func[block].insts) {
            let mut cursor = Cursor { position: func.position(value), func, block };
            if cursor.func[value].op == Op::Call && cursor.func.call_site(value).callee == Callee::Indirect {
                let code = *cursor.func.operands(value).last().expect("the address is an operand");
                let address = cursor.func.symbol_address(*stub);
                let is_stub = cursor.binary(Op::Eq, code, address);
                cursor.push(Inst::trap_if(is_stub, TrapCode::SignatureMismatch));
            }
            cursor.keep(value);
        }
    }
    let failure = CallSite::new(Callee::Direct(*stub), signature.clone());
    nil_checks::as_branches(func, TrapCode::SignatureMismatch, &failure, false);
}

/// One for each signature that a function which may be resumed has.
fn add_resumers(world: &mut World<'_>, graph: &CallGraph, functions: &[Symbol]) -> FxHashMap<Arc<Signature>, Symbol> {
    let (results, own) =
        (world.runtime_global("resumedResults"), world.shapes.intern(vec![Machine::I32; 2], Vec::new()));
    let mut resumers = FxHashMap::default();
    for &symbol in functions.iter().filter(|&&symbol| graph.nodes[symbol].effects.has(Effects::UNWINDS)) {
        resumers.entry(narrow_signature(&world.signature(symbol))).or_insert_with_key(|signature| {
            let func = resume::resumer("go:resume", signature, own.clone(), results);
            world.add(func.name.clone(), Definition::Function(Box::new(func)))
        });
    }
    resumers
}

fn instrument(
    world: &mut World<'_>,
    functions: &[Symbol],
    protocol: &Protocol<'_>,
    options: &Options,
    timings: &mut Timings,
) -> Result<Vec<Vec<Position>>> {
    let size = |symbol: &Symbol| world.module.items[*symbol].function().map_or(0, Function::value_count);
    let sizes: Vec<_> = functions.iter().map(size).collect();
    let items: Table<Symbol, _> = world.module.items.values_mut().iter_mut().map(Mutex::new).collect();
    let mut states = Workers::new(options.jobs, sizes.iter().sum()).states(|| ());
    map_in_parallel(
        &mut states,
        functions.len(),
        |index| sizes[index],
        timings,
        |(), index, timings| {
            let mut item = items[functions[index]].lock().unwrap_or_else(PoisonError::into_inner);
            let Definition::Function(func) = &mut item.definition else { unreachable!("the list holds functions") };
            Ok::<_, Error>(timings.measure("unwind", || unwind::run(func, functions[index], protocol)))
        },
    )
}

/// A site's offset is twice its number, so that one less than that is in the same call.
fn write_tables(
    world: &mut World<'_>,
    described: impl Iterator<Item = (Symbol, Vec<Position>)>,
    long_masks: Vec<(Symbol, Vec<u8>)>,
    reach: &Reach,
) {
    let name = |symbol: Symbol| world.module.items[symbol].name.as_str();
    let mut tables = Tables::new(world, &world.module.places, &name);
    for (symbol, positions) in described {
        let length = 2 * positions.len() as u32;
        let sites =
            (1..).zip(positions).map(|(number, position)| Site { offset: 2 * number, frame: 0, position }).collect();
        let inlined: &[InlinedCall] = world.module.items[symbol].function().map_or(&[], |func| &func.inlined);
        tables.add(Described { symbol, length, sites, inlined, landing: 0, is_stub: false });
    }
    for (symbol, data) in tables.finish(long_masks, |symbol| reach.has(symbol)) {
        world.module.items[symbol].definition = Definition::Data(data);
    }
}
