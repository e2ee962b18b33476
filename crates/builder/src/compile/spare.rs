//! Keeps a thread's optimizer and back end from one small module to the next. Making their tables takes longer than
//! compiling a small function.

use std::cell::Cell;

use aloop_codegen::{Backend, Cpu};
use aloop_opt::{Bisect, Optimizer};

use crate::{OptLevel, Options};

/// The tables for a larger module are freed, which bounds what a thread keeps.
const MAX_VALUES: usize = 4096;

pub(super) type Compiler = Box<(Optimizer, Backend)>;

/// All that a compiler was made with.
type Settings = (Cpu, OptLevel, [bool; 2], Bisect);

thread_local! {
    static SPARE: Cell<Option<(Settings, Compiler)>> = const { Cell::new(None) };
}

fn settings(cpu: Cpu, options: &Options) -> Option<Settings> {
    options.watch.is_none().then(|| (cpu, options.opt_level, [options.verify, options.debug], options.bisect.clone()))
}

pub(super) fn take(cpu: Cpu, options: &Options) -> Compiler {
    // The cell is gone while its thread ends.
    match SPARE.try_with(Cell::take) {
        Ok(Some((kept, compiler))) if Some(&kept) == settings(cpu, options).as_ref() => compiler,
        _ => Box::new((options.optimizer(cpu.target()), Backend::new(cpu, options.for_backend()))),
    }
}

/// `values` is the size of the module that it has just compiled without an error.
pub(super) fn keep(compiler: Compiler, cpu: Cpu, options: &Options, values: usize) {
    let kept = settings(cpu, options).filter(|_| values <= MAX_VALUES).zip(Some(compiler));
    _ = SPARE.try_with(|spare| spare.set(kept));
}
