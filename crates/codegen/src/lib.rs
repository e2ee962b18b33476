//! The native back ends of the aloop compiler. They know no front door.

mod flow;
mod layout;
mod machine;
mod output;
mod regalloc;
mod selection;
mod target;
mod x64;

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

impl CodegenError {
    fn new(func: &Function, reason: String) -> Self {
        Self { function: func.name.clone(), reason, position: aloop_ir::Position::default() }
    }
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
    options: Options,
    x64: x64::Backend,
}

impl Backend {
    pub fn new(target: Target, options: Options) -> Self {
        Self { target, options, x64: x64::Backend::default() }
    }

    /// Compiles a valid function. It may gain constants.
    pub fn compile(&mut self, func: &mut Function, timings: &mut Timings) -> Result<CompiledFunction, CodegenError> {
        self.x64.compile(func, self.target.cpu, self.options, timings)
    }
}
