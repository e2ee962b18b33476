mod random;

use aloop_ir::{Function, Timings};
use aloop_opt::{OptError, Optimizer, Options};

/// Optimizes callees first, so that their optimized bodies are the ones that get inlined.
fn optimize(optimizer: &mut Optimizer, functions: &[Function]) -> Result<Vec<Function>, OptError> {
    let mut optimized = functions.to_vec();
    for index in (0..functions.len()).rev() {
        let mut func = functions[index].clone();
        optimizer.optimize(&mut func, &optimized, &mut Timings::default())?;
        optimized[index] = func;
    }
    Ok(optimized)
}

fn optimizer(bisect: &str) -> Optimizer {
    Optimizer::new(Options { verify: true, bisect: bisect.parse().unwrap(), ..Options::default() })
}
