mod control;
mod exhaustive;
mod loops;
mod memory;
mod options;
mod random;
mod values;
mod vectors;

use aloop_ir::{Function, Timings, text};
use aloop_opt::{OptError, Optimizer, Options};
use aloop_testkit::Program;
use expect_test::Expect;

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

/// The functions of a text, before and after.
fn programs(source: &str) -> [Program; 2] {
    let functions = text::parse(&format!("{}\n{source}", text::HEADER)).unwrap();
    let optimized = optimize(&mut optimizer(""), &functions).unwrap();
    [functions, optimized].map(|functions| Program::new(functions, 0))
}

/// Runs both on the same arguments, and tells whether the first had a meaning.
#[track_caller]
fn agree([before, after]: &[Program; 2], args: &[u128]) -> bool {
    let expected = before.interpret(args, 20_000);
    if expected.is_defined() {
        assert_eq!(after.interpret(args, Program::FUEL), expected, "for {args:x?} in\n{after}");
    }
    expected.is_defined()
}

/// Compares the first function's optimized text, and its runs before and after.
#[track_caller]
fn check(source: &str, expected: Expect) {
    let programs = programs(source);
    expected.assert_eq(&programs[1].functions[0].to_string());
    assert!((0..100).filter(|&seed| agree(&programs, &programs[0].arguments(seed))).count() >= 10);
}
