//! One invalid function for each rule. The parser runs the verifier.

use aloop_ir::{Function, verify};

#[test]
fn each_rule_is_enforced() {
    for (body, expected) in [
        ("x = add a, 1", "there is no terminator"),
        ("return; return", "ends the block too early"),
        ("branch a, l, r; l:; x = add a, 1; jump r; r:; y = add x, 1; return", "does not dominate"),
        ("jump r; l:; x = add a, 1; jump r; r:; y = add x, 1; return", "is in no reachable block"),
        ("x = add a, 1:i64; return", "add cannot take (i32, i64)"),
        ("x = lt_u 0:ref, 0:ref; return", "lt_u cannot take"),
        ("x = eq 1:ref, 0:ref; return", "const cannot take"),
        ("x: i64 = bitcast a; return", "bitcast cannot take"),
        ("x = vmul.i8 0:v128, 0:v128; return", "does not work on i8 lanes"),
        ("x = vextract.i64.2 0:v128; return", "there is no lane 2"),
        ("x = vshuffle 0:v128, 0:v128, 32:v128; return", "below 32"),
        ("x: i32 = load32_u a [r0]; return", "load32_u cannot take"),
        ("x: i32 = load a-4 [r0]; return", "negative offset"),
        ("store a, a [r0, constant]; return", "constant memory"),
        ("x: i32 = load &s0 [r0]; return", "has no slot"),
        ("slot s0 size 4 align 32; return", "alignment of 32"),
        ("extent 0 r0 most 4294967297; return", "beyond an i32 address"),
        ("return a", "return cannot take"),
        ("return @1/1", "names no inlined call"),
        ("inlined 1 f0 @1/1; return", "must come after"),
        ("jump l; l(x: i32):; return", "takes 1 values"),
        ("jump l(a); l(x: i64):; return", "is i32, but"),
        ("branch a, l; l:; return", "needs 2 edges"),
        ("switch a, l, l [1]; l:; return", "must name every edge"),
        ("switch 0:i64, l [0]; l:; return", "switch cannot take"),
        ("c = call f0() -> (i32); x = add c, 1; return", "yields nothing"),
        ("c = call f0() -> (i32); x = add a, 1; y = result c, 0; return", "directly after its call"),
        ("c = call f0() -> (i32); x = result c, 0; y = result c, 0; return", "the same result"),
        ("c = call f0() -> (i32); x: i32 = result c, 1; return", "result cannot take"),
        ("call *a(); return", "call cannot take"),
        ("call f0(a) [c_extra]; return", "its first parameter"),
        ("call *1:i64(a) -> (i64) [system]; return", "up to six i64"),
        ("x = atomic_add.i64 8:i64, a; return", "atomic_add cannot take"),
        ("x = stack_allocate 8:i64; tail_call f0()", "cannot have a tail_call"),
        ("tail_call f0() -> (i32)", "a tail call needs"),
        ("try_call f0(), l, l; l:; return", "no other predecessor"),
        ("try_call f0(), l, r; l:; e = caught; return; r:; return", "caught must stand first"),
    ] {
        let error = crate::parse(&format!("fn f(a: i32) {{ {body} }}")).expect_err(body);
        assert!(error.message.contains(expected), "{body}: {error}");
    }
}

#[test]
fn rules_that_text_cannot_break() {
    let broken = |change: fn(&mut Function)| {
        let mut func = crate::parse("fn f(a: i32) { x = add a, 1; jump l; l:; return }").unwrap().remove(0);
        change(&mut func);
        verify(&func).unwrap_err().to_string()
    };
    const ENTRY: aloop_ir::Block = Function::ENTRY;
    assert_eq!(broken(|func| func[ENTRY].edges[0].target = ENTRY), "f: b0, v3: no edge may lead to the entry");
    assert_eq!(broken(|func| func[ENTRY].params.clear()), "f: b0: the entry's parameters are not the function's");
    let alias = |func: &mut Function| func.alias(func[ENTRY].insts[0], func[ENTRY].params[0]);
    assert_eq!(broken(alias), "f: b0: v2 is a alias, which belongs in no block");
}
