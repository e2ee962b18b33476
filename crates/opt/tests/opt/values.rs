//! Folding, rules, ranges and value numbering.

use expect_test::expect;

use crate::check;

#[test]
fn constants_fold_and_equal_values_are_shared() {
    check(
        "fn f(a: i32, b: i32) -> (i32) { k = mul 3, 4; x = xor a, b; y = xor b, a; z = sub y, k; r = mul x, z; return r }",
        expect![[r#"
            fn f(v0: i32, v1: i32) -> (i32) {
                v2 = xor v0, v1
                v3 = add v2, -12
                v4 = mul v2, v3
                return v4
            }
        "#]],
    );
}

#[test]
fn an_unused_division_keeps_its_trap() {
    check(
        "fn f(a: i32, b: i32) { q = div_s a, b; r = div_s a, -1; s = div_s a, 3; t = rem_u 1, 0; return }",
        expect![[r#"
            fn f(v0: i32, v1: i32) {
                v2 = div_s v0, v1
                v3 = div_s v0, -1
                v4 = rem_u 1, 0
                return
            }
        "#]],
    );
}

#[test]
fn narrow_work_in_wide_values_is_done_narrow() {
    check(
        "fn f(a: i32, b: i32) -> (i32) { w = zext a; s = add w, 8:i64; p = wrap s
        c = lt_u p, b; d = zext c; e = eq d, 0:i64; n = eq e, 0; return n }",
        expect![[r#"
            fn f(v0: i32, v1: i32) -> (i32) {
                v2 = add v0, 8
                v3 = lt_u v2, v1
                return v3
            }
        "#]],
    );
}

#[test]
fn ranges_remove_masks_extensions_and_checks() {
    check(
        "fn f(a: i32) -> (i64) { x = shr_u a, 25; m = and x, 255; s = sext8 m
        c = le_u 128, s; trap_if c, table_out_of_bounds; w = sext s; return w }",
        expect![[r#"
            fn f(v0: i32) -> (i64) {
                v1 = shr_u v0, 25
                v2 = zext v1
                return v2
            }
        "#]],
    );
}

#[test]
fn division_by_a_constant_multiplies() {
    check(
        "fn f(a: i32, b: i64) -> (i32, i64) { q = div_u a, 10; r = rem_s b, 8:i64; return q, r }",
        expect![[r#"
            fn f(v0: i32, v1: i64) -> (i32, i64) {
                v2 = zext v0
                v3 = mul v2, 3435973837:i64
                v4 = shr_u v3, 35:i64
                v5 = wrap v4
                v6 = shr_s v1, 63:i64
                v7 = shr_u v6, 61:i64
                v8 = add v1, v7
                v9 = and v8, -8:i64
                v10 = sub v1, v9
                return v5, v10
            }
        "#]],
    );
}

#[test]
fn a_spelled_out_byte_swap_is_found() {
    check(
        "fn f(x: i32) -> (i32) { a = shl x, 24; b = and x, 0xff00; c = shl b, 8; d = or a, c
        e = shr_u x, 8; g = and e, 0xff00; h = shr_u x, 24; i = or g, h; r = or d, i; return r }",
        expect![[r#"
            fn f(v0: i32) -> (i32) {
                v1 = bswap v0
                return v1
            }
        "#]],
    );
}

#[test]
fn only_exact_float_rules_apply() {
    check(
        "fn f(x: f32, y: f64) -> (f32, f32, f64, f64) { a = fdiv x, -4.0:f32; b = fdiv x, 3.0:f32
        c = fdiv y, 0.5:f64; d = fadd y, 0.0:f64; return a, b, c, d }",
        expect![[r#"
            fn f(v0: f32, v1: f64) -> (f32, f32, f64, f64) {
                v2 = fmul v0, -0.25:f32
                v3 = fdiv v0, 3.0:f32
                v4 = fmul v1, 2.0:f64
                v5 = fadd v1, 0.0:f64
                return v2, v3, v4, v5
            }
        "#]],
    );
}

#[test]
fn cheap_values_are_not_kept_across_a_call() {
    check(
        "fn f(a: i32) -> (i32, i32) { x = add a, 1; y = mul a, a; call *&f1(x, y)
        z = add a, 1; w = mul a, a; return z, w }
        fn g(a: i32, b: i32) { return }",
        expect![[r#"
            fn f(v0: i32) -> (i32, i32) {
                v1 = add v0, 1
                v2 = mul v0, v0
                call *&f1(v1, v2)
                v3 = add v0, 1
                return v3, v2
            }
        "#]],
    );
}

#[test]
fn a_rule_for_one_width_leaves_the_other_alone() {
    check(
        "fn f(a: i32, b: i64) -> (i32, i32) { x = and a, 1; y = and b, 1:i64; p = ne x, 0; q = ne y, 0:i64; return p, q }",
        expect![[r#"
            fn f(v0: i32, v1: i64) -> (i32, i32) {
                v2 = and v0, 1
                v3 = and v1, 1:i64
                v4 = ne v3, 0:i64
                return v2, v4
            }
        "#]],
    );
}
