//! A host survives a module that wants all the memory, stack or time.

use std::time::{Duration, Instant};

use aloop_wasm::{ErrorKind, FuncType, Imports, Instance, Limits, Store, Trap};

use crate::{Program, compile, frame_names};

fn limited(change: impl FnOnce(&mut Limits)) -> Store {
    let mut limits = Limits::default();
    change(&mut limits);
    Store::with_limits(limits)
}

#[test]
fn memories_and_tables_share_one_limit() {
    let module = compile(
        r#"(module (memory 1) (table 0 funcref)
            (func (export "memory") (param i32) (result i32) (memory.grow (local.get 0)))
            (func (export "table") (param i32) (result i32) (table.grow (ref.null func) (local.get 0))))"#,
    );
    let mut program = Program::with(limited(|it| it.memory_bytes = Some(3 << 16)), &module, &Imports::new());
    assert_eq!([3, 1].map(|pages| program.apply("memory", pages)), [-1, 1]);
    assert_eq!([8193, 8192, 1].map(|count| program.apply("table", count)), [-1, 0, -1]);
    assert_eq!(Instance::new(&mut program.store, &module, &Imports::new()).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn what_is_too_large_to_instantiate_is_refused() {
    for text in ["(module (table 10000001 funcref))", "(module (memory i64 0x1000000000000))"] {
        let error = Instance::new(&mut Store::new(), &compile(text), &Imports::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{text}");
    }
}

#[test]
fn the_stack_has_the_size_that_is_asked_for() {
    let module = compile(
        r#"(module (memory 1) (func $down (export "down") (param i32) (result i32)
            (if (local.get 0) (then (drop (call $down (i32.sub (local.get 0) (i32.const 1))))))
            (memory.fill (i32.const 0) (i32.const 0) (i32.and (local.get 0) (i32.const 1)))
            (local.get 0)))"#,
    );
    assert_eq!(Program::with(Store::new(), &module, &Imports::new()).apply("down", 500_000), 500_000);
    let mut program = Program::with(limited(|it| it.stack_bytes = 128 << 10), &module, &Imports::new());
    for _ in 0..3 {
        let error = program.call("down", &[500_000.into()]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Trap(Trap::StackOverflow));
        assert_eq!((frame_names(&error), error.backtrace().truncated), (vec!["down"; 100], true));
        assert_eq!(program.apply("down", 100), 100);
    }
}

#[test]
fn a_deadline_stops_every_kind_of_endless_loop() {
    let module = compile(
        r#"(module (import "host" "sleep" (func $sleep)) (memory 256) (tag $t)
            (func (export "spin") (loop (br 0)))
            (func $tail (export "tail") (return_call $tail))
            (func (export "fill") (loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x1000000)) (br 0)))
            (func (export "copy") (loop (memory.copy (i32.const 1) (i32.const 0) (i32.const 0xffffff)) (br 0)))
            (func (export "sleep") (loop (call $sleep) (br 0)))
            (func $throw (throw $t))
            (func (export "catch") (loop (try_table (catch_all 0) (call $throw))))
            (func (export "quick")))"#,
    );
    let mut imports = Imports::new();
    imports.func("host", "sleep", FuncType::new([], []), |_, _, _| {
        std::thread::sleep(Duration::from_millis(3));
        Ok(())
    });
    let mut program = Program::with(Store::new(), &module, &imports);
    for name in ["spin", "tail", "fill", "copy", "sleep", "catch"] {
        program.store.set_deadline(Some(Instant::now() + Duration::from_millis(10)));
        assert_eq!(program.failure(name, &[]), ErrorKind::Trap(Trap::Deadline), "{name}");
        assert_eq!(program.failure("quick", &[]), ErrorKind::Trap(Trap::Deadline));
    }
    for deadline in [Some(Instant::now() + Duration::from_secs(1 << 30)), None] {
        program.store.set_deadline(deadline);
        assert_eq!(program.call("quick", &[]).unwrap(), []);
    }
}

#[test]
fn a_deadline_stops_only_its_own_store() {
    let mut imports = Imports::new();
    imports.func("host", "f", FuncType::new([], []), |caller, _, _| {
        let mut inner = Program::new(r#"(module (func (export "spin") (loop (br 0))))"#);
        let later = caller.deadline().unwrap() + Duration::from_millis(20);
        inner.store.set_deadline(Some(later));
        assert_eq!(inner.failure("spin", &[]), ErrorKind::Trap(Trap::Deadline));
        assert!(Instant::now() >= later);
        Ok(())
    });
    let module = compile(r#"(module (func (export "f") (import "host" "f")))"#);
    let mut program = Program::with(Store::new(), &module, &imports);
    program.store.set_deadline(Some(Instant::now() + Duration::from_millis(20)));
    assert_eq!(program.failure("f", &[]), ErrorKind::Trap(Trap::Deadline));
}

#[test]
fn exceptions_are_bounded_only_if_they_are_kept() {
    // Each exception takes 16 KiB, so 20,000 would pass the limit.
    let (types, values) = ("i32 ".repeat(999), "(i32.const 0)".repeat(999));
    let mut program = Program::new(&format!(
        r#"(module (tag $t (param exnref {types}))
            (func (export "throw") (param $keep i32) (result i32) (local $last exnref) (local $count i32)
              (loop $again
                (local.set $last (block (result exnref) (try_table (catch_all_ref 0)
                  (throw $t (select (result exnref) (local.get $last) (ref.null exn) (local.get $keep)) {values}))
                  unreachable))
                (br_if $again (i32.lt_u (local.tee $count (i32.add (local.get $count) (i32.const 1))) (i32.const 20000))))
              (local.get $count)))"#
    ));
    assert_eq!(program.apply("throw", 0), 20_000);
    assert_eq!(program.failure("throw", &[1.into()]), ErrorKind::Limit);
}
