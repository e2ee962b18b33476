//! Which parts of the runtime a lowered program asks for.

use aloop_ir::{Callee, Function, Op, Symbol, Value};
use rustc_hash::FxHashSet;

use super::World;
use super::names::package_path;

impl World<'_> {
    /// Whether it can tell when an object dies. The finalizers of package os only close files.
    pub fn has_finalizers(&self) -> bool {
        is_mentioned(self, &["SetFinalizer", "AddCleanup", "registerWeakPointer"], &["runtime", "os"])
    }

    pub fn starts_goroutines(&self) -> bool {
        is_mentioned(self, &["newproc", "newcoro"], &[])
    }

    /// The library's own uses only improve a message, or serve for debugging gc.
    pub fn reads_calls(&self) -> bool {
        let readers = ["Caller", "Callers", "Stack", "FuncForPC", "GoroutineProfile"];
        is_mentioned(self, &readers, &["runtime", "reflect", "internal/bisect"])
    }
}

/// Whether code outside some packages mentions any of some functions of the runtime.
fn is_mentioned(world: &World<'_>, names: &[&str], ignored: &[&str]) -> bool {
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
