//! Builds a function block by block, from mutable variables, and puts it into SSA form at the end.

mod dispatch;
mod repair;
mod ssa;

use std::ops::Range;
use std::sync::Arc;

pub use repair::Repair;

use crate::{
    Access, Block, CallSite, Convention, Edge, Function, Inst, Lane, Op, Position, Signature, Table, TrapCode, Type,
    Typing, Value, ValueList, handle,
};

handle! {
    /// A mutable variable. It is zero until it is set.
    pub Variable, "var"
}

#[derive(Clone, Copy, Debug)]
struct VariableData {
    ty: Type,
    /// The last block that read or wrote it, and its value there.
    block: Option<Block>,
    value: Value,
    /// The index of that block's write in `Variables::events`.
    write: Option<u32>,
    /// Whether some block reads it before writing it.
    crosses_blocks: bool,
}

/// A block's first read of a variable that it has not written, or its last write to one.
#[derive(Clone, Copy, Debug)]
struct Event {
    variable: Variable,
    /// The value written, or a placeholder for the value read.
    value: Value,
    is_write: bool,
}

#[derive(Debug, Default)]
struct Variables {
    data: Table<Variable, VariableData>,
    events: Vec<Event>,
    events_of_block: Table<Block, Range<u32>>,
}

impl Variables {
    #[inline]
    fn events(&self, block: Block) -> &[Event] {
        self.events_of_block.get(block).map_or(&[], |range| &self.events[range.start as usize..range.end as usize])
    }
}

/// Blocks may be made and filled in any order, but each is filled in one go, up to its terminator.
///
/// One builder serves many functions in turn and keeps its allocations.
#[derive(Debug)]
pub struct Builder {
    /// The function so far. Its blocks, parameters, slots and constants are made directly.
    pub func: Function,
    /// The position that new instructions get.
    pub position: Position,
    current: Option<Block>,
    variables: Variables,
    construction: ssa::Construction,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new("", Arc::new(Signature::new([], [], Convention::Internal)))
    }
}

impl Builder {
    /// Starts in the entry block.
    pub fn new(name: &str, signature: Arc<Signature>) -> Self {
        let mut builder = Self {
            func: Function::new(name, signature),
            position: Position::default(),
            current: None,
            variables: Variables::default(),
            construction: ssa::Construction::default(),
        };
        builder.switch_to(Function::ENTRY);
        builder
    }

    /// Discards the function and starts another in its entry block.
    pub fn restart(&mut self, name: &str, signature: Arc<Signature>) {
        self.func.reset(signature);
        name.clone_into(&mut self.func.name);
        self.position = Position::default();
        self.current = None;
        self.variables.data.clear();
        self.variables.events.clear();
        self.variables.events_of_block.clear();
        self.switch_to(Function::ENTRY);
    }

    /// Replaces the variables by values and block parameters. Every reachable block must have its terminator.
    pub fn finish(&mut self) -> &mut Function {
        debug_assert!(self.current.is_none(), "the last block has no terminator");
        if self.variables.data.values().iter().any(|variable| variable.crosses_blocks) {
            let threaded = dispatch::thread(&mut self.func, &self.variables);
            self.construction.run(&mut self.func, &self.variables);
            if threaded {
                dispatch::skip_empty_blocks(&mut self.func);
            }
        }
        &mut self.func
    }

    /// Like [`Builder::finish`], but threads no jump, so any block may use a value that a dispatcher read.
    pub fn into_function(mut self) -> Function {
        if self.variables.data.values().iter().any(|variable| variable.crosses_blocks) {
            self.construction.run(&mut self.func, &self.variables);
        }
        self.func
    }

    /// The block being filled; none after a terminator.
    #[inline]
    pub fn current_block(&self) -> Option<Block> {
        self.current
    }

    #[inline]
    fn open_block(&self) -> Block {
        self.current.expect("a terminator is followed by a switch to another block")
    }

    /// Starts to fill an empty block.
    pub fn switch_to(&mut self, block: Block) {
        debug_assert!(self.current.is_none() && self.func[block].insts.is_empty());
        self.current = Some(block);
        let start = self.variables.events.len() as u32;
        self.variables.events_of_block.resize(self.func.blocks.len(), 0..0);
        self.variables.events_of_block[block] = start..start;
    }

    pub fn variable(&mut self, ty: Type) -> Variable {
        let data = VariableData { ty, block: None, value: Value::default(), write: None, crosses_blocks: false };
        self.variables.data.push(data)
    }

    #[inline]
    pub fn get(&mut self, variable: Variable) -> Value {
        let data = &mut self.variables.data[variable];
        if data.block != self.current {
            let value = self.func.create(Inst::new(Op::Param, data.ty, &[]), Position::default());
            *data = VariableData { ty: data.ty, block: self.current, value, write: None, crosses_blocks: true };
            self.variables.events.push(Event { variable, value, is_write: false });
        }
        data.value
    }

    #[inline]
    pub fn set(&mut self, variable: Variable, value: Value) {
        let Variables { data, events, .. } = &mut self.variables;
        let data = &mut data[variable];
        match data.write {
            Some(write) if data.block == self.current => events[write as usize].value = value,
            _ => {
                data.write = Some(events.len() as u32);
                events.push(Event { variable, value, is_write: true });
            }
        }
        data.block = self.current;
        data.value = value;
    }

    #[inline]
    pub fn push(&mut self, inst: Inst) -> Value {
        self.func.append(self.open_block(), inst, self.position)
    }

    /// An operation whose result has its operand's type.
    #[inline]
    pub fn unary(&mut self, op: Op, operand: Value) -> Value {
        self.convert(op, self.func.ty(operand), operand)
    }

    #[inline]
    pub fn convert(&mut self, op: Op, to: Type, operand: Value) -> Value {
        self.push(Inst::new(op, to, &[operand]))
    }

    /// A comparison, or an operation whose result has its first operand's type.
    #[inline]
    pub fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        let compares = matches!(op.info().typing, Typing::IntCompare | Typing::FloatCompare);
        let ty = if compares { Type::I32 } else { self.func.ty(left) };
        self.push(Inst::new(op, ty, &[left, right]))
    }

    /// [`Builder::binary`] with a constant on the right.
    #[inline]
    pub fn binary_constant(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.func.constant(self.func.ty(left), right);
        self.binary(op, left, right)
    }

    pub fn select(&mut self, condition: Value, chosen: Value, otherwise: Value) -> Value {
        self.push(Inst::new(Op::Select, self.func.ty(chosen), &[condition, chosen, otherwise]))
    }

    /// A vector operation other than `vextract` and `vinsert`. `lane` is ignored by those that have none.
    pub fn vector(&mut self, op: Op, lane: Lane, operands: &[Value]) -> Value {
        let ty = if op.info().typing == Typing::VectorTest { Type::I32 } else { Type::V128 };
        let inst = Inst::new(op, ty, operands);
        self.push(if op.has_lane() { inst.with_lane(lane) } else { inst })
    }

    pub fn extract_lane(&mut self, lane: Lane, index: u8, vector: Value) -> Value {
        self.push(Inst::new(Op::VExtract, lane.scalar(), &[vector]).with_lane(lane).with_lane_index(index))
    }

    pub fn insert_lane(&mut self, lane: Lane, index: u8, vector: Value, scalar: Value) -> Value {
        self.push(Inst::new(Op::VInsert, Type::V128, &[vector, scalar]).with_lane(lane).with_lane_index(index))
    }

    #[inline]
    pub fn load(&mut self, op: Op, ty: Type, address: Value, offset: i32, access: Access) -> Value {
        self.push(Inst::load(op, ty, address, offset, access))
    }

    #[inline]
    pub fn store(&mut self, op: Op, address: Value, value: Value, offset: i32, access: Access) {
        self.push(Inst::store(op, address, value, offset, access));
    }

    /// An atomic access, whose first operand is the address.
    pub fn atomic(&mut self, op: Op, lane: Lane, operands: &[Value]) -> Value {
        let ty = if op == Op::AtomicStore { Type::Void } else { lane.scalar() };
        self.push(Inst::new(op, ty, operands).with_lane(lane))
    }

    pub fn trap_if(&mut self, condition: Value, code: TrapCode) {
        self.push(Inst::trap_if(condition, code));
    }

    /// Returns the results. See [`Op::Call`] for the operands.
    pub fn call(&mut self, site: CallSite, operands: &[Value]) -> ValueList {
        let inst = self.func.call_inst(Op::Call, site, operands);
        let call = self.push(inst);
        self.results(call)
    }

    /// A call that, if it throws, goes to `handler`, whose one parameter gets the thrown i64. Building goes on in a
    /// new block, where the call has returned.
    pub fn try_call(&mut self, site: CallSite, operands: &[Value], handler: Block) -> ValueList {
        let (returned, landing) = (self.func.add_block(), self.func.add_block());
        let inst = self.func.call_inst(Op::TryCall, site, operands);
        let call = self.terminate(inst, [returned.into(), Edge::from(landing).unlikely()]);
        self.switch_to(landing);
        let thrown = self.push(Inst::new(Op::Caught, Type::I64, &[]));
        self.jump(Edge::new(handler, &[thrown]));
        self.switch_to(returned);
        self.results(call)
    }

    fn results(&mut self, call: Value) -> ValueList {
        let count = self.func.call_site(call).signature.results.len();
        let result = |index: usize| {
            let ty = self.func.call_site(call).signature.results[index];
            self.push(Inst::result(call, index as u32, ty))
        };
        (0..count).map(result).collect()
    }

    #[inline]
    fn terminate(&mut self, inst: Inst, edges: impl IntoIterator<Item = Edge>) -> Value {
        let block = self.open_block();
        let value = self.push(inst);
        self.func[block].edges.extend(edges);
        self.variables.events_of_block[block].end = self.variables.events.len() as u32;
        self.current = None;
        value
    }

    pub fn jump(&mut self, edge: impl Into<Edge>) {
        self.terminate(Inst::new(Op::Jump, Type::Void, &[]), [edge.into()]);
    }

    pub fn branch(&mut self, condition: Value, taken: impl Into<Edge>, otherwise: impl Into<Edge>) {
        self.terminate(Inst::new(Op::Branch, Type::Void, &[condition]), [taken.into(), otherwise.into()]);
    }

    /// `table` holds indices into `edges`, and names each at least once. Its last entry is the default.
    pub fn switch(&mut self, index: Value, table: Vec<u32>, edges: impl IntoIterator<Item = Edge>) {
        let inst = self.func.switch_inst(index, table);
        self.terminate(inst, edges);
    }

    pub fn ret(&mut self, results: &[Value]) {
        let inst = self.func.return_inst(results);
        self.terminate(inst, []);
    }

    pub fn trap(&mut self, code: TrapCode) {
        self.terminate(Inst::trap(code), []);
    }

    pub fn tail_call(&mut self, site: CallSite, operands: &[Value]) {
        let inst = self.func.call_inst(Op::TailCall, site, operands);
        self.terminate(inst, []);
    }
}
