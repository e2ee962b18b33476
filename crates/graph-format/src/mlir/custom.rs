//! Parses the custom forms of ops, into what their generic forms would give.

use super::attributes::bits_of;
use super::dialects;
use super::parser::{Block, Parser};
use crate::ir::{Attr, Attrs, Op, Region, Type};
use crate::{Array, DType, Result};

/// A number that stands as an operand in a composition. It takes the type of the op's other operands.
pub const LITERAL: &str = "aloop.literal";

impl<'a> Parser<'a> {
    /// Gives the types of the results, of which `count` are named.
    pub fn custom(&mut self, op: &mut Op, block: &mut Block<'a>, count: usize) -> Result<Vec<Type>> {
        match &*op.kind {
            "module" => op.kind = "builtin.module".into(),
            "func" | "call" | "return" => op.kind = format!("func.{}", op.kind),
            _ => {}
        }
        let types = match &*op.kind {
            "builtin.module" => {
                self.text.eat("@").then(|| self.text.name()).transpose()?;
                op.attrs = self.keyword_attributes()?;
                op.regions.push(self.region(Vec::new())?);
                return Ok(Vec::new());
            }
            "func.func" => return self.function(op).map(|()| Vec::new()),
            "arith.constant" => return self.arith_constant(op),
            "cf.br" | "cf.cond_br" | "cf.switch" => return self.branch(op, block).map(|()| Vec::new()),
            "scf.if" | "scf.index_switch" | "scf.execute_region" => self.conditional(op)?,
            "scf.while" | "scf.for" => self.repetition(op)?,
            "tf_device.replicate" => self.replicate(op)?,
            "tf_executor.graph" | "tf_executor.island" => self.executor_region(op)?,
            _ => return self.short_form(op, block, count),
        };
        if !self.text.is_on_new_line {
            op.attrs.extend(self.keyword_attributes()?);
            op.attrs.extend(self.attributes()?);
        }
        Ok(types)
    }

    fn keyword_attributes(&mut self) -> Result<Attrs> {
        if self.text.eat_word("attributes") { self.attributes() } else { Ok(Attrs::new()) }
    }

    fn result_types(&mut self) -> Result<Vec<Type>> {
        let mut types = if self.text.eat("->") { self.types()? } else { Vec::new() };
        while self.text.eat(",") {
            types.push(self.ty()?);
        }
        Ok(types)
    }

    fn function(&mut self, op: &mut Op) -> Result<()> {
        let visibility = if self.text.sees("@") { "public" } else { self.text.word()? };
        self.text.expect("@")?;
        let name = self.text.name()?;
        self.text.expect("(")?;
        let (params, param_attrs): (Vec<_>, Vec<_>) = self.list(")", Self::param)?.into_iter().unzip();
        let result_attrs = match self.text.eat("->") {
            true if self.text.eat("(") => self.list(")", |this| Ok(Attr::Dict(this.param()?.1)))?,
            true => self.ty().map(|_| Vec::new())?,
            false => Vec::new(),
        };
        op.attrs = self.keyword_attributes()?;
        let known = [
            ("sym_name", Attr::text(&name)),
            ("sym_visibility", Attr::text(visibility)),
            ("arg_attrs", Attr::List(param_attrs.into_iter().map(Attr::Dict).collect())),
            ("res_attrs", Attr::List(result_attrs)),
        ];
        op.attrs.extend(known.map(|(name, attr)| (name.into(), attr)));
        if self.text.sees("{") {
            op.regions.push(self.region(params)?);
        }
        Ok(())
    }

    fn arith_constant(&mut self, op: &mut Op) -> Result<Vec<Type>> {
        op.attrs = self.attributes()?;
        let value = if self.text.sees_number() {
            let literal = self.text.number();
            self.text.expect(":")?;
            let dtype = self.ty()?.dtype.unwrap_or(DType::I64);
            Attr::Array(Array::scalar(dtype, bits_of(literal, dtype).map_err(|it| it.at(op.position))?))
        } else {
            self.attribute()?
        };
        let ty = match &value {
            Attr::Array(array) => Type::shaped(array.dtype(), array.shape()),
            _ => Type::of(DType::Bool),
        };
        op.attrs.insert("value".into(), value);
        Ok(vec![ty])
    }

    fn branch(&mut self, op: &mut Op, block: &mut Block<'a>) -> Result<()> {
        let mut successor = |this: &mut Self, op: &mut Op| -> Result<()> {
            block.successors.push(this.text.label("^")?);
            if this.text.eat("(") {
                op.operands.extend(this.list(":", Self::operand)?);
                this.list(")", Self::ty)?;
            }
            Ok(())
        };
        if op.kind == "cf.br" {
            return successor(self, op);
        }
        op.operands.push(self.operand()?);
        self.text.eat(":").then(|| self.ty()).transpose()?;
        self.text.expect(",")?;
        if op.kind == "cf.cond_br" {
            successor(self, op)?;
            self.text.expect(",")?;
            return successor(self, op);
        }
        self.text.expect("[")?;
        let cases = self.list("]", |this| {
            let case = if this.text.eat_word("default") { None } else { Some(Attr::Int(this.text.parsed()?)) };
            this.text.expect(":")?;
            successor(this, op).map(|()| case)
        })?;
        op.attrs.insert("case_values".into(), Attr::List(cases.into_iter().flatten().collect()));
        Ok(())
    }

    fn conditional(&mut self, op: &mut Op) -> Result<Vec<Type>> {
        if self.text.sees("%") {
            op.operands.push(self.operand()?);
        }
        let (types, mut cases) = (self.result_types()?, Vec::new());
        while self.text.eat_word("case") {
            cases.push(Attr::Int(self.text.parsed()?));
            op.regions.push(self.region(Vec::new())?);
        }
        self.text.eat_word("default");
        let first = self.region(Vec::new())?;
        op.regions.insert(0, first);
        op.attrs.insert("cases".into(), Attr::List(cases));
        if op.kind == "scf.if" {
            op.regions.push(if self.text.eat_word("else") { self.region(Vec::new())? } else { Region::default() });
        }
        Ok(types)
    }

    fn repetition(&mut self, op: &mut Op) -> Result<Vec<Type>> {
        let mut params = Vec::new();
        let mut assignment = |this: &mut Self, op: &mut Op| -> Result<()> {
            let name = this.text.label("%")?;
            this.text.expect("=")?;
            op.operands.push(this.operand()?);
            params.push((name, this.module.ty(op.operands[op.operands.len() - 1]).clone()));
            Ok(())
        };
        if op.kind == "scf.for" {
            assignment(self, op)?;
            for word in ["to", "step"] {
                self.text.expect(word)?;
                op.operands.push(self.operand()?);
            }
            self.text.eat_word("iter_args");
        }
        if self.text.eat("(") {
            self.list(")", |this| assignment(this, op))?;
        }
        let mut types = self.result_types()?;
        match self.text.eat(":") {
            true if op.kind == "scf.while" => types = self.function_type()?,
            true => _ = self.ty()?,
            false => {}
        }
        op.regions.push(self.region(params)?);
        if self.text.eat_word("do") {
            op.regions.push(self.region(Vec::new())?);
        }
        Ok(types)
    }

    fn replicate(&mut self, op: &mut Op) -> Result<Vec<Type>> {
        let input = |this: &mut Self| {
            let values = if this.text.eat("[") { this.list("]", Self::operand)? } else { vec![this.operand()?] };
            this.text.expect("as")?;
            Ok((values, (this.text.label("%")?, this.text.expect(":").and_then(|()| this.ty())?)))
        };
        let inputs = if self.text.eat("(") { self.list(")", input)? } else { Vec::new() };
        let (values, params): (Vec<_>, Vec<_>) = inputs.into_iter().unzip();
        (op.operands, op.attrs) = (values.concat(), self.attributes()?);
        op.regions.push(self.region(params)?);
        let count = dialects::replica_count(op).map_err(|error| op.blame(error))?;
        Ok(op.regions[0].yields.iter().flat_map(|&value| vec![self.module.ty(value).clone(); count]).collect())
    }

    fn executor_region(&mut self, op: &mut Op) -> Result<Vec<Type>> {
        if self.text.eat("(") {
            op.operands = self.list(")", Self::operand)?;
        }
        let region = if self.text.eat_word("wraps") {
            let mut block = Block::default();
            let (mut inner, types) = self.nested(|this| this.unnamed_op(&mut block, 0))?;
            inner.results = types.into_iter().map(|ty| self.module.value(ty)).collect();
            let yields = inner.results.clone();
            dialects::normalize(&mut self.module, inner, &mut block.ops)?;
            Region { params: Vec::new(), ops: block.ops, yields }
        } else {
            self.region(Vec::new())?
        };
        let data = region.yields.iter().map(|&value| self.module.ty(value).clone()).filter(|ty| !ty.is_control);
        let types = data.chain((op.kind == "tf_executor.island").then(Type::control)).collect();
        op.regions.push(region);
        Ok(types)
    }

    /// Operands among brackets and keywords, then attributes and types.
    fn short_form(&mut self, op: &mut Op, block: &mut Block<'a>, count: usize) -> Result<Vec<Type>> {
        let (mut depth, mut goes_on) = (0usize, false);
        loop {
            let (word, text) = (self.text.peek_word(), &mut self.text);
            let next = text.rest().chars().next().unwrap_or('}');
            if matches!(next, ':' | '}')
                || word == "loc"
                || text.is_on_new_line && depth == 0 && !goes_on && next != '{'
            {
                break;
            }
            goes_on = next == ',';
            let (name, attr) = match next {
                '%' => {
                    op.operands.push(self.operand()?);
                    continue;
                }
                '{' => {
                    op.attrs.extend(self.attributes()?);
                    continue;
                }
                '(' | '[' | ')' | ']' | ',' | '<' | '>' if next != '<' || text.sees("<{") => {
                    depth = (depth + usize::from("([".contains(next))).saturating_sub(")]".contains(next).into());
                    text.advance(1);
                    continue;
                }
                _ if text.sees_number() => {
                    let literal = Op::new(LITERAL, vec![], vec![self.module.value(Type::default())]);
                    op.operands.extend(&literal.results);
                    block.ops.push(literal.with("value", Attr::Float(text.parsed()?)));
                    continue;
                }
                '@' => ("callee", self.attribute()?),
                '"' => ("msg", Attr::Text(text.string()?)),
                '<' => ("flags", Attr::Other(text.bracketed()?.into())),
                _ => match text.word()? {
                    "frame" => ("frame_name", Attr::Text(text.string()?)),
                    "constant" => ("is_constant", Attr::Bool(true)),
                    "parallel_iterations" | "of" => (word, Attr::Int(text.parsed()?)),
                    _ if text.sees("<") => continue,
                    _ => ("predicate", Attr::text(word)),
                },
            };
            op.attrs.insert(name.into(), attr);
        }
        let has_types = self.text.eat(":");
        let types = if has_types && self.text.sees("(") {
            self.function_type()?
        } else {
            self.short_types(op, has_types, count)?
        };
        if !self.text.is_on_new_line {
            op.attrs.extend(self.attributes()?);
        }
        Ok(types)
    }

    /// Infers the types of the results from the one that is written.
    fn short_types(&mut self, op: &Op, has_types: bool, count: usize) -> Result<Vec<Type>> {
        let mut ty = if has_types { self.ty()? } else { Type::default() };
        while has_types && (self.text.eat(",") || self.text.eat_word("to") || self.text.eat("->")) {
            ty = self.ty()?;
        }
        let with_control = |types: Vec<Type>| [types, vec![Type::control()]].concat();
        Ok(match op.kind.strip_prefix("tf_executor.").unwrap_or(&op.kind) {
            "Switch" => with_control(vec![ty; 2]),
            "_SwitchN" => with_control(vec![ty; count.saturating_sub(1)]),
            "Merge" => with_control(vec![ty, Type::of(DType::I32)]),
            "NextIteration.Source" => with_control(vec![ty, Type::control()]),
            "Enter" | "Exit" | "LoopCond" => with_control(vec![ty]),
            "ControlTrigger" => with_control(Vec::new()),
            "arith.cmpi" | "arith.cmpf" => vec![Type { dtype: Some(DType::Bool), ..ty }],
            "tensor.extract" => vec![Type { shape: Some(Vec::new()), ..ty }],
            "tensor.dim" => vec![Type::shaped(DType::I64, &[])],
            _ => vec![ty; count],
        })
    }
}
