//! The pipeline for a module of IR: lower what the output cannot express, optimize, generate code, and link.

mod c_main;
#[cfg(feature = "files")]
mod files;
mod lower;
mod rounds;
mod spare;
#[cfg(feature = "files")]
mod start;
#[cfg(feature = "wasm-output")]
mod wasm;
mod workers;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use aloop_codegen::{Cpu, Target};
use aloop_ir::{Definition, Function, Module, Symbol, Table, Timings, Value};
use aloop_link::{Contents, Item, LoadedProgram, Program};
use aloop_opt::Optimizer;

pub use self::c_main::add_c_main;
#[cfg(feature = "files")]
pub use self::files::{Emit, emit, program_for, write};
pub use self::rounds::InlineBodies;
#[cfg(feature = "wasm-output")]
pub use self::wasm::{WasmFile, check_wasm_request, wasm_text, write_wasm};
pub use self::workers::{Workers, map_in_parallel};
use crate::{Error, Options, Result};

/// About what an instruction takes in WebAssembly, by which the use of threads is judged.
const BYTES_PER_VALUE: usize = 3;

/// Checks that a module's items fit each other and the target. Its functions are valid.
pub fn check(module: &Module, target: Target) -> Result<()> {
    if let Some(own) = module.target.as_ref().filter(|own| own.parse() != Ok(target)) {
        return Err(Error::new(format!("the module is written for {own:?}, so it cannot be compiled for {target}")));
    }
    let is_too_wide = |func: &&aloop_ir::Function| target != Target::X86_64Linux && func.has_wide_vectors();
    if let Some(func) = module.items.values().iter().filter_map(|item| item.function()).find(is_too_wide) {
        return Err(Error::new(format!("{target} has no vectors of over 128 bits")).in_item(&func.name));
    }
    aloop_ir::verify_module(module).map_err(|error| {
        let (item, failure) = (&module.items[error.symbol], Error::new(error.reason));
        match item.function() {
            Some(func) => failure.in_function(func, error.value, &module.places),
            None => failure.in_item(&item.name),
        }
    })
}

/// Compiles a checked module into this process. Its symbols keep their numbers.
pub fn load(
    mut module: Module,
    target: Target,
    options: &Options,
    timings: &mut Timings,
    import: impl FnMut(&str) -> Option<usize>,
) -> Result<LoadedProgram> {
    let cpu = options.cpu_for(target)?;
    if !cpu.runs_here() {
        return Err(Error::new(format!("this machine cannot run code for {}", cpu.name())));
    }
    lower::emulate_thread_data(&mut module);
    lower::reach_through_pointers(&mut module, |item| item.is_imported());
    let program = program(module, cpu, options, timings)?;
    Ok(timings.measure("link", || LoadedProgram::new(program, import))?)
}

/// Optimizes each function in place.
pub fn optimize(module: &mut Module, target: Target, options: &Options, timings: &mut Timings) -> Result<()> {
    for_each_optimized(module, target, options, timings, || (), |_, _, (), _| Ok(())).map(drop)
}

/// Optimizes, and generates native code. The module's code refers to no import.
pub fn program(module: Module, cpu: Cpu, options: &Options, timings: &mut Timings) -> Result<Program> {
    program_with(module, cpu, options, timings, |_, _| {})
}

/// Like [`program`], with a step of the front door's own between the optimizer and the back end.
pub fn program_with(
    mut module: Module,
    cpu: Cpu,
    options: &Options,
    timings: &mut Timings,
    adapt: impl Fn(Symbol, &mut Function) + Sync,
) -> Result<Program> {
    let places = std::mem::take(&mut module.places);
    let values = value_count(&module);
    let mut compilers = Workers::new(options.jobs, values * BYTES_PER_VALUE).states(|| spare::take(cpu, options));
    let mut code = optimize_with(&mut module, &mut compilers, options, timings, |symbol, func, backend, timings| {
        timings.measure("adapt", || adapt(symbol, func));
        let compiled = backend.compile(func, timings);
        let failure = |error: aloop_codegen::CodegenError| {
            Error::new(error.reason).in_item(&error.function).at_position(error.position, &places)
        };
        let code = Contents::Code(Box::new(compiled.map_err(failure)?), std::mem::take(&mut func.variables));
        // A large module's IR need not all stay in memory beside its code.
        func.release();
        Ok(code)
    })?;
    spare::keep(compilers.swap_remove(0), cpu, options, values);
    let item = |(symbol, item): (Symbol, aloop_ir::Item)| {
        let contents = match item.definition {
            Definition::Data(data) => Contents::Data(data),
            _ => code[symbol].take().unwrap_or(Contents::Import),
        };
        Item { name: item.name, is_exported: item.is_exported, contents }
    };
    let items = module.items.keys().zip(module.items).map(item).collect();
    Ok(Program { cpu, items, places, debug: options.debug, is_stripped: false })
}

/// Optimizes each function, and gives it to `finish` on the same thread, with that thread's state.
pub fn for_each_optimized<S: Send, T: Send>(
    module: &mut Module,
    target: Target,
    options: &Options,
    timings: &mut Timings,
    state: impl Fn() -> S,
    finish: impl Fn(Symbol, &mut Function, &mut S, &mut Timings) -> Result<T> + Sync,
) -> Result<Table<Symbol, Option<T>>> {
    let workers = Workers::new(options.jobs, value_count(module) * BYTES_PER_VALUE);
    let mut states = workers.states(|| Box::new((options.optimizer(target), state())));
    optimize_with(module, &mut states, options, timings, finish)
}

fn value_count(module: &Module) -> usize {
    module.items.values().iter().filter_map(|item| item.function()).map(Function::value_count).sum()
}

fn optimize_with<S: Send, T: Send>(
    module: &mut Module,
    states: &mut [Box<(Optimizer, S)>],
    options: &Options,
    timings: &mut Timings,
    finish: impl Fn(Symbol, &mut Function, &mut S, &mut Timings) -> Result<T> + Sync,
) -> Result<Table<Symbol, Option<T>>> {
    if !options.debug {
        module.functions_mut().for_each(lower::forget_variables);
    }
    let sizes: Table<Symbol, usize> =
        module.items.values().iter().map(|item| item.function().map_or(0, Function::value_count)).collect();
    let (done, total) = (AtomicUsize::new(0), sizes.values().iter().sum());
    let rounds = rounds::plan(module, options.optimizes() && !options.debug);
    let items: Table<Symbol, _> = module.items.values_mut().iter_mut().map(Mutex::new).collect();
    let (mut outputs, mut callees) = (items.keys().map(|_| None).collect::<Table<_, _>>(), InlineBodies::default());
    for (symbols, keeps_bodies) in rounds {
        let size = |index: usize| sizes[symbols[index]];
        let results = map_in_parallel(states, symbols.len(), size, timings, |both, index, timings| {
            let (optimizer, state) = &mut **both;
            let mut item = items[symbols[index]].lock().unwrap_or_else(PoisonError::into_inner);
            let Definition::Function(func) = &mut item.definition else { unreachable!("rounds hold functions") };
            optimizer.optimize(func, &callees, timings).map_err(Error::new)?;
            let body = (keeps_bodies && aloop_opt::is_worth_inlining(func)).then(|| func.clone());
            let output = finish(symbols[index], func, state, timings)?;
            if let Some(progress) = &options.progress {
                progress(done.fetch_add(size(index), Relaxed) + size(index), total);
            }
            Ok::<_, Error>((output, body))
        })?;
        for (symbol, (output, body)) in symbols.into_iter().zip(results) {
            outputs[symbol] = Some(output);
            callees.0.extend(body.map(|body| (symbol, body)));
        }
    }
    Ok(outputs)
}

/// Every instruction that was ever made for a function, constants and those in no block included.
fn all_values(func: &Function) -> impl Iterator<Item = Value> + use<> {
    (0..func.value_count() as u32).map(Value)
}
