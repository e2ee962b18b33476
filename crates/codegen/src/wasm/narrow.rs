//! Computes in 32 bits each i64 whose upper half nothing reads, through loops too.
//!
//! Addresses are i64 in the IR and i32 in WebAssembly, so this sinks their `wrap` to where the arithmetic starts.

use aloop_ir::Type::{I32, I64};
use aloop_ir::analysis::Cfg;
use aloop_ir::{Block, Function, Inst, Op, Table, Value};

use super::Cursor;

pub(super) fn run(func: &mut Function, cfg: &Cfg) {
    let is_narrow = find_narrow(func, cfg);
    if !is_narrow.values().contains(&true) {
        return;
    }
    let is_narrow = |value: Value| is_narrow.get(value) == Some(&true);
    for &block in cfg.order() {
        for param in func[block].params.clone().into_iter().filter(|&param| is_narrow(param)) {
            func[param].ty = I32;
        }
        for value in std::mem::take(&mut func[block].insts) {
            let cursor = &mut Cursor { position: func.position(value), func, block };
            if cursor.func[value].op.is_terminator() {
                let mut edges = std::mem::take(&mut cursor.func[block].edges);
                for edge in &mut edges {
                    for (index, arg) in edge.args.iter_mut().enumerate() {
                        if is_narrow(cursor.func[edge.target].params[index]) {
                            *arg = low_half(cursor, *arg);
                        }
                    }
                }
                cursor.func[block].edges = edges;
            }
            rewrite(cursor, value, is_narrow);
            cursor.keep(value);
        }
    }
    func.resolve_aliases();
}

/// Whether the lower half of an i64 can be had from the lower halves of its inputs.
fn can_narrow(func: &Function, value: Value) -> bool {
    let inst = &func[value];
    inst.ty == I64
        && match inst.op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Sext8 | Op::Sext16 => true,
            Op::Select | Op::Zext | Op::Sext | Op::Param => true,
            Op::Shl => func.int_constant(inst.arg(1)).is_some_and(|count| (0..32).contains(&count)),
            // Reading fewer bytes would lose a trap, and a global has just one type.
            Op::Load => inst.access().trap().is_none() && func[inst.arg(0)].op != Op::Context,
            op => op.is_load(),
        }
}

fn find_narrow(func: &Function, cfg: &Cfg) -> Table<Value, bool> {
    let mut is_narrow = Table::filled(func.value_count(), false);
    let mut places = Table::filled(func.value_count(), (Block::default(), 0));
    let mut wide: Vec<Value> = Vec::new();
    for &block in cfg.order() {
        for (index, &param) in func[block].params.iter().enumerate().filter(|_| block != Function::ENTRY) {
            (is_narrow[param], places[param]) = (can_narrow(func, param), (block, index));
        }
        for &value in &func[block].insts {
            is_narrow[value] = can_narrow(func, value);
            match func[value].op {
                Op::Wrap | Op::Store8 | Op::Store16 | Op::Store32 => {}
                Op::Select if is_narrow[value] => wide.push(func[value].arg(0)),
                _ if is_narrow[value] => {}
                _ => wide.extend(func.operands(value).iter().filter(|&&operand| is_narrow[operand])),
            }
        }
    }
    while let Some(value) = wide.pop() {
        if std::mem::take(&mut is_narrow[value]) {
            wide.extend_from_slice(func.operands(value));
            if func[value].op == Op::Param {
                let (block, index) = places[value];
                let edges = cfg.predecessors(block).iter().map(|from| &func[from.block].edges[from.edge as usize]);
                wide.extend(edges.map(|edge| edge.args[index]));
            }
        }
    }
    is_narrow
}

fn rewrite(cursor: &mut Cursor<'_>, value: Value, is_narrow: impl Fn(Value) -> bool) {
    let mut inst = cursor.func[value];
    let alias = |original| Inst::new(Op::Alias, I32, &[original]);
    match inst.op {
        Op::Wrap if is_narrow(inst.arg(0)) => inst = alias(inst.arg(0)),
        Op::Store32 if is_narrow(inst.arg(1)) => inst.op = Op::Store,
        _ if !is_narrow(value) => return,
        Op::Zext | Op::Sext => inst = alias(inst.arg(0)),
        Op::Load32U | Op::Load32S => (inst.op, inst.ty) = (Op::Load, I32),
        op if op.is_load() => inst.ty = I32,
        op => {
            inst.ty = I32;
            inst.args_mut()[usize::from(op == Op::Select)..].iter_mut().for_each(|arg| *arg = low_half(cursor, *arg));
        }
    }
    cursor.func[value] = inst;
}

/// Definitions are rewritten before their uses, so `value` may be an i32 by now.
fn low_half(cursor: &mut Cursor<'_>, value: Value) -> Value {
    let inst = cursor.func[value];
    match inst.op {
        _ if inst.ty == I32 => value,
        Op::Const => cursor.func.constant(I32, inst.constant_bits()),
        Op::Zext | Op::Sext => inst.arg(0),
        _ => cursor.convert(Op::Wrap, I32, value),
    }
}
