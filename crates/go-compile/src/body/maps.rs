//! Operations on maps, which the standard library's own tables carry out.

use aloop_go::types::{Basic, Type, TypeKind};
use aloop_go_syntax::Node;
use aloop_ir::{Type as Machine, Value};

use super::{Body, MEMORY, Operand};
use crate::source::element_of;
use crate::world::MAX_SLOT_BYTES;

/// A failed lookup gives the address of this many zeros.
const ZERO_BYTES: i64 = 1024;

impl Body<'_, '_> {
    pub(super) fn key_type(&self, map: Type) -> Type {
        let TypeKind::Map { key, .. } = *self.store.under(map) else { unreachable!("it is a map") };
        key
    }

    pub(super) fn map_layout(&mut self, ty: Type) -> Value {
        let symbol = self.world.map_layout(ty);
        self.reference(symbol)
    }

    /// Calls the variant of an operation that suits the key.
    fn map_operation(&mut self, name: &str, map: &Operand, key: &Operand) -> aloop_ir::ValueList {
        let shape = self.world.shapes.of(key.ty);
        let is_small = self.size_of(element_of(self.store, map.ty)) as u64 <= MAX_SLOT_BYTES;
        let scalar = shape.leaves().filter(|leaves| is_small && shape.is_plain && leaves.len() == 1);
        let (suffix, key) = match scalar.map(|leaves| (leaves[0].scalar.machine(), shape.size)) {
            Some((Machine::Ref, _)) if name == "mapassign" => ("_fast64ptr", key.values().to_vec()),
            Some((_, 8)) => ("_fast64", key.values().to_vec()),
            Some((_, 4)) => ("_fast32", key.values().to_vec()),
            _ if is_small && self.world.is(key.ty, Basic::STRING) => ("_faststr", key.values().to_vec()),
            _ => ("", vec![self.spill(key)]),
        };
        let layout = self.map_layout(map.ty);
        self.runtime(&format!("{name}{suffix}"), &[&[layout, map.first()], &key[..]].concat())
    }

    /// The element, and whether there is one.
    pub(super) fn look_up(&mut self, map: &Operand, key: &Operand) -> (Operand, Value) {
        let (found, ty) = (self.map_operation("mapaccess2", map, key), element_of(self.store, map.ty));
        let load = |body: &mut Self| body.load(ty, found[0], 0, MEMORY);
        (if self.size_of(ty) > ZERO_BYTES { self.or_zero(found[1], ty, load) } else { load(self) }, found[1])
    }

    pub(super) fn map_element(&mut self, base: Node, index: Node) -> [Operand; 2] {
        let map = self.value(base);
        let key = self.glance(index, self.key_type(map.ty));
        self.locate(self.source.token_after(base));
        let (element, is_present) = self.look_up(&map, &key);
        [element, Operand::new(Type::BOOL, &[is_present])]
    }

    /// The address of the element, which is made if there is none.
    pub(super) fn insert(&mut self, map: &Operand, key: &Operand) -> Value {
        self.leak(key);
        self.map_operation("mapassign", map, key)[0]
    }

    pub(super) fn delete(&mut self, map: &Operand, key: &Operand) {
        self.map_operation("mapdelete", map, key);
    }

    pub(super) fn make_map(&mut self, ty: Type, hint: Value) -> Operand {
        let layout = self.map_layout(ty);
        Operand::new(ty, &self.runtime("makemap", &[layout, hint]))
    }
}
