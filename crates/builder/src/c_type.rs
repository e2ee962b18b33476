//! C's types, as far as calls depend on them.

use std::sync::Arc;

use aloop_codegen::c_abi::{Piece, Shape};
use aloop_ir::{Op, Type};

/// The type of a C function's parameter or result.
///
/// An integer of up to 32 bits is an [`I32`](crate::Type::I32) value, extended as its sign says. A struct, union, array
/// or 128-bit integer is handled through its address:
///
/// - as an argument or a returned value, the address of its bytes, which are copied;
/// - as a parameter or a call's result, the address of a copy in the function's own frame. A result's copy lasts until
///   that call runs again.
///
/// ```
/// # use aloop_builder::CType;
/// let pair = CType::structure([CType::U8, CType::F64]);
/// assert_eq!((pair.size(), pair.align(), pair.offset(1)), (16, 8, Some(8)));
/// ```
#[derive(Clone, Debug)]
pub struct CType(Kind);

#[derive(Clone, Debug)]
enum Kind {
    /// A value of this type, which this operation loads.
    Scalar(Type, Op),
    Int128,
    Aggregate(Arc<Aggregate>),
}

#[derive(Debug)]
struct Aggregate {
    /// A size that overflowed is `u32::MAX`.
    shape: Shape,
    offsets: Vec<u32>,
}

impl CType {
    /// `int8_t`.
    pub const I8: Self = Self(Kind::Scalar(Type::I32, Op::Load8S));
    /// `uint8_t` or `_Bool`.
    pub const U8: Self = Self(Kind::Scalar(Type::I32, Op::Load8U));
    /// `int16_t`.
    pub const I16: Self = Self(Kind::Scalar(Type::I32, Op::Load16S));
    /// `uint16_t`.
    pub const U16: Self = Self(Kind::Scalar(Type::I32, Op::Load16U));
    /// `int32_t` or `uint32_t`.
    pub const I32: Self = Self(Kind::Scalar(Type::I32, Op::Load));
    /// `int64_t` or `uint64_t`.
    pub const I64: Self = Self(Kind::Scalar(Type::I64, Op::Load));
    /// Any pointer, and a `va_list` parameter.
    pub const POINTER: Self = Self::I64;
    /// `__int128`, signed or not.
    pub const I128: Self = Self(Kind::Int128);
    /// `float`.
    pub const F32: Self = Self(Kind::Scalar(Type::F32, Op::Load));
    /// `double`.
    pub const F64: Self = Self(Kind::Scalar(Type::F64, Op::Load));
    /// A vector of 16 bytes, such as `__m128` or `float32x4_t`.
    pub const V128: Self = Self(Kind::Scalar(Type::V128, Op::Load));

    /// A struct with C's usual padding.
    pub fn structure(fields: impl IntoIterator<Item = Self>) -> Self {
        Self::aggregate(fields, |end, align| end.checked_next_multiple_of(align).unwrap_or(u32::MAX))
    }

    /// A union.
    pub fn union(members: impl IntoIterator<Item = Self>) -> Self {
        Self::aggregate(members, |_, _| 0)
    }

    /// An array, as the field of a struct. Alone, it is passed as a struct that holds it would be.
    pub fn array(element: &Self, count: u32) -> Self {
        let one = element.shape();
        let mut shape = Shape { size: one.size.saturating_mul(count), align: one.align, ..Shape::default() };
        if (1..=Shape::MAX_DESCRIBED).contains(&shape.size) {
            shape.scalars = (0..count).flat_map(|index| moved(&one, index * one.size)).collect();
        }
        Self(Kind::Aggregate(Arc::new(Aggregate { shape, offsets: Vec::new() })))
    }

    /// `place` gives a member's offset from the end so far and its alignment.
    fn aggregate(members: impl IntoIterator<Item = Self>, place: fn(u32, u32) -> u32) -> Self {
        let (mut shape, mut offsets) = (Shape { align: 1, ..Shape::default() }, Vec::new());
        for member in members.into_iter().map(|member| member.shape()) {
            let offset = place(shape.size, member.align);
            shape.size = shape.size.max(offset.saturating_add(member.size));
            shape.align = shape.align.max(member.align);
            for scalar in moved(&member, offset).filter(|_| shape.size <= Shape::MAX_DESCRIBED) {
                if !shape.scalars.contains(&scalar) {
                    shape.scalars.push(scalar);
                }
            }
            offsets.push(offset);
        }
        shape.size = shape.size.checked_next_multiple_of(shape.align).unwrap_or(u32::MAX);
        Self(Kind::Aggregate(Arc::new(Aggregate { shape, offsets })))
    }

    /// `sizeof`.
    pub fn size(&self) -> u32 {
        self.shape().size
    }

    /// `_Alignof`.
    pub fn align(&self) -> u32 {
        self.shape().align
    }

    /// `offsetof` for a struct's field, by its index.
    pub fn offset(&self, field: usize) -> Option<u32> {
        if let Kind::Aggregate(aggregate) = &self.0 { aggregate.offsets.get(field).copied() } else { None }
    }

    /// The type of the value and the operation that loads it, unless it is handled through its address.
    pub(crate) fn scalar(&self) -> Option<(Type, Op)> {
        if let Kind::Scalar(ty, load) = self.0 { Some((ty, load)) } else { None }
    }

    /// The type of the value that stands for it.
    pub(crate) fn value_type(&self) -> Type {
        self.scalar().map_or(Type::I64, |(ty, _)| ty)
    }

    pub(crate) fn shape(&self) -> Shape {
        let (bytes, ty) = match &self.0 {
            Kind::Aggregate(aggregate) => return aggregate.shape.clone(),
            Kind::Int128 => (16, Type::I64),
            Kind::Scalar(ty, load) => {
                (load.narrow_bytes().unwrap_or(ty.bytes()), if ty.is_int() { Type::I64 } else { *ty })
            }
        };
        Shape { size: bytes, align: bytes, scalars: [Piece { offset: 0, bytes, ty }].into_iter().collect() }
    }
}

impl From<crate::Type> for CType {
    fn from(ty: crate::Type) -> Self {
        Self(Kind::Scalar(ty.ir(), Op::Load))
    }
}

fn moved(shape: &Shape, by: u32) -> impl Iterator<Item = Piece> {
    shape.scalars.iter().map(move |&scalar| Piece { offset: scalar.offset.saturating_add(by), ..scalar })
}
