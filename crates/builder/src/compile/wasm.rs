//! A module of IR as a WebAssembly module: a WASI command, or a library.

use std::sync::{Arc, Mutex, PoisonError};

use aloop_codegen::wasm::{Backend, Program, Settings};
use aloop_codegen::{CodegenError, Target};
use aloop_ir::Type::{I32, I64};
use aloop_ir::{
    Access, Builder, CallSite, Callee, Convention, Definition, Edge, Function, Inst, Module, Op, Region, Signature,
    StackSlot, Symbol, Table, Timings, TrapCode, Type, Value, ValueList,
};

use super::{BYTES_PER_VALUE, Emit, Workers, map_in_parallel};
use crate::{Error, Options, Result};

const PLAIN: Access = Access::new(Region::new(0));

pub(super) fn emit(mut module: Module, kind: Emit, options: &Options, timings: &mut Timings) -> Result<Vec<u8>> {
    check_wasm_request(kind, options)?;
    if kind == Emit::Executable {
        add_start(&mut module)?;
    }
    super::optimize(&mut module, Target::Wasm32Wasip1, options, timings)?;
    Ok(write_wasm(&mut module, kind, Settings::default(), options, timings)?.bytes)
}

pub fn check_wasm_request(kind: Emit, options: &Options) -> Result<()> {
    match (options.cpu, kind) {
        (Some(cpu), _) => Err(Error::new(format!("{} is not a CPU of {}", cpu.name(), Target::Wasm32Wasip1))),
        (_, Emit::Object) => Err(Error::new("wasm32-wasip1 has no objects; a shared library is a module with exports")),
        _ => Ok(()),
    }
}

pub struct WasmFile {
    pub bytes: Vec<u8>,
    /// Those of its functions.
    pub sizes: Vec<(Symbol, usize)>,
}

/// Compiles an optimized module, whose functions are used up.
pub fn write_wasm(
    module: &mut Module,
    kind: Emit,
    settings: Settings,
    options: &Options,
    timings: &mut Timings,
) -> Result<WasmFile> {
    let places = std::mem::take(&mut module.places);
    let failure =
        |error: CodegenError| Error::new(error.reason).in_item(&error.function).at_position(error.position, &places);
    let program = Program::new(module, settings).map_err(failure)?;
    let mut imports = program.imports().iter().map(|&symbol| &module.items[symbol].name);
    if let Some(name) = imports.find(|name| kind == Emit::Executable && !name.contains('.')) {
        let reason = "a WASI program has no C library; name an import's module, as in wasi_snapshot_preview1.fd_write";
        return Err(Error::new(reason).in_item(name));
    }
    let symbols = program.functions();
    let sizes: Vec<usize> =
        symbols.iter().map(|&it| module.items[it].function().map_or(0, Function::value_count)).collect();
    let mut backends =
        Workers::new(options.jobs, sizes.iter().sum::<usize>() * BYTES_PER_VALUE).states(Backend::default);
    let items: Table<_, _> = module.items.values_mut().iter_mut().map(Mutex::new).collect();
    let bodies = map_in_parallel(
        &mut backends,
        symbols.len(),
        |index| sizes[index],
        timings,
        |backend, index, timings| {
            let mut item = items[symbols[index]].lock().unwrap_or_else(PoisonError::into_inner);
            let Definition::Function(func) = &mut item.definition else { unreachable!("the list holds functions") };
            let body = program.compile(func, backend, timings);
            func.release();
            body
        },
    );
    let bodies = bodies.map_err(failure)?;
    let binary = timings.measure("link", || program.write(module, &bodies));
    let sizes = symbols.iter().copied().zip(bodies.iter().map(Vec::len)).collect();
    Ok(WasmFile { bytes: if kind == Emit::Assembly { wasm_text(&binary)? } else { binary }, sizes })
}

/// A WebAssembly module in the text format.
pub fn wasm_text(binary: &[u8]) -> Result<Vec<u8>> {
    wasmprinter::print_bytes(binary).map(Into::into).map_err(Error::new)
}

/// Makes the module a WASI command. Its `_start` calls `main`, and exits with the code that it gives.
fn add_start(module: &mut Module) -> Result<()> {
    if module.find_export("_start").is_some() {
        return Err(Error::new("a WASI program starts at \"main\", and gets this export from aloop").in_item("_start"));
    }
    let (main, signature) = super::c_main::find_main(module)?;
    let mut builder = Builder::new("_start", Arc::new(Signature::new([], [], Convention::C)));
    let arguments = if signature.params.is_empty() { Vec::new() } else { read_arguments(module, &mut builder).into() };
    if let [code] = builder.call(CallSite::new(Callee::Direct(main), signature), &arguments)[..] {
        let (failed, succeeded) = (builder.func.add_block(), builder.func.add_block());
        builder.branch(code, failed, succeeded);
        builder.switch_to(failed);
        call_wasi(module, &mut builder, "proc_exit", &[code], &[]);
        builder.trap(TrapCode::Unreachable);
        builder.switch_to(succeeded);
    }
    builder.ret(&[]);
    let start = module.add("_start", Definition::Function(Box::new(builder.into_function())));
    module.items[start].is_exported = true;
    Ok(())
}

/// C's `argc` and `argv`, on the stack.
fn read_arguments(module: &mut Module, builder: &mut Builder) -> [Value; 2] {
    let sizes = [(); 2].map(|()| builder.func.slots.push(StackSlot::new(4, 4)));
    let sizes = sizes.map(|slot| builder.func.slot_address(slot));
    let mut fill = |builder: &mut Builder, name, addresses: [Value; 2]| {
        let addresses = addresses.map(|address| builder.convert(Op::Wrap, I32, address));
        let error = call_wasi(module, builder, name, &addresses, &[I32])[0];
        builder.trap_if(error, TrapCode::Unreachable);
    };
    fill(builder, "args_sizes_get", sizes);
    let [count, bytes] = sizes.map(|address| builder.load(Op::Load32U, I64, address, 0, PLAIN));
    let with_null = builder.binary_constant(Op::Add, count, 1);
    let list_bytes = builder.binary_constant(Op::Shl, with_null, 3);
    let [list, text] = [list_bytes, bytes].map(|size| builder.push(Inst::new(Op::StackAllocate, I64, &[size])));
    fill(builder, "args_get", [list, text]);

    // WASI's pointers have four bytes. They widen in place from the last to the first, after a null.
    let (store, load, done) = (builder.func.add_block(), builder.func.add_block(), builder.func.add_block());
    let ([index, pointer], null) = ([I64; 2].map(|ty| builder.func.add_param(store, ty)), builder.func.zero(I64));
    let element = |builder: &mut Builder, index, shift| {
        let distance = builder.binary_constant(Op::Shl, index, shift);
        builder.binary(Op::Add, list, distance)
    };
    builder.jump(Edge::new(store, &[count, null]));
    builder.switch_to(store);
    let wide = element(builder, index, 3);
    builder.store(Op::Store, wide, pointer, 0, PLAIN);
    builder.branch(index, load, done);
    builder.switch_to(load);
    let earlier = builder.binary_constant(Op::Add, index, -1);
    let narrow = element(builder, earlier, 2);
    let pointer = builder.load(Op::Load32U, I64, narrow, 0, PLAIN);
    builder.jump(Edge::new(store, &[earlier, pointer]));
    builder.switch_to(done);
    [builder.convert(Op::Wrap, I32, count), list]
}

fn call_wasi(
    module: &mut Module,
    builder: &mut Builder,
    name: &str,
    arguments: &[Value],
    results: &[Type],
) -> ValueList {
    let signature = Arc::new(Signature::new(vec![I32; arguments.len()], results, Convention::C));
    let import = module.add(format!("wasi_snapshot_preview1.{name}"), Definition::ImportedFunction(signature.clone()));
    builder.call(CallSite::new(Callee::Direct(import), signature), arguments)
}
