//! Large and deep input works up to the limits, and is refused past them.

use aloop_go_syntax::MAX_DEPTH;

use crate::{Module, POOL, messages};

fn nested(count: usize, [before, open, inner, close]: [&str; 4]) -> String {
    format!("package p\n{before}{}{inner}{}\n", open.repeat(count), close.repeat(count))
}

#[test]
fn nesting_is_bounded() {
    let shapes = [
        ["var x = ", "(", "1", ")"],
        ["var a int; var x = ", "a + ", "a", ""],
        ["var x = ", "^", "1", ""],
        ["var x ", "*", "int", ""],
        ["var x ", "func() ", "int", ""],
        ["var s []int; var x = ", "s[", "0", "]"],
        ["func f[T any](T) T { panic(0) }; var x = ", "f(", "0", ")"],
        ["type T []T; var x = T", "{", "", "}"],
    ];
    let module = Module::new("1.26");
    for shape in shapes {
        let deep = nested(MAX_DEPTH as usize * 45 / 100, shape);
        assert_eq!(messages(&module.check(&deep)), "", "{shape:?}");
        assert!(POOL.install(|| aloop_go_format::format(deep.as_bytes())).is_ok(), "{shape:?}");
        let refused = messages(&module.check(nested(MAX_DEPTH as usize + 1, shape)));
        assert!(refused.contains("nesting is deeper than the limit") && refused.lines().count() == 1, "{shape:?}");
    }
}

fn chain(count: usize, first: &str, next: impl Fn(usize, usize) -> String) -> String {
    (0..count).map(|index| next(index + 1, index) + "\n").fold(format!("package p\n{first}\n"), |all, line| all + &line)
}

#[test]
fn what_doubles_at_each_step_is_refused_or_shared() {
    let module = Module::new("1.26");
    let cases = [
        (chain(99, "const c0 = `x`", |new, old| format!("const c{new} = c{old} + c{old}")), "too large"),
        (chain(99, "const c0 = 3", |new, old| format!("const c{new} = c{old} * c{old}")), "too large"),
        (chain(99, "const c0 = 1.1", |new, old| format!("const c{new} = c{old} * c{old}")), "too large"),
        (chain(0, "const c = 1e1000000000", |_, _| String::new()), "too large"),
        (
            chain(99, "type t0 = int; var _ int = t99{}", |new, old| format!("type t{new} = struct{{ a, b t{old} }}")),
            "cannot use",
        ),
        (
            chain(99, "type t0[P any] struct{ a, b P }; var x t99[int]; var _ = x == x", |new, old| {
                format!("type t{new}[P any] struct{{ a t{old}[t{old}[P]] }}")
            }),
            "without end",
        ),
    ];
    for (source, phrase) in cases {
        let messages = messages(&module.check(source));
        assert!(messages.contains(phrase) && messages.len() < 2000, "{phrase} in {messages}");
    }
}

#[test]
fn many_fields_are_told_apart() {
    let fields: String = (0..200).map(|index| format!("f{index} [{index}]int\n")).collect();
    let uses: String =
        (0..200).map(|index| format!("var _ [{index}]int = T{{f{index}: [{index}]int{{}}}}.f{index}\n")).collect();
    let messages =
        messages(&Module::new("1.26").check(format!("package p\ntype T struct{{{fields}}}\n{uses}var _ = T{{}}.f200")));
    assert!(messages.contains("no field or method f200") && messages.lines().count() == 1, "{messages}");
}
