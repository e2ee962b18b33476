//! Calls of every kind.

use std::sync::Arc;

use aloop_ir::Type::I64;
use aloop_ir::{CallSite, Callee, Convention, Symbol, ValueList};

use super::{FunctionBuilder, Step, Value};
use crate::signature::Form;
use crate::{CType, FuncId, Signature};

/// Where a call goes.
#[derive(Clone, Copy)]
pub(super) enum Destination {
    Function(Symbol),
    Address(aloop_ir::Value),
}

/// # Calls
///
/// A call gives as many values as its callee has results. The optimizer inlines small functions.
impl FunctionBuilder<'_> {
    /// Calls a function of the module.
    pub fn call(&mut self, callee: FuncId, args: &[Value]) -> Vec<Value> {
        self.call_variadic(callee, args, &[])
    }

    /// Calls the function at an address, which must have this signature.
    pub fn call_indirect(&mut self, signature: &Signature, address: Value, args: &[Value]) -> Vec<Value> {
        self.call_variadic_indirect(signature, address, args, &[])
    }

    /// Calls a variadic function: `args` are for its named parameters, and `more` follow. As in C, a float among those
    /// must be an `F64`.
    pub fn call_variadic(&mut self, callee: FuncId, args: &[Value], more: &[(CType, Value)]) -> Vec<Value> {
        let callee = self.callee(callee);
        // Even a foreign handle gives a value, so that indexing the results does not hide the error behind a panic.
        let count = callee.as_ref().map_or(1, |(_, signature)| signature.result_count());
        self.results(count, |this| callee.and_then(|(to, signature)| this.invoke(&signature, to, args, more)))
    }

    /// Calls the variadic function at an address.
    pub fn call_variadic_indirect(
        &mut self,
        signature: &Signature,
        address: Value,
        args: &[Value],
        more: &[(CType, Value)],
    ) -> Vec<Value> {
        self.results(signature.result_count(), |this| {
            this.invoke(signature, Destination::Address(this.address(address)?), args, more)
        })
    }

    /// Ends the block with a call that takes this function's place, so that the stack does not grow. Both have
    /// [aloop's own convention](Signature::new) and the same results. The function's stack slots are gone by then.
    pub fn tail_call(&mut self, callee: FuncId, args: &[Value]) {
        self.step("tail_call", |this| {
            this.callee(callee).and_then(|(to, signature)| this.replace(&signature, to, args))
        });
    }

    /// Like [`tail_call`](Self::tail_call), to the function at an address.
    pub fn tail_call_indirect(&mut self, signature: &Signature, address: Value, args: &[Value]) {
        self.step("tail_call", |this| this.replace(signature, Destination::Address(this.address(address)?), args));
    }

    /// Calls Linux with up to six `I64`. The number is the target's own, and an error comes back as a negated `errno`.
    pub fn system_call(&mut self, number: i64, args: &[Value]) -> Value {
        self.value("system_call", |this| {
            this.require_open()?;
            let signature = Arc::new(aloop_ir::Signature::new(vec![I64; args.len().min(6)], [I64], Convention::System));
            let args = this.all_typed(args, signature.params.iter().copied(), "argument")?;
            let number = this.builder.func.constant(I64, number);
            Ok(this.raw_call(signature, Destination::Address(number), args)[0])
        })
    }

    fn callee(&self, callee: FuncId) -> Step<(Destination, Signature)> {
        let symbol = self.module.symbol(callee.0)?;
        let signature = self.module.declarations[symbol].signature.clone().expect("the handle is for a function");
        Ok((Destination::Function(symbol), signature))
    }

    fn results(&mut self, count: usize, work: impl FnOnce(&mut Self) -> Step<ValueList>) -> Vec<Value> {
        let results = self.step("call", work).unwrap_or_default();
        (0..count).map(|index| self.wrap_value(results.get(index).copied())).collect()
    }

    fn invoke(
        &mut self,
        signature: &Signature,
        to: Destination,
        args: &[Value],
        more: &[(CType, Value)],
    ) -> Step<ValueList> {
        self.require_open()?;
        match &signature.0 {
            Form::C(c) if c.is_variadic || more.is_empty() => self.call_c(c, to, args, more),
            Form::Plain(plain) if more.is_empty() => {
                let args = self.all_typed(args, plain.params.iter().copied(), "argument")?;
                Ok(self.raw_call(plain.clone(), to, args))
            }
            _ => Err("the callee is not variadic".into()),
        }
    }

    fn replace(&mut self, signature: &Signature, to: Destination, args: &[Value]) -> Step<()> {
        self.require_open()?;
        let Form::Plain(plain) = &signature.0 else {
            return Err("a C function cannot be the callee of a tail call".into());
        };
        let (site, operands) = site(plain.clone(), to, self.all_typed(args, plain.params.iter().copied(), "argument")?);
        let block = self.builder.current_block().expect("the block is open");
        self.builder.tail_call(site, &operands);
        aloop_ir::verify_types(&self.builder.func, self.builder.func[block].terminator())
    }

    pub(super) fn raw_call(
        &mut self,
        signature: Arc<aloop_ir::Signature>,
        to: Destination,
        args: ValueList,
    ) -> ValueList {
        let (site, operands) = site(signature, to, args);
        self.builder.call(site, &operands)
    }
}

fn site(signature: Arc<aloop_ir::Signature>, to: Destination, mut operands: ValueList) -> (CallSite, ValueList) {
    let callee = match to {
        Destination::Function(symbol) => Callee::Direct(symbol),
        Destination::Address(address) => {
            operands.push(address);
            Callee::Indirect
        }
    };
    (CallSite::new(callee, signature), operands)
}
