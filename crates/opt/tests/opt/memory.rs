//! Loads and stores.

use expect_test::expect;

use crate::check;

#[test]
fn a_store_is_forwarded_past_its_neighbour() {
    check(
        "fn f(p: i32, v: i64) -> (i32) { store p, v [r0, memory_out_of_bounds]; q = add p, 8
        store q, 1 [r0, memory_out_of_bounds]; x: i32 = load8_s p [r0, memory_out_of_bounds]; return x }",
        expect![[r#"
            fn f(v0: i32, v1: i64) -> (i32) {
                store v0, v1 [r0, memory_out_of_bounds]
                v2 = add v0, 8
                store v2, 1 [r0, memory_out_of_bounds]
                v3 = wrap v1
                v4 = sext8 v3
                return v4
            }
        "#]],
    );
}

#[test]
fn another_name_or_a_partial_overlap_stops_forwarding() {
    check(
        "fn f(p: i32, q: i32) -> (i32, i32) { store p, 1 [r0, memory_out_of_bounds]; store q, 2 [r0, memory_out_of_bounds]
        store8 q+3, 3 [r0, memory_out_of_bounds]
        x: i32 = load p [r0, memory_out_of_bounds]; y: i32 = load q [r0, memory_out_of_bounds]; return x, y }",
        expect![[r#"
            fn f(v0: i32, v1: i32) -> (i32, i32) {
                store v0, 1 [r0, memory_out_of_bounds]
                store v1, 2 [r0, memory_out_of_bounds]
                store8 v1+3, 3 [r0, memory_out_of_bounds]
                v2: i32 = load v0 [r0, memory_out_of_bounds]
                v3: i32 = load v1 [r0, memory_out_of_bounds]
                return v2, v3
            }
        "#]],
    );
}

#[test]
fn an_unused_load_keeps_its_trap() {
    check(
        "fn f(p: i32) { x: i32 = load p [r0, memory_out_of_bounds]; y: i32 = load context-8 [r4]; return }",
        expect![[r#"
            fn f(v0: i32) {
                v1: i32 = load v0 [r0, memory_out_of_bounds]
                return
            }
        "#]],
    );
}

#[test]
fn a_store_dies_only_if_no_trap_can_see_it() {
    check(
        "fn f(p: i32) { store context-8, 1 [r4]; store context-8, 2 [r4]; store p, 0 [r0, memory_out_of_bounds]
        store context-8, 3 [r4]; x: i32 = load context-16 [r5]; store context-16, x [r5]; return }",
        expect![[r#"
            fn f(v0: i32) {
                store context-8, 2 [r4]
                store v0, 0 [r0, memory_out_of_bounds]
                store context-8, 3 [r4]
                return
            }
        "#]],
    );
}

#[test]
fn a_global_survives_joins_and_calls_that_leave_it() {
    check(
        "fn f(c: i32) -> (i32) { store context-8, c [r4]; branch c, l, join
        l:; call *&f1() [writes r0]; jump join
        join:; x: i32 = load context-8 [r4]; return x }
        fn g() { store 0, 0 [r0, memory_out_of_bounds]; return }",
        expect![[r#"
            fn f(v0: i32) -> (i32) {
                store context-8, v0 [r4]
                branch v0, b1, b2
            b1:
                call *&f1() [writes r0]
                jump b2
            b2:
                return v0
            }
        "#]],
    );
}

#[test]
fn an_addition_that_may_wrap_stays_out_of_the_offset() {
    check(
        "fn f(p: i32) -> (i32, i32) { a = add p, 4; x: i32 = load a [r0, memory_out_of_bounds]
        i = and p, 255; s = shl i, 2; b = add s, 64; y: i32 = load b [r0, memory_out_of_bounds]; return x, y }",
        expect![[r#"
            fn f(v0: i32) -> (i32, i32) {
                v1 = add v0, 4
                v2: i32 = load v1 [r0, memory_out_of_bounds]
                v3 = and v0, 255
                v4 = zext v3
                v5 = shl v4, 2:i64
                v6 = add context, v5
                v7: i32 = load v6+64 [r0, memory_out_of_bounds]
                return v2, v7
            }
        "#]],
    );
}

#[test]
fn an_earlier_access_shows_that_an_addition_cannot_wrap() {
    check(
        "fn f(p: i32) -> (i32, i32, i32) { extent -72 r1 most 4096
        x: i32 = load p [r0, memory_out_of_bounds]; a = add p, 4; y: i32 = load a [r0, memory_out_of_bounds]
        b = add p, -4; z: i32 = load b [r0, memory_out_of_bounds]; return x, y, z }",
        expect![[r#"
            fn f(v0: i32) -> (i32, i32, i32) {
                extent -72 r1 most 4096
                v1: i32 = load v0 [r0, memory_out_of_bounds]
                v2: i32 = load v0+4 [r0, memory_out_of_bounds]
                v3 = add v0, -4
                v4: i32 = load v3 [r0, memory_out_of_bounds]
                return v1, v2, v4
            }
        "#]],
    );
}

#[test]
fn a_memory_that_can_fill_its_addresses_shows_nothing() {
    check(
        "fn f(p: i32) -> (i32, i32) { extent -72 r1 most 4294967296
        x: i32 = load p [r0, memory_out_of_bounds]; a = add p, 4; y: i32 = load a [r0, memory_out_of_bounds]; return x, y }",
        expect![[r#"
            fn f(v0: i32) -> (i32, i32) {
                extent -72 r1 most 4294967296
                v1: i32 = load v0 [r0, memory_out_of_bounds]
                v2 = add v0, 4
                v3: i32 = load v2 [r0, memory_out_of_bounds]
                return v1, v3
            }
        "#]],
    );
}
