//! A program's `main`.

use std::sync::Arc;

use aloop_ir::Type::{I32, I64};
use aloop_ir::{Builder, CallSite, Callee, Convention, Definition, Function, Module, Signature, Symbol};

use crate::{Error, Result};

pub(super) fn find_main(module: &Module) -> Result<(Symbol, Arc<Signature>)> {
    let main =
        module.find_export("main").and_then(|main| Some((main, module.items[main].function()?.signature.clone())));
    let (main, signature) = main.ok_or_else(|| Error::new("a program needs an exported function named \"main\""))?;
    if !matches!((&signature.params[..], &signature.results[..]), ([] | [I32, I64], [] | [I32])) {
        let reason = format!("it must take () or (i32, i64) and give () or (i32), but it is {signature}");
        return Err(Error::new(reason).in_item("main"));
    }
    Ok((main, signature))
}

/// Adds a function with just the signature of C's `main`, which calls the module's own.
pub fn add_c_main(module: &mut Module) -> Result<Symbol> {
    let (main, signature) = find_main(module)?;
    let mut builder = Builder::new("aloop.main", Arc::new(Signature::new([I32, I64], [I32], Convention::C)));
    let arguments = builder.func[Function::ENTRY].params[..signature.params.len()].to_vec();
    let code = builder.call(CallSite::new(Callee::Direct(main), signature), &arguments).first().copied();
    let code = code.unwrap_or_else(|| builder.func.zero(I32));
    builder.ret(&[code]);
    Ok(module.add("aloop.main", Definition::Function(Box::new(builder.into_function()))))
}
