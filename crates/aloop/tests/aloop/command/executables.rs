//! WebAssembly as native executables and libraries. `aloop run` is the judge of what they do.

use std::os::unix::fs::symlink;

use super::*;

const PROGRAM: &str = r#"(module
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1 3)
  (table $table 2 8 funcref)
  (type $number (func (result i32)))
  (tag $oops (param i32))
  (elem $passive func $seven) (data $text "\2a")
  (func $seven (result i32) (i32.const 7))
  (func $dive (param i32) (result i32) (i32.add (call $dive (local.get 0)) (i32.const 1)))
  (func $throw (param i32) (throw $oops (local.get 0)))
  (func $case (param $zero i32) (result i32) BODY)
  (func $main (export "_start")
    (drop (call $args_sizes (i32.const 0) (i32.const 4)))
    (call $exit (call $case (i32.sub (i32.load (i32.const 0)) (i32.const 1))))))"#;

/// A body, and the exit code that it leads to.
const CASES: &[(&str, i32)] = &[
    ("(i32.div_u (i32.const 1) (local.get $zero))", 134),
    ("(i32.load offset=65533 (local.get $zero))", 134),
    ("(call $dive (i32.const 0))", 134),
    ("(call_indirect (type $number) (local.get $zero))", 134),
    ("(call $throw (i32.const 1)) (i32.const 0)", 134),
    ("(data.drop $text) (memory.init $text (i32.const 0) (local.get $zero) (i32.const 1)) (i32.const 0)", 134),
    ("(memory.fill (i32.const 65000) (i32.const 1) (i32.sub (i32.const 537) (local.get $zero))) (i32.const 0)", 134),
    ("(memory.grow (local.get $zero))", 1),
    (
        "(drop (memory.grow (i32.const 2))) (memory.init $text (i32.const 150000) (i32.const 0) (i32.const 1))
         (memory.copy (i32.const 9) (i32.const 149000) (i32.sub (i32.const 2000) (local.get $zero)))
         (i32.add (i32.load8_u (i32.const 1009)) (memory.grow (i32.const 1)))",
        41,
    ),
    (
        "(drop (table.grow (ref.null func) (i32.const 4))) (table.init $passive (i32.const 5) (i32.const 0) (i32.const 1))
         (table.copy (i32.const 1) (i32.const 4) (i32.const 2))
         (i32.add (call_indirect (type $number) (i32.const 2)) (table.size))",
        13,
    ),
    (
        "(local $sum i32) (local $count i32)
         (loop $again
           (block $caught (result i32) (try_table (catch $oops $caught) (call $throw (i32.const 3))) (i32.const 0))
           (local.set $sum (i32.add (local.get $sum)))
           (br_if $again (i32.lt_u (local.tee $count (i32.add (local.get $count) (i32.const 1))) (i32.const 20000))))
         (i32.div_u (local.get $sum) (i32.const 1000))",
        60,
    ),
];

#[test]
fn traps_tables_and_exceptions_are_as_in_run() {
    for &(body, code) in CASES {
        let scratch = Scratch::with("case.wat", PROGRAM.replace("BODY", body));
        let expected = scratch.aloop("run case.wat").fails(code, &[]);
        for native in Native::ALL {
            scratch.aloop(&format!("build case.wat -o case --target {}", native.0)).succeeds();
            let Some(output) = native.run(&scratch, "case") else { continue };
            let start = |output: &Output| output.stderr.lines().take(3).collect::<Vec<_>>().join("\n");
            assert_eq!((output.code, start(&output)), (Some(code), start(&expected)), "{}: {body}", native.0);
        }
    }
}

fn folders() -> Scratch {
    let scratch = Scratch::with("secret", "");
    scratch.write("given/input", "one\ntwo\n");
    scratch
}

#[test]
fn a_c_program_uses_files_through_its_library() {
    let source = Scratch::with("files.c", include_str!("files.c"));
    let Some(compiled) = source.tool("clang-19 --target=wasm32-wasi -O1 files.c -o files.wasm") else { return };
    compiled.succeeds();
    for native in [None].into_iter().chain(Native::ALL.map(Some)) {
        let scratch = folders();
        scratch.write("files.wasm", fs::read(source.path("files.wasm")).unwrap());
        let command = native.map_or(Some(scratch.command("run --dir given::/data files.wasm")), |native| {
            scratch.aloop(&format!("build --dir given::/data files.wasm -o files --target {}", native.0)).succeeds();
            native.command(&scratch, "files")
        });
        let Some(mut command) = command else { continue };
        assert_eq!(
            Output::of(command.stdin(fs::File::open(scratch.path("given/input")).unwrap())).succeeds(),
            "done\n"
        );
        assert_eq!(fs::read_to_string(scratch.path("given/kept")).unwrap(), "one\nTwo\nthree\n");
    }
}

/// Exits with the error code of opening its last argument in the first folder.
const OPEN: &str = r#"(module
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $sizes (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_get" (func $args (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (func (export "_start") (local $path i32)
    (drop (call $sizes (i32.const 0) (i32.const 4)))
    (drop (call $args (i32.const 8) (i32.const 100)))
    (local.set $path (i32.load (i32.const 12)))
    (call $exit (call $open (i32.const 3) (i32.const 1) (local.get $path)
      (i32.sub (i32.add (i32.load (i32.const 4)) (i32.const 99)) (local.get $path))
      (i32.const 0) (i64.const 2) (i64.const 0) (i32.const 0) (i32.const 0)))))"#;

#[test]
fn an_executable_reaches_only_its_folders() {
    let scratch = folders();
    scratch.write("open.wat", OPEN);
    scratch.write("given/deep/file", "");
    let secret = scratch.path("secret").display().to_string();
    for (name, to) in
        [("up", "../secret"), ("root", &secret), ("near", "deep/../input"), ("ring", "ring"), ("deep/top", "..")]
    {
        symlink(to, scratch.path("given").join(name)).unwrap();
    }
    let inside = ["input", "deep/../input", "near", "deep/top/input", "./deep//file"];
    let refused =
        ["../secret", "deep/../../secret", &secret, "up", "root", "deep/top/../secret", "ring", "input/", "absent"];
    for native in Native::ALL {
        scratch.aloop(&format!("build --dir given open.wat -o open --target {}", native.0)).succeeds();
        for path in inside.iter().chain(&refused) {
            let Some(output) = native.run(&scratch, &format!("open {path}")) else { break };
            assert_eq!(output.code, scratch.aloop(&format!("run --dir given open.wat {path}")).code, "{path}");
            assert_eq!(output.code == Some(0), inside.contains(path), "{path}");
        }
        scratch.aloop(&format!("build open.wat -o open --target {}", native.0)).succeeds();
        let Some(mut command) = native.command(&scratch, "open input") else { continue };
        assert_eq!(Output::of(&mut command).code, Some(8), "no folder is given");
        assert_eq!(Output::of(command.env("ALOOP_DIRS", "given")).code, Some(0));
    }
}

#[test]
fn c_calls_a_module_and_is_called_back() {
    let module = r#"(module (import "env" "scale" (func $scale (param f64) (result f64)))
        (memory (export "memory") 1) (data (i32.const 8) "\05")
        (func (export "mix") (param i32 f64) (result f64)
          (call $scale (f64.add (f64.convert_i32_u (i32.load8_u (local.get 0))) (local.get 1)))))"#;
    let main = r#"#include <stdio.h>
        double sums_mix(int, double); unsigned char *sums_memory(size_t *size);
        double scale(double x) { return 2 * x; }
        int main(void) { size_t size; sums_memory(&size)[9] = 20; printf("%zu %g %g", size, sums_mix(8, 0.25), sums_mix(9, 1)); }"#;
    let scratch = Scratch::with("sums.wat", module);
    scratch.write("main.c", main);
    for (native, kind) in Native::ALL.into_iter().flat_map(|native| [(native, "obj"), (native, "shared")]) {
        scratch.aloop(&format!("build sums.wat -o sums --emit {kind} --target {}", native.0)).succeeds();
        if let Some(output) =
            native.gcc(&scratch, "main.c ./sums -o both").then(|| native.run(&scratch, "both")).flatten()
        {
            assert_eq!(output.succeeds(), "65536 10.5 42");
        }
    }
}

#[test]
fn bytes_do_not_depend_on_the_folder() {
    let program = PROGRAM.replace("BODY", CASES[9].0);
    for target in aloop::Target::ALL {
        let [here, there] = ["case.wat", "söme folder/case.wat"].map(|name| {
            let scratch = Scratch::with(name, &program);
            Output::of(scratch.command(&format!("build -o out --target {target}")).arg(scratch.path(name))).succeeds();
            fs::read(scratch.path("out")).unwrap()
        });
        assert!(here == there, "{target}");
    }
}
