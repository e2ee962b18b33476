use aloop_ir::text;

const EVERY_FORM: &str = r#"aloop-ir 1

fn "a \u{22}name\u{22} \u{e9}"(v0: i32, v1: f64, v2: v128) -> (i64, f32) {
    extent -8 r1 most 65536
    slot s0 size 24 align 8
    inlined 1 f3 @12
    inlined 2 f4 @40/1
    v3 = fmul v1, 1e-7:f64 @7/2
    v4: i64 = load16_s v0+8 [r0, memory_out_of_bounds]
    v5: ref = load context-16 [r63, constant, speculatable]
    v6 = eq v5, 0:ref
    trap_if v6, null_reference
    v7 = vinsert.f32.3 v2, 0x7fc00001:f32
    v8 = vand v7, 0xff00:v128
    store &s0+8, v8 [r1]
    call f9(-1) [c, writes]
    switch v0, b1(v4), unlikely b4 [1, 0, 0]
b1(v9: i64):
    v10 = try_call *&f2(v9) -> (i64) [context v9, keeps r1 r2], b2, b3
b2:
    v11 = result v10, 0
    return v11, -0.0:f32
b3:
    v12 = caught
    branch v12, b1(-5:i64), b4
b4:
    tail_call f0(0, v3, v2) -> (i64, f32) [writes r5]
}

fn other() [c] {
    trap unreachable
}
"#;

#[test]
fn every_form_round_trips() {
    assert_eq!(text::print(&text::parse(EVERY_FORM).unwrap()), EVERY_FORM);
}

#[test]
fn line_endings_comments_and_a_byte_order_mark_change_nothing() {
    let marked = format!("\u{feff}{}", EVERY_FORM.replace('\n', " // é\r\n"));
    assert_eq!(text::print(&text::parse(&marked).unwrap()), EVERY_FORM);
}

#[test]
fn errors_give_line_and_column() {
    assert_eq!(text::parse("aloop-ir 2").unwrap_err().to_string(), r#"1:1: the first line must be "aloop-ir 1""#);
    for (text, expected) in [
        ("fn f() { frob }", r#"2:10: expected an operation, found "frob""#),
        ("fn f() {\n  x = add y, 1 }", r#"3:11: expected a value that is defined above, found "y""#),
        ("fn f(a: i32, a: i32) {}", "2:14: a is already defined"),
        ("fn f() { jump nowhere }", "2:15: there is no block nowhere"),
        ("fn f() { x = clz 4294967296 }", r#"2:18: expected a number that fits i32, found "4294967296""#),
        ("fn f() { x = load 0 [r0] }", "2:10: the type of this load must be stated"),
        ("fn f() { return", "2:16: expected a value that is defined above, found the end of the text"),
        ("fn f() { \u{1b} }", r#"2:10: expected an operation, found "\u{1b}""#),
    ] {
        assert_eq!(crate::parse(text).unwrap_err().to_string(), expected);
    }
}

#[test]
fn the_manuals_example_parses() {
    let example = include_str!("../../../../docs/ir.md").split("```").nth(1).unwrap();
    assert_eq!(text::parse(example).unwrap()[0].name, "sum");
}
