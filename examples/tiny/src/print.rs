//! Step 3: `print`, the one function that the language brings. Only its last instructions depend on the target.

use aloop::Target;
use aloop::builder::{Error, FuncId, FunctionBuilder, Linkage, Module, Signature, Type, Value};

/// Room for a sign, 19 digits and a newline.
const TEXT_BYTES: i32 = 24;

pub fn define(module: &mut Module) -> Result<FuncId, Error> {
    let print = module.declare_function("print", Linkage::Local, &Signature::new([Type::I64], [Type::I64]))?;
    let mut f = module.define_function(print)?;
    let (number, buffer) = (f.param(0), f.stack_slot(TEXT_BYTES as u32, 1));
    let [zero, one, ten, digit_zero, size] = [0, 1, 10, b'0'.into(), TEXT_BYTES.into()].map(|it| f.i64(it));
    let [newline, minus] = [b'\n', b'-'].map(|it| f.i32(it.into()));
    let end = f.add(buffer, size);
    f.store8(end, -1, newline);
    let (is_negative, negated, last) = (f.lt_s(number, zero), f.sub(zero, number), f.sub(end, one));
    let magnitude = f.select(is_negative, negated, number);

    // This loop is written in SSA form directly: each jump gives values to the block's parameters.
    let (digits, done) = (f.block(), f.block());
    let (left, cursor) = (f.add_param(digits, Type::I64), f.add_param(digits, Type::I64));
    f.jump(digits.with(&[magnitude, last]));
    f.switch_to(digits);
    let (digit, left, cursor) = (f.rem_u(left, ten), f.div_u(left, ten), f.sub(cursor, one));
    let (character, has_more) = (f.add(digit, digit_zero), f.ne(left, zero));
    f.store8(cursor, 0, character);
    f.branch(has_more, digits.with(&[left, cursor]), done);

    f.switch_to(done);
    f.store8(cursor, -1, minus);
    let sign_bytes = f.zext(is_negative);
    let start = f.sub(cursor, sign_bytes);
    let len = f.sub(end, start);
    write(&mut f, start, len)?;
    f.ret(&[zero]);
    f.finish().map(|()| print)
}

fn write(f: &mut FunctionBuilder<'_>, start: Value, len: Value) -> Result<(), Error> {
    let number = match f.module().target() {
        Target::X86_64Linux => 1,
        Target::Aarch64Linux => 64,
        Target::Wasm32Wasip1 => return write_by_wasi(f, start, len),
        other => return Err(Error::new(format!("tiny cannot print on {other}"))),
    };
    let stdout = f.i64(1);
    f.system_call(number, &[stdout, start, len]);
    Ok(())
}

/// Addresses are `I64` on every target, and WASI takes their low halves.
fn write_by_wasi(f: &mut FunctionBuilder<'_>, start: Value, len: Value) -> Result<(), Error> {
    let signature = Signature::new([Type::I32; 4], [Type::I32]);
    let fd_write = f.module().declare_function("wasi_snapshot_preview1.fd_write", Linkage::Import, &signature)?;
    let (span, written, one) = (f.stack_slot(8, 4), f.stack_slot(4, 4), f.i32(1));
    f.store32(span, 0, start);
    f.store32(span, 4, len);
    let args = [one, f.wrap(span), one, f.wrap(written)];
    f.call(fd_write, &args);
    Ok(())
}
