//! Copies a module's sections around new code, and drops those that describe the old code.

use wasm_encoder::{CodeSection, CustomSection, Encode, Module, RawSection};
use wasmparser::{BinaryReader, CustomSectionReader, Payload};

use crate::decode::{malformed, parser};
use crate::error::{Error, ErrorKind, Location, Result};

/// How the names of the custom sections that hold offsets of instructions begin.
const ABOUT_CODE: [&str; 4] = [".debug_", "external_debug_info", "sourceMappingURL", "metadata.code."];

/// The parts of the name section for locals and for labels.
const NAMES_IN_CODE: [u8; 2] = [2, 3];

pub(super) fn replace_code(binary: &[u8], bodies: &[&[u8]]) -> Result<Vec<u8>> {
    let mut out = Module::new();
    for payload in parser().parse_all(binary) {
        let payload = payload.map_err(malformed)?;
        let Some((id, range)) = payload.as_section() else { continue };
        match payload {
            Payload::CodeSectionStart { .. } => {
                let mut code = CodeSection::new();
                bodies.iter().for_each(|body| _ = code.raw(body));
                out.section(&code)
            }
            Payload::CustomSection(section) if section.name() == "linking" => {
                let message = "this is an object file, whose relocations would be lost; link it first";
                return Err(Error::new(ErrorKind::Unsupported, message).at(Location::Offset(range.start)));
            }
            Payload::CustomSection(section) if ABOUT_CODE.iter().any(|it| section.name().starts_with(it)) => continue,
            Payload::CustomSection(section) if section.name() == "name" => {
                out.section(&CustomSection { name: "name".into(), data: lasting_names(&section).into() })
            }
            _ => out.section(&RawSection { id, data: &binary[range.start as usize..range.end as usize] }),
        };
    }
    Ok(out.finish())
}

/// A damaged custom section does not make a module invalid, so this keeps the parts before the damage.
fn lasting_names(section: &CustomSectionReader<'_>) -> Vec<u8> {
    let (mut reader, mut names) = (BinaryReader::new(section.data(), 0), Vec::new());
    while let Ok(id) = reader.read_u8()
        && let Ok(part) = reader.read_var_u32().and_then(|len| reader.read_bytes(len as usize))
    {
        if !NAMES_IN_CODE.contains(&id) {
            names.push(id);
            part.encode(&mut names);
        }
    }
    names
}
