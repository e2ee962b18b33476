//! `aloop run` of IR text.

use super::*;

const PROGRAM: &str = include_str!("../stored/version-1.ir");

#[test]
fn ir_text_of_version_1_runs_and_builds() {
    let scratch = Scratch::with("Prögram.IR", format!("\u{feff}{}", PROGRAM.replace('\n', "\r\n")));
    assert_eq!(scratch.aloop("run Prögram.IR a b").fails(33, &[]).stdout, "hello\n");
    assert_eq!(scratch.aloop("run --invoke share Prögram.IR 17 5").succeeds(), "3\n2\n");
    for native in Native::ALL {
        scratch.aloop(&format!("build Prögram.IR -o program --target {}", native.0)).succeeds();
        let Some(output) = native.run(&scratch, "program a b") else { continue };
        assert_eq!(output.fails(33, &[]).stdout, "hello\n");
    }
}

#[test]
fn a_trap_names_its_line() {
    let scratch = Scratch::with("program.ir", PROGRAM);
    let line = PROGRAM.lines().position(|line| line.contains("div_s")).unwrap() + 1;
    scratch
        .aloop("run --invoke share program.ir 1 0")
        .fails(134, &["division_by_zero", "share", &format!("program.ir:{line}")]);
}
