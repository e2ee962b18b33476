//! Small changes to a function that is optimized already.

use aloop_ir::Type::I32;
use aloop_ir::{Block, Cursor, Edge, Function, Inst, Op, Position, Symbol, Value};

use crate::body::BOOKKEEPING;

pub fn at_end(func: &mut Function, block: Block) -> Cursor<'_> {
    Cursor { func, block, position: Position::default() }
}

/// Moves a block's instructions and edges to a new one.
pub fn split_off(func: &mut Function, block: Block) -> Block {
    let body = func.add_block();
    (func[body].insts, func[body].edges) =
        (std::mem::take(&mut func[block].insts), std::mem::take(&mut func[block].edges));
    body
}

/// Takes its terminator away.
pub fn reopen(func: &mut Function, block: Block) -> (Cursor<'_>, Vec<Edge>) {
    func[block].insts.pop();
    let edges = std::mem::take(&mut func[block].edges).into_vec();
    (at_end(func, block), edges)
}

pub fn get(cursor: &mut Cursor<'_>, global: Symbol) -> Value {
    let address = cursor.func.symbol_address(global);
    cursor.push(Inst::load(Op::Load, I32, address, 0, BOOKKEEPING))
}

pub fn set(cursor: &mut Cursor<'_>, global: Symbol, value: Value) {
    let address = cursor.func.symbol_address(global);
    cursor.push(Inst::store(Op::Store, address, value, 0, BOOKKEEPING));
}
