//! Writes an image as an ELF object.

use std::io::{self, Write};

use object::write::{Object, StandardSection, Symbol, SymbolSection};
use object::{Architecture, BinaryFormat, Endianness, SectionKind, SymbolFlags, SymbolKind, SymbolScope};

use crate::Image;

impl Image {
    /// `names` has one for each function, and none holds a NUL. The symbols are local, so they need not differ.
    pub fn write_object(&self, names: impl IntoIterator<Item = String>, out: impl Write) -> io::Result<()> {
        let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        let text = object.section_id(StandardSection::Text);
        object.set_section_data(text, &self.code[..], 64);
        // Without this section, a linker makes the stack executable.
        object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
        let mut define = |name: String, kind, start: u32, size: u32| {
            object.add_symbol(Symbol {
                name: name.into(),
                value: start.into(),
                size: size.into(),
                kind,
                scope: SymbolScope::Compilation,
                weak: false,
                section: SymbolSection::Section(text),
                flags: SymbolFlags::None,
            })
        };
        for (name, extent) in names.into_iter().zip(&self.extents) {
            define(name, SymbolKind::Text, extent.start, extent.text_bytes);
            // A symbol of its own keeps disassemblers from reading the constants as instructions.
            if extent.len > extent.text_bytes {
                let (start, size) = (extent.start + extent.text_bytes, extent.len - extent.text_bytes);
                define("constants".into(), SymbolKind::Data, start, size);
            }
        }
        object.write_stream(out).map_err(|error| io::Error::other(error.to_string()))
    }
}
