//! Instantiation: putting type arguments in place of parameters.

use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::{HAS_PARAM, HAS_UNKNOWN, Signature, Store, Type, TypeKind};
use crate::object::Object;

/// A few lines of generic types can describe more instances than memory holds.
pub(super) const MAX_EXPANSIONS: u32 = 1_000_000;

impl Store {
    /// Replaces each member of the tuple `params` by the one in `args`.
    pub fn substitute(&self, ty: Type, params: Type, args: Type) -> Type {
        if params == args {
            return ty;
        }
        let (params, args) = (self.list(params), self.list(args));
        self.replace(ty, &|leaf| params.iter().position(|&param| param == leaf).and_then(|at| args.get(at).copied()))
    }

    /// Rebuilds a type with some type parameters or unknowns replaced.
    pub(crate) fn replace(&self, ty: Type, leaf: &dyn Fn(Type) -> Option<Type>) -> Type {
        self.replace_with_memory(ty, leaf, &mut FxHashMap::default())
    }

    fn replace_with_memory(
        &self,
        ty: Type,
        leaf: &dyn Fn(Type) -> Option<Type>,
        done: &mut FxHashMap<Type, Type>,
    ) -> Type {
        let data = self.data(ty);
        if data.flags & (HAS_PARAM | HAS_UNKNOWN) == 0 {
            return ty;
        }
        if let TypeKind::Param(_) | TypeKind::Unknown(_) = data.kind {
            return leaf(ty).unwrap_or(ty);
        }
        if let Some(&result) = done.get(&ty) {
            return result;
        }
        let result = self.map_parts(ty, |part| self.replace_with_memory(part, leaf, done));
        // Deep types may share parts so much that walking them as trees would never end.
        if data.depth > 4 {
            done.insert(ty, result);
        }
        result
    }

    fn map_parts(&self, ty: Type, mut map: impl FnMut(Type) -> Type) -> Type {
        let mut kind = self.kind(ty).clone();
        let mut update = |part: &mut Type| *part = map(*part);
        match &mut kind {
            TypeKind::Basic(_) | TypeKind::Param(_) | TypeKind::Unknown(_) => return ty,
            TypeKind::Pointer(part) | TypeKind::Slice(part) | TypeKind::Named { args: part, .. } => update(part),
            TypeKind::Array { element, .. } | TypeKind::Chan { element, .. } => update(element),
            TypeKind::Map { key: first, value: second }
            | TypeKind::Func(Signature { params: first, results: second, .. }) => {
                [first, second].into_iter().for_each(update);
            }
            TypeKind::Struct(fields) => fields.iter_mut().for_each(|field| update(&mut field.ty)),
            TypeKind::Tuple(types) => types.iter_mut().for_each(update),
            TypeKind::Interface(interface) => {
                interface.methods.iter_mut().for_each(|method| update(&mut method.1));
                interface.terms.iter_mut().flatten().for_each(|term| update(&mut term.ty));
                interface.normalize();
            }
        }
        self.intern(kind)
    }

    /// The underlying type of an instance.
    pub(super) fn expand(&self, ty: Type, object: Object, args: Type) -> Type {
        // The declaration comes first, since it turns invalid if it is found to contain itself.
        let Some(generic) = self.declared_underlying(self.type_of(object)).and_then(Type::valid) else {
            return Type::INVALID;
        };
        if let Some(known) = self.declared_underlying(ty) {
            return known;
        }
        if self.is_exhausted() {
            return Type::INVALID;
        }
        self.expansions.fetch_add(1, Relaxed);
        let underlying = self.substitute(generic, self.type_params(object), args);
        self.set_underlying(ty, underlying);
        underlying
    }

    /// The type with no struct tags, as conversions see it.
    pub(super) fn without_tags(&self, ty: Type, done: &mut FxHashMap<Type, Type>) -> Type {
        if self.has_name(ty) {
            return ty;
        }
        if let Some(&result) = done.get(&ty) {
            return result;
        }
        let mut result = self.map_parts(ty, |part| self.without_tags(part, done));
        if let TypeKind::Struct(fields) = self.kind(result) {
            let bare = fields.iter().map(|field| super::Field { tag: [].into(), ..*field });
            result = self.intern(TypeKind::Struct(bare.collect()));
        }
        done.insert(ty, result);
        result
    }
}
