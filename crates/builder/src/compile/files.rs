//! The files that a module can become.

use aloop_codegen::Target;
use aloop_ir::{Definition, Item, Module, Timings};
use aloop_link::{Contents, ENTRY_NAME, Loadable};

use super::{lower, start};
use crate::{Error, Options, Result};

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
        return Err(Error::new("there is no back end for wasm32-wasip1"));
    }
    let cpu = options.cpu_for(target)?;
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
    timings.measure("link", || {
        let entry = start.map(|start| {
            let contents = Contents::Code(Box::new((cpu.architecture().entry)(start)), Vec::new());
            program.items.push(aloop_link::Item { name: ENTRY_NAME.into(), is_exported: true, contents })
        });
        if kind != Emit::Assembly {
            program.drop_unused();
        }
        Ok(match (kind, entry) {
            (_, Some(entry)) => program.write_loadable(Loadable::Executable(entry))?,
            (Emit::SharedLibrary, _) => program.write_loadable(Loadable::SharedLibrary)?,
            (Emit::Object, _) => program.write_object()?,
            _ => program.listing()?,
        })
    })
}
