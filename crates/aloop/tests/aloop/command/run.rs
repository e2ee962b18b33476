use std::fs;
use std::process::Stdio;

use super::{ADD, Output, Scratch};

/// A WASI program with a few imports and a page of memory.
fn program(fields: &str) -> Scratch {
    let import = |name, ty| format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} {ty}))"#);
    let (two, four) = ("(param i32 i32) (result i32)", "(param i32 i32 i32 i32) (result i32)");
    let imports = [("proc_exit", "(param i32)"), ("fd_read", four), ("fd_write", four), ("poll_oneoff", four)];
    let lists = ["args_get", "args_sizes_get", "environ_get", "environ_sizes_get"].map(|name| (name, two));
    let imports: String = imports.into_iter().chain(lists).map(|(name, ty)| import(name, ty)).collect();
    Scratch::with("main.wat", format!(r#"(module {imports} (memory (export "memory") 1) {fields})"#))
}

#[test]
fn the_example_draws_its_picture() {
    let scratch = Scratch::with("mandelbrot.wat", include_str!("../../../../../examples/mandelbrot.wat"));
    let picture = scratch.aloop("run mandelbrot.wat").succeeds();
    assert_eq!(picture.lines().count(), 25);
    assert_eq!(picture.lines().nth(12).unwrap().trim(), "@".repeat(59) + "#+-:,,,......");
    assert_eq!(scratch.aloop("run -O0 --cpu x86-64-v2 mandelbrot.wat").succeeds(), picture);
    assert_eq!(scratch.aloop("run --invoke steps mandelbrot.wat -0.75 0.1").succeeds(), "33\n");
}

#[test]
fn words_after_the_file_are_the_programs() {
    let print = |list: &str| {
        format!(
            "(drop (call ${list}_sizes_get (i32.const 8) (i32.const 4))) (drop (call ${list}_get (i32.const 16) (i32.const 256)))
             (i32.store (i32.const 0) (i32.const 256)) (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))"
        )
    };
    let scratch = program(&format!(r#"(func (export "_start") {} {})"#, print("args"), print("environ")));
    let mut command = scratch.command("run --env A=b=c --env SET --env UNSET ./main.wat --help -O0 --  x");
    let printed = Output::of(command.env("SET", "1").env("HIDDEN", "2")).succeeds();
    assert_eq!(printed.replace('\0', "|"), "main.wat|--help|-O0|--||x|A=b=c|SET=1|");
}

#[test]
fn the_exit_code_is_the_programs() {
    for code in [0, 1, 42, 255] {
        let output =
            program(&format!(r#"(func (export "_start") (call $proc_exit (i32.const {code})))"#)).aloop("run main.wat");
        assert_eq!((output.code, &*output.stderr), (Some(code), ""));
    }
    program("(func $early (call $proc_exit (i32.const 3))) (start $early)").aloop("run main.wat").fails(3, &[]);
    program("(func $early) (start $early)").aloop("run main.wat").succeeds();
}

#[test]
fn a_trap_shows_a_backtrace() {
    for (body, phrase) in [
        ("unreachable", "unreachable"),
        ("(drop (i32.load (i32.const -1)))", "out of bounds memory access"),
        ("(call $inner) (i32.store (i32.const 0) (i32.const 1))", "stack"),
        ("(throw $oops)", "uncaught exception"),
        ("(drop (call $fd_write (i32.const 1) (i32.const -8) (i32.const 1) (i32.const 0)))", "fd_write: 8 bytes at"),
    ] {
        let scratch =
            program(&format!(r#"(tag $oops) (func $inner {body}) (func $outer (export "_start") (call $inner))"#));
        let caller = if phrase == "stack" { "inner" } else { "outer" };
        for level in ["-O0", "-O2"] {
            scratch
                .aloop(&format!("run {level} main.wat"))
                .fails(134, &["error: main.wat:", phrase, "inner", caller, "0x"]);
        }
    }
}

#[test]
fn the_timeout_ends_a_loop_a_sleep_and_a_read() {
    let sleep = "(i64.store (i32.const 24) (i64.const -1))
        (drop (call $poll_oneoff (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128)))";
    let read = "(i32.store (i32.const 4) (i32.const 1))
        (drop (call $fd_read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))";
    for body in ["(loop (br 0))", sleep, read] {
        let scratch = program(&format!(r#"(func (export "_start") {body})"#));
        let (silent, _writer) = std::io::pipe().unwrap();
        Output::of(scratch.command("run --timeout 0.05 main.wat").stdin(silent)).fails(124, &["deadline"]);
    }
}

#[test]
fn memory_is_limited() {
    let scratch = program(r#"(func (export "grow") (param i32) (result i32) (memory.grow (local.get 0)))"#);
    assert_eq!(scratch.aloop("run --max-memory 1MiB --invoke grow main.wat 15").succeeds(), "1\n");
    assert_eq!(scratch.aloop("run --max-memory 1MiB --invoke grow main.wat 16").succeeds(), "-1\n");
    scratch.aloop("run --max-memory 1000 --invoke grow main.wat 0").fails(1, &["limit"]);
}

#[test]
fn invoke_reads_and_prints_each_type() {
    let types = "i32 i64 f32 f64 v128 externref";
    let body: String = (0..6).map(|index| format!("(local.get {index})")).collect();
    let scratch =
        Scratch::with("all.wat", format!(r#"(func (export "same") (param {types}) (result {types}) {body})"#));
    let printed = scratch.aloop("run --invoke same all.wat 0xffffffff -5 -inf 1e-3 0x1f null").succeeds();
    assert_eq!(printed, format!("-1\n-5\n-inf\n0.001\n0x{:032x}\nnull\n", 31));

    scratch.write("add.wat", ADD);
    assert_eq!(scratch.aloop("run --invoke add add.wat -- -1 -2").succeeds(), "-3\n");
    scratch.aloop("run --invoke add add.wat 1").fails(1, &["(i32, i32)", "given 1"]);
    scratch.aloop("run --invoke add add.wat 1 4294967296").fails(1, &["i32", "4294967296"]);
    scratch.aloop("run --invoke sub add.wat").fails(1, &[r#"no function "sub""#, r#""add""#]);
    scratch.aloop("run add.wat").fails(1, &["_start", "--invoke"]);
}

#[test]
fn a_library_is_initialized_before_it_is_invoked() {
    let scratch = program(
        r#"(func (export "_initialize") (i32.store (i32.const 0) (i32.const 7)))
           (func (export "get") (result i32) (i32.load (i32.const 0)))"#,
    );
    assert_eq!(scratch.aloop("run --invoke get main.wat").succeeds(), "7\n");
}

#[test]
fn the_perf_map_names_functions() {
    let scratch = Scratch::with("add.wat", ADD);
    let mut child = scratch.command("run --perf-map --invoke add add.wat 1 2").stdout(Stdio::null()).spawn().unwrap();
    assert!(child.wait().unwrap().success());
    let path = format!("/tmp/perf-{}.map", child.id());
    assert!(fs::read_to_string(&path).unwrap().ends_with(" add\n"));
    fs::remove_file(path).unwrap();
}
