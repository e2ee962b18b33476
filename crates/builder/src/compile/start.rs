//! The code between an executable's first instructions and its `main`.

use std::sync::Arc;

use aloop_codegen::Architecture;
use aloop_ir::Type::{I32, I64};
use aloop_ir::{
    Access, Builder, CallSite, Callee, Convention, Definition, Function, Item, Module, Op, Region, Signature, Symbol,
    TrapCode, Value,
};

use crate::Result;

/// Adds the function that [`Architecture::entry`] calls.
pub(super) fn add(module: &mut Module, architecture: &Architecture) -> Result<Symbol> {
    let main = super::add_c_main(module)?;
    let mut builder = Builder::new("aloop.start", Arc::new(Signature::new([I64; 2], [], Convention::C)));
    let [stack, at_exit] = builder.func[Function::ENTRY].params[..] else { unreachable!("two parameters") };
    let count = builder.load(Op::Load, I64, stack, 0, Access::new(Region::new(0)));
    let (count, words) = (builder.convert(Op::Wrap, I32, count), builder.binary_constant(Op::Add, stack, 8));
    let site = |builder: &Builder, callee, arguments: &[Value], result, convention| {
        let params: Vec<_> = arguments.iter().map(|&argument| builder.func.ty(argument)).collect();
        CallSite::new(callee, Arc::new(Signature::new(params, [result], convention)))
    };
    if module.items.values().iter().any(Item::is_imported) {
        // The C library sets itself up, calls `main`, and flushes its streams as it exits.
        let (main, null) = (builder.func.symbol_address(main), builder.func.zero(I64));
        let arguments = [main, count, words, null, null, at_exit, stack];
        let mut call = site(&builder, Callee::Indirect, &arguments, I32, Convention::C);
        call.callee =
            Callee::Direct(module.add("__libc_start_main", Definition::ImportedFunction(call.signature.clone())));
        builder.call(call, &arguments);
    } else {
        let call = site(&builder, Callee::Direct(main), &[count, words], I32, Convention::C);
        let code = builder.call(call, &[count, words])[0];
        let (code, exit) = (
            builder.convert(Op::Zext, I64, code),
            builder.func.constant(I64, architecture.linux.system_call("exit_group")),
        );
        builder.call(site(&builder, Callee::Indirect, &[code], I64, Convention::System), &[code, exit]);
    }
    builder.trap(TrapCode::Unreachable);
    Ok(module.add("aloop.start", Definition::Function(Box::new(builder.into_function()))))
}
