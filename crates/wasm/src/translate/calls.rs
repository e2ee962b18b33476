//! Calls of every kind, and requests to the runtime.

use std::sync::Arc;

use aloop_ir::{
    Access, Builder, CallSite, Callee, Convention, Op, Signature, StackSlot, Symbol, TrapCode, Type, Value,
};

use super::{Translator, region};
use crate::abi::{Request, VALUE_BYTES, function_record, request_record};
use crate::decode::FrozenTable;
use crate::types::TypeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CallKind {
    Plain,
    Tail,
}

/// What a call reaches.
#[derive(Clone, Copy)]
enum Destination {
    Own(Symbol),
    /// The address of one of this instance's functions.
    OwnCode(Value),
    Foreign {
        code: Value,
        context: Value,
    },
}

impl Translator<'_> {
    pub(super) fn call(&mut self, kind: CallKind, function: u32) {
        let destination = match function.checked_sub(self.info.imported.functions) {
            Some(defined) => Destination::Own(Symbol(defined)),
            None => {
                let record = self.layout.function(function);
                let code = self.fixed_field(Type::I64, record + function_record::CODE);
                Destination::Foreign { code, context: self.fixed_field(Type::I64, record + function_record::CONTEXT) }
            }
        };
        self.emit_call(kind, self.info.functions[function as usize], destination);
    }

    pub(super) fn call_ref(&mut self, kind: CallKind, ty: TypeId) {
        let record = self.pop();
        let code = self.record_field(record, Type::I64, function_record::CODE, true);
        let context = self.record_field(record, Type::I64, function_record::CONTEXT, false);
        self.emit_call(kind, ty, Destination::Foreign { code, context });
    }

    pub(super) fn call_indirect(&mut self, kind: CallKind, ty: TypeId, table: u32) {
        let index = self.pop();
        let frozen = self.facts.frozen_tables[table as usize].as_ref();
        let known = frozen.and_then(|elements| self.known_element(elements, index, ty));
        let dispatch = self.facts.dispatch_tables.get(&(table, self.facts.type_classes[ty as usize]));
        let destination = if let Some(function) = known {
            Destination::Own(function)
        } else if let Some(&dispatch) = dispatch {
            let distance = self.element_distance(table, index);
            let context = self.builder.func.context();
            let address = self.builder.binary(Op::Add, context, distance);
            let (offset, access) = (self.layout.dispatch_tables[dispatch], Access::new(region::FIXED).constant());
            Destination::OwnCode(self.builder.load(Op::Load, Type::I64, address, offset, access))
        } else {
            let record = self.table_element(table, index);
            let actual = self.record_field(record, Type::I32, function_record::TYPE, true);
            let wanted = self.fixed_field(Type::I32, self.layout.type_id(ty));
            let differs = self.builder.binary(Op::Ne, actual, wanted);
            self.builder.trap_if(differs, TrapCode::SignatureMismatch);
            let code = self.record_field(record, Type::I64, function_record::CODE, false);
            if frozen.is_some() {
                Destination::OwnCode(code)
            } else {
                let context = self.record_field(record, Type::I64, function_record::CONTEXT, false);
                Destination::Foreign { code, context }
            }
        };
        self.emit_call(kind, ty, destination);
    }

    /// The function that a constant index names, if calling it does not trap.
    fn known_element(&self, elements: &FrozenTable, index: Value, ty: TypeId) -> Option<Symbol> {
        let index = usize::try_from(self.builder.func.int_constant(index)?).ok()?;
        (*elements.get(index)?).filter(|&function| self.facts.has_type(self.info, function, ty))
    }

    /// The first load through a function reference is also its test for null.
    fn record_field(&mut self, record: Value, ty: Type, offset: i32, may_be_null: bool) -> Value {
        let access = Access::new(region::FIXED).constant();
        let access = if may_be_null { access.trapping(TrapCode::NullFunction) } else { access };
        self.builder.load(Op::Load, ty, record, offset, access)
    }

    fn emit_call(&mut self, kind: CallKind, ty: TypeId, destination: Destination) {
        let signature = self.signature(ty);
        let (callee, code, context) = match destination {
            Destination::Own(symbol) => (Callee::Direct(symbol), None, None),
            Destination::OwnCode(code) => (Callee::Indirect, Some(code), None),
            Destination::Foreign { code, context } => (Callee::Indirect, Some(code), Some(context)),
        };
        let must_restore = self.facts.tail_calls_leave && kind == CallKind::Plain;
        let context = context.or_else(|| must_restore.then(|| self.builder.func.context()));
        let site = CallSite { switches_context: context.is_some(), ..CallSite::new(callee, signature) };
        let first = self.stack.len() - site.signature.params.len();
        self.stack.extend(context);
        self.stack.extend(code);
        self.call_with_stack(kind, site, first);
    }

    /// Replaces the operands from `first` on by the call's results.
    #[inline]
    pub(super) fn call_with_stack(&mut self, kind: CallKind, site: CallSite, first: usize) {
        if kind == CallKind::Tail {
            return self.builder.tail_call(site, &self.stack[first..]);
        }
        let results = match self.dispatch_block() {
            Some(handler) => self.builder.try_call(site, &self.stack[first..], handler),
            None => self.builder.call(site, &self.stack[first..]),
        };
        self.stack.truncate(first);
        self.stack.extend_from_slice(&results);
    }

    /// Has the runtime do some work, and returns its answer.
    pub(super) fn request(&mut self, request: Request, operands: &[Value]) -> Value {
        let slots = &mut self.builder.func.slots;
        let slot = *self.exchange.get_or_insert_with(|| slots.push(StackSlot::new(0, VALUE_BYTES as u32)));
        slots[slot].size = slots[slot].size.max((operands.len() * VALUE_BYTES) as u32);
        let exchange = self.builder.func.slot_address(slot);
        store_values(&mut self.builder, exchange, operands);
        emit_request(&mut self.builder, self.request_signature.clone(), self.layout.request, request, exchange)
    }

    /// A request whose operands are some immediates, then the top `N` operands as i64.
    pub(super) fn request_with<const N: usize>(&mut self, request: Request, immediates: &[u32]) -> Value {
        let mut operands: smallvec::SmallVec<[Value; 5]> =
            immediates.iter().map(|&immediate| self.constant(Type::I64, immediate.into())).collect();
        operands.extend(self.pop_many::<N>().map(|operand| self.widen(operand)));
        self.request(request, &operands)
    }
}

pub(super) fn request_signature() -> Arc<Signature> {
    Arc::new(Signature::new([Type::I64; 4], [Type::I64], Convention::C))
}

/// `record` is the offset of a [`request_record`] in the context.
pub(super) fn emit_request(
    builder: &mut Builder,
    signature: Arc<Signature>,
    record: i32,
    request: Request,
    exchange: Value,
) -> Value {
    let (context, access) = (builder.func.context(), Access::new(region::FIXED).constant());
    let [gate, subject, entry] = [request_record::GATE, request_record::SUBJECT, request_record::ENTRY]
        .map(|field| builder.load(Op::Load, Type::I64, context, record + field, access));
    let request = builder.func.constant(Type::I64, request as i64);
    builder.call(CallSite::new(Callee::Indirect, signature), &[gate, request, subject, exchange, entry])[0]
}

pub(super) fn store_values(builder: &mut Builder, exchange: Value, values: &[Value]) {
    for (&value, offset) in values.iter().zip((0..).step_by(VALUE_BYTES)) {
        builder.store(Op::Store, exchange, value, offset, Access::new(region::EXCHANGE));
    }
}

pub(super) fn load_values(builder: &mut Builder, exchange: Value, types: &[Type]) -> Vec<Value> {
    let load = |(&ty, offset)| builder.load(Op::Load, ty, exchange, offset, Access::new(region::EXCHANGE));
    types.iter().zip((0..).step_by(VALUE_BYTES)).map(load).collect()
}
