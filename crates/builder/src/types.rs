//! The types of values, and the lanes of vectors.

/// The type of a value. An address is an [`I64`](Type::I64) on every target, and integers narrower than 32 bits exist
/// only in memory and in lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// 32 bits, signed or not as each operation says.
    I32,
    /// 64 bits, signed or not as each operation says.
    I64,
    /// An IEEE 754 float of single precision.
    F32,
    /// An IEEE 754 float of double precision.
    F64,
    /// 128 bits, which each operation divides into [`Lane`]s.
    V128,
    /// 256 bits, for `x86-64-v3` and later. See [`vsplat_to`](crate::FunctionBuilder::vsplat_to).
    V256,
    /// 512 bits, for `x86-64-v4`.
    V512,
}

impl Type {
    /// Its size in memory.
    pub fn bytes(self) -> u32 {
        self.ir().bytes()
    }

    pub(crate) fn ir(self) -> aloop_ir::Type {
        match self {
            Self::I32 => aloop_ir::Type::I32,
            Self::I64 => aloop_ir::Type::I64,
            Self::F32 => aloop_ir::Type::F32,
            Self::F64 => aloop_ir::Type::F64,
            Self::V128 => aloop_ir::Type::V128,
            Self::V256 => aloop_ir::Type::V256,
            Self::V512 => aloop_ir::Type::V512,
        }
    }

    pub(crate) fn from_ir(ty: aloop_ir::Type) -> Option<Self> {
        [Self::I32, Self::I64, Self::F32, Self::F64, Self::V128, Self::V256, Self::V512]
            .into_iter()
            .find(|it| it.ir() == ty)
    }
}

/// How an operation divides a vector, or how wide an atomic access is. Lane 0 is at the lowest address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lane {
    /// Bytes. Alone, one is an `I32`.
    I8,
    /// 16-bit integers. Alone, one is an `I32`.
    I16,
    /// 32-bit integers.
    I32,
    /// 64-bit integers.
    I64,
    /// Floats of single precision.
    F32,
    /// Floats of double precision.
    F64,
}

impl Lane {
    pub(crate) fn ir(self) -> aloop_ir::Lane {
        match self {
            Self::I8 => aloop_ir::Lane::I8,
            Self::I16 => aloop_ir::Lane::I16,
            Self::I32 => aloop_ir::Lane::I32,
            Self::I64 => aloop_ir::Lane::I64,
            Self::F32 => aloop_ir::Lane::F32,
            Self::F64 => aloop_ir::Lane::F64,
        }
    }
}
