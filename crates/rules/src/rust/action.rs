//! The Rust for a matched rule's guard and result.

use std::collections::BTreeMap;

use aloop_ir::{Lane, Op, Type};

use crate::syntax::{Binary, Build, Expression, Kind, Rule, Term, Unary};
use crate::typing::Instance;
use crate::{Purpose, RuleSet};

pub(super) struct Writer<'a> {
    pub set: &'a RuleSet,
    pub rule: &'a Rule,
    pub instance: &'a Instance,
    /// Where each of the pattern's names was matched.
    pub places: BTreeMap<String, String>,
}

fn occurrences(term: &Term, name: &str) -> usize {
    match &term.build {
        Build::Variable(other) => usize::from(other == name),
        Build::Constant(_) => 0,
        Build::Apply(_, operands) => operands.iter().map(|operand| occurrences(operand, name)).sum(),
    }
}

impl Writer<'_> {
    pub fn write(&self, mut conditions: Vec<String>) -> String {
        conditions.extend(self.rule.guard.iter().map(|guard| format!("{} != 0", self.expression(guard))));
        let condition = if conditions.is_empty() { "true".into() } else { conditions.join(" && ") };
        let mut out = format!("if {condition} {{ // {}:{}\n", self.rule.file, self.rule.line);
        self.rule.steps.iter().for_each(|step| self.term(&mut out, &step.term));
        let result = self.rule.steps.last().map_or(0, |step| step.term.node);
        out + &format!("return Some(t{result});\n}}\n")
    }

    fn type_of(&self, name: &str) -> Type {
        self.instance.types[self.instance.names[name]]
    }

    /// Writes statements that leave the term in `t{node}`.
    fn term(&self, out: &mut String, term: &Term) {
        let ty = self.instance.types[term.node];
        let selects = self.set.purpose == Purpose::Select;
        let code = match &term.build {
            Build::Variable(name) => match self.places.get(name) {
                Some(place) if selects => {
                    let uses: usize = self.rule.steps.iter().map(|step| occurrences(&step.term, name)).sum();
                    format!("Input::{}(v{place})", if uses == 1 { "Value" } else { "Shared" })
                }
                Some(place) => format!("v{place}"),
                None => format!("t{}", self.instance.names[name]),
            },
            Build::Constant(bits) => {
                *out += &format!("let c{}: i64 = {};\n", term.node, self.expression(bits));
                let make = if selects { "Input::Immediate(".into() } else { format!("cx.constant(Type::{ty:?}, ") };
                format!("{make}c{})", term.node)
            }
            Build::Apply(name, operands) => {
                operands.iter().for_each(|operand| self.term(out, operand));
                self.application(name, term, operands)
            }
        };
        *out += &format!("let t{} = {code};\n", term.node);
    }

    fn application(&self, name: &str, term: &Term, operands: &[Term]) -> String {
        let declarations = &self.set.declarations;
        let list: String = operands.iter().map(|operand| format!("t{}, ", operand.node)).collect();
        if let (Purpose::Simplify, Some(op)) = (self.set.purpose, Op::from_name(name)) {
            let lane = term.suffix.as_deref().and_then(Lane::from_name).filter(|_| op.has_lane());
            let lane = lane.map_or(String::new(), |lane| format!(".with_lane(Lane::{lane:?})"));
            format!("cx.build(Inst::new(Op::{op:?}, Type::{:?}, &[{list}]){lane})", self.instance.types[term.node])
        } else if let Some(kinds) = declarations.helpers.get(name) {
            let argument = |(&kind, operand): (_, &Term)| {
                format!("{}{}, ", if kind == Kind::Value { 't' } else { 'c' }, operand.node)
            };
            format!("cx.{name}({})", kinds.iter().zip(operands).map(argument).collect::<String>())
        } else {
            format!("cx.emit(Form::{}, &[{list}])", declarations.forms[name].0)
        }
    }

    fn expression(&self, expression: &Expression) -> String {
        match expression {
            Expression::Integer(number) => format!("({number}i64)"),
            Expression::Constant(name) => format!("i{}.constant_bits()", self.places[name]),
            Expression::Bits(name) => format!("{}i64", self.type_of(name).bits()),
            Expression::Unsigned(name) => {
                format!("(Type::{:?}.unsigned(i{}.constant_bits()) as i64)", self.type_of(name), self.places[name])
            }
            Expression::Query(query, names) => {
                format!(
                    "cx.{query}({})",
                    names.iter().map(|name| format!("v{}, ", self.places[name])).collect::<String>()
                )
            }
            Expression::Unary(operator, inner) => unary(*operator, &self.expression(inner)),
            Expression::Binary(operator, left, right) => {
                binary(*operator, &self.expression(left), &self.expression(right))
            }
        }
    }
}

fn unary(operator: Unary, a: &str) -> String {
    match operator {
        Unary::Negate => format!("{a}.wrapping_neg()"),
        Unary::Complement => format!("(!{a})"),
        Unary::Not => format!("i64::from({a} == 0)"),
        Unary::Ctz => format!("i64::from({a}.trailing_zeros())"),
        Unary::Clz => format!("i64::from({a}.leading_zeros())"),
        Unary::Popcnt => format!("i64::from({a}.count_ones())"),
    }
}

fn binary(operator: Binary, a: &str, b: &str) -> String {
    match operator {
        Binary::Mul => format!("{a}.wrapping_mul({b})"),
        Binary::Add => format!("{a}.wrapping_add({b})"),
        Binary::Sub => format!("{a}.wrapping_sub({b})"),
        Binary::Shl => format!("{a}.wrapping_shl({b} as u32)"),
        Binary::ShrS => format!("{a}.wrapping_shr({b} as u32)"),
        Binary::ShrU => format!("(({a} as u64).wrapping_shr({b} as u32) as i64)"),
        Binary::And => format!("({a} & {b})"),
        Binary::Xor => format!("({a} ^ {b})"),
        Binary::Or => format!("({a} | {b})"),
        Binary::Eq => format!("i64::from({a} == {b})"),
        Binary::Ne => format!("i64::from({a} != {b})"),
        Binary::Lt => format!("i64::from({a} < {b})"),
        Binary::Le => format!("i64::from({a} <= {b})"),
        Binary::Gt => format!("i64::from({a} > {b})"),
        Binary::Ge => format!("i64::from({a} >= {b})"),
        Binary::Below => format!("i64::from(({a} as u64) < ({b} as u64))"),
        Binary::Both => format!("i64::from({a} != 0 && {b} != 0)"),
        Binary::Either => format!("i64::from({a} != 0 || {b} != 0)"),
    }
}
