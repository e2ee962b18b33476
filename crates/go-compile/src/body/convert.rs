//! Conversions.

use aloop_go::types::{Basic, Type, TypeKind};
use aloop_ir::{Op, Type as Machine, Value};

use super::places::Place;
use super::{Body, Operand};
use crate::source::element_of;

impl Body<'_, '_> {
    /// A value as it is assigned to a type.
    pub(super) fn assigned(&mut self, operand: Operand, to: Type) -> Operand {
        match (self.store.is_interface(operand.ty), self.store.is_interface(to)) {
            _ if operand.ty == Type::UNTYPED_NIL => self.zero(to),
            (false, true) => self.make_interface(&operand, to),
            (true, true) => self.change_interface(&operand, to),
            _ => operand.retyped(to),
        }
    }

    pub(super) fn convert(&mut self, operand: Operand, to: Type) -> Operand {
        use TypeKind::{Array, Pointer, Slice};
        let (store, from) = (self.store, operand.ty);
        let holds_bytes = |ty| store.underlying(element_of(store, ty)) == Type::UINT8;
        let name = match (store.under(from), store.under(to)) {
            (&TypeKind::Basic(source), &TypeKind::Basic(target)) if source != target => {
                return self.convert_basic(&operand, source, target).retyped(to);
            }
            (Slice(_), TypeKind::Basic(_)) if holds_bytes(from) => "bytesToString",
            (Slice(_), TypeKind::Basic(_)) => "runesToString",
            (TypeKind::Basic(Basic::String), Slice(_)) if holds_bytes(to) => "stringToBytes",
            (TypeKind::Basic(Basic::String), Slice(_)) => "stringToRunes",
            (Slice(_), Pointer(array)) => return Operand::new(to, &[self.slice_as_array(&operand, *array)]),
            (Slice(_), Array { .. }) => {
                let address = self.slice_as_array(&operand, to);
                let array = self.read(Place::memory(to, address));
                return self.own(array);
            }
            _ => return self.assigned(operand, to),
        };
        let buffer = self.small_buffer();
        Operand::new(to, &self.runtime(name, &[&[buffer], operand.values()].concat()))
    }

    fn slice_as_array(&mut self, slice: &Operand, array: Type) -> Value {
        let TypeKind::Array { len: wanted, .. } = *self.store.under(array) else { unreachable!("it is an array") };
        let ([pointer, len], wanted) = (slice.parts(), self.int(wanted as i64));
        let fits = self.op(Op::LeU, wanted, len);
        self.check(fits, "panicSliceToArray", &[wanted, len]);
        pointer
    }

    fn convert_basic(&mut self, operand: &Operand, from: Basic, to: Basic) -> Operand {
        let (value, ty) = (operand.first(), to.ty());
        let machine = self.world.shapes.of(ty).leaves().unwrap_or_default()[0].scalar.machine();
        let result = match () {
            () if to == Basic::UnsafePointer => self.integer_as_pointer(value),
            () if from == Basic::UnsafePointer => self.builder.convert(Op::Bitcast, machine, value),
            () if to.is(Basic::STRING) => {
                let operands = [self.small_buffer(), self.widen(operand)];
                return Operand::new(ty, &self.runtime("runeToString", &operands));
            }
            () if to.is(Basic::COMPLEX) => {
                return Operand::new(ty, &operand.parts::<2>().map(|it| self.resize_float(it, machine)));
            }
            () if from.is(Basic::FLOAT) && to.is(Basic::FLOAT) => self.resize_float(value, machine),
            () if to.is(Basic::FLOAT) => {
                let (wide, may_be_large) = (self.widen(operand), from.is(Basic::UNSIGNED) && from.bits() == Some(64));
                self.builder.convert(if may_be_large { Op::FromIntU } else { Op::FromIntS }, machine, wide)
            }
            () if from.is(Basic::FLOAT) => {
                let wide = self.truncate(value, to.is(Basic::UNSIGNED) && machine == Machine::I64);
                return self.convert_basic(&Operand::new(Type::INT64, &[wide]), Basic::Int64, to);
            }
            () if machine == Machine::I64 => self.widen(operand),
            () if self.machine(value) == Machine::I64 => {
                let low = self.builder.convert(Op::Wrap, machine, value);
                self.narrow(ty, low)
            }
            () => self.narrow(ty, value),
        };
        Operand::new(ty, &[result])
    }

    /// A float beyond the range gives the nearest end of it. A negative one wraps round into an unsigned type.
    fn truncate(&mut self, float: Value, is_unsigned: bool) -> Value {
        let signed = self.builder.convert(Op::ToIntSatS, Machine::I64, float);
        if !is_unsigned {
            return signed;
        }
        let is_large = self.op_with(Op::Eq, signed, i64::MAX);
        self.choose((is_large, true), [signed], |body| [body.builder.convert(Op::ToIntSatU, Machine::I64, float)])[0]
    }

    /// In `unsafe.Pointer(uintptr(p) + n)`, the result points into the same object as `p`.
    fn integer_as_pointer(&mut self, bits: Value) -> Value {
        match self.split_address(bits, 8) {
            Some((base, distance)) => self.offset(base, distance),
            None => self.cast(bits, Machine::Ref),
        }
    }

    fn split_address(&mut self, bits: Value, depth: u32) -> Option<(Value, Value)> {
        let (inst, depth) = (self.builder.func[bits], depth.checked_sub(1)?);
        let sides: &[usize] = match inst.op {
            Op::Bitcast if self.machine(inst.arg(0)) == Machine::Ref => return Some((inst.arg(0), self.int(0))),
            Op::Add => &[0, 1],
            Op::Sub | Op::And => &[0],
            _ => return None,
        };
        let (side, (base, distance)) =
            sides.iter().find_map(|&side| Some((side, self.split_address(inst.arg(side), depth)?)))?;
        if inst.op == Op::And {
            let change = self.op(Op::Sub, bits, inst.arg(0));
            return Some((base, self.op(Op::Add, distance, change)));
        }
        Some((base, self.op(inst.op, distance, inst.arg(1 - side))))
    }
}
