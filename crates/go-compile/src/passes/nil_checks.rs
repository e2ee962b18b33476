//! The optimizer sees plain tests for nil, which it can remove and move. Afterwards they take the form of the target.

use aloop_ir::{Access, CallSite, Cursor, Edge, Function, Inst, Op, TrapCode, Type as Machine, Value};

use crate::body::MEMORY;

/// The runtime takes a fault below this address for a nil pointer.
const UNMAPPED_BYTES: i32 = 4096;

/// For WebAssembly. Unless `keeps_lines`, a function's traps with one code share one call of `failure`.
pub fn as_branches(func: &mut Function, code: TrapCode, failure: &CallSite, keeps_lines: bool) {
    let mut shared = None;
    for mut block in func.blocks.keys() {
        let (insts, edges) = (std::mem::take(&mut func[block].insts), std::mem::take(&mut func[block].edges));
        for value in insts {
            if func[value].op != Op::TrapIf || func[value].trap_code() != code {
                func[block].insts.push(value);
                continue;
            }
            let (position, is_nil, next) = (func.position(value), func[value].arg(0), func.add_block());
            let failed = shared.filter(|_| !keeps_lines).unwrap_or_else(|| {
                let mut cursor = Cursor { block: func.add_block(), func, position };
                cursor.call(failure.clone(), &[]);
                cursor.push(Inst::trap(TrapCode::Unreachable));
                cursor.block
            });
            Cursor { func, block, position }.branch(is_nil, Edge::from(failed).unlikely(), next);
            (shared, block) = (Some(failed), next);
        }
        // The optimizer has found that a pointer is always nil.
        if let Some(&last) = func[block].insts.last().filter(|&&last| func[last] == Inst::trap(code)) {
            func[block].insts.pop();
            let mut cursor = Cursor { position: func.position(last), func, block };
            cursor.call(failure.clone(), &[]);
            cursor.push(Inst::trap(TrapCode::Unreachable));
        }
        func[block].edges = edges;
    }
}

/// Natively, nothing is mapped at low addresses. So each test is merged with the access that follows it, or else becomes
/// a load of its own.
pub fn as_faults(func: &mut Function) {
    let mut dropped = Vec::new();
    for block in func.blocks.keys() {
        let mut insts = std::mem::take(&mut func[block].insts);
        let mut index = 0;
        while let Some(&value) = insts.get(index) {
            index += 1;
            let Some(pointer) = tested_pointer(func, value) else { continue };
            dropped.push(func[value].arg(0));
            if let Some(access) = first_access(func, &insts[index..], pointer) {
                func[access] = with_access(func[access], MEMORY.trapping(TrapCode::NullReference));
                func.set_position(access, func.position(value));
                index -= 1;
                insts.remove(index);
            } else {
                func[value] =
                    Inst::load(Op::Load8U, Machine::I32, pointer, 0, MEMORY.trapping(TrapCode::NullReference));
            }
        }
        func[block].insts = insts;
    }
    remove_unused(func, &dropped);
}

/// Gives each access a site, so that a fault in any can become a panic.
pub fn expect_faults(func: &mut Function) {
    for value in (0..func.value_count() as u32).map(Value) {
        let (inst, trapping) = (func[value], MEMORY.trapping(TrapCode::NullReference));
        if (inst.op.is_load() || inst.op.is_store()) && inst.access() == MEMORY && !func[inst.arg(0)].op.is_constant() {
            func[value] = with_access(inst, trapping);
        }
    }
}

fn with_access(inst: Inst, access: Access) -> Inst {
    match inst.op.is_load() {
        true => Inst::load(inst.op, inst.ty, inst.arg(0), inst.offset(), access),
        false => Inst::store(inst.op, inst.arg(0), inst.arg(1), inst.offset(), access),
    }
}

fn tested_pointer(func: &Function, value: Value) -> Option<Value> {
    let inst = &func[value];
    let test =
        &func[*inst.args().first().filter(|_| inst.op == Op::TrapIf && inst.trap_code() == TrapCode::NullReference)?];
    let is_null = |value: Value| func[value].op == Op::Const && func[value].constant_bits() == 0;
    (test.op == Op::Eq && is_null(test.arg(1)) && func.ty(test.arg(0)) != Machine::I32).then(|| test.arg(0))
}

/// The access through a pointer that comes before anything else that could be seen or could fault.
fn first_access(func: &Function, insts: &[Value], pointer: Value) -> Option<Value> {
    let next = *insts.iter().find(|&&value| !func[value].op.is_pure())?;
    let inst = &func[next];
    let accesses = (inst.op.is_load() || inst.op.is_store()) && inst.arg(0) == pointer;
    (accesses && (0..UNMAPPED_BYTES - 16).contains(&inst.offset())).then_some(next)
}

fn remove_unused(func: &mut Function, candidates: &[Value]) {
    if candidates.is_empty() {
        return;
    }
    let mut is_unused = aloop_ir::Table::filled(func.value_count(), false);
    candidates.iter().for_each(|&value| is_unused[value] = true);
    for block in func.blocks.values() {
        let operands = block.insts.iter().flat_map(|&value| func.operands(value));
        operands.chain(block.edges.iter().flat_map(|edge| &edge.args)).for_each(|&used| is_unused[used] = false);
    }
    func.blocks.values_mut().iter_mut().for_each(|block| block.insts.retain(|value| !is_unused[*value]));
}
