//! The command, run as its users run it.

mod bad_input;
mod build;
mod cache;
mod debugger;
mod executables;
mod explain;
mod go_check;
mod go_fmt;
mod models;
mod precompiled;
mod run;
mod run_ir;
mod wasm_output;

use std::fs;

use crate::scratch::{Native, Output, Scratch};

const ADD: &str = r#"(module
  (func $add (export "add") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1))))"#;

#[test]
fn wast_counts_its_directives() {
    let good = format!("{ADD} (assert_return (invoke \"add\" (i32.const 1) (i32.const 2)) (i32.const 3))");
    let scratch = Scratch::with("good.wast", &good);
    scratch.write("bad.wast", good.replace("3))", "4))"));
    scratch.write("windows.WAST", format!("\u{feff}{}", good.replace('\n', "\r\n")));
    scratch.write("unknown.wast", "(assert_anything)");
    let summary = scratch.aloop("wast -O0 --cpu x86-64-v2 good.wast").succeeds();
    assert!(summary.ends_with(" passed, 0 failed, 0 skipped\n") && !summary.starts_with('0'), "{summary}");
    assert_eq!(scratch.aloop("wast windows.WAST").succeeds(), summary);
    let output = scratch.aloop("wast bad.wast missing.wast unknown.wast good.wast");
    let output = output.fails(1, &["bad.wast:2:", "missing.wast: No such file", "unknown.wast:1:"]);
    assert!(output.stdout.ends_with(" passed, 3 failed, 0 skipped\n"), "{output:?}");
}
