//! The table of passes, and the one loop that gives each its timing, checking and bisection.

use aloop_ir::{Function, Timings};

use crate::{Callees, Level, OptError, Options};

struct Pass {
    name: &'static str,
    run: fn(&mut Function, &dyn Callees),
}

const PIPELINE: &[Pass] = &[];

/// The passes in the order in which they run. Some run more than once.
pub fn pass_names() -> impl Iterator<Item = &'static str> {
    PIPELINE.iter().map(|pass| pass.name)
}

/// Optimizes functions one after another, reusing its memory. Each thread has its own.
pub struct Optimizer {
    options: Options,
}

impl Optimizer {
    pub fn new(options: Options) -> Self {
        Self { options }
    }

    /// Improves a valid function. It fails only if [`Options::verify`] is set.
    pub fn optimize(
        &mut self,
        func: &mut Function,
        callees: &dyn Callees,
        timings: &mut Timings,
    ) -> Result<(), OptError> {
        self.check(func, "input")?;
        if self.options.level == Level::O0 || !self.options.bisect.allows_function(&func.name) {
            return Ok(());
        }
        for (row, pass) in PIPELINE.iter().enumerate() {
            if self.options.bisect.allows_pass(row, pass.name) {
                timings.measure(pass.name, || (pass.run)(func, callees));
                self.check(func, pass.name)?;
            }
        }
        Ok(())
    }

    fn check(&self, func: &Function, pass: &'static str) -> Result<(), OptError> {
        if self.options.verify { aloop_ir::verify(func).map_err(|error| OptError { pass, error }) } else { Ok(()) }
    }
}
