//! gdb stops on a line, prints a variable and shows a backtrace.

use aloop::builder::{CType, Emit, Linkage, Module, Signature, Type};
use aloop::{Options, Target};

use super::*;

/// Line 12 of `sums.src` comes after `total` is set to twice `n`, and line 21 is the call to it.
fn module() -> Module {
    let (mut module, signature) = (Module::new(Target::host().unwrap()), Signature::c([CType::I32], Some(CType::I32)));
    let [inner, outer] = ["inner", "outer"].map(|it| module.declare_function(it, Linkage::Export, &signature).unwrap());
    let mut f = module.define_function(inner).unwrap();
    f.set_position("sums.src", 11, 1);
    let (n, total) = (f.param(0), f.named_variable("total", Type::I32));
    let twice = f.add(n, n);
    f.set(total, twice);
    f.set_position("sums.src", 12, 1);
    let square = f.mul(twice, twice);
    f.set(total, square);
    f.ret(&[square]);
    f.finish().unwrap();

    let mut f = module.define_function(outer).unwrap();
    f.set_position("sums.src", 21, 1);
    let n = f.param(0);
    let result = f.call(inner, &[n])[0];
    f.set_position("sums.src", 22, 1);
    let sum = f.add(result, n);
    f.ret(&[sum]);
    f.finish().unwrap();
    module
}

fn check_session(scratch: &Scratch, program: &str, outermost: &str) {
    scratch.write("script", "set breakpoint pending on\nbreak sums.src:12\nrun\nprint total\nbacktrace\n");
    let Some(Output { stdout, stderr, .. }) = scratch.tool(&format!("gdb -batch -nx -x script --args {program}"))
    else {
        return;
    };
    let frames: Vec<_> = stdout.lines().filter(|line| line.starts_with('#')).collect();
    let is_frame =
        |at: usize, name: &str, place: &str| frames.get(at).is_some_and(|it| it.contains(name) && it.ends_with(place));
    let reaches_host = frames.iter().skip(2).any(|frame| frame.contains(outermost));
    let has_frames = is_frame(0, "inner", "sums.src:12") && is_frame(1, "outer", "sums.src:21") && reaches_host;
    assert!(stdout.contains("$1 = 42\n") && has_frames, "{stdout}{stderr}");
}

#[test]
fn in_an_object() {
    let scratch = Scratch::with("main.c", "int outer(int); int main(void) { return outer(21); }");
    for level in [aloop::OptLevel::O0, aloop::OptLevel::O2] {
        let mut options = Options::default();
        (options.debug, options.opt_level) = (true, level);
        scratch.write("sums.o", module().emit(Emit::Object, &options).unwrap());
        if Native(Target::host().unwrap()).gcc(&scratch, "main.c sums.o -o sums") {
            check_session(&scratch, "./sums", "main");
        }
    }
}

#[test]
fn in_jit_code() {
    let scratch = Scratch::with("sums.ir", module().to_string());
    check_session(&scratch, &format!("{} run -g --invoke outer sums.ir 21", env!("CARGO_BIN_EXE_aloop")), "run_ir");
}
