//! Bad input, large input, and the stored form.

use std::fmt::Write;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use aloop_wasm::{Artifact, Error, ErrorKind, Imports, Location, Module, OptLevel, Options, Store, ir_text};

use crate::{Program, options};

fn binary(text: &str) -> Vec<u8> {
    let buffer = wast::parser::ParseBuffer::new(text).unwrap();
    wast::parser::parse::<wast::Wat>(&buffer).unwrap().encode().unwrap()
}

#[track_caller]
fn refusal(input: impl AsRef<[u8]>, kind: ErrorKind, words: &str) -> Error {
    let error = Module::new(input).unwrap_err();
    assert!(error.kind() == kind && error.message().contains(words), "{error:?}");
    assert!(error.location().is_some(), "{error:?}");
    error
}

/// Enough functions for several threads. Each adds its index to what the one before gives.
fn chain_of_calls(count: usize) -> String {
    let mut text = String::from("(module (func (param i32) (result i32) (local.get 0))");
    for index in 1..count {
        let callee = index - 1;
        write!(text, "(func (param i32) (result i32) (i32.add (call {callee} (local.get 0)) (i32.const {index})))")
            .unwrap();
    }
    text + &format!("(export \"last\" (func {})))", count - 1)
}

#[test]
fn bad_input_is_refused_with_its_place() {
    refusal("", ErrorKind::Invalid, "empty");
    refusal(b"\x7fELF\xff\xfe", ErrorKind::Invalid, "not a WebAssembly module");
    refusal(b"\0asm", ErrorKind::Invalid, "unexpected end");
    refusal("plain words", ErrorKind::Invalid, "expected `(`");
    refusal(b"\0asm\x0d\0\x01\0", ErrorKind::Unsupported, "component");
    refusal("(module (memory 1 1 shared))", ErrorKind::Unsupported, "threads");
    refusal("(module (type (array i8)))", ErrorKind::Unsupported, "garbage collection");
    refusal("(module (func (drop (ref.i31 (i32.const 0)))))", ErrorKind::Unsupported, "`ref.i31`");
}

#[test]
fn a_mistake_in_text_has_its_line() {
    let misspelt = refusal("(module\r\n  (func i32.cnst 1))", ErrorKind::Invalid, "unknown operator");
    assert_eq!(misspelt.location(), Some(Location::Text { line: 2, column: 9 }));
    let text = "(module (import \"a\" \"b\" (func)) (func)\n(func (result i32)\n  (i32.eqz (i64.const 1))))";
    let mistyped = refusal(text, ErrorKind::Invalid, "type mismatch");
    assert_eq!(mistyped.location(), Some(Location::Text { line: 3, column: 4 }));
}

#[test]
fn a_byte_order_mark_changes_nothing() {
    let code = |text: &str| Artifact::compile(text.as_bytes(), &Options::default()).unwrap().serialize();
    assert_eq!(code("\u{feff}(module\r\n(func))"), code("(module\n(func))"));
}

#[test]
fn damaged_binaries_are_refused_or_compiled() {
    let module = binary(
        r#"(module (import "a" "b" (global i32)) (memory 1) (table 2 funcref) (elem (i32.const 1) $f) (tag $t)
            (data (global.get 0) "xy")
            (func $f (export "f") (param i32) (result i32) (local f64)
              (block (try_table (catch $t 0) (br_table 0 1 (call_indirect (param i32) (result i32) (i32.const 1) (local.get 0)))))
              (loop (result i32) (br_if 0 (i32.load offset=4 (local.get 0))) (memory.grow (i32.const 1)))))"#,
    );
    let options = options(OptLevel::O2, None);
    let check = |bytes: &[u8]| match Artifact::compile(bytes, &options) {
        Ok(_) => 1,
        Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Unsupported) => 0,
        Err(error) => panic!("{error:?} for {bytes:?}"),
    };
    let mut valid: usize = (0..module.len()).map(|len| check(&module[..len])).sum();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let mut damaged = module.clone();
        damaged[random.usize(8..module.len())] = random.u8(..0xd8);
        valid += check(&damaged);
    }
    assert!((100..2500).contains(&valid), "{valid} stayed valid");
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() {
    let module = binary(&chain_of_calls(4000));
    let compile = |jobs| {
        let mut options = Options::default();
        options.jobs = NonZeroUsize::new(jobs);
        Artifact::compile(&module, &options).unwrap().serialize()
    };
    assert!(compile(1) == compile(3));
}

#[test]
fn the_first_of_several_errors_is_reported() {
    let larger = "(drop (i64.const 0x123456789))".repeat(2000);
    let text = format!("(module (func)\n(func i32.add)\n(func {larger} i64.add))");
    let error = refusal(text, ErrorKind::Invalid, "expected i32");
    assert_eq!(error.location(), Some(Location::Text { line: 2, column: 7 }));
}

#[test]
fn a_stored_artifact_runs_and_a_cut_one_is_refused() {
    let stored = Artifact::compile(chain_of_calls(10).as_bytes(), &Options::default()).unwrap().serialize();
    let module = Module::from_artifact(Artifact::deserialize_trusted(&stored).unwrap()).unwrap();
    assert_eq!(Program::with(Store::new(), &module, &Imports::new()).apply("last", 100), 145);
    assert!((0..stored.len()).all(|len| Artifact::deserialize_trusted(&stored[..len]).is_err()));
}

#[test]
fn progress_reaches_its_total() {
    let remaining = Arc::new(AtomicUsize::new(usize::MAX));
    let (mut options, seen) = (Options::default(), remaining.clone());
    options.progress = Some(Arc::new(move |done, total| _ = seen.fetch_min(total - done, Ordering::Relaxed)));
    Module::with_options(chain_of_calls(2000), &options).unwrap();
    assert_eq!(remaining.load(Ordering::Relaxed), 0);
}

#[test]
fn the_ir_text_reads_back() {
    let text = ir_text(chain_of_calls(3).as_bytes(), &options(OptLevel::O0, None)).unwrap();
    assert_eq!(aloop_ir::text::parse(&text).unwrap().len(), 3);
}

#[test]
fn a_branch_table_may_have_300_000_targets() {
    let targets: String = (0..300_000).map(|index| format!(" {}", index % 3)).collect();
    let mut program = Program::new(&format!(
        r#"(module (func (export "f") (param i32) (result i32)
            (block (block (block (block (br_table {targets} 3 (local.get 0)))
              (return (i32.const 10))) (return (i32.const 11))) (return (i32.const 12))) (i32.const 13)))"#
    ));
    assert_eq!([0, 65_536, 299_999, 300_000, -1].map(|index| program.apply("f", index)), [10, 11, 12, 13, 13]);
}

#[test]
fn blocks_may_nest_deeply() {
    let depth = 20_000;
    let (open, close) = ("local.get 0 if (result i32) ".repeat(depth), "else i32.const 7 end ".repeat(depth));
    let mut program =
        Program::new(&format!(r#"(module (func (export "f") (param i32) (result i32) {open} i32.const 1 {close}))"#));
    assert_eq!([0, 1].map(|argument| program.apply("f", argument)), [7, 1]);
}

#[test]
fn a_frozen_table_too_large_to_dispatch_still_checks_its_calls() {
    let mut program = Program::new(
        r#"(module (table 300000 funcref) (elem (i32.const 299998) $seven $other)
            (func $seven (result i32) (i32.const 7)) (func $other)
            (func (export "f") (param i32) (result i32) (call_indirect (result i32) (local.get 0))))"#,
    );
    assert_eq!(program.apply("f", 299_998), 7);
    use aloop_wasm::Trap::{NullFunction, SignatureMismatch, TableOutOfBounds};
    let traps = [0, 299_999, 300_000].map(|index| program.failure("f", &[index.into()]));
    assert_eq!(traps, [NullFunction, SignatureMismatch, TableOutOfBounds].map(ErrorKind::Trap));
}

#[test]
fn a_small_callee_is_inlined_through_its_wrapper() {
    let module = br#"(module
        (func (export "f") (param i32) (result i32) (call $wrapper (local.get 0)))
        (func $wrapper (param i32) (result i32) (call $leaf (local.get 0) (i32.const 3)))
        (func $leaf (param i32 i32) (result i32) (i32.rotl (local.get 0) (local.get 1))))"#;
    let calls = |level| ir_text(module, &options(level, None)).unwrap().matches(" call ").count();
    assert_eq!([OptLevel::O0, OptLevel::O2].map(calls), [2, 0]);
}
