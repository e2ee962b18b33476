//! Holds references as i32. In memory they keep their eight bytes, as with gc.

use std::sync::Arc;

use aloop_ir::Type::{I32, I64, Ref};
use aloop_ir::{Block, CallSite, Cursor, Function, Inst, Op, Signature, Table, Type, Value};

pub fn narrow_signature(signature: &Arc<Signature>) -> Arc<Signature> {
    let narrow = |types: &[Type]| types.iter().map(|&ty| if ty == Ref { I32 } else { ty }).collect::<Vec<_>>();
    Arc::new(Signature::new(narrow(&signature.params), narrow(&signature.results), signature.convention))
}

/// Tells which values were references.
pub fn narrow(func: &mut Function, blocks: &[Block]) -> Table<Value, bool> {
    let values = (0..func.value_count() as u32).map(Value);
    let was_reference: Table<Value, bool> = values.clone().map(|value| func.ty(value) == Ref).collect();
    for value in values.filter(|&value| was_reference[value]) {
        func[value].ty = I32;
        if func[value].op == Op::Const {
            let constant = func.constant(I32, func[value].constant_bits());
            func[value] = func[constant];
        }
    }
    func.signature = narrow_signature(&func.signature);
    for &block in blocks {
        for value in std::mem::take(&mut func[block].insts) {
            let cursor = &mut Cursor { position: func.position(value), func, block };
            cursor.func[value] = rewrite(cursor, value, &was_reference);
            cursor.keep(value);
        }
    }
    was_reference
}

fn rewrite(cursor: &mut Cursor<'_>, value: Value, was_reference: &Table<Value, bool>) -> Inst {
    let mut inst = cursor.func[value];
    match inst.op {
        Op::Offset => {
            let distance = match cursor.func.int_constant(inst.arg(1)) {
                Some(known) => cursor.func.constant(I32, known),
                None => cursor.convert(Op::Wrap, I32, inst.arg(1)),
            };
            return Inst::new(Op::Add, I32, &[inst.arg(0), distance]);
        }
        Op::Bitcast if was_reference[value] => inst.op = Op::Wrap,
        Op::Bitcast if was_reference[inst.arg(0)] => inst.op = Op::Zext,
        Op::Branch | Op::Select => {
            let test = cursor.func[inst.arg(0)];
            if test.op == Op::Ne && was_reference[test.arg(0)] && cursor.func.int_constant(test.arg(1)) == Some(0) {
                inst.args_mut()[0] = test.arg(0);
            }
        }
        op if op.is_load() || op.is_store() => {
            inst.args_mut().iter_mut().filter(|arg| was_reference[**arg]).for_each(|arg| *arg = widen(cursor, *arg));
        }
        op if op.is_call() => {
            let (site, operands) = (cursor.func.call_site(value).clone(), cursor.func.operands(value).to_vec());
            let site = CallSite { signature: narrow_signature(&site.signature), ..site };
            return cursor.func.call_inst(op, site, &operands);
        }
        _ => {}
    }
    inst
}

/// The back end undoes this where it needs an address.
pub fn widen(cursor: &mut Cursor<'_>, pointer: Value) -> Value {
    match cursor.func[pointer] {
        Inst { op: Op::SymbolAddress, .. } => cursor.func.address_as(pointer, I64),
        inst @ Inst { op: Op::Const, .. } => cursor.func.constant(I64, (inst.constant_bits() as u32).into()),
        _ => cursor.convert(Op::Zext, I64, pointer),
    }
}
