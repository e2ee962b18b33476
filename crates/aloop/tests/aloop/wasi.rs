//! WASI through the library, with streams in memory.

use aloop::{Capture, Error, ErrorKind, Imports, Instance, Module, Store, Wasi};

/// Copies up to 100 bytes from input to output, and exits with the error code of the write.
const COPY: &str = r#"(module
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "\10\00\00\00\64\00\00\00")
  (func (export "_start")
    (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 4)))
    (call $exit (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))"#;

fn run(module: &str, wasi: Wasi) -> Error {
    let (mut store, mut imports) = (Store::new(), Imports::new());
    wasi.add_to(&mut imports);
    let instance = Instance::new(&mut store, &Module::new(module).unwrap(), &imports).unwrap();
    instance.func(&store, "_start").unwrap().call(&mut store, &[]).unwrap_err()
}

#[test]
fn output_is_captured_up_to_its_limit() {
    const NO_SPACE: u32 = 51;
    for (limit, code, kept) in [(5, 0, "hello"), (4, NO_SPACE, "hell")] {
        let output = Capture::new(limit);
        assert_eq!(run(COPY, Wasi::new().stdin(&b"hello"[..]).stdout(output.clone())).kind(), ErrorKind::Exit(code));
        assert_eq!(output.take(), kept.as_bytes());
    }
}

#[test]
fn the_memory_must_be_exported() {
    let error = run(&COPY.replace(r#"(export "memory")"#, ""), Wasi::new());
    assert_eq!(error.message(), "fd_read: the module exports no memory named `memory`");
}
