//! Step 2: a function's statements and expressions, built as they are read.

use aloop::builder::{Block, FunctionBuilder, Type, Value, Variable};

use crate::items::{Item, Items, Kind};
use crate::tokens::{Token, Tokens};

const MAX_NESTING: u32 = 200;
/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 3] = [&["==", "!=", "<", "<=", ">", ">="], &["+", "-"], &["*", "/", "%"]];

pub struct Body<'a, 'b> {
    f: FunctionBuilder<'b>,
    tokens: &'b mut Tokens<'a>,
    items: &'b Items<'a>,
    /// A later name hides an earlier one.
    scope: Vec<(&'a str, Variable, Kind<'a>)>,
    nesting: u32,
}

impl<'a, 'b> Body<'a, 'b> {
    pub fn compile(
        f: FunctionBuilder<'b>,
        tokens: &'b mut Tokens<'a>,
        items: &'b Items<'a>,
        params: &[(&'a str, Kind<'a>)],
    ) -> Result<(), String> {
        let mut body = Self { f, tokens, items, scope: Vec::new(), nesting: 0 };
        body.mark_position();
        for (index, &(name, kind)) in params.iter().enumerate() {
            let value = body.f.param(index);
            body.declare(name, value, kind);
        }
        let end = body.f.block();
        body.block(end)?;
        body.f.switch_to(end);
        let zero = body.f.i64(0);
        body.f.ret(&[zero]);
        body.f.finish().map_err(|error| error.to_string())
    }

    /// Positions name the line in a debugger, in a trap's report and in the builder's errors.
    fn mark_position(&mut self) {
        let Token { line, column, .. } = self.tokens.peek();
        self.f.set_position(self.tokens.file, line, column);
    }

    /// A variable may be set anywhere. The builder finds the block parameters that this takes.
    fn declare(&mut self, name: &'a str, value: Value, kind: Kind<'a>) {
        let variable = self.f.named_variable(name, Type::I64);
        self.f.set(variable, value);
        self.scope.push((name, variable, kind));
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, String>) -> Result<T, String> {
        if self.nesting == MAX_NESTING {
            return Err(self.tokens.error(self.tokens.peek(), &format!("this is nested over {MAX_NESTING} deep")));
        }
        self.nesting += 1;
        let result = read(self);
        self.nesting -= 1;
        result
    }

    /// Reads `{ statements }`, and goes on to `next`.
    fn block(&mut self, next: Block) -> Result<(), String> {
        let outer = self.scope.len();
        self.tokens.expect("{")?;
        while !self.tokens.eat("}") {
            self.mark_position();
            self.nested(Self::statement)?;
        }
        self.scope.truncate(outer);
        self.f.jump(next);
        Ok(())
    }

    fn statement(&mut self) -> Result<(), String> {
        if self.tokens.eat("while") {
            let [test, body, done] = [(); 3].map(|()| self.f.block());
            self.f.jump(test);
            self.f.switch_to(test);
            self.condition(body, done)?;
            self.block(test)?;
            self.f.switch_to(done);
        } else if self.tokens.eat("if") {
            let [then, otherwise, done] = [(); 3].map(|()| self.f.block());
            self.condition(then, otherwise)?;
            self.block(done)?;
            self.f.switch_to(otherwise);
            match self.tokens.eat("else") {
                true => self.block(done)?,
                false => self.f.jump(done),
            }
            self.f.switch_to(done);
        } else {
            self.simple_statement()?;
            self.tokens.expect(";")?;
        }
        Ok(())
    }

    /// Branches on a number, and goes on in `then`.
    fn condition(&mut self, then: Block, otherwise: Block) -> Result<(), String> {
        let (number, zero) = (self.expect(None)?, self.f.i64(0));
        let holds = self.f.ne(number, zero);
        self.f.branch(holds, then, otherwise);
        self.f.switch_to(then);
        Ok(())
    }

    fn simple_statement(&mut self) -> Result<(), String> {
        let first = self.tokens.word()?;
        if first.text == "let" {
            let name = self.tokens.word()?;
            self.tokens.expect("=")?;
            let (value, kind) = self.expression(0)?;
            self.declare(name.text, value, kind);
        } else if first.text == "return" {
            let number = self.expect(None)?;
            self.f.ret(&[number]);
            // What follows is never reached, but it needs a block too.
            let after = self.f.block();
            self.f.switch_to(after);
        } else if self.tokens.eat("(") {
            self.call(first)?;
        } else if self.tokens.eat(".") {
            let (address, offset) = self.field(first)?;
            self.tokens.expect("=")?;
            let number = self.expect(None)?;
            self.f.store(address, offset, number);
        } else {
            let (variable, kind) = self.variable(first)?;
            if kind.is_some() {
                return Err(self.tokens.error(first, "only the fields of a struct can be set"));
            }
            self.tokens.expect("=")?;
            let number = self.expect(None)?;
            self.f.set(variable, number);
        }
        Ok(())
    }

    /// Reads an expression of a given kind.
    fn expect(&mut self, wanted: Kind<'a>) -> Result<Value, String> {
        let (start, (value, kind)) = (self.tokens.peek(), self.expression(0)?);
        let mismatch = || self.tokens.error(start, &format!("expected a {}", wanted.unwrap_or("number")));
        if kind == wanted { Ok(value) } else { Err(mismatch()) }
    }

    fn expression(&mut self, level: usize) -> Result<(Value, Kind<'a>), String> {
        let Some(operators) = OPERATORS.get(level) else { return self.nested(Self::operand) };
        let (mut a, kind) = self.expression(level + 1)?;
        loop {
            let sign = self.tokens.peek();
            if !operators.iter().any(|operator| self.tokens.eat(operator)) {
                return Ok((a, kind));
            }
            let ((b, None), None) = (self.expression(level + 1)?, kind) else {
                return Err(self.tokens.error(sign, "this needs two numbers"));
            };
            let operation = match sign.text {
                "+" => FunctionBuilder::add,
                "-" => FunctionBuilder::sub,
                "*" => FunctionBuilder::mul,
                "/" => FunctionBuilder::div_s,
                "%" => FunctionBuilder::rem_s,
                "==" => FunctionBuilder::eq,
                "!=" => FunctionBuilder::ne,
                "<" => FunctionBuilder::lt_s,
                "<=" => FunctionBuilder::le_s,
                ">" => FunctionBuilder::gt_s,
                _ => FunctionBuilder::ge_s,
            };
            let result = operation(&mut self.f, a, b);
            // A comparison gives an I32.
            a = if level == 0 { self.f.zext(result) } else { result };
        }
    }

    fn operand(&mut self) -> Result<(Value, Kind<'a>), String> {
        if self.tokens.eat("(") {
            let inner = self.expression(0)?;
            return self.tokens.expect(")").map(|()| inner);
        }
        let word = self.tokens.word()?;
        if word.text.starts_with(|it: char| it.is_ascii_digit()) {
            let number = word.text.parse().map_err(|_| self.tokens.error(word, "this is not a 64-bit number"))?;
            Ok((self.f.i64(number), None))
        } else if self.tokens.eat("(") {
            self.call(word)
        } else if self.tokens.eat(".") {
            let (address, offset) = self.field(word)?;
            Ok((self.f.load(Type::I64, address, offset), None))
        } else {
            let (variable, kind) = self.variable(word)?;
            Ok((self.f.get(variable), kind))
        }
    }

    /// Calls a function, or makes a struct in a stack slot.
    fn call(&mut self, name: Token<'a>) -> Result<(Value, Kind<'a>), String> {
        match self.items.get(name.text) {
            Some(Item::Function { id, params }) => {
                let args = self.arguments(params)?;
                Ok((self.f.call(*id, &args)[0], None))
            }
            Some(Item::Struct { fields }) => {
                let address = self.f.stack_slot(8 * fields.len() as u32, 8);
                for (number, index) in self.arguments(&vec![None; fields.len()])?.into_iter().zip(0..) {
                    self.f.store(address, 8 * index, number);
                }
                Ok((address, Some(name.text)))
            }
            None => Err(self.tokens.error(name, "no function or struct above has this name")),
        }
    }

    fn arguments(&mut self, kinds: &[Kind<'a>]) -> Result<Vec<Value>, String> {
        let mut args = Vec::new();
        for &kind in kinds {
            if !args.is_empty() {
                self.tokens.expect(",")?;
            }
            args.push(self.expect(kind)?);
        }
        self.tokens.expect(")").map(|()| args)
    }

    fn variable(&self, name: Token<'a>) -> Result<(Variable, Kind<'a>), String> {
        let found = self.scope.iter().rfind(|entry| entry.0 == name.text);
        found.map(|entry| (entry.1, entry.2)).ok_or_else(|| self.tokens.error(name, "no variable has this name"))
    }

    /// Reads a field's name, and gives its struct's address and its offset.
    fn field(&mut self, name: Token<'a>) -> Result<(Value, i32), String> {
        let ((variable, kind), field) = (self.variable(name)?, self.tokens.word()?);
        let Some(Item::Struct { fields }) = kind.and_then(|kind| self.items.get(kind)) else {
            return Err(self.tokens.error(name, "this is not a struct"));
        };
        let index = fields.iter().position(|it| *it == field.text);
        let index = index.ok_or_else(|| self.tokens.error(field, "the struct has no such field"))?;
        Ok((self.f.get(variable), 8 * index as i32))
    }
}
