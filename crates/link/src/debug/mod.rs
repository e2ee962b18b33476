//! The DWARF tables for unwinders and debuggers.

mod frames;
mod info;

pub(crate) use frames::frames;
use gimli::write::{Address, EndianVec, RelocateWriter, Relocation, RelocationTarget};
use gimli::{LittleEndian, SectionId};
pub(crate) use info::add_info;

use crate::sections::{Destination, Field, Fixup, Section, TEXT};

/// The one symbol that the tables name is the start of the code.
fn code_address(offset: u64) -> Address {
    Address::Symbol { symbol: 0, addend: offset as i64 }
}

#[derive(Clone)]
struct Recorder {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl RelocateWriter for Recorder {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

impl Recorder {
    fn new() -> Self {
        Self { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }

    fn take_section(&mut self, id: SectionId, align: u64, index_of: impl Fn(SectionId) -> usize) -> Section {
        let fixup = |relocation: &Relocation| Fixup {
            offset: relocation.offset as u64,
            field: match relocation {
                Relocation { eh_pe: Some(_), .. } => Field::Distance,
                Relocation { size: 4, .. } => Field::ShortAddress,
                _ => Field::Address,
            },
            destination: Destination::Section(match relocation.target {
                RelocationTarget::Symbol(_) => TEXT,
                RelocationTarget::Section(other) => index_of(other),
            }),
            addend: relocation.addend,
        };
        Section {
            fixups: self.relocations.iter().map(fixup).collect(),
            ..Section::new(id.name(), align, self.bytes.take())
        }
    }
}
