//! Families of small functions, tried at all their boundaries.

use aloop_ir::Type;
use aloop_testkit::interesting_bits;

use crate::{agree, programs};

#[test]
fn division_by_constants() {
    let mut rng = fastrand::Rng::with_seed(2);
    for ty in [Type::I32, Type::I64] {
        let near_powers = (4..ty.bits()).flat_map(|shift| [-1, 0, 1].map(|step| (1i64 << shift).wrapping_add(step)));
        let random: Vec<i64> = (0..60).map(|_| rng.i64(..) >> rng.u32(..50)).collect();
        for divisor in
            (0..16).chain(near_powers).chain(random).flat_map(|it| [it, it.wrapping_neg()]).map(|it| ty.canonical(it))
        {
            // A known range allows a shorter factor.
            let mask = [-1, -1, -1, 0xffff, i32::MAX.into(), ty.canonical(u32::MAX.into())][rng.usize(..6)];
            let programs = programs(&format!(
                "fn f(a: {ty}) -> ({ty}, {ty}, {ty}, {ty}) {{ x = and a, {mask}:{ty}; p = div_u x, {divisor}:{ty}
                q = rem_u x, {divisor}:{ty}; r = rem_s x, {divisor}:{ty}; s = div_s x, {divisor}:{ty}; return p, q, r, s }}"
            ));
            assert!(
                matches!(divisor, 0 | -1) || !["div_", "rem_"].iter().any(|op| programs[1].to_string().contains(op))
            );
            // Errors show first just below the largest multiples.
            let tops = [ty.unsigned(mask), ty.unsigned(-1) / 2 + 1, ty.unsigned(interesting_bits(&mut rng, ty) as i64)];
            let multiples = tops.map(|top| top - top.checked_rem(divisor.unsigned_abs()).unwrap_or(0));
            for edge in tops.into_iter().chain(multiples).chain([divisor as u64]).map(|it| it as i64) {
                for dividend in [edge, edge.wrapping_sub(1), edge.wrapping_neg(), edge.wrapping_neg().wrapping_add(1)] {
                    assert!(agree(&programs, &[ty.unsigned(dividend).into()]));
                }
            }
        }
    }
}

/// A four-bit counter sits in the top of an i32, so that every start, step and limit is near a wrap. The loop notes
/// each value, and checks it against bounds that a wrong range would remove.
#[test]
fn counters_that_wrap_keep_their_checks() {
    let mut ended = 0;
    for (test, [start, step, limit]) in ["ne", "lt_s", "lt_u"]
        .into_iter()
        .flat_map(|test| (0..1 << 12).map(move |digits: i32| (test, [0, 4, 8].map(|shift| digits >> shift << 28))))
        .filter(|(_, [_, step, _])| (-3..=3).contains(&(step >> 28)))
    {
        let programs = programs(&format!(
            "fn f() -> (i32) {{ jump l({start}, 0, 1)
            l(i: i32, seen: i32, fuel: i32):; a = lt_s i, {start}; b = lt_s i, {limit}; c = lt_u i, {limit}
            x = add a, b; y = add x, c; z = mul seen, 5; s = add z, y; more = shl fuel, 1; out = eq more, 0x40000
            store context-8, s [r4]; trap_if out, unreachable
            j = add i, {step}; again = {test} j, {limit}; branch again, l(j, s, more), done
            done:; return s }}"
        ));
        ended += u32::from(agree(&programs, &[]));
    }
    assert_eq!(ended, 3 * 16 * 7 * 16);
}
