//! Adds instructions to a function that is in SSA form already.

use crate::{Block, CallSite, Edge, Function, Inst, Op, Position, Type, Typing, Value, ValueList};

/// Appends instructions to a block.
pub struct Cursor<'a> {
    pub func: &'a mut Function,
    pub block: Block,
    pub position: Position,
}

impl Cursor<'_> {
    pub fn push(&mut self, inst: Inst) -> Value {
        self.func.append(self.block, inst, self.position)
    }

    pub fn convert(&mut self, op: Op, to: Type, operand: Value) -> Value {
        self.push(Inst::new(op, to, &[operand]))
    }

    pub fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        let ty = if op.info().typing == Typing::IntCompare { Type::I32 } else { self.func.ty(left) };
        self.push(Inst::new(op, ty, &[left, right]))
    }

    pub fn binary_constant(&mut self, op: Op, left: Value, right: i64) -> Value {
        let right = self.func.constant(self.func.ty(left), right);
        self.binary(op, left, right)
    }

    /// Returns the results.
    pub fn call(&mut self, site: CallSite, operands: &[Value]) -> ValueList {
        let signature = site.signature.clone();
        let call = self.func.call_inst(Op::Call, site, operands);
        let call = self.push(call);
        (0..).zip(&signature.results).map(|(index, &ty)| self.push(Inst::result(call, index, ty))).collect()
    }

    pub fn jump(&mut self, edge: impl Into<Edge>) {
        self.push(Inst::new(Op::Jump, Type::Void, &[]));
        self.func[self.block].edges.push(edge.into());
    }

    pub fn branch(&mut self, condition: Value, taken: impl Into<Edge>, otherwise: impl Into<Edge>) {
        self.push(Inst::new(Op::Branch, Type::Void, &[condition]));
        self.func[self.block].edges.extend([taken.into(), otherwise.into()]);
    }

    pub fn keep(&mut self, value: Value) {
        self.func[self.block].insts.push(value);
    }

    /// Replaces each of an instruction's operands, and the arguments on its edges.
    pub fn map_uses(&mut self, user: Value, mut map: impl FnMut(&mut Self, Value) -> Value) {
        for index in 0..self.func.operands(user).len() {
            self.func.operands_mut(user)[index] = map(self, self.func.operands(user)[index]);
        }
        if self.func[user].op.is_terminator() {
            let mut edges = std::mem::take(&mut self.func[self.block].edges);
            edges.iter_mut().flat_map(|edge| &mut edge.args).for_each(|arg| *arg = map(self, *arg));
            self.func[self.block].edges = edges;
        }
    }
}
