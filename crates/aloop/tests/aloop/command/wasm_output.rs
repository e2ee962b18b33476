//! `aloop build --target wasm32-wasip1`. The modules that it writes run in aloop itself.

use std::fs;

use super::{ADD, Scratch};

const BUILD: &str = "build --target wasm32-wasip1 --verify";

/// Prints the first three bytes of its last argument through a pointer in data, and exits with the count of arguments.
const ECHO: &str = r#"aloop-ir 1
import fn "wasi_snapshot_preview1.fd_write"(i32, i32, i32, i32) -> (i32)
fn print(text: i64) {
    slot s0 size 12 align 4
    store32 &s0, text [r0]
    store &s0+4, 3 [r0]
    list = wrap &s0
    written = add list, 8
    call f0(1, list, 1, written) -> (i32)
    return
}
data printer constant { &f1 }
export fn main(count: i32, words: i64) -> (i32) [c] {
    wide = zext count
    distance = shl wide, 3:i64
    end = add words, distance
    null: i64 = load end [r0]
    trap_if null, unreachable
    last: i64 = load end-8 [r0]
    printer: i64 = load &f2 [r0]
    call *printer(last)
    return count
}
"#;

#[test]
fn ir_text_becomes_a_command() {
    let scratch = Scratch::with("echo.ir", ECHO);
    for level in ["-O0", "-O2"] {
        scratch.aloop(&format!("{BUILD} {level} echo.ir -o echo.wasm")).succeeds();
        assert_eq!(scratch.aloop("run echo.wasm one two six").fails(4, &[]).stdout, "six");
    }
    let text = scratch.aloop(&format!("{BUILD} echo.ir -o - --emit asm")).succeeds();
    assert!(text.contains("(func $print") && text.contains("call_indirect"), "{text}");
}

const LIBRARY: &str = "aloop-ir 1
export fn is_even(n: i32) -> (i32) {
    branch n, more, done
more:
    rest = sub n, 1
    tail_call f1(rest) -> (i32)
done:
    return 1
}
fn is_odd(n: i32) -> (i32) {
    branch n, more, done
more:
    rest = sub n, 1
    tail_call f0(rest) -> (i32)
done:
    return 0
}
export fn dig(n: i32) {
    slot s0 size 100000 align 16
    store &s0, n [r0]
    address = wrap &s0
    call f2(address)
    return
}
";

#[test]
fn a_library_has_tail_calls_and_a_checked_stack() {
    let scratch = Scratch::with("lib.ir", LIBRARY);
    scratch.aloop(&format!("{BUILD} lib.ir -o lib.wasm --emit shared")).succeeds();
    assert_eq!(scratch.aloop("run --invoke is_even lib.wasm 50000000").succeeds(), "1\n");
    scratch.aloop("run --invoke dig lib.wasm 0").fails(134, &["stack"]);
}

#[test]
fn what_cannot_be_expressed_is_refused_by_name() {
    let main = |items: &str, body: &str| format!("aloop-ir 1\n{items}\nexport fn main() {{\n{body}\nreturn\n}}\n");
    let fused = "x: v128 = load 0:i64 [r0]\ny = vfma.f32 x, x, x\nstore 0:i64, y [r0]";
    for (text, flags, phrase) in [
        (main("import fn abort() [c]", "call f0() [c]"), "", "no C library"),
        (main("import data errno", "store &f0, 1 [r0]"), "", "cannot import data"),
        (main("import fn \"wasm.jump\"()", "call f0()"), "", "has only memory.size"),
        (main("export fn _start() { return }", ""), "", "_start"),
        (main("export fn memory() { return }", ""), "", "exports its memory"),
        (main("", fused), "", "vfma"),
        (main("", ""), " --emit obj", "no objects"),
        (main("", ""), " --cpu x86-64-v2", "not a CPU"),
        (ADD.into(), " --emit obj", "no objects"),
        (ADD.into(), " --cpu x86-64-v2", "not a CPU"),
        (r#"(module (@custom "linking" ""))"#.into(), "", "link it first"),
        ("(module\n(func drop))".into(), "", "input:2:"),
    ] {
        let scratch = Scratch::with("input", text);
        scratch.aloop(&format!("{BUILD} input -o out{flags}")).fails(1, &[phrase]);
        assert!(!scratch.path("out").exists());
    }
}

#[test]
fn a_dispatch_loop_becomes_a_real_loop() {
    let module = r#"(module (func (export "sum") (param $n i32) (result i32) (local $state i32) (local $sum i32)
        (loop $top
            (block $done (block $body (block $test (br_table $test $body $done (local.get $state)))
                (if (local.get $n) (then (local.set $state (i32.const 1)) (br $top)))
                (local.set $state (i32.const 2))
                (br $top))
            (local.set $sum (i32.add (local.get $sum) (local.get $n)))
            (local.set $n (i32.sub (local.get $n) (i32.const 1)))
            (local.set $state (i32.const 0))
            (br $top)))
        (local.get $sum)))"#;
    let scratch = Scratch::with("sum.wat", module);
    scratch.aloop(&format!("{BUILD} sum.wat -o out.wat --emit asm")).succeeds();
    let text = fs::read_to_string(scratch.path("out.wat")).unwrap();
    assert!(text.contains("loop") && !text.contains("br_table"), "{text}");
    assert_eq!(scratch.aloop("run --invoke sum out.wat 100").succeeds(), "5050\n");
}

#[test]
fn only_sections_about_the_old_code_are_dropped() {
    let module = r#"(module (func $kept_name (local $lost_name i32))
        (@custom ".debug_line" "lost_lines") (@custom "licence" "kept_licence"))"#;
    let scratch = Scratch::with("in.wat", module);
    let bytes = scratch.aloop(&format!("{BUILD} in.wat -o -")).succeeds();
    assert!(bytes.contains("kept_name") && bytes.contains("kept_licence") && !bytes.contains("lost_"), "{bytes:?}");
}

#[test]
fn a_function_that_is_not_optimized_is_named() {
    let scratch = Scratch::with("in.wat", "(module (func $guard (try_table (catch_all 0) (call $guard))))");
    scratch.aloop(&format!("{BUILD} in.wat -o out.wasm")).fails(0, &["note: ", "guard", "catches"]);
}

#[test]
fn modules_do_not_depend_on_threads() {
    let link =
        |index: usize| format!("fn g{index}(x: i32) {{ y = mul x, x; call f{}(y); call f0(y); return }}\n", index + 1);
    let scratch = Scratch::with("chain.wat", super::build::chain());
    scratch.write(
        "chain.ir",
        format!("aloop-ir 1\nexport {}fn end(x: i32) {{ return }}", (0..3000).map(link).collect::<String>()),
    );
    for input in ["chain.wat", "chain.ir"] {
        let [one, three] = [1, 3].map(|jobs| {
            scratch.aloop(&format!("{BUILD} {input} -o out.wasm --emit shared --jobs {jobs}")).succeeds();
            fs::read(scratch.path("out.wasm")).unwrap()
        });
        assert!(one.starts_with(b"\0asm") && one.len() > 20_000 && one == three);
    }
}
