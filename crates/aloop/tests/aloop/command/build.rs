use std::fs;

use super::{ADD, Scratch};

/// Each function calls the last and has a constant. There are enough to be shared among threads.
pub(super) fn chain() -> String {
    let link = |index: usize| {
        let call = format!("(call $f{} (f64.mul (local.get 0) (f64.const {index}.5)))", index - 1);
        format!("(func $f{index} (export \"f{index}\") (param f64) (result f64) (f64.add {call} {call}))")
    };
    let links: String = (1..2000).map(link).collect();
    format!("(module (func $f0 (param f64) (result f64) (local.get 0)) {links} (func $\"a\\00\\1b b\"))")
}

#[test]
fn objdump_reads_the_object() {
    let scratch = Scratch::with("chain.wat", chain());
    scratch.aloop("build chain.wat -o chain.o --emit obj -O0").succeeds();
    let Some(output) = scratch.tool("objdump -d chain.o") else { return };
    let listing = output.succeeds();
    assert!(listing.contains("<f1999>:") && listing.lines().any(|it| it.contains("call") && it.ends_with("<f7>")));
    assert!(!listing.contains("(bad)") && !listing.contains('\x1b'));
}

#[test]
fn outputs_do_not_depend_on_threads() {
    let scratch = Scratch::with("chain.wat", chain());
    let [one, three] = [1, 3].map(|jobs| {
        scratch.aloop(&format!("build chain.wat -o chain.o --emit obj --jobs {jobs}")).succeeds();
        fs::read(scratch.path("chain.o")).unwrap()
    });
    assert!(one.starts_with(b"\x7fELF") && one == three);
}

#[test]
fn assembly_and_ir_are_text() {
    let scratch = Scratch::with("add.wat", ADD);
    let assembly = scratch.aloop("build add.wat -o - --emit asm").succeeds();
    assert!(assembly.starts_with("add:\n") && assembly.contains(" ret"), "{assembly}");
    let ir = scratch.aloop("build add.wat -o - --emit ir --verify").succeeds();
    assert_eq!(aloop_ir::text::parse(&ir).unwrap()[0].name, "add");
}

#[test]
fn timings_end_with_the_total() {
    let scratch = Scratch::with("add.wat", ADD);
    for emit in ["obj", "asm", "ir"] {
        let output = scratch.aloop(&format!("build add.wat -o out --emit {emit} -O2 --jobs 1 --timings"));
        let output = output.fails(0, &["translate"]);
        let total = output.stderr.lines().last().unwrap().strip_prefix("total ").unwrap();
        assert!(total.parse::<f64>().unwrap() > 0.0);
    }
}

#[test]
fn a_failed_build_leaves_the_old_output() {
    let scratch = Scratch::with("out", "old");
    scratch.write("bad.wat", "(module (func drop))");
    scratch.aloop("build bad.wat -o out").fails(1, &[]);
    assert_eq!(fs::read_to_string(scratch.path("out")).unwrap(), "old");
}

const SEVEN: &str = "aloop-ir 1\nexport fn main() -> (i32) {\n    x = add 3, 4\n    return x\n}\n";

#[test]
fn ir_text_becomes_an_executable() {
    let scratch = Scratch::with("seven.ir", format!("\u{feff}{}", SEVEN.replace('\n', "\r\n")));
    scratch.aloop("build seven.ir -o seven -g").succeeds();
    assert_eq!(std::process::Command::new(scratch.path("seven")).status().unwrap().code(), Some(7));
}

#[test]
fn mistakes_leave_no_file() {
    let scratch = Scratch::with("seven.ir", SEVEN);
    scratch.write("broken.ir", SEVEN.replace("add", "plus"));
    scratch.write("latin1.ir", [SEVEN.as_bytes(), b"// caf\xe9"].concat());
    scratch.write("library.ir", SEVEN.replace("main", "seven"));
    scratch.aloop("build broken.ir -o out").fails(1, &["broken.ir:3:9: ", "plus"]);
    scratch.aloop("build latin1.ir -o out").fails(1, &["latin1.ir:6:7: ", "UTF-8"]);
    scratch.aloop("build library.ir -o out").fails(1, &["library.ir: ", "\"main\""]);
    scratch.aloop("build seven.ir -o out --target mips-linux").fails(2, &["unknown target", "aarch64-linux"]);
    scratch.aloop("build seven.ir -o out --target arm64-linux --cpu x86-64-v2").fails(1, &["not a CPU of aarch64"]);
    scratch.aloop("build seven.ir -o nowhere/out").fails(1, &["nowhere/out: No such file"]);
    scratch.aloop("build seven.ir -o /dev/full").fails(1, &["/dev/full: No space"]);
    assert_eq!(fs::read_dir(scratch.path(".")).unwrap().count(), 4);
}
