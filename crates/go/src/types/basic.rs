//! The predeclared types that have no parts.

use super::Type;

macro_rules! basics {
    ($($variant:ident $constant:ident $name:literal $class:expr, $bits:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Basic { $($variant),* }

        impl Basic {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            /// Whether it is in any of the classes.
            pub fn is(self, classes: u8) -> bool {
                classes & match self { $(Self::$variant => $class),* } != 0
            }

            /// The size, if it is fixed. Every target has 64-bit words.
            pub fn bits(self) -> Option<u32> {
                Some(match self { $(Self::$variant => $bits),* }).filter(|&bits| bits != 0)
            }
        }

        impl Type {
            $(pub const $constant: Self = Self(Basic::$variant as u32);)*
        }
    };
}

basics! {
    Invalid INVALID "invalid type" 0, 0;
    Bool BOOL "bool" Self::BOOLEAN, 8;
    Int INT "int" Self::SIGNED, 64;
    Int8 INT8 "int8" Self::SIGNED, 8;
    Int16 INT16 "int16" Self::SIGNED, 16;
    Int32 INT32 "int32" Self::SIGNED, 32;
    Int64 INT64 "int64" Self::SIGNED, 64;
    Uint UINT "uint" Self::UNSIGNED, 64;
    Uint8 UINT8 "uint8" Self::UNSIGNED, 8;
    Uint16 UINT16 "uint16" Self::UNSIGNED, 16;
    Uint32 UINT32 "uint32" Self::UNSIGNED, 32;
    Uint64 UINT64 "uint64" Self::UNSIGNED, 64;
    Uintptr UINTPTR "uintptr" Self::UNSIGNED, 64;
    Float32 FLOAT32 "float32" Self::FLOAT, 32;
    Float64 FLOAT64 "float64" Self::FLOAT, 64;
    Complex64 COMPLEX64 "complex64" Self::COMPLEX, 64;
    Complex128 COMPLEX128 "complex128" Self::COMPLEX, 128;
    String STRING "string" Self::STRING, 128;
    UnsafePointer UNSAFE_POINTER "unsafe.Pointer" 0, 64;
    UntypedBool UNTYPED_BOOL "untyped bool" Self::BOOLEAN, 0;
    UntypedInt UNTYPED_INT "untyped int" Self::SIGNED, 0;
    UntypedRune UNTYPED_RUNE "untyped rune" Self::SIGNED, 0;
    UntypedFloat UNTYPED_FLOAT "untyped float" Self::FLOAT, 0;
    UntypedComplex UNTYPED_COMPLEX "untyped complex" Self::COMPLEX, 0;
    UntypedString UNTYPED_STRING "untyped string" Self::STRING, 0;
    UntypedNil UNTYPED_NIL "untyped nil" 0, 0;
}

impl Basic {
    pub const BOOLEAN: u8 = 1;
    pub const SIGNED: u8 = 2;
    pub const UNSIGNED: u8 = 4;
    pub const FLOAT: u8 = 8;
    pub const COMPLEX: u8 = 16;
    pub const STRING: u8 = 32;
    pub const INTEGER: u8 = Self::SIGNED | Self::UNSIGNED;
    pub const NUMERIC: u8 = Self::INTEGER | Self::FLOAT | Self::COMPLEX;
    pub const ORDERED: u8 = Self::INTEGER | Self::FLOAT | Self::STRING;
    pub const CONSTANT: u8 = Self::BOOLEAN | Self::NUMERIC | Self::STRING;

    pub fn ty(self) -> Type {
        Type(self as u32)
    }
}

impl Type {
    /// The tuple of no types.
    pub const UNIT: Self = Self(Basic::ALL.len() as u32);
    pub const ANY: Self = Self(Self::UNIT.0 + 1);

    /// The basic type that this is itself, not by way of a name.
    pub fn basic(self) -> Option<Basic> {
        Basic::ALL.get(self.0 as usize).copied()
    }

    pub fn is_untyped(self) -> bool {
        (Self::UNTYPED_BOOL.0..=Self::UNTYPED_NIL.0).contains(&self.0)
    }

    pub(crate) fn valid(self) -> Option<Self> {
        (self != Self::INVALID).then_some(self)
    }

    /// The type that an untyped value gets when nothing else decides.
    pub fn defaulted(self) -> Self {
        match self {
            Self::UNTYPED_BOOL => Self::BOOL,
            Self::UNTYPED_INT => Self::INT,
            Self::UNTYPED_RUNE => Self::INT32,
            Self::UNTYPED_FLOAT => Self::FLOAT64,
            Self::UNTYPED_COMPLEX => Self::COMPLEX128,
            Self::UNTYPED_STRING => Self::STRING,
            _ => self,
        }
    }

    /// The kind that two untyped operands meet at.
    pub(crate) fn wider_untyped(self, other: Self) -> Option<Self> {
        let is_numeric = |ty: Self| (Self::UNTYPED_INT.0..=Self::UNTYPED_COMPLEX.0).contains(&ty.0);
        (self == other || is_numeric(self) && is_numeric(other)).then_some(Self(self.0.max(other.0)))
    }
}
