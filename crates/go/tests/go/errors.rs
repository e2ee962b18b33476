//! Each program has errors on exactly the lines that end with `//! part of the message`.

use std::collections::BTreeSet;

use crate::{Module, messages, programs};

fn assert_errors(name: &str, source: &str) {
    let language = source.lines().find_map(|line| line.strip_prefix("// go ")).unwrap_or("1.26");
    let program = Module::new(language).check(source);
    let found: Vec<_> =
        program.diagnostics.iter().map(|it| (it.location.as_ref().unwrap().line, &it.message)).collect();
    let wanted: Vec<_> =
        (1..).zip(source.lines()).filter_map(|(line, text)| Some((line, text.split_once("//! ")?.1))).collect();
    let missing: Vec<_> =
        wanted.iter().filter(|(line, part)| !found.iter().any(|it| it.0 == *line && it.1.contains(part))).collect();
    let lines: BTreeSet<_> = wanted.iter().map(|it| it.0).collect();
    let extra: Vec<_> = found.iter().filter(|it| !lines.contains(&it.0)).collect();
    assert!(missing.is_empty() && extra.is_empty(), "{name}: missing {missing:#?}, extra {extra:#?}");
}

#[test]
fn errors_are_on_the_marked_lines() {
    assert!(programs().len() >= 8);
    programs().iter().for_each(|(name, source)| assert_errors(name, source));
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let module = Module::new("1.26");
    for (name, source) in programs() {
        let saved = format!("\u{feff}{}", source.replace('\n', "\r\n"));
        assert_eq!(messages(&module.check(saved)), messages(&module.check(source)), "{name}");
    }
}

#[test]
fn line_directives_move_positions() {
    let source = "package p\n//line other.y:40:7\nvar a = b\nvar c = /*line :9:2*/d\n//line plain.y:3\nvar e = f";
    let program = Module::new("1.26").check(source);
    let places = program.diagnostics.iter().map(|it| it.location.as_ref().unwrap());
    let places: Vec<_> =
        places.map(|it| (it.file.file_name().unwrap().to_str().unwrap(), it.line, it.column)).collect();
    assert_eq!(places, [("other.y", 40, 15), ("other.y", 9, 2), ("plain.y", 3, 0)]);
}
