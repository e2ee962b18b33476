//! WebAssembly's types, and when two of them match.

use std::fmt::{self, Display, Formatter};

use aloop_ir::{Convention, Signature, Type};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub(crate) const WASM_PAGE_BYTES: u64 = 64 << 10;

/// The number of a function type: an index of the module until a [`TypeRegistry`] has made it canonical.
pub(crate) type TypeId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum HeapType {
    Func,
    Extern,
    Exn,
    NoFunc,
    NoExtern,
    NoExn,
    Concrete(TypeId),
    /// A member of the recursion group being defined. Only the registry's keys have it.
    Sibling(u32),
}

impl HeapType {
    /// The type that all its relatives match.
    pub(crate) fn top(self) -> Self {
        match self {
            Self::Func | Self::NoFunc | Self::Concrete(_) | Self::Sibling(_) => Self::Func,
            Self::Extern | Self::NoExtern => Self::Extern,
            Self::Exn | Self::NoExn => Self::Exn,
        }
    }

    pub(crate) fn matches(self, wanted: Self) -> bool {
        let is_bottom = matches!(self, Self::NoFunc | Self::NoExtern | Self::NoExn);
        self == wanted || self.top() == wanted || is_bottom && self.top() == wanted.top()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum WasmType {
    I32,
    I64,
    F32,
    F64,
    V128,
    Ref { nullable: bool, heap: HeapType },
}

impl WasmType {
    /// A reference is a plain word, zero if it is null.
    #[inline]
    pub(crate) fn ir(self) -> Type {
        self.ir_with(Type::I64)
    }

    #[inline]
    pub(crate) fn ir_with(self, reference: Type) -> Type {
        match self {
            Self::I32 => Type::I32,
            Self::I64 => Type::I64,
            Self::Ref { .. } => reference,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::V128 => Type::V128,
        }
    }

    pub(crate) fn matches(self, wanted: Self) -> bool {
        match (self, wanted) {
            (Self::Ref { nullable, heap }, Self::Ref { nullable: null_allowed, heap: wanted }) => {
                (null_allowed || !nullable) && heap.matches(wanted)
            }
            _ => self == wanted,
        }
    }

    pub(crate) fn is_exception(self) -> bool {
        matches!(self, Self::Ref { heap: HeapType::Exn, .. })
    }

    fn map_concrete(self, map: impl Fn(TypeId) -> HeapType) -> Self {
        match self {
            Self::Ref { nullable, heap: HeapType::Concrete(id) } => Self::Ref { nullable, heap: map(id) },
            other => other,
        }
    }

    /// The same type with the canonical `ids` of its module's types.
    pub(crate) fn canonical(self, ids: &[TypeId]) -> Self {
        self.map_concrete(|index| HeapType::Concrete(ids[index as usize]))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FunctionType {
    pub params: Box<[WasmType]>,
    pub results: Box<[WasmType]>,
}

impl FunctionType {
    pub(crate) fn signature(&self) -> Signature {
        self.signature_with(Type::I64)
    }

    pub(crate) fn signature_with(&self, reference: Type) -> Signature {
        let lower = |types: &[WasmType]| types.iter().map(|ty| ty.ir_with(reference)).collect::<Vec<_>>();
        Signature::new(lower(&self.params), lower(&self.results), Convention::Internal)
    }

    fn map_concrete(&self, map: impl Fn(TypeId) -> HeapType) -> Self {
        let list = |types: &[WasmType]| types.iter().map(|ty| ty.map_concrete(&map)).collect();
        Self { params: list(&self.params), results: list(&self.results) }
    }
}

/// The size of a memory in pages, or of a table in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Bounds {
    pub min: u64,
    pub max: Option<u64>,
    pub is_64: bool,
}

impl Bounds {
    #[inline]
    pub(crate) fn index_type(self) -> Type {
        if self.is_64 { Type::I64 } else { Type::I32 }
    }

    pub(crate) fn matches(self, wanted: Self) -> bool {
        let max_fits = wanted.max.is_none_or(|wanted| self.max.is_some_and(|max| max <= wanted));
        self.is_64 == wanted.is_64 && self.min >= wanted.min && max_fits
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TableType {
    pub element: WasmType,
    pub bounds: Bounds,
}

impl TableType {
    pub(crate) fn canonical(self, ids: &[TypeId]) -> Self {
        Self { element: self.element.canonical(ids), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct GlobalType {
    pub content: WasmType,
    pub mutable: bool,
}

impl GlobalType {
    pub(crate) fn canonical(self, ids: &[TypeId]) -> Self {
        Self { content: self.content.canonical(ids), ..self }
    }
}

/// Gives equivalent function types one number, so that comparing them is comparing numbers.
#[derive(Debug, Default)]
pub(crate) struct TypeRegistry {
    /// The number of each recursion group's first type.
    groups: FxHashMap<Vec<FunctionType>, TypeId>,
    types: Vec<FunctionType>,
}

impl TypeRegistry {
    /// The canonical numbers of a module's types, which form recursion groups of the given sizes.
    pub(crate) fn register(&mut self, types: &[FunctionType], group_sizes: &[u32]) -> Vec<TypeId> {
        let mut ids = Vec::with_capacity(types.len());
        for &size in group_sizes {
            let start = ids.len() as u32;
            let group = &types[start as usize..][..size as usize];
            let relative = |index: TypeId| match index.checked_sub(start) {
                Some(sibling) => HeapType::Sibling(sibling),
                None => HeapType::Concrete(ids[index as usize]),
            };
            let key = group.iter().map(|ty| ty.map_concrete(relative)).collect();
            let fresh = self.types.len() as TypeId;
            let first = *self.groups.entry(key).or_insert(fresh);
            ids.extend(first..first + size);
            if first == fresh {
                self.types.extend(group.iter().map(|ty| ty.map_concrete(|it| HeapType::Concrete(ids[it as usize]))));
            }
        }
        ids
    }

    pub(crate) fn get(&self, id: TypeId) -> &FunctionType {
        &self.types[id as usize]
    }
}

impl Display for WasmType {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Self::Ref { nullable, heap } = *self else { return self.ir().fmt(out) };
        let name = match heap {
            HeapType::Func => "func",
            HeapType::Extern => "extern",
            HeapType::Exn => "exn",
            HeapType::NoFunc => "nofunc",
            HeapType::NoExtern => "noextern",
            HeapType::NoExn => "noexn",
            HeapType::Concrete(_) | HeapType::Sibling(_) => "$type",
        };
        match nullable {
            true if heap == heap.top() => write!(out, "{name}ref"),
            true => write!(out, "(ref null {name})"),
            false => write!(out, "(ref {name})"),
        }
    }
}

impl Display for FunctionType {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let list = |types: &[WasmType]| types.iter().map(WasmType::to_string).collect::<Vec<_>>().join(", ");
        write!(out, "({}) -> ({})", list(&self.params), list(&self.results))
    }
}

impl Display for Bounds {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.index_type(), self.min)?;
        self.max.map_or(Ok(()), |max| write!(out, " {max}"))
    }
}
