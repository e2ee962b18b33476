//! Throwing and catching.
//!
//! Each call in a `try_table` may land in one dispatch block, which compares the exception's tag with those of the
//! catch clauses. If none matches, it goes on to the dispatch block of the enclosing `try_table`, or throws again.

use aloop_ir::{Access, Block, Edge, Op, TrapCode, Type, Value, ValueList};
use wasmparser::{Catch, TryTable};

use super::control::FrameKind;
use super::{Translator, region};
use crate::abi::{Request, VALUE_BYTES, exception_record};

pub(super) struct Handler {
    catches: Vec<Catch>,
    /// Made when something in the `try_table` can throw. Its parameter is the exception.
    dispatch: Option<Block>,
}

impl Translator<'_> {
    pub(super) fn begin_try(&mut self, table: TryTable) {
        if table.catches.is_empty() {
            self.begin(FrameKind::Block, table.ty);
        } else {
            self.begin(FrameKind::Try, table.ty);
            self.handlers.push(Handler { catches: table.catches, dispatch: None });
        }
    }

    /// The block that catches what is thrown here.
    #[inline]
    pub(super) fn dispatch_block(&mut self) -> Option<Block> {
        Some(*self.handlers.last_mut()?.dispatch.get_or_insert_with(|| {
            let block = self.builder.func.add_block();
            self.builder.func.add_param(block, Type::I64);
            block
        }))
    }

    pub(super) fn handler_is_used(&self) -> bool {
        self.handlers.last().is_some_and(|handler| handler.dispatch.is_some())
    }

    /// Fills the dispatch block of the `try_table` whose frame has just ended.
    pub(super) fn end_handler(&mut self) {
        let Some(Handler { catches, dispatch: Some(dispatch) }) = self.handlers.pop() else { return };
        self.builder.switch_to(dispatch);
        let exception = self.builder.func[dispatch].params[0];
        for catch in catches {
            let (tag, label, takes_reference) = match catch {
                Catch::One { tag, label } => (Some(tag), label, false),
                Catch::OneRef { tag, label } => (Some(tag), label, true),
                Catch::All { label } => (None, label, false),
                Catch::AllRef { label } => (None, label, true),
            };
            let next = tag.map(|tag| self.go_on_if_tagged(exception, tag));
            let mut values = tag.map(|tag| self.payload(exception, tag)).unwrap_or_default();
            values.extend(takes_reference.then_some(exception));
            let target = self.label(label);
            self.builder.jump(Edge::new(target, &values));
            let Some(next) = next else { return };
            self.builder.switch_to(next);
        }
        self.raise(exception);
    }

    /// Returns the block where an exception with another tag goes.
    fn go_on_if_tagged(&mut self, exception: Value, tag: u32) -> Block {
        let access = Access::new(region::EXCHANGE);
        let actual = self.builder.load(Op::Load, Type::I32, exception, exception_record::TAG, access);
        let wanted = self.fixed_field(Type::I32, self.layout.tag(tag));
        let matches = self.builder.binary(Op::Eq, actual, wanted);
        let (caught, next) = (self.new_block(), self.new_block());
        self.builder.branch(matches, caught, next);
        self.builder.switch_to(caught);
        next
    }

    fn payload(&mut self, exception: Value, tag: u32) -> ValueList {
        let types = &self.info.types[self.info.tags[tag as usize] as usize].params;
        let offsets = (exception_record::PAYLOAD..).step_by(VALUE_BYTES);
        let access = Access::new(region::EXCHANGE);
        types.iter().zip(offsets).map(|(ty, at)| self.builder.load(Op::Load, ty.ir(), exception, at, access)).collect()
    }

    pub(super) fn throw(&mut self, tag: u32) {
        let count = self.info.types[self.info.tags[tag as usize] as usize].params.len();
        let mut operands = ValueList::from_elem(self.constant(Type::I64, tag.into()), 1);
        operands.extend(self.stack.drain(self.stack.len() - count..));
        let exception = self.request(Request::NewException, &operands);
        self.raise(exception);
    }

    pub(super) fn throw_ref(&mut self) {
        let exception = self.pop();
        self.trap_if_null(exception);
        self.raise(exception);
    }

    fn raise(&mut self, exception: Value) {
        if let Some(dispatch) = self.dispatch_block() {
            self.builder.jump(Edge::new(dispatch, &[exception]));
        } else {
            self.request(Request::Throw, &[exception]);
            self.builder.trap(TrapCode::Unreachable);
        }
    }
}
