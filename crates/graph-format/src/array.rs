//! Element types, and arrays of them.

use std::fmt::{self, Display};
use std::sync::Arc;

use half::{bf16, f16};

use crate::{Result, ensure, error};

/// The most bytes in an array that a file holds or describes.
pub const MAX_ARRAY_BYTES: usize = 1 << 30;

macro_rules! element_types {
    ($($variant:ident $name:literal $number:literal $mlir:literal $bytes:literal;)*) => {
        /// The type of a tensor's elements. It displays as TensorFlow's name for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType { $(#[doc = concat!("`", $name, "`.")] $variant,)* }

        /// Each type's name, its number in a GraphDef, its spelling in MLIR, and its size.
        const TYPES: &[(DType, &str, i32, &str, usize)] = &[$((DType::$variant, $name, $number, $mlir, $bytes),)*];
    };
}

element_types! {
    Bool "bool" 10 "i1" 1;
    I8 "int8" 6 "i8" 1;
    I16 "int16" 5 "i16" 2;
    I32 "int32" 3 "i32" 4;
    I64 "int64" 9 "i64" 8;
    U8 "uint8" 4 "ui8" 1;
    U16 "uint16" 17 "ui16" 2;
    U32 "uint32" 22 "ui32" 4;
    U64 "uint64" 23 "ui64" 8;
    F16 "float16" 19 "f16" 2;
    Bf16 "bfloat16" 14 "bf16" 2;
    F32 "float32" 1 "f32" 4;
    F64 "float64" 2 "f64" 8;
    Qi8 "qint8" 11 "!tf_type.qint8" 1;
    Qu8 "quint8" 12 "!tf_type.quint8" 1;
    Qi16 "qint16" 15 "!tf_type.qint16" 2;
    Qu16 "quint16" 16 "!tf_type.quint16" 2;
    Qi32 "qint32" 13 "!tf_type.qint32" 4;
    Complex64 "complex64" 8 "complex<f32>" 8;
    Complex128 "complex128" 18 "complex<f64>" 16;
    String "string" 7 "!tf_type.string" 0;
    Resource "resource" 20 "!tf_type.resource" 0;
    Variant "variant" 21 "!tf_type.variant" 0;
}

impl DType {
    /// The size of one element. It is zero for a type that no [`Array`] holds.
    pub fn bytes(self) -> usize {
        TYPES[self as usize].4
    }
}

#[doc(hidden)]
impl DType {
    pub fn from_name(name: &str) -> Option<Self> {
        TYPES.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn from_number(number: i32) -> Option<Self> {
        TYPES.iter().find(|row| row.2 == number).map(|row| row.0)
    }

    pub fn from_mlir(name: &str) -> Option<Self> {
        TYPES.iter().find(|row| row.3 == name).map(|row| row.0)
    }

    pub fn number(self) -> i32 {
        TYPES[self as usize].2
    }

    pub fn mlir(self) -> &'static str {
        TYPES[self as usize].3
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Self::Bool | Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::Qu8 | Self::Qu16)
    }

    /// The bits of the element that is nearest to a number.
    pub fn encode(self, number: f64) -> i64 {
        match self {
            Self::F16 => f16::from_f64(number).to_bits().into(),
            Self::Bf16 => bf16::from_f64(number).to_bits().into(),
            Self::F32 => (number as f32).to_bits().into(),
            Self::F64 => number.to_bits() as i64,
            _ => number as i64,
        }
    }
}

impl Display for DType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(TYPES[*self as usize].1)
    }
}

/// A tensor's value: little-endian elements in row-major order. Cloning it is cheap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    dtype: DType,
    shape: Vec<usize>,
    bytes: Arc<[u8]>,
}

impl Array {
    /// It fails unless the bytes are just enough for the shape.
    pub fn new(dtype: DType, shape: impl Into<Vec<usize>>, bytes: impl Into<Arc<[u8]>>) -> Result<Self> {
        let (shape, bytes) = (shape.into(), bytes.into());
        ensure!(dtype.bytes() > 0, "arrays of {dtype} are not supported");
        let size = shape.iter().try_fold(dtype.bytes(), |size, &dim| size.checked_mul(dim));
        ensure!(size == Some(bytes.len()), "{} bytes do not make an array of {dtype}{shape:?}", bytes.len());
        Ok(Self { dtype, shape, bytes })
    }

    /// An array of `float32`.
    pub fn from_f32(shape: impl Into<Vec<usize>>, elements: &[f32]) -> Result<Self> {
        Self::new(DType::F32, shape, elements.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>())
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Its dimensions; none for a scalar.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its elements.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Each element as the nearest `f64`.
    pub fn to_f64(&self) -> Vec<f64> {
        (0..self.count()).map(|index| self.float(index)).collect()
    }
}

#[doc(hidden)]
impl Array {
    /// Makes an array of the low bits of numbers. The last one repeats to fill the shape.
    pub fn from_bits(dtype: DType, shape: Vec<usize>, bits: &[i64]) -> Result<Self> {
        let size = dtype.bytes();
        ensure!((1..=8).contains(&size), "arrays of {dtype} are not supported");
        let count = Self::count_of(dtype, &shape)?;
        ensure!(bits.len() <= count.max(1), "{} elements do not fit the shape {shape:?}", bits.len());
        let padded = bits.iter().chain(std::iter::repeat(bits.last().unwrap_or(&0))).take(count);
        let mut bytes = Vec::with_capacity(count * size);
        padded.for_each(|bits| bytes.extend_from_slice(&bits.to_le_bytes()[..size]));
        Self::new(dtype, shape, bytes)
    }

    pub fn scalar(dtype: DType, bits: i64) -> Self {
        Self { dtype, shape: Vec::new(), bytes: bits.to_le_bytes()[..dtype.bytes()].into() }
    }

    /// The number of elements in a shape, if such an array is within the limit.
    pub fn count_of(dtype: DType, shape: &[usize]) -> Result<usize> {
        let bound = shape.iter().try_fold(dtype.bytes().max(1), |size, &dim| size.checked_mul(dim.max(1)));
        let count = bound.filter(|&size| size <= MAX_ARRAY_BYTES).map(|_| shape.iter().product());
        count.ok_or_else(|| error!("an array of {dtype}{shape:?} is larger than 1 GiB"))
    }

    pub fn count(&self) -> usize {
        self.bytes.len() / self.dtype.bytes()
    }

    /// An integer element, or the bits of a float.
    pub fn bits(&self, index: usize) -> i64 {
        let (size, mut word) = (self.dtype.bytes().min(8), [0; 8]);
        word[..size].copy_from_slice(&self.bytes[index * self.dtype.bytes()..][..size]);
        let (bits, spare) = (i64::from_le_bytes(word), 64 - 8 * size);
        match self.dtype {
            DType::Bool => (bits != 0).into(),
            dtype if dtype.is_unsigned() || dtype.is_float() => bits,
            _ => bits << spare >> spare,
        }
    }

    pub fn float(&self, index: usize) -> f64 {
        let bits = self.bits(index);
        match self.dtype {
            DType::F16 => f16::from_bits(bits as u16).into(),
            DType::Bf16 => bf16::from_bits(bits as u16).into(),
            DType::F32 => f32::from_bits(bits as u32).into(),
            DType::F64 => f64::from_bits(bits as u64),
            DType::U64 => bits as u64 as f64,
            _ => bits as f64,
        }
    }

    pub fn is_uniform(&self) -> bool {
        let size = self.dtype.bytes();
        !self.bytes.is_empty() && self.bytes[size..] == self.bytes[..self.bytes.len() - size]
    }

    /// The elements at `start + Σ index[k] * strides[k]` for each index of `shape`. They must all exist.
    pub fn strided(&self, shape: &[usize], start: i64, strides: &[i64]) -> Self {
        let (size, count) = (self.dtype.bytes(), shape.iter().product::<usize>());
        let (mut bytes, mut index, mut at) = (Vec::with_capacity(count * size), vec![0; shape.len()], start);
        for _ in 0..count {
            bytes.extend_from_slice(&self.bytes[at as usize * size..][..size]);
            for axis in (0..shape.len()).rev() {
                (index[axis], at) = (index[axis] + 1, at + strides[axis]);
                if index[axis] < shape[axis] {
                    break;
                }
                (index[axis], at) = (0, at - strides[axis] * shape[axis] as i64);
            }
        }
        Self { dtype: self.dtype, shape: shape.to_vec(), bytes: bytes.into() }
    }

    fn write_part(&self, out: &mut fmt::Formatter<'_>, shape: &[usize], start: usize) -> fmt::Result {
        let [length, inner @ ..] = shape else {
            return match self.dtype {
                DType::Bool => write!(out, "{}", self.bits(start) != 0),
                DType::F64 => write!(out, "{:?}", self.float(start)),
                DType::U64 => write!(out, "{}", self.bits(start) as u64),
                dtype if dtype.is_float() => write!(out, "{:?}", self.float(start) as f32),
                _ => write!(out, "{}", self.bits(start)),
            };
        };
        out.write_str("[")?;
        for index in 0..*length {
            out.write_str(if index > 0 { ", " } else { "" })?;
            self.write_part(out, inner, start + index * inner.iter().product::<usize>())?;
        }
        out.write_str("]")
    }
}

/// Nested lists of the elements.
impl Display for Array {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_part(out, &self.shape, 0)
    }
}
