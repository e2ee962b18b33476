use expect_test::expect;

use crate::check;

#[test]
fn a_counted_loop_has_no_moves_and_its_constant_is_hoisted() {
    check(
        "fn f(x: i64, n: i32) -> (i64) {
            jump head(x, n)
            head(a: i64, i: i32):; b = xor a, 0x123456789a:i64; c = mul b, b; j = add i, -1; branch j, head(c, j), done
            done:; return c }",
        expect![[r#"
            00 mov r11,123456789Ah
            0A mov rax,rdi
            0D xor rax,r11
            10 imul rax,rax
            14 add esi,0FFFFFFFFh
            17 jne 0Dh
            19 ret
        "#]],
    );
}

#[test]
fn a_rare_call_costs_its_loop_nothing() {
    check(
        "fn f(x: f64, n: i32) -> (f64) {
            jump head(x, n)
            head(a: f64, i: i32):; rare = eq i, 77; branch rare, unlikely slow, next
            slow:; call f1(); jump next
            next:; b = fadd a, a; j = add i, -1; branch j, head(b, j), done
            done:; return b }",
        expect![[r#"
            00 sub rsp,18h
            04 cmp edi,4Dh
            07 je 17h
            09 vaddsd xmm0,xmm0,xmm0
            0D add edi,0FFFFFFFFh
            10 jne 4
            12 add rsp,18h
            16 ret
            17 mov [rsp],rdi
            1B vmovsd [rsp+8],xmm0
            21 call 26h
            26 mov edi,[rsp]
            29 vmovsd xmm0,[rsp+8]
            2F jmp 9
        "#]],
    );
}

#[test]
fn arguments_that_swap_go_through_a_free_register() {
    check(
        "fn f(a: i64, b: i64) { tail_call f1(b, a) }",
        expect![[r#"
        00 mov rax,rdi
        03 mov rdi,rsi
        06 mov rsi,rax
        09 jmp 0Eh
    "#]],
    );
}
