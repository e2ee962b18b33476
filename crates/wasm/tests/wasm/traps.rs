//! What a trap tells of where it happened.

use aloop_wasm::{ErrorKind, Imports, Instance, Module, Store, Trap};

use crate::{Program, compile, configurations, frame_names};

#[test]
fn a_backtrace_is_the_same_at_every_level() {
    let text = r#"(module (memory 1) (table funcref (elem $middle))
        (func $inner (param i32) (result i32) (i32.load (local.get 0)))
        (func $middle (param i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32 i32) (result i32)
          (i32.add (call $inner (local.get 13)) (local.get 12)))
        (func (param $n i32) (result i32)
          (call_indirect (type 1) (local.get $n) (local.get $n) (local.get $n) (local.get $n) (local.get $n)
            (local.get $n) (local.get $n) (local.get $n) (local.get $n) (local.get $n) (local.get $n) (local.get $n)
            (local.get $n) (local.get $n) (i32.and (local.get $n) (i32.const 1))))
        (func (export "outer") (param i32) (result i32) (call 2 (local.get 0))))"#;
    let buffer = wast::parser::ParseBuffer::new(text).unwrap();
    let binary = wast::parser::parse::<wast::Wat>(&buffer).unwrap().encode().unwrap();
    for options in configurations() {
        let mut program =
            Program::with(Store::new(), &Module::with_options(&binary, &options).unwrap(), &Imports::new());
        let error = program.call("outer", &[65_534.into()]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Trap(Trap::MemoryOutOfBounds));
        assert_eq!(frame_names(&error), ["inner", "middle", "?", "outer"], "{options:?}");
        let frames = error.backtrace().frames.iter();
        let opcodes: Vec<_> = frames.map(|frame| (frame.function, binary[frame.offset.unwrap() as usize])).collect();
        assert_eq!(opcodes, [(0, 0x28), (1, 0x10), (2, 0x11), (3, 0x10)], "{options:?}");
    }
}

#[test]
fn a_bad_indirect_call_is_blamed_on_its_caller() {
    let mut program = Program::new(
        r#"(module (table 2 funcref) (elem (i32.const 1) $call)
            (func $call (export "call") (param i32) (call_indirect (local.get 0))))"#,
    );
    for (index, trap) in [(0, Trap::NullFunction), (1, Trap::SignatureMismatch), (2, Trap::TableOutOfBounds)] {
        let error = program.call("call", &[index.into()]).unwrap_err();
        assert_eq!((error.kind(), frame_names(&error)), (ErrorKind::Trap(trap), vec!["call"]));
    }
}

#[test]
fn the_runtimes_own_failures_have_backtraces() {
    let mut program = Program::new(
        r#"(module (tag $t) (table 1 funcref)
            (func $throw (throw $t))
            (func $fill (table.fill (i32.const 1) (ref.null func) (i32.const 1)))
            (func (export "a") (call $throw))
            (func (export "b") (call $fill)))"#,
    );
    let error = program.call("a", &[]).unwrap_err();
    assert_eq!((error.kind(), frame_names(&error)), (ErrorKind::Exception, vec!["throw", "a"]));
    let error = program.call("b", &[]).unwrap_err();
    assert_eq!((error.kind(), frame_names(&error)), (ErrorKind::Trap(Trap::TableOutOfBounds), vec!["fill", "b"]));
}

#[test]
fn a_trap_displays_its_frames_with_names_made_harmless() {
    let module = compile(r#"(module (func (@name "red\1b[31m") unreachable) (func (call 0)) (start 1))"#);
    let error = Instance::new(&mut Store::new(), &module, &Imports::new()).unwrap_err();
    let expected = r"trap: unreachable instruction executed
backtrace:
   0: red\u{1b}[31m (function 0) at offset 0x1b
   1: function 1 at offset 0x1f";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn a_perf_map_has_a_line_for_each_function() {
    let mut map = Vec::new();
    compile(r#"(module (import "a" "b" (func)) (func (@name "two\nlines")) (func))"#).write_perf_map(&mut map).unwrap();
    let names: Vec<_> = str::from_utf8(&map).unwrap().lines().map(|line| line.splitn(3, ' ').nth(2).unwrap()).collect();
    assert_eq!(names, [r"two\nlines", "function2"]);
}
