//! Parses types and attributes.

use std::sync::Arc;

use super::parser::Parser;
use super::scanner::{Scanner, hex_byte};
use crate::graphdef::read_tensor_text;
use crate::ir::{Attr, Attrs, Quantization, Type};
use crate::{Array, DType, Result, error};

const MAX_RANK: usize = 254;

impl<'a> Parser<'a> {
    pub fn ty(&mut self) -> Result<Type> {
        self.nested(|this| {
            if !this.text.eat_word("tensor") {
                return Ok(Type { shape: Some(Vec::new()), ..this.element_type()? });
            }
            this.text.expect("<")?;
            let shape = this.dimensions()?;
            let ty = Type { shape, ..this.element_type()? };
            this.text.expect(">").map(|()| ty)
        })
    }

    /// As in `2x?x` or `*x`. The last `x` is optional.
    fn dimensions(&mut self) -> Result<Option<Vec<i64>>> {
        let mut dims = Vec::new();
        if self.text.eat("*") {
            self.text.eat("x");
            return Ok(None);
        }
        while self.text.sees("?") || self.text.sees_number() {
            let dim = if self.text.eat("?") { Ok(-1) } else { self.text.take_while(|it| it.is_ascii_digit()).parse() };
            dims.push(
                dim.ok().filter(|_| dims.len() < MAX_RANK).ok_or_else(|| self.text.error("the shape is too large"))?,
            );
            self.text.eat("x");
        }
        Ok(Some(dims))
    }

    fn element_type(&mut self) -> Result<Type> {
        let (position, sigil) = (self.text.position(), if self.text.eat("!") { "!" } else { "" });
        let name = format!("{sigil}{}", self.text.word().map_err(|_| self.text.expected("a type"))?);
        if name == "!quant.uniform" {
            return self.quantized_type();
        }
        let parameters = if self.text.sees("<") && !self.text.is_on_new_line { self.text.bracketed()? } else { "" };
        if let Some(Attr::Type(ty)) = self.aliases.get(&name) {
            return Ok(ty.clone());
        }
        let name = name.replace("!tf.", "!tf_type.");
        let plain = |name: &str| DType::from_mlir(name).or(DType::from_mlir(&format!("{name}{parameters}")));
        let referred = name.strip_prefix("!tf_type.").and_then(|it| it.strip_suffix("ref"));
        let referred = referred.and_then(|it| plain(it).or(DType::from_name(it)));
        match (&*name, plain(&name.replace("si", "i")), referred) {
            ("!tf_executor.control" | "!tf_executor.token", ..) => Ok(Type::control()),
            ("none", ..) => Ok(Type::default()),
            ("index", ..) => Ok(Type::of(DType::I64)),
            (_, Some(dtype @ (DType::Resource | DType::Variant)), _) if parameters.len() > 2 => {
                Ok(Type { held: self.type_in(&parameters[1..]).map(Arc::new), ..Type::of(dtype) })
            }
            (_, Some(dtype), _) => Ok(Type::of(dtype)),
            (_, _, Some(dtype)) => Ok(Type { is_ref: true, ..Type::of(dtype) }),
            _ => Err(error!("the type {name} is not supported").at(position)),
        }
    }

    /// The type that some text starts with. What a resource holds is only a hint, so it need not be supported.
    fn type_in(&mut self, text: &'a str) -> Option<Type> {
        let outer = std::mem::replace(&mut self.text, Scanner::new(text, 1));
        let ty = self.ty().ok();
        self.text = outer;
        ty
    }

    /// As in `<i8<-127:127>:f32:0, {0.5:1, 0.25}>`.
    fn quantized_type(&mut self) -> Result<Type> {
        self.text.expect("<")?;
        let storage = self.text.word()?;
        let dtype = DType::from_mlir(&storage.replace("ui", "u").replace('u', "ui"));
        let dtype =
            dtype.ok_or_else(|| self.text.error(format_args!("the storage type {storage} is not supported")))?;
        if self.text.sees("<") {
            self.text.bracketed()?;
        }
        self.text.expect(":")?;
        self.text.word()?;
        let axis = self.text.eat(":").then(|| self.text.parsed()).transpose()?;
        self.text.expect(",")?;
        let pair = |this: &mut Self| {
            Ok((this.text.parsed::<f64>()?, if this.text.eat(":") { this.text.parsed()? } else { 0i64 }))
        };
        let pairs = if self.text.eat("{") { self.list("}", pair)? } else { vec![pair(self)?] };
        if pairs.is_empty() || !pairs.iter().all(|it| it.0 > 0.0 && it.0.is_finite()) {
            return Err(self.text.error("a quantized type needs scales above zero"));
        }
        let (scales, zero_points) = pairs.into_iter().unzip();
        self.text.expect(">")?;
        Ok(Type { quantization: Some(Arc::new(Quantization { scales, zero_points, axis })), ..Type::of(dtype) })
    }

    /// One type, or any number in parentheses.
    pub fn types(&mut self) -> Result<Vec<Type>> {
        if self.text.eat("(") { self.list(")", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    /// The results of a function's type.
    pub fn function_type(&mut self) -> Result<Vec<Type>> {
        self.types()?;
        self.text.expect("->")?;
        self.types()
    }

    /// Any dictionary that comes next.
    pub fn attributes(&mut self) -> Result<Attrs> {
        let entry = |this: &mut Self| {
            Ok((this.text.name()?, if this.text.eat("=") { this.attribute()? } else { Attr::Bool(true) }))
        };
        Ok(if self.text.eat("{") { self.list("}", entry)?.into_iter().collect() } else { Attrs::new() })
    }

    pub fn attribute(&mut self) -> Result<Attr> {
        self.nested(|this| {
            let (word, text) = (this.text.peek_word(), &mut this.text);
            Ok(match text.rest().chars().next().unwrap_or_default() {
                '"' => Attr::Text(text.string()?),
                '{' => Attr::Dict(this.attributes()?),
                '[' if text.eat("[") => Attr::List(this.list("]", Self::attribute)?),
                '@' if text.eat("@") => Attr::Function(text.name()?),
                '(' => this.function_type().map(|_| Attr::Other("a function's type".into()))?,
                '#' if text.eat("#") => this.dialect_attribute()?,
                _ if text.sees_number() => this.number()?,
                _ if matches!(word, "true" | "false" | "unit") => Attr::Bool(text.word()? != "false"),
                _ if text.eat_word("dense") => this.dense()?,
                _ if text.eat_word("dense_resource") => this.blob()?,
                _ if text.eat_word("array") => {
                    text.expect("<")?;
                    text.word()?;
                    text.eat(":");
                    Attr::List(this.list(">", Self::attribute)?)
                }
                _ if matches!(word, "loc" | "affine_map" | "sparse" | "opaque") => {
                    text.word()?;
                    text.bracketed()?;
                    text.eat(":").then(|| this.ty()).transpose()?;
                    Attr::Other(format!("a `{word}` attribute"))
                }
                _ => Attr::Type(this.ty()?),
            })
        })
    }

    fn dialect_attribute(&mut self) -> Result<Attr> {
        let name = self.text.word()?;
        let attr = match name {
            "tf_type.shape" | "tf.shape" if self.text.eat("<") => Attr::Shape(self.dimensions()?),
            "tf_type.func" | "tf.func" if self.text.eat("<") => {
                return Ok(self.list(">", Self::attribute)?.into_iter().next().unwrap_or(Attr::Bool(true)));
            }
            "tf_type" if self.text.sees("<tensor_proto") => return self.tensor_proto(),
            _ if self.text.sees("<") => return Ok(Attr::Other(format!("#{name}{}", self.text.bracketed()?))),
            _ => return Ok(self.aliases.get(&format!("#{name}")).cloned().unwrap_or(Attr::Other(format!("#{name}")))),
        };
        self.text.expect(">").map(|()| attr)
    }

    fn number(&mut self) -> Result<Attr> {
        let (position, literal) = (self.text.position(), self.text.number());
        let default = if literal.contains('.') { DType::F64 } else { DType::I64 };
        let dtype = self.text.eat(":").then(|| self.ty()).transpose()?.and_then(|ty| ty.dtype).unwrap_or(default);
        let number = Array::scalar(dtype, bits_of(literal, dtype).map_err(|error| error.at(position))?);
        Ok(if dtype.is_float() { Attr::Float(number.float(0)) } else { Attr::Int(number.bits(0)) })
    }

    pub fn dense(&mut self) -> Result<Attr> {
        let (position, mut literals, mut strings) = (self.text.position(), Vec::new(), Vec::new());
        self.text.expect("<")?;
        let is_splat = !self.text.sees("[");
        while !self.text.eat(">") {
            if self.text.sees("\"") {
                strings.push(self.text.string()?);
            } else if self.text.take_while(|it| "[](),".contains(it)).is_empty() {
                literals.push(
                    Some(self.text.number())
                        .filter(|it| !it.is_empty())
                        .ok_or_else(|| self.text.expected("a number"))?,
                );
            }
        }
        self.of_type(position, |dtype, shape| elements(dtype, shape, &literals, strings, is_splat))
    }

    /// Reads the type that ends a constant, and makes the constant.
    fn of_type(
        &mut self,
        position: Option<(u32, u32)>,
        make: impl FnOnce(DType, Vec<usize>) -> Result<Attr>,
    ) -> Result<Attr> {
        self.text.expect(":")?;
        let ty = self.ty()?;
        let shape = ty.shape.and_then(|dims| dims.into_iter().map(|dim| usize::try_from(dim).ok()).collect());
        let known = ty.dtype.zip(shape).ok_or_else(|| error!("a constant needs a whole shape"));
        known.and_then(|(dtype, shape)| make(dtype, shape)).map_err(|it| it.at(position))
    }

    fn blob(&mut self) -> Result<Attr> {
        let (position, name) = (self.text.position(), self.text.bracketed()?.trim_matches(['<', '>', '"']));
        let bytes = self.blobs.get(name).and_then(|hex| from_hex(hex.as_bytes()));
        self.of_type(position, |dtype, shape| {
            // It starts with its alignment.
            let bytes = bytes
                .as_ref()
                .and_then(|it| it.get(4..))
                .ok_or_else(|| error!("the text lacks the resource {name}"))?;
            Array::new(dtype, shape, bytes).map(Attr::Array)
        })
    }

    /// TensorFlow writes a constant of a type that MLIR lacks as protobuf's text, in hexadecimal.
    fn tensor_proto(&mut self) -> Result<Attr> {
        let (position, hex) = (self.text.position(), self.text.bracketed()?.split('"').nth(1));
        let text = hex.and_then(|hex| String::from_utf8(from_hex(hex.as_bytes())?).ok());
        self.of_type(position, |_, _| {
            read_tensor_text(
                text.as_ref()
                    .and_then(|it| it.strip_prefix("tftensor$"))
                    .ok_or_else(|| error!("the tensor is damaged"))?,
            )
        })
    }
}

fn from_hex(text: &[u8]) -> Option<Vec<u8>> {
    text.strip_prefix(b"0x")?.chunks(2).map(hex_byte).collect()
}

fn elements(dtype: DType, shape: Vec<usize>, literals: &[&str], strings: Vec<Vec<u8>>, is_splat: bool) -> Result<Attr> {
    let count = Array::count_of(dtype, &shape)?;
    let array = match (dtype, &strings[..]) {
        (DType::String, _) => return Ok(Attr::Strings(shape, strings)),
        (DType::Complex64 | DType::Complex128, _) => return Ok(Attr::Other(format!("a constant of type {dtype}"))),
        (_, [hex]) => match from_hex(hex).ok_or_else(|| error!("the elements are not hexadecimal"))? {
            bytes if dtype == DType::Bool && bytes.len() == count.div_ceil(8) => {
                Array::new(dtype, shape, (0..count).map(|at| bytes[at / 8] >> (at % 8) & 1).collect::<Vec<_>>())
            }
            bytes if bytes.len() == dtype.bytes() => Array::new(dtype, shape, bytes.repeat(count)),
            bytes => Array::new(dtype, shape, bytes),
        },
        _ if literals.len() == count || is_splat && literals.len() == 1 => {
            Array::from_bits(dtype, shape, &literals.iter().map(|it| bits_of(it, dtype)).collect::<Result<Vec<_>>>()?)
        }
        _ => Err(error!("{} elements do not fit the shape {shape:?}", literals.len())),
    };
    array.map(Attr::Array)
}

pub(super) fn bits_of(literal: &str, dtype: DType) -> Result<i64> {
    let width = 8 * dtype.bytes() as u32;
    let bits = match (literal, literal.strip_prefix("0x")) {
        _ if !(8..=64).contains(&width) => None,
        ("true" | "false", _) => Some((literal == "true").into()),
        (_, Some(digits)) => u64::from_str_radix(digits, 16).ok().map(|bits| bits as i64),
        _ if dtype == DType::F32 => literal.parse().ok().map(|number: f32| number.to_bits().into()),
        _ if dtype.is_float() => literal.parse().ok().map(|number| dtype.encode(number)),
        _ => literal.parse().ok().filter(|it| (-(1i128 << (width - 1))..1 << width).contains(it)).map(|it| it as i64),
    };
    bits.ok_or_else(|| error!("`{literal}` is not a number of type {dtype}"))
}
