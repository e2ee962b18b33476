//! Objects: the things that names stand for.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32};

use aloop_go_syntax::{Name, Node};
use rustc_hash::FxHashMap;

use crate::constant::Value;
use crate::facts::Builtin;
use crate::types::{Store, Type, UNSET};

/// An object in a [`Store`]. Its number depends on the timing of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object(u32);

/// A package's place in the program. It is the same in every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PackageId(pub(crate) u32);

impl PackageId {
    /// The owner of predeclared objects and exported members, and the target of an import that failed.
    pub const NONE: Self = Self(u32::MAX);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Constant,
    Global,
    /// A variable of a function, which may be a parameter, a result or a receiver.
    Local,
    Function,
    Method {
        pointer_receiver: bool,
        base: Option<Object>,
    },
    /// A defined type. Its first `inherited` type parameters are those of the function around it.
    Defined {
        inherited: u32,
    },
    Alias,
    TypeParam,
    Import(PackageId),
    Builtin(Builtin),
    Nil,
    Iota,
}

/// What is known of how an object is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags(u8);

impl Flags {
    /// A local is read, or an import is mentioned.
    pub const USED: Self = Self(1);
    /// A function literal mentions this local.
    pub const CAPTURED: Self = Self(2);
    /// The address of this variable or a part of it is taken: by `&`, a method's receiver, or slicing.
    pub const ADDRESSED: Self = Self(4);
    /// This variable or a part of it is assigned after its declaration.
    pub const REASSIGNED: Self = Self(8);
    /// The marker type by which the atomic packages ask for alignment.
    pub(crate) const ALIGN_64: Self = Self(16);
    /// The declaration was checked, or is being checked.
    pub(crate) const STARTED: Self = Self(32);
    pub(crate) const RESOLVED: Self = Self(64);
    /// A value of the generic type contains one of this type parameter.
    pub(crate) const CONTAINED: Self = Self(128);
}

pub struct ObjectData {
    pub name: Name,
    pub kind: ObjectKind,
    pub package: PackageId,
    /// The index of the file in its package.
    pub file: u32,
    /// The declaring identifier, or the field of a parameter that has none. Predeclared objects have no node.
    pub node: Option<Node>,
    ty: AtomicU32,
    /// The type parameters of what has them, the constraint of a type parameter, or the index of a constant's value.
    detail: AtomicU32,
    methods: AtomicU32,
    flags: AtomicU8,
}

// Relaxed order is enough: an object reaches another thread only when a task is spawned.
impl Store {
    pub(crate) fn new_object(
        &self,
        name: Name,
        kind: ObjectKind,
        (package, file, node): (PackageId, u32, Option<Node>),
        ty: Type,
    ) -> Object {
        let (ty, detail, methods, flags) = (ty.0.into(), UNSET.into(), UNSET.into(), 0.into());
        Object(self.objects.push(ObjectData { name, kind, package, file, node, ty, detail, methods, flags }) as u32)
    }

    #[inline]
    pub fn object(&self, object: Object) -> &ObjectData {
        &self.objects[object.0 as usize]
    }

    /// For a method, this leaves out the receiver. For anything generic, it is written with the type parameters.
    #[inline]
    pub fn type_of(&self, object: Object) -> Type {
        Type(self.object(object).ty.load(Relaxed))
    }

    pub(crate) fn set_type(&self, object: Object, ty: Type) {
        self.object(object).ty.store(ty.0, Relaxed);
    }

    #[inline]
    fn detail(&self, object: Object) -> Option<u32> {
        Some(self.object(object).detail.load(Relaxed)).filter(|&detail| detail != UNSET)
    }

    /// The tuple of a function's, method's, defined type's or alias's type parameters.
    #[inline]
    pub fn type_params(&self, object: Object) -> Type {
        self.detail(object).map_or(Type::UNIT, Type)
    }

    pub(crate) fn set_type_params(&self, object: Object, params: Type) {
        self.object(object).detail.store(params.0, Relaxed);
    }

    /// The type parameters that a use must give arguments for.
    pub(crate) fn own_type_params(&self, object: Object) -> &[Type] {
        let inherited = if let ObjectKind::Defined { inherited } = self.object(object).kind { inherited } else { 0 };
        &self.list(self.type_params(object))[inherited as usize..]
    }

    pub fn declared_constraint(&self, param: Object) -> Type {
        self.detail(param).map_or(Type::ANY, Type)
    }

    pub(crate) fn set_constraint(&self, param: Object, constraint: Type) {
        self.object(param).detail.store(constraint.0, Relaxed);
    }

    pub fn constant(&self, object: Object) -> Option<&Value> {
        self.detail(object).map(|index| &self.constants[index as usize])
    }

    pub(crate) fn set_constant(&self, object: Object, ty: Type, value: Value) {
        self.set_type(object, ty);
        self.object(object).detail.store(self.constants.push(value) as u32, Relaxed);
    }

    /// The methods declared on a defined type.
    #[inline]
    pub fn methods(&self, object: Object) -> Option<&FxHashMap<Name, Object>> {
        let index = self.object(object).methods.load(Relaxed);
        (index != UNSET).then(|| &self.method_tables[index as usize])
    }

    pub(crate) fn set_methods(&self, object: Object, methods: FxHashMap<Name, Object>) {
        self.object(object).methods.store(self.method_tables.push(methods) as u32, Relaxed);
    }

    #[inline]
    pub fn has_flag(&self, object: Object, flag: Flags) -> bool {
        self.object(object).flags.load(Relaxed) & flag.0 != 0
    }

    #[inline]
    pub(crate) fn set_flag(&self, object: Object, flag: Flags) {
        if !self.has_flag(object, flag) {
            self.object(object).flags.fetch_or(flag.0, Relaxed);
        }
    }
}
