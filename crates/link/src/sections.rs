//! Sorts a program's bytes into sections, with a list of the fields that depend on addresses.

use aloop_codegen::Architecture;
use aloop_ir::{Storage, Symbol, Table};

use crate::debug;
use crate::program::{Contents, LinkError, Program};

/// The sections that every program has, in the order of their addresses. Those for debuggers follow.
pub(crate) const READ_ONLY: usize = 0;
pub(crate) const FRAMES: usize = 1;
pub(crate) const TEXT: usize = 2;
pub(crate) const THREAD: usize = 3;
/// Constant once its pointers are set.
pub(crate) const RELOCATED: usize = 4;
pub(crate) const DATA: usize = 5;
pub(crate) const ZEROED: usize = 6;
pub(crate) const LOADED: usize = 7;

const NAMES: [&str; LOADED] = [".rodata", ".eh_frame", ".text", ".tdata", ".data.rel.ro", ".data", ".bss"];

/// Code reaches everything by distances of 32 bits.
const MAX_BYTES: u64 = (2 << 30) - (1 << 20);

#[derive(Debug, Default)]
pub(crate) struct Section {
    pub name: &'static str,
    pub align: u64,
    /// The length of `bytes`, except in [`ZEROED`].
    pub size: u64,
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
    pub address: u64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Fixup {
    pub offset: u64,
    pub field: Field,
    pub destination: Destination,
    pub addend: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    /// A relocation of the target's own.
    Code(u16),
    Address,
    ShortAddress,
    Distance,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Destination {
    Symbol(Symbol),
    Section(usize),
}

/// Where an item lies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Home {
    pub section: usize,
    pub offset: u64,
    pub size: u64,
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub architecture: &'static Architecture,
    pub sections: Vec<Section>,
    pub homes: Table<Symbol, Option<Home>>,
}

impl Section {
    pub(crate) fn new(name: &'static str, align: u64, bytes: Vec<u8>) -> Self {
        Self { name, align, size: bytes.len() as u64, bytes, ..Self::default() }
    }

    /// Gives the offset of `size` more bytes, which are not yet in `bytes`.
    pub(crate) fn reserve(&mut self, size: u64, align: u64) -> u64 {
        let offset = self.size.next_multiple_of(align);
        (self.size, self.align) = (offset + size, self.align.max(align));
        offset
    }
}

impl Layout {
    pub(crate) fn new(program: &Program) -> Result<Self, LinkError> {
        let architecture = program.cpu.architecture();
        let mut sections: Vec<Section> = NAMES.iter().map(|name| Section::new(name, 1, Vec::new())).collect();
        let mut place = |section: usize, size, align: u32| {
            Some(Home { section, offset: sections[section].reserve(size, align.into()), size })
        };
        let home = |contents: &Contents| match contents {
            Contents::Code(code, _) => place(TEXT, code.code.len() as u64, code.align),
            Contents::Packed { code, align, .. } => place(TEXT, code.len() as u64, *align),
            Contents::Data(data) => {
                let section = match (data.storage, data.pointers.is_empty()) {
                    (Storage::ThreadLocal, _) => THREAD,
                    (Storage::Constant, true) => READ_ONLY,
                    (Storage::Constant, false) => RELOCATED,
                    (Storage::Mutable, true) if data.bytes.iter().all(|&byte| byte == 0) => ZEROED,
                    (Storage::Mutable, _) => DATA,
                };
                // Even empty items have addresses of their own.
                place(section, data.size.max(1), data.align)
            }
            Contents::Import | Contents::Unused => None,
        };
        let homes = program.items.values().iter().map(|item| &item.contents).map(home).collect();
        if sections.iter().map(|section| section.size).sum::<u64>() > MAX_BYTES {
            return Err(LinkError::TooLarge);
        }
        let mut layout = Self { architecture, sections, homes };
        layout.fill(program);
        if !program.is_stripped {
            layout.sections[FRAMES] = debug::frames(program, &layout);
        }
        if program.debug {
            debug::add_info(program, &mut layout);
        }
        Ok(layout)
    }

    fn fill(&mut self, program: &Program) {
        for (index, section) in self.sections[..ZEROED].iter_mut().enumerate() {
            section.bytes = vec![if index == TEXT { self.architecture.padding } else { 0 }; section.size as usize];
        }
        for (item, home) in program.items.values().iter().zip(self.homes.values()) {
            let Some(home) = home.filter(|home| home.section != ZEROED) else { continue };
            let section = &mut self.sections[home.section];
            let fixup = |offset: u64, field, symbol, addend| Fixup {
                offset: home.offset + offset,
                field,
                destination: Destination::Symbol(symbol),
                addend,
            };
            let bytes = match &item.contents {
                Contents::Code(code, _) => {
                    let relocations = code.relocations.iter();
                    let fixups = relocations
                        .map(|it| fixup(it.offset.into(), Field::Code(it.kind), it.symbol, it.addend.into()));
                    section.fixups.extend(fixups);
                    &code.code
                }
                Contents::Data(data) => {
                    let field = |is_short| if is_short { Field::ShortAddress } else { Field::Address };
                    let pointers = data.pointers.iter();
                    section
                        .fixups
                        .extend(pointers.map(|it| fixup(it.offset, field(it.is_short), it.symbol, it.addend)));
                    &data.bytes
                }
                Contents::Packed { code, .. } => code,
                Contents::Import | Contents::Unused => continue,
            };
            section.bytes[home.offset as usize..][..bytes.len()].copy_from_slice(bytes);
        }
    }

    /// Where a function's code starts in [`TEXT`].
    pub(crate) fn code_offset(&self, symbol: Symbol) -> u64 {
        self.homes[symbol].expect("code has a home").offset
    }

    /// Nothing for an import.
    pub(crate) fn address(&self, destination: Destination) -> Option<u64> {
        match destination {
            Destination::Section(section) => Some(self.sections[section].address),
            Destination::Symbol(symbol) => self.homes[symbol].map(|it| self.sections[it.section].address + it.offset),
        }
    }

    /// Fills in every field, now that the sections have their addresses.
    pub(crate) fn resolve(
        &mut self,
        mut import: impl FnMut(Symbol) -> Result<u64, LinkError>,
    ) -> Result<(), LinkError> {
        for index in 0..self.sections.len() {
            for Fixup { offset, field, destination, addend } in std::mem::take(&mut self.sections[index].fixups) {
                let address = match (self.address(destination), destination) {
                    (None, Destination::Symbol(symbol)) => import(symbol)?,
                    (address, _) => address.unwrap_or_default(),
                };
                let (address, section) = (address.wrapping_add_signed(addend), &mut self.sections[index]);
                let (place, bytes) = (section.address + offset, &mut section.bytes[offset as usize..]);
                let mut put = |field: &[u8]| bytes[..field.len()].copy_from_slice(field);
                match field {
                    Field::Code(kind) => (self.architecture.patch)(bytes, kind, place, address),
                    Field::Address => Some(address.to_le_bytes()).map(|it| put(&it)),
                    Field::ShortAddress => u32::try_from(address).ok().map(|it| put(&it.to_le_bytes())),
                    Field::Distance => {
                        i32::try_from(address.wrapping_sub(place) as i64).ok().map(|it| put(&it.to_le_bytes()))
                    }
                }
                .ok_or(LinkError::TooLarge)?;
            }
        }
        Ok(())
    }
}
