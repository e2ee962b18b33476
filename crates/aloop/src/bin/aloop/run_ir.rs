//! `aloop run` for IR text, which becomes native code of this process, with the C library for its imports.

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use aloop::{Options, ValType, Value};
use aloop_builder::compile as pipeline;
use aloop_ir::{Access, Builder, CallSite, Callee, Convention, Definition, Function, Module, Op, Region, Signature};
use aloop_ir::{Symbol, Timings, Type};

use crate::failure::{Failure, shown};
use crate::{compile, invoke, ir_input, native};

/// `words` are the file and the program's arguments. With `invoked`, it gives that function's results.
pub fn run(source: &[u8], words: &[OsString], invoked: Option<&str>, options: Options) -> Result<Vec<Value>, Failure> {
    let (file, start, mut timings) = (Path::new(&words[0]), Instant::now(), Timings::new(options.timings));
    let mut module = timings.measure("parse", || ir_input::parse(file, source, Some(&shown(file))))?;
    let target = options.cpu_or_host().map_err(|error| Failure::of_ir(file, error))?.target();
    pipeline::check(&module, target).map_err(|error| Failure::of_ir(file, error))?;
    let (entry, results) = match invoked {
        Some(name) => add_invoker(&mut module, name, &words[1..]).map_err(|problem| Failure::about(file, problem))?,
        None => (pipeline::add_c_main(&mut module).map_err(|error| Failure::of_ir(file, error))?, Vec::new()),
    };
    let loaded = compile::with_progress(options, |options| {
        pipeline::load(module, target, options, &mut timings, aloop_link::system_symbol)
    });
    let loaded = loaded.map_err(|error| Failure::of_ir(file, error))?;
    if timings.is_enabled() {
        compile::print_timings(timings.totals(), start.elapsed());
    }
    if invoked.is_some() {
        let mut slots = vec![0u128; results.len()];
        native::call(&loaded, file, entry, 0, slots.as_mut_ptr().cast());
        return Ok(results.into_iter().zip(slots).map(|(ty, bits)| value_of(ty, bits)).collect());
    }
    let text = |word: &OsString| CString::new(word.as_bytes()).expect("an argument has no NUL").into_raw();
    let mut arguments: Vec<_> = words.iter().map(text).chain([std::ptr::null_mut()]).collect();
    match native::call(&loaded, file, entry, words.len() as i32, arguments.as_mut_ptr().cast()) as u8 {
        0 => Ok(Vec::new()),
        code => Err(Failure::silent(code)),
    }
}

fn value_of(ty: Type, bits: u128) -> Value {
    match ty {
        Type::I32 => Value::I32(bits as i32),
        Type::F32 => Value::F32(f32::from_bits(bits as u32)),
        Type::F64 => Value::F64(f64::from_bits(bits as u64)),
        Type::V128 => Value::V128(bits),
        _ => Value::I64(bits as i64),
    }
}

/// Adds a function like C's `main` that calls an export, and stores each result in 16 bytes of its array.
fn add_invoker(module: &mut Module, name: &str, words: &[OsString]) -> Result<(Symbol, Vec<Type>), String> {
    let callee = module.find_export(name).and_then(|it| Some((it, module.items[it].function()?.signature.clone())));
    let (callee, signature) = callee.ok_or_else(|| format!("the module exports no function {name:?}"))?;
    let wasm_type = |ty: &Type| match ty {
        Type::I32 => ValType::I32,
        Type::F32 => ValType::F32,
        Type::F64 => ValType::F64,
        Type::V128 => ValType::V128,
        _ => ValType::I64,
    };
    let arguments = invoke::arguments(&signature.params.iter().map(wasm_type).collect::<Vec<_>>(), words);
    let mut builder =
        Builder::new("aloop.invoke", Arc::new(Signature::new([Type::I32, Type::I64], [Type::I32], Convention::C)));
    let constant = |(argument, &ty)| match argument {
        Value::I32(number) => builder.func.constant(ty, number.into()),
        Value::I64(number) if ty == Type::I64 => builder.func.constant(ty, number),
        Value::F32(number) => builder.func.constant(ty, number.to_bits().into()),
        Value::F64(number) => builder.func.constant(ty, number.to_bits() as i64),
        Value::V128(bits) => builder.func.vector_constant(bits),
        _ => builder.func.zero(ty),
    };
    let arguments = arguments.map_err(|problem| format!("{name:?} {problem}"))?;
    let arguments: Vec<_> = arguments.into_iter().zip(&signature.params).map(constant).collect();
    let [status, slots] = builder.func[Function::ENTRY].params[..] else { unreachable!("it has two parameters") };
    for (result, offset) in builder
        .call(CallSite::new(Callee::Direct(callee), signature.clone()), &arguments)
        .into_iter()
        .zip((0..).step_by(16))
    {
        builder.store(Op::Store, slots, result, offset, Access::new(Region::new(0)));
    }
    builder.ret(&[status]);
    Ok((module.add("aloop.invoke", Definition::Function(Box::new(builder.into_function()))), signature.results.clone()))
}
