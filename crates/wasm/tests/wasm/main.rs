//! Tests of the WebAssembly front door and its runtime, through the public API.

mod compiling;
mod hosts;
mod limits;
mod scripts;
mod traps;

use aloop_wasm::{Cpu, Error, ErrorKind, Imports, Instance, Module, OptLevel, Options, Store, Value};

/// Each level on each processor that this machine can stand for, with all checks on.
fn configurations() -> impl Iterator<Item = Options> {
    let cpus = Cpu::ALL.iter().copied().filter(|cpu| cpu.runs_here() && *cpu != Cpu::X86_64V4);
    cpus.flat_map(|cpu| [OptLevel::O0, OptLevel::O2].map(|level| options(level, Some(cpu))))
}

fn options(level: OptLevel, cpu: Option<Cpu>) -> Options {
    let mut options = Options::default();
    (options.opt_level, options.cpu, options.verify) = (level, cpu, true);
    options
}

fn compile(text: &str) -> Module {
    Module::with_options(text, &options(OptLevel::O2, None)).unwrap()
}

/// An instance in a store of its own.
struct Program {
    store: Store,
    instance: Instance,
}

impl Program {
    fn new(text: &str) -> Self {
        Self::with(Store::new(), &compile(text), &Imports::new())
    }

    fn with(mut store: Store, module: &Module, imports: &Imports) -> Self {
        Self { instance: Instance::new(&mut store, module, imports).unwrap(), store }
    }

    fn call(&mut self, name: &str, arguments: &[Value]) -> Result<Vec<Value>, Error> {
        self.instance.func(&self.store, name)?.call(&mut self.store, arguments)
    }

    /// Calls a function from i32 to i32.
    #[track_caller]
    fn apply(&mut self, name: &str, argument: i32) -> i32 {
        match self.call(name, &[argument.into()]).unwrap()[..] {
            [Value::I32(result)] => result,
            ref other => panic!("{name} gave {other:?}"),
        }
    }

    #[track_caller]
    fn failure(&mut self, name: &str, arguments: &[Value]) -> ErrorKind {
        self.call(name, arguments).unwrap_err().kind()
    }
}

fn frame_names(error: &Error) -> Vec<&str> {
    error.backtrace().frames.iter().map(|frame| frame.name.as_deref().unwrap_or("?")).collect()
}
