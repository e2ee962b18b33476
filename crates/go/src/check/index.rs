//! Index and slice expressions.

use aloop_go_syntax::{Kind, Node};

use super::Checker;
use super::operand::{Mode, Operand};
use crate::constant::Value;
use crate::object::Flags;
use crate::types::{Basic, Store, Type, TypeKind};

/// What indexing a type gives.
#[derive(Clone, Copy)]
struct Indexed {
    key: Option<Type>,
    element: Type,
    len: Option<u64>,
    addressable: bool,
}

fn indexed(store: &Store, kind: &TypeKind, is_variable: bool) -> Option<Indexed> {
    let plain = |element, len, addressable| Some(Indexed { key: None, element, len, addressable });
    match *kind {
        TypeKind::Basic(basic) if basic.is(Basic::STRING) => plain(Type::UINT8, None, false),
        TypeKind::Slice(element) => plain(element, None, true),
        TypeKind::Array { len, element } => plain(element, Some(len), is_variable),
        TypeKind::Pointer(to) if let TypeKind::Array { len, element } = *store.under(to) => {
            plain(element, Some(len), true)
        }
        TypeKind::Map { key, value } => Some(Indexed { key: Some(key), element: value, len: None, addressable: false }),
        _ => None,
    }
}

fn constant_length(x: &Operand) -> Option<u64> {
    if let Some(Value::String(text)) = x.constant() { Some(text.size()) } else { None }
}

impl Checker<'_> {
    pub(super) fn index(&mut self, node: Node, base: Node, indices: &[Node]) -> Option<Operand> {
        if self.peek(base).is_some_and(|object| self.is_generic_type(object)) {
            return self.type_operand(node);
        }
        let x = match self.any(base) {
            Some(Operand { mode: Mode::Generic(object, Type::UNIT), .. }) => {
                return self.instantiate_explicitly(node, object, indices);
            }
            Some(x @ Operand { mode: Mode::Type, .. }) => self.reject("", &x, " is not a generic type"),
            x => x.and_then(|x| self.single(x, None)),
        };
        let Some((mut x, found)) = x.and_then(|x| self.indexable(&x).map(|found| (x, found))) else {
            self.discard(indices);
            return None;
        };
        if let [_, extra @ ..] = indices
            && let Some(&second) = extra.first()
        {
            self.error(second, "invalid operation: more than one index");
            self.discard(extra);
        }
        if let Some(key) = found.key {
            self.value_for(indices[0], key, "map index");
            return Some(Operand::new(node, found.element, Mode::MapElement));
        }
        self.integer_index(indices[0], found.len.or(constant_length(&x)));
        self.give_default_type(&mut x, "index")?;
        Some(Operand::new(node, found.element, if found.addressable { Mode::Variable } else { Mode::Value }))
    }

    fn indexable(&mut self, x: &Operand) -> Option<Indexed> {
        let mut common: Option<Indexed> = None;
        let agree = self.store.each_under(x.ty, |kind| {
            let Some(next) = indexed(self.store, kind, x.mode == Mode::Variable) else { return false };
            let common = common.get_or_insert(next);
            common.len = common.len.into_iter().chain(next.len).min();
            common.addressable &= next.addressable;
            (common.key, common.element) == (next.key, next.element)
        });
        if agree { common } else { self.reject("invalid operation: cannot index ", x, "") }
    }

    /// Checks an index or a size, which must be below `limit`. It gives the value of a valid constant.
    pub(super) fn integer_index(&mut self, node: Node, limit: Option<u64>) -> Option<u64> {
        let mut x = self.value(node)?;
        self.require_integer(&mut x)?;
        match x.constant()?.to_i128()? {
            ..0 => self.reject("invalid argument: index ", &x, " must not be negative"),
            value if value > i64::MAX.into() => self.reject("invalid argument: index ", &x, " overflows int"),
            value => match limit.filter(|&limit| value as u64 >= limit) {
                Some(limit) => self.fail(node, format!("invalid argument: index {value} out of bounds [0:{limit}]")),
                None => Some(value as u64),
            },
        }
    }

    pub(super) fn require_integer(&mut self, x: &mut Operand) -> Option<()> {
        self.convert_untyped(x, Type::INT)?;
        if self.store.is_all(x.ty, Basic::INTEGER) {
            Some(())
        } else {
            self.reject("invalid argument: ", x, " must be integer")
        }
    }

    pub(super) fn slice(&mut self, node: Node, base: Node, bounds: Node) -> Option<Operand> {
        let Kind::Bounds { low, high, max } = self.tree.kind(bounds) else { return None };
        let sliced = self.value(base).and_then(|x| self.sliced(x, max.is_some()));
        let mut previous = 0;
        for bound in [low, high, max].into_iter().flatten() {
            let Some(value) = self.integer_index(bound, sliced.and_then(|(_, len)| Some(len? + 1))) else { continue };
            if value < previous {
                self.error(bound, format!("invalid slice indices: {value} < {previous}"));
            }
            previous = previous.max(value);
        }
        Some(Operand::value(node, sliced?.0))
    }

    /// The type of a slice of the operand, and the operand's length if that is constant.
    fn sliced(&mut self, mut x: Operand, has_max: bool) -> Option<(Type, Option<u64>)> {
        let store = self.store;
        let is_string = |kind: &TypeKind| matches!(kind, TypeKind::Basic(basic) if basic.is(Basic::STRING));
        let core = if store.is_param(x.ty) || store.is(x.ty, Basic::STRING) {
            store.core_of_bytes(x.ty)
        } else {
            store.core(x.ty)
        };
        match *store.kind(core.unwrap_or(Type::UNIT)) {
            TypeKind::Slice(_) if has_max && !store.each_under(x.ty, |kind| !is_string(kind)) => {
                self.fail(x.node, "invalid operation: 3-index slice of string")
            }
            TypeKind::Slice(_) => self.give_default_type(&mut x, "slice").map(|()| (x.ty, constant_length(&x))),
            TypeKind::Array { len, element } if x.mode == Mode::Variable => {
                self.mark_variable(x.node, Flags::ADDRESSED);
                Some((store.slice(element), Some(len)))
            }
            TypeKind::Array { .. } => self.reject("invalid operation: cannot slice unaddressable ", &x, ""),
            TypeKind::Pointer(to) if let TypeKind::Array { len, element } = *store.under(to) => {
                Some((store.slice(element), Some(len)))
            }
            _ => self.reject("invalid operation: cannot slice ", &x, ""),
        }
    }
}
