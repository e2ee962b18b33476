//! What the runtime asks about the whole program, so that one which has no use for a part does not pay for it.

use aloop_builder::Options;
use aloop_builder::compile::Emit;
use aloop_ir::{Builder, Callee, Definition, Function, Inlining, Op, Symbol, Type as Machine, Value};
use rustc_hash::FxHashSet;

use crate::world::World;
use crate::world::names::package_path;

/// Functions of the runtime that give a constant.
pub const FACTS: [&str; 3] = ["startsGoroutines", "recordsCalls", "isLibrary"];

/// Each pair is what makes a fact hold, and the packages in which that does not count.
const STARTERS: (&[&str], &[&str]) = (&["newproc", "newcoro"], &[]);
const FINALIZERS: (&[&str], &[&str]) = (&["SetFinalizer", "AddCleanup", "registerWeakPointer"], &["runtime", "os"]);
const CALL_READERS: (&[&str], &[&str]) =
    (&["Caller", "Callers", "Stack", "FuncForPC", "GoroutineProfile"], &["runtime", "reflect", "internal/bisect"]);

#[derive(Clone, Copy)]
pub struct Facts {
    /// Frames that will never go on are then noted too, for the sake of tracebacks.
    pub records_calls: bool,
    pub has_finalizers: bool,
}

/// Gives the functions their bodies.
pub fn define(world: &mut World<'_>, kind: Emit, options: &Options) -> Facts {
    let records_calls = options.debug || is_mentioned(world, CALL_READERS);
    let has_finalizers = is_mentioned(world, FINALIZERS);
    let starts_goroutines = has_finalizers || is_mentioned(world, STARTERS);
    for (name, holds) in FACTS.into_iter().zip([starts_goroutines, records_calls, kind == Emit::SharedLibrary]) {
        define_fact(world, name, holds);
    }
    Facts { records_calls, has_finalizers }
}

/// Whether code outside some packages mentions any of some functions of the runtime.
fn is_mentioned(world: &World<'_>, (names, ignored): (&[&str], &[&str])) -> bool {
    let is_named = |name: &str| {
        name.strip_prefix("runtime.").and_then(|it| it.split(['[', '·']).next()).is_some_and(|it| names.contains(&it))
    };
    let wanted: FxHashSet<_> = world.module.items.iter().filter(|it| is_named(&it.1.name)).map(|it| it.0).collect();
    // A function's value may go anywhere.
    let is_value = |symbol: &Symbol| world.module.items[*symbol].name.ends_with("·f");
    let counts = |symbol: Symbol| {
        world.traits[symbol].package.is_none_or(|it| !ignored.contains(&package_path(world.program, it)))
    };
    let calls_it = |func: &Function| {
        let calls = (0..func.value_count() as u32).map(Value).filter(|&it| func[it].op == Op::Call);
        calls
            .into_iter()
            .any(|it| matches!(func.call_site(it).callee, Callee::Direct(callee) if wanted.contains(&callee)))
    };
    !wanted.is_empty()
        && (wanted.iter().any(is_value) || world.module.functions().any(|it| counts(it.0) && calls_it(it.1)))
}

fn define_fact(world: &mut World<'_>, name: &str, holds: bool) {
    let (name, signature) = (format!("runtime.{name}"), world.shapes.intern(Vec::new(), vec![Machine::I32]));
    let (symbol, mut builder) = (world.import(&name, signature.clone()), Builder::new(&name, signature));
    let value = builder.func.constant(Machine::I32, holds.into());
    builder.ret(&[value]);
    builder.func.inlining = Inlining::Eager;
    world.module.items[symbol].definition = Definition::Function(Box::new(builder.into_function()));
}
