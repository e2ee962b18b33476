use aloop_ir::eval::Bits;
use aloop_ir::interpret::{Interpreter, Sandbox, Stop};
use aloop_ir::{Symbol, TrapCode};

struct Run {
    result: Result<Vec<Bits>, Stop>,
    backtrace: Vec<(Symbol, u32)>,
    memory: Vec<u8>,
}

/// Four bytes are mapped on each side of the context.
fn run(text: &str, args: &[Bits]) -> Run {
    let functions = crate::parse(text).unwrap();
    let mut interpreter = Interpreter::new(Sandbox::new(&functions, vec![0; 8], 4), 1_000_000);
    let result = interpreter.run(Symbol(0), Sandbox::CONTEXT, args);
    Run { result, backtrace: interpreter.backtrace(), memory: interpreter.environment.memory }
}

#[test]
fn edge_arguments_move_together() {
    let text = "fn f(n: i32) -> (i32, i32) { jump l(1, 2, n)
        l(a: i32, b: i32, i: i32):; j = sub i, 1; branch j, l(b, a, j), done
        done:; return a, b }";
    assert_eq!(run(text, &[4]).result, Ok(vec![2, 1]));
}

#[test]
fn tail_calls_need_no_stack_but_other_calls_do() {
    let text = |call| format!("fn f(n: i32) {{ m = sub n, 1; branch m, more, done; more:; {call}; done:; return }}");
    assert_eq!(run(&text("tail_call *&f0(m)"), &[50_000]).result, Ok(vec![]));
    assert_eq!(run(&text("call f0(m); return"), &[50_000]).result, Err(Stop::Trap(TrapCode::StackOverflow)));
    assert_eq!(run(&text("tail_call f0(n)"), &[2]).result, Err(Stop::OutOfFuel));
}

#[test]
fn an_exception_unwinds_to_the_nearest_try_call() {
    let text = "fn f() -> (i64) { try_call f1(), fine, failed; fine:; return 0:i64; failed:; e = caught; return e }
        fn g() { call f2(7:i64) [c]; trap unreachable }";
    assert_eq!(run(text, &[]).result, Ok(vec![7]));
}

#[test]
fn a_trap_keeps_earlier_stores_and_names_inlined_calls() {
    let text = "fn f() { store8 context-4, 9 [r0]; call f1() @10; return }
        fn g() { inlined 1 f7 @20; store 1, -1 [r0, memory_out_of_bounds] @30/1; return }";
    let Run { result, backtrace, memory } = run(text, &[]);
    assert_eq!(result, Err(Stop::Trap(TrapCode::MemoryOutOfBounds)));
    assert_eq!(backtrace, [(Symbol(7), 30), (Symbol(1), 20), (Symbol(0), 10)]);
    assert_eq!(memory, [9, 0, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn a_call_may_switch_the_context_and_has_its_own_slots() {
    let text = "fn f() -> (i32) { slot s0 size 4 align 4; store &s0, 5 [r1]
            other = sub context, 2:i64; call f1() [context other]; store8 0, 2 [r0]; x: i32 = load &s0 [r1]; return x }
        fn g() { slot s0 size 4 align 4; store &s0, 6 [r1]; store8 0, 1 [r0]; return }";
    let Run { result, memory, .. } = run(text, &[]);
    assert_eq!((result, memory), (Ok(vec![5]), vec![0, 0, 1, 0, 2, 0, 0, 0]));
}

#[test]
fn a_broken_promise_is_no_trap() {
    assert!(matches!(run("fn f() { x: i64 = load 0 [r0]; return }", &[]).result, Err(Stop::Undefined(_))));
}
