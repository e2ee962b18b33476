//! The types of values, and the lanes into which vector operations divide them.

use crate::handle::named_enum;

named_enum! {
    /// The type of a value. Integers narrower than 32 bits exist only in memory and in vector lanes.
    Type {
        /// The type of an instruction that yields nothing.
        Void = "void",
        I32 = "i32",
        I64 = "i64",
        F32 = "f32",
        F64 = "f64",
        /// 128 bits, which each operation divides into [`Lane`]s, lane 0 being the least significant.
        V128 = "v128",
        /// A pointer that a collector must find: it appears in the stack map of each call that it outlives.
        Ref = "ref",
        /// The wide vectors have only the operations of [`Op::widens`](crate::Op::widens), and cross no call.
        V256 = "v256",
        V512 = "v512",
    }
}

impl Type {
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 | Self::Ref => 64,
            Self::V128 => 128,
            Self::V256 => 256,
            Self::V512 => 512,
        }
    }

    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits() / 8
    }

    #[inline]
    pub const fn is_int(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether it is a vector of more than 128 bits. Its constants are 64 bits, repeated.
    #[inline]
    pub const fn is_wide(self) -> bool {
        matches!(self, Self::V256 | Self::V512)
    }

    /// The one form in which a scalar constant is kept: 32-bit patterns are sign-extended.
    #[inline]
    pub const fn canonical(self, bits: i64) -> i64 {
        if self.bits() == 32 { bits as i32 as i64 } else { bits }
    }

    /// A scalar constant read as unsigned.
    #[inline]
    pub const fn unsigned(self, bits: i64) -> u64 {
        if self.bits() == 32 { bits as u32 as u64 } else { bits as u64 }
    }
}

named_enum! {
    /// How an operation divides a vector. The number of lanes follows from the vector's width.
    Lane {
        I8 = "i8",
        I16 = "i16",
        I32 = "i32",
        I64 = "i64",
        F32 = "f32",
        F64 = "f64",
    }
}

impl Lane {
    pub const fn bits(self) -> u32 {
        match self {
            Self::I8 => 8,
            Self::I16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    pub const fn count(self, vector: Type) -> u32 {
        vector.bits() / self.bits()
    }

    /// The type that holds one lane outside a vector.
    pub const fn scalar(self) -> Type {
        match self {
            Self::I8 | Self::I16 | Self::I32 => Type::I32,
            Self::I64 => Type::I64,
            Self::F32 => Type::F32,
            Self::F64 => Type::F64,
        }
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}
