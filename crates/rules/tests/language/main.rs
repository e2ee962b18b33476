//! What the rule language accepts and refuses. The optimizer's and the back ends' tests run the generated code.

use aloop_ir::Type;
use aloop_rules::syntax::Kind;
use aloop_rules::{Purpose, RuleSet};

fn root_types(rule: &str) -> Vec<Type> {
    let mut set = RuleSet::new(Purpose::Simplify);
    set.add_file("test.rules", rule).unwrap();
    set.rules[0].instances.iter().map(|instance| instance.types[0]).collect()
}

#[test]
fn a_rule_stands_for_every_type_that_suits_it() {
    assert_eq!(root_types("add(x, 0) => x"), [Type::I32, Type::I64]);
    assert_eq!(root_types("add(zext(x), 0) => zext(x)"), [Type::I64]);
    assert_eq!(root_types("bitcast(bitcast(x)) => x").len(), 4);
    assert_eq!(root_types("select(_.i32, x, x) => x").len(), 6);
}

#[test]
fn faults_are_named_with_their_line() {
    for (rule, message) in [
        ("plus(x, 0) => x", "there is no operation `plus`"),
        ("add(x) => x", "`add` takes 2 operands"),
        ("add(x, 0) => y", "there is no value `y`"),
        ("add(x, y) if y > 0 => x", "there is no constant `y`"),
        ("add(x, #x) => x", "`x` is both a value and a constant"),
        ("zext(x) => x", "no types suit this rule"),
        ("eq(x, x) => eq(0, 0)", "a type in the result is not determined: add a suffix"),
        ("vmul.i8(x, y) => x", "`vmul` has no lane `i8`"),
        ("add(x, y) if odd(x) => x", "there is no query `odd` of 1 values"),
        ("add(load(p), y) => y", "a rule cannot hold `load`"),
        ("add(x, 0) => x x", "unexpected `x`"),
        ("add(x, 0)", "expected `=>`, found ``"),
    ] {
        let error = RuleSet::new(Purpose::Simplify).add_file("test.rules", &format!("// First.\n{rule}")).unwrap_err();
        assert_eq!(error.to_string(), format!("test.rules:2: {message}"));
    }
}

#[test]
fn selection_results_are_checked_against_the_forms() {
    let mut set = RuleSet::new(Purpose::Select);
    set.declare_form("Shift", vec![Kind::Value, Kind::Constant]);
    set.add_file("test.rules", "shl(x, #c) => shift(x, #c)").unwrap();
    let error = set.add_file("test.rules", "shl(x, y) => shift(x, y)").unwrap_err();
    assert_eq!(error.message, "`shift` takes [Value, Constant]");
}
