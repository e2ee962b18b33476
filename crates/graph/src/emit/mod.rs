//! Builds a scheduled program as a module of the core's IR: an entry that does the control flow, and a function for each
//! kernel.
//!
//! All memory hangs on a context that the caller owns. It has a slot, a pointer and a capacity, for each buffer that can
//! be live at once. A slot grows when it must and never shrinks, and a tensor moves by exchanging slots, so a loop that
//! has reached its sizes allocates nothing.

mod buffers;
mod code;
mod entry;
mod nest;
mod plan;
mod ranking;
mod runtime;

use aloop_builder::{CType, Cpu, FuncId, Linkage, Module, Result, Signature, Target};

use self::code::{Code, Constants};
use self::plan::Machine;
use self::runtime::Memory;
use crate::program::Program;

/// A context starts with the caller's function for running parts of a kernel, and that function's own pointer.
pub(crate) const CONTEXT_HEADER_BYTES: i64 = 16;
const SLOT_BYTES: i64 = 16;
/// An input or output is its address, its rank, and room for the most dimensions.
const TENSOR_BYTES: i32 = 16 + 8 * crate::MAX_RANK as i32;

pub(crate) struct Built {
    pub module: Module,
    pub run: FuncId,
    pub release: FuncId,
    pub context_bytes: usize,
    /// What each error code means, from 1.
    pub errors: Vec<String>,
}

/// The names of the exports start with `prefix`.
pub(crate) fn build(
    program: &Program,
    names: &[&str],
    target: Target,
    cpu: Option<Cpu>,
    prefix: &str,
) -> Result<Built> {
    let (mut module, machine, mut constants) = (Module::new(target), Machine::of(cpu), Constants::default());
    let memory = Memory::define(&mut module, prefix)?;
    let run = module.declare_function(
        &format!("{prefix}run"),
        Linkage::Export,
        &Signature::c([CType::POINTER; 3], Some(CType::I32)),
    )?;
    let code = Code::new(module.define_function(run)?, machine, &mut constants);
    let finished = entry::build(code, program, names, memory.grow)?;
    for (nest, id) in &finished.kernels {
        let mut code = Code::new(module.define_function(*id)?, machine, &mut constants);
        nest.build(&mut code);
        code.b.finish()?;
    }
    let context_bytes = CONTEXT_HEADER_BYTES + SLOT_BYTES * finished.slots.max(1);
    let release = memory.define_release(&mut module, prefix, context_bytes)?;
    runtime::define_error_texts(&mut module, prefix, &finished.errors)?;
    if target == Target::Wasm32Wasip1 {
        // No header goes with a WebAssembly module.
        let id = module.declare_function(
            &format!("{prefix}context_size"),
            Linkage::Export,
            &Signature::c([], Some(CType::I64)),
        )?;
        let mut b = module.define_function(id)?;
        let size = b.i64(context_bytes);
        b.ret(&[size]);
        b.finish()?;
    }
    Ok(Built { module, run, release, context_bytes: context_bytes as usize, errors: finished.errors })
}
