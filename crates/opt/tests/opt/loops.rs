//! Passes on loops.

use expect_test::expect;

use crate::check;

#[test]
fn a_loop_is_rotated_and_its_invariants_leave() {
    check(
        "fn f(n: i32, p: i32) -> (i32) { m = and n, 31; jump head(0, 1)
        head(i: i32, s: i32):; c = lt_s i, m; branch c, body, done
        body:; x: i32 = load p [r0, memory_out_of_bounds]; y = mul x, x; t = mul s, y; j = add i, 1; jump head(j, t)
        done:; return s }",
        expect![[r#"
            fn f(v0: i32, v1: i32) -> (i32) {
                v2 = and v0, 31
                v3 = lt_s 0, v2
                branch v3, b1, b3(1)
            b1:
                v4: i32 = load v1 [r0, memory_out_of_bounds]
                v5 = mul v4, v4
                jump b2(0, 1)
            b2(v6: i32, v7: i32):
                v8 = mul v7, v5
                v9 = add v6, 1
                v10 = lt_s v9, v2
                branch v10, b2(v9, v8), b3(v8)
            b3(v11: i32):
                return v11
            }
        "#]],
    );
}

#[test]
fn a_trap_is_not_hoisted_above_a_store_or_a_branch() {
    check(
        "fn f(n: i32, d: i32) { m = and n, 31; jump l(m)
        l(i: i32):; store context-8, i [r4]; q = div_u n, d; store context-16, q [r5]; j = shr_u i, 1; branch j, l(j), done
        done:; return }",
        expect![[r#"
            fn f(v0: i32, v1: i32) {
                v2 = and v0, 31
                jump b1(v2)
            b1(v3: i32):
                store context-8, v3 [r4]
                v4 = div_u v0, v1
                store context-16, v4 [r5]
                v5 = shr_u v3, 1
                branch v5, b1(v5), b2
            b2:
                return
            }
        "#]],
    );
}

#[test]
fn a_global_lives_in_a_register() {
    check(
        "fn f(n: i32) { jump l(n)
        l(i: i32):; g: i32 = load context-8 [r4, speculatable]; h = xor g, i; store context-8, h [r4]
        j = shr_u i, 1; branch j, l(j), done
        done:; return }",
        expect![[r#"
            fn f(v0: i32) {
                v1: i32 = load context-8 [r4, speculatable]
                jump b1(v0, v1)
            b1(v2: i32, v3: i32):
                v4 = xor v3, v2
                v5 = shr_u v2, 1
                branch v5, b1(v5, v4), b2
            b2:
                store context-8, v4 [r4]
                return
            }
        "#]],
    );
}

#[test]
fn a_global_is_still_stored_where_a_trap_can_see_it() {
    check(
        "fn f(n: i32) { jump l(n)
        l(i: i32):; g: i32 = load context-8 [r4, speculatable]; h = div_u g, i; store context-8, h [r4]
        j = shr_u i, 1; branch j, l(j), done
        done:; return }",
        expect![[r#"
            fn f(v0: i32) {
                v1: i32 = load context-8 [r4, speculatable]
                jump b1(v0, v1)
            b1(v2: i32, v3: i32):
                v4 = div_u v3, v2
                store context-8, v4 [r4]
                v5 = shr_u v2, 1
                branch v5, b1(v5, v4), b2
            b2:
                return
            }
        "#]],
    );
}

#[test]
fn a_short_constant_loop_is_unrolled() {
    check(
        "fn f(a: i32) -> (i32) { jump l(1, a)
        l(i: i32, x: i32):; y = rotl x, i; z = add y, x; j = add i, 1; c = ne j, 4; branch c, l(j, z), done
        done:; return z }",
        expect![[r#"
            fn f(v0: i32) -> (i32) {
                v1 = rotl v0, 1
                v2 = add v1, v0
                v3 = rotl v2, 2
                v4 = add v3, v2
                v5 = rotl v4, 3
                v6 = add v5, v4
                return v6
            }
        "#]],
    );
}

#[test]
fn a_product_of_the_counter_becomes_a_counter() {
    check(
        "fn f(a: i32) -> (i32) { jump l(0, a)
        l(i: i32, x: i32):; y = mul i, 24; z = rotl y, x; j = add i, 1; c = ne j, 100; branch c, l(j, z), done
        done:; return z }",
        expect![[r#"
            fn f(v0: i32) -> (i32) {
                jump b1(0, v0, 0)
            b1(v1: i32, v2: i32, v3: i32):
                v4 = rotl v3, v2
                v5 = add v1, 1
                v6 = ne v5, 100
                v7 = add v3, 24
                branch v6, b1(v5, v4, v7), b2
            b2:
                return v4
            }
        "#]],
    );
}

#[test]
fn the_counters_range_removes_a_check() {
    check(
        "fn f(n: i32) { m = and n, 63; jump l(0)
        l(i: i32):; bad = le_u 64, i; trap_if bad, table_out_of_bounds; store context-8, i [r4]
        j = add i, 1; c = lt_s j, m; branch c, l(j), done
        done:; return }",
        expect![[r#"
            fn f(v0: i32) {
                v1 = and v0, 63
                jump b1(0)
            b1(v2: i32):
                store context-8, v2 [r4]
                v3 = add v2, 1
                v4 = lt_s v3, v1
                branch v4, b1(v3), b2
            b2:
                return
            }
        "#]],
    );
}

#[test]
fn an_invariant_branch_leaves_the_loop() {
    check(
        "fn f(n: i32, flag: i32) { jump l(n)
        l(i: i32):; branch flag, write, next
        write:; store context-8, i [r4]; jump next
        next:; j = shr_u i, 1; branch j, l(j), done
        done:; return }",
        expect![[r#"
            fn f(v0: i32, v1: i32) {
                branch v1, b1(v0), b2(v0)
            b1(v2: i32):
                store context-8, v2 [r4]
                v3 = shr_u v2, 1
                branch v3, b1(v3), b3
            b2(v4: i32):
                v5 = shr_u v4, 1
                branch v5, b2(v5), b3
            b3:
                return
            }
        "#]],
    );
}
