//! The functions that pass between the host's arrays of values and the internal calling convention.

use std::sync::Arc;

use aloop_ir::{Builder, CallSite, Callee, Convention, Function, Signature, StackSlot, Type};

use super::calls::{emit_request, load_values, request_signature, store_values};
use crate::abi::{Request, VALUE_BYTES};

/// A C function of the code and context to call, and of an array that holds the arguments and gets the results.
pub(crate) fn host_to_wasm(signature: &Signature) -> Function {
    let mut builder = Builder::new("host_to_wasm", Arc::new(Signature::new([Type::I64; 3], [], Convention::C)));
    let [code, context, exchange] = [0, 1, 2].map(|index| builder.func[Function::ENTRY].params[index]);
    let mut operands = load_values(&mut builder, exchange, &signature.params);
    operands.extend([context, code]);
    let site = CallSite { switches_context: true, ..CallSite::new(Callee::Indirect, Arc::new(signature.clone())) };
    let results = builder.call(site, &operands);
    store_values(&mut builder, exchange, &results);
    builder.ret(&[]);
    builder.finish();
    builder.func
}

/// The code of every host function with this signature. Its context is a [`request_record`](crate::abi::request_record).
pub(crate) fn wasm_to_host(signature: &Signature) -> Function {
    let mut builder = Builder::new("wasm_to_host", Arc::new(signature.clone()));
    let size = (signature.params.len().max(signature.results.len()).max(1) * VALUE_BYTES) as u32;
    let slot = builder.func.slots.push(StackSlot::new(size, VALUE_BYTES as u32));
    let exchange = builder.func.slot_address(slot);
    let params = builder.func[Function::ENTRY].params.clone();
    store_values(&mut builder, exchange, &params);
    emit_request(&mut builder, request_signature(), 0, Request::CallHost, exchange);
    let results = load_values(&mut builder, exchange, &signature.results);
    builder.ret(&results);
    builder.finish();
    builder.func
}
