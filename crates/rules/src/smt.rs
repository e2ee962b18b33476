//! From a simplification to a question for a solver: is there a match that passes the guard and changes the value?
//!
//! Every value is a bit vector of its type's width. Floats and vectors can be passed along, but not computed with.

use std::collections::{BTreeMap, BTreeSet};

use aloop_ir::{Op, Type};

use crate::syntax::{Binary, Build, Declarations, Expression, Pattern, Rule, Shape, Term, Unary};
use crate::typing::Instance;

type Smt = Result<String, String>;

struct Writer<'a> {
    declarations: &'a Declarations,
    instance: &'a Instance,
    /// Declarations, definitions and assumptions, in order.
    text: String,
    asked: BTreeSet<String>,
}

pub(crate) fn question(declarations: &Declarations, rule: &Rule, instance: &Instance) -> Smt {
    let mut writer = Writer { declarations, instance, text: String::new(), asked: BTreeSet::new() };
    let before = writer.pattern(&rule.pattern)?;
    if let Some(guard) = &rule.guard {
        let guard = writer.expression(guard, &BTreeMap::new())?;
        writer.assume(&guard);
    }
    let mut after = String::new();
    for step in &rule.steps {
        after = writer.term(&step.term)?;
        step.name.iter().for_each(|name| writer.define(name, &after));
    }
    Ok(format!("(set-logic QF_BV)\n{}(assert (distinct {before} {after}))\n(check-sat)\n", writer.text))
}

fn number(value: i64, bits: u32) -> String {
    format!("(_ bv{} {bits})", value as u64 & u64::MAX >> 64u32.saturating_sub(bits))
}

fn flag(condition: &str, bits: u32) -> String {
    format!("(ite {condition} {} {})", number(1, bits), number(0, bits))
}

fn bit_is_set(value: &str, index: u32) -> String {
    format!("(= ((_ extract {index} {index}) {value}) #b1)")
}

fn low_bits(value: &str, bits: u32) -> String {
    format!("((_ extract {} 0) {value})", bits - 1)
}

fn extend(kind: &str, value: &str, by: u32) -> String {
    format!("((_ {kind}_extend {by}) {value})")
}

impl Writer<'_> {
    fn ty(&self, name: &str) -> Result<Type, String> {
        let node = self.instance.names.get(name).ok_or_else(|| format!("`{name}` is not defined"))?;
        Ok(self.instance.types[*node])
    }

    fn declare(&mut self, name: &str, bits: u32) -> bool {
        let is_new = self.asked.insert(name.to_owned());
        if is_new {
            self.text += &format!("(declare-const |{name}| (_ BitVec {bits}))\n");
        }
        is_new
    }

    fn define(&mut self, name: &str, value: &str) {
        self.declare(name, self.instance.types[self.instance.names[name]].bits());
        self.text += &format!("(assert (= |{name}| {value}))\n");
    }

    fn assume(&mut self, truth: &str) {
        self.text += &format!("(assert (distinct {truth} {}))\n", number(0, 64));
    }

    fn pattern(&mut self, pattern: &Pattern) -> Smt {
        let ty = self.instance.types[pattern.node];
        match &pattern.shape {
            Shape::Integer(value) => Ok(number(*value, ty.bits())),
            Shape::Any | Shape::Constant => {
                let name = pattern.name.clone().unwrap_or_else(|| format!("_{}", pattern.node));
                self.declare(&name, ty.bits());
                Ok(format!("|{name}|"))
            }
            Shape::Operation(op, operands) => {
                let values = operands.iter().map(|operand| self.pattern(operand)).collect::<Result<Vec<_>, _>>()?;
                let value = operation(*op, self.instance.types[operands[0].node].bits(), &values)?;
                pattern.name.iter().for_each(|name| self.define(name, &value));
                Ok(value)
            }
        }
    }

    fn term(&mut self, term: &Term) -> Smt {
        match &term.build {
            Build::Variable(name) => Ok(format!("|{name}|")),
            Build::Constant(bits) => {
                Ok(low_bits(&self.expression(bits, &BTreeMap::new())?, self.instance.types[term.node].bits()))
            }
            Build::Apply(name, operands) => {
                let op = Op::from_name(name).ok_or_else(|| format!("`{name}` is no operation of the IR"))?;
                let values = operands.iter().map(|operand| self.term(operand)).collect::<Result<Vec<_>, _>>()?;
                operation(op, self.instance.types[operands[0].node].bits(), &values)
            }
        }
    }

    fn widened(&self, kind: &str, name: &str) -> Smt {
        let by = 64u32.checked_sub(self.ty(name)?.bits()).ok_or_else(|| format!("`{name}` is a vector"))?;
        Ok(extend(kind, &format!("|{name}|"), by))
    }

    /// `bound` holds the names that a promise uses.
    fn expression(&mut self, expression: &Expression, bound: &BTreeMap<&str, String>) -> Smt {
        Ok(match expression {
            Expression::Integer(value) => number(*value, 64),
            Expression::Constant(name) => {
                bound.get(name.as_str()).cloned().map_or_else(|| self.widened("sign", name), Ok)?
            }
            Expression::Unsigned(name) => self.widened("zero", name)?,
            Expression::Bits(name) => number(self.ty(name)?.bits().into(), 64),
            Expression::Query(query, names) => {
                let answer = format!("{query}({})", names.join(", "));
                if self.declare(&answer, 64)
                    && let (Some(promise), [name]) = (self.declarations.promises.get(query), &names[..])
                {
                    let bound =
                        BTreeMap::from([("answer", format!("|{answer}|")), ("value", self.widened("sign", name)?)]);
                    let promise = self.expression(promise, &bound)?;
                    self.assume(&promise);
                }
                format!("|{answer}|")
            }
            Expression::Unary(operator, inner) => unary(*operator, self.expression(inner, bound)?)?,
            Expression::Binary(operator, left, right) => {
                binary(*operator, [self.expression(left, bound)?, self.expression(right, bound)?])?
            }
        })
    }
}

fn unary(operator: Unary, a: String) -> Smt {
    match operator {
        Unary::Negate => Ok(format!("(bvneg {a})")),
        Unary::Complement => Ok(format!("(bvnot {a})")),
        Unary::Not => Ok(flag(&format!("(= {a} {})", number(0, 64)), 64)),
        Unary::Ctz => operation(Op::Ctz, 64, &[a]),
        Unary::Clz => operation(Op::Clz, 64, &[a]),
        Unary::Popcnt => operation(Op::Popcnt, 64, &[a]),
    }
}

fn binary(operator: Binary, operands: [String; 2]) -> Smt {
    let ([a, b], zero) = (&operands, number(0, 64));
    let test = |relation| Ok(flag(&format!("({relation} {a} {b})"), 64));
    let logic = |connective| Ok(flag(&format!("({connective} (distinct {a} {zero}) (distinct {b} {zero}))"), 64));
    let compute = |op| operation(op, 64, &operands);
    match operator {
        Binary::Mul => compute(Op::Mul),
        Binary::Add => compute(Op::Add),
        Binary::Sub => compute(Op::Sub),
        Binary::Shl => compute(Op::Shl),
        Binary::ShrS => compute(Op::ShrS),
        Binary::ShrU => compute(Op::ShrU),
        Binary::And => compute(Op::And),
        Binary::Xor => compute(Op::Xor),
        Binary::Or => compute(Op::Or),
        Binary::Eq => test("="),
        Binary::Ne => test("distinct"),
        Binary::Lt => test("bvslt"),
        Binary::Le => test("bvsle"),
        Binary::Gt => test("bvsgt"),
        Binary::Ge => test("bvsge"),
        Binary::Below => test("bvult"),
        Binary::Both => logic("and"),
        Binary::Either => logic("or"),
    }
}

/// `bits` is the width of the first operand.
fn operation(op: Op, bits: u32, operands: &[String]) -> Smt {
    let (a, b) = (&operands[0], operands.get(1).map_or("", String::as_str));
    let plain = |function| format!("({function} {a} {b})");
    let count = |amount: &str| format!("(bvand {amount} {})", number((bits - 1).into(), bits));
    let shift = |function, amount: &str| format!("({function} {a} {})", count(amount));
    let rotate = |forth, back| format!("(bvor {} {})", shift(forth, b), shift(back, &format!("(bvneg {b})")));
    let high_half = |kind| {
        format!("((_ extract {} {bits}) (bvmul {} {}))", 2 * bits - 1, extend(kind, a, bits), extend(kind, b, bits))
    };
    // The lowest rank whose bit is set.
    let first_set = |index_of: &dyn Fn(u32) -> u32| {
        let test =
            |rest, rank: u32| format!("(ite {} {} {rest})", bit_is_set(a, index_of(rank)), number(rank.into(), bits));
        (0..bits).rev().fold(number(bits.into(), bits), test)
    };
    let sign = number(1 << (bits - 1).min(63), bits);
    Ok(match op {
        Op::Add => plain("bvadd"),
        Op::Sub => plain("bvsub"),
        Op::Mul => plain("bvmul"),
        Op::MulHighS => high_half("sign"),
        Op::MulHighU => high_half("zero"),
        Op::And | Op::VAnd => plain("bvand"),
        Op::Or | Op::VOr => plain("bvor"),
        Op::Xor | Op::VXor => plain("bvxor"),
        Op::VNot => format!("(bvnot {a})"),
        Op::VAndNot => format!("(bvand {a} (bvnot {b}))"),
        Op::VSelect => format!("(bvor (bvand {a} {b}) (bvand (bvnot {a}) {}))", operands[2]),
        Op::Shl => shift("bvshl", b),
        Op::ShrS => shift("bvashr", b),
        Op::ShrU => shift("bvlshr", b),
        Op::Rotl => rotate("bvshl", "bvlshr"),
        Op::Rotr => rotate("bvlshr", "bvshl"),
        Op::Clz => first_set(&|rank| bits - 1 - rank),
        Op::Ctz => first_set(&|rank| rank),
        Op::Popcnt => {
            format!("(bvadd {})", (0..bits).map(|index| flag(&bit_is_set(a, index), bits)).collect::<String>())
        }
        Op::Bswap => format!(
            "(concat {})",
            (0..bits).step_by(8).map(|low| format!("((_ extract {} {low}) {a})", low + 7)).collect::<String>()
        ),
        Op::Sext8 => extend("sign", &low_bits(a, 8), bits - 8),
        Op::Sext16 => extend("sign", &low_bits(a, 16), bits - 16),
        Op::Sext => extend("sign", a, 32),
        Op::Zext => extend("zero", a, 32),
        Op::Wrap => low_bits(a, 32),
        Op::Eq => flag(&plain("="), 32),
        Op::Ne => flag(&plain("distinct"), 32),
        Op::LtS => flag(&plain("bvslt"), 32),
        Op::LtU => flag(&plain("bvult"), 32),
        Op::LeS => flag(&plain("bvsle"), 32),
        Op::LeU => flag(&plain("bvule"), 32),
        Op::Select => format!("(ite (= {a} {}) {} {b})", number(0, bits), operands[2]),
        Op::Bitcast => a.clone(),
        Op::FNeg => format!("(bvxor {a} {sign})"),
        Op::FAbs => format!("(bvand {a} (bvnot {sign}))"),
        _ => return Err(format!("`{op}` has no model in bit vectors")),
    })
}
