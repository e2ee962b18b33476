//! The state that an instance keeps in its context: globals, tables and function references.

use aloop_ir::{Access, Op, Region, TrapCode, Type, Value};

use super::{Translator, region};
use crate::abi::{Place, Request, table_record};

impl Translator<'_> {
    /// A field of the context that never changes.
    pub(super) fn fixed_field(&mut self, ty: Type, offset: i32) -> Value {
        let context = self.builder.func.context();
        self.builder.load(Op::Load, ty, context, offset, Access::new(region::FIXED).constant().speculatable())
    }

    /// The address and offset of a place.
    pub(super) fn locate(&mut self, place: Place) -> (Value, i32) {
        match place {
            Place::Own(offset) => (self.builder.func.context(), offset),
            Place::Imported(offset) => (self.fixed_field(Type::I64, offset), 0),
        }
    }

    fn global_region(&self, index: u32) -> Region {
        index.checked_sub(self.info.imported.globals).map_or(region::IMPORTED_GLOBALS, region::own_global)
    }

    pub(super) fn global_get(&mut self, index: u32) {
        let global = self.info.globals[index as usize];
        let ty = global.content.ir();
        let defined = index.checked_sub(self.info.imported.globals).filter(|_| !global.mutable);
        let value = match defined.and_then(|defined| self.info.global_values[defined as usize].single_value()) {
            Some(bits) if ty == Type::V128 => self.builder.func.vector_constant(bits),
            Some(bits) => self.constant(ty, bits as i64),
            None => {
                let (address, offset) = self.locate(self.layout.globals[index as usize]);
                let access = Access::new(self.global_region(index)).speculatable();
                self.builder.load(
                    Op::Load,
                    ty,
                    address,
                    offset,
                    if global.mutable { access } else { access.constant() },
                )
            }
        };
        self.push(value);
    }

    pub(super) fn global_set(&mut self, index: u32) {
        let value = self.pop();
        let (address, offset) = self.locate(self.layout.globals[index as usize]);
        self.builder.store(Op::Store, address, value, offset, Access::new(self.global_region(index)));
    }

    pub(super) fn ref_func(&mut self, function: u32) {
        let context = self.builder.func.context();
        let record = self.builder.binary_constant(Op::Add, context, self.layout.function(function).into());
        self.push(record);
    }

    pub(super) fn trap_if_null(&mut self, reference: Value) {
        let is_null = self.builder.binary_constant(Op::Eq, reference, 0);
        self.builder.trap_if(is_null, TrapCode::NullReference);
    }

    /// The number of elements, in the table's index type.
    pub(super) fn table_size(&mut self, table: u32) -> Value {
        let bounds = self.info.tables[table as usize].bounds;
        if bounds.max == Some(bounds.min) || self.facts.frozen_tables[table as usize].is_some() {
            return self.constant(bounds.index_type(), bounds.min as i64);
        }
        self.table_field(table, bounds.index_type(), table_record::LEN)
    }

    fn table_field(&mut self, table: u32, ty: Type, field: i32) -> Value {
        let (address, offset) = self.locate(self.layout.tables[table as usize]);
        self.builder.load(Op::Load, ty, address, offset + field, Access::new(region::TABLES).speculatable())
    }

    /// Checks an index, and returns the bytes from the table's first element to that one.
    pub(super) fn element_distance(&mut self, table: u32, index: Value) -> Value {
        let size = self.table_size(table);
        let outside = self.builder.binary(Op::LeU, size, index);
        self.builder.trap_if(outside, TrapCode::TableOutOfBounds);
        let index = self.widen(index);
        self.builder.binary_constant(Op::Shl, index, 3)
    }

    fn element_address(&mut self, table: u32, index: Value) -> Value {
        let distance = self.element_distance(table, index);
        let elements = self.table_field(table, Type::I64, table_record::ELEMENTS);
        self.builder.binary(Op::Add, elements, distance)
    }

    pub(super) fn table_element(&mut self, table: u32, index: Value) -> Value {
        let address = self.element_address(table, index);
        self.builder.load(Op::Load, Type::I64, address, 0, Access::new(region::TABLES))
    }

    pub(super) fn table_set(&mut self, table: u32) {
        let [index, element] = self.pop_many();
        let address = self.element_address(table, index);
        self.builder.store(Op::Store, address, element, 0, Access::new(region::TABLES));
    }

    pub(super) fn table_grow(&mut self, table: u32) {
        let old = self.request_with::<2>(Request::TableGrow, &[table]);
        self.push_index(old, self.info.tables[table as usize].bounds.index_type());
    }

    /// An index or a length as an i64.
    #[inline]
    pub(super) fn widen(&mut self, value: Value) -> Value {
        match self.builder.func.ty(value) {
            Type::I32 => self.builder.convert(Op::Zext, Type::I64, value),
            _ => value,
        }
    }

    /// Pushes an i64 as an index of type `ty`.
    pub(super) fn push_index(&mut self, value: Value, ty: Type) {
        let value = if ty == Type::I32 { self.builder.convert(Op::Wrap, ty, value) } else { value };
        self.push(value);
    }
}
