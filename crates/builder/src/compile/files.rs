//! The files that a module can become.

use aloop_codegen::{Cpu, Target};
use aloop_ir::{Definition, Item, Module, Timings};
use aloop_link::{Contents, ENTRY_NAME, Loadable, Program};

use super::{lower, start};
use crate::{Options, Result};

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Emit {
    /// A program that starts at the exported function `main`. It is static unless it has imports, which then come from
    /// the C library and its maths library.
    Executable,
    /// A position-independent object, to link with `cc`.
    Object,
    /// A shared library.
    SharedLibrary,
    /// Assembly text, for people to read.
    Assembly,
    /// The text of the optimized IR.
    Ir,
}

/// Compiles a checked module to the bytes of a file.
pub fn emit(
    mut module: Module,
    target: Target,
    kind: Emit,
    options: &Options,
    timings: &mut Timings,
) -> Result<Vec<u8>> {
    if kind == Emit::Ir {
        super::optimize(&mut module, target, options, timings)?;
        return Ok(module.to_string().into());
    }
    if target == Target::Wasm32Wasip1 {
        #[cfg(feature = "wasm-output")]
        return super::wasm::emit(module, kind, options, timings);
        #[cfg(not(feature = "wasm-output"))]
        return Err(crate::Error::new("wasm32-wasip1 needs aloop's feature `wasm-output`"));
    }
    let program = program_for(module, options.cpu_for(target)?, kind, options, timings)?;
    timings.measure("link", || write(&program, kind))
}

/// The native code and data that a kind of file has.
pub fn program_for(
    mut module: Module,
    cpu: Cpu,
    kind: Emit,
    options: &Options,
    timings: &mut Timings,
) -> Result<Program> {
    let is_executable = kind == Emit::Executable;
    let start = is_executable.then(|| start::add(&mut module, cpu.architecture())).transpose()?;
    if is_executable && !module.items.values().iter().any(Item::is_imported) {
        lower::share_thread_data(&mut module);
    }
    // A program that links with this code may move its exported data.
    let may_move = |item: &Item| matches!(item.definition, Definition::Data(_)) && !item.is_thread_local();
    lower::reach_through_pointers(&mut module, |it| {
        it.is_imported() || !is_executable && it.is_exported && may_move(it)
    });
    let mut program = super::program(module, cpu, options, timings)?;
    if let Some(start) = start {
        let contents = Contents::Code(Box::new((cpu.architecture().entry)(start)), Vec::new());
        program.items.push(aloop_link::Item { name: ENTRY_NAME.into(), is_exported: true, contents });
    }
    if kind != Emit::Assembly {
        program.drop_unused();
    }
    Ok(program)
}

/// The file for what [`program_for`] gave.
pub fn write(program: &Program, kind: Emit) -> Result<Vec<u8>> {
    Ok(match kind {
        Emit::Executable => {
            program.write_loadable(Loadable::Executable(program.items.keys().last().expect("it has an entry")))?
        }
        Emit::SharedLibrary => program.write_loadable(Loadable::SharedLibrary)?,
        Emit::Object if program.has_short_pointers() => return Err(aloop_link::LinkError::ShortPointer.into()),
        Emit::Object => {
            let mut bytes = Vec::new();
            program.write_object(&[], &mut bytes)?.expect("a vector takes any bytes");
            bytes
        }
        _ => program.listing()?,
    })
}
