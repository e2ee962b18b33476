//! Asks z3 about each rule, at each assignment of types, from the same text that the build compiles.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use aloop_rules::typing::Instance;
use aloop_rules::{Purpose, RuleSet, TypedRule};
use anyhow::{Context, Result, ensure};

const SECONDS_PER_QUESTION: u32 = 120;

#[derive(Debug, PartialEq, Eq)]
enum Verdict {
    Proved,
    /// With the solver's counterexample.
    Refuted(String),
    /// The solver gave up, or an integer operation has no model. Neither is a proof.
    Unknown(String),
    /// The rule computes with floats or lanes.
    Skipped(String),
}

pub(crate) fn run(folder: &Path) -> Result<()> {
    let set = RuleSet::from_folder(Purpose::Simplify, folder)?;
    let (mut proved, mut skipped, mut failed) = (0, 0, 0);
    for typed in &set.rules {
        let (count, complaint) = match judge_rule(&set, typed)? {
            Verdict::Proved => (&mut proved, None),
            Verdict::Skipped(reason) => (&mut skipped, Some(format!("not proved: {reason}"))),
            Verdict::Unknown(reason) => (&mut failed, Some(format!("NOT PROVED: {reason}"))),
            Verdict::Refuted(model) => (&mut failed, Some(format!("WRONG for {model}"))),
        };
        *count += 1;
        complaint
            .iter()
            .for_each(|it| println!("{}:{}: {}\n    {it}", typed.rule.file, typed.rule.line, typed.rule.text));
    }
    println!("{proved} rules proved, {skipped} on floats or lanes not proved, {failed} failed");
    ensure!(failed == 0 && proved > 0, "the rules are not proved");
    Ok(())
}

fn judge_rule(set: &RuleSet, typed: &TypedRule) -> Result<Verdict> {
    let is_integer = |instance: &Instance| instance.types.iter().all(|ty| ty.is_int());
    for instance in &typed.instances {
        let verdict = match set.to_smt(&typed.rule, instance) {
            Ok(question) => ask(&question)?,
            Err(reason) if typed.instances.iter().any(is_integer) => Verdict::Unknown(reason),
            Err(reason) => Verdict::Skipped(reason),
        };
        if verdict != Verdict::Proved {
            return Ok(verdict);
        }
    }
    Ok(Verdict::Proved)
}

fn ask(question: &str) -> Result<Verdict> {
    let mut z3 = Command::new("z3");
    z3.args(["-in", "-model", &format!("-T:{SECONDS_PER_QUESTION}")]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut z3 = z3.spawn().context("cannot run z3")?;
    z3.stdin.take().expect("it is piped").write_all(question.as_bytes())?;
    let answer = String::from_utf8(z3.wait_with_output()?.stdout)?;
    Ok(match answer.split_whitespace().collect::<Vec<_>>()[..] {
        ["unsat"] => Verdict::Proved,
        ["sat", ref model @ ..] => {
            // Each definition is `(define-fun NAME () (_ BitVec WIDTH) VALUE)`.
            let definitions = model.windows(7).filter(|words| words[0] == "(define-fun");
            let pairs =
                definitions.map(|words| format!("{} = {}", words[1].trim_matches('|'), words[6].trim_end_matches(')')));
            Verdict::Refuted(pairs.collect::<Vec<_>>().join(", "))
        }
        _ => Verdict::Unknown(format!("z3 answered {:?}", answer.trim())),
    })
}

#[cfg(test)]
mod tests {
    use aloop_ir::eval::evaluate;
    use aloop_ir::{Inst, Op, Type, Typing, Value};

    use super::*;

    fn has_z3() -> bool {
        let found = Command::new("z3").arg("-version").output().is_ok();
        assert!(found || std::env::var("CI").as_deref() != Ok("true"), "z3 is not installed");
        if !found {
            eprintln!("skipped: z3 is not installed");
        }
        found
    }

    fn judge(rule: &str) -> Verdict {
        let mut set = RuleSet::new(Purpose::Simplify);
        set.add_file("test", &format!("query low(value) where answer <= value\nquery vague(value)\n{rule}")).unwrap();
        judge_rule(&set, &set.rules[0]).unwrap()
    }

    #[test]
    fn wrong_rules_are_rejected() {
        if !has_z3() {
            return;
        }
        assert_eq!(judge("sext(x) if low(x) >= 0 => zext(x)"), Verdict::Proved);
        assert_eq!(judge("lt_u(x.i32, add(x, 1)) => 1"), Verdict::Refuted("x = #xffffffff".into()));
        for wrong in [
            "sext(x) if low(x) >= -1 => zext(x)",
            "sext(x) if vague(x) >= 0 => zext(x)",
            "shl(shl(x, #a), #b) => shl(x, #(a + b))",
            "shl(x, 32) => x",
            "mul(x, #c) if popcnt(c) == 2 => shl(x, #ctz(c))",
        ] {
            assert!(matches!(judge(wrong), Verdict::Refuted(_)), "{wrong}");
        }
        assert!(matches!(judge("div_u(x, x) => 1"), Verdict::Unknown(_)));
        assert!(matches!(judge("fsub(x, x) => x"), Verdict::Skipped(_)));
    }

    /// The proofs mean nothing unless the solver's operations are the interpreter's.
    #[test]
    fn the_solver_agrees_with_the_evaluator() {
        if !has_z3() {
            return;
        }
        let samples = [(-0x0123_4567_89ab_cd00, 97), (0x7654_3210_0000_8080, -1), (0, 0)];
        for &op in Op::ALL.iter().filter(|op| op.is_pure()) {
            let types = match op.info().typing {
                Typing::Int => vec![(Type::I32, Type::I32), (Type::I64, Type::I64)],
                Typing::IntCompare => vec![(Type::I32, Type::I32), (Type::I64, Type::I32)],
                Typing::Convert(from, to) if from.is_int() => vec![(from, to)],
                _ => continue,
            };
            for ((from, to), (a, b)) in types.into_iter().flat_map(|types| samples.map(|sample| (types, sample))) {
                let (arity, numbers) = (usize::from(op.info().arity), [a, b, 0].map(|number| from.canonical(number)));
                let inst = Inst::new(op, to, &[Value(0); 2][..arity]);
                let result = evaluate(&inst, from, numbers.map(|number| from.unsigned(number).into())).unwrap();
                let (operands, guard) = match arity {
                    1 => (format!("#a.{from}"), format!("a == {}", numbers[0])),
                    _ => (format!("#a.{from}, #b"), format!("a == {} && b == {}", numbers[0], numbers[1])),
                };
                let rule = format!("{op}({operands}) if {guard} => {result}");
                assert_eq!(judge(&rule), Verdict::Proved, "{rule}");
            }
        }
    }
}
