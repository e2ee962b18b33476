//! Copies of instructions and blocks.

use aloop_ir::{Block, CallSite, Function, Inst, Op, Position, Repair, Type, Value, ValueList};

/// An instruction with all that it keeps in its function's side tables.
pub(crate) struct Detached {
    inst: Inst,
    site: Option<CallSite>,
    table: Vec<u32>,
    pub operands: ValueList,
    pub position: Position,
}

impl Detached {
    pub fn new(func: &Function, value: Value) -> Self {
        let inst = func[value];
        Self {
            inst,
            site: inst.op.is_call().then(|| func.call_site(value).clone()),
            table: if inst.op == Op::Switch { func.switch_table(value).to_vec() } else { Vec::new() },
            operands: ValueList::from_slice(func.operands(value)),
            position: func.position(value),
        }
    }

    pub fn append(self, func: &mut Function, block: Block) -> Value {
        let Self { mut inst, site, table, operands, position } = self;
        match (inst.op, site) {
            (op, Some(site)) => inst = func.call_inst(op, site, &operands),
            (Op::Return, _) => inst = func.return_inst(&operands),
            (Op::Switch, _) => inst = func.switch_inst(operands[0], table),
            _ => inst.args_mut().copy_from_slice(&operands),
        }
        func.append(block, inst, position)
    }
}

/// Whether blocks hold no call, and at most `limit` instructions.
pub(crate) fn is_small(func: &Function, blocks: &[Block], limit: usize) -> bool {
    let mut insts = blocks.iter().flat_map(|&block| &func[block].insts);
    insts
        .by_ref()
        .take(limit)
        .all(|&value| !matches!(func[value].op, Op::Result | Op::Caught) && !func[value].op.is_call())
        && insts.next().is_none()
}

/// Copies a block that [`is_small`], all but its terminator. Until `repair` runs, the copy uses the original's values.
pub(crate) fn copy_body(func: &mut Function, repair: &mut Repair, block: Block) -> Block {
    let copy = func.add_block();
    for param in func[block].params.clone() {
        let twin = func.add_param(copy, func.ty(param));
        repair.note_copy(func, param, twin);
    }
    for index in 0..func[block].insts.len() - 1 {
        let value = func[block].insts[index];
        let twin = func.append(copy, func[value], func.position(value));
        if func.ty(value) != Type::Void {
            repair.note_copy(func, value, twin);
        }
    }
    copy
}

/// Like [`copy_body`], with the terminator and its edges.
pub(crate) fn copy_block(func: &mut Function, repair: &mut Repair, block: Block) -> Block {
    let copy = copy_body(func, repair, block);
    Detached::new(func, func[block].terminator()).append(func, copy);
    func[copy].edges = func[block].edges.clone();
    copy
}
