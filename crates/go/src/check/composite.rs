//! Composite literals.

use aloop_go_syntax::{Kind, Name, Node};
use rustc_hash::FxHashSet;

use super::Checker;
use super::operand::{Mode, Operand};
use crate::types::{Field, Type, TypeKind};

impl Checker<'_> {
    /// `implied` is the type of a literal that leaves its own out.
    pub(super) fn composite(&mut self, node: Node, implied: Option<Type>) -> Option<Operand> {
        let (store, tree) = (self.store, self.tree);
        let Kind::Composite { ty: written, elements, .. } = tree.kind(node) else { return None };
        let elements = tree.list(elements);
        let (ty, base) = match (written.map(|written| (written, tree.kind(written))), implied) {
            (Some((written, Kind::ArrayType { len, element })), _) if tree.kind(len) == Kind::Ellipsis(None) => {
                let element = self.value_type(element);
                let len = self.indexed_elements(elements, element, None);
                return Some(Operand::value(
                    node,
                    self.record_type(written, store.intern(TypeKind::Array { len, element })),
                ));
            }
            (Some((written, _)), _) => {
                let ty = self.type_expression(written);
                (ty, ty)
            }
            (None, Some(ty)) => (ty, if let TypeKind::Pointer(to) = *store.core_kind(ty) { to } else { ty }),
            (None, None) => {
                self.error(node, "missing type in composite literal");
                (Type::INVALID, Type::INVALID)
            }
        };
        let base = self.complete(node, base, true).map_or(Type::INVALID, |()| base);
        match store.core_kind(base) {
            TypeKind::Struct(fields) => match elements.first().map(|&first| tree.kind(first)) {
                Some(Kind::KeyValue { .. }) => self.keyed_fields(base, fields, elements),
                Some(_) => self.ordered_fields(node, base, fields, elements),
                None => {}
            },
            TypeKind::Array { len, element } => _ = self.indexed_elements(elements, *element, Some(*len)),
            TypeKind::Slice(element) => _ = self.indexed_elements(elements, *element, None),
            TypeKind::Map { key, value } => self.map_elements(elements, *key, *value),
            _ => {
                self.discard(elements);
                store.underlying(base).valid()?;
                return self.fail(node, format!("invalid composite literal type {}", self.show(ty)));
            }
        }
        Some(Operand::value(node, ty))
    }

    fn element(&mut self, node: Node, ty: Type, context: &str) -> Option<Operand> {
        let Kind::Composite { ty: None, .. } = self.tree.kind(node) else { return self.value_for(node, ty, context) };
        let x = self.nested(node, |checker| checker.composite(node, Some(ty)));
        self.record(node, x)
    }

    fn keyed_fields(&mut self, ty: Type, fields: &[Field], elements: &[Node]) {
        let literal = self.store.core(ty).unwrap_or(ty);
        let mut given: smallvec::SmallVec<[bool; 64]> = smallvec::smallvec![false; fields.len()];
        for &element in elements {
            let Kind::KeyValue { key, value } = self.tree.kind(element) else {
                self.error(element, "mixture of field:value and value elements in struct literal");
                self.discard(&[element]);
                continue;
            };
            let member = self.member(self.tree.name(key));
            let found = self.store.field_index(literal, member).map(|index| index as usize);
            let Some(index) = found.filter(|_| member.name != Name::BLANK) else {
                self.error(
                    key,
                    format!("unknown field {} in struct literal of type {}", self.text(key), self.show(ty)),
                );
                self.discard(&[value]);
                continue;
            };
            if std::mem::replace(&mut given[index], true) {
                self.error(key, format!("duplicate field name {} in struct literal", member.name));
            }
            self.facts().keys.insert(element, index as u64);
            self.value_for(value, fields[index].ty, "struct literal");
        }
    }

    fn ordered_fields(&mut self, literal: Node, ty: Type, fields: &[Field], elements: &[Node]) {
        for (index, &element) in elements.iter().enumerate() {
            let problem = match fields.get(index) {
                _ if matches!(self.tree.kind(element), Kind::KeyValue { .. }) => {
                    "mixture of field:value and value elements".into()
                }
                Some(field) if field.member == self.member(field.member.name) => {
                    self.value_for(element, field.ty, "struct literal");
                    continue;
                }
                Some(field) => format!("implicit assignment to unexported field {}", field.member.name),
                None => "too many values".into(),
            };
            self.error(element, format!("{problem} in struct literal of type {}", self.show(ty)));
            return self.discard(&elements[index..]);
        }
        if elements.len() < fields.len() {
            self.error_at(
                self.tree.end(literal) - 1,
                format!("too few values in struct literal of type {}", self.show(ty)),
            );
        }
    }

    /// Gives the length that the elements need.
    fn indexed_elements(&mut self, elements: &[Node], ty: Type, limit: Option<u64>) -> u64 {
        let has_keys = elements.iter().any(|&element| matches!(self.tree.kind(element), Kind::KeyValue { .. }));
        let (mut next, mut len, mut given) = (0, 0, FxHashSet::default());
        for &element in elements {
            let (index, value) = match self.tree.kind(element) {
                Kind::KeyValue { key, value } => (self.element_key(element, key, limit), value),
                _ if limit.is_some_and(|limit| next >= limit) => {
                    (self.fail(element, format!("index {next} is out of bounds for the array")), element)
                }
                _ => (Some(next), element),
            };
            if let Some(index) = index.filter(|&index| has_keys && !given.insert(index)) {
                self.error(element, format!("duplicate index {index} in array or slice literal"));
            }
            next = index.unwrap_or(next) + 1;
            len = len.max(next);
            self.element(value, ty, "array or slice literal");
        }
        len
    }

    fn element_key(&mut self, element: Node, key: Node, limit: Option<u64>) -> Option<u64> {
        let errors = self.out.problems.len();
        let Some(index) = self.integer_index(key, limit) else {
            let is_quiet = errors == self.out.problems.len() && self.facts().type_of(key) != Type::INVALID;
            return if is_quiet {
                self.fail(key, format!("index {} must be an integer constant", self.text(key)))
            } else {
                None
            };
        };
        self.facts().keys.insert(element, index);
        Some(index)
    }

    fn map_elements(&mut self, elements: &[Node], key_type: Type, value_type: Type) {
        let mut given = FxHashSet::default();
        for &element in elements {
            let Kind::KeyValue { key, value } = self.tree.kind(element) else {
                self.error(element, "missing key in map literal");
                self.discard(&[element]);
                continue;
            };
            if let Some(Operand { ty, mode: Mode::Constant(constant), .. }) = self.element(key, key_type, "map literal")
                && let Some((_, constant)) = given.replace((ty, constant))
            {
                self.error(key, format!("duplicate key {constant} in map literal"));
            }
            self.element(value, value_type, "map literal");
        }
    }
}
