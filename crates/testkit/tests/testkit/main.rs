//! Random programs test the generator, and with it the builder, the text form and the reducer.

use std::collections::BTreeSet;

use aloop_ir::analysis::{Cfg, Loops};
use aloop_ir::interpret::Stop;
use aloop_ir::{Op, TrapCode, text, verify};
use aloop_testkit::{Features, Program, reduce};

#[test]
fn programs_are_valid_and_varied() {
    let (mut unseen, mut irreducible): (BTreeSet<Op>, _) = (Op::ALL.iter().copied().collect(), 0);
    let (mut returned, mut trapped) = (0, 0);
    for seed in 0..1000 {
        let program = Program::generate(seed, Features { settle_nans: seed % 2 == 0, ..Features::INTERPRETED });
        for func in &program.functions {
            verify(func).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{func:#}"));
            (0..func.value_count() as u32).for_each(|value| _ = unseen.remove(&func[aloop_ir::Value(value)].op));
            let loops = Loops::new(&Cfg::new(func));
            irreducible += loops.all().filter(|&each| loops[each].irreducible).count();
        }
        match program.interpret(&program.arguments(seed), Program::FUEL).result {
            Ok(_) => returned += 1,
            Err(Stop::Trap(_)) => trapped += 1,
            Err(Stop::Undefined(reason)) => panic!("seed {seed}: {reason}"),
            Err(_) => {}
        }
    }
    // Only passes make aliases, and the others mean something only in linked code.
    let absent = [Op::Alias, Op::StackAllocate, Op::ThreadAddress, Op::ArgumentsAddress, Op::Reveal];
    assert_eq!(unseen, BTreeSet::from(absent));
    assert!(returned > 600 && trapped > 30 && irreducible > 100, "{returned}, {trapped}, {irreducible}");
}

#[test]
fn ssa_construction_agrees_with_variables_in_memory() {
    for seed in 0..1000 {
        let [built, plain] = [false, true].map(|variables_in_slots| {
            Program::generate(seed, Features { variables_in_slots, ..Features::INTERPRETED })
        });
        let args = plain.arguments(seed);
        let expected = plain.interpret(&args, Program::FUEL);
        if expected.is_defined() {
            assert_eq!(built.interpret(&args, Program::FUEL), expected, "seed {seed}");
        }
    }
}

#[test]
fn text_round_trips() {
    for seed in 0..300 {
        let program = Program::generate(seed, Features::INTERPRETED);
        let printed = program.to_string();
        let functions = text::parse(&printed).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{printed}"));
        let reread = Program { functions, ..program.clone() };
        assert_eq!(reread.to_string(), printed, "seed {seed}");
        let args = program.arguments(seed);
        assert_eq!(reread.interpret(&args, 10_000), program.interpret(&args, 10_000), "seed {seed}");
    }
}

#[test]
fn damaged_text_never_panics() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for seed in 0..500 {
        let printed = Program::generate(seed, Features::INTERPRETED).to_string();
        let mut words: Vec<&str> = printed.split_inclusive([' ', '\n', '(', ',']).collect();
        let [to, from] = [(); 2].map(|()| rng.usize(..words.len()));
        words[to] = words[from];
        refused += usize::from(text::parse(&words.concat()).is_err());
    }
    assert!(refused > 300, "{refused}");
}

#[test]
fn the_reducer_keeps_only_the_cause() {
    let divides_by_zero = |program: &Program| {
        program.interpret(&[1, 2], Program::FUEL).result == Err(Stop::Trap(TrapCode::DivisionByZero))
    };
    let mut programs = (0..).map(|seed| Program::generate(seed, Features::INTERPRETED));
    let Program { mut functions, memory } = programs.find(|it| it.functions.len() == 1 && divides_by_zero(it)).unwrap();
    reduce(&mut functions, |smaller| divides_by_zero(&Program { functions: smaller.to_vec(), memory: memory.clone() }));
    let ops: Vec<Op> =
        functions[0][aloop_ir::Function::ENTRY].insts.iter().map(|&value| functions[0][value].op).collect();
    assert!(matches!(ops[..], [Op::DivS | Op::DivU | Op::RemS | Op::RemU, Op::Trap]), "{}", functions[0]);
}
