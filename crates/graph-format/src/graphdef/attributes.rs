//! Attributes, shapes and tensors, from protobuf and back.

use super::proto::{self, attr_value::Value as Proto};
use crate::ir::{Attr, Type};
use crate::{Array, DType, Result, bail, ensure, error};

/// The number of a reference's type is this much above its element's.
const REF: i32 = 100;

pub(super) fn read(value: &proto::AttrValue) -> Result<Attr> {
    Ok(match &value.value {
        Some(Proto::S(text)) => Attr::Text(text.clone()),
        Some(Proto::I(number)) => Attr::Int(*number),
        Some(Proto::F(number)) => Attr::Float((*number).into()),
        Some(Proto::B(flag)) => Attr::Bool(*flag),
        Some(Proto::Type(number)) => Attr::Type(read_type(*number)?),
        Some(Proto::Shape(shape)) => Attr::Shape(read_shape(shape)),
        Some(Proto::Tensor(tensor)) => read_tensor(tensor)?,
        Some(Proto::Func(callee)) => Attr::Function(callee.name.clone()),
        Some(Proto::Placeholder(name)) => Attr::Other(format!("${name}")),
        Some(Proto::List(list)) => {
            let items = (list.s.iter().cloned().map(Attr::Text))
                .chain(list.i.iter().copied().map(Attr::Int))
                .chain(list.f.iter().map(|&number| Attr::Float(number.into())))
                .chain(list.b.iter().copied().map(Attr::Bool))
                .chain(list.shape.iter().map(|shape| Attr::Shape(read_shape(shape))))
                .chain(list.func.iter().map(|callee| Attr::Function(callee.name.clone())));
            let types = list.r#type.iter().map(|&number| read_type(number).map(Attr::Type));
            Attr::List(items.map(Ok).chain(types).chain(list.tensor.iter().map(read_tensor)).collect::<Result<_>>()?)
        }
        None => Attr::List(Vec::new()),
    })
}

pub(super) fn read_type(number: i32) -> Result<Type> {
    let dtype = DType::from_number(number % REF).ok_or_else(|| error!("the type number {number} is not supported"))?;
    Ok(Type::of(dtype))
}

pub(super) fn read_shape(shape: &proto::Shape) -> Option<Vec<i64>> {
    (!shape.unknown_rank).then(|| shape.dim.iter().map(|dim| dim.size.max(-1)).collect())
}

pub(super) fn read_dims(shape: &Option<proto::Shape>) -> Result<Vec<usize>> {
    let dims = shape.iter().flat_map(|shape| &shape.dim);
    dims.map(|dim| usize::try_from(dim.size).map_err(|_| error!("a tensor has the dimension {}", dim.size))).collect()
}

pub(super) fn read_tensor(tensor: &proto::Tensor) -> Result<Attr> {
    let (dtype, shape) = (read_type(tensor.dtype)?.dtype.unwrap_or(DType::F32), read_dims(&tensor.tensor_shape)?);
    let bits: Vec<i64> = match dtype {
        DType::String => return Ok(Attr::Strings(shape, tensor.string_val.clone())),
        DType::Resource | DType::Variant | DType::Complex64 | DType::Complex128 => {
            return Ok(Attr::Other(format!("a constant of type {dtype}")));
        }
        _ if !tensor.tensor_content.is_empty() => {
            return Array::new(dtype, shape, &tensor.tensor_content[..]).map(Attr::Array);
        }
        DType::F32 => tensor.float_val.iter().map(|it| it.to_bits().into()).collect(),
        DType::F64 => tensor.double_val.iter().map(|it| it.to_bits() as i64).collect(),
        DType::F16 | DType::Bf16 => tensor.half_val.iter().map(|&it| it.into()).collect(),
        DType::Bool => tensor.bool_val.iter().map(|&it| it.into()).collect(),
        DType::I64 => tensor.int64_val.clone(),
        DType::U32 => tensor.uint32_val.iter().map(|&it| it.into()).collect(),
        DType::U64 => tensor.uint64_val.iter().map(|&it| it as i64).collect(),
        _ => tensor.int_val.iter().map(|&it| it.into()).collect(),
    };
    Array::from_bits(dtype, shape, &bits).map(Attr::Array)
}

pub(super) fn write(attr: &Attr) -> Result<proto::AttrValue> {
    let tensor = |dtype: DType, shape: &[usize]| proto::Tensor {
        dtype: dtype.number(),
        tensor_shape: Some(write_shape(&Type::shaped(dtype, shape).shape)),
        ..proto::Tensor::default()
    };
    let value = match attr {
        Attr::Text(text) => Proto::S(text.clone()),
        Attr::Int(number) => Proto::I(*number),
        Attr::Float(number) => Proto::F(*number as f32),
        Attr::Bool(flag) => Proto::B(*flag),
        Attr::Type(ty) => Proto::Type(write_type(ty)?),
        Attr::Shape(shape) => Proto::Shape(write_shape(shape)),
        Attr::Function(name) => Proto::Func(proto::Callee { name: name.clone(), ..proto::Callee::default() }),
        Attr::Array(array) => Proto::Tensor(proto::Tensor {
            tensor_content: array.bytes().into(),
            ..tensor(array.dtype(), array.shape())
        }),
        Attr::Strings(shape, texts) => {
            Proto::Tensor(proto::Tensor { string_val: texts.clone(), ..tensor(DType::String, shape) })
        }
        Attr::List(items) => {
            let mut list = proto::attr_value::List::default();
            for item in items {
                match write(item)?.value {
                    Some(Proto::S(text)) => list.s.push(text),
                    Some(Proto::I(number)) => list.i.push(number),
                    Some(Proto::F(number)) => list.f.push(number),
                    Some(Proto::B(flag)) => list.b.push(flag),
                    Some(Proto::Type(ty)) => list.r#type.push(ty),
                    Some(Proto::Shape(shape)) => list.shape.push(shape),
                    Some(Proto::Tensor(tensor)) => list.tensor.push(tensor),
                    Some(Proto::Func(callee)) => list.func.push(callee),
                    _ => bail!("a GraphDef cannot hold a list of lists"),
                }
            }
            Proto::List(list)
        }
        Attr::Dict(_) => bail!("a GraphDef cannot hold a dictionary"),
        Attr::Other(what) => bail!("{what} cannot be written to a GraphDef"),
    };
    Ok(proto::AttrValue { value: Some(value) })
}

pub(super) fn write_type(ty: &Type) -> Result<i32> {
    ensure!(ty.quantization.is_none(), "a GraphDef cannot hold the scale of a quantized type");
    ty.dtype.map(DType::number).ok_or_else(|| error!("the type of a value is not known"))
}

fn write_shape(shape: &Option<Vec<i64>>) -> proto::Shape {
    let dim = shape.iter().flatten().map(|&size| proto::shape::Dim { size, name: String::new() }).collect();
    proto::Shape { dim, unknown_rank: shape.is_none() }
}
