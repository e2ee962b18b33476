//! Step 1: the module, and a declaration for each struct and function.

use std::collections::HashMap;
use std::error::Error;

use aloop::Target;
use aloop::builder::{FuncId, Linkage, Module, Signature, Type};

use crate::body::Body;
use crate::print;
use crate::tokens::Tokens;

/// The name of a struct, or nothing for a number. Both are an `I64` to aloop: a struct is handled by its address.
pub type Kind<'a> = Option<&'a str>;

pub enum Item<'a> {
    Struct { fields: Vec<&'a str> },
    Function { id: FuncId, params: Vec<Kind<'a>> },
}

pub type Items<'a> = HashMap<&'a str, Item<'a>>;

/// The module exports a C function `main`.
pub fn compile(file: &str, source: &str, target: Target) -> Result<Module, Box<dyn Error>> {
    let (mut module, mut tokens) = (Module::new(target), Tokens::new(file, source));
    let mut items = Items::from([("print", Item::Function { id: print::define(&mut module)?, params: vec![None] })]);
    while !tokens.peek().text.is_empty() {
        let is_struct = tokens.eat("struct");
        if !is_struct {
            tokens.expect("fn")?;
        }
        let name = tokens.word()?;
        if items.contains_key(name.text) {
            return Err(tokens.error(name, "this name is taken").into());
        }
        if is_struct {
            let mut fields = Vec::new();
            tokens.expect("{")?;
            while tokens.has_item(fields.len(), "}")? {
                fields.push(tokens.word()?.text);
            }
            items.insert(name.text, Item::Struct { fields });
            continue;
        }

        let mut params = Vec::new();
        tokens.expect("(")?;
        while tokens.has_item(params.len(), ")")? {
            let (param, kind) = (tokens.word()?, if tokens.eat(":") { Some(tokens.word()?) } else { None });
            if let Some(kind) = kind.filter(|kind| !matches!(items.get(kind.text), Some(Item::Struct { .. }))) {
                return Err(tokens.error(kind, "this is not a struct").into());
            }
            params.push((param.text, kind.map(|kind| kind.text)));
        }
        let signature = Signature::new(params.iter().map(|_| Type::I64), [Type::I64]);
        let symbol = if name.text == "main" { "tiny.main" } else { name.text };
        let id = module.declare_function(symbol, Linkage::Local, &signature)?;
        // It is declared before its body is read, so it can call itself.
        items.insert(name.text, Item::Function { id, params: params.iter().map(|&(_, kind)| kind).collect() });
        Body::compile(module.define_function(id)?, &mut tokens, &items, &params)?;
    }

    let Some(Item::Function { id: own_main, params }) = items.get("main") else {
        return Err(format!("{file}: there is no function `main`").into());
    };
    if !params.is_empty() {
        return Err(format!("{file}: `main` must have no parameters").into());
    }
    let main = module.declare_function("main", Linkage::Export, &Signature::c([], Some(Type::I32.into())))?;
    let mut f = module.define_function(main)?;
    let result = f.call(*own_main, &[])[0];
    let exit_code = f.wrap(result);
    f.ret(&[exit_code]);
    f.finish()?;
    Ok(module)
}
