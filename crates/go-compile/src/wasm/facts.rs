//! What the runtime asks about the whole program, so that one which has no use for a part does not pay for it.

use aloop_builder::Options;
use aloop_builder::compile::Emit;
use aloop_ir::{Builder, Definition, Inlining, Type as Machine};

use crate::world::World;

/// Functions of the runtime that give a constant.
pub const FACTS: [&str; 3] = ["startsGoroutines", "recordsCalls", "isLibrary"];

#[derive(Clone, Copy)]
pub struct Facts {
    /// Frames that will never go on are then noted too, for the sake of tracebacks.
    pub records_calls: bool,
    pub has_finalizers: bool,
}

/// Gives the functions their bodies.
pub fn define(world: &mut World<'_>, kind: Emit, options: &Options) -> Facts {
    let records_calls = options.debug || world.reads_calls();
    let has_finalizers = world.has_finalizers();
    let starts_goroutines = has_finalizers || world.starts_goroutines();
    for (name, holds) in FACTS.into_iter().zip([starts_goroutines, records_calls, kind == Emit::SharedLibrary]) {
        define_fact(world, name, holds);
    }
    Facts { records_calls, has_finalizers }
}

fn define_fact(world: &mut World<'_>, name: &str, holds: bool) {
    let (name, signature) = (format!("runtime.{name}"), world.shapes.intern(Vec::new(), vec![Machine::I32]));
    let (symbol, mut builder) = (world.import(&name, signature.clone()), Builder::new(&name, signature));
    let value = builder.func.constant(Machine::I32, holds.into());
    builder.ret(&[value]);
    builder.func.inlining = Inlining::Eager;
    world.module.items[symbol].definition = Definition::Function(Box::new(builder.into_function()));
}
