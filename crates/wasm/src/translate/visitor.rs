//! Takes instructions from the decoder. The commonest few, which are most of any module, skip the general table.

use aloop_ir::{Op, Type};
use wasmparser::{FrameKind, FrameStack, Operator, VisitOperator, VisitSimdOperator};

use super::Translator;
use crate::error::Result;

macro_rules! shortcut {
    ($this:ident, LocalGet $index:ident) => { $this.local_get($index) };
    ($this:ident, LocalSet $index:ident) => { $this.local_set($index) };
    ($this:ident, LocalTee $index:ident) => { $this.local_tee($index) };
    ($this:ident, I32Const $value:ident) => { $this.push_constant(Type::I32, $value.into()) };
    ($this:ident, I64Const $value:ident) => { $this.push_constant(Type::I64, $value) };
    ($this:ident, I32Add) => { $this.binary(Op::Add) };
    ($this:ident, $op:ident $($arg:ident)*) => { $this.operator(Operator::$op { $($arg),* })? };
}

macro_rules! translate {
    ($(@$proposal:ident $op:ident $({ $($arg:ident: $ty:ty),* })? => $visit:ident ($($arity:tt)*))*) => {
        $(#[inline]
        fn $visit(&mut self $($(, $arg: $ty)*)?) -> Result<()> {
            match self.builder.current_block() {
                Some(_) => shortcut!(self, $op $($($arg)*)?),
                None => self.unreachable_operator(Operator::$op { $($($arg),*)? }),
            }
            Ok(())
        })*
    };
}

impl<'a> VisitOperator<'a> for Translator<'_> {
    type Output = Result<()>;

    fn simd_visitor(&mut self) -> Option<&mut dyn VisitSimdOperator<'a, Output = Self::Output>> {
        Some(self)
    }

    wasmparser::for_each_visit_operator!(translate);
}

impl VisitSimdOperator<'_> for Translator<'_> {
    wasmparser::for_each_visit_simd_operator!(translate);
}

/// The decoder asks only to check that an `else` is in an `if`, which validation has done.
impl FrameStack for Translator<'_> {
    #[inline]
    fn current_frame(&self) -> Option<FrameKind> {
        Some(FrameKind::If)
    }
}
