//! Random programs must do the same before and after. `ALOOP_SEEDS=FROM..TO` tries other seeds.

use std::collections::BTreeSet;
use std::ops::Range;

use aloop_ir::text;
use aloop_opt::{Optimizer, pass_names};
use aloop_testkit::{Features, Program, reduce};

use crate::{optimize, optimizer};

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("ALOOP_SEEDS") else { return 0..1500 };
    let (from, to) = range.split_once("..").expect("ALOOP_SEEDS is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

fn fault(optimizer: &mut Optimizer, program: &Program, seed: u64) -> Option<String> {
    let optimized = match optimize(optimizer, &program.functions) {
        Ok(functions) => Program { functions, memory: program.memory.clone() },
        Err(error) => return Some(error.to_string()),
    };
    (0..2).map(|run| program.arguments(seed + run)).find_map(|args| {
        let before = Some(program.interpret(&args, Program::FUEL / 10)).filter(|before| before.is_defined())?;
        let after = optimized.interpret(&args, Program::FUEL);
        (before != after).then(|| format!("{args:x?} gives {after:?}, not {before:?}, in\n{optimized}"))
    })
}

fn check(optimizer: &mut Optimizer, bisect: &str, seed: u64) {
    let Program { mut functions, memory } = Program::generate(seed, Features::INTERPRETED);
    let mut fault_in =
        |functions: &[_]| fault(optimizer, &Program { functions: functions.to_vec(), memory: memory.clone() }, seed);
    if fault_in(&functions).is_some() {
        reduce(&mut functions, |smaller| fault_in(smaller).is_some());
        panic!("seed {seed} {bisect}: {}\nfrom\n{}", fault_in(&functions).unwrap(), text::print(&functions));
    }
}

#[test]
fn the_whole_pipeline_keeps_the_meaning() {
    let mut optimizer = optimizer("");
    seeds().for_each(|seed| check(&mut optimizer, "", seed));
}

/// Bisection needs this, and it shows each pass to code that its predecessors would have cleaned.
#[test]
fn no_pass_relies_on_another() {
    let names: Vec<&str> = pass_names().collect();
    for seed in seeds().step_by(2) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let bisect: String = (0..rng.u8(1..4)).map(|_| format!("skip={},", names[rng.usize(..names.len())])).collect();
        check(&mut optimizer(&bisect), &bisect, seed);
    }
}

/// Otherwise the tests above would say nothing about it.
#[test]
fn random_programs_give_every_pass_work() {
    for name in pass_names().collect::<BTreeSet<_>>() {
        let mut optimizers = [optimizer(""), optimizer(&format!("skip={name}"))];
        let changed = (0..200).filter(|&seed| {
            let program = Program::generate(seed, Features::INTERPRETED);
            let [with, without] =
                optimizers.each_mut().map(|it| text::print(&optimize(it, &program.functions).unwrap()));
            with != without
        });
        assert_eq!(changed.take(5).count(), 5, "{name}");
    }
}
