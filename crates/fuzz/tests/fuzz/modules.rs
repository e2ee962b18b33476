//! Random modules, and those that once showed a bug.

use aloop_fuzz::{Generator, Wasmtime};

use crate::check_seeds;

#[test]
fn wasm_smith_modules_match_the_interpreter() {
    check_seeds(Generator::Smith, 0..400, None);
}

#[test]
fn structured_modules_match_the_interpreter() {
    check_seeds(Generator::Structured, 0..300, None);
}

/// The interpreter shares the translation from WebAssembly, so only another engine can find its faults.
#[test]
fn modules_match_wasmtime() {
    let mut wasmtime = match Wasmtime::start() {
        Ok(wasmtime) => wasmtime,
        Err(error) if std::env::var("CI").is_ok_and(|ci| ci == "true") => panic!("Wasmtime is missing: {error}"),
        Err(_) => return eprintln!("skipped: it needs Python's wasmtime package"),
    };
    check_seeds(Generator::Smith, 1000..1100, Some(&mut wasmtime));
    check_seeds(Generator::Structured, 1000..1100, Some(&mut wasmtime));
}

#[test]
fn earlier_findings_stay_mended() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/findings")).unwrap() {
        let path = entry.unwrap().path();
        match aloop_fuzz::check(&std::fs::read_to_string(&path).unwrap(), None) {
            Ok(calls) => assert!(calls.compared > 0, "{} calls nothing", path.display()),
            Err(finding) => panic!("{}: {finding}", path.display()),
        }
    }
}
