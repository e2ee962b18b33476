//! One instruction in 16 bytes.

use crate::{Access, Lane, Op, Slot, Symbol, TrapCode, Type, handle};

handle! {
    /// An instruction, and the value that it yields.
    pub Value, "v"
}

/// An operation with its operands and immediates. Unused fields are zero, so equal instructions compare equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    pub op: Op,
    /// The type of the result.
    pub ty: Type,
    pub(crate) detail: u16,
    /// The operands, then any immediates.
    pub(crate) words: [Value; 3],
}

const _: () = assert!(size_of::<Inst>() == 16);

impl std::hash::Hash for Inst {
    #[inline]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        let head = self.op as u64 | (self.ty as u64) << 8 | u64::from(self.detail) << 16;
        state.write_u64(head | u64::from(self.words[2].0) << 32);
        state.write_u64(u64::from(self.words[0].0) | u64::from(self.words[1].0) << 32);
    }
}

impl Inst {
    #[inline]
    pub(crate) fn raw(op: Op, ty: Type, detail: u16, words: [u32; 3]) -> Self {
        Self { op, ty, detail, words: [Value(words[0]), Value(words[1]), Value(words[2])] }
    }

    /// An operation that has only operands.
    #[inline]
    pub fn new(op: Op, ty: Type, operands: &[Value]) -> Self {
        debug_assert_eq!(operands.len(), usize::from(op.info().arity), "operands of {op}");
        let word = |index: usize| operands.get(index).copied().unwrap_or_default();
        Self { op, ty, detail: 0, words: [word(0), word(1), word(2)] }
    }

    #[inline]
    pub fn with_lane(self, lane: Lane) -> Self {
        Self { detail: self.detail & 0xff00 | lane as u16, ..self }
    }

    /// Sets the lane that `vextract` or `vinsert` works on.
    #[inline]
    pub fn with_lane_index(self, index: u8) -> Self {
        Self { detail: self.detail & 0xff | u16::from(index) << 8, ..self }
    }

    #[inline]
    pub fn load(op: Op, ty: Type, address: Value, offset: i32, access: Access) -> Self {
        Self::raw(op, ty, access.0, [address.0, 0, offset as u32])
    }

    #[inline]
    pub fn store(op: Op, address: Value, value: Value, offset: i32, access: Access) -> Self {
        Self::raw(op, Type::Void, access.0, [address.0, value.0, offset as u32])
    }

    pub fn trap(code: TrapCode) -> Self {
        Self::raw(Op::Trap, Type::Void, code as u16, [0; 3])
    }

    pub fn trap_if(condition: Value, code: TrapCode) -> Self {
        Self::raw(Op::TrapIf, Type::Void, code as u16, [condition.0, 0, 0])
    }

    pub fn thread_address(symbol: Symbol) -> Self {
        Self::raw(Op::ThreadAddress, Type::I64, 0, [0, 0, symbol.0])
    }

    pub fn result(call: Value, index: u32, ty: Type) -> Self {
        Self::raw(Op::Result, ty, 0, [call.0, 0, index])
    }

    /// The operands, unless they are in a list: see [`Function::operands`](crate::Function::operands).
    #[inline]
    pub fn args(&self) -> &[Value] {
        &self.words[..usize::from(self.op.info().arity)]
    }

    #[inline]
    pub fn args_mut(&mut self) -> &mut [Value] {
        &mut self.words[..usize::from(self.op.info().arity)]
    }

    #[inline]
    pub fn arg(&self, index: usize) -> Value {
        debug_assert!(index < self.args().len(), "operand {index} of {}", self.op);
        self.words[index]
    }

    /// The canonical bits of a `const`.
    #[inline]
    pub fn constant_bits(&self) -> i64 {
        (u64::from(self.words[0].0) | u64::from(self.words[1].0) << 32) as i64
    }

    #[inline]
    pub fn lane(&self) -> Lane {
        Lane::ALL[usize::from(self.detail & 0xff)]
    }

    #[inline]
    pub fn lane_index(&self) -> u8 {
        (self.detail >> 8) as u8
    }

    #[inline]
    pub fn access(&self) -> Access {
        Access(self.detail)
    }

    /// The constant that a load or store adds to its address.
    #[inline]
    pub fn offset(&self) -> i32 {
        self.words[2].0 as i32
    }

    pub fn trap_code(&self) -> TrapCode {
        TrapCode::ALL[usize::from(self.detail)]
    }

    pub fn result_index(&self) -> u32 {
        self.words[2].0
    }

    pub fn symbol(&self) -> Symbol {
        Symbol(self.words[2].0)
    }

    pub fn slot(&self) -> Slot {
        Slot(self.words[2].0)
    }
}
