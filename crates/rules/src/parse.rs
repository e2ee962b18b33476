//! From a line of text to a rule or a declaration.

use aloop_ir::Op;

use crate::syntax::{Binary, Build, Declarations, Expression, Kind, Node, Pattern, Rule, Shape, Step, Term, Unary};

type Parsed<T> = Result<T, String>;

/// Binary operators, from the loosest to the tightest.
const LEVELS: &[&[(&str, Binary)]] = &[
    &[("||", Binary::Either)],
    &[("&&", Binary::Both)],
    &[
        ("==", Binary::Eq),
        ("!=", Binary::Ne),
        ("<", Binary::Lt),
        ("<=", Binary::Le),
        (">", Binary::Gt),
        (">=", Binary::Ge),
    ],
    &[("|", Binary::Or)],
    &[("^", Binary::Xor)],
    &[("&", Binary::And)],
    &[("<<", Binary::Shl), (">>", Binary::ShrS), (">>>", Binary::ShrU)],
    &[("+", Binary::Add), ("-", Binary::Sub)],
    &[("*", Binary::Mul)],
];

const LONG_SYMBOLS: &[&str] = &[">>>", "=>", "==", "!=", "<=", ">=", "<<", ">>", "&&", "||"];

pub(crate) fn line(file: &str, line: usize, text: &str, declarations: &mut Declarations) -> Parsed<Option<Rule>> {
    let text = text.split("//").next().unwrap_or_default().trim();
    let mut parser = Parser { rest: text, nodes: 0, declarations };
    let rule = if text.is_empty() || parser.declaration()? {
        None
    } else {
        let pattern = parser.pattern()?;
        let guard = if parser.eat("if") { Some(parser.expression(0)?) } else { None };
        parser.expect("=>")?;
        let mut steps = vec![parser.step()?];
        while parser.eat(";") {
            steps.push(parser.step()?);
        }
        Some(Rule { file: file.into(), line, text: text.into(), pattern, guard, steps, node_count: parser.nodes })
    };
    if parser.rest.is_empty() { Ok(rule) } else { Err(format!("unexpected `{}`", parser.peek())) }
}

struct Parser<'a> {
    rest: &'a str,
    nodes: usize,
    declarations: &'a mut Declarations,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        let word = self.rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let symbol = LONG_SYMBOLS.iter().find(|symbol| self.rest.starts_with(**symbol)).map(|symbol| symbol.len());
        let character = self.rest.chars().next().map_or(0, char::len_utf8);
        &self.rest[..if word > 0 { word } else { symbol.unwrap_or(character) }]
    }

    fn next(&mut self) -> &'a str {
        let token = self.peek();
        self.rest = self.rest[token.len()..].trim_start();
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && !self.next().is_empty()
    }

    fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(format!("expected `{token}`, found `{}`", self.peek())) }
    }

    fn name(&mut self) -> Parsed<String> {
        match self.next() {
            name if name.starts_with(|c: char| c.is_ascii_alphabetic()) => Ok(name.to_owned()),
            other => Err(format!("expected a name, found `{other}`")),
        }
    }

    fn at_integer(&self) -> bool {
        self.rest.starts_with(|c: char| c == '-' || c.is_ascii_digit())
            || self.declarations.constants.contains_key(self.peek())
    }

    fn integer(&mut self) -> Parsed<i64> {
        let negative = self.eat("-");
        let token = self.next();
        let digits = token.replace('_', "");
        let number = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
        let number = number.ok().map(|number| number as i64).or(self.declarations.constants.get(token).copied());
        let number = number.ok_or_else(|| format!("expected an integer, found `{token}`"))?;
        Ok(if negative { number.wrapping_neg() } else { number })
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect("(")?;
        let mut items = Vec::new();
        while !self.eat(")") {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn node(&mut self) -> Node {
        self.nodes += 1;
        self.nodes - 1
    }

    fn suffix(&mut self) -> Parsed<Option<String>> {
        if self.eat(".") { self.name().map(Some) } else { Ok(None) }
    }

    fn declaration(&mut self) -> Parsed<bool> {
        if self.eat("query") {
            let (name, operands) = (self.name()?, self.list(|parser| parser.expect("value"))?);
            if self.eat("where") {
                let promise = self.expression(0)?;
                self.declarations.promises.insert(name.clone(), promise);
            }
            self.declarations.queries.insert(name, operands.len());
        } else if self.eat("helper") {
            let name = self.name()?;
            let kinds = self.list(|parser| match parser.next() {
                "value" => Ok(Kind::Value),
                "const" => Ok(Kind::Constant),
                other => Err(format!("expected `value` or `const`, found `{other}`")),
            })?;
            self.declarations.helpers.insert(name, kinds);
        } else if self.eat("const") {
            let name = self.name()?;
            self.expect("=")?;
            let number = self.integer()?;
            self.declarations.constants.insert(name, number);
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn pattern(&mut self) -> Parsed<Pattern> {
        let node = self.node();
        if self.at_integer() {
            return Ok(Pattern { node, name: None, suffix: None, shape: Shape::Integer(self.integer()?) });
        }
        if self.eat("_") {
            return Ok(Pattern { node, name: None, suffix: self.suffix()?, shape: Shape::Any });
        }
        let shape = if self.eat("#") { Shape::Constant } else { Shape::Any };
        let mut word = self.name()?;
        let name = if self.eat("@") { Some(std::mem::replace(&mut word, self.name()?)) } else { None };
        let suffix = self.suffix()?;
        if name.is_none() && self.peek() != "(" {
            return Ok(Pattern { node, name: Some(word), suffix, shape });
        }
        let op = Op::from_name(&word).ok_or_else(|| format!("there is no operation `{word}`"))?;
        Ok(Pattern { node, name, suffix, shape: Shape::Operation(op, self.list(Self::pattern)?) })
    }

    fn step(&mut self) -> Parsed<Step> {
        let start = self.rest;
        let name = self.name().ok().filter(|_| self.eat("="));
        if name.is_none() {
            self.rest = start;
        }
        Ok(Step { name, term: self.term()? })
    }

    fn term(&mut self) -> Parsed<Term> {
        let node = self.node();
        if self.at_integer() || self.eat("#") {
            let build = Build::Constant(self.operand()?);
            return Ok(Term { node, suffix: self.suffix()?, build });
        }
        let (name, suffix) = (self.name()?, self.suffix()?);
        let build = if self.peek() == "(" { Build::Apply(name, self.list(Self::term)?) } else { Build::Variable(name) };
        Ok(Term { node, suffix, build })
    }

    fn expression(&mut self, level: usize) -> Parsed<Expression> {
        let Some(operators) = LEVELS.get(level) else { return self.operand() };
        let mut left = self.expression(level + 1)?;
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| *symbol == self.peek()) {
            self.next();
            left = Expression::Binary(operator, left.into(), self.expression(level + 1)?.into());
        }
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<Expression> {
        for (symbol, operator) in [("-", Unary::Negate), ("~", Unary::Complement), ("!", Unary::Not)] {
            if self.eat(symbol) {
                return Ok(Expression::Unary(operator, self.operand()?.into()));
            }
        }
        if self.at_integer() {
            return self.integer().map(Expression::Integer);
        }
        if self.peek() == "(" {
            return self.exactly(|parser| parser.expression(0)).map(|[inner]| inner);
        }
        let name = self.name()?;
        if self.peek() != "(" {
            return Ok(Expression::Constant(name));
        }
        let mut unary = |operator| {
            self.exactly(|parser| parser.expression(0)).map(|[inner]| Expression::Unary(operator, inner.into()))
        };
        match name.as_str() {
            "ctz" => unary(Unary::Ctz),
            "clz" => unary(Unary::Clz),
            "popcnt" => unary(Unary::Popcnt),
            "bits" => self.exactly(Self::name).map(|[name]| Expression::Bits(name)),
            "unsigned" => self.exactly(Self::name).map(|[name]| Expression::Unsigned(name)),
            "below" => {
                let [left, right] = self.exactly(|parser| parser.expression(0))?;
                Ok(Expression::Binary(Binary::Below, left.into(), right.into()))
            }
            _ => Ok(Expression::Query(name, self.list(Self::name)?)),
        }
    }

    fn exactly<T, const N: usize>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<[T; N]> {
        self.list(item)?.try_into().map_err(|_| format!("expected {N} in the parentheses"))
    }
}
