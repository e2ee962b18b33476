//! Types. Each is stored once, so two are identical exactly when their handles are equal. Aliases leave no trace.

mod basic;
mod display;
mod layout;
mod members;
mod relations;
mod sets;
mod substitute;

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};
use std::sync::{Mutex, OnceLock};

use aloop_go_syntax::{Direction, Name};
use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use basic::Basic;
pub use layout::Layout;
pub use members::{Lookup, Selected, Selection};
pub(crate) use relations::Mismatch;
pub(crate) use sets::intersect;

use crate::constant::Value;
use crate::object::{Object, ObjectData, PackageId};

/// A type in a [`Store`]. Its number depends on the timing of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type(pub(crate) u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Basic(Basic),
    Pointer(Type),
    Slice(Type),
    Array {
        len: u64,
        element: Type,
    },
    Map {
        key: Type,
        value: Type,
    },
    Chan {
        direction: Direction,
        element: Type,
    },
    Struct(Box<[Field]>),
    Func(Signature),
    Interface(Box<Interface>),
    /// A defined type. `args` is a tuple, which for a type inside a generic function starts with that function's.
    Named {
        object: Object,
        args: Type,
    },
    /// A method's receiver declares no new parameters: it names those of its type.
    Param(Object),
    /// Any list of types: results, parameters or type arguments.
    Tuple(Box<[Type]>),
    /// A type argument that is being inferred. No checked tree has one.
    Unknown(u32),
}

/// Both lists are tuples. A variadic function's last parameter is a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: Type,
    pub results: Type,
    pub variadic: bool,
}

/// The name of a field or method. Only an unexported one has a package.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub name: Name,
    pub package: PackageId,
}

impl Member {
    pub fn new(name: Name, package: PackageId) -> Self {
        Self { name, package: if name.is_exported() { PackageId::NONE } else { package } }
    }

    /// Exported names first, then by text, as in Go's method tables.
    pub fn order(self) -> impl Ord {
        (!self.name.is_exported(), self.name.as_str(), self.package)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub member: Member,
    pub ty: Type,
    pub embedded: bool,
    pub tag: Box<[u8]>,
}

/// An interface with all that it embeds flattened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interface {
    /// Exported names first, and then in order of text.
    pub methods: Vec<(Member, Type)>,
    /// `None` admits every type.
    pub terms: Option<Vec<Term>>,
    pub comparable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub tilde: bool,
    pub ty: Type,
}

const HAS_PARAM: u8 = 1;
const HAS_UNKNOWN: u8 = 2;
const HAS_INVALID: u8 = 4;
pub(crate) const UNSET: u32 = u32::MAX;
const SHARDS: usize = 64;
/// The deepest type. Only aliases and instantiation can go past what the parser allows.
const MAX_DEPTH: u32 = 2 * aloop_go_syntax::MAX_DEPTH;

struct TypeData {
    kind: TypeKind,
    flags: u8,
    depth: u32,
    // The rest are caches. Threads that race to fill one agree on its value.
    underlying: AtomicU32,
    comparable: AtomicU8,
    align: AtomicU8,
    size: AtomicU64,
    /// The place of each field or method, if there are many.
    places: OnceLock<Box<FxHashMap<Member, u32>>>,
}

/// The types and objects of a whole program. It only grows, and all threads add to it.
pub struct Store {
    types: boxcar::Vec<TypeData>,
    shards: [Mutex<HashTable<Type>>; SHARDS],
    /// How many instances had their underlying type worked out, or more than the limit once any limit was passed.
    expansions: AtomicU32,
    pub(crate) objects: boxcar::Vec<ObjectData>,
    pub(crate) constants: boxcar::Vec<Value>,
    pub(crate) method_tables: boxcar::Vec<FxHashMap<Name, Object>>,
    pub(crate) package_names: Vec<Name>,
}

impl Store {
    pub(crate) fn new(package_names: Vec<Name>) -> Self {
        let store = Self {
            types: boxcar::Vec::new(),
            shards: std::array::from_fn(|_| Mutex::default()),
            expansions: AtomicU32::new(0),
            objects: boxcar::Vec::new(),
            constants: boxcar::Vec::new(),
            method_tables: boxcar::Vec::new(),
            package_names,
        };
        let others = [TypeKind::Tuple([].into()), TypeKind::Interface(Box::default())];
        for kind in Basic::ALL.iter().copied().map(TypeKind::Basic).chain(others) {
            store.intern(kind);
        }
        store
    }

    #[inline]
    fn data(&self, ty: Type) -> &TypeData {
        &self.types[ty.0 as usize]
    }

    #[inline]
    pub fn kind(&self, ty: Type) -> &TypeKind {
        &self.data(ty).kind
    }

    pub fn intern(&self, kind: TypeKind) -> Type {
        let hash = FxBuildHasher.hash_one(&kind);
        let mut shard = self.shards[(hash >> 32) as usize % SHARDS].lock().expect("no panic while interning");
        if let Some(&ty) = shard.find(hash, |&ty| *self.kind(ty) == kind) {
            return ty;
        }
        let mut flags = match kind {
            TypeKind::Param(_) => HAS_PARAM,
            TypeKind::Unknown(_) => HAS_UNKNOWN,
            TypeKind::Basic(Basic::Invalid) => HAS_INVALID,
            _ => 0,
        };
        let mut depth = 0;
        kind.for_each_part(|part| {
            (flags, depth) = (flags | self.data(part).flags, depth.max(self.data(part).depth + 1))
        });
        if depth > MAX_DEPTH && !matches!(kind, TypeKind::Tuple(_)) {
            self.exhaust();
            return Type::INVALID;
        }
        let (comparable, align, size, places) = Default::default();
        let data = TypeData { kind, flags, depth, underlying: UNSET.into(), comparable, align, size, places };
        let ty = Type(self.types.push(data) as u32);
        shard.insert_unique(hash, ty, |&ty| FxBuildHasher.hash_one(self.kind(ty)));
        ty
    }

    pub fn pointer(&self, to: Type) -> Type {
        self.intern(TypeKind::Pointer(to))
    }

    pub fn slice(&self, of: Type) -> Type {
        self.intern(TypeKind::Slice(of))
    }

    pub fn tuple(&self, types: &[Type]) -> Type {
        if types.is_empty() { Type::UNIT } else { self.intern(TypeKind::Tuple(types.into())) }
    }

    /// A tuple's members. Any other type has none.
    #[inline]
    pub fn list(&self, tuple: Type) -> &[Type] {
        if let TypeKind::Tuple(types) = self.kind(tuple) { types } else { &[] }
    }

    /// The structure behind a defined type. A type parameter stays itself.
    #[inline]
    pub fn underlying(&self, ty: Type) -> Type {
        let data = self.data(ty);
        match data.kind {
            TypeKind::Named { args: Type::UNIT, .. } => self.declared_underlying(ty).unwrap_or(Type::INVALID),
            TypeKind::Named { object, args } => self.expand(ty, object, args),
            _ => ty,
        }
    }

    #[inline]
    pub fn under(&self, ty: Type) -> &TypeKind {
        self.kind(self.underlying(ty))
    }

    #[inline]
    pub(crate) fn declared_underlying(&self, ty: Type) -> Option<Type> {
        Some(Type(self.data(ty).underlying.load(std::sync::atomic::Ordering::Acquire))).filter(|ty| ty.0 != UNSET)
    }

    pub(crate) fn set_underlying(&self, ty: Type, underlying: Type) {
        self.data(ty).underlying.store(underlying.0, std::sync::atomic::Ordering::Release);
    }

    /// Whether it mentions a type parameter.
    pub fn is_generic(&self, ty: Type) -> bool {
        self.data(ty).flags & HAS_PARAM != 0
    }

    pub(crate) fn has_unknown(&self, ty: Type) -> bool {
        self.data(ty).flags & HAS_UNKNOWN != 0
    }

    pub(crate) fn has_invalid(&self, ty: Type) -> bool {
        self.data(ty).flags & HAS_INVALID != 0
    }

    fn exhaust(&self) {
        self.expansions.fetch_max(substitute::MAX_EXPANSIONS, Relaxed);
    }

    /// Whether a type was too deep or instances too many. Such types became invalid.
    pub fn is_exhausted(&self) -> bool {
        self.expansions.load(Relaxed) >= substitute::MAX_EXPANSIONS
    }

    pub fn is_param(&self, ty: Type) -> bool {
        matches!(self.kind(ty), TypeKind::Param(_))
    }

    pub fn interface(&self, ty: Type) -> Option<&Interface> {
        if let TypeKind::Interface(interface) = self.under(ty) { Some(interface) } else { None }
    }

    pub fn is_interface(&self, ty: Type) -> bool {
        self.interface(ty).is_some()
    }

    /// Whether it is predeclared, defined or a type parameter.
    pub fn has_name(&self, ty: Type) -> bool {
        matches!(self.kind(ty), TypeKind::Basic(_) | TypeKind::Named { .. } | TypeKind::Param(_))
    }
}

impl TypeKind {
    /// Visits the types that this one is written with.
    pub fn for_each_part(&self, mut visit: impl FnMut(Type)) {
        match self {
            Self::Basic(_) | Self::Param(_) | Self::Unknown(_) => {}
            Self::Pointer(part) | Self::Slice(part) | Self::Named { args: part, .. } => visit(*part),
            Self::Array { element, .. } | Self::Chan { element, .. } => visit(*element),
            Self::Map { key: first, value: second } | Self::Func(Signature { params: first, results: second, .. }) => {
                [*first, *second].into_iter().for_each(visit);
            }
            Self::Struct(fields) => fields.iter().for_each(|field| visit(field.ty)),
            Self::Tuple(types) => types.iter().copied().for_each(visit),
            Self::Interface(interface) => {
                interface.methods.iter().for_each(|method| visit(method.1));
                interface.terms.iter().flatten().for_each(|term| visit(term.ty));
            }
        }
    }
}
