//! Values in interfaces: putting them in, testing their types and taking them out.

use aloop_go::types::Type;
use aloop_ir::{Op, Type as Machine, Value};

use super::{Body, MEMORY, Operand};
use crate::world::{ITAB_TYPE_AT, Note};

impl Body<'_, '_> {
    pub(super) fn make_interface(&mut self, operand: &Operand, to: Type) -> Operand {
        let (word, shape) = (self.world.dynamic_word(operand.ty, to), self.world.shapes.of(operand.ty));
        let data = match shape.leaves() {
            Some(_) if shape.is_direct() => operand.first(),
            Some([only]) if only.scalar.machine().is_int() && only.offset == 0 && shape.size <= 8 => {
                let bits = self.widen(&Operand::new(Type::UINT, operand.values()));
                self.noted_runtime("boxWord", &[bits], Some(Note::Box))[0]
            }
            _ => {
                let address = self.allocate(operand.ty);
                self.store(address, 0, operand);
                address
            }
        };
        Operand::new(to, &[self.builder.func.symbol_address(word), data])
    }

    /// The descriptor of what an interface holds, as an i64, or zero.
    pub(super) fn dynamic_type(&mut self, operand: &Operand) -> Value {
        let word = operand.first();
        if self.world.interface_methods(operand.ty).is_empty() {
            return word;
        }
        let is_set = self.op_with(Op::Ne, word, 0);
        self.choose((is_set, false), [word], |body| {
            [body.builder.load(Op::Load, Machine::I64, word, ITAB_TYPE_AT, MEMORY.constant())]
        })[0]
    }

    /// The first word of an interface that holds a dynamic type. It is zero if the type lacks a method.
    fn word_for(&mut self, dynamic: Value, interface: Type) -> Value {
        if self.world.interface_methods(interface).is_empty() {
            return dynamic;
        }
        let descriptor = self.descriptor(self.store.underlying(interface));
        self.runtime("itabFor", &[descriptor, dynamic])[0]
    }

    pub(super) fn change_interface(&mut self, operand: &Operand, to: Type) -> Operand {
        if self.store.underlying(operand.ty) == self.store.underlying(to) {
            return operand.clone().retyped(to);
        }
        let dynamic = self.dynamic_type(operand);
        Operand::new(to, &[self.word_for(dynamic, to), operand.values()[1]])
    }

    /// Whether a dynamic type is, or implements, a type. If it is an interface, this also gives its first word.
    pub(super) fn type_test(&mut self, dynamic: Value, ty: Type) -> (Value, Value) {
        if self.store.is_interface(ty) {
            let word = self.word_for(dynamic, ty);
            return (self.op_with(Op::Ne, word, 0), word);
        }
        let descriptor = self.descriptor(ty);
        (self.op(Op::Eq, dynamic, descriptor), descriptor)
    }

    /// What an interface holds, after [`Body::type_test`] has passed.
    pub(super) fn unwrap(&mut self, operand: &Operand, ty: Type, word: Value) -> Operand {
        let data = operand.values()[1];
        match () {
            () if self.store.is_interface(ty) => Operand::new(ty, &[word, data]),
            () if self.world.shapes.of(ty).is_direct() => Operand::new(ty, &[data]),
            () => self.load(ty, data, 0, MEMORY),
        }
    }

    pub(super) fn assertion(&mut self, operand: &Operand, ty: Type) -> Operand {
        let dynamic = self.dynamic_type(operand);
        let (holds, word) = self.type_test(dynamic, ty);
        let operands = [dynamic, self.descriptor(ty), self.descriptor(operand.ty)];
        self.check(holds, "panicAssertion", &operands);
        self.unwrap(operand, ty, word)
    }

    pub(super) fn try_assertion(&mut self, operand: &Operand, ty: Type) -> [Operand; 2] {
        let dynamic = self.dynamic_type(operand);
        let (holds, word) = self.type_test(dynamic, ty);
        [self.or_zero(holds, ty, |body| body.unwrap(operand, ty, word)), Operand::new(Type::BOOL, &[holds])]
    }

    pub(super) fn or_zero(&mut self, holds: Value, ty: Type, value: impl FnOnce(&mut Self) -> Operand) -> Operand {
        let (result, zero) = (self.scratch(ty), self.zero(ty));
        self.write(result.clone(), zero);
        self.when(holds, false, |body| {
            let value = value(body);
            body.write(result.clone(), value);
        });
        self.read(result)
    }
}
