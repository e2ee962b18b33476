//! Writes ELF objects.

use std::io::{self, Write};

use aloop_codegen::Cpu;
use aloop_ir::Table;
use object::elf::{Machine, RelocationType, SHF_EXCLUDE, SHT_PROGBITS};
use object::write::{Object, Relocation, SectionId, Symbol, SymbolId, SymbolSection};
use object::{
    BinaryFormat, Endianness, RelocationFlags, SectionFlags, SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};

use crate::program::{Contents, LinkError, Program};
use crate::sections::{self, Destination, Field, Layout};

fn new_object<'a>(cpu: Cpu) -> Object<'a> {
    let architecture = match Machine(cpu.architecture().elf_machine) {
        object::elf::EM_X86_64 => object::Architecture::X86_64,
        object::elf::EM_AARCH64 => object::Architecture::Aarch64,
        other => unreachable!("no target has the machine {}", other.0),
    };
    let mut object = Object::new(BinaryFormat::Elf, architecture, Endianness::Little);
    // Without this section, a linker makes the stack executable.
    object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    object
}

fn local(name: String, kind: SymbolKind, section: SectionId, value: u64, size: u64) -> Symbol {
    let (section, scope) = (SymbolSection::Section(section), SymbolScope::Compilation);
    Symbol { name: name.into(), value, size, kind, scope, weak: false, section, flags: SymbolFlags::None }
}

/// `sizes` are those of the instructions, and of the whole function.
fn add_function(object: &mut Object<'_>, name: String, text: SectionId, start: u64, sizes: [u64; 2]) -> SymbolId {
    // A symbol of its own keeps disassemblers from reading the constants as instructions.
    if sizes[1] > sizes[0] {
        object.add_symbol(local("constants".into(), SymbolKind::Data, text, start + sizes[0], sizes[1] - sizes[0]));
    }
    object.add_symbol(local(name, SymbolKind::Text, text, start, sizes[0]))
}

impl Program {
    /// A position-independent object, fit for executables and shared libraries alike. Each of `attachments` is a
    /// section that linkers drop.
    pub fn write_object(&self, attachments: &[(&str, &[u8])], out: impl Write) -> Result<io::Result<()>, LinkError> {
        let (layout, mut object) = (Layout::new(self)?, new_object(self.cpu));
        for &(name, bytes) in attachments {
            let section = object.add_section(Vec::new(), name.into(), SectionKind::Other);
            object.set_section_data(section, bytes, 1);
            object.section_mut(section).flags = SectionFlags::Elf { sh_type: SHT_PROGBITS, sh_flags: SHF_EXCLUDE };
        }
        let ids = add_sections(&mut object, &layout);
        let id = |section: usize| ids[section].expect("what is referred to is not empty");
        let mut symbols = Table::filled(self.items.len(), None);
        for (symbol, item) in self.items.iter() {
            let name = item.name.clone();
            let added = match (&item.contents, layout.homes[symbol]) {
                (Contents::Code(code, _), Some(home)) => {
                    add_function(&mut object, name, id(home.section), home.offset, [code.text_bytes.into(), home.size])
                }
                (Contents::Packed { functions, .. }, Some(home)) => {
                    for (name, extent) in functions {
                        let (start, sizes) = (home.offset + u64::from(extent.start), [extent.text_bytes, extent.len]);
                        add_function(&mut object, name.clone(), id(home.section), start, sizes.map(u64::from));
                    }
                    continue;
                }
                (_, Some(home)) => {
                    let kind = if item.is_thread_local() { SymbolKind::Tls } else { SymbolKind::Data };
                    object.add_symbol(local(name, kind, id(home.section), home.offset, home.size))
                }
                (Contents::Import, None) => object.add_symbol(Symbol {
                    section: SymbolSection::Undefined,
                    scope: SymbolScope::Dynamic,
                    ..local(name, SymbolKind::Unknown, id(sections::TEXT), 0, 0)
                }),
                (_, None) => continue,
            };
            if item.is_exported {
                object.symbol_mut(added).scope = SymbolScope::Dynamic;
            }
            symbols[symbol] = Some(added);
        }
        let kinds = layout.architecture.relocations;
        for (index, section) in layout.sections.iter().enumerate() {
            for fixup in &section.fixups {
                // Naming a section, not an export, lets a linker put the code in a shared library as it is.
                let (symbol, offset) = match fixup.destination {
                    Destination::Section(other) => (object.section_symbol(id(other)), 0),
                    Destination::Symbol(it) => match (layout.homes[it], &self.items[it]) {
                        (Some(home), item) if !item.is_bound_late() && !item.is_thread_local() => {
                            (object.section_symbol(id(home.section)), home.offset)
                        }
                        _ => (symbols[it].expect("what is referred to is used"), 0),
                    },
                };
                let r_type = RelocationType(match fixup.field {
                    Field::Code(kind) => kind.into(),
                    Field::Address => kinds.address,
                    Field::ShortAddress => kinds.short_address,
                    Field::Distance => kinds.distance,
                });
                let (addend, flags) = (fixup.addend.wrapping_add_unsigned(offset), RelocationFlags::Elf { r_type });
                let relocation = Relocation { offset: fixup.offset, symbol, addend, flags };
                object.add_relocation(id(index), relocation).expect("any ELF relocation can be written");
            }
        }
        Ok(object.write_stream(out).map_err(|error| io::Error::other(error.to_string())))
    }
}

fn add_sections<'a>(object: &mut Object<'a>, layout: &'a Layout) -> Vec<Option<SectionId>> {
    let add = |(index, section): (usize, &'a sections::Section)| {
        let kind = match index {
            sections::TEXT => SectionKind::Text,
            _ if section.size == 0 => return None,
            sections::READ_ONLY | sections::FRAMES => SectionKind::ReadOnlyData,
            sections::THREAD => SectionKind::Tls,
            sections::ZEROED => SectionKind::UninitializedData,
            sections::LOADED.. => SectionKind::Debug,
            _ => SectionKind::Data,
        };
        let id = object.add_section(Vec::new(), section.name.into(), kind);
        match index {
            sections::ZEROED => _ = object.append_section_bss(id, section.size, section.align),
            _ => object.set_section_data(id, &section.bytes[..], section.align),
        }
        Some(id)
    };
    layout.sections.iter().enumerate().map(add).collect()
}

/// The bytes of a section, if the file is a 64-bit ELF file that has it.
pub fn object_section<'a>(file: &'a [u8], name: &str) -> Option<&'a [u8]> {
    use object::{Object as _, ObjectSection as _};
    object::read::elf::ElfFile64::<Endianness>::parse(file).ok()?.section_by_name(name)?.data().ok()
}
