//! ELF files that are ready to load: executables, shared libraries, and JIT code's description for a debugger.

#[cfg(feature = "files")]
mod dynamic;
#[cfg(feature = "files")]
mod loadable;

use object::elf::{self, SectionFlags, SectionType};
use object::{LittleEndian as LE, U16, U32, U64, bytes_of, bytes_of_slice};

#[cfg(feature = "files")]
pub use self::loadable::Loadable;
use crate::program::{Item, Program};
use crate::sections::{self, Home, Layout, Section};

const HEADER_BYTES: u64 = size_of::<elf::FileHeader64<LE>>() as u64;
const SEGMENT_BYTES: u64 = size_of::<elf::ProgramHeader64<LE>>() as u64;
const SYMBOL_BYTES: u64 = size_of::<elf::Sym64<LE>>() as u64;

/// A section's place in a file.
#[derive(Clone, Copy, Debug)]
struct Entry {
    /// An index into the layout's sections, as is `link`.
    section: usize,
    kind: SectionType,
    flags: SectionFlags,
    link: Option<usize>,
    info: u32,
    item_bytes: u64,
    /// Zero until it is chosen.
    offset: u64,
}

impl Entry {
    fn new(section: usize, kind: SectionType, flags: SectionFlags) -> Self {
        Self { section, kind, flags, link: None, info: 0, item_bytes: 0, offset: 0 }
    }

    /// For one of the sections that a layout starts with.
    fn usual(section: usize) -> Self {
        let flags = match section {
            sections::READ_ONLY | sections::FRAMES => elf::SHF_ALLOC,
            sections::TEXT => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
            sections::THREAD => elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_TLS,
            sections::LOADED.. => SectionFlags(0),
            _ => elf::SHF_ALLOC | elf::SHF_WRITE,
        };
        Self::new(section, if section == sections::ZEROED { elf::SHT_NOBITS } else { elf::SHT_PROGBITS }, flags)
    }
}

struct File {
    layout: Layout,
    entries: Vec<Entry>,
    segments: Vec<elf::ProgramHeader64<LE>>,
}

struct Strings(Vec<u8>);

impl Strings {
    fn new() -> Self {
        Self(vec![0])
    }

    fn add(&mut self, text: &str) -> u32 {
        self.0.extend(text.bytes().chain([0]));
        (self.0.len() - text.len() - 1) as u32
    }
}

/// The code, symbols and DWARF tables of a program that is in memory.
pub(crate) fn describe_loaded(program: &Program, layout: Layout) -> Vec<u8> {
    let entries = (0..layout.sections.len()).filter(|&it| layout.sections[it].size > 0).map(Entry::usual).collect();
    File { layout, entries, segments: Vec::new() }.finish(program, elf::ET_EXEC, 0)
}

impl File {
    fn add_section(&mut self, name: &'static str, align: u64, bytes: Vec<u8>) -> usize {
        self.layout.sections.push(Section::new(name, align, bytes));
        self.layout.sections.len() - 1
    }

    /// A section's number in the file; zero if it is left out.
    fn number(&self, section: usize) -> u16 {
        self.entries.iter().position(|entry| entry.section == section).map_or(0, |index| index as u16 + 1)
    }

    fn symbol(&self, name: u32, item: &Item, home: Option<Home>, is_global: bool) -> elf::Sym64<LE> {
        let (kind, value, size) = match (home, item.code()) {
            (None, _) => (elf::STT_NOTYPE, 0, 0),
            (Some(home), _) if item.is_thread_local() => (elf::STT_TLS, home.offset, home.size),
            (Some(home), code) => {
                let address = self.layout.sections[home.section].address + home.offset;
                let kind = if home.section == sections::TEXT { elf::STT_FUNC } else { elf::STT_OBJECT };
                (kind, address, code.map_or(home.size, |it| it.text_bytes.into()))
            }
        };
        elf::Sym64 {
            st_name: U32::new(LE, name),
            st_info: elf::SymbolInfo::new(if is_global { elf::STB_GLOBAL } else { elf::STB_LOCAL }, kind),
            st_other: elf::SymbolOther(0),
            st_shndx: U16::new(LE, elf::SymbolSection(home.map_or(0, |home| self.number(home.section)))),
            st_value: U64::new(LE, value),
            st_size: U64::new(LE, size),
        }
    }

    fn add_symbols(&mut self, program: &Program) {
        let (mut names, mut symbols, mut locals) = (Strings::new(), vec![elf::Sym64::default()], 0);
        for is_global in [false, true] {
            locals = symbols.len() as u32;
            for (item, &home) in program.items.values().iter().zip(self.layout.homes.values()) {
                let Some(home) = home.filter(|_| item.is_exported == is_global) else { continue };
                if item.parts().is_empty() {
                    symbols.push(self.symbol(names.add(&item.name), item, Some(home), is_global));
                }
                for (name, extent) in item.parts() {
                    let part =
                        Home { offset: home.offset + u64::from(extent.start), size: extent.text_bytes.into(), ..home };
                    symbols.push(self.symbol(names.add(name), item, Some(part), is_global));
                }
            }
        }
        let names = self.add_section(".strtab", 1, names.0);
        let table = Entry::new(
            self.add_section(".symtab", 8, bytes_of_slice(&symbols).into()),
            elf::SHT_SYMTAB,
            SectionFlags(0),
        );
        self.entries.push(Entry { link: Some(names), info: locals, item_bytes: SYMBOL_BYTES, ..table });
        self.entries.push(Entry::new(names, elf::SHT_STRTAB, SectionFlags(0)));
    }

    /// Sections that have no offset yet go after those that do.
    fn finish(mut self, program: &Program, kind: elf::FileType, entry: u64) -> Vec<u8> {
        if !program.is_stripped {
            self.add_symbols(program);
        }
        let names_section = self.add_section(".shstrtab", 1, Vec::new());
        self.entries.push(Entry::new(names_section, elf::SHT_STRTAB, SectionFlags(0)));
        let mut names = Strings::new();
        let name_offsets: Vec<u32> =
            self.entries.iter().map(|it| names.add(self.layout.sections[it.section].name)).collect();
        self.layout.sections[names_section] = Section::new("", 1, names.0);

        let mut out = vec![0; HEADER_BYTES as usize];
        out.extend_from_slice(bytes_of_slice(&self.segments));
        let mut headers = vec![0; size_of::<elf::SectionHeader64<LE>>()];
        for (entry, name) in self.entries.iter().zip(name_offsets) {
            let section = &self.layout.sections[entry.section];
            let offset =
                if entry.offset > 0 { entry.offset } else { (out.len() as u64).next_multiple_of(section.align) };
            out.resize(offset as usize, 0);
            out.extend_from_slice(&section.bytes);
            headers.extend_from_slice(bytes_of(&elf::SectionHeader64 {
                sh_name: U32::new(LE, name),
                sh_type: U32::new(LE, entry.kind),
                sh_flags: U64::new(LE, entry.flags),
                sh_addr: U64::new(LE, section.address),
                sh_offset: U64::new(LE, offset),
                sh_size: U64::new(LE, section.size),
                sh_link: U32::new(LE, entry.link.map_or(0, |link| self.number(link).into())),
                sh_info: U32::new(LE, entry.info),
                sh_addralign: U64::new(LE, section.align),
                sh_entsize: U64::new(LE, entry.item_bytes),
            }));
        }
        out.resize(out.len().next_multiple_of(8), 0);
        let header = self.header(kind, entry, out.len() as u64);
        out[..HEADER_BYTES as usize].copy_from_slice(bytes_of(&header));
        out.extend(headers);
        out
    }

    fn header(&self, kind: elf::FileType, entry: u64, sections_at: u64) -> elf::FileHeader64<LE> {
        elf::FileHeader64 {
            e_ident: elf::Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS64,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                os_abi: elf::ELFOSABI_NONE,
                abi_version: 0,
                padding: [0; 7],
            },
            e_type: U16::new(LE, kind),
            e_machine: U16::new(LE, elf::Machine(self.layout.architecture.elf_machine)),
            e_version: U32::new(LE, elf::EV_CURRENT.0.into()),
            e_entry: U64::new(LE, entry),
            e_phoff: U64::new(LE, if self.segments.is_empty() { 0 } else { HEADER_BYTES }),
            e_shoff: U64::new(LE, sections_at),
            e_flags: U32::new(LE, elf::FileFlags(0)),
            e_ehsize: U16::new(LE, HEADER_BYTES as u16),
            e_phentsize: U16::new(LE, SEGMENT_BYTES as u16),
            e_phnum: U16::new(LE, self.segments.len() as u16),
            e_shentsize: U16::new(LE, size_of::<elf::SectionHeader64<LE>>() as u16),
            e_shnum: U16::new(LE, self.entries.len() as u16 + 1),
            e_shstrndx: U16::new(LE, elf::SymbolSection(self.entries.len() as u16)),
        }
    }
}
