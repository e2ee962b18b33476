//! numpy's archives of named arrays.

use std::io::{self, Cursor, Read, Write};

use npyz::{Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::{Array, DType, Error, Result, bail, ensure, error};

const MAX_RANK: usize = 64;

/// Reads the arrays of a `.npz` file, compressed or not, in either order of elements or bytes.
pub fn read_npz(bytes: &[u8]) -> Result<Vec<(String, Array)>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(|it| error!("not a whole .npz file: {it}"))?;
    let mut arrays = Vec::new();
    for index in 0..archive.len() {
        let file = archive.by_index(index).map_err(Error::new)?;
        let name = String::from_utf8_lossy(file.name_raw()).into_owned();
        let name = name.strip_suffix(".npy").unwrap_or(&name).to_owned();
        let array = read_npy(file).map_err(|error| error.within(format_args!("the array {name:?}")))?;
        arrays.push((name, array));
    }
    Ok(arrays)
}

fn read_npy(mut file: impl Read) -> Result<Array> {
    let header = NpyHeader::from_reader(&mut file).map_err(Error::new)?;
    let npyz::DType::Plain(ty) = header.dtype() else { bail!("structured arrays are not supported") };
    let name = match ty.type_char() {
        TypeChar::Bool => "bool".into(),
        TypeChar::Int => format!("int{}", ty.size_field() * 8),
        TypeChar::Uint => format!("uint{}", ty.size_field() * 8),
        TypeChar::Float => format!("float{}", ty.size_field() * 8),
        _ => String::new(),
    };
    let dtype = DType::from_name(&name).ok_or_else(|| error!("elements of type {ty} are not supported"))?;
    let shape: Vec<usize> = header.shape().iter().map(|&dim| dim as usize).collect();
    ensure!(shape.len() <= MAX_RANK, "it has over {MAX_RANK} dimensions");
    let mut bytes = Vec::new();
    let size = Array::count_of(dtype, &shape)? * dtype.bytes();
    // One byte more reaches the end, where the checksum is tested.
    file.take(size as u64 + 1).read_to_end(&mut bytes).map_err(Error::new)?;
    if ty.endianness() == Endianness::Big {
        bytes.chunks_mut(dtype.bytes()).for_each(<[u8]>::reverse);
    }
    let array = Array::new(dtype, shape, bytes)?;
    let strides: Vec<i64> = header.strides().iter().map(|&stride| stride as i64).collect();
    Ok(if header.order() == Order::Fortran { array.strided(array.shape(), 0, &strides) } else { array })
}

/// The bytes of a `.npz` file. Quantized elements become plain integers, and `bfloat16` becomes `float32`.
pub fn write_npz(arrays: &[(String, Array)]) -> Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in arrays {
        let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
        archive.start_file(format!("{name}.npy"), options).map_err(Error::new)?;
        write_npy(&mut archive, array).map_err(Error::new)?;
    }
    Ok(archive.finish().map_err(Error::new)?.into_inner())
}

fn write_npy(out: &mut impl Write, array: &Array) -> io::Result<()> {
    let ty = match (array.dtype(), array.dtype().bytes()) {
        (DType::Bool, _) => "|b1".into(),
        (DType::Bf16, _) => {
            let wide: Vec<f32> = array.to_f64().into_iter().map(|it| it as f32).collect();
            return write_npy(out, &Array::from_f32(array.shape(), &wide).map_err(io::Error::other)?);
        }
        (DType::Complex64 | DType::Complex128, size) => format!("<c{size}"),
        (dtype, size) if dtype.is_float() => format!("<f{size}"),
        (dtype, size) => format!("<{}{size}", if dtype.is_unsigned() { 'u' } else { 'i' }),
    };
    let shape: Vec<u64> = array.shape().iter().map(|&dim| dim as u64).collect();
    let ty = npyz::DType::Plain(ty.parse().map_err(io::Error::other)?);
    WriteOptions::new_header_only().dtype(ty).shape(&shape).writer(&mut *out).write_header_only()?;
    out.write_all(array.bytes())
}
