//! Branches, parameters, inlining and placement.

use expect_test::expect;

use crate::check;

#[test]
fn a_dominating_branch_decides_later_ones() {
    check(
        "fn f(a: i32, b: i32) -> (i32) { c = lt_s a, b; branch c, l, r
        l:; d = le_s b, a; branch d, never, r2
        never:; trap unreachable
        r2:; e = ne b, a; return e
        r:; return 7 }",
        expect![[r#"
            fn f(v0: i32, v1: i32) -> (i32) {
                v2 = lt_s v0, v1
                branch v2, b1, b2
            b1:
                return 1
            b2:
                return 7
            }
        "#]],
    );
}

#[test]
fn a_constant_is_followed_round_an_irreducible_loop() {
    check(
        "fn f(n: i32) -> (i32) { m = and n, 7; branch m, a(5, m), b(5, 3)
        a(x: i32, i: i32):; j = shr_u i, 1; jump b(x, j)
        b(y: i32, k: i32):; branch k, a(y, k), done
        done:; return y }",
        expect![[r#"
            fn f(v0: i32) -> (i32) {
                v1 = and v0, 7
                branch v1, b3(v1), b1
            b1:
                jump b2(3)
            b2(v2: i32):
                branch v2, b3(v2), b4
            b3(v3: i32):
                v4 = shr_u v3, 1
                jump b2(v4)
            b4:
                return 5
            }
        "#]],
    );
}

#[test]
fn a_flag_is_threaded() {
    check(
        "fn f(a: i32, b: i32) -> (i32) { branch a, l, join(0, b)
        l:; x = div_u b, a; jump join(1, x)
        join(flag: i32, v: i32):; branch flag, yes, no
        yes:; return v
        no:; w = mul v, v; return w }",
        expect![[r#"
            fn f(v0: i32, v1: i32) -> (i32) {
                branch v0, b1, b2(v1)
            b1:
                v2 = div_u v1, v0
                return v2
            b2(v3: i32):
                v4 = mul v3, v3
                return v4
            }
        "#]],
    );
}

#[test]
fn a_repeated_condition_is_threaded() {
    check(
        "fn f(a: i32) { branch a, l, join
        l:; store context-8, 1 [r4]; jump join
        join:; branch a, m, done
        m:; store context-16, 2 [r5]; jump done
        done:; return }",
        expect![[r#"
            fn f(v0: i32) {
                branch v0, b1, b2
            b1:
                store context-8, 1 [r4]
                store context-16, 2 [r5]
                jump b2
            b2:
                return
            }
        "#]],
    );
}

#[test]
fn only_cheap_arms_become_selects() {
    check(
        "fn f(a: i32, b: i32) -> (i32) { branch a, l, join(b)
        l:; x = add b, 1; jump join(x)
        join(v: i32):; branch b, m, done(v)
        m:; y = mul v, v; z = mul y, y; jump done(z)
        done(r: i32):; return r }",
        expect![[r#"
            fn f(v0: i32, v1: i32) -> (i32) {
                v2 = add v1, 1
                v3 = select v0, v2, v1
                branch v1, b1, b2(v3)
            b1:
                v4 = mul v3, v3
                v5 = mul v4, v4
                jump b2(v5)
            b2(v6: i32):
                return v6
            }
        "#]],
    );
}

#[test]
fn an_inlined_trap_keeps_its_place_in_the_backtrace() {
    check(
        "fn f(a: i32) -> (i32) { c = call f1(100, a) -> (i32) @10; r = result c, 0; return r }
        fn g(x: i32, y: i32) -> (i32) { q = div_u x, y @20; return q }",
        expect![[r#"
            fn f(v0: i32) -> (i32) {
                inlined 1 f1 @10
                v1 = div_u 100, v0 @20/1
                return v1
            }
        "#]],
    );
}

#[test]
fn a_callee_that_cannot_throw_needs_no_handler() {
    check(
        "fn f(a: i32) -> (i32) { c = try_call f1(a) -> (i32), fine, failed
        fine:; r = result c, 0; return r
        failed:; return 0 }
        fn g(x: i32) -> (i32) { y = clz x; return y }",
        expect![[r#"
            fn f(v0: i32) -> (i32) {
                inlined 1 f1
                v1 = clz v0 @0/1
                return v1
            }
        "#]],
    );
}

#[test]
fn one_memory_under_two_names_after_inlining() {
    check(
        "fn f(p: i32) -> (i32) { c = call f1(p, p) -> (i32); r = result c, 0; return r }
        fn g(a: i32, b: i32) -> (i32) { store a, 1 [r0, memory_out_of_bounds]; store b, 2 [r0, memory_out_of_bounds]
        x: i32 = load a [r0, memory_out_of_bounds]; return x }",
        expect![[r#"
            fn f(v0: i32) -> (i32) {
                inlined 1 f1
                store v0, 2 [r0, memory_out_of_bounds] @0/1
                return 2
            }
        "#]],
    );
}

#[test]
fn work_sinks_to_the_side_that_needs_it() {
    check(
        "fn f(a: i32, b: i32) -> (i32) { x = mul a, b; branch a, l, r; l:; return x; r:; return b }",
        expect![[r#"
            fn f(v0: i32, v1: i32) -> (i32) {
                branch v0, b1, b2
            b1:
                v2 = mul v0, v1
                return v2
            b2:
                return v1
            }
        "#]],
    );
}
