//! From rules to a decision tree in Rust.
//!
//! Each rule becomes a candidate for each order of its commuting operands and each assignment of types. A candidate
//! is a list of tests on places in the matched expression. Neighbouring candidates that test the same thing share
//! one `match`; one that fails falls through to the next, so the order of the file is kept.

mod action;

use std::collections::BTreeMap;

use aloop_ir::{Lane, Op};

use crate::syntax::{Pattern, Shape};
use crate::typing::Instance;
use crate::{Purpose, RuleSet};

/// `subject` must match `expected`; both are Rust. A test of an operation also brings its operands into scope.
#[derive(Clone, PartialEq, Eq)]
struct Test {
    subject: String,
    expected: String,
    bindings: String,
}

struct Candidate {
    tests: Vec<Test>,
    action: String,
}

/// What one arrangement of a pattern tests and names. A place is the path of operand numbers from the root; the
/// generated code calls the value there `v{place}` and its instruction `i{place}`.
#[derive(Default)]
struct Matching {
    operations: Vec<Test>,
    details: Vec<Test>,
    conditions: Vec<String>,
    places: BTreeMap<String, String>,
}

pub(crate) fn generate(set: &RuleSet) -> String {
    let mut candidates = Vec::new();
    for typed in &set.rules {
        let mut seen = Vec::new();
        for pattern in arrangements(&typed.rule.pattern) {
            if set.purpose == Purpose::Simplify && has_constant_on_left(&pattern) {
                continue;
            }
            for instance in &typed.instances {
                let mut matching = Matching::default();
                matching.add(&pattern, "", instance);
                let Matching { operations, details, conditions, places } = matching;
                let tests = [operations, details].concat();
                // Swapping two plain variables changes nothing that is tested, unless a guard tells them apart.
                let key = (tests.clone(), conditions.clone(), typed.rule.guard.as_ref().map(|_| places.clone()));
                if !seen.contains(&key) {
                    seen.push(key);
                    let action = action::Writer { set, rule: &typed.rule, instance, places }.write(conditions);
                    candidates.push(Candidate { tests, action });
                }
            }
        }
    }
    let result = if set.purpose == Purpose::Simplify { "Value" } else { "Input" };
    let mut out = format!(
        "#[allow(unused, unreachable_patterns, clippy::all)]\n\
         fn apply(cx: &mut Host, v: Value, i: Inst) -> Option<{result}> {{\n"
    );
    write_tree(&mut out, &candidates.iter().collect::<Vec<_>>(), 0);
    out + "None\n}\n"
}

/// The pattern with each choice of order for the operands that commute.
fn arrangements(pattern: &Pattern) -> Vec<Pattern> {
    let Shape::Operation(op, operands) = &pattern.shape else { return vec![pattern.clone()] };
    let mut lists = vec![Vec::new()];
    for choices in operands.iter().map(arrangements) {
        let longer = |list: &Vec<Pattern>, choice: &Pattern| list.iter().chain([choice]).cloned().collect();
        lists = lists.iter().flat_map(|list| choices.iter().map(|choice| longer(list, choice))).collect();
    }
    if op.commutes() {
        lists.extend(lists.clone().into_iter().map(|list| list.into_iter().rev().collect()));
    }
    lists.into_iter().map(|list| Pattern { shape: Shape::Operation(*op, list), ..pattern.clone() }).collect()
}

fn has_constant_on_left(pattern: &Pattern) -> bool {
    let Shape::Operation(op, operands) = &pattern.shape else { return false };
    let is_constant = |index: usize| matches!(operands[index].shape, Shape::Constant | Shape::Integer(_));
    op.commutes() && is_constant(0) && !is_constant(1) || operands.iter().any(has_constant_on_left)
}

impl Matching {
    fn add(&mut self, pattern: &Pattern, place: &str, instance: &Instance) {
        let ty = instance.types[pattern.node];
        let test = |subject: &str, expected| Test {
            subject: format!("i{place}.{subject}"),
            expected,
            bindings: String::new(),
        };
        let bind = |index| {
            format!("let v{place}{index} = i{place}.arg({index}); let i{place}{index} = cx.inspect(v{place}{index});\n")
        };
        if instance.deciding.contains(&pattern.node) {
            self.details.push(test("ty", format!("Type::{ty:?}")));
        }
        if let Some(name) = &pattern.name {
            let first = self.places.entry(name.clone()).or_insert_with(|| place.to_owned());
            if first != place {
                self.conditions.push(format!("v{first} == v{place}"));
            }
        }
        match &pattern.shape {
            Shape::Any => {}
            Shape::Constant => self.operations.push(test("op", format!("Op::{:?}", Op::Const))),
            Shape::Integer(number) => {
                self.operations.push(test("op", format!("Op::{:?}", Op::Const)));
                self.conditions.push(format!("i{place}.constant_bits() == {}", ty.canonical(*number)));
            }
            Shape::Operation(op, operands) => {
                let bindings = (0..operands.len()).map(bind).collect();
                self.operations.push(Test { bindings, ..test("op", format!("Op::{op:?}")) });
                if let Some(lane) = pattern.suffix.as_deref().and_then(Lane::from_name).filter(|_| op.has_lane()) {
                    self.operations.push(test("lane()", format!("Lane::{lane:?}")));
                }
                for (index, operand) in operands.iter().enumerate() {
                    self.add(operand, &format!("{place}{index}"), instance);
                }
            }
        }
    }
}

/// Writes candidates whose first `depth` tests have passed.
fn write_tree(out: &mut String, candidates: &[&Candidate], depth: usize) {
    let subject = |candidate: &Candidate| candidate.tests.get(depth).map(|test| test.subject.clone());
    for run in candidates.chunk_by(|first, second| subject(first) == subject(second)) {
        let Some(subject) = subject(run[0]) else {
            out.extend(run.iter().map(|candidate| candidate.action.as_str()));
            continue;
        };
        let mut arms: BTreeMap<&str, Vec<&Candidate>> = BTreeMap::new();
        for candidate in run {
            arms.entry(&candidate.tests[depth].expected).or_default().push(candidate);
        }
        *out += &format!("match {subject} {{\n");
        for (expected, arm) in arms {
            *out += &format!("{expected} => {{\n{}", arm[0].tests[depth].bindings);
            write_tree(out, &arm, depth + 1);
            *out += "}\n";
        }
        *out += "_ => {}\n}\n";
    }
}
