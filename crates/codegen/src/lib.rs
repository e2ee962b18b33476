//! The native back ends of the aloop compiler. They know no front door.

mod output;
mod target;

use aloop_ir::{Function, Timings};

pub use output::{CompiledFunction, FrameStep, Handler, Relocation, Site, SiteKind, StackMap};
pub use target::{Cpu, Target};

/// A function that the target cannot compile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{function}: {reason}")]
pub struct CodegenError {
    pub function: String,
    pub reason: String,
    pub position: aloop_ir::Position,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// Whether to spend time on better registers and layout.
    pub optimize: bool,
    /// Whether to prove each register allocation right before using it.
    pub check: bool,
}

/// Compiles functions one after another, reusing its memory. Each thread has its own.
pub struct Backend {
    target: Target,
}

impl Backend {
    pub fn new(target: Target, _options: Options) -> Self {
        Self { target }
    }

    /// Compiles a valid function. It may be left changed, though with the same meaning.
    pub fn compile(&mut self, func: &mut Function, _timings: &mut Timings) -> Result<CompiledFunction, CodegenError> {
        let reason = format!("there is no back end for {}", self.target.cpu.name());
        Err(CodegenError { function: func.name.clone(), reason, position: Default::default() })
    }
}
