//! Random functions in the SSA form, compiled and run against the interpreter.

use std::sync::Arc;

use aloop_fuzz::{Generator, Native, Setting};
use aloop_ir::interpret::Stop;
use aloop_ir::{Builder, Convention, Function, Inst, Op, Signature, Symbol, Type, text};

#[test]
fn generated_programs_match_the_interpreter() {
    crate::check_seeds(Generator::Ir, 0..500, None);
}

#[test]
fn crashes_and_endless_loops_are_reported() {
    let source = "aloop-ir 1\nfn spin() { jump b1\nb1:\njump b1 }\nfn crash() { store 8:i64, 0 [r0]; return }";
    let mut native = Native::compile(&text::parse(source).unwrap(), Setting::all().next().unwrap()).unwrap();
    assert_eq!(native.call(Symbol(0), &[]), Err(Stop::Undefined("the code does not end".into())));
    assert!(matches!(native.call(Symbol(1), &[]), Err(Stop::Undefined(why)) if why.starts_with("signal 11 at f1")));
}

#[test]
fn values_may_be_numbered_past_24_bits() {
    let mut builder = Builder::new("large", Arc::new(Signature::new([Type::I64], [Type::I64], Convention::Internal)));
    let first = builder.func[Function::ENTRY].params[0];
    let early = builder.binary(Op::Mul, first, first);
    // Values in no block use up the numbers, until the next ones equal the earlier ones in their low bits.
    while builder.func.value_count() < 1 << 24 {
        builder.func.create(Inst::new(Op::Clz, Type::I64, &[first]), Default::default());
    }
    let late = [Op::Add, Op::Xor, Op::Sub].into_iter().fold(early, |last, op| builder.binary(op, last, first));
    let sum = builder.binary(Op::Add, early, late);
    builder.ret(&[sum]);
    builder.finish();
    for setting in Setting::all().take(2) {
        let mut native = Native::compile(std::slice::from_ref(&builder.func), setting).unwrap();
        assert_eq!(native.call(Symbol(0), &[7]), Ok(vec![49 + ((49 + 7) ^ 7) - 7]), "{setting}");
    }
}
