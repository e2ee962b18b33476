//! Reads the arguments of `--invoke`.

use std::ffi::OsString;

use aloop::{ValType, Value};
use wast::parser::{self, Parse, ParseBuffer};
use wast::token::{F32, F64};

pub fn arguments(types: &[ValType], words: &[OsString]) -> Result<Vec<Value>, String> {
    // Many people put this before a negative number.
    let words = words.strip_prefix(&["--".into()]).unwrap_or(words);
    if types.len() != words.len() {
        let types: Vec<_> = types.iter().map(ValType::to_string).collect();
        return Err(format!("takes the arguments ({}), but was given {}", types.join(", "), words.len()));
    }
    let argument = |(ty, word): (&ValType, &OsString)| {
        word.to_str()
            .and_then(|word| parse(*ty, word))
            .ok_or_else(|| format!("needs a value of type {ty}, not {word:?}"))
    };
    types.iter().zip(words).map(argument).collect()
}

/// Numbers are spelled as in the text format.
fn parse(ty: ValType, word: &str) -> Option<Value> {
    fn literal<T: for<'a> Parse<'a>>(word: &str) -> Option<T> {
        parser::parse(&ParseBuffer::new(word).ok()?).ok()
    }
    Some(match ty {
        ValType::I32 => Value::I32(literal(word)?),
        ValType::I64 => Value::I64(literal(word)?),
        ValType::F32 => Value::F32(f32::from_bits(literal::<F32>(word)?.bits)),
        ValType::F64 => Value::F64(f64::from_bits(literal::<F64>(word)?.bits)),
        ValType::V128 => Value::V128(match word.strip_prefix("0x") {
            Some(digits) => u128::from_str_radix(digits, 16).ok()?,
            None => word.parse().ok()?,
        }),
        ValType::FuncRef if word == "null" => Value::FuncRef(None),
        ValType::ExternRef if word == "null" => Value::ExternRef(None),
        ValType::ExnRef if word == "null" => Value::ExnRef(None),
        _ => return None,
    })
}
