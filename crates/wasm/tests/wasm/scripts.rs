//! Runs our own scripts and the specification's, and checks that the runner can fail.

use std::path::{Path, PathBuf};
use std::{env, fs};

use aloop_wasm::{Options, wast};

use crate::configurations;

/// Only these of the specification's scripts have modules that need garbage collection.
const GC_SCRIPTS: &[&str] = &[
    "array",
    "br_on_cast",
    "extern",
    "i31",
    "ref_cast",
    "ref_eq",
    "ref_null",
    "ref_test",
    "struct",
    "table_init",
    "type-rec",
    "type-subtyping",
];

fn scripts_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let scripts: Vec<_> = paths.filter(|path| path.extension().is_some_and(|it| it == "wast")).collect();
    assert!(!scripts.is_empty(), "{} has no scripts", folder.display());
    scripts
}

fn run_all(scripts: &[PathBuf], may_skip: &[&str]) {
    let run = |options: Options, change: wast::Change<'_>| {
        for path in scripts {
            let report = wast::run_changed(&fs::read_to_string(path).unwrap(), &options, change);
            let name = path.file_name().unwrap().to_str().unwrap();
            assert_eq!(report.failures, [], "{name} with {options:?}");
            assert!(report.skipped == 0 || may_skip.iter().any(|prefix| name.starts_with(prefix)), "{name} skips");
        }
    };
    std::thread::scope(|scope| {
        configurations().for_each(|options| _ = scope.spawn(move || run(options, &Ok)));
        #[cfg(feature = "wasm-output")]
        for level in [aloop_wasm::OptLevel::O0, aloop_wasm::OptLevel::O2] {
            let rewrite = move |binary: Vec<u8>| Ok(aloop_wasm::rewrite(&binary, &crate::options(level, None))?.binary);
            let thread = std::thread::Builder::new().name(format!("rewritten at {level:?}"));
            thread.spawn_scoped(scope, move || run(crate::options(aloop_wasm::OptLevel::O0, None), &rewrite)).unwrap();
        }
    });
}

#[test]
fn own_scripts_pass() {
    run_all(&scripts_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/wasm/scripts")), &[]);
}

#[test]
fn specification_scripts_pass() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/wasm/spec");
    if folder.is_dir() {
        return run_all(&scripts_in(&folder), GC_SCRIPTS);
    }
    assert!(env::var("CI").as_deref() != Ok("true"), "{} is missing", folder.display());
    eprintln!("not run: {} is missing", folder.display());
}

#[test]
fn each_wrong_assertion_fails_at_its_line() {
    let module = r#"(module
        (func (export "one") (result i32) (i32.const 1))
        (func (export "zero") (result f32) (f32.const -0))
        (func (export "nan") (result f64) (f64.const nan:0xc000000000000))
        (func (export "lanes") (result v128) (v128.const i16x8 0 1 2 3 4 5 6 7))
        (func (export "trap") (unreachable)))"#;
    let wrong = [
        r#"(assert_return (invoke "one") (i32.const 2))"#,
        r#"(assert_return (invoke "one") (i64.const 1))"#,
        r#"(assert_return (invoke "one"))"#,
        r#"(assert_return (invoke "zero") (f32.const 0))"#,
        r#"(assert_return (invoke "nan") (f64.const nan:canonical))"#,
        r#"(assert_return (invoke "lanes") (v128.const i16x8 0 1 2 3 4 5 6 8))"#,
        r#"(assert_return (invoke "trap"))"#,
        r#"(assert_trap (invoke "one") "unreachable")"#,
        r#"(assert_trap (invoke "trap") "integer overflow")"#,
        r#"(assert_exhaustion (invoke "trap") "call stack exhausted")"#,
        r#"(assert_exception (invoke "trap"))"#,
        r#"(assert_invalid (module) "type mismatch")"#,
        r#"(assert_invalid (module (type (struct))) "type mismatch")"#,
        r#"(assert_malformed (module quote "(func)") "unknown operator")"#,
        r#"(assert_unlinkable (module) "unknown import")"#,
        r#"(assert_suspension (invoke "trap") "unhandled")"#,
        r#"(invoke "absent")"#,
        r#"(module (memory 1 1 shared))"#,
    ];
    let report = wast::run(&format!("{module}\n{}", wrong.join("\n")), &Options::default());
    let lines: Vec<_> = report.failures.iter().map(|failure| failure.line).collect();
    assert_eq!(lines, Vec::from_iter(7..7 + wrong.len()));
    assert_eq!((report.passed, report.skipped), (1, 0));
}

#[test]
fn what_depends_on_garbage_collection_is_skipped() {
    let script = r#"
        (module $gc (type (struct)) (func (export "f")))
        (register "gc" $gc)
        (assert_return (invoke "f"))
        (module (import "gc" "f" (func)))
        (module)"#;
    assert_eq!(wast::run(script, &Options::default()), wast::Report { passed: 1, skipped: 4, failures: Vec::new() });
}

#[test]
fn an_unreadable_script_is_one_failure() {
    let report = wast::run("(module)\n(assert_nothing)", &Options::default());
    assert_eq!((report.passed, report.failures.len(), report.failures[0].line), (0, 1, 2));
}
