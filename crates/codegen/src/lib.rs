//! The native back ends of the aloop compiler. They know no front door.

mod architecture;
mod arm64;
pub mod c_abi;
mod conventions;
mod emission;
mod flow;
mod frame;
mod layout;
mod linux;
mod machine;
mod output;
mod pipeline;
mod regalloc;
mod selection;
mod target;
#[cfg(feature = "wasm-output")]
pub mod wasm;
mod x64;

use aloop_ir::{Access, Function, Inst, Op, Region, Timings};

pub use architecture::{Architecture, Line, Reference, RelocationKinds};
pub use linux::{Linux, Stub};
pub use output::{CompiledFunction, FrameStep, Handler, Relocation, Save, Site, SiteKind, StackMap};
pub use target::{Cpu, Target, UnknownTarget};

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
    /// Whether to record what a debugger needs. It never changes the code.
    pub debug: bool,
}

/// Compiles functions one after another, reusing its memory. Each thread has its own.
pub struct Backend {
    cpu: Cpu,
    options: Options,
    pipeline: Box<dyn pipeline::Compile>,
}

impl Backend {
    /// The CPU must [have a back end](Cpu::has_backend).
    pub fn new(cpu: Cpu, options: Options) -> Self {
        Self { cpu, options, pipeline: cpu.architecture().backend.expect("the back end was built")() }
    }

    /// Compiles a valid function. It may gain constants.
    pub fn compile(&mut self, func: &mut Function, timings: &mut Timings) -> Result<CompiledFunction, CodegenError> {
        use_plain_operations(func);
        self.pipeline.compile(func, self.cpu, self.options, timings)
    }
}

/// Nothing from here on removes a store or regroups a sum, so `reveal` and `offset` can become those.
fn use_plain_operations(func: &mut Function) {
    for value in (0..func.value_count() as u32).map(aloop_ir::Value) {
        if func[value].op == Op::Offset {
            func[value].op = Op::Add;
        } else if func[value].op == Op::Reveal {
            func[value] =
                Inst::store(Op::Store, func[value].arg(0), func[value].arg(1), 0, Access::new(Region::new(0)));
        }
    }
}
