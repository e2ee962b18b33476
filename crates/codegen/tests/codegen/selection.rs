use aloop_codegen::Cpu;
use expect_test::expect;

use crate::{check, check_on, compile};

#[test]
fn an_index_is_scaled_in_the_address_only_if_it_cannot_wrap() {
    check(
        "fn f(a: i32, b: i32) -> (i32) {
            small = and a, 255; p = shl small, 2; q = shl b, 2
            x: i32 = load p+16 [r0, memory_out_of_bounds]; y: i32 = load q+16 [r0, memory_out_of_bounds]
            sum = add x, y; return sum }",
        expect![[r#"
            00 movzx ecx,dil
            04 shl esi,2
            07 mov eax,[r15+rsi+10h]
            0C add eax,[r15+rcx*4+10h]
            11 ret
        "#]],
    );
}

#[test]
fn a_load_is_not_folded_past_a_store() {
    check(
        "fn f(p: i32, q: i32) -> (i32) { x: i32 = load p [r0]; store q, 0:i32 [r0]; sum = add q, x; return sum }",
        expect![[r#"
            00 mov eax,[r15+rdi]
            04 mov dword ptr [r15+rsi],0
            0C add eax,esi
            0E ret
        "#]],
    );
}

#[test]
fn memory_is_updated_in_place() {
    check(
        "fn f(p: i32) { x: i32 = load p+4 [r0]; y = add x, 1; store p+4, y [r0]; return }",
        expect![[r#"
        00 add dword ptr [r15+rdi+4],1
        06 ret
    "#]],
    );
}

#[test]
fn one_comparison_serves_two_branches() {
    check(
        "fn f(a: i32, b: i32) -> (i32) {
            less = lt_s a, b; branch less, below, rest
            below:; return -1
            rest:; same = eq a, b; branch same, equal, above
            equal:; return a
            above:; return 1 }",
        expect![[r#"
            00 cmp edi,esi
            02 jge 0Ah
            04 mov eax,0FFFFFFFFh
            09 ret
            0A je 12h
            0C mov eax,1
            11 ret
            12 mov eax,edi
            14 ret
        "#]],
    );
}

#[test]
fn the_baseline_shifts_by_cl() {
    let source = "fn f(a: i64, n: i64) -> (i64) { b = shl a, n; return b }";
    check_on(
        Cpu::X86_64V2,
        source,
        expect![[r#"
        00 mov rcx,rsi
        03 mov rax,rdi
        06 shl rax,cl
        09 ret
    "#]],
    );
    check_on(
        Cpu::X86_64V3,
        source,
        expect![[r#"
        00 shlx rax,rdi,rsi
        05 ret
    "#]],
    );
}

#[test]
fn an_operation_that_the_cpu_lacks_is_refused_by_name() {
    let source = "fn f(a: v128) -> (v128) { b = vfma.f32 a, a, a; return b }";
    assert_eq!(compile(Cpu::X86_64V2, source).unwrap_err().to_string(), "f: `vfma` is not supported on x86-64-v2");
}
