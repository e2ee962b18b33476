//! Composite literals.

use aloop_go::types::{Type, TypeKind};
use aloop_go_syntax::{Kind, Node};
use aloop_ir::Value;

use super::places::Place;
use super::{Body, Held, Operand};
use crate::source::{array_of, record_of};
use crate::world::Purity;
use crate::world::image::Image;

/// From this many constant elements on, a literal is copied from data.
const MANY: usize = 12;

impl Body<'_, '_> {
    pub(super) fn composite(&mut self, node: Node) -> Operand {
        let ty = self.source.literal_type(node);
        match self.source.ty(node) {
            pointer if pointer != ty => Operand::new(pointer, &[self.new_composite(node)]),
            _ => self.literal_value(node, ty),
        }
    }

    fn literal_value(&mut self, node: Node, ty: Type) -> Operand {
        match *self.store.under(ty) {
            TypeKind::Map { key, value } => self.map_literal(node, ty, key, value),
            TypeKind::Slice(element) => {
                let len = self.source.literal_len(node);
                let array = array_of(self.store, element, len);
                let (address, len) = (self.allocate(array), self.int(len as i64));
                self.fill(Place::memory(array, address), node);
                Operand::new(ty, &[address, len, len])
            }
            _ => {
                let zero = self.zero(ty);
                if let Held::Owned(address) = zero.held {
                    self.fill(Place::memory(ty, address), node);
                    return zero;
                }
                let place = self.scratch(ty);
                self.write(place.clone(), zero);
                self.fill(place.clone(), node);
                self.read(place)
            }
        }
    }

    /// `&T{...}`.
    pub(super) fn new_composite(&mut self, node: Node) -> Value {
        let ty = self.source.literal_type(node);
        let address = self.allocate(ty);
        if let TypeKind::Struct(_) | TypeKind::Array { .. } = self.store.under(ty) {
            self.fill(Place::memory(ty, address), node);
        } else {
            let value = self.literal_value(node, ty);
            self.store(address, 0, &value);
        }
        address
    }

    /// Whether an expression can be copied from data. One that is evaluated only once may point to mutable data.
    fn is_data(&mut self, node: Node, ty: Type) -> bool {
        let most = if self.runs_once { Purity::Static } else { Purity::Constant };
        !self.has_prepared_part(node) && self.world.purity(&self.source, node, ty) <= most
    }

    pub(super) fn has_prepared_part(&self, node: Node) -> bool {
        !self.prepared.is_empty() && self.source.tree.subtree(node).any(|part| self.prepared.contains_key(&part))
    }

    /// Sets the elements of a zeroed struct or array.
    fn fill(&mut self, whole: Place, node: Node) {
        let mut elements: Vec<_> = self.source.elements(node).collect();
        if elements.len() >= MANY && matches!(self.store.under(whole.ty), TypeKind::Array { .. }) {
            let constant: Vec<_> = elements.extract_if(.., |it| self.is_data(it.value, it.ty)).collect();
            let mut image = Image::default();
            for element in &constant {
                let part = self.world.static_image(&self.source, element.value, element.ty, "go:literal");
                image.paste(self.world.shapes.part_offset(whole.ty, element.index), &part);
            }
            if !constant.is_empty() {
                let symbol = self.world.add_value("go:literal", whole.ty, image, false);
                let data = Place::memory(whole.ty, self.reference(symbol));
                let value = self.read(data);
                self.write(whole.clone(), value);
            }
        }
        for element in elements {
            let is_nested = matches!(self.source.tree.kind(element.value), Kind::Composite { .. })
                && self.source.ty(element.value) == element.ty
                && matches!(self.store.under(element.ty), TypeKind::Struct(_) | TypeKind::Array { .. });
            let part = self.part(whole.clone(), element.index);
            if is_nested && !element.is_blank {
                self.fill(part, element.value);
                continue;
            }
            let value = self.value_as(element.value, element.ty);
            if !element.is_blank {
                self.write(part, value);
            }
        }
    }

    fn map_literal(&mut self, node: Node, ty: Type, key_type: Type, value_type: Type) -> Operand {
        let mut entries: Vec<_> = self.source.map_entries(node).collect();
        let count = self.int(entries.len() as i64);
        let map = self.make_map(ty, count);
        let has_listed_keys = entries.len() >= MANY && entries.iter().all(|entry| self.is_data(entry.0, key_type));
        // Where keys are not constant, a later entry may replace an earlier one.
        let are_distinct = entries.iter().all(|entry| self.source.constant(entry.0).is_some());
        if has_listed_keys && (are_distinct || entries.iter().all(|entry| self.is_data(entry.1, value_type))) {
            let listed: Vec<_> = entries.extract_if(.., |entry| self.is_data(entry.1, value_type)).collect();
            self.insert_listed(&map, &listed, [key_type, value_type]);
        }
        for (key, value) in entries {
            let (key, value) = (self.value_as(key, key_type), self.value_as(value, value_type));
            let address = self.insert(&map, &key);
            self.store(address, 0, &value);
        }
        map
    }

    fn insert_listed(&mut self, map: &Operand, entries: &[(Node, Node)], types: [Type; 2]) {
        let (row, mut image) = (record_of(self.store, types), Image::default());
        let shape = self.world.shapes.of(row);
        for (index, entry) in (0..).zip(entries) {
            for (part, node) in [entry.0, entry.1].into_iter().enumerate() {
                let value = self.world.static_image(&self.source, node, types[part], "go:literal");
                image.paste(index * shape.size + shape.offsets[part], &value);
            }
        }
        let symbol = self.world.add_value("go:literal", array_of(self.store, row, entries.len() as u64), image, false);
        let (first, count) = (self.reference(symbol), self.int(entries.len() as i64));
        self.repeat(count, |body, index| {
            let row = body.element(row, first, index);
            let [key, value] = [0, 1].map(|part| {
                let part = body.part(row.clone(), part);
                body.read(part)
            });
            let address = body.insert(map, &key);
            body.store(address, 0, &value);
        });
    }
}
