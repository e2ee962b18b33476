//! Parses modules, functions, regions and the generic form of ops.

use rustc_hash::FxHashMap;

use super::scanner::Scanner;
use super::{blocks, dialects};
use crate::ir::{Attr, Attrs, Function, MAX_NESTING, Module, Op, Region, Type, Value};
use crate::{Result, error};

/// The most results that `%name:count` may ask for.
const MAX_RESULTS: usize = 1 << 20;

type Name<'a> = (&'a str, usize);

pub(super) struct Parser<'a> {
    pub text: Scanner<'a>,
    pub module: Module,
    pub aliases: FxHashMap<String, Attr>,
    /// The hexadecimal contents of each `dense_resource`.
    pub blobs: FxHashMap<&'a str, &'a str>,
    /// The ops outside any function, such as those that define variables.
    pub globals: Vec<Op>,
    values: FxHashMap<Name<'a>, Value>,
    /// The names in `values`, the innermost region's last.
    defined: Vec<Name<'a>>,
    /// Values that were used before their definitions, with where.
    awaited: FxHashMap<Name<'a>, (Value, Option<(u32, u32)>)>,
    depth: usize,
}

#[derive(Default)]
pub(super) struct Block<'a> {
    pub label: &'a str,
    pub params: Vec<Value>,
    pub ops: Vec<Op>,
    pub successors: Vec<&'a str>,
}

/// They stand at the end of the text, after their uses.
fn blobs(text: &str) -> FxHashMap<&str, &str> {
    let entries =
        text.rsplit_once("{-#").map_or("", |it| it.1).split(['{', '}', ',']).filter_map(|entry| entry.rsplit_once(':'));
    entries.map(|(name, hex)| (name.trim().trim_matches('"'), hex.trim().trim_matches('"'))).collect()
}

impl<'a> Parser<'a> {
    pub fn parse(text: &'a str, first_line: u32) -> Result<(Module, Vec<Op>)> {
        let mut parser = Self {
            text: Scanner::new(text, first_line),
            module: Module::default(),
            aliases: FxHashMap::default(),
            blobs: blobs(text),
            globals: Vec::new(),
            values: FxHashMap::default(),
            defined: Vec::new(),
            awaited: FxHashMap::default(),
            depth: 0,
        };
        let mut top = Block::default();
        while !parser.text.rest().is_empty() {
            if parser.text.sees("{-#") {
                parser.text.bracketed()?;
            } else if parser.text.sees("#") || parser.text.sees("!") {
                let name = format!("{}{}", parser.text.advance(1), parser.text.word()?);
                parser.text.expect("=")?;
                let attr = parser.attribute()?;
                parser.aliases.insert(name, attr);
            } else {
                parser.op(&mut top)?;
            }
        }
        parser.globals.extend(top.ops);
        Ok((parser.module, parser.globals))
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > MAX_NESTING {
            return Err(self.text.error(format_args!("the text nests over {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Items with commas between them, up to and with `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.text.eat(close) {
            if !items.is_empty() && !self.text.eat(",") {
                return Err(self.text.expected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn operand(&mut self) -> Result<Value> {
        let (position, name) = (self.text.position(), self.text.label("%")?);
        let name = (name, if self.text.eat("#") { self.text.parsed()? } else { 0 });
        let new = || (self.module.value(Type::default()), position);
        Ok(self.values.get(&name).copied().unwrap_or_else(|| self.awaited.entry(name).or_insert_with(new).0))
    }

    fn define(&mut self, name: Name<'a>, ty: Type) -> Result<Value> {
        let value = self.awaited.remove(&name).map_or_else(|| self.module.value(Type::default()), |it| it.0);
        self.module.types[value.0 as usize] = ty;
        self.defined.push(name);
        match self.values.insert(name, value) {
            Some(_) => Err(self.text.error(format_args!("%{} is defined twice", name.0))),
            None => Ok(value),
        }
    }

    /// The node's name, if a location follows and is just that.
    fn location(&mut self) -> Result<String> {
        if self.text.peek_word() != "loc" || !self.text.eat("loc") {
            return Ok(String::new());
        }
        let mut inside = Scanner::new(&self.text.bracketed()?[1..], 1);
        Ok(if inside.sees("\"") { Some(inside.name()?).filter(|_| inside.sees(")")) } else { None }.unwrap_or_default())
    }

    /// `%name: type`, with any attributes.
    pub fn param(&mut self) -> Result<((&'a str, Type), Attrs)> {
        let name = if self.text.sees("%") { self.text.label("%")? } else { "" };
        self.text.eat(":");
        let param = ((name, self.ty()?), self.attributes()?);
        self.location().map(|_| param)
    }

    /// A region whose first block has these parameters, besides any that its label lists.
    pub fn region(&mut self, params: Vec<(&'a str, Type)>) -> Result<Region> {
        self.nested(|this| {
            let (outer, position) = (this.defined.len(), this.text.position());
            this.text.expect("{")?;
            let params = params.into_iter().map(|(name, ty)| this.define((name, 0), ty)).collect::<Result<_>>()?;
            let (mut block, mut earlier) = (Block { params, ..Block::default() }, Vec::new());
            while !this.text.eat("}") {
                if !this.text.sees("^") {
                    this.op(&mut block)?;
                    continue;
                }
                if !block.ops.is_empty() {
                    earlier.push(std::mem::take(&mut block));
                }
                block.label = this.text.label("^")?;
                for ((name, ty), _) in if this.text.eat("(") { this.list(")", Self::param)? } else { Vec::new() } {
                    block.params.push(this.define((name, 0), ty)?);
                }
                this.text.expect(":")?;
            }
            earlier.push(block);
            this.defined.drain(outer..).for_each(|name| _ = this.values.remove(&name));
            blocks::structure(&mut this.module, earlier).map_err(|error| error.at(position))
        })
    }

    pub fn op(&mut self, block: &mut Block<'a>) -> Result<()> {
        let (position, mut names) = (self.text.position(), Vec::new());
        if self.text.sees("%") {
            for (name, count) in self.list("=", |this| {
                Ok((this.text.label("%")?, if this.text.eat(":") { this.text.parsed::<usize>()? } else { 1 }))
            })? {
                names.extend((0..count.min(MAX_RESULTS)).map(|index| (name, index)));
            }
        }
        let (mut op, types) = self.unnamed_op(block, names.len())?;
        if !names.is_empty() && names.len() != types.len() {
            return Err(error!("{op} has {} results, but {} are named", types.len(), names.len()).at(position));
        }
        for (index, ty) in types.into_iter().enumerate() {
            op.results.push(if names.is_empty() { self.module.value(ty) } else { self.define(names[index], ty)? });
        }
        op.position = position;
        match &*op.kind {
            "builtin.module" => {
                if let Some(Attr::Dict(versions)) = op.attrs.get("tf.versions")
                    && let Some(&Attr::Int(producer)) = versions.get("producer")
                {
                    self.module.producer = producer as i32;
                }
                self.globals.extend(op.regions.into_iter().flat_map(|region| region.ops));
                Ok(())
            }
            "func.func" => self.add_function(op).map_err(|error| error.at(position)),
            _ => dialects::normalize(&mut self.module, op, &mut block.ops),
        }
    }

    /// An op without its results, and their types. `count` results are named.
    pub fn unnamed_op(&mut self, block: &mut Block<'a>, count: usize) -> Result<(Op, Vec<Type>)> {
        let (position, is_generic) = (self.text.position(), self.text.sees("\""));
        let kind = self.text.name().map_err(|_| self.text.expected("an op"))?;
        let mut op = Op { kind, position, ..Op::default() };
        let types = if is_generic { self.generic(&mut op, block)? } else { self.custom(&mut op, block, count)? };
        op.name = self.location()?;
        Ok((op, types))
    }

    fn generic(&mut self, op: &mut Op, block: &mut Block<'a>) -> Result<Vec<Type>> {
        self.text.expect("(")?;
        op.operands = self.list(")", Self::operand)?;
        if self.text.eat("[") {
            block.successors = self.list("]", |this| this.text.label("^"))?;
        }
        if self.text.eat("<") {
            op.attrs = self.attributes()?;
            self.text.expect(">")?;
        }
        if self.text.eat("(") {
            op.regions = self.list(")", |this| this.region(Vec::new()))?;
        }
        op.attrs.extend(self.attributes()?);
        self.text.expect(":")?;
        self.function_type()
    }

    fn add_function(&mut self, mut op: Op) -> Result<()> {
        if let Some(((name, _), (_, position))) = self.awaited.iter().min_by_key(|it| it.1.1) {
            return Err(error!("%{name} is not defined").at(*position));
        }
        let dictionaries = |name| -> Result<Vec<Attrs>> {
            Ok(op
                .list(name)?
                .iter()
                .map(|it| if let Attr::Dict(it) = it { it.clone() } else { Attrs::new() })
                .collect())
        };
        let (param_attrs, result_attrs) = (dictionaries("arg_attrs")?, dictionaries("res_attrs")?);
        let name = op.text("sym_name", None)?.to_owned();
        // A declaration has no body, and calling it is an error.
        let is_generic = op.attrs.contains_key("function_type");
        let Some(body) = op.regions.pop().filter(|it| !is_generic || !it.ops.is_empty() || !it.yields.is_empty())
        else {
            return Ok(());
        };
        match self.module.functions.insert(name.clone(), Function { body, attrs: op.attrs, param_attrs, result_attrs })
        {
            Some(_) => Err(error!("@{name} is defined twice")),
            None => Ok(()),
        }
    }
}
