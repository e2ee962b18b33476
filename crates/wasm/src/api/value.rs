//! Values and types as the host sees them.

use std::fmt::{self, Display, Formatter};

use super::{Func, Handle};
use crate::error::{Error, Result};
use crate::runtime::State;
use crate::types::{FunctionType, HeapType, WasmType};

/// The type of a [`Value`]. A typed or non-null reference appears as its most general type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValType {
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A 32-bit float.
    F32,
    /// A 64-bit float.
    F64,
    /// A 128-bit vector.
    V128,
    /// A function, or null.
    FuncRef,
    /// Something of the host's, or null.
    ExternRef,
    /// A caught exception, or null.
    ExnRef,
}

/// A value that passes between the host and WebAssembly. A null reference is `None`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A 32-bit integer.
    I32(i32),
    /// A 64-bit integer.
    I64(i64),
    /// A 32-bit float.
    F32(f32),
    /// A 64-bit float.
    F64(f64),
    /// A vector, with lane 0 in the lowest bits.
    V128(u128),
    /// A function of the same store.
    FuncRef(Option<Func>),
    /// A number of the host's choosing, which the program can neither read nor forge.
    ExternRef(Option<u32>),
    /// An exception of the same store.
    ExnRef(Option<Exception>),
}

/// An exception that a program caught and gave to the host. It lives as long as its store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Exception(Handle);

/// The types of a function's parameters and results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FuncType {
    params: Vec<ValType>,
    results: Vec<ValType>,
}

impl FuncType {
    /// A type with these parameters and results.
    pub fn new(params: impl IntoIterator<Item = ValType>, results: impl IntoIterator<Item = ValType>) -> Self {
        Self { params: params.into_iter().collect(), results: results.into_iter().collect() }
    }

    /// The types of the parameters.
    pub fn params(&self) -> &[ValType] {
        &self.params
    }

    /// The types of the results.
    pub fn results(&self) -> &[ValType] {
        &self.results
    }

    pub(super) fn from_wasm(ty: &FunctionType) -> Self {
        Self::new(ty.params.iter().copied().map(ValType::from_wasm), ty.results.iter().copied().map(ValType::from_wasm))
    }

    pub(super) fn to_wasm(&self) -> FunctionType {
        let list = |types: &[ValType]| types.iter().map(|ty| ty.to_wasm()).collect();
        FunctionType { params: list(&self.params), results: list(&self.results) }
    }
}

impl ValType {
    fn from_wasm(ty: WasmType) -> Self {
        match ty {
            WasmType::I32 => Self::I32,
            WasmType::I64 => Self::I64,
            WasmType::F32 => Self::F32,
            WasmType::F64 => Self::F64,
            WasmType::V128 => Self::V128,
            WasmType::Ref { heap, .. } => match heap.top() {
                HeapType::Extern => Self::ExternRef,
                HeapType::Exn => Self::ExnRef,
                _ => Self::FuncRef,
            },
        }
    }

    fn to_wasm(self) -> WasmType {
        let nullable = |heap| WasmType::Ref { nullable: true, heap };
        match self {
            Self::I32 => WasmType::I32,
            Self::I64 => WasmType::I64,
            Self::F32 => WasmType::F32,
            Self::F64 => WasmType::F64,
            Self::V128 => WasmType::V128,
            Self::FuncRef => nullable(HeapType::Func),
            Self::ExternRef => nullable(HeapType::Extern),
            Self::ExnRef => nullable(HeapType::Exn),
        }
    }
}

impl Value {
    /// The value's type.
    pub fn ty(&self) -> ValType {
        match self {
            Self::I32(_) => ValType::I32,
            Self::I64(_) => ValType::I64,
            Self::F32(_) => ValType::F32,
            Self::F64(_) => ValType::F64,
            Self::V128(_) => ValType::V128,
            Self::FuncRef(_) => ValType::FuncRef,
            Self::ExternRef(_) => ValType::ExternRef,
            Self::ExnRef(_) => ValType::ExnRef,
        }
    }

    /// Ignores the bits above the type's width.
    pub(crate) fn from_bits(bits: u128, ty: WasmType, state: &mut State) -> Self {
        let word = bits as u64;
        let handle = (word != 0).then(|| Handle::new(state, word as usize));
        match ValType::from_wasm(ty) {
            ValType::I32 => Self::I32(word as i32),
            ValType::I64 => Self::I64(word as i64),
            ValType::F32 => Self::F32(f32::from_bits(word as u32)),
            ValType::F64 => Self::F64(f64::from_bits(word)),
            ValType::V128 => Self::V128(bits),
            ValType::FuncRef => Self::FuncRef(handle.map(Func)),
            ValType::ExternRef => Self::ExternRef(word.checked_sub(1).map(|number| number as u32)),
            ValType::ExnRef => {
                state.exceptions.pin(word as usize);
                Self::ExnRef(handle.map(Exception))
            }
        }
    }

    /// Checks that the value has the type `wanted`. `role` names it in the error.
    pub(crate) fn to_bits(self, wanted: WasmType, state: &State, role: fmt::Arguments<'_>) -> Result<u128> {
        let address =
            |handle: Handle| handle.get(state).ok_or_else(|| Error::usage(format!("{role} belongs to another store")));
        let reference = |heap| WasmType::Ref { nullable: false, heap };
        let null = |heap| (0, WasmType::Ref { nullable: true, heap });
        let (bits, ty) = match self {
            Self::I32(value) => ((value as u32).into(), WasmType::I32),
            Self::I64(value) => ((value as u64).into(), WasmType::I64),
            Self::F32(value) => (value.to_bits().into(), WasmType::F32),
            Self::F64(value) => (value.to_bits().into(), WasmType::F64),
            Self::V128(bits) => (bits, WasmType::V128),
            Self::FuncRef(None) => null(HeapType::NoFunc),
            Self::ExternRef(None) => null(HeapType::NoExtern),
            Self::ExnRef(None) => null(HeapType::NoExn),
            Self::FuncRef(Some(Func(handle))) => {
                let record = address(handle)?;
                (record as u128, reference(HeapType::Concrete(state.function_type(record))))
            }
            Self::ExternRef(Some(number)) => (u128::from(number) + 1, reference(HeapType::Extern)),
            Self::ExnRef(Some(Exception(handle))) => (address(handle)? as u128, reference(HeapType::Exn)),
        };
        if ty.matches(wanted) { Ok(bits) } else { Err(Error::usage(format!("{role} should be {wanted}, but is {ty}"))) }
    }
}

macro_rules! from_numbers {
    ($($number:ty => $variant:ident),*) => {
        $(impl From<$number> for Value {
            fn from(number: $number) -> Self {
                Self::$variant(number)
            }
        })*
    };
}

from_numbers!(i32 => I32, i64 => I64, f32 => F32, f64 => F64);

impl Display for ValType {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.to_wasm().fmt(out)
    }
}

impl Display for FuncType {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.to_wasm().fmt(out)
    }
}

impl Display for Value {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::I32(value) => value.fmt(out),
            Self::I64(value) => value.fmt(out),
            Self::F32(value) => value.fmt(out),
            Self::F64(value) => value.fmt(out),
            Self::V128(bits) => write!(out, "{bits:#034x}"),
            Self::FuncRef(None) | Self::ExternRef(None) | Self::ExnRef(None) => out.write_str("null"),
            Self::ExternRef(Some(number)) => write!(out, "<externref {number}>"),
            Self::FuncRef(Some(_)) | Self::ExnRef(Some(_)) => write!(out, "<{}>", self.ty()),
        }
    }
}
