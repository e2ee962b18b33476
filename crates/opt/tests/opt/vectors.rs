//! The vectorizer.

use aloop_testkit::Program;
use expect_test::expect;

use crate::{agree, check, programs};

#[test]
fn neighbouring_stores_merge_if_the_highest_comes_first() {
    check(
        "fn f(p: i32) { extent -72 r1 most 4096
        store p+12, 4 [r0, memory_out_of_bounds]; store p+8, 3 [r0, memory_out_of_bounds]
        store p+4, 2 [r0, memory_out_of_bounds]; store p, 1 [r0, memory_out_of_bounds]; return }",
        expect![[r#"
            fn f(v0: i32) {
                extent -72 r1 most 4096
                store v0, 0x4000000030000000200000001:v128 [r0, memory_out_of_bounds]
                return
            }
        "#]],
    );
}

#[test]
fn stores_stay_apart_if_a_trap_could_come_between() {
    check(
        "fn f(p: i32) { extent -72 r1 most 4096
        store p, 1 [r0, memory_out_of_bounds]; store p+4, 2 [r0, memory_out_of_bounds]
        store p+8, 3 [r0, memory_out_of_bounds]; store p+12, 4 [r0, memory_out_of_bounds]; return }",
        expect![[r#"
            fn f(v0: i32) {
                extent -72 r1 most 4096
                store v0, 1 [r0, memory_out_of_bounds]
                store v0+4, 2 [r0, memory_out_of_bounds]
                store v0+8, 3 [r0, memory_out_of_bounds]
                store v0+12, 4 [r0, memory_out_of_bounds]
                return
            }
        "#]],
    );
}

#[test]
fn a_sum_is_kept_in_lanes() {
    check(
        "fn f(p: i32, n: i32) -> (i32) { extent -72 r1 most 4096; jump l(p, n, 0)
        l(q: i32, i: i32, s: i32):; x: i32 = load8_u q [r0, memory_out_of_bounds]; t = add s, x
        r = add q, 1; j = add i, -1; branch j, l(r, j, t), done
        done:; return t }",
        expect![[r#"
            fn f(v0: i32, v1: i32) -> (i32) {
                extent -72 r1 most 4096
                v2 = add v1, -1
                v3 = zext v2
                v4 = add v3, -12:i64
                v5 = lt_u v4, 2147483647:i64
                branch v5, b1, b5
            b1:
                v6 = add v3, -1:i64
                v7 = zext v0
                v8 = add v7, v6
                v9 = add v8, 1:i64
                v10: i64 = load context-72 [r1, speculatable]
                v11 = le_s v9, v10
                branch v11, b2, b5
            b2:
                v12 = shr_u v2, 2
                v13 = zext v12
                jump b3(v0, v1, 0x0:v128, v13)
            b3(v14: i32, v15: i32, v16: v128, v17: i64):
                v18: i32 = load v14 [r0]
                v19 = vfrom_scalar.i32 v18
                v20 = vwiden_low_u.i8 v19
                v21 = vwiden_low_u.i16 v20
                v22 = add v14, 4
                v23 = add v15, -4
                v24 = vadd.i32 v16, v21
                v25 = add v17, -1:i64
                branch v25, b3(v22, v23, v24, v25), b4
            b4:
                v26 = vextract.i32.0 v24
                v27 = vextract.i32.1 v24
                v28 = add v26, v27
                v29 = vextract.i32.2 v24
                v30 = add v28, v29
                v31 = vextract.i32.3 v24
                v32 = add v30, v31
                jump b6(v22, v23, v32)
            b5:
                jump b6(v0, v1, 0)
            b6(v33: i32, v34: i32, v35: i32):
                v36: i32 = load8_u v33 [r0, memory_out_of_bounds]
                v37 = add v35, v36
                v38 = add v34, -1
                v39 = add v33, 1
                branch v38, b6(v39, v38, v37), b7
            b7:
                return v37
            }
        "#]],
    );
}

/// `to[i] = from[i] + 1`, upwards or downwards.
fn increment_loop(step: i32, store_offset: u32, to: &str) -> [Program; 2] {
    programs(&format!(
        "fn f(to: i32, from: i32, n: i32) {{ extent -72 r1 most 4096; jump l(0, n)
        l(d: i32, i: i32):; p = add from, d; x: i32 = load p [r0, memory_out_of_bounds]; y = add x, 1
        q = add {to}, d; store q+{store_offset}, y [r0, memory_out_of_bounds]
        e = add d, {step}; j = add i, -1; branch j, l(e, j), done
        done:; return }}"
    ))
}

fn is_vectorized(programs: &[Program; 2]) -> bool {
    programs[1].to_string().contains("vadd")
}

#[test]
fn overlapping_arrays_and_the_ends_of_memory_are_exact() {
    let starts = || (0..12).chain(40..70).chain(4010..4100).chain(u32::MAX - 8..=u32::MAX).map(u128::from);
    for step in [4, -4] {
        let programs = increment_loop(step, 8, "to");
        assert!(is_vectorized(&programs));
        for (start, other) in
            starts().flat_map(|start| [2000, start, start + 5, start + 60, start + 76].map(|it| (start, it)))
        {
            assert!(agree(&programs, &[start, other, 17]) && agree(&programs, &[other, start, 18]));
        }
        assert!((0..40).all(|count| agree(&programs, &[1000, 2000, count])));
    }
}

#[test]
fn absolute_addresses_that_cannot_fault_need_no_extent() {
    let programs = programs(
        "fn f(a: i64, b: i64, n: i64) { to = add context, a; from = add context, b; jump l(0:i64)
        l(i: i64):; d = shl i, 3:i64; p = add from, d; q = add to, d; x: f64 = load p [r0]; y = fadd x, x; store q, y [r0]
        j = add i, 1:i64; c = lt_u j, n; branch c, l(j), done
        done:; return }",
    );
    assert!(is_vectorized(&programs));
    assert!((0..400).all(|to| agree(&programs, &[to, 200, 21])));
}

#[test]
fn a_short_dependence_keeps_a_loop_scalar() {
    for (offset, expected) in [(0, true), (4, false), (15, false), (16, true)] {
        let programs = increment_loop(4, offset, "from");
        assert_eq!(is_vectorized(&programs), expected, "{offset}");
        assert!(agree(&programs, &[0, 100, 50]));
    }
}
